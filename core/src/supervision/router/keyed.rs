//! Routing by key: equal keys go to one worker, in order.
//!
//! A key's place in the list is its jump consistent hash, so a resize moves only the keys that the new
//! workers take or the removed ones leave. A moved key's calls must not overtake those that its old
//! worker has yet to run. So a *migration* takes these steps for each worker that gives up keys:
//!
//! 1. New calls for those keys go to its [`Handover`], which holds them. No other call waits.
//! 2. The sends that were on their way to it return, and the last drops its old [`Lease`].
//! 3. That queues a barrier behind their calls, and stops the worker if it has been removed.
//! 4. The worker reaches the barrier, and passes the held calls on.
//!
//! There is one migration at a time, and later resizes queue behind it.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, OnceLock};

use super::handover::Handover;
use super::{Worker, Workers, as_worker, no_worker, no_worker_since, settle_all, status_of};
use crate::actor::call::{self, Request, TypedCall};
use crate::actor::{self, Actor, Delivery, Envelope};
use crate::base::{Error, Handle, Header, QuietMutex, Ref, Status, Value, error};
use crate::exec::{Future, Interest, Promise};
use crate::supervision::reference::Accepted;

pub(super) struct Keyed(QuietMutex<State>);

struct State {
    /// One for each worker.
    leases: Vec<Arc<Lease>>,
    /// During a migration, one for each of the workers before it. `None` if that keeps its keys.
    handovers: Vec<Option<Arc<Handover>>>,
    /// The handovers that are not over, and one more while the migration is being begun.
    unfinished: usize,
    /// Of two lists in a row, one is the start of the other.
    resizes: VecDeque<(Workers, Promise)>,
    /// Set by a stop that has found a migration. It is ready after the last.
    closed: Option<(Promise, Ref<Future>)>,
}

/// The right to send to a worker. A sender has a share of it until its call is in.
struct Lease {
    worker: Ref<Header>,
    /// Set when a migration has replaced it.
    departure: OnceLock<Departure>,
}

struct Departure {
    barrier: Barrier,
    /// For a worker that has been removed.
    stopped: Option<Promise>,
}

/// Ends a handover when its worker runs it or, as after a kill, drops it.
struct Barrier {
    keyed: Arc<Keyed>,
    handover: Arc<Handover>,
}

pub(super) fn no_key() -> Error {
    error!(InvalidArgument, "a router by key needs a first argument that can be hashed")
}

impl Keyed {
    pub fn new(workers: &Workers) -> Arc<Self> {
        let (leases, resizes) =
            (workers.iter().map(|it| Lease::new(it)).collect(), VecDeque::new());
        Arc::new(Self(QuietMutex::new(State {
            leases,
            handovers: Vec::new(),
            unfinished: 0,
            resizes,
            closed: None,
        })))
    }

    pub fn accept(&self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Accepted {
        let key = envelope.key().ok_or_else(no_key)?;
        let state = self.0.lock();
        if state.closed.is_some() {
            return Err(no_worker());
        }
        let place = place_of(key, state.leases.len());
        let lease = state.leases[place].clone();
        let before = (!state.handovers.is_empty()).then(|| place_of(key, state.handovers.len()));
        let handover = before.filter(|&it| it != place).and_then(|it| state.handovers[it].clone());
        drop(state);

        let worker = as_worker(&lease.worker);
        // Neither a value nor an urgent call has a place among the others.
        if let Some(handover) = handover
            && matches!(envelope, Envelope::Call { .. })
            && !delivery.is_urgent()
            && worker.is_alive()
            && handover.hold(envelope, &lease.worker, delivery)?
        {
            return Ok(None);
        }
        let answer = worker.accept(envelope, delivery);
        match status_of(&answer) {
            Some(Status::Closed) if !worker.is_alive() && self.0.lock().closed.is_none() => {
                let passed_on = self.pass_over(key, envelope, delivery);
                passed_on.unwrap_or_else(|| answer.map_err(|it| no_worker_since(&it)))
            }
            _ => answer,
        }
    }

    /// For a key whose worker has stopped for good. Such keys are spread over the others. `None` if
    /// there are none.
    fn pass_over(
        &self,
        key: u64,
        envelope: &mut Envelope<'_>,
        delivery: Delivery,
    ) -> Option<Accepted> {
        for offset in 0.. {
            let state = self.0.lock();
            let count = state.leases.len();
            if offset >= count {
                break;
            }
            let lease = state.leases[(place_of(!key, count) + offset) % count].clone();
            drop(state);
            let worker = as_worker(&lease.worker);
            if worker.is_alive() {
                let answer = worker.accept(envelope, delivery);
                if status_of(&answer) != Some(Status::Closed) || worker.is_alive() {
                    return Some(answer);
                }
            }
        }
        None
    }

    pub fn held_calls(&self) -> usize {
        let handovers = self.0.lock().handovers.clone();
        handovers.iter().flatten().map(|handover| handover.len()).sum()
    }

    /// Whether the calls of some moved keys have no room.
    pub fn would_hold_back(&self) -> bool {
        let handovers = self.0.lock().handovers.clone();
        handovers.iter().flatten().any(|handover| handover.would_hold_back())
    }

    /// The future is ready when the keys have moved, and the removed workers have stopped.
    pub fn set_workers(self: &Arc<Self>, workers: Workers) -> Ref<Future> {
        let (promise, done) = Promise::quiet();
        let mut state = self.0.lock();
        state.resizes.push_back((workers, promise));
        state.unfinished += 1;
        let handovers = state.handovers.clone();
        drop(state);
        done.set_needs(&handovers.iter().flatten().map(|it| it.end()).collect::<Vec<_>>());
        self.finish_one();
        done
    }

    /// For a stop. During a migration it refuses new calls, and gives a future for when all keys have moved.
    pub fn close(&self) -> Option<Ref<Future>> {
        let mut state = self.0.lock();
        let is_moving = state.unfinished > 0;
        let moved =
            is_moving.then(|| state.closed.get_or_insert_with(Promise::private).1.clone())?;
        let handovers = state.handovers.clone();
        drop(state);
        moved.set_needs(&Vec::from_iter(handovers.iter().flatten().map(|it| it.end())));
        stop_sources(&handovers);
        Some(moved)
    }

    /// Counts one thing as finished. After the last, the next migration begins.
    fn finish_one(self: &Arc<Self>) {
        loop {
            let mut state = self.0.lock();
            state.unfinished -= 1;
            if state.unfinished > 0 {
                return;
            }
            let _finished = mem::take(&mut state.handovers);
            let Some((workers, promise)) = state.resizes.pop_front() else {
                let moved = state.closed.as_ref().map(|(_, moved)| moved.clone());
                drop(state);
                moved.inspect(|moved| _ = moved.settle(Ok(Value::default())));
                return;
            };
            state.unfinished = 1;
            let leases = state.leases.clone();
            drop(state);
            call::forward(&self.migrate(leases, &workers), &promise);
        }
    }

    /// Takes the first step of a migration from the workers of `leases`.
    fn migrate(self: &Arc<Self>, leases: Vec<Arc<Lease>>, workers: &Workers) -> Ref<Future> {
        // New workers take keys from all the others. Removed ones give theirs to all the others.
        let unchanged = if workers.len() > leases.len() { 0 } else { workers.len() };
        let (mut handovers, mut ends) = (vec![None; unchanged], Vec::new());
        for (place, lease) in leases.iter().enumerate().skip(unchanged) {
            let handover = Handover::new(as_worker(&lease.worker));
            let (stopped, stop) = (place >= workers.len()).then(Promise::private).unzip();
            stop.as_ref().inspect(|stop| _ = stop.set_needs(&[handover.end()]));
            ends.extend(stop.into_iter().chain([handover.end().to_ref()]));
            handovers.push(Some(handover.clone()));
            let barrier = Barrier { keyed: self.clone(), handover };
            lease.departure.get_or_init(|| Departure { barrier, stopped });
        }
        let renewed = workers[unchanged..].iter().map(|worker| Lease::new(worker));
        let renewed = leases[..unchanged].iter().cloned().chain(renewed).collect();

        let mut state = self.0.lock();
        state.unfinished += leases.len() - unchanged;
        // `leases` has the old ones too, so none ends under the lock.
        (state.leases, state.handovers) = (renewed, handovers);
        let handovers = state.closed.is_some().then(|| state.handovers.clone());
        drop((state, leases));
        handovers.inspect(|handovers| stop_sources(handovers));
        settle_all(ends)
    }

    /// Sends on a call that was held for `worker`. It has been accepted, so it needs no room.
    fn forward(&self, mut call: Envelope<'_>, worker: &Header, source: &dyn Worker) {
        let worker = as_worker(worker);
        let mut answer = worker.accept(&mut call, Delivery::Queue);
        if status_of(&answer) == Some(Status::Closed) {
            // If the key's new worker has finished, its old one is here to run it.
            if worker.accept_late(&mut call) || source.accept_late(&mut call) {
                return;
            }
            let key = call.key().unwrap_or_default();
            answer = self.pass_over(key, &mut call, Delivery::Queue).unwrap_or(answer);
        }
        if let Err(error) = answer {
            call.refuse(error);
        }
    }
}

/// For a stop. A barrier may be behind a `receive`, which only the stop of its worker ends.
fn stop_sources(handovers: &[Option<Arc<Handover>>]) {
    for handover in handovers.iter().flatten() {
        // The router's stop asks for the outcome later.
        handover.source().stop().on_settled(Interest::Reads, |_| ());
    }
}

impl Lease {
    fn new(worker: &Header) -> Arc<Self> {
        Arc::new(Self { worker: worker.to_ref(), departure: OnceLock::new() })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(Departure { barrier, stopped }) = self.departure.take() else { return };
        let worker = as_worker(&self.worker);
        let mut envelope = Envelope::call(Request::Typed(TypedCall::own(|| barrier.run())));
        // With a quiet future, nothing is logged if it is dropped.
        let (reply, _future) = Promise::private();
        envelope.set_reply(reply);
        if worker.accept(&mut envelope, Delivery::Reply).is_err() {
            worker.accept_late(&mut envelope);
        }
        stopped.inspect(|stopped| call::forward(&worker.stop(), stopped));
    }
}

impl Barrier {
    /// It is none of the user's messages.
    fn run(self) {
        actor::with_current(|actor| actor.map(Actor::uncount_message));
    }
}

impl Drop for Barrier {
    fn drop(&mut self) {
        let Self { keyed, handover } = self;
        handover.release(|call, worker| keyed.forward(call, worker, handover.source()));
        keyed.finish_one();
    }
}

/// The jump consistent hash of Lamping and Veach. As places are added one by one, a key moves to the
/// nth with a chance of 1/n. A generator that the key seeds says how far ahead its next move is.
fn place_of(key: u64, places: usize) -> usize {
    const MULTIPLIER: u64 = 2_862_933_555_777_941_757;
    let (mut random, mut place) = (key, 0);
    loop {
        random = random.wrapping_mul(MULTIPLIER).wrapping_add(1);
        let next = ((place + 1) << 31) / ((random >> 33) + 1);
        if next >= places as u64 {
            return place as usize;
        }
        place = next;
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::place_of;
    use crate::base::Value;
    use crate::base::value::Data;

    #[test]
    fn a_new_place_takes_its_share_of_the_keys_and_no_other_key_moves() {
        const KEYS: usize = 20_000;
        let hash = |key| Value::from(Data::Int(key as i64)).routing_hash().unwrap();
        let keys: Vec<_> = (0..KEYS).map(hash).collect();
        for places in 1..20 {
            let moved = keys.iter().filter(|&&it| place_of(it, places) != place_of(it, places + 1));
            assert!(moved.clone().all(|&key| place_of(key, places + 1) == places));
            let share = KEYS / (places + 1);
            assert!(moved.count().abs_diff(share) < share / 8);
        }
    }
}
