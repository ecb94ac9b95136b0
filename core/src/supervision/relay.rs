//! Timers for a reference that has no one mailbox to set them on.
//!
//! They are ordinary timers of an actor of our own, which sends each call as it comes due. So they
//! fire in order, a full receiver mutes that actor and no other, and a shutdown drops them. A
//! cancel prevents the calls that it has not sent. A call with no delay needs no such actor.
//!
//! A stop of the reference first [closes](Relay::close) the relay. That takes over the calls that
//! are due by cancelling their timers, so each is sent once. The actor also stops when the reference
//! refuses a call as closed. No call is sent or dropped under the relay's lock.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::actor::call::Request;
use crate::actor::{self, Actor, Delivery, Envelope, TimerId};
use crate::base::{
    Error, Handle, Header, Instant, Mutex, Phase, Ref, Result, Runtime, Status, UserData, error,
};
use crate::exec::timer::{Schedule, TimerBody};
use crate::exec::{ActorHooks, Affinity, ExecutorHandle, current, progress};
use crate::supervision::listing::first_helper_type;
use crate::supervision::reference::{self, Reference};

/// How long a close lets a send that is under way go on. One that takes longer is a dead letter.
const SEND_PATIENCE: Duration = Duration::from_millis(20);

/// A reference has one. Its timers keep the reference alive.
#[derive(Default)]
pub struct Relay(Arc<Mutex<State>>);

/// What to call the reference, before the name of one of its actors, and a way to find that actor.
pub type Model<'a> = (&'a str, &'a dyn Fn() -> Option<Ref<Actor>>);

/// When a call is due, and how many were set before it.
type DueKey = (Instant, u64);

#[derive(Default)]
struct State {
    /// Kept between timers. If the monitor let go of it last, the shared workers would be started
    /// only to destroy it.
    actor: Option<Ref<Actor>>,
    /// The calls that do not repeat.
    delayed: BTreeMap<DueKey, (TimerId, Weak<RelayedCall>)>,
    calls_set: u64,
    /// Why it sets no more timers.
    closed: Option<Error>,
}

struct RelayedCall {
    target: Ref<Header>,
    request: Request<'static>,
    repeats: bool,
    key: DueKey,
    state: Arc<Mutex<State>>,
}

impl Relay {
    /// See [`Reference::set_timer`].
    pub fn set_timer(
        &self,
        target: &dyn Reference,
        model: Model<'_>,
        request: Request<'_>,
        schedule: Schedule,
    ) -> Result<TimerBody> {
        let report = |error| Delivery::Reply.report("a timer", error);
        if matches!(schedule, Schedule::After(Duration::ZERO)) {
            return send_now(target, Envelope::call(request)).map_err(report);
        }
        let (relay, number) = self.admit(model).map_err(report)?;
        let call = Arc::new(RelayedCall {
            target: target.handle().to_ref(),
            request: request.keep()?,
            repeats: matches!(schedule, Schedule::Every(_)),
            key: (relay.executor().now() + schedule.delay(), number),
            state: self.0.clone(),
        });
        let timed = call.clone();
        let send = move |relay: &Actor| timed.send(relay, Delivery::Wait);
        let timer = relay.call_later(call.request.name(), schedule, send)?;
        if !call.repeats {
            self.0.lock().delayed.insert(call.key, (timer.id, Arc::downgrade(&call)));
        }
        Ok(timer)
    }

    /// How many delayed calls it has yet to send.
    pub fn event_count(&self) -> usize {
        self.0.lock().delayed.len()
    }

    /// Gives the actor for a new timer, and the timer's number.
    fn admit(&self, (kind, find_actor): Model<'_>) -> Result<(Ref<Actor>, u64)> {
        // Before the lock, so that they are dropped after it.
        let model = find_actor();
        let _replaced;
        let mut state = self.0.lock();
        state.closed.clone().map_or(Ok(()), Err)?;
        state.calls_set += 1;
        if state.actor.as_ref().is_none_or(|it| it.is_closing()) {
            _replaced = state.actor.replace(spawn(kind, model.as_deref())?);
        }
        Ok((state.actor.clone().expect("it was just made"), state.calls_set))
    }

    /// Sends the delayed calls that are due, drops the other timers, and refuses new ones for
    /// `reason`. Call it while the reference still takes calls, and hold no lock.
    pub fn close(&self, reason: Error) {
        let mut state = self.0.lock();
        state.closed.get_or_insert_with(|| reason.clone());
        let Some(relay) = state.actor.take() else { return };
        let delayed = std::mem::take(&mut state.delayed);
        drop(state);
        // From the last, so that whatever the actor sends meanwhile comes before these.
        let due = delayed.range(..=(relay.executor().now(), u64::MAX)).rev();
        let take_over = |(id, call): &(_, Weak<RelayedCall>)| {
            call.upgrade().filter(|_| relay.cancel_timer(*id))
        };
        let due: Vec<_> = due.filter_map(|(_, it)| take_over(it)).collect();
        relay.stop();
        let deadline = Instant::after(SEND_PATIENCE);
        while !relay.is_deterministic() && relay.event_count() > 0 && Instant::now() < deadline {
            std::thread::yield_now();
        }
        due.iter().rev().for_each(|call| call.send(&relay, Delivery::Queue));
    }
}

/// The actor has the clock of `model` and ends in the same scope. It shares its executor too, unless
/// that is a single thread, which a long call would keep from the other workers' timers.
fn spawn(kind: &str, model: Option<&Actor>) -> Result<Ref<Actor>> {
    let name = match model.map(|it| (it, it.name().to_string_lossy())) {
        Some((actor, name)) if name.is_empty() => format!("{kind} {actor}"),
        Some((_, name)) => format!("{kind} {name}"),
        None => format!("{kind} an actor"),
    };
    let context_type = model.and_then(|it| Runtime::context_type(it.header()));
    let is_shareable =
        |it: &&ExecutorHandle| it.is_deterministic() || it.affinity() == Affinity::AnyThread;
    let options = actor::Options {
        name: &CString::new(name).expect("a name has no NUL"),
        executor: model.and_then(Actor::private_executor).filter(is_shareable),
        context_type: context_type.and_then(progress::helper_type).unwrap_or(first_helper_type()),
        is_unscoped: true,
        ..Default::default()
    };
    let new = || Actor::new(options, UserData::default());
    let is_outside = model.is_some_and(|it| !it.is_deterministic()) && current::is_deterministic();
    let actor = if is_outside { current::within(None, new) } else { new() }?;
    actor.start()?;
    Ok(actor)
}

/// Like any timer, it never waits for room. There is nothing left to cancel.
fn send_now(target: &dyn Reference, mut call: Envelope<'_>) -> Result<TimerBody> {
    if Phase::Draining.is_reached() {
        return Err(error!(Closed, "the runtime is shutting down, and sets no more timers"));
    }
    match target.accept(&mut call, Delivery::Queue) {
        // As it would be after a delay.
        Err(error) if error.status() == Status::NotFound => call.refuse(error),
        accepted => drop(accepted?),
    }
    let (owner, id) = (target.handle().downgrade(), TimerId::default());
    Ok(TimerBody { owner, id, cancel: |_, _| false })
}

impl RelayedCall {
    fn send(&self, relay: &Actor, delivery: Delivery) {
        let target = reference::known(&self.target);
        // Beats that came faster than they ran would keep an ending from ever finding rest.
        if self.repeats && progress::is_tracing() && target.actors().iter().any(|it| it.is_busy()) {
            return;
        }
        let mut call = Envelope::call(self.request.lend());
        let Err(error) = target.accept(&mut call, delivery) else { return };
        if error.status() == Status::Closed {
            relay.stop();
        }
        // A stop is the usual end of a repeating timer.
        if error.status() != Status::Closed || !self.repeats {
            call.refuse(error);
        }
    }
}

impl Drop for RelayedCall {
    fn drop(&mut self) {
        self.state.lock().delayed.remove(&self.key);
    }
}
