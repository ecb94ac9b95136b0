//! The rest of an actor's call, which runs as a message when a future is ready.
//!
//! The message is made when the call suspends, and waits in the cold state. The futures carry only its
//! id. The listener on the awaited one keeps the actor alive, and once it is woken the message does.

use std::convert::Infallible;
use std::mem;
use std::sync::Arc;

use slotmap::{Key, KeyData};

use super::{ContinuationId, Wait, then_on};
use crate::actor::cold::ColdState;
use crate::actor::counted::ContextRef;
use crate::actor::running::ActorCall;
use crate::actor::turn::Turn;
use crate::actor::{Actor, call};
use crate::base::runtime::Observer;
use crate::base::trace::cause::Cause;
use crate::base::{Error, Flag, Handle, Header, LazyBox, Ref, Result, Task};
use crate::exec::future::Awaiting;
use crate::exec::progress::{StopOrder, Trace};
use crate::exec::scope::{self, Entered};
use crate::exec::{Future, Outcome, Promise};

/// The rest of a call. It is dropped after its one run, or later if the call is kept.
pub trait Resume: FnMut(&Outcome) + Send + 'static {}

impl<F: FnMut(&Outcome) + Send + 'static> Resume for F {}

pub(super) struct Continuation {
    /// `None` once it is in the mailbox.
    message: Option<Task>,
    pub awaiting: Awaiting,
    pub is_event: bool,
    /// Most calls have none.
    pub circumstances: LazyBox<Circumstances>,
}

/// What a trace, a scope, a stop or the deadlock check has to say about a suspended call.
#[derive(Default)]
pub(super) struct Circumstances {
    /// The error that it resumes with, if its future is not ready.
    pub interruption: Option<Error>,
    /// Whether the stop timeout has ended its wait.
    pub is_cut_off: bool,
    pub cause: Option<Cause>,
    trace: Option<Trace>,
    scopes: Entered,
    /// Its reference to a context that counts them.
    context: Option<ContextRef>,
}

impl Circumstances {
    /// The context stays, since it has to outlast the call's data.
    fn take(&mut self) -> Self {
        let mut taken = mem::take(self);
        self.context = taken.context.take();
        taken
    }
}

impl Continuation {
    pub fn is_woken(&self) -> bool {
        self.message.is_none()
    }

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
pub fn then(future: &Future, promise: Option<&Promise>, resume: impl Resume) -> Result {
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
    resume: impl Resume,
) -> Result {
    // The continuation may run before this returns, and release any of the caller's references.
    actor.to_ref().suspend(&future.to_ref(), promise, true, resume)
}

#[inline(always)]
fn resumption(id: ContinuationId, resume: impl Resume) -> Task {
    let resume = move || {
        // Lent, since each closure that it moved through would copy it.
        let resume = &mut Some(resume);
        ActorCall::with_turn(|turn, cx| turn.resume(cx, id, resume));
    };
    Task::from_fn(resume).with(Flag::Bookkeeping).with(Flag::Resumes)
}

impl Actor {
    #[inline]
    pub(in crate::actor) fn suspend(
        &self,
        future: &Future,
        promise: Option<&Promise>,
        is_event: bool,
        resume: impl Resume,
    ) -> Result {
        let result = Awaiting::result_of(promise)?;
        let is_observed = Observer::is_any_present() || scope::depth() > 0;
        let (circumstances, stop) = match is_observed || self.side().ref_count.is_some() {
            true => self.observe_suspension(result.as_deref()),
            false => Default::default(),
        };
        let mut cold = self.cold();
        if self.refuses_suspension(&cold) {
            drop(cold);
            return Err(self.refuse_wait(future));
        }
        cold.correction += i64::from(is_event);
        self.count_postponed(1);
        let continuations = &mut cold.suspensions.get().continuations;
        // The one way to insert that lets it be built in its slot.
        let Ok(id) = continuations.try_insert_with_key::<_, Infallible>(
            #[inline(always)]
            |id| {
                let message = Some(resumption(id, resume));
                let awaiting = Awaiting::on(future, result);
                Ok(Continuation { message, awaiting, is_event, circumstances })
            },
        );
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

        if self.is_closing() || stop.is_some() {
            self.suspend_while_stopping(id, future, stop);
        }
        call::check_link(suspension.finish(), future);
        Ok(())
    }

    #[cold]
    fn observe_suspension(
        &self,
        result: Option<&Future>,
    ) -> (LazyBox<Circumstances>, Option<Arc<dyn StopOrder>>) {
        let (trace, stop) = Trace::suspend(self.header());
        let mut circumstances = LazyBox::default();
        let (cause, scopes) = (Cause::current(), scope::entered_for(result));
        let context = self.retain_context();
        *circumstances.get() =
            Circumstances { cause, trace, scopes, context, ..Default::default() };
        (circumstances, stop)
    }

    /// `stop` is the one of a shutdown that the call holds up.
    #[cold]
    fn suspend_while_stopping(
        &self,
        id: ContinuationId,
        future: &Future,
        stop: Option<Arc<dyn StopOrder>>,
    ) {
        if let Err(stopped) = self.refuse_input(future) {
            // As a message, so that a call which only tries again cannot keep the turn.
            self.interrupt_waits(&[Wait::Suspended(id, future.to_ref(), None)], &stopped, false);
        }
        if stop.is_some() {
            // A host may pause the mailbox, and begin the call later. The next stop waits for that.
            self.post_marker(|| drop(stop));
        }
    }

    /// Has the suspended call with that number go on, unless it has.
    #[inline(always)]
    pub(in crate::actor) fn wake_call(&self, number: u64) {
        self.wake(&mut self.cold(), KeyData::from_ffi(number).into());
    }

    #[inline(always)]
    pub(in crate::actor) fn wake(&self, cold: &mut ColdState, id: ContinuationId) {
        let continuation = cold.suspensions.peek_mut().and_then(|it| it.continuations.get_mut(id));
        if let Some(message) = continuation.and_then(|it| it.message.take()) {
            self.post_bookkeeping(cold, message);
        }
    }
}

impl Turn {
    #[inline(always)]
    fn resume(&self, cx: ActorCall<'_>, id: ContinuationId, resume: &mut Option<impl Resume>) {
        let Some(mut resume) = resume.take() else { return };
        let mut cold = self.cold();
        if cold.is_exclusive() && self.is_kept_out(&mut cold, id) {
            return self.stash(&mut cold, resumption(id, resume));
        }
        let suspensions = cold.suspensions.get();
        let Continuation { awaiting, is_event, mut circumstances, .. } =
            suspensions.continuations.remove(id).expect("a continuation is woken once");
        suspensions.is_unwinding = circumstances.peek().is_some_and(|it| it.is_cut_off);
        self.count_postponed(-1);
        self.wake_stop(&mut cold);
        cold.correction -= i64::from(is_event);
        self.begin_event(&mut cold);
        drop(cold);

        let call = Some((self.header(), id.data().as_ffi()));
        let outcome = if circumstances.peek().is_none()
            && !self.is_discarding()
            && !Observer::is_any_present()
        {
            awaiting.resume(call, true, |outcome| {
                let outcome = outcome.unwrap_or_else(|| Err(self.stopped()));
                resume(&outcome);
                outcome
            })
        } else if self.is_abandoned() {
            awaiting.resume(call, false, drop);
            drop((resume, circumstances));
            return self.finish_task();
        } else {
            let taken = circumstances.peek_mut().map(Circumstances::take);
            self.resume_in(taken.unwrap_or_default(), awaiting, call, &mut resume)
        };
        cx.dispose((resume, outcome), drop);
        drop(circumstances);
        self.finish_event();
    }

    /// Whether an exclusive section is another call's.
    #[cold]
    fn is_kept_out(&self, cold: &mut ColdState, id: ContinuationId) -> bool {
        let Continuation { awaiting, is_event, .. } = &cold.suspensions.get().continuations[id];
        let result = awaiting.result().map(Future::address);
        *is_event && !self.enter_section(cold, id, result)
    }

    /// Gives the outcome that the call has gone on with.
    #[cold]
    fn resume_in(
        &self,
        Circumstances { interruption, is_cut_off, cause, trace, scopes, .. }: Circumstances,
        awaiting: Awaiting,
        call: Option<(&Header, u64)>,
        resume: &mut dyn FnMut(&Outcome),
    ) -> Outcome {
        scope::reenter(scopes);
        // Even a killed actor resumes its calls, so that they unwind.
        let outcome = awaiting.resume(call, !self.is_discarding(), |outcome| {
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
        outcome
    }
}
