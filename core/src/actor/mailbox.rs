//! An intrusive queue of tasks, from any number of senders to whoever has the actor's turn.
//!
//! A sender swaps itself in as `tail`, then links its predecessor, or `head` if there was none.
//! The sender that wakes the actor has the turn for that moment, so it skips the list and writes
//! `front`: a message to an idle actor costs no atomic operation here at all.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use crate::base::sync::AtomicPtr;
use crate::base::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::base::task::{Chain, TaskHeader};
use crate::base::{Flag, Task};

/// `tail` comes first so that the actor can end its senders' cache line with it.
#[derive(Default)]
#[repr(C)]
pub struct Mailbox {
    /// Null when the list is empty.
    tail: AtomicPtr<TaskHeader>,
    /// Written by a sender while it is null, and otherwise by the turn.
    head: AtomicPtr<TaskHeader>,
    /// Belongs to the turn. These run before the list.
    front: Cell<Option<NonNull<TaskHeader>>>,
}

// SAFETY: `front` is reached only through methods that require the turn.
unsafe impl Sync for Mailbox {}
// SAFETY: it points to tasks, which are `Send`.
unsafe impl Send for Mailbox {}

impl Mailbox {
    /// # Safety
    /// The caller has the turn, and no message that was sent before this one is still queued.
    #[inline]
    pub unsafe fn put_first(&self, task: Task) {
        self.front.set(Some(task.into_raw()));
    }

    /// # Safety
    /// The caller has the turn.
    pub unsafe fn push_front(&self, chain: Chain) {
        if let Some((first, last)) = chain.into_raw() {
            let behind = self.front.replace(Some(first)).map_or(ptr::null_mut(), NonNull::as_ptr);
            // SAFETY: the front owns it now.
            unsafe { last.as_ref() }.next.store(behind, Relaxed);
        }
    }

    /// # Safety
    /// The caller has the turn.
    pub unsafe fn front_has(&self, flag: Flag) -> bool {
        // SAFETY: the front owns it, and keeps it.
        self.front
            .get()
            .is_some_and(|it| ManuallyDrop::new(unsafe { Task::from_raw(it) }).has(flag))
    }

    /// Like [`Self::pop`], but it leaves the list alone.
    ///
    /// # Safety
    /// The caller has the turn.
    #[inline]
    pub unsafe fn pop_front(&self) -> Option<Task> {
        let first = self.front.get()?;
        // SAFETY: the front owns it, and gives it up here. Only the turn uses its link.
        unsafe {
            self.front.set(NonNull::new(first.as_ref().next.load(Relaxed)));
            Some(Task::from_raw(first))
        }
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
        // SAFETY: promised by the caller.
        if let Some(first) = unsafe { self.pop_front() } {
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
