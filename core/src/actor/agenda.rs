//! An actor's bookkeeping beyond its mailbox, under one lock.

use std::sync::Weak;

use slotmap::SlotMap;

use super::Actor;
use super::timers::{Appointment, TimerId};
use crate::host::Context;
use crate::room::Room;
use crate::sync::MutexGuard;
use crate::task::{Flag, Task};

#[derive(Default)]
pub struct Agenda {
    /// What to add to the unfinished messages to get the events: plus the delayed calls, minus
    /// the bookkeeping messages. It changes together with the count, under the lock.
    pub correction: i64,
    /// Boxed, like `ending`, since many actors have an agenda only for its correction.
    pub timers: Option<Box<SlotMap<TimerId, Appointment>>>,
    pub ending: Option<Box<Ending>>,
}

/// What an actor collects on its way to a stop.
#[derive(Default)]
pub struct Ending {
    /// The messages that were dropped without running.
    pub dead_letters: usize,
    /// The rooms of its batchers, whose waiters a stop must release.
    pub rooms: Vec<Weak<Room>>,
    /// What the host left in place of an abandoned context.
    pub remains: Context,
}

impl Agenda {
    pub fn timers(&mut self) -> &mut SlotMap<TimerId, Appointment> {
        self.timers.get_or_insert_default()
    }

    pub fn ending(&mut self) -> &mut Ending {
        self.ending.get_or_insert_default()
    }
}

impl Actor {
    pub(super) fn agenda(&self) -> MutexGuard<'_, Agenda> {
        self.side().agenda.lock()
    }

    /// Queues a task that is not an event. Whatever the actor's state, it runs. It must then
    /// either call `skip_bookkeeping`, or `begin_event` and later `progress.advance`.
    ///
    /// Both need the lock, so the actor lives at least as long as the caller holds it.
    pub(super) fn post_bookkeeping(&self, agenda: &mut Agenda, task: Task) {
        agenda.correction -= 1;
        self.deliver(task.with(Flag::Bookkeeping), self.word().add_message());
    }

    /// Finishes the running bookkeeping task, without it ever having counted as an event.
    pub(super) fn skip_bookkeeping(&self, agenda: &mut Agenda) {
        agenda.correction += 1;
        self.progress.advance();
    }

    /// Makes the running bookkeeping task count as the running call.
    pub(super) fn begin_event(&self, agenda: &mut Agenda) {
        agenda.correction += 1;
    }
}
