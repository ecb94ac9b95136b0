//! What was sent through a supervised reference, and has not started.
//!
//! A call stays here until it starts, and the actor's mailbox carries only its number. So whatever
//! becomes of the actor, the calls that are left are in order, ready for the next. A value is here
//! only between two actors.
//!
//! Each holds a permit of its [`Receiver`]. It is all under the reference's lock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::actor::{self, Actor, Delivery, Envelope, backpressure};
use crate::base::{Handle, Ref, Result, Task, Value, error};
use crate::exec::future::Subscription;
use crate::exec::{Future, Overdraft, Promise, Semaphore};

#[derive(Default)]
pub(super) struct Backlog {
    /// By their numbers.
    pub calls: BTreeMap<u64, PendingCall>,
    pub calls_sent: u64,
    /// The numbers of those that a full mailbox [may drop](super::dropping).
    pub droppable: BTreeSet<u64>,
    pub values: VecDeque<Value>,
    /// The bound between two actors. Each restart has its own.
    pub semaphore: Option<Arc<Semaphore>>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.values.is_empty()
    }

    pub fn remove(&mut self, number: u64) -> Option<PendingCall> {
        self.droppable.remove(&number);
        self.calls.remove(&number)
    }

    pub fn take_all(&mut self) -> Vec<PendingCall> {
        let values = mem::take(&mut self.values).into_iter().map(Envelope::Value);
        self.droppable.clear();
        mem::take(&mut self.calls).into_values().chain(values.map(PendingCall::new)).collect()
    }
}

/// Drop it after the lock.
pub(super) struct PendingCall {
    pub envelope: Envelope<'static>,
    pub permit: Option<Permit>,
    pub is_urgent: bool,
    pub _on_cancel: Option<Subscription>,
    /// For a droppable call. Its end takes the call's message out of the actor's line.
    pub in_line: Option<Promise>,
}

impl PendingCall {
    pub fn new(envelope: Envelope<'static>) -> Self {
        Self { envelope, permit: None, is_urgent: false, _on_cancel: None, in_line: None }
    }
}

/// A permit of a receiver's bound. Drop it after the lock.
pub(crate) struct Permit {
    semaphore: Arc<Semaphore>,
    state: PermitState,
}

enum PermitState {
    /// Nobody is to hear when it is within the bound.
    Held,
    /// The sender is to hear when this is paid.
    Overdrawn(Overdraft),
    /// The actor keeps the permit with the call's message, and this is the future of that offer.
    Offered(Ref<Future>),
}

impl Permit {
    /// Sends `actor`, whose permit this is, the message of the call that holds it.
    pub fn send(&mut self, actor: &Actor, message: Task) {
        match mem::replace(&mut self.state, PermitState::Held) {
            // As an offer, which a cancel can take out of the mailbox.
            PermitState::Overdrawn(overdraft) => {
                self.state =
                    actor.offer(message, overdraft).map_or(PermitState::Held, PermitState::Offered);
            }
            _ => _ = actor.send_quietly(message, Delivery::Queue),
        }
    }

    /// Ready when the permit is within the bound. `None` if it was from the start, or nobody asked.
    pub fn paid(&self) -> Option<&Future> {
        match &self.state {
            PermitState::Held => None,
            PermitState::Overdrawn(overdraft) => Some(overdraft.paid()),
            PermitState::Offered(offer) => Some(offer),
        }
    }

    /// For a call that starts.
    pub fn release(self) {
        if !matches!(self.state, PermitState::Offered(_)) {
            self.semaphore.release(1);
        }
    }

    /// For a call that leaves before its turn.
    pub fn refund(self) {
        match self.state {
            PermitState::Held => _ = self.semaphore.refund(),
            PermitState::Overdrawn(overdraft) => _ = overdraft.cancel(),
            PermitState::Offered(offer) => _ = offer.cancel(),
        }
    }
}

/// What a reference's messages are waiting for: an actor's turn, or a restart.
pub(crate) struct Receiver {
    pub actor: Option<Ref<Actor>>,
    /// The progress of the supervisor's decisions.
    pub restart: Ref<Future>,
    pub semaphore: Option<Arc<Semaphore>>,
}

impl Receiver {
    pub fn is(&self, other: &Self) -> bool {
        let parts = |it: &Self| {
            (it.actor.as_deref().map(std::ptr::from_ref), it.semaphore.as_ref().map(Arc::as_ptr))
        };
        parts(self) == parts(other)
    }

    pub fn has(&self, permit: Option<&Permit>) -> bool {
        self.semaphore.as_ref().map(Arc::as_ptr) == permit.map(|it| Arc::as_ptr(&it.semaphore))
    }

    /// Tells the deadlock check that `future` waits for this. The result is that of `set_needs`.
    pub fn add_waiter(&self, future: &Future) -> bool {
        future.set_owner(self.actor.as_ref().map(|actor| actor.header().downgrade()));
        future.set_needs(self.actor.is_none().then_some(&*self.restart).as_slice())
    }

    /// Takes a permit for a new message. It may hold the sender back, so hold no lock.
    pub fn acquire_permit(
        &self,
        envelope: &Envelope<'_>,
        delivery: Delivery,
    ) -> Result<Option<Permit>> {
        let Some(semaphore) = self.semaphore.clone() else { return Ok(None) };
        match delivery {
            Delivery::Reply | Delivery::Urgent | Delivery::TryUrgent => return Ok(None),
            Delivery::Queue => return Ok(self.overdraw(envelope)),
            _ if semaphore.try_acquire() => {}
            Delivery::Try => {
                return Err(match &self.actor {
                    Some(actor) => error!(Full, "{} has no room", **actor),
                    None => error!(Full, "the actor is restarting, and has no room"),
                });
            }
            Delivery::Wait => {
                if let Some(overdraft) = semaphore.acquire() {
                    self.add_waiter(overdraft.paid());
                    backpressure::hold_back(overdraft, |paid| actor::wait(paid, Duration::MAX))?;
                }
            }
        }
        Ok(Some(Permit { semaphore, state: PermitState::Held }))
    }

    /// Takes a permit, free or not.
    pub fn overdraw(&self, envelope: &Envelope<'_>) -> Option<Permit> {
        let semaphore = self.semaphore.clone()?;
        let state = match envelope.admission() {
            Some(_) => semaphore.acquire().map_or(PermitState::Held, PermitState::Overdrawn),
            None => {
                semaphore.overdraw();
                PermitState::Held
            }
        };
        Some(Permit { semaphore, state })
    }
}
