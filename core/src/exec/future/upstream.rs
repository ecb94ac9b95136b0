//! What a future waits for, as far as a cancel may follow.

use std::collections::HashSet;
use std::mem::{self, ManuallyDrop};
use std::ptr;

use super::cancel::Mode;
use super::{Edges, Future, FutureBody, Outcome, RunState, State};
use crate::base::sync::{Locked, Ordering};
use crate::base::{Handle, Ref, Weak};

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
    /// The same, unless a deadline comes first. A cancel treats it as it does an awaited one.
    Timed(Weak<Future>),
    All(Vec<Weak<Future>>),
    Any(Vec<Weak<Future>>),
}

impl Upstream {
    pub fn futures(&self) -> &[Weak<Future>] {
        match self {
            Self::None => &[],
            Self::Awaited(it) | Self::Requested(it) | Self::Forwarded(it) | Self::Timed(it) => {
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
            (_, Some(Err(_))) => match self.rare.peek() {
                Some(rare) => (&rare.requests, None),
                None => return,
            },
            (_, None) => return,
        };
        let mark = |future: &Weak<Future>, is_passed_over| {
            future.upgrade().inspect(|it| it.set_passed_over(is_passed_over));
        };
        unused.iter().for_each(|future| mark(future, true));
        winner.inspect(|&winner| mark(&unused[winner as usize], false));
    }

    pub(super) fn add_request(&mut self, wait: Weak<Future>) {
        let requests = &mut self.rare.get().requests;
        // Those that are gone leave whenever the list would grow.
        if requests.len() == requests.capacity() {
            requests.retain(Weak::is_alive);
            requests.reserve(requests.len());
        }
        requests.push(wait);
    }
}

impl State {
    pub(super) fn upstream(&self) -> &Upstream {
        self.edges.as_ref().map_or(&Upstream::None, |edges| &edges.upstream)
    }

    /// Does nothing once it is settled.
    pub(super) fn set_upstream(&mut self, upstream: Upstream) {
        if let Some(edges) = self.edges() {
            let earlier = mem::replace(&mut edges.upstream, upstream);
            if mem::take(&mut edges.needs_upstream) {
                // An await is over by now, but the source of its answer is still needed.
                let source = if let Upstream::Forwarded(it) = earlier { Some(it) } else { None };
                edges.set_other_needs(Vec::from_iter(source));
            }
        }
    }
}

impl FutureBody {
    pub(super) fn set_inputs(&self, kind: fn(Vec<Weak<Future>>) -> Upstream, inputs: &[&Future]) {
        self.state().set_upstream(kind(inputs.iter().map(|it| it.downgrade()).collect()));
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
            let state = future.state();
            if let upstream @ (Upstream::Any(_) | Upstream::Forwarded(_) | Upstream::Timed(_)) =
                state.upstream()
            {
                limit = limit.checked_sub(upstream.futures().len())?;
                found.extend(upstream.futures().iter().filter_map(|it| it.upgrade()));
            } else {
                sources.push(future.clone());
            }
        }
        Some(sources)
    }

    /// For a call that its host suspends, and that is already a reader of `awaited`.
    pub(crate) fn set_suspended_by_host(&self, awaited: &Self) {
        let mut state = self.state();
        state.set_upstream(Upstream::Awaited(awaited.downgrade()));
        self.end_step(state);
    }

    /// `source` has a listener that is to answer this future, and is marked as needed. The result is
    /// that of [`Future::link_to`].
    pub(super) fn set_source(&self, source: &Self) -> Option<bool> {
        let mut state = self.state();
        // What its call holds may be meant for that answer.
        if state.holds_input {
            drop(state);
            let mut later = source.state();
            later.holds_input = true;
            let is_passed_on = later.outcome.is_none();
            drop(later);
            state = self.state();
            state.holds_input &= !is_passed_on;
        }
        let edges = state.edges()?;
        (edges.upstream, edges.needs_upstream) = (Upstream::Forwarded(source.downgrade()), true);
        self.note_needs();
        (state.owner, state.run_state) = (None, RunState::Waiting);
        let link = self.link(source, state.is_searched);
        self.end_step(state);
        link
    }

    /// A withdrawal that came during the step takes effect now, if it can.
    fn end_step(&self, mut state: Locked<'_, ManuallyDrop<State>>) {
        if state.outcome.is_none() && self.count_step(&mut state) {
            drop(state);
            self.follow_up_step();
        }
    }

    /// Goes on with the withdrawal, or the deadlines, that its call was in the way of.
    #[cold]
    pub(super) fn follow_up_step(&self) {
        let mut state = self.state();
        let is_withdrawn = state.is_withdrawn;
        let Some(edges) = state.edges() else { return };
        let (is_spared, overdue) = (edges.is_spared, edges.take_overdue());
        drop(state);
        // A withdrawal would not wait for what lies behind a combiner, as a deadline must.
        if overdue.try_again_after_step(self) && is_withdrawn && !is_spared {
            self.give_up(Mode::Withdraw);
        }
    }

    /// For the end of a step. True if the caller is to follow it up, once it holds no lock.
    #[inline]
    pub(super) fn count_step(&self, state: &mut State) -> bool {
        state.has_taken = false;
        // A withdrawn step is not counted, so the calls that it began are still refused meanwhile.
        if !state.is_withdrawn {
            self.steps.store(self.steps.load(Ordering::Relaxed).wrapping_add(1), Ordering::Relaxed);
        }
        state.is_withdrawn || state.edges.as_ref().is_some_and(|edges| edges.has_overdue())
    }
}
