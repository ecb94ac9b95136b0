//! Waiting until the work that was accepted is done.
//!
//! The executors are asked often whether they are at rest. The actors, which may be millions, are
//! looked at only at the start, and when the executors are at rest and no known call is left.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::limit::{self, Limit};
use crate::actor::{self, Actor};
use crate::base::{Handle, Instant, Ref, Result, Weak};
use crate::exec::executor::live;
use crate::exec::progress::{self, Extent, Trace};

/// How often the backlogs are looked at, within the grace.
const SAMPLES_PER_GRACE: u32 = 16;
const LONGEST_SAMPLE_PAUSE: Duration = Duration::from_millis(50);

/// The messages that an actor had at the start. They are not wrapped, so their ends are sampled.
struct Backlog {
    actor: Weak<Actor>,
    /// Set by a marker behind them.
    is_done: Arc<AtomicBool>,
    stamp: u32,
    /// Turns that only set later messages aside must not count for ever.
    ends_left: usize,
}

impl Backlog {
    fn of(actor: &Actor) -> Option<Self> {
        let (is_done, stamp) = (Arc::new(AtomicBool::new(false)), actor.progress_stamp());
        let marked = is_done.clone();
        let has_messages = actor.mark_backlog(move || {
            marked.store(true, Ordering::Relaxed);
            progress::note_backlog();
        });
        let ends_left = actor.event_count();
        has_messages.then(|| Self { actor: actor.downgrade(), is_done, stamp, ends_left })
    }

    /// False once there is nothing more to see.
    fn sample(&mut self) -> bool {
        let is_open = !self.is_done.load(Ordering::Relaxed) && self.ends_left > 0;
        let Some(actor) = is_open.then(|| self.actor.upgrade()).flatten() else { return false };
        if std::mem::replace(&mut self.stamp, actor.progress_stamp()) != self.stamp {
            self.ends_left -= 1;
            progress::note_backlog();
        }
        true
    }
}

/// Keeps a scan of many actors from taking more than a fifth of the time.
#[derive(Default)]
struct Throttle(Instant);

impl Throttle {
    fn run<T>(&mut self, least_pause: Duration, scan: impl FnOnce() -> T) -> Option<T> {
        let began = Some(Instant::now()).filter(|&now| now >= self.0)?;
        let seen = scan();
        self.0 = Instant::after(least_pause.max(4 * Instant::now().since(began)));
        Some(seen)
    }
}

pub(super) struct Drain {
    extent: Extent,
    backlogs: Vec<Backlog>,
    pool_progress: u64,
    /// The actors that the latest scan found unfinished.
    unfinished: Vec<Weak<Actor>>,
    /// When the accepted messages had run, which is when stop timeouts begin.
    first_rest: Option<Instant>,
    sampling: Throttle,
    scanning: Throttle,
}

impl Drain {
    /// Flushes the batchers. Call it while tracing.
    pub fn begin(extent: Extent) -> Self {
        let mut backlogs = Vec::new();
        Trace::of_backlog().expect("the caller is tracing").run(|| {
            for actor in actors_in(extent) {
                if actor.event_count() > 0 {
                    backlogs.extend(Backlog::of(&actor));
                    actor.hasten_flushes();
                }
            }
        });
        Self {
            extent,
            backlogs,
            pool_progress: live::progress(),
            unfinished: Vec::new(),
            first_rest: None,
            sampling: Throttle::default(),
            scanning: Throttle::default(),
        }
    }

    /// False if the limit came first.
    pub fn run(&mut self, limit: Limit) -> Result<bool> {
        limit.poll(|| limit::check_thread().map(|()| self.is_done()))
    }

    /// Looks for progress, and says whether all is done.
    pub fn is_done(&mut self) -> bool {
        self.sample();
        let (activity, extent) = (progress::activity(), self.extent);
        if !is_quiet(extent) {
            return false;
        }
        let since_rest = Instant::now().since(*self.first_rest.get_or_insert_with(Instant::now));
        let waited = since_rest.min(progress::stalled_for(limit::grace()));
        // Actors outside the extent may keep the executors busy. Then each one inside it is checked.
        let is_at_rest = extent.is_none() || is_at_rest();
        let is_unfinished =
            |actor: &Actor| actor.has_calls_to_finish(waited) || (!is_at_rest && actor.is_busy());

        while let Some(last) = self.unfinished.last() {
            if last.upgrade().is_some_and(|actor| is_unfinished(&actor)) {
                return false;
            }
            self.unfinished.pop();
        }
        let scan = || {
            let actors = actors_in(extent).into_iter().filter(|actor| actor.event_count() > 0);
            let flushed = actors.inspect(|actor| actor.hasten_flushes());
            flushed.filter(|actor| is_unfinished(actor)).map(|it| it.downgrade()).collect()
        };
        let Some(unfinished) = self.scanning.run(Duration::ZERO, scan) else { return false };
        self.unfinished = unfinished;
        self.unfinished.is_empty()
            && is_quiet(extent)
            && (progress::activity() == activity || !is_at_rest)
    }

    fn sample(&mut self) {
        let seen = std::mem::replace(&mut self.pool_progress, live::progress());
        if seen != self.pool_progress && self.extent.is_none() {
            progress::note_backlog();
        }
        let pause = (limit::grace() / SAMPLES_PER_GRACE).min(LONGEST_SAMPLE_PAUSE);
        self.sampling.run(pause, || self.backlogs.retain_mut(Backlog::sample));
    }
}

/// Whether no executor has anything to do.
pub(super) fn is_at_rest() -> bool {
    // A sweep may let a muted actor go, or fail a wait.
    !actor::is_sweep_due()
        && live::are_all_at_rest(actor::resting_threads)
        && !actor::is_sweep_due()
}

/// Whether nothing that `extent` has set going is queued or running.
pub(super) fn is_quiet(extent: Extent) -> bool {
    (extent.is_some() && !progress::is_any_in_flight()) || is_at_rest()
}

/// Those whose constructors have ended. Only its driver can run a simulation's.
pub(super) fn actors_in(extent: Extent) -> Vec<Ref<Actor>> {
    let mut actors = Actor::all();
    actors.retain(|it| {
        progress::is_in(it.header(), extent)
            && !it.is_under_construction()
            && !it.is_deterministic()
    });
    actors
}

/// Names those of `actors`, and the pools in `extent`, that have work left.
pub(super) fn describe_busy(extent: Extent, actors: &[Ref<Actor>]) -> Option<String> {
    let pools = if extent.is_none() { live::describe_busy() } else { Vec::new() };
    actor::describe_busy(pools, actors.iter())
}
