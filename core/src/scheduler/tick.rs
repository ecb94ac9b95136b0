//! What the monitor does for a busy scheduler on each tick.

use std::sync::atomic::Ordering::{Release, SeqCst};
use std::time::Duration;

use super::Scheduler;
use super::idle::WorkerState::{Awake, Stalled};
use super::monitor::TICK;
use super::slot::{self, NEXT_JOB_GRACE, TurnSample, WorkerSlot};
use crate::base::probe::{Activity, Sampler};
use crate::base::{Instant, Phase, RUNTIME, sync, threads};
use crate::scheduler::long_turns;

/// A thread that used less of a tick than this was not computing.
const IDLE_CPU_TIME: Duration = TICK.checked_div(4).unwrap();

impl Scheduler {
    /// Call after making a worker awake.
    pub(super) fn ensure_watched(&self) {
        // Either this load or the one of the idle set in `tick` sees the other's write.
        if !self.is_watched.load(SeqCst)
            && !self.is_watched.swap(true, SeqCst)
            && let Some(me) = self.me.upgrade()
        {
            RUNTIME.monitor.watch(me);
        }
    }

    /// Returns whether it needs another tick.
    pub(super) fn tick(&self) -> bool {
        self.active_slots().for_each(|(index, slot)| self.check_worker(index, slot));
        self.notify_if_queued();
        self.check_exhaustion();
        self.needs_monitor() || {
            self.is_watched.store(false, SeqCst);
            self.needs_monitor() && !self.is_watched.swap(true, SeqCst)
        }
    }

    /// When it needs a tick though no worker is awake, since a stalled one's turn becomes long.
    pub(super) fn next_long_turn(&self) -> Instant {
        let stalled = self.active_slots().filter(|&(index, _)| self.idle.state(index) == Stalled);
        let due = stalled.filter_map(|(_, slot)| Some(slot.sample.lock().long_turn?.1));
        due.min().map_or(Instant::NEVER, |since| since + long_turns::limit())
    }

    fn time_turn(&self, index: usize, slot: &WorkerSlot, sample: &mut TurnSample, beats: u64) {
        let is_same = beats == sample.beats && slot::is_in_turn(beats);
        if !is_same || !matches!(self.idle.state(index), Awake | Stalled) {
            sample.long_turn = None;
            return;
        }
        let known = sample.long_turn.filter(|known| known.0 == beats);
        let (_, since) = sample.long_turn.insert(known.unwrap_or((beats, Instant::now())));
        if (*since + long_turns::limit()).has_passed() {
            *since = Instant::NEVER;
            let (job, name) = (slot.heartbeat.job(), format!("scheduler {:?}", self.options.name));
            // This thread runs no log handler, and every worker may be in such a turn.
            _ = threads::spawn_to_log(move || long_turns::report(Some(job), &name));
        }
    }

    /// Jobs with no worker and a slot free mean that the system refused a thread.
    fn needs_monitor(&self) -> bool {
        self.idle.awake() > 0
            || (self.has_queued() && self.idle.has_vacancy() && !Phase::Exiting.is_reached())
    }

    fn check_worker(&self, index: usize, slot: &WorkerSlot) {
        let (mut sample, beats) = (slot.sample.lock(), slot.heartbeat.beats());
        self.time_turn(index, slot, &mut sample, beats);
        if beats != sample.beats {
            (sample.beats, sample.sampler) = (beats, Sampler::default());
            if self.options.batch_holds_lock {
                sample.since = Instant::now();
            }
            // With a worker to spare, the next job need not wait for a second tick to prove stale.
            if self.idle.awake() < self.options.threads && slot.heartbeat.has_next() {
                sync::pause(NEXT_JOB_GRACE);
                let stale = slot.heartbeat.take_next_if_still(beats);
                stale.into_iter().for_each(|job| self.overdue.push(job));
            }
        } else if !slot::is_in_turn(beats) {
            return;
        } else if self.idle.state(index) != Awake {
            return self.revoke_wrong_guess(index, &mut sample);
        } else {
            // One call has run for a whole tick. What waits behind it must not wait any longer.
            if self.options.batch_holds_lock {
                self.stall_tentatively(index, &mut sample);
            } else if self.is_idle_and_asleep(&mut sample) {
                self.idle.stall(index, || slot.heartbeat.beats() == beats);
            }
            slot.hand_over(&self.overdue);
        }
        // Release pairs with the swap in `start_slice`.
        slot.heartbeat.slice_is_over.store(true, Release);
    }

    fn is_idle_and_asleep(&self, sample: &mut TurnSample) -> bool {
        let (thread, sampler) = (sample.probe.as_slice(), &mut sample.sampler);
        if sampler.usage(thread).is_some_and(|(used, _)| used < IDLE_CPU_TIME) {
            return self.is_asleep(sample);
        }
        sampler.update_guess(thread);
        false
    }

    pub(super) fn is_asleep(&self, TurnSample { probe, sampler, .. }: &mut TurnSample) -> bool {
        sampler.activity(probe.as_slice(), self.idle.awake(), 0) == Activity::Asleep
    }

    /// Counts a worker as awake again if it was only guessed to sleep, and computes. Otherwise each
    /// wrong guess would add a rival for the cores, and make the next more likely.
    fn revoke_wrong_guess(&self, index: usize, TurnSample { probe, sampler, .. }: &mut TurnSample) {
        let is_wrong = !self.options.batch_holds_lock && sampler.update_guess(probe.as_slice());
        if is_wrong && self.idle.unstall(index) {
            sampler.note_wrong_guess();
        }
    }
}
