//! How a message gets from a supervised reference to the actor that runs it.

use std::mem;

use super::backlog::{Backlog, PendingCall, Permit, Receiver};
use super::dropping::Drops;
use super::{State, Supervised};
use crate::actor::{self, Actor, Delivery, Envelope, Method};
use crate::base::sync::MutexGuard;
use crate::base::{Error, Handle, Ref, Result, Status, Task, Value};
use crate::exec::{Future, Outcome, gate};

/// What must not be done, or dropped, under the reference's lock.
#[derive(Default)]
pub(super) struct Deferred {
    /// The calls whose senders are to hear of their admission, and when that will be.
    admissions: Vec<(u64, Option<Ref<Future>>)>,
    /// The number and the future of a call that has just joined the backlog.
    new_call: Option<(u64, Ref<Future>)>,
    refused: Vec<(PendingCall, Error)>,
    /// The futures that have a new receiver, each with whether a deadlock search has visited it.
    futures: Vec<(Ref<Future>, bool)>,
    permits: Vec<Option<Permit>>,
    methods: Vec<Option<Method>>,
    pub drops: Drops,
}

impl Deferred {
    pub fn add_waiter(&mut self, receiver: &Receiver, future: Option<Ref<Future>>) {
        self.futures.extend(future.map(|future| (future.clone(), receiver.add_waiter(&future))));
    }

    pub fn note(&mut self, receiver: &Receiver, number: u64, call: &PendingCall) {
        self.add_waiter(receiver, call.envelope.future());
        if call.envelope.admission().is_some() {
            let paid = call.permit.as_ref().and_then(Permit::paid).map(Handle::to_ref);
            self.admissions.push((number, paid));
        }
    }

    /// Gives `call` a permit with `receiver`, in place of the one that it has.
    pub fn transfer(&mut self, receiver: &Receiver, call: &mut PendingCall) {
        if !call.is_urgent && !receiver.has(call.permit.as_ref()) {
            self.permits.push(mem::replace(&mut call.permit, receiver.overdraw(&call.envelope)));
        }
    }

    pub fn finish(self, reference: &Supervised) {
        self.drops.finish(reference);
        self.new_call.inspect(|(number, future)| reference.watch_for_cancel(*number, future));
        for (number, paid) in self.admissions {
            let Some(paid) = paid else {
                reference.admit(number);
                continue;
            };
            let reference = reference.downgrade();
            paid.on_answered(move |_| _ = reference.upgrade().inspect(|it| it.admit(number)));
        }
        self.refused.into_iter().for_each(|(call, error)| call.envelope.refuse(error));
        // They all wait for the same thing, so one search finds any cycle.
        if let Some((future, _)) = self.futures.iter().find(|(_, is_searched)| *is_searched) {
            actor::check_link(true, future);
        }
    }
}

impl Supervised {
    pub(super) fn enqueue(&self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Result {
        loop {
            let mut state = self.state.lock();
            if let Some(error) = &state.closed {
                return Err(error.clone());
            }
            let receiver = self.receiver(&mut state);
            drop(state);
            let is_gone = |error: &Error| {
                error.status() == Status::Closed
                    && receiver.actor.as_ref().is_some_and(|actor| actor.is_closing())
            };
            let delivery = envelope.delivery(delivery);
            match self.offer(&receiver, envelope, delivery) {
                Ok(true) => return Ok(()),
                Err(error) if !is_gone(&error) => return Err(error),
                _ => {}
            }
        }
    }

    /// False if there is another receiver by now.
    fn offer(
        &self,
        receiver: &Receiver,
        envelope: &mut Envelope<'_>,
        delivery: Delivery,
    ) -> Result<bool> {
        let method = match (&receiver.actor, &*envelope) {
            (None, Envelope::Value(_)) if delivery.is_urgent() => {
                return delivery.refuse_urgent("a value").map(|()| true);
            }
            (Some(actor), Envelope::Value(value)) => {
                return actor.send_value(value, delivery, true).map(|()| true);
            }
            (Some(actor), Envelope::Call { request, .. }) => actor.check_call(request, delivery)?,
            (None, _) => gate::admit_work().map(|()| None)?,
        };
        let is_droppable = self.admit_droppable(receiver, envelope, delivery)?;
        let permit = receiver.acquire_permit(envelope, delivery)?;
        if let Err(error) = envelope.build() {
            permit.into_iter().for_each(Permit::refund);
            return Err(error);
        }
        let mut state = self.state.lock();
        if state.closed.is_some() || !self.receiver(&mut state).is(receiver) {
            drop(state);
            permit.into_iter().for_each(Permit::refund);
            return Ok(false);
        }
        let mut deferred = Deferred::default();
        let is_value = matches!(envelope, Envelope::Value(_));
        match envelope.take() {
            Envelope::Value(value) => state.backlog.values.push_back(value),
            envelope => {
                state.backlog.calls_sent += 1;
                let number = state.backlog.calls_sent;
                let is_urgent = delivery.is_urgent();
                let mut call = PendingCall { permit, is_urgent, ..PendingCall::new(envelope) };
                deferred.new_call = call.envelope.future().map(|future| (number, future));
                state.backlog.droppable.extend(is_droppable.then_some(number));
                // A try was told that there is room.
                let is_spared = delivery == Delivery::Try;
                let line = is_droppable.then_some((&mut deferred.drops, is_spared));
                self.post_call(receiver, method.as_ref(), (number, &mut call), line);
                deferred.note(receiver, number, &call);
                state.backlog.calls.insert(number, call);
            }
        }
        if is_droppable && receiver.actor.is_none() {
            deferred.drops.trim(&mut state, is_value, delivery);
        }
        drop(state);
        deferred.finish(self);
        if receiver.actor.is_none() {
            self.review();
        }
        Ok(true)
    }

    /// See [`Worker::accept_late`](crate::supervision::router::Worker::accept_late). The call joins the
    /// backlog, so it outlives a crash as those before it do.
    pub(super) fn enqueue_late(&self, envelope: &mut Envelope<'_>) -> bool {
        let Envelope::Call { request, .. } = &*envelope else { return false };
        let mut deferred = Deferred::default();
        let mut state = self.state.lock();
        state.backlog.calls_sent += 1;
        let number = state.backlog.calls_sent;
        let actor = state.actor.clone().filter(|_| !state.is_vacant);
        let is_sent = actor.as_ref().is_some_and(|actor| {
            let Ok(method) = actor.method_for(request) else { return false };
            let message = self.message_for(number, method.as_ref());
            deferred.methods.push(method);
            actor.send_quietly(message, Delivery::Reply)
        });
        // After a crash it waits for the next actor, but none follows a normal exit.
        let has_crashed = actor.as_ref().is_none_or(|actor| actor.is_discarding());
        if !is_sent && (!has_crashed || state.end_reason.is_some()) {
            return false;
        }
        let call = PendingCall::new(envelope.take());
        deferred.new_call = call.envelope.future().map(|future| (number, future));
        let receiver = Receiver { actor, restart: self.restart.clone(), semaphore: None };
        deferred.note(&receiver, number, &call);
        state.backlog.calls.insert(number, call);
        drop(state);
        deferred.finish(self);
        self.review();
        true
    }

    /// A message that fetches its call from the backlog.
    fn message_for(&self, number: u64, method: Option<&Method>) -> Task {
        let reference = self.to_ref();
        Actor::relay_message(method.cloned(), move || {
            let PendingCall { envelope, permit, .. } = reference.remove(number)?;
            permit.into_iter().for_each(Permit::release);
            Some(envelope)
        })
    }

    /// Sends the actor a call's number. If it refuses that, the call waits for the next actor. A
    /// droppable call has a `line`: see [`Drops::push`].
    fn post_call(
        &self,
        receiver: &Receiver,
        method: Option<&Method>,
        (number, call): (u64, &mut PendingCall),
        line: Option<(&mut Drops, bool)>,
    ) {
        let Some(actor) = &receiver.actor else { return };
        let message = self.message_for(number, method);
        match (line, &mut call.permit) {
            (Some((drops, is_spared)), _) => drops.push(actor, message, (number, call), is_spared),
            (_, Some(permit)) => permit.send(actor, message),
            _ if call.is_urgent => _ = actor.send_quietly(message, Delivery::TryUrgent),
            _ => _ = actor.send_quietly(message, Delivery::Queue),
        }
    }

    pub(super) fn remove(&self, number: u64) -> Option<PendingCall> {
        self.state.lock().backlog.remove(number)
    }

    /// Takes a call back as soon as its future is cancelled, or times out. Hold no lock: that of a call
    /// that a router has held may have failed already.
    fn watch_for_cancel(&self, number: u64, future: &Future) {
        let mut subscription = Some(future.observe(self.canceller(number)));
        if let Some(call) = self.state.lock().backlog.calls.get_mut(&number) {
            call._on_cancel = subscription.take();
        }
    }

    fn canceller(&self, number: u64) -> impl FnOnce(&Outcome) + Send + 'static {
        let reference = self.downgrade();
        move |outcome| {
            let Some(reference) = reference.upgrade().filter(|_| outcome.is_err()) else { return };
            let permit = reference.remove(number).and_then(|call| call.permit);
            permit.into_iter().for_each(Permit::refund);
            reference.review();
        }
    }

    /// Tells the sender of a call that it is within the bound, if it is.
    fn admit(&self, number: u64) {
        let mut state = self.state.lock();
        // The bound of an actor that is closing lets everyone in, and counts for nothing.
        let receiver = self.receiver(&mut state);
        let Some(PendingCall { envelope, permit, .. }) = state.backlog.calls.get_mut(&number)
        else {
            return;
        };
        let is_paid = permit.as_ref().and_then(Permit::paid).is_none_or(|paid| paid.is_ready());
        let is_within = receiver.semaphore.is_none() || receiver.has(permit.as_ref()) && is_paid;
        let _future = envelope.future();
        let admission = is_within.then(|| envelope.claim_admission()).flatten();
        drop(state);
        admission.inspect(|admission| _ = admission.settle(Ok(Value::default())));
    }

    /// Gives the waiting values to `actor`, which is about to be the current one. It returns with
    /// the lock, so that no more can come.
    pub(super) fn hand_over_values(&self, actor: &Actor) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        while let Some(value) = state.backlog.values.pop_front() {
            drop(state);
            match actor.send_value(&value, Delivery::Queue, true) {
                Ok(()) => drop(value),
                Err(_) if actor.is_closing() => {
                    // It has crashed already. The rest wait for the next.
                    state = self.state.lock();
                    state.backlog.values.push_front(value);
                    break;
                }
                Err(error) => Envelope::Value(value).refuse(error),
            }
            state = self.state.lock();
        }
        state
    }

    /// Has the current actor, which is new, run the waiting calls.
    pub(super) fn hand_over_calls(&self, state: &mut State, deferred: &mut Deferred) {
        let receiver = self.receiver(state);
        let Some(actor) = &receiver.actor else { return };
        let mut refused = Vec::new();
        let Backlog { calls, droppable, .. } = &mut state.backlog;
        // The actor is running already, so the urgent ones have to be sent first.
        let (urgent, others): (Vec<_>, Vec<_>) = calls.iter_mut().partition(|(_, it)| it.is_urgent);
        for (&number, call) in urgent.into_iter().chain(others) {
            let Envelope::Call { request, .. } = &call.envelope else { continue };
            // As a reply, since it was accepted before any shutdown.
            match actor.check_call(request, Delivery::Reply) {
                Ok(method) => {
                    deferred.transfer(&receiver, call);
                    let line = droppable.contains(&number).then_some((&mut deferred.drops, true));
                    self.post_call(&receiver, method.as_ref(), (number, call), line);
                    deferred.note(&receiver, number, call);
                    deferred.methods.push(method);
                }
                Err(_) if actor.is_closing() => break,
                Err(error) => refused.push((number, error)),
            }
        }
        for (number, error) in refused {
            deferred.refused.extend(state.backlog.remove(number).zip(Some(error)));
        }
    }
}
