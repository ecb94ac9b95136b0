//! Tells a blocked worker from a busy one when batches share a lock, such as Python's GIL.
//!
//! From outside, waiting for that lock looks like any other sleep. So the monitor only suspects a
//! worker whose call is long, and lets a stand-in come. The stand-in has to take the lock itself,
//! and what it sees meanwhile decides.

use std::mem;
use std::time::Duration;

use super::Scheduler;
use super::roster::Duty;
use super::seat::Sighting;
use crate::base::clock::Instant;
use crate::base::probe::ThreadProbe;

/// A lock that came this soon was free, so nobody was waiting for it.
const UNCONTENDED: Duration = Duration::from_millis(1);
/// A call that computes for this long gets a stand-in anyway, in case it spins for another actor.
/// Each stand-in that is already at work makes it four times as long.
const OVERRUN: Duration = Duration::from_millis(100);
/// An acquitted worker that has computed for this long is past retaking the lock, which takes
/// microseconds.
const RESUMED: Duration = Duration::from_micros(200);

pub struct Suspect {
    seat: usize,
    beats: u64,
    turn_began: Instant,
    probe: Option<ThreadProbe>,
    cpu_time: Option<Duration>,
}

impl Scheduler {
    pub(super) fn suspect(&self, seat: usize, sighting: &mut Sighting) {
        let Sighting { beats, probe, since: turn_began, .. } = *sighting;
        let cpu_time = probe.and_then(ThreadProbe::cpu_time);
        // Until an acquitted worker has the lock back, the next stand-in would find it free.
        let used = cpu_time.zip(sighting.cpu_time).map(|(now, then)| now.saturating_sub(then));
        if used.is_some_and(|used| used < RESUMED) && self.is_runnable(sighting) {
            return;
        }
        let mut suspects = self.suspects.lock();
        suspects.retain(|other| other.seat != seat);
        suspects.push(Suspect { seat, beats, turn_began, probe, cpu_time });
        self.roster.stall(seat, || self.seat(seat).pulse.beats() == beats);
    }

    /// The suspects that are not blocked. The caller has just taken the lock, which it asked for
    /// at `asked_at`.
    pub(super) fn take_busy_suspects(&self, asked_at: Instant) -> Vec<Suspect> {
        let mut suspects = mem::take(&mut *self.suspects.lock());
        if suspects.is_empty() {
            return suspects;
        }
        let now = Instant::now();
        let stand_ins = self.roster.count(&[Duty::Stalled]).saturating_sub(1).min(8);
        suspects.retain(|suspect| {
            now.since(asked_at) > UNCONTENDED
                && self.seat(suspect.seat).pulse.beats() == suspect.beats
                && self.roster.duty(suspect.seat) == Duty::Stalled
                // A thread that waits for the lock wakes now and then to ask for it.
                && suspect.probe.and_then(ThreadProbe::cpu_time) != suspect.cpu_time
                && now.since(suspect.turn_began) < OVERRUN * (1 << (2 * stand_ins))
        });
        suspects
    }

    /// Counts a busy suspect as awake again. Drop the lock first: a worker that sleeps until then
    /// would be suspected anew.
    pub(super) fn acquit(&self, suspect: &Suspect) {
        let mut sighting = self.seat(suspect.seat).sighting.lock();
        if sighting.beats == suspect.beats {
            sighting.stillness = None;
            sighting.cpu_time = suspect.probe.and_then(ThreadProbe::cpu_time);
            self.roster.unstall(suspect.seat);
        }
    }
}
