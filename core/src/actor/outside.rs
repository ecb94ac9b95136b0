//! Calls that belong to no actor: a pool's tasks, an event loop's callbacks, and continuations
//! made outside the actors.

use std::cell::Cell;
use std::{mem, ptr};

use super::call::{self, Call};
use super::frame::Frame;
use super::waiting::Link;
use crate::base::error::Error;
use crate::base::handle::Ref;
use crate::base::log::warning;
use crate::base::runtime;
use crate::base::task::Task;
use crate::base::value::Value;
use crate::exec::future::{Future, Promise, step};

/// What a [`Frame`] is to a turn.
struct Outside {
    call: Cell<Option<Ref<Call>>>,
    reply: Cell<Option<Promise>>,
    /// What the log calls it. `None` for a continuation, which has no result to give.
    role: Option<&'static str>,
    generation: u32,
}

thread_local! {
    static CURRENT: Cell<*const Outside> = const { Cell::new(ptr::null()) };
}

impl Outside {
    #[inline]
    fn new(role: Option<&'static str>, reply: Option<Promise>) -> Self {
        let generation = runtime::generation();
        Self { call: Cell::new(None), reply: Cell::new(reply), role, generation }
    }

    /// Whether it has forked, and this is the child. Its data and its reply are the parent's.
    #[inline]
    fn is_inherited(&self) -> bool {
        self.generation != runtime::generation()
    }

    /// `run` returns the call's data.
    #[inline]
    fn enter<T: Send + 'static>(self, run: impl FnOnce() -> T) {
        let outer = CURRENT.replace(&raw const self);
        // This thread may be inside an actor's call, as when that runs a hosted executor.
        let data = Frame::leave(run);
        CURRENT.set(outer);
        if self.is_inherited() {
            return mem::forget((self, data));
        }
        self.reply.take().inspect(|unanswered| _ = unanswered.settle(Ok(Value::default())));
        if let Some(kept) = self.call.take() {
            call::keep(kept, data);
        }
    }

    #[inline]
    fn with_current<T>(action: impl FnOnce(&Self) -> Option<T>) -> Option<T> {
        // SAFETY: it is set only while `enter` is on this thread's stack.
        unsafe { CURRENT.get().as_ref() }.and_then(action)
    }

    /// Unless an actor's call is running inside it.
    #[inline]
    fn with_task<T>(action: impl FnOnce(&Self) -> Option<T>) -> Option<T> {
        let is_innermost = || Frame::with_current(|frame| frame.is_none());
        Self::with_current(|it| (it.role.is_some() && is_innermost()).then(|| action(it))?)
    }
}

/// `run` returns the continuation's data.
pub(super) fn run_continuation<T: Send + 'static>(run: impl FnOnce() -> T) {
    Outside::new(None, None).enter(run);
}

/// `run` returns the callback's data.
pub(crate) fn run_callback<T: Send + 'static>(run: impl FnOnce() -> T) {
    Outside::new(Some("an event loop's callback"), None).enter(|| step::run(None, run));
}

/// Runs a task, unless its future was cancelled.
#[inline]
pub(crate) fn run_task(task: Task, reply: Option<Promise>) {
    if let Some(future) = Promise::claim_for_step(reply.as_ref()) {
        // A task that runs this one inside itself cannot end first.
        let _link = future.as_deref().filter(|_| !CURRENT.get().is_null()).and_then(link_task_to);
        Outside::new(Some("a task"), reply).enter(|| {
            step::run(future.as_deref(), || task.run(ptr::null_mut()));
            task
        });
    }
}

pub(super) fn keep_call() -> Option<Ref<Call>> {
    Outside::with_current(|it| Some(call::kept_call(&it.call)))
}

/// `None` unless the running call is a task. Then its promise, if it has one and has not used it.
#[inline]
pub(super) fn take_reply() -> Option<Option<Promise>> {
    Outside::with_task(|it| Some(if it.is_inherited() { None } else { it.reply.take() }))
}

pub(super) fn fail(reply: Option<Promise>, error: &Error) {
    match reply {
        Some(reply) => _ = reply.settle(Err(error.clone())),
        None => warning!("{} failed: {error}", Outside::with_current(|it| it.role).unwrap_or("")),
    }
}

/// For a wait of the running task, if there is one, or of a constructor that runs inside it.
pub(super) fn link_task_to(needed: &Future) -> Option<Link> {
    Outside::with_current(|it| (!it.is_inherited()).then(|| Link::new(&it.reply, needed))?)
}
