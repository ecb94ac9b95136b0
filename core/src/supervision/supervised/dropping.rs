//! A supervised reference whose actors' mailboxes drop messages.
//!
//! While an actor runs, its own line decides what is dropped, and the backlog follows. Between two
//! actors the backlog applies the last one's policy itself.

use super::backlog::{Backlog, PendingCall, Receiver};
use super::{State, Supervised};
use crate::actor::{Actor, Delivery, Envelope, Loser, Pushed};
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

    /// For a vacant reference that has just kept one more call or, if it `is_value`, one more value.
    pub fn trim(&mut self, state: &mut State, is_value: bool, delivery: Delivery) {
        let State { actor: Some(last), backlog, .. } = state else { return };
        let others = backlog.droppable_count(is_value).saturating_sub(1);
        let loser = last.dropping().and_then(|it| it.loser(others, delivery == Delivery::Try));
        let loser = loser.and_then(|loser| backlog.take_loser(loser, is_value));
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

impl Backlog {
    /// Calls and values each have the whole capacity.
    fn droppable_count(&self, is_value: bool) -> usize {
        if is_value { self.values.len() } else { self.droppable.len() }
    }

    fn take_loser(&mut self, loser: Loser, is_value: bool) -> Option<PendingCall> {
        let value = match (loser, is_value) {
            (Loser::Oldest, false) => return self.remove(*self.droppable.first()?),
            (Loser::Newest, false) => return self.remove(*self.droppable.last()?),
            (Loser::Oldest, true) => self.values.pop_front(),
            (Loser::Newest, true) => self.values.pop_back(),
        };
        value.map(Envelope::Value).map(PendingCall::new)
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
        let waiting = || state.backlog.droppable_count(matches!(envelope, Envelope::Value(_)));
        match last.dropping() {
            Some(policy) if policy.refuses(delivery, waiting) => Err(last.refuse_newest(delivery)),
            dropping => Ok(dropping.is_some()),
        }
    }
}
