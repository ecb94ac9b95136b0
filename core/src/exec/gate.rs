//! Which new work the runtime takes, on its way out.

use std::sync::atomic::Ordering::Relaxed;

use crate::base::context::{self, context};
use crate::base::{Phase, RUNTIME, Ref, Result, Runtime, error};
use crate::exec::{ActorHooks, Future, call, current};
use crate::sys;

/// Has a shutdown take the calling thread's sends for as long as it takes the actors' own.
pub fn adopt_thread() {
    context().is_adopted.set(true);
}

/// The same, until the result is dropped.
pub(crate) fn adopt_thread_for_now() -> impl Sized {
    context::replace_for_now(&context().is_adopted, true)
}

/// Fails if the runtime takes no new work from the calling thread.
pub(crate) fn admit_work() -> Result {
    if Phase::Closed.is_reached() {
        Err(error!(Closed, "the runtime has shut down"))
    } else if Phase::Draining.is_reached() && !is_inside() && !context().is_adopted.get() {
        Err(error!(Closed, "the runtime is shutting down"))
    } else {
        Ok(())
    }
}

/// Whether the calling thread does work that an ending waits for.
pub(crate) fn is_inside() -> bool {
    current::is_own_thread()
        || context().worker.is_set()
        || context().pool_worker.is_set()
        || call::running_actor() != 0
}

/// For a destructor that has begun some work. If it is a static's, the work would race with the other
/// destructors and the halt, so this waits for its `end`, for up to the grace.
pub(crate) fn finish_static(end: impl FnOnce() -> Ref<Future>) {
    let is_static = RUNTIME.waits_for_statics.load(Relaxed) && sys::is_main_thread();
    if is_static && !is_inside() && Runtime::wait(&end(), RUNTIME.exit_grace.get()).is_err() {
        RUNTIME.waits_for_statics.store(false, Relaxed);
    }
}
