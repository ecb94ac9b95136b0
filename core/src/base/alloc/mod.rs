//! Recycled memory for messages and handles.
//!
//! Most messages are allocated on one thread and freed on another, which is `malloc`'s worst
//! case. Here each thread keeps two magazines of free cells per size, and trades a whole magazine
//! with the size's [`Depot`] when both are empty or both are full.
//!
//! Under a memory checker no magazine is ever issued, so every call falls through to `malloc`.

mod depot;
mod slab;

use std::alloc::Layout;
use std::cell::UnsafeCell;
use std::mem::{self};
use std::ptr::NonNull;

use crate::base::context::context;
use crate::base::{RUNTIME, StaticMutex};
use crate::sys;
use depot::Depot;

/// Every cell starts a cache line, so two messages never share one.
pub const ALIGNMENT: usize = 64;
pub const LARGEST: usize = 2048;
/// The cache lines of each size. A header beside a round payload wastes at most a quarter of a cell.
const LINES: [u8; 16] = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32];
const SIZES: usize = LINES.len();
const CLASSES: usize = SIZES + 1;

/// By a payload's lines beyond the first, the smallest of those sizes that holds it.
const FITTING: [u8; LARGEST / ALIGNMENT] = {
    let (mut table, mut beyond) = ([0; LARGEST / ALIGNMENT], 1);
    while beyond < table.len() {
        let smaller = table[beyond - 1];
        table[beyond] = smaller + (LINES[smaller as usize] as usize <= beyond) as u8;
        beyond += 1;
    }
    table
};

/// How many allocations ahead to fetch a cell: about one cache miss's worth of sends.
const PREFETCH_DISTANCE: usize = 24;
/// The same for all of a larger cell, which takes longer to fill.
const WHOLE_PREFETCH_DISTANCE: usize = 3;

/// Cells of one size and use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Class(u8);

impl Class {
    /// Holds actors and nothing else, so that [`for_each_actor_cell`] can find them all.
    pub const ACTOR: Self = Self(SIZES as u8);

    /// One cache line.
    pub const SMALLEST: Self = Self(0);

    /// The smallest class that holds `size` bytes, if any does.
    #[inline]
    pub const fn fitting(size: usize) -> Option<Self> {
        if size <= ALIGNMENT {
            // Nearly every message, and a branch is quicker than a table.
            return Some(Self::SMALLEST);
        } else if size > LARGEST {
            return None;
        }
        Some(Self(FITTING[(size - 1) / ALIGNMENT]))
    }

    pub const fn size(self) -> usize {
        match self {
            // Loom's atomics and locks are larger than the real ones.
            Self::ACTOR if cfg!(loom) => LARGEST,
            Self::ACTOR => 2 * ALIGNMENT,
            Self(index) => ALIGNMENT * LINES[index as usize] as usize,
        }
    }

    pub fn layout(self) -> Layout {
        Layout::from_size_align(self.size(), ALIGNMENT).expect("a cell's size is small")
    }

    fn depot(self) -> &'static StaticMutex<Depot> {
        &RUNTIME.depots.0[usize::from(self.0)]
    }

    fn all() -> impl Iterator<Item = Self> {
        (0..CLASSES as u8).map(Self)
    }
}

/// One for each class.
pub struct Depots([StaticMutex<Depot>; CLASSES]);

impl Default for Depots {
    fn default() -> Self {
        let checked = sys::has_memory_checker();
        Self(std::array::from_fn(|index| StaticMutex::new(Depot::new(Class(index as u8), checked))))
    }
}

/// Free cells. Its capacity is fixed, and zero until the depot issues a real one.
type Magazine = Vec<NonNull<u8>>;

/// With two magazines, a thread that hovers at the edge of one doesn't trade on every call.
struct ClassCache {
    loaded: Magazine,
    spare: Magazine,
}

impl ClassCache {
    const EMPTY: Self = Self { loaded: Vec::new(), spare: Vec::new() };
}

/// One thread's cells. Keep it across a loop, to look the thread-local up only once.
pub struct Cache(UnsafeCell<[ClassCache; CLASSES]>);

impl Cache {
    pub const fn new() -> Self {
        Self(UnsafeCell::new([ClassCache::EMPTY; CLASSES]))
    }

    /// A cheap label for its thread. Two threads may happen to share one.
    #[inline]
    pub fn thread_mark(&self) -> u8 {
        (self.0.get().addr() >> 12) as u8
    }

    /// For the child of a fork, whose depots know nothing of these cells.
    pub fn forget(&self) {
        Class::all().for_each(|class| self.with(class, |cache| *cache = ClassCache::EMPTY));
    }

    #[inline]
    fn with<T>(&self, class: Class, action: impl FnOnce(&mut ClassCache) -> T) -> T {
        // SAFETY: it is not `Sync`, and no action in this module reaches the cache a second time.
        // Every `Class` is below `CLASSES`.
        action(unsafe { &mut *self.0.get().cast::<ClassCache>().add(usize::from(class.0)) })
    }

    /// `None` when the system has no memory left.
    #[inline]
    pub fn allocate(&self, class: Class) -> Option<NonNull<u8>> {
        let refill = || self.with(class, |cache| allocate_slowly(cache, class));
        self.take_cached(class).or_else(refill)
    }

    /// `None` when the loaded magazine is empty.
    #[inline(always)]
    pub fn take_cached(&self, class: Class) -> Option<NonNull<u8>> {
        self.with(class, |cache| {
            let cell = cache.loaded.pop()?;
            let upcoming = cache.loaded.len().wrapping_sub(PREFETCH_DISTANCE);
            if let Some(upcoming) = cache.loaded.get(upcoming) {
                sys::prefetch_for_write(upcoming.as_ptr());
            }
            Some(cell)
        })
    }

    /// For a maker of messages that has just taken a cell, and will fill `size` bytes of it. Their
    /// receiver may have read any of the lines, and a send must wait until it owns them all again.
    #[inline(always)]
    pub fn prefetch_whole(&self, class: Class, size: usize) {
        self.with(class, |cache| {
            let upcoming = cache.loaded.len().wrapping_sub(WHOLE_PREFETCH_DISTANCE);
            if let Some(cell) = cache.loaded.get(upcoming) {
                let lines = (ALIGNMENT..size).step_by(ALIGNMENT);
                lines.for_each(|line| sys::prefetch_for_write(cell.as_ptr().wrapping_add(line)));
            }
        });
    }

    /// # Safety
    /// `cell` was allocated with `class`, on any thread, and nothing uses it any more.
    #[inline]
    pub unsafe fn free(&self, cell: NonNull<u8>, class: Class) {
        self.with(class, |cache| {
            if has_room(&cache.loaded) {
                cache.loaded.push(cell);
            } else {
                // SAFETY: promised by the caller.
                unsafe { free_slowly(cache, cell, class) }
            }
        });
    }
}

fn has_room(magazine: &Magazine) -> bool {
    magazine.len() != magazine.capacity()
}

/// A thread gets magazines only if it will hand them back.
fn may_cache(cache: &ClassCache, depot: &Depot) -> bool {
    let is_armed = cache.loaded.capacity() + cache.spare.capacity() > 0;
    is_armed || (depot.issues_magazines() && context().clean_up_at_exit())
}

#[cold]
fn allocate_slowly(cache: &mut ClassCache, class: Class) -> Option<NonNull<u8>> {
    mem::swap(&mut cache.loaded, &mut cache.spare);
    if cache.loaded.is_empty() {
        let mut depot = class.depot().lock();
        if !may_cache(cache, &depot) {
            return depot.allocate_one();
        }
        depot.trade_for_full(&mut cache.loaded);
        drop(depot);
        for cell in cache.loaded.iter().rev().take(PREFETCH_DISTANCE) {
            sys::prefetch_for_write(cell.as_ptr());
        }
    }
    cache.loaded.pop()
}

/// # Safety
/// As for [`Cache::free`].
#[cold]
unsafe fn free_slowly(cache: &mut ClassCache, cell: NonNull<u8>, class: Class) {
    mem::swap(&mut cache.loaded, &mut cache.spare);
    if !has_room(&cache.loaded) {
        let mut depot = class.depot().lock();
        if !may_cache(cache, &depot) {
            // SAFETY: promised by the caller.
            return unsafe { depot.free_one(cell) };
        }
        depot.trade_for_empty(&mut cache.loaded);
    }
    cache.loaded.push(cell);
}

/// Hands back the cells that this thread has cached.
pub fn flush_thread() {
    for class in Class::all() {
        let cache = context().cache.with(class, |cache| mem::replace(cache, ClassCache::EMPTY));
        for magazine in [cache.loaded, cache.spare] {
            if !magazine.is_empty() {
                class.depot().lock().reclaim(&magazine);
            }
        }
    }
}

/// Gives every page that holds no live or thread-cached cell back to the system.
pub fn trim() {
    Class::all().for_each(|class| class.depot().lock().trim());
}

/// Visits every cell that may hold an actor. The others are zeroed or hold a dead one.
///
/// `visit` runs under the depot's lock, which keeps the cells mapped, so it must not allocate or
/// free any.
pub fn for_each_actor_cell(visit: impl FnMut(NonNull<u8>)) {
    Class::ACTOR.depot().lock().for_each_issued(visit);
}

/// The same, or `None` if they stay locked for a moment.
pub fn for_each_actor_cell_briefly(visit: impl FnMut(NonNull<u8>)) -> Option<()> {
    Class::ACTOR.depot().lock_briefly().map(|depot| depot.for_each_issued(visit))
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_size_gets_the_smallest_class_that_holds_it() {
        for size in 1..=LARGEST {
            let fitted = Class::fitting(size).map(Class::size);
            let mut sizes = LINES.iter().map(|&lines| usize::from(lines) * ALIGNMENT);
            assert_eq!(fitted, sizes.find(|&it| it >= size));
        }
        assert!(Class::fitting(LARGEST + 1).is_none());
    }
}
