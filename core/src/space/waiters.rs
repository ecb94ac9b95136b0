//! The gets and queries that wait, filed so that a put finds its own among any number.
//!
//! A put hashes its tuple once for each shape that they are filed under. Up to a limit those are the
//! templates' own shapes. Further templates are filed by a single field each.

use std::sync::Arc;

use super::Access;
use super::shape::{ByHash, Keys, Shape};
use super::template::{Pattern, matches};
use crate::base::value::Value;
use crate::exec::future::Promise;
use crate::exec::wait_queue::{Key, WaitQueue};

pub const MAX_OWN_SHAPES: usize = 16;

/// Dropping one may run host code.
pub struct Waiter {
    pub template: Box<[Pattern]>,
    pub promise: Promise,
}

/// Names a waiter.
pub struct Place {
    shape: Arc<Shape>,
    hash: u64,
    access: Access,
    number: u64,
    key: Key,
}

struct Entry {
    waiter: Waiter,
    /// Rises with each waiter of the space.
    number: u64,
    /// `None` only while it is being added.
    key: Option<Key>,
}

/// Waiters are served in the order of this: their access, and then their number.
type Rank = (Access, u64);

/// The waiters with one hash: the queries, and then the gets.
#[derive(Default)]
struct Line([WaitQueue<Entry>; 2]);

impl Line {
    fn len(&self) -> usize {
        self.0.iter().map(WaitQueue::len).sum()
    }

    /// The first that matches `tuple`.
    fn first_for(&self, tuple: &Value) -> Option<(Rank, Key)> {
        [Access::Read, Access::Take].into_iter().find_map(|access| {
            let mut queue = self.0[access as usize].iter();
            let entry = queue.find(|it| matches(&it.waiter.template, tuple))?;
            Some(((access, entry.number), entry.key?))
        })
    }
}

struct Group {
    shape: Arc<Shape>,
    /// None is empty.
    lines: ByHash<Line>,
}

#[derive(Default)]
pub struct Waiters {
    keys: Keys,
    /// None is empty.
    groups: Vec<Group>,
    next_number: u64,
}

impl Waiters {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn insert(&mut self, access: Access, waiter: Waiter) -> Place {
        let at = self.group_for(&waiter.template).unwrap_or_else(|shape| {
            self.groups.push(Group { shape: Arc::new(shape), lines: ByHash::default() });
            self.groups.len() - 1
        });
        let Group { shape, lines } = &mut self.groups[at];
        let hash = self.keys.hash_template(shape, &waiter.template);
        self.next_number += 1;
        let (number, queue) =
            (self.next_number, &mut lines.entry(hash).or_default().0[access as usize]);
        let key = queue.push_back(Entry { waiter, number, key: None });
        queue.get_mut(key).expect("it was just added").key = Some(key);
        Place { shape: shape.clone(), hash, access, number, key }
    }

    /// The index of the group in which `template` has least company, or the shape of a new one.
    fn group_for(&self, template: &[Pattern]) -> Result<usize, Shape> {
        if let Some(own) = self.groups.iter().position(|group| group.shape.is_of(template)) {
            return Ok(own);
        } else if self.groups.len() < MAX_OWN_SHAPES {
            return Err(Shape::of(template));
        }
        let coarser = || self.groups.iter().enumerate().filter(|(_, it)| it.shape.covers(template));
        let company = |(at, Group { shape, lines }): (usize, &Group)| {
            (lines.get(&self.keys.hash_template(shape, template)).map_or(0, Line::len), at)
        };
        match coarser().map(company).min() {
            Some((0, at)) => Ok(at),
            best => {
                let mut shapes = Shape::of_each_field(template);
                let unused = shapes.find(|shape| coarser().all(|(_, it)| *it.shape != *shape));
                unused.map_or_else(|| best.map(|it| it.1).ok_or_else(|| Shape::of(template)), Err)
            }
        }
    }

    pub fn remove(&mut self, place: &Place) -> Option<Waiter> {
        let at = self.groups.iter().position(|group| Arc::ptr_eq(&group.shape, &place.shape))?;
        // Its line may have gone, and a new one has keys of its own.
        let queue = &self.groups[at].lines.get(&place.hash)?.0[place.access as usize];
        queue.get(place.key).filter(|entry| entry.number == place.number)?;
        self.remove_from(at, place.hash, place.access, place.key)
    }

    fn remove_from(&mut self, at: usize, hash: u64, access: Access, key: Key) -> Option<Waiter> {
        let lines = &mut self.groups[at].lines;
        let line = lines.get_mut(&hash)?;
        let entry = line.0[access as usize].remove(key);
        if line.len() == 0 && lines.remove(&hash).is_some() && lines.is_empty() {
            self.groups.swap_remove(at);
        }
        entry.map(|entry| entry.waiter)
    }

    /// Whether any might match `tuple`. It is all that most puts need to know.
    #[inline]
    pub fn may_want(&self, tuple: &Value) -> bool {
        self.groups.iter().any(|Group { shape, lines }| {
            let mut has_line = false;
            self.keys.for_each_hash(shape, tuple, |hash| has_line |= lines.contains_key(&hash));
            has_line
        })
    }

    /// The next to be offered `tuple`: a query if any matches it, and otherwise the oldest get.
    #[inline]
    pub fn pop_for(&mut self, tuple: &Value) -> Option<(Access, Waiter)> {
        let mut first: Option<(Rank, usize, u64, Key)> = None;
        for (at, Group { shape, lines }) in self.groups.iter().enumerate() {
            self.keys.for_each_hash(shape, tuple, |hash| {
                if let Some((rank, key)) = lines.get(&hash).and_then(|line| line.first_for(tuple))
                    && first.is_none_or(|(best, ..)| rank < best)
                {
                    first = Some((rank, at, hash, key));
                }
            });
        }
        let ((access, _), at, hash, key) = first?;
        Some((access, self.remove_from(at, hash, access, key)?))
    }

    pub fn take_all(&mut self) -> Vec<Waiter> {
        let lines = self.groups.drain(..).flat_map(|group| group.lines.into_values());
        let entries = lines.flat_map(|line| line.0).flat_map(|mut queue| queue.take_all());
        entries.map(|entry| entry.waiter).collect()
    }

    #[cfg(all(test, not(loom)))]
    pub fn shape_count(&self) -> usize {
        self.groups.len()
    }
}
