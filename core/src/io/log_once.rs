//! Logging the sends that a stream or a socket refuses, for senders that ignore the result.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::base::{Error, warning};

/// A bit for each status that has been logged.
#[derive(Default)]
pub struct LogOnce(AtomicU32);

impl LogOnce {
    /// Logs only the first error of each status, since such a sender keeps sending. Hold no lock.
    #[cold]
    pub fn report(&self, what: &str, error: &Error) {
        let kind = 1 << error.status() as u32;
        if self.0.fetch_or(kind, Relaxed) & kind == 0 {
            warning!("{what} was refused, and more like it will not be logged: {error}");
        }
    }
}
