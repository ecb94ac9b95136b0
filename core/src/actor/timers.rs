//! Delayed and repeating calls.
//!
//! The call stays in the agenda until it starts. The alarm and the mailbox carry only its id, so
//! cancelling works at any point before that, and frees the call at once.

use std::ptr::NonNull;
use std::time::Duration;

use slotmap::{Key, KeyData};

use super::agenda::Agenda;
use super::{Actor, Delivery, turn};
use crate::clock::Instant;
use crate::error;
use crate::error::Result;
use crate::executor::{Alarm, AlarmId};
use crate::handle::{Body, Handle, Header, Kind, Object, Ref, Weak};
use crate::log::warning;
use crate::process::Phase;
use crate::task::{Flag, Task};

slotmap::new_key_type! {
    /// Names one of an actor's timers. It is never reused.
    pub struct TimerId;
}

pub struct Appointment {
    /// `None` while a repeating call runs.
    call: Option<Task>,
    /// It may have rung. Until then it holds a reference to the actor.
    alarm: Option<AlarmId>,
    repeats: Option<Repeats>,
    at_stop: AtStop,
}

#[derive(Clone, Copy)]
struct Repeats {
    period: Duration,
    due: Instant,
}

/// What becomes of a delayed call when its actor stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtStop {
    Drop,
    RunNow,
}

/// A host's means to cancel a timer. It keeps neither the timer nor the actor.
pub type Timer = Object<TimerBody>;

/// What a [`Timer`] holds.
pub struct TimerBody {
    actor: Weak<Actor>,
    id: TimerId,
}

impl Body for TimerBody {
    const KIND: Kind = Kind::Timer;
}

impl Timer {
    /// A handle to the timer `id` of `actor`.
    pub fn new(actor: Weak<Actor>, id: TimerId) -> Ref<Self> {
        Self::create(TimerBody { actor, id })
    }

    /// True if this prevented a call that had not started.
    pub fn cancel(&self) -> bool {
        (self.actor.upgrade()).is_some_and(|actor| actor.cancel_timer(self.id))
    }
}

impl Actor {
    /// Runs a reserved message once, after `delay`.
    pub fn commit_after(&self, call: Task, delay: Duration) -> Result<TimerId> {
        self.commit_timer(call, delay, None)
    }

    /// Runs a reserved message every `period`, until it is cancelled or the actor stops.
    pub fn commit_every(&self, call: Task, period: Duration) -> Result<TimerId> {
        self.commit_timer(call, period, Some(period))
    }

    fn commit_timer(
        &self,
        mut call: Task,
        delay: Duration,
        period: Option<Duration>,
    ) -> Result<TimerId> {
        if call.take(Flag::HoldsPlace) {
            self.free_place();
        }
        let delivery = Delivery::of(&call);
        let set = if period.is_some_and(|period| period.is_zero()) {
            Err(error!(InvalidArgument, "the period of a timer of {self} must be above zero"))
        } else {
            self.set_timer(call, delay, period, AtStop::Drop)
        };
        set.map_err(|error| delivery.report("a timer", error))
    }

    /// On failure `call` is dropped, after the lock.
    pub(crate) fn set_timer(
        &self,
        call: Task,
        delay: Duration,
        period: Option<Duration>,
        at_stop: AtStop,
    ) -> Result<TimerId> {
        let due = self.executor().now() + delay;
        let mut agenda = self.agenda();
        // Read under the lock: `end_timers` comes after the change, and finds what missed it.
        let state = self.word().snapshot();
        let is_ending = state.is_closing() || Phase::Draining.is_reached();
        if state.is_closed() || (state.is_closing() && at_stop == AtStop::Drop) {
            return Err(self.stopped());
        } else if is_ending && at_stop == AtStop::Drop {
            return Err(error!(Closed, "the runtime is shutting down, and sets no more timers"));
        }
        agenda.correction += i64::from(period.is_none());
        let id = agenda.timers().insert(Appointment {
            call: Some(call),
            alarm: None,
            repeats: period.map(|period| Repeats { period, due }),
            at_stop,
        });
        if delay.is_zero() || is_ending {
            self.post_timer(&mut agenda, id);
        } else {
            self.set_alarm(&mut agenda, id, due);
        }
        Ok(id)
    }

    fn set_alarm(&self, agenda: &mut Agenda, id: TimerId, due: Instant) {
        let alarm = Alarm { target: self.to_ref().erase(), token: id.data().as_ffi(), ring };
        agenda.timers()[id].alarm = Some(self.executor().set_alarm(due, alarm));
    }

    fn post_timer(&self, agenda: &mut Agenda, id: TimerId) {
        let run = Task::from_fn(move || turn::with_running(|actor| actor.run_timer(id)));
        self.post_bookkeeping(agenda, run);
    }

    /// Makes a timer due now. The caller holds a reference, so no host code runs.
    pub(crate) fn hasten_timer(&self, id: TimerId) {
        self.hasten(&mut self.agenda(), id);
    }

    fn hasten(&self, agenda: &mut Agenda, id: TimerId) {
        if agenda.timers().get_mut(id).is_some_and(|it| self.cancel_alarm(it)) {
            self.post_timer(agenda, id);
        }
    }

    /// False if the timer is already on its way to the mailbox. The caller keeps the actor alive.
    fn cancel_alarm(&self, appointment: &mut Appointment) -> bool {
        appointment.alarm.take().and_then(|alarm| self.executor().cancel_alarm(alarm)).is_some()
    }

    /// The caller holds a reference.
    pub(crate) fn cancel_timer(&self, id: TimerId) -> bool {
        let removed = self.remove_timer(&mut self.agenda(), id);
        removed.is_some()
    }

    /// The result holds the host's call: drop it after the lock.
    fn remove_timer(&self, agenda: &mut Agenda, id: TimerId) -> Option<Appointment> {
        let mut appointment = agenda.timers().remove(id)?;
        agenda.correction -= i64::from(appointment.repeats.is_none());
        self.cancel_alarm(&mut appointment);
        Some(appointment)
    }

    fn run_timer(&self, id: TimerId) {
        let mut agenda = self.agenda();
        let Some(appointment) = agenda.timers().get_mut(id) else {
            return self.skip_bookkeeping(&mut agenda);
        };
        appointment.alarm = None;
        let mut call = appointment.call.take().expect("a timer runs once at a time");
        let repeats = appointment.repeats;
        if repeats.is_none() || self.is_discarding() {
            self.remove_timer(&mut agenda, id);
        }
        if self.is_discarding() {
            agenda.ending().dead_letters += usize::from(repeats.is_none());
            self.skip_bookkeeping(&mut agenda);
            return drop(agenda);
        }
        self.begin_event(&mut agenda);
        drop(agenda);

        call.run(self.context.pointer());
        match repeats {
            Some(repeats) => self.repeat(id, call, repeats),
            None => drop(call),
        }
        self.finish_event();
    }

    /// Keeps to the original beat, and skips the beats that have passed.
    fn repeat(&self, id: TimerId, call: Task, Repeats { period, due }: Repeats) {
        let now = self.executor().now();
        let past_beat = now.since(due).as_nanos() % period.as_nanos();
        let due = now + (period - Duration::from_nanos(past_beat as u64));
        let mut agenda = self.agenda();
        if let Some(appointment) = agenda.timers().get_mut(id) {
            appointment.call = Some(call);
            appointment.repeats = Some(Repeats { period, due });
            self.set_alarm(&mut agenda, id, due);
        }
    }

    /// Drops the timers that are not yet due, except those that ask to run now instead. The caller
    /// holds a reference, and has made `set_timer` refuse new ones.
    pub(crate) fn end_timers(&self) {
        let mut agenda = self.agenda();
        let ids: Vec<_> = agenda.timers.iter().flat_map(|it| it.keys()).collect();
        let mut dropped = Vec::new();
        for id in ids {
            let appointment = &mut agenda.timers()[id];
            if appointment.at_stop == AtStop::RunNow {
                self.hasten(&mut agenda, id);
            } else if appointment.repeats.is_some() || self.cancel_alarm(appointment) {
                dropped.extend(self.remove_timer(&mut agenda, id));
            }
        }
        drop(agenda);
        let lost = dropped.iter().filter(|it| it.repeats.is_none()).count();
        if lost > 0 {
            warning!("dead letters: {self} stopped before {lost} delayed call(s) were due");
        }
    }
}

/// Runs on the thread that keeps the executor's time, where no host code may.
fn ring(hold: Ref<Header>, id: u64) {
    let actor = NonNull::from(hold.downcast::<Actor>().expect("`set_alarm` gave an actor"));
    // SAFETY: `hold` keeps the actor alive, and then the message does until the lock is released.
    let actor = unsafe { actor.as_ref() };
    let mut agenda = actor.agenda();
    // Posted even if it was cancelled meanwhile, so that ours is never the last hold.
    actor.post_timer(&mut agenda, KeyData::from_ffi(id).into());
    drop(hold);
}
