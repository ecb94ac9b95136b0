//! Some of a space's tuples, oldest first.
//!
//! A tuple is in several runs, and is taken through one. The others only count it as gone, which
//! needs no search, and sweep it out later.

use std::collections::VecDeque;
use std::{mem, slice};

use slotmap::SlotMap;

use super::indexes::SMALL;
use crate::value::Value;

slotmap::new_key_type! {
    pub struct Slot;
}

pub type Slots = SlotMap<Slot, Value>;

#[derive(Clone, Copy)]
pub struct Id {
    /// Rises with each put.
    pub sequence: u64,
    pub slot: Slot,
}

/// At least half of its ids are live, and so are the first and the last.
#[derive(Default)]
pub struct Run {
    ids: VecDeque<Id>,
    live: usize,
}

impl Run {
    #[inline]
    pub fn insert(&mut self, id: Id) {
        self.live += 1;
        if self.ids.back().is_none_or(|last| last.sequence < id.sequence) {
            self.ids.push_back(id);
        } else {
            self.insert_older(id);
        }
    }

    #[cold]
    fn insert_older(&mut self, id: Id) {
        self.ids.insert(self.ids.partition_point(|it| it.sequence < id.sequence), id);
    }

    /// `id` has left `slots`. A short run is scanned for each look-up, so it keeps no dead ids.
    #[inline]
    pub fn remove(&mut self, id: Id, slots: &Slots) {
        if self.ids.len() > SMALL || self.ids.len() > self.live {
            return self.count_gone(slots);
        }
        self.live -= 1;
        // The older ones each move up a place, so the oldest tuple costs the least to take.
        let mut carried = id;
        for place in &mut self.ids {
            mem::swap(place, &mut carried);
            if carried.sequence == id.sequence {
                break;
            }
        }
        self.ids.pop_front();
    }

    /// One of its tuples has left `slots`.
    fn count_gone(&mut self, slots: &Slots) {
        let is_gone = |id: &Id| !slots.contains_key(id.slot);
        self.live -= 1;
        while self.ids.front().is_some_and(is_gone) {
            self.ids.pop_front();
        }
        while self.ids.back().is_some_and(is_gone) {
            self.ids.pop_back();
        }
        if self.ids.len() > 2 * self.live || self.live <= SMALL {
            self.ids.retain(|id| !is_gone(id));
        }
        if self.ids.capacity() > 8 * self.live.max(8) {
            self.ids.shrink_to(4 * self.live);
        }
    }

    #[inline]
    pub fn ids(&self) -> Ids<'_> {
        let (older, newer) = self.ids.as_slices();
        Ids(older, newer)
    }
}

/// The tuples with one hash. Most keys have one, which then needs no allocation.
pub enum Bucket {
    One(Id),
    Many(Box<Run>),
}

impl Bucket {
    pub fn insert(&mut self, id: Id) {
        match self {
            Self::Many(run) => run.insert(id),
            &mut Self::One(first) => {
                let mut run = Box::<Run>::default();
                [first, id].into_iter().for_each(|id| run.insert(id));
                *self = Self::Many(run);
            }
        }
    }

    /// As [`Run::count_gone`]. False if that leaves it empty.
    pub fn count_gone(&mut self, slots: &Slots) -> bool {
        let Self::Many(run) = self else { return false };
        run.count_gone(slots);
        run.live > 0
    }

    pub fn ids(&self) -> Ids<'_> {
        match self {
            Self::One(id) => Ids(slice::from_ref(id), &[]),
            Self::Many(run) => run.ids(),
        }
    }
}

/// A view of a run.
#[derive(Clone, Copy, Default)]
pub struct Ids<'a>(&'a [Id], &'a [Id]);

impl<'a> Ids<'a> {
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Id> + 'a {
        self.0.iter().chain(self.1).copied()
    }

    pub fn len(self) -> usize {
        self.0.len() + self.1.len()
    }

    pub fn get(self, index: usize) -> Id {
        *self.0.get(index).unwrap_or_else(|| &self.1[index - self.0.len()])
    }
}
