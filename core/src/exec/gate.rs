//! Which new work the runtime takes, on its way out.

use std::cell::Cell;

use crate::base::error::Result;
use crate::base::runtime::Phase;
use crate::exec::stage;
use crate::{actor, error, pool, scheduler};

thread_local! {
    static IS_ADOPTED: Cell<bool> = const { Cell::new(false) };
}

/// Has a shutdown take the calling thread's sends for as long as it takes the actors' own.
pub fn adopt_thread() {
    IS_ADOPTED.set(true);
}

/// The same, until the result is dropped.
pub(crate) fn adopt_thread_for_now() -> impl Sized {
    scopeguard::guard(IS_ADOPTED.replace(true), |was_adopted| IS_ADOPTED.set(was_adopted))
}

/// Fails if the runtime takes no new work from the calling thread.
pub(crate) fn admit_work() -> Result {
    if Phase::Closed.is_reached() {
        Err(error!(Closed, "the runtime has shut down"))
    } else if Phase::Draining.is_reached() && !is_inside() && !IS_ADOPTED.get() {
        Err(error!(Closed, "the runtime is shutting down"))
    } else {
        Ok(())
    }
}

/// Whether the calling thread does work that an ending waits for.
pub(crate) fn is_inside() -> bool {
    stage::is_player()
        || scheduler::is_worker_thread()
        || pool::is_pool_thread()
        || actor::with_current(|actor| actor.is_some())
}
