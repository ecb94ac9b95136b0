//! The tuples of a space, and which of them its strategy gives.

use std::mem;
use std::sync::atomic::Ordering;

use fastrand::Rng;

use super::Strategy;
use super::id_list::{Id, IdList, Ids, Slots};
use super::indexes::{Indexes, SMALL};
use super::template::{Pattern, last_actual, matches};
use crate::base::Value;
use crate::base::value::Field;

/// With an index at least half of the candidates match, so this many draws all but never fail.
const DRAWS: usize = 16;
/// A space that has had this many tuples gives the memory back when it is small again.
const BURST: usize = 4096;

pub struct Tuples {
    strategy: Strategy,
    slots: Slots,
    all: IdList,
    indexes: Indexes,
    random: Rng,
    /// A random space draws from a slice, so it files each tuple last, even one that comes back.
    insertions: u64,
}

impl Tuples {
    pub fn new(strategy: Strategy, seed: u64) -> Self {
        let (slots, all, indexes) = Default::default();
        Self { strategy, slots, all, indexes, random: Rng::with_seed(seed), insertions: 0 }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn get(&self, id: Id) -> &Value {
        &self.slots[id.slot]
    }

    /// No id outlives this call.
    #[inline(always)]
    pub fn insert(&mut self, tuple: Value) {
        self.insertions += 1;
        let is_random = self.strategy == Strategy::Random;
        let sequence = if is_random { self.insertions } else { sequence_of(&tuple) };
        let id = Id { sequence, slot: self.slots.insert(tuple) };
        self.all.insert(id);
        self.indexes.insert(id, &self.slots);
    }

    #[inline(always)]
    pub fn remove(&mut self, id: Id) -> Value {
        let tuple = self.slots.remove(id.slot).expect("an id is used under one lock");
        self.all.remove(id, &self.slots);
        self.indexes.remove(id, &tuple, &self.slots);
        tuple
    }

    /// Gives back the memory of a burst that is over. No id outlives this call.
    #[inline]
    pub fn shrink(&mut self) {
        if self.slots.capacity() > BURST && self.len() <= SMALL {
            self.rebuild();
        }
    }

    #[cold]
    fn rebuild(&mut self) {
        let (mut slots, all) = (mem::take(&mut self.slots), mem::take(&mut self.all));
        self.indexes = Indexes::default();
        let left = all.ids().oldest_first().filter_map(|id| slots.remove(id.slot));
        left.for_each(|tuple| self.insert(tuple));
    }

    /// Whether only one tuple at a time, the head, can be found.
    pub fn has_head(&self) -> bool {
        matches!(self.strategy, Strategy::Queue | Strategy::Stack)
    }

    /// That tuple.
    pub fn head(&self) -> Option<Id> {
        match self.strategy {
            Strategy::Queue => self.all.ids().oldest(),
            Strategy::Stack => self.all.ids().newest(),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn find(&mut self, template: &[Pattern]) -> Option<Id> {
        if self.has_head() {
            return self.head().filter(|&head| matches(template, self.get(head)));
        }
        let is_match = |id: &Id| self.slots.get(id.slot).is_some_and(|it| matches(template, it));
        let candidates = self.indexes.candidates(template, &self.all, &self.slots);
        let Some(candidates) = candidates.as_slice() else {
            return find_among_returned(self.strategy, candidates, is_match);
        };
        match self.strategy {
            Strategy::Pile => first_match(candidates.iter().copied().rev(), template, &self.slots),
            Strategy::Random => draw(candidates, is_match, &mut self.random),
            _ => first_match(candidates.iter().copied(), template, &self.slots),
        }
    }

    /// In the order in which `find` would give them, or oldest first if that is random.
    pub fn find_all(&mut self, template: &[Pattern]) -> Vec<Id> {
        let has_head = self.has_head();
        let candidates = match has_head {
            true => self.all.ids(),
            false => self.indexes.candidates(template, &self.all, &self.slots),
        };
        let gather = |ids: &mut dyn Iterator<Item = Id>| {
            let live = ids.filter_map(|id| Some((id, matches(template, self.slots.get(id.slot)?))));
            let within_reach = live.take_while(|&(_, is_match)| is_match || !has_head);
            within_reach.filter_map(|(id, is_match)| is_match.then_some(id)).collect()
        };
        let mut found: Vec<Id> = match self.strategy {
            Strategy::Stack | Strategy::Pile => gather(&mut candidates.newest_first()),
            _ => gather(&mut candidates.oldest_first()),
        };
        if self.strategy == Strategy::Random {
            found.sort_by_key(|&id| sequence_of(self.get(id)));
        }
        found
    }

    #[cfg(all(test, not(loom)))]
    pub fn index_count(&self) -> usize {
        self.indexes.len()
    }
}

#[inline]
fn sequence_of(tuple: &Value) -> u64 {
    tuple.as_tuple().map_or(0, |tuple| tuple.sequence.load(Ordering::Relaxed))
}

#[cold]
fn find_among_returned(
    strategy: Strategy,
    ids: Ids<'_>,
    is_match: impl Fn(&Id) -> bool,
) -> Option<Id> {
    match strategy {
        Strategy::Pile => ids.newest_first().find(is_match),
        _ => ids.oldest_first().find(is_match),
    }
}

/// Most tuples fail on the last actual field, so that gets a loop of its own for each small kind.
#[inline(always)]
fn first_match(ids: impl Iterator<Item = Id>, template: &[Pattern], slots: &Slots) -> Option<Id> {
    #[inline(always)]
    fn scan(
        ids: impl Iterator<Item = Id>,
        template: &[Pattern],
        slots: &Slots,
        has_key: impl Fn(&[Field]) -> bool,
    ) -> Option<Id> {
        for id in ids {
            if let Some(tuple) = slots.get(id.slot)
                && has_key(tuple.fields())
                && matches(template, tuple)
            {
                return Some(id);
            }
        }
        None
    }
    match last_actual(template) {
        Some((at, &Field::Int(key))) => scan(ids, template, slots, move |it| match it.get(at) {
            Some(&Field::Int(it)) => it == key,
            other => matches!(other, Some(Field::SmallKeyed(_))),
        }),
        Some((at, &Field::ShortText(key))) => {
            scan(ids, template, slots, move |it| match it.get(at) {
                Some(&Field::ShortText(it)) => it == key,
                other => matches!(other, Some(Field::SmallKeyed(_))),
            })
        }
        _ => scan(ids, template, slots, |_| true),
    }
}

/// Each draw that hits is uniform over the matches, and so is the last resort.
#[inline(never)]
fn draw(candidates: &[Id], is_match: impl Fn(&Id) -> bool, random: &mut Rng) -> Option<Id> {
    let count = candidates.len();
    let mut draws = (0..DRAWS.min(count)).map(|_| candidates[random.usize(..count)]);
    draws
        .find(&is_match)
        .or_else(|| random.choice(candidates.iter().copied().filter(is_match).collect::<Vec<_>>()))
}
