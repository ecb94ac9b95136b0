//! What a future waits for, as far as a cancel may follow.

use std::collections::HashSet;
use std::ptr;

use super::cancel::Mode;
use super::{Edges, Future, FutureBody, Outcome, RunState, State};
use crate::base::sync::Ordering;
use crate::base::{Handle, Ref, Result, Weak};

#[derive(Clone, Default)]
pub(super) enum Upstream {
    #[default]
    None,
    /// Its call is suspended on this, or has just resumed from it.
    Awaited(Weak<Future>),
    /// Its running call has asked for this tuple, signal or value.
    Requested(Weak<Future>),
    /// This one's outcome is to be its own.
    Forwarded(Weak<Future>),
    All(Vec<Weak<Future>>),
    Any(Vec<Weak<Future>>),
}

impl Upstream {
    pub fn futures(&self) -> &[Weak<Future>] {
        match self {
            Self::None => &[],
            Self::Awaited(it) | Self::Requested(it) | Self::Forwarded(it) => {
                std::slice::from_ref(it)
            }
            Self::All(inputs) | Self::Any(inputs) => inputs,
        }
    }
}

impl Edges {
    /// Tells a combiner's inputs, or a call's requests, which of them its `outcome` has no use for.
    pub(super) fn pass_over(&self, outcome: Option<&Outcome>) {
        let (unused, winner) = match (&self.upstream, outcome) {
            (Upstream::Any(inputs), Some(Ok(index))) => (inputs, index.as_int().ok()),
            (_, Some(Ok(_))) => return,
            (Upstream::All(inputs) | Upstream::Any(inputs), _) => (inputs, None),
            (_, Some(Err(_))) => (&self.requests, None),
            (_, None) => return,
        };
        let mark = |future: &Weak<Future>, is_passed_over| {
            future.upgrade().inspect(|it| it.set_passed_over(is_passed_over));
        };
        unused.iter().for_each(|future| mark(future, true));
        winner.inspect(|&winner| mark(&unused[winner as usize], false));
    }

    pub(super) fn add_request(&mut self, wait: Weak<Future>) {
        // Those that are gone leave whenever the list would grow.
        if self.requests.len() == self.requests.capacity() {
            self.requests.retain(Weak::is_alive);
            self.requests.reserve(self.requests.len());
        }
        self.requests.push(wait);
    }
}

impl State {
    pub(super) fn upstream(&self) -> &Upstream {
        self.edges.as_ref().map_or(&Upstream::None, |edges| &edges.upstream)
    }

    /// Does nothing once it is settled.
    pub(super) fn set_upstream(&mut self, upstream: Upstream) {
        if let Some(edges) = self.edges() {
            edges.upstream = upstream;
        }
    }
}

impl FutureBody {
    pub(super) fn set_inputs(&self, kind: fn(Vec<Weak<Future>>) -> Upstream, inputs: &[&Future]) {
        self.state.lock().set_upstream(kind(inputs.iter().map(|it| it.downgrade()).collect()));
    }
}

impl Future {
    /// The futures of which any would settle this one, through those that only pass that on. `None` if
    /// it would have to look at more than `limit`.
    pub(crate) fn sources_up_to(&self, mut limit: usize) -> Option<Vec<Ref<Self>>> {
        let (mut found, mut seen, mut sources) = (vec![self.to_ref()], HashSet::new(), Vec::new());
        // They stay on the list, so that no address is reused.
        let mut next = 0;
        while let Some(future) = found.get(next).cloned() {
            next += 1;
            if !seen.insert(ptr::from_ref(&*future)) {
                continue;
            }
            let state = future.state.lock();
            if let upstream @ (Upstream::Any(_) | Upstream::Forwarded(_)) = state.upstream() {
                limit = limit.checked_sub(upstream.futures().len())?;
                found.extend(upstream.futures().iter().filter_map(|it| it.upgrade()));
            } else {
                sources.push(future.clone());
            }
        }
        Some(sources)
    }

    /// Suspends its call on `awaited`. The result is that of [`Future::link_to`].
    ///
    /// The call counts as running until `subscribe` has made it one of that future's readers, which
    /// a cancel counts. By then another thread may have resumed it.
    pub(crate) fn suspend_on(
        &self,
        awaited: &Self,
        subscribe: impl FnOnce() -> Result,
    ) -> Result<Option<bool>> {
        let mut state = self.state.lock();
        state.run_state = RunState::Suspending;
        state.set_upstream(Upstream::Awaited(awaited.downgrade()));
        drop(state);
        let is_searched = self.link_to(awaited);
        let subscribed = subscribe();
        self.end_step(|state| {
            let is_same_wait = state.upstream().futures().first().is_some_and(|it| it.is(awaited));
            let is_current = state.run_state == RunState::Suspending && is_same_wait;
            if is_current {
                state.run_state =
                    if subscribed.is_ok() { RunState::Waiting } else { RunState::Claimed };
            }
            is_current && subscribed.is_ok()
        });
        subscribed.map(|()| is_searched)
    }

    /// For a call that its host suspends, and that is already a reader of `awaited`.
    pub(crate) fn set_suspended_by_host(&self, awaited: &Self) {
        self.end_step(|state| {
            state.set_upstream(Upstream::Awaited(awaited.downgrade()));
            true
        });
    }

    /// `source` has a listener that is to answer this future.
    pub(super) fn set_source(&self, source: &Self) {
        // A coroutine's first step is that of the call which began it, and the later ones are its own.
        let holds_input = self.state.lock().holds_input;
        let is_passed_on = holds_input && {
            let mut state = source.state.lock();
            state.holds_input = true;
            state.outcome.is_none()
        };
        self.end_step(|state| {
            state.holds_input &= !is_passed_on;
            state.run_state = RunState::Waiting;
            state.set_upstream(Upstream::Forwarded(source.downgrade()));
            true
        });
    }

    /// If `suspend` agrees, the step is over, and a withdrawal that came meanwhile takes effect if
    /// it can.
    fn end_step(&self, suspend: impl FnOnce(&mut State) -> bool) {
        let mut state = self.state.lock();
        if state.outcome.is_some() || !suspend(&mut state) {
            return;
        }
        state.has_taken = false;
        // A withdrawn step is not counted, so the calls that it began are still refused meanwhile.
        if !state.is_withdrawn {
            self.steps.fetch_add(1, Ordering::Relaxed);
        } else if !state.edges.as_ref().is_some_and(|edges| edges.is_spared) {
            drop(state);
            self.give_up(Mode::Withdraw);
        }
    }
}
