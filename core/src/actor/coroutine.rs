//! Calls that go on as coroutines of a host which schedules them itself, as asyncio does its tasks.
//!
//! The host runs each *step*, from one suspension to the next, as a direct call of the actor. To
//! the rest of the runtime the coroutine is a [continuation](super::suspension) on a *gate*: a
//! future that is settled when the coroutine ends. So it counts as a suspended call, and whatever
//! would resume one early (a cancel, a deadlock, a stop or a kill) becomes a [`Notice`] for the
//! host.
//!
//! 1. *Begun.* The mailbox is paused until the first step, so that calls begin in order.
//! 2. *In a step.* It may name the future that it is about to await, and open exclusive sections.
//! 3. *Suspended.* Its future needs the one that it named, or else the gate. While a section is
//!    open the mailbox is paused, and the other coroutines queue for their steps. Only the first of
//!    them is woken, since it may well open a section of its own.
//! 4. *Answered*, by a step, or *unwinding*, once it has been told of a cancel or an abort. A
//!    cancel waits for the end of a section, and does not reach what a section or an unwinding call
//!    awaits.
//! 5. *Ended*, by the host. The gate opens.
//!
//! An ending waits for its executor while it is in state 1, in a section, aborted or a part of the
//! stop hook, since no stop timeout applies to those.
//!
//! What changes is in the cold state. Futures are touched, and the host is told, outside that lock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::{mem, ptr};

use slotmap::{Key, KeyData, SlotMap};

use super::call::{in_call, suspend_by_host};
use super::cold::Postponed;
use super::running::ActorCall;
use super::{Actor, suspension};
use crate::base::trace::cause::Cause;
use crate::base::{Error, Handle, Ref, Result, Status, error, runtime};
use crate::exec::future::{PromiseHandle, step};
use crate::exec::{Affinity, Future, Outcome, Promise, Subject};

slotmap::new_key_type! {
    /// Names one of an actor's coroutines. It is never reused.
    pub struct CoroutineId;
}

impl From<u64> for CoroutineId {
    fn from(number: u64) -> Self {
        KeyData::from_ffi(number).into()
    }
}

impl From<CoroutineId> for u64 {
    fn from(id: CoroutineId) -> Self {
        id.data().as_ffi()
    }
}

/// What the host is to do about a coroutine.
#[derive(Clone, Copy)]
pub enum Notice<'a> {
    /// Try its step again: the section that kept it out has closed.
    Admitted,
    /// Cancel it, as its future has been.
    Cancelled,
    /// Fail the wait that it has named.
    WaitFailed(&'a Error),
    /// Unwind it: its actor was killed, or the stop timeout has passed.
    Aborted(&'a Error),
    /// Destroy it now: its executor has closed, so it gets no more steps.
    Orphaned,
}

/// Passes a notice to the host.
pub type Notify = Box<dyn Fn(Notice<'_>) + Send + Sync>;

/// The coroutines of one actor.
#[derive(Default)]
pub struct Coroutines {
    states: SlotMap<CoroutineId, State>,
    /// The addresses of their promises.
    promises: BTreeSet<usize>,
    /// The one whose step is running.
    running: Option<CoroutineId>,
    /// The one that is in an exclusive section, and how many it has open.
    section: Option<(CoroutineId, u32)>,
    /// Those that a section has kept out, by their tickets.
    queue: BTreeMap<u64, CoroutineId>,
    tickets: u64,
}

/// The part of a coroutine that never changes. Its continuation shares it, and may outlast its end.
struct Coroutine {
    id: CoroutineId,
    promise: Ref<PromiseHandle>,
    gate: (Promise, Ref<Future>),
    /// Takes the place of its own future where a cancel must not reach what it awaits.
    detached: OnceLock<(Promise, Ref<Future>)>,
    cause: Option<Cause>,
    is_stop_hook: bool,
    notify: Notify,
}

/// The rest of it. Drop it after the lock.
struct State {
    coroutine: Arc<Coroutine>,
    /// Its own, until that is answered. Any longer would delay the log of an unread failure.
    future: Option<Ref<Future>>,
    awaited: Option<Ref<Future>>,
    /// Its place in the queue, which it keeps until it has taken a step.
    ticket: Option<u64>,
    has_stepped: bool,
    is_cancelled: bool,
    is_aborted: bool,
    is_busy: bool,
    _hold: Postponed,
}

impl State {
    /// Taking a cancel settles the promise too, and from then on this is false.
    fn is_answered(&self) -> bool {
        self.coroutine.promise.is_kept() && !self.is_cancelled
    }
}

impl Coroutines {
    fn is_in_section(&self, id: CoroutineId) -> bool {
        self.section.is_some_and(|(owner, _)| owner == id)
    }

    fn next_to_admit(&self) -> Option<Arc<Coroutine>> {
        let (_, &id) = self.queue.first_key_value().filter(|_| self.section.is_none())?;
        Some(self.states[id].coroutine.clone())
    }
}

impl Coroutine {
    fn detached(&self) -> &Promise {
        &self.detached.get_or_init(Promise::private).0
    }

    /// Has the running actor resume it when the gate opens, or when `result` is interrupted.
    fn suspend(self: &Arc<Self>, result: &Promise) -> Result {
        let this = self.clone();
        let resume = move |outcome: &Outcome| {
            ActorCall::with_running(|cx| cx.actor.resume_coroutine(&this, outcome));
        };
        suspension::then(&self.gate.1, Some(result), Box::new(resume))
    }
}

fn address(promise: &PromiseHandle) -> usize {
    ptr::from_ref(promise).addr()
}

fn has_ended() -> Error {
    error!(Closed, "the coroutine has ended")
}

/// Has the running call go on as a coroutine that is to answer `promise`. One that `is_stop_hook`
/// is no suspended call, since an actor has none by then, and so is never interrupted.
pub fn begin(promise: &PromiseHandle, is_stop_hook: bool, notify: Notify) -> Result<CoroutineId> {
    let mut begun = CoroutineId::default();
    in_call(|ActorCall { actor, .. }| {
        actor.pause_mailbox()?;
        let (future, gate) = (promise.future(), Promise::private());
        gate.1.set_subject(Subject::Host);
        let (promise, detached, cause) = (promise.to_ref(), OnceLock::new(), Cause::current());
        let mut cold = actor.cold();
        let Coroutines { states, promises, .. } = cold.coroutines.get();
        if !promises.insert(address(&promise)) {
            drop(cold);
            actor.resume_mailbox()?;
            return Err(error!(InvalidArgument, "another coroutine is to answer `promise`"));
        }
        begun = states.insert_with_key(|id| State {
            coroutine: Coroutine { id, promise, gate, detached, cause, is_stop_hook, notify }
                .into(),
            future,
            awaited: None,
            ticket: None,
            has_stepped: false,
            is_cancelled: false,
            is_aborted: false,
            is_busy: false,
            _hold: Postponed::new(actor),
        });
        actor.set_busy(&mut states[begun], true);
        let coroutine = states[begun].coroutine.clone();
        drop(cold);
        let suspended = if is_stop_hook { Ok(()) } else { coroutine.suspend(&coroutine.promise) };
        suspended.inspect_err(|_| actor.remove_coroutine(begun))
    })?;
    Ok(begun)
}

/// Names the future that the running step is about to await. Outside a section, this fails if the
/// actor's stop would end that wait at once.
pub fn set_awaited(future: &Future) -> Result {
    in_call(|cx @ ActorCall { actor, .. }| {
        let outside = || error!(InvalidArgument, "this thread is not in a step of a coroutine");
        let id = cx.coroutine().ok_or_else(outside)?;
        if !actor.is_in_coroutine_section(id) {
            actor.end_if_input(future)?;
        }
        actor.with_coroutine(id, |state| state.awaited.replace(future.to_ref()));
        Ok(())
    })
}

impl ActorCall<'_> {
    /// The coroutine whose step this is, or runs inside.
    pub(super) fn coroutine(&self) -> Option<CoroutineId> {
        // No turn starts during a step.
        self.turn()
            .is_none()
            .then(|| self.actor.side.get()?.cold.lock().coroutines.peek()?.running)?
    }
}

impl Actor {
    /// `None` once it has ended. `action` runs under the lock.
    fn with_coroutine<T>(
        &self,
        id: CoroutineId,
        action: impl FnOnce(&mut State) -> T,
    ) -> Option<T> {
        self.cold().coroutines.peek_mut()?.states.get_mut(id).map(action)
    }

    /// Runs `action` as the coroutine's next step, on its executor's thread. False if it must first
    /// be cancelled, which it has then been told, or must wait to be admitted.
    pub fn step_coroutine(&self, id: CoroutineId, action: impl FnOnce()) -> Result<bool> {
        let mut has_run = Ok(false);
        self.run_here(|| has_run = self.try_step(id, action))?;
        has_run
    }

    fn try_step(&self, id: CoroutineId, action: impl FnOnce()) -> Result<bool> {
        let mut cold = self.cold();
        let Coroutines { states, section, queue, tickets, .. } = cold.coroutines.get();
        let state = states.get_mut(id).ok_or_else(has_ended)?;
        if section.is_some_and(|(owner, _)| owner != id) {
            *tickets += 1;
            queue.insert(*state.ticket.get_or_insert(*tickets), id);
            return Ok(false);
        }
        let coroutine = state.coroutine.clone();
        drop(cold);
        // Here too, since its continuation may be told only after this step.
        if self.take_coroutine_cancel(id) {
            (coroutine.notify)(Notice::Cancelled);
            return Ok(false);
        }
        let run = || self.run_step(&coroutine, || runtime::confining_children(action));
        match &coroutine.cause {
            Some(cause) => cause.run(run),
            None => run(),
        }
        Ok(true)
    }

    fn run_step(&self, coroutine: &Coroutine, action: impl FnOnce()) {
        let mut cold = self.cold();
        let all = cold.coroutines.get();
        let outer = all.running.replace(coroutine.id);
        let before = |it: &mut State| (it.awaited.take(), it.is_cancelled, it.is_aborted);
        let (awaited, is_cancelled, is_aborted) =
            all.states.get_mut(coroutine.id).map(before).unwrap_or_default();
        drop(cold);
        // An abort gives up a wait for input. As in any other wait, a call that is awaited goes on.
        awaited.filter(|_| is_aborted).inspect(|awaited| _ = self.end_if_input(awaited));
        match is_cancelled || is_aborted {
            // While it unwinds it may have to take a tuple, such as a lock.
            true => action(),
            false => step::run_for_host(&coroutine.promise, action),
        }

        let mut cold = self.cold();
        let all = cold.coroutines.get();
        all.running = outer;
        let Some(state) = all.states.get_mut(coroutine.id) else { return };
        let is_first = !mem::replace(&mut state.has_stepped, true);
        let answered = state.future.take_if(|_| coroutine.promise.is_kept());
        state.ticket.take().map(|ticket| all.queue.remove(&ticket));
        let next = all.next_to_admit();
        drop((cold, answered));
        next.inspect(|next| (next.notify)(Notice::Admitted));
        if is_first {
            _ = self.resume_mailbox();
        }
        self.publish_coroutine_wait(coroutine.id);
    }

    /// Tells a cancel, a stop and the deadlock check what a suspended coroutine awaits. A cancel
    /// can then succeed again, whatever has been taken for the coroutine since the last time.
    pub fn publish_coroutine_wait(&self, id: CoroutineId) {
        let mut cold = self.cold();
        let all = cold.coroutines.get();
        let is_in_section = all.is_in_section(id);
        let Some(state) = all.states.get_mut(id).filter(|it| !it.is_answered()) else { return };
        let (coroutine, awaited) = (state.coroutine.clone(), state.awaited.clone());
        let is_detached = is_in_section || state.is_cancelled;
        let is_busy = is_in_section || coroutine.is_stop_hook || state.is_aborted;
        drop(cold);
        let awaited = awaited.as_ref().unwrap_or(&coroutine.gate.1);
        if is_detached {
            suspend_by_host(&coroutine.promise, &coroutine.gate.1);
        }
        suspend_by_host(
            if is_detached { coroutine.detached() } else { &coroutine.promise },
            awaited,
        );
        if is_in_section {
            self.set_paused_for(Some(coroutine.detached()));
        }
        // Last, so that an ending which finds the executor at rest also finds the wait.
        self.with_coroutine(id, |state| self.set_busy(state, is_busy));
    }

    /// True, once, if the coroutine's future has been cancelled: the caller is then to tell it. It
    /// is false while the coroutine is suspended in a section.
    pub fn take_coroutine_cancel(&self, id: CoroutineId) -> bool {
        let mut cold = self.cold();
        let all = cold.coroutines.get();
        let is_shielded = all.is_in_section(id) && all.running != Some(id);
        let is_due = |it: &&mut State| {
            let is_settled = it.future.as_ref().is_some_and(|future| future.is_ready());
            is_settled && !(is_shielded || it.is_aborted || it.coroutine.promise.is_kept())
        };
        let Some(state) = all.states.get_mut(id).filter(is_due) else { return false };
        state.is_cancelled = true;
        let (coroutine, _future) = (state.coroutine.clone(), state.future.take());
        drop(cold);
        // Any later answer would be logged as unread.
        coroutine.promise.settle(Err(error!(Cancelled, "the call's future was cancelled")));
        true
    }

    /// The coroutine's continuation. Unless the gate has opened, something wants the wait to end.
    fn resume_coroutine(&self, coroutine: &Arc<Coroutine>, outcome: &Outcome) {
        let Coroutine { id, ref notify, .. } = **coroutine;
        if self.executor().affinity() == Affinity::AnyThread {
            return notify(Notice::Orphaned);
        }
        let is_unanswered = |_: &_| self.with_coroutine(id, |it| it.is_answered()) == Some(false);
        let Some(reason) = outcome.as_ref().err().filter(is_unanswered) else { return };
        let suspended = coroutine.suspend(&coroutine.promise).or_else(|error| {
            if error.status() != Status::Cancelled {
                return Err(error);
            } else if self.take_coroutine_cancel(id) {
                notify(Notice::Cancelled);
            }
            // It may take a while to unwind, and a stop must still reach it.
            coroutine.suspend(coroutine.detached())
        });
        if suspended.is_ok() {
            self.fail_coroutine_wait(coroutine, reason);
        } else {
            self.with_coroutine(id, |state| state.is_aborted = true);
            notify(Notice::Aborted(&match reason.status() {
                Status::Closed => reason.clone(),
                _ => error!(Closed, "{}", reason.message()),
            }));
        }
        self.publish_coroutine_wait(id);
    }

    fn fail_coroutine_wait(&self, coroutine: &Coroutine, reason: &Error) {
        let awaited = self.with_coroutine(coroutine.id, |state| state.awaited.clone()).flatten();
        let Some(awaited) = awaited.filter(|it| !it.is_ready()) else { return };
        let failure = match reason.status() {
            Status::Deadlock => Some(reason.clone()),
            // It may have gone on to another wait, which a stop leaves alone.
            _ => self.end_if_input(&awaited).err(),
        };
        if let Some(failure) = failure {
            self.with_coroutine(coroutine.id, |state| state.awaited.take());
            (coroutine.notify)(Notice::WaitFailed(&failure));
        }
    }

    /// Withdraws from a wait for input, and fails, if a stop has ended such waits.
    fn end_if_input(&self, future: &Future) -> Result {
        self.refuse_own_input(future).inspect_err(|_| _ = future.try_withdraw())
    }

    /// Closes its sections, and no longer counts it. It does nothing the second time. Until the
    /// executor closes only its thread may call this, since another coroutine may be admitted.
    pub fn end_coroutine(&self, id: CoroutineId) -> Result {
        self.hosted()?.check_thread().map(|()| self.remove_coroutine(id))
    }

    fn remove_coroutine(&self, id: CoroutineId) {
        let mut cold = self.cold();
        let all = cold.coroutines.get();
        let Some(mut state) = all.states.remove(id) else { return };
        all.promises.remove(&address(&state.coroutine.promise));
        state.ticket.map(|ticket| all.queue.remove(&ticket));
        let had_section = all.section.take_if(|(owner, _)| *owner == id).is_some();
        let next = all.next_to_admit();
        drop(cold);
        if !state.has_stepped {
            _ = self.resume_mailbox();
        }
        if had_section {
            self.leave_coroutine_section(&state.coroutine);
        }
        self.tell_admitted(next);
        let Coroutine { gate, detached, .. } = &*state.coroutine;
        for (promise, _) in [gate].into_iter().chain(detached.get()) {
            promise.settle(Ok(Default::default()));
        }
        self.set_busy(&mut state, false);
    }

    fn tell_admitted(&self, next: Option<Arc<Coroutine>>) {
        if self.executor().affinity() == Affinity::ThisThread {
            next.inspect(|next| (next.notify)(Notice::Admitted));
        }
    }

    fn set_busy(&self, state: &mut State, is_busy: bool) {
        if mem::replace(&mut state.is_busy, is_busy) != is_busy {
            self.hosted().expect("it has paused its mailbox").count_busy_call(is_busy);
        }
    }
}

/// A coroutine's [exclusive sections](super::exclusive).
impl Actor {
    pub(super) fn is_in_coroutine_section(&self, id: CoroutineId) -> bool {
        self.cold().coroutines.get().is_in_section(id)
    }

    /// What the coroutine that is in a section has named as its wait.
    pub(super) fn awaited_in_section(&self) -> Option<Ref<Future>> {
        let cold = self.side.get()?.cold.lock();
        let Coroutines { states, section, .. } = cold.coroutines.peek()?;
        states.get(section.as_ref()?.0)?.awaited.clone()
    }

    pub(super) fn begin_coroutine_section(&self, id: CoroutineId) -> Result {
        if !self.is_in_coroutine_section(id) {
            self.pause_mailbox()?;
        }
        let mut cold = self.cold();
        let all = cold.coroutines.get();
        if !all.states.contains_key(id) {
            drop(cold);
            return self.resume_mailbox().and(Err(has_ended()));
        }
        all.section.get_or_insert((id, 0)).1 += 1;
        Ok(())
    }

    /// Closes its innermost section, even between two steps. The thread is as for its end.
    pub fn end_coroutine_exclusive(&self, id: CoroutineId) -> Result {
        self.hosted()?.check_thread()?;
        if !self.end_coroutine_section(id) {
            return Err(error!(InvalidArgument, "no exclusive section is open"));
        }
        let mut cold = self.cold();
        let all = cold.coroutines.get();
        // The end of a step does the rest, and so has the coroutine's.
        if all.running != Some(id) && all.states.contains_key(id) {
            let next = all.next_to_admit();
            drop(cold);
            self.tell_admitted(next);
            self.publish_coroutine_wait(id);
        }
        Ok(())
    }

    /// False if it has none open.
    pub(super) fn end_coroutine_section(&self, id: CoroutineId) -> bool {
        let mut cold = self.cold();
        let Coroutines { states, section, .. } = cold.coroutines.get();
        // Its end has closed them all.
        let Some(state) = states.get(id) else { return true };
        let Some((_, depth)) = section.as_mut().filter(|it| it.0 == id) else { return false };
        *depth -= 1;
        if *depth == 0 {
            *section = None;
            let coroutine = state.coroutine.clone();
            drop(cold);
            self.leave_coroutine_section(&coroutine);
        }
        true
    }

    fn leave_coroutine_section(&self, coroutine: &Coroutine) {
        if let Some((detached, _)) = coroutine.detached.get() {
            self.set_paused_for(None);
            suspend_by_host(detached, &coroutine.gate.1);
        }
        _ = self.resume_mailbox();
    }
}
