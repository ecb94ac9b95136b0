//! Blocking calls: they let go of the GIL, and Ctrl-C ends them.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use pyo3::prelude::*;

use crate::error::NO_ROOM;
use crate::helpers::helpers;
use crate::native::{Failure, Result};
use crate::time::Time;
use crate::{executor, gate, shim, sys};

/// Polls are 50 ms apart, so this one comes when asyncio would call a callback slow.
const LONG_WAIT_POLL: u32 = 2;

#[derive(Default)]
struct Watch {
    polls: Cell<u32>,
    /// What a signal handler raised.
    interruption: Cell<Option<PyErr>>,
}

thread_local! {
    /// Waits nest when a signal handler or a predicate makes one.
    static WATCH: Cell<*const Watch> = const { Cell::new(ptr::null()) };
}

fn install(watch: *const Watch) -> *const Watch {
    // SAFETY: a watch is replaced before it goes out of scope.
    unsafe {
        sys::actorrt_thread_set_interrupt_poll(
            (!watch.is_null()).then_some(poll),
            watch.cast_mut().cast(),
        );
    }
    WATCH.replace(watch)
}

unsafe extern "C" fn poll(watch: *mut c_void) -> bool {
    // SAFETY: see `install`.
    let watch = unsafe { &*watch.cast::<Watch>() };
    watch.polls.update(|polls| polls.saturating_add(1));
    let checked = gate::enter(|py| {
        py.check_signals()?;
        // It says whether this thread gets signals. If not, there is nothing more to look for.
        if watch.polls.get() == LONG_WAIT_POLL
            && !shim::call0(helpers(py).on_long_wait.bind(py))?.is_truthy()?
        {
            install(ptr::null());
        }
        Ok(())
    });
    checked.and_then(PyResult::err).map(|error| watch.interruption.set(Some(error))).is_some()
}

/// `wait` must not touch Python, other than through the gate.
pub fn block<T>(py: Python<'_>, wait: impl FnOnce() -> Result<T>) -> PyResult<T> {
    /// PyO3 asks for `Send` only as a way to keep Python objects out.
    struct SameThread<T>(T);
    // SAFETY: `detach` runs its closure on this thread.
    unsafe impl<T> Send for SameThread<T> {}

    let (watch, is_worker) = (Watch::default(), executor::is_worker());
    let outer = install(if is_worker { ptr::null() } else { &raw const watch });
    let wait = SameThread(wait);
    let SameThread(result) = py.detach(move || {
        let wait = wait;
        let result = wait.0();
        if !is_worker {
            executor::let_worker_finish();
        }
        SameThread(result)
    });
    install(outer);
    result.map_err(|failure| watch.interruption.take().unwrap_or_else(|| failure.into()))
}

/// Sends by `attempt`, and keeps the GIL unless it has to wait for room.
#[inline]
pub fn deliver<T>(
    py: Python<'_>,
    timeout: Time,
    attempt: impl Fn(sys::actorrt_delivery) -> Result<T>,
) -> PyResult<T> {
    match attempt(sys::ACTORRT_DELIVER_TRY) {
        Err(full @ Failure { status: sys::ACTORRT_FULL, .. }) => {
            wait_for_room(py, timeout, full, &|| attempt(sys::ACTORRT_DELIVER_WAIT))
        }
        result => Ok(result?),
    }
}

#[cold]
fn wait_for_room<T>(
    py: Python<'_>,
    timeout: Time,
    full: Failure,
    send: &dyn Fn() -> Result<T>,
) -> PyResult<T> {
    let no_room = Failure { status: NO_ROOM, ..full };
    if timeout.0 == 0 {
        return Err(no_room.into());
    }
    // SAFETY: it has no preconditions.
    let limit = |time: Time| unsafe { sys::actorrt_thread_limit_waits(time.0) };
    block(py, || {
        limit(timeout);
        let sent = send();
        limit(Time::FOREVER);
        sent.map_err(|it| if it.status == sys::ACTORRT_TIMEOUT { no_room } else { it })
    })
}
