//! The workers' states, and the protocol by which they sleep and wake. Every change of state is
//! made under the one lock, which is a leaf.
//!
//! | From | To | By |
//! |---|---|---|
//! | `Vacant`, `Asleep` | `Awake`, and searching | whoever needs a worker, and then spawns or unparks it |
//! | `Asleep` | `Awake` | the worker, when it has rung alarms for long |
//! | `Awake` | `Stalled` | the monitor |
//! | `Stalled` | `Awake` | the worker between turns, or whoever finds that the stall was false |
//! | `Awake`, `Stalled` | `Asleep`; or `Blocked`, and then `Awake` | the worker |
//! | `Asleep` | `Exiting`, and then `Vacant` | the worker. In `exit`, any state becomes `Exiting` for good |
//! | `Awake` | `Vacant` | the spawner, if the system refuses the thread |
//!
//! No wake is lost, because both sides write first and read second, with a fence between:
//!
//! - Whoever queues a job then calls [`IdleSet::worker_to_notify`]. That finds nobody only if a
//!   worker is searching, if enough are awake, or if all slots are in use.
//! - Whoever ends one of those reasons then looks at the queues, and notifies if it sees a job.

use std::collections::VecDeque;

use super::bit_set::AtomicBitSet;
use crate::base::QuietMutex;
use crate::base::sync::Ordering::{Relaxed, SeqCst};
use crate::base::sync::{AtomicU32, fence};
use crate::exec::executor::live::Quiescence;
use WorkerState::{Asleep, Awake, Blocked, Exiting, Stalled, Vacant};

const SEARCHING: u32 = 1;
const AWAKE: u32 = 1 << 16;
const OCCUPIED: [WorkerState; 5] = [Awake, Asleep, Blocked, Stalled, Exiting];

/// What the thread in a slot is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkerState {
    /// There is no thread.
    Vacant,
    /// Running turns or searching for one.
    Awake,
    /// Parked for lack of work.
    Asleep,
    /// In one of our waits.
    Blocked,
    /// In a turn, but the monitor found it asleep in the kernel.
    Stalled,
    /// On its way out.
    Exiting,
}

/// A worker that is now counted as awake and searching, and must be made so.
#[derive(Debug, PartialEq, Eq)]
pub enum Wakeup {
    Unpark(usize),
    Spawn(usize),
}

/// Why no more spare threads can be had.
#[derive(Clone, Copy)]
pub struct Exhaustion {
    pub blocked: usize,
    pub stalled: usize,
    /// The system has refused a thread. Otherwise the scheduler is at its own limit.
    pub is_refused: bool,
}

pub struct IdleSet {
    /// The searching and the awake workers. The latter changes only under the lock.
    counts: AtomicU32,
    synced: QuietMutex<Synced>,
    /// The awake and the stalled, which are all that can have jobs. It changes only under the lock.
    active: AtomicBitSet,
    /// How many workers should run at once.
    parallelism: usize,
    max_threads: usize,
}

#[derive(Default)]
struct Synced {
    states: Vec<WorkerState>,
    /// How many slots have each state, but for the vacant ones.
    totals: [usize; Exiting as usize + 1],
    /// Woken last first: that one's cache is warm, and the others get to retire.
    asleep: VecDeque<usize>,
    vacant: Vec<usize>,
    /// How many count as awake, though the system has yet to give them a thread.
    starting: usize,
    /// Whether the system refused the last thread that was asked for.
    is_refused: bool,
    /// How many were stuck when exhaustion was reported. It ends when most of them are back.
    exhaustion: Option<usize>,
    changes: u64,
}

impl Synced {
    fn count(&self, states: &[WorkerState]) -> usize {
        states.iter().map(|&state| self.totals[state as usize]).sum()
    }

    fn available(&self) -> usize {
        self.count(&[Awake, Asleep])
    }

    /// The newest is the one to be woken, and the oldest the one to retire.
    fn remove_sleeper(&mut self, index: usize) {
        let position = match self.asleep.back() == Some(&index) {
            true => Some(self.asleep.len() - 1),
            false => self.asleep.iter().position(|&it| it == index),
        };
        position.and_then(|position| self.asleep.remove(position));
    }

    /// `None` if this one has been reported.
    fn begin_exhaustion(&mut self, is_refused: bool) -> Option<Exhaustion> {
        let (blocked, stalled) = (self.count(&[Blocked]), self.count(&[Stalled]));
        self.exhaustion.is_none().then(|| {
            self.exhaustion = Some(blocked + stalled);
            Exhaustion { blocked, stalled, is_refused }
        })
    }
}

impl IdleSet {
    pub fn new(parallelism: usize, max_threads: usize) -> Self {
        let (synced, active) = (QuietMutex::default(), AtomicBitSet::new(max_threads));
        Self { counts: AtomicU32::new(0), synced, active, parallelism, max_threads }
    }

    /// The slots that may have jobs, in order. However many are blocked, this does not visit them.
    #[inline]
    pub fn active(&self) -> impl Iterator<Item = usize> + Clone {
        self.active.iter()
    }

    pub fn awake(&self) -> usize {
        (self.counts.load(SeqCst) / AWAKE) as usize
    }

    pub fn has_surplus(&self) -> bool {
        self.awake() > self.parallelism
    }

    #[inline]
    fn needs_searcher(&self) -> bool {
        let counts = self.counts.load(Relaxed);
        counts.is_multiple_of(AWAKE) && ((counts / AWAKE) as usize) < self.parallelism
    }

    /// Whether a queued job would need another worker.
    #[inline]
    pub fn should_notify(&self) -> bool {
        // Pairs with the fences in `stop_searching` and `transition`.
        fence(SeqCst);
        self.needs_searcher()
    }

    /// Picks a worker to go and find a job that was just queued, unless one will anyway.
    #[inline]
    pub fn worker_to_notify(&self) -> Option<Wakeup> {
        self.should_notify().then(|| self.worker_to_notify_locked())?
    }

    #[cold]
    fn worker_to_notify_locked(&self) -> Option<Wakeup> {
        let mut synced = self.synced.lock();
        if !self.needs_searcher() {
            return None;
        }
        let Some(&index) = synced.asleep.back() else {
            return self.claim_vacant_slot(&mut synced).map(Wakeup::Spawn);
        };
        self.make_searcher(&mut synced, index);
        Some(Wakeup::Unpark(index))
    }

    /// A slot for a new thread, if fewer than `wanted` are awake or asleep. It counts as searching.
    ///
    /// A thread that another is starting does not count until the system has given it, so this may
    /// wait for that answer.
    pub fn reserve_spawn(&self, wanted: usize) -> Option<usize> {
        loop {
            let mut synced = self.synced.lock();
            if synced.available() < wanted {
                return self.claim_vacant_slot(&mut synced);
            } else if synced.available() >= wanted + synced.starting {
                return None;
            }
            drop(synced);
            std::thread::yield_now();
        }
    }

    /// The caller starts the thread, and then calls `finish_spawn`.
    fn claim_vacant_slot(&self, synced: &mut Synced) -> Option<usize> {
        let index = synced.vacant.pop().unwrap_or(synced.states.len());
        if index == self.max_threads {
            return None;
        } else if index == synced.states.len() {
            synced.states.push(Vacant);
        }
        synced.starting += 1;
        self.make_searcher(synced, index);
        Some(index)
    }

    /// Says whether the system gave a thread for the slot.
    pub fn finish_spawn(&self, index: usize, has_started: bool) {
        let mut synced = self.synced.lock();
        synced.starting -= 1;
        synced.is_refused = !has_started;
        if !has_started {
            self.counts.fetch_sub(SEARCHING, SeqCst);
            self.transition(&mut synced, index, Vacant);
        }
    }

    fn make_searcher(&self, synced: &mut Synced, index: usize) {
        self.counts.fetch_add(SEARCHING, SeqCst);
        self.transition(synced, index, Awake);
    }

    fn transition(&self, synced: &mut Synced, index: usize, state: WorkerState) {
        synced.changes += 1;
        let before = std::mem::replace(&mut synced.states[index], state);
        synced.totals[before as usize] -= usize::from(before != Vacant);
        synced.totals[state as usize] += usize::from(state != Vacant);
        self.active.set(index, matches!(state, Awake | Stalled));
        match before {
            Awake => _ = self.counts.fetch_sub(AWAKE, SeqCst),
            Asleep => synced.remove_sleeper(index),
            _ => {}
        }
        match state {
            Awake => _ = self.counts.fetch_add(AWAKE, SeqCst),
            Asleep => synced.asleep.push_back(index),
            Vacant => synced.vacant.push(index),
            _ => {}
        }
        let stuck = synced.count(&[Blocked, Stalled]);
        synced.exhaustion.take_if(|at_first| 2 * stuck < *at_first);
        // Pairs with the fence in `should_notify`.
        fence(SeqCst);
    }

    pub fn set(&self, index: usize, state: WorkerState) {
        self.transition(&mut self.synced.lock(), index, state);
    }

    /// Stops counting an awake worker. Finding it asleep took time, so `is_in_same_turn` is asked
    /// under the lock: a worker that has slept and been notified since must stay counted.
    pub fn stall(&self, index: usize, is_in_same_turn: impl FnOnce() -> bool) {
        self.set_if(index, Stalled, |it| it.states[index] == Awake && is_in_same_turn());
    }

    /// False if it was not stalled.
    pub fn unstall(&self, index: usize) -> bool {
        self.set_if(index, Awake, |it| it.states[index] == Stalled)
    }

    fn set_if(&self, index: usize, to: WorkerState, applies: impl FnOnce(&Synced) -> bool) -> bool {
        let mut synced = self.synced.lock();
        let applies = applies(&synced);
        if applies {
            self.transition(&mut synced, index, to);
        }
        applies
    }

    /// Marks the slot as blocked, unless `limit` slots already are.
    pub fn block(&self, index: usize, limit: usize) -> bool {
        self.set_if(index, Blocked, |it| it.count(&[Blocked]) < limit)
    }

    /// For a wait that was refused. `None` if this exhaustion has been reported.
    pub fn begin_exhaustion(&self, is_refused: bool) -> Option<Exhaustion> {
        self.synced.lock().begin_exhaustion(is_refused)
    }

    /// The same, if a stalled worker can have no spare thread.
    pub fn find_exhaustion(&self) -> Option<Exhaustion> {
        let mut synced = self.synced.lock();
        let is_full = synced.count(&OCCUPIED) == self.max_threads;
        let is_short = synced.count(&[Stalled]) > 0 && synced.available() < self.parallelism;
        (is_short && (is_full || synced.is_refused)).then(|| synced.begin_exhaustion(!is_full))?
    }

    /// How many slots have each of `states`. `None` if it stays locked for a moment.
    pub fn try_counts<const N: usize>(&self, states: [WorkerState; N]) -> Option<[usize; N]> {
        self.synced.lock_briefly().map(|synced| states.map(|state| synced.count(&[state])))
    }

    /// Lets a sleeping worker go if more than `keep` are awake or asleep.
    pub fn retire(&self, index: usize, keep: usize) -> bool {
        self.set_if(index, Exiting, |it| it.states[index] == Asleep && it.available() > keep)
    }

    /// False if enough workers search already: more would only fight over the same queues.
    pub fn start_searching(&self) -> bool {
        let searching = (self.counts.load(Relaxed) % AWAKE) as usize;
        let may_search = 2 * searching < self.parallelism;
        if may_search {
            self.counts.fetch_add(SEARCHING, SeqCst);
        }
        may_search
    }

    /// Counts the slot as awake and searching, whatever the others do.
    pub fn resume_searching(&self, index: usize) {
        self.make_searcher(&mut self.synced.lock(), index);
    }

    pub fn stop_searching(&self) {
        self.counts.fetch_sub(SEARCHING, SeqCst);
        // Pairs with the fence in `should_notify`.
        fence(SeqCst);
    }

    /// Whether a job that came now would have a worker woken for it.
    pub fn has_worker_to_wake(&self) -> bool {
        self.awake() < self.parallelism && !self.synced.lock().asleep.is_empty()
    }

    /// Makes a sleeping worker the next to be woken. False if it has been woken already.
    pub fn volunteer(&self, index: usize) -> bool {
        let mut synced = self.synced.lock();
        let is_asleep = synced.states[index] == Asleep;
        if is_asleep {
            synced.remove_sleeper(index);
            synced.asleep.push_back(index);
        }
        is_asleep
    }

    /// Counts a sleeper as awake and not searching, whether or not it has been woken.
    pub fn make_busy(&self, index: usize) {
        if !self.set_if(index, Awake, |it| it.states[index] == Asleep) {
            self.stop_searching();
        }
    }

    /// Rises whenever a worker's state changes.
    pub fn changes(&self) -> u64 {
        self.synced.lock().changes
    }

    pub fn has_vacancy(&self) -> bool {
        self.count(&OCCUPIED) < self.max_threads
    }

    pub fn state(&self, index: usize) -> WorkerState {
        self.synced.lock().states[index]
    }

    pub fn count(&self, states: &[WorkerState]) -> usize {
        self.synced.lock().count(states)
    }

    /// `None` while any worker is running.
    pub fn quiescence(&self) -> Option<Quiescence> {
        let synced = self.synced.lock();
        let rest = Quiescence { stamp: synced.changes, blocked: synced.count(&[Blocked]) };
        (synced.count(&[Awake, Stalled]) == 0).then_some(rest)
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::sync::Arc;
    use loom::thread;

    use super::*;
    use crate::base::Instant;
    use crate::base::sync::{AtomicBool, Parker};
    use crate::base::testing::check;

    /// The idle set around the simplest queue. A lost wake leaves every thread parked, which loom
    /// reports as a deadlock.
    struct Model {
        idle: IdleSet,
        queued: AtomicU32,
        parkers: [Parker; 2],
        job_taken: Parker,
    }

    impl Model {
        fn with_workers(workers: usize, parallelism: usize) -> Arc<Self> {
            let idle = IdleSet::new(parallelism, workers);
            (0..workers)
                .for_each(|_| idle.finish_spawn(idle.reserve_spawn(workers).unwrap(), true));
            Arc::new(Self {
                idle,
                queued: AtomicU32::new(0),
                parkers: Default::default(),
                job_taken: Parker::default(),
            })
        }

        fn notify(&self) {
            if let Some(Wakeup::Unpark(index)) = self.idle.worker_to_notify() {
                self.parkers[index].unpark();
            }
        }

        fn notify_if_queued(&self) {
            if self.idle.should_notify() && self.queued.load(Relaxed) > 0 {
                self.notify();
            }
        }

        fn push(&self) {
            self.queued.fetch_add(1, Relaxed);
            self.notify();
        }

        /// Searches and sleeps as a worker does, until it has a job.
        fn take_job(&self, index: usize) {
            loop {
                let found = self.queued.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1));
                self.idle.stop_searching();
                if found.is_ok() {
                    return self.notify_if_queued();
                }
                self.idle.set(index, Asleep);
                self.notify_if_queued();
                while self.idle.state(index) != Awake {
                    self.parkers[index].park_until(Instant::NEVER);
                }
            }
        }
    }

    #[test]
    fn a_job_queued_as_the_worker_falls_asleep_is_taken() {
        check(|| {
            let model = Model::with_workers(1, 1);
            let shared = model.clone();
            let worker = thread::spawn(move || shared.take_job(0));
            model.push();
            worker.join().unwrap();
            assert_eq!(model.queued.load(Relaxed), 0);
        });
    }

    #[test]
    fn a_job_that_a_sleeper_queues_is_taken_and_so_is_one_that_races_it() {
        check(|| {
            let model = Model::with_workers(1, 1);
            model.idle.stop_searching();
            model.idle.set(0, Asleep);
            let shared = model.clone();
            let worker = thread::spawn(move || {
                shared.idle.volunteer(0);
                shared.queued.fetch_add(1, Relaxed);
                // It does not unpark itself.
                _ = shared.idle.worker_to_notify();
                assert_eq!(shared.idle.state(0), Awake);
                shared.take_job(0);
                assert!(shared.idle.start_searching());
                shared.take_job(0);
            });
            model.push();
            worker.join().unwrap();
        });
    }

    #[test]
    fn a_late_stall_by_the_monitor_does_not_strand_a_worker() {
        check(|| {
            let model = Model::with_workers(1, 1);
            model.idle.stop_searching();
            let turn_is_over = Arc::new(AtomicBool::new(false));
            let (shared, flag) = (model.clone(), turn_is_over.clone());
            let monitor = thread::spawn(move || shared.idle.stall(0, || !flag.load(Relaxed)));
            let shared = model.clone();
            let worker = thread::spawn(move || {
                turn_is_over.store(true, Relaxed);
                assert!(shared.idle.start_searching());
                shared.take_job(0);
            });
            model.push();
            monitor.join().unwrap();
            worker.join().unwrap();
        });
    }

    #[test]
    fn two_jobs_reach_two_workers_though_the_first_never_comes_back() {
        check(|| {
            let model = Model::with_workers(2, 2);
            let workers = [0, 1].map(|index| {
                let model = model.clone();
                thread::spawn(move || model.take_job(index))
            });
            model.push();
            model.push();
            workers.into_iter().for_each(|worker| worker.join().unwrap());
            assert_eq!(model.queued.load(Relaxed), 0);
        });
    }

    #[test]
    fn a_job_queued_as_the_only_awake_worker_blocks_goes_to_a_sleeper() {
        check(|| {
            let model = Model::with_workers(2, 1);
            model.idle.stop_searching();
            let (for_blocker, for_spare) = (model.clone(), model.clone());
            let blocker = thread::spawn(move || {
                assert!(for_blocker.idle.block(0, 1));
                for_blocker.notify_if_queued();
                for_blocker.job_taken.park_until(Instant::NEVER);
            });
            let spare = thread::spawn(move || {
                for_spare.take_job(1);
                for_spare.job_taken.unpark();
            });
            model.push();
            blocker.join().unwrap();
            spare.join().unwrap();
        });
    }
}
