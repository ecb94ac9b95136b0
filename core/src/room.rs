//! The bound on a queue: a fixed number of places, given out in the order of asking.

use std::collections::VecDeque;
use std::mem;

use crate::error::Result;
use crate::future::{Future, Promise, Subject};
use crate::sync::Mutex;
use crate::value::Value;

pub struct Room(Mutex<Places>);

struct Places {
    capacity: usize,
    /// Zero while anyone is in line.
    free: usize,
    /// `None` stands for someone who went in without waiting, and owes a place.
    line: VecDeque<Option<Promise>>,
    is_closed: bool,
}

/// The answer to asking for a place.
#[derive(PartialEq, Eq)]
pub enum Entry {
    Admitted,
    Full,
    Closed,
}

impl Places {
    fn try_enter(&mut self) -> Entry {
        if self.is_closed {
            Entry::Closed
        } else if self.free == 0 {
            Entry::Full
        } else {
            self.free -= 1;
            Entry::Admitted
        }
    }
}

impl Room {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(Places {
            capacity,
            free: capacity,
            line: VecDeque::new(),
            is_closed: false,
        }))
    }

    pub fn try_enter(&self) -> Entry {
        self.0.lock().try_enter()
    }

    /// Gets in even if the room is full, and then keeps later comers out for longer.
    pub fn overdraw(&self) -> Entry {
        let mut places = self.0.lock();
        let entry = places.try_enter();
        if entry == Entry::Full {
            places.line.push_back(None);
            return Entry::Admitted;
        }
        entry
    }

    pub fn capacity(&self) -> usize {
        self.0.lock().capacity
    }

    /// Stands in line if the room is full, blocking through `wait`. If that fails, no place is
    /// taken.
    pub fn enter(&self, wait: impl FnOnce(&Future) -> Result) -> Result<Entry> {
        let mut places = self.0.lock();
        let entry = places.try_enter();
        if entry != Entry::Full {
            return Ok(entry);
        }
        let (promise, turn) = Promise::private();
        turn.set_subject(Subject::Room);
        places.line.push_back(Some(promise));
        drop(places);

        let waited = wait(&turn);
        turn.cancel();
        let is_admitted = turn.read().is_some_and(|outcome| outcome.is_ok());
        match waited {
            Ok(()) if is_admitted => Ok(Entry::Admitted),
            Ok(()) => Ok(Entry::Closed),
            Err(error) => {
                self.leave(usize::from(is_admitted));
                Err(error)
            }
        }
    }

    /// Frees `count` places.
    pub fn leave(&self, mut count: usize) {
        let mut places = self.0.lock();
        while count > 0
            && let Some(next) = places.line.pop_front()
        {
            // Only `enter` listens to these futures, so this runs no host code.
            count -= usize::from(next.is_none_or(|next| next.settle(Ok(Value::default()))));
        }
        places.free += count;
    }

    /// Turns away those in line, and all who come later.
    pub fn close(&self) {
        let mut places = self.0.lock();
        places.is_closed = true;
        let line = mem::take(&mut places.line);
        drop(places);
        drop(line);
    }
}
