//! The running call, where it is an actor's.

use std::ops::Deref;
use std::ptr;

use super::Actor;
use super::turn::Turn;
use crate::base::Handle;
use crate::base::context::{Context, context};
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
        // SAFETY: `CallContext::actor` has checked its tag.
        Some(Self { actor: unsafe { context.actor()?.pointer().cast().as_ref() }, context })
    }

    /// For a turn. It is inside another call if that runs a hosted executor.
    #[inline]
    pub(super) fn enter<T>(
        thread: &Context,
        turn: &Turn,
        action: impl FnOnce(ActorCall<'_>) -> T,
    ) -> T {
        let (actor, callee) = (&**turn, Callee::Turn(turn.header()));
        // SAFETY: the turn is borrowed for as long.
        unsafe {
            CallContext::enter(thread, callee, |context| action(ActorCall { actor, context }))
        }
    }

    /// For a call that is no message, and may be made from inside one.
    pub fn enter_directly(actor: &Actor, action: impl FnOnce()) {
        // SAFETY: it claims no turn.
        unsafe { CallContext::enter(context(), Callee::Direct(actor.header()), |_| action()) }
    }

    /// `None` for a call that the host makes directly.
    pub(super) fn turn(&self) -> Option<&Turn> {
        // SAFETY: a turn is a pointer to its actor, and `enter` has borrowed this one.
        let lend = || unsafe { &*ptr::from_ref(&self.actor).cast::<Turn>() };
        matches!(self.callee(), Callee::Turn(it) if ptr::addr_eq(it, self.actor)).then(lend)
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

    /// For our own bookkeeping, which only a turn runs.
    pub(super) fn with_turn(action: impl FnOnce(&Turn, ActorCall<'_>)) {
        Self::with_running(|cx| action(cx.turn().expect("only a turn runs it"), cx));
    }

    /// For our own tasks, which only ever run as an actor's call.
    pub fn with_running(action: impl FnOnce(ActorCall<'_>)) {
        Self::with_current(|call| action(call.expect("an actor's task runs in its turn")));
    }
}

/// Calls `action` with the actor whose call this thread is running, if any.
pub fn with_current<T>(action: impl FnOnce(Option<&Actor>) -> T) -> T {
    ActorCall::with_current(|call| action(call.map(|call| call.actor)))
}
