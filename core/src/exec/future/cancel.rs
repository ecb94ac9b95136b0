//! Cancelling, and how far it reaches.
//!
//! A cancel goes [upstream](super::upstream) to each call, combiner and wait for something to use up,
//! as long as nothing else waits for that. It is all or nothing:
//!
//! 1. It traverses what it reaches, with one lock at a time.
//! 2. It locks all of those, in the order of their addresses, and traverses again. Nothing else holds
//!    two futures' locks. If it now reaches another, it starts over.
//! 3. Unless something is in the way, it settles those that wait. Those that run are *withdrawn*: their
//!    [step](super::step) can take nothing, and they are cancelled when they suspend.
//! 4. It unlocks, and tells the listeners, the innermost first.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ptr;

use super::upstream::Upstream;
use super::{
    Future, FutureBody, Interest, Notification, Outcome, Promise, RunState, State, Subject,
};
use crate::base::handle::word;
use crate::base::sync::Ordering;
use crate::base::{Error, Handle, Header, Ref, Status, Weak, error};

/// In the header, which outlives the future for as long as its promise lives.
const ABORTED: u64 = word::FIRST_FLAG;

pub(super) fn cancelled() -> Error {
    error!(Cancelled, "the future was cancelled")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// It does nothing unless it can prevent the answer with no loss.
    Cancel,
    /// A deadline's cancel. If that is not possible now, it withdraws the calls, and they end later.
    /// Those behind a combiner go on, since only a later attempt can end them all at once.
    Expire,
    /// It does what it can, and what is on its way is given back.
    Withdraw,
}

/// How a traversal came to a future.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Via {
    Root,
    Awaited,
    Forwarded,
    Timed,
    Input,
}

/// What a traversal has found. Futures are named by their addresses.
#[derive(Default)]
pub(super) struct Traversal {
    /// The nearest first.
    reached: Vec<Reached>,
    /// How many of a future's readers have been reached. It is `usize::MAX` once that future is.
    readers_reached: HashMap<usize, usize>,
    /// Something keeps the cancel from taking effect now.
    is_late: bool,
    /// One that it has reached, and that stays in the way until it next suspends or is settled.
    obstacle: Option<usize>,
    /// Only the answer tells of something that was taken, or sent.
    would_lose: bool,
    /// The calls that still hold what an earlier step took, each with whether a combiner lies on the way
    /// to it.
    holders: Vec<(usize, bool)>,
    /// Those that lead to a wait for more, and so are taken to be done with what they hold.
    finished_holders: HashSet<usize>,
    /// What holders wait for, to any depth, each with the nearest that does.
    helpers: HashMap<usize, usize>,
    /// Whether it has come to a wait for a tuple, a signal or a value.
    waits_for_input: bool,
}

struct Reached {
    address: usize,
    is_running: bool,
    is_combined: bool,
}

/// A future to look at, whether the way to it led through a combiner, and the one before it.
type Visit = (Weak<Future>, Via, bool, usize);

fn address(future: &Header) -> usize {
    ptr::from_ref(future).addr()
}

impl Traversal {
    /// `look` calls [`Traversal::visit`] with each future. `None` if it could not.
    fn of(
        root: &Future,
        mode: Mode,
        mut look: impl FnMut(&mut Self, &Visit, &mut Vec<Visit>) -> Option<()>,
    ) -> Option<Self> {
        let (mut traversal, mut unvisited) =
            (Self::default(), vec![(root.downgrade(), Via::Root, false, 0)]);
        while let Some(next) = unvisited.pop() {
            look(&mut traversal, &next, &mut unvisited)?;
            if traversal.is_late && traversal.obstacle.is_none() {
                let last = traversal.reached.last().map(|it| it.address);
                traversal.obstacle = last.filter(|&it| it == next.0.address()).or(Some(next.3));
            }
        }
        let mut holders = std::mem::take(&mut traversal.holders);
        holders.retain(|(holder, _)| !traversal.finished_holders.contains(holder));
        for &(_, is_combined) in &holders {
            traversal.note_loss(true, mode, is_combined);
        }
        // The middle one, so that half are done by the next attempt if they finish in either order.
        traversal.obstacle = traversal.obstacle.or(holders.get(holders.len() / 2).map(|it| it.0));
        Some(traversal)
    }

    fn visit(
        &mut self,
        mode: Mode,
        future: &Future,
        state: &State,
        next: &Visit,
        unvisited: &mut Vec<Visit>,
    ) {
        let (here, &(_, via, is_combined, _)) = (address(future.header()), next);
        let (is_lossless, is_passed_on) =
            (mode != Mode::Withdraw, matches!(via, Via::Forwarded | Via::Timed));
        // An answer that is used up stands in a cancel's way, unless a combiner can give it back.
        let holds_answer = state.refund.is_some() && is_lossless && via != Via::Input;
        // A send that has gone in cannot be taken back, and a sender that heard otherwise would repeat it.
        let is_send = future.is_send() && via != Via::Awaited && !is_combined;
        if let Some(outcome) = &state.outcome {
            self.would_lose |= is_send && outcome.is_ok();
            // A forwarded outcome is on its way here.
            let is_passed_on = is_passed_on && (is_lossless || outcome.is_err());
            self.is_late |= via == Via::Root || is_passed_on || outcome.is_ok() && holds_answer;
            return self.note_loss(outcome.is_ok() && state.has_taken, mode, is_combined);
        }

        let holder = state.holds_input.then_some(here).or(self.helpers.get(&here).copied());
        // A query has no refund, since it takes nothing.
        if future.subject().is_input() && state.refund.is_some() {
            self.waits_for_input = true;
            let mut next = holder;
            while let Some(holder) = next.filter(|&it| self.finished_holders.insert(it)) {
                next = self.helpers.get(&holder).copied();
            }
        }
        let count = self.readers_reached.entry(here).or_default();
        let Some(readers) = count.checked_add(1) else { return };
        *count = readers;
        let is_shared = readers < state.listeners.readers();
        if via != Via::Root && (is_shared || via != Via::Forwarded && !future.is_work(state)) {
            return;
        }
        *count = usize::MAX;

        let is_running = state.run_state != RunState::Waiting;
        if is_running && state.refund.is_some() {
            // It is being served.
            self.would_lose |= is_send;
            self.is_late |= via == Via::Root || holds_answer || is_passed_on;
            return;
        }
        self.reached.push(Reached { address: here, is_running, is_combined });
        // A send that is claimed is going in.
        self.would_lose |= is_running && is_send;
        self.is_late |= is_running && is_lossless && (via == Via::Root || is_send);
        self.note_loss(state.has_taken, mode, is_combined);
        if state.holds_input {
            self.holders.push((here, is_combined));
        }
        if let Some(holder) = holder {
            self.helpers.extend(state.upstream().futures().iter().map(|it| (it.address(), holder)));
        }
        let onward = match state.upstream() {
            // The inputs of a `when_any` are its maker's to use, unless that is cancelled too.
            Upstream::Any(_) if via == Via::Root => return,
            Upstream::All(_) | Upstream::Any(_) => Via::Input,
            Upstream::Forwarded(_) => Via::Forwarded,
            Upstream::Timed(_) => Via::Timed,
            _ => Via::Awaited,
        };
        let is_combined = is_combined || onward == Via::Input;
        unvisited.extend(
            state.upstream().futures().iter().map(|it| (it.clone(), onward, is_combined, here)),
        );
    }

    /// All that the obstacle waits for, if that is a holder.
    fn helpers_of_obstacle(&self) -> HashSet<usize> {
        let mut found = HashSet::new();
        for Reached { address, .. } in &self.reached {
            let is_in_the_way = |holder| self.obstacle == Some(holder) || found.contains(&holder);
            if self.helpers.get(address).copied().is_some_and(is_in_the_way) {
                found.insert(*address);
            }
        }
        found
    }

    fn note_loss(&mut self, is_held: bool, mode: Mode, is_combined: bool) {
        self.would_lose |= is_held;
        // A combiner may never finish, and so a withdrawal cannot wait for that.
        self.is_late |= is_held && (mode != Mode::Withdraw || !is_combined);
    }
}

impl State {
    pub(super) fn is_cancelled(&self) -> bool {
        self.has_failed_with(Status::Cancelled)
    }

    fn has_failed_with(&self, status: Status) -> bool {
        matches!(&self.outcome, Some(Err(error)) if error.status() == status)
    }
}

impl FutureBody {
    /// Whether a cancel has reached its running call.
    pub(crate) fn is_withdrawn(&self) -> bool {
        self.state().is_withdrawn
    }
}

impl Future {
    /// True exactly when this prevented the answer. Its call can then use nothing up.
    pub fn cancel(&self) -> bool {
        !self.is_ready() && (self.cancel_alone() || !self.give_up(Mode::Cancel).is_late)
    }

    /// Most cancels reach nothing else, and need no traversal.
    fn cancel_alone(&self) -> bool {
        let is_alone = |state: &mut State| {
            let is_alone = state.run_state == RunState::Waiting
                && !state.has_taken
                && !state.holds_input
                && matches!(state.upstream(), Upstream::None | Upstream::Any(_));
            if is_alone {
                self.note_aborted();
            }
            is_alone
        };
        self.settle_if(is_alone, Err(cancelled()))
    }

    /// For a reader that gives up: cancels it as soon as that can be done, and gives back what its
    /// answer used up.
    pub fn withdraw(&self) {
        self.give_up(Mode::Withdraw);
        self.refund_when_settled();
    }

    /// The same, but false if its call has taken something, which only the answer has, or if it is a
    /// send that has gone in. The reader may then still use the answer.
    pub fn try_withdraw(&self) -> bool {
        let would_lose = self.give_up(Mode::Withdraw).would_lose;
        if would_lose {
            self.set_passed_over(true);
        } else {
            self.refund_when_settled();
        }
        !would_lose
    }

    /// The answer may still be on its way here from the future that took it.
    fn refund_when_settled(&self) {
        let mut state = self.state();
        // A reader may give up on a long call again and again.
        if std::mem::replace(&mut state.is_refund_due, true) && state.outcome.is_none() {
            return;
        }
        drop(state);
        let this = self.to_ref();
        self.on_settled(Interest::Answers, move |outcome| this.refund(outcome));
    }

    pub(super) fn give_up(&self, mode: Mode) -> Traversal {
        // It outlives the locks, since any of these references may turn out to be the last.
        let mut known = BTreeMap::from([(address(self.header()), self.to_ref())]);
        loop {
            if let Some(traversal) = self.give_up_among(&known, mode) {
                return traversal;
            }
            Traversal::of(self, mode, |traversal, next, unvisited| {
                if let Some(future) = next.0.upgrade() {
                    traversal.visit(mode, &future, &future.state(), next, unvisited);
                    known.insert(address(future.header()), future);
                }
                Some(())
            });
        }
    }

    /// `None`, with nothing done, if it reaches a future that is not `known`.
    fn give_up_among(&self, known: &BTreeMap<usize, Ref<Self>>, mode: Mode) -> Option<Traversal> {
        let mut locked: HashMap<_, _> =
            known.iter().map(|(&address, future)| (address, (future, future.state()))).collect();
        let traversal = Traversal::of(self, mode, |traversal, next, unvisited| {
            match locked.get(&next.0.address()) {
                Some((future, state)) => traversal.visit(mode, future, state, next, unvisited),
                None if next.0.is_alive() => return None,
                None => {}
            }
            Some(())
        })?;
        if traversal.is_late && mode == Mode::Cancel {
            return Some(traversal);
        }

        let (mut notification, error) = (Vec::new(), cancelled());
        let is_overdue = traversal.is_late && mode == Mode::Expire;
        let helpers = if is_overdue { traversal.helpers_of_obstacle() } else { HashSet::new() };
        for Reached { address, is_running, is_combined } in traversal.reached.iter().rev() {
            let (future, state) = locked.get_mut(address).expect("the traversal has seen it");
            if is_overdue && traversal.obstacle == Some(*address) {
                state.edges().into_iter().for_each(|edges| edges.hold_up(self));
            }
            if helpers.contains(address) {
                state.edges().into_iter().for_each(|edges| edges.help_hold_up(self));
            }
            if is_overdue && *is_combined {
                // Its cancel would end the combiner, and lose what another input has taken.
                continue;
            }
            if *is_running || traversal.is_late {
                state.is_withdrawn = true;
                // A helper would not see the holder from its own next suspension.
                let holder = traversal.helpers.get(address);
                let is_spared = traversal.is_late
                    && holder.is_some_and(|it| !traversal.finished_holders.contains(it));
                state.edges().into_iter().for_each(|edges| edges.is_spared = is_spared);
                future.set_passed_over(true);
            } else {
                future.note_aborted();
                let timeout = state.timeout();
                let error =
                    timeout.filter(|_| mode == Mode::Expire).unwrap_or_else(|| error.clone());
                notification.push(future.settle_locked(state, Err(error)));
            }
        }
        drop(locked);
        notification.iter().for_each(Notification::pass_over);
        notification.into_iter().for_each(Notification::deliver);
        Some(traversal)
    }

    /// Whether what it waits for includes a tuple, a signal or a value. `note` is given the state of each
    /// future on the way.
    pub(super) fn leads_to_input(&self, note: impl Fn(&mut State)) -> bool {
        let traversal = Traversal::of(self, Mode::Cancel, |traversal, next, unvisited| {
            if let Some(future) = next.0.upgrade() {
                let mut state = future.state();
                traversal.visit(Mode::Cancel, &future, &state, next, unvisited);
                note(&mut state);
            }
            Some(())
        });
        traversal.is_some_and(|it| it.waits_for_input)
    }

    /// Whether work is done, or something used up, for its sake. A plain promise, a delay or an exit
    /// goes on regardless, so the cancel of a call that awaits one leaves it alone.
    fn is_work(&self, state: &State) -> bool {
        state.is_call
            || state.refund.is_some()
            || !state.upstream().futures().is_empty()
            || self.subject() == Subject::Task
    }

    /// For a continuation that is not given this future's outcome, since `result` is settled.
    #[cold]
    pub(super) fn withdraw_for(&self, result: &Self) {
        if self.sole_refund().is_some() && result.state().is_cancelled() {
            self.withdraw();
            // A timeout of a wait that was cancelled is not worth a log line.
            if self.state().has_failed_with(Status::Timeout) {
                self.is_read.store(true, Ordering::Relaxed);
            }
        }
    }

    /// Answers `promise` with this future's `outcome`, and its refund.
    pub(super) fn pass_on(&self, outcome: &Outcome, promise: &Promise) {
        let mut legacy = self.legacy();
        let is_accepted = promise.settle_with_state(outcome.clone(), |state| legacy.give_to(state));
        if !is_accepted && legacy.has_refund() && Self::was_cancelled(promise.weak_future()) {
            legacy.refund(outcome);
        }
    }

    /// Fails it, unless it is settled or claimed.
    pub(crate) fn abort(&self, error: Error) -> bool {
        self.list_unread(&error);
        let was_aborted = self.settle_unless_claimed(error);
        if was_aborted {
            self.note_aborted();
        }
        was_aborted
    }

    fn note_aborted(&self) {
        // Release pairs with `claim`, which reads it only once our reference is gone.
        self.header().word.fetch_or(ABORTED, Ordering::Release);
    }

    /// Begins the work for `future`, which from now on cannot be cancelled. False if it has been.
    /// One that was only dropped is still worked for.
    pub(crate) fn claim(future: &Weak<Self>) -> bool {
        Self::claim_and_hold(future).is_some()
    }

    /// Like `claim`, but it also gives the future, unless that was only dropped.
    #[inline]
    pub(super) fn claim_and_hold(future: &Weak<Self>) -> Option<Option<Ref<Self>>> {
        let held = future.upgrade();
        let is_wanted = match &held {
            Some(future) => future.set_claimed(),
            None => future.word().load(Ordering::Acquire) & ABORTED == 0,
        };
        is_wanted.then_some(held)
    }

    pub(super) fn was_cancelled(future: &Weak<Self>) -> bool {
        future.upgrade().map_or_else(|| !Self::claim(future), |it| it.state().is_cancelled())
    }
}
