//! The running step of a call that has a future: its code from one suspension to the next.
//!
//! A step and a cancel that reaches it agree under the future's lock. If the step takes a tuple, a
//! signal or a received value first, the cancel fails. If the cancel is first, the step is refused.
//!
//! What it has taken may be meant for the call's answer, so cancels go on failing while the call waits
//! for other things. That ends when it puts a tuple or asks for more, as a worker does between two jobs.
//!
//! A cancel finds the calls that a step begins only once the step has suspended on them. So until it
//! ends, what they take counts as taken by the step too, and they are refused if it is.

use std::cell::OnceCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::cancel::cancelled;
use super::upstream::Upstream;
use super::{Future, Promise, State};
use crate::base::context::{Exchange, Slot, context, slot};
use crate::base::sync::Ordering;
use crate::base::{Handle, Ref, Result, Weak};
use crate::exec::call::running_actor;

pub(crate) struct Step<'a> {
    future: &'a Future,
    /// Its address, or zero. Another actor's turn may run inside the step, and is no part of it.
    actor: usize,
    /// Its host runs it unclaimed, so a cancel settles the future without the call knowing yet.
    is_unclaimed: bool,
    /// They are kept until it ends, since a space's lock may be held meanwhile.
    ancestors: OnceCell<Box<Ancestors>>,
}

/// The steps that were running when a step's future was made. Each is a future and how many of its
/// steps had ended.
#[derive(Default)]
struct Ancestors {
    parent: Option<(Ref<Future>, u16)>,
    /// The nearest first.
    grandparents: Vec<(Ref<Future>, u16)>,
    /// Those of both that are still running, for the futures that the step makes.
    running: OnceCell<Option<Lineage>>,
}

/// Steps that led to a future, beyond the one that made it.
pub(super) type Lineage = Arc<[(Weak<Future>, u16)]>;

/// So that a deep recursion of blocking calls costs no more for each than a shallow one.
const MAX_ANCESTORS: usize = 16;

impl Step<'_> {
    #[inline(always)]
    fn with_current<T>(action: impl FnOnce(&Step<'_>) -> T) -> Option<T> {
        context().step.with(|step| {
            let step = step?;
            // After a fork it is still set, but the future is the parent's.
            let is_ours = step.actor == running_actor() && step.future.header().is::<Future>();
            // A claimed call whose future is settled has been told so, and is cleaning up.
            (is_ours && (step.is_unclaimed || !step.future.is_ready())).then(|| action(step))
        })
    }

    fn ancestors(&self) -> &Ancestors {
        self.ancestors.get_or_init(|| {
            let future = self.future;
            let listed = || future.state().edges.as_ref()?.grandparents.clone();
            let listed = future.has_grandparents.then(listed).flatten();
            let alive = |(it, steps): &(Weak<Future>, u16)| Some((it.upgrade()?, *steps));
            Box::new(Ancestors {
                parent: (future.parent.as_ref().and_then(Weak::upgrade))
                    .map(|parent| (parent, future.parent_steps)),
                grandparents: listed.map_or(Vec::new(), |it| it.iter().filter_map(alive).collect()),
                running: OnceCell::new(),
            })
        })
    }

    /// `None` if none of its ancestors is running any more.
    #[inline(never)]
    fn lineage(&self) -> Option<Lineage> {
        let future = self.future;
        // Nearly always its one ancestor has suspended since, or is gone.
        if !future.has_grandparents && self.ancestors.get().is_none() {
            let parent = future.parent.as_ref().and_then(Weak::upgrade);
            let has_moved_on =
                |it: &Ref<Future>| it.steps.load(Ordering::Relaxed) != future.parent_steps;
            let kept = parent
                .and_then(|it| if has_moved_on(&it) { it.release_if_shared() } else { Some(it) });
            let Some(parent) = kept else {
                future.is_orphaned.store(true, Ordering::Relaxed);
                return None;
            };
            let parent = Some((parent, future.parent_steps));
            self.ancestors.get_or_init(|| Box::new(Ancestors { parent, ..Ancestors::default() }));
        }
        let ancestors = self.ancestors();
        let list = || {
            // The count alone tells of most, and needs no lock.
            let running = (ancestors.iter())
                .filter(|(it, steps)| it.steps.load(Ordering::Relaxed) == *steps)
                .filter(|(it, steps)| it.is_in_step(*steps, &it.state()));
            let running: Vec<_> =
                running.take(MAX_ANCESTORS).map(|(it, steps)| (it.downgrade(), *steps)).collect();
            self.future.is_orphaned.store(running.is_empty(), Ordering::Relaxed);
            (!running.is_empty()).then(|| running.into())
        };
        ancestors.running.get_or_init(list).clone()
    }
}

impl Ancestors {
    fn iter(&self) -> impl DoubleEndedIterator<Item = &(Ref<Future>, u16)> {
        self.parent.iter().chain(&self.grandparents)
    }
}

impl Future {
    /// Whether the step after that many others still counts for the calls that it began.
    fn is_in_step(&self, steps: u16, state: &State) -> bool {
        self.steps.load(Ordering::Relaxed) == steps
            && (state.outcome.is_none() || state.is_cancelled())
    }
}

/// The step that a future was made in. Its fields become the future's own.
#[derive(Default)]
pub(super) struct Origin {
    pub parent: Option<Weak<Future>>,
    pub parent_steps: u16,
    pub has_grandparents: bool,
}

/// For a future that is being made.
#[inline(always)]
pub(super) fn origin() -> (Origin, Option<Lineage>) {
    let of_step = |step @ &Step { future, .. }: &Step<'_>| {
        let may_have_more = future.parent.is_some() && !future.is_orphaned.load(Ordering::Relaxed);
        let lineage = may_have_more.then(|| step.lineage()).flatten();
        let origin = Origin {
            parent: Some(future.downgrade()),
            parent_steps: future.steps.load(Ordering::Relaxed),
            has_grandparents: lineage.is_some(),
        };
        (origin, lineage)
    };
    Step::with_current(of_step).unwrap_or_default()
}

/// Calls `action` with the future of the running step, if there is one.
#[inline]
pub(super) fn with_future<T>(action: impl FnOnce(&Future) -> T) -> Option<T> {
    Step::with_current(|step| action(step.future))
}

impl Slot for slot::Step {
    type Value<'a> = Step<'a>;
}

#[inline(always)]
fn enter<T>(future: Option<&Future>, is_unclaimed: bool, action: impl FnOnce() -> T) -> T {
    let ancestors = OnceCell::new();
    let step =
        future.map(|future| Step { future, actor: running_actor(), is_unclaimed, ancestors });
    // By hand, since a call for the drop would cost more than the rest.
    let step = scopeguard::guard(ManuallyDrop::new(step), |mut step| {
        if let Some(ancestors) = step.as_mut().and_then(|step| step.ancestors.take()) {
            drop(ancestors);
        }
    });
    context().step.set(step.as_ref(), action)
}

/// Runs `action` as a step of the call that is to answer `future`, or of none.
#[inline(always)]
pub(crate) fn run<T>(future: Option<&Future>, action: impl FnOnce() -> T) -> T {
    enter(future, false, action)
}

/// For a host that suspends its calls by its own means, and has not told this one of a cancel.
pub fn run_for_host(promise: &Promise, action: impl FnOnce()) {
    enter(Some(&promise.future().unwrap_or_else(|| promise.placeholder())), true, action);
}

impl State {
    /// One that holds something may need more to finish with it.
    fn refuses(&self) -> bool {
        (self.is_withdrawn || self.is_cancelled()) && !self.has_taken
    }
}

/// Calls `note` with the state of the running step's future, if there is one and it may take.
#[inline]
fn admit(is_taking: bool, note: impl FnOnce(&mut State)) -> Result {
    let admit = |step: &Step<'_>| {
        // The outermost first, so that none is marked for a take that one outside it refuses.
        let is_refused_outside = step.ancestors().iter().rev().any(|(future, steps)| {
            let mut state = future.state();
            let is_running = future.is_in_step(*steps, &state);
            let refuses = is_running && state.refuses();
            state.has_taken |= is_running && is_taking && !refuses;
            refuses
        });
        let mut state = step.future.state();
        state.is_withdrawn |= is_refused_outside;
        if state.refuses() {
            return Err(cancelled());
        } else if state.outcome.is_none() {
            note(&mut state);
        }
        Ok(())
    };
    Step::with_current(admit).unwrap_or(Ok(()))
}

impl Step<'_> {
    /// A host's step outside the actor is that of a task on the side, whose later waits are unknown.
    fn can_hold(&self) -> bool {
        !self.is_unclaimed || self.actor != 0
    }
}

/// Call before the running code is given something that is used up. It runs no host code.
#[inline]
pub(crate) fn take() -> Result {
    let holds_input = Step::with_current(|it| it.can_hold()) == Some(true);
    admit(true, |state| {
        state.has_taken = true;
        state.holds_input |= holds_input;
    })?;
    count_take();
    Ok(())
}

fn count_take() {
    context().takings.update(|count| count.wrapping_add(1));
    context().latest_exchange.set(Exchange::Take(running_actor()));
}

/// Like [`take`], for what another call has taken. That cannot go back, and so is never refused: a call
/// that is withdrawn holds it too, though it may take no more.
pub(super) fn inherit() {
    if take().is_err() {
        Step::with_current(|step| step.future.state().holds_input |= step.can_hold());
        count_take();
    }
}

/// Like [`take`], for a `wait` that has yet to be served. A cancel can end the step's first such.
pub(super) fn request(wait: Weak<Future>) -> Result {
    admit(false, |state| {
        state.holds_input = false;
        match state.upstream() {
            Upstream::Requested(earlier) if earlier.is_alive() => state.has_taken = true,
            _ => state.set_upstream(Upstream::Requested(wait.clone())),
        }
        if let Some(edges) = state.edges() {
            edges.add_request(wait);
        }
    })?;
    context().latest_exchange.set(Exchange::Request);
    Ok(())
}

/// Call when the running code learns that its put is in, by which it has passed on what it took.
#[inline]
pub(crate) fn note_put() {
    Step::with_current(|step| step.future.state().holds_input = false);
    context().latest_exchange.set(Exchange::Put);
}
