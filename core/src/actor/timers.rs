//! An actor as the owner of [timers](crate::exec::timer).
//!
//! A call stays in the cold state until it starts, and the mailbox carries only its id. So a cancel
//! works at any point before that, and frees the call at once.
//!
//! On the real clock one alarm serves all of an actor's timers. It is set for the earliest, or sooner:
//! a cancel leaves it, so that putting a timeout off does not touch the clock. If it rings for nothing,
//! it is set again. A virtual clock would move on to such an alarm, so there each timer has its own.
//!
//! A stop or a shutdown first has `set_timer` refuse new timers, and then calls `end_timers`. Both
//! take the cold state's lock, so each timer is either refused or found.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use super::cold::{ColdState, Postponed};
use super::running::ActorCall;
use super::turn::Turn;
use super::{Actor, Delivery};
use crate::base::trace::{Site, cause};
use crate::base::{
    Flag, Handle, Header, Instant, Lent, Phase, RUNTIME, Ref, Result, Runtime, Task, error, warning,
};
use crate::exec::executor::TimerBody;
use crate::exec::scope::{self, Scope};
use crate::exec::timer::{Hint, Interval, LOOKAHEAD, RealClock, Schedule, TimerQueue};
use crate::exec::{Alarm, AlarmId, progress};
use crate::sys;

pub use crate::exec::timer::TimerId;

/// An actor's timers.
#[derive(Default)]
pub struct Timers {
    queue: TimerQueue<Entry>,
    /// While it has any.
    hold: Option<Postponed>,
    alarm: Option<RealAlarm>,
    /// Those that wait on a virtual clock, by their alarms' tokens.
    virtual_alarms: BTreeMap<u64, (TimerId, AlarmId)>,
}

impl Timers {
    pub fn len(&self) -> usize {
        self.queue.len()
    }
}

/// A timer's call. Dropping it may run host code.
enum Entry {
    Once(Task),
    /// One that a stop runs at once, and does not drop.
    Flush(Task),
    Every(Arc<Interval>),
}

impl Entry {
    fn repeats(&self) -> bool {
        matches!(self, Self::Every(_))
    }

    fn is_flush(&self) -> bool {
        matches!(self, Self::Flush(_))
    }
}

/// Dropping it cancels it, so none outlasts its actor.
struct RealAlarm {
    due: Instant,
    id: AlarmId,
}

impl Drop for RealAlarm {
    fn drop(&mut self) {
        Runtime::cancel_alarm(self.id);
    }
}

/// Two timers that run soon after another. Its turn fetches the call of the nearer and the entry of
/// the farther, so that their cache misses overlap however far behind the actor is.
#[derive(Clone, Copy, Default)]
struct Upcoming {
    near: Hint,
    far: Hint,
}

impl Upcoming {
    fn among(due: &[TimerId]) -> Self {
        let hint = |ahead| due.get(ahead).map(|id: &TimerId| id.hint()).unwrap_or_default();
        Self { near: hint(LOOKAHEAD / 2), far: hint(LOOKAHEAD) }
    }

    fn prefetch(self, queue: &TimerQueue<Entry>) {
        queue.prefetch(self.far);
        if let Some(Entry::Once(call)) = queue.guess(self.near) {
            sys::prefetch_for_write(std::ptr::without_provenance::<u8>(call.address()));
        }
    }
}

/// A timer's call, and its hold on the actor if it was the last. Drop them after the lock.
type Removed = (Entry, Option<Postponed>);

impl Lent<'_, Actor> {
    /// Runs a reserved message later: once, or until it is cancelled or the actor stops.
    #[inline(always)]
    pub fn commit_timer(self, mut call: Task, schedule: Schedule) -> Result<TimerBody> {
        if call.take(Flag::HoldsPermit) {
            self.release_permit();
        }
        match scope::is_any_in_use() {
            true => self.commit_scoped_timer(call, schedule),
            false => self.commit_own_timer::<true>(call, schedule),
        }
    }

    /// A scope that does not stop this actor cancels the timer.
    #[cold]
    #[inline(never)]
    fn commit_scoped_timer(self, call: Task, schedule: Schedule) -> Result<TimerBody> {
        let has_actor = |scope: &Ref<Scope>| self.scope().is_some_and(|own| scope.contains(own));
        let scope = scope::current().filter(|scope| !has_actor(scope));
        let set = |call| self.commit_own_timer::<false>(call, schedule);
        match scope {
            Some(scope) => scope::set_timer(&scope, call, false, set),
            None => set(call),
        }
    }

    /// Only the fast path has a copy of `set_timer`.
    #[inline(always)]
    fn commit_own_timer<const IS_FAST_PATH: bool>(
        self,
        call: Task,
        schedule: Schedule,
    ) -> Result<TimerBody> {
        let owner = self.header().downgrade();
        let delivery = Delivery::of(&call);
        let (call, due) = (cause::label(call, &*self), self.now() + schedule.delay());
        let report = |error| delivery.report("a timer", error);
        let id = match schedule {
            Schedule::After(Duration::ZERO) => {
                self.set_timer_apart(Entry::Once(call), None).map_err(report)?
            }
            Schedule::After(_) if IS_FAST_PATH => {
                self.set_timer(Entry::Once(call), Some(due)).map_err(report)?
            }
            Schedule::After(_) => {
                self.set_timer_apart(Entry::Once(call), Some(due)).map_err(report)?
            }
            Schedule::Every(period) => Interval::new(call, period, due, &*self)
                .and_then(|it| self.set_timer_apart(Entry::Every(it), Some(due)))
                .map_err(report)?,
        };
        Ok(TimerBody { owner, id, cancel })
    }

    #[inline(never)]
    fn set_timer_apart(self, entry: Entry, due: Option<Instant>) -> Result<TimerId> {
        self.set_timer(entry, due)
    }

    /// With no `due` it is due at once. On failure `entry` is dropped, after the lock. A timer cannot
    /// start or end before the unlock, so the actor lives until then.
    #[inline(always)]
    fn set_timer(self, entry: Entry, due: Option<Instant>) -> Result<TimerId> {
        // With nothing to drop in a panic, it stays in registers.
        let entry = ManuallyDrop::new(entry);
        let mut cold = self.cold();
        // Read under the lock: `end_timers` comes after the change, and finds what missed it.
        let state = self.word().state();
        let is_ending =
            state.is_closing() || Phase::Draining.is_reached() || self.is_winding_down();
        if is_ending && (state.is_closed() || !entry.is_flush()) {
            drop(cold);
            return self.refuse_timer(ManuallyDrop::into_inner(entry), state.is_closing());
        }
        cold.correction += i64::from(!entry.repeats());
        let timers = cold.timers.get();
        timers.hold.get_or_insert_with(|| Postponed::new(&self));
        let id =
            timers.queue.insert_listed(due.unwrap_or_default(), ManuallyDrop::into_inner(entry));
        match due.filter(|_| !is_ending) {
            Some(due) => self.wait_until(timers, id, due),
            None => self.post_timer(&mut cold, id),
        }
        Ok(id)
    }

    /// `_entry` may have the last reference to the actor.
    #[cold]
    #[inline(never)]
    fn refuse_timer(self, _entry: Entry, is_closing: bool) -> Result<TimerId> {
        if is_closing {
            Err(self.stopped())
        } else if Phase::Draining.is_reached() {
            Err(error!(Closed, "the runtime is shutting down, and sets no more timers"))
        } else {
            // Its scope's close drops it, as if it had been set just before that.
            Ok(TimerId::default())
        }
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
        let call = cause::label(Task::from_fn(action), self);
        let due = (!delay.is_zero() && !progress::is_finishing()).then(|| self.now() + delay);
        Lent::new(self).set_timer_apart(Entry::Flush(call), due)
    }

    #[inline]
    fn now(&self) -> Instant {
        self.private_executor().map_or_else(Instant::now, |executor| executor.now())
    }

    #[inline(always)]
    fn wait_until(&self, timers: &mut Timers, id: TimerId, due: Instant) {
        if self.is_deterministic() {
            return self.set_virtual_alarm(timers, id, due);
        }
        timers.queue.wait_until(id, due);
        if timers.alarm.as_ref().is_none_or(|alarm| due < alarm.due) {
            self.set_real_alarm(timers);
        }
    }

    #[inline(never)]
    fn set_real_alarm(&self, timers: &mut Timers) {
        let due = timers.queue.next_due();
        timers.alarm = (due != Instant::NEVER).then(|| {
            let alarm = Alarm { target: self.header().downgrade(), token: 0, ring: ring_real };
            RealAlarm { due, id: Runtime::set_alarm(due, alarm) }
        });
    }

    #[cold]
    fn set_virtual_alarm(&self, timers: &mut Timers, id: TimerId, due: Instant) {
        let alarm =
            Alarm { target: self.header().downgrade(), token: id.sequence(), ring: ring_virtual };
        let alarm = match timers.queue.get(id).is_some_and(Entry::repeats) {
            true => self.executor().set_interval_alarm(due, alarm),
            false => self.executor().set_alarm(due, alarm),
        };
        timers.virtual_alarms.insert(id.sequence(), (id, alarm));
    }

    /// False if the timer is in the mailbox already, or gone.
    fn stop_waiting(&self, timers: &mut Timers, id: TimerId) -> bool {
        timers.queue.stop_waiting(id) || self.cancel_virtual_alarm(timers, id)
    }

    #[cold]
    fn cancel_virtual_alarm(&self, timers: &mut Timers, id: TimerId) -> bool {
        let alarm = timers.virtual_alarms.remove(&id.sequence());
        alarm.map(|(_, alarm)| self.executor().cancel_alarm(alarm)).is_some()
    }

    #[inline(never)]
    fn post_timer(&self, cold: &mut ColdState, id: TimerId) {
        self.post_timer_before(cold, id, Upcoming::default());
    }

    #[inline]
    fn post_timer_before(&self, cold: &mut ColdState, id: TimerId, upcoming: Upcoming) {
        let run = move || ActorCall::with_turn(|turn, cx| turn.run_timer(cx, id, upcoming));
        self.post_bookkeeping(cold, progress::attach(Task::from_fn(run)));
    }

    /// Makes a timer due now. The caller holds a reference, so no host code runs.
    pub(crate) fn hasten_timer(&self, id: TimerId) {
        self.hasten(&mut self.cold(), id);
    }

    /// Makes the timers due that a stop would not drop. The caller holds a reference.
    pub(crate) fn hasten_flushes(&self) {
        let Some(side) = self.side.get() else { return };
        let mut cold = side.cold.lock();
        let Some(Timers { queue, .. }) = cold.timers.peek() else { return };
        let mut ids = queue.ids();
        ids.retain(|&id| queue.get(id).is_some_and(Entry::is_flush));
        ids.into_iter().for_each(|id| self.hasten(&mut cold, id));
    }

    fn hasten(&self, cold: &mut ColdState, id: TimerId) {
        if self.stop_waiting(cold.timers.get(), id) {
            self.post_timer(cold, id);
        }
    }

    /// The caller holds a reference.
    #[inline]
    pub(crate) fn cancel_timer(&self, id: TimerId) -> bool {
        let mut cold = self.cold();
        if let Some(timers) = cold.timers.peek_mut().filter(|it| !it.virtual_alarms.is_empty()) {
            self.cancel_virtual_alarm(timers, id);
        }
        let removed = cold.remove_timer(id);
        drop(cold);
        let Some((entry, _hold)) = removed else { return false };
        drop(entry);
        true
    }

    /// Has a repeating timer wait again, unless its run has outlasted a cancel.
    fn repeat(&self, id: TimerId) {
        let now = self.now();
        let mut cold = self.cold();
        let timers = cold.timers.get();
        if let Some(Entry::Every(interval)) = timers.queue.get(id) {
            let due = interval.next_due(now);
            self.wait_until(timers, id, due);
        }
    }

    /// Drops the timers that are not yet due, except those that ask to run now instead. The caller
    /// holds a reference, and has made `set_timer` refuse new ones.
    /// True if any was dropped.
    pub(crate) fn end_timers(&self) -> bool {
        let mut cold = self.cold();
        let Some(timers) = cold.timers.peek_mut() else { return false };
        timers.alarm = None;
        let mut dropped = Vec::new();
        for id in timers.queue.ids() {
            let timers = cold.timers.get();
            let entry = timers.queue.get(id).expect("it was just there");
            let (is_flush, repeats) = (entry.is_flush(), entry.repeats());
            if is_flush {
                self.hasten(&mut cold, id);
            } else if self.stop_waiting(timers, id) || repeats {
                dropped.extend(cold.remove_timer(id));
            }
        }
        drop(cold);
        let lost = dropped.iter().filter(|(entry, _)| !entry.repeats()).count();
        // A stop is the usual end of a timeout. A crash, a kill or a shutdown is not.
        let is_expected = (self.is_closing() || self.is_winding_down()) && !self.is_discarding();
        if lost > 0 && !is_expected && self.logs_dead_letters() {
            warning!("dead letters: {self} stopped before {lost} delayed call(s) were due");
        }
        !dropped.is_empty()
    }
}

impl ColdState {
    #[inline(always)]
    fn remove_timer(&mut self, id: TimerId) -> Option<Removed> {
        let Timers { queue, hold, .. } = self.timers.peek_mut()?;
        let entry = queue.remove(id)?;
        self.correction -= i64::from(!entry.repeats());
        Some((entry, hold.take_if(|_| queue.len() == 0)))
    }
}

impl Turn {
    fn run_timer(&self, cx: ActorCall<'_>, id: TimerId, upcoming: Upcoming) {
        let mut cold = self.cold();
        let timers = cold.timers.get();
        upcoming.prefetch(&timers.queue);
        // Or else the monitor, once it has rung for this actor, would go on doing so.
        if timers.alarm.as_ref().is_some_and(|it| RUNTIME.monitor.is_better_set_here(it.id)) {
            self.set_real_alarm(timers);
        }
        let is_discarding = self.is_discarding();
        let entry = match timers.queue.get(id) {
            None => return self.skip_bookkeeping(&mut cold),
            Some(Entry::Every(interval)) if !is_discarding => Entry::Every(interval.clone()),
            // The turn keeps the actor alive, so dropping the hold destroys nothing.
            Some(_) => cold.remove_timer(id).expect("it was just there").0,
        };
        self.begin_event(&mut cold);
        if is_discarding {
            self.note_dead_letters(&mut cold, usize::from(!entry.repeats()));
            drop((cold, entry));
            return self.finish_task();
        }
        drop(cold);

        self.tally.count_message();
        match entry {
            Entry::Once(call) | Entry::Flush(call) => cx.run(call),
            Entry::Every(interval) => {
                interval.call.run(self.context.pointer());
                cx.dispose(interval, drop);
                self.repeat(id);
            }
        }
        self.finish_event();
    }
}

fn cancel(actor: &Header, id: TimerId) -> bool {
    actor.downcast::<Actor>().expect("`commit_timer` gave an actor").cancel_timer(id)
}

// Shutdown has ended every timer before a clock stops, so neither of these acts on that.

fn ring_real(actor: &Header, _: u64, is_due: bool) {
    let actor: &Actor = actor.downcast().expect("`set_real_alarm` gave an actor");
    let make_due = |until, most| {
        let (mut cold, mut due) = (actor.cold(), Vec::new());
        let timers = cold.timers.get();
        due.extend(std::iter::from_fn(|| timers.queue.list_next(until)).take(most));
        actor.set_real_alarm(timers);
        for (at, &id) in due.iter().enumerate() {
            actor.post_timer_before(&mut cold, id, Upcoming::among(&due[at..]));
        }
        due.len()
    };
    if is_due {
        RUNTIME.monitor.ring_many(make_due);
    }
}

fn ring_virtual(actor: &Header, token: u64, is_due: bool) {
    let actor: &Actor = actor.downcast().expect("`set_virtual_alarm` gave an actor");
    if is_due {
        let mut cold = actor.cold();
        if let Some((id, _)) = cold.timers.get().virtual_alarms.remove(&token) {
            actor.post_timer(&mut cold, id);
        }
    }
}
