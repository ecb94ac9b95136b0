//! Keeps forks out of work that a child must not find half done.
//!
//! A fork closes the gate, waits for the threads that are inside, and opens it again afterwards.
//! Whoever it has held back goes before a new fork, or a run of forks would starve them.
//!
//! Every wait is bounded, since a fork may come from a signal handler, or with the host's locks held.
//! A fork that gives up begins a new *round*. Threads of an earlier round no longer count, so slow
//! work holds up one fork and not each.

use std::cell::Cell;
use std::io::{PipeReader, PipeWriter};
use std::mem::ManuallyDrop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use super::monotonic_time;

/// How long a fork waits for the threads that are inside.
pub const MAX_WAIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(50);

// The parts of the state.
const INSIDE: u64 = CLOSED - 1;
const CLOSED: u64 = 1 << 31;
const ROUND: u64 = 1 << 32;

pub(super) static CHANGES: ForkGate = ForkGate::new(MAX_WAIT);

/// A thread's part in forks. It has no destructor, so it can be used while the thread ends.
pub(super) struct ForkState {
    /// How many changes and forks the thread is in. Only the outermost waits at a gate: the others
    /// come from the host's fork handlers, or from a signal handler that has interrupted it.
    pub depth: Cell<u32>,
    /// A pipe that the child of this thread's fork closes last. The parent waits for that, so that it
    /// may bind an address again.
    pub handshake: Cell<Option<ManuallyDrop<(PipeReader, PipeWriter)>>>,
}

thread_local! {
    pub(super) static FORK_STATE: ForkState =
        const { ForkState { depth: Cell::new(0), handshake: Cell::new(None) } };
}

/// Runs a brief change, such as opening a descriptor and listing it, with no fork in its midst.
pub fn between_forks<T>(change: impl FnOnce() -> T) -> T {
    FORK_STATE.with(|ForkState { depth, .. }| {
        let outer = depth.replace(depth.get() + 1);
        scopeguard::defer!(depth.set(outer));
        if outer == 0 { CHANGES.between_forks(change) } else { change() }
    })
}

pub struct ForkGate {
    state: AtomicU64,
    /// How many threads and forks wait for it to open.
    held_back: AtomicU64,
    /// How long a fork may hold back other threads, and other forks.
    longest_closure: Duration,
}

/// Repeats `attempt` until it gives something, or for `limit`.
fn retry_for<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut deadline = None;
    loop {
        let result = attempt();
        if result.is_some() || monotonic_time() >= *deadline.get_or_insert(monotonic_time() + limit)
        {
            return result;
        }
        thread::sleep(PAUSE);
    }
}

fn reaches_zero(limit: Duration, count: impl Fn() -> u64) -> bool {
    retry_for(limit, || (count() == 0).then_some(())).is_some()
}

impl ForkGate {
    pub const fn new(longest_closure: Duration) -> Self {
        Self { state: AtomicU64::new(0), held_back: AtomicU64::new(0), longest_closure }
    }

    /// Gives the state as it was, unless `change` declines.
    fn update(&self, change: impl Fn(u64) -> Option<u64>) -> Option<u64> {
        self.state.fetch_update(SeqCst, SeqCst, change).ok()
    }

    /// Runs `work` once a fork in progress is over, and holds off the next.
    pub fn between_forks<T>(&self, work: impl FnOnce() -> T) -> T {
        let round = self.when_open(|state| state + 1) / ROUND;
        scopeguard::defer! {
            self.update(|state| (state / ROUND == round).then(|| state - 1));
        }
        work()
    }

    /// Adds a thread or a fork to the state once the gate is open, and gives the state as it was.
    fn when_open(&self, add: fn(u64) -> u64) -> u64 {
        let attempt = || self.update(|state| (state & CLOSED == 0).then(|| add(state)));
        attempt().unwrap_or_else(|| {
            self.held_back.fetch_add(1, SeqCst);
            // A fork may have reset the count.
            scopeguard::defer!(
                _ = self.held_back.fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1))
            );
            retry_for(self.longest_closure, attempt)
                .or_else(|| self.update(|state| Some(add(state))))
                .expect("the last change never declines")
        })
    }

    /// Holds back other threads, and waits for those that are inside.
    pub fn close(&self) {
        if !reaches_zero(self.longest_closure, || self.held_back.load(SeqCst)) {
            // A waiter that is stuck, as in a signal handler, must not hold up every fork.
            self.held_back.store(0, SeqCst);
        }
        self.when_open(|state| state | CLOSED);
        if !reaches_zero(MAX_WAIT, || self.state.load(SeqCst) & INSIDE) {
            self.begin_round();
        }
    }

    pub fn open(&self) {
        self.state.fetch_and(!CLOSED, SeqCst);
    }

    /// In the child, the threads that were inside or held back are gone.
    pub fn open_in_child(&self) {
        self.held_back.store(0, SeqCst);
        self.begin_round();
        self.open();
    }

    fn begin_round(&self) {
        self.update(|state| Some((state & !INSIDE).wrapping_add(ROUND)));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_thread_that_was_held_back_goes_in_before_the_next_fork() {
        static GATE: ForkGate = ForkGate::new(Duration::from_secs(600));
        let (sender, work) = mpsc::channel();
        GATE.close();
        thread::spawn(move || GATE.between_forks(|| sender.send(())));
        let timeout = Duration::from_secs(30);
        retry_for(timeout, || (GATE.held_back.load(SeqCst) == 1).then_some(())).unwrap();
        GATE.open();
        GATE.close();
        work.recv_timeout(timeout).unwrap();
    }

    #[test]
    fn a_waiter_that_is_stuck_or_gone_is_written_off() {
        for step in [ForkGate::close, ForkGate::open_in_child] {
            let gate = ForkGate::new(PAUSE);
            gate.held_back.store(1, SeqCst);
            step(&gate);
            assert_eq!(gate.held_back.load(SeqCst), 0);
        }
    }

    #[test]
    fn work_that_a_fork_has_given_up_on_counts_no_more() {
        let gate = ForkGate::new(MAX_WAIT);
        let inside = || gate.state.load(SeqCst) & INSIDE;
        gate.between_forks(|| {
            assert_eq!(inside(), 1);
            gate.close();
            gate.open();
            assert_eq!((inside(), gate.between_forks(inside)), (0, 1));
        });
        assert_eq!((inside(), gate.between_forks(inside)), (0, 1));
    }
}
