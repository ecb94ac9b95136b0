//! Methods that any language can call by name.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::fmt;
use std::sync::Arc;

use super::running::ActorCall;
use super::{Actor, Delivery};
use crate::base::trace::Site;
use crate::base::{Error, Flag, Ref, Result, Task, Value, error, warning};
use crate::exec::timer::{Schedule, TimerBody};
use crate::exec::{Future, Promise, Semaphore, Subject, gate};

/// Takes the name and the list of arguments. It runs in the actor's turn, as the running call.
pub type Method = Arc<dyn Fn(&Actor, &CStr, &Value) + Send + Sync>;

#[derive(Default)]
pub struct Methods {
    named: HashMap<CString, Method>,
    fallback: Option<Method>,
}

/// Finds a method without the lock.
#[derive(Default)]
#[allow(dead_code, reason = "the side table is about to get one")]
pub struct Index {}

/// A named call or a value, on its way through a reference to an actor.
pub enum Envelope {
    /// A call of a method.
    Call {
        /// The method's name.
        method: CString,
        /// A list, or nil for none.
        arguments: Value,
        /// Where its result goes, if anywhere.
        reply: Option<Promise>,
        /// Settled once it is within its receiver's bound, if the sender has asked for that.
        admission: Option<Promise>,
    },
    /// A value for `receive`.
    Value(Value),
}

impl Envelope {
    pub(crate) fn call(method: &CStr, arguments: Value) -> Self {
        Self::Call { method: method.into(), arguments, reply: None, admission: None }
    }

    pub(crate) fn set_reply(&mut self, promise: Promise) {
        if let Self::Call { reply, .. } = self {
            *reply = Some(promise);
        }
    }

    pub(crate) fn set_admission(&mut self, promise: Promise) {
        if let Self::Call { admission, .. } = self {
            promise.future().inspect(|future| future.set_subject(Subject::Room));
            *admission = Some(promise);
        }
    }

    pub(crate) fn admission(&self) -> Option<&Promise> {
        if let Self::Call { admission, .. } = self { admission.as_ref() } else { None }
    }

    /// Takes that promise, unless its future has been cancelled. Now it no longer can be.
    pub(crate) fn claim_admission(&mut self) -> Option<Promise> {
        let Self::Call { admission, .. } = self else { return None };
        admission.take_if(|promise| promise.claim())
    }

    fn promise(&self) -> Option<&Promise> {
        if let Self::Call { reply: Some(reply), .. } = self {
            Some(reply)
        } else {
            self.admission()
        }
    }

    /// That promise, unless the deadlock check has answered it to let the sender go on.
    fn open_promise(&self) -> Option<&Promise> {
        let has_succeeded =
            |it: Ref<Future>| it.is_ready() && it.read().is_some_and(|it| it.is_ok());
        self.promise().filter(|promise| !promise.future().is_some_and(has_succeeded))
    }

    /// The future that its sender has, if any.
    pub(crate) fn future(&self) -> Option<Ref<Future>> {
        self.promise()?.future()
    }

    fn name(&self) -> &CStr {
        if let Self::Call { method, .. } = self { method } else { c"" }
    }

    /// Moves the message out of a borrow, for a receiver that accepts it by keeping it.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Value(Value::default()))
    }

    /// Fails its future or, if it has none, logs it.
    pub(crate) fn refuse(self, error: Error) {
        match self.open_promise() {
            Some(promise) => _ = promise.settle(Err(error)),
            None => warning!("dead letter: {self}: {error}"),
        }
    }
}

impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call { method, .. } => write!(f, "a call to {method:?}"),
            Self::Value(_) => f.write_str("a value"),
        }
    }
}

impl Actor {
    /// Makes `method` callable as `name` or, with none, as every name that has no method. It
    /// replaces an earlier one.
    pub fn expose(&self, name: Option<&CStr>, method: Method) {
        let mut cold = self.cold();
        let methods = cold.methods.get();
        let replaced = match name {
            Some(name) => methods.named.insert(name.into(), method),
            None => methods.fallback.replace(method),
        };
        drop(cold);
        drop(replaced);
    }

    /// Sets a timer for the method that has that `name` now.
    pub(crate) fn call_method_later(
        &self,
        name: &CStr,
        arguments: Value,
        schedule: Schedule,
    ) -> Result<TimerBody> {
        // In this order, since an exit removes the methods.
        let (method, is_closing) = (self.method(name), self.is_closing());
        let method = if is_closing { Err(self.stopped()) } else { method };
        let method = method.map_err(|error| Delivery::Reply.report("a timer", error))?;
        let owned_name = name.to_owned();
        self.call_later(name, schedule, move |actor| method(actor, &owned_name, &arguments))
    }

    fn method(&self, name: &CStr) -> Result<Method> {
        let cold = self.cold();
        let found = cold.methods.peek().and_then(|it| it.named.get(name).or(it.fallback.as_ref()));
        found.cloned().ok_or_else(|| error!(NotFound, "{self} has no method {name:?}"))
    }

    /// Sends it what `envelope` holds, as a reference does.
    pub(crate) fn accept(
        &self,
        envelope: &mut Envelope,
        delivery: Delivery,
    ) -> Result<Option<Ref<Future>>> {
        let (name, arguments, reply, admission) = match envelope {
            Envelope::Value(value) => {
                return self.send_value(value, delivery, false).map(|()| None);
            }
            Envelope::Call { method, arguments, reply, admission } => {
                (method, arguments, reply, admission)
            }
        };
        // In this order, since an exit removes the methods.
        let (method, state) = (self.method(name), self.word().state());
        if delivery.is_refused_by(state) {
            return Err(self.stopped());
        }
        let call = (method?, name.clone(), arguments.clone());
        let run = move |cx: ActorCall<'_>| {
            call.0(cx.actor, &call.1, &call.2);
            cx.dispose(call, drop);
        };
        let suggest_site = || Site::suggest(|| name.to_string_lossy().into());
        let mut offered = None;
        if admission.is_some() && delivery == Delivery::Queue {
            suggest_site();
            offered = Some(self.send_async(Task::from_fn(|| ActorCall::with_running(run)))?);
        } else {
            let counted = self.count_message(delivery, self.admit(state, delivery)?)?;
            suggest_site();
            match reply.take() {
                Some(promise) => counted.ask(promise, run),
                None => counted.send(Task::from_fn(|| ActorCall::with_running(run))),
            }
        }
        admission.take().inspect(|admission| _ = admission.settle(Ok(Value::default())));
        Ok(offered)
    }
}

/// For a supervisor and its references, which keep each call until it starts.
impl Actor {
    /// Finds the method for `envelope`, and fails if the actor would refuse it. It takes no permit.
    pub(crate) fn check_call(&self, envelope: &Envelope, delivery: Delivery) -> Result<Method> {
        // In this order, since an exit removes the methods.
        let (method, state) = (self.method(envelope.name()), self.word().state());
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

    /// A message that runs what `fetch` gives, which is `envelope` unless that has gone elsewhere.
    /// Nothing is lost if the message is refused or dropped.
    pub(crate) fn relay_message(
        envelope: &Envelope,
        method: Method,
        fetch: impl FnOnce() -> Option<Envelope> + Send + 'static,
    ) -> Task {
        Site::suggest(|| envelope.name().to_string_lossy().into());
        let run = move || {
            let Some(Envelope::Call { method: name, arguments, reply, admission }) = fetch() else {
                return;
            };
            let Some(future) = Promise::claim_for_step(reply.as_ref()) else {
                return;
            };
            if !admission.iter().all(Promise::claim) {
                return;
            }
            admission.inspect(|admission| _ = admission.settle(Ok(Value::default())));
            let future = future.or_else(|| reply.as_ref().map(Promise::placeholder));
            ActorCall::with_running(|cx| {
                cx.run_for(reply, future.as_deref(), || {
                    method(cx.actor, &name, &arguments);
                    cx.dispose((method, name, arguments), drop);
                });
            });
        };
        Task::from_fn(run).with(Flag::Answered)
    }

    /// Queues a message that needs no permit, and is no dead letter if it is refused or dropped.
    pub(crate) fn send_quietly(&self, message: Task, delivery: Delivery) {
        match self.count_message(delivery, false) {
            Ok(counted) => counted.send(message.with(Flag::Answered)),
            Err(_) => Site::forget(),
        }
    }

    /// Refuses what was waiting for this actor's successor. One line of the log covers them all.
    pub(crate) fn refuse_all(&self, envelopes: impl Iterator<Item = Envelope>, error: &Error) {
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
