//! An answer that comes later. Every wait in the runtime is a wait for one of these.
//!
//! A future owns what works towards its answer, such as its alarm or its inputs, and a promise
//! refers to it only weakly. So a future that is settled, or that nobody wants, holds nothing.

mod cancel;
mod combine;
mod condition;
#[cfg(all(test, loom))]
mod loom_tests;
mod promise;
mod refund;
mod subject;

use std::collections::{HashSet, VecDeque};
use std::mem;

use crate::error::{Error, Result, Status};
use crate::handle::{Body, Handle, Header, Kind, Object, Ref, Weak};
use crate::log::warning;
use crate::nesting::Nesting;
use crate::races;
use crate::sync::{AtomicBool, AtomicU8, Mutex, Ordering};
use crate::value::Value;
pub use combine::{join, when_all, when_any};
pub use condition::Condition;
pub use promise::{Promise, PromiseHandle};
use refund::Refund;
pub(crate) use subject::Subject;

thread_local! {
    static NOTIFICATIONS: Nesting = const { Nesting::new() };
}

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
    /// A `Subject`.
    subject: AtomicU8,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    outcome: Option<Outcome>,
    /// In the order of their numbers.
    listeners: VecDeque<Listener>,
    listeners_added: u64,
    /// The actor that must take a turn for the answer to come, if that is known.
    owner: Option<Weak<Header>>,
    /// Most futures have none, and so fit a cell of half the size.
    links: Option<Box<Links>>,
    /// Whether anyone has followed `needs`.
    is_searched: bool,
    /// Present if its answer uses something up, such as a signal, which a cancel must not lose.
    refund: Option<Refund>,
    /// Whether it had a refund and several readers when it was settled.
    was_shared: bool,
    /// The answer is being worked out, and it is too late to cancel.
    is_claimed: bool,
}

/// What a future has only until it is settled.
#[derive(Default)]
struct Links {
    holds: Vec<Box<dyn Send>>,
    /// Futures that must all be ready first.
    needs: Vec<Weak<Future>>,
    /// A future that this one waits for, and that a cancel may pass on to.
    upstream: Option<Ref<Future>>,
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Future>() <= 128);

impl State {
    /// `None` once it is settled.
    fn links(&mut self) -> Option<&mut Links> {
        self.outcome.is_none().then(|| &mut **self.links.get_or_insert_default())
    }

    fn has_readers(&self, count: usize) -> bool {
        self.listeners.iter().filter(|it| it.interest != Interest::Answers).nth(count - 1).is_some()
    }
}

struct Listener {
    number: u64,
    interest: Interest,
    notify: Box<dyn FnOnce(&Outcome) + Send>,
}

/// What a listener does with a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interest {
    /// It passes the failure on, so the future need not log it.
    Reads,
    /// It only wants to know when.
    Watches,
    /// It has no use for the answer: it works for it, or is to give it back.
    Answers,
}

impl Body for FutureBody {
    const KIND: Kind = Kind::Future;
}

impl FutureBody {
    /// Whether the answer is there.
    pub fn is_ready(&self) -> bool {
        let is_ready = self.is_ready.load(Ordering::Acquire);
        if is_ready {
            races::acquire(&self.is_ready);
        }
        is_ready
    }

    /// The answer, if it is there.
    pub fn read(&self) -> Option<Outcome> {
        let state = self.state.lock();
        let outcome = state.outcome.clone()?;
        state.refund.as_ref().filter(|_| outcome.is_ok()).inspect(|refund| refund.note_read());
        self.is_read.store(true, Ordering::Relaxed);
        Some(outcome)
    }

    /// False if it is settled or claimed.
    fn settle_unless_claimed(&self, error: Error) -> bool {
        self.settle_if(|state| !state.is_claimed, Err(error))
    }

    pub(crate) fn settle(&self, outcome: Outcome) -> bool {
        self.settle_if(|_| true, outcome)
    }

    fn settle_if(&self, is_allowed: impl FnOnce(&State) -> bool, outcome: Outcome) -> bool {
        let mut state = self.state.lock();
        if state.outcome.is_some() || !is_allowed(&state) {
            return false;
        }
        if let Some(refund) = &state.refund {
            _ = outcome.as_ref().inspect(|answer| refund.note_answer(answer));
            state.was_shared = state.has_readers(2);
        }
        let (listeners, links) = (mem::take(&mut state.listeners), state.links.take());
        state.owner = None;
        let is_awaited = !listeners.is_empty() || links.is_some();
        let copy = is_awaited.then(|| outcome.clone());
        state.outcome = Some(outcome);
        races::release(&self.is_ready);
        self.is_ready.store(true, Ordering::Release);
        drop(state);

        if listeners.iter().any(|listener| listener.interest == Interest::Reads) {
            self.is_read.store(true, Ordering::Relaxed);
        }
        if let Some(outcome) = copy {
            let notify = move || {
                drop(links);
                listeners.into_iter().for_each(|listener| (listener.notify)(&outcome));
            };
            NOTIFICATIONS.with(|nesting| nesting.run(notify));
        }
        true
    }

    /// Turns cancelling off, or on again. False if it is settled already.
    fn set_claimed(&self, is_claimed: bool) -> bool {
        let mut state = self.state.lock();
        state.is_claimed = is_claimed;
        state.outcome.is_none()
    }

    /// Keeps `resource` until the future is settled or destroyed.
    pub(crate) fn hold(&self, resource: impl Send + 'static) {
        let mut state = self.state.lock();
        if let Some(links) = state.links() {
            links.holds.push(Box::new(resource));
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
        let needs = state.links.as_ref().map_or(&[][..], |links| &links.needs);
        (needs.len() <= limit).then(|| needs.iter().filter_map(Weak::upgrade).collect())
    }

    pub(crate) fn has_needs(&self) -> bool {
        self.state.lock().links.as_ref().is_some_and(|links| !links.needs.is_empty())
    }

    /// True if a waiter may need this future, so that the new links could close a cycle.
    pub(crate) fn set_needs(&self, needs: &[&Future]) -> bool {
        let mut state = self.state.lock();
        if let Some(links) = state.links() {
            links.needs = needs.iter().map(|needed| needed.downgrade()).collect();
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
    ) -> Option<u64> {
        let mut state = self.state.lock();
        let Some(outcome) = state.outcome.clone() else {
            state.listeners_added += 1;
            let number = state.listeners_added;
            state.listeners.push_back(Listener { number, interest, notify: Box::new(notify) });
            return Some(number);
        };
        drop(state);
        self.is_read.fetch_or(interest == Interest::Reads, Ordering::Relaxed);
        notify(&outcome);
        None
    }

    fn unlisten(&self, number: u64) {
        let mut state = self.state.lock();
        let index = state.listeners.binary_search_by_key(&number, |listener| listener.number);
        let listener = index.ok().and_then(|index| state.listeners.remove(index));
        drop(state);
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
        let number = self.listen(interest, notify);
        Subscription { number, future: self.downgrade(), hold: Some(self.to_ref()) }
    }

    /// Like `subscribe`, for whoever is to answer it. The future may be destroyed meanwhile.
    pub(crate) fn observe(&self, notify: impl FnOnce(&Outcome) + Send + 'static) -> Subscription {
        let number = self.listen(Interest::Answers, notify);
        Subscription { number, future: self.downgrade(), hold: None }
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
        if self.is_read.load(Ordering::Relaxed) {
            return;
        }
        let outcome = self.state.lock().outcome.take();
        if let Some(error) =
            outcome.and_then(Result::err).filter(|it| it.status() != Status::Cancelled)
        {
            warning!("nobody read a future that failed: {error}");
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
    number: Option<u64>,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some(number) = self.number
            && let Some(future) = self.hold.take().or_else(|| self.future.upgrade())
            && !future.is_ready()
        {
            future.unlisten(number);
        }
    }
}
