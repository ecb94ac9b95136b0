//! The start and the end of the runtime in an interpreter, and its log.

use std::ffi::{c_char, c_void};
use std::io::Write;
use std::ptr;
use std::sync::atomic::Ordering;

use pyo3::prelude::*;

use crate::blocking::block;
use crate::helpers::{self, Helpers};
use crate::native::{self, make, run};
use crate::time::Time;
use crate::{error, executor, fork, gate, shim, spawn, sys, termination};

#[derive(Clone)]
pub struct Line {
    level: sys::actorrt_log_level,
    text: String,
    /// The failure that it reports, or NULL.
    failure: error::Error,
}

impl Line {
    pub fn log(self, py: Python<'_>) {
        let log = |failure| {
            shim::call(helpers::helpers(py).log.bind(py), (self.level, self.text, failure))
        };
        shim::discard_result(py, error::to_exception(py, self.failure.get()).and_then(log));
    }

    pub fn write_to_stderr(&self) {
        if self.level >= sys::ACTORRT_LOG_WARNING {
            // There is nowhere to report that this failed.
            _ = writeln!(std::io::stderr(), "actorrt: {}", self.text);
        }
    }
}

unsafe extern "C" fn log(_: *mut c_void, level: sys::actorrt_log_level, line: *const c_char) {
    let failure = make!(actorrt_log_current_error()).unwrap_or_default();
    // SAFETY: the library passes a C string.
    let line = Line { level, text: unsafe { native::text(line) }, failure };
    if termination::is_under_way() && !gate::is_closed() && !gate::is_python_thread() {
        return termination::keep_for_report(line);
    }
    let copy = line.clone();
    if !executor::run_or_post(|py| copy.log(py)) {
        line.write_to_stderr();
    }
}

#[pyfunction]
pub fn install(py: Python<'_>, helpers: Helpers, has_gil: bool) -> PyResult<()> {
    executor::threading::install(py)?;
    helpers::install(py, helpers);
    executor::HAS_GIL.store(has_gil, Ordering::Relaxed);
    // SAFETY: the handler needs no context, and an extension module is never unloaded.
    unsafe { sys::actorrt_log_set_handler(Some(log), ptr::null_mut(), None) };
    Ok(())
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
    fork::begin_generation();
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

#[pyfunction]
pub fn begin_fork(py: Python<'_>) {
    gate::begin_fork(py);
}

#[pyfunction]
pub fn end_fork() {
    gate::end_fork();
}
