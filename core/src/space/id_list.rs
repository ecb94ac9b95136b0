//! Some of a space's tuples, oldest first.
//!
//! A tuple is in several lists, and is taken through one. The others only count it as dead, which
//! needs no search, and sweep it out later.

use std::collections::BTreeMap;
use std::slice;

use slotmap::SlotMap;

use super::indexes::SMALL;
use crate::base::Value;

slotmap::new_key_type! {
    pub struct SlotKey;
}

pub type Slots = SlotMap<SlotKey, Value>;

#[derive(Clone, Copy)]
pub struct Id {
    /// Rises with each put.
    pub sequence: u64,
    pub slot: SlotKey,
}

#[derive(Default)]
pub struct IdList {
    /// At least half are live. From `start` on, the first and the last are.
    ids: Vec<Id>,
    start: usize,
    live: usize,
    /// The tuples that were given back after newer ones came. An insertion into `ids` would be
    /// linear.
    returned: Returned,
}

/// By sequence. All are live.
type Returned = BTreeMap<u64, SlotKey>;

/// The ids of a list or a bucket, some of which are dead.
#[derive(Clone, Copy)]
pub struct Ids<'a> {
    main: &'a [Id],
    returned: &'a Returned,
}

impl<'a> Ids<'a> {
    #[inline]
    pub fn of(main: &'a [Id]) -> Self {
        Self { main, returned: const { &BTreeMap::new() } }
    }

    pub fn len(self) -> usize {
        self.main.len() + self.returned.len()
    }

    /// All of them, oldest first, as they nearly always are.
    #[inline]
    pub fn as_slice(self) -> Option<&'a [Id]> {
        self.returned.is_empty().then_some(self.main)
    }

    #[inline]
    pub fn oldest(self) -> Option<Id> {
        self.as_slice().map_or_else(|| self.oldest_first().next(), |ids| ids.first().copied())
    }

    #[inline]
    pub fn newest(self) -> Option<Id> {
        self.as_slice().map_or_else(|| self.newest_first().next(), |ids| ids.last().copied())
    }

    pub fn oldest_first(self) -> impl Iterator<Item = Id> {
        merge(self.main.iter().copied(), self.returned(), |a, b| a < b)
    }

    pub fn newest_first(self) -> impl Iterator<Item = Id> {
        merge(self.main.iter().copied().rev(), self.returned().rev(), |a, b| a > b)
    }

    fn returned(self) -> impl DoubleEndedIterator<Item = Id> {
        self.returned.iter().map(|(&sequence, &slot)| Id { sequence, slot })
    }
}

fn merge(
    a: impl Iterator<Item = Id>,
    b: impl Iterator<Item = Id>,
    is_before: impl Fn(u64, u64) -> bool,
) -> impl Iterator<Item = Id> {
    let (mut a, mut b) = (a.peekable(), b.peekable());
    std::iter::from_fn(move || {
        let is_next = |it: &Id| b.peek().is_none_or(|other| is_before(it.sequence, other.sequence));
        a.next_if(is_next).or_else(|| b.next())
    })
}

impl IdList {
    #[inline]
    pub fn insert(&mut self, id: Id) {
        if self.ids.last().is_none_or(|last| last.sequence < id.sequence) {
            self.live += 1;
            self.ids.push(id);
        } else {
            self.insert_returned(id);
        }
    }

    #[cold]
    fn insert_returned(&mut self, id: Id) {
        self.returned.insert(id.sequence, id.slot);
    }

    #[inline]
    fn remove_returned(&mut self, id: Id) -> bool {
        !self.returned.is_empty() && self.returned.remove(&id.sequence).is_some()
    }

    /// `id` has left `slots`. A short list is scanned for each look-up, so it keeps no dead ids.
    #[inline]
    pub fn remove(&mut self, id: Id, slots: &Slots) {
        if self.remove_returned(id) {
            return;
        } else if self.ids.len() > SMALL {
            return self.count_dead(slots);
        }
        self.live -= 1;
        let index = self.main().binary_search_by_key(&id.sequence, |it| it.sequence);
        self.ids.remove(self.start + index.expect("it was inserted"));
        if self.ids.len() > self.live {
            self.sweep(slots);
        }
    }

    /// One of the `ids` has left `slots`.
    fn count_dead(&mut self, slots: &Slots) {
        let is_dead = |id: &&Id| !slots.contains_key(id.slot);
        self.live -= 1;
        self.start += self.main().iter().take_while(is_dead).count();
        self.ids.truncate(self.ids.len() - self.main().iter().rev().take_while(is_dead).count());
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
    fn main(&self) -> &[Id] {
        &self.ids[self.start..]
    }

    #[inline]
    pub fn ids(&self) -> Ids<'_> {
        Ids { main: self.main(), returned: &self.returned }
    }
}

/// The tuples with one hash. Most keys have one, which then needs no allocation.
pub enum Bucket {
    One(Id),
    Many(Box<IdList>),
}

impl Bucket {
    pub fn insert(&mut self, id: Id) {
        match self {
            Self::Many(list) => list.insert(id),
            &mut Self::One(first) => {
                let mut list = Box::<IdList>::default();
                [first, id].into_iter().for_each(|id| list.insert(id));
                *self = Self::Many(list);
            }
        }
    }

    /// `id` has left `slots`. False if that leaves it empty.
    pub fn remove(&mut self, id: Id, slots: &Slots) -> bool {
        let Self::Many(list) = self else { return false };
        if !list.remove_returned(id) {
            list.count_dead(slots);
        }
        list.live > 0 || !list.returned.is_empty()
    }

    pub fn ids(&self) -> Ids<'_> {
        match self {
            Self::One(id) => Ids::of(slice::from_ref(id)),
            Self::Many(list) => list.ids(),
        }
    }
}
