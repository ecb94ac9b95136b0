//! A callback: a call that an actor takes even while it is blocked on the caller.
//!
//! It waits in the mailbox like a reply. If its actor cannot get there until the caller goes on, it
//! runs on the actor's own thread instead, inside the call that is held up. So the actor's code never
//! runs on two threads, even if its wait times out meanwhile.

use std::collections::HashSet;
use std::ptr;
use std::time::Duration;

use super::graph::Node;
use super::{Wait, owner_of, table};
use crate::actor::running::ActorCall;
use crate::actor::{Actor, DEFAULT_STOP_TIMEOUT, Delivery, delay};
use crate::base::task::Closure;
use crate::base::{Handle, Instant, Ref, Result, Status, Task, error, runtime, warning};
use crate::exec::future::when_any;
use crate::exec::{Affinity, Future, Interest, Job, Promise, Subject};
use crate::hosted::Hosted;

/// A stop hook may be waiting for the caller in a way that we cannot see.
const HOOK_PATIENCE: Duration = DEFAULT_STOP_TIMEOUT;

const FIRST_LOOK: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const LOGGED_AFTER: Duration = Duration::from_secs(5);

impl Actor {
    /// Asks for `closure` to be run as a callback. The future may be ready at once. The caller
    /// holds a reference of its own, since the callback may release every other.
    pub fn call_back(&self, closure: Closure) -> Result<Ref<Future>> {
        let call = Task::from_fn(move || {
            ActorCall::with_running(|cx| {
                runtime::confining_children(|| closure.call(cx.actor.context_pointer()));
                cx.dispose(closure, drop);
            });
        });
        let (promise, future) = Promise::new();
        future.set_subject(Subject::Callback);
        if self.is_held_up_by_this_thread() {
            future.claim_call();
            self.run_nested(call, promise);
            return Ok(future);
        }
        let admitted = self.admit(self.word().state(), Delivery::Reply);
        match admitted.and_then(|_| self.count_message(Delivery::Reply, false)) {
            Ok(counted) => counted.ask_for(promise, future.clone(), call),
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
        let is_in_section = || self.is_diverted() && self.cold().section.peek().is_some();
        let is_open = !self.is_discarding() && !self.word().state().is_closed();
        self.is_started() && (is_open || self.is_in_stop_hook()) && !is_in_section()
    }

    fn is_in_stop_hook(&self) -> bool {
        self.word().state().is_closed() && !self.has_exited()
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
            actor.clone().executor().schedule(Job::from_fn(move || {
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
            ActorCall::with_running(|it| {
                it.run_for(reply.take(), future.as_deref(), || it.run(call));
            });
        };
        let is_hosted = self.private_executor().and_then(Hosted::find).is_some();
        if !is_hosted || self.is_on_this_stack() {
            ActorCall::enter_directly(self, run);
        } else if let Err(refusal) = self.run_here(run) {
            reply.inspect(|reply| _ = reply.settle(Err(refusal)));
        }
    }
}

/// Has the thread that is in `wait`, and so holds up `actor`, leave it to run the callback that
/// `future` keeps. False if it is no callback, or has begun. Keep `wait` frozen.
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

/// Sleeps until `deadline` for the callback of `future`, and looks after it now and then.
///
/// An owner that waits for the first of several futures is in no cycle, since another may come
/// first. But if one of them needs the callback, the owner is blocked on its caller all the same.
pub fn watch_over(
    future: &Future,
    deadline: Instant,
    sleep_until: impl Fn(Instant) -> Result,
) -> Result {
    let (mut pause, mut logs_at) = (FIRST_LOOK, Instant::after(LOGGED_AFTER));
    loop {
        let look_at = Instant::after(pause);
        match sleep_until(look_at.min(deadline)) {
            Err(error) if error.status() == Status::Timeout && look_at < deadline => {}
            slept => return slept,
        }
        pause = LONGEST_PAUSE.min(pause * 2);
        let Some(owner) = owner_of(future).filter(|_| future.is_queued()) else { continue };
        let wait = owner.bottleneck().live_wait();
        if let Some(wait) = wait.as_ref().filter(|wait| may_need(&wait.future, future)) {
            let future = future.to_ref();
            if let Some(_frozen) = table::freeze(&[wait]) {
                hand_over(&future, &owner, wait);
            }
        } else if logs_at.has_passed() {
            logs_at = Instant::NEVER;
            let activity =
                wait.map_or("busy".into(), |it| format!("waiting for {}", it.future.describe()));
            warning!(
                "a callback has waited {LOGGED_AFTER:?} for {}, which is {activity}. If that needs \
                 the callback's caller to go on, neither ever will",
                *owner
            );
        }
    }
}

fn may_need(awaited: &Future, callback: &Future) -> bool {
    // The nodes are kept, so that no address is reused.
    let (mut found, mut seen, mut next) = (vec![Node::Future(awaited.to_ref())], HashSet::new(), 0);
    while let Some(node) = found.get(next) {
        let mut more = node.edges(usize::MAX, true).unwrap_or_default();
        if let Node::Future(future) = node {
            if ptr::eq(&**future, callback) {
                return true;
            }
            more.extend(future.sources_up_to(usize::MAX).into_iter().flatten().map(Node::Future));
        }
        found.extend(more.into_iter().filter(|node| seen.insert(node.id())));
        next += 1;
    }
    false
}
