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
    Draft, Error, Flag, Handle, Header, Lent, Phase, Result, Shape, Status, Task, Weak, error,
    warning,
};
use crate::exec::wait_queue::Key;
use crate::exec::{Future, Semaphore, WaitQueue, current, gate, progress, scope};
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
    /// Goes ahead of the ordinary messages, needs no room, and is never dropped for lack of it.
    Urgent,
    /// The same, for a sender that looks at the result, so a refusal is not logged.
    TryUrgent,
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
    pub(crate) fn is_urgent(self) -> bool {
        matches!(self, Self::Urgent | Self::TryUrgent)
    }

    /// Whether a bound applies to it.
    #[inline(always)]
    pub(crate) fn needs_room(self) -> bool {
        matches!(self, Self::Wait | Self::Try | Self::Queue)
    }

    /// For a receiver that keeps `what` in one order.
    #[inline]
    pub(crate) fn refuse_urgent(self, what: &str) -> Result {
        if self.is_urgent() {
            Err(error!(InvalidArgument, "{what} cannot be urgent"))
        } else {
            Ok(())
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
        const FLAGS: [u16; 6] = {
            let (checked, urgent) = (Flag::Checked as u16, Flag::Urgent as u16);
            [0, checked, Flag::Reply as u16, checked, urgent, urgent | checked]
        };
        FLAGS[self as usize]
    }

    /// Logs the refusal of `what`, unless the sender is sure to look at it.
    #[cold]
    pub fn report(self, what: impl Display, error: Error) -> Error {
        if error.status() != Status::Full {
            Site::forget();
        }
        let is_asked_for = matches!(error.status(), Status::Interrupted | Status::Timeout);
        if matches!(self, Self::Wait | Self::Reply | Self::Urgent) && !is_asked_for {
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

    /// Whether `draft` goes straight into a mailbox.
    #[inline(always)]
    pub fn is_plain(draft: &Draft) -> bool {
        !(draft.has(Flag::Urgent) | draft.has(Flag::Droppable))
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
        let SideTable { semaphore: Some(semaphore), admits_by_permit, .. } = self.side.get()?
        else {
            return None;
        };
        if Observer::is_any_present()
            || !self.word().state().is_accepting()
            || !delivery.needs_room()
            || !admits_by_permit.load(Relaxed)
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
        let takes_room = self.admit(self.word().state(), delivery)?;
        draft.add_flags(delivery.flags() | if takes_room { self.room_flag() as u16 } else { 0 });
        Ok(draft)
    }

    /// Decides whether a message may come. True if it then takes room: see [`Actor::room_flag`].
    pub(super) fn admit(&self, state: State, delivery: Delivery) -> Result<bool> {
        self.admit_without_room(state, delivery)?;
        let Some(side) = self.side.get().filter(|side| side.capacity > 0) else { return Ok(false) };
        match &side.semaphore {
            Some(semaphore) => self.acquire_permit(semaphore, delivery, || ()),
            None => self.admit_droppable(delivery),
        }
    }

    /// What marks a message that takes room.
    pub(super) fn room_flag(&self) -> Flag {
        if self.dropping().is_some() { Flag::Droppable } else { Flag::HoldsPermit }
    }

    #[inline]
    fn admit_without_room(&self, state: State, delivery: Delivery) -> Result {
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
        if self.is_winding_down() {
            scope::note_send(self.header());
        }
        Ok(())
    }

    /// Takes a permit of `semaphore`, which this actor gives back. False if none is needed.
    pub(crate) fn acquire_permit(
        &self,
        semaphore: &Arc<Semaphore>,
        delivery: Delivery,
        when_full: impl FnOnce(),
    ) -> Result<bool> {
        if !delivery.needs_room() || self.is_own_send() {
            return Ok(false);
        } else if semaphore.try_acquire() {
            return Ok(true);
        } else if delivery == Delivery::Wait {
            let Some(overdraft) = semaphore.acquire() else { return Ok(true) };
            overdraft.paid().set_owner(Some(self.header().downgrade()));
            when_full();
            let explain = |error: Error| match error.status() {
                Status::Timeout => error!(Timeout, "{self} had no room in time"),
                _ => error,
            };
            backpressure::hold_back(overdraft, |paid| wait(paid, Duration::MAX).map_err(explain))?;
            return if self.is_closing() { Err(self.stopped()) } else { Ok(true) };
        }
        when_full();
        if delivery == Delivery::Try {
            return Err(self.no_room());
        }
        semaphore.overdraw();
        Ok(true)
    }

    #[cold]
    pub(crate) fn no_room(&self) -> Error {
        error!(Full, "{self} has no room")
    }

    pub(crate) fn is_own_send(&self) -> bool {
        self.is_running() || self.is_being_created_here()
    }

    /// The first half of a commit, for a sender that builds its task only once it is accepted.
    #[inline]
    pub(super) fn count_message(&self, delivery: Delivery, takes_room: bool) -> Result<Place<'_>> {
        if takes_room && self.dropping().is_some() {
            let place = Place::Line { actor: self, is_checked: delivery != Delivery::Wait };
            return if self.is_closing() { Err(self.stopped()) } else { Ok(place) };
        }
        let counted = Counted { holds_permit: takes_room, ..Counted::new(self) }.check(delivery)?;
        Ok(if delivery.is_urgent() { Place::Urgent(counted) } else { Place::Mailbox(counted) })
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

    /// Like `post`, for an event from outside: it takes a permit, and is refused once the actor,
    /// its scope or the runtime is stopping. If it is dropped unrun, that is no dead letter.
    pub(crate) fn post_event<T: Send + 'static>(
        &self,
        action: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result {
        if Phase::Draining.is_reached() {
            return Err(error!(Closed, "the runtime is shutting down"));
        } else if self.is_winding_down() {
            return Err(error!(Closed, "the scope of {self} is closing"));
        }
        Site::suggest(|| "an event".into());
        self.admit_and_commit(as_call(action).with(Flag::Answered))
    }

    /// For a message that was not reserved from this actor. It goes in as [`Delivery::Queue`] does,
    /// except that it is never dropped for lack of room.
    pub(crate) fn admit_and_commit(&self, task: Task) -> Result {
        self.admit_without_room(self.word().state(), Delivery::Queue)?;
        let acquire = |semaphore| self.acquire_permit(semaphore, Delivery::Queue, || ());
        let holds_permit = self.semaphore().map_or(Ok(false), acquire)?;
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
                self.note_dead_letters(&mut self.cold(), refused);
            }
            semaphore.close();
        }
    }
}

/// For a sender that knows its receiver only weakly, and not even that it is an actor.
impl Actor {
    /// See [`Actor::expect_send`].
    #[inline]
    pub(crate) fn expect_weak_send(receiver: &Weak<Header>) {
        sys::prefetch_for_write(receiver.word());
    }

    /// Whether it is an actor that has no bound.
    #[inline]
    pub(crate) fn is_unguarded(receiver: &Weak<Header>) -> bool {
        receiver.is_a::<Self>() && receiver.word().state().is_accepting_freely()
    }

    /// Counts a message, if it is a live actor that [accepts freely](Self::accepts_freely).
    #[inline(always)]
    pub(crate) fn count_if_free(receiver: &Weak<Header>) -> Option<Counted> {
        let is_plain = receiver.is_a::<Self>() && !Observer::is_any_present();
        let before = is_plain.then(|| receiver.word().add_message_if_free())??;
        Some(Counted { actor: receiver.pointer().cast(), before, holds_permit: false })
    }

    /// Whether a send from the running call would have to wait for room now.
    pub(crate) fn would_hold_back(&self) -> bool {
        self.semaphore().is_some_and(|it| it.is_full()) && !self.is_own_send() && !self.is_closing()
    }
}

impl Lent<'_, Actor> {
    /// Queues a message that [`Actor::reserve`] gave. It fails if the actor has stopped since.
    #[inline(always)]
    pub fn commit(self, task: Task) -> Result {
        if task.has(Flag::Urgent) || task.has(Flag::Droppable) {
            return self.commit_aside(task);
        }
        let task = progress::observe(task, &*self);
        self.commit_unobserved(task).map_or(Ok(()), Unfinished::finish)
    }

    #[inline(never)]
    fn commit_aside(self, task: Task) -> Result {
        let (actor, delivery) = (self.hold(), Delivery::of(&task));
        let committed = match task.has(Flag::Urgent) {
            true => actor.count_message(Delivery::Urgent, false).map(|place| place.send(task)),
            false => actor.push_droppable(task, None).finish(),
        };
        committed.map_err(|error| delivery.report("a message", error))
    }

    /// The same, for a caller that has found [nothing observing](Actor::is_any_observed), and the draft
    /// [plain](Actor::is_plain). It leaves the rare cases to that caller, and otherwise cannot fail.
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

/// A message of our own, which treats what `action` returns as the call's data.
#[inline(always)]
fn as_call<T: Send + 'static>(action: impl FnOnce(&Actor) -> T + Send + 'static) -> Task {
    Task::from_fn(|| ActorCall::with_running(|cx| cx.dispose(action(cx.actor), drop)))
}

/// Stands for a message that was counted and then refused, since only a turn may take the count down.
fn filler() -> Task {
    Task::from_fn(|| Turn::with_current(Turn::finish_task)).with(Flag::Bookkeeping)
}

/// Where an accepted message is to go.
#[must_use]
pub(super) enum Place<'a> {
    Mailbox(Counted),
    /// Ahead of the mailbox.
    Urgent(Counted),
    /// It is [droppable](super::overflow).
    Line {
        actor: &'a Actor,
        is_checked: bool,
    },
}

impl Place<'_> {
    #[inline]
    pub fn actor(&self) -> &Actor {
        match self {
            Self::Mailbox(counted) | Self::Urgent(counted) => counted.actor(),
            Self::Line { actor, .. } => actor,
        }
    }

    /// Whether it came with a permit, which is now the caller's to give to a call.
    pub fn take_permit(&mut self) -> bool {
        let Self::Mailbox(counted) = self else { return false };
        std::mem::take(&mut counted.holds_permit)
    }

    /// For a message that was not reserved. In the line, this may drop another, so hold no lock.
    #[inline]
    pub fn send(self, task: Task) {
        self.send_for(task, None);
    }

    /// The same, for a message that stands for the call that `future` keeps.
    #[inline(always)]
    pub fn send_for(self, task: Task, future: Option<&Future>) {
        match self {
            Self::Mailbox(counted) => counted.send(task),
            Self::Urgent(counted) => {
                let task = progress::observe(task, counted.actor());
                counted.deliver_urgently(task);
            }
            Self::Line { actor, is_checked } => {
                let task = task.with_if(Flag::Checked, is_checked);
                let refusal = actor.push_droppable(task, future).finish().err();
                refusal.filter(|_| future.is_none()).inspect(|it| warning!("dead letter: {it}"));
            }
        }
    }
}

/// A message that is in its actor's count, which keeps the actor alive until it is delivered. The
/// actor's turns stall meanwhile.
#[must_use]
pub(crate) struct Counted {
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
    #[inline(always)]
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
