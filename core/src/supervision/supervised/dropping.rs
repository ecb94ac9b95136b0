//! A supervised reference whose actors' mailboxes drop messages.
//!
//! While an actor runs, its own line decides what is dropped, and the backlog follows. Between two
//! actors the backlog applies the last one's policy itself.

use super::backlog::{PendingCall, Receiver};
use super::{State, Supervised};
use crate::actor::{Actor, Delivery, Envelope, Overflow, Pushed};
use crate::base::{Error, Flag, Handle, Ref, Result, Status, Task};
use crate::exec::{Future, Interest, Promise};

/// What must not be done, or dropped, under the reference's lock.
#[derive(Default)]
pub(super) struct Drops {
    /// Each with its call's number, and a future that fails if its message is dropped.
    pushes: Vec<(Pushed, u64, Ref<Future>)>,
    /// For the lines of earlier actors.
    replaced: Vec<Promise>,
    trimmed: Option<(PendingCall, Error)>,
}

impl Drops {
    /// Puts the `message` of a call in the line of `actor`. If it `is_spared`, it goes in even if that
    /// is full.
    pub fn push(
        &mut self,
        actor: &Actor,
        message: Task,
        (number, call): (u64, &mut PendingCall),
        is_spared: bool,
    ) {
        let (promise, place) = Promise::private();
        self.replaced.extend(call.in_line.replace(promise));
        let pushed = actor.push_droppable(message.with_if(Flag::Checked, is_spared), Some(&place));
        self.pushes.push((pushed, number, place));
    }

    /// For a vacant reference that has just kept one more message.
    pub fn trim(&mut self, State { actor, backlog, .. }: &mut State, delivery: Delivery) {
        let Some((last, (overflow, capacity))) =
            actor.as_ref().and_then(|it| Some((it, it.dropping()?)))
        else {
            return;
        };
        let is_oldest = overflow == Overflow::DropOldest;
        let loser = if !is_oldest && delivery == Delivery::Try {
            None
        } else if backlog.droppable.len() > capacity {
            let number =
                if is_oldest { backlog.droppable.first() } else { backlog.droppable.last() };
            number.copied().and_then(|number| backlog.remove(number))
        } else if backlog.values.len() > capacity {
            let value =
                if is_oldest { backlog.values.pop_front() } else { backlog.values.pop_back() };
            value.map(Envelope::Value).map(PendingCall::new)
        } else {
            None
        };
        self.trimmed = loser.inspect(|_| last.count_dropped(1)).map(|it| (it, last.overflowed()));
    }

    pub fn finish(self, reference: &Supervised) {
        for (pushed, number, place) in self.pushes {
            let reference = reference.downgrade();
            place.on_settled(Interest::Watches, move |outcome| {
                // After any other failure, the call has started or waits for the next actor.
                let Some(error) = outcome.as_ref().err().filter(|it| it.status() == Status::Full)
                else {
                    return;
                };
                let call = reference.upgrade().and_then(|it| it.remove(number));
                call.into_iter().for_each(|call| call.envelope.discard(error.clone()));
            });
            _ = pushed.finish();
        }
        self.trimmed.into_iter().for_each(|(call, error)| call.envelope.discard(error));
    }
}

impl Supervised {
    /// See [`Actor::admit_droppable`].
    pub(super) fn admit_droppable(
        &self,
        receiver: &Receiver,
        envelope: &Envelope<'_>,
        delivery: Delivery,
    ) -> Result<bool> {
        if let Some(actor) = &receiver.actor {
            return actor.admit_droppable(delivery);
        }
        let state = self.state.lock();
        let Some(last) = state.actor.as_ref().filter(|_| delivery.needs_room()) else {
            return Ok(false);
        };
        let waiting = match envelope {
            Envelope::Call { .. } => state.backlog.droppable.len(),
            Envelope::Value(_) => state.backlog.values.len(),
        };
        match last.dropping() {
            Some((Overflow::DropNewest, capacity))
                if waiting >= capacity && delivery != Delivery::Wait =>
            {
                Err(last.refuse_newest(delivery))
            }
            dropping => Ok(dropping.is_some()),
        }
    }
}
