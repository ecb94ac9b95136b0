//! A pool on the list of live executors: how the runtime's end drains it, and what a dump shows.

use std::sync::Arc;
use std::time::Duration;

use super::rescue::{self, Rescue};
use super::shared::{PoolShared, State};
use super::work::{self, Discard, Item};
use super::worker::Worker;
use crate::base::sync::Ordering;
use crate::base::{Error, Ref, error};
use crate::exec::executor::live::{self, DrainMode, Live, Membership, Quiescence, Report};
use crate::exec::scope::Scope;
use crate::exec::{Future, Sleeper, Subject};

/// A cycle that keeps the pool until it has ended: a released one may have tasks and no thread.
pub struct Registration {
    pool: Ref<PoolShared>,
    _membership: Membership,
}

impl Registration {
    pub fn new(pool: Ref<PoolShared>) -> Arc<Self> {
        Arc::<Self>::new_cyclic(|me| Self { pool, _membership: live::join(me.clone()) })
    }
}

impl PoolShared {
    /// For the close of its scope: it runs the tasks that are due, and drops the delayed ones.
    pub(crate) fn wind_down(&self) {
        self.begin_draining(Some(error!(Closed, "the scope of {self} is closing")));
    }

    /// With a `reason`, the delayed tasks are dropped.
    fn begin_draining(&self, reason: Option<Error>) {
        let mut state = self.lock();
        state.is_started = true;
        self.backlog_end.store(state.backlog.next_sequence() - 1, Ordering::Relaxed);
        state.backlog.advance();
        // Room among the delayed tasks may be far off, and its senders have other work to finish.
        state.backlog.lift_limit(true);
        let Some(reason) = reason else { return self.dispatch(state) };
        state.refuses_delayed = true;
        let delayed = state.backlog.take_delayed();
        self.dispatch(state);
        let works = delayed.into_iter().filter_map(Item::into_dropped);
        work::discard(works, Discard::Unexpected, &reason);
    }

    /// How many tasks have ended or were cancelled, and how many are running or may start.
    pub(crate) fn progress(&self) -> (u64, u64) {
        let state = self.lock();
        (state.finished(), if state.is_started { state.pending() as u64 } else { 0 })
    }

    /// The waits of its tasks that are blocked.
    pub(crate) fn sleepers(&self) -> Vec<Arc<Sleeper>> {
        self.lock().waits().map(|wait| wait.sleeper.clone()).collect()
    }

    /// The same, and whether other tasks are queued behind them. `None` if a task is running, or is going
    /// to be given a thread without a stall.
    pub(crate) fn blocked(&self) -> Option<(Vec<Arc<Sleeper>>, bool)> {
        let state = self.lock();
        let has_queued = state.pending() > state.running;
        let may_grow = state.running < state.settings.max_threads || state.may_start_needed();
        (state.stall.blocked == state.running && !(has_queued && may_grow))
            .then(|| (state.waits().map(|wait| wait.sleeper.clone()).collect(), has_queued))
    }

    /// For one that is [`blocked`](Self::blocked): what it will start once it has stalled for long enough.
    fn coming_rescue(&self) -> Option<Rescue> {
        let state = self.lock();
        let may_grow = state.settings.scale_out != Duration::MAX && state.may_add_extra_thread();
        (may_grow && state.pending() > state.running).then_some(())?;
        let awaited = state.waits().filter_map(|wait| wait.sleeper.awaited()).collect();
        drop(state);
        rescue::find_rescue(self, awaited)
    }

    pub(crate) fn will_scale_out(&self) -> bool {
        self.coming_rescue().is_some()
    }

    /// For a close, which knows that the stall will last. False if it starts no task.
    pub(crate) fn scale_out_now(&self) -> bool {
        let Some(rescue) = self.coming_rescue() else { return false };
        let mut state = self.lock();
        state.rescue(rescue);
        self.dispatch(state);
        true
    }

    /// Whether its `future` needs a free thread.
    pub(crate) fn holds_back(&self, future: &Future) -> bool {
        future.subject() == Subject::Room || self.lock().backlog.find(future).is_some()
    }

    /// The one that it was made in.
    pub(crate) fn scope(&self) -> Option<&Scope> {
        self.scope.as_deref()
    }

    /// For the deadlock check: a future that needs whatever its threads wait for.
    pub(crate) fn threads_node(&self) -> Ref<Future> {
        self.lock().wait_nodes.threads.clone()
    }

    pub(crate) fn describe_busy(&self) -> Option<String> {
        let state = self.lock();
        let (pending, [_, delayed]) = (state.pending(), state.backlog.sizes());
        match delayed {
            0 => (pending > 0).then(|| format!("{self} ({pending} pending)")),
            _ => Some(format!("{self} ({pending} pending, {delayed} delayed)")),
        }
    }
}

impl State {
    /// The tasks that are running, or have no delay.
    fn pending(&self) -> usize {
        self.running + self.backlog.needed_count() + self.backlog.sizes()[0]
    }

    fn finished(&self) -> u64 {
        let unfinished = self.pending() + self.backlog.sizes()[1];
        (self.backlog.next_sequence() - 1).saturating_sub(unfinished as u64)
    }
}

impl Live for Registration {
    fn begin_draining(&self, mode: DrainMode) {
        let reason = || error!(Closed, "the runtime is shutting down");
        self.pool.begin_draining((mode == DrainMode::Shutdown).then(reason));
    }

    fn quiescence(&self) -> Option<Quiescence> {
        let state = self.pool.lock();
        let is_busy = state.running > 0 || state.backlog.has_due();
        (!is_busy).then_some(Quiescence { stamp: state.changes, blocked: 0 })
    }

    fn is_running_elsewhere(&self) -> bool {
        let state = self.pool.lock();
        state.running > state.stall.blocked + usize::from(Worker::is_in(&self.pool))
    }

    fn close(&self) {
        self.pool.begin_stop(Some(Discard::Unexpected));
    }

    fn describe_busy(&self) -> Option<String> {
        self.pool.describe_busy()
    }

    fn report(&self, report: &mut Report) {
        let Some(state) = self.pool.lock_briefly() else {
            return report.is_partial = true;
        };
        let [queued, delayed] = state.backlog.sizes();
        let counts = [state.threads.len(), state.running, queued, delayed].map(|it| it as u64);
        let counts = ["threads", "running", "queued", "delayed"].into_iter().zip(counts);
        let counts = counts.chain([("finished", state.finished())]);
        report.pools.push((self.pool.options.name.clone(), counts.collect()));
    }
}
