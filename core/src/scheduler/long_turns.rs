//! The warning about a turn that keeps its thread for too long.

use std::time::Duration;

use crate::base::{Instant, RUNTIME, handle, warning};
use crate::exec::executor::JobId;
use crate::scheduler;

/// `Duration::MAX` turns the warning off.
pub fn set_limit(limit: Duration) {
    RUNTIME.long_turn.set(limit);
}

pub(crate) fn limit() -> Duration {
    RUNTIME.long_turn.get()
}

/// For a turn on a thread that no monitor watches.
pub(crate) fn on_event_loop<T>(job: JobId, turn: impl FnOnce() -> T) -> T {
    let becomes_long = Instant::after(limit());
    let result = turn();
    if becomes_long.has_passed() {
        report(Some(job), "an event loop");
    }
    result
}

/// Logs that `job` has kept a thread of `executor` past the limit. It may have ended since.
#[cold]
pub(crate) fn report(job: Option<JobId>, executor: &str) {
    // Ours may be the last reference to an actor, whose destructor must not run on this thread.
    let who = handle::destroying_by(scheduler::destroy_on_a_worker, || {
        let actor =
            job.and_then(|job| handle::all_actors().into_iter().find(|it| it.contains(job.0)));
        actor.and_then(|it| it.describe()).map_or("a call".into(), |it| format!("a turn of {it}"))
    });
    warning!("{who} has run for more than {:?} on {executor}", limit());
}
