//! A task as a handle, which is how it passes through a queue that the host can see.

use std::mem;
use std::time::Duration;

use super::crew::Crew;
use super::line::{Key, Urgency};
use super::queue::Place;
use super::work::{self, Loss, Work};
use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::handle::{Object, Ref, Weak, impl_body};
use crate::base::sync::Mutex;
use crate::base::task::Task;
use crate::error;

/// See the module.
pub type Ticket = Object<TicketBody>;

/// What a [`Ticket`] holds.
pub struct TicketBody {
    pub(super) urgency: Urgency,
    /// Where its token is, if a pool made it.
    pub(super) origin: Option<(Weak<Crew>, Key)>,
    /// Where a queue of ours has it, so that it can leave once it has no work.
    pub(super) place: Mutex<Option<Place>>,
    /// Its work, or else what became of that.
    pub(super) work: Mutex<std::result::Result<Work, Fate>>,
}

/// Why a ticket's work was taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Run,
    Dropped,
}

impl_body!(TicketBody, Task);

impl TicketBody {
    /// One that belongs to no pool. Its delay counts from now.
    pub fn new(task: Task, priority: i64, delay: Duration) -> Ref<Ticket> {
        let work = Work { task, promise: None };
        Ticket::create(Self::of(work, Urgency::after(delay, priority), None))
    }

    pub(super) fn of(work: Work, urgency: Urgency, origin: Option<(Weak<Crew>, Key)>) -> Self {
        Self { urgency, origin, place: Mutex::default(), work: Mutex::new(Ok(work)) }
    }

    /// Drops `work`, on another thread if this one must run no host code.
    pub(super) fn dispose(work: Work) {
        drop(Ticket::create_private(Self::of(work, Urgency::default(), None)));
    }

    /// Higher goes first, in a priority queue.
    pub fn priority(&self) -> i64 {
        self.urgency.priority
    }

    /// How long until it is due. One that has run or was dropped is due, so that it can be popped.
    pub fn remaining_delay(&self) -> Duration {
        self.urgency
            .due
            .filter(|_| self.fate().is_none())
            .map_or(Duration::ZERO, |due| due.since(Instant::now()))
    }

    /// Runs it on this thread, due or not.
    pub fn run(&self) -> Result {
        let spent = || error!(Closed, "the task has run already, or was dropped");
        self.take_work(Fate::Run).map(Work::run).ok_or_else(spent)
    }

    /// `None` while it has its work.
    pub(super) fn fate(&self) -> Option<Fate> {
        self.work.lock().as_ref().err().copied()
    }

    /// Hold no lock.
    pub(super) fn take_work(&self, fate: Fate) -> Option<Work> {
        let work = self.take_work_alone(fate)?;
        if let Some((crew, key)) = &self.origin {
            crew.upgrade().and_then(|crew| crew.withdraw(*key));
        }
        let place = self.place.lock().take();
        place.into_iter().for_each(Place::vacate);
        Some(work)
    }

    /// Leaves its token and its place as they are.
    pub(super) fn take_work_alone(&self, fate: Fate) -> Option<Work> {
        match &mut *self.work.lock() {
            slot @ Ok(_) => mem::replace(slot, Err(fate)).ok(),
            Err(_) => None,
        }
    }
}

impl Drop for TicketBody {
    fn drop(&mut self) {
        if let Some(work) = self.origin.as_ref().and_then(|_| self.take_work(Fate::Dropped)) {
            let reason = error!(Closed, "the pool's queue dropped the task");
            work::discard([work], Loss::Unexpected, &reason);
        }
    }
}
