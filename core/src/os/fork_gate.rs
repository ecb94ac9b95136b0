//! Keeps forks out of work that a child must not find half done.
//!
//! A fork closes the gate, waits for the threads that are inside, and opens it again afterwards.
//! Every wait is bounded, since a fork may come from a signal handler, or with the host's locks held.
//! A fork that gives up begins a new *round*. Threads of an earlier round no longer count, so slow
//! work holds up one fork and not each.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use super::monotonic_time;

/// How long a fork waits for the threads that are inside.
pub const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(50);

// The parts of the state.
const INSIDE: u64 = CLOSED - 1;
const CLOSED: u64 = 1 << 31;
const ROUND: u64 = 1 << 32;

pub struct ForkGate {
    state: AtomicU64,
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

impl ForkGate {
    pub const fn new(longest_closure: Duration) -> Self {
        Self { state: AtomicU64::new(0), longest_closure }
    }

    /// Gives the state as it was, unless `change` declines.
    fn update(&self, change: impl Fn(u64) -> Option<u64>) -> Option<u64> {
        self.state.fetch_update(SeqCst, SeqCst, change).ok()
    }

    /// Runs `work` once a fork in progress is over, and holds off the next.
    pub fn between_forks<T>(&self, work: impl FnOnce() -> T) -> T {
        let enter = || self.update(|state| (state & CLOSED == 0).then_some(state + 1));
        let entered = retry_for(self.longest_closure, enter);
        let round = entered.unwrap_or_else(|| self.state.fetch_add(1, SeqCst)) / ROUND;
        scopeguard::defer! {
            self.update(|state| (state / ROUND == round).then(|| state - 1));
        }
        work()
    }

    /// Holds back other threads, and waits for those that are inside.
    pub fn close(&self) {
        let close = || self.update(|state| (state & CLOSED == 0).then_some(state | CLOSED));
        retry_for(self.longest_closure, close);
        if retry_for(PATIENCE, || (self.state.load(SeqCst) & INSIDE == 0).then_some(())).is_none() {
            self.begin_round();
        }
    }

    pub fn open(&self) {
        self.state.fetch_and(!CLOSED, SeqCst);
    }

    /// There the threads that were inside are gone.
    pub fn open_in_child(&self) {
        self.begin_round();
        self.open();
    }

    fn begin_round(&self) {
        self.update(|state| Some((state & !INSIDE).wrapping_add(ROUND)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_a_fork_has_given_up_on_counts_no_more() {
        let gate = ForkGate::new(PATIENCE);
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
