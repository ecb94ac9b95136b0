//! An actor as the owner of [timers](crate::exec::timer).
//!
//! A call stays in the cold state until it starts, and the alarm and the mailbox carry only its id.
//! So a cancel works at any point before that, and frees the call at once.
//!
//! A stop or a shutdown first has `set_timer` refuse new timers, and then calls `end_timers`. Both
//! take the cold state's lock, so each timer is either refused or found.

use std::ffi::CStr;
use std::time::Duration;

use slotmap::{Key, KeyData};

use super::cold::{ColdState, Postponed};
use super::running::ActorCall;
use super::turn::Turn;
use super::{Actor, Delivery};
use crate::base::trace::{Site, cause};
use crate::base::{Flag, Handle, Header, Instant, Lent, Phase, Result, Task, error, warning};
use crate::exec::executor::TimerBody;
use crate::exec::timer::{Schedule, TimedCall, TimerKey};
use crate::exec::{Alarm, AlarmId, progress};

pub use crate::exec::timer::TimerId;

/// An actor's timers.
#[allow(dead_code, reason = "the cold state is to name it")]
pub type Timers = slotmap::SlotMap<TimerId, TimerEntry>;

pub struct TimerEntry {
    call: TimedCall,
    /// `None` once the id is in the mailbox. An alarm that rings after that finds nothing to do.
    alarm: Option<AlarmId>,
    at_stop: AtStop,
    _hold: Postponed,
}

/// What becomes of a delayed call when its actor stops.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AtStop {
    Drop,
    RunNow,
}

impl Lent<'_, Actor> {
    /// Runs a reserved message later: once, or until it is cancelled or the actor stops.
    pub fn commit_timer(self, mut call: Task, schedule: Schedule) -> Result<TimerBody> {
        let owner = self.header().downgrade();
        if call.take(Flag::HoldsPermit) {
            self.release_permit();
        }
        let delivery = Delivery::of(&call);
        let set = self.set_timer(call, schedule, AtStop::Drop);
        let id = set.map_err(|error| delivery.report("a timer", error))?;
        Ok(TimerBody { owner, key: TimerKey::Id(id), cancel })
    }

    /// On failure `call` is dropped, after the lock. A timer cannot start or end before the unlock, so
    /// the actor lives until then.
    fn set_timer(self, call: Task, schedule: Schedule, at_stop: AtStop) -> Result<TimerId> {
        let (call, due) = (cause::label(call, &*self), self.executor().now() + schedule.delay());
        let call = TimedCall::new(call, schedule, due, format_args!("a timer of {}", *self))?;
        let is_hurried = at_stop == AtStop::RunNow && progress::is_finishing();
        let mut cold = self.cold();
        // Read under the lock: `end_timers` comes after the change, and finds what missed it.
        let state = self.word().state();
        let is_ending = state.is_closing() || Phase::Draining.is_reached();
        if state.is_closed() || (state.is_closing() && at_stop == AtStop::Drop) {
            drop(cold);
            return Err(self.stopped());
        } else if is_ending && at_stop == AtStop::Drop {
            return Err(error!(Closed, "the runtime is shutting down, and sets no more timers"));
        }
        cold.correction += i64::from(!call.repeats());
        let entry = TimerEntry { call, alarm: None, at_stop, _hold: Postponed::new(&self) };
        let id = cold.timers.get().insert(entry);
        if schedule.delay().is_zero() || is_ending || is_hurried {
            self.post_timer(&mut cold, id);
        } else {
            self.set_alarm(&mut cold, id, due);
        }
        Ok(id)
    }
}

impl Actor {
    /// Like `commit_timer`, for a call of our own, which traces show as `name`.
    pub(crate) fn call_later(
        &self,
        name: &CStr,
        schedule: Schedule,
        run: impl Fn(&Self) + Send + 'static,
    ) -> Result<TimerBody> {
        let admitted = self.admit(self.word().state(), Delivery::Reply);
        admitted.map_err(|error| Delivery::Reply.report("a timer", error))?;
        Site::suggest(|| name.to_string_lossy().into());
        // Only a wrapper can run more than once.
        let call =
            Task::from_fn(|| ()).wrapped(move |_, _| ActorCall::with_running(|cx| run(cx.actor)));
        Lent::new(self).commit_timer(call, schedule)
    }

    /// Runs `action` as a message after `delay`, or at once if the actor stops or the runtime drains.
    pub(crate) fn run_after(
        &self,
        delay: Duration,
        action: impl FnOnce() + Send + 'static,
    ) -> Result<TimerId> {
        Lent::new(self).set_timer(Task::from_fn(action), Schedule::After(delay), AtStop::RunNow)
    }

    fn set_alarm(&self, cold: &mut ColdState, id: TimerId, due: Instant) {
        let alarm = Alarm { target: self.header().downgrade(), token: id.data().as_ffi(), ring };
        let (entry, executor) = (&mut cold.timers.get()[id], self.executor());
        entry.alarm = Some(match entry.call.repeats() {
            true => executor.set_interval_alarm(due, alarm),
            false => executor.set_alarm(due, alarm),
        });
    }

    fn post_timer(&self, cold: &mut ColdState, id: TimerId) {
        let run = Task::from_fn(move || ActorCall::with_turn(|turn, cx| turn.run_timer(cx, id)));
        self.post_bookkeeping(cold, progress::attach(run));
    }

    /// Makes a timer due now. The caller holds a reference, so no host code runs.
    pub(crate) fn hasten_timer(&self, id: TimerId) {
        self.hasten(&mut self.cold(), id);
    }

    /// Makes the timers due that a stop would not drop. The caller holds a reference.
    pub(crate) fn hasten_flushes(&self) {
        let Some(side) = self.side.get() else { return };
        let mut cold = side.cold.lock();
        let timers = cold.timers.peek().into_iter().flatten();
        let flushes = timers.filter(|(_, it)| it.at_stop == AtStop::RunNow);
        let ids: Vec<_> = flushes.map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.hasten(&mut cold, id));
    }

    fn hasten(&self, cold: &mut ColdState, id: TimerId) {
        if cold.timers.get().get_mut(id).is_some_and(|it| self.cancel_alarm(it)) {
            self.post_timer(cold, id);
        }
    }

    /// False if the timer is in the mailbox already.
    fn cancel_alarm(&self, entry: &mut TimerEntry) -> bool {
        entry.alarm.take().map(|alarm| self.executor().cancel_alarm(alarm)).is_some()
    }

    /// The caller holds a reference.
    pub(crate) fn cancel_timer(&self, id: TimerId) -> bool {
        let removed = self.remove_timer(&mut self.cold(), id);
        removed.is_some()
    }

    /// The result holds the host's call: drop it after the lock.
    fn remove_timer(&self, cold: &mut ColdState, id: TimerId) -> Option<TimerEntry> {
        let mut entry = cold.timers.get().remove(id)?;
        cold.correction -= i64::from(!entry.call.repeats());
        self.cancel_alarm(&mut entry);
        Some(entry)
    }

    /// Arms a repeating timer again, unless its run has outlasted a cancel.
    fn repeat(&self, id: TimerId) {
        let now = self.executor().now();
        let mut cold = self.cold();
        if let Some(TimedCall::Every(interval)) = cold.timers.get().get(id).map(|it| &it.call) {
            let due = interval.next_due(now);
            self.set_alarm(&mut cold, id, due);
        }
    }

    /// Drops the timers that are not yet due, except those that ask to run now instead. The caller
    /// holds a reference, and has made `set_timer` refuse new ones.
    /// True if any was dropped.
    pub(crate) fn end_timers(&self) -> bool {
        let mut cold = self.cold();
        let ids: Vec<_> = cold.timers.peek().into_iter().flat_map(|it| it.keys()).collect();
        let mut dropped = Vec::new();
        for id in ids {
            let entry = &mut cold.timers.get()[id];
            if entry.at_stop == AtStop::RunNow {
                self.hasten(&mut cold, id);
            } else if entry.call.repeats() || self.cancel_alarm(entry) {
                dropped.extend(self.remove_timer(&mut cold, id));
            }
        }
        drop(cold);
        let lost = dropped.iter().filter(|it| !it.call.repeats()).count();
        if lost > 0 && self.logs_dead_letters() {
            warning!("dead letters: {self} stopped before {lost} delayed call(s) were due");
        }
        !dropped.is_empty()
    }
}

impl Turn {
    fn run_timer(&self, cx: ActorCall<'_>, id: TimerId) {
        let mut cold = self.cold();
        let Some(entry) = cold.timers.get().get(id) else {
            return self.skip_bookkeeping(&mut cold);
        };
        let is_discarding = self.is_discarding();
        let call = match &entry.call {
            TimedCall::Every(interval) if !is_discarding => TimedCall::Every(interval.clone()),
            _ => self.remove_timer(&mut cold, id).expect("it was just there").call,
        };
        self.begin_event(&mut cold);
        if is_discarding {
            cold.ending.get().dead_letters += usize::from(!call.repeats());
            drop((cold, call));
            return self.finish_task();
        }
        drop(cold);

        match call {
            TimedCall::Once(call) => cx.run(call),
            TimedCall::Every(interval) => {
                interval.call.run(self.context.pointer());
                cx.dispose(interval, drop);
                self.repeat(id);
            }
        }
        self.finish_event();
    }
}

fn cancel(actor: &Header, key: TimerKey) -> bool {
    let actor: &Actor = actor.downcast().expect("`commit_timer` gave an actor");
    matches!(key, TimerKey::Id(id) if actor.cancel_timer(id))
}

fn ring(actor: &Header, ids: &[u64], is_due: bool) {
    let actor: &Actor = actor.downcast().expect("`set_alarm` gave an actor");
    // Shutdown has ended every timer before the clock stops.
    if !is_due {
        return;
    }
    let mut cold = actor.cold();
    // A pass of its own, so that the cache misses overlap.
    let take_alarm = |&id: &u64| {
        let id = KeyData::from_ffi(id).into();
        let entry = cold.timers.get().get_mut(id)?;
        if let TimedCall::Once(call) = &entry.call {
            call.prefetch();
        }
        entry.alarm.take().map(|_| id)
    };
    let due: Vec<TimerId> = ids.iter().filter_map(take_alarm).collect();
    due.into_iter().for_each(|id| actor.post_timer(&mut cold, id));
}
