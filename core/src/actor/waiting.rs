//! Blocking on a future, in or outside an actor.

use std::sync::Arc;
use std::time::Duration;

use super::frame::Frame;
use super::state::AfterTurn;
use super::{Actor, deadlock, outside, turn};
use crate::clock::Instant;
use crate::error::Result;
use crate::executor::Affinity;
use crate::future::{Future, Promise, Subject};
use crate::handle::Handle;
use crate::races;
use crate::stage;
use crate::sync::Ordering;
use crate::task::{Flag, Task};
use crate::value::Value;
use crate::wait::{self, Sleeper};

/// Blocks until `future` is ready. An error is about the wait, and leaves the future as it is.
pub fn wait(future: &Future, timeout: Duration) -> Result {
    wait_as(Purpose::Work, future, timeout)
}

/// Whether a shutdown must let a wait finish.
#[derive(PartialEq, Eq)]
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
    deadlock::check_thread(future)?;
    Frame::with_current(|frame| {
        wait::announce(future, frame.is_none() && deadline == Instant::NEVER)?;
        if future.is_ready() {
            return Ok(());
        }
        let _link = outside::link_task_to(future);
        // A shutdown counts a resting thread once for each actor, so a nested call must not rest.
        let rests = |it: &Frame<'_>| {
            it.outer.is_none() && (purpose == Purpose::Idle || it.lets_others_in())
        };
        let sleeper = Sleeper::new(Some(future), frame.is_some_and(rests));
        let sleep = || wait::sleep_on(future, deadline, &sleeper);
        let _entry = deadlock::enter_thread(frame, future, &sleeper)?;
        wait_in(frame, future, &sleeper, &sleep)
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
        return wait::blocking(sleep);
    };
    let id = actor.add_sleeper(sleeper)?;
    let result = if frame.lets_others_in() {
        wait_in(outer, future, sleeper, &|| actor.without_turn(sleep))
    } else {
        sleeper.keeps_turn.store(true, Ordering::Relaxed);
        let entry = deadlock::enter(actor, future, sleeper);
        entry.and_then(|_entry| wait_in(outer, future, sleeper, sleep))
    };
    actor.remove_sleeper(id);
    // A call that was killed must not go on as if nothing had happened.
    sleeper.interruption().filter(|_| actor.is_discarding()).map_or(result, Err)
}

impl Frame<'_> {
    fn lets_others_in(&self) -> bool {
        let actor = self.actor;
        actor.is_reentrant
            && self.exclusive_depth.get() == 0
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
        if self.word().snapshot().messages() == 0 {
            races::acquire(&self.progress);
            return Ok(());
        }
        let (promise, caught_up) = Promise::private();
        caught_up.set_subject(Subject::CatchUp);
        // After the turn, so that the waiter finds the actor idle and no longer held by it.
        let marker = Task::from_fn(move || _ = promise.settle(Ok(Value::default())));
        self.post_bookkeeping(&mut self.agenda(), marker.with(Flag::AfterTurn));
        self.wait_for(&caught_up)
    }

    /// Blocks on a future that only this actor's turns can settle.
    pub(super) fn wait_for(&self, future: &Future) -> Result {
        future.set_owner(Some(self.header().downgrade()));
        wait(future, Duration::MAX)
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
        if self.word().add_message().messages() == 0 {
            self.progress.begin_turn();
            return result;
        }
        let sleeper = Sleeper::new(None, false);
        let waker = sleeper.clone();
        let hand_over = Task::from_fn(move || waker.wake());
        self.mailbox.push(hand_over.with(Flag::Bookkeeping).with(Flag::TakesTurn));
        drop(agenda);
        sleeper.sleep();
        races::acquire(&self.progress);
        result
    }
}
