//! A call that is suspended on one future, and is to answer another: its *result*.
//!
//! 1. [`Awaiting::suspend`] makes it a reader of the first, which a cancel counts.
//! 2. It then ends the result's step. From here on a cancel settles the result, goes
//!    upstream and wakes the call. One that came earlier has withdrawn it, and takes effect in
//!    [`Suspension::finish`].
//! 3. [`Awaiting::resume`] claims the result again, and runs the next step.
//!
//! The call may be woken from 1 on, and so its owner keeps it from resuming until 2 is done.

use super::cancel::Mode;
use super::listeners::Key;
use super::upstream::Upstream;
use super::{Future, Interest, Outcome, Promise, RunState, State, step};
use crate::base::sync::Ordering;
use crate::base::{Error, Handle, Header, Ref, Result, Weak, error};

/// How a call of an actor is woken. Waking one that has gone on must do nothing.
#[derive(Clone, Copy)]
pub(crate) struct Waker<'a> {
    pub actor: &'a Header,
    pub token: u64,
    pub wake: fn(actor: &Header, token: u64),
}

/// A result's note of its waker. It outlasts one await, so that the next need not count the actor again.
pub(super) struct Registration {
    actor: Weak<Header>,
    token: Option<u64>,
    wake: fn(&Header, u64),
}

impl Registration {
    pub fn wake(self) {
        if let Some((token, actor)) = self.token.and_then(|it| Some((it, self.actor.upgrade()?))) {
            (self.wake)(&actor, token);
        }
    }
}

/// See the module. Dropping it may run host code.
pub(crate) struct Awaiting {
    future: Ref<Future>,
    /// `None` if there is none, or nobody wanted it.
    result: Option<Ref<Future>>,
    key: Option<Key>,
    token: Option<u64>,
}

/// What is left to do for a call that has suspended, once no lock is held.
#[must_use]
#[derive(Default)]
pub(crate) struct Suspension {
    /// Whether either future was settled already, so that nothing will wake the call.
    pub is_over: bool,
    withdrawn: Option<Ref<Future>>,
    link: Option<bool>,
}

impl Suspension {
    /// The result is that of [`Future::link_to`].
    #[inline]
    pub fn finish(self) -> Option<bool> {
        self.withdrawn.inspect(|result| _ = result.give_up(Mode::Withdraw));
        self.link
    }
}

#[cold]
fn cancelled() -> Error {
    error!(Cancelled, "the call's own future was cancelled")
}

impl Awaiting {
    /// It fails if `promise` has been answered or cancelled. Hold no lock.
    #[inline]
    pub fn on(future: &Future, promise: Option<&Promise>) -> Result<Self> {
        let result = promise.and_then(Promise::future);
        let is_wanted = match (&result, promise) {
            (Some(result), _) => !result.is_ready(),
            (None, promise) => promise.is_none_or(Promise::claim),
        };
        if !is_wanted {
            return Err(cancelled());
        }
        Ok(Self { future: future.to_ref(), result, key: None, token: None })
    }

    pub fn future(&self) -> &Future {
        &self.future
    }

    pub fn result(&self) -> Option<&Future> {
        self.result.as_deref()
    }

    /// Has `on_ready` called when the future is ready, and `waker` when the result is. It calls neither.
    #[inline]
    pub fn suspend(
        &mut self,
        on_ready: impl FnOnce(&Outcome) + Send + 'static,
        waker: Option<Waker<'_>>,
    ) -> Suspension {
        let (future, listener) = (&*self.future, Box::new((Interest::Watches, on_ready)));
        let mut state = future.state();
        self.key = state.outcome.is_none().then(|| state.listeners.push(listener));
        if self.result.is_some() {
            // The two locks order this, where `set_needs` takes a fence.
            future.is_needed.store(true, Ordering::Relaxed);
        }
        drop(state);

        let is_over = self.key.is_none();
        let Some(result) = &self.result else {
            return Suspension { is_over, ..Suspension::default() };
        };
        let mut state = result.state();
        let Some(edges) = state.edges() else {
            return Suspension { is_over: true, ..Suspension::default() };
        };
        (edges.upstream, edges.needs_upstream) = (Upstream::Awaited(future.downgrade()), true);
        edges.other_needs.clear();
        result.note_needs();
        state.run_state = RunState::Waiting;
        if let Some(waker) = waker {
            state.register(waker);
            self.token = Some(waker.token);
        }
        let withdrawn = result.count_step(&mut state).then(|| result.clone());
        Suspension { is_over, withdrawn, link: result.link(future, state.is_searched) }
    }

    /// Runs the call's next step. `step` is given the outcome to go on with: `None` if there is none
    /// yet, or unless it `reads`.
    #[inline]
    pub fn resume<T>(self, reads: bool, step: impl FnOnce(Option<Outcome>) -> T) -> T {
        let Self { future, result, key, token } = self;
        key.into_iter().for_each(|key| future.unlisten(key));
        let settled = result.as_deref().filter(|result| !result.state().resume(token));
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
    #[inline]
    fn register(&mut self, Waker { actor, token, wake }: Waker<'_>) {
        if !self.owner.as_ref().is_some_and(|owner| owner.is(actor)) {
            self.owner = Some(actor.downgrade());
        }
        match self.edges.as_mut().map(|edges| &mut edges.registration) {
            Some(Some(it)) if it.token.is_none() && it.actor.is(actor) => it.token = Some(token),
            _ => self.register_anew(Registration {
                actor: actor.downgrade(),
                token: Some(token),
                wake,
            }),
        }
    }

    #[inline(never)]
    fn register_anew(&mut self, registration: Registration) {
        let earlier = self.edges().and_then(|edges| edges.registration.replace(registration));
        // One promise may be given to several continuations.
        if let Some(earlier) = earlier.filter(|it| it.token.is_some()) {
            self.listeners.push(Box::new((Interest::Answers, |_: &Outcome| earlier.wake())));
        }
    }

    /// Claims it, so that a cancel finds its call running. False if it is settled.
    #[inline]
    fn resume(&mut self, token: Option<u64>) -> bool {
        self.run_state = RunState::Claimed;
        if let Some(it) = self.edges.as_mut().and_then(|edges| edges.registration.as_mut()) {
            it.token.take_if(|own| Some(*own) == token);
        }
        self.outcome.is_none()
    }
}
