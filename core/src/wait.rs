//! The one place where a thread blocks on a future.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use crate::clock::Instant;
use crate::error;
use crate::error::Result;
use crate::future::Future;
use crate::process::Phase;
use crate::sync::{self, Parker};

/// Long enough to cover the wake of a sleeping worker and a short call on it.
const SPIN: Duration = Duration::from_micros(30);
/// Short enough that Ctrl-C feels immediate.
const INTERRUPT_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How the owner of a thread, such as a scheduler, learns that the thread blocks.
pub(crate) trait ThreadOwner {
    /// An error refuses the wait, and then `after_blocking` is not called.
    fn before_blocking(&self) -> Result;
    fn after_blocking(&self);
}

/// Returns true to end the wait that the calling thread is in.
pub type InterruptPoll = unsafe extern "C" fn(context: *mut c_void) -> bool;

thread_local! {
    static OWNER: Cell<Option<NonNull<dyn ThreadOwner>>> = const { Cell::new(None) };
    static INTERRUPT_POLL: Cell<Option<(InterruptPoll, *mut c_void)>> = const { Cell::new(None) };
}

/// # Safety
/// `owner` stays valid until it is replaced.
pub(crate) unsafe fn set_thread_owner(owner: Option<NonNull<dyn ThreadOwner>>) {
    OWNER.set(owner);
}

/// Has this thread's waits ask `poll`, every 50 ms, whether to give up.
///
/// # Safety
/// `poll(context)` must be safe to call on this thread until it is replaced.
pub unsafe fn set_interrupt_poll(poll: Option<InterruptPoll>, context: *mut c_void) {
    INTERRUPT_POLL.set(poll.map(|poll| (poll, context)));
}

/// Blocks until `future` is ready. An error is about the wait, and leaves the future as it is.
pub(crate) fn block_on(future: &Future, deadline: Instant) -> Result {
    if future.is_ready() {
        return Ok(());
    }
    if Phase::Exiting.is_reached() {
        return Err(error!(Closed, "the process is exiting"));
    }
    // Taken out meanwhile, since the owner's hooks run host code, which may wait in turn.
    let installed = OWNER.take();
    // SAFETY: promised to `set_thread_owner`.
    let owner = installed.map(|owner| unsafe { owner.as_ref() });
    let admitted = owner.map_or(Ok(()), ThreadOwner::before_blocking);
    let result = admitted.and_then(|()| {
        let result = sleep_on(future, deadline);
        owner.inspect(|owner| owner.after_blocking());
        result
    });
    OWNER.set(installed);
    result
}

fn sleep_on(future: &Future, deadline: Instant) -> Result {
    if sync::spin_for(SPIN, || future.is_ready().then_some(())).is_some() {
        return Ok(());
    }
    let parker = Arc::new(Parker::default());
    future.unpark_when_ready(&parker);
    while !future.is_ready() {
        if deadline.has_passed() {
            return Err(error!(Timeout, "the wait timed out"));
        }
        let Some((poll, context)) = INTERRUPT_POLL.get() else {
            parker.park_until(deadline);
            continue;
        };
        let woken = parker.park_until(deadline.min(Instant::after(INTERRUPT_POLL_INTERVAL)));
        // SAFETY: promised to `set_interrupt_poll`.
        if !woken && unsafe { poll(context) } {
            return Err(error!(Interrupted, "the wait was interrupted"));
        }
    }
    Ok(())
}
