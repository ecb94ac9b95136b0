//! The one thread that fires every alarm, and ticks each scheduler that has a worker awake.
//!
//! It runs no host code, so no actor can make a timer late: even the destructors that it sets off
//! run on a worker. Its lock is a leaf, which it drops before it rings, ticks or starts a thread.
//!
//! - It is *awake*, or *waits* until `wakes_at`, which is never if it has nothing to do. Any thread
//!   may add work under the lock, and wakes it only if that work is due earlier.
//! - An alarm is *set* until it is taken out under the lock, by a cancel or to ring. So only one of
//!   those gets it, but it may ring after a cancel that came too late.
//! - Whoever raises a scheduler's `is_watched` puts it on the list to tick. Only the monitor lowers
//!   that, and it then looks at the workers once more.
//! - It *ends* at once in `exit`. After a shutdown it waits until no scheduler needs a tick, and
//!   rings the remaining alarms as not due.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::Scheduler;
use crate::base::handle::{self, Garbage};
use crate::base::probe::SAMPLE_INTERVAL;
use crate::base::runtime::{Part, part};
use crate::base::sync::{Condvar, TryOnce};
use crate::base::{Instant, Phase, QuietMutex, RUNTIME, Result, alloc, threads};
use crate::exec::timer::{Alarm, AlarmId, TimerQueue};
use crate::exec::{Executor, Job};

/// A stuck worker is noticed within two ticks, which keeps the contract of about a millisecond.
pub const TICK: Duration = SAMPLE_INTERVAL;
/// Alarms that are closer together than this share a wake, which costs far more than they do.
const COALESCE: Duration = Duration::from_micros(300);
/// Close to the kernel's own timer slack.
const RESOLUTION: Duration = Duration::from_micros(100);
/// The most alarms that ring in a row, so that a flood of them does not hold up a tick.
const MAX_RINGS: usize = 1024;

impl Part for part::Monitor {
    type State = Monitor;
}

#[derive(Default)]
pub struct Monitor {
    thread: TryOnce<()>,
    state: QuietMutex<State>,
    changed: Condvar,
}

struct State {
    timers: TimerQueue,
    newly_watched: Vec<Arc<Scheduler>>,
    /// What it has to do as the [starter](threads::spawn_starter).
    starts: Vec<threads::Body>,
    /// When the thread will next look at this. In the past while it is awake.
    wakes_at: Instant,
}

impl Default for State {
    fn default() -> Self {
        let timers = TimerQueue::new(RESOLUTION);
        Self { timers, newly_watched: Vec::new(), starts: Vec::new(), wakes_at: Instant::default() }
    }
}

/// The schedulers that are to be watched again, by time and then by address.
#[derive(Default)]
struct Rechecks(BTreeMap<(Instant, usize), Weak<Scheduler>>);

impl Rechecks {
    fn recheck_at(&self) -> Instant {
        self.0.first_key_value().map_or(Instant::NEVER, |(&(time, _), _)| time)
    }

    /// For one that needs no more ticks, until a stalled worker's turn becomes long.
    fn plan(&mut self, scheduler: &Scheduler) {
        let (due, address) = (scheduler.next_long_turn(), scheduler.me.as_ptr().addr());
        let before = std::mem::replace(&mut *scheduler.recheck_at.lock(), due);
        self.0.remove(&(before, address));
        if due != Instant::NEVER {
            self.0.insert((due, address), scheduler.me.clone());
        }
    }

    fn watch_overdue(&mut self, now: Instant) {
        while let Some(first) = self.0.first_entry().filter(|first| first.key().0 <= now) {
            first.remove().upgrade().inspect(|scheduler| scheduler.ensure_watched());
        }
    }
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

    pub fn set_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        self.update(deadline + COALESCE, |it| it.timers.insert(deadline, alarm))
    }

    pub fn cancel_alarm(&self, id: AlarmId) -> Option<Alarm> {
        self.state.lock().timers.remove(id)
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
        if deadline < state.wakes_at {
            state.wakes_at = Instant::default();
            drop(state);
            self.changed.notify_one();
        }
        result
    }

    fn run(&self) {
        handle::destroy_elsewhere(destroy_on_a_worker);
        let mut watched: Vec<Arc<Scheduler>> = Vec::new();
        let mut rechecks = Rechecks::default();
        let mut due = Vec::new();
        let mut next_tick = Instant::NEVER;
        let mut next_firing = Instant::default();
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
                let unrung = state.timers.take_all();
                drop(state);
                return unrung.for_each(|it| it.ring(false));
            } else if Phase::Exiting.is_reached() {
                return;
            }
            let recheck_at = rechecks.recheck_at();
            let wakes_at = next_tick.min(recheck_at).min(next_firing.max(state.timers.next_due()));
            if now < wakes_at {
                state.wakes_at = wakes_at;
                self.changed.wait_until(state, wakes_at).wakes_at = Instant::default();
                continue;
            }
            due.extend(std::iter::from_fn(|| state.timers.pop_due(now)).take(MAX_RINGS));
            let has_alarms = state.timers.next_due() != Instant::NEVER;
            drop(state);

            if !due.is_empty() {
                next_firing = if due.len() < MAX_RINGS { now + COALESCE } else { now };
                Alarm::ring_all(&due);
                due.clear();
            }
            rechecks.watch_overdue(now);
            if now >= next_tick {
                for scheduler in watched.extract_if(.., |scheduler| !scheduler.tick()) {
                    rechecks.plan(&scheduler);
                }
                next_tick = if watched.is_empty() { Instant::NEVER } else { Instant::after(TICK) };
                if watched.is_empty() && !has_alarms {
                    alloc::flush_thread();
                }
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
