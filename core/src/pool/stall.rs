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
    next_look: Option<Instant>,
    /// The pool's changes and the suspects' CPU time at the last look.
    last_seen: Option<(u64, Duration)>,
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
        change(signs);
        self.watch.suspects += usize::from(signs.is_suspect());
        self.changes += 1;
    }

    #[inline]
    fn may_be_stalled(&self) -> bool {
        self.watch.suspects > 0 && self.watch.suspects == self.running && self.line.has_due()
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
        if seen.is_some() && self.watch.last_seen.take() == seen {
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
    fn observe(&self) -> Option<(u64, Duration)> {
        let unseen = self.all_signs().filter(|it| !it.is_blocked).filter_map(|it| it.subtask);
        let asleep_at = |(_, it): (_, ThreadProbe)| it.cpu_time().filter(|_| !it.is_runnable());
        Some((self.changes, unseen.map(asleep_at).sum::<Option<_>>()?))
    }

    fn rescue(&mut self) {
        if !self.may_add_extra_thread() {
            return;
        }
        let queued_subtask = |it: &Signs| Some(it.subtask?.0).filter(|&key| self.line.is_due(key));
        let subtask = self.all_signs().find_map(queued_subtask);
        let rescued = subtask.or_else(|| self.line.first()).and_then(|key| self.remove(key));
        self.needed.extend(rescued);
    }
}
