//! Keeps a pool going when all its threads wait for tasks that have no thread.
//!
//! A wait of ours for a queued task is dealt with at once, in `worker`. This is for the rest: a
//! wait that leads back to the pool by some other way, or one that we cannot see, such as on a
//! `std::future`. If nothing has moved for the scale-out time, one more task starts.

use std::time::Duration;

use super::crew::{SeatId, State};
use super::line::Key;
use crate::clock::Instant;
use crate::os::ThreadProbe;

/// Long enough for a task to reach its wait. It is also the pace while each rescued task turns out
/// to wait for another.
const GLANCE: Duration = Duration::from_millis(10);
/// Threads that use less than one part in this many of a core are taken to be polling.
const POLLING_SHARE: u32 = 8;

/// Why one thread's task may be waiting for the pool.
#[derive(Default)]
pub struct Signs {
    /// It is in one of our waits.
    pub is_blocked: bool,
    /// The last task with a future that it submitted, and the means to see whether it sleeps.
    pub subtask: Option<(Key, ThreadProbe)>,
    /// Its task was started past the maximum.
    pub is_extra: bool,
}

impl Signs {
    fn is_suspect(&self) -> bool {
        self.is_blocked || self.subtask.is_some()
    }
}

#[derive(Default)]
pub struct Watch {
    /// How many threads have signs of waiting.
    suspects: usize,
    /// How many of those are in one of our waits.
    pub blocked: usize,
    /// Whether the first needed task may start even with no place for it.
    pub is_rescuing: bool,
    next_look: Option<Instant>,
    last_seen: Option<Sight>,
}

/// A pool at a moment when all its threads slept.
#[derive(Clone, Copy)]
struct Sight {
    time: Instant,
    changes: u64,
    /// Of the threads whose waits we cannot see.
    cpu_time: Duration,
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
        (self.next_look, self.last_seen) = (None, None);
    }
}

impl State {
    pub fn change_signs(&mut self, seat: SeatId, change: impl FnOnce(&mut Signs)) {
        let signs = &mut self.seats[seat].signs;
        self.watch.suspects -= usize::from(signs.is_suspect());
        self.watch.blocked -= usize::from(signs.is_blocked);
        change(signs);
        self.watch.blocked += usize::from(signs.is_blocked);
        self.watch.suspects += usize::from(signs.is_suspect());
        self.changes += 1;
    }

    #[inline]
    fn may_be_stalled(&self) -> bool {
        self.watch.suspects > 0
            && self.watch.suspects == self.running
            && (self.line.has_due() || !self.needed.is_empty())
    }

    #[inline]
    pub fn next_look(&mut self) -> Instant {
        match self.may_be_stalled() {
            true => *self.watch.next_look.get_or_insert_with(|| Instant::after(GLANCE)),
            false => Instant::NEVER,
        }
    }

    pub fn look_for_stall(&mut self) {
        if self.watch.next_look.take_if(|time| time.has_passed()).is_none() {
            return;
        }
        let seen = self.may_be_stalled().then(|| self.observe()).flatten();
        if seen.zip(self.watch.last_seen.take()).is_some_and(|(now, then)| now.is_still_since(then))
        {
            return self.rescue();
        }
        let is_chain = self.all_signs().any(|it| it.is_extra && it.subtask.is_some());
        let patience = if is_chain { GLANCE } else { self.settings.scale_out.max(GLANCE) };
        self.watch.last_seen = seen;
        self.watch.next_look = seen.map(|_| Instant::after(patience));
    }

    fn all_signs(&self) -> impl Iterator<Item = &Signs> {
        self.seats.values().map(|seat| &seat.signs)
    }

    /// `None` if any thread is at work.
    fn observe(&self) -> Option<Sight> {
        let unseen = self.all_signs().filter(|it| !it.is_blocked).filter_map(|it| it.subtask);
        let asleep_at = |(_, it): (_, ThreadProbe)| it.cpu_time().filter(|_| !it.is_runnable());
        let cpu_time = unseen.map(asleep_at).sum::<Option<_>>()?;
        Some(Sight { time: Instant::now(), changes: self.changes, cpu_time })
    }

    fn rescue(&mut self) {
        if !self.may_add_extra_thread() {
            return;
        }
        let queued_subtask = |it: &Signs| Some(it.subtask?.0).filter(|&key| self.line.is_due(key));
        let subtask = self.all_signs().find_map(queued_subtask);
        let key = subtask.or_else(|| self.line.first().filter(|_| self.needed.is_empty()));
        if let Some(item) = key.and_then(|key| self.remove(key)) {
            self.needed.push_front(item);
        }
        self.watch.is_rescuing = true;
    }
}
