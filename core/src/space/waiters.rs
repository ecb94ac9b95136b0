//! The gets and queries that wait, filed so that a put finds its own among any number.
//!
//! A put hashes its tuple once for each shape that they are filed under. Up to a limit those are the
//! templates' own shapes. Further templates are filed by a single field each.

use std::sync::Arc;

use super::Access;
use super::shape::{ByHash, HashKeys, Shape};
use super::template::{Pattern, matches};
use crate::base::Value;
use crate::exec::wait_queue::Key;
use crate::exec::{Promise, WaitQueue};

pub const MAX_OWN_SHAPES: usize = 16;

/// Dropping one may run host code.
pub struct Waiter {
    pub template: Box<[Pattern]>,
    pub promise: Promise,
}

/// Names a waiter.
pub struct WaiterId {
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
struct Queues([WaitQueue<Entry>; 2]);

impl Queues {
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
    by_hash: ByHash<Queues>,
}

#[derive(Default)]
pub struct Waiters {
    keys: HashKeys,
    /// None is empty.
    groups: Vec<Group>,
    next_number: u64,
}

impl Waiters {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn len(&self) -> usize {
        self.groups.iter().flat_map(|group| group.by_hash.values()).map(Queues::len).sum()
    }

    pub fn insert(&mut self, access: Access, waiter: Waiter) -> WaiterId {
        let at = self.group_for(&waiter.template).unwrap_or_else(|shape| {
            self.groups.push(Group { shape: Arc::new(shape), by_hash: ByHash::default() });
            self.groups.len() - 1
        });
        let Group { shape, by_hash } = &mut self.groups[at];
        let hash = self.keys.hash_template(shape, &waiter.template);
        self.next_number += 1;
        let (number, queue) =
            (self.next_number, &mut by_hash.entry(hash).or_default().0[access as usize]);
        let key = queue.push_back(Entry { waiter, number, key: None });
        queue.get_mut(key).expect("it was just added").key = Some(key);
        WaiterId { shape: shape.clone(), hash, access, number, key }
    }

    /// The index of the group in which the fewest waiters share `template`'s hash, or the shape of
    /// a new one.
    fn group_for(&self, template: &[Pattern]) -> Result<usize, Shape> {
        if let Some(own) = self.groups.iter().position(|group| group.shape.is_of(template)) {
            return Ok(own);
        } else if self.groups.len() < MAX_OWN_SHAPES {
            return Err(Shape::of(template));
        }
        let coarser = || self.groups.iter().enumerate().filter(|(_, it)| it.shape.covers(template));
        let load = |(at, Group { shape, by_hash }): (usize, &Group)| {
            (by_hash.get(&self.keys.hash_template(shape, template)).map_or(0, Queues::len), at)
        };
        match coarser().map(load).min() {
            Some((0, at)) => Ok(at),
            best => {
                let mut shapes = Shape::of_each_field(template);
                let unused = shapes.find(|shape| coarser().all(|(_, it)| *it.shape != *shape));
                unused.map_or_else(|| best.map(|it| it.1).ok_or_else(|| Shape::of(template)), Err)
            }
        }
    }

    pub fn remove(&mut self, id: &WaiterId) -> Option<Waiter> {
        let at = self.groups.iter().position(|group| Arc::ptr_eq(&group.shape, &id.shape))?;
        // Its queues may have been replaced, and new ones reuse the keys.
        let queue = &self.groups[at].by_hash.get(&id.hash)?.0[id.access as usize];
        queue.get(id.key).filter(|entry| entry.number == id.number)?;
        self.remove_from(at, id.hash, id.access, id.key)
    }

    fn remove_from(&mut self, at: usize, hash: u64, access: Access, key: Key) -> Option<Waiter> {
        let by_hash = &mut self.groups[at].by_hash;
        let queues = by_hash.get_mut(&hash)?;
        let entry = queues.0[access as usize].remove(key);
        if queues.len() == 0 && by_hash.remove(&hash).is_some() && by_hash.is_empty() {
            self.groups.swap_remove(at);
        }
        entry.map(|entry| entry.waiter)
    }

    /// Whether any might match `tuple`. It is all that most puts need to know.
    #[inline]
    pub fn may_want(&self, tuple: &Value) -> bool {
        self.groups.iter().any(|Group { shape, by_hash }| {
            let mut has_waiter = false;
            self.keys.for_each_hash(shape, tuple, |hash| has_waiter |= by_hash.contains_key(&hash));
            has_waiter
        })
    }

    /// The next to be offered `tuple`: a query if any matches it, and otherwise the oldest get.
    #[inline]
    pub fn pop_for(&mut self, tuple: &Value) -> Option<(Access, Waiter)> {
        let mut first: Option<(Rank, usize, u64, Key)> = None;
        for (at, Group { shape, by_hash }) in self.groups.iter().enumerate() {
            self.keys.for_each_hash(shape, tuple, |hash| {
                if let Some((rank, key)) =
                    by_hash.get(&hash).and_then(|queues| queues.first_for(tuple))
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
        let by_hash = self.groups.drain(..).flat_map(|group| group.by_hash.into_values());
        let entries = by_hash.flat_map(|queues| queues.0).flat_map(|mut queue| queue.take_all());
        entries.map(|entry| entry.waiter).collect()
    }

    #[cfg(all(test, not(loom)))]
    pub fn shape_count(&self) -> usize {
        self.groups.len()
    }
}
