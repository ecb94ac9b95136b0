//! The warning that blocked calls have used up a scheduler's extra threads, once for an episode.

use super::Scheduler;
use super::idle::Exhaustion;
use crate::base::{Phase, threads, warning};
use crate::exec::Job;

impl Scheduler {
    /// For a worker whose wait can have no spare thread.
    #[cold]
    pub(super) fn report_refused_wait(&self, by_system: bool) {
        if !Phase::Exiting.is_reached() {
            self.idle.begin_exhaustion(by_system).inspect(|&it| warning!("{}", self.explain(it)));
        }
    }

    /// For the monitor, which runs no log handler itself.
    pub(super) fn check_exhaustion(&self) {
        if self.options.extra_threads == 0 || Phase::Exiting.is_reached() {
            return;
        }
        let Some(exhaustion) = self.idle.find_exhaustion() else { return };
        let line = self.explain(exhaustion);
        let report = move || warning!("{line}");
        if threads::spawn_to_log(report.clone()).is_err() {
            // A worker logs it, once one is free.
            self.share(&self.overdue, Job::from_fn(report));
        }
    }

    fn explain(&self, Exhaustion { blocked, stalled, is_refused }: Exhaustion) -> String {
        let limit = match is_refused {
            true => "the obtainable threads".into(),
            false => format!("the {} extra threads", self.options.extra_threads),
        };
        format!(
            "blocked calls have used up {limit} of scheduler {:?}: {blocked} in waits, {stalled} in \
             sleeps or reads; until some return, further waits may fail and other actors are held up",
            self.options.name
        )
    }
}
