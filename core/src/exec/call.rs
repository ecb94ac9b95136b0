//! What a thread knows about the call that it is running: a message or a hook of an actor, a pool's
//! task, an event loop's callback, or a continuation outside the actors.
//!
//! Calls nest, as a constructor does in its creator's message, and each [`CallContext`] points to the
//! one that it runs inside.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;

use super::future::{Future, Promise, step};
use crate::base::context::{Context, Slot, context, slot};
use crate::base::{Header, Mutex, Object, Ref, Task, Value, impl_body, runtime};

/// Keeps the data of a call that is suspended, and so not done when its run returns.
pub type Call = Object<CallData>;

/// What a [`Call`] holds.
#[derive(Default)]
pub struct CallData(Mutex<Vec<Box<dyn Send>>>);

impl_body!(CallData, Call);

impl Call {
    #[cold]
    #[inline(never)]
    pub(crate) fn keep(&self, data: impl Send + 'static) {
        self.0.lock().push(Box::new(data));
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

/// See the module.
pub(crate) struct CallContext<'a> {
    callee: Callee<'a>,
    outer: Option<&'a CallContext<'a>>,
    /// Where the call's result goes, until it has one.
    pub reply: Cell<Option<Promise>>,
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

    /// The innermost that is no actor's.
    #[inline]
    fn with_actorless<T>(action: impl FnOnce(Option<&CallContext<'_>>) -> T) -> T {
        Self::with_current(|current| {
            let mut chain = std::iter::successors(current, |call| call.outer);
            action(
                chain.find(|call| matches!(call.callee, Callee::Task(..) | Callee::Continuation)),
            )
        })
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

    /// For a call that has ended, and may have given no result.
    #[inline]
    pub fn answer_nil(&self) {
        self.reply.take().inspect(|unanswered| _ = unanswered.settle(Ok(Value::default())));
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
    let keep = |context: &CallContext<'_>| {
        let call = context.kept.take().unwrap_or_else(|| Call::create(CallData::default()));
        context.kept.set(Some(call.clone()));
        call
    };
    CallContext::with_current(|call| call.filter(|it| it.actor().is_some()).map(keep))
        .or_else(|| CallContext::with_actorless(|call| call.map(keep)))
}

/// `None` unless the running call is a task or a callback. Then its promise, if it has one and has
/// not used it, and what the log calls it.
#[inline]
pub(crate) fn take_task_reply() -> Option<(Option<Promise>, &'static str)> {
    let take = |call: Option<&CallContext<'_>>| {
        let (call, Callee::Task(role, generation)) = (call?, call?.callee) else { return None };
        Some(((generation == runtime::generation()).then(|| call.reply.take()).flatten(), *role))
    };
    (running_actor() == 0).then(|| CallContext::with_actorless(take))?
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
    let call = CallContext { callee, outer: None, reply: Cell::new(reply), kept, remainder };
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

/// `run` returns the callback's data.
pub(crate) fn run_callback<T: Send + 'static>(run: impl FnOnce() -> T) {
    run_actorless(Some(&"an event loop's callback"), None, || step::run(None, run));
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
