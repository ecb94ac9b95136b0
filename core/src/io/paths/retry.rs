//! Rescanning on a timer, with backoff, for as long as a path cannot be fully watched.

use std::time::Duration;
use std::{io, mem};

use crate::base::Instant;
use crate::io::registration::Registration;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// A shorter failure is ordinary: a log is made first, and gets its owner and mode afterwards.
const LOGGED_AFTER: Duration = Duration::from_secs(1);

/// How much of a path a scan was able to watch.
#[derive(Default)]
pub enum Coverage {
    #[default]
    Full,
    /// The path can be used, but some change to it might not be reported.
    Partial,
    Failed(io::Error),
}

impl Coverage {
    pub fn set_partial(&mut self) {
        if let Self::Full = self {
            *self = Self::Partial;
        }
    }
}

#[derive(Default)]
pub struct Retry {
    incomplete_since: Option<Instant>,
    failing_since: Option<Instant>,
    is_logged: bool,
}

impl Retry {
    /// Sets the alarm unless the coverage is full. Gives a lasting failure once, to be logged.
    pub fn schedule(&mut self, registration: &Registration, coverage: &Coverage) -> Option<String> {
        if let Coverage::Full = coverage {
            *self = Self::default();
            return None;
        }
        let now = Instant::now();
        let lasted = now.since(*self.incomplete_since.get_or_insert(now));
        registration.wake_by(now + lasted.clamp(FIRST_PAUSE, LONGEST_PAUSE));
        let Coverage::Failed(cause) = coverage else {
            (self.failing_since, self.is_logged) = (None, false);
            return None;
        };
        let is_long = now.since(*self.failing_since.get_or_insert(now)) >= LOGGED_AFTER;
        (is_long && !mem::replace(&mut self.is_logged, true)).then(|| cause.to_string())
    }
}
