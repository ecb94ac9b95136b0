//! Values that are sent to an actor, and wait there until one of its calls asks for them.
//!
//! They bypass the mailbox, so that they reach a call that is blocked waiting for one.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::waiting::Purpose;
use super::{Actor, Delivery, delay, waiting};
use crate::error::Result;
use crate::future::{Future, Outcome, Promise, Subject};
use crate::handle::{Handle, Ref, Weak};
use crate::log::warning;
use crate::stage;
use crate::sync::Mutex;
use crate::value::Value;
use crate::{error, wait};

/// Says whether a value is the one wanted. It runs in the actor's turn.
pub type Predicate = Box<dyn FnMut(&Value) -> bool + Send>;

#[derive(Default)]
pub struct Inbox {
    /// In the order of their numbers.
    letters: VecDeque<Letter>,
    letters_sent: u64,
    /// How many were put back, each of which sends the searches back to the start.
    returns: u64,
    /// Those who wait for the next value, oldest first.
    arrivals: Vec<Promise>,
}

struct Letter {
    number: u64,
    value: Value,
    holds_place: bool,
}

/// One receive's way through the inbox. It shows its predicate each value once, unless one is
/// put back.
struct Search {
    predicate: Predicate,
    seen_up_to: u64,
    returns_seen: u64,
    /// The number of the letter that it took. The future's lock publishes it.
    taken: Arc<AtomicU64>,
}

enum Step {
    Found(Value),
    /// Look again when this is ready.
    Wait(Ref<Future>),
    GaveUp,
}

impl Actor {
    /// Leaves `value` for [`receive`]. Until then it takes a place in a bounded mailbox.
    pub(crate) fn send_value(&self, value: &Value, delivery: Delivery) -> Result {
        let holds_place = self.admit(self.word().snapshot(), delivery)?;
        let mut agenda = self.agenda();
        // Read under the lock, which the last rites take before they empty the inbox.
        if delivery.is_refused_by(self.word().snapshot()) {
            drop(agenda);
            return Err(self.stopped());
        }
        let inbox = agenda.inbox.get();
        inbox.letters_sent += 1;
        let number = inbox.letters_sent;
        inbox.letters.push_back(Letter { number, value: value.clone(), holds_place });
        drop(agenda);
        self.wake_receivers();
        Ok(())
    }

    /// Returns a value that was received for nobody to its place in the order.
    fn put_back(&self, number: u64, value: Value) {
        let mut agenda = self.agenda();
        // Read under the lock, as in `send_value`.
        if self.word().snapshot().is_closed() {
            drop(agenda);
            return warning!("dead letter: a value was given back to {self}, which has stopped");
        }
        let Inbox { letters, returns, .. } = agenda.inbox.get();
        // If the search that took it has yet to remove it, that will remove either of the two.
        let place = letters.partition_point(|letter| letter.number < number);
        letters.insert(place, Letter { number, value, holds_place: false });
        *returns += 1;
        drop(agenda);
        self.wake_receivers();
    }

    pub(super) fn wake_receivers(&self) {
        let arrivals = self.agenda().inbox.peek_mut().map(|it| mem::take(&mut it.arrivals));
        arrivals.iter().flatten().for_each(|arrival| _ = arrival.settle(Ok(Value::default())));
    }

    pub(super) fn discard_inbox(&self) {
        let inbox = self.agenda().inbox.take();
        if let Some(count @ 1..) = inbox.as_ref().map(|inbox| inbox.letters.len()) {
            warning!("dead letters: {self} ended with {count} value(s) never received");
        }
    }
}

impl Search {
    fn new(predicate: Predicate, taken: Arc<AtomicU64>) -> Self {
        Self { predicate, seen_up_to: 0, returns_seen: 0, taken }
    }

    /// Takes the first match, if `accept` does.
    fn step(&mut self, actor: &Actor, accept: impl Fn(&Value) -> bool) -> Step {
        // Values may come faster than the predicate reads them, and a timeout must get its chance.
        let newest = actor.agenda().inbox.get().letters_sent;
        loop {
            let mut agenda = actor.agenda();
            let Inbox { letters, arrivals, returns, .. } = agenda.inbox.get();
            if mem::replace(&mut self.returns_seen, *returns) != *returns {
                self.seen_up_to = 0;
            }
            let unseen = letters.partition_point(|letter| letter.number <= self.seen_up_to);
            let Some(Letter { number, value, .. }) = letters.get(unseen) else {
                let (promise, arrival) = Promise::private();
                arrival.set_subject(Subject::Value);
                arrivals.retain(Promise::may_be_awaited);
                arrivals.push(promise);
                return Step::Wait(arrival);
            };
            if *number > newest {
                drop(agenda);
                return Step::Wait(Future::settled(Ok(Value::default())));
            }
            let value = value.clone();
            self.seen_up_to = *number;
            drop(agenda);
            if !(self.predicate)(&value) {
                continue;
            }

            // The predicate may itself have received it.
            let find = |inbox: &Inbox| {
                inbox.letters.binary_search_by_key(&self.seen_up_to, |letter| letter.number).ok()
            };
            if actor.agenda().inbox.peek().and_then(find).is_none() {
                continue;
            }
            self.taken.store(self.seen_up_to, Ordering::Relaxed);
            if !accept(&value) {
                return Step::GaveUp;
            }
            let mut agenda = actor.agenda();
            let inbox = agenda.inbox.get();
            let letter = find(inbox).and_then(|index| inbox.letters.remove(index));
            drop(agenda);
            if letter.is_some_and(|letter| letter.holds_place) {
                actor.free_place();
            }
            return Step::Found(value);
        }
    }

    fn continue_for(mut self, actor: &Actor, promise: Promise, latest: LatestArrival) {
        let Some(result) = promise.future().filter(|result| !result.is_ready()) else { return };
        let arrival = match self.step(actor, |value| promise.settle(Ok(value.clone()))) {
            Step::Found(_) | Step::GaveUp => return,
            Step::Wait(arrival) => arrival,
        };
        *latest.lock() = Some(arrival.downgrade());
        if result.is_ready() {
            // It was settled too early for its `EndSearch` to see this arrival.
            return;
        }
        let mut rest = Some((self, promise, latest));
        let resume = move |outcome: &Outcome| match (rest.take(), outcome) {
            (Some((search, promise, latest)), Ok(_)) => super::with_current(|actor| {
                search.continue_for(actor.expect("it resumes in a turn"), promise, latest);
            }),
            (Some((_, promise, _)), Err(error)) => _ = promise.settle(Err(error.clone())),
            (None, _) => {}
        };
        if let Err(error) = actor.suspend(&arrival, None, false, Box::new(resume)) {
            result.settle(Err(error));
        }
    }
}

/// What a search is suspended on.
type LatestArrival = Arc<Mutex<Option<Weak<Future>>>>;

/// Ends that suspension, and so frees the actor, when the result is settled or dropped.
struct EndSearch(LatestArrival);

impl Drop for EndSearch {
    fn drop(&mut self) {
        let arrival = self.0.lock().take();
        arrival.and_then(|it| it.upgrade()).inspect(|arrival| _ = arrival.cancel());
    }
}

fn in_actor<T>(action: impl FnOnce(&Actor) -> Result<T>) -> Result<T> {
    let outside = || Err(error!(InvalidArgument, "receive works only inside an actor"));
    super::with_current(|actor| actor.map_or_else(outside, action))
}

/// Blocks until the running actor has been sent a value that matches, and takes the oldest.
pub fn receive(predicate: Predicate, timeout: Duration) -> Result<Value> {
    let deadline = stage::now() + timeout;
    let mut search = Search::new(predicate, Arc::default());
    in_actor(|actor| {
        loop {
            let was_closing = actor.is_closing();
            match search.step(actor, |_| true) {
                Step::Found(value) => return Ok(value),
                // A stopping actor is sent no more.
                Step::Wait(_) if was_closing => return Err(actor.stopped()),
                // A value may have come just before the stop.
                Step::Wait(_) if actor.is_closing() => {}
                Step::Wait(_) if deadline <= stage::now() => return Err(wait::timed_out()),
                Step::Wait(arrival) => {
                    waiting::wait_as(Purpose::Idle, &arrival, stage::time_until(deadline))?;
                }
                Step::GaveUp => unreachable!("every match is accepted"),
            }
        }
    })
}

/// Like [`receive`], as a future. One that times out, is cancelled or is dropped takes nothing.
pub fn receive_async(predicate: Predicate, timeout: Duration) -> Result<Ref<Future>> {
    in_actor(|actor| {
        let (promise, result) = Promise::quiet();
        result.set_subject(Subject::Value);
        result.set_owner(Some(actor.header().downgrade()));
        let (owner, number) = (actor.downgrade(), Arc::new(AtomicU64::new(0)));
        let taken = number.clone();
        result.set_refund(move |value| match owner.upgrade() {
            Some(actor) => actor.put_back(taken.load(Ordering::Relaxed), value),
            None => warning!("dead letter: a value was given back to an actor that is gone"),
        });
        let latest = LatestArrival::default();
        result.hold(EndSearch(latest.clone()));
        Search::new(predicate, number).continue_for(actor, promise, latest);
        if !result.is_ready() {
            delay::expire(&result, timeout)?;
        }
        Ok(result)
    })
}
