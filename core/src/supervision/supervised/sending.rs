//! How a letter gets from a supervised reference to the actor that runs it.

use std::mem;

use super::backlog::{Call, Place, Receiver};
use super::{State, Supervised};
use crate::actor::{self, Actor, Delivery, Letter, Method};
use crate::base::error::{Error, Result, Status};
use crate::base::handle::{Handle, Ref};
use crate::base::sync::MutexGuard;
use crate::base::value::Value;
use crate::exec::future::{Future, Outcome};
use crate::exec::gate;

/// What must not be done, or dropped, under the reference's lock.
#[derive(Default)]
pub(super) struct Afterwards {
    /// The calls whose senders are to hear of their admission, and when that will be.
    admissions: Vec<(u64, Option<Ref<Future>>)>,
    refused: Vec<(Call, Error)>,
    /// Those that wait for something else now, and whether a deadlock check has passed them.
    futures: Vec<(Ref<Future>, bool)>,
    places: Vec<Option<Place>>,
    methods: Vec<Method>,
}

impl Afterwards {
    pub fn owe(&mut self, receiver: &Receiver, future: Option<Ref<Future>>) {
        self.futures.extend(future.map(|future| (future.clone(), receiver.owe(&future))));
    }

    pub fn note(&mut self, receiver: &Receiver, number: u64, call: &Call) {
        self.owe(receiver, call.letter.future());
        if call.letter.admission().is_some() {
            let paid = call.place.as_ref().and_then(Place::paid).map(Handle::to_ref);
            self.admissions.push((number, paid));
        }
    }

    /// Gives `call` a place with `receiver`, in place of the one that it has.
    pub fn transfer(&mut self, receiver: &Receiver, call: &mut Call) {
        if !receiver.has(call.place.as_ref()) {
            self.places.push(mem::replace(&mut call.place, receiver.overdraw(&call.letter)));
        }
    }

    pub fn finish(self, reference: &Supervised) {
        for (number, paid) in self.admissions {
            let Some(paid) = paid else {
                reference.admit(number);
                continue;
            };
            let reference = reference.downgrade();
            paid.on_answered(move |_| _ = reference.upgrade().inspect(|it| it.admit(number)));
        }
        self.refused.into_iter().for_each(|(call, error)| call.letter.refuse(error));
        // They all wait for the same thing, so one search finds any cycle.
        if let Some((future, _)) = self.futures.iter().find(|(_, is_searched)| *is_searched) {
            actor::check_link(true, future);
        }
    }
}

impl Supervised {
    pub(crate) fn accept(&self, letter: &mut Letter, delivery: Delivery) -> Result {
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
            match self.offer(&receiver, letter, delivery) {
                Ok(true) => return Ok(()),
                Err(error) if !is_gone(&error) => return Err(error),
                _ => {}
            }
        }
    }

    /// False if there is another receiver by now.
    fn offer(&self, receiver: &Receiver, letter: &mut Letter, delivery: Delivery) -> Result<bool> {
        let method = match (&receiver.actor, &*letter) {
            (Some(actor), Letter::Value(value)) => {
                return actor.send_value(value, delivery, true).map(|()| true);
            }
            (Some(actor), _) => Some(actor.check_call(letter, delivery)?),
            (None, _) => gate::admit_work().map(|()| None)?,
        };
        let place = receiver.acquire_permit(letter, delivery)?;
        let mut state = self.state.lock();
        if state.closed.is_some() || !self.receiver(&mut state).is(receiver) {
            drop(state);
            place.into_iter().for_each(Place::refund);
            return Ok(false);
        }
        let mut afterwards = Afterwards::default();
        match letter.take() {
            Letter::Value(value) => state.backlog.values.push_back(value),
            letter => {
                state.backlog.calls_sent += 1;
                let number = state.backlog.calls_sent;
                let _on_cancel = letter.future().map(|it| it.observe(self.canceller(number)));
                let mut call = Call { letter, place, _on_cancel };
                method.as_ref().inspect(|it| self.summon(receiver, it, number, &mut call));
                afterwards.note(receiver, number, &call);
                state.backlog.calls.insert(number, call);
            }
        }
        drop(state);
        afterwards.finish(self);
        if receiver.actor.is_none() {
            self.review();
        }
        Ok(true)
    }

    /// Has the actor run a call when its turn comes. If it refuses, the call waits for the next.
    fn summon(&self, receiver: &Receiver, method: &Method, number: u64, call: &mut Call) {
        let Some(actor) = &receiver.actor else { return };
        let reference = self.to_ref();
        let message = Actor::relay_message(&call.letter, method.clone(), move || {
            let Call { letter, place, .. } = reference.remove(number)?;
            place.into_iter().for_each(Place::release);
            Some(letter)
        });
        match &mut call.place {
            Some(place) => place.send(actor, message),
            None => actor.send_quietly(message, Delivery::Queue),
        }
    }

    fn remove(&self, number: u64) -> Option<Call> {
        self.state.lock().backlog.calls.remove(&number)
    }

    /// Takes a call back as soon as its future is cancelled, or times out.
    fn canceller(&self, number: u64) -> impl FnOnce(&Outcome) + Send + 'static {
        let reference = self.downgrade();
        move |outcome| {
            let Some(reference) = reference.upgrade().filter(|_| outcome.is_err()) else { return };
            let place = reference.remove(number).and_then(|call| call.place);
            place.into_iter().for_each(Place::refund);
            reference.review();
        }
    }

    /// Tells the sender of a call that it is within the bound, if it is.
    fn admit(&self, number: u64) {
        let mut state = self.state.lock();
        // The bound of an actor that is closing lets everyone in, and counts for nothing.
        let receiver = self.receiver(&mut state);
        let Some(Call { letter, place, .. }) = state.backlog.calls.get_mut(&number) else { return };
        let is_paid = place.as_ref().and_then(Place::paid).is_none_or(|paid| paid.is_ready());
        let is_within = receiver.room.is_none() || receiver.has(place.as_ref()) && is_paid;
        let _future = letter.future();
        let admission = is_within.then(|| letter.claim_admission()).flatten();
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
                Err(error) => Letter::Value(value).refuse(error),
            }
            state = self.state.lock();
        }
        state
    }

    /// Has the current actor, which is new, run the waiting calls.
    pub(super) fn hand_over_calls(&self, state: &mut State, afterwards: &mut Afterwards) {
        let receiver = self.receiver(state);
        let Some(actor) = &receiver.actor else { return };
        let mut refused = Vec::new();
        for (&number, call) in &mut state.backlog.calls {
            // As a reply, since it was accepted before any shutdown.
            match actor.check_call(&call.letter, Delivery::Reply) {
                Ok(method) => {
                    afterwards.transfer(&receiver, call);
                    self.summon(&receiver, &method, number, call);
                    afterwards.note(&receiver, number, call);
                    afterwards.methods.push(method);
                }
                Err(_) if actor.is_closing() => break,
                Err(error) => refused.push((number, error)),
            }
        }
        for (number, error) in refused {
            afterwards.refused.extend(state.backlog.calls.remove(&number).zip(Some(error)));
        }
    }
}
