//! What a thread knows about the call that it is running: a message or a hook of an actor, a pool's
//! task, an event loop's callback, or a continuation outside the actors.
//!
//! Calls nest, as a constructor does in its creator's message, and each [`CallContext`] points to the
//! one that it runs inside.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use super::future::{Future, Promise, step};
use super::holds::Holds;
use super::scope::Entered;
use crate::base::context::{Context, Slot, context, slot};
use crate::base::sync::SpinMutex;
use crate::base::{Handle, Header, LazyBox, Object, Ref, Task, Value, impl_body, runtime};

/// Keeps the data of a call that is suspended, and so not done when its run returns.
pub type Call = Object<CallData>;

/// What a [`Call`] holds.
#[derive(Default)]
pub struct CallData(SpinMutex<(Holds, LazyBox<Entered>)>);

impl_body!(CallData, Call);

impl Call {
    #[cold]
    #[inline(never)]
    pub(crate) fn keep(&self, data: impl Send + 'static) {
        let data = Box::new(data);
        self.0.lock().0.push(data);
    }

    /// Those that its run has entered.
    pub(super) fn with_scopes<T>(&self, action: impl FnOnce(&mut Entered) -> T) -> T {
        action(self.0.lock().1.get())
    }
}

/// Whose call it is.
#[derive(Clone, Copy)]
pub(crate) enum Callee<'a> {
    /// An actor, whose turn the thread has.
    Turn(&'a Header),
    /// An actor that its host calls directly.
    Direct(&'a Header),
    /// A task or a callback, by what the log calls it, and the generation of its process.
    Task(&'static &'static str, u32),
    /// It has no result to give.
    Continuation,
}

/// Whether a caller wants to know that a call without a future goes on as a coroutine.
#[derive(Default)]
pub(crate) enum Remainder {
    #[default]
    Unwanted,
    Wanted(Option<Ref<Future>>),
}

/// Where a call's result goes, until it has one.
#[derive(Default)]
pub(crate) struct Reply {
    promise: Cell<Option<Promise>>,
    /// A future that its turn holds. Most calls answer in their first step, and need no promise.
    lent: Cell<Option<NonNull<Future>>>,
}

impl Reply {
    pub fn set(&self, promise: Option<Promise>) {
        self.promise.set(promise);
    }

    pub fn take(&self) -> Option<Promise> {
        // SAFETY: `run_answering` takes it back before its borrow ends.
        self.promise.take().or_else(|| Some(Promise::again(unsafe { self.lent.take()?.as_ref() })))
    }

    /// It drops `value` if there is nothing left to answer.
    #[inline]
    pub fn answer(&self, value: Value) {
        if let Some(future) = self.lent.take() {
            // SAFETY: as in `take`.
            unsafe { future.as_ref() }.settle(Ok(value));
        } else if let Some(promise) = &self.promise.take() {
            promise.settle(Ok(value));
        }
    }

    #[inline]
    fn is_due(&self) -> bool {
        // SAFETY: no borrow of a cell's contents outlasts one of these methods.
        self.lent.get().is_some() || unsafe { (*self.promise.as_ptr()).is_some() }
    }
}

/// See the module.
pub(crate) struct CallContext<'a> {
    callee: Callee<'a>,
    outer: Option<&'a CallContext<'a>>,
    pub reply: Reply,
    /// Set if the call's data is to outlive this run.
    kept: Cell<Option<Ref<Call>>>,
    pub remainder: Cell<Remainder>,
}

impl Slot for slot::Call {
    type Value<'a> = CallContext<'a>;
}

impl<'a> CallContext<'a> {
    /// Runs `action` as a call of `callee`, inside the current one. It must leave no reply behind.
    ///
    /// # Safety
    /// For [`Callee::Turn`], the thread has that turn.
    #[inline]
    pub unsafe fn enter<T>(
        thread: &Context,
        callee: Callee<'_>,
        action: impl FnOnce(&CallContext<'_>) -> T,
    ) -> T {
        let current = &thread.call;
        current.with(|outer| {
            let (reply, kept, remainder) = Default::default();
            // Not dropped, which spares every turn a call.
            let call = ManuallyDrop::new(CallContext { callee, outer, reply, kept, remainder });
            let result = current.set(Some(&call), || action(&call));
            call.dispose((), drop);
            result
        })
    }

    #[inline]
    pub fn with_current<T>(action: impl FnOnce(Option<&CallContext<'_>>) -> T) -> T {
        context().call.with(action)
    }

    /// The innermost, from this one outwards, that is no actor's.
    #[inline]
    fn actorless(&self) -> Option<&Self> {
        let mut chain = std::iter::successors(Some(self), |call| call.outer);
        chain.find(|call| matches!(call.callee, Callee::Task(..) | Callee::Continuation))
    }

    #[inline]
    fn with_actorless<T>(action: impl FnOnce(Option<&CallContext<'_>>) -> T) -> T {
        Self::with_current(|current| action(current.and_then(CallContext::actorless)))
    }

    /// `None` unless that one is a task or a callback. Then its reply, unless a fork has left that with
    /// the parent, and what the log calls it.
    #[inline]
    fn task_reply(&self) -> Option<(Option<&Reply>, &'static str)> {
        let call = self.actorless()?;
        let Callee::Task(role, generation) = call.callee else { return None };
        Some(((generation == runtime::generation()).then_some(&call.reply), *role))
    }

    /// Runs `action` as if outside the actors' calls that the thread is in.
    pub fn leave_actors<T>(action: impl FnOnce() -> T) -> T {
        Self::with_actorless(|call| context().call.set(call, action))
    }

    pub fn callee(&self) -> Callee<'a> {
        self.callee
    }

    /// The call that this one runs inside, and holds up when it blocks.
    pub fn outer(&self) -> Option<&'a Self> {
        self.outer
    }

    /// `None` also in the child of a fork, where the actor is the parent's.
    #[inline]
    pub fn actor(&self) -> Option<&'a Header> {
        match self.callee {
            Callee::Turn(actor) | Callee::Direct(actor) => Some(actor).filter(|it| it.is_actor()),
            Callee::Task(..) | Callee::Continuation => None,
        }
    }

    /// Whether an event loop has called it.
    pub fn is_callback(&self) -> bool {
        matches!(self.callee, Callee::Task(role, _) if *role == CALLBACK)
    }

    /// `None` unless this run has asked to keep the call.
    pub fn kept(&self) -> Option<Ref<Call>> {
        let kept = self.kept.take();
        self.kept.set(kept.clone());
        kept
    }

    /// Ends a run: drops its data, unless something has asked to keep the call.
    #[inline(always)]
    pub fn dispose<T: Send + 'static>(&self, data: T, drop_now: impl FnOnce(T)) {
        match self.kept.take() {
            Some(call) => call.keep(data),
            None => drop_now(data),
        }
    }

    /// Runs the first step of a call that is to answer `reply`, whose `future` has been claimed.
    #[inline]
    pub fn run_for(&self, reply: Option<Promise>, future: Option<&Future>, run: impl FnOnce()) {
        self.reply.set(reply);
        step::run(future, run);
        self.answer_nil();
    }

    /// The same, for a call that has no promise yet.
    #[inline]
    pub fn run_answering(&self, future: &Future, run: impl FnOnce()) {
        self.reply.lent.set(Some(future.pointer()));
        // After a panic the reply is still due, and `future` may be gone.
        scopeguard::defer! {
            if self.reply.lent.get().is_some() {
                self.reply.set(self.reply.take());
            }
        }
        step::run(Some(future), run);
        self.answer_nil();
    }

    /// For a call that has ended, and may have given no result.
    #[inline]
    pub fn answer_nil(&self) {
        if self.reply.is_due() {
            self.reply.answer(Value::default());
        }
    }

    /// `None` if the call has no future.
    pub fn depend_on(&self, needed: &Future) -> Option<Dependency> {
        let promise = self.reply.take()?;
        // After a fork the call is still set, but its future is the parent's.
        let is_ours = !promise.weak_future().is_inherited();
        let future = is_ours.then(|| promise.future()).flatten();
        self.reply.set(Some(promise));
        future.inspect(|future| _ = future.set_needs(&[needed])).map(Dependency)
    }
}

/// While this lives, the deadlock check knows that a call's future needs another.
pub(crate) struct Dependency(Ref<Future>);

impl Drop for Dependency {
    fn drop(&mut self) {
        self.0.set_needs(&[]);
    }
}

/// The address of the actor whose call the thread is running, or zero.
#[inline]
pub(crate) fn running_actor() -> usize {
    let actor = |call: &CallContext<'_>| Some(ptr::from_ref(call.actor()?).addr());
    CallContext::with_current(|call| call.and_then(actor).unwrap_or(0))
}

/// Keeps the running call's data until the result is released. `None` if there is no call.
pub fn keep_call() -> Option<Ref<Call>> {
    CallContext::with_current(|current| {
        let context = current.filter(|it| it.actor().is_some()).or_else(|| current?.actorless())?;
        let call = context.kept.take().unwrap_or_else(|| Call::create(CallData::default()));
        context.kept.set(Some(call.clone()));
        Some(call)
    })
}

/// Gives the running call its result, which is dropped if it has no future. False if there is no call
/// that could have one.
#[inline]
pub(crate) fn answer(value: Value) -> bool {
    CallContext::with_current(|call| {
        let Some(call) = call else { return false };
        if call.actor().is_some() {
            call.reply.answer(value);
        } else if let Some((reply, _)) = call.task_reply() {
            reply.inspect(|reply| reply.answer(value));
        } else {
            return false;
        }
        true
    })
}

/// `None` unless the running call is a task or a callback. Then its promise, if it has one and has
/// not used it, and what the log calls it.
#[inline]
pub(crate) fn take_task_reply() -> Option<(Option<Promise>, &'static str)> {
    CallContext::with_current(|call| {
        let (reply, role) = call.filter(|it| it.actor().is_none())?.task_reply()?;
        Some((reply.and_then(Reply::take), role))
    })
}

/// For a wait of the running task, if there is one, or of a constructor that runs inside it.
pub(crate) fn task_depends_on(needed: &Future) -> Option<Dependency> {
    CallContext::with_actorless(|call| call?.depend_on(needed))
}

/// `run` returns the call's data.
#[inline]
fn run_actorless<T: Send + 'static>(
    role: Option<&'static &'static str>,
    reply: Option<Promise>,
    run: impl FnOnce() -> T,
) {
    let generation = runtime::generation();
    let callee = role.map_or(Callee::Continuation, |role| Callee::Task(role, generation));
    let (kept, remainder) = Default::default();
    // The calls outside it are out of its reach, as when an actor's call runs a hosted executor.
    let reply = Reply { promise: Cell::new(reply), lent: Cell::new(None) };
    let call = CallContext { callee, outer: None, reply, kept, remainder };
    let data = context().call.set(Some(&call), run);
    if generation == runtime::generation() {
        call.answer_nil();
        call.dispose(data, drop);
    } else {
        // It has forked, and its data and its reply are the parent's.
        std::mem::forget(data);
    }
    // Nothing else is left in it.
    std::mem::forget(call);
}

/// `run` returns the continuation's data.
pub(crate) fn run_continuation<T: Send + 'static>(run: impl FnOnce() -> T) {
    run_actorless(None, None, run);
}

const CALLBACK: &str = "an event loop's callback";

/// `run` returns the callback's data.
pub(crate) fn run_callback<T: Send + 'static>(run: impl FnOnce() -> T) {
    run_actorless(Some(&CALLBACK), None, || step::run(None, run));
}

/// Runs a task, unless its future was cancelled.
#[inline]
pub(crate) fn run_task(task: Task, reply: Option<Promise>) {
    if let Some(future) = Promise::claim_for_step(reply.as_ref()) {
        // A task that runs this one inside itself cannot end first.
        let _dependency = future.as_deref().and_then(task_depends_on);
        run_actorless(Some(&"a task"), reply, || {
            step::run(future.as_deref(), || task.run(ptr::null_mut()));
            task
        });
    }
}
