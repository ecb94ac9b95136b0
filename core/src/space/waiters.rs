//! The gets and queries that wait, filed so that a put finds its own among any number.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::Access;
use super::template::{ByHash, Keys, Pattern, Shape, matches};
use crate::future::Promise;
use crate::value::Value;

/// Dropping one may run host code.
pub struct Waiter {
    pub template: Box<[Pattern]>,
    pub promise: Promise,
    /// Told the sequence of the tuple that it takes, for a refund.
    pub taken: Arc<AtomicU64>,
}

/// Names a waiter.
#[derive(Clone)]
pub struct Place {
    shape: Arc<Shape>,
    hash: u64,
    turn: Turn,
}

/// The queries come first, and each kind is oldest first.
type Turn = (Access, u64);

struct Group {
    shape: Arc<Shape>,
    /// None is empty.
    lines: ByHash<BTreeMap<Turn, Waiter>>,
}

#[derive(Default)]
pub struct Waiters {
    keys: Keys,
    /// None is empty. Programs have few shapes, however many waiters.
    groups: Vec<Group>,
    next_number: u64,
}

impl Waiters {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn insert(&mut self, access: Access, waiter: Waiter) -> Place {
        let known = self.groups.iter().position(|group| group.shape.is_of(&waiter.template));
        let at = known.unwrap_or_else(|| {
            let shape = Arc::new(Shape::of(&waiter.template));
            self.groups.push(Group { shape, lines: ByHash::default() });
            self.groups.len() - 1
        });
        let Group { shape, lines } = &mut self.groups[at];
        let hash = self.keys.hash_template(shape, &waiter.template);
        self.next_number += 1;
        let turn = (access, self.next_number);
        lines.entry(hash).or_default().insert(turn, waiter);
        Place { shape: shape.clone(), hash, turn }
    }

    pub fn remove(&mut self, Place { shape, hash, turn }: &Place) -> Option<Waiter> {
        let at = self.groups.iter().position(|group| Arc::ptr_eq(&group.shape, shape))?;
        self.remove_from(at, *hash, *turn)
    }

    fn remove_from(&mut self, at: usize, hash: u64, turn: Turn) -> Option<Waiter> {
        let lines = &mut self.groups[at].lines;
        let line = lines.get_mut(&hash)?;
        let waiter = line.remove(&turn);
        if line.is_empty() && lines.remove(&hash).is_some() && lines.is_empty() {
            self.groups.swap_remove(at);
        }
        waiter
    }

    /// Whether any might match `tuple`. It is all that most puts need to know.
    #[inline]
    pub fn may_want(&self, tuple: &Value) -> bool {
        self.groups.iter().any(|Group { shape, lines }| {
            self.keys.hash_tuple(shape, tuple).is_some_and(|hash| lines.contains_key(&hash))
        })
    }

    /// The next to be offered `tuple`: a query if any matches it, and otherwise the oldest get.
    #[inline]
    pub fn pop_for(&mut self, tuple: &Value) -> Option<(Access, Waiter)> {
        let first_in = |(at, group): (usize, &Group)| {
            let hash = self.keys.hash_tuple(&group.shape, tuple)?;
            let mut line = group.lines.get(&hash)?.iter();
            line.find(|(_, it)| matches(&it.template, tuple)).map(|(&turn, _)| (turn, at, hash))
        };
        let (turn, at, hash) = self.groups.iter().enumerate().filter_map(first_in).min()?;
        Some((turn.0, self.remove_from(at, hash, turn)?))
    }

    pub fn take_all(&mut self) -> Vec<Waiter> {
        let lines = self.groups.drain(..).flat_map(|group| group.lines.into_values());
        lines.flat_map(BTreeMap::into_values).collect()
    }
}
