//! Sends that wait for room in a future.
//!
//! Such a message has its place in the order at once, but until there is room its sender can take it
//! back. So it waits in the [line](super::line).

use super::line::Entry;
use super::{Actor, Delivery};
use crate::base::{Flag, Handle, Lent, Ref, Result, Task, Value};
use crate::exec::{Future, Overdraft, future, progress};

/// A task that has overdrawn its receiver's semaphore, and whose sender waits for that to be paid.
pub struct Offer {
    task: Task,
    overdraft: Overdraft,
}

impl Offer {
    /// `receiver` is the actor that makes the room.
    pub fn new(task: Task, overdraft: Overdraft, receiver: &Actor) -> Self {
        overdraft.paid().set_owner(Some(receiver.header().downgrade()));
        // So that the cancel of a coroutine that awaits it takes the offer back.
        overdraft.paid().set_refund(drop);
        Self { task: task.with(Flag::HoldsPermit), overdraft }
    }

    /// The sender's future. If that fails, the receiver is to withdraw the offer.
    pub fn future(&self) -> Ref<Future> {
        self.overdraft.paid().to_ref()
    }

    /// Whether its sender has been told, and so can no longer take it back.
    pub(super) fn is_answered(&self) -> bool {
        self.overdraft.paid().is_ready()
    }

    /// For a receiver that has reached it. `None` if the sender has just taken it back.
    pub fn accept(self) -> Option<Task> {
        let paid = self.overdraft.paid();
        let is_ours = !paid.is_ready() && paid.settle(Ok(Value::default()));
        if is_ours {
            return Some(self.task);
        } else if paid.read().is_some_and(|outcome| outcome.is_ok()) {
            self.overdraft.drop_paid();
            return Some(self.task);
        }
        self.withdraw();
        None
    }

    /// Hold no lock.
    pub fn withdraw(self) {
        self.overdraft.cancel();
        // A deadline may have ended it, on a thread that runs no host code.
        future::skip_call(self.task, None);
    }
}

impl Lent<'_, Actor> {
    /// Like [`commit`](Self::commit), for a message that was reserved with [`Delivery::Queue`]. Unless it is
    /// within the bound at once, this gives a future that is ready when it is. Cancelling that takes it back.
    #[inline(always)]
    pub fn commit_async(self, task: Task) -> Result<Option<Ref<Future>>> {
        let semaphore = self
            .semaphore()
            .filter(|semaphore| task.has(Flag::HoldsPermit) && semaphore.is_overdrawn());
        match semaphore.and_then(|semaphore| semaphore.reacquire()) {
            Some(overdraft) => self.hold().offer(task, overdraft).map(Some),
            None => self.commit(task).map(|()| None),
        }
    }
}

impl Actor {
    /// Whether all the messages that it has admitted are.
    #[inline]
    pub fn is_within_bound(&self) -> bool {
        !self.semaphore().is_some_and(|semaphore| semaphore.is_overdrawn())
    }

    /// Queues `task`, which has made `overdraft` in this actor's semaphore. This wakes none of
    /// that one's waiters, so the caller may hold a lock.
    pub(crate) fn offer(&self, task: Task, overdraft: Overdraft) -> Result<Ref<Future>> {
        let task = progress::observe(task, self);
        // As any send does, this takes over a floating reference.
        let _hold = self.word().is_floating().then(|| self.to_ref());
        let offer = Offer::new(task, overdraft, self);
        let sent = offer.future();

        let mut cold = self.cold();
        if self.is_closing() {
            drop(cold);
            return Err(self.stopped());
        }
        let key = self.join_line(&mut cold, Entry::Offer(offer));
        drop(cold);

        let actor = self.downgrade();
        sent.on_answered(move |outcome| {
            let actor = outcome.is_err().then(|| actor.upgrade()).flatten();
            if let Some(Entry::Offer(offer)) = actor.and_then(|it| it.cold().leave_line(key)) {
                offer.withdraw();
            }
        });
        Ok(sent)
    }

    /// The same, for a message that was not reserved from this actor.
    pub(crate) fn send_async(&self, task: Task) -> Result<Ref<Future>> {
        let takes_room = self.admit(self.word().state(), Delivery::Queue)?;
        let task = task.with(Flag::Checked).with_if(self.room_flag(), takes_room);
        let sent = Lent::new(self).commit_async(task)?;
        Ok(sent.unwrap_or_else(|| Future::settled(Ok(Value::default()))))
    }
}
