//! An actor at one moment, for a report. Nothing here blocks on a lock for long.

use std::fmt;

use super::Actor;
use crate::base::trace::cause::Cause;

pub struct Snapshot {
    pub state: &'static str,
    /// The messages that have not started.
    pub queued: u64,
    /// The timers, repeating ones too.
    pub delayed: usize,
    pub waits: Vec<Wait>,
}

/// What a blocked or suspended call waits for, and which call that is.
pub struct Wait(String, Option<Cause>);

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)?;
        self.1.as_ref().map_or(Ok(()), |cause| write!(f, ", in {cause}"))
    }
}

impl Snapshot {
    pub fn is_busy(&self) -> bool {
        !matches!(self.state, "idle" | "stopped") || self.delayed > 0
    }
}

impl Actor {
    /// `None` if it is locked.
    pub(crate) fn waits(&self) -> Option<Vec<Wait>> {
        self.snapshot().map(|snapshot| snapshot.waits)
    }

    /// `None` if it is locked.
    pub(crate) fn snapshot(&self) -> Option<Snapshot> {
        let cold = self.side.get().map(|side| side.cold.lock_briefly());
        let cold = cold.map_or(Some(None), |locked| locked.map(Some))?;
        let delayed = cold.as_ref().and_then(|it| it.timers.peek()).map_or(0, |all| all.len());
        let suspensions = cold.as_ref().and_then(|cold| cold.suspensions.peek());
        let mut awaited = suspensions.map(|it| it.awaited()).unwrap_or_default();
        let debts = cold.as_ref().and_then(|cold| cold.debts.peek());
        awaited.extend(debts.into_iter().flat_map(|it| it.awaited()).map(|paid| (paid, None)));
        let is_muted = debts.is_some_and(|it| it.is_muting());
        let queued = self.depth_with(cold.as_deref());
        let is_blocked = suspensions.is_some_and(|it| it.is_blocked());
        let (word, is_started) = (self.word().state(), self.is_started());
        let (unfinished, is_in_turn) = self.progress.unfinished_and_turn(self.word());
        drop(cold);

        let is_running = is_in_turn && is_started && unfinished > 0;
        let state = match () {
            () if !is_started => "unstarted",
            () if is_running && is_blocked => "blocked",
            () if is_running => "running",
            () if word.is_closed() => "stopped",
            () if word.is_closing() => "stopping",
            () if is_muted => "muted",
            () if unfinished > 0 => "ready",
            () if !awaited.is_empty() => "suspended",
            () => "idle",
        };
        let waits = awaited.into_iter().map(|(future, cause)| Wait(future.describe(), cause));
        Some(Snapshot { state, queued, delayed, waits: waits.collect() })
    }
}
