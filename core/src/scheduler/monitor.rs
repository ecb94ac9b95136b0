//! The one thread that [ticks](super::tick) the schedulers, and rings the [alarms](super::alarms) that
//! no worker has.
//!
//! It runs no host code, so no actor can make a timer late: even the destructors that it sets off
//! run on a worker. Its lock is a leaf, which it drops before it rings, ticks or starts a thread.
//!
//! - It is *awake*, or *waits* until `wakes_at`, which is never if it has nothing to do. Any thread
//!   may add work, and wakes it only if that work is due earlier.
//! - Alarms are set without its lock. So it says that it will wait for ever before it looks at them,
//!   and whoever sets one reads `wakes_at` afterwards: one of the two sees the other's write.
//! - It *ends* at once in `exit`. After a shutdown it waits until no scheduler needs a tick, and
//!   rings the remaining alarms as not due.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use super::Scheduler;
use super::alarms::{Alarms, ShardId};
use crate::base::clock::AtomicInstant;
use crate::base::context::context;
use crate::base::handle::{self, Garbage};
use crate::base::probe::SAMPLE_INTERVAL;
use crate::base::runtime::{Part, part};
use crate::base::sync::Ordering::SeqCst;
use crate::base::sync::{Condvar, QuietGuard, TryOnce, fence};
use crate::base::{Instant, Phase, QuietMutex, RUNTIME, Result, Runtime, alloc, threads};
use crate::exec::timer::{Alarm, AlarmId, RealClock};
use crate::exec::{Executor, Job};
use crate::sys;

/// A stuck worker is noticed within two ticks, which keeps the contract of about a millisecond.
pub const TICK: Duration = SAMPLE_INTERVAL;
/// It wakes for alarms no more often than this, since a wake costs far more than they do.
const COALESCE: Duration = Duration::from_micros(300);

impl Part for part::Monitor {
    type State = Monitor;
}

#[derive(Default)]
pub struct Monitor {
    thread: TryOnce<()>,
    state: QuietMutex<State>,
    changed: Condvar,
    /// When the thread will next look. In the past while it is awake. It changes under the lock.
    wakes_at: AtomicInstant,
    /// The thread's, at its start.
    niceness: OnceLock<i32>,
    pub(super) alarms: Alarms,
}

#[derive(Default)]
struct State {
    newly_watched: Vec<Arc<Scheduler>>,
    /// What it has to do as the [starter](threads::spawn_starter).
    starts: Vec<threads::Body>,
}

/// The schedulers that are to be watched again, by time and then by address.
#[derive(Default)]
struct Rechecks(BTreeMap<(Instant, usize), Weak<Scheduler>>);

impl Rechecks {
    fn recheck_at(&self) -> Instant {
        self.0.first_key_value().map_or(Instant::NEVER, |(&(time, _), _)| time)
    }

    /// For one that needs no more ticks for now.
    fn plan(&mut self, scheduler: &Scheduler) {
        let (due, address) = (scheduler.next_check(), scheduler.me.as_ptr().addr());
        let before = std::mem::replace(&mut *scheduler.recheck_at.lock(), due);
        self.0.remove(&(before, address));
        if due != Instant::NEVER {
            self.0.insert((due, address), scheduler.me.clone());
        }
    }

    /// Ticks those that are due, and adds any that needs more ticks to `watched`.
    fn tick_overdue(&mut self, now: Instant, watched: &mut Vec<Arc<Scheduler>>) {
        while let Some(first) = self.0.first_entry().filter(|first| first.key().0 <= now) {
            match first.remove().upgrade().filter(|scheduler| scheduler.watch.begin_ticks()) {
                Some(scheduler) if scheduler.tick() => watched.push(scheduler),
                Some(scheduler) => self.plan(&scheduler),
                None => {}
            }
        }
    }
}

impl RealClock for Runtime {
    #[inline]
    fn set_alarm(deadline: Instant, alarm: Alarm) -> AlarmId {
        RUNTIME.monitor.set_alarm_in(own_shard(), deadline, alarm)
    }

    #[inline]
    fn cancel_alarm(id: AlarmId) -> Option<Alarm> {
        RUNTIME.monitor.cancel_alarm(id)
    }
}

#[inline]
fn own_shard() -> ShardId {
    context().worker.with(|worker| worker.map(|it| it.alarms).unwrap_or_default())
}

impl Monitor {
    pub fn start(&'static self) -> Result {
        let ask = |start| {
            RUNTIME.monitor.update(Instant::default(), |it| {
                (!Phase::Ended.is_reached()).then(|| it.starts.push(start)).is_some()
            })
        };
        let spawn = || threads::spawn_starter("actorrt-monitor".into(), || self.run(), ask);
        self.thread.get_or_try_init(spawn).copied()
    }

    /// Sets an alarm that no worker wakes for.
    pub fn set_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        self.set_alarm_in(ShardId::default(), deadline, alarm)
    }

    #[inline]
    fn set_alarm_in(&self, shard: ShardId, deadline: Instant, alarm: Alarm) -> AlarmId {
        let (id, is_earliest) = self.alarms.set(shard, deadline, alarm);
        if is_earliest {
            self.look_after(deadline);
        }
        id
    }

    /// Sees to it that the thread looks soon after an alarm is due.
    #[cold]
    fn look_after(&self, deadline: Instant) {
        let latest = self.alarms.due(deadline) + COALESCE;
        // Pairs with the fence in `wait`.
        fence(SeqCst);
        if latest < self.wakes_at.get() {
            self.update(latest, |_| ());
        }
    }

    #[inline]
    pub fn cancel_alarm(&self, id: AlarmId) -> Option<Alarm> {
        self.alarms.cancel(id)
    }

    /// Whether the alarm is left to the monitor, though the calling thread would wake for it.
    #[inline]
    pub fn is_better_set_here(&self, id: AlarmId) -> bool {
        ShardId::of(id) == ShardId::default() && own_shard() != ShardId::default()
    }

    /// Whether the calling thread has a lower priority than the monitor. It must not ring then: every
    /// timer would wait whenever it lost its core.
    pub(super) fn outranks_caller(&self) -> bool {
        self.niceness.get().is_some_and(|&own| own < sys::niceness())
    }

    /// See [`Alarms::ring_many`].
    pub fn ring_many(&self, make_due: impl FnOnce(Instant, usize) -> usize) {
        self.alarms.ring_many(make_due);
    }

    pub fn watch(&self, scheduler: Arc<Scheduler>) {
        self.update(Instant::after(TICK), |it| it.newly_watched.push(scheduler));
    }

    pub fn wake(&self) {
        self.update(Instant::default(), |_| ());
    }

    /// Changes the state, and wakes the thread unless it will look by `deadline` anyway.
    fn update<T>(&self, deadline: Instant, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        if deadline < self.wakes_at.get() {
            self.wakes_at.set(Instant::default());
            drop(state);
            self.changed.notify_one();
        }
        result
    }

    /// Waits until `busy_at`, or until it is to ring, which is not before `next_ringing`. Gives that
    /// time, and false if either has come by `now`.
    fn wait(
        &self,
        state: QuietGuard<'_, State>,
        now: Instant,
        busy_at: Instant,
        next_ringing: Instant,
    ) -> (Instant, bool) {
        self.wakes_at.set(Instant::NEVER);
        // Pairs with the fence in `look_after`.
        fence(SeqCst);
        let rings_at = next_ringing.max(self.alarms.due_for_monitor());
        let wakes_at = busy_at.min(rings_at);
        self.wakes_at.set(wakes_at);
        let _state = if now < wakes_at { self.changed.wait_until(state, wakes_at) } else { state };
        self.wakes_at.set(Instant::default());
        (rings_at, now < wakes_at)
    }

    fn run(&self) {
        handle::destroy_elsewhere(destroy_on_a_worker);
        _ = self.niceness.set(sys::niceness());
        let mut watched: Vec<Arc<Scheduler>> = Vec::new();
        let mut rechecks = Rechecks::default();
        let mut next_tick = Instant::NEVER;
        let mut next_ringing = Instant::default();
        loop {
            let mut state = self.state.lock();
            if let Some(start) = state.starts.pop() {
                drop(state);
                start();
                continue;
            }
            let now = Instant::now();
            if watched.is_empty() && !state.newly_watched.is_empty() {
                next_tick = now + TICK;
            }
            watched.append(&mut state.newly_watched);
            if Phase::Ended.is_reached() && watched.is_empty() && !Phase::Exiting.is_reached() {
                drop(state);
                return self.alarms.stop();
            } else if Phase::Exiting.is_reached() {
                return;
            }
            let busy_at = next_tick.min(rechecks.recheck_at());
            let (rings_at, has_waited) = self.wait(state, now, busy_at, next_ringing);
            if has_waited {
                // Most likely a worker has rung what it woke for, and will ring the next too.
                if rings_at.has_passed() && !self.alarms.due_for_monitor().has_passed() {
                    next_ringing = rings_at + COALESCE;
                }
                continue;
            }

            if now >= rings_at {
                let is_unfinished = self.alarms.ring_due(now) == Some(true);
                next_ringing = if is_unfinished { now } else { now + COALESCE };
            }
            if now >= next_tick {
                for scheduler in watched.extract_if(.., |scheduler| !scheduler.tick()) {
                    rechecks.plan(&scheduler);
                }
                next_tick = Instant::NEVER;
            }
            rechecks.tick_overdue(now, &mut watched);
            if !watched.is_empty() {
                next_tick = next_tick.min(Instant::after(TICK));
            } else if self.alarms.due_for_monitor() == Instant::NEVER {
                alloc::flush_thread();
            }
        }
    }
}

pub fn destroy_on_a_worker(object: Garbage) {
    // With no scheduler, it is dropped here: late timers are better than a leak.
    if let Ok(shared) = super::shared() {
        shared.schedule(Job::from_fn(|| drop(object)));
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use super::*;
    use crate::base::Handle;
    use crate::base::testing::check;
    use crate::exec::Promise;

    /// A lost wake leaves the monitor waiting for ever, which loom reports as a deadlock.
    #[test]
    fn an_alarm_that_is_set_as_the_monitor_falls_asleep_wakes_it() {
        check(|| {
            let (monitor, now) = (Arc::new(Monitor::default()), Instant::default() + TICK);
            // Made beforehand, since loom cannot see a `OnceLock`.
            let shard = monitor.alarms.join();
            let shared = monitor.clone();
            let thread = loom::thread::spawn(move || {
                while shared.wait(shared.state.lock(), now, Instant::NEVER, Instant::default()).1 {}
            });
            let target = Promise::quiet().1.header().downgrade();
            let alarm = Alarm { target, token: 0, ring: |_, _, _| () };
            let id = monitor.set_alarm_in(shard, Instant::default(), alarm);
            thread.join().unwrap();
            assert!(monitor.cancel_alarm(id).is_some());
        });
    }
}
