//! Starting, killing and destroying an actor.

use std::mem;
use std::sync::atomic::AtomicBool;

use super::exit::AbnormalExit;
use super::turn::Turn;
use super::{Actor, ActorBody};
use crate::base::handle::{self, Unreferenced, word};
use crate::base::sync::Ordering;
use crate::base::{
    Error, Handle, Lent, Phase, Ref, Result, UserData, error, impl_body, tsan, warning,
};
use crate::exec::executor::{JobStatus, Slice};
use crate::exec::{Affinity, Job, progress};

impl Lent<'_, Actor> {
    /// Lets the actor run. Its messages so far run first.
    #[inline]
    pub fn start(self) -> Result {
        let actor = &*self;
        if actor.is_on_this_stack() && !actor.is_started() {
            return Err(error!(InvalidArgument, "{actor} cannot be started from its own call"));
        }
        let Some(turn) = actor.take_creators_turn() else {
            return Err(error!(InvalidArgument, "{actor} was started or abandoned before"));
        };
        // A sender that misses this looks at the flags.
        actor.side.get().inspect(|side| side.admits_by_permit.store(true, Ordering::Relaxed));
        progress::note_start(actor.header());
        tsan::release(&actor.progress);
        if let Some(turn) = turn.end() {
            turn.schedule();
        }
        Ok(())
    }

    /// Ends an actor whose construction failed: no message or hook runs, and the context is
    /// dropped now. `remains` is dropped with the last reference.
    ///
    /// # Safety
    /// None of the actor's messages is running, or starts during this call.
    pub unsafe fn abandon(self, remains: UserData) -> Result {
        if self.word().is_dead() || !self.life.abandon() {
            return Err(error!(InvalidArgument, "{} was abandoned or destroyed before", *self));
        }
        let actor = self.to_ref();
        actor.cold().ending.get().remains = remains;
        actor.end_abruptly(AbnormalExit::Crashed(error!(
            Failed,
            "the constructor of {} failed", *actor
        )));
        if let Some(turn) = actor.take_creators_turn() {
            // Here and now, so that nothing is left when the constructor's caller hears of it.
            let is_over = AtomicBool::new(false);
            let slice = Slice::new(&is_over, &|| false);
            tsan::release(&actor.progress);
            let mut job = turn.end().map(Turn::into_job);
            while let Some(
                JobStatus::More(next) | JobStatus::Backlogged(next) | JobStatus::Stalled(next),
            ) = job.map(|job| job.run(&slice))
            {
                job = Some(next);
            }
        }
        // SAFETY: it is abandoned once, which keeps everything else off the context.
        unsafe { actor.drop_context() };
        Ok(())
    }
}

impl Actor {
    /// See [`Lent::start`].
    pub(crate) fn start(&self) -> Result {
        Lent::new(self).start()
    }

    /// Marks it as started. `None` if it was before.
    #[inline]
    fn take_creators_turn(&self) -> Option<Turn> {
        // SAFETY: a new actor's count is one, for its creator, and only one caller starts it.
        self.life.start().then(|| unsafe { Turn::claim(self.pointer()) })
    }

    /// For a constructor that ends later than the start, or fails. A failure is a crash that is not
    /// logged, since the constructor's caller hears of it.
    pub fn end_construction(&self, outcome: Result) {
        match outcome {
            Ok(()) => self.reset_age(),
            Err(reason) => _ = self.to_ref().end_abruptly(AbnormalExit::Crashed(reason)),
        }
    }

    /// Stops, drops the messages that have not started, and fails the waits of those that have.
    pub(crate) fn kill(&self) {
        self.end_abruptly(AbnormalExit::Killed(error!(Closed, "{self} was killed")));
    }

    /// Like a kill, because of `reason`.
    pub(crate) fn crash(&self, reason: Error) {
        if self.end_abruptly(AbnormalExit::Crashed(reason.clone())) {
            warning!("{self} crashed: {reason}");
        }
    }

    /// True if this is what ends it.
    fn end_abruptly(&self, abnormal: AbnormalExit) -> bool {
        let mut cold = self.cold();
        let ending = cold.ending.get();
        // Once the stop hook has begun, it is too late to change how the actor ended.
        let decides = ending.abnormal.is_none() && !self.word().state().is_closed();
        if decides {
            ending.abnormal = Some(abnormal);
        }
        let deferrals = ending.deferrals.clone();
        drop(cold);
        self.life.kill();
        self.interrupt_sleepers(&self.stopped());
        deferrals.into_iter().for_each(|deferral| _ = deferral.cancel());
        self.end_pauses();
        self.stop();
        self.wake_stop(&mut self.cold());
        self.unwind_section();
        decides
    }

    /// Whether its constructor may still be running, so that no hook may. A floating actor has
    /// not been used yet, and floats before it starts.
    pub(crate) fn is_under_construction(&self) -> bool {
        !self.is_started() || self.word().is_floating()
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.word().state().is_closing()
    }

    /// Whether `actor` has begun to stop, or is gone.
    pub(crate) fn is_stopping(actor: &handle::Weak<Self>) -> bool {
        actor.word().state().is_closing()
    }

    /// # Safety
    /// Call once, when no message or hook can run any more.
    unsafe fn drop_context(&self) {
        tsan::acquire(&self.progress);
        // SAFETY: promised by the caller. The copy that stays behind is never dropped.
        drop(unsafe { std::ptr::read::<UserData>(&*self.context) });
    }
}

impl_body!(
    ActorBody,
    Actor,
    #[inline]
    fn last_release(actor: Unreferenced<Self>) {
        last_release(actor);
    },
    fn describe(actor: &Actor) -> Option<String> {
        Some(actor.to_string())
    }
);

#[inline]
fn last_release(actor: Unreferenced<ActorBody>) {
    fn destroy(actor: Unreferenced<ActorBody>) {
        actor.hand_in_tally();
        if !actor.is_abandoned() {
            // SAFETY: nothing holds the actor, so it has no messages.
            unsafe { actor.drop_context() }
        }
        if actor.side.get().is_some() {
            // The next actor in this cell must not find itself paused.
            actor.end_pauses();
            actor.announce_exit();
        }
    }
    #[cold]
    fn stop_first(actor: Unreferenced<ActorBody>) {
        actor.word().fetch_and(!word::DEAD, Ordering::AcqRel);
        // SAFETY: a destruction holds one reference, which is ours now that it is called off.
        let revived = unsafe { Ref::from_raw(actor.pointer()) };
        mem::forget(actor);
        revived.stop();
    }
    // After a shutdown there is no thread to stop it on.
    if actor.life.take_stop_on_release() && !Phase::Closed.is_reached() {
        return stop_first(actor);
    }
    // An actor that lives on one thread ends there too, unless that thread has ended.
    match actor.private_executor().filter(|_| !actor.is_abandoned()) {
        Some(it) if it.affinity() == Affinity::OtherThread && !Phase::Ended.is_reached() => {
            it.to_ref().schedule(Job::from_fn(|| destroy(actor)));
        }
        _ => destroy(actor),
    }
}
