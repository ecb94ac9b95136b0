//! Those who are to be told a future's outcome, in the order in which they came.

use std::mem;

use super::callback::Callback;
use super::{Future, Outcome};
use crate::base::{Header, Ref, Runtime};
use crate::exec::{ActorHooks, WaitQueue, wait_queue};

/// The two that every await of a service makes need no allocation.
pub(super) enum Listener {
    /// An actor's suspended call, by its number.
    Call(Ref<Header>, u64),
    /// A [timed](super::deadline) future, and its source.
    Timed(Ref<Future>, Ref<Future>),
    Callback(Callback),
}

impl Listener {
    #[inline]
    pub fn new(interest: Interest, notify: impl FnOnce(&Outcome) + Send + 'static) -> Self {
        Self::Callback(Callback::new(interest, notify))
    }

    #[inline]
    pub fn interest(&self) -> Interest {
        match self {
            Self::Call(..) => Interest::Watches,
            Self::Timed(..) => Interest::Reads,
            Self::Callback(callback) => callback.interest(),
        }
    }

    fn is_reader(&self) -> bool {
        self.interest() != Interest::Answers
    }

    #[inline]
    pub fn notify(self, outcome: &Outcome) {
        match self {
            Self::Call(actor, number) => Runtime::wake_call(&actor, number),
            Self::Timed(timed, source) => timed.follow(&source, outcome),
            Self::Callback(callback) => callback.call(outcome),
        }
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
pub(super) enum Listeners {
    #[default]
    None,
    One(Listener),
    Many(Box<Many>),
}

pub(super) struct Many {
    /// The one that there was before the queue.
    first: Option<Listener>,
    queue: WaitQueue<Listener>,
    readers: usize,
}

/// Names a listener, and is used once.
#[derive(Default)]
pub(super) struct Key {
    /// `None` for the first. It is boxed so that the usual key is one word.
    queued: Option<Box<wait_queue::Key>>,
}

impl Listeners {
    #[inline]
    pub fn is_empty(&self) -> bool {
        match self {
            Self::None => true,
            Self::One(_) => false,
            Self::Many(many) => many.first.is_none() && many.queue.is_empty(),
        }
    }

    /// How many have a use for the answer.
    #[inline]
    pub fn readers(&self) -> usize {
        match self {
            Self::None => 0,
            Self::One(listener) => listener.is_reader().into(),
            Self::Many(many) => many.readers,
        }
    }

    /// Whether any will read the outcome.
    #[inline]
    pub fn will_read(&self) -> bool {
        let reads = |listener: &Listener| listener.interest() == Interest::Reads;
        match self {
            Self::None => false,
            Self::One(listener) => reads(listener),
            Self::Many(many) => many.first.iter().chain(many.queue.iter()).any(reads),
        }
    }

    #[inline]
    pub fn push(&mut self, listener: Listener) -> Key {
        if !matches!(self, Self::None) {
            return self.enqueue(listener);
        }
        // There was nothing to drop.
        mem::forget(mem::replace(self, Self::One(listener)));
        Key::default()
    }

    #[inline(never)]
    fn enqueue(&mut self, listener: Listener) -> Key {
        let readers = self.readers();
        let mut many = match mem::take(self) {
            Self::Many(many) => many,
            Self::One(first) => Many::after(Some(first)),
            Self::None => Many::after(None),
        };
        many.readers = readers + usize::from(listener.is_reader());
        let key = many.queue.push_back(listener);
        *self = Self::Many(many);
        Key { queued: Some(Box::new(key)) }
    }

    pub fn remove(&mut self, key: &Key) -> Option<Listener> {
        let Self::Many(many) = self else {
            return if let Self::One(only) = mem::take(self) { Some(only) } else { None };
        };
        let removed = match &key.queued {
            None => many.first.take(),
            Some(key) => many.queue.remove(**key),
        };
        removed.inspect(|it| many.readers -= usize::from(it.is_reader()))
    }

    #[inline]
    pub fn notify(self, outcome: &Outcome) {
        match self {
            Self::None => {}
            Self::One(listener) => listener.notify(outcome),
            Self::Many(mut many) => many.notify(outcome),
        }
    }
}

impl Many {
    fn after(first: Option<Listener>) -> Box<Self> {
        Box::new(Self { first, queue: WaitQueue::default(), readers: 0 })
    }

    #[inline(never)]
    fn notify(&mut self, outcome: &Outcome) {
        let queued = std::iter::from_fn(|| self.queue.pop_front());
        self.first.take().into_iter().chain(queued).for_each(|listener| listener.notify(outcome));
    }
}
