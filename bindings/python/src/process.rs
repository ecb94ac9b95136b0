//! The start and the end of the runtime in an interpreter, and its log.

use std::ffi::{c_char, c_void};
use std::io::Write;
use std::ptr;
use std::sync::atomic::Ordering;

use pyo3::prelude::*;

use crate::blocking::block;
use crate::helpers::{self, Helpers};
use crate::native::{self, run};
use crate::time::Time;
use crate::{executor, gate, shim, sys};

unsafe extern "C" fn log(_: *mut c_void, level: sys::actorrt_log_level, line: *const c_char) {
    // SAFETY: the library passes a C string.
    let line = unsafe { native::text(line) };
    let copy = line.clone();
    let is_passed_on = executor::run_or_post(move |py| {
        shim::discard_result(py, shim::call(helpers::helpers(py).log.bind(py), (level, copy)));
    });
    if !is_passed_on && level >= sys::ACTORRT_LOG_WARNING {
        // There is nowhere to report that this failed.
        _ = writeln!(std::io::stderr(), "actorrt: {line}");
    }
}

#[pyfunction]
pub fn install(py: Python<'_>, helpers: Helpers, has_gil: bool) {
    helpers::install(py, helpers);
    executor::HAS_GIL.store(has_gil, Ordering::Relaxed);
    executor::remember_signal_mask();
    // SAFETY: the handler needs no context, and an extension module is never unloaded.
    unsafe { sys::actorrt_log_set_handler(Some(log), ptr::null_mut(), None) }
}

#[pyfunction]
pub fn shutdown(py: Python<'_>, timeout: Time) -> PyResult<()> {
    block(py, || run!(actorrt_shutdown(timeout.0)))
}

/// From here on, the runtime's threads keep out of the interpreter.
#[pyfunction]
pub fn close_gate(py: Python<'_>) {
    gate::close(py);
    executor::let_workers_leave(py);
}

#[pyfunction]
pub fn forget_parent() {
    gate::forget_other_threads();
    executor::forget_threads();
}

#[pyfunction]
pub fn live_handles() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { sys::actorrt_live_handles() }
}

#[pyfunction]
pub fn to_seconds(time: Time) -> f64 {
    time.seconds()
}
