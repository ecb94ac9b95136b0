//! Durations, and blocking calls: they let go of the GIL, and Ctrl-C ends them.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::error::NO_ROOM;
use super::workers;
use crate::capi::{self, Failure, Result, Time};
use crate::cpython::prelude::*;

/// From seconds, a `timedelta`, or `None` for ever.
impl<'py> FromPyObject<'_, 'py> for Time {
    type Error = PyErr;

    fn extract(time: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if time.is_none() {
            return Ok(Self::FOREVER);
        }
        let seconds = to_float(&time).or_else(|_| {
            let wrong = |_| {
                let kind = time.get_type();
                PyTypeError::new_err(format!("a duration is seconds or a timedelta, not {kind}"))
            };
            let total = shim::getattr(&time, intern!(time.py(), "total_seconds")).map_err(wrong)?;
            to_float(&shim::call(&total, ())?)
        })?;
        if seconds.is_nan() {
            return Err(PyValueError::new_err("a duration cannot be NaN"));
        }
        // Rounded up, so that nothing is early. The cast saturates.
        Ok(Self((seconds * 1e9).ceil().max(0.0) as i64))
    }
}

/// A number that is too large for a float is infinite.
fn to_float(number: &Object<'_>) -> PyResult<f64> {
    let py = number.py();
    number.extract().or_else(|error: PyErr| {
        if !error.is_instance_of::<PyOverflowError>(py) {
            return Err(error);
        }
        let is_positive = shim::call(&stdlib::import(py, "operator", "gt")?, (number, 0))?;
        Ok(if is_positive.is_truthy()? { f64::INFINITY } else { f64::NEG_INFINITY })
    })
}

/// Polls are 50 ms apart, so this one comes when asyncio would call a callback slow.
const LONG_WAIT_POLL: u32 = 2;

/// Warns if the wait holds up a loop, and stops polling on a thread that gets no signals.
fn on_long_wait(py: Python<'_>) -> PyResult<()> {
    if stdlib::running_loop(py).is_some() {
        let logger = shim::call(&stdlib::import(py, "logging", "getLogger")?, ("actorrt",))?;
        let line =
            ("a blocking wait is holding up an asyncio loop: use await",).into_pyobject(py)?;
        let options = [("stack_info", true)].into_py_dict(py)?;
        shim::apply(&shim::getattr(&logger, intern!(py, "warning"))?, line, Some(&options))?;
    }
    let threading = |name| shim::call(&stdlib::import(py, "threading", name)?, ());
    let main = shim::getattr(&threading("main_thread")?, intern!(py, "ident"))?;
    if threading("get_ident")?.ne(main)? {
        capi::stop_polling();
    }
    Ok(())
}

/// `wait` must not touch Python, other than through the gate.
pub fn block<T: Send>(py: Python<'_>, wait: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let (polls, interruption, is_worker) =
        (Cell::new(0_u32), Cell::new(None), workers::is_worker());
    let poll = || {
        polls.update(|polls| polls.saturating_add(1));
        let checked = gate::enter(|py| {
            py.check_signals()?;
            if polls.get() == LONG_WAIT_POLL { on_long_wait(py) } else { Ok(()) }
        });
        checked.and_then(PyResult::err).map(|error| interruption.set(Some(error))).is_some()
    };
    let result =
        capi::with_interrupt_poll((!is_worker).then_some(&poll), || workers::detach_for(py, wait));
    result.map_err(|failure| interruption.take().unwrap_or_else(|| failure.into()))
}

/// Polls without the GIL for as long as a blocking wait would before it sleeps.
pub fn spin_until(py: Python<'_>, is_over: impl Fn() -> bool + Sync) -> bool {
    const LIMIT: Duration = Duration::from_micros(30);
    /// Past this, the thread that we wait for may well need our core.
    const YIELD_AFTER: Duration = Duration::from_micros(3);
    workers::detach_for(py, || {
        let began = Instant::now();
        while !is_over() {
            match began.elapsed() {
                spent if spent >= LIMIT => return false,
                spent if spent >= YIELD_AFTER => std::thread::yield_now(),
                _ => std::hint::spin_loop(),
            }
        }
        true
    })
}

/// Sends by `attempt`, which takes a delivery, and keeps the GIL unless it has to wait for room.
#[inline]
pub fn deliver<T: Send>(
    py: Python<'_>,
    timeout: Time,
    attempt: impl Fn(u32) -> Result<T> + Sync,
) -> PyResult<T> {
    match attempt(capi::DELIVER_TRY) {
        Err(Failure { status: capi::FULL, message }) => {
            wait_for_room(py, timeout, Failure { status: NO_ROOM, message }, &attempt)
        }
        result => Ok(result?),
    }
}

#[cold]
fn wait_for_room<T: Send>(
    py: Python<'_>,
    timeout: Time,
    no_room: Failure,
    attempt: &(dyn Fn(u32) -> Result<T> + Sync),
) -> PyResult<T> {
    if timeout.0 == 0 {
        return Err(no_room.into());
    }
    block(py, || {
        capi::limit_waits(timeout);
        let sent = attempt(capi::DELIVER_WAIT);
        capi::limit_waits(Time::FOREVER);
        sent.map_err(|it| if it.status == capi::TIMEOUT { no_room } else { it })
    })
}
