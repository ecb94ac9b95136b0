//! What a full mailbox, batcher or pool does to a sender that must not be refused.
//!
//! The sender has overdrawn the receiver's semaphore. Then one of three things happens:
//!
//! 1. An actor's call goes on, and the actor is *muted*: until the overdraft is paid, its turns
//!    leave its messages in the [stash](super::stash). That holds no thread.
//! 2. A call that keeps overdrawing blocks, as a thread outside the actors does.
//! 3. If it cannot block, it goes on as in 1, and the log says so.
//!
//! A stop, and the deadlock check, let a muted actor go before its overdrafts are paid.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::cold::ColdState;
use super::running::ActorCall;
use super::{Actor, deadlock, send_all};
use crate::base::context::context;
use crate::base::{Error, Handle, Phase, Ref, Result, Status, warning};
use crate::exec::{Future, Overdraft, wait};

/// How many permits of one receiver a call may overdraw before it blocks.
const ALLOWANCE: usize = 8;

/// An actor's unpaid overdrafts.
#[derive(Default)]
pub struct Debts {
    /// By the address of the semaphore.
    all: BTreeMap<usize, Debt>,
    /// How many of them mute the actor.
    muting: usize,
    /// The overdrafts since none did.
    since_unmuted: usize,
    /// Rises whenever a call starts or resumes.
    run: u64,
    listing: Option<deadlock::Listing>,
    has_warned: bool,
    /// How many searches of others have followed them since the actor's own last did.
    searches: Cell<isize>,
}

struct Debt {
    /// The latest, which is paid last.
    overdraft: Overdraft,
    mutes: bool,
    /// What is left of the allowances of the calls that were in flight when it began.
    allowance: usize,
    /// The latest run that overdrew, and how often it did.
    run: (u64, usize),
}

impl Debts {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn is_muting(&self) -> bool {
        self.muting > 0
    }

    /// A reply may start a call of a muted actor, but a stream of them must not undo the muting.
    pub fn admits_reply(&self) -> bool {
        self.since_unmuted < ALLOWANCE
    }

    pub fn begin_run(&mut self) {
        self.run += 1;
    }

    /// What the actor is muted until.
    pub fn awaited(&self) -> impl Iterator<Item = Ref<Future>> {
        self.searches.update(|count| count.saturating_add(1));
        self.all.values().filter(|debt| debt.mutes).map(|debt| debt.overdraft.paid().to_ref())
    }

    fn may_overdraw(&self, receiver: usize) -> bool {
        self.all.get(&receiver).is_none_or(|debt| {
            let (run, count) = debt.run;
            (debt.allowance > 0 || !debt.mutes) && (run != self.run || count < ALLOWANCE)
        })
    }

    /// Returns the debt that this replaces.
    fn add(&mut self, overdraft: Overdraft, calls: usize, mutes: bool) -> Option<Debt> {
        let receiver = receiver_of(&overdraft);
        let earlier = self.all.get(&receiver);
        let allowance = earlier.filter(|it| it.mutes).map_or(calls * ALLOWANCE, |it| it.allowance);
        let count = earlier.filter(|it| it.run.0 == self.run).map_or(0, |it| it.run.1);
        let (allowance, run) = (allowance.saturating_sub(1), (self.run, count + 1));
        self.since_unmuted = if self.is_muting() { self.since_unmuted + 1 } else { 1 };
        let replaced = self.all.insert(receiver, Debt { overdraft, mutes, allowance, run });
        self.muting += usize::from(mutes);
        self.muting -= usize::from(replaced.as_ref().is_some_and(|it| it.mutes));
        replaced
    }
}

fn receiver_of(overdraft: &Overdraft) -> usize {
    Arc::as_ptr(overdraft.semaphore()).addr()
}

/// The actor whose call this thread is in. One that is still being made has no turns to hold back,
/// so its creator stands for it.
fn sender() -> Option<Ref<Actor>> {
    ActorCall::with_current(|cx| Some(cx?.chain().find(|cx| cx.actor.is_started())?.actor.to_ref()))
}

/// Holds the calling sender back for `overdraft`, blocking through `wait` if it comes to that. Hold
/// no lock. After an error, such as the sender's own timeout, the permit has been given back.
pub(crate) fn hold_back(overdraft: Overdraft, wait: impl FnOnce(&Future) -> Result) -> Result {
    let sender = sender();
    let may_overdraw = |actor: &Ref<Actor>| {
        actor.cold().debts.peek().is_none_or(|it| it.may_overdraw(receiver_of(&overdraft)))
    };
    if wait::has_limit() || !sender.as_ref().is_some_and(may_overdraw) {
        match await_payment(&overdraft, wait).map_err(overdraw_after) {
            Ok(()) => return Ok(()),
            Err(Ok(())) => {}
            Err(refusal) => {
                overdraft.cancel();
                return refusal;
            }
        }
    }
    sender.inspect(|sender| sender.mute(overdraft));
    Ok(())
}

/// Blocks through `wait`. A reentrant call may then be kept from its turn, by a section that needs the
/// same room, so it lends its permit out until it has the turn back.
pub(crate) fn await_payment(overdraft: &Overdraft, wait: impl FnOnce(&Future) -> Result) -> Result {
    send_all::queue_chunks();
    if !ActorCall::with_current(|cx| cx.is_some_and(|it| it.chain().any(ActorCall::lets_others_in)))
    {
        return wait(overdraft.paid());
    }
    // The listener and the waiter each set it, and so the second knows of the first.
    let is_set = Arc::new(AtomicBool::new(false));
    let (semaphore, shared) = (overdraft.semaphore().clone(), is_set.clone());
    overdraft.paid().on_answered(move |_| {
        if !shared.swap(true, Ordering::AcqRel) {
            semaphore.release(1);
        }
    });
    let waited = wait(overdraft.paid());
    if is_set.swap(true, Ordering::AcqRel) {
        overdraft.semaphore().overdraw();
    }
    waited
}

/// For a sender whose wait for room has failed with `error`. If that is because it cannot block,
/// this says so in the log and succeeds: the message is to go in past the bound.
pub(crate) fn overdraw_after(error: Error) -> Result {
    let sender = sender();
    let cannot_block = match error.status() {
        Status::Exhausted | Status::Deadlock => true,
        // The sender's own stop has ended the wait. Only a kill or an exit is to drop its work.
        Status::Closed => {
            sender.as_ref().is_some_and(|it| !it.is_discarding()) && !Phase::Exiting.is_reached()
        }
        _ => false,
    };
    if !cannot_block {
        return Err(error);
    }
    warn_once(sender.as_deref(), &error);
    Ok(())
}

/// Logs why `sender`, or else this thread, goes past a bound.
pub(super) fn warn_once(sender: Option<&Actor>, error: &Error) {
    let (has_warned, who) = match sender {
        Some(actor) => (mem::replace(&mut actor.cold().debts.get().has_warned, true), actor as _),
        None => {
            (context().has_warned_of_overdraft.replace(true), &"a thread" as &dyn std::fmt::Display)
        }
    };
    if !has_warned {
        warning!("{who} cannot wait for room, so it sends past the bound: {error}");
    }
}

impl Actor {
    /// The caller is in one of its calls.
    pub(super) fn mute(&self, overdraft: Overdraft) {
        let (receiver, paid) = (receiver_of(&overdraft), overdraft.paid().to_ref());
        let mut listing = self.is_reentrant().then(|| deadlock::list_reentrant(self));
        let mut cold = self.cold();
        // Read under the lock: a stop calls `unmute` after the change, and has yet to if it is muted.
        let mutes = !self.is_closing() || cold.is_muted();
        let calls = 1 + cold.suspensions.peek().map_or(0, |it| it.len());
        let debts = cold.debts.get();
        let replaced = debts.add(overdraft, calls, mutes);
        // A search for a deadlock ends at a paid debt. So search again if the debt that this
        // replaces is paid, or if another search has just followed it.
        let is_unpaid = |debt: &Debt| debt.mutes && !debt.overdraft.paid().is_ready();
        let is_known = replaced.as_ref().is_some_and(is_unpaid) && debts.searches.get() <= 0;
        let is_new_edge = mutes && !is_known;
        if is_new_edge {
            debts.searches.set(-1);
        }
        if mutes {
            mem::swap(&mut debts.listing, &mut listing);
        }
        self.divert(&mut cold);
        drop((cold, replaced, listing));

        let (actor, awaited) = (self.downgrade(), paid.downgrade());
        paid.on_answered(move |_| {
            let is_it = |debt: &Debt| awaited.is(debt.overdraft.paid());
            actor.upgrade().inspect(|actor| actor.settle_debt(receiver, is_it));
        });
        if is_new_edge {
            deadlock::check_muted(self);
        }
    }

    fn settle_debt(&self, receiver: usize, is_it: impl Fn(&Debt) -> bool) {
        let mut cold = self.cold();
        let debts = cold.debts.get();
        if !debts.all.get(&receiver).is_some_and(is_it) {
            return;
        }
        let debt = debts.all.remove(&receiver).expect("it was just there");
        debts.muting -= usize::from(debt.mutes);
        let listing = self.go_on_if_unmuted(&mut cold);
        drop((cold, debt, listing));
    }

    /// Lets it take messages again, though its overdrafts are unpaid. False if it was not muted.
    pub(super) fn unmute(&self) -> bool {
        let mut cold = self.cold();
        let Some(debts) = cold.debts.peek_mut().filter(|it| it.is_muting()) else { return false };
        debts.all.values_mut().for_each(|debt| debt.mutes = false);
        debts.muting = 0;
        let listing = self.go_on_if_unmuted(&mut cold);
        drop((cold, listing));
        true
    }

    /// Drop the result after the lock.
    fn go_on_if_unmuted(&self, cold: &mut ColdState) -> Option<deadlock::Listing> {
        if cold.debts.get().is_muting() {
            return None;
        } else if cold.stash.peek().is_some() {
            self.post_unstash(cold);
        }
        cold.debts.get().listing.take()
    }
}
