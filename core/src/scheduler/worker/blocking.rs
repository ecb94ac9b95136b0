//! How a worker hands its jobs to a spare thread while a call waits, and resumes.

use super::Worker;
use crate::base::{Result, error};
use crate::exec::wait::ThreadOwner;
use crate::scheduler::Scheduler;
use crate::scheduler::idle::WorkerState;

impl ThreadOwner for Worker<'_> {
    fn before_blocking(&self) -> Result {
        if !self.is_running.get() {
            return Err(error!(Deadlock, "an executor's hook may not wait"));
        }
        let Scheduler { idle, options, .. } = self.scheduler;
        // A dedicated thread needs no spare: its actors simply wait with it.
        let limit = if options.is_dedicated { 1 } else { options.extra_threads };
        if !idle.block(self.index, limit) {
            self.scheduler.report_refused_wait(false);
            let name = &options.name;
            return Err(error!(
                Exhausted,
                "cannot wait: all {limit} extra threads of scheduler {name:?} are in use"
            ));
        }
        self.stop_running();
        self.slot.hand_over(&self.scheduler.overdue);
        self.scheduler.notify_if_queued();
        if let Err(error) = self.scheduler.ensure_workers(1) {
            self.resume();
            self.scheduler.report_refused_wait(true);
            return Err(error);
        }
        self.hooks.call(|it| it.block_begin);
        Ok(())
    }

    fn after_blocking(&self) {
        self.resume();
        self.hooks.call(|it| it.block_end);
    }
}

impl Worker<'_> {
    fn resume(&self) {
        // A wait is no part of a long turn.
        self.slot.sample.lock().long_turn = None;
        self.scheduler.idle.set(self.index, WorkerState::Awake);
        // A halt must not end the batch: `block_begin` has let go of whatever that held.
        let is_in_batch = self.halt_if_exiting(self.is_in_batch.replace(false));
        self.is_in_batch.set(is_in_batch);
        self.scheduler.ensure_watched();
        self.is_running.set(true);
    }
}
