//! The waits that an actor's calls are in, so that a stop or a kill can end them.

mod continuation;
mod outside;

use std::sync::Arc;

use slotmap::SlotMap;

use super::Actor;
use super::cold::ColdState;
use super::running::ActorCall;
use super::unfinished::BlockedWorker;
use crate::base::runtime::Observer;
use crate::base::trace::cause::Cause;
use crate::base::{Error, Instant, Ref, Result};
use crate::exec::{Future, Sleeper, Subject, progress};
use continuation::{Continuation, Resume};
pub use continuation::{then, then_as};
pub use outside::then_on;

slotmap::new_key_type! {
    pub struct ContinuationId;
    pub struct SleeperId;
}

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
    is_any_interrupted: bool,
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
    Suspended(ContinuationId, Ref<Future>, Option<Ref<Future>>),
    Blocked(Arc<Sleeper>),
}

impl Wait {
    /// Hold no lock.
    pub fn awaited(&self) -> Vec<Ref<Future>> {
        match self {
            // A host's coroutine names what it awaits only in the needs of its result.
            Self::Suspended(_, future, result) => {
                let needs = result.as_ref().map(|result| result.needs());
                needs.into_iter().flatten().chain([future.clone()]).collect()
            }
            Self::Blocked(sleeper) => sleeper.awaited().into_iter().collect(),
        }
    }

    /// A future that is not ready before the wait has ended. A cycle through a call's result fails
    /// the call's wait, and not what it waits for.
    pub fn end(&self) -> Option<Ref<Future>> {
        match self {
            Self::Suspended(_, future, result) => Some(result.as_ref().unwrap_or(future).clone()),
            Self::Blocked(sleeper) => sleeper.awaited(),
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
        let suspended = self.continuations.iter().filter(|(_, it)| !it.is_woken());
        let blocked = self.sleepers.values().filter(|it| !it.keeps_turn && !it.sleeper.is_woken());
        (suspended.map(|(id, it)| Wait::Suspended(id, it.future(), it.result())))
            .chain(blocked.map(|it| Wait::Blocked(it.sleeper.clone())))
    }

    /// How many waits its calls are in.
    pub fn len(&self) -> usize {
        self.continuations.len() + self.sleepers.len()
    }

    /// `None` once the continuation is on its way.
    pub fn awaited_by(&self, id: ContinuationId) -> Option<Ref<Future>> {
        self.continuations.get(id).filter(|it| !it.is_woken()).map(Continuation::future)
    }

    pub fn is_blocked(&self) -> bool {
        self.turn_keeper().is_some()
    }

    /// What a stop waits for. That includes the calls' results, since a host's coroutine names what
    /// it awaits only in the needs of its result.
    pub fn needed_by_stop(&self) -> impl Iterator<Item = Ref<Future>> {
        let suspended = self.continuations.values().filter(|it| it.is_event && !it.is_woken());
        let results = suspended.filter_map(Continuation::result);
        self.awaited().into_iter().map(|(future, _)| future).chain(results)
    }

    /// What each call waits for that has not come, and which call that is.
    pub fn awaited(&self) -> Vec<(Ref<Future>, Option<Cause>)> {
        let blocked = self.sleepers().filter_map(|it| Some((it.awaited()?, it.cause.clone())));
        let suspended = self.continuations.values().filter(|it| it.is_event && !it.is_woken());
        let shown = |it: &Continuation| {
            it.circumstances.peek()?.cause.clone().filter(|_| Observer::Causes.is_present())
        };
        // A host's coroutine names what it awaits only in the needs of its result.
        let awaited = |it: &Continuation| {
            let is_hosted = it.future().subject() == crate::exec::Subject::Host;
            let needs = it.result().filter(|_| is_hosted).and_then(|it| it.needs_up_to(1));
            needs.and_then(|mut it| it.pop()).unwrap_or_else(|| it.future())
        };
        blocked.chain(suspended.map(|it| (awaited(it), shown(it)))).collect()
    }
}

impl Actor {
    #[inline(always)]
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

    /// An ending is about to fail one of its waits, which is no reason to crash.
    pub(super) fn note_interruption(&self) {
        self.cold().suspensions.get().is_any_interrupted = true;
    }

    pub(super) fn has_interrupted_calls(&self) -> bool {
        self.cold().suspensions.peek().is_some_and(|it| it.is_any_interrupted)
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
            Some(result) => it.awaiting.result().is_some_and(|own| std::ptr::eq(own, result)),
            None => std::ptr::eq(it.awaiting.future(), awaited),
        };
        let mut sleepers = sleepers.values().map(|blocked| &blocked.sleeper);
        let is_sleeper = |it: &&Arc<Sleeper>| it.awaits(awaited) && it.interruption().is_none();
        if let Some((id, it)) = continuations.iter_mut().find(|(_, it)| !it.is_woken() && is_it(it))
        {
            it.circumstances.get().interruption = Some(error());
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
                        let it = it.circumstances.get();
                        it.interruption.get_or_insert_with(|| reason.clone());
                        it.is_cut_off |= is_cut_off;
                    }
                    self.wake(&mut cold, id);
                }
            }
        }
    }
}
