//! Keeps a pool going when all its threads wait for tasks that have no thread.
//!
//! A wait of ours for a queued task is dealt with at once, in `waits`. This is for the rest: a wait
//! that leads back to the pool by some other way, or one that we cannot see, such as on a
//! `std::future`. If nothing has moved for the scale-out time, one more task starts, unless
//! `answerers` finds that every wait will end without it.

use std::sync::Arc;
use std::time::Duration;

use super::answerers::Remedy;
use super::crew::{Crew, SeatId, State};
use super::line::Key;
use crate::base::clock::Instant;
use crate::base::handle::Ref;
use crate::base::probe::ThreadProbe;
use crate::base::runtime::Phase;
use crate::error;
use crate::exec::future::Future;
use crate::exec::wait::Sleeper;
use crate::scheduler::stillness::{self, Stillness};

/// Long enough for a task to reach its wait. It is also the pace while each rescued task turns out
/// to wait for another.
const GLANCE: Duration = Duration::from_millis(10);
/// Threads that use less than one part in this many of a core are taken to be polling.
const POLLING_SHARE: u32 = 8;

/// Why one thread's task may be waiting for the pool.
#[derive(Default)]
pub struct Signs {
    /// The one of our waits that it is in.
    pub wait: Option<Wait>,
    /// The last task with a future that it submitted, and the means to see whether it sleeps.
    pub subtask: Option<(Key, ThreadProbe)>,
    /// Its task was started past the maximum.
    pub is_extra: bool,
}

pub struct Wait {
    pub sleeper: Arc<Sleeper>,
    /// See `links`.
    pub link: Ref<Future>,
    /// Whether a needed task may run in its thread's place.
    pub lends_place: bool,
}

impl Signs {
    fn lends_place(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.lends_place)
    }

    fn is_suspect(&self) -> bool {
        self.wait.is_some() || self.subtask.is_some()
    }
}

#[derive(Default)]
pub struct Watch {
    /// How many threads have signs of waiting.
    suspects: usize,
    /// How many of those are in one of our waits.
    pub blocked: usize,
    /// How many of those lend their places.
    pub lenders: usize,
    /// Whether the first needed task may start even with no place for it.
    pub is_rescuing: bool,
    next_look: Option<Instant>,
    last_seen: Option<Sight>,
    /// Where the kernel cannot be asked: the looks since the pool's `changes` were that many.
    stillness: Option<(u64, Stillness)>,
}

/// A pool at a moment when all its threads slept.
#[derive(Clone, Copy)]
struct Sight {
    time: Instant,
    changes: u64,
    /// Of the threads whose waits we cannot see.
    cpu_time: Duration,
    /// False if some of those may only be preempted.
    is_certain: bool,
}

impl Sight {
    fn is_still_since(self, before: Self) -> bool {
        let used = self.cpu_time.saturating_sub(before.cpu_time);
        self.changes == before.changes && used <= self.time.since(before.time) / POLLING_SHARE
    }
}

impl Watch {
    /// For new settings.
    pub fn restart(&mut self) {
        (self.next_look, self.last_seen, self.stillness) = (None, None, None);
    }
}

impl State {
    pub fn change_signs(&mut self, seat: SeatId, change: impl FnOnce(&mut Signs)) {
        let signs = &mut self.seats[seat].signs;
        self.watch.suspects -= usize::from(signs.is_suspect());
        self.watch.blocked -= usize::from(signs.wait.is_some());
        self.watch.lenders -= usize::from(signs.lends_place());
        change(signs);
        self.watch.lenders += usize::from(signs.lends_place());
        self.watch.blocked += usize::from(signs.wait.is_some());
        self.watch.suspects += usize::from(signs.is_suspect());
        self.changes += 1;
    }

    #[inline]
    fn may_be_stalled(&self) -> bool {
        self.watch.suspects > 0 && self.watch.suspects == self.running && self.backlog.has_due()
    }

    #[inline]
    pub fn next_look(&mut self) -> Instant {
        match self.may_be_stalled() {
            true => *self.watch.next_look.get_or_insert_with(|| Instant::after(GLANCE)),
            false => Instant::NEVER,
        }
    }

    /// Rescues the pool if a thread is in a wait that we cannot see. If they are all in ours, it gives
    /// what they wait for, which has to be followed without the lock.
    pub fn look_for_stall(&mut self) -> Option<Vec<Ref<Future>>> {
        self.watch.next_look.take_if(|time| time.has_passed())?;
        let seen = self.may_be_stalled().then(|| self.observe()).flatten();
        let before = self.watch.last_seen.take();
        if let Some(pause) = seen.filter(|it| !it.is_certain).and_then(|it| self.doubt(it)) {
            self.watch.next_look = Some(Instant::after(pause));
            return None;
        }
        let is_stalled = seen.zip(before).is_some_and(|(now, then)| now.is_still_since(then));
        if is_stalled && self.watch.blocked < self.running {
            self.rescue(Remedy::Guess);
            return None;
        }
        let is_chain = self.all_signs().any(|it| it.is_extra && it.subtask.is_some());
        let patience = if is_chain { GLANCE } else { self.settings.scale_out.max(GLANCE) };
        self.watch.last_seen = seen;
        self.watch.next_look = seen.map(|_| Instant::after(patience));
        is_stalled.then(|| self.waits().filter_map(|wait| wait.sleeper.awaited()).collect())
    }

    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.all_signs().filter_map(|signs| signs.wait.as_ref())
    }

    /// The system has refused a thread. If all wait while a task is needed, one has to give up.
    pub fn fail_a_stuck_wait(&self, crew: &Crew) {
        if self.backlog.needed_count() > 0
            && self.watch.blocked == self.seats.len()
            && !Phase::Exiting.is_reached()
            && let Some(wait) = self.waits().max_by_key(|wait| wait.lends_place)
        {
            let error = error!(Exhausted, "{crew} cannot start a thread for a task that is needed");
            wait.sleeper.interrupt(error);
        }
    }

    fn all_signs(&self) -> impl Iterator<Item = &Signs> {
        self.seats.values().map(|seat| &seat.signs)
    }

    /// `None` if any thread is at work.
    fn observe(&self) -> Option<Sight> {
        let unseen = self.all_signs().filter(|it| it.wait.is_none()).filter_map(|it| it.subtask);
        let (mut cpu_time, mut is_certain) = (Duration::ZERO, true);
        for (_, probe) in unseen {
            cpu_time += probe.cpu_time()?;
            match probe.is_runnable() {
                Some(true) => return None,
                Some(false) => {}
                None => is_certain = false,
            }
        }
        Some(Sight { time: Instant::now(), changes: self.changes, cpu_time, is_certain })
    }

    /// How soon to look again, unless the threads have been still for long enough to be asleep.
    fn doubt(&mut self, seen: Sight) -> Option<Duration> {
        let has_changed = self.watch.stillness.take_if(|it| it.0 != seen.changes).is_some();
        let (_, looks) = self.watch.stillness.get_or_insert((seen.changes, Stillness::cautious()));
        match looks.look(seen.cpu_time) && !has_changed {
            true => (!looks.is_asleep(self.running)).then_some(stillness::INTERVAL),
            false => Some(GLANCE),
        }
    }

    pub fn rescue(&mut self, remedy: Remedy) {
        if !self.may_add_extra_thread() {
            return;
        }
        let line = self.backlog.line();
        let queued_subtask =
            |it: &Signs| Some(it.subtask?.0).filter(|&it| line.get_due(it).is_some());
        let key = match remedy {
            Remedy::Start(key) => Some(key),
            Remedy::Guess => (self.all_signs().find_map(queued_subtask))
                .or_else(|| line.first().filter(|_| self.backlog.needed_count() == 0)),
        };
        key.inspect(|&key| self.backlog.mark_needed(key));
        self.watch.is_rescuing = true;
        self.watch.restart();
    }
}
