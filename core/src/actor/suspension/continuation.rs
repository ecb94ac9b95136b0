//! The rest of an actor's call, which runs as a message when a future is ready.
//!
//! A continuation stays in the cold state until it runs. Its futures and the mailbox carry only its id.
//! The listener on its future keeps the actor alive, and once it is woken its message does.

use slotmap::{Key, KeyData};
use smallbox::space::S4;
use smallbox::{SmallBox, smallbox};

use super::{ContinuationId, Wait, then_on};
use crate::actor::cold::ColdState;
use crate::actor::running::ActorCall;
use crate::actor::turn::Turn;
use crate::actor::{Actor, call};
use crate::base::trace::cause::Cause;
use crate::base::{Error, Flag, Handle, Ref, Result, Task};
use crate::exec::future::Awaiting;
use crate::exec::progress::Trace;
use crate::exec::{Future, Outcome, Promise};

/// The rest of a call. It is dropped after its one run, or later if the call is kept.
pub type Resume = SmallBox<dyn FnMut(&Outcome) + Send, S4>;

pub(super) struct Continuation {
    resume: Resume,
    pub awaiting: Awaiting,
    /// Whether its id is in the mailbox.
    pub is_woken: bool,
    /// The error that it resumes with, if its future is not ready.
    pub interruption: Option<Error>,
    /// Whether the stop timeout has ended its wait.
    pub is_cut_off: bool,
    pub is_event: bool,
    pub cause: Option<Cause>,
    trace: Option<Trace>,
}

impl Continuation {
    pub fn future(&self) -> Ref<Future> {
        self.awaiting.future().to_ref()
    }

    pub fn result(&self) -> Option<Ref<Future>> {
        self.awaiting.result().map(Handle::to_ref)
    }
}

/// Calls `resume` with the outcome of `future`: as a message of the running actor or, outside any,
/// on the shared scheduler. If `resume` is to answer a `promise`, cancelling that ends the wait.
#[inline]
pub fn then(
    future: &Future,
    promise: Option<&Promise>,
    resume: impl FnMut(&Outcome) + Send + 'static,
) -> Result {
    crate::actor::with_current(|actor| match actor {
        Some(actor) => actor.suspend(future, promise, true, resume),
        None => then_on(future, promise, None, resume),
    })
}

/// Like [`then`], but as a message of `actor`, from any thread.
pub fn then_as(
    future: &Future,
    promise: Option<&Promise>,
    actor: &Actor,
    resume: impl FnMut(&Outcome) + Send + 'static,
) -> Result {
    // The continuation may run before this returns, and release any of the caller's references.
    actor.to_ref().suspend(&future.to_ref(), promise, true, resume)
}

#[inline]
fn resumption(id: ContinuationId) -> Task {
    let resume = move || ActorCall::with_turn(|turn, cx| turn.resume(cx, id));
    Task::from_fn(resume).with(Flag::Bookkeeping).with(Flag::Resumes)
}

impl Actor {
    pub(in crate::actor) fn suspend(
        &self,
        future: &Future,
        promise: Option<&Promise>,
        is_event: bool,
        resume: impl FnMut(&Outcome) + Send + 'static,
    ) -> Result {
        let awaiting = Awaiting::on(future, promise)?;
        let (trace, step) = Trace::suspend(self.header());
        let mut cold = self.cold();
        if self.refuses_suspension(&cold) {
            drop(cold);
            return Err(self.refuse_wait(future));
        }
        cold.correction += i64::from(is_event);
        self.count_postponed(1);
        let continuations = &mut cold.suspensions.get().continuations;
        let id = continuations.insert(Continuation {
            resume: smallbox!(resume),
            awaiting,
            is_woken: false,
            interruption: None,
            is_cut_off: false,
            is_event,
            cause: Cause::current(),
            trace,
        });
        let awaiting = &mut continuations[id].awaiting;
        let suspension = awaiting.suspend_call(self.header(), id.data().as_ffi());
        let result = awaiting.result().map(Future::address);
        if is_event && cold.is_exclusive() && self.is_running() {
            cold.join_section(id, result);
        }
        if suspension.is_over {
            self.wake(&mut cold, id);
        }
        drop(cold);

        if self.is_closing()
            && let Err(stopped) = self.refuse_input(future)
        {
            // As a message, so that a call which only tries again cannot keep the turn.
            self.interrupt_waits(&[Wait::Suspended(id, future.to_ref(), None)], &stopped, false);
        }
        if step.is_some() {
            // A host may pause the mailbox, and begin the call later. The next stop waits for that.
            self.post_marker(|| drop(step));
        }
        call::check_link(suspension.finish(), future);
        Ok(())
    }

    /// Has the suspended call with that number go on, unless it has.
    #[inline]
    pub(in crate::actor) fn wake_call(&self, number: u64) {
        self.wake(&mut self.cold(), KeyData::from_ffi(number).into());
    }

    #[inline]
    pub(in crate::actor) fn wake(&self, cold: &mut ColdState, id: ContinuationId) {
        let continuation = cold.suspensions.get().continuations.get_mut(id);
        if let Some(continuation) = continuation.filter(|it| !it.is_woken) {
            continuation.is_woken = true;
            self.post_bookkeeping(cold, resumption(id));
        }
    }
}

impl Turn {
    #[inline]
    fn resume(&self, cx: ActorCall<'_>, id: ContinuationId) {
        let mut cold = self.cold();
        if cold.is_exclusive() {
            let Continuation { awaiting, is_event, .. } = &cold.suspensions.get().continuations[id];
            let result = awaiting.result().map(Future::address);
            if *is_event && !self.enter_section(&mut cold, id, result) {
                return self.stash(&mut cold, resumption(id));
            }
        }
        let suspensions = cold.suspensions.get();
        let Continuation {
            mut resume,
            awaiting,
            is_event,
            cause,
            trace,
            interruption,
            is_cut_off,
            ..
        } = suspensions.continuations.remove(id).expect("a continuation is woken once");
        suspensions.is_unwinding = is_cut_off;
        self.count_postponed(-1);
        self.wake_stop(&mut cold);
        cold.correction -= i64::from(is_event);
        self.begin_event(&mut cold);
        drop(cold);

        let number = Some(id.data().as_ffi());
        if self.is_abandoned() {
            awaiting.resume(number, false, drop);
            drop((resume, cause, trace, interruption));
            return self.finish_task();
        }
        // Even a killed actor resumes its calls, so that they unwind.
        let outcome = awaiting.resume(number, !self.is_discarding(), |outcome| {
            let outcome = outcome.or(interruption.map(Err));
            let outcome = outcome.unwrap_or_else(|| Err(self.stopped()));
            let mut run = || match &cause {
                Some(cause) => cause.run(|| resume(&outcome)),
                None => resume(&outcome),
            };
            match trace.or_else(Trace::of_backlog) {
                Some(trace) => trace.run(run),
                None => run(),
            }
            outcome
        });
        if is_cut_off {
            self.cold().suspensions.get().is_unwinding = false;
        }
        cx.dispose((resume, outcome), drop);
        self.finish_event();
    }
}
