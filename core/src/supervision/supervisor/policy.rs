//! Which children a failure restarts, how soon, and when to give up.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::base::Instant;

/// Which children are restarted with the one that failed.
#[derive(Clone, Copy)]
pub enum Strategy {
    /// None.
    OneForOne,
    /// All.
    OneForAll,
    /// Those that were added after it.
    RestForOne,
}

/// After which exits a child is restarted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Restart {
    /// A crash or a kill.
    OnFailure,
    /// A normal stop too, unless it came through the supervised reference.
    Always,
    /// None, not even a sibling's.
    Never,
}

/// The settings of a supervisor.
#[derive(Clone, Copy)]
pub struct Policy {
    /// Who is restarted together.
    pub strategy: Strategy,
    /// More restarts than this within `period` end the supervisor.
    pub max_restarts: usize,
    /// How long a restart counts.
    pub period: Duration,
    /// The pause before a restart. It doubles with each restart that still counts.
    pub backoff: Duration,
    /// Where the doubling ends.
    pub max_backoff: Duration,
    /// How long a child gets to stop before it is killed.
    pub stop_timeout: Duration,
}

impl Strategy {
    /// The numbers of the children that restart when the one with the number `failed` does.
    pub(super) fn affected(self, failed: u64) -> RangeInclusive<u64> {
        match self {
            Self::OneForOne => failed..=failed,
            Self::OneForAll => 0..=u64::MAX,
            Self::RestForOne => failed..=u64::MAX,
        }
    }
}

/// The restarts that still count, oldest first.
#[derive(Default)]
pub(super) struct History(VecDeque<Instant>);

impl History {
    /// Records a restart, and gives the pause before it. `None` if it is one too many.
    pub fn record(&mut self, policy: &Policy, now: Instant) -> Option<Duration> {
        while self.0.front().is_some_and(|&then| now.since(then) >= policy.period) {
            self.0.pop_front();
        }
        let earlier = self.0.len();
        if earlier >= policy.max_restarts {
            return None;
        }
        self.0.push_back(now);
        let factor = 2u32.saturating_pow(earlier.try_into().unwrap_or(u32::MAX));
        Some(policy.backoff.saturating_mul(factor).min(policy.max_backoff.max(policy.backoff)))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_to_its_cap_and_old_restarts_stop_counting() {
        let seconds = Duration::from_secs;
        let policy = Policy {
            strategy: Strategy::OneForOne,
            max_restarts: 4,
            period: seconds(100),
            backoff: seconds(1),
            max_backoff: seconds(5),
            stop_timeout: seconds(0),
        };
        let mut history = History::default();
        let pauses = [0, 1, 2, 3, 4, 101, 300].map(|time| {
            history.record(&policy, Instant::default() + seconds(time)).map(|it| it.as_secs())
        });
        assert_eq!(pauses, [Some(1), Some(2), Some(4), Some(5), None, Some(4), Some(1)]);
    }
}
