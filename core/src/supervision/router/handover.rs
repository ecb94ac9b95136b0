//! The calls for keys that are leaving one worker, until that has run their earlier calls.

use std::mem;
use std::sync::Arc;

use super::Worker;
use crate::actor::{Delivery, Envelope};
use crate::base::{Handle, Header, Mutex, Ref, Result, Value};
use crate::exec::{Future, Promise, Semaphore, gate};
use crate::supervision::supervised::{Permit, Receiver};

pub(super) struct Handover {
    /// `None` once they have all been passed on.
    held: Mutex<Option<Vec<HeldCall>>>,
    /// The calls wait for the old worker, and have a bound like that of its mailbox.
    receiver: Receiver,
    ended: Promise,
}

struct HeldCall {
    envelope: Envelope<'static>,
    /// The key's new worker.
    worker: Ref<Header>,
    _permit: Option<Permit>,
}

impl Handover {
    pub fn new(source: &dyn Worker) -> Arc<Self> {
        let (actor, (ended, end)) = (source.actors().pop(), Promise::private());
        let semaphore = actor.as_ref().and_then(|actor| actor.capacity()).map(Semaphore::new);
        end.set_owner(actor.as_ref().map(|actor| actor.header().downgrade()));
        let receiver = Receiver { actor, restart: end, semaphore };
        Arc::new(Self { held: Mutex::new(Some(Vec::new())), receiver, ended })
    }

    /// Ready when it has been released.
    pub fn end(&self) -> &Future {
        &self.receiver.restart
    }

    pub fn len(&self) -> usize {
        self.held.lock().as_ref().map_or(0, Vec::len)
    }

    /// Keeps a call for `worker`. False if the handover is over, and the call can go there now.
    pub fn hold(
        &self,
        envelope: &mut Envelope<'_>,
        worker: &Header,
        delivery: Delivery,
    ) -> Result<bool> {
        if self.end().is_ready() {
            return Ok(false);
        }
        gate::admit_work()?;
        // The old worker's own sends need no room, as they did not before.
        let is_own =
            self.receiver.actor.as_ref().is_some_and(|it| it.semaphore_for_caller().is_none());
        let delivery = if is_own { Delivery::Reply } else { envelope.delivery(delivery) };
        let permit = self.receiver.acquire_permit(envelope, delivery)?;
        if let Err(error) = envelope.build() {
            permit.into_iter().for_each(Permit::refund);
            return Err(error);
        }
        let _future = envelope.future().inspect(|future| _ = self.receiver.add_waiter(future));

        let mut held = self.held.lock();
        let Some(calls) = &mut *held else { return Ok(false) };
        let is_within = permit.as_ref().and_then(Permit::paid).is_none();
        let admission = is_within.then(|| envelope.claim_admission()).flatten();
        calls.push(HeldCall {
            envelope: envelope.take(),
            worker: worker.to_ref(),
            _permit: permit,
        });
        drop(held);
        admission.inspect(|admission| _ = admission.settle(Ok(Value::default())));
        Ok(true)
    }

    /// Gives each call and its new worker to `forward` in order, with those that come meanwhile.
    pub fn release(&self, forward: impl Fn(Envelope<'static>, &Header)) {
        loop {
            let mut held = self.held.lock();
            let calls = held.as_mut().map(mem::take).unwrap_or_default();
            if calls.is_empty() {
                *held = None;
                break;
            }
            drop(held);
            for HeldCall { mut envelope, worker, _permit } in calls {
                let admission = envelope.claim_admission();
                // Otherwise its sender has taken it back.
                if envelope.admission().is_none() {
                    forward(envelope, &worker);
                }
                admission.inspect(|admission| _ = admission.settle(Ok(Value::default())));
            }
        }
        self.receiver.semaphore.as_ref().inspect(|semaphore| _ = semaphore.close());
        self.ended.settle(Ok(Value::default()));
    }
}
