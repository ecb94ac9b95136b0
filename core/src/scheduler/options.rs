//! How a scheduler is set up.

use crate::base::{Result, error, setting, threads, warning};
use crate::exec::worker::{DEFAULT_EXTRA_THREADS, MAX_THREADS};

/// The settings of a scheduler.
pub struct Options {
    /// The start of its threads' names.
    pub name: String,
    /// How many workers run at once. Zero means one per CPU.
    pub threads: usize,
    /// How many spare threads it may have, for blocked workers.
    pub extra_threads: usize,
    /// One thread, which is never replaced. The two counts are then ignored.
    pub is_dedicated: bool,
    /// Whether `batch_begin` takes a lock that the host's code may drop and retake.
    pub batch_holds_lock: bool,
}

impl Options {
    pub(super) fn shared() -> Self {
        let setting = setting::raw("ACTORRT_THREADS");
        let threads = parse_thread_count(&setting.to_string_lossy()).unwrap_or_else(|error| {
            warning!("{error}; using one thread per CPU");
            0
        });
        Self {
            name: "actorrt".into(),
            threads,
            extra_threads: DEFAULT_EXTRA_THREADS,
            is_dedicated: false,
            batch_holds_lock: false,
        }
    }

    /// Checks the counts, and replaces those that stand for something else.
    pub(super) fn resolved(mut self) -> Result<Self> {
        if self.is_dedicated {
            (self.threads, self.extra_threads) = (1, 0);
        }
        let counts = [("threads", self.threads), ("extra threads", self.extra_threads)];
        if let Some((name, count)) = counts.into_iter().find(|it| it.1 > MAX_THREADS) {
            return Err(error!(
                InvalidArgument,
                "{count} {name} are over the limit of {MAX_THREADS}"
            ));
        }
        if self.threads == 0 {
            self.threads = threads::available_cpus().min(MAX_THREADS);
        }
        Ok(self)
    }
}

fn parse_thread_count(setting: &str) -> Result<usize> {
    match setting.trim().parse() {
        Ok(count @ ..=MAX_THREADS) => Ok(count),
        _ if setting.trim().is_empty() => Ok(0),
        _ => Err(error!(
            InvalidArgument,
            "ACTORRT_THREADS is {setting:?}, not a whole number from 0 to {MAX_THREADS}"
        )),
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_thread_count_reads_as_people_type_it() {
        for (setting, count) in [("4", 4), (" 4 ", 4), ("+04\r\n", 4), ("", 0), (" ", 0)] {
            assert_eq!(parse_thread_count(setting).unwrap(), count);
        }
        for setting in ["-1", "four", "2.5", "4 4", "4097"] {
            let error = parse_thread_count(setting).unwrap_err();
            assert!(error.message().contains(setting), "{error}");
        }
    }
}
