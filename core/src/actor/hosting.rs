//! What a host that lends its own thread can do for an actor: act as it, and pause its mailbox.

use super::Actor;
use super::running::ActorCall;
use crate::base::{Handle, Result, error, runtime, tsan};
use crate::exec::ExecutorHandle;
use crate::hosted::Hosted;
use crate::scheduler::long_turns;

impl Actor {
    /// Runs `action` now as a call of this actor, on a thread that already excludes its messages:
    /// the creator's before the start, or that of its hosted executor. The caller holds a reference
    /// of its own, since `action` may release every other.
    pub fn run_here(&self, action: impl FnOnce()) -> Result {
        let call = || {
            tsan::acquire(&self.progress);
            if self.is_diverted() {
                self.cold().debts.peek_mut().into_iter().for_each(|debts| debts.begin_run());
            }
            ActorCall::enter_directly(self, action);
            tsan::release(&self.progress);
        };
        if !self.is_being_created_here() {
            let call = || runtime::confining_children(call);
            return self
                .started_host()?
                .call_directly(|| long_turns::on_event_loop(self.job_id(), call));
        }
        call();
        Ok(())
    }

    /// Starts none of its messages until the matching [`Actor::resume_mailbox`], or a kill.
    pub fn pause_mailbox(&self) -> Result {
        self.started_host()?.pause(self.job_id())?;
        // After the pause, so that either this or the kill itself ends it.
        if self.is_discarding() {
            self.end_pauses();
        }
        Ok(())
    }

    /// Does nothing if it is not paused.
    pub fn resume_mailbox(&self) -> Result {
        tsan::release(&self.progress);
        self.hosted().map(|host| host.resume(self.job_id(), 1))
    }

    pub(super) fn end_pauses(&self) {
        if let Some(host) = self.private_executor().and_then(Hosted::find) {
            host.resume(self.job_id(), usize::MAX);
        }
    }

    pub(super) fn hosted(&self) -> Result<&Hosted> {
        let shared = || error!(InvalidArgument, "{self} is not on a hosted executor");
        Hosted::of(self.private_executor().ok_or_else(shared)?)
    }

    fn started_host(&self) -> Result<&Hosted> {
        match self.is_started() {
            true => self.hosted(),
            false => Err(error!(InvalidArgument, "{self} has not been started")),
        }
    }
}

/// Stops the actors of a hosted executor, and leaves what they still have to do to its fallback.
pub fn close_executor(executor: &ExecutorHandle) -> Result {
    let host = Hosted::of(executor)?;
    // Each of its actors holds a reference, and most executors end with none.
    if executor.header().reference_count() > 1 {
        let is_guest =
            |actor: &Actor| actor.private_executor().is_some_and(|it| std::ptr::eq(it, executor));
        let actors = Actor::all();
        let guests = actors.iter().filter(|it| is_guest(it) && !it.is_under_construction());
        for guest in guests {
            // What this thread has shared with it now goes to another.
            tsan::release(&guest.progress);
            guest.stop();
        }
    }
    host.close();
    Ok(())
}
