//! A limit on queued tasks that may change, under its queue's own lock.

use std::collections::VecDeque;

use crate::future::{Future, Promise};
use crate::handle::Ref;
use crate::value::Value;

#[derive(Default)]
pub struct Bound {
    /// Zero for none.
    limit: usize,
    used: usize,
    /// Empty unless it is full. Only their own threads listen to these futures, so answering one
    /// runs no host code.
    waiters: VecDeque<Promise>,
}

/// A place in the line for room.
pub struct Turn(pub Ref<Future>);

impl Bound {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.limit != 0 && self.used >= self.limit
    }

    #[inline]
    pub fn try_enter(&mut self) -> bool {
        let has_room = !self.is_full();
        self.used += usize::from(has_room);
        has_room
    }

    /// Gets in even if it is full.
    pub fn overdraw(&mut self) {
        self.used += 1;
    }

    /// Joins the line. Pass the result to `end_turn`.
    pub fn queue_up(&mut self) -> Turn {
        let (promise, future) = Promise::private();
        self.waiters.push_back(promise);
        Turn(future)
    }

    /// Whether it was given a place.
    pub fn end_turn(&mut self, Turn(turn): Turn) -> bool {
        let is_admitted = turn.read().is_some_and(|outcome| outcome.is_ok());
        if !is_admitted {
            self.waiters.retain(|waiter| !waiter.weak_future().is(&turn));
        }
        is_admitted
    }

    #[inline]
    pub fn leave(&mut self) {
        self.used -= 1;
        if !self.waiters.is_empty() {
            self.admit();
        }
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
        self.admit();
    }

    fn admit(&mut self) {
        while !self.is_full()
            && let Some(waiter) = self.waiters.pop_front()
        {
            self.used += usize::from(waiter.settle(Ok(Value::default())));
        }
    }

    /// Wakes those in line, with no place.
    pub fn turn_away(&mut self) {
        self.waiters.clear();
    }
}
