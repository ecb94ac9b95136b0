//! How long an ending waits, and the loop in which it does.

use std::time::Duration;

use crate::base::{Instant, Phase, RUNTIME, Result, error};
use crate::exec::executor::live;
use crate::exec::progress::{self, Extent, Tracing};
use crate::exec::wait;
use crate::{io, sys};

/// The least time that stop hooks and thread exits get, whatever is left of the limit.
pub(super) const MIN_STAGE_TIME: Duration = Duration::from_millis(100);
/// A wait looks often at first, and then more and more seldom.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// Sets how long an exit waits without progress. Zero skips its drain.
pub fn set_exit_grace(grace: Duration) {
    RUNTIME.exit_grace.set(grace);
}

pub(super) fn grace() -> Duration {
    RUNTIME.exit_grace.get()
}

/// When an ending gives up.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    Deadline(Instant),
    /// After this long without progress, or at a second signal.
    Grace(Duration),
}

impl Limit {
    pub fn minimal() -> Self {
        Self::Deadline(Instant::after(MIN_STAGE_TIME))
    }

    /// For a drain that follows one which gave up. A backlog that moves is still finished, and what
    /// is stuck costs little more time.
    pub fn brief(self) -> Self {
        match self {
            Self::Grace(grace) => Self::Grace(grace / 6),
            Self::Deadline(_) => self,
        }
    }

    /// For the next stage of an ending.
    pub fn renewed(self) -> Self {
        match self {
            Self::Deadline(deadline) => {
                Self::Deadline(deadline.max(Instant::after(MIN_STAGE_TIME)))
            }
            Self::Grace(grace) if grace < MIN_STAGE_TIME || sys::termination::is_repeated() => {
                Self::minimal()
            }
            Self::Grace(_) => {
                progress::note_backlog();
                self
            }
        }
    }

    pub fn is_over(self) -> bool {
        match self {
            Self::Deadline(deadline) => deadline.has_passed(),
            Self::Grace(grace) => {
                sys::termination::is_repeated() || progress::stalled_for(grace) >= grace
            }
        }
    }

    /// False if the limit came first.
    pub fn poll(self, mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
        let mut next_check = Instant::after(wait::INTERRUPT_POLL_INTERVAL);
        let mut pause = FIRST_PAUSE;
        while !is_done()? {
            if self.is_over() {
                return Ok(false);
            } else if next_check.has_passed() && !Phase::Exiting.is_reached() {
                wait::check_interrupt()?;
                next_check = Instant::after(wait::INTERRUPT_POLL_INTERVAL);
            }
            if !Phase::Exiting.is_reached() && io::run_own_actors() {
                pause = FIRST_PAUSE;
            } else {
                std::thread::sleep(pause);
                pause = (pause + pause / 4).min(LONGEST_PAUSE);
            }
        }
        Ok(true)
    }

    /// Waits until no other thread is draining or shutting down. `None` if the limit came first.
    pub fn begin_exclusively(self, extent: Extent) -> Result<Option<Tracing>> {
        let limit = match self {
            Self::Deadline(_) => self.renewed(),
            // The other has the same grace, and then the least time for each stage.
            Self::Grace(grace) => Self::Grace(grace.saturating_add(10 * MIN_STAGE_TIME)),
        };
        let mut tracing = None;
        limit.poll(|| {
            tracing = Tracing::begin(extent);
            Ok(tracing.is_some())
        })?;
        Ok(tracing)
    }
}

/// Fails if a wait on this thread would keep an executor from finishing.
pub(super) fn check_thread() -> Result {
    match live::needs_this_thread() {
        true => Err(error!(Deadlock, "shutdown waits for an executor that only this thread runs")),
        false => Ok(()),
    }
}
