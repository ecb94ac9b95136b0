//! What a thread knows about the turn that it is running.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;

use super::Actor;
use super::call::Call;
use crate::base::handle::{Handle, Ref};
use crate::exec::future::Promise;

pub struct Frame<'a> {
    pub actor: &'a Actor,
    /// Where the running call's result goes, until it has one.
    pub reply: Cell<Option<Promise>>,
    /// Set if the running call's data is to outlive this run.
    pub call: Cell<Option<Ref<Call>>>,
    /// False for a call that the host makes directly.
    pub is_message: bool,
    /// The frame of the call that this one runs inside, and holds up when it blocks.
    pub outer: Option<&'a Frame<'a>>,
}

thread_local! {
    static CURRENT: Cell<*const Frame<'static>> = const { Cell::new(ptr::null()) };
}

impl<'a> Frame<'a> {
    /// For a turn. It is inside another call if that runs a hosted executor.
    #[inline]
    pub fn enter<T>(actor: &Actor, action: impl FnOnce(&Frame<'_>) -> T) -> T {
        Frame::with_current(|outer| Frame::enter_within(outer, true, actor, action))
    }

    /// For a call that is no message, and may be made from inside one.
    pub fn enter_nested(actor: &Actor, action: impl FnOnce()) {
        Frame::with_current(|outer| Frame::enter_within(outer, false, actor, |_| action()));
    }

    /// This frame, and then those that it runs inside.
    pub fn chain(&self) -> impl Iterator<Item = &Frame<'a>> {
        std::iter::successors(Some(self), |frame| frame.outer)
    }

    #[inline]
    fn enter_within<T>(
        outer: Option<&'a Self>,
        is_message: bool,
        actor: &'a Actor,
        action: impl FnOnce(&Self) -> T,
    ) -> T {
        let (reply, call) = Default::default();
        // Dropped by hand, which spares every turn a call. No reply outlasts its message.
        let frame = ManuallyDrop::new(Self { actor, reply, call, is_message, outer });
        let result = replacing(ptr::from_ref::<Self>(&frame).cast(), || action(&frame));
        frame.dispose((), drop);
        result
    }

    /// Runs `action` as if outside any actor.
    pub fn leave<T>(action: impl FnOnce() -> T) -> T {
        replacing(ptr::null(), action)
    }

    #[inline]
    pub fn with_current<T>(action: impl FnOnce(Option<&Frame<'_>>) -> T) -> T {
        // SAFETY: it is set only while `enter` is on this thread's stack.
        let frame = unsafe { CURRENT.get().as_ref() };
        // After a fork it is still set, but names the parent's actor.
        action(frame.filter(|frame| frame.actor.header().downcast::<Actor>().is_some()))
    }

    /// For our own tasks, which only ever run in a turn.
    pub fn with_running(action: impl FnOnce(&Frame<'_>)) {
        Self::with_current(|frame| action(frame.expect("an actor's task runs in its turn")));
    }
}

#[inline]
fn replacing<T>(frame: *const Frame<'static>, action: impl FnOnce() -> T) -> T {
    CURRENT.with(|current| {
        let _restore = scopeguard::guard(current.replace(frame), |outer| current.set(outer));
        action()
    })
}

/// Calls `action` with the actor whose turn this thread is running, if any.
pub fn with_current<T>(action: impl FnOnce(Option<&Actor>) -> T) -> T {
    Frame::with_current(|frame| action(frame.map(|frame| frame.actor)))
}
