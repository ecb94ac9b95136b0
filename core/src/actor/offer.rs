//! Sends that wait for room in a future.
//!
//! Such a message has its place in the order at once, but until there is room its sender can take it
//! back, and nothing can be taken out of a mailbox. So it lies in the cold state, and the mailbox has a
//! marker. Offers with no other message between them share one, so those that time out one after
//! another leave nothing behind.

use super::turn::Turn;
use super::{Actor, Delivery};
use crate::base::task::Chain;
use crate::base::{Flag, Handle, Lent, Ref, Result, Task, Value};
use crate::exec::wait_queue::Key;
use crate::exec::{Future, Overdraft, WaitQueue, future, progress};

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

#[derive(Default)]
pub struct Offers {
    /// Each with the number of its marker.
    line: WaitQueue<(u64, Offer)>,
    markers: u64,
    /// The address of the newest marker, until a turn reaches it.
    newest: Option<usize>,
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
        // Read under the lock, which a stop takes before it queues its own marker.
        if self.is_closing() {
            drop(cold);
            return Err(self.stopped());
        }
        cold.correction += 1;
        let needs_marker = !cold.offers.get().newest.is_some_and(|marker| {
            self.mailbox.ends_with(marker)
                || (cold.stash_ends_with(marker) && self.word().state().messages() == 0)
        });
        let offers = cold.offers.get();
        offers.markers += u64::from(needs_marker);
        let number = offers.markers;
        let key = offers.line.push_back((number, offer));
        if needs_marker {
            let marker = marker(number);
            offers.newest = Some(marker.address());
            self.post_bookkeeping(&mut cold, marker);
        }
        drop(cold);

        let actor = self.downgrade();
        sent.on_answered(move |outcome| {
            let actor = outcome.is_err().then(|| actor.upgrade()).flatten();
            actor.and_then(|actor| actor.take_offer(key)).into_iter().for_each(Offer::withdraw);
        });
        Ok(sent)
    }

    /// The same, for a message that was not reserved from this actor.
    pub(crate) fn send_async(&self, task: Task) -> Result<Ref<Future>> {
        let holds_permit = self.admit(self.word().state(), Delivery::Queue)?;
        let task = task.with(Flag::Checked).with_if(Flag::HoldsPermit, holds_permit);
        let sent = Lent::new(self).commit_async(task)?;
        Ok(sent.unwrap_or_else(|| Future::settled(Ok(Value::default()))))
    }

    fn take_offer(&self, key: Key) -> Option<Offer> {
        let mut cold = self.cold();
        let (_, offer) = cold.offers.get().line.remove(key)?;
        cold.correction -= 1;
        Some(offer)
    }
}

impl Turn {
    /// Runs as a marker: takes its oldest offer and those behind it that can no longer be taken back.
    /// It stays behind them if it has more.
    fn reach_offers(&self, number: u64) {
        let mut cold = self.cold();
        let Offers { line, markers, newest } = cold.offers.get();
        newest.take_if(|_| number == *markers);
        let mut reached = Vec::new();
        while line.front().is_some_and(|(marker, offer)| {
            *marker == number && (reached.is_empty() || offer.overdraft.paid().is_ready())
        }) {
            reached.extend(line.pop_front().map(|(_, offer)| offer));
        }
        let has_more = line.front().is_some_and(|it| it.0 == number);
        drop(cold);

        let offers = reached.len() as i64;
        let accepted = reached.into_iter().filter_map(Offer::accept);
        let tasks = Chain::from_iter(accepted.chain(has_more.then(|| marker(number))));
        let mut cold = self.cold();
        if cold.stash.peek().is_some() {
            // A stashed marker counts for nothing, and a stashed message for what its offer did.
            cold.correction -= offers + i64::from(has_more) - tasks.len() as i64;
            self.put_in_front(&mut cold, tasks);
        } else {
            cold.correction -= offers + i64::from(has_more);
            self.bring_forward(tasks);
        }
        self.skip_bookkeeping(&mut cold);
    }
}

fn marker(number: u64) -> Task {
    let reach = move || Turn::with_current(|turn| turn.reach_offers(number));
    Task::from_fn(reach).with(Flag::Bookkeeping)
}
