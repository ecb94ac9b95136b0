//! What the threads of schedulers and of pools have in common: their limits, hooks and set-up.

use std::time::Duration;

use super::wait::ThreadOwner;
use crate::base::context::{Scoped, Slot, context};
use crate::base::handle::LiveGuard;
use crate::base::{Hook, UserData};

/// The most workers that run at once, and also the most spare threads.
pub const MAX_THREADS: usize = 4096;
/// Each costs address space for its stack and little else, so the cap only has to stop a runaway.
pub const DEFAULT_EXTRA_THREADS: usize = 512;
/// How long a worker sleeps before it gives back memory.
pub(crate) const TRIM_AFTER: Duration = Duration::from_secs(1);

/// Host functions that a worker calls, always in pairs.
#[derive(Default)]
pub struct Hooks {
    /// Passed to every hook, and dropped when the executor and its threads are gone.
    pub context: UserData,
    /// First on a new thread.
    pub thread_start: Hook,
    /// Last on a thread.
    pub thread_stop: Hook,
    /// Before a run of turns.
    pub batch_begin: Hook,
    /// After a run of turns: when work runs out, or the time slice does.
    pub batch_end: Hook,
    /// Before a turn blocks in one of our waits.
    pub block_begin: Hook,
    /// After that wait.
    pub block_end: Hook,
    /// Last, so that it outlasts the context.
    pub live_guard: Option<LiveGuard>,
}

impl Hooks {
    /// Calls the one that `which` picks, with the context that it was made for.
    #[inline]
    pub(crate) fn call(&self, which: fn(&Self) -> Hook) {
        which(self).call(&self.context);
    }
}

/// The state of a scheduler's or a pool's thread.
pub(crate) trait WorkerThread: ThreadOwner + Sized {
    /// Whether it is still the thread's current worker in `thread_stop`.
    const IS_CURRENT_IN_STOP_HOOK: bool;

    /// Starts as a searcher, and returns when the thread is to end.
    fn work(&self);

    /// Works between the thread's hooks, as the value of `current` and the owner of its waits.
    fn run_thread<'a, S: Slot<Value<'a> = Self>>(&self, current: &Scoped<S>, hooks: &Hooks) {
        let stop_if = |is_due: bool| is_due.then(|| hooks.call(|it| it.thread_stop));
        current.set(Some(self), || {
            context().owner.set(Some(self), || {
                hooks.call(|it| it.thread_start);
                self.work();
                stop_if(Self::IS_CURRENT_IN_STOP_HOOK);
            });
        });
        stop_if(!Self::IS_CURRENT_IN_STOP_HOOK);
    }
}
