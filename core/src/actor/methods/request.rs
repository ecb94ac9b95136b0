//! What a call asks of whichever actor gets it: a method by its name, or a message of the host's.

use std::borrow::Cow;
use std::ffi::CStr;
use std::fmt;

use crate::base::value::Arguments;
use crate::base::{Mutex, Result, Task, error};

/// See the module.
pub enum Request<'a> {
    /// A call of an exposed method.
    Named {
        /// The method's name.
        method: Cow<'a, CStr>,
        /// What it is to get.
        arguments: Arguments<'a>,
    },
    /// A call that brings its own code.
    Typed(TypedCall<'a>),
}

/// A message that is addressed to no actor yet, and may run on any of one context type.
///
/// It is built only once a receiver has room for it, so a refused sender still has its arguments.
pub struct TypedCall<'a> {
    /// `None` for a task of our own, which does not touch the context.
    context_type: Option<u32>,
    /// See [`Request::key`].
    key: Option<u64>,
    message: Message<'a>,
}

enum Message<'a> {
    Lent(&'a (dyn Fn() -> Result<Task> + Sync)),
    Kept(Box<dyn Fn() -> Result<Task> + Send + Sync>),
    /// `None` once an actor has it.
    Built(Option<Task>),
}

impl<'a> TypedCall<'a> {
    /// `build` may run host code. It is called at most once, and before the send returns.
    pub fn once(
        context_type: u32,
        key: Option<u64>,
        build: &'a (dyn Fn() -> Result<Task> + Sync),
    ) -> Self {
        Self { context_type: Some(context_type), key, message: Message::Lent(build) }
    }

    /// For a repeating timer, each of whose beats gets a message of its own from `build`.
    pub fn repeating(
        context_type: u32,
        key: Option<u64>,
        build: impl Fn() -> Result<Task> + Send + Sync + 'static,
    ) -> Self {
        Self { context_type: Some(context_type), key, message: Message::Kept(Box::new(build)) }
    }

    /// One that any actor can run.
    pub(crate) fn own(action: impl FnOnce() + Send + 'static) -> Self {
        Self { context_type: None, key: None, message: Message::Built(Some(Task::from_fn(action))) }
    }

    pub(super) fn runs_on(&self, context_type: u32) -> bool {
        self.context_type.is_none_or(|it| it == context_type)
    }

    pub(super) fn is_built(&self) -> bool {
        matches!(self.message, Message::Built(_))
    }

    /// Hold no lock.
    pub(super) fn take_task(&mut self) -> Result<Task> {
        match &mut self.message {
            Message::Lent(build) => build(),
            Message::Kept(build) => build(),
            Message::Built(task) => task.take().ok_or_else(was_sent),
        }
    }

    /// For a receiver that keeps it, or has been unable to take it.
    pub(super) fn put_task(&mut self, task: Task) {
        self.message = Message::Built(Some(task));
    }
}

fn was_sent() -> error::Error {
    error!(Internal, "a typed call was sent twice")
}

impl<'a> Request<'a> {
    /// A call of the exposed `method`.
    #[inline]
    pub fn named(method: &'a CStr, arguments: Arguments<'a>) -> Self {
        Self::Named { method: method.into(), arguments }
    }

    /// Empty for a typed call.
    pub(crate) fn name(&self) -> &CStr {
        if let Self::Named { method, .. } = self { method } else { c"" }
    }

    /// The hash of its first argument, if it has one that can be a key.
    pub(crate) fn key(&self) -> Option<u64> {
        match self {
            Self::Named { arguments, .. } => arguments.first()?.routing_hash(),
            Self::Typed(call) => call.key,
        }
    }

    /// Moves it out of a borrow. A typed call must have been built.
    #[inline]
    pub(super) fn into_owned(self) -> Request<'static> {
        match self {
            Self::Named { method, arguments } => Request::Named {
                method: method.into_owned().into(),
                arguments: arguments.to_owned(),
            },
            Self::Typed(TypedCall { context_type, key, message }) => {
                let message = match message {
                    Message::Lent(_) => unreachable!("its receiver has built it"),
                    Message::Kept(build) => Message::Kept(build),
                    Message::Built(task) => Message::Built(task),
                };
                Request::Typed(TypedCall { context_type, key, message })
            }
        }
    }

    /// For a timer, which sends what [`Request::lend`] gives. It may run host code.
    pub(crate) fn keep(mut self) -> Result<Request<'static>> {
        if let Self::Typed(call) = &mut self
            && !matches!(call.message, Message::Kept(_))
        {
            let task = Mutex::new(Some(call.take_task()?));
            call.message = Message::Kept(Box::new(move || task.lock().take().ok_or_else(was_sent)));
        }
        Ok(self.into_owned())
    }

    /// The same request, for one send. It must have been [kept](Request::keep).
    pub(crate) fn lend(&self) -> Request<'_> {
        match self {
            Self::Named { method, arguments } => Request::named(method, arguments.borrowed()),
            &Self::Typed(TypedCall { context_type, key, message: Message::Kept(ref build) }) => {
                Request::Typed(TypedCall { context_type, key, message: Message::Lent(&**build) })
            }
            Self::Typed(_) => unreachable!("it has been kept"),
        }
    }
}

impl fmt::Display for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named { method, .. } => write!(f, "a call to {method:?}"),
            Self::Typed(_) => f.write_str("a typed call"),
        }
    }
}
