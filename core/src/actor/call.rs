//! Calls that answer: asking, and what the running call can say about how it ends.

pub use super::exclusive::{begin_exclusive, end_exclusive, is_exclusive};
pub use super::methods::{Request, TypedCall};
use super::running::ActorCall;

use super::send::{Counted, Place};
use super::{Actor, Delivery, deadlock};
use crate::base::trace::cause;
use crate::base::{
    Error, Flag, Handle, Lent, Ref, Result, Status, Task, UserData, Value, Weak, error, warning,
};
use crate::exec::call::{self, Remainder, keep_call, take_task_reply};
use crate::exec::future::{self, report_unread};
use crate::exec::{Future, Interest, Outcome, Promise, scope};

impl ActorCall<'_> {
    #[inline]
    pub(super) fn run(&self, task: Task) {
        task.run(self.actor.context.pointer());
        self.dispose(task, drop);
    }

    /// Runs a call that has a future, unless that was cancelled.
    #[inline]
    fn run_answered(&self, mut marker: Marker) {
        let Some(future) = marker.0.take() else { return };
        // Unless it was cancelled, or is a callback that has been run ahead of its place.
        match self.actor.dequeue(&future) {
            Some(call) => self.run_answering(&future, || self.run(call)),
            None => self.actor.tally.uncount_message(),
        }
    }
}

/// Stands in a mailbox for the call that its future keeps. If it is dropped there, this says why.
struct Marker(Option<Ref<Future>>);

impl Drop for Marker {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn fail(future: Ref<Future>) {
            // Only then can it leave the line, outside any turn.
            if future.is_ready() {
                return;
            }
            ActorCall::with_running(|ActorCall { actor, .. }| {
                actor.count_dropped(usize::from(actor.dequeue(&future).is_some()));
                actor.fail_reply(&Promise::again(&future), actor.stopped());
            });
        }
        self.0.take().into_iter().for_each(fail);
    }
}

impl Lent<'_, Actor> {
    /// Like [`commit`](Self::commit), but the call's result, or its refusal, arrives in a future.
    #[inline]
    pub fn commit_ask(self, call: Task) -> Ref<Future> {
        if call.has(Flag::Urgent) || call.has(Flag::Droppable) {
            return self.commit_ask_aside(call);
        }
        let counted = Counted::new(&self).check(Delivery::of(&call));
        Self::ask_at(counted.map(Place::Mailbox), call)
    }

    #[inline(never)]
    fn commit_ask_aside(self, call: Task) -> Ref<Future> {
        let delivery = if call.has(Flag::Urgent) { Delivery::TryUrgent } else { Delivery::Queue };
        Self::ask_at(self.hold().count_message(delivery, call.has(Flag::Droppable)), call)
    }

    #[inline(always)]
    fn ask_at(place: Result<Place<'_>>, call: Task) -> Ref<Future> {
        match place {
            Ok(place) => {
                let [future, marked] = Future::of_call(call, place.actor().header().downgrade());
                place.send_marker(marked);
                future
            }
            Err(error) => Future::settled(Err(error)),
        }
    }
}

impl Actor {
    /// The call that `future` keeps, unless it was cancelled. Its turn has come.
    #[inline]
    fn dequeue(&self, future: &Future) -> Option<Task> {
        let mut call = future.claim_call()?;
        if call.has(Flag::HoldsPermit) {
            call.take(Flag::HoldsPermit);
            self.release_permit();
        }
        Some(call)
    }

    fn fail_reply(&self, reply: &Promise, error: Error) {
        _ = if self.expects(&error) { reply.fail_quietly(error) } else { reply.settle(Err(error)) };
    }
}

impl Place<'_> {
    pub(super) fn ask(
        mut self,
        promise: Promise,
        run: impl FnOnce(ActorCall<'_>) + Send + 'static,
    ) {
        let call = Task::from_fn(|| ActorCall::with_running(run));
        let call = call.with_if(Flag::HoldsPermit, self.take_permit());
        let future = promise.future().unwrap_or_else(|| promise.placeholder());
        self.ask_for(promise, future, call);
    }

    pub(super) fn ask_for(self, promise: Promise, future: Ref<Future>, call: Task) {
        let actor = self.actor().header();
        let cancelled =
            future.queue_call(call, actor.downgrade()).map(|it| (it, actor.downgrade()));
        promise.renounce();
        self.send_marker(future);
        cancelled.into_iter().for_each(|(call, actor)| future::skip_call(call, Some(actor)));
    }

    #[inline(always)]
    fn send_marker(self, future: Ref<Future>) {
        let droppable = matches!(self, Self::Line { .. }).then(|| future.clone());
        let marker = Marker(Some(future));
        let task = Task::from_fn(|| ActorCall::with_running(|cx| cx.run_answered(marker)));
        self.send_for(task.with(Flag::Answered), droppable.as_deref());
    }
}

#[cold]
fn outside_calls() -> Result {
    Err(error!(InvalidArgument, "this thread is not running an actor's call"))
}

pub(super) fn in_call(action: impl FnOnce(ActorCall<'_>) -> Result) -> Result {
    ActorCall::with_current(|cx| cx.map_or_else(outside_calls, action))
}

/// Gives the running call its result. It is dropped if the call has no future.
#[inline]
pub fn answer(value: Value) -> Result {
    if call::answer(value) { Ok(()) } else { outside_calls() }
}

/// Fails the running call, and applies the actor's error policy unless `error` is an abort.
pub fn fail(error: &Error) -> Result {
    if fail_task(error) {
        return Ok(());
    }
    in_call(|cx @ ActorCall { actor, .. }| {
        if !actor.expects(error) {
            cause::explain(error);
        }
        error.note_origin(actor);
        let reply = cx.reply.take();
        // An abort is for its caller alone, so it is no news once that has given up.
        match error.is_abort() && reply.as_ref().is_some_and(is_given_up) {
            true => actor.count_failure(),
            false => actor.note_failure(error),
        }
        error.end_abort(Some(actor.pointer().addr().get()));
        if reply.is_none() {
            actor.report_failure(error);
        }
        // First, so that a caller who hears of the failure finds the actor stopped.
        if !reply.as_ref().is_some_and(|reply| is_ended_by_cancel(reply, error)) {
            actor.apply_error_policy(error);
        }
        reply.inspect(|reply| actor.fail_reply(reply, error.clone()));
        Ok(())
    })
}

/// Whether `error` only tells that the call was refused a take, which is no fault of its actor's.
fn is_ended_by_cancel(reply: &Promise, error: &Error) -> bool {
    error.status() == Status::Cancelled && is_given_up(reply)
}

fn is_given_up(reply: &Promise) -> bool {
    reply.future().is_some_and(|it| it.is_withdrawn())
}

/// Fails the running call for its caller's mistake, which leaves the actor unharmed.
pub fn refuse(error: &Error) -> Result {
    if fail_task(error) {
        return Ok(());
    }
    in_call(|cx @ ActorCall { actor, .. }| {
        cause::explain(error);
        actor.note_failure(error);
        match cx.reply.take() {
            Some(reply) => _ = reply.settle(Err(error.clone())),
            None => {
                warning!("{actor} refused a call: {error}");
                scope::report_unheard(error);
            }
        }
        Ok(())
    })
}

/// Gives the current scope a failure of the running call that has reached nobody but the log.
pub fn report_unheard(error: &Error) {
    if ActorCall::with_current(|cx| cx.is_none_or(|it| it.actor.leaves_unheard(error))) {
        scope::current().inspect(|scope| scope.report(error));
    }
}

/// Notes on `error` that it arose in `method` of the running actor, if there is one.
pub fn blame(error: &Error, method: &str) {
    ActorCall::with_current(|cx| {
        cx.inspect(|it| error.note_origin(format_args!("method {method:?} of {}", it.actor)));
    });
}

/// Has `future` end the running call: its value is the result, and its failure is the call's.
pub fn answer_with(future: &Future) -> Result {
    if let Some((reply, _)) = take_task_reply() {
        // With no reply, `future` itself logs a failure that nobody reads.
        let link = reply.and_then(|reply| future.forward(reply, |it| end_abort(it, None)));
        check_link(link, future);
        return Ok(());
    }
    in_call(|cx| {
        let actor = cx.actor.downgrade();
        let Some(reply) = cx.reply.take() else {
            future.on_settled(Interest::Reads, move |it| report_late(&actor, it));
            if let Remainder::Wanted(_) = cx.remainder.take() {
                cx.remainder.set(Remainder::Wanted(Some(future.to_ref())));
            }
            return Ok(());
        };
        let apply_policy = move |outcome: &Outcome| {
            end_abort(outcome, Some(&actor));
            if let (Some(error), Some(actor)) = (failure(outcome), actor.upgrade()) {
                actor.note_failure(error);
                if !error.is_refusal() {
                    actor.fail_late(error, false);
                }
            }
        };
        check_link(future.forward(reply, apply_policy), future);
        Ok(())
    })
}

/// False if the running call is no task or callback.
fn fail_task(error: &Error) -> bool {
    let Some((reply, role)) = take_task_reply() else { return false };
    error.end_abort(None);
    cause::explain(error);
    scope::note_failure(error);
    match reply {
        Some(reply) => _ = reply.settle(Err(error.clone())),
        None => {
            warning!("{role} failed: {error}");
            scope::report_unheard(error);
        }
    }
    true
}

/// For the outcome of a call of `actor`, or of a task.
fn end_abort(outcome: &Outcome, actor: Option<&Weak<Actor>>) {
    if let Err(error) = outcome {
        error.end_abort(actor.map(Weak::address));
    }
}

/// Runs host code in the running call, which has no future. If that goes on as a coroutine, this gives
/// the coroutine's future.
pub(crate) fn noting_remainder<T>(run: impl FnOnce() -> T) -> (T, Option<Ref<Future>>) {
    ActorCall::with_current(|call| {
        let Some(call) = call else { return (run(), None) };
        let outer = call.remainder.replace(Remainder::Wanted(None));
        let result = run();
        match call.remainder.replace(outer) {
            Remainder::Wanted(Some(remainder)) if !remainder.is_ready() => {
                (result, Some(remainder))
            }
            _ => (result, None),
        }
    })
}

fn failure(outcome: &Outcome) -> Option<&Error> {
    outcome.as_ref().err().filter(|error| error.status() != Status::Cancelled)
}

fn report_late(actor: &Weak<Actor>, outcome: &Outcome) {
    end_abort(outcome, Some(actor));
    let Some(error) = failure(outcome) else { return };
    match actor.upgrade().inspect(|actor| actor.note_failure(error)) {
        Some(actor) if !error.is_refusal() => actor.fail_late(error, true),
        _ => report_unread(error.clone()),
    }
}

/// Has `source` answer `promise`.
pub fn forward(source: &Future, promise: &Promise) {
    check_link(promise.settle_with(source), source);
}

/// Tells deadlock detection that `promise` now waits for `needed`.
pub fn depend_on(promise: &Promise, needed: &Future) {
    check_link(promise.future().and_then(|future| future.link_to(needed)), needed);
}

/// `link` is what [`Future::link_to`] said.
#[inline]
pub(super) fn check_link(link: Option<bool>, needed: &Future) {
    link.inspect(|&is_searched| deadlock::check_link(is_searched, needed));
}

/// Like [`depend_on`], for a call that its host has suspended on `awaited`. A cancel follows too.
pub fn suspend_by_host(promise: &Promise, awaited: &Future) {
    promise.future().inspect(|future| future.set_suspended_by_host(awaited));
    depend_on(promise, awaited);
}

/// Has the running actor's exit, after its stop hook, wait for `future`.
pub fn defer_exit(future: &Future) -> Result {
    in_call(|cx| cx.actor.defer_exit(future))
}

/// Adds `data` to the running call's, to be dropped with it.
pub fn attach(data: UserData) -> Result {
    let outside = || {
        error!(InvalidArgument, "this thread is not running an actor's call, a task or a callback")
    };
    keep_call().map(|call| call.keep(data)).ok_or_else(outside)
}
