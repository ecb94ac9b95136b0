//! Warning of input that has no handler, which would otherwise look like a hang.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::base::{Instant, warning};
use crate::io::Handler;

/// Another thread may be about to set the handler.
const MAX_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub enum Unhandled {
    #[default]
    None,
    WarnsAt(Instant),
    /// Once is enough for a stream.
    Logged,
}

impl Unhandled {
    /// Notes whether input is waiting for a handler, and gives the time at which to say so.
    #[inline]
    pub fn note(&mut self, is_waiting: bool) -> Option<Instant> {
        let due = match *self {
            Self::Logged => return None,
            _ if !is_waiting => None,
            Self::WarnsAt(due) => Some(due),
            Self::None => Some(Instant::after(MAX_WAIT)),
        };
        *self = due.map_or(Self::None, Self::WarnsAt);
        due
    }

    /// True once, when the caller is to [`warn`].
    pub fn take_due(&mut self) -> bool {
        let is_due = matches!(self, Self::WarnsAt(due) if due.has_passed());
        if is_due {
            *self = Self::Logged;
        }
        is_due
    }

    /// A handler for a stream that can no longer be given one.
    pub fn discarder(self) -> Handler {
        let is_logged = AtomicBool::new(matches!(self, Self::Logged));
        Arc::new(move |_, _| {
            if !is_logged.swap(true, Relaxed) {
                warning!("a stream was dropped with no frame handler, so its input is thrown away");
            }
        })
    }
}

pub fn warn() {
    warning!("a stream has input and no frame handler, so neither that nor its end is delivered");
}
