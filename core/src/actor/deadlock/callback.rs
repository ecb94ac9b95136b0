//! A callback: a call that an actor takes even while it is blocked on the caller.
//!
//! It waits in the mailbox like a reply. If its actor cannot get there until the caller goes on, it
//! runs on the actor's own thread instead, inside the call that is held up. So the actor's code never
//! runs on two threads, even if its wait times out meanwhile.

use std::time::Duration;

use super::Wait;
use crate::actor::frame::Frame;
use crate::actor::{Actor, DEFAULT_STOP_TIMEOUT, Delivery, delay};
use crate::error;
use crate::error::Result;
use crate::executor::{Affinity, Job};
use crate::future::{Future, Interest, Promise, Subject, when_any};
use crate::handle::{Handle, Ref};
use crate::hosted::Hosted;
use crate::task::{Closure, Task};

/// A stop hook may be waiting for the caller in a way that we cannot see.
const HOOK_PATIENCE: Duration = DEFAULT_STOP_TIMEOUT;

impl Actor {
    /// Asks for `closure` to be run as a callback. The future may be ready at once.
    pub fn call_back(&self, closure: Closure) -> Result<Ref<Future>> {
        let call = Task::from_fn(move || {
            Frame::with_running(|frame| {
                closure.call(frame.actor.context_pointer());
                frame.dispose(closure, drop);
            });
        });
        let (promise, future) = Promise::new();
        future.set_subject(Subject::Callback);
        if self.is_held_up_by_this_thread() {
            future.claim_call();
            self.run_nested(call, promise);
            return Ok(future);
        }
        let admitted = self.admit(self.word().snapshot(), Delivery::Reply);
        match admitted.and_then(|_| self.count_message(Delivery::Reply, false)) {
            Ok(ticket) => ticket.ask_for(promise, future.clone(), call),
            Err(_) if self.is_in_stop_hook() => self.offer_to_stop_hook(call, promise, &future)?,
            Err(refusal) => return Err(refusal),
        }
        Ok(future)
    }

    fn is_held_up_by_this_thread(&self) -> bool {
        let shares_thread = || self.executor().affinity() == Affinity::ThisThread;
        self.is_on_this_stack() || (shares_thread() && self.is_between_calls())
    }

    /// Whether a call may begin, given that its thread is running none.
    fn is_between_calls(&self) -> bool {
        let is_in_section = || self.is_diverted() && self.agenda().section.peek().is_some();
        let is_open = !self.is_discarding() && !self.word().snapshot().is_closed();
        self.is_started() && (is_open || self.is_in_stop_hook()) && !is_in_section()
    }

    fn is_in_stop_hook(&self) -> bool {
        self.word().snapshot().is_closed() && !self.has_exited()
    }

    /// The mailbox is closed, so `call` runs only if the hook awaits, or is blocked on the caller.
    fn offer_to_stop_hook(&self, call: Task, promise: Promise, future: &Future) -> Result {
        let over = when_any(&[&self.exit_future(), &*delay(HOOK_PATIENCE)?])?;
        let (refusal, pending) = (error!(Closed, "{self} has stopped"), future.downgrade());
        drop(future.queue_call(call, self.header().downgrade()));
        let give_up = move |_: &_| _ = pending.upgrade().map(|it| it.abort(refusal));
        future.hold((over.subscribe(Interest::Watches, give_up), promise));
        if self.private_executor().and_then(Hosted::find).is_some() {
            let (actor, future) = (self.to_ref(), future.to_ref());
            self.schedule(Job::from_fn(move || {
                let call = actor.is_held_up_by_this_thread().then(|| future.claim_queued_call());
                call.into_iter()
                    .flatten()
                    .for_each(|it| actor.run_nested(it, Promise::again(&future)));
            }));
        }
        Ok(())
    }

    /// Runs `call` on this thread, which keeps the actor from running anything else.
    fn run_nested(&self, call: Task, promise: Promise) {
        let future = promise.future();
        let mut reply = Some(promise);
        let run = || {
            Frame::with_running(|it| it.run_for(reply.take(), future.as_deref(), || it.run(call)));
        };
        let is_hosted = self.private_executor().and_then(Hosted::find).is_some();
        if !is_hosted || self.is_on_this_stack() {
            let _hold = self.to_ref();
            Frame::enter_nested(self, run);
        } else if let Err(refusal) = self.run_here(run) {
            reply.inspect(|reply| _ = reply.settle(Err(refusal)));
        }
    }
}

/// Has the thread that is in `wait`, and so holds up `actor`, leave it to run the callback that
/// `future` keeps. False if it is no callback, or has begun. Hold the table's lock.
pub fn hand_over(future: &Ref<Future>, actor: &Ref<Actor>, wait: &Wait) -> bool {
    let may_run = || wait.waiter.is(actor) || actor.is_between_calls();
    if future.subject() != Subject::Callback || !may_run() {
        return false;
    }
    let Some(call) = future.claim_queued_call() else { return false };
    let (actor, future) = (actor.clone(), future.clone());
    wait.sleeper
        .interrupt_to_run(Box::new(move || actor.run_nested(call, Promise::again(&future))));
    true
}
