//! Blocking on a future, in or outside an actor.

use std::sync::Arc;
use std::time::Duration;

use super::running::ActorCall;
use super::send::Counted;
use super::turn::Turn;
use super::{Actor, construction, deadlock, send_all};
use crate::base::{Flag, Handle, Instant, Ref, Result, Status, Task, Value, tsan};
use crate::exec::call::{CallContext, task_depends_on};
use crate::exec::wait::{self, NestedCall};
use crate::exec::{Affinity, Future, Promise, Sleeper, Subject, current};

/// A wait for very many futures looks at them all only once it has lasted this long.
const CHECK_ALL_AFTER: Duration = Duration::from_secs(1);

/// Blocks until `future` is ready. An error is about the wait, and leaves the future as it is.
pub fn wait(future: &Future, timeout: Duration) -> Result {
    wait_as(Purpose::Work, future, timeout)
}

/// Whether a shutdown must let a wait finish.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Work,
    /// A stop ends it.
    Idle,
}

pub(super) fn wait_as(purpose: Purpose, future: &Future, timeout: Duration) -> Result {
    if future.is_ready() {
        return Ok(());
    } else if timeout.is_zero() {
        return Err(wait::timed_out());
    }
    // A thread that has entered one executor may wait for an actor of another, and by that one's clock.
    match current::may_switch().then(|| future.owner()?.upgrade_to::<Actor>()).flatten() {
        Some(owner) => {
            let executor =
                owner.private_executor().filter(|it| it.is_deterministic()).map(Handle::to_ref);
            drop(owner);
            wait::within(executor, || block(purpose, future, timeout))
        }
        None => block(purpose, future, timeout),
    }
}

fn block(purpose: Purpose, future: &Future, timeout: Duration) -> Result {
    let deadline = wait::deadline(timeout);
    construction::start_those_needed_by(future);
    // The answer may need the room that a batch of this thread's has taken.
    send_all::queue_chunks();
    loop {
        let mut nested_call = None;
        let result = block_once(purpose, future, deadline, &mut nested_call);
        // Out here, the thread is in no table and may run host code, which may wait in turn.
        match nested_call {
            Some(nested_call) => nested_call(),
            None => return result,
        }
    }
}

fn block_once(
    purpose: Purpose,
    future: &Future,
    deadline: Instant,
    nested_call: &mut Option<NestedCall>,
) -> Result {
    let is_checked = deadlock::check_thread(future, false)?;
    ActorCall::with_current(|cx| {
        wait::announce(future, cx.is_none() && deadline == Instant::NEVER)?;
        if future.is_ready() {
            return Ok(());
        }
        // A shutdown counts a resting thread once for each actor, so a nested call must not rest.
        let rests = |it: ActorCall<'_>| {
            it.outer().is_none() && (purpose == Purpose::Idle || it.lets_others_in())
        };
        let sleeper = Sleeper::new(Some(future), cx.is_some_and(rests));
        let sleep_until = |deadline| wait::sleep_on(future, deadline, &sleeper);
        let sleep = || {
            if future.subject() == Subject::Callback && !current::is_deterministic() {
                return deadlock::watch_over(future, deadline, sleep_until);
            }
            let check_at = if is_checked { deadline } else { Instant::after(CHECK_ALL_AFTER) };
            match sleep_until(check_at.min(deadline)) {
                Err(error) if error.status() == Status::Timeout && check_at < deadline => {
                    deadlock::check_thread(future, true).and_then(|_| sleep_until(deadline))
                }
                slept => slept,
            }
        };
        let dependency = task_depends_on(future);
        let entry = deadlock::enter_thread(cx, future, &sleeper);
        let announced = wait::announce_sleep(future, &sleeper);
        if cx.is_none() && dependency.is_none() && entry.is_none() {
            return announced.and_then(|()| wait::blocking(sleep));
        }
        let result = announced.and_then(|()| wait_in(cx, future, &sleeper, &sleep));
        // Nested calls come only while it is in the table.
        drop(entry);
        *nested_call = sleeper.take_nested_call();
        result
    })
}

/// Blocks, as a wait of the call in `cx` and of each call that it runs inside.
fn wait_in(
    cx: Option<ActorCall<'_>>,
    future: &Future,
    sleeper: &Arc<Sleeper>,
    sleep: &dyn Fn() -> Result,
) -> Result {
    let Some(cx @ ActorCall { actor, .. }) = cx else {
        return deadlock::check_wait(future, sleeper).and_then(|()| wait::blocking(sleep));
    };
    let outer = cx.outer();
    let id = actor.add_sleeper(sleeper)?;
    let result = if cx.lets_others_in() {
        let _dependency = cx.depend_on(future);
        wait_in(outer, future, sleeper, &|| cx.without_turn(sleep))
    } else if cx.chain().any(|it| std::ptr::eq(it.actor, actor) && it.lets_others_in()) {
        // A callback, inside a call of its own actor that gives up the turn for both.
        let _dependency = cx.depend_on(future);
        wait_in(outer, future, sleeper, sleep)
    } else {
        let _entry = deadlock::enter(actor, future, sleeper);
        wait_in(outer, future, sleeper, sleep)
    };
    actor.remove_sleeper(id);
    // A call that was killed must not go on as if nothing had happened.
    sleeper.interruption().filter(|_| actor.is_discarding()).map_or(result, Err)
}

impl ActorCall<'_> {
    pub(super) fn lets_others_in(self) -> bool {
        let actor = self.actor;
        actor.is_reentrant()
            && !actor.is_exclusive()
            // A call that is no message has no turn to give up.
            && self.turn().is_some()
            && !actor.word().state().is_closed()
            // Others need a thread to run on.
            && actor.executor().affinity() == Affinity::AnyThread
    }
}

impl Actor {
    /// Blocks until every message that was queued before this call has run. Timers that are not
    /// yet due, and calls that have suspended, are left out.
    pub fn wait_till_caught_up(&self) -> Result {
        self.caught_up().map_or(Ok(()), |caught_up| wait(&caught_up, Duration::MAX))
    }

    /// A future for that. `None` if it has none queued.
    pub(crate) fn caught_up(&self) -> Option<Ref<Future>> {
        // Again after the diversion, which ends as the last stashed message starts.
        let is_empty = || self.word().state().messages() == 0;
        if is_empty() && !self.is_diverted() && is_empty() {
            tsan::acquire(&self.progress);
            return None;
        }
        let (promise, caught_up) = Promise::private();
        caught_up.set_subject(Subject::CatchUp);
        // After the turn, so that the waiter finds the actor idle and no longer held by it.
        let marker = Task::from_fn(move || _ = promise.settle(Ok(Value::default())));
        self.post_bookkeeping(&mut self.cold(), marker.with(Flag::AfterTurn));
        caught_up.set_owner(Some(self.header().downgrade()));
        Some(caught_up)
    }
}

impl ActorCall<'_> {
    /// Ends the turn with this call suspended, runs `sleep`, and gets a turn back.
    fn without_turn(self, sleep: impl FnOnce() -> Result) -> Result {
        let actor = self.actor.to_ref();
        let lent = self.turn().expect("only a message lets others in");
        // SAFETY: the calls on this stack cannot use theirs until this returns, and it then has a
        // turn again. `sleep` is run outside them.
        let turn = unsafe { Turn::claim(lent.pointer()) };
        let mut cold = actor.cold();
        cold.correction += 1;
        turn.finish_task();
        turn.end().into_iter().for_each(Turn::schedule);
        drop(cold);

        // Even if `sleep` panics, since the calls that unwind count on the turn.
        scopeguard::defer!(actor.regain_turn());
        CallContext::leave_actors(sleep)
    }
}

impl Actor {
    /// Makes the suspended call a message again, and blocks until a turn reaches it.
    fn regain_turn(&self) {
        let mut cold = self.cold();
        cold.correction -= 1;
        let counted = Counted::new(self);
        // A section that has suspended leaves the turn free, and still keeps this call out.
        if counted.has_turn() && !cold.is_exclusive() {
            return self.progress.begin_turn();
        }
        let sleeper = Sleeper::new(None, false);
        let waker = sleeper.clone();
        let hand_over = Task::from_fn(move || waker.wake());
        counted.deliver(hand_over.with(Flag::Bookkeeping).with(Flag::TakesTurn));
        drop(cold);
        sleeper.sleep();
        tsan::acquire(&self.progress);
    }
}
