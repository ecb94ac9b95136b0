//! The calls for keys that are leaving one worker, until that has run their earlier calls.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::{Worker, as_worker};
use crate::actor::{Actor, Delivery, Envelope, Loser};
use crate::base::{Handle, Header, Mutex, Ref, Result, Value};
use crate::exec::{Future, Promise, Semaphore, gate};
use crate::supervision::supervised::{Permit, Receiver};

pub(super) struct Handover {
    /// `None` once they have all been passed on.
    held: Mutex<Option<Held>>,
    /// The old worker. The calls wait for it, and have a bound like that of its mailbox.
    source: Ref<Header>,
    semaphore: Option<Arc<Semaphore>>,
    end: (Promise, Ref<Future>),
}

#[derive(Default)]
struct Held {
    calls: VecDeque<HeldCall>,
    droppable: usize,
}

struct HeldCall {
    envelope: Envelope<'static>,
    /// The key's new worker.
    worker: Ref<Header>,
    is_droppable: bool,
    _permit: Option<Permit>,
}

impl Held {
    /// Keeps `call`, and gives back the one that is dropped for it.
    fn push(&mut self, call: HeldCall, loser: Option<Loser>) -> Option<HeldCall> {
        self.droppable += usize::from(call.is_droppable && loser.is_none());
        self.calls.push_back(call);
        match loser? {
            Loser::Oldest => self.calls.remove(self.calls.iter().position(|it| it.is_droppable)?),
            Loser::Newest => self.calls.pop_back(),
        }
    }
}

impl Handover {
    pub fn new(source: &dyn Worker) -> Arc<Self> {
        let semaphore = source.actors().pop().and_then(|it| it.capacity()).map(Semaphore::new);
        let (held, source) = (Mutex::new(Some(Held::default())), source.handle().to_ref());
        let handover = Arc::new(Self { held, source, semaphore, end: Promise::private() });
        handover.receiver();
        handover
    }

    pub fn source(&self) -> &dyn Worker {
        as_worker(&self.source)
    }

    /// Ready when it has been released.
    pub fn end(&self) -> &Future {
        &self.end.1
    }

    /// With the old worker's actor, which may have been restarted since the last call.
    fn receiver(&self) -> Receiver {
        let actor = self.source().actors().pop();
        self.end().set_owner(actor.as_ref().map(|actor| actor.header().downgrade()));
        Receiver { actor, restart: self.end.1.clone(), semaphore: self.semaphore.clone() }
    }

    pub fn len(&self) -> usize {
        self.held.lock().as_ref().map_or(0, |held| held.calls.len())
    }

    pub fn would_hold_back(&self) -> bool {
        let is_full = self.semaphore.as_ref().is_some_and(|it| it.is_full());
        is_full
            && !self.end().is_ready()
            && !self.source().actors().iter().any(|it| it.is_own_send())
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
        let receiver = self.receiver();
        let source = receiver.actor.as_deref();
        // The old worker's own sends need no room, as they did not before.
        let is_own = source.is_some_and(Actor::is_own_send);
        let delivery = if is_own { Delivery::Reply } else { envelope.delivery(delivery) };
        let dropping = source.and_then(Actor::dropping).filter(|_| delivery.needs_room());
        let waiting = || self.held.lock().as_ref().map_or(0, |held| held.droppable);
        if let Some((source, policy)) = source.zip(dropping)
            && policy.refuses(delivery, waiting)
        {
            return Err(source.refuse_newest(delivery));
        }
        let permit = receiver.acquire_permit(envelope, delivery)?;
        if let Err(error) = envelope.build() {
            permit.into_iter().for_each(Permit::refund);
            return Err(error);
        }
        let _future = envelope.future().inspect(|future| _ = receiver.add_waiter(future));

        let mut guard = self.held.lock();
        let Some(held) = &mut *guard else { return Ok(false) };
        let is_within = permit.as_ref().and_then(Permit::paid).is_none();
        let admission = is_within.then(|| envelope.claim_admission()).flatten();
        let (envelope, worker, is_droppable) =
            (envelope.take(), worker.to_ref(), dropping.is_some());
        let loser = dropping.and_then(|it| it.loser(held.droppable, delivery == Delivery::Try));
        let loser = held.push(HeldCall { envelope, worker, is_droppable, _permit: permit }, loser);
        drop(guard);
        if let Some((loser, source)) = loser.zip(source) {
            source.count_dropped(1);
            loser.envelope.discard(source.overflowed());
        }
        admission.inspect(|admission| _ = admission.settle(Ok(Value::default())));
        Ok(true)
    }

    /// Gives each call and its new worker to `forward` in order, with those that come meanwhile.
    pub fn release(&self, forward: impl Fn(Envelope<'static>, &Header)) {
        loop {
            let mut held = self.held.lock();
            let calls = held.as_mut().map(mem::take).unwrap_or_default().calls;
            if calls.is_empty() {
                *held = None;
                break;
            }
            drop(held);
            for HeldCall { mut envelope, worker, _permit, .. } in calls {
                let admission = envelope.claim_admission();
                // Otherwise its sender has taken it back.
                if envelope.admission().is_none() {
                    forward(envelope, &worker);
                }
                admission.inspect(|admission| _ = admission.settle(Ok(Value::default())));
            }
        }
        self.semaphore.as_ref().inspect(|semaphore| _ = semaphore.close());
        self.end.0.settle(Ok(Value::default()));
    }
}
