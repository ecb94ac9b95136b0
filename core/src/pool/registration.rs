//! A pool on the list of live executors: how the runtime's end drains it, and what a dump shows.

use std::sync::Arc;

use super::shared::PoolShared;
use super::work::{self, DiscardCause, Item};
use super::worker::Worker;
use crate::base::handle::{Handle, Ref};
use crate::error;
use crate::exec::executor::live::{self, Ending, Live, Membership, Report, Rest};

/// The pool keeps this until it has ended, and so keeps itself: one that was released may have
/// delayed tasks and no thread yet.
pub struct Registration {
    pool: Ref<PoolShared>,
    _membership: Membership,
}

impl Registration {
    pub fn new(pool: &PoolShared) -> Arc<Self> {
        Arc::<Self>::new_cyclic(|me| Self {
            pool: pool.to_ref(),
            _membership: live::join(me.clone()),
        })
    }
}

impl Live for Registration {
    fn begin_draining(&self, ending: Ending) {
        let mut state = self.pool.lock();
        state.is_started = true;
        state.backlog_end = state.backlog.queue().last_sequence();
        state.backlog.advance();
        // Room among the delayed tasks may be far off, and its senders have other work to finish.
        state.backlog.lift_limit(true);
        if ending == Ending::Exit {
            return self.pool.dispatch(state);
        }
        state.refuses_delayed = true;
        let delayed = state.backlog.take_delayed();
        self.pool.dispatch(state);
        let works = delayed.into_iter().filter_map(Item::into_dropped);
        work::discard(
            works,
            DiscardCause::Unexpected,
            &error!(Closed, "the runtime is shutting down"),
        );
    }

    fn rest(&self) -> Option<Rest> {
        let state = self.pool.lock();
        let is_busy = state.running > 0 || state.backlog.has_due();
        (!is_busy).then_some(Rest { stamp: state.changes, blocked: 0 })
    }

    fn is_running_elsewhere(&self) -> bool {
        let state = self.pool.lock();
        state.running > state.stall.blocked + usize::from(Worker::is_in(&self.pool))
    }

    fn close(&self) {
        self.pool.stop(Some(DiscardCause::Unexpected));
    }

    fn describe_busy(&self) -> Option<String> {
        let state = self.pool.lock();
        let pending =
            state.running + state.backlog.needed_count() + state.backlog.semaphore(false).used;
        match state.backlog.semaphore(true).used {
            0 => (pending > 0).then(|| format!("{} ({pending} pending)", *self.pool)),
            delayed => Some(format!("{} ({pending} pending, {delayed} delayed)", *self.pool)),
        }
    }

    fn report(&self, report: &mut Report) {
        let Some(state) = self.pool.state.lock_briefly() else {
            return report.is_partial = true;
        };
        let [queued, delayed] = [false, true].map(|it| state.backlog.semaphore(it).used);
        let counts = [
            ("threads", state.threads.len()),
            ("running", state.running),
            ("queued", queued),
            ("delayed", delayed),
        ];
        let counts = counts.map(|(what, count)| (what, count as u64));
        report.pools.push((self.pool.options.name.clone(), counts.into()));
    }
}
