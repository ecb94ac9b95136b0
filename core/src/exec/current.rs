//! The executor that the calling thread has entered, if any. It takes the place of the defaults: it is
//! the thread's clock, its place to block, and where its actors and continuations go.
//!
//! Only a simulation is entered. What it does differently is in its [`Executor`] methods, and the
//! rest of the runtime asks those without knowing of it.

use std::fmt::Display;
use std::ptr;
use std::time::Duration;

use super::executor::{Executor, ExecutorHandle};
use crate::base::context::{self, context};
use crate::base::runtime::Observer;
use crate::base::{Handle, Header, Instant, Ref, Result};

/// A virtual clock starts here, since an alarm cannot be set for zero.
pub(crate) const EPOCH: Duration = Duration::from_secs(1);

fn typed(entered: &Option<Ref<Header>>) -> Option<&ExecutorHandle> {
    entered.as_ref()?.downcast()
}

/// The calling thread stays in it until it ends.
pub(crate) fn enter(executor: Option<Ref<ExecutorHandle>>) {
    context().clean_up_at_exit();
    context().entered.borrow_mut().push(executor.map(Ref::upcast));
}

/// Runs `action` in `executor` or, with none, outside any.
pub(crate) fn within<T>(executor: Option<Ref<ExecutorHandle>>, action: impl FnOnce() -> T) -> T {
    let identity = executor.as_deref().map(ptr::from_ref);
    enter(executor);
    scopeguard::defer! {
        let mut entered = context().entered.borrow_mut();
        let at = entered.iter().rposition(|it| typed(it).map(ptr::from_ref) == identity);
        let left = at.map(|at| entered.remove(at));
        drop((entered, left));
        leave_ended();
    }
    action()
}

/// The same, even if the calling thread is one of another executor's own.
pub(crate) fn as_driver_of(executor: Option<Ref<ExecutorHandle>>, action: impl FnOnce()) {
    let _driver = context::replace_for_now(&context().is_simulation_thread, false);
    within(executor, action);
}

/// The list is freed whenever it is empty.
fn leave_ended() {
    let mut entered = context().entered.take();
    entered.retain(|it| typed(it).and_then(|it| it.sim_hooks()).is_none_or(|it| !it.has_ended()));
    if !entered.is_empty() {
        context().entered.replace(entered);
    }
}

/// False while no thread has entered any, which costs one load.
#[inline]
pub(crate) fn may_be_entered() -> bool {
    Observer::Simulation.is_present()
}

/// See the module.
#[inline]
pub fn executor() -> Option<Ref<ExecutorHandle>> {
    #[cold]
    fn find() -> Option<Ref<ExecutorHandle>> {
        leave_ended();
        context().entered.borrow().last().and_then(typed).map(Handle::to_ref)
    }

    may_be_entered().then(find)?
}

/// Whether the calling thread is one that the executor has started.
pub(crate) fn is_own_thread() -> bool {
    may_be_entered() && context().is_simulation_thread.get()
}

/// Whether the calling thread has entered one, and is free to wait in another.
#[inline]
pub(crate) fn may_switch() -> bool {
    executor().is_some() && !is_own_thread()
}

/// Whether the calling thread has entered the simulation of `executor`, even if another is in force.
pub(crate) fn has_entered(executor: &dyn Executor) -> bool {
    let entered = context().entered.borrow();
    let mut simulations = entered.iter().filter_map(|it| typed(it)?.sim_hooks());
    executor.sim_hooks().is_some_and(|own| simulations.any(|it| ptr::addr_eq(it, own)))
}

pub(crate) fn shares_clock_with(other: &dyn Executor) -> bool {
    if other.is_deterministic() { has_entered(other) } else { !is_deterministic() }
}

/// See [`Executor::is_deterministic`].
pub(crate) fn is_deterministic() -> bool {
    executor().is_some_and(|executor| executor.is_deterministic())
}

/// See [`Executor::is_discarding`].
pub(crate) fn is_discarding() -> bool {
    executor().is_some_and(|executor| executor.is_discarding())
}

/// See [`Executor::admit`].
#[inline]
pub(crate) fn admit(what: impl Display) -> Result {
    executor().map_or(Ok(()), |executor| executor.admit(&what))
}

/// The time by which the calling thread's waits end.
pub(crate) fn now() -> Instant {
    executor().map_or_else(Instant::now, |executor| executor.now())
}

/// `Duration::MAX` stands for never.
pub(crate) fn time_until(deadline: Instant) -> Duration {
    if deadline == Instant::NEVER { Duration::MAX } else { deadline.since(now()) }
}

/// Since the start of the calling thread's clock.
pub fn time() -> Duration {
    let start = executor().map_or(Instant::default(), |_| Instant::default() + EPOCH);
    now().since(start)
}
