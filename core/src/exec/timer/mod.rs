//! Timers: the alarms of a clock, and the delayed and repeating calls that are built on them.
//!
//! An [`Alarm`] is the runtime's own. It rings once, on any thread of the runtime's, and runs no host
//! code. A timer's call is the host's. Its *owner*, an actor or an event loop, keeps it in a
//! [`TimerQueue`] under the owner's lock. A reference that is not an actor sets its timers on an actor
//! that relays them.
//!
//! 1. *Waiting.* The owner will look at its queue by the call's deadline.
//! 2. *Due.* The owner has done so, and has queued the call's id.
//! 3. *Started.* The owner has taken the call out or, if it repeats, a share of its [`Interval`].
//! 4. After the run of an interval, it waits again, unless it has been cancelled.
//!
//! A cancel removes the call in the first two states, and a queued id then finds nothing. The owner's
//! lock comes before the clock's, and a call is neither run nor dropped under either.

mod buckets;
mod queue;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crate::base::{Header, Instant, Object, Ref, Result, Task, Weak, error, impl_body, tsan};
use crate::exec::call::{CallContext, Callee};
pub use queue::{Hint, LOOKAHEAD, TimerId, TimerQueue};

/// What to do at a deadline. It is stored in place, which spares a cache miss when it rings.
pub struct Alarm {
    pub(crate) target: Weak<Header>,
    pub(crate) token: u64,
    /// Must be quick, and call no host code. `is_due` is false if the clock is stopping for good.
    pub(crate) ring: fn(target: &Header, token: u64, is_due: bool),
}

impl Alarm {
    pub(crate) fn ring(self, is_due: bool) {
        self.target.upgrade().inspect(|target| (self.ring)(target, self.token, is_due));
    }

    /// For a thread that rings the due alarms of unrelated targets.
    pub(crate) fn ring_apart(self) {
        tsan::apart(|| self.ring(true));
    }
}

/// Names an alarm of an executor's clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AlarmId {
    sequence: u64,
    /// The slot of its `TimerId`, and above that the shard. Two words travel in registers.
    place: u64,
}

impl AlarmId {
    /// `shard` says which of the clock's queues it is in.
    #[inline]
    pub(crate) fn new(TimerId { sequence, slot }: TimerId, shard: u8) -> Self {
        Self { sequence, place: slot as u64 | u64::from(shard) << u32::BITS }
    }

    #[inline]
    pub(crate) fn in_queue(self) -> TimerId {
        TimerId { sequence: self.sequence, slot: self.place as u32 as usize }
    }

    #[inline]
    pub(crate) fn shard(self) -> u8 {
        (self.place >> u32::BITS) as u8
    }
}

/// What the scheduler's layer does for every executor that keeps no time of its own.
pub(crate) trait RealClock {
    fn set_alarm(deadline: Instant, alarm: Alarm) -> AlarmId;
    fn cancel_alarm(id: AlarmId) -> Option<Alarm>;
}

/// When a timer's call runs.
#[derive(Clone, Copy)]
pub enum Schedule {
    /// Once, after this long.
    After(Duration),
    /// At each multiple of this, except those that pass while a run is waiting or under way.
    Every(Duration),
}

impl Schedule {
    /// The time until the first run.
    #[inline]
    pub(crate) fn delay(self) -> Duration {
        let (Self::After(delay) | Self::Every(delay)) = self;
        delay
    }
}

/// A repeating call. It is shared with its runs, which may outlast a cancel.
pub struct Interval {
    pub(crate) call: Task,
    first_due: Instant,
    period: Duration,
}

impl Interval {
    /// `owner` is named in an error.
    pub(crate) fn new(
        call: Task,
        period: Duration,
        first_due: Instant,
        owner: impl Display,
    ) -> Result<Arc<Self>> {
        if period.is_zero() {
            return Err(error!(
                InvalidArgument,
                "the period of a timer of {owner} must be above zero"
            ));
        }
        Ok(Arc::new(Self { call, first_due, period }))
    }

    /// For the end of a run. It keeps the phase of the first, and skips the periods that have passed.
    pub(crate) fn next_due(&self, now: Instant) -> Instant {
        now.next_period(self.first_due, self.period)
    }
}

/// A host's means to cancel a delayed or repeating call. It keeps neither that nor its owner.
pub type Timer = Object<TimerBody>;

/// What a [`Timer`] holds.
#[derive(Clone)]
pub struct TimerBody {
    /// An actor or an event loop.
    pub(crate) owner: Weak<Header>,
    pub(crate) id: TimerId,
    pub(crate) cancel: fn(owner: &Header, id: TimerId) -> bool,
}

impl_body!(TimerBody, Timer);

impl TimerBody {
    /// For a host that wants it.
    #[inline(always)]
    pub fn into_handle(self) -> Ref<Timer> {
        Timer::create_leaf(self, true)
    }

    /// True if this prevented a call that had not started.
    #[inline]
    pub fn cancel(&self) -> bool {
        let cancel = |owner: &Header| (self.cancel)(owner, self.id);
        // An actor mostly cancels its own timers, and its turn keeps it alive.
        CallContext::with_current(|call| match call.map(CallContext::callee) {
            Some(Callee::Turn(actor)) if self.owner.is(actor) => cancel(actor),
            _ => self.owner.upgrade().is_some_and(|owner| cancel(&owner)),
        })
    }
}
