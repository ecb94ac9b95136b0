//! The waits that an actor's calls are in, so that a stop or a kill can end them.
//!
//! A continuation stays in the cold state until it runs. Its future and the mailbox carry only its id.

use std::sync::Arc;

use slotmap::SlotMap;

use super::cold::{ColdState, Postponed};
use super::running::ActorCall;
use super::turn::Turn;
use super::unfinished::BlockedWorker;
use super::{Actor, call};
use crate::base::handle::LiveGuard;
use crate::base::runtime::Observer;
use crate::base::trace::cause::Cause;
use crate::base::{Error, Flag, Handle, Instant, Mutex, Ref, Result, Task, Weak, error};
use crate::exec::call::run_continuation;
use crate::exec::future::{Subscription, step};
use crate::exec::progress::{self, Trace};
use crate::exec::{
    ExecutorHandle, Future, Interest, Job, Outcome, Promise, Sleeper, Subject, current,
};
use crate::scheduler;

slotmap::new_key_type! {
    pub struct ContinuationId;
    pub struct SleeperId;
}

/// The rest of a call. It is dropped after its one run, or later if the call is kept.
pub type Resume = Box<dyn FnMut(&Outcome) + Send>;

#[derive(Default)]
pub struct Suspensions {
    continuations: SlotMap<ContinuationId, Continuation>,
    /// The threads that are blocked in one of the actor's calls.
    sleepers: SlotMap<SleeperId, Blocked>,
    /// Set once a stop has ended them all. No more begin.
    are_ended: bool,
    /// Set while a call runs that a shutdown has cut off, which may not suspend again.
    is_unwinding: bool,
    /// Whether an ending has failed any wait.
    pub is_any_interrupted: bool,
}

struct Blocked {
    sleeper: Arc<Sleeper>,
    /// For this actor. A constructor keeps its own turn, though its reentrant creator does not.
    keeps_turn: bool,
    /// Whether it began before any ending, and so is part of the backlog.
    is_backlog: bool,
    /// The room that it waits for during an ending, and since when.
    semaphore: Option<(Ref<Future>, Instant)>,
    _listing: Option<BlockedWorker>,
}

/// The wait of a call that has given up the turn.
pub enum Wait {
    /// With the future that it is to answer.
    Suspended(ContinuationId, Ref<Future>, Option<Weak<Future>>),
    Blocked(Arc<Sleeper>),
}

impl Wait {
    /// Hold no lock.
    pub fn awaited(&self) -> Vec<Ref<Future>> {
        match self {
            // A host's coroutine names what it awaits only in the needs of its result.
            Self::Suspended(_, future, result) => {
                let needs = result.as_ref().and_then(Weak::upgrade).map(|result| result.needs());
                needs.into_iter().flatten().chain([future.clone()]).collect()
            }
            Self::Blocked(sleeper) => sleeper.awaited().into_iter().collect(),
        }
    }
}

impl Suspensions {
    fn sleepers(&self) -> impl Iterator<Item = &Arc<Sleeper>> {
        self.sleepers.values().map(|blocked| &blocked.sleeper)
    }

    fn turn_keeper(&self) -> Option<&Arc<Sleeper>> {
        self.sleepers.values().find(|it| it.keeps_turn).map(|it| &it.sleeper)
    }

    /// Drop the items after the lock.
    fn waits(&self) -> impl Iterator<Item = Wait> {
        let suspended = self.continuations.iter().filter(|(_, it)| !it.is_woken);
        let blocked = self.sleepers.values().filter(|it| !it.keeps_turn && !it.sleeper.is_woken());
        (suspended.map(|(id, it)| Wait::Suspended(id, it.future.clone(), it.result.clone())))
            .chain(blocked.map(|it| Wait::Blocked(it.sleeper.clone())))
    }

    /// How many waits its calls are in.
    pub fn len(&self) -> usize {
        self.continuations.len() + self.sleepers.len()
    }

    /// `None` once the continuation is on its way.
    pub fn awaited_by(&self, id: ContinuationId) -> Option<Ref<Future>> {
        self.continuations.get(id).filter(|it| !it.is_woken).map(|it| it.future.clone())
    }

    pub fn is_blocked(&self) -> bool {
        self.turn_keeper().is_some()
    }

    /// What a stop waits for. That includes the calls' results, since a host's coroutine names what
    /// it awaits only in the needs of its result.
    pub fn needed_by_stop(&self) -> impl Iterator<Item = Ref<Future>> {
        let suspended = self.continuations.values().filter(|it| it.is_event && !it.is_woken);
        let results = suspended.filter_map(|it| it.result.as_ref()?.upgrade());
        self.awaited().into_iter().map(|(future, _)| future).chain(results)
    }

    /// What each call waits for that has not come, and which call that is.
    pub fn awaited(&self) -> Vec<(Ref<Future>, Option<Cause>)> {
        let blocked = self.sleepers().filter_map(|it| Some((it.awaited()?, it.cause.clone())));
        let suspended = self.continuations.values().filter(|it| it.is_event && !it.is_woken);
        let shown = |it: &Continuation| it.cause.clone().filter(|_| Observer::Causes.is_present());
        blocked.chain(suspended.map(|it| (it.future.clone(), shown(it)))).collect()
    }
}

struct Continuation {
    resume: Resume,
    future: Ref<Future>,
    /// The future that it is to answer.
    result: Option<Weak<Future>>,
    /// Whether its id is in the mailbox.
    is_woken: bool,
    /// The error that it resumes with, if its future is not ready.
    interruption: Option<Error>,
    /// Whether the stop timeout has ended its wait.
    is_cut_off: bool,
    subscriptions: Vec<Subscription>,
    is_event: bool,
    cause: Option<Cause>,
    trace: Option<Trace>,
    _hold: Postponed,
}

/// Calls `resume` with the outcome of `future`: as a message of the running actor or, outside any,
/// on the shared scheduler. If `resume` is to answer a `promise`, cancelling that ends the wait.
pub fn then(future: &Future, promise: Option<&Promise>, resume: Resume) -> Result {
    super::with_current(|actor| {
        let Some(actor) = actor else { return then_on(future, promise, None, resume) };
        let result = promise.map(Promise::weak_future);
        continue_with(future, result, |result| actor.suspend(future, result, true, resume))
    })
}

/// Like [`then`], but as a message of `actor`, from any thread.
pub fn then_as(
    future: &Future,
    promise: Option<&Promise>,
    actor: &Actor,
    resume: Resume,
) -> Result {
    // The continuation may run before this returns, and release any of the caller's references.
    let (future, result) = (future.to_ref(), promise.map(|it| it.weak_future().clone()));
    let actor = actor.to_ref();
    continue_with(&future, result.as_ref(), |it| actor.suspend(&future, it, true, resume))
}

/// Like [`then`], but outside any actor, on `executor` or else the shared scheduler.
pub fn then_on(
    future: &Future,
    promise: Option<&Promise>,
    executor: Option<&ExecutorHandle>,
    resume: Resume,
) -> Result {
    // The continuation may run before this returns, and release both of the caller's references.
    let (future, result) = (future.to_ref(), promise.map(|it| it.weak_future().clone()));
    continue_with(&future, result.as_ref(), |it| then_outside(&future, it, executor, resume))
}

fn continue_with(
    future: &Future,
    result: Option<&Weak<Future>>,
    subscribe: impl FnOnce(Option<&Weak<Future>>) -> Result,
) -> Result {
    if result.is_some_and(|result| !Future::claim(result)) {
        return Err(cancelled());
    }
    let link = match result.and_then(Weak::upgrade) {
        Some(it) => it.suspend_on(future, || subscribe(result))?,
        None => subscribe(result).map(|()| None)?,
    };
    call::check_link(link, future);
    Ok(())
}

/// The outcome to resume with, or `None` if there is none yet. It claims `result`, so that a cancel
/// finds the call running.
fn outcome_for(future: &Future, result: Option<&Weak<Future>>) -> Option<Outcome> {
    let Some(settled) = result.filter(|result| !Future::claim(result)) else {
        return future.read();
    };
    future.withdraw_for(settled);
    Some(Err(cancelled()))
}

fn cancelled() -> Error {
    error!(Cancelled, "the call's own future was cancelled")
}

fn then_outside(
    future: &Future,
    result: Option<&Weak<Future>>,
    executor: Option<&ExecutorHandle>,
    resume: Resume,
) -> Result {
    let executor = executor.map(Handle::to_ref).or_else(current::executor);
    let executor = executor.map_or_else(scheduler::shared_handle, Ok)?;
    // Whichever future is settled first takes the continuation, and ends both subscriptions.
    let pending = Arc::new(Mutex::new(Some((resume, executor, Vec::new()))));
    let waker = || {
        let (pending, future, result) = (pending.clone(), future.to_ref(), result.cloned());
        move |_: &Outcome| {
            let Some((mut resume, executor, subscriptions)) = pending.lock().take() else { return };
            executor.clone().schedule(Job::from_fn(move || {
                let live_guard = LiveGuard::default();
                drop((executor, subscriptions));
                run_continuation(move || {
                    step::run(result.as_ref().and_then(Weak::upgrade).as_deref(), || {
                        let outcome = outcome_for(&future, result.as_ref());
                        let outcome = outcome.unwrap_or_else(|| Err(cancelled()));
                        drop(future);
                        resume(&outcome);
                        (resume, outcome, live_guard)
                    })
                });
            }));
        }
    };
    let mut subscriptions = vec![future.subscribe(Interest::Watches, waker())];
    subscriptions.extend(observe(result, waker()));
    if let Some((.., kept)) = &mut *pending.lock() {
        kept.append(&mut subscriptions);
    }
    Ok(())
}

/// Calls `wake` when `result` is cancelled, or now if it was, and then dropped.
fn observe(
    result: Option<&Weak<Future>>,
    wake: impl FnOnce(&Outcome) + Send + 'static,
) -> Option<Subscription> {
    match result?.upgrade() {
        Some(result) => return Some(result.observe(wake)),
        None if !Future::claim(result?) => wake(&Err(cancelled())),
        None => {}
    }
    None
}

fn resumption(id: ContinuationId) -> Task {
    let resume = move || ActorCall::with_turn(|turn, cx| turn.resume(cx, id));
    Task::from_fn(resume).with(Flag::Bookkeeping).with(Flag::Resumes)
}

impl Actor {
    pub(super) fn suspend(
        &self,
        future: &Future,
        result: Option<&Weak<Future>>,
        is_event: bool,
        resume: Resume,
    ) -> Result {
        let (trace, step) = Trace::suspend(self.header());
        let mut cold = self.cold();
        if self.refuses_suspension(&cold) {
            drop(cold);
            return Err(self.refuse_wait(future));
        }
        cold.correction += i64::from(is_event);
        let id = cold.suspensions.get().continuations.insert(Continuation {
            resume,
            future: future.to_ref(),
            result: result.cloned(),
            is_woken: false,
            interruption: None,
            is_cut_off: false,
            subscriptions: Vec::new(),
            is_event,
            cause: Cause::current(),
            trace,
            _hold: Postponed::new(self),
        });
        if is_event && self.is_running() {
            cold.join_section(id, result);
        }
        drop(cold);

        let waker = || {
            let actor = self.downgrade();
            move |_: &Outcome| _ = actor.upgrade().inspect(|it| it.wake(&mut it.cold(), id))
        };
        let owner = Some(self.header().downgrade());
        result.and_then(Weak::upgrade).inspect(|result| result.set_owner(owner));
        let mut subscriptions = vec![future.subscribe(Interest::Watches, waker())];
        subscriptions.extend(observe(result, waker()));
        // Unless this is the turn, it may have run by now.
        if let Some(it) = self.cold().suspensions.get().continuations.get_mut(id) {
            it.subscriptions = std::mem::take(&mut subscriptions);
        }
        if let Err(stopped) = self.refuse_input(future) {
            // As a message, so that a call which only tries again cannot keep the turn.
            self.interrupt_waits(&[Wait::Suspended(id, future.to_ref(), None)], &stopped, false);
        }
        if step.is_some() {
            // A host may pause the mailbox, and begin the call later. The next stop waits for that.
            self.post_marker(|| drop(step));
        }
        Ok(())
    }

    fn refuses_suspension(&self, cold: &ColdState) -> bool {
        self.is_discarding()
            || self.word().state().is_closed()
            || cold.suspensions.peek().is_some_and(|it| it.are_ended || it.is_unwinding)
    }

    /// A call that was between two waits at the stop timeout is cut off at its next.
    #[cold]
    fn refuse_wait(&self, future: &Future) -> Error {
        let mut cold = self.cold();
        let suspensions = cold.suspensions.peek_mut().filter(|it| it.are_ended);
        let is_overdue = suspensions.map(|it| it.is_any_interrupted = true).is_some();
        let is_first = is_overdue && cold.ending.get().stop.failure.is_none();
        drop(cold);
        self.note_cut_off(usize::from(is_first && self.would_wait_for(future)), false);
        self.stopped()
    }

    pub(super) fn has_interrupted_calls(&self) -> bool {
        self.cold().suspensions.peek().is_some_and(|it| it.is_any_interrupted)
    }

    pub(super) fn wake(&self, cold: &mut ColdState, id: ContinuationId) {
        let continuation = cold.suspensions.get().continuations.get_mut(id);
        if let Some(continuation) = continuation.filter(|it| !it.is_woken) {
            continuation.is_woken = true;
            self.post_bookkeeping(cold, resumption(id));
        }
    }

    /// Has the suspended call that is to answer `result`, or else one that waits for `awaited`, go
    /// on with an error of our own. False if there is none.
    pub(super) fn interrupt_call(
        &self,
        result: Option<&Future>,
        awaited: &Future,
        error: impl FnOnce() -> Error,
    ) -> bool {
        let mut cold = self.cold();
        let Suspensions { continuations, sleepers, .. } = cold.suspensions.get();
        let is_it = |it: &Continuation| match result {
            Some(result) => it.result.as_ref().is_some_and(|own| own.is(result)),
            None => std::ptr::eq(&*it.future, awaited),
        };
        let mut sleepers = sleepers.values().map(|blocked| &blocked.sleeper);
        let is_sleeper = |it: &&Arc<Sleeper>| it.awaits(awaited) && it.interruption().is_none();
        if let Some((id, it)) = continuations.iter_mut().find(|(_, it)| !it.is_woken && is_it(it)) {
            it.interruption = Some(error());
            self.wake(&mut cold, id);
        } else if let Some(sleeper) = sleepers.find(is_sleeper) {
            sleeper.interrupt(error());
        } else {
            return false;
        }
        result.inspect(|result| _ = result.set_needs(&[]));
        true
    }

    /// Registers a thread that is about to block in one of the actor's calls.
    pub(super) fn add_sleeper(&self, sleeper: &Arc<Sleeper>) -> Result<SleeperId> {
        if self.is_closing() {
            sleeper.awaited().map_or(Ok(()), |awaited| self.refuse_input(&awaited))?;
        }
        let gives_up_turn = |it: ActorCall<'_>| std::ptr::eq(it.actor, self) && it.lets_others_in();
        let keeps_turn =
            !ActorCall::with_current(|cx| cx.is_some_and(|it| it.chain().any(gives_up_turn)));
        let (is_backlog, _listing) = (!progress::is_tracing(), BlockedWorker::list(sleeper));
        let awaited = if is_backlog { None } else { sleeper.awaited() };
        let semaphore =
            awaited.filter(|it| it.subject() == Subject::Room).map(|it| (it, Instant::now()));
        let mut cold = self.cold();
        // The stop hook may wait, for its children for example.
        if self.refuses_suspension(&cold) && !self.word().state().is_closed() {
            drop(cold);
            return Err(sleeper
                .awaited()
                .map_or_else(|| self.stopped(), |it| self.refuse_wait(&it)));
        }
        let blocked =
            Blocked { sleeper: sleeper.clone(), keeps_turn, is_backlog, semaphore, _listing };
        Ok(cold.suspensions.get().sleepers.insert(blocked))
    }

    pub(super) fn remove_sleeper(&self, id: SleeperId) {
        let mut cold = self.cold();
        let removed = cold.suspensions.get().sleepers.remove(id);
        self.wake_stop(&mut cold);
        drop(cold);
        match &removed {
            Some(Blocked { is_backlog: true, .. }) => progress::note_backlog(),
            Some(Blocked { semaphore: Some((semaphore, since)), .. })
                if semaphore.read().is_some_and(|outcome| outcome.is_ok()) =>
            {
                progress::note_room(*since);
            }
            _ => {}
        }
    }

    /// Fails the blocking waits that the actor's calls are in.
    pub(crate) fn interrupt_sleepers(&self, reason: &Error) {
        let cold = self.cold();
        let sleepers = cold.suspensions.peek().into_iter().flat_map(Suspensions::sleepers);
        sleepers.for_each(|sleeper| sleeper.interrupt(reason.clone()));
    }

    fn peek_suspensions<T>(&self, look: impl FnOnce(&Suspensions) -> Option<T>) -> Option<T> {
        look(self.side.get()?.cold.lock().suspensions.peek()?)
    }

    /// The thread that is blocked with its turn.
    pub(super) fn turn_keeper(&self) -> Option<Arc<Sleeper>> {
        self.peek_suspensions(|it| it.turn_keeper().cloned())
    }

    /// The waits of the calls that have given up the turn, and are not on their way back.
    pub(super) fn suspended_calls(&self) -> Vec<Wait> {
        self.peek_suspensions(|it| Some(it.waits().collect())).unwrap_or_default()
    }

    pub(super) fn first_suspended_call(&self) -> Option<Wait> {
        self.peek_suspensions(|it| it.waits().next())
    }

    /// Lets no more calls suspend, and gives the waits of those that have. `None` if that was done
    /// before, or there is no need.
    pub(super) fn refuse_suspensions(&self) -> Option<Vec<Wait>> {
        let mut cold = self.cold();
        let suspensions = cold.suspensions.peek_mut().filter(|it| it.len() > 0)?;
        (!std::mem::replace(&mut suspensions.are_ended, true))
            .then(|| suspensions.waits().collect())
    }

    /// Has those of `waits` that are still on fail with `reason`, which is one of our own errors.
    pub(super) fn interrupt_waits(&self, waits: &[Wait], reason: &Error, is_cut_off: bool) {
        let mut cold = self.cold();
        for wait in waits {
            let suspensions = cold.suspensions.get();
            suspensions.is_any_interrupted = true;
            match *wait {
                Wait::Blocked(ref sleeper) => sleeper.interrupt(reason.clone()),
                Wait::Suspended(id, ..) => {
                    if let Some(it) = suspensions.continuations.get_mut(id) {
                        it.interruption.get_or_insert_with(|| reason.clone());
                        it.is_cut_off |= is_cut_off;
                    }
                    self.wake(&mut cold, id);
                }
            }
        }
    }
}

impl Turn {
    fn resume(&self, cx: ActorCall<'_>, id: ContinuationId) {
        let mut cold = self.cold();
        let Continuation { result, is_event, .. } = &cold.suspensions.get().continuations[id];
        let result = result.clone();
        if *is_event && !self.enter_section(&mut cold, id, result.as_ref()) {
            return self.stash(&mut cold, resumption(id));
        }
        let removed = cold.suspensions.get().continuations.remove(id);
        let Continuation {
            mut resume,
            future,
            subscriptions,
            is_event,
            cause,
            trace,
            interruption,
            is_cut_off,
            ..
        } = removed.expect("a continuation is woken once");
        cold.suspensions.get().is_unwinding = is_cut_off;
        self.wake_stop(&mut cold);
        cold.correction -= i64::from(is_event);
        self.begin_event(&mut cold);
        drop(cold);
        drop(subscriptions);

        if self.is_abandoned() {
            return self.finish_task();
        }
        let outcome = step::run(result.as_ref().and_then(Weak::upgrade).as_deref(), || {
            // Even a killed actor resumes its calls, so that they unwind.
            let outcome = (!self.is_discarding()).then(|| outcome_for(&future, result.as_ref()));
            let outcome = outcome.flatten().or(interruption.map(Err));
            let outcome = outcome.unwrap_or_else(|| Err(self.stopped()));
            drop(future);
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
