//! What a reference is handed, and passes on to an actor.

use std::{fmt, mem};

use super::Request;
use crate::actor::Delivery;
use crate::base::{Error, Ref, Result, Value, warning};
use crate::exec::{Future, Promise, Subject};

/// A call or a value, on its way through a reference to an actor.
pub enum Envelope<'a> {
    /// A named or typed call.
    Call {
        /// What is to be called.
        request: Request<'a>,
        /// Where its result goes, if anywhere.
        reply: Option<Promise>,
        /// Settled once it is within its receiver's bound, if the sender has asked for that.
        admission: Option<Promise>,
    },
    /// A value for `receive`.
    Value(Value),
}

impl<'a> Envelope<'a> {
    #[inline]
    pub(crate) fn call(request: Request<'a>) -> Self {
        Self::Call { request, reply: None, admission: None }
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

    pub(super) fn promise(&self) -> Option<&Promise> {
        if let Self::Call { reply: Some(reply), .. } = self {
            Some(reply)
        } else {
            self.admission()
        }
    }

    /// That promise, unless the deadlock check has answered it to let the sender go on.
    pub(super) fn open_promise(&self) -> Option<&Promise> {
        let has_succeeded =
            |it: Ref<Future>| it.is_ready() && it.read().is_some_and(|it| it.is_ok());
        self.promise().filter(|promise| !promise.future().is_some_and(has_succeeded))
    }

    /// The future that its sender has, if any.
    pub(crate) fn future(&self) -> Option<Ref<Future>> {
        self.promise()?.future()
    }

    /// See [`Request::key`]. A value is its own key.
    pub(crate) fn key(&self) -> Option<u64> {
        match self {
            Self::Call { request, .. } => request.key(),
            Self::Value(value) => value.routing_hash(),
        }
    }

    /// How it goes to a receiver. A typed call that an earlier one has built, just before that
    /// stopped, has used up its sender's arguments. So it is no longer refused for lack of room.
    #[inline]
    pub(crate) fn delivery(&self, wanted: Delivery) -> Delivery {
        match self {
            Self::Call { request: Request::Typed(call), .. }
                if wanted == Delivery::Try && call.is_built() =>
            {
                Delivery::Queue
            }
            _ => wanted,
        }
    }

    /// For a receiver that has room, and is about to [take](Self::take) it. It may run host code.
    #[inline]
    pub(crate) fn build(&mut self) -> Result {
        if let Self::Call { request: Request::Typed(call), .. } = self {
            let task = call.take_task()?;
            call.put_task(task);
        }
        Ok(())
    }

    /// Moves the message out of a borrow, for a receiver that accepts it by keeping it. It must
    /// have been [built](Self::build).
    pub(crate) fn take(&mut self) -> Envelope<'static> {
        match mem::replace(self, Self::Value(Value::default())) {
            Self::Call { request, reply, admission } => {
                Envelope::Call { request: request.into_owned(), reply, admission }
            }
            Self::Value(value) => Envelope::Value(value),
        }
    }

    /// For a call that a full mailbox drops. That is counted, and not logged.
    pub(crate) fn discard(self, error: Error) {
        self.open_promise().inspect(|promise| _ = promise.settle(Err(error)));
    }

    /// Fails its future or, if it has none, logs it.
    pub(crate) fn refuse(self, error: Error) {
        match self.open_promise() {
            Some(promise) => _ = promise.settle(Err(error)),
            None => warning!("dead letter: {self}: {error}"),
        }
    }
}

impl fmt::Display for Envelope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call { request, .. } => request.fmt(f),
            Self::Value(_) => f.write_str("a value"),
        }
    }
}
