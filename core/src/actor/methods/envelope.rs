//! What a reference is handed, and passes on to an actor.

use std::borrow::Cow;
use std::ffi::CStr;
use std::{fmt, mem};

use crate::base::value::Arguments;
use crate::base::{Error, Ref, Value, warning};
use crate::exec::{Future, Promise, Subject};

/// A named call or a value, on its way through a reference to an actor.
pub enum Envelope<'a> {
    /// A call of a method.
    Call {
        /// The method's name.
        method: Cow<'a, CStr>,
        /// What it is to get.
        arguments: Arguments<'a>,
        /// Where its result goes, if anywhere.
        reply: Option<Promise>,
        /// Settled once it is within its receiver's bound, if the sender has asked for that.
        admission: Option<Promise>,
    },
    /// A value for `receive`.
    Value(Value),
}

impl<'a> Envelope<'a> {
    pub(crate) fn call(method: &'a CStr, arguments: Arguments<'a>) -> Self {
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

    pub(super) fn name(&self) -> &CStr {
        if let Self::Call { method, .. } = self { method } else { c"" }
    }

    /// Moves the message out of a borrow, for a receiver that accepts it by keeping it.
    pub(crate) fn take(&mut self) -> Envelope<'static> {
        match mem::replace(self, Self::Value(Value::default())) {
            Self::Call { method, arguments, reply, admission } => {
                let (method, arguments) = (method.into_owned().into(), arguments.to_owned());
                Envelope::Call { method, arguments, reply, admission }
            }
            Self::Value(value) => Envelope::Value(value),
        }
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
            Self::Call { method, .. } => write!(f, "a call to {method:?}"),
            Self::Value(_) => f.write_str("a value"),
        }
    }
}
