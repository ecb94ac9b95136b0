//! Mailboxes that drop a message when they are full, in place of holding its sender back.
//!
//! Such a mailbox has no semaphore. Whatever would take a permit is *droppable*, and waits in the
//! [line](super::line), whose length is what the capacity bounds.

use super::line::Entry;
use super::{Actor, Delivery};
use crate::base::{Error, Flag, Handle, Ref, Result, Task, error};
use crate::exec::wait_queue::Key;
use crate::exec::{Future, progress};

/// What a full mailbox does with one more message.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Overflow {
    /// It holds the sender back, and drops nothing.
    #[default]
    Wait,
    /// It drops the message that has waited longest.
    DropOldest,
    /// It drops the new one.
    DropNewest,
}

/// The policy of a mailbox that drops. Whatever keeps messages for such an actor follows it too.
#[derive(Clone, Copy)]
pub(crate) struct DropPolicy {
    loser: Loser,
    capacity: usize,
}

/// The message that is dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loser {
    Oldest,
    Newest,
}

impl DropPolicy {
    /// For one more message behind `waiting` others. It `is_spared` if its sender was told that there is
    /// room, and has lost a race for that.
    pub fn loser(self, waiting: usize, is_spared: bool) -> Option<Loser> {
        let is_dropped = waiting >= self.capacity && !(is_spared && self.loser == Loser::Newest);
        is_dropped.then_some(self.loser)
    }

    /// Whether a new message would only be dropped, and its sender looks at the result.
    pub fn refuses(self, delivery: Delivery, waiting: impl FnOnce() -> usize) -> bool {
        self.loser == Loser::Newest && delivery != Delivery::Wait && waiting() >= self.capacity
    }
}

/// A message that may be dropped to keep a mailbox within its bound.
pub struct Droppable {
    task: Task,
    /// Fails with the drop, and takes the message back if it fails first.
    future: Option<Ref<Future>>,
}

impl Droppable {
    pub(super) fn into_task(self) -> Task {
        self.task
    }
}

impl Actor {
    /// `None` unless its mailbox drops.
    #[inline]
    pub(crate) fn dropping(&self) -> Option<DropPolicy> {
        let side = self.side.get()?;
        let loser = match side.overflow {
            Overflow::Wait => return None,
            Overflow::DropOldest => Loser::Oldest,
            Overflow::DropNewest => Loser::Newest,
        };
        Some(DropPolicy { loser, capacity: side.capacity })
    }

    /// The error of a call that it drops.
    pub(crate) fn overflowed(&self) -> Error {
        error!(Full, "the mailbox of {self} was full, and dropped the call")
    }

    /// Whether one more message would have it drop one.
    pub(crate) fn would_drop(&self) -> bool {
        self.dropping().is_some_and(|it| it.loser(self.cold().line_len(), false).is_some())
    }

    /// Whether a new message is droppable. It refuses one that would only be dropped, if its sender
    /// looks at the result.
    pub(crate) fn admit_droppable(&self, delivery: Delivery) -> Result<bool> {
        match self.dropping() {
            Some(_) if !delivery.needs_room() || self.is_own_send() => Ok(false),
            Some(policy) if policy.refuses(delivery, || self.cold().line_len()) => {
                Err(self.refuse_newest(delivery))
            }
            dropping => Ok(dropping.is_some()),
        }
    }

    /// For a new message that its full mailbox has no room for. A try has lost nothing.
    pub(crate) fn refuse_newest(&self, delivery: Delivery) -> Error {
        self.count_dropped(usize::from(delivery != Delivery::Try));
        if delivery == Delivery::Try { self.no_room() } else { self.overflowed() }
    }

    /// Queues `task` and, if that makes one too many, drops one. A drop fails `future`, and if that fails
    /// first, the message leaves.
    pub(crate) fn push_droppable(&self, task: Task, future: Option<&Future>) -> Pushed {
        let policy = self.dropping().expect("it has admitted a droppable message");
        let is_spared = task.has(Flag::Checked);
        let task = progress::observe(task.with_if(Flag::Droppable, false), self);
        let message = Droppable { task, future: future.map(Handle::to_ref) };
        let mut pushed = Pushed { actor: self.to_ref(), loser: None, is_refused: false, own: None };

        let mut cold = self.cold();
        let loser = policy.loser(cold.line_len(), is_spared);
        pushed.is_refused = self.is_closing();
        if pushed.is_refused || loser == Some(Loser::Newest) {
            pushed.loser = Some(message);
            return pushed;
        } else if loser == Some(Loser::Oldest)
            && let Some(Entry::Droppable(oldest)) = cold.take_oldest_in_line()
        {
            pushed.loser = Some(oldest);
        }
        let key = self.join_line(&mut cold, Entry::Droppable(message));
        pushed.own = future.map(|future| (future.to_ref(), key));
        pushed
    }
}

/// What is left of a push, for when no lock is held.
#[must_use]
pub(crate) struct Pushed {
    actor: Ref<Actor>,
    /// The message that is not to run.
    loser: Option<Droppable>,
    /// Whether that is the new one, since the actor has stopped.
    is_refused: bool,
    /// The future of the new message, and its place in the line.
    own: Option<(Ref<Future>, Key)>,
}

impl Pushed {
    /// Fails if the actor had stopped.
    pub fn finish(self) -> Result {
        let Self { actor, loser, is_refused, own } = self;
        let reason = || if is_refused { actor.stopped() } else { actor.overflowed() };
        if let Some(Droppable { future, .. }) = &loser {
            actor.count_dropped(usize::from(!is_refused));
            future.as_ref().inspect(|future| _ = future.abort(reason()));
        }
        if let Some((future, key)) = own {
            let actor = actor.downgrade();
            future.on_answered(move |outcome| {
                let actor = outcome.is_err().then(|| actor.upgrade()).flatten();
                drop(actor.and_then(|actor| actor.cold().leave_line(key)));
            });
        }
        if is_refused { Err(reason()) } else { Ok(()) }
    }
}
