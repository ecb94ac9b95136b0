//! A queue of waiters: first in, first out, and any of them can leave in constant time.
//!
//! The links lie beside each waiter, in one slab. It has no lock of its own: it belongs to whatever
//! the waiters wait for, which also decides who can go on.

const NONE: u32 = u32::MAX;
/// An emptied queue keeps memory for this many.
const KEPT_NODES: usize = 256;

/// Names one waiter. It is never reused, so it is harmless once that waiter has left.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Key {
    index: u32,
    number: u64,
}

/// See the module.
pub struct WaitQueue<T> {
    nodes: Vec<Node<T>>,
    front: u32,
    back: u32,
    /// The first node that is not in use. They are chained by `next`.
    vacant: u32,
    len: u32,
    pushes: u64,
}

struct Node<T> {
    waiter: Option<T>,
    number: u64,
    previous: u32,
    next: u32,
}

impl<T> Default for WaitQueue<T> {
    fn default() -> Self {
        Self { nodes: Vec::new(), front: NONE, back: NONE, vacant: NONE, len: 0, pushes: 0 }
    }
}

impl<T> WaitQueue<T> {
    pub fn len(&self) -> usize {
        self.len as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn push_back(&mut self, waiter: T) -> Key {
        self.pushes += 1;
        let (number, previous) = (self.pushes, self.back);
        let node = Node { waiter: Some(waiter), number, previous, next: NONE };
        let index = match self.nodes.get_mut(self.vacant as usize) {
            Some(vacant) => {
                let next_vacant = std::mem::replace(vacant, node).next;
                std::mem::replace(&mut self.vacant, next_vacant)
            }
            None => {
                self.nodes.push(node);
                self.len
            }
        };
        *self.link_after(previous) = index;
        (self.back, self.len) = (index, self.len + 1);
        Key { index, number }
    }

    /// `None` if it has left already.
    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.node(key)?;
        self.unlink(key.index)
    }

    pub fn pop_front(&mut self) -> Option<T> {
        self.unlink(self.front)
    }

    /// Takes them all, oldest first. Their keys stay harmless, as they would not after `mem::take`.
    pub fn take_all(&mut self) -> Vec<T> {
        std::iter::from_fn(|| self.pop_front()).collect()
    }

    pub fn front(&self) -> Option<&T> {
        self.iter().next()
    }

    pub fn back_mut(&mut self) -> Option<&mut T> {
        self.nodes.get_mut(self.back as usize)?.waiter.as_mut()
    }

    /// The waiter just ahead of that one.
    pub fn ahead_of(&mut self, key: Key) -> Option<&mut T> {
        let previous = self.node(key)?.previous;
        self.nodes.get_mut(previous as usize)?.waiter.as_mut()
    }

    pub fn get(&self, key: Key) -> Option<&T> {
        self.node(key)?.waiter.as_ref()
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.node(key)?;
        self.nodes[key.index as usize].waiter.as_mut()
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let at = |index: u32| self.nodes.get(index as usize);
        std::iter::successors(at(self.front), move |node| at(node.next))
            .filter_map(|node| node.waiter.as_ref())
    }

    fn node(&self, key: Key) -> Option<&Node<T>> {
        let node = self.nodes.get(key.index as usize)?;
        (node.number == key.number && node.waiter.is_some()).then_some(node)
    }

    fn link_after(&mut self, index: u32) -> &mut u32 {
        self.nodes.get_mut(index as usize).map_or(&mut self.front, |node| &mut node.next)
    }

    fn unlink(&mut self, index: u32) -> Option<T> {
        let node = self.nodes.get_mut(index as usize)?;
        let (waiter, previous) = (node.waiter.take(), node.previous);
        let next = std::mem::replace(&mut node.next, self.vacant);
        *self.link_after(previous) = next;
        *self.nodes.get_mut(next as usize).map_or(&mut self.back, |it| &mut it.previous) = previous;
        (self.vacant, self.len) = (index, self.len - 1);
        if self.is_empty() {
            self.nodes.clear();
            self.nodes.shrink_to(KEPT_NODES);
            self.vacant = NONE;
        }
        waiter
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::VecDeque;

    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn it_agrees_with_a_plain_list(steps in prop::collection::vec((0..4, 0..64usize), 0..200)) {
            let (mut queue, mut model) = (WaitQueue::default(), VecDeque::new());
            let mut keys = Vec::new();
            for (action, pick) in steps {
                match (action, keys.get(pick)) {
                    (0, _) => prop_assert_eq!(queue.pop_front(), model.pop_front()),
                    (1, Some(&key)) => {
                        let at = model.iter().position(|&waiter| waiter == pick);
                        let ahead = at.and_then(|at| model.get(at.checked_sub(1)?));
                        prop_assert_eq!(queue.ahead_of(key).copied(), ahead.copied());
                        prop_assert_eq!(queue.remove(key), at.and_then(|at| model.remove(at)));
                    }
                    _ => {
                        model.push_back(keys.len());
                        keys.push(queue.push_back(keys.len()));
                    }
                }
                prop_assert!(queue.iter().eq(&model) && queue.len() == model.len());
                prop_assert_eq!(queue.back_mut(), model.back_mut());
            }
        }
    }
}
