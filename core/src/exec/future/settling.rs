//! Giving a future its outcome, and telling those who wait for it.

use std::mem::{self, ManuallyDrop};

use super::cell_box::CellBox;
use super::listeners::{Listener, Listeners};
use super::{Edges, Future, FutureBody, Outcome, RunState, State};
use crate::base::context::context;
use crate::base::sync::{Locked, Ordering};
use crate::base::{Error, Flag, Header, Runtime, Task, Weak, tsan};
use crate::exec::ActorHooks;
use crate::exec::call::{Call, CallData};

/// What is left to do for a future that has been settled, once no lock is held.
pub(super) struct Notification {
    outcome: Outcome,
    listeners: Listeners,
    edges: Option<CellBox<Edges>>,
    /// With the actor that was to run it.
    skipped: Option<(Task, Option<Weak<Header>>)>,
}

impl Notification {
    /// Before any listener is told, and so before a cancelled call can drop what it holds.
    #[inline]
    pub(super) fn pass_over(&self) {
        self.edges.as_ref().inspect(|edges| edges.pass_over(Some(&self.outcome)));
    }

    #[inline]
    pub(super) fn deliver(self) {
        let Self { outcome, listeners, edges, skipped } = self;
        let notify = move || {
            if let Some((call, actor)) = skipped {
                skip_call(call, actor);
            }
            edges.into_iter().for_each(Edges::end);
            listeners.notify(&outcome);
        };
        context().notifications.run(notify);
    }
}

/// Frees a call that was cancelled before `actor` started it, and its permit for the mailbox.
#[cold]
pub(crate) fn skip_call(call: Task, actor: Option<Weak<Header>>) {
    let actor = actor.filter(|_| call.has(Flag::HoldsPermit)).and_then(|it| it.upgrade());
    // By way of a handle, which is destroyed only where host code may run.
    Call::create(CallData::default()).keep(call);
    actor.inspect(|actor| Runtime::refund_permit(actor));
}

impl State {
    /// Whether its settling has nothing to do but tell the listeners.
    #[inline(always)]
    fn ends_plainly(&self) -> bool {
        self.call.is_none() && self.edges.as_ref().is_none_or(|edges| edges.is_only_deadline())
    }
}

impl FutureBody {
    /// False if it is settled or claimed.
    pub(super) fn settle_unless_claimed(&self, error: Error) -> bool {
        self.settle_if(|state| state.run_state == RunState::Waiting, Err(error))
    }

    #[inline]
    pub(super) fn settle_if(
        &self,
        is_allowed: impl FnOnce(&mut State) -> bool,
        outcome: Outcome,
    ) -> bool {
        let mut state = self.state();
        if state.outcome.is_some() || !is_allowed(&mut state) {
            return false;
        }
        // Nearly every answer has at most an actor's call to wake, which runs no host code.
        match state.listeners {
            Listeners::None | Listeners::One(Listener::Call(..)) if state.ends_plainly() => {
                if let Listeners::One(Listener::Call(actor, number)) = self.end(state, outcome) {
                    Runtime::wake_call(&actor, number);
                }
            }
            Listeners::One(Listener::Timed(..)) => self.settle_for_timed(state, outcome),
            _ => self.settle_and_notify(state, outcome),
        }
        true
    }

    /// Settles one that [ends plainly](State::ends_plainly), and gives those who are to be told.
    #[inline(always)]
    fn end(&self, mut state: Locked<'_, ManuallyDrop<State>>, outcome: Outcome) -> Listeners {
        self.publish(&mut state, outcome);
        let (listeners, edges) = (mem::take(&mut state.listeners), state.edges.take());
        drop(state);
        drop(edges);
        listeners
    }

    /// A value that brings nothing else along goes straight to the timed future that listens.
    #[inline(never)]
    fn settle_for_timed(&self, state: Locked<'_, ManuallyDrop<State>>, outcome: Outcome) {
        let is_alone = state.refund.is_none() && !state.has_taken && !state.holds_input;
        if !(outcome.is_ok() && is_alone && !self.is_send() && state.ends_plainly()) {
            return self.settle_and_notify(state, outcome);
        }
        self.is_read.store(true, Ordering::Relaxed);
        if let Listeners::One(Listener::Timed(timed, _source)) = self.end(state, outcome.clone()) {
            context().notifications.run(move || _ = timed.settle_if(|_| true, outcome));
        }
    }

    #[inline(never)]
    fn settle_and_notify(&self, mut state: Locked<'_, ManuallyDrop<State>>, outcome: Outcome) {
        let notification = self.settle_locked(&mut state, outcome);
        drop(state);
        notification.pass_over();
        notification.deliver();
    }

    /// It is not settled yet. This runs no host code.
    #[inline(always)]
    pub(super) fn settle_locked(&self, state: &mut State, outcome: Outcome) -> Notification {
        state.was_shared = state.refund.is_some() && state.listeners.readers() > 1;
        if state.listeners.will_read() {
            self.is_read.store(true, Ordering::Relaxed);
        }
        let skipped = state.call.take().map(|call| (call, state.owner.take()));
        self.publish(state, outcome.clone());
        let (listeners, edges) = (mem::take(&mut state.listeners), state.edges.take());
        Notification { outcome, listeners, edges, skipped }
    }

    /// Makes it ready.
    #[inline(always)]
    fn publish(&self, state: &mut State, outcome: Outcome) {
        state.has_taken |= state.holds_input;
        if let (Some(refund), Ok(answer)) = (&state.refund, &outcome) {
            refund.note_answer(answer);
        }
        // There was none, which spares the test for a drop.
        mem::forget(state.outcome.replace(outcome));
        tsan::release(&self.is_ready);
        self.is_ready.store(true, Ordering::Release);
        state.owner = None;
    }
}

impl Future {
    /// False if it was settled before.
    #[inline]
    pub(crate) fn settle(&self, outcome: Outcome) -> bool {
        self.list_and_settle(|_| true, outcome)
    }

    #[inline]
    pub(super) fn list_and_settle(
        &self,
        is_allowed: impl FnOnce(&mut State) -> bool,
        outcome: Outcome,
    ) -> bool {
        _ = outcome.as_ref().inspect_err(|error| self.list_unread(error));
        self.settle_if(is_allowed, outcome)
    }
}
