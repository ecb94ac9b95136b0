//! Those who are to be told a future's outcome, in the order in which they came.

use std::mem;

use super::callback::Callback;
use super::cell_box::CellBox;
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

/// Most futures have one listener, and nearly all the rest have two. Those need no queue.
#[derive(Default)]
pub(super) enum Listeners {
    #[default]
    None,
    One(Listener),
    Many(CellBox<Many>),
}

pub(super) struct Many {
    /// The two that there were before the queue.
    earliest: [Option<Listener>; 2],
    queue: WaitQueue<Listener>,
    readers: usize,
}

/// Names a listener, and is used once.
#[derive(Default)]
pub(super) enum Key {
    #[default]
    First,
    Second,
    /// Boxed, so that the usual keys are small.
    Queued(Box<wait_queue::Key>),
}

impl Listeners {
    #[inline]
    pub fn is_empty(&self) -> bool {
        match self {
            Self::None => true,
            Self::One(_) => false,
            Self::Many(many) => many.iter().next().is_none(),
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
            Self::Many(many) => many.iter().any(reads),
        }
    }

    /// The listener is made only once it has its place, and so is built there.
    #[inline(always)]
    pub fn push(&mut self, listener: impl FnOnce() -> Listener) -> Key {
        if !matches!(self, Self::None) {
            return self.enqueue(listener());
        }
        // There was nothing to drop.
        mem::forget(mem::replace(self, Self::One(listener())));
        Key::default()
    }

    #[inline(never)]
    fn enqueue(&mut self, listener: Listener) -> Key {
        let readers = self.readers() + usize::from(listener.is_reader());
        if let Self::Many(many) = self {
            many.readers = readers;
            return Key::Queued(Box::new(many.queue.push_back(listener)));
        }
        let earliest = [self.remove(&Key::First), Some(listener)];
        *self =
            Self::Many(CellBox::new(|| Many { earliest, queue: WaitQueue::default(), readers }));
        Key::Second
    }

    pub fn remove(&mut self, key: &Key) -> Option<Listener> {
        let Self::Many(many) = self else {
            return if let Self::One(only) = mem::take(self) { Some(only) } else { None };
        };
        let removed = match key {
            Key::First => many.earliest[0].take(),
            Key::Second => many.earliest[1].take(),
            Key::Queued(key) => many.queue.remove(**key),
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
    fn iter(&self) -> impl Iterator<Item = &Listener> {
        self.earliest.iter().flatten().chain(self.queue.iter())
    }

    #[inline(never)]
    fn notify(&mut self, outcome: &Outcome) {
        let queued = std::iter::from_fn(|| self.queue.pop_front());
        let earliest = self.earliest.iter_mut().filter_map(Option::take);
        earliest.chain(queued).for_each(|listener| listener.notify(outcome));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::mpsc;

    use proptest::prelude::*;

    use super::*;
    use crate::base::Value;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn those_that_stay_are_told_in_the_order_in_which_they_came(
            steps in prop::collection::vec((0..3, 0..4usize), 0..12),
        ) {
            let (mut listeners, mut staying) = (Listeners::default(), Vec::new());
            let (tell, told) = mpsc::channel();
            for (number, (action, pick)) in steps.into_iter().enumerate() {
                if action > 0 {
                    let interest = if action == 1 { Interest::Reads } else { Interest::Answers };
                    let tell = tell.clone();
                    let key = listeners.push(|| Listener::new(interest, move |_| _ = tell.send(number)));
                    staying.push((number, interest, key));
                } else if pick < staying.len() {
                    prop_assert!(listeners.remove(&staying.remove(pick).2).is_some());
                }
                let readers = staying.iter().filter(|it| it.1 == Interest::Reads).count();
                prop_assert_eq!(listeners.readers(), readers);
                prop_assert_eq!(listeners.will_read(), readers > 0);
                prop_assert_eq!(listeners.is_empty(), staying.is_empty());
            }
            listeners.notify(&Ok(Value::default()));
            prop_assert!(told.try_iter().eq(staying.iter().map(|it| it.0)));
        }
    }
}
