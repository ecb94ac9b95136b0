//! Sending: reserve a message, build it in place, then commit or abandon it.

use std::fmt::Display;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::running::ActorCall;
use super::state::{MAX_MESSAGES, State};
use super::turn::Turn;
use super::{Actor, SideTable, backpressure, wait};
use crate::base::context::context;
use crate::base::runtime::Observer;
use crate::base::task::Chain;
use crate::base::trace::Site;
use crate::base::{
    Draft, Error, Flag, Handle, Lent, Phase, Result, Shape, Status, Task, error, warning,
};
use crate::exec::wait_queue::Key;
use crate::exec::{Semaphore, WaitQueue, current, gate, progress};
use crate::sys;

/// The limits of an actor's batchers.
pub type Bounds = WaitQueue<Arc<Semaphore>>;

/// How a message is let in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Is [held back](backpressure) if there is no room. A refusal is logged, since such senders
    /// rarely look at the result.
    Wait,
    /// Fails with `Full` instead of waiting.
    Try,
    /// Needs no room, and is accepted while the actor is stopping. For callbacks and timers.
    Reply,
    /// Never waits: if there is no room, it goes in past the bound. For calls with a future.
    Queue,
}

impl Delivery {
    pub(super) fn is_refused_by(self, state: State) -> bool {
        if self == Self::Reply { state.is_closed() } else { state.is_closing() }
    }

    pub(crate) fn of(task: &Task) -> Self {
        match (task.has(Flag::Reply), task.has(Flag::Checked)) {
            (true, _) => Self::Reply,
            (_, true) => Self::Try,
            _ => Self::Wait,
        }
    }

    #[inline(always)]
    pub(crate) fn mark(self, draft: &mut Draft, holds_permit: bool) {
        draft.add_flags(self.flags_with(holds_permit));
    }

    #[inline(always)]
    pub(super) fn flags_with(self, holds_permit: bool) -> u16 {
        self.flags() | if holds_permit { Flag::HoldsPermit as u16 } else { 0 }
    }

    #[inline(always)]
    fn flags(self) -> u16 {
        // By the order of the variants. A `match` would become a jump.
        const FLAGS: [u16; 4] = [0, Flag::Checked as u16, Flag::Reply as u16, Flag::Checked as u16];
        FLAGS[self as usize]
    }

    /// Logs the refusal of `what`, unless the sender is sure to look at it.
    #[cold]
    pub fn report(self, what: impl Display, error: Error) -> Error {
        if error.status() != Status::Full {
            Site::forget();
        }
        let is_asked_for = matches!(error.status(), Status::Interrupted | Status::Timeout);
        if matches!(self, Self::Wait | Self::Reply) && !is_asked_for {
            warning!("{what} was refused: {error}");
        }
        error
    }
}

impl Actor {
    /// Call before the first read of an actor that is about to get a message, so that its
    /// senders' cache line is fetched once, for writing. `actor` may be any pointer.
    #[inline]
    pub fn expect_send(actor: *const Self) {
        sys::prefetch_for_write(actor);
    }

    /// Whether anything, such as a trace, an ending or a sanitizer, keeps sends off their fast path.
    #[inline(always)]
    pub fn is_any_observed() -> bool {
        Observer::is_any_present()
    }

    /// Makes room for a message, which `what` describes in the log. On failure the sender still
    /// has its arguments.
    #[inline(always)]
    pub fn reserve(&self, shape: &Shape, delivery: Delivery, what: impl Display) -> Result<Draft> {
        match self.reserve_at_once(shape, delivery) {
            Some(draft) => Ok(draft),
            None => self.reserve_slowly(shape, delivery).map_err(|it| delivery.report(what, it)),
        }
    }

    /// The same, if nothing observes and nothing is in the way. Otherwise it does nothing.
    #[inline(always)]
    pub fn reserve_at_once(&self, shape: &Shape, delivery: Delivery) -> Option<Draft> {
        if self.accepts_freely() {
            self.reserve_freely(shape, delivery)
        } else {
            self.reserve_with_room(shape, delivery)
        }
    }

    /// Whether it is open and has no bound, and nothing observes.
    #[inline(always)]
    pub fn accepts_freely(&self) -> bool {
        !Observer::is_any_present() && self.word().state().is_accepting_freely()
    }

    /// For an actor that [does](Self::accepts_freely). `None` if the thread has no cell at hand.
    #[inline(always)]
    pub fn reserve_freely(&self, shape: &Shape, delivery: Delivery) -> Option<Draft> {
        Draft::from_cache(shape, self.header(), delivery.flags(), &context().cache)
    }

    /// For another's send to a bounded mailbox.
    #[inline(always)]
    fn reserve_with_room(&self, shape: &Shape, delivery: Delivery) -> Option<Draft> {
        let SideTable { semaphore: Some(semaphore), is_started, .. } = self.side.get()? else {
            return None;
        };
        if Observer::is_any_present()
            || !self.word().state().is_accepting()
            || delivery == Delivery::Reply
            || !is_started.load(Relaxed)
            || self.is_running()
        {
            return None;
        }
        // The cell first, since that is simpler to give back than a permit.
        let flags = delivery.flags_with(true);
        Draft::from_cache(shape, self.header(), flags, &context().cache)
            .filter(|_| semaphore.try_acquire())
    }

    #[inline(never)]
    fn reserve_slowly(&self, shape: &Shape, delivery: Delivery) -> Result<Draft> {
        let mut draft = Draft::new(shape, self.header())?;
        delivery.mark(&mut draft, self.admit(self.word().state(), delivery)?);
        Ok(draft)
    }

    /// Decides whether a message may come. True if it then holds a permit of the actor's semaphore.
    pub(super) fn admit(&self, state: State, delivery: Delivery) -> Result<bool> {
        if delivery.is_refused_by(state) {
            return Err(self.stopped());
        }
        if state.messages() >= MAX_MESSAGES {
            return Err(error!(Full, "{self} has {MAX_MESSAGES} messages, which is the limit"));
        }
        if current::may_be_entered() {
            self.executor().admit_send(self)?;
        }
        if delivery != Delivery::Reply || Phase::Exiting.is_reached() {
            gate::admit_work()?;
        }
        self.semaphore()
            .map_or(Ok(false), |semaphore| self.acquire_permit(semaphore, delivery, || ()))
    }

    /// Takes a permit of `semaphore`, which this actor gives back. False if none is needed.
    pub(crate) fn acquire_permit(
        &self,
        semaphore: &Arc<Semaphore>,
        delivery: Delivery,
        when_full: impl FnOnce(),
    ) -> Result<bool> {
        if delivery == Delivery::Reply || self.is_own_send() {
            return Ok(false);
        } else if semaphore.try_acquire() {
            return Ok(true);
        } else if delivery == Delivery::Wait {
            let Some(overdraft) = semaphore.acquire() else { return Ok(true) };
            overdraft.paid().set_owner(Some(self.header().downgrade()));
            when_full();
            backpressure::hold_back(overdraft, |paid| wait(paid, Duration::MAX))?;
            return if self.is_closing() { Err(self.stopped()) } else { Ok(true) };
        }
        when_full();
        if delivery == Delivery::Try {
            return Err(error!(Full, "{self} has no room"));
        }
        semaphore.overdraw();
        Ok(true)
    }

    fn is_own_send(&self) -> bool {
        self.is_running() || self.is_being_created_here()
    }

    /// The first half of a commit, for a sender that builds its task only once it is accepted.
    pub(super) fn count_message(&self, delivery: Delivery, holds_permit: bool) -> Result<Counted> {
        Counted { holds_permit, ..Counted::new(self) }.check(delivery)
    }

    /// Runs `action` as a reply, and treats what it returns as the call's data. A refusal is not
    /// logged.
    pub(crate) fn post<T: Send + 'static>(
        &self,
        action: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result {
        if self.word().state().is_closed() {
            return Err(self.stopped());
        }
        Site::suggest(|| "a notice".into());
        self.count_message(Delivery::Reply, false)?.send(as_call(action));
        Ok(())
    }

    /// Like `post`, for an event from outside: it takes a permit, and is refused once the actor
    /// or the runtime is stopping. If it is dropped unrun, that is no dead letter.
    pub(crate) fn post_event<T: Send + 'static>(
        &self,
        action: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result {
        if Phase::Draining.is_reached() {
            return Err(error!(Closed, "the runtime is shutting down"));
        }
        Site::suggest(|| "an event".into());
        self.admit_and_commit(as_call(action).with(Flag::Answered))
    }

    /// For a message that was not reserved from this actor. It goes in as [`Delivery::Queue`] does.
    pub(crate) fn admit_and_commit(&self, task: Task) -> Result {
        let holds_permit = self.admit(self.word().state(), Delivery::Queue)?;
        self.count_message(Delivery::Queue, holds_permit)?.send(task);
        Ok(())
    }

    /// Gives back the permit of a message that [`Actor::reserve`] gave.
    pub fn abandon_draft(&self, draft: Draft) {
        Site::forget();
        if draft.has(Flag::HoldsPermit) {
            self.refund_permit();
        }
    }

    /// For a message that leaves before its turn.
    pub(super) fn refund_permit(&self) {
        self.semaphore().inspect(|semaphore| _ = semaphore.refund());
    }

    #[inline]
    pub(super) fn release_permit(&self) {
        self.semaphore().inspect(|semaphore| semaphore.release_and_wake());
    }

    /// Has a stop close `semaphore`, whose permits only this actor gives back, until [`Actor::remove_bound`].
    pub(crate) fn add_bound(&self, semaphore: &Arc<Semaphore>) -> Key {
        let key = self.cold().bounds.get().push_back(semaphore.clone());
        if self.is_closing() {
            semaphore.close();
        }
        key
    }

    pub(crate) fn remove_bound(&self, key: Key) {
        self.cold().bounds.get().remove(key);
    }

    /// Lets those go who wait for room in its mailbox or its batchers. After a kill, a send that waits in
    /// a future fails, since its message would only be dropped.
    pub(super) fn close_bounds(&self) {
        let batchers = self.cold().bounds.peek_mut().map(WaitQueue::take_all);
        for semaphore in self.semaphore().into_iter().chain(batchers.iter().flatten()) {
            if self.is_discarding() {
                let refused = semaphore.refuse_senders(&self.stopped());
                self.cold().ending.get().dead_letters += refused;
            }
            semaphore.close();
        }
    }
}

impl Lent<'_, Actor> {
    /// Queues a message that [`Actor::reserve`] gave. It fails if the actor has stopped since.
    #[inline(always)]
    pub fn commit(self, task: Task) -> Result {
        let task = progress::observe(task, &*self);
        self.commit_unobserved(task).map_or(Ok(()), Unfinished::finish)
    }

    /// The same, for a caller that has found [nothing observing](Actor::is_any_observed). It leaves
    /// the rare cases to that caller, and otherwise cannot fail.
    ///
    /// # Safety
    /// The payload is filled in.
    #[inline(always)]
    pub unsafe fn commit_draft(self, draft: Draft) -> Option<Unfinished> {
        // SAFETY: promised by the caller.
        self.commit_unobserved(unsafe { draft.finish_unwatched() })
    }

    #[inline(always)]
    fn commit_unobserved(self, task: Task) -> Option<Unfinished> {
        let (actor, before) = (self.pointer(), self.word().count_messages(1));
        if !before.is_open_and_owned() {
            return Some(Unfinished(actor, before, task));
        }
        Counted { actor, before, holds_permit: false }.deliver(task);
        None
    }
}

/// A message that was counted while its actor was floating or stopping.
#[must_use]
pub struct Unfinished(NonNull<Actor>, State, Task);

impl Unfinished {
    /// Delivers it or refuses it.
    #[inline(always)]
    pub fn finish(self) -> Result {
        // In parts, which stay in registers where the whole would be stored before the test.
        #[cold]
        #[inline(never)]
        fn finish(actor: NonNull<Actor>, before: State, task: Task) -> Result {
            let counted = Counted { actor, before, holds_permit: false };
            counted.actor().word().adopt(before);
            let delivery = Delivery::of(&task);
            counted.check(delivery).map_err(|it| delivery.report("a message", it))?.deliver(task);
            Ok(())
        }
        finish(self.0, self.1, self.2)
    }
}

fn as_call<T: Send + 'static>(action: impl FnOnce(&Actor) -> T + Send + 'static) -> Task {
    Task::from_fn(|| ActorCall::with_running(|cx| cx.dispose(action(cx.actor), drop)))
}

/// Stands for a message that was counted and then refused, since only a turn may take the count down.
fn filler() -> Task {
    Task::from_fn(|| Turn::with_current(Turn::finish_task)).with(Flag::Bookkeeping)
}

/// A message that is in its actor's count, which keeps the actor alive until it is delivered. The
/// actor's turns stall meanwhile.
#[must_use]
pub(super) struct Counted {
    actor: NonNull<Actor>,
    before: State,
    pub holds_permit: bool,
}

impl Counted {
    #[inline(always)]
    pub fn new(actor: &Actor) -> Self {
        Self { actor: actor.pointer(), before: actor.word().add_message(), holds_permit: false }
    }

    #[inline(always)]
    pub fn actor(&self) -> &Actor {
        // SAFETY: see the type.
        unsafe { self.actor.as_ref() }
    }

    /// Fails if the actor had stopped taking such messages.
    pub fn check(self, delivery: Delivery) -> Result<Self> {
        if !delivery.is_refused_by(self.before) {
            return Ok(self);
        }
        let error = self.actor().stopped();
        self.deliver(filler());
        Err(error)
    }

    /// Counts and delivers all of `chain`, or none. The caller keeps `actor` alive.
    pub fn commit_chain(actor: &Actor, mut chain: Chain, delivery: Delivery) -> Result {
        let before = actor.word().add_messages(chain.len());
        let refused = delivery.is_refused_by(before).then(|| std::mem::take(&mut chain));
        (0..refused.as_ref().map_or(0, Chain::len)).for_each(|_| chain.push(filler()));
        actor.mailbox.push_chain(chain);
        if before.messages() == 0 {
            // SAFETY: these messages have raised the count from zero.
            unsafe { Turn::claim(actor.pointer()) }.schedule();
        }
        refused.map_or(Ok(()), |_| Err(actor.stopped()))
    }

    /// Whether it has woken the actor, and so comes with the turn.
    #[inline(always)]
    pub fn has_turn(&self) -> bool {
        self.before.messages() == 0
    }

    /// For a message that was not reserved.
    pub fn send(self, task: Task) {
        let task =
            progress::observe(task, self.actor()).with_if(Flag::HoldsPermit, self.holds_permit);
        self.deliver(task);
    }

    /// The actor may be gone by the time this returns.
    #[inline(always)]
    pub fn deliver(self, task: Task) {
        if !self.has_turn() {
            return self.actor().mailbox.push(task);
        }
        // SAFETY: this message has raised the count from zero.
        let turn = unsafe { Turn::claim(self.actor) };
        turn.put_first(task);
        turn.schedule();
    }
}
