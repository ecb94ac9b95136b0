//! How an actor takes a [`TypedCall`].

use std::sync::Arc;

use super::{Request, TypedCall};
use crate::actor::running::ActorCall;
use crate::actor::{Actor, Delivery};
use crate::base::{Mutex, Ref, Result, Task, Value, error};
use crate::exec::timer::{Schedule, TimerBody};
use crate::exec::{Future, Promise};

impl Actor {
    /// Fails unless `call` was made for a context like this actor's.
    pub(super) fn check_type(&self, call: &TypedCall<'_>) -> Result {
        match call.runs_on(self.context_type) {
            true => Ok(()),
            false => Err(error!(InvalidArgument, "{self} is not of the typed call's language")),
        }
    }

    /// See [`Actor::accept`].
    pub(super) fn accept_typed(
        &self,
        call: &mut TypedCall<'_>,
        reply: &mut Option<Promise>,
        admission: &mut Option<Promise>,
        delivery: Delivery,
    ) -> Result<Option<Ref<Future>>> {
        self.check_type(call)?;
        let mut offered = None;
        if admission.is_some() && delivery == Delivery::Queue && self.semaphore().is_some() {
            offered = Some(self.offer_typed(call)?);
        } else {
            let takes_room = self.admit(self.word().state(), delivery)?;
            let refund = |_: &_| _ = takes_room.then(|| self.refund_permit());
            let task = call.take_task().inspect_err(refund)?;
            match (self.count_message(delivery, takes_room), reply.take()) {
                (Ok(counted), Some(promise)) => counted.ask(promise, |cx| cx.run(task)),
                (Ok(counted), None) => counted.send(task),
                (Err(error), promise) => {
                    call.put_task(task);
                    *reply = promise;
                    return Err(error);
                }
            }
        }
        admission.take().inspect(|admission| _ = admission.settle(Ok(Value::default())));
        Ok(offered)
    }

    /// A refused offer drops its message, so that has only a share of the call.
    fn offer_typed(&self, call: &mut TypedCall<'_>) -> Result<Ref<Future>> {
        self.admit(self.word().state(), Delivery::Reply)?;
        let ours = Arc::new(Mutex::new(Some(call.take_task()?)));
        let theirs = ours.clone();
        let run = move || {
            let task = theirs.lock().take();
            ActorCall::with_running(|cx| task.into_iter().for_each(|task| cx.run(task)));
        };
        self.send_async(Task::from_fn(run)).inspect_err(|_| {
            let task = ours.lock().take();
            task.into_iter().for_each(|task| call.put_task(task));
        })
    }

    /// Sets a timer for a `request` that is typed, and has been checked.
    pub(super) fn call_typed_later(
        &self,
        request: Request<'_>,
        schedule: Schedule,
    ) -> Result<TimerBody> {
        let request = request.keep()?;
        self.call_later(c"", schedule, move |_| {
            let Request::Typed(mut call) = request.lend() else { return };
            match call.take_task() {
                Ok(task) => ActorCall::with_running(|cx| cx.run(task)),
                Err(error) => _ = Delivery::Reply.report("a timer's call", error),
            }
        })
    }
}
