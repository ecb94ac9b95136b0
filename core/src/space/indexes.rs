//! A space's hash indexes: one for each shape of template that is in use, up to a limit.

use std::collections::hash_map::Entry;

use super::id_list::{Bucket, Id, IdList, Ids, Slots};
use super::shape::{ByHash, HashKeys, Shape};
use super::template::Pattern;
use crate::base::Value;

/// Up to this many tuples, a scan is faster than keeping an index.
pub const SMALL: usize = 32;
/// Each costs every put and get a hash, and every tuple about 50 bytes.
pub const MAX_INDEXES: usize = 16;
/// About how many tuples can be scanned in the time that it takes to index one.
const BUILD_COST: usize = 8;
/// So that a space that stays small does not drop and build its indexes all the time.
const MIN_IDLE_CHANGES: usize = 4096;

struct Index {
    shape: Shape,
    buckets: ByHash<Bucket>,
    /// `Indexes::clock` when it last served.
    used_at: usize,
    /// The puts and gets that it has kept up with since.
    idle_changes: usize,
}

impl Index {
    #[inline]
    fn insert(&mut self, keys: &HashKeys, id: Id, tuple: &Value) {
        keys.for_each_hash(&self.shape, tuple, |hash| match self.buckets.entry(hash) {
            Entry::Occupied(bucket) => bucket.into_mut().insert(id),
            Entry::Vacant(entry) => _ = entry.insert(Bucket::One(id)),
        });
    }

    #[inline]
    fn candidates(&self, keys: &HashKeys, template: &[Pattern]) -> Ids<'_> {
        let bucket = self.buckets.get(&keys.hash_template(&self.shape, template));
        bucket.map_or(Ids::of(&[]), Bucket::ids)
    }
}

#[derive(Default)]
pub struct Indexes {
    keys: HashKeys,
    list: Vec<Index>,
    /// Counts the look-ups.
    clock: usize,
    /// How many tuples look-ups may have scanned for want of room for their index.
    scanned: usize,
}

impl Indexes {
    #[inline]
    pub fn insert(&mut self, id: Id, slots: &Slots) {
        if !self.list.is_empty() {
            self.insert_in_each(id, slots);
        }
    }

    #[inline(never)]
    fn insert_in_each(&mut self, id: Id, slots: &Slots) {
        self.drop_idle(slots.len());
        self.list.iter_mut().for_each(|index| index.insert(&self.keys, id, &slots[id.slot]));
    }

    /// `tuple` has left `slots`.
    #[inline(always)]
    pub fn remove(&mut self, id: Id, tuple: &Value, slots: &Slots) {
        if !self.list.is_empty() {
            self.remove_from_each(id, tuple, slots);
        }
    }

    #[inline(never)]
    fn remove_from_each(&mut self, id: Id, tuple: &Value, slots: &Slots) {
        for Index { shape, buckets, .. } in &mut self.list {
            self.keys.for_each_hash(shape, tuple, |hash| {
                if let Entry::Occupied(mut bucket) = buckets.entry(hash)
                    && !bucket.get_mut().remove(id, slots)
                {
                    bucket.remove();
                }
            });
        }
    }

    /// Drops those that have cost more to keep than they would to build again.
    fn drop_idle(&mut self, tuples: usize) {
        self.list.retain_mut(|index| {
            index.idle_changes += 1;
            index.idle_changes < MIN_IDLE_CHANGES + 4 * tuples
        });
    }

    /// Every tuple that `template` matches, and few others if there is an index for it.
    #[inline(always)]
    pub fn candidates<'a>(
        &'a mut self,
        template: &[Pattern],
        all: &'a IdList,
        slots: &Slots,
    ) -> Ids<'a> {
        if slots.len() <= SMALL {
            return all.ids();
        }
        self.look_up(template, all, slots)
    }

    fn look_up<'a>(&'a mut self, template: &[Pattern], all: &'a IdList, slots: &Slots) -> Ids<'a> {
        self.clock += 1;
        let own = self.list.iter().position(|index| index.shape.is_of(template));
        let Some(chosen) = own.or_else(|| self.build_or_borrow(template, all, slots)) else {
            return all.ids();
        };
        let index = &mut self.list[chosen];
        (index.used_at, index.idle_changes) = (self.clock, 0);
        index.candidates(&self.keys, template)
    }

    /// With no room for its own index, a template uses one that fixes less, or else scans. Only
    /// when that has cost as much as a build does it replace one, so many shapes cannot thrash.
    #[cold]
    fn build_or_borrow(
        &mut self,
        template: &[Pattern],
        all: &IdList,
        slots: &Slots,
    ) -> Option<usize> {
        if self.list.len() == MAX_INDEXES {
            let coarser = self.list.iter().enumerate().filter(|(_, it)| it.shape.covers(template));
            let best =
                coarser.map(|(at, it)| (it.candidates(&self.keys, template).len(), at)).min();
            self.scanned += best.map_or(slots.len(), |(count, _)| count.saturating_sub(SMALL));
            if self.scanned < BUILD_COST * slots.len() {
                return best.map(|(_, at)| at);
            }
            self.scanned = 0;
            let stalest = (0..MAX_INDEXES).min_by_key(|&at| self.list[at].used_at)?;
            self.list.swap_remove(stalest);
        }
        let (shape, buckets) = (Shape::of(template), ByHash::default());
        let mut index = Index { shape, buckets, used_at: 0, idle_changes: 0 };
        for (id, tuple) in all.ids().oldest_first().filter_map(|id| Some((id, slots.get(id.slot)?)))
        {
            index.insert(&self.keys, id, tuple);
        }
        self.list.push(index);
        Some(self.list.len() - 1)
    }

    #[cfg(all(test, not(loom)))]
    pub fn len(&self) -> usize {
        self.list.len()
    }
}
