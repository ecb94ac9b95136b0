//! Methods that any language can call by name.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Arc;

use super::frame::Frame;
use super::{Actor, Delivery};
use crate::diagnostics::Site;
use crate::error;
use crate::error::{Error, Result};
use crate::future::{Future, Promise};
use crate::handle::Ref;
use crate::log::warning;
use crate::task::Task;
use crate::value::Value;

/// Takes the name and the list of arguments. It runs in the actor's turn, as the running call.
pub type Method = Arc<dyn Fn(&Actor, &CStr, &Value) + Send + Sync>;

#[derive(Default)]
pub struct Methods {
    named: HashMap<CString, Method>,
    fallback: Option<Method>,
}

/// What a reference can pass on to an actor.
pub enum Letter {
    /// A call of a method.
    Call {
        /// The method's name.
        method: CString,
        /// A list, or nil for none.
        arguments: Value,
        /// Where its result goes, if anywhere.
        reply: Option<Promise>,
    },
    /// A value for `receive`.
    Value(Value),
}

impl Letter {
    pub(crate) fn set_reply(&mut self, promise: Promise) {
        if let Self::Call { reply, .. } = self {
            *reply = Some(promise);
        }
    }

    pub(crate) fn future(&self) -> Option<Ref<Future>> {
        if let Self::Call { reply: Some(reply), .. } = self { reply.future() } else { None }
    }

    /// Moves the letter out of a borrow, for a receiver that accepts it by keeping it.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Value(Value::default()))
    }

    /// Fails its future or, if it has none, logs it.
    pub(crate) fn refuse(self, error: Error) {
        match self {
            Self::Call { reply: Some(reply), .. } => _ = reply.settle(Err(error)),
            Self::Call { method, .. } => warning!("dead letter: a call to {method:?}: {error}"),
            Self::Value(_) => warning!("dead letter: a value: {error}"),
        }
    }
}

impl Actor {
    /// Makes `method` callable as `name` or, with none, as every name that has no method. It
    /// replaces an earlier one.
    pub fn expose(&self, name: Option<&CStr>, method: Method) {
        let mut agenda = self.agenda();
        let methods = agenda.methods.get();
        let replaced = match name {
            Some(name) => methods.named.insert(name.into(), method),
            None => methods.fallback.replace(method),
        };
        drop(agenda);
        drop(replaced);
    }

    fn method(&self, name: &CStr) -> Result<Method> {
        let agenda = self.agenda();
        let found =
            agenda.methods.peek().and_then(|it| it.named.get(name).or(it.fallback.as_ref()));
        found.cloned().ok_or_else(|| error!(NotFound, "{self} has no method {name:?}"))
    }

    /// On success the letter's promise has been taken. On failure the letter is whole, and can go
    /// elsewhere.
    pub(crate) fn accept(&self, letter: &mut Letter, delivery: Delivery) -> Result {
        let (name, arguments, reply) = match letter {
            Letter::Value(value) => return self.send_value(value, delivery, false),
            Letter::Call { method, arguments, reply } => (method, arguments, reply),
        };
        // In this order, since an exit removes the methods.
        let (method, state) = (self.method(name), self.word().snapshot());
        if delivery.is_refused_by(state) {
            return Err(self.stopped());
        }
        let call = (method?, name.clone(), arguments.clone());
        let run = move |frame: &Frame<'_>| {
            call.0(frame.actor, &call.1, &call.2);
            frame.dispose(call, drop);
        };
        let ticket = self.count_message(delivery, self.admit(state, delivery)?)?;
        Site::suggest(|| name.to_string_lossy().into());
        match reply.take() {
            Some(promise) => ticket.ask(promise, run),
            None => ticket.send(Task::from_fn(|| Frame::with_running(run))),
        }
        Ok(())
    }
}
