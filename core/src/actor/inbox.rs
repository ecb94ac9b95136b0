//! Values that are sent to an actor, and wait there until one of its calls asks for them.
//!
//! They bypass the mailbox, so that they reach a call that is blocked waiting for one.
//!
//! A new value wakes only the oldest receiver. Whatever that one does next, it wakes another if there
//! are still values that the other has not seen. A receiver that keeps the others from running cannot
//! wait for them to do so, and is woken for every value.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use super::{Actor, Delivery, Loser};
use crate::base::{Handle, Ref, Result, Value, Weak, warning};
use crate::exec::wait_queue::Key;
use crate::exec::{Future, Promise, Subject, WaitQueue};

#[derive(Default)]
pub struct Inbox {
    values: BTreeMap<Position, Entry>,
    sent: u64,
    /// How many were put back, each of which sends the searches back to the start.
    returns: u64,
    /// Those that let other calls run meanwhile, and those that do not.
    receivers: [WaitQueue<Receiver>; 2],
    /// What the latest blocking receive took.
    pub last_received: Option<Position>,
}

/// A value's place in the order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    number: u64,
    /// It came through a supervised reference, and outlives the actor.
    is_relayed: bool,
}

struct Entry {
    value: Value,
    holds_permit: bool,
}

/// How far one receive has looked.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub seen: Position,
    returns: u64,
}

struct Receiver {
    arrival: Promise,
    cursor: Cursor,
}

/// Takes a receiver out of the queue as soon as its future is settled or dropped.
struct Registration {
    actor: Weak<Actor>,
    is_exclusive: bool,
    key: Key,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let Some(actor) = self.actor.upgrade() else { return };
        let queue = usize::from(self.is_exclusive);
        let receiver = actor.cold().inbox.peek_mut().map(|it| it.receivers[queue].remove(self.key));
        drop(receiver);
    }
}

impl Inbox {
    fn unseen(&self, cursor: Cursor) -> Option<(&Position, &Entry)> {
        let seen = if cursor.returns == self.returns { cursor.seen } else { Position::default() };
        self.values.range((Excluded(seen), Unbounded)).next()
    }

    /// The receivers that have something new to look at, and are next. In a section that is all of
    /// them, since the oldest may be kept out.
    fn take_due(&mut self, is_exclusive: bool) -> Vec<Receiver> {
        let mut due = Vec::new();
        for (queue, most) in [(1, usize::MAX), (0, if is_exclusive { usize::MAX } else { 1 })] {
            let has_unseen = |inbox: &Self| {
                inbox.receivers[queue].front().is_some_and(|it| inbox.unseen(it.cursor).is_some())
            };
            let next = || has_unseen(self).then(|| self.receivers[queue].pop_front())?;
            due.extend(std::iter::from_fn(next).take(most));
        }
        due
    }
}

impl Actor {
    /// Leaves `value` for a receive. Until then it holds a permit of a bounded mailbox. One that drops
    /// messages keeps as many values besides.
    pub(crate) fn send_value(&self, value: &Value, delivery: Delivery, is_relayed: bool) -> Result {
        delivery.refuse_urgent("a value")?;
        let bound = self.dropping().filter(|_| delivery.needs_room() && !self.is_running());
        let holds_permit = self
            .admit(self.word().state(), if bound.is_some() { Delivery::Wait } else { delivery })?;
        let mut cold = self.cold();
        // Read under the lock, which the end of a stop takes before it empties the inbox.
        if delivery.is_refused_by(self.word().state()) {
            drop(cold);
            return Err(self.stopped());
        }
        let inbox = cold.inbox.get();
        let loser = bound.and_then(|policy| policy.loser(inbox.values.len(), false));
        if loser == Some(Loser::Newest) {
            drop(cold);
            self.count_dropped(usize::from(delivery != Delivery::Try));
            return if delivery == Delivery::Try { Err(self.no_room()) } else { Ok(()) };
        }
        let oldest = loser.and_then(|_| inbox.values.pop_first());
        inbox.sent += 1;
        let position = Position { number: inbox.sent, is_relayed };
        inbox.values.insert(position, Entry { value: value.clone(), holds_permit });
        drop(cold);
        oldest.inspect(|_| self.count_dropped(1));
        self.wake_next_receiver();
        Ok(())
    }

    /// Returns a value that was received for nobody to its place in the order.
    pub(super) fn put_back(&self, position: Position, value: Value) {
        let mut cold = self.cold();
        // Read under the lock, as in `send_value`.
        if self.word().state().is_closed() {
            drop(cold);
            return warning!("dead letter: a value was given back to {self}, which has stopped");
        }
        let inbox = cold.inbox.get();
        let replaced = inbox.values.insert(position, Entry { value, holds_permit: false });
        inbox.returns += 1;
        drop((cold, replaced));
        self.wake_next_receiver();
    }

    /// The number of the newest value that has been sent.
    pub(super) fn newest_value(&self) -> u64 {
        self.cold().inbox.get().sent
    }

    /// Moves `cursor` to the next value up to number `newest`. If there is none, this gives a future
    /// for when to look again. `is_exclusive` says that no other call runs until then.
    pub(super) fn next_value(
        &self,
        cursor: &mut Cursor,
        newest: u64,
        is_exclusive: bool,
    ) -> std::result::Result<Value, Ref<Future>> {
        let mut cold = self.cold();
        let inbox = cold.inbox.get();
        let unseen =
            inbox.unseen(*cursor).map(|(&position, entry)| (position, entry.value.clone()));
        match unseen {
            Some((seen, value)) if seen.number <= newest => {
                *cursor = Cursor { seen, returns: inbox.returns };
                Ok(value)
            }
            Some(_) => Err(Future::settled(Ok(Value::default()))),
            None => {
                let (promise, arrival) = Promise::private();
                arrival.set_subject(Subject::Value);
                let receiver = Receiver { arrival: promise, cursor: *cursor };
                let key = inbox.receivers[usize::from(is_exclusive)].push_back(receiver);
                arrival.hold(Registration { actor: self.downgrade(), is_exclusive, key });
                drop(cold);
                self.wake_next_receiver();
                Err(arrival)
            }
        }
    }

    /// False if it has been taken already.
    pub(super) fn take_value(&self, position: Position) -> bool {
        let entry = self.cold().inbox.get().values.remove(&position);
        entry.inspect(|it| _ = it.holds_permit.then(|| self.release_permit())).is_some()
    }

    pub(super) fn wake_next_receiver(&self) {
        let take_due = || {
            let mut cold = self.cold();
            let is_exclusive = cold.is_exclusive();
            cold.inbox.peek_mut().map_or(Vec::new(), |inbox| inbox.take_due(is_exclusive))
        };
        // One that is just giving up passes nothing on.
        while take_due().into_iter().map(Receiver::wake).filter(|is_woken| !is_woken).count() > 0 {}
    }

    /// For a stop, which each of them has to notice.
    pub(super) fn wake_receivers(&self) {
        let take_all = |inbox: &mut Inbox| inbox.receivers.each_mut().map(WaitQueue::take_all);
        let all = self.cold().inbox.peek_mut().map(take_all);
        all.into_iter().flatten().flatten().for_each(|receiver| _ = receiver.wake());
    }

    /// Leaves the relayed values for [`Actor::take_relayed_values`].
    pub(super) fn discard_inbox(&self) {
        // They keep their places, and an actor that is only released has had no stop to do this.
        self.close_bounds();
        let count = self.take_values(false).len();
        if count > 0 {
            warning!("dead letters: {self} ended with {count} value(s) never received");
        }
    }

    /// Oldest first.
    pub(crate) fn take_relayed_values(&self) -> Vec<Value> {
        self.take_values(true)
    }

    fn take_values(&self, are_relayed: bool) -> Vec<Value> {
        let mut cold = self.cold();
        let Some(Inbox { values, .. }) = cold.inbox.peek_mut() else { return Vec::new() };
        let all = std::mem::take(values).into_iter();
        let (taken, left): (BTreeMap<_, _>, _) = all.partition(|it| it.0.is_relayed == are_relayed);
        *values = left;
        taken.into_values().map(|entry| entry.value).collect()
    }
}

impl Receiver {
    fn wake(self) -> bool {
        self.arrival.settle(Ok(Value::default()))
    }
}
