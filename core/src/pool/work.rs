//! What waits in a pool's queue.

use super::task_handle::{Disposition, Origin, TaskHandle, TaskHandleBody};
use super::task_queue::Urgency;
use crate::base::{Error, Handle, Ref, Task, Weak, warning};
use crate::exec::{Future, Promise, call};

/// A host's task, and where its result goes. Dropping it may run host code.
pub struct Work {
    pub task: Task,
    pub promise: Option<Promise>,
}

impl Work {
    #[inline]
    pub fn run(self) {
        call::run_task(self.task, self.promise);
    }
}

/// A task in the lane.
pub struct Usual {
    pub work: Work,
    /// The address of the actor that got its future, or zero.
    pub submitter: usize,
}

/// Why tasks are dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Discard {
    /// A forced stop, for which failing a task's future is notice enough.
    Forced,
    Unexpected,
}

/// Ends tasks that will never run, with one line in the log for them all.
pub fn discard(works: impl IntoIterator<Item = Work>, cause: Discard, reason: &Error) {
    let is_unexpected = cause == Discard::Unexpected;
    let fail = |promise: Promise| promise.claim() && promise.fail_quietly(reason.clone());
    let fail_and_log = |Work { promise, .. }| promise.is_none_or(|it| fail(it) && is_unexpected);
    let count = works.into_iter().map(fail_and_log).filter(|&is_logged| is_logged).count();
    if count > 0 {
        warning!("dead letter: {count} task(s) never ran: {reason}");
    }
}

/// Its tag is a whole word. With a tag tucked into a promise's flags, each move
/// of one would straddle the stores before it, which doubles the cost of a small task.
#[repr(usize)]
pub enum Item {
    Posted(Task),
    Submitted(Task, Promise),
    /// It stands for a task that is in a custom queue.
    Placeholder {
        handle: Weak<TaskHandle>,
        future: Option<Weak<Future>>,
    },
}

impl From<Work> for Item {
    fn from(Work { task, promise }: Work) -> Self {
        match promise {
            Some(promise) => Self::Submitted(task, promise),
            None => Self::Posted(task),
        }
    }
}

impl Item {
    pub fn future_address(&self) -> Option<usize> {
        let own = match self {
            Self::Posted(_) => None,
            Self::Submitted(_, promise) => Some(promise.weak_future()),
            Self::Placeholder { future, .. } => future.as_ref(),
        };
        own.map(Weak::address)
    }

    /// For a custom queue: moves its task into a handle.
    pub fn into_placeholder(self, urgency: Urgency, origin: Origin) -> (Self, Ref<TaskHandle>) {
        let work = self.into_work(Disposition::Run).expect("it is no placeholder");
        let future = work.promise.as_ref().map(|promise| promise.weak_future().clone());
        let handle = TaskHandle::create(TaskHandleBody::of(work, urgency, Some(origin)));
        (Self::Placeholder { handle: handle.downgrade(), future }, handle)
    }

    /// Its own task, which is not to run.
    pub fn into_dropped(self) -> Option<Work> {
        self.into_work(Disposition::Dropped)
    }

    /// Its own task, wherever that is. Hold no lock.
    pub fn into_work(self, disposition: Disposition) -> Option<Work> {
        match self {
            Self::Posted(task) => Some(Work { task, promise: None }),
            Self::Submitted(task, promise) => Some(Work { task, promise: Some(promise) }),
            Self::Placeholder { handle, .. } => handle.upgrade()?.take_work(disposition),
        }
    }
}
