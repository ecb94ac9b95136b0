//! An answer that comes later. Every wait in the runtime is a wait for one of these.
//!
//! A future owns what works towards its answer, such as its alarm or its inputs, and a promise
//! refers to it only weakly. So a future that is settled, or that nobody wants, holds nothing.
//!
//! | State | Means | A cancel |
//! |---|---|---|
//! | `Waiting` | Its work has not begun, or is suspended | Settles it, and goes [upstream] |
//! | `Claimed` | A [step] of its call is running | Fails, or withdraws the call |
//! | Settled | It has its outcome, for good | Fails |
//!
//! All of that is under the future's own lock, which any thread may take. Only a refund's lock and the
//! allocator's come after it. Whoever settles it takes the listeners out, unlocks, and then calls them.
//! Only a [cancel] holds several futures' locks, in the order of their addresses.

mod awaiting;
mod callback;
mod cancel;
mod cell_box;
mod combine;
mod condition;
mod deadline;
mod first_step;
mod listeners;
#[cfg(all(test, loom))]
mod loom_tests;
mod needs;
mod overdue;
mod promise;
mod refund;
mod settling;
mod state;
pub mod step;
mod subject;
mod subscription;
mod unread;
mod upstream;

use std::cell::UnsafeCell;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::AtomicU16;

use crate::base::handle::word;
use crate::base::runtime::{Part, part};
use crate::base::sync::{AtomicBool, AtomicU8, Locked, Ordering, SpinLock};
use crate::base::{
    Error, Handle, Header, Object, RUNTIME, Ref, Result, Status, Task, Value, Weak, impl_body, log,
    tsan,
};
pub(crate) use awaiting::Awaiting;
pub use combine::{join, when_all, when_any};
pub use condition::Condition;
pub(crate) use listeners::Interest;
pub use promise::{Promise, PromiseHandle};
use refund::Refund;
use settling::Notification;
pub(crate) use settling::skip_call;
use state::{Edges, RunState, State};
use step::Origin;
pub(crate) use subject::Subject;
pub(crate) use subscription::Subscription;
pub use unread::report_unread_of;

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
    /// The future whose step made it, and how many of that one's steps had ended.
    parent: Option<Weak<Future>>,
    parent_steps: u16,
    /// Whether its edges list the steps that were running further out.
    has_grandparents: bool,
    /// Set once all those steps are known to be over.
    is_orphaned: AtomicBool,
    /// Whether the code that made it held something. See [`first_step`].
    has_holding_caller: AtomicBool,
    /// How many scopes that code had entered.
    scope_depth: AtomicU8,
    /// Apart from what it guards, so that it lies among the other bytes.
    lock: SpinLock,
    /// Dropped by hand, since a future that has been read has next to nothing left.
    state: UnsafeCell<ManuallyDrop<State>>,
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Future>() <= 128);

/// A future that is nil already, which the whole process shares.
pub(crate) struct NilFuture(Ref<Future>);

impl Default for NilFuture {
    fn default() -> Self {
        Self(Future::create_private(FutureBody::succeeded(Value::default())))
    }
}

impl Part for part::NilFuture {
    type State = NilFuture;
}

impl_body!(FutureBody, Future);

impl FutureBody {
    #[inline(always)]
    fn of(state: State, Origin { parent, parent_steps, has_grandparents }: Origin) -> Self {
        // Only a value is given in advance, and that need not be read.
        let is_ready = state.outcome.is_some();
        Self {
            is_ready: AtomicBool::new(is_ready),
            is_read: AtomicBool::new(is_ready),
            is_listed: AtomicBool::new(false),
            is_passed_over: AtomicBool::new(false),
            is_needed: AtomicBool::new(false),
            subject: AtomicU8::new(0),
            steps: AtomicU16::new(0),
            parent,
            parent_steps,
            has_grandparents,
            is_orphaned: AtomicBool::new(false),
            has_holding_caller: AtomicBool::new(false),
            scope_depth: AtomicU8::new(0),
            lock: SpinLock::default(),
            state: UnsafeCell::new(ManuallyDrop::new(state)),
        }
    }

    #[inline(always)]
    fn succeeded(value: Value) -> Self {
        Self::of(State { outcome: Some(Ok(value)), ..State::default() }, Origin::default())
    }

    /// Whether the answer is there.
    #[inline]
    pub fn is_ready(&self) -> bool {
        let is_ready = self.is_ready.load(Ordering::Acquire);
        if is_ready {
            tsan::acquire(&self.is_ready);
        }
        is_ready
    }

    /// The answer, if it is there. A [step] that may take nothing is told `Cancelled` in its stead.
    #[inline(always)]
    pub fn read(&self) -> Option<Outcome> {
        let state = self.state();
        let outcome = state.outcome.clone()?;
        if state.refund.is_some() || state.has_taken || self.is_about(Subject::RoomInSpace) {
            return Some(self.use_up(state, outcome));
        }
        drop(state);
        self.is_read.store(true, Ordering::Relaxed);
        Some(outcome)
    }

    /// The rest of a read whose answer may take something, or pass it on.
    #[inline(never)]
    fn use_up(&self, state: Locked<'_, ManuallyDrop<State>>, outcome: Outcome) -> Outcome {
        let (refund, has_taken) = (state.refund.clone(), state.has_taken);
        drop(state);
        if outcome.is_ok() && (has_taken || refund.as_ref().is_some_and(Refund::is_unspent)) {
            if has_taken {
                step::inherit();
            } else if let Err(refusal) = step::take() {
                self.set_passed_over(true);
                return Err(refusal);
            }
            refund.inspect(Refund::note_read);
        } else if outcome.is_ok() && self.is_about(Subject::RoomInSpace) {
            step::note_put();
        }
        self.is_read.store(true, Ordering::Relaxed);
        outcome
    }

    /// Logs now what its destruction would: a failure that nobody has read.
    fn report_if_unread(&self, is_wanted: impl FnOnce(&Error) -> bool) {
        let failure = self.state().outcome.as_ref().and_then(|it| it.as_ref().err().cloned());
        let failure = failure.filter(is_wanted);
        if let Some(error) = failure.filter(|_| !self.is_read.swap(true, Ordering::Relaxed)) {
            report_unread(error);
        }
    }

    fn set_passed_over(&self, is_passed_over: bool) {
        self.is_passed_over.store(is_passed_over, Ordering::Relaxed);
    }

    /// Turns cancelling off. False if it is settled already.
    fn set_claimed(&self) -> bool {
        let mut state = self.state();
        state.run_state = RunState::Claimed;
        state.outcome.is_none()
    }

    /// Keeps `call`, which `actor` is to run. If it is settled already, this gives the call back.
    pub(crate) fn queue_call(&self, call: Task, actor: Weak<Header>) -> Option<Task> {
        let mut state = self.state();
        if state.outcome.is_some() {
            return Some(call);
        }
        (state.owner, state.is_call) = (Some(actor), true);
        state.call.replace(call)
    }

    /// Claims it, and gives its call, unless that was cancelled.
    #[inline]
    pub(crate) fn claim_call(&self) -> Option<Task> {
        let mut state = self.state();
        state.run_state = RunState::Claimed;
        state.call.take()
    }

    /// Keeps `resource` until the future is settled or destroyed.
    pub(crate) fn hold(&self, resource: impl Send + 'static) {
        let mut state = self.state();
        if let Some(edges) = state.edges() {
            edges.holds.push(Box::new(resource));
        }
    }

    pub(crate) fn owner(&self) -> Option<Weak<Header>> {
        self.state().owner.clone()
    }

    pub(crate) fn set_owner(&self, owner: Option<Weak<Header>>) {
        let mut state = self.state();
        state.owner = owner.filter(|_| state.outcome.is_none());
    }
}

impl Future {
    /// A future that has its answer.
    pub fn settled(outcome: Outcome) -> Ref<Self> {
        if let Ok(value) = outcome {
            return Self::create(FutureBody::succeeded(value));
        }
        let future = Self::create(FutureBody::default());
        future.settle(outcome);
        future
    }

    /// One that is nil already, for a host that has gone without one and now needs a handle.
    pub fn nil() -> &'static Self {
        &RUNTIME.nil_future.0
    }

    /// The future of a `call` that `actor` is to run: once for the caller, and once for the mailbox.
    #[inline]
    pub(crate) fn of_call(call: Task, actor: Weak<Header>) -> [Ref<Self>; 2] {
        let future = Self::for_running_step(|state| {
            // It has neither yet, which spares the tests for a drop.
            mem::forget((state.call.replace(call), state.owner.replace(actor)));
            state.is_call = true;
        });
        Self::double(future, 0)
    }

    /// A new one that the running step, if any, is making.
    #[inline(always)]
    fn for_running_step(fill: impl FnOnce(&mut State)) -> Ref<Self> {
        let (origin, lineage) = step::origin();
        Self::create_filled(origin, |state| {
            if let Some(lineage) = lineage {
                state.edges = Some(Edges::descended_from(lineage));
            }
            fill(state);
        })
    }

    /// `fill` changes its state in its cell. One that is built on the stack and then moved stalls the core,
    /// which cannot forward narrow stores to a wide load.
    #[inline(always)]
    fn create_filled(origin: Origin, fill: impl FnOnce(&mut State)) -> Ref<Self> {
        let future = Self::create(FutureBody::of(State::default(), origin));
        // SAFETY: nothing else knows of it yet.
        fill(unsafe { &mut *future.state.get() });
        future
    }

    /// Two references to a new future, with no atomic operation. `flags` are those of its word.
    #[inline(always)]
    fn double(first: Ref<Self>, flags: u64) -> [Ref<Self>; 2] {
        // No other thread knows of it yet.
        first.header().word.store(flags | (2 * word::REFERENCE), Ordering::Relaxed);
        // SAFETY: the word now has a reference for this one too.
        let second = unsafe { Ref::from_raw(first.pointer()) };
        [first, second]
    }

    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Drop for FutureBody {
    #[inline(always)]
    fn drop(&mut self) {
        let flag = |it: &AtomicBool| it.load(Ordering::Relaxed);
        let is_spent = flag(&self.is_ready) && flag(&self.is_read);
        if is_spent && !flag(&self.is_passed_over) && !flag(&self.is_listed) {
            // Its settling has taken out all the rest.
            let state = self.state.get_mut();
            drop(state.outcome.take());
            drop(state.refund.take());
        } else {
            self.end_unspent();
        }
    }
}

impl FutureBody {
    #[inline(never)]
    fn end_unspent(&mut self) {
        if self.is_listed.load(Ordering::Relaxed) {
            self.unlist();
        }
        let [is_read, is_passed_over] =
            [&self.is_read, &self.is_passed_over].map(|it| it.load(Ordering::Relaxed));
        let mut state = mem::take(&mut **self.state.get_mut());
        state.refund.as_ref().filter(|_| is_passed_over).inspect(|refund| refund.owe());
        let (outcome, edges) = (state.outcome.take_if(|_| !is_read), state.edges.take());
        edges.inspect(|edges| edges.pass_over(None));
        if let Some(error) =
            outcome.and_then(Result::err).filter(|it| it.status() != Status::Cancelled)
        {
            log_unread(&error);
        }
    }
}

#[cold]
fn log_unread(error: &Error) {
    log::write_unread(error);
    super::scope::report_unheard(error);
}

/// Logs by way of a future, which is destroyed only where host code may run.
pub(crate) fn report_unread(error: Error) {
    drop(Future::settled(Err(error)));
}
