//! A reference that outlives its actor's restarts, and keeps the messages that have not started.
//!
//! | State | A new message | Left when |
//! |---|---|---|
//! | *Running* | Joins the [backlog], and its number goes to the actor | The actor exits |
//! | *Vacant* | Joins the backlog | The supervisor installs the next actor |
//! | *Closed*, by a stop, and also either of those | Is refused. It is still restarted for its backlog | It is vacant, and has no backlog |
//! | *Ended* | Is refused, as the rest of the backlog was | Never |
//!
//! It is *wanted* while it is vacant and something waits for the next actor, and *urgent* once a
//! stop waits for it. A supervisor that is ending restarts only a reference that is both.
//!
//! Any thread may send, close or end it. Only the supervisor installs an actor. Its lock comes
//! before an actor's cold state, and no future is settled under it: see [`Deferred`].

mod backlog;
mod dropping;
mod sending;

use std::ffi::CString;
use std::ptr;
use std::time::Duration;

use crate::actor::call::{self, Request};
use crate::actor::{self, Actor, Delivery, Envelope};
use crate::base::{Error, Handle, Header, Mutex, Object, Ref, Result, Value, error, impl_body};
use crate::exec::future::Condition;
use crate::exec::timer::{Schedule, TimerBody};
use crate::exec::{Future, Interest, Outcome, Promise, Semaphore, Subject, current};
use crate::supervision::reference::{self, Accepted, Reference};
use crate::supervision::relay::Relay;
use crate::supervision::router::Worker;
use backlog::Backlog;
pub(super) use backlog::{Permit, Receiver};
use sending::Deferred;

/// A supervised reference.
pub type Supervised = Object<SupervisedBody>;

/// What a [`Supervised`] holds.
pub struct SupervisedBody {
    state: Mutex<State>,
    /// Broadcast when there is a new actor, or will be no more.
    changed: Ref<Condition>,
    /// Settled with the reason for its end.
    end: (Promise, Ref<Future>),
    /// Settled after that, as the stop of its last actor is.
    stopped: (Promise, Ref<Future>),
    /// The progress of the supervisor's decisions, for deadlock detection.
    restart: Ref<Future>,
    relay: Relay,
}

/// See [`Supervised::on_urgent_demand`].
pub(crate) type Demand = Box<dyn FnOnce(&Supervised) + Send>;

#[derive(Default)]
struct State {
    /// The latest actor, which may have exited.
    actor: Option<Ref<Actor>>,
    /// That of the last actor, once it has been let go.
    last_name: CString,
    is_vacant: bool,
    backlog: Backlog,
    /// Why it takes no more messages.
    closed: Option<Error>,
    /// The reason for its end, once that is decided. It comes when the reference is vacant.
    end_reason: Option<Result>,
    /// Whether someone has waited for the next actor itself.
    is_awaited: bool,
    is_urgent: bool,
    on_demand: Option<Demand>,
}

impl_body!(SupervisedBody, Supervised);

impl State {
    fn running(&self) -> Option<&Ref<Actor>> {
        self.actor.as_ref().filter(|actor| !actor.is_closing())
    }

    fn is_wanted(&self) -> bool {
        self.is_vacant && (!self.backlog.is_empty() || self.is_awaited && self.closed.is_none())
    }
}

fn has_stopped() -> Error {
    error!(Closed, "the supervised actor has stopped")
}

impl Supervised {
    pub(crate) fn new(restart: &Future) -> Ref<Self> {
        let (state, changed, restart) = (Mutex::default(), Condition::new(), restart.to_ref());
        let (end, stopped) = (Promise::private(), Promise::private());
        stopped.1.set_subject(Subject::Exit);
        Self::create(SupervisedBody {
            state,
            changed,
            end,
            stopped,
            restart,
            relay: Relay::default(),
        })
    }

    /// The reference to `actor` and those that replace it.
    pub(crate) fn of(actor: &Actor) -> Option<Ref<Self>> {
        actor.supervised_ref()?.upgrade_to()
    }

    /// `None` during a restart, and once it is closed.
    fn current(&self) -> Option<Ref<Actor>> {
        let state = self.state.lock();
        state.running().filter(|_| state.closed.is_none()).cloned()
    }

    /// The latest actor, even if it is on its way out.
    pub(crate) fn latest(&self) -> Option<Ref<Actor>> {
        self.state.lock().actor.clone()
    }

    pub(crate) fn is_vacant(&self) -> bool {
        self.state.lock().is_vacant
    }

    pub(crate) fn takes_another_actor(&self) -> bool {
        self.state.lock().end_reason.is_none()
    }

    /// Whether anything waits for its next actor.
    pub(crate) fn is_wanted(&self) -> bool {
        self.state.lock().is_wanted()
    }

    pub(crate) fn stop_future(&self) -> &Future {
        &self.stopped.1
    }

    fn receiver(&self, state: &mut State) -> Receiver {
        let actor = state.running().cloned();
        let semaphore = match (&actor, &state.backlog.semaphore) {
            (Some(actor), _) => actor.semaphore_for_caller(),
            (None, Some(semaphore)) => Some(semaphore.clone()),
            (None, None) => {
                // The next actor will have the same bound as the last.
                state.backlog.semaphore =
                    state.actor.as_ref().and_then(|it| it.capacity()).map(Semaphore::new);
                state.backlog.semaphore.clone()
            }
        };
        Receiver { actor, restart: self.restart.clone(), semaphore }
    }

    /// Makes `actor` the current one, and gives it the messages that wait, in order. Only the
    /// supervisor calls this, while the reference is new or vacant.
    pub(crate) fn install(&self, actor: &Actor) {
        actor.set_supervised_ref(self.header());
        let mut deferred = Deferred::default();
        let mut state = self.hand_over_values(actor);
        let previous = state.actor.replace(actor.to_ref());
        (state.is_vacant, state.is_awaited) = (false, false);
        let (semaphore, on_demand) = (state.backlog.semaphore.take(), state.on_demand.take());
        self.hand_over_calls(&mut state, &mut deferred);
        let is_closed = state.closed.is_some();
        self.stopped.1.set_needs(&[]);
        self.stopped.1.set_owner(Some(actor.header().downgrade()));
        drop((state, previous, on_demand));
        deferred.finish(self);
        semaphore.inspect(|semaphore| _ = semaphore.close());
        self.changed.broadcast(&Value::default());
        if is_closed {
            actor.stop();
        }
    }

    /// When `actor` exits, the reference takes back its messages, and then calls `report`.
    pub(crate) fn watch(&self, actor: &Actor, report: impl FnOnce(Result) + Send + 'static) {
        let (this, watched) = (self.to_ref(), actor.to_ref());
        actor.exit_future().on_settled(Interest::Watches, move |outcome| {
            this.vacate(&watched);
            report(outcome.clone().map(drop));
        });
    }

    /// Takes back what `actor` has not started. It has exited, or was killed and is stuck.
    pub(crate) fn vacate(&self, actor: &Actor) {
        let has_stopped = actor.exit_future().read().is_some_and(|exit| exit.is_ok());
        let mut state = self.state.lock();
        if state.is_vacant || !state.actor.as_deref().is_some_and(|it| ptr::eq(it, actor)) {
            return;
        }
        state.is_vacant = true;
        let (receiver, mut deferred) = (self.receiver(&mut state), Deferred::default());
        for value in actor.take_relayed_values().into_iter().rev() {
            receiver.semaphore.as_ref().inspect(|semaphore| semaphore.overdraw());
            state.backlog.values.push_front(value);
        }
        for (&number, call) in &mut state.backlog.calls {
            deferred.transfer(&receiver, call);
            deferred.note(&receiver, number, call);
        }
        deferred.add_waiter(&receiver, Some(self.stopped.1.clone()));
        // It has had its chance to receive the values.
        if has_stopped && state.closed.is_some() && state.backlog.calls.is_empty() {
            state.end_reason.get_or_insert(Ok(()));
        }
        drop(state);
        deferred.finish(self);
        self.review();
    }

    /// Calls `action` once the reference is urgent and wanted, unless it gets an actor first. This
    /// replaces an earlier one.
    pub(crate) fn on_urgent_demand(&self, action: Demand) {
        let mut state = self.state.lock();
        let is_due = state.is_vacant && state.end_reason.is_none();
        let replaced = is_due.then(|| state.on_demand.replace(action));
        drop((state, replaced));
        self.review();
    }

    /// From now on, someone is waiting for its messages to be run.
    pub(crate) fn make_urgent(&self) {
        self.state.lock().is_urgent = true;
        self.review();
    }

    /// Ends a vacant reference that is to have no more actors, or else asks for its restart if that
    /// is urgent.
    fn review(&self) {
        let mut state = self.state.lock();
        if !state.is_vacant {
            return;
        } else if state.closed.is_some() && state.backlog.is_empty() {
            state.end_reason.get_or_insert(Ok(()));
        }
        if state.end_reason.is_some() {
            drop(state);
            self.announce_end();
        } else if state.is_urgent && state.is_wanted() {
            let on_demand = state.on_demand.take();
            drop(state);
            on_demand.into_iter().for_each(|action| action(self));
        }
    }

    /// Takes no more messages. Returns the latest actor.
    pub(crate) fn close(&self, error: Error) -> Option<Ref<Actor>> {
        self.relay.close(error.clone());
        let mut state = self.state.lock();
        state.closed.get_or_insert(error);
        state.is_urgent = true;
        let (semaphore, actor) = (state.backlog.semaphore.take(), state.actor.clone());
        drop(state);
        semaphore.inspect(|semaphore| _ = semaphore.close());
        self.changed.broadcast(&Value::default());
        actor
    }

    /// There will be no more actors. One that still runs is killed if `reason` is an error, and
    /// otherwise stopped.
    pub(crate) fn end(&self, reason: Result) {
        let reason = self.state.lock().end_reason.get_or_insert(reason).clone();
        let last = self.close(match &reason {
            Ok(()) => has_stopped(),
            Err(reason) => error!(Closed, "the supervised actor is not restarted: {reason}"),
        });
        match last {
            Some(actor) if reason.is_err() => {
                actor.kill();
                self.vacate(&actor);
            }
            last => _ = last.inspect(|actor| actor.stop()),
        }
        self.review();
    }

    /// Refuses what is left, and announces the end. It may be called again.
    fn announce_end(&self) {
        let mut state = self.state.lock();
        let Some((reason, error)) = state.end_reason.clone().zip(state.closed.clone()) else {
            return;
        };
        let Some(last) = state.actor.take() else { return };
        state.last_name = last.name().into();
        let (left, on_demand) = (state.backlog.take_all(), state.on_demand.take());
        drop((state, on_demand));
        let error = match &reason {
            Ok(()) => error,
            Err(reason) => error!(Closed, "the supervised actor is not restarted: {reason}"),
        };
        last.refuse_all(left.into_iter().map(|call| call.envelope), &error);
        self.end.0.settle(reason.map(|()| Value::default()));
        call::forward(&Reference::stop(&*last), &self.stopped.0);
    }

    /// Ends it for good, once it has run the calls that it accepted. The future has the outcome of
    /// the last actor's stop, as changed by `map`.
    pub(crate) fn stop_with(&self, map: fn(&Outcome) -> Outcome) -> Ref<Future> {
        let stopped = self.stopped.1.follower(map);
        stopped.set_subject(Subject::Exit);
        stopped.set_needs(&[&self.stopped.1]);
        self.close(has_stopped()).inspect(|actor| actor.stop());
        self.review();
        stopped
    }
}

impl Reference for Supervised {
    fn handle(&self) -> &Header {
        self.header()
    }

    fn accept(&self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Accepted {
        self.enqueue(envelope, delivery).map(|()| None)
    }

    fn set_timer(&self, request: Request<'_>, schedule: Schedule) -> Result<TimerBody> {
        self.relay.set_timer(self, ("supervised", &|| self.latest()), request, schedule)
    }

    fn stop(&self) -> Ref<Future> {
        self.stop_with(Outcome::clone)
    }

    /// The actor is then restarted, as after a crash, unless the reference is closed.
    fn kill(&self) -> Ref<Future> {
        let mut state = self.state.lock();
        let is_closed = state.closed.is_some();
        if is_closed {
            state.end_reason.get_or_insert(Ok(()));
        }
        let Some(actor) = state.actor.clone() else {
            return Future::settled(Ok(Value::default()));
        };
        drop(state);
        let killed = reference::ended(&actor, Actor::kill);
        if is_closed {
            self.vacate(&actor);
            self.review();
        }
        killed
    }

    /// It ends when it is no longer restarted.
    fn exit(&self) -> Ref<Future> {
        self.end.1.follower(Outcome::clone)
    }

    fn actors(&self) -> Vec<Ref<Actor>> {
        self.latest().into_iter().collect()
    }

    fn is_alive(&self) -> bool {
        self.state.lock().closed.is_none()
    }

    fn name(&self) -> CString {
        let state = self.state.lock();
        state.actor.as_ref().map_or(&*state.last_name, |actor| actor.name()).into()
    }

    fn event_count(&self) -> usize {
        let state = self.state.lock();
        let waiting = state.backlog.calls.len();
        // Until it exits, the actor counts those itself.
        let actor = state.actor.clone().filter(|_| !state.is_vacant);
        drop(state);
        actor.map_or(waiting, |actor| actor.event_count().max(waiting)) + self.relay.event_count()
    }

    fn links(&self) -> Vec<Ref<Actor>> {
        self.latest().map(|actor| actor.linked()).unwrap_or_default()
    }

    fn would_hold_back(&self) -> bool {
        let mut state = self.state.lock();
        let receiver = state.closed.is_none().then(|| self.receiver(&mut state));
        drop(state);
        receiver.and_then(|it| it.semaphore).is_some_and(|it| it.is_full())
    }

    fn resolve(&self, timeout: Duration) -> Result<Ref<Actor>> {
        let deadline = current::now() + timeout;
        loop {
            let mut state = self.state.lock();
            if let Some(found) = state.closed.clone().map(Err).or(state.running().cloned().map(Ok))
            {
                return found;
            }
            state.is_awaited = true;
            let changed = self.changed.wait();
            drop(state);
            changed.set_subject(Subject::Restart);
            changed.set_needs(&[&self.restart]);
            self.review();
            actor::wait(&changed, current::time_until(deadline))?;
        }
    }

    fn as_worker(&self) -> Option<&dyn Worker> {
        Some(self)
    }
}

impl Worker for Supervised {
    fn is_available(&self) -> bool {
        self.current().is_some()
    }

    fn load(&self) -> Option<usize> {
        self.current().map(|actor| actor.event_count())
    }

    fn would_drop(&self) -> bool {
        self.current().is_some_and(|actor| actor.would_drop())
    }

    fn accept_late(&self, call: &mut Envelope<'_>) -> bool {
        self.enqueue_late(call)
    }
}
