//! Calls that answer: asking, and what the running call can say about how it ends.

use std::cell::Cell;

pub use super::exclusive::{begin_exclusive, end_exclusive, is_exclusive};
use super::frame::Frame;
use super::outside;
pub(crate) use super::outside::{run_callback, run_task};
use super::send::Ticket;
use super::{Actor, Delivery, deadlock};
use crate::base::error::{Error, Result, Status};
use crate::base::handle::{Body, Handle, Header, Kind, Object, Ref, Weak};
use crate::base::host::UserData;
use crate::base::log::warning;
use crate::base::sync::Mutex;
use crate::base::task::{Flag, Task};
use crate::base::trace::cause;
use crate::base::value::Value;
use crate::error;
use crate::exec::future::{Future, Interest, Outcome, Promise, Subject, report_unread, step};

/// Keeps the data of a call that is suspended, and so not done when its run returns.
pub type Call = Object<Belongings>;

/// What a [`Call`] holds.
#[derive(Default)]
pub struct Belongings(Mutex<Vec<Box<dyn Send>>>);

impl Body for Belongings {
    const KIND: Kind = Kind::Call;
}

impl Frame<'_> {
    /// Ends a run: drops its data, unless something has asked to keep the call.
    #[inline]
    pub(super) fn dispose<T: Send + 'static>(&self, data: T, drop_now: impl FnOnce(T)) {
        match self.call.take() {
            Some(call) => keep(call, data),
            None => drop_now(data),
        }
    }

    pub(super) fn run(&self, task: Task) {
        task.run(self.actor.context.pointer());
        self.dispose(task, drop);
    }

    /// Runs a call that has a future, unless that was cancelled.
    fn run_answered(&self, mut reply: Reply) {
        let Some((promise, future)) = reply.0.take() else { return };
        // It was cancelled, or is a callback that has been run ahead of its place.
        let Some(call) = self.actor.dequeue(&future) else { return promise.renounce() };
        self.run_for(Some(promise), Some(&future), || self.run(call));
    }

    /// Runs the first step of a call that is to answer `reply`, whose `future` has been claimed.
    #[inline]
    pub(super) fn run_for(
        &self,
        reply: Option<Promise>,
        future: Option<&Future>,
        run: impl FnOnce(),
    ) {
        self.reply.set(reply);
        step::run(future, run);
        self.reply.take().inspect(|unanswered| _ = unanswered.settle(Ok(Value::default())));
    }
}

pub(super) fn kept_call(slot: &Cell<Option<Ref<Call>>>) -> Ref<Call> {
    let call = slot.take().unwrap_or_else(|| Call::create(Belongings::default()));
    slot.set(Some(call.clone()));
    call
}

#[cold]
#[inline(never)]
pub(super) fn keep(call: Ref<Call>, data: impl Send + 'static) {
    call.0.lock().push(Box::new(data));
}

/// Stands in a mailbox for the call that its future keeps. If it is dropped there, this says why.
struct Reply(Option<(Promise, Ref<Future>)>);

impl Drop for Reply {
    fn drop(&mut self) {
        if let Some((promise, future)) = self.0.take() {
            Frame::with_running(|Frame { actor, .. }| {
                drop(actor.dequeue(&future));
                actor.fail_reply(&promise, actor.stopped());
            });
        }
    }
}

/// Frees a call that was cancelled before `actor` started it, and its place in the mailbox.
#[cold]
pub(crate) fn skip(call: Task, actor: Option<Weak<Header>>) {
    let actor =
        actor.filter(|_| call.has(Flag::HoldsPlace)).and_then(|it| it.upgrade_to::<Actor>());
    // By way of a handle, which is destroyed only where host code may run.
    keep(Call::create(Belongings::default()), call);
    actor.inspect(|actor| _ = actor.room().map(|room| room.refund()));
}

impl Actor {
    /// Like [`Actor::commit`], but the call's result, or its refusal, arrives in a future.
    pub fn commit_ask(&self, call: Task) -> Ref<Future> {
        let (promise, future) = Promise::new();
        match self.count_message(Delivery::of(&call), false) {
            Ok(ticket) => ticket.ask_for(promise, future.clone(), call),
            Err(error) => _ = promise.settle(Err(error)),
        }
        future
    }

    /// The call that `future` keeps, unless it was cancelled. Its turn has come.
    fn dequeue(&self, future: &Future) -> Option<Task> {
        let mut call = future.claim_call()?;
        if call.take(Flag::HoldsPlace) {
            self.free_place();
        }
        Some(call)
    }

    fn fail_reply(&self, reply: &Promise, error: Error) {
        _ = if self.expects(&error) { reply.fail_quietly(error) } else { reply.settle(Err(error)) };
    }
}

impl Ticket<'_> {
    pub(super) fn ask(mut self, promise: Promise, run: impl FnOnce(&Frame<'_>) + Send + 'static) {
        let call = Task::from_fn(|| Frame::with_running(run));
        let call = call.with_if(Flag::HoldsPlace, std::mem::take(&mut self.holds_place));
        let future = promise.future().unwrap_or_else(|| promise.stand_in());
        self.ask_for(promise, future, call);
    }

    pub(super) fn ask_for(self, promise: Promise, future: Ref<Future>, call: Task) {
        let actor = self.actor.header();
        let cancelled =
            future.queue_call(call, actor.downgrade()).map(|it| (it, actor.downgrade()));
        let reply = Reply(Some((promise, future)));
        let task = Task::from_fn(|| Frame::with_running(|frame| frame.run_answered(reply)));
        self.send(task.with(Flag::Answered));
        cancelled.into_iter().for_each(|(call, actor)| skip(call, Some(actor)));
    }
}

pub(super) fn in_call(action: impl FnOnce(&Frame<'_>) -> Result) -> Result {
    let outside = || Err(error!(InvalidArgument, "this thread is not running an actor's call"));
    Frame::with_current(|frame| frame.map_or_else(outside, action))
}

/// Gives the running call its result. It is dropped if the call has no future.
pub fn answer(value: Value) -> Result {
    if let Some(reply) = outside::take_reply() {
        reply.inspect(|reply| _ = reply.settle(Ok(value)));
        return Ok(());
    }
    in_call(|frame| {
        frame.reply.take().inspect(|reply| _ = reply.settle(Ok(value)));
        Ok(())
    })
}

/// Fails the running call, and applies the actor's error policy.
pub fn fail(error: &Error) -> Result {
    if let Some(reply) = outside::take_reply() {
        outside::fail(reply, error);
        return Ok(());
    }
    in_call(|Frame { actor, reply, .. }| {
        if !actor.expects(error) {
            cause::explain(error);
        }
        error.note_origin(actor);
        let reply = reply.take();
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
    error.status() == Status::Cancelled && reply.future().is_some_and(|it| it.is_withdrawn())
}

/// Fails the running call for its caller's mistake, which leaves the actor unharmed.
pub fn refuse(error: &Error) -> Result {
    if let Some(reply) = outside::take_reply() {
        outside::fail(reply, error);
        return Ok(());
    }
    in_call(|Frame { actor, reply, .. }| {
        cause::explain(error);
        match reply.take() {
            Some(reply) => _ = reply.settle(Err(error.clone())),
            None => warning!("{actor} refused a call: {error}"),
        }
        Ok(())
    })
}

/// Notes on `error` that it arose in `method` of the running actor, if there is one.
pub fn blame(error: &Error, method: &str) {
    Frame::with_current(|frame| {
        frame.inspect(|it| error.note_origin(format_args!("method {method:?} of {}", it.actor)));
    });
}

/// Has `future` end the running call: its value is the result, and its failure is the call's.
pub fn answer_with(future: &Future) -> Result {
    if let Some(reply) = outside::take_reply() {
        // With no reply, `future` itself logs a failure that nobody reads.
        reply.inspect(|reply| forward(future, reply));
        return Ok(());
    }
    in_call(|frame| {
        let actor = frame.actor.downgrade();
        let Some(reply) = frame.reply.take() else {
            future.on_settled(Interest::Reads, move |it| report_late(&actor, it));
            // SAFETY: it is set only while `noting_rest` is on this thread's stack.
            unsafe { REST.get().as_ref() }.inspect(|rest| rest.set(Some(future.to_ref())));
            return Ok(());
        };
        let apply_policy = move |outcome: &Outcome| {
            let fault = failure(outcome).filter(|error| !error.is_refusal());
            if let (Some(error), Some(actor)) = (fault, actor.upgrade()) {
                actor.fail_late(error, false);
            }
        };
        check_link(future.forward(reply, apply_policy), future);
        Ok(())
    })
}

thread_local! {
    static REST: Cell<*const Cell<Option<Ref<Future>>>> = const { Cell::new(std::ptr::null()) };
}

/// Runs a call that has no future of its own. If it goes on as a coroutine, this gives that one's.
pub(crate) fn noting_rest<T>(call: impl FnOnce() -> T) -> (T, Option<Ref<Future>>) {
    let rest = Cell::new(None);
    let outer = REST.replace(&raw const rest);
    let result = call();
    REST.set(outer);
    (result, rest.into_inner().filter(|rest| !rest.is_ready()))
}

fn failure(outcome: &Outcome) -> Option<&Error> {
    outcome.as_ref().err().filter(|error| error.status() != Status::Cancelled)
}

fn report_late(actor: &Weak<Actor>, outcome: &Outcome) {
    match (failure(outcome), actor.upgrade()) {
        (Some(error), Some(actor)) if !error.is_refusal() => actor.fail_late(error, true),
        (Some(error), _) => report_unread(error.clone()),
        (None, _) => {}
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
pub(super) fn check_link(link: Option<bool>, needed: &Future) {
    link.inspect(|&is_searched| deadlock::check_link(is_searched, needed));
}

/// Like [`depend_on`], for a call that its host has suspended on `awaited`. A cancel follows too.
pub fn suspend_by_host(promise: &Promise, awaited: &Future) {
    promise.future().inspect(|future| future.set_suspended_by_host(awaited));
    depend_on(promise, awaited);
}

/// Says that a call which its host runs is to answer `promise`.
pub fn set_hosted(promise: &Promise) {
    promise.future().inspect(|future| future.set_subject(Subject::Host));
}

/// Has the running actor's exit, after its stop hook, wait for `future`.
pub fn defer_exit(future: &Future) -> Result {
    in_call(|frame| frame.actor.defer_exit(future))
}

/// Keeps the running call's data until the result is released. `None` if there is no call.
pub fn keep_call() -> Option<Ref<Call>> {
    Frame::with_current(|frame| frame.map(|frame| kept_call(&frame.call)))
        .or_else(outside::keep_call)
}

/// Adds `data` to the running call's, to be dropped with it.
pub fn attach(data: UserData) -> Result {
    let outside = || {
        error!(InvalidArgument, "this thread is not running an actor's call, a task or a callback")
    };
    keep_call().map(|call| keep(call, data)).ok_or_else(outside)
}
