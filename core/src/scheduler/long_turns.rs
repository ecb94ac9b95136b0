//! The warning about a turn that keeps its thread for too long.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::actor::Actor;
use crate::base::clock::Instant;
use crate::base::handle;
use crate::base::log::warning;
use crate::exec::executor::JobId;
use crate::scheduler;

static LIMIT_NS: AtomicU64 = AtomicU64::new(10_000_000_000);

/// `Duration::MAX` turns the warning off.
pub fn set_limit(limit: Duration) {
    LIMIT_NS.store(limit.as_nanos().try_into().unwrap_or(u64::MAX), Relaxed);
}

pub(crate) fn limit() -> Duration {
    Duration::from_nanos(LIMIT_NS.load(Relaxed))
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
    // Ours may be the last reference to an actor, and this thread no place for its destructor.
    let who = handle::destroying_by(scheduler::destroy_on_a_worker, || {
        let actor = handle::all_actors::<Actor>().into_iter().find(|it| Some(it.job_id()) == job);
        actor.map_or("a call".into(), |actor| format!("a turn of {}", *actor))
    });
    warning!("{who} has run for more than {:?} on {executor}", limit());
}
