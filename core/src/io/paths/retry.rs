//! Looking again by the clock, for as long as the system cannot be asked to tell.

use std::time::Duration;
use std::{io, mem};

use crate::base::clock::Instant;
use crate::io::port::Port;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// A shorter failure is ordinary: a log is made first, and gets its owner and mode afterwards.
const LOGGED_AFTER: Duration = Duration::from_secs(1);

/// What a look has left unwatched.
#[derive(Default)]
pub enum Trouble {
    #[default]
    None,
    /// The path can be used, but some change to it might not be told.
    BlindSpot,
    Failure(io::Error),
}

impl Trouble {
    pub fn note_blind_spot(&mut self) {
        if let Self::None = self {
            *self = Self::BlindSpot;
        }
    }
}

#[derive(Default)]
pub struct Retry {
    troubled_since: Option<Instant>,
    failing_since: Option<Instant>,
    is_logged: bool,
}

impl Retry {
    /// Sets the alarm if there is trouble. Gives its cause once, when that is to be logged.
    pub fn plan(&mut self, port: &Port, trouble: &Trouble) -> Option<String> {
        if let Trouble::None = trouble {
            *self = Self::default();
            return None;
        }
        let now = Instant::now();
        let lasted = now.since(*self.troubled_since.get_or_insert(now));
        port.wake_by(now + lasted.clamp(FIRST_PAUSE, LONGEST_PAUSE));
        let Trouble::Failure(cause) = trouble else {
            (self.failing_since, self.is_logged) = (None, false);
            return None;
        };
        let is_long = now.since(*self.failing_since.get_or_insert(now)) >= LOGGED_AFTER;
        (is_long && !mem::replace(&mut self.is_logged, true)).then(|| cause.to_string())
    }
}
