//! Some of a space's tuples, oldest first.
//!
//! A tuple is in several runs, and is taken through one. The others only count it as gone, which
//! needs no search, and sweep it out later.

use std::{iter, slice};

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

/// At least half of its ids are live. From `start` on, the first and the last are.
#[derive(Default)]
pub struct Run {
    ids: Vec<Id>,
    start: usize,
    live: usize,
}

impl Run {
    #[inline]
    pub fn insert(&mut self, id: Id) {
        self.live += 1;
        if self.ids.last().is_none_or(|last| last.sequence < id.sequence) {
            self.ids.push(id);
        } else {
            self.insert_older(id);
        }
    }

    #[cold]
    fn insert_older(&mut self, id: Id) {
        match self.ids().partition_point(|it| it.sequence < id.sequence) {
            // The usual case: the oldest was taken, and comes back.
            0 => {
                if self.start == 0 {
                    // Room for many, in case they all come back newest first.
                    self.start = self.live.div_ceil(2);
                    let gone = Id { sequence: 0, slot: Slot::default() };
                    self.ids.splice(..0, iter::repeat_n(gone, self.start));
                }
                self.start -= 1;
                self.ids[self.start] = id;
            }
            place => self.ids.insert(self.start + place, id),
        }
    }

    /// `id` has left `slots`. A short run is scanned for each look-up, so it keeps no dead ids.
    #[inline]
    pub fn remove(&mut self, id: Id, slots: &Slots) {
        if self.ids.len() > SMALL {
            return self.count_gone(slots);
        }
        self.live -= 1;
        let place = self.ids().iter().position(|it| it.slot == id.slot);
        self.ids.remove(self.start + place.expect("it was inserted"));
        if self.ids.len() > self.live {
            self.sweep(slots);
        }
    }

    /// One of its tuples has left `slots`.
    fn count_gone(&mut self, slots: &Slots) {
        let is_gone = |id: &&Id| !slots.contains_key(id.slot);
        self.live -= 1;
        self.start += self.ids().iter().take_while(is_gone).count();
        self.ids.truncate(self.ids.len() - self.ids().iter().rev().take_while(is_gone).count());
        if self.ids.len() > 2 * self.live {
            self.sweep(slots);
        }
    }

    fn sweep(&mut self, slots: &Slots) {
        self.ids.retain(|id| slots.contains_key(id.slot));
        self.start = 0;
        self.ids.shrink_to(4 * self.live.max(SMALL));
    }

    #[inline]
    pub fn ids(&self) -> &[Id] {
        &self.ids[self.start..]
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

    pub fn ids(&self) -> &[Id] {
        match self {
            Self::One(id) => slice::from_ref(id),
            Self::Many(run) => run.ids(),
        }
    }
}
