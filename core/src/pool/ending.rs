//! A pool on the list of live executors: how the runtime's end drains it, and what a dump shows.

use std::sync::Arc;

use super::crew::Crew;
use super::work::{self, Item, Loss};
use super::worker::Worker;
use crate::base::handle::{Handle, Ref};
use crate::error;
use crate::exec::executor::live::{self, Ending, Live, Membership, Report, Rest};

/// The pool keeps this until it has ended, and so keeps itself: one that was released may have
/// delayed tasks and no thread yet.
pub struct Listing {
    crew: Ref<Crew>,
    _membership: Membership,
}

impl Listing {
    pub fn new(crew: &Crew) -> Arc<Self> {
        Arc::<Self>::new_cyclic(|me| Self {
            crew: crew.to_ref(),
            _membership: live::join(me.clone()),
        })
    }
}

impl Live for Listing {
    fn begin_draining(&self, ending: Ending) {
        let mut state = self.crew.lock();
        state.is_started = true;
        state.backlog_end = state.backlog.line().last_sequence();
        state.backlog.advance();
        // Room among the delayed tasks may be far off, and its senders have other work to finish.
        state.backlog.lift_limit(true);
        if ending == Ending::Exit {
            return self.crew.review(state);
        }
        state.sheds_delayed = true;
        let delayed = state.backlog.take_delayed();
        self.crew.review(state);
        let works = delayed.into_iter().filter_map(Item::into_dropped);
        work::discard(works, Loss::Unexpected, &error!(Closed, "the runtime is shutting down"));
    }

    fn rest(&self) -> Option<Rest> {
        let state = self.crew.lock();
        let is_busy = state.running > 0 || state.backlog.has_due();
        (!is_busy).then_some(Rest { stamp: state.changes, blocked: 0 })
    }

    fn is_running_elsewhere(&self) -> bool {
        let state = self.crew.lock();
        state.running > state.watch.blocked + usize::from(Worker::is_in(&self.crew))
    }

    fn close(&self) {
        self.crew.stop(Some(Loss::Unexpected));
    }

    fn describe_busy(&self) -> Option<String> {
        let state = self.crew.lock();
        let pending = state.running + state.backlog.needed_count() + state.backlog.room(false).used;
        match state.backlog.room(true).used {
            0 => (pending > 0).then(|| format!("{} ({pending} pending)", *self.crew)),
            delayed => Some(format!("{} ({pending} pending, {delayed} delayed)", *self.crew)),
        }
    }

    fn report(&self, report: &mut Report) {
        let Some(state) = self.crew.state.lock_briefly() else {
            return report.is_partial = true;
        };
        let [queued, delayed] = [false, true].map(|it| state.backlog.room(it).used);
        let counts = [
            ("threads", state.seats.len()),
            ("running", state.running),
            ("queued", queued),
            ("delayed", delayed),
        ];
        let counts = counts.map(|(what, count)| (what, count as u64));
        report.pools.push((self.crew.options.name.clone(), counts.into()));
    }
}
