//! An answer that comes later. Every wait in the runtime is a wait for one of these.
//!
//! A future owns what works towards its answer, such as its alarm or its inputs, and a promise
//! refers to it only weakly. So a future that is settled, or that nobody wants, holds nothing.
//!
//! | State | Means | A cancel |
//! |---|---|---|
//! | `Waiting` | Its work has not begun, or is suspended | Settles it, and goes [upstream] |
//! | `Claimed`, `Suspending` | A [step] of its call is running | Fails, or withdraws the call |
//! | Settled | It has its outcome, for good | Fails |
//!
//! All of that is under the future's own lock, which any thread may take. Only a refund's lock and the
//! allocator's come after it. Whoever settles it takes the listeners out, unlocks, and then calls them.
//! Only a [cancel] holds several futures' locks, in the order of their addresses.

mod cancel;
mod combine;
mod condition;
mod listeners;
#[cfg(all(test, loom))]
mod loom_tests;
mod promise;
mod refund;
pub mod step;
mod subject;
mod unread;
mod upstream;

use std::collections::{HashSet, VecDeque};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicU16;

use crate::base::context::context;
use crate::base::sync::{AtomicBool, AtomicU8, Ordering};
use crate::base::{
    Error, Flag, Handle, Header, Mutex, Object, Ref, Result, Runtime, Status, Task, Value, Weak,
    impl_body, log, tsan,
};
use crate::exec::ActorHooks;
use crate::exec::call::{Call, CallData};
pub use combine::{join, when_all, when_any};
pub use condition::Condition;
pub(crate) use listeners::Interest;
use listeners::{Key, Listeners};
pub use promise::{Promise, PromiseHandle};
use refund::Refund;
pub(crate) use subject::Subject;
pub use unread::report_unread_of;
use upstream::Upstream;

/// A future's answer.
pub type Outcome = Result<Value>;

/// The reading end.
pub type Future = Object<FutureBody>;

/// What a [`Future`] holds.
#[derive(Default)]
pub struct FutureBody {
    is_ready: AtomicBool,
    /// Whether anyone has been told the outcome. An unread failure is logged.
    is_read: AtomicBool,
    /// Whether it is among the [unread] failures.
    is_listed: AtomicBool,
    /// A reader has gone on without its answer. If no other comes, the refund is due.
    is_passed_over: AtomicBool,
    /// Whether any future has ever needed this one.
    is_needed: AtomicBool,
    /// A `Subject`.
    subject: AtomicU8,
    /// How many of its call's [steps](step) have ended. It changes under the lock.
    steps: AtomicU16,
    /// The steps that were running when it was made.
    origin: Option<Arc<step::Lineage>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    outcome: Option<Outcome>,
    listeners: Listeners,
    /// A call that has not started. It is here, and not in its mailbox, so that a cancel frees it.
    call: Option<Task>,
    /// The actor that must take a turn for the answer to come, if that is known.
    owner: Option<Weak<Header>>,
    /// Most futures have none, and so fit a cell of half the size.
    edges: Option<Box<Edges>>,
    /// Whether anyone has followed `needs`.
    is_searched: bool,
    /// Present if its answer uses something up, such as a signal, which a cancel must not lose.
    refund: Option<Refund>,
    /// Whether it had a refund and several readers when it was settled.
    was_shared: bool,
    /// A listener is to pay the refund as soon as it is settled.
    is_refund_due: bool,
    /// Whether it is the future of an `ask`.
    is_call: bool,
    run_state: RunState,
    /// Whether the [step] that is running, or that gave the answer, has taken something.
    has_taken: bool,
    /// Whether its call has taken something in any step, and has not since put a tuple or asked for more.
    holds_input: bool,
    /// Its call is to be cancelled when it next suspends.
    is_withdrawn: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum RunState {
    #[default]
    Waiting,
    /// The answer is being worked out, and it is too late to cancel.
    Claimed,
    /// Still claimed: see [`Future::suspend_on`].
    Suspending,
}

/// What a future has only until it is settled.
#[derive(Default)]
struct Edges {
    holds: Vec<Box<dyn Send>>,
    /// Futures that must all be ready first.
    needs: Vec<Weak<Future>>,
    upstream: Upstream,
    /// The waits for something to use up that its call has begun, and may hold without awaiting.
    requests: Vec<Weak<Future>>,
    /// It is withdrawn, but not to be cancelled, since a call that holds something waits for it.
    is_spared: bool,
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Future>() <= 128);

impl State {
    /// `None` once it is settled.
    fn edges(&mut self) -> Option<&mut Edges> {
        self.outcome.is_none().then(|| &mut **self.edges.get_or_insert_default())
    }
}

/// What is left to do for a future that has been settled, once no lock is held.
struct Notification {
    outcome: Outcome,
    listeners: Listeners,
    edges: Option<Box<Edges>>,
    /// With the actor that was to run it.
    skipped: Option<(Task, Option<Weak<Header>>)>,
}

impl Notification {
    /// Before any listener is told, and so before a cancelled call can drop what it holds.
    fn pass_over(&self) {
        self.edges.as_ref().inspect(|edges| edges.pass_over(Some(&self.outcome)));
    }

    fn deliver(self) {
        let Self { outcome, listeners, edges, skipped } = self;
        let notify = move || {
            if let Some((call, actor)) = skipped {
                skip_call(call, actor);
            }
            drop(edges);
            listeners.notify(&outcome);
        };
        context().notifications.run(notify);
    }
}

/// Frees a call that was cancelled before `actor` started it, and its permit for the mailbox.
#[cold]
pub(crate) fn skip_call(call: Task, actor: Option<Weak<Header>>) {
    let actor = actor.filter(|_| call.has(Flag::HoldsPermit)).and_then(|it| it.upgrade());
    // By way of a handle, which is destroyed only where host code may run.
    Call::create(CallData::default()).keep(call);
    actor.inspect(|actor| Runtime::refund_permit(actor));
}

impl_body!(FutureBody, Future);

impl FutureBody {
    /// Whether the answer is there.
    pub fn is_ready(&self) -> bool {
        let is_ready = self.is_ready.load(Ordering::Acquire);
        if is_ready {
            tsan::acquire(&self.is_ready);
        }
        is_ready
    }

    /// The answer, if it is there. A [step] that may take nothing is told `Cancelled` in its stead.
    pub fn read(&self) -> Option<Outcome> {
        let state = self.state.lock();
        let outcome = state.outcome.clone()?;
        let (refund, has_taken) = (state.refund.clone(), state.has_taken);
        drop(state);
        if outcome.is_ok() && (has_taken || refund.as_ref().is_some_and(Refund::is_unspent)) {
            // What a call has taken cannot go back, so its answer is never refused.
            if let (Err(refusal), false) = (step::take(), has_taken) {
                self.set_passed_over(true);
                return Some(Err(refusal));
            }
            refund.inspect(Refund::note_read);
        } else if outcome.is_ok() && self.is_about(Subject::RoomInSpace) {
            step::note_put();
        }
        self.is_read.store(true, Ordering::Relaxed);
        Some(outcome)
    }

    /// Logs now what its destruction would: a failure that nobody has read.
    fn report_if_unread(&self, is_wanted: impl FnOnce(&Error) -> bool) {
        let failure = self.state.lock().outcome.as_ref().and_then(|it| it.as_ref().err().cloned());
        let failure = failure.filter(is_wanted);
        if let Some(error) = failure.filter(|_| !self.is_read.swap(true, Ordering::Relaxed)) {
            report_unread(error);
        }
    }

    fn set_passed_over(&self, is_passed_over: bool) {
        self.is_passed_over.store(is_passed_over, Ordering::Relaxed);
    }

    /// False if it is settled or claimed.
    fn settle_unless_claimed(&self, error: Error) -> bool {
        self.settle_if(|state| state.run_state == RunState::Waiting, Err(error))
    }

    fn settle_if(&self, is_allowed: impl FnOnce(&mut State) -> bool, outcome: Outcome) -> bool {
        let mut state = self.state.lock();
        if state.outcome.is_some() || !is_allowed(&mut state) {
            return false;
        }
        let notification = self.settle_locked(&mut state, outcome);
        drop(state);
        if let Some(notification) = notification {
            notification.pass_over();
            notification.deliver();
        }
        true
    }

    /// It is not settled yet. This runs no host code.
    #[inline]
    fn settle_locked(&self, state: &mut State, outcome: Outcome) -> Option<Notification> {
        state.has_taken |= state.holds_input;
        if let Some(refund) = &state.refund {
            _ = outcome.as_ref().inspect(|answer| refund.note_answer(answer));
            state.was_shared = state.listeners.readers() > 1;
        }
        let (listeners, edges) = (mem::take(&mut state.listeners), state.edges.take());
        let owner = state.owner.take();
        let skipped = state.call.take().map(|call| (call, owner));
        if listeners.iter().any(|listener| listener.interest() == Interest::Reads) {
            self.is_read.store(true, Ordering::Relaxed);
        }
        let must_notify = !listeners.is_empty() || edges.is_some() || skipped.is_some();
        let notification = must_notify.then(|| Notification {
            outcome: outcome.clone(),
            listeners,
            edges,
            skipped,
        });
        state.outcome = Some(outcome);
        tsan::release(&self.is_ready);
        self.is_ready.store(true, Ordering::Release);
        notification
    }

    /// Turns cancelling off. False if it is settled already.
    fn set_claimed(&self) -> bool {
        let mut state = self.state.lock();
        state.run_state = RunState::Claimed;
        state.outcome.is_none()
    }

    /// Keeps `call`, which `actor` is to run. If it is settled already, this gives the call back.
    pub(crate) fn queue_call(&self, call: Task, actor: Weak<Header>) -> Option<Task> {
        let mut state = self.state.lock();
        if state.outcome.is_some() {
            return Some(call);
        }
        (state.owner, state.is_call) = (Some(actor), true);
        state.call.replace(call)
    }

    /// Claims it, and gives its call, unless that was cancelled.
    pub(crate) fn claim_call(&self) -> Option<Task> {
        let mut state = self.state.lock();
        state.run_state = RunState::Claimed;
        state.call.take()
    }

    /// Keeps `resource` until the future is settled or destroyed.
    pub(crate) fn hold(&self, resource: impl Send + 'static) {
        let mut state = self.state.lock();
        if let Some(edges) = state.edges() {
            edges.holds.push(Box::new(resource));
        }
    }

    pub(crate) fn owner(&self) -> Option<Weak<Header>> {
        self.state.lock().owner.clone()
    }

    /// For a search that starts at a waiter.
    pub(crate) fn needs(&self) -> Vec<Ref<Future>> {
        self.needs_up_to(usize::MAX).unwrap_or_default()
    }

    /// The same, or `None` if they are more than `limit`.
    pub(crate) fn needs_up_to(&self, limit: usize) -> Option<Vec<Ref<Future>>> {
        let mut state = self.state.lock();
        state.is_searched = true;
        let needs = state.edges.as_ref().map_or(&[][..], |edges| &edges.needs);
        (needs.len() <= limit).then(|| needs.iter().filter_map(Weak::upgrade).collect())
    }

    pub(crate) fn has_needs(&self) -> bool {
        self.state.lock().edges.as_ref().is_some_and(|edges| !edges.needs.is_empty())
    }

    /// True if a waiter may need this future, so that the new links could close a cycle.
    pub(crate) fn set_needs(&self, needs: &[&Future]) -> bool {
        // SeqCst pairs with `link_to`: of two links that close a cycle at once, one sees the other.
        needs.iter().for_each(|needed| needed.is_needed.store(true, Ordering::SeqCst));
        let mut state = self.state.lock();
        if let Some(edges) = state.edges() {
            edges.needs = needs.iter().map(|needed| needed.downgrade()).collect();
        }
        state.is_searched
    }

    pub(crate) fn set_owner(&self, owner: Option<Weak<Header>>) {
        let mut state = self.state.lock();
        state.owner = owner.filter(|_| state.outcome.is_none());
    }

    /// Calls `notify` when it is settled, on the thread that settles it, or now if it is. Hold no
    /// lock. `notify` must be quick, since that thread may be the monitor.
    fn listen(
        &self,
        interest: Interest,
        notify: impl FnOnce(&Outcome) + Send + 'static,
    ) -> Option<Key> {
        let mut state = self.state.lock();
        let Some(outcome) = state.outcome.clone() else {
            return Some(state.listeners.push(Box::new((interest, notify))));
        };
        drop(state);
        self.is_read.fetch_or(interest == Interest::Reads, Ordering::Relaxed);
        notify(&outcome);
        None
    }

    fn unlisten(&self, key: Key) {
        let listener = self.state.lock().listeners.remove(key);
        drop(listener);
    }
}

impl Future {
    /// A future that has its answer.
    pub fn settled(outcome: Outcome) -> Ref<Self> {
        let future = Self::create(FutureBody::default());
        future.settle(outcome);
        future
    }

    /// False if it was settled before.
    pub(crate) fn settle(&self, outcome: Outcome) -> bool {
        self.list_and_settle(|_| true, outcome)
    }

    #[inline]
    fn list_and_settle(
        &self,
        is_allowed: impl FnOnce(&mut State) -> bool,
        outcome: Outcome,
    ) -> bool {
        _ = outcome.as_ref().inspect_err(|error| self.list_unread(error));
        self.settle_if(is_allowed, outcome)
    }

    /// Makes it need `needed` alone. The result is that of `set_needs`, or `None` if the link cannot
    /// be part of a cycle, since nothing leads here.
    pub(crate) fn link_to(&self, needed: &Self) -> Option<bool> {
        let is_searched = self.set_needs(&[needed]);
        // A stopping actor's exit leads to its suspended calls without needing their futures.
        let is_reached = self.is_needed.load(Ordering::SeqCst) || needed.subject() == Subject::Exit;
        (is_searched || is_reached).then_some(is_searched)
    }

    /// What it needs, and what those need in turn, each once and the nearest first.
    pub(crate) fn all_needs(&self) -> Vec<Ref<Self>> {
        self.all_needs_up_to(usize::MAX).unwrap_or_default()
    }

    /// The same, or `None` if they are more than `limit`.
    pub(crate) fn all_needs_up_to(&self, limit: usize) -> Option<Vec<Ref<Self>>> {
        let (mut unseen, mut seen) = (VecDeque::from(self.needs_up_to(limit)?), HashSet::new());
        let mut found = Vec::new();
        while let Some(next) = unseen.pop_front() {
            if seen.insert(std::ptr::from_ref(&*next)) {
                unseen
                    .extend(next.needs_up_to(limit.checked_sub(found.len() + 1 + unseen.len())?)?);
                found.push(next);
            }
        }
        Some(found)
    }

    /// For whoever is to answer it, and need not hear if it is destroyed first.
    pub(crate) fn on_answered(&self, notify: impl FnOnce(&Outcome) + Send + 'static) {
        self.listen(Interest::Answers, notify);
    }

    /// Listens until the result is dropped. `notify` may already be running by then.
    pub(crate) fn subscribe(
        &self,
        interest: Interest,
        notify: impl FnOnce(&Outcome) + Send + 'static,
    ) -> Subscription {
        let key = self.listen(interest, notify);
        Subscription { key, future: self.downgrade(), hold: Some(self.to_ref()) }
    }

    /// Like `subscribe`, for whoever is to answer it. The future may be destroyed meanwhile.
    pub(crate) fn observe(&self, notify: impl FnOnce(&Outcome) + Send + 'static) -> Subscription {
        let key = self.listen(Interest::Answers, notify);
        Subscription { key, future: self.downgrade(), hold: None }
    }

    /// For work that is to be done even if nobody waits for it.
    pub(crate) fn keep_until_settled(&self) {
        self.on_settled(Interest::Answers, |_| ());
    }

    /// Listens for good, and keeps the future alive until it is settled.
    pub(crate) fn on_settled(
        &self,
        interest: Interest,
        notify: impl FnOnce(&Outcome) + Send + 'static,
    ) {
        let this = self.to_ref();
        self.listen(interest, move |outcome| {
            notify(outcome);
            drop(this);
        });
    }
}

impl Drop for FutureBody {
    fn drop(&mut self) {
        if self.is_listed.load(Ordering::Relaxed) {
            self.unlist();
        }
        let [is_ready, is_read, is_passed_over] =
            [&self.is_ready, &self.is_read, &self.is_passed_over]
                .map(|it| it.load(Ordering::Relaxed));
        if is_ready && is_read && !is_passed_over {
            return;
        }
        let mut state = self.state.lock();
        state.refund.as_ref().filter(|_| is_passed_over).inspect(|refund| refund.owe());
        let (outcome, edges) = (state.outcome.take_if(|_| !is_read), state.edges.take());
        drop(state);
        edges.inspect(|edges| edges.pass_over(None));
        if let Some(error) =
            outcome.and_then(Result::err).filter(|it| it.status() != Status::Cancelled)
        {
            log::write_unread(&error);
        }
    }
}

/// Logs by way of a future, which is destroyed only where host code may run.
pub(crate) fn report_unread(error: Error) {
    drop(Future::settled(Err(error)));
}

/// A listener on a future. Dropping this may run host code.
pub(crate) struct Subscription {
    future: Weak<Future>,
    hold: Option<Ref<Future>>,
    key: Option<Key>,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some(key) = self.key.take()
            && let Some(future) = self.hold.take().or_else(|| self.future.upgrade())
            && !future.is_ready()
        {
            future.unlisten(key);
        }
    }
}
