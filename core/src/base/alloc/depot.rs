//! The shared store of one class of cells: spare magazines in front, slabs behind.

use std::alloc;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ptr::{self, NonNull};

use super::slab::Slab;
use super::{Class, Magazine};
use crate::sys;

/// A magazine's worth of cells, in bytes: 256 of the smallest, so trading is rare.
const MAGAZINE_BYTES: usize = 16 << 10;
const MAGAZINE_MIN_CELLS: usize = 32;
/// Half a megabyte of the smallest cells, which is what a core's cache keeps warm.
const SPARE_MAGAZINES: usize = 32;
/// Small programs stay on small slabs. A class that outgrows these moves to huge pages.
const SMALL_SLABS: usize = 8;
const SMALL_SLAB_BYTES: usize = 256 << 10;
/// Empty slabs kept for the next burst, until the runtime goes idle.
const SPARE_SLABS: usize = 16;

pub struct Depot {
    class: Class,
    full: Vec<Magazine>,
    empty: Vec<Magazine>,
    /// By start address.
    slabs: BTreeMap<usize, Slab>,
    /// The slabs that have a free cell. Filling the lowest first lets the others empty.
    open: BTreeSet<usize>,
    unused_slabs: usize,
    /// Under a memory checker, `malloc` takes the place of all the above. These are the addresses of
    /// the actors that it gave, inverted, so that they do not hide a leak.
    checked: Option<BTreeSet<usize>>,
}

// SAFETY: a depot owns the free cells that it points to.
unsafe impl Send for Depot {}

impl Depot {
    pub fn new(class: Class, checked: bool) -> Self {
        Self {
            class,
            full: Vec::new(),
            empty: Vec::new(),
            slabs: BTreeMap::new(),
            open: BTreeSet::new(),
            unused_slabs: 0,
            checked: checked.then(BTreeSet::new),
        }
    }

    pub fn issues_magazines(&self) -> bool {
        self.checked.is_none()
    }

    /// Replaces an empty magazine. It stays empty only if the system has no memory left.
    pub fn trade_for_full(&mut self, magazine: &mut Magazine) {
        if let Some(full) = self.full.pop() {
            let empty = mem::replace(magazine, full);
            if empty.capacity() > 0 && self.empty.len() < SPARE_MAGAZINES {
                self.empty.push(empty);
            }
            return;
        }
        if magazine.capacity() == 0 {
            *magazine = self.empty_magazine();
        }
        self.carve(magazine);
    }

    /// Replaces a full magazine.
    pub fn trade_for_empty(&mut self, magazine: &mut Magazine) {
        if magazine.capacity() == 0 {
            *magazine = self.empty_magazine();
        } else if self.full.len() < SPARE_MAGAZINES {
            let empty = self.empty_magazine();
            self.full.push(mem::replace(magazine, empty));
        } else {
            // Cells that were freed in no order would each look their slab up.
            magazine.sort_unstable_by_key(|cell| cell.addr().get() / sys::HUGE_PAGE);
            self.reclaim(magazine);
            magazine.clear();
        }
    }

    fn empty_magazine(&mut self) -> Magazine {
        let cells = (MAGAZINE_BYTES / self.class.size()).max(MAGAZINE_MIN_CELLS);
        (self.empty.pop()).unwrap_or_else(|| Magazine::with_capacity(cells))
    }

    pub fn allocate_one(&mut self) -> Option<NonNull<u8>> {
        let Some(issued) = &mut self.checked else {
            let mut one = Magazine::with_capacity(1);
            self.carve(&mut one);
            return one.pop();
        };
        // SAFETY: a cell's size is not zero.
        let cell = NonNull::new(unsafe { alloc::alloc_zeroed(self.class.layout()) })?;
        if self.class == Class::ACTOR {
            issued.insert(!cell.as_ptr().expose_provenance());
        }
        Some(cell)
    }

    /// # Safety
    /// `cell` came from this depot, and nothing uses it any more.
    pub unsafe fn free_one(&mut self, cell: NonNull<u8>) {
        let Some(issued) = &mut self.checked else {
            return self.reclaim(&[cell]);
        };
        issued.remove(&!cell.addr().get());
        // SAFETY: `allocate_one` allocated it with this layout.
        unsafe { alloc::dealloc(cell.as_ptr(), self.class.layout()) }
    }

    /// Fills `magazine` from the slabs.
    fn carve(&mut self, magazine: &mut Magazine) {
        while super::has_room(magazine) {
            let Some(start) = self.open.first().copied().or_else(|| self.grow()) else {
                break;
            };
            let slab = self.slabs.get_mut(&start).expect("an open slab is listed");
            self.unused_slabs -= usize::from(slab.is_unused());
            slab.issue(magazine);
            if slab.is_exhausted() {
                self.open.remove(&start);
            }
        }
        // Cells leave from the end, and a reader's prefetcher likes rising addresses best.
        magazine.reverse();
    }

    fn grow(&mut self) -> Option<usize> {
        let is_small = self.slabs.len() < SMALL_SLABS;
        let bytes = if is_small { SMALL_SLAB_BYTES } else { sys::HUGE_PAGE };
        let slab = Slab::new(bytes, self.class.size())?;
        let start = slab.start();
        self.slabs.insert(start, slab);
        self.open.insert(start);
        self.unused_slabs += 1;
        Some(start)
    }

    /// Returns free cells to their slabs.
    pub fn reclaim(&mut self, mut cells: &[NonNull<u8>]) {
        while let Some(first) = cells.first() {
            let home = self.slabs.range_mut(..=first.addr().get()).next_back();
            let (&start, slab) = home.expect("a cell lies in a slab");
            if slab.is_exhausted() {
                self.open.insert(start);
            }
            cells = slab.reclaim_leading(cells);
            if slab.is_unused() && self.unused_slabs < SPARE_SLABS {
                self.unused_slabs += 1;
            } else if slab.is_unused() {
                self.open.remove(&start);
                self.slabs.remove(&start);
            }
        }
    }

    pub fn trim(&mut self) {
        self.empty = Vec::new();
        for magazine in mem::take(&mut self.full) {
            self.reclaim(&magazine);
        }
        self.slabs.retain(|_, slab| !slab.is_unused());
        self.open.retain(|start| self.slabs.contains_key(start));
        self.unused_slabs = 0;
        self.slabs.values_mut().for_each(Slab::discard_free_pages);
    }

    /// Visits the cells that are in use or in a magazine.
    pub fn for_each_issued(&self, visit: impl FnMut(NonNull<u8>)) {
        let listed = self.checked.iter().flatten();
        let from_malloc =
            listed.filter_map(|it| NonNull::new(ptr::with_exposed_provenance_mut(!it)));
        let from_slabs = self.slabs.values().flat_map(Slab::issued);
        from_malloc.chain(from_slabs).for_each(visit);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn stamp(cell: NonNull<u8>) -> *mut usize {
        cell.as_ptr().cast()
    }

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn live_cells_stay_distinct_and_intact_and_all_memory_comes_back(
            size in 1..=2048usize,
            steps in prop::collection::vec((0..5u8, 1..40usize), 1..30),
        ) {
            let mut depot = Depot::new(Class::fitting(size).unwrap(), false);
            let mut live = Vec::new();
            for (action, amount) in steps {
                match action {
                    0..=2 => for _ in 0..amount {
                        let mut magazine = Magazine::new();
                        depot.trade_for_full(&mut magazine);
                        for cell in magazine {
                            // SAFETY: the cell is ours, and a word fits in it.
                            unsafe { stamp(cell).write(live.len()) };
                            live.push(Some(cell));
                        }
                    },
                    3 => {
                        let scattered = live.iter_mut().enumerate();
                        let freed = scattered.filter(|(index, _)| index / 70 % amount != 1);
                        let mut freed: Magazine = freed.filter_map(|(_, it)| it.take()).collect();
                        freed.shrink_to_fit();
                        depot.trade_for_empty(&mut freed);
                    }
                    _ => depot.trim(),
                }
                for (index, cell) in live.iter().enumerate() {
                    // SAFETY: the cell is ours, and was stamped above.
                    let stamped = cell.map(|cell| unsafe { stamp(cell).read() });
    prop_assert_eq!(stamped, cell.map(|_| index));
                }
            }
            depot.reclaim(&live.into_iter().flatten().collect::<Vec<_>>());
            depot.trim();
            prop_assert!(depot.slabs.is_empty() && depot.open.is_empty());
        }
    }
}
