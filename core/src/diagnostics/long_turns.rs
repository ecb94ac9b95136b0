//! The warning about a turn that keeps its thread for too long.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::actor::Actor;
use crate::executor::JobId;
use crate::handle;
use crate::log::warning;

static LIMIT_NS: AtomicU64 = AtomicU64::new(10_000_000_000);

/// `Duration::MAX` turns the warning off.
pub fn set_limit(limit: Duration) {
    LIMIT_NS.store(limit.as_nanos().try_into().unwrap_or(u64::MAX), Relaxed);
}

pub(crate) fn limit() -> Duration {
    Duration::from_nanos(LIMIT_NS.load(Relaxed))
}

/// Logs that `job` has kept a thread of `executor` past the limit. It may have ended since.
#[cold]
pub(crate) fn report(job: Option<JobId>, executor: &str) {
    let actor = handle::all_actors::<Actor>().into_iter().find(|it| Some(it.job_id()) == job);
    let who = actor.map_or("a call".into(), |actor| format!("a turn of {}", *actor));
    warning!("{who} has run for more than {:?} on {executor}", limit());
}
