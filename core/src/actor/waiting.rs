//! Blocking on a future, in or outside an actor.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::frame::Frame;
use super::state::AfterTurn;
use super::{Actor, construction, deadlock, outside, turn};
use crate::base::clock::Instant;
use crate::base::error::{Result, Status};
use crate::base::handle::{Handle, Ref};
use crate::base::task::{Flag, Task};
use crate::base::tsan;
use crate::base::value::Value;
use crate::exec::executor::Affinity;
use crate::exec::future::{Future, Promise, Subject};
use crate::exec::stage;
use crate::exec::wait::{self, Errand, Sleeper};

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
    // The driver of a simulation may wait for a real actor, or for another simulation's.
    let owner = || future.owner()?.upgrade_to::<Actor>().filter(|_| !stage::is_player());
    match stage::current().and_then(|_| owner()) {
        Some(owner) => {
            let home =
                owner.private_executor().filter(|_| owner.is_simulated()).map(Handle::to_ref);
            drop(owner);
            wait::within(home, || block(purpose, future, timeout))
        }
        None => block(purpose, future, timeout),
    }
}

fn block(purpose: Purpose, future: &Future, timeout: Duration) -> Result {
    let deadline = wait::deadline(timeout);
    construction::start_those_needed_by(future);
    loop {
        let mut errand = None;
        let result = block_once(purpose, future, deadline, &mut errand);
        // Out here, the thread is in no table and may run host code, which may wait in turn.
        match errand {
            Some(errand) => errand(),
            None => return result,
        }
    }
}

fn block_once(
    purpose: Purpose,
    future: &Future,
    deadline: Instant,
    errand: &mut Option<Errand>,
) -> Result {
    let is_checked = deadlock::check_thread(future, false)?;
    Frame::with_current(|frame| {
        wait::announce(future, frame.is_none() && deadline == Instant::NEVER)?;
        if future.is_ready() {
            return Ok(());
        }
        // A shutdown counts a resting thread once for each actor, so a nested call must not rest.
        let rests = |it: &Frame<'_>| {
            it.outer.is_none() && (purpose == Purpose::Idle || it.lets_others_in())
        };
        let sleeper = Sleeper::new(Some(future), frame.is_some_and(rests));
        let sleep_until = |deadline| wait::sleep_on(future, deadline, &sleeper);
        let sleep = || {
            if future.subject() == Subject::Callback && stage::current().is_none() {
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
        let link = outside::link_task_to(future);
        let entry = deadlock::enter_thread(frame, future, &sleeper);
        let announced = wait::announce_sleep(future, &sleeper);
        if frame.is_none() && link.is_none() && entry.is_none() {
            return announced.and_then(|()| wait::blocking(sleep));
        }
        let result = announced.and_then(|()| wait_in(frame, future, &sleeper, &sleep));
        // Errands come only while it is in the table.
        drop(entry);
        *errand = sleeper.take_errand();
        result
    })
}

/// Blocks, as a wait of the call in `frame` and of each call that it runs inside.
fn wait_in(
    frame: Option<&Frame<'_>>,
    future: &Future,
    sleeper: &Arc<Sleeper>,
    sleep: &dyn Fn() -> Result,
) -> Result {
    let Some(frame @ &Frame { actor, outer, .. }) = frame else {
        return deadlock::check_wait(future, sleeper).and_then(|()| wait::blocking(sleep));
    };
    let id = actor.add_sleeper(sleeper)?;
    let result = if frame.lets_others_in() {
        let _link = Link::new(&frame.reply, future);
        wait_in(outer, future, sleeper, &|| actor.without_turn(sleep))
    } else if frame.chain().any(|it| std::ptr::eq(it.actor, actor) && it.lets_others_in()) {
        // A callback, inside a call of its own actor that gives up the turn for both.
        let _link = Link::new(&frame.reply, future);
        wait_in(outer, future, sleeper, sleep)
    } else {
        let _entry = deadlock::enter(actor, future, sleeper);
        wait_in(outer, future, sleeper, sleep)
    };
    actor.remove_sleeper(id);
    // A call that was killed must not go on as if nothing had happened.
    sleeper.interruption().filter(|_| actor.is_discarding()).map_or(result, Err)
}

/// While this lives, the deadlock check knows that a call's future needs another.
pub(super) struct Link(Ref<Future>);

impl Link {
    /// `None` if the call has no future.
    pub fn new(reply: &Cell<Option<Promise>>, needed: &Future) -> Option<Self> {
        let promise = reply.take()?;
        // After a fork the call is still set, but its future is the parent's.
        let is_ours = promise.weak_future().header().downcast::<Future>().is_some();
        let future = is_ours.then(|| promise.future()).flatten();
        reply.set(Some(promise));
        future.inspect(|future| _ = future.set_needs(&[needed])).map(Self)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.0.set_needs(&[]);
    }
}

impl Frame<'_> {
    pub(super) fn lets_others_in(&self) -> bool {
        let actor = self.actor;
        actor.is_reentrant()
            && !actor.is_exclusive()
            // A call that is no message has no turn to give up.
            && self.is_message
            && !actor.word().snapshot().is_closed()
            // Others need a thread to run on.
            && actor.executor().affinity() == Affinity::AnyThread
    }
}

impl Actor {
    /// Blocks until every message that was queued before this call has run. Timers that are not
    /// yet due, and calls that have suspended, are left out.
    pub fn wait_till_caught_up(&self) -> Result {
        // Again after the diversion, which ends as the last stashed message starts.
        let is_empty = || self.word().snapshot().messages() == 0;
        if is_empty() && !self.is_diverted() && is_empty() {
            tsan::acquire(&self.progress);
            return Ok(());
        }
        let (promise, caught_up) = Promise::private();
        caught_up.set_subject(Subject::CatchUp);
        // After the turn, so that the waiter finds the actor idle and no longer held by it.
        let marker = Task::from_fn(move || _ = promise.settle(Ok(Value::default())));
        self.post_bookkeeping(&mut self.agenda(), marker.with(Flag::AfterTurn));
        caught_up.set_owner(Some(self.header().downgrade()));
        wait(&caught_up, Duration::MAX)
    }

    /// Ends the turn with the running call suspended, runs `sleep`, and gets a turn back.
    fn without_turn(&self, sleep: impl FnOnce() -> Result) -> Result {
        let _hold = self.to_ref();
        let mut agenda = self.agenda();
        agenda.correction += 1;
        self.progress.advance();
        if self.progress.end_turn(self.word()) == AfterTurn::RunAgain {
            // SAFETY: the turn is still ours, and we give it up.
            self.schedule(unsafe { turn::into_job(self) });
        }
        drop(agenda);

        let result = Frame::leave(sleep);

        // The call is a message again, and the running one once a turn reaches it.
        let mut agenda = self.agenda();
        agenda.correction -= 1;
        let before = self.word().add_message();
        // A section that has suspended leaves the turn free, and still keeps this call out.
        if before.messages() == 0 && !agenda.is_exclusive() {
            self.progress.begin_turn();
            return result;
        }
        let sleeper = Sleeper::new(None, false);
        let waker = sleeper.clone();
        let hand_over = Task::from_fn(move || waker.wake());
        self.deliver(hand_over.with(Flag::Bookkeeping).with(Flag::TakesTurn), before);
        drop(agenda);
        sleeper.sleep();
        tsan::acquire(&self.progress);
        result
    }
}
