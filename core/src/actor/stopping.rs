//! A stop, from the refusal of new messages to the stop hook.
//!
//! 1. [`Actor::stop`] refuses new messages, hastens the flushes, and queues a *poll* behind them: a
//!    task that checks whether the stop can end.
//! 2. A poll that finds nothing queued and nothing suspended refuses replies, and calls the hook.
//! 3. Otherwise the first poll ends the waits for input, and starts the stop timeout.
//! 4. While calls are suspended, no poll is queued. A call that goes on, the end of a flush, the
//!    timeout or a kill queues the next.
//! 5. After the timeout a poll resumes the calls with `Closed`, unless a flush is under way. Once
//!    they have unwound, replies are refused.

use std::mem;
use std::time::Duration;

use super::Actor;
use super::cold::ColdState;
use super::delay::delay;
use super::running::ActorCall;
use super::turn::Turn;
use crate::base::{Error, Handle, Instant, Ref, Status, Task, error, warning};
use crate::exec::future::Subscription;
use crate::exec::{Future, Interest, Outcome, Promise};

/// How long a stop waits for suspended calls, unless the actor has a timeout of its own.
pub const DEFAULT_STOP_TIMEOUT: Duration = Duration::from_secs(3);
/// How many polls the replies that were on their way get, after the timeout.
const LATE_POLLS: u32 = 8;
/// Busy actors keep a virtual clock still, so this many polls at one time count as a timeout.
const POLLS_AT_ONE_TIME: u32 = 100_000;

/// How far a stop has come.
#[derive(Default)]
pub struct Stop {
    /// When the accepted messages had run, if anything was left then.
    began: Option<Instant>,
    /// Wakes the stop at its timeout. It holds nothing of the host's.
    alarm: Option<(Ref<Future>, Subscription)>,
    /// Set while no poll is queued.
    is_waiting: bool,
    late_polls: u32,
    /// The time of the latest poll, and how many were taken then.
    polls_at: (Instant, u32),
    /// Whether a blocking `receive` has failed because of it.
    pub has_ended_receive: bool,
    /// The flushes that go on as suspended calls.
    pub flushes: usize,
    /// What the stop's future is to fail with.
    pub failure: Option<Error>,
}

impl ColdState {
    /// Whether a stop has ended the waits for input.
    pub(super) fn has_ended_input(&self) -> bool {
        self.ending.peek().is_some_and(|ending| ending.stop.began.is_some())
    }

    pub(super) fn is_flushing(&self) -> bool {
        self.ending.peek().is_some_and(|ending| ending.stop.flushes > 0)
    }

    fn has_suspended_calls(&self) -> bool {
        self.suspensions.peek().is_some_and(|it| it.len() > 0)
    }
}

impl Actor {
    /// Refuses new messages, finishes the accepted ones, and then calls the stop hook. The caller
    /// holds a reference.
    pub(crate) fn stop(&self) {
        if !self.word().begin_closing() {
            return;
        }
        self.life.take_stop_on_release();
        self.close_bounds();
        self.unmute();
        self.end_timers();
        self.wake_receivers();
        self.post_stop_poll(&mut self.cold());
    }

    pub(super) fn stop_timeout(&self) -> Duration {
        self.side.get().and_then(|side| side.stop_timeout).unwrap_or(DEFAULT_STOP_TIMEOUT)
    }

    #[inline(never)]
    fn post_stop_poll(&self, cold: &mut ColdState) {
        /// A poll that panics queues no next one, so the stop has to end with it.
        struct CloseOnPanic<'a>(&'a Actor);
        impl Drop for CloseOnPanic<'_> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    self.0.word().close();
                }
            }
        }
        let poll = |turn: &Turn| {
            let _guard = CloseOnPanic(turn);
            turn.poll_stop();
        };
        self.post_bookkeeping(cold, Task::from_fn(move || Turn::with_current(poll)));
    }

    /// Has a stop that waits look again.
    #[inline]
    pub(super) fn wake_stop(&self, cold: &mut ColdState) {
        if cold.ending.peek_mut().is_some_and(|it| mem::take(&mut it.stop.is_waiting)) {
            self.post_stop_poll(cold);
        }
    }

    fn awaits_flush(&self, cold: &ColdState) -> bool {
        cold.is_flushing() && !self.is_discarding()
    }

    fn is_stop_overdue(&self, cold: &mut ColdState, now: Instant) -> bool {
        if self.is_discarding() || cold.is_flushing() {
            return self.is_discarding();
        }
        let timeout = match self.stop_timeout() {
            // No timeout lets replies alone put the stop off for ever.
            Duration::MAX if !cold.has_suspended_calls() => DEFAULT_STOP_TIMEOUT,
            timeout => timeout,
        };
        let Stop { began, alarm, polls_at, .. } = &mut cold.ending.get().stop;
        *polls_at = (now, if polls_at.0 == now { polls_at.1.saturating_add(1) } else { 0 });
        began.is_some_and(|began| began + timeout <= now)
            || alarm.as_ref().is_some_and(|(alarm, _)| alarm.is_ready())
            || (polls_at.1 > POLLS_AT_ONE_TIME && self.is_deterministic())
    }

    fn set_stop_alarm(&self) {
        let timeout = self.stop_timeout();
        if timeout.is_zero() || timeout == Duration::MAX || self.is_discarding() {
            return;
        }
        let (alarm, actor) =
            (delay(timeout).unwrap_or_else(|error| Future::settled(Err(error))), self.downgrade());
        let wake = move |_: &_| _ = actor.upgrade().inspect(|it| it.wake_stop(&mut it.cold()));
        let subscription = alarm.subscribe(Interest::Reads, wake);
        self.cold().ending.get().stop.alarm = Some((alarm, subscription));
    }

    /// Logs that `count` calls were cut off, and has the stop's future fail. `is_early` says that an
    /// ending has given up, which it may do before the stop timeout.
    pub(super) fn note_cut_off(&self, count: usize, is_early: bool) {
        if count > 0 && !self.is_discarding() {
            let when = match is_early {
                true => "when the shutdown's timeout or the exit grace ran out".into(),
                false => format!("after its stop timeout of {:?}", self.stop_timeout()),
            };
            let error = error!(Timeout, "{self} cut off {count} suspended call(s) {when}");
            warning!("{error}");
            self.fail_stop(&error);
        }
    }

    /// Only the first failure is kept.
    fn fail_stop(&self, error: &Error) {
        self.cold().ending.get().stop.failure.get_or_insert_with(|| error.clone());
    }

    /// Runs `flush` in the running turn, and gives its outcome. It may go on as a suspended call,
    /// which a stop then awaits. A failure goes to the failure hook, and fails a stop that has begun.
    pub(crate) fn run_flush(&self, flush: impl FnOnce()) -> Ref<Future> {
        let flushed = self.run_for_stop(flush);
        if !flushed.is_ready() {
            self.cold().ending.get().stop.flushes += 1;
            let actor = self.downgrade();
            flushed.on_settled(Interest::Watches, move |_| {
                let Some(actor) = actor.upgrade() else { return };
                let mut cold = actor.cold();
                cold.ending.get().stop.flushes -= 1;
                actor.wake_stop(&mut cold);
            });
        }
        flushed
    }

    /// Runs a flush or the stop hook with a future of our own, to learn how it ends.
    fn run_for_stop(&self, call: impl FnOnce()) -> Ref<Future> {
        let (promise, outcome) = Promise::quiet();
        ActorCall::with_running(|cx| {
            cx.reply.set(Some(promise));
            call();
            cx.answer_nil();
        });
        match outcome.read() {
            Some(Ok(_)) => {}
            Some(Err(error)) => {
                self.fail_stop_if_stopping(&error);
                self.report_failure(&error);
            }
            None => {
                let actor = self.downgrade();
                outcome.on_settled(Interest::Reads, move |outcome| {
                    if let Some((error, actor)) = failure(outcome).zip(actor.upgrade()) {
                        actor.fail_stop_if_stopping(error);
                        actor.fail_late(error, true);
                    }
                });
            }
        }
        outcome
    }

    fn fail_stop_if_stopping(&self, error: &Error) {
        if self.is_closing() {
            self.fail_stop(error);
        }
    }

    /// Has the exit, after the stop hook, wait for `future`, whose failure is then the stop's.
    pub(super) fn defer_exit(&self, future: &Future) -> error::Result {
        let actor = self.downgrade();
        future.on_settled(Interest::Reads, move |outcome| {
            failure(outcome).zip(actor.upgrade()).inspect(|(error, actor)| actor.fail_stop(error));
        });
        // One of our own, so that a kill cancels nothing of the host's.
        let deferral = crate::exec::future::when_any(&[future])?;
        self.cold().ending.get().deferrals.push(deferral);
        Ok(())
    }
}

impl Turn {
    fn poll_stop(&self) {
        let mut cold = self.cold();
        let up_to_this_one = u64::from(self.progress.finished()) + 1;
        let is_held_up = cold.has_suspended_calls() || self.awaits_flush(&cold);
        if is_held_up || !self.word().finish_closing(up_to_this_one) {
            drop(cold);
            return self.poll_unfinished();
        }
        self.begin_event(&mut cold);
        let ending = cold.ending.get();
        let (dropped, alarm) = (mem::take(&mut ending.dead_letters), ending.stop.alarm.take());
        drop((cold, alarm));

        if dropped > 0 && self.logs_dead_letters() {
            warning!("dead letters: {} ended with {dropped} message(s) that never ran", **self);
        }
        if !self.is_abandoned() && self.on_stop.is_set() {
            self.run_for_stop(|| self.on_stop.call(&self.context));
        }
        self.announce_exit_when_due();
        self.finish_task();
    }

    /// A poll that has found something left.
    fn poll_unfinished(&self) {
        let now = self.executor().now();
        if !self.cold().has_ended_input() {
            self.cold().ending.get().stop.began = Some(now);
            self.end_waits_for_input();
            self.set_stop_alarm();
        }
        let is_overdue = self.is_stop_overdue(&mut self.cold(), now);
        if is_overdue {
            self.end_suspensions();
        }

        let mut cold = self.cold();
        let is_held_up = cold.has_suspended_calls() || self.awaits_flush(&cold);
        // What would have woken the stop may have come while this poll ran.
        let became_overdue = !is_overdue && self.is_stop_overdue(&mut cold, now);
        let stop = &mut cold.ending.get().stop;
        if is_held_up && !became_overdue {
            stop.is_waiting = true;
        } else {
            stop.late_polls = stop.late_polls.saturating_add(is_overdue.into());
            if stop.late_polls > LATE_POLLS {
                self.word().close();
            }
            self.post_stop_poll(&mut cold);
        }
        self.skip_bookkeeping(&mut cold);
    }
}

fn failure(outcome: &Outcome) -> Option<&Error> {
    outcome.as_ref().err().filter(|error| error.status() != Status::Cancelled)
}
