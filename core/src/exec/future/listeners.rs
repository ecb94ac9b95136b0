//! Those who are to be told a future's outcome, in the order in which they came.

use super::Outcome;
use crate::exec::{WaitQueue, wait_queue};

/// The interest is in the box too, which keeps a future within its cell.
pub(super) type Listener = Box<dyn Listen>;

pub(super) trait Listen: Send {
    fn interest(&self) -> Interest;
    fn notify(self: Box<Self>, outcome: &Outcome);

    fn is_reader(&self) -> bool {
        self.interest() != Interest::Answers
    }
}

impl<F: FnOnce(&Outcome) + Send> Listen for (Interest, F) {
    fn interest(&self) -> Interest {
        self.0
    }

    fn notify(self: Box<Self>, outcome: &Outcome) {
        self.1(outcome);
    }
}

/// What a listener does with a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interest {
    /// It passes the failure on, so the future need not log it.
    Reads,
    /// It only wants to know when.
    Watches,
    /// It has no use for the answer: it works for it, or is to give it back.
    Answers,
}

/// Most futures have one listener, which needs no queue.
#[derive(Default)]
pub(super) struct Listeners {
    first: Option<Listener>,
    rest: Option<Box<Rest>>,
}

#[derive(Default)]
struct Rest {
    queue: WaitQueue<Listener>,
    readers: usize,
}

/// Names a listener, and is used once.
pub(super) enum Key {
    First,
    Queued(wait_queue::Key),
}

impl Listeners {
    pub fn is_empty(&self) -> bool {
        self.first.is_none() && self.rest.as_ref().is_none_or(|rest| rest.queue.is_empty())
    }

    /// Whether it has never had a queue.
    pub fn is_at_most_one(&self) -> bool {
        self.rest.is_none()
    }

    /// How many have a use for the answer.
    pub fn readers(&self) -> usize {
        usize::from(self.first.as_ref().is_some_and(|it| it.is_reader()))
            + self.rest.as_ref().map_or(0, |rest| rest.readers)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Listener> {
        self.first.iter().chain(self.rest.iter().flat_map(|rest| rest.queue.iter()))
    }

    #[inline]
    pub fn push(&mut self, listener: Listener) -> Key {
        if self.is_empty() {
            self.first = Some(listener);
            return Key::First;
        }
        self.enqueue(listener)
    }

    #[inline(never)]
    fn enqueue(&mut self, listener: Listener) -> Key {
        let rest = self.rest.get_or_insert_default();
        rest.readers += usize::from(listener.is_reader());
        Key::Queued(rest.queue.push_back(listener))
    }

    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<Listener> {
        let Key::Queued(key) = key else { return self.first.take() };
        let rest = self.rest.as_mut()?;
        rest.queue.remove(key).inspect(|it| rest.readers -= usize::from(it.is_reader()))
    }

    pub fn notify(self, outcome: &Outcome) {
        let mut rest = self.rest;
        let queued = std::iter::from_fn(|| rest.as_mut()?.queue.pop_front());
        self.first.into_iter().chain(queued).for_each(|listener| listener.notify(outcome));
    }
}
