//! All the pools that have not ended, for the end of the runtime.

use std::ptr;

use super::crew::Crew;
use super::work::{self, Item, Loss};
use super::worker::Worker;
use crate::clock::Instant;
use crate::diagnostics::dump::Counters;
use crate::error;
use crate::handle::{Handle, Ref};
use crate::process::PerProcess;
use crate::sync::QuietMutex;

/// It also keeps a released pool whose delayed tasks have no thread yet.
static ALL: PerProcess<QuietMutex<Vec<Ref<Crew>>>> = PerProcess::new(QuietMutex::default);

pub(super) fn join(crew: &Crew) {
    ALL.lock().push(crew.to_ref());
}

/// The caller has a reference.
pub(super) fn leave(crew: &Crew) {
    ALL.lock().retain(|other| !ptr::eq(&**other, crew));
}

fn all() -> Vec<Ref<Crew>> {
    ALL.lock().clone()
}

/// Whether the calling thread is a pool's.
pub(crate) fn is_pool_thread() -> bool {
    Worker::with_current(|worker| worker.is_some())
}

/// Drops the tasks that are not due, and starts the pools that were waiting to be.
pub(crate) fn begin_draining() {
    for crew in all() {
        let mut state = crew.lock();
        state.is_started = true;
        state.line.advance(Instant::now);
        let delayed = state.line.take_delayed();
        state.room(true).turn_away();
        delayed.iter().for_each(|_| state.room(true).leave());
        crew.review(state);
        let works = delayed.into_iter().map(|(_, item)| item).filter_map(Item::into_dropped);
        work::discard(works, Loss::Unexpected, &error!(Closed, "the runtime is shutting down"));
    }
}

/// `None` while any has a task to run now. Otherwise numbers that change whenever any runs one.
pub(crate) fn rest_stamps() -> Option<Vec<u64>> {
    let stamp = |crew: &Ref<Crew>| {
        let state = crew.lock();
        let is_busy = state.running > 0 || state.line.has_due() || !state.needed.is_empty();
        (!is_busy).then_some(state.changes)
    };
    all().iter().map(stamp).collect()
}

pub(crate) fn describe_busy() -> Vec<String> {
    let describe = |crew: &Ref<Crew>| {
        let mut state = crew.lock();
        let pending = state.running + state.needed.len() + state.room(false).used();
        (pending > 0).then(|| format!("{} ({pending} pending)", **crew))
    };
    all().iter().filter_map(describe).collect()
}

/// `None` if any stays locked for a moment.
pub(crate) fn counters() -> Option<Vec<Counters>> {
    let count = |crew: &Ref<Crew>| {
        let mut state = crew.state.lock_briefly()?;
        let (queued, delayed) = (state.room(false).used(), state.room(true).used());
        let counts = [
            ("threads", state.seats.len()),
            ("running", state.running),
            ("queued", queued),
            ("delayed", delayed),
        ];
        Some((crew.options.name.clone(), counts.map(|(what, count)| (what, count as u64)).into()))
    };
    let all = ALL.lock_briefly()?.clone();
    all.iter().map(count).collect()
}

pub(crate) fn stop_all() {
    all().iter().for_each(|crew| _ = crew.stop(Some(Loss::Unexpected)));
}

/// Whether another thread is in a task, and not waiting inside the runtime.
pub(crate) fn is_any_other_task_running() -> bool {
    all().iter().any(|crew| {
        let state = crew.lock();
        let blocked = state.seats.values().filter(|seat| seat.signs.is_blocked).count();
        state.running > blocked + usize::from(Worker::is_in(crew))
    })
}
