//! Monotonic time that saturates instead of overflowing.

use std::ops::Add;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::sync;
use crate::sys;

/// Nanoseconds on an executor's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(u64);

impl Instant {
    /// The deadline that never comes.
    pub const NEVER: Self = Self(i64::MAX as u64);

    /// The system's monotonic clock.
    #[inline]
    pub fn now() -> Self {
        Self(sys::monotonic_nanoseconds())
    }

    /// The deadline that lies `timeout` ahead on the system's clock.
    pub fn after(timeout: Duration) -> Self {
        Self::now() + timeout
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// How far ahead it is on the system's clock. `Duration::MAX` stands for never.
    pub fn remaining(self) -> Duration {
        if self == Self::NEVER { Duration::MAX } else { self.since(Self::now()) }
    }

    /// The next multiple of `step`, which is not zero.
    pub fn round_up(self, step: Duration) -> Self {
        Self(self.0.next_multiple_of(step.as_nanos() as u64)).min(Self::NEVER)
    }

    /// The first of `first`'s beats, `period` apart, that comes after this instant.
    pub fn next_period(self, first: Self, period: Duration) -> Self {
        let past_beat = self.since(first).as_nanos() % period.as_nanos();
        self + (period - Duration::from_nanos(past_beat as u64))
    }

    /// Since the clock's start.
    pub fn nanoseconds(self) -> u64 {
        self.0
    }

    /// Whether the system's clock has reached this instant.
    pub fn has_passed(self) -> bool {
        self != Self::NEVER && self <= Self::now()
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, delay: Duration) -> Self {
        let nanos = u64::try_from(delay.as_nanos()).unwrap_or(u64::MAX);
        Self(self.0.saturating_add(nanos)).min(Self::NEVER)
    }
}

/// An instant that threads share. It orders nothing.
#[derive(Default)]
pub(crate) struct AtomicInstant(sync::AtomicU64);

impl AtomicInstant {
    pub fn new(instant: Instant) -> Self {
        Self(instant.0.into())
    }

    #[inline]
    pub fn get(&self) -> Instant {
        Instant(self.0.load(Relaxed))
    }

    #[inline]
    pub fn set(&self, instant: Instant) {
        self.0.store(instant.0, Relaxed);
    }
}

/// A setting that any thread may change. It saturates at some 584 years.
pub(crate) struct AtomicDuration(AtomicU64);

impl AtomicDuration {
    pub const fn new(time: Duration) -> Self {
        Self(AtomicU64::new(time.as_nanos() as u64))
    }

    pub fn get(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }

    pub fn set(&self, time: Duration) {
        self.0.store(time.as_nanos().try_into().unwrap_or(u64::MAX), Relaxed);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(Instant::after(Duration::MAX), Instant::NEVER);
        assert_eq!(Instant::NEVER + Duration::from_nanos(1), Instant::NEVER);
        assert_eq!(Instant(1).since(Instant(2)), Duration::ZERO);
        assert!(!Instant::NEVER.has_passed());
    }
}
