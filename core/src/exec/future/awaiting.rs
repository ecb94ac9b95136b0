//! A call that is suspended on one future, and is to answer another: its *result*.
//!
//! 1. Suspending makes it a reader of the first, which a cancel counts.
//! 2. It then ends the result's step. From here on a cancel settles the result, goes
//!    upstream and wakes the call. One that came earlier has withdrawn it, and takes effect in
//!    [`Suspension::finish`].
//! 3. [`Awaiting::resume`] claims the result again, and runs the next step.
//!
//! The call may be woken from 1 on, and so its owner keeps it from resuming until 2 is done.

use super::listeners::{Key, Listener};
use super::upstream::Upstream;
use super::{Future, Interest, Outcome, Promise, RunState, State, step};
use crate::base::sync::Ordering;
use crate::base::{Error, Handle, Header, Ref, Result, Runtime, Weak, error};
use crate::exec::ActorHooks;

/// A result's note of the call to wake. It outlasts one await, so that the next need not count the actor
/// again.
pub(super) struct Registration {
    actor: Weak<Header>,
    number: Option<u64>,
}

impl Registration {
    pub fn wake(self) {
        if let Some((number, actor)) = self.number.and_then(|it| Some((it, self.actor.upgrade()?)))
        {
            Runtime::wake_call(&actor, number);
        }
    }
}

/// See the module. Dropping it may run host code.
pub(crate) struct Awaiting {
    future: Ref<Future>,
    /// `None` if there is none, or nobody wanted it.
    result: Option<Ref<Future>>,
    /// That of its listener, unless the future was ready.
    key: Key,
}

/// What is left to do for a call that has suspended, once no lock is held.
#[must_use]
#[derive(Default)]
pub(crate) struct Suspension {
    /// Whether either future was settled already, so that nothing will wake the call.
    pub is_over: bool,
    /// The result, if a withdrawal or a deadline has waited for the step to end.
    overtaken: Option<Ref<Future>>,
    link: Option<bool>,
}

impl Suspension {
    /// The result is that of [`Future::link_to`].
    #[inline(always)]
    pub fn finish(self) -> Option<bool> {
        if let Some(result) = self.overtaken {
            result.follow_up_step();
        }
        self.link
    }
}

#[cold]
fn cancelled() -> Error {
    error!(Cancelled, "the call's own future was cancelled")
}

impl Awaiting {
    /// The result of a call that is to answer `promise`. It fails if that has been answered or
    /// cancelled. Hold no lock.
    #[inline(always)]
    pub fn result_of(promise: Option<&Promise>) -> Result<Option<Ref<Future>>> {
        let result = promise.and_then(Promise::future);
        let is_wanted = match (&result, promise) {
            (Some(result), _) => !result.is_ready(),
            (None, promise) => promise.is_none_or(Promise::claim),
        };
        if let Some((promise, result)) = promise.zip(result.as_deref()) {
            result.end_first_step(promise.takes_at_start);
        }
        if is_wanted { Ok(result) } else { Err(cancelled()) }
    }

    #[inline(always)]
    pub fn on(future: &Future, result: Option<Ref<Future>>) -> Self {
        Self { future: future.to_ref(), result, key: Key::default() }
    }

    pub fn future(&self) -> &Future {
        &self.future
    }

    pub fn result(&self) -> Option<&Future> {
        self.result.as_deref()
    }

    /// For the call of `actor` that has that `number`. It is woken when either future is settled, and
    /// keeps the actor alive until then.
    #[inline(always)]
    pub fn suspend_call(&mut self, actor: &Header, number: u64) -> Suspension {
        self.suspend(
            || Listener::Call(actor.to_ref(), number),
            |state| state.register(actor, number),
        )
    }

    /// For any other, which observes its result itself. This does not call `on_ready`.
    pub fn suspend_with(&mut self, on_ready: impl FnOnce(&Outcome) + Send + 'static) -> Suspension {
        let listener = Listener::new(Interest::Watches, on_ready);
        self.suspend(|| listener, |_| ())
    }

    #[inline(always)]
    fn suspend(
        &mut self,
        listener: impl FnOnce() -> Listener,
        register: impl FnOnce(&mut State),
    ) -> Suspension {
        let future = &*self.future;
        let mut state = future.state();
        let is_over = state.outcome.is_some();
        if !is_over {
            self.key = state.listeners.push(listener);
        }
        if self.result.is_some() {
            // The two locks order this, where `set_needs` takes a fence.
            future.is_needed.store(true, Ordering::Relaxed);
        }
        drop(state);

        let Some(result) = &self.result else {
            return Suspension { is_over, ..Suspension::default() };
        };
        let mut state = result.state();
        let Some(edges) = state.edges() else {
            return Suspension { is_over: true, ..Suspension::default() };
        };
        match &mut edges.upstream {
            Upstream::Awaited(earlier) => *earlier = future.downgrade(),
            other => *other = Upstream::Awaited(future.downgrade()),
        }
        edges.needs_upstream = true;
        result.note_needs();
        state.run_state = RunState::Waiting;
        register(&mut state);
        let overtaken = result.count_step(&mut state).then(|| result.clone());
        Suspension { is_over, overtaken, link: result.link(future, state.is_searched) }
    }

    /// Runs the call's next step. `step` is given the outcome to go on with: `None` if there is none
    /// yet, or unless it `reads`. `call` is an actor's call, and its number.
    #[inline(always)]
    pub fn resume<T>(
        self,
        call: Option<(&Header, u64)>,
        reads: bool,
        step: impl FnOnce(Option<Outcome>) -> T,
    ) -> T {
        let Self { future, result, key } = self;
        future.unlisten(&key);
        let settled = result.as_deref().filter(|result| !result.state().resume(call));
        step::run(result.as_deref(), || {
            let outcome = reads.then(|| match settled {
                None => future.read(),
                Some(result) => {
                    future.withdraw_for(result);
                    Some(Err(cancelled()))
                }
            });
            drop(future);
            step(outcome.flatten())
        })
    }
}

impl State {
    #[inline(always)]
    fn register(&mut self, actor: &Header, number: u64) {
        if let Some(Registration { actor: known, number: free @ None }) = self.registration()
            && known.is(actor)
        {
            *free = Some(number);
            if self.owner.as_ref().is_some_and(|owner| owner.is(actor)) {
                return;
            }
        } else {
            self.register_anew(Registration { actor: actor.downgrade(), number: Some(number) });
        }
        self.owner = Some(actor.downgrade());
    }

    #[inline]
    fn registration(&mut self) -> Option<&mut Registration> {
        self.edges.as_mut()?.registration.as_mut()
    }

    #[inline(never)]
    fn register_anew(&mut self, registration: Registration) {
        let earlier = self.edges().and_then(|edges| edges.registration.replace(registration));
        // One promise may be given to several continuations.
        if let Some(earlier) = earlier.filter(|it| it.number.is_some()) {
            self.listeners.push(|| Listener::new(Interest::Answers, |_| earlier.wake()));
        }
    }

    /// Claims it, so that a cancel finds its call running. False if it is settled.
    #[inline]
    fn resume(&mut self, call: Option<(&Header, u64)>) -> bool {
        self.run_state = RunState::Claimed;
        if let Some(((actor, number), registration)) = call.zip(self.registration())
            && registration.number == Some(number)
            && registration.actor.is(actor)
        {
            registration.number = None;
        }
        self.outcome.is_none()
    }
}
