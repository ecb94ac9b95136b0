//! The one list of live executors: schedulers, hosted executors, pools and simulations.
//!
//! It is how an ending drains them and knows that they are idle, and how a dump finds them. Joining
//! and leaving take constant time. No method of [`Live`] is called under the list's lock.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use slotmap::{DefaultKey, SlotMap};

use crate::base::runtime::{self, Part, part};
use crate::base::{QuietMutex, RUNTIME};

/// What the runtime asks of everything that runs work.
pub(crate) trait Live: Send + Sync {
    /// The first step of a shutdown, while work is still taken.
    fn before_shutdown(&self) {}

    /// From now on it runs what it has without being asked to.
    fn begin_draining(&self, _mode: DrainMode) {}

    /// `None` while it has work to do now.
    fn quiescence(&self) -> Option<Quiescence> {
        Some(Quiescence::default())
    }

    /// Whether it has work that only the host can do, and only on the calling thread.
    fn needs_this_thread(&self) -> bool {
        false
    }

    /// Whether a thread of its own, other than the caller, is in a call and not in one of our waits.
    fn is_running_elsewhere(&self) -> bool {
        false
    }

    /// Has its threads act on the phase that was just entered.
    fn announce_phase(&self) {}

    /// Drops the work that has not started, and takes no more.
    fn close(&self) {}

    /// Names the work that it has, unless that belongs to actors, which are reported by themselves.
    fn describe_busy(&self) -> Option<String> {
        None
    }

    /// Adds itself to a dump. It blocks on no lock for long.
    fn report(&self, _report: &mut Report) {}
}

/// Why the executors are drained.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DrainMode {
    /// Tasks that are not due are dropped.
    Shutdown,
    /// Nothing is dropped or refused, since the host's destructors may have more to run.
    Exit,
}

/// An executor at a moment when it ran nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Quiescence {
    /// Differs from an earlier one if it has had work in between.
    pub stamp: u64,
    /// How many of its threads are in an actor's wait.
    pub blocked: usize,
}

/// The name of a scheduler or a pool, and its counters by name.
pub(crate) type Counters = (String, Vec<(&'static str, u64)>);

/// The executors' part of a dump, oldest first.
#[derive(Default)]
pub(crate) struct Report {
    pub schedulers: Vec<Counters>,
    pub pools: Vec<Counters>,
    /// Something stayed locked for a moment, and is left out.
    pub is_partial: bool,
}

#[derive(Default)]
pub(crate) struct List {
    /// Each with its number in the order of joining.
    members: SlotMap<DefaultKey, (u64, Weak<dyn Live>)>,
    joined: u64,
}

impl Part for part::Executors {
    type State = QuietMutex<List>;
}

/// A place on the list, which dropping this gives up.
pub(crate) struct Membership {
    key: DefaultKey,
    generation: u32,
}

impl Drop for Membership {
    fn drop(&mut self) {
        // A forked child has a list of its own.
        if self.generation == runtime::generation() {
            RUNTIME.executors.lock().members.remove(self.key);
        }
    }
}

/// `member` may still be under construction, as in `Arc::new_cyclic`.
pub(crate) fn join(member: Weak<dyn Live>) -> Membership {
    let mut list = RUNTIME.executors.lock();
    list.joined += 1;
    let entry = (list.joined, member);
    Membership { key: list.members.insert(entry), generation: runtime::generation() }
}

type Members = Vec<(u64, Arc<dyn Live>)>;

impl List {
    /// Drop the result after the lock, since it may hold a member's last reference.
    fn snapshot(&self) -> Members {
        self.members.values().filter_map(|(number, it)| Some((*number, it.upgrade()?))).collect()
    }
}

fn oldest_first(mut members: Members) -> impl DoubleEndedIterator<Item = Arc<dyn Live>> {
    members.sort_unstable_by_key(|&(number, _)| number);
    members.into_iter().map(|(_, member)| member)
}

fn all() -> impl DoubleEndedIterator<Item = Arc<dyn Live>> {
    let members = RUNTIME.executors.lock().snapshot();
    oldest_first(members)
}

/// See [`Live::before_shutdown`]. The newest goes first.
pub(crate) fn before_shutdown() {
    all().rev().for_each(|it| it.before_shutdown());
}

/// See [`Live::begin_draining`]. The newest goes first.
pub(crate) fn begin_draining(mode: DrainMode) {
    all().rev().for_each(|it| it.begin_draining(mode));
}

/// Counts the end of a piece of work that an ending is to wait for.
pub(crate) fn note_progress() {
    RUNTIME.drain_progress.fetch_add(1, Ordering::Relaxed);
}

/// Rises with each [`note_progress`]. A pool calls that for the tasks that it had when it began to
/// drain.
pub(crate) fn progress() -> u64 {
    RUNTIME.drain_progress.load(Ordering::Relaxed)
}

/// Whether there was a moment during this call when none had anything to do. `resting` counts the
/// blocked threads that are not to be waited for.
pub(crate) fn are_all_at_rest(resting: impl FnOnce() -> usize) -> bool {
    // One look could miss work that hops from one executor to another.
    let look = || {
        let members = RUNTIME.executors.lock().snapshot();
        members
            .iter()
            .map(|(number, it)| Some((*number, it.quiescence()?)))
            .collect::<Option<Vec<_>>>()
    };
    look().is_some_and(|first| {
        let blocked: usize = first.iter().map(|(_, rest)| rest.blocked).sum();
        (blocked == 0 || blocked == resting()) && look() == Some(first)
    })
}

/// See [`Live::needs_this_thread`].
pub(crate) fn needs_this_thread() -> bool {
    all().any(|it| it.needs_this_thread())
}

/// See [`Live::is_running_elsewhere`].
pub(crate) fn is_any_running_elsewhere() -> bool {
    all().any(|it| it.is_running_elsewhere())
}

/// See [`Live::announce_phase`].
pub(crate) fn announce_phase() {
    all().for_each(|it| it.announce_phase());
}

/// See [`Live::close`].
pub(crate) fn close_all() {
    all().for_each(|it| it.close());
}

/// See [`Live::describe_busy`].
pub(crate) fn describe_busy() -> Vec<String> {
    all().filter_map(|it| it.describe_busy()).collect()
}

/// See [`Live::report`].
pub(crate) fn report() -> Report {
    let members = RUNTIME.executors.lock_briefly().map(|list| list.snapshot());
    let mut report = Report { is_partial: members.is_none(), ..Report::default() };
    oldest_first(members.unwrap_or_default()).for_each(|it| it.report(&mut report));
    report
}
