//! A task as a handle, which is how it passes through a queue that the host can see.

use std::mem;
use std::time::Duration;

use super::blocking_queue::QueueEntry;
use super::shared::PoolShared;
use super::task_queue::{TaskKey, Urgency};
use super::work::{self, Discard, Work};
use crate::base::{Instant, Mutex, Object, Ref, Result, Task, Weak, error, impl_body};

/// See the module.
pub type TaskHandle = Object<TaskHandleBody>;

pub(super) type Origin = (Weak<PoolShared>, TaskKey);

/// What a [`TaskHandle`] holds.
pub struct TaskHandleBody {
    pub(super) urgency: Urgency,
    /// Where its placeholder is, if a pool made it.
    pub(super) origin: Option<Origin>,
    /// Where a queue of ours has it, so that it can leave once it has no work.
    pub(super) entry: Mutex<Option<QueueEntry>>,
    /// Its work, or else what became of that.
    pub(super) work: Mutex<std::result::Result<Work, Disposition>>,
}

/// Why a handle's work was taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Run,
    Dropped,
}

impl_body!(TaskHandleBody, Task);

impl TaskHandle {
    /// One that belongs to no pool. Its delay counts from now.
    pub fn new(task: Task, priority: i64, delay: Duration) -> Ref<Self> {
        let work = Work { task, promise: None };
        Self::create(TaskHandleBody::of(work, Urgency::after(delay, priority), None))
    }

    /// Drops `work`, on another thread if this one must run no host code.
    pub(super) fn dispose(work: Work) {
        drop(Self::create_private(TaskHandleBody::of(work, Urgency::default(), None)));
    }
}

impl TaskHandleBody {
    pub(super) fn of(work: Work, urgency: Urgency, origin: Option<Origin>) -> Self {
        Self { urgency, origin, entry: Mutex::default(), work: Mutex::new(Ok(work)) }
    }

    /// Higher goes first, in a priority queue.
    pub fn priority(&self) -> i64 {
        self.urgency.priority
    }

    /// How long until it is due. One that has run or was dropped is due, so that it can be popped.
    pub fn remaining_delay(&self) -> Duration {
        let due = self.urgency.due.filter(|_| self.disposition().is_none());
        due.map_or(Duration::ZERO, |due| due.since(Instant::now()))
    }

    /// Runs it on this thread, due or not.
    pub fn run(&self) -> Result {
        let spent = || error!(Closed, "the task has run already, or was dropped");
        self.take_work(Disposition::Run).map(Work::run).ok_or_else(spent)
    }

    /// `None` while it has its work.
    pub(super) fn disposition(&self) -> Option<Disposition> {
        self.work.lock().as_ref().err().copied()
    }

    /// Also removes its placeholder and its queue entry. Hold no lock.
    pub(super) fn take_work(&self, disposition: Disposition) -> Option<Work> {
        let work = self.take_work_in_place(disposition)?;
        if let Some((pool, key)) = &self.origin {
            pool.upgrade().and_then(|pool| pool.withdraw(*key));
        }
        let entry = self.entry.lock().take();
        entry.into_iter().for_each(QueueEntry::remove);
        Some(work)
    }

    /// Leaves its placeholder and its queue entry as they are.
    pub(super) fn take_work_in_place(&self, disposition: Disposition) -> Option<Work> {
        match &mut *self.work.lock() {
            slot @ Ok(_) => mem::replace(slot, Err(disposition)).ok(),
            Err(_) => None,
        }
    }
}

impl Drop for TaskHandleBody {
    fn drop(&mut self) {
        if self.origin.is_some()
            && let Some(work) = self.take_work(Disposition::Dropped)
        {
            let reason = error!(Closed, "the pool's queue dropped the task");
            work::discard([work], Discard::Unexpected, &reason);
        }
    }
}
