//! A Chase-Lev work-stealing deque of jobs.
//!
//! The jobs are those from `front` up to `back`, in a ring. Only the owner writes `back` and the
//! ring. Anyone takes the oldest job by advancing `front`, and so does the owner if its newest is
//! the last.
//!
//! The smallest ring lasts as long as the deque. A thief locks a larger one to read it, and the
//! owner to replace it, so that it is freed at once. Crossbeam's deque leaves that to a
//! process-wide collector, which frees nothing more in a child that was forked during a steal.

use std::cell::RefCell;
use std::ptr::NonNull;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::base::QuietMutex;
use crate::base::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::base::sync::{AtomicBool, AtomicIsize, AtomicPtr, fence};
use crate::exec::Job;
use crate::exec::executor::JobEntry;

const MIN_CAPACITY: usize = if cfg!(loom) { 2 } else { 64 };

/// Its capacity is a power of two.
#[derive(Clone)]
struct Ring(Arc<[AtomicPtr<JobEntry>]>);

impl Ring {
    fn new(capacity: usize) -> Self {
        Self((0..capacity).map(|_| AtomicPtr::default()).collect())
    }

    #[inline]
    fn capacity(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn slot(&self, index: isize) -> &AtomicPtr<JobEntry> {
        &self.0[index as usize & (self.capacity() - 1)]
    }
}

/// What any thread may do with a deque.
pub struct Stealer {
    front: AtomicIsize,
    /// Always stored with release, so that a thief sees the slots before it.
    back: AtomicIsize,
    ring: QuietMutex<Ring>,
    smallest: Ring,
    /// Whether `ring` is another than `smallest`.
    is_grown: AtomicBool,
}

/// The owner's side.
pub struct Deque {
    shared: Arc<CachePadded<Stealer>>,
    ring: RefCell<Ring>,
}

/// # Safety
/// `entry` is what `push` stored at an index, and the caller alone has taken that index.
#[inline]
unsafe fn job_of(entry: *mut JobEntry) -> Option<Job> {
    // SAFETY: promised by the caller.
    NonNull::new(entry).map(|entry| unsafe { Job::from_raw(entry) })
}

impl Stealer {
    #[inline]
    pub fn len(&self) -> usize {
        let front = self.front.load(Acquire);
        self.back.load(Acquire).wrapping_sub(front).max(0) as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes the oldest job.
    pub fn steal(&self) -> Option<Job> {
        let has_job = |front| self.back.load(Acquire).wrapping_sub(front) > 0;
        self.take_oldest(|front| {
            // Pairs with the fence in `pop_newest`.
            has_job(front).then(|| fence(SeqCst))?;
            // A ring that has been replaced since still has the job, until somebody takes that.
            has_job(front).then(|| match self.is_grown.load(Acquire) {
                true => self.ring.lock().slot(front).load(Relaxed),
                false => self.smallest.slot(front).load(Relaxed),
            })
        })
    }

    /// `read` gives what was pushed at an index, or `None` if that is not before `back`.
    #[inline(always)]
    fn take_oldest(&self, read: impl Fn(isize) -> Option<*mut JobEntry>) -> Option<Job> {
        loop {
            let front = self.front.load(Acquire);
            let entry = read(front)?;
            if self.advance(front) {
                // SAFETY: the index is ours.
                return unsafe { job_of(entry) };
            }
        }
    }

    #[inline]
    fn advance(&self, front: isize) -> bool {
        self.front.compare_exchange(front, front.wrapping_add(1), SeqCst, Relaxed).is_ok()
    }
}

impl Deque {
    pub fn new() -> Self {
        let ring = Ring::new(MIN_CAPACITY);
        let (front, back, is_grown) = Default::default();
        let (current, smallest) = (QuietMutex::new(ring.clone()), ring.clone());
        let shared = Stealer { front, back, ring: current, smallest, is_grown };
        Self { shared: Arc::new(shared.into()), ring: ring.into() }
    }

    pub fn stealer(&self) -> Arc<CachePadded<Stealer>> {
        self.shared.clone()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shared.is_empty()
    }

    #[inline]
    fn capacity(&self) -> usize {
        self.ring.borrow().capacity()
    }

    #[inline]
    pub fn push(&self, job: Job) {
        if self.shared.len() == self.capacity() {
            self.resize(self.capacity() * 2);
        }
        let back = self.shared.back.load(Relaxed);
        self.ring.borrow().slot(back).store(job.into_raw().as_ptr(), Relaxed);
        self.shared.back.store(back.wrapping_add(1), Release);
    }

    #[inline]
    pub fn pop_newest(&self) -> Option<Job> {
        if self.is_empty() {
            return None;
        }
        let Stealer { front, back, .. } = &**self.shared;
        let newest = back.load(Relaxed).wrapping_sub(1);
        back.store(newest, Release);
        // Either a thief sees that, or this sees how far the thief has come.
        fence(SeqCst);
        let older = newest.wrapping_sub(front.load(Relaxed));
        let is_ours = older > 0 || (older == 0 && self.shared.advance(newest));
        if older <= 0 {
            back.store(newest.wrapping_add(1), Release);
        }
        let entry = is_ours.then(|| self.ring.borrow().slot(newest).load(Relaxed))?;
        self.shrink_if_sparse();
        // SAFETY: the index is ours.
        unsafe { job_of(entry) }
    }

    #[inline]
    pub fn pop_oldest(&self) -> Option<Job> {
        let back = self.shared.back.load(Relaxed);
        let read = |front| (front != back).then(|| self.ring.borrow().slot(front).load(Relaxed));
        self.shared.take_oldest(read).inspect(|_| self.shrink_if_sparse())
    }

    #[inline]
    fn shrink_if_sparse(&self) {
        if self.capacity() > MIN_CAPACITY && self.shared.len() < self.capacity() / 4 {
            self.resize(self.capacity() / 2);
        }
    }

    #[cold]
    fn resize(&self, capacity: usize) {
        let is_grown = capacity > MIN_CAPACITY;
        let ring = if is_grown { Ring::new(capacity) } else { self.shared.smallest.clone() };
        let old = self.ring.replace(ring.clone());
        let back = self.shared.back.load(Relaxed);
        for index in (1..=self.shared.len()).map(|age| back.wrapping_sub_unsigned(age)) {
            ring.slot(index).store(old.slot(index).load(Relaxed), Relaxed);
        }
        *self.shared.ring.lock() = ring;
        self.shared.is_grown.store(is_grown, Release);
    }
}

/// A job that is never run.
#[cfg(test)]
fn numbered(number: usize) -> Job {
    // SAFETY: nothing follows the pointer.
    unsafe { job_of(std::ptr::without_provenance_mut(number)) }.unwrap()
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::collections::VecDeque;

    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn it_behaves_as_a_plain_deque(
            start in prop_oneof![Just(0), isize::MAX - 300..isize::MAX],
            steps in prop::collection::vec((0..5, 1..150), 0..30),
        ) {
            let (deque, mut model, mut numbers) = (Deque::new(), VecDeque::new(), 1..);
            deque.shared.front.store(start, Relaxed);
            deque.shared.back.store(start, Relaxed);
            for action in steps.into_iter().flat_map(|(action, times)| (0..times).map(move |_| action)) {
                let (taken, expected) = match action {
                    0 => (deque.pop_newest(), model.pop_back()),
                    1 => (deque.pop_oldest(), model.pop_front()),
                    2 => (deque.shared.steal(), model.pop_front()),
                    _ => {
                        model.extend(numbers.next());
                        deque.push(numbered(model[model.len() - 1]));
                        continue;
                    }
                };
                prop_assert_eq!(taken.map(|job| job.id().0), expected);
                prop_assert_eq!(deque.shared.len(), model.len());
            }
        }
    }

    #[test]
    fn the_memory_of_a_burst_is_freed_at_once() {
        let deque = Deque::new();
        (1..10_000).for_each(|number| deque.push(numbered(number)));
        let largest = Arc::downgrade(&deque.ring.borrow().0);
        while deque.pop_newest().is_some() {}
        assert_eq!((largest.strong_count(), deque.capacity()), (0, MIN_CAPACITY));
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use std::iter;

    use loom::thread;

    use super::*;
    use crate::base::testing::check;

    /// The owner pushes at each `+`, and pops the newest at `n` and the oldest at `o`.
    fn each_job_is_taken_once(before: usize, script: &'static str, steals: &'static [usize]) {
        check(move || {
            let (deque, mut pushed, mut taken) = (Deque::new(), before, Vec::new());
            (1..=before).for_each(|number| deque.push(numbered(number)));
            let start_thief = |&steals: &usize| {
                let stealer = deque.stealer();
                thread::spawn(move || Vec::from_iter((0..steals).filter_map(|_| stealer.steal())))
            };
            let thieves: Vec<_> = steals.iter().map(start_thief).collect();
            for step in script.chars() {
                match step {
                    'n' => taken.extend(deque.pop_newest()),
                    'o' => taken.extend(deque.pop_oldest()),
                    _ => {
                        pushed += 1;
                        deque.push(numbered(pushed));
                    }
                }
            }
            taken.extend(thieves.into_iter().flat_map(|thief| thief.join().unwrap()));
            taken.extend(iter::from_fn(|| deque.pop_oldest()));
            let mut numbers: Vec<_> = taken.iter().map(|job| job.id().0).collect();
            numbers.sort_unstable();
            assert_eq!(numbers, Vec::from_iter(1..=pushed));
        });
    }

    #[test]
    fn the_last_jobs_go_to_the_owner_or_to_a_thief() {
        each_job_is_taken_once(2, "nn", &[2]);
        each_job_is_taken_once(2, "n", &[1, 1]);
        each_job_is_taken_once(2, "on", &[2]);
    }

    #[test]
    fn a_thief_takes_nothing_stale_from_a_slot_that_is_used_again() {
        each_job_is_taken_once(1, "n+o+", &[2]);
    }

    #[test]
    fn a_thief_follows_the_ring_as_it_grows_and_shrinks() {
        each_job_is_taken_once(2, "++n", &[2]);
        each_job_is_taken_once(5, "nnno+", &[2]);
        each_job_is_taken_once(3, "ooo+++", &[1]);
    }
}
