//! A pool on the list of live executors: how the runtime's end drains it, and what a dump shows.

use std::sync::Arc;

use super::shared::PoolShared;
use super::work::{self, Discard, Item};
use super::worker::Worker;
use crate::base::sync::Ordering;
use crate::base::{Ref, error};
use crate::exec::executor::live::{self, DrainMode, Live, Membership, Quiescence, Report};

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

impl Live for Registration {
    fn begin_draining(&self, mode: DrainMode) {
        let mut state = self.pool.lock();
        state.is_started = true;
        self.pool.backlog_end.store(state.backlog.next_sequence() - 1, Ordering::Relaxed);
        state.backlog.advance();
        // Room among the delayed tasks may be far off, and its senders have other work to finish.
        state.backlog.lift_limit(true);
        if mode == DrainMode::Exit {
            return self.pool.dispatch(state);
        }
        state.refuses_delayed = true;
        let delayed = state.backlog.take_delayed();
        self.pool.dispatch(state);
        let works = delayed.into_iter().filter_map(Item::into_dropped);
        work::discard(works, Discard::Unexpected, &error!(Closed, "the runtime is shutting down"));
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
        let state = self.pool.lock();
        let [queued, delayed] = state.backlog.sizes();
        let pending = state.running + state.backlog.needed_count() + queued;
        match delayed {
            0 => (pending > 0).then(|| format!("{} ({pending} pending)", *self.pool)),
            _ => Some(format!("{} ({pending} pending, {delayed} delayed)", *self.pool)),
        }
    }

    fn report(&self, report: &mut Report) {
        let Some(state) = self.pool.lock_briefly() else {
            return report.is_partial = true;
        };
        let [queued, delayed] = state.backlog.sizes();
        let counts = [state.threads.len(), state.running, queued, delayed].map(|it| it as u64);
        let counts = ["threads", "running", "queued", "delayed"].into_iter().zip(counts);
        report.pools.push((self.pool.options.name.clone(), counts.collect()));
    }
}
