//! The waits that an actor's calls are in, so that a stop or a kill can end them.
//!
//! A continuation stays in the agenda until it runs. Its future and the mailbox carry only its id.

use std::sync::Arc;

use slotmap::SlotMap;

use super::agenda::{Agenda, Postponed};
use super::frame::Frame;
use super::{Actor, deadlock, outside};
use crate::diagnostics::cause::Cause;
use crate::error::{Error, Result};
use crate::executor::{ExecutorHandle, Job};
use crate::future::{Future, Interest, Outcome, Promise, Subscription};
use crate::handle::{Handle, Presence, Ref, Weak};
use crate::process::Observer;
use crate::sync::{Mutex, Ordering};
use crate::task::{Flag, Task};
use crate::wait::Sleeper;
use crate::{error, scheduler, stage};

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
    sleepers: SlotMap<SleeperId, Arc<Sleeper>>,
    /// Set once a stop has ended them all. No more begin.
    are_ended: bool,
    /// The stop is waiting for the last sleeper to come back.
    holds_up_stop: bool,
}

impl Suspensions {
    /// How many waits its calls are in.
    pub fn len(&self) -> usize {
        self.continuations.len() + self.sleepers.len()
    }

    /// `None` once the continuation is on its way.
    pub fn awaited_by(&self, id: ContinuationId) -> Option<Ref<Future>> {
        self.continuations.get(id).filter(|it| !it.is_woken).map(|it| it.future.clone())
    }

    pub fn is_blocked(&self) -> bool {
        self.sleepers.values().any(|sleeper| sleeper.keeps_turn.load(Ordering::Relaxed))
    }

    /// What each call waits for that has not come, and which call that is.
    pub fn awaited(&self) -> Vec<(Ref<Future>, Option<Cause>)> {
        let blocked =
            self.sleepers.values().filter_map(|it| Some((it.awaited()?, it.cause.clone())));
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
    /// What it is told in place of its future's outcome.
    interruption: Option<Error>,
    subscriptions: Vec<Subscription>,
    is_event: bool,
    cause: Option<Cause>,
    _hold: Postponed,
}

/// Calls `resume` with the outcome of `future`: as a message of the running actor or, outside any,
/// on the shared scheduler. If `resume` is to answer a `promise`, cancelling that ends the wait.
pub fn then(future: &Future, promise: Option<&Promise>, resume: Resume) -> Result {
    continue_with(future, promise, |result| {
        super::with_current(|actor| match actor {
            Some(actor) => actor.suspend(future, result, true, resume),
            None => then_outside(future, result, None, resume),
        })
    })
}

/// Like [`then`], but outside any actor, on `executor` or else the shared scheduler.
pub fn then_on(
    future: &Future,
    promise: Option<&Promise>,
    executor: Option<&ExecutorHandle>,
    resume: Resume,
) -> Result {
    continue_with(future, promise, |result| then_outside(future, result, executor, resume))
}

fn continue_with(
    future: &Future,
    promise: Option<&Promise>,
    subscribe: impl FnOnce(Option<&Weak<Future>>) -> Result,
) -> Result {
    let result = promise.map(Promise::weak_future);
    if result.is_some_and(|result| !Future::claim(result)) {
        return Err(cancelled());
    }
    let is_searched = result.and_then(Weak::upgrade).is_some_and(|it| it.set_awaited(future));
    subscribe(result)?;
    deadlock::check_link(is_searched, future);
    Ok(())
}

/// What a continuation is told, unless its actor has ended it. From here it counts as running.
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
    let executor = executor.map(Handle::to_ref).or_else(stage::current);
    let executor = executor.map_or_else(scheduler::shared_handle, Ok)?;
    // Whichever future is settled first takes the continuation, and ends both subscriptions.
    let pending = Arc::new(Mutex::new(Some((resume, executor, Vec::new()))));
    let waker = || {
        let (pending, future, result) = (pending.clone(), future.to_ref(), result.cloned());
        move |_: &Outcome| {
            let Some((mut resume, executor, subscriptions)) = pending.lock().take() else { return };
            executor.clone().schedule(Job::from_fn(move || {
                let presence = Presence::default();
                drop((executor, subscriptions));
                let outcome = outcome_for(&future, result.as_ref());
                let outcome = outcome.unwrap_or_else(|| Err(cancelled()));
                drop(future);
                outside::run_continuation(move || {
                    resume(&outcome);
                    (resume, outcome, presence)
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
    let resume = move || Frame::with_running(|frame| frame.actor.resume(frame, id));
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
        let mut agenda = self.agenda();
        if self.refuses_suspension(&agenda) {
            drop(agenda);
            return Err(self.stopped());
        }
        agenda.correction += i64::from(is_event);
        let id = agenda.suspensions.get().continuations.insert(Continuation {
            resume,
            future: future.to_ref(),
            result: result.cloned(),
            is_woken: false,
            interruption: None,
            subscriptions: Vec::new(),
            is_event,
            cause: Cause::current(),
            _hold: Postponed::new(self),
        });
        if is_event {
            agenda.join_section(id, result);
        }
        drop(agenda);

        let waker = || {
            let actor = self.downgrade();
            move |_: &Outcome| _ = actor.upgrade().inspect(|it| it.wake(&mut it.agenda(), id))
        };
        let owner = Some(self.header().downgrade());
        result.and_then(Weak::upgrade).inspect(|result| result.set_owner(owner));
        let mut subscriptions = vec![future.subscribe(Interest::Watches, waker())];
        subscriptions.extend(observe(result, waker()));
        // It is still there: only a turn removes it, and this is the turn.
        self.agenda().suspensions.get().continuations[id].subscriptions = subscriptions;
        Ok(())
    }

    fn refuses_suspension(&self, agenda: &Agenda) -> bool {
        self.is_discarding()
            || self.word().snapshot().is_closed()
            || agenda.suspensions.peek().is_some_and(|it| it.are_ended)
    }

    pub(super) fn has_ended_suspensions(&self) -> bool {
        self.agenda().suspensions.peek().is_some_and(|it| it.are_ended)
    }

    pub(super) fn wake(&self, agenda: &mut Agenda, id: ContinuationId) {
        let continuation = agenda.suspensions.get().continuations.get_mut(id);
        if let Some(continuation) = continuation.filter(|it| !it.is_woken) {
            continuation.is_woken = true;
            self.post_bookkeeping(agenda, resumption(id));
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
        let mut agenda = self.agenda();
        let Suspensions { continuations, sleepers, .. } = agenda.suspensions.get();
        let is_it = |it: &Continuation| match result {
            Some(result) => it.result.as_ref().is_some_and(|own| own.is(result)),
            None => std::ptr::eq(&*it.future, awaited),
        };
        let is_sleeper = |it: &&Arc<Sleeper>| it.awaits(awaited) && it.interruption().is_none();
        if let Some((id, it)) = continuations.iter_mut().find(|(_, it)| !it.is_woken && is_it(it)) {
            it.interruption = Some(error());
            self.wake(&mut agenda, id);
        } else if let Some(sleeper) = sleepers.values().find(is_sleeper) {
            sleeper.interrupt(error());
        } else {
            return false;
        }
        result.inspect(|result| _ = result.set_needs(&[]));
        true
    }

    fn resume(&self, frame: &Frame<'_>, id: ContinuationId) {
        let mut agenda = self.agenda();
        let Continuation { result, is_event, .. } = &agenda.suspensions.get().continuations[id];
        let result = result.clone();
        if *is_event && !self.enter_section(&mut agenda, id, result.as_ref()) {
            return self.stash(&mut agenda, resumption(id));
        }
        let removed = agenda.suspensions.get().continuations.remove(id);
        let Continuation {
            mut resume, future, subscriptions, is_event, cause, interruption, ..
        } = removed.expect("a continuation is woken once");
        agenda.correction -= i64::from(is_event);
        self.begin_event(&mut agenda);
        drop(agenda);
        drop(subscriptions);

        if self.is_abandoned() {
            return self.progress.advance();
        }
        // Even a killed actor resumes its calls, so that they unwind.
        let outcome = (!self.is_discarding()).then(|| outcome_for(&future, result.as_ref()));
        let outcome = outcome.flatten().or(interruption.map(Err));
        let outcome = outcome.unwrap_or_else(|| Err(self.stopped()));
        drop(future);
        match cause {
            Some(cause) => cause.run(|| resume(&outcome)),
            None => resume(&outcome),
        }
        frame.dispose((resume, outcome), drop);
        self.finish_event();
    }

    /// Registers a thread that is about to block in one of the actor's calls.
    pub(super) fn add_sleeper(&self, sleeper: &Arc<Sleeper>) -> Result<SleeperId> {
        let mut agenda = self.agenda();
        // The stop hook may wait, for its children for example.
        if self.refuses_suspension(&agenda) && !self.word().snapshot().is_closed() {
            drop(agenda);
            return Err(self.stopped());
        }
        Ok(agenda.suspensions.get().sleepers.insert(sleeper.clone()))
    }

    /// The caller has the turn.
    pub(super) fn remove_sleeper(&self, id: SleeperId) {
        let mut agenda = self.agenda();
        let suspensions = agenda.suspensions.get();
        suspensions.sleepers.remove(id);
        if suspensions.sleepers.is_empty() && std::mem::take(&mut suspensions.holds_up_stop) {
            self.post_last_rites(&mut agenda, 0);
        }
    }

    /// How many of its calls keep a thread, but only to wait for something that has not come.
    pub(crate) fn resting_threads(&self) -> usize {
        let Some(side) = self.side.get() else { return 0 };
        let agenda = side.agenda.lock();
        let sleepers = agenda.suspensions.peek().into_iter().flat_map(|it| it.sleepers.values());
        sleepers.filter(|sleeper| sleeper.is_resting()).count()
    }

    /// Fails the blocking waits that the actor's calls are in.
    pub(crate) fn interrupt_sleepers(&self, reason: &Error) {
        let agenda = self.agenda();
        let sleepers = agenda.suspensions.peek().into_iter().flat_map(|it| it.sleepers.values());
        sleepers.for_each(|sleeper| sleeper.interrupt(reason.clone()));
    }

    /// Resumes with `Closed` whatever is still suspended. True if there was nothing. Otherwise the
    /// last rites will run again once it is all done.
    pub(super) fn end_suspensions(&self) -> bool {
        let mut agenda = self.agenda();
        let pending = |it: &&mut Suspensions| it.len() > 0;
        let Some(suspensions) = agenda.suspensions.peek_mut().filter(pending) else {
            return true;
        };
        suspensions.are_ended = true;
        let ids: Vec<_> = suspensions.continuations.keys().collect();
        drop(agenda);
        self.interrupt_sleepers(&self.stopped());

        // No sleeper leaves meanwhile, since that takes the turn.
        let mut agenda = self.agenda();
        ids.into_iter().for_each(|id| self.wake(&mut agenda, id));
        let suspensions = agenda.suspensions.get();
        if suspensions.sleepers.is_empty() {
            self.post_last_rites(&mut agenda, 0);
        } else {
            suspensions.holds_up_stop = true;
        }
        false
    }
}
