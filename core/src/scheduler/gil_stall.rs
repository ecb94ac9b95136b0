//! Tells a blocked worker from a busy one when batches share a lock, such as Python's GIL.
//!
//! From outside, waiting for that lock looks like any other sleep. So the monitor stalls a worker
//! in a long call only tentatively. The spare thread that comes has to take the lock itself, and
//! what it sees meanwhile decides.

use std::mem;
use std::time::Duration;

use super::Scheduler;
use super::idle::WorkerState;
use super::slot::TurnSample;
use crate::base::Instant;
use crate::base::probe::{Sample, Sampler, ThreadProbe};

/// A lock that came this soon was free, so nobody was waiting for it.
const UNCONTENDED: Duration = Duration::from_millis(1);
/// A call that computes for this long gets a spare thread anyway, in case it spins for another
/// actor. Each spare that is already at work makes it four times as long.
const OVERRUN: Duration = Duration::from_millis(100);
/// After a false stall, a worker that has computed for this long has retaken the lock.
const RESUMED: Duration = Duration::from_micros(200);

pub struct TentativeStall {
    index: usize,
    beats: u64,
    turn_began: Instant,
    probe: Option<ThreadProbe>,
    cpu_time: Option<Duration>,
}

impl Scheduler {
    pub(super) fn stall_tentatively(&self, index: usize, sample: &mut TurnSample) {
        let TurnSample { beats, probe, since: turn_began, .. } = *sample;
        let now = Sample::of(probe.as_slice());
        // Until a falsely stalled worker has the lock back, the next spare would find it free.
        let used = now.zip(sample.sampler.baseline).map(|(now, then)| now.since(then).0);
        if used.is_some_and(|used| used < RESUMED) && !self.is_asleep(sample) {
            return;
        }
        let (mut stalls, cpu_time) = (self.tentative_stalls.lock(), now.map(|it| it.cpu_time));
        stalls.retain(|other| other.index != index);
        stalls.push(TentativeStall { index, beats, turn_began, probe, cpu_time });
        self.idle.stall(index, || self.slot(index).heartbeat.beats() == beats);
    }

    /// The stalls whose workers are busy. The caller asked for the lock at `asked_at`, and has it.
    pub(super) fn take_false_stalls(&self, asked_at: Instant) -> Vec<TentativeStall> {
        let mut stalls = mem::take(&mut *self.tentative_stalls.lock());
        if stalls.is_empty() {
            return stalls;
        }
        let now = Instant::now();
        let spares = self.idle.count(&[WorkerState::Stalled]).saturating_sub(1).min(8);
        stalls.retain(|stall| {
            now.since(asked_at) > UNCONTENDED
                && self.slot(stall.index).heartbeat.beats() == stall.beats
                && self.idle.state(stall.index) == WorkerState::Stalled
                // A thread that waits for the lock wakes now and then to ask for it.
                && Sample::of(stall.probe.as_slice()).map(|it| it.cpu_time) != stall.cpu_time
                && now.since(stall.turn_began) < OVERRUN * (1 << (2 * spares))
        });
        stalls
    }

    /// Counts the worker as awake. Drop the lock first, or it is found asleep and stalled again.
    pub(super) fn revoke_stall(&self, stall: &TentativeStall) {
        let mut sample = self.slot(stall.index).sample.lock();
        if sample.beats == stall.beats {
            sample.sampler = Sampler::default();
            sample.sampler.baseline = Sample::of(stall.probe.as_slice());
            self.idle.unstall(stall.index);
        }
        drop(sample);
        self.ensure_watched();
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::exec::{Executor, Job};
    use crate::scheduler::Options;

    /// Gives a scheduler whose first worker is stalled until the sender is dropped, once its ticks have ended.
    fn with_a_stalled_worker() -> (std::sync::Arc<Scheduler>, TentativeStall, mpsc::Sender<()>) {
        let options = Options {
            name: "stall".into(),
            threads: 1,
            batch_holds_lock: true,
            ..Options::shared()
        };
        let scheduler = Scheduler::start(options, Some(Default::default())).unwrap();
        let (gate, blocked) = mpsc::channel();
        scheduler.schedule(Job::from_fn(move || _ = blocked.recv()));
        let deadline = Instant::after(Duration::from_secs(20));
        while scheduler.idle.count(&[WorkerState::Stalled]) == 0 || scheduler.watch.is_ticked() {
            assert!(!deadline.has_passed());
            std::thread::sleep(Duration::from_millis(1));
        }
        let stall = scheduler.tentative_stalls.lock().pop().unwrap();
        (scheduler, stall, gate)
    }

    #[test]
    fn a_worker_whose_stall_is_revoked_is_ticked() {
        let (scheduler, stall, _gate) = with_a_stalled_worker();
        scheduler.revoke_stall(&stall);
        // A tick may have stalled it again already.
        assert!(scheduler.watch.is_ticked() || scheduler.idle.awake() == 0);
        scheduler.release();
    }

    #[test]
    fn a_job_that_a_worker_kept_as_it_was_stalled_goes_to_another() {
        let (scheduler, stall, _gate) = with_a_stalled_worker();
        let (ran, has_run) = mpsc::channel();
        scheduler.slot(stall.index).heartbeat.put_next(Job::from_fn(move || _ = ran.send(())));
        scheduler.ensure_watched();
        has_run.recv_timeout(Duration::from_secs(20)).unwrap();
        scheduler.release();
    }
}
