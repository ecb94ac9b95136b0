//! Tasks that one thread has linked, so that a mailbox can take them all at once.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::{Task, TaskHeader};
use crate::base::sync::Ordering::Relaxed;

/// It owns its tasks, and gives them up oldest first.
#[derive(Default)]
pub(crate) struct Chain {
    /// The first and the last. Their links are ours alone, and so need no order.
    ends: Option<(NonNull<TaskHeader>, NonNull<TaskHeader>)>,
    len: usize,
}

impl Chain {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn push(&mut self, task: Task) {
        let task = task.into_raw();
        let (first, last) = self.ends.get_or_insert((task, task));
        if *first != task {
            // SAFETY: the chain owns it.
            unsafe { last.as_ref() }.next.store(task.as_ptr(), Relaxed);
            *last = task;
        }
        self.len += 1;
    }

    /// Passes the tasks on to whoever gets the first and the last.
    pub fn into_raw(self) -> Option<(NonNull<TaskHeader>, NonNull<TaskHeader>)> {
        ManuallyDrop::new(self).ends
    }
}

impl FromIterator<Task> for Chain {
    fn from_iter<I: IntoIterator<Item = Task>>(tasks: I) -> Self {
        let mut chain = Self::default();
        tasks.into_iter().for_each(|task| chain.push(task));
        chain
    }
}

impl Iterator for Chain {
    type Item = Task;

    fn next(&mut self) -> Option<Task> {
        let (first, last) = self.ends?;
        // SAFETY: the chain owns it.
        let next = unsafe { first.as_ref() }.next.swap(std::ptr::null_mut(), Relaxed);
        (self.ends, self.len) = (NonNull::new(next).map(|next| (next, last)), self.len - 1);
        // SAFETY: `push` gave it to the chain, from which it is now unlinked.
        Some(unsafe { Task::from_raw(first) })
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        self.for_each(drop);
    }
}
