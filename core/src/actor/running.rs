//! The running call, where it is an actor's.

use std::ops::Deref;

use super::Actor;
use crate::base::handle::Handle;
use crate::exec::call::{CallContext, Callee};

/// A view of a [`CallContext`] whose callee is an actor of this process.
#[derive(Clone, Copy)]
pub(crate) struct ActorCall<'a> {
    pub actor: &'a Actor,
    context: &'a CallContext<'a>,
}

impl<'a> Deref for ActorCall<'a> {
    type Target = CallContext<'a>;

    #[inline]
    fn deref(&self) -> &CallContext<'a> {
        self.context
    }
}

impl<'a> ActorCall<'a> {
    #[inline]
    fn of(context: &'a CallContext<'a>) -> Option<Self> {
        Some(Self { actor: context.actor()?.downcast()?, context })
    }

    /// For a turn. It is inside another call if that runs a hosted executor.
    ///
    /// # Safety
    /// The caller has the turn.
    #[inline]
    pub unsafe fn enter<T>(actor: &Actor, action: impl FnOnce(ActorCall<'_>) -> T) -> T {
        let callee = Callee::Turn(actor.header());
        // SAFETY: promised by the caller.
        unsafe { CallContext::enter(callee, |context| action(ActorCall { actor, context })) }
    }

    /// For a call that is no message, and may be made from inside one.
    pub fn enter_directly(actor: &Actor, action: impl FnOnce()) {
        // SAFETY: it claims no turn.
        unsafe { CallContext::enter(Callee::Direct(actor.header()), |_| action()) }
    }

    /// False for a call that the host makes directly.
    pub fn is_message(self) -> bool {
        matches!(self.callee(), Callee::Turn(_))
    }

    /// The actor's call that this one runs inside, and holds up when it blocks.
    pub fn outer(self) -> Option<Self> {
        self.context.outer().and_then(Self::of)
    }

    /// This call, and then those that it runs inside.
    pub fn chain(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |call| call.outer())
    }

    #[inline]
    pub fn with_current<T>(action: impl FnOnce(Option<ActorCall<'_>>) -> T) -> T {
        CallContext::with_current(|context| action(context.and_then(ActorCall::of)))
    }

    /// For our own tasks, which only ever run in a turn.
    pub fn with_running(action: impl FnOnce(ActorCall<'_>)) {
        Self::with_current(|call| action(call.expect("an actor's task runs in its turn")));
    }
}

/// Calls `action` with the actor whose call this thread is running, if any.
pub fn with_current<T>(action: impl FnOnce(Option<&Actor>) -> T) -> T {
    ActorCall::with_current(|call| action(call.map(|call| call.actor)))
}
