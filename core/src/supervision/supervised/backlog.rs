//! What was sent through a supervised reference, and has not started.
//!
//! A call stays here until it starts, and the actor's mailbox carries only its number. So whatever
//! becomes of the actor, the calls that are left are in order, ready for the next. A value is here
//! only between two actors.
//!
//! Each takes a place in the bound of its [`Receiver`]. It is all under the reference's lock.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::actor::{self, Actor, Delivery, Letter, backpressure};
use crate::base::error::Result;
use crate::base::handle::{Handle, Ref};
use crate::base::task::Task;
use crate::base::value::Value;
use crate::error;
use crate::exec::future::{Future, Subscription};
use crate::exec::semaphore::{Overdraft, Semaphore};

#[derive(Default)]
pub(super) struct Backlog {
    /// By their numbers.
    pub calls: BTreeMap<u64, Call>,
    pub calls_sent: u64,
    pub values: VecDeque<Value>,
    /// The bound between two actors. Each restart has its own.
    pub room: Option<Arc<Semaphore>>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.values.is_empty()
    }

    pub fn take_all(&mut self) -> Vec<Call> {
        let values = mem::take(&mut self.values).into_iter().map(Letter::Value);
        let values = values.map(|letter| Call { letter, place: None, _on_cancel: None });
        mem::take(&mut self.calls).into_values().chain(values).collect()
    }
}

/// Drop it after the lock.
pub(super) struct Call {
    pub letter: Letter,
    pub place: Option<Place>,
    pub _on_cancel: Option<Subscription>,
}

/// A permit of a receiver's bound. Drop it after the lock.
pub(super) struct Place {
    room: Arc<Semaphore>,
    tenure: Tenure,
}

enum Tenure {
    /// Nobody is to hear when it is within the bound.
    Held,
    /// The sender is to hear when this is paid.
    Overdrawn(Overdraft),
    /// The actor keeps the permit with the call's message, and this is the future of that offer.
    Offered(Ref<Future>),
}

impl Place {
    /// Sends `actor`, whose room this is, the message of the call that has the place.
    pub fn send(&mut self, actor: &Actor, message: Task) {
        match mem::replace(&mut self.tenure, Tenure::Held) {
            // As an offer, which a cancel can take out of the mailbox.
            Tenure::Overdrawn(overdraft) => {
                self.tenure = actor.offer(message, overdraft).map_or(Tenure::Held, Tenure::Offered);
            }
            _ => actor.send_quietly(message, Delivery::Queue),
        }
    }

    /// Ready when the place is within the bound. `None` if it was from the start, or nobody asked.
    pub fn paid(&self) -> Option<&Future> {
        match &self.tenure {
            Tenure::Held => None,
            Tenure::Overdrawn(overdraft) => Some(overdraft.paid()),
            Tenure::Offered(offer) => Some(offer),
        }
    }

    /// For a call that starts.
    pub fn release(self) {
        if !matches!(self.tenure, Tenure::Offered(_)) {
            self.room.release(1);
        }
    }

    /// For a call that leaves before its turn.
    pub fn refund(self) {
        match self.tenure {
            Tenure::Held => _ = self.room.refund(),
            Tenure::Overdrawn(overdraft) => _ = overdraft.cancel(),
            Tenure::Offered(offer) => _ = offer.cancel(),
        }
    }
}

/// What a reference's letters are waiting for: an actor's turn, or a restart.
pub(super) struct Receiver {
    pub actor: Option<Ref<Actor>>,
    /// The progress of the supervisor's decisions.
    pub restart: Ref<Future>,
    pub room: Option<Arc<Semaphore>>,
}

impl Receiver {
    pub fn is(&self, other: &Self) -> bool {
        let parts = |it: &Self| {
            (it.actor.as_deref().map(std::ptr::from_ref), it.room.as_ref().map(Arc::as_ptr))
        };
        parts(self) == parts(other)
    }

    pub fn has(&self, place: Option<&Place>) -> bool {
        self.room.as_ref().map(Arc::as_ptr) == place.map(|it| Arc::as_ptr(&it.room))
    }

    /// Tells the deadlock check that `future` waits for this. The result is that of `set_needs`.
    pub fn owe(&self, future: &Future) -> bool {
        future.set_owner(self.actor.as_ref().map(|actor| actor.header().downgrade()));
        future.set_needs(self.actor.is_none().then_some(&*self.restart).as_slice())
    }

    /// Takes a place for a new letter. It may hold the sender back, so hold no lock.
    pub fn acquire_permit(&self, letter: &Letter, delivery: Delivery) -> Result<Option<Place>> {
        let Some(room) = self.room.clone() else { return Ok(None) };
        match delivery {
            Delivery::Reply => return Ok(None),
            Delivery::Queue => return Ok(self.overdraw(letter)),
            _ if room.try_acquire() => {}
            Delivery::Try => {
                return Err(match &self.actor {
                    Some(actor) => error!(Full, "{} has no room", **actor),
                    None => error!(Full, "the actor is restarting, and has no room"),
                });
            }
            Delivery::Wait => {
                if let Some(overdraft) = room.acquire() {
                    self.owe(overdraft.paid());
                    backpressure::hold_back(overdraft, |paid| actor::wait(paid, Duration::MAX))?;
                }
            }
        }
        Ok(Some(Place { room, tenure: Tenure::Held }))
    }

    /// Takes a place, free or not.
    pub fn overdraw(&self, letter: &Letter) -> Option<Place> {
        let room = self.room.clone()?;
        let tenure = match letter.admission() {
            Some(_) => room.acquire().map_or(Tenure::Held, Tenure::Overdrawn),
            None => {
                room.overdraw();
                Tenure::Held
            }
        };
        Some(Place { room, tenure })
    }
}
