//! Methods that any language can call by name.
//!
//! A name is looked up when its call is sent, and the message holds the method that it found. A call
//! straight to an actor is reserved and committed as any message is. Through another reference it
//! travels in an [`Envelope`], as a [`TypedCall`] always does.

mod envelope;
mod index;
mod method;
mod request;
mod typed;

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;

use super::running::ActorCall;
use super::{Actor, Delivery};
use crate::base::trace::Site;
use crate::base::value::Arguments;
use crate::base::{Draft, Error, Flag, Ref, Result, Task, Value, error, warning};
use crate::exec::timer::{Schedule, TimerBody};
use crate::exec::{Future, Promise, Semaphore, gate};
pub use envelope::Envelope;
use index::Entry;
pub use index::Index;
pub use method::Method;
pub use request::{Request, TypedCall};

#[derive(Default)]
pub struct Methods {
    /// By the keys of their entries in the [`Index`].
    named: BTreeMap<usize, Method>,
    fallback: Option<Method>,
}

/// What the log calls a call of that name.
struct CallTo<'a>(&'a CStr);

impl fmt::Display for CallTo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a call to {:?}", self.0)
    }
}

#[inline(always)]
fn suggest_site(name: &CStr) {
    Site::suggest(|| name.to_string_lossy().into());
}

impl Actor {
    /// Makes `method` callable by its name, in place of an earlier one.
    pub fn expose(&self, method: Method) {
        let mut cold = self.cold();
        let key = self.side().methods.add(&method).key();
        let replaced = cold.methods.get().named.insert(key, method);
        drop(cold);
        drop(replaced);
    }

    /// Has `method` get the calls of every name that has none, in place of an earlier one.
    pub fn expose_fallback(&self, method: Method) {
        let replaced = self.cold().methods.get().fallback.replace(method);
        drop(replaced);
    }

    /// The method of that `name`, if it can be had without the lock, as nearly always.
    #[inline(always)]
    pub fn indexed_method(&self, name: &CStr) -> Option<Method> {
        self.entry(name)?.method()
    }

    #[inline(always)]
    fn entry(&self, name: &CStr) -> Option<&Entry> {
        self.side.get()?.methods.find(name.to_bytes())
    }

    pub(crate) fn method(&self, name: &CStr) -> Result<Method> {
        let locked = || {
            let cold = self.cold();
            let methods = cold.methods.peek()?;
            let named = self.entry(name).and_then(|entry| methods.named.get(&entry.key()));
            named.cloned().or_else(|| Some(methods.fallback.clone()?.renamed(name)))
        };
        let found = self.indexed_method(name).or_else(locked);
        found.ok_or_else(|| error!(NotFound, "{self} has no method {name:?}"))
    }

    /// A message for a commit.
    #[inline(always)]
    pub fn reserve_call(
        &self,
        method: Method,
        arguments: &Arguments<'_>,
        delivery: Delivery,
    ) -> Result<Task> {
        method.into_message(
            arguments,
            #[inline(always)]
            |shape, name| {
                let draft = self.reserve(shape, delivery, CallTo(name))?;
                suggest_site(name);
                Ok(draft)
            },
        )
    }

    /// Sets a timer. A named call is for the method that has that name now.
    pub(crate) fn call_method_later(
        &self,
        request: Request<'_>,
        schedule: Schedule,
    ) -> Result<TimerBody> {
        // In this order, since an exit removes the methods.
        let (method, is_closing) = (self.method_for(&request), self.is_closing());
        let method = if is_closing { Err(self.stopped()) } else { method };
        let method = method.map_err(|error| Delivery::Reply.report("a timer", error))?;
        let (Some(method), Request::Named { method: name, arguments }) = (method, &request) else {
            return self.call_typed_later(request, schedule);
        };
        let mut made = Value::default();
        let values = method.prepare(arguments, &mut made).to_vec();
        self.call_later(name, schedule, move |actor| method.call(actor.context_pointer(), &values))
    }

    /// Fails if it cannot run `request`. A typed call needs no method.
    #[inline]
    pub(crate) fn method_for(&self, request: &Request<'_>) -> Result<Option<Method>> {
        match request {
            Request::Named { method, .. } => self.method(method).map(Some),
            Request::Typed(call) => self.check_type(call).map(|()| None),
        }
    }

    /// Sends it what `envelope` holds, as a reference does.
    pub(crate) fn accept(
        &self,
        envelope: &mut Envelope<'_>,
        delivery: Delivery,
    ) -> Result<Option<Ref<Future>>> {
        let delivery = envelope.delivery(delivery);
        let (name, arguments, reply, admission) = match envelope {
            Envelope::Value(value) => {
                return self.send_value(value, delivery, false).map(|()| None);
            }
            Envelope::Call { request: Request::Typed(call), reply, admission } => {
                return self.accept_typed(call, reply, admission, delivery);
            }
            Envelope::Call { request: Request::Named { method, arguments }, reply, admission } => {
                (method, arguments, reply, admission)
            }
        };
        // In this order, since an exit removes the methods.
        let (method, state) = (self.method(name), self.word().state());
        if delivery.is_refused_by(state) {
            return Err(self.stopped());
        }
        let call = method?.into_message(arguments, |shape, _| Draft::unaddressed(shape))?;
        let mut offered = None;
        if admission.is_some() && delivery == Delivery::Queue {
            suggest_site(name);
            offered = Some(self.send_async(call)?);
        } else {
            let counted = self.count_message(delivery, self.admit(state, delivery)?)?;
            suggest_site(name);
            match reply.take() {
                Some(promise) => counted.ask(promise, |cx| cx.run(call)),
                None => counted.send(call),
            }
        }
        admission.take().inspect(|admission| _ = admission.settle(Ok(Value::default())));
        Ok(offered)
    }
}

/// For a supervisor and its references, which keep each call until it starts.
impl Actor {
    /// Finds the method for `request`, if it needs one, and fails if the actor would refuse it. It
    /// takes no permit.
    pub(crate) fn check_call(
        &self,
        request: &Request<'_>,
        delivery: Delivery,
    ) -> Result<Option<Method>> {
        // In this order, since an exit removes the methods.
        let (method, state) = (self.method_for(request), self.word().state());
        if state.is_closing() {
            return Err(self.stopped());
        } else if delivery != Delivery::Reply {
            gate::admit_work()?;
        }
        self.admit(state, Delivery::Reply).and(method)
    }

    /// The bound that holds for what the calling thread sends.
    pub(crate) fn semaphore_for_caller(&self) -> Option<Arc<Semaphore>> {
        self.semaphore().filter(|_| !self.is_running()).cloned()
    }

    /// A message that runs what `fetch` gives, unless that call has gone elsewhere.
    /// Nothing is lost if the message is refused or dropped.
    pub(crate) fn relay_message(
        method: Option<Method>,
        fetch: impl FnOnce() -> Option<Envelope<'static>> + Send + 'static,
    ) -> Task {
        method.as_ref().inspect(|method| suggest_site(method.name()));
        let run = move || {
            let skip = || ActorCall::with_running(|cx| cx.actor.tally.uncount_message());
            let Some(Envelope::Call { request, reply, admission }) = fetch() else {
                return skip();
            };
            let Some(future) = Promise::claim_for_step(reply.as_ref()) else {
                return skip();
            };
            if !admission.iter().all(Promise::claim) {
                return skip();
            }
            admission.inspect(|admission| _ = admission.settle(Ok(Value::default())));
            let future = future.or_else(|| reply.as_ref().map(Promise::placeholder));
            ActorCall::with_running(|cx| {
                cx.run_for(reply, future.as_deref(), || match (request, method) {
                    (Request::Named { arguments, .. }, Some(method)) => {
                        let mut made = Value::default();
                        let values = method.prepare(&arguments, &mut made);
                        method.call(cx.actor.context_pointer(), values);
                        cx.dispose((method, arguments, made), drop);
                    }
                    (Request::Typed(mut call), _) => cx.run(call.take_task().expect("it is built")),
                    (Request::Named { .. }, None) => unreachable!("`check_call` found its method"),
                });
            });
        };
        Task::from_fn(run).with(Flag::Answered)
    }

    /// Queues a message that needs no permit, and is no dead letter if it is refused or dropped.
    /// False if it is refused.
    pub(crate) fn send_quietly(&self, message: Task, delivery: Delivery) -> bool {
        let counted = self.count_message(delivery, false).inspect_err(|_| Site::forget());
        counted.map(|counted| counted.send(message.with(Flag::Answered))).is_ok()
    }

    /// Refuses what was waiting for this actor's successor. One line of the log covers them all.
    pub(crate) fn refuse_all(
        &self,
        envelopes: impl Iterator<Item = Envelope<'static>>,
        error: &Error,
    ) {
        let (answered, mut dead): (Vec<_>, Vec<_>) =
            envelopes.partition(|it| it.open_promise().is_some());
        match dead.len() {
            _ if self.expects(error) => {}
            0 => {}
            1 => dead.remove(0).refuse(error.clone()),
            count => warning!("dead letters: {} and {} more: {error}", dead[0], count - 1),
        }
        for promise in answered.iter().filter_map(Envelope::promise) {
            match self.expects(error) {
                true => promise.fail_quietly(error.clone()),
                false => promise.settle(Err(error.clone())),
            };
        }
    }
}
