//! What the monitor does for a busy scheduler on each tick.

use std::sync::atomic::Ordering::Release;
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

/// The longest between two looks at a scheduler that is only [checked](super::watch).
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

impl Scheduler {
    /// Call after making a worker awake, and when one puts a job where only it will look.
    #[inline]
    pub(super) fn ensure_watched(&self) {
        #[cold]
        fn watch(scheduler: &Scheduler) {
            if let Some(me) = scheduler.me.upgrade().filter(|it| it.watch.begin_ticks()) {
                RUNTIME.monitor.watch(me);
            }
        }

        if !self.watch.is_ticked() {
            watch(self);
        }
    }

    /// Returns whether it needs another tick.
    pub(super) fn tick(&self) -> bool {
        let mut with_next = Vec::new();
        for (index, slot) in self.active_slots() {
            with_next.extend(self.check_worker(index, slot).map(|beats| (slot, beats)));
        }
        // With a worker to spare, a next job need not wait for a second tick to prove stale.
        if !with_next.is_empty() && self.idle.awake() < self.options.threads {
            sync::pause(NEXT_JOB_GRACE);
            let stale =
                with_next.iter().filter_map(|(it, at)| it.heartbeat.take_next_if_still(*at));
            stale.for_each(|job| self.overdue.push(job));
        }
        self.notify_if_queued();
        self.check_exhaustion();
        self.watch.go_on_if(&self.idle, || self.needs_monitor())
    }

    /// When it needs a tick though none has been asked for, since a turn may have become long.
    pub(super) fn next_check(&self) -> Instant {
        let stalled = self.active_slots().filter(|&(index, _)| self.idle.state(index) == Stalled);
        let since = stalled.filter_map(|(_, slot)| slot.sample.lock().long_turn);
        let routine = self
            .watch
            .is_checked()
            .then(|| Instant::after((long_turns::limit() / 16).clamp(TICK, CHECK_INTERVAL)));
        since.map(|it| it + long_turns::limit()).chain(routine).min().unwrap_or(Instant::NEVER)
    }

    fn time_turn(&self, index: usize, slot: &WorkerSlot, sample: &mut TurnSample, beats: u64) {
        let is_same = beats == sample.beats && slot::is_in_turn(beats);
        if !is_same || !matches!(self.idle.state(index), Awake | Stalled) {
            sample.long_turn = None;
            return;
        }
        let since = sample.long_turn.get_or_insert_with(Instant::now);
        if (*since + long_turns::limit()).has_passed() {
            *since = Instant::NEVER;
            let (job, name) = (slot.heartbeat.job(), format!("scheduler {:?}", self.options.name));
            // This thread runs no log handler, and every worker may be in such a turn.
            _ = threads::spawn_to_log(move || long_turns::report(Some(job), &name));
        }
    }

    /// Jobs with no worker and a slot free mean that the system refused a thread. A next job with no
    /// worker awake was put there just as its worker was stalled.
    fn needs_monitor(&self) -> bool {
        self.idle.awake() > 0
            || self.active_slots().any(|(_, slot)| slot.heartbeat.has_next())
            || (self.has_queued() && self.idle.has_vacancy() && !Phase::Exiting.is_reached())
    }

    /// Gives the beats of a worker that has moved on since the last tick, and has a next job.
    fn check_worker(&self, index: usize, slot: &WorkerSlot) -> Option<u64> {
        let (mut sample, beats) = (slot.sample.lock(), slot.heartbeat.beats());
        self.time_turn(index, slot, &mut sample, beats);
        let has_moved_on = beats != sample.beats;
        if has_moved_on {
            (sample.beats, sample.sampler) = (beats, Sampler::default());
            if self.options.batch_holds_lock {
                sample.since = Instant::now();
            }
        } else if !slot::is_in_turn(beats) {
            return None;
        } else if self.idle.state(index) != Awake {
            self.revoke_wrong_guess(index, &mut sample);
            slot.hand_over(&self.overdue);
            return None;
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
        (has_moved_on && slot.heartbeat.has_next()).then_some(beats)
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
