//! What the monitor does for a busy scheduler on each tick.

use std::sync::atomic::Ordering::{Release, SeqCst};
use std::time::Duration;

use super::Scheduler;
use super::monitor::TICK;
use super::roster::Duty;
use super::seat::{self, NEXT_JOB_GRACE, Seat, Sighting};
use crate::base::clock::Instant;
use crate::base::probe::ThreadProbe;
use crate::base::runtime::{Phase, RUNTIME};
use crate::base::{sync, threads};
use crate::scheduler::long_turns;

/// A thread that used less of a tick than this was not computing.
const IDLE_CPU_TIME: Duration = TICK.checked_div(4).unwrap();

impl Scheduler {
    /// Call after making a worker awake.
    pub(super) fn be_watched(&self) {
        // Either this load or the one of the roster in `keeps_monitor` sees the other's write.
        if !self.is_watched.load(SeqCst)
            && !self.is_watched.swap(true, SeqCst)
            && let Some(me) = self.me.upgrade()
        {
            RUNTIME.monitor.watch(me);
        }
    }

    /// Returns whether it needs another tick.
    pub(super) fn tick(&self) -> bool {
        for (index, seat) in self.active_seats() {
            self.time_turn(index, seat);
            self.look_at(index, seat);
        }
        self.notify_if_queued();
        self.look_for_shortage();
        self.needs_monitor() || self.keeps_monitor()
    }

    /// When it needs a tick though no worker is awake, since a stalled one's turn becomes long.
    pub(super) fn next_long_turn(&self) -> Instant {
        let stalled =
            self.active_seats().filter(|&(index, _)| self.roster.duty(index) == Duty::Stalled);
        let due = stalled.filter_map(|(_, seat)| Some(seat.sighting.lock().long_turn?.1));
        due.min().map_or(Instant::NEVER, |since| since + long_turns::limit())
    }

    fn time_turn(&self, index: usize, seat: &Seat) {
        let (mut sighting, beats) = (seat.sighting.lock(), seat.pulse.beats());
        let is_same = beats == sighting.beats && seat::is_in_turn(beats);
        if !is_same || !matches!(self.roster.duty(index), Duty::Awake | Duty::Stalled) {
            sighting.long_turn = None;
            return;
        }
        let known = sighting.long_turn.filter(|known| known.0 == beats);
        let (_, since) = sighting.long_turn.insert(known.unwrap_or((beats, Instant::now())));
        if (*since + long_turns::limit()).has_passed() {
            *since = Instant::NEVER;
            let (job, name) = (seat.pulse.job(), format!("scheduler {:?}", self.options.name));
            // This thread runs no log handler, and every worker may be in such a turn.
            _ = threads::spawn_for_host("actorrt-report".into(), move || {
                long_turns::report(Some(job), &name);
            });
        }
    }

    /// Jobs with no worker and a seat free mean that the system refused a thread.
    fn needs_monitor(&self) -> bool {
        self.roster.awake() > 0
            || (self.has_queued() && self.roster.has_vacancy() && !Phase::Exiting.is_reached())
    }

    fn keeps_monitor(&self) -> bool {
        self.is_watched.store(false, SeqCst);
        self.needs_monitor() && !self.is_watched.swap(true, SeqCst)
    }

    fn look_at(&self, index: usize, seat: &Seat) {
        let mut sighting = seat.sighting.lock();
        let beats = seat.pulse.beats();
        if beats != sighting.beats {
            (sighting.beats, sighting.cpu_time, sighting.stillness) = (beats, None, None);
            if self.options.batch_holds_lock {
                sighting.since = Instant::now();
            }
            // With a worker to spare, the next job need not wait for a second tick to prove stale.
            if self.roster.awake() < self.options.threads && seat.pulse.has_next() {
                sync::pause(NEXT_JOB_GRACE);
                seat.pulse
                    .take_next_if_still(beats)
                    .into_iter()
                    .for_each(|it| self.overdue.push(it));
            }
        } else if !seat::is_in_turn(beats) {
            return;
        } else if self.roster.duty(index) != Duty::Awake {
            return self.review_guess(index, &mut sighting);
        } else {
            // One call has run for a whole tick. What waits behind it must not wait any longer.
            if self.options.batch_holds_lock {
                self.suspect(index, &mut sighting);
            } else if self.is_asleep_in_kernel(&mut sighting) {
                self.roster.stall(index, || seat.pulse.beats() == beats);
            }
            seat.hand_over(&self.overdue);
        }
        seat.pulse.slice_is_over.store(true, Release);
    }

    /// The CPU clock tells idle from busy, and the kernel's state tells asleep from preempted.
    fn is_asleep_in_kernel(&self, sighting: &mut Sighting) -> bool {
        let now = sighting.probe.and_then(ThreadProbe::cpu_time);
        let before = std::mem::replace(&mut sighting.cpu_time, now);
        let is_idle =
            now.zip(before).is_some_and(|(now, before)| now.saturating_sub(before) < IDLE_CPU_TIME);
        if !is_idle && let Some((stillness, now)) = sighting.stillness.as_mut().zip(now) {
            stillness.look(now);
        }
        is_idle && !self.is_runnable(sighting)
    }

    /// Asks the kernel, or else guesses from the looks of this turn.
    pub(super) fn is_runnable(&self, sighting: &mut Sighting) -> bool {
        let Some(probe) = sighting.probe else { return false };
        if let Some(is_runnable) = probe.is_runnable() {
            sighting.stillness = None;
            return is_runnable;
        }
        let stillness = sighting.stillness.get_or_insert_default();
        stillness.look(probe.cpu_time().unwrap_or_default());
        !stillness.is_asleep(self.roster.awake())
    }

    /// Counts a worker as awake again if it was only guessed to sleep, and computes. Otherwise each
    /// wrong guess would add a rival for the cores, and make the next more likely.
    fn review_guess(&self, index: usize, sighting: &mut Sighting) {
        if let Some(stillness) = &mut sighting.stillness
            && !self.options.batch_holds_lock
            && let Some(cpu_time) = sighting.probe.and_then(ThreadProbe::cpu_time)
            && !stillness.look(cpu_time)
            && self.roster.unstall(index)
        {
            stillness.note_mistake();
        }
    }
}
