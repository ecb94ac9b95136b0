//! One word for the small facts about an actor, so that it fits its two cache lines.
//!
//! ```text
//!  63                                          8 7     0
//! +---------------------------------------------+-------+
//! | the creating thread, or once started the age | flags |
//! +---------------------------------------------+-------+
//! ```

use super::{Actor, Options, cold::ColdState};
use crate::base::context::{self, context};
use crate::base::sync::AtomicU64;
use crate::base::sync::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::base::{Instant, tsan};

/// Turns drop the messages.
const KILLED: u64 = 1 << 0;
/// The context is gone, so no hook is called. It comes with `KILLED`.
const ABANDONED: u64 = 1 << 1;
/// Turns must show each task to [`Turn::screen`](super::turn::Turn::screen).
const DIVERTED: u64 = 1 << 2;
const UNSTARTED: u64 = 1 << 3;
const STOPS_ON_ERROR: u64 = 1 << 4;
const REENTRANT: u64 = 1 << 5;
/// Cleared by a stop.
const STOPS_ON_RELEASE: u64 = 1 << 6;
/// A [sanitizer](tsan) is to be told of each task.
const WATCHED: u64 = 1 << 7;
const FLAG_BITS: u32 = 8;
const ALL_FLAGS: u64 = (1 << FLAG_BITS) - 1;

/// When an actor's constructor ended. A newer actor's is greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age(u64);

impl Age {
    /// The clock orders the spawns of all threads, without a counter that they would contend on.
    #[inline]
    pub(crate) fn now() -> Self {
        /// Less than any spawn takes, and enough for 36 years in the bits that there are.
        const NANOSECONDS: u64 = 16;

        // A coarse clock may not have moved since this thread's last spawn.
        let (latest, replayed) = (&context().latest_age, &context().replayed_age);
        latest.update(|latest| match replayed.get() {
            None => (latest + 1).max(Instant::now().nanoseconds() / NANOSECONDS),
            Some(end) => (latest + 1).min(end - 1),
        });
        Self(latest.get())
    }

    /// Runs `make` again, which first ran from `since` until it had made an actor of this age. The
    /// actors that it starts on this thread are older than that one, as they were then.
    pub(crate) fn replay<T>(self, since: Self, make: impl FnOnce() -> T) -> T {
        let _latest = context::replace_for_now(&context().latest_age, since.0);
        let _replayed = context::replace_for_now(&context().replayed_age, Some(self.0));
        make()
    }
}

pub struct Flags(AtomicU64);

impl Flags {
    #[inline]
    pub fn new(options: &Options<'_>) -> Self {
        let flags = UNSTARTED
            | (u64::from(options.stops_on_error) * STOPS_ON_ERROR)
            | (u64::from(options.is_reentrant) * REENTRANT)
            | (u64::from(options.stops_on_release) * STOPS_ON_RELEASE)
            | (u64::from(tsan::are_watched()) * WATCHED);
        Self(AtomicU64::new(u64::from(context::thread_number()) << FLAG_BITS | flags))
    }

    #[inline]
    fn has(&self, flags: u64) -> bool {
        self.0.load(Relaxed) & flags != 0
    }

    /// False if it was started before.
    #[inline]
    pub fn start(&self) -> bool {
        let age = Age::now().0 << FLAG_BITS;
        let start = |word| (word & UNSTARTED != 0).then_some(word & ALL_FLAGS & !UNSTARTED | age);
        // Release pairs with `is_started`.
        self.0.fetch_update(Release, Relaxed, start).is_ok()
    }

    pub fn kill(&self) {
        self.0.fetch_or(KILLED, AcqRel);
    }

    /// False if it was abandoned before.
    pub fn abandon(&self) -> bool {
        self.0.fetch_or(KILLED | ABANDONED, AcqRel) & ABANDONED == 0
    }

    /// Whether its last release was to stop it, which from now on it is not.
    #[inline]
    pub fn take_stop_on_release(&self) -> bool {
        self.has(STOPS_ON_RELEASE)
            && self.0.fetch_and(!STOPS_ON_RELEASE, Relaxed) & STOPS_ON_RELEASE != 0
    }
}

impl Actor {
    pub(crate) fn is_started(&self) -> bool {
        self.life.0.load(Acquire) & UNSTARTED == 0
    }

    pub(super) fn is_being_created_here(&self) -> bool {
        let word = self.life.0.load(Relaxed);
        word & UNSTARTED != 0 && word >> FLAG_BITS == u64::from(context::thread_number())
    }

    /// For an actor that has been started.
    pub fn age(&self) -> Age {
        Age(self.life.0.load(Relaxed) >> FLAG_BITS)
    }

    /// Gives it another place in the order of a shutdown, if it has been started.
    pub fn set_age(&self, Age(age): Age) {
        let set = |word| (word & UNSTARTED == 0).then_some(word & ALL_FLAGS | age << FLAG_BITS);
        _ = self.life.0.fetch_update(Relaxed, Relaxed, set);
    }

    pub(super) fn reset_age(&self) {
        self.set_age(Age::now());
    }

    pub(super) fn is_reentrant(&self) -> bool {
        self.life.has(REENTRANT)
    }

    pub(super) fn stops_on_error(&self) -> bool {
        self.life.has(STOPS_ON_ERROR)
    }

    #[inline]
    pub(crate) fn is_discarding(&self) -> bool {
        self.life.has(KILLED)
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.life.0.load(Acquire) & ABANDONED != 0
    }

    /// Whether a turn may simply run each message, and tell nobody.
    #[inline]
    pub(super) fn is_running_freely(&self) -> bool {
        !self.life.has(KILLED | DIVERTED | WATCHED)
    }

    pub(super) fn is_diverted(&self) -> bool {
        // SeqCst pairs with `divert`: of two actors that mute each other, one sees the cycle.
        self.life.0.load(SeqCst) & DIVERTED != 0
    }

    pub(super) fn divert(&self, _locked: &mut ColdState) {
        self.life.0.fetch_or(DIVERTED, SeqCst);
    }

    pub(super) fn end_diversion(&self, _locked: &mut ColdState) {
        // Release pairs with `is_diverted`, whose caller then sees the running message in the count.
        self.life.0.fetch_and(!DIVERTED, Release);
    }
}
