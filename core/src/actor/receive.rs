//! Selective receive: a call's search through its actor's [inbox](super::inbox).

use std::sync::Arc;
use std::time::Duration;

use super::inbox::{Cursor, Position};
use super::running::ActorCall;
use super::waiting::Purpose;
use super::{Actor, delay, waiting};
use crate::base::{Handle, Mutex, Ref, Result, Value, Weak, error, warning};
use crate::exec::future::step;
use crate::exec::{Future, Outcome, Promise, Subject, current, wait};

/// Says whether a value is the one wanted. It runs in the actor's turn.
pub type Predicate = Box<dyn FnMut(&Value) -> bool + Send>;

/// One receive's way through the inbox. It shows its predicate each value once, unless one is
/// put back.
struct Search {
    actor: Weak<Actor>,
    predicate: Predicate,
    cursor: Cursor,
    /// See [`Actor::next_value`].
    is_exclusive: bool,
}

impl Drop for Search {
    fn drop(&mut self) {
        self.actor.upgrade().inspect(|actor| actor.wake_next_receiver());
    }
}

/// What a `receive_async` shares with its future.
#[derive(Default)]
struct SearchState {
    /// What the search is suspended on.
    arrival: Option<Weak<Future>>,
    taken: Position,
}

impl Search {
    fn new(actor: &Actor, predicate: Predicate, is_exclusive: bool) -> Self {
        Self { actor: actor.downgrade(), predicate, cursor: Cursor::default(), is_exclusive }
    }

    /// Takes the first match, or else gives a future for when to look again.
    fn step(&mut self, actor: &Actor) -> std::result::Result<Value, Ref<Future>> {
        // Values may come faster than the predicate reads them, and a timeout must get its chance.
        let newest = actor.newest_value();
        loop {
            let value = actor.next_value(&mut self.cursor, newest, self.is_exclusive)?;
            // The predicate may itself have received it.
            if (self.predicate)(&value) && actor.take_value(self.cursor.seen) {
                return Ok(value);
            }
        }
    }

    fn continue_for(mut self, actor: &Actor, promise: Promise, state: Arc<Mutex<SearchState>>) {
        let Some(result) = promise.future().filter(|result| !result.is_ready()) else { return };
        let arrival = match self.step(actor) {
            Ok(value) => {
                state.lock().taken = self.cursor.seen;
                if !promise.settle(Ok(value.clone())) {
                    actor.put_back(self.cursor.seen, value);
                }
                return;
            }
            Err(arrival) => arrival,
        };
        state.lock().arrival = Some(arrival.downgrade());
        if result.is_ready() {
            // It was settled too early for its `EndSearch` to see this arrival.
            return drop(arrival);
        }
        let mut rest = Some((self, promise, state));
        let resume = move |outcome: &Outcome| match (rest.take(), outcome) {
            (Some((search, promise, state)), Ok(_)) => super::with_current(|actor| {
                search.continue_for(actor.expect("it resumes in a turn"), promise, state);
            }),
            (Some((_, promise, _)), Err(error)) => _ = promise.settle(Err(error.clone())),
            (None, _) => {}
        };
        if let Err(error) = actor.suspend(&arrival, None, false, Box::new(resume)) {
            result.settle(Err(error));
        }
    }
}

/// Ends the search's suspension, and so frees the actor, when the result is settled or dropped.
struct EndSearch(Arc<Mutex<SearchState>>);

impl Drop for EndSearch {
    fn drop(&mut self) {
        let arrival = self.0.lock().arrival.take();
        arrival.and_then(|it| it.upgrade()).inspect(|arrival| _ = arrival.cancel());
    }
}

fn in_actor<T>(action: impl FnOnce(ActorCall<'_>) -> Result<T>) -> Result<T> {
    let outside = || Err(error!(InvalidArgument, "receive works only inside an actor"));
    ActorCall::with_current(|cx| cx.map_or_else(outside, action))
}

/// Blocks until the running actor has been sent a value that matches, and takes the oldest.
pub fn receive(predicate: Predicate, timeout: Duration) -> Result<Value> {
    let deadline = current::now() + timeout;
    in_actor(|cx @ ActorCall { actor, .. }| {
        let mut search = Search::new(actor, predicate, !cx.lets_others_in());
        loop {
            let was_closing = actor.is_closing();
            match search.step(actor) {
                Ok(value) => {
                    if let Err(refusal) = step::take() {
                        actor.put_back(search.cursor.seen, value);
                        return Err(refusal);
                    }
                    actor.cold().inbox.get().last_received = Some(search.cursor.seen);
                    return Ok(value);
                }
                // A stopping actor is sent no more.
                Err(_) if was_closing => {
                    actor.cold().ending.get().stop.has_ended_receive = true;
                    return Err(actor.stopped());
                }
                // A value may have come just before the stop.
                Err(_) if actor.is_closing() => {}
                Err(_) if deadline <= current::now() => return Err(wait::timed_out()),
                Err(arrival) => {
                    waiting::wait_as(Purpose::Idle, &arrival, current::time_until(deadline))?;
                }
            }
        }
    })
}

/// Undoes the running actor's latest [`receive`], which gave `value`.
pub fn put_back(value: Value) -> Result {
    in_actor(|ActorCall { actor, .. }| {
        let position = actor.cold().inbox.get().last_received.take();
        let position = position
            .ok_or_else(|| error!(InvalidArgument, "no received value is left to put back"))?;
        actor.put_back(position, value);
        Ok(())
    })
}

/// Like [`receive`], as a future. One that times out, is cancelled or is dropped takes nothing.
pub fn receive_async(predicate: Predicate, timeout: Duration) -> Result<Ref<Future>> {
    in_actor(|ActorCall { actor, .. }| {
        let (promise, result) = Promise::quiet();
        result.set_subject(Subject::Value);
        result.set_owner(Some(actor.header().downgrade()));
        let state = Arc::<Mutex<SearchState>>::default();
        let (owner, shared) = (actor.downgrade(), state.clone());
        result.set_refund(move |value| {
            let position = shared.lock().taken;
            match owner.upgrade() {
                Some(actor) => actor.put_back(position, value),
                None => warning!("dead letter: a value was given back to an actor that is gone"),
            }
        });
        result.hold(EndSearch(state.clone()));
        Search::new(actor, predicate, actor.is_exclusive()).continue_for(actor, promise, state);
        if !result.is_ready() {
            delay::expire(&result, timeout)?;
        }
        Ok(result)
    })
}
