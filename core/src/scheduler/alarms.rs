//! The alarms of the real clock.
//!
//! They are kept in *shards*, so that a worker sets and cancels its own under a lock that nobody
//! else is after. All other threads share one shard.
//!
//! | An alarm that was set by | Is rung by |
//! |---|---|
//! | a worker that then sleeps | that worker, which sleeps only until then |
//! | a worker that is busy, blocked, gone or of low priority | the monitor, a [`GRACE`] later |
//! | any other thread | the monitor |
//!
//! One thread rings at a time, and it rings what is due in every shard, by deadline. So the order
//! does not depend on which workers an actor has run on.
//!
//! An alarm is *set* until it is taken out under its shard's lock, by a cancel or to ring. So only
//! one of those gets it, but it may ring after a cancel that came too late. A shard's lock is a
//! leaf. `ringing` comes before every lock that an alarm's function takes.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::base::clock::AtomicInstant;
use crate::base::{Instant, QuietMutex};
use crate::exec::timer::{Alarm, AlarmId, TimerQueue};

/// How long the monitor leaves an alarm to its worker. That is well over what a wake takes.
pub const GRACE: Duration = Duration::from_micros(150);
/// About what a wake costs. Each call that comes due puts the next ringing off by this much, so calls
/// that come more often share their wakes, and the others are on time.
const PAUSE_PER_CALL: Duration = Duration::from_micros(4);
const MAX_PAUSE: Duration = Duration::from_micros(800);
/// The most calls that come due in a row, so that a flood of them does not keep the thread.
const MAX_CALLS: usize = 1024;
/// Nor does it go on for longer than this, since some alarms wake or start threads.
pub const MAX_RINGING: Duration = Duration::from_micros(200);
/// It reads the clock once for this many alarms.
const ALARMS_PER_LOOK: usize = 8;
const SHARDS: usize = 128;

/// Names a shard. The default is the one that is shared.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ShardId(u8);

impl ShardId {
    #[inline]
    pub fn of(alarm: AlarmId) -> Self {
        Self(alarm.shard())
    }
}

struct Shard {
    queue: CachePadded<QuietMutex<TimerQueue<Alarm>>>,
    /// None of its alarms is due before this. It changes under the lock, and a cancel leaves it.
    earliest: AtomicInstant,
    workers: AtomicUsize,
}

impl Default for Shard {
    fn default() -> Self {
        let (queue, workers) = Default::default();
        Self { queue, earliest: AtomicInstant::new(Instant::NEVER), workers }
    }
}

/// See the module.
pub struct Alarms {
    shards: Box<[OnceLock<Box<Shard>>]>,
    /// No shard from this index on has been used.
    shards_used: AtomicUsize,
    ringing: CachePadded<Ringing>,
}

/// Only the holder of the lock writes the rest.
#[derive(Default)]
struct Ringing {
    lock: std::sync::Mutex<()>,
    /// Up to here, nothing is due before the alarm that is ringing.
    horizon: AtomicInstant,
    calls: AtomicUsize,
    /// Nobody wakes to ring before this.
    quiet_until: AtomicInstant,
}

impl Default for Alarms {
    fn default() -> Self {
        let shards = (0..SHARDS).map(|_| OnceLock::new()).collect();
        Self { shards, shards_used: AtomicUsize::new(1), ringing: CachePadded::default() }
    }
}

impl Alarms {
    #[inline]
    fn shard(&self, ShardId(index): ShardId) -> &Shard {
        self.shards[usize::from(index)].get_or_init(Box::default)
    }

    fn used_shards(&self) -> impl Iterator<Item = (ShardId, &Shard)> {
        let used = (0..).zip(&self.shards[..self.shards_used.load(SeqCst)]);
        used.filter_map(|(index, shard)| Some((ShardId(index), &**shard.get()?)))
    }

    /// A shard for a new worker, until it [leaves](Self::leave). A shard that is shared is only slower.
    pub fn join(&self) -> ShardId {
        let all = || (1..SHARDS as u8).map(ShardId);
        let workers = |id| &self.shard(id).workers;
        let free = all().find(|&id| workers(id).compare_exchange(0, 1, Relaxed, Relaxed).is_ok());
        let id = free.unwrap_or_else(|| {
            let id = all().min_by_key(|&id| workers(id).load(Relaxed)).expect("there are some");
            workers(id).fetch_add(1, Relaxed);
            id
        });
        self.shards_used.fetch_max(usize::from(id.0) + 1, SeqCst);
        id
    }

    pub fn leave(&self, id: ShardId) {
        self.shard(id).workers.fetch_sub(1, Relaxed);
    }

    /// Also says whether it is the shard's earliest, which the monitor may not know of.
    #[inline(always)]
    pub fn set(&self, id: ShardId, deadline: Instant, alarm: Alarm) -> (AlarmId, bool) {
        let shard = self.shard(id);
        let mut queue = shard.queue.lock();
        let is_earliest = deadline < shard.earliest.get();
        if is_earliest {
            shard.earliest.set(deadline);
        }
        (AlarmId::new(queue.insert(deadline, alarm), id.0), is_earliest)
    }

    #[inline(always)]
    pub fn cancel(&self, id: AlarmId) -> Option<Alarm> {
        self.shard(ShardId::of(id)).queue.lock().remove(id.in_queue())
    }

    /// When an alarm with that deadline is to ring.
    pub fn due(&self, deadline: Instant) -> Instant {
        deadline.max(self.ringing.quiet_until.get())
    }

    /// None of the shard's alarms is to ring before this.
    pub fn earliest(&self, id: ShardId) -> Instant {
        self.due(self.shard(id).earliest.get())
    }

    /// When a worker with nothing to do is to [ring](Self::ring_due).
    pub fn due_for_worker(&self, id: ShardId) -> Instant {
        let shard = self.shard(id);
        if shard.earliest.get() == Instant::NEVER {
            return Instant::NEVER;
        }
        let queue = shard.queue.lock();
        shard.earliest.set(queue.next_due());
        self.due(queue.next_due())
    }

    /// When the monitor is to [ring](Self::ring_due), unless a worker has.
    pub fn due_for_monitor(&self) -> Instant {
        let due = self.used_shards().map(|(id, shard)| {
            let grace = if id == ShardId::default() { Duration::ZERO } else { GRACE };
            self.due(shard.earliest.get()) + grace
        });
        due.min().unwrap_or(Instant::NEVER)
    }

    /// The shard that may have the first alarm, its time, and that of all the others.
    fn first_shard(&self) -> Option<(&Shard, Instant, Instant)> {
        let (mut first, mut earliest, mut second) = (None, Instant::NEVER, Instant::NEVER);
        for (_, shard) in self.used_shards() {
            let due = shard.earliest.get();
            second = second.min(due.max(earliest));
            if due < earliest {
                (first, earliest) = (Some(shard), due);
            }
        }
        Some((first?, earliest, second))
    }

    /// Rings some or all of the alarms that are due by `now`. `None` if another thread is at it, and
    /// otherwise whether any may be left.
    pub fn ring_due(&self, now: Instant) -> Option<bool> {
        let Ringing { lock, horizon, calls, quiet_until } = &*self.ringing;
        let _ringing = match lock.try_lock() {
            Err(std::sync::TryLockError::WouldBlock) => return None,
            locked => locked,
        };
        calls.store(0, Relaxed);
        let mut alarms = 0;
        while let Some((shard, _, others)) = self.first_shard().filter(|it| it.1 <= now) {
            alarms += 1;
            if calls.load(Relaxed) >= MAX_CALLS
                || (alarms % ALARMS_PER_LOOK == 0 && (now + MAX_RINGING).has_passed())
            {
                return Some(true);
            }
            let mut queue = shard.queue.lock();
            let alarm = queue.pop_due(now.min(others));
            shard.earliest.set(queue.next_due());
            horizon.set(now.min(others).min(queue.next_due()));
            drop(queue);
            calls.store(calls.load(Relaxed) + 1, Relaxed);
            alarm.into_iter().for_each(Alarm::ring_apart);
        }
        let pause = PAUSE_PER_CALL * calls.load(Relaxed) as u32;
        quiet_until.set(now + pause.min(MAX_PAUSE));
        Some(false)
    }

    /// For the function of an alarm that stands for many calls, while it rings. `make_due` is given a
    /// time and a count that it must not pass, and says how many calls it has made due.
    pub fn ring_many(&self, make_due: impl FnOnce(Instant, usize) -> usize) {
        let Ringing { horizon, calls, .. } = &*self.ringing;
        calls.store(calls.load(Relaxed) + make_due(horizon.get(), MAX_CALLS), Relaxed);
    }

    /// Rings all that are left as not due.
    pub fn stop(&self) {
        let _ringing = self.ringing.lock.lock();
        for (_, shard) in self.used_shards() {
            let unrung = shard.queue.lock().take_all();
            unrung.for_each(|alarm| alarm.ring(false));
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::base::{Handle, sync};
    use crate::exec::Promise;

    #[test]
    fn slow_alarms_do_not_keep_the_thread_that_rings() {
        let (alarms, target) = (Alarms::default(), Promise::quiet().1);
        for token in 0..2 * ALARMS_PER_LOOK as u64 {
            let target = target.header().downgrade();
            let alarm = Alarm { target, token, ring: |_, _, _| sync::pause(MAX_RINGING) };
            alarms.set(ShardId::default(), Instant::default(), alarm);
        }
        assert_eq!(alarms.ring_due(Instant::now()), Some(true));
        while alarms.ring_due(Instant::now()) == Some(true) {}
        assert_eq!(alarms.due_for_monitor(), Instant::NEVER);
    }
}
