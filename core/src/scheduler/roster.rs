//! The sleep and wake protocol: which workers are awake, and when one more is needed.
//!
//! No wake is lost because both sides write first and look second, with a fence between:
//!
//! - Whoever queues a job then calls [`Roster::recruit`]. That finds nobody only if a worker is
//!   searching, or if enough are awake.
//! - Whoever ends either of those reasons, by `stop_searching` or by taking a worker off
//!   [`Duty::Awake`], then looks at the queues, and recruits if it sees a job.

use std::collections::VecDeque;

use super::seat_set::SeatSet;
use crate::base::sync::Ordering::{Relaxed, SeqCst};
use crate::base::sync::{AtomicU32, QuietMutex, fence};

const SEARCHING: u32 = 1;
const AWAKE: u32 = 1 << 16;

/// What the thread in a seat is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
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
    Leaving,
}

/// A worker that is now counted as awake and searching, and must be made so.
#[derive(Debug, PartialEq, Eq)]
pub enum Recruit {
    Wake(usize),
    Start(usize),
}

/// Why no more threads can stand in for those that are held up.
#[derive(Clone, Copy)]
pub struct Shortage {
    pub blocked: usize,
    pub stalled: usize,
    /// The system has refused a thread. Otherwise the scheduler is at its own limit.
    pub is_refused: bool,
}

pub struct Roster {
    /// The searching and the awake workers. The latter changes only under the lock.
    counts: AtomicU32,
    seats: QuietMutex<Seats>,
    /// The awake and the stalled, which are all that can have jobs. It changes only under the lock.
    active: SeatSet,
    /// How many workers should run at once.
    width: usize,
    max_threads: usize,
}

#[derive(Default)]
struct Seats {
    duties: Vec<Duty>,
    /// How many seats have each duty, but for the vacant ones.
    totals: [usize; Duty::Leaving as usize + 1],
    /// Woken last first: that one's cache is warm, and the others get to retire.
    asleep: VecDeque<usize>,
    vacant: Vec<usize>,
    /// How many count as awake, though the system has yet to give them a thread.
    starting: usize,
    /// Whether the system refused the last thread that was asked for.
    is_refused: bool,
    /// How many were held up when a shortage was reported. It ends when most of them are back.
    shortage: Option<usize>,
    changes: u64,
}

impl Seats {
    fn count(&self, duties: &[Duty]) -> usize {
        duties.iter().map(|&duty| self.totals[duty as usize]).sum()
    }

    fn held_up(&self) -> usize {
        self.count(&[Duty::Blocked, Duty::Stalled])
    }

    /// The newest is the one to be woken, and the oldest the one to retire.
    fn remove_sleeper(&mut self, seat: usize) {
        let index = match self.asleep.back() == Some(&seat) {
            true => Some(self.asleep.len() - 1),
            false => self.asleep.iter().position(|&it| it == seat),
        };
        index.and_then(|index| self.asleep.remove(index));
    }

    /// `None` if this one has been reported.
    fn begin_shortage(&mut self, is_refused: bool) -> Option<Shortage> {
        let (blocked, stalled) = (self.count(&[Duty::Blocked]), self.count(&[Duty::Stalled]));
        self.shortage.is_none().then(|| {
            self.shortage = Some(blocked + stalled);
            Shortage { blocked, stalled, is_refused }
        })
    }
}

impl Roster {
    pub fn new(width: usize, max_threads: usize) -> Self {
        let (seats, active) = (QuietMutex::default(), SeatSet::new(max_threads));
        Self { counts: AtomicU32::new(0), seats, active, width, max_threads }
    }

    /// The seats that may have jobs, in order. However many are blocked, this does not visit them.
    #[inline]
    pub fn active(&self) -> impl Iterator<Item = usize> + Clone {
        self.active.iter()
    }

    pub fn awake(&self) -> usize {
        (self.counts.load(SeqCst) / AWAKE) as usize
    }

    pub fn has_surplus(&self) -> bool {
        self.awake() > self.width
    }

    #[inline]
    fn needs_recruit(&self) -> bool {
        let counts = self.counts.load(Relaxed);
        counts.is_multiple_of(AWAKE) && ((counts / AWAKE) as usize) < self.width
    }

    /// Whether a queued job would need a recruit.
    #[inline]
    pub fn would_recruit(&self) -> bool {
        // Pairs with the fences in `stop_searching` and `assign`.
        fence(SeqCst);
        self.needs_recruit()
    }

    /// Picks a worker to go and find a job that was just queued, unless one will anyway.
    #[inline]
    pub fn recruit(&self) -> Option<Recruit> {
        self.would_recruit().then(|| self.recruit_locked())?
    }

    #[cold]
    fn recruit_locked(&self) -> Option<Recruit> {
        let mut seats = self.seats.lock();
        if !self.needs_recruit() {
            return None;
        }
        let Some(&seat) = seats.asleep.back() else {
            return self.fill_vacancy(&mut seats).map(Recruit::Start);
        };
        self.enlist(&mut seats, seat);
        Some(Recruit::Wake(seat))
    }

    /// A seat for a new thread, if fewer than `wanted` are awake or asleep. It counts as searching.
    ///
    /// A thread that another is starting does not count until the system has given it, so this may
    /// wait for that answer.
    pub fn recruit_up_to(&self, wanted: usize) -> Option<usize> {
        loop {
            let mut seats = self.seats.lock();
            let free = self.awake() + seats.asleep.len();
            if free < wanted {
                return self.fill_vacancy(&mut seats);
            } else if free >= wanted + seats.starting {
                return None;
            }
            drop(seats);
            std::thread::yield_now();
        }
    }

    /// Call `end_start` with the result.
    fn fill_vacancy(&self, seats: &mut Seats) -> Option<usize> {
        let seat = seats.vacant.pop().unwrap_or(seats.duties.len());
        if seat == self.max_threads {
            return None;
        } else if seat == seats.duties.len() {
            seats.duties.push(Duty::Vacant);
        }
        seats.starting += 1;
        self.enlist(seats, seat);
        Some(seat)
    }

    /// Says whether the system gave a thread for the seat.
    pub fn end_start(&self, seat: usize, has_started: bool) {
        let mut seats = self.seats.lock();
        seats.starting -= 1;
        seats.is_refused = !has_started;
        if !has_started {
            self.counts.fetch_sub(SEARCHING, SeqCst);
            self.assign(&mut seats, seat, Duty::Vacant);
        }
    }

    fn enlist(&self, seats: &mut Seats, seat: usize) {
        self.counts.fetch_add(SEARCHING, SeqCst);
        self.assign(seats, seat, Duty::Awake);
    }

    fn assign(&self, seats: &mut Seats, seat: usize, duty: Duty) {
        seats.changes += 1;
        let before = std::mem::replace(&mut seats.duties[seat], duty);
        seats.totals[before as usize] -= usize::from(before != Duty::Vacant);
        seats.totals[duty as usize] += usize::from(duty != Duty::Vacant);
        self.active.set(seat, matches!(duty, Duty::Awake | Duty::Stalled));
        match before {
            Duty::Awake => _ = self.counts.fetch_sub(AWAKE, SeqCst),
            Duty::Asleep => seats.remove_sleeper(seat),
            _ => {}
        }
        match duty {
            Duty::Awake => _ = self.counts.fetch_add(AWAKE, SeqCst),
            Duty::Asleep => seats.asleep.push_back(seat),
            Duty::Vacant => seats.vacant.push(seat),
            _ => {}
        }
        let held_up = seats.held_up();
        seats.shortage.take_if(|at_first| 2 * held_up < *at_first);
        // Pairs with the fence in `recruit`.
        fence(SeqCst);
    }

    pub fn set(&self, seat: usize, duty: Duty) {
        self.assign(&mut self.seats.lock(), seat, duty);
    }

    /// Stops counting an awake worker. Finding it asleep took time, so `is_in_same_turn` is asked
    /// under the lock: a worker that has slept and been recruited since must stay counted.
    pub fn stall(&self, seat: usize, is_in_same_turn: impl FnOnce() -> bool) {
        self.change(seat, Duty::Stalled, |duty| duty == Duty::Awake && is_in_same_turn());
    }

    /// False if it was not stalled.
    pub fn unstall(&self, seat: usize) -> bool {
        self.change(seat, Duty::Awake, |duty| duty == Duty::Stalled)
    }

    fn change(&self, seat: usize, to: Duty, applies: impl FnOnce(Duty) -> bool) -> bool {
        let mut seats = self.seats.lock();
        let applies = applies(seats.duties[seat]);
        if applies {
            self.assign(&mut seats, seat, to);
        }
        applies
    }

    /// Marks the seat as blocked, unless `limit` seats already are.
    pub fn block(&self, seat: usize, limit: usize) -> bool {
        let mut seats = self.seats.lock();
        let is_allowed = seats.count(&[Duty::Blocked]) < limit;
        if is_allowed {
            self.assign(&mut seats, seat, Duty::Blocked);
        }
        is_allowed
    }

    /// For a wait that was refused. `None` if this shortage has been reported.
    pub fn begin_shortage(&self, is_refused: bool) -> Option<Shortage> {
        self.seats.lock().begin_shortage(is_refused)
    }

    /// The same, if a stalled worker can have no stand-in.
    pub fn find_shortage(&self) -> Option<Shortage> {
        let mut seats = self.seats.lock();
        let is_full = !self.has_vacancy_among(&seats);
        let is_short = seats.count(&[Duty::Stalled]) > 0
            && self.awake() + seats.asleep.len() < self.width
            && (is_full || seats.is_refused);
        is_short.then(|| seats.begin_shortage(!is_full))?
    }

    /// How many seats have each of `duties`. `None` if it stays locked for a moment.
    pub fn census<const N: usize>(&self, duties: [Duty; N]) -> Option<[usize; N]> {
        self.seats.lock_briefly().map(|seats| duties.map(|duty| seats.count(&[duty])))
    }

    /// Lets a sleeping worker go if more than `keep` are awake or asleep.
    pub fn retire(&self, seat: usize, keep: usize) -> bool {
        let mut seats = self.seats.lock();
        let may_go = seats.duties[seat] == Duty::Asleep && self.awake() + seats.asleep.len() > keep;
        if may_go {
            self.assign(&mut seats, seat, Duty::Leaving);
        }
        may_go
    }

    /// False if enough workers search already: more would only fight over the same queues.
    pub fn start_searching(&self) -> bool {
        let searching = (self.counts.load(Relaxed) % AWAKE) as usize;
        let may_search = 2 * searching < self.width;
        if may_search {
            self.counts.fetch_add(SEARCHING, SeqCst);
        }
        may_search
    }

    /// Counts the seat as awake and searching, whatever the others do.
    pub fn resume_searching(&self, seat: usize) {
        self.enlist(&mut self.seats.lock(), seat);
    }

    pub fn stop_searching(&self) {
        self.counts.fetch_sub(SEARCHING, SeqCst);
        // Pairs with the fence in `recruit`.
        fence(SeqCst);
    }

    pub fn has_vacancy(&self) -> bool {
        self.has_vacancy_among(&self.seats.lock())
    }

    fn has_vacancy_among(&self, seats: &Seats) -> bool {
        seats.duties.len() < self.max_threads || !seats.vacant.is_empty()
    }

    pub fn duty(&self, seat: usize) -> Duty {
        self.seats.lock().duties[seat]
    }

    pub fn count(&self, duties: &[Duty]) -> usize {
        self.seats.lock().count(duties)
    }

    /// `None` while any worker is running. Otherwise how many are blocked, and a number that rises
    /// whenever any changes its duty.
    pub fn rest_stamp(&self) -> Option<(usize, u64)> {
        let seats = self.seats.lock();
        let is_still = seats.count(&[Duty::Awake, Duty::Stalled]) == 0;
        is_still.then(|| (seats.count(&[Duty::Blocked]), seats.changes))
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::sync::Arc;
    use loom::thread;

    use super::*;
    use crate::base::clock::Instant;
    use crate::base::sync::{AtomicBool, Parker};
    use crate::base::testing::check;

    /// The roster around the simplest queue. A lost wake leaves every thread parked, which loom
    /// reports as a deadlock.
    struct Model {
        roster: Roster,
        queued: AtomicU32,
        parkers: [Parker; 2],
        job_taken: Parker,
    }

    impl Model {
        fn with_workers(workers: usize, width: usize) -> Arc<Self> {
            let roster = Roster::new(width, workers);
            (0..workers)
                .for_each(|_| roster.end_start(roster.recruit_up_to(workers).unwrap(), true));
            Arc::new(Self {
                roster,
                queued: AtomicU32::new(0),
                parkers: Default::default(),
                job_taken: Parker::default(),
            })
        }

        fn notify(&self) {
            if let Some(Recruit::Wake(seat)) = self.roster.recruit() {
                self.parkers[seat].unpark();
            }
        }

        fn notify_if_queued(&self) {
            if self.roster.would_recruit() && self.queued.load(Relaxed) > 0 {
                self.notify();
            }
        }

        fn push(&self) {
            self.queued.fetch_add(1, Relaxed);
            self.notify();
        }

        /// Searches and sleeps as a worker does, until it has a job.
        fn take_job(&self, seat: usize) {
            loop {
                let found = self.queued.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1));
                self.roster.stop_searching();
                if found.is_ok() {
                    return self.notify_if_queued();
                }
                self.roster.set(seat, Duty::Asleep);
                self.notify_if_queued();
                while self.roster.duty(seat) != Duty::Awake {
                    self.parkers[seat].park_until(Instant::NEVER);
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
    fn a_late_verdict_of_the_monitor_does_not_strand_a_worker() {
        check(|| {
            let model = Model::with_workers(1, 1);
            model.roster.stop_searching();
            let turn_is_over = Arc::new(AtomicBool::new(false));
            let (shared, flag) = (model.clone(), turn_is_over.clone());
            let monitor = thread::spawn(move || shared.roster.stall(0, || !flag.load(Relaxed)));
            let shared = model.clone();
            let worker = thread::spawn(move || {
                turn_is_over.store(true, Relaxed);
                assert!(shared.roster.start_searching());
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
            let workers = [0, 1].map(|seat| {
                let model = model.clone();
                thread::spawn(move || model.take_job(seat))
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
            model.roster.stop_searching();
            let (for_blocker, for_spare) = (model.clone(), model.clone());
            let blocker = thread::spawn(move || {
                assert!(for_blocker.roster.block(0, 1));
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
