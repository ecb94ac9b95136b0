//! An intrusive queue of tasks, from any number of senders to whoever has the actor's turn.
//!
//! A sender swaps itself in as `tail`, then links its predecessor, or `head` if there was none.
//! The sender that wakes the actor has the turn for that moment, so it skips the list and writes
//! `first`: a message to an idle actor costs no atomic operation here at all.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use crate::base::Task;
use crate::base::sync::AtomicPtr;
use crate::base::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::base::task::{Chain, TaskHeader};

/// `tail` comes first so that the actor can end its senders' cache line with it.
#[derive(Default)]
#[repr(C)]
pub struct Mailbox {
    /// Null when the list is empty.
    tail: AtomicPtr<TaskHeader>,
    /// Written by a sender while it is null, and otherwise by the turn.
    head: AtomicPtr<TaskHeader>,
    /// Belongs to the turn. It runs before the list.
    first: Cell<Option<Task>>,
}

// SAFETY: `first` is reached only through methods that require the turn.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    /// # Safety
    /// The caller has the turn, and no message that was sent before this one is still queued.
    #[inline]
    pub unsafe fn put_first(&self, task: Task) {
        std::mem::forget(self.first.replace(Some(task)));
    }

    /// Whether [`Self::put_first`] can take a task.
    ///
    /// # Safety
    /// The caller has the turn.
    pub unsafe fn is_front_free(&self) -> bool {
        // SAFETY: `first` belongs to the turn.
        unsafe { (*self.first.as_ptr()).is_none() }
    }

    /// Whether the task at `address`, which is still alive, is the newest in the list.
    pub fn ends_with(&self, address: usize) -> bool {
        self.tail.load(Relaxed).addr() == address
    }

    #[inline]
    pub fn push(&self, task: Task) {
        let task = task.into_raw();
        self.append(task, task);
    }

    pub fn push_chain(&self, chain: Chain) {
        chain.into_raw().inspect(|&(first, last)| self.append(first, last));
    }

    #[inline]
    fn append(&self, first: NonNull<TaskHeader>, last: NonNull<TaskHeader>) {
        // Acquire pairs with the previous sender's swap, or with `pop` emptying the list, so that
        // the link below comes after their null.
        let previous = self.tail.swap(last.as_ptr(), AcqRel);
        // SAFETY: `pop` does not give up a task while it is the tail or its link is missing.
        let link = unsafe { previous.as_ref() }.map_or(&self.head, |previous| &previous.next);
        // Release pairs with the loads in `pop`, and publishes the payloads and their links.
        link.store(first.as_ptr(), Release);
    }

    /// `None` if the queue is empty, or if a sender is between its two steps.
    ///
    /// # Safety
    /// The caller has the turn.
    #[inline]
    pub unsafe fn pop(&self) -> Option<Task> {
        if let Some(first) = self.first.take() {
            return Some(first);
        }
        let head = NonNull::new(self.head.load(Acquire))?;
        // SAFETY: the list owns `head`.
        let next = unsafe { head.as_ref() }.next.load(Acquire);
        self.head.store(next, Relaxed);
        if next.is_null() {
            let emptied =
                (self.tail).compare_exchange(head.as_ptr(), ptr::null_mut(), AcqRel, Relaxed);
            if emptied.is_err() {
                self.head.store(head.as_ptr(), Relaxed);
                return None;
            }
        }
        // SAFETY: `push` gave it to the list, from which it is now unlinked.
        Some(unsafe { Task::from_raw(head) })
    }
}
