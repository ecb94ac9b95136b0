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
use crate::{executor, gate, shim, spawn, sys, termination};

#[derive(Clone)]
pub struct Line(sys::actorrt_log_level, String);

impl Line {
    pub fn log(self, py: Python<'_>) {
        shim::discard_result(py, shim::call(helpers::helpers(py).log.bind(py), (self.0, self.1)));
    }

    pub fn write_to_stderr(&self) {
        if self.0 >= sys::ACTORRT_LOG_WARNING {
            // There is nowhere to report that this failed.
            _ = writeln!(std::io::stderr(), "actorrt: {}", self.1);
        }
    }
}

unsafe extern "C" fn log(_: *mut c_void, level: sys::actorrt_log_level, line: *const c_char) {
    // SAFETY: the library passes a C string.
    let line = Line(level, unsafe { native::text(line) });
    if termination::is_under_way() && !gate::is_closed() && !gate::is_python_thread() {
        return termination::keep_for_report(line);
    }
    let copy = line.clone();
    if !executor::run_or_post(|py| copy.log(py)) {
        line.write_to_stderr();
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

#[pyfunction]
pub fn set_exit_grace(grace: Time) {
    // SAFETY: it has no preconditions.
    unsafe { sys::actorrt_set_exit_grace(grace.0) }
}

fn context_type(only_python: bool) -> *const u32 {
    if only_python { &sys::ACTORRT_CONTEXT_PYTHON } else { ptr::null() }
}

#[pyfunction]
pub fn drain(py: Python<'_>, only_python: bool) -> PyResult<()> {
    block(py, || run!(actorrt_drain(context_type(only_python))))
}

#[pyfunction]
pub fn finish(py: Python<'_>, only_python: bool, drains: bool) -> PyResult<()> {
    block(py, || run!(actorrt_finish(context_type(only_python), drains)))
}

/// For a thread that does only the actors' work, so that a shutdown does not refuse what it sends.
#[pyfunction]
pub fn adopt_thread() {
    // SAFETY: it has no preconditions.
    unsafe { sys::actorrt_thread_adopt() }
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
    spawn::forget_actors();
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
