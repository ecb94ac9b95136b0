//! What a worker learns from its last searches: how long to look, and how soon to steal.

use std::ops::Range;
use std::time::Duration;

use crate::base::clock::Instant;

/// The longest that it looks for work before it sleeps. The contract allows 50 µs.
const MAX_SEARCH: Duration = Duration::from_micros(40);
/// A whole search might have spared a shorter sleep than this, much of which is the wake itself.
const BRIEF_SLEEP: Duration = Duration::from_micros(200);
/// Moving a shorter turn than this costs the two cores more in cache misses than it saves.
const WORTH_STEALING: Duration = Duration::from_micros(1);
/// With this many jobs queued the others need help, however small the ones at the front are.
const SWAMPED: usize = 256;
const MIN_PAUSE: Duration = Duration::from_micros(1);
const MAX_PAUSE: Duration = Duration::from_micros(32);
/// Once its pauses add up to this, it steals as many jobs as are queued. That keeps fairness.
const MAX_WITHHELD: Duration = Duration::from_micros(400);

pub struct Habits {
    search: Duration,
    /// From the end of one theft's work to the next theft.
    pause: Duration,
    next_theft: Instant,
    /// The sum of the pauses since it last reached `MAX_WITHHELD`.
    withheld: Duration,
    /// The thefts that it is to make without a pause.
    owed: usize,
}

/// A stolen job, and all the work that followed from it.
pub struct Theft {
    pub busy: Range<Instant>,
    pub turns: u64,
    /// With all workers, afterwards.
    pub still_queued: usize,
}

impl Theft {
    /// A job that wakes others is the start of work that can go on beside its victim's.
    fn is_petty(&self) -> bool {
        self.turns == 1
            && self.busy.end.since(self.busy.start) < WORTH_STEALING
            && self.still_queued < SWAMPED
    }
}

impl Habits {
    pub fn new() -> Self {
        Self {
            search: MAX_SEARCH,
            pause: Duration::ZERO,
            next_theft: Instant::default(),
            withheld: Duration::ZERO,
            owed: 0,
        }
    }

    pub fn search(&self) -> Duration {
        self.search
    }

    /// Until then it leaves other workers' queues alone.
    pub fn next_theft(&self) -> Instant {
        self.next_theft
    }

    /// It ran dry, and found more work without sleeping.
    pub fn note_find(&mut self) {
        self.search = MAX_SEARCH;
    }

    pub fn note_sleep(&mut self, slept: Duration) {
        match slept < BRIEF_SLEEP {
            true => self.search = MAX_SEARCH,
            false => *self = Self { search: self.search / 2, ..Self::new() },
        }
    }

    pub fn note_theft(&mut self, theft: Theft) {
        self.next_theft = theft.busy.end;
        if self.withheld >= MAX_WITHHELD {
            (self.withheld, self.owed) = (Duration::ZERO, theft.still_queued);
        }
        self.owed = self.owed.min(theft.still_queued);
        if self.owed > 0 {
            self.owed -= 1;
            return;
        }
        self.pause = match theft.is_petty() {
            true => (self.pause * 2).clamp(MIN_PAUSE, MAX_PAUSE),
            false => self.pause / 2,
        };
        self.withheld += self.pause;
        self.next_theft = theft.busy.end + self.pause;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_millis(1);

    /// Steals as soon as it may. Gives the pause that follows.
    fn steal(habits: &mut Habits, gained: Duration, turns: u64, still_queued: usize) -> Duration {
        let at = habits.next_theft();
        habits.note_theft(Theft { busy: at..at + gained, turns, still_queued });
        habits.next_theft().since(at + gained)
    }

    fn steal_a_trifle(habits: &mut Habits, still_queued: usize) -> Duration {
        steal(habits, Duration::ZERO, 1, still_queued)
    }

    fn after_petty_thefts(count: usize) -> Habits {
        let mut habits = Habits::new();
        (0..count).for_each(|_| _ = steal_a_trifle(&mut habits, 0));
        habits
    }

    #[test]
    fn long_sleeps_end_the_search_until_work_comes_quickly_again() {
        let cures: [fn(&mut Habits); 2] = [Habits::note_find, |it| it.note_sleep(BRIEF_SLEEP / 2)];
        for cure in cures {
            let mut habits = Habits::new();
            (0..20).for_each(|_| habits.note_sleep(LONG));
            assert_eq!(habits.search(), Duration::ZERO);
            cure(&mut habits);
            assert_eq!(habits.search(), MAX_SEARCH);
        }
    }

    #[test]
    fn petty_thefts_lengthen_the_pause_up_to_a_limit() {
        assert_eq!(steal_a_trifle(&mut Habits::new(), 0), MIN_PAUSE);
        assert_eq!(steal_a_trifle(&mut after_petty_thefts(40), 0), MAX_PAUSE);
    }

    #[test]
    fn real_work_or_further_turns_or_long_queues_end_the_pauses() {
        let thefts = [(WORTH_STEALING, 1, 0), (Duration::ZERO, 2, 0), (Duration::ZERO, 1, SWAMPED)];
        for (gained, turns, queued) in thefts {
            let mut habits = after_petty_thefts(8);
            (0..20).for_each(|_| _ = steal(&mut habits, gained, turns, queued));
            assert_eq!(habits.pause, Duration::ZERO);
        }
    }

    #[test]
    fn a_long_sleep_ends_the_pauses() {
        let mut habits = after_petty_thefts(8);
        habits.note_sleep(LONG);
        assert_eq!(steal(&mut habits, WORTH_STEALING, 1, 0), Duration::ZERO);
    }

    #[test]
    fn pauses_keep_no_job_waiting_for_long() {
        for (history, queued) in (0..30).flat_map(|it| [1, 20, SWAMPED - 1].map(|len| (it, len))) {
            let mut habits = after_petty_thefts(history);
            // Each job that it takes is replaced, so a job is taken `queued` thefts after it came.
            let pauses: Vec<_> = (0..1000).map(|_| steal_a_trifle(&mut habits, queued)).collect();
            let longest_wait = pauses.windows(queued).map(|it| it.iter().sum::<Duration>()).max();
            assert!(longest_wait.unwrap() <= MAX_WITHHELD + MAX_PAUSE, "{history}, {queued}");
        }
    }
}
