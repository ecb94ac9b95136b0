//! The references to a context that counts them itself, and has its actor as a member.
//!
//! The last one must not go in the actor's own turn. The context's destructor would pass for one of
//! its calls: a continuation that it made would retain it again, and a wait for the actor could never
//! end. So each turn keeps one of the references that it lets go of, until the actor is idle.

use std::ptr::{self, NonNull};

use super::Actor;
use super::running::ActorCall;
use crate::base::context::context;
use crate::base::{Result, UserData, error};
use crate::exec::executor::JobStatus;

/// One such reference.
pub(super) struct ContextRef {
    /// Only an address, since the actor may go first.
    actor: usize,
    reference: Option<UserData>,
}

impl Drop for ContextRef {
    #[inline]
    fn drop(&mut self) {
        let is_ours = |cx: ActorCall<'_>| cx.turn().is_some() && cx.actor.address() == self.actor;
        if ActorCall::with_current(|cx| cx.is_some_and(is_ours)) {
            let kept = self.reference.take().map(|it| (self.actor, it));
            drop(context().kept_by_turn.replace(kept));
        }
    }
}

impl Actor {
    /// `None` unless its context counts references.
    pub(super) fn retain_context(&self) -> Option<ContextRef> {
        let reference = self.side().ref_count?.retain(&self.context);
        Some(ContextRef { actor: self.address(), reference: Some(reference) })
    }

    /// Takes over a reference that the host has taken itself, to be dropped.
    ///
    /// # Safety
    /// The caller has such a reference.
    #[inline]
    pub unsafe fn adopt_context(&self) -> Result<impl Drop + use<>> {
        let hooks = self.side().ref_count;
        let hooks = hooks.ok_or_else(|| error!(InvalidArgument, "it has no `release_context`"))?;
        // SAFETY: promised by the caller.
        let reference = unsafe { hooks.adopt(&self.context) };
        Ok(ContextRef { actor: self.address(), reference: Some(reference) })
    }

    fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }
}

/// Lets go of what a turn of `actor` has kept, or passes that on to its next turn.
///
/// # Safety
/// `status` is how that turn has ended.
#[inline(never)]
pub(super) unsafe fn after_turn(actor: NonNull<Actor>, status: JobStatus) -> JobStatus {
    if let Some((owner, reference)) = context().kept_by_turn.take()
        && owner == actor.addr().get()
        && !matches!(status, JobStatus::Done)
    {
        let kept = ContextRef { actor: owner, reference: Some(reference) };
        // SAFETY: the status has its next turn, which keeps it alive.
        unsafe { actor.as_ref() }.post_marker(|| drop(kept));
    }
    status
}
