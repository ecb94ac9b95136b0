//! What a worker learns from its last searches: how long to look, and how soon to steal.

use std::ops::Range;
use std::time::Duration;

use crate::base::Instant;

/// The longest that it looks for work before it sleeps. The contract allows 50 µs.
const MAX_SEARCH: Duration = Duration::from_micros(40);
/// A full search might have avoided a sleep that is shorter than this.
const BRIEF_SLEEP: Duration = Duration::from_micros(200);
/// Moving a shorter turn than this costs the two cores more in cache misses than it saves.
const WORTH_STEALING: Duration = Duration::from_micros(1);
/// Turns that are shorter than this, and come to wait for room, do little besides.
const WORTH_A_WAIT: Duration = Duration::from_micros(6);
/// A stolen job that leads to as much work as this many such turns can go on beside its victim's.
const CHAT_TURNS: u64 = 16;
/// With this many jobs queued the others need help, however short the turns at the front are.
const LONG_QUEUE: usize = 256;
const MIN_PAUSE: Duration = Duration::from_micros(1);
const MAX_PAUSE: Duration = Duration::from_micros(32);
/// Once its pauses add up to this, it steals as many jobs as are queued. That keeps fairness.
const MAX_TOTAL_PAUSE: Duration = Duration::from_micros(400);

pub struct StealBackoff {
    search: Duration,
    /// From the end of one steal's work to the next steal.
    pause: Duration,
    next_steal: Instant,
    /// The sum of the pauses since it last reached `MAX_TOTAL_PAUSE`.
    total_pause: Duration,
    /// The steals that it is to make without a pause.
    unpaused_steals: usize,
    /// Whether its last steal was worth the move.
    has_gained: bool,
}

/// A stolen job, and all the work that followed from it.
pub struct StealOutcome {
    pub busy: Range<Instant>,
    pub turns: u64,
    /// How many jobs the victim had queued afterwards.
    pub still_queued: usize,
    /// Whether any of it had to wait for room.
    pub was_held_back: bool,
}

impl StealOutcome {
    /// Whether the move has gained nothing.
    fn is_wasted(&self) -> bool {
        self.is_tiny() || self.has_only_crowded()
    }

    /// A few short turns, after which the work was back with the actors that it came from.
    fn is_tiny(&self) -> bool {
        self.has_turns_under(WORTH_STEALING) && self.still_queued < LONG_QUEUE
    }

    /// A quick sender that runs beside its receiver keeps that full, so that every send has to wait.
    fn has_only_crowded(&self) -> bool {
        self.was_held_back && self.has_turns_under(WORTH_A_WAIT)
    }

    fn has_turns_under(&self, length: Duration) -> bool {
        self.busy.end.since(self.busy.start) < length * self.turns.min(CHAT_TURNS) as u32
    }
}

impl StealBackoff {
    pub fn new() -> Self {
        let (pause, next_steal, total_pause, unpaused_steals, has_gained) = Default::default();
        Self { search: MAX_SEARCH, pause, next_steal, total_pause, unpaused_steals, has_gained }
    }

    pub fn search(&self) -> Duration {
        self.search
    }

    /// Until then it leaves other workers' queues alone.
    pub fn next_steal(&self) -> Instant {
        self.next_steal
    }

    /// How many of a victim's jobs to take besides the first. Half of them spares the thief a search
    /// for each, but would split a crowd of actors that only chat.
    pub fn extra_jobs(&self, queued: usize) -> usize {
        let is_worthwhile = queued >= LONG_QUEUE || (self.has_gained && self.pause.is_zero());
        if is_worthwhile { (queued / 2).min(LONG_QUEUE / 2) } else { 0 }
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

    pub fn note_steal(&mut self, outcome: StealOutcome) {
        self.next_steal = outcome.busy.end;
        self.has_gained = !outcome.is_wasted();
        if self.total_pause >= MAX_TOTAL_PAUSE {
            (self.total_pause, self.unpaused_steals) = (Duration::ZERO, outcome.still_queued);
        }
        self.unpaused_steals = self.unpaused_steals.min(outcome.still_queued);
        if self.unpaused_steals > 0 {
            self.unpaused_steals -= 1;
            return;
        }
        self.pause = match outcome.is_wasted() {
            true => (self.pause * 2).clamp(MIN_PAUSE, MAX_PAUSE),
            false => self.pause / 2,
        };
        self.total_pause += self.pause;
        self.next_steal = outcome.busy.end + self.pause;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_millis(1);

    /// Steals as soon as it may. Gives the pause that follows.
    fn steal(backoff: &mut StealBackoff, gained: Duration, turns: u64, queued: usize) -> Duration {
        let at = backoff.next_steal();
        backoff.note_steal(StealOutcome {
            busy: at..at + gained,
            turns,
            still_queued: queued,
            was_held_back: false,
        });
        backoff.next_steal().since(at + gained)
    }

    fn steal_tiny_job(backoff: &mut StealBackoff, still_queued: usize) -> Duration {
        steal(backoff, Duration::ZERO, 1, still_queued)
    }

    fn after_tiny_steals(count: usize) -> StealBackoff {
        let mut backoff = StealBackoff::new();
        (0..count).for_each(|_| _ = steal_tiny_job(&mut backoff, 0));
        backoff
    }

    #[test]
    fn long_sleeps_end_the_search_until_work_comes_quickly_again() {
        let resets: [fn(&mut StealBackoff); 2] =
            [StealBackoff::note_find, |it| it.note_sleep(BRIEF_SLEEP / 2)];
        for reset in resets {
            let mut backoff = StealBackoff::new();
            (0..20).for_each(|_| backoff.note_sleep(LONG));
            assert_eq!(backoff.search(), Duration::ZERO);
            reset(&mut backoff);
            assert_eq!(backoff.search(), MAX_SEARCH);
        }
    }

    #[test]
    fn tiny_steals_lengthen_the_pause_up_to_a_limit() {
        assert_eq!(steal_tiny_job(&mut StealBackoff::new(), 0), MIN_PAUSE);
        assert_eq!(steal_tiny_job(&mut after_tiny_steals(40), 0), MAX_PAUSE);
    }

    #[test]
    fn a_sender_that_found_no_room_lengthens_the_pause_unless_it_did_real_work() {
        for (gained, pause) in [(WORTH_A_WAIT / 2, MIN_PAUSE), (WORTH_A_WAIT, Duration::ZERO)] {
            let (mut backoff, at) = (StealBackoff::new(), Instant::default());
            let busy = at..at + gained;
            backoff.note_steal(StealOutcome {
                busy,
                turns: 1,
                still_queued: 0,
                was_held_back: true,
            });
            assert_eq!(backoff.next_steal(), at + gained + pause);
        }
    }

    #[test]
    fn real_work_or_a_long_run_of_turns_or_long_queues_end_the_pauses() {
        let outcomes = [
            (WORTH_STEALING, 1, 0),
            (WORTH_STEALING * CHAT_TURNS as u32, 1000, 0),
            (Duration::ZERO, 1, LONG_QUEUE),
        ];
        for (gained, turns, queued) in outcomes {
            let mut backoff = after_tiny_steals(8);
            (0..20).for_each(|_| _ = steal(&mut backoff, gained, turns, queued));
            assert_eq!(backoff.pause, Duration::ZERO);
        }
    }

    #[test]
    fn a_few_short_turns_are_as_tiny_as_one() {
        assert_eq!(steal(&mut StealBackoff::new(), WORTH_STEALING, 3, 0), MIN_PAUSE);
    }

    #[test]
    fn half_of_a_queue_is_taken_if_it_is_long_or_steals_have_paid() {
        let mut backoff = after_tiny_steals(1);
        assert_eq!([20, LONG_QUEUE].map(|it| backoff.extra_jobs(it)), [0, LONG_QUEUE / 2]);
        (0..20).for_each(|_| _ = steal(&mut backoff, WORTH_STEALING, 1, 0));
        assert_eq!([1, 20].map(|it| backoff.extra_jobs(it)), [0, 10]);
    }

    #[test]
    fn a_long_sleep_ends_the_pauses() {
        let mut backoff = after_tiny_steals(8);
        backoff.note_sleep(LONG);
        assert_eq!(steal(&mut backoff, WORTH_STEALING, 1, 0), Duration::ZERO);
    }

    #[test]
    fn pauses_keep_no_job_waiting_for_long() {
        for (history, queued) in (0..30).flat_map(|it| [1, 20, LONG_QUEUE - 1].map(|len| (it, len)))
        {
            let mut backoff = after_tiny_steals(history);
            // Each job that it takes is replaced, so a job is taken `queued` steals after it came.
            let pauses: Vec<_> = (0..1000).map(|_| steal_tiny_job(&mut backoff, queued)).collect();
            let longest_wait = pauses.windows(queued).map(|it| it.iter().sum::<Duration>()).max();
            assert!(longest_wait.unwrap() <= MAX_TOTAL_PAUSE + MAX_PAUSE, "{history}, {queued}");
        }
    }
}
