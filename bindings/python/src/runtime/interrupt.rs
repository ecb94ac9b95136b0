//! Getting a callback's exception, such as Ctrl-C, to the Python code that ran the callback.

use std::cell::{Cell, RefCell};

use super::blocking::block;
use super::workers;
use crate::capi::{self, Loop};
use crate::cpython::prelude::*;

thread_local! {
    static IS_INTERRUPTED: Cell<bool> = const { Cell::new(false) };
    /// The event loop that Python is running on this thread, and what that run is to raise.
    static RUN: RefCell<Option<(Loop, Option<PyErr>)>> = const { RefCell::new(None) };
}

/// If Ctrl-C has landed in a method or a task, it is also meant for whatever ran that.
pub fn note_if_interrupt(py: Python<'_>, failure: &PyErr) {
    if failure.is_instance_of::<PyKeyboardInterrupt>(py) {
        IS_INTERRUPTED.set(true);
        stop_run(&mut None);
    }
}

/// Runs methods or a task, and then raises an interrupt that they noted.
pub fn passing_on_interrupt<T>(run: impl FnOnce() -> T) -> PyResult<T> {
    IS_INTERRUPTED.set(false);
    let result = run();
    if IS_INTERRUPTED.take() { Err(PyKeyboardInterrupt::new_err(())) } else { Ok(result) }
}

/// Takes `failure` if the run has none yet. A callback may come here as the thread ends.
fn stop_run(failure: &mut Option<PyErr>) {
    _ = RUN.try_with(|run| {
        if let Some((event_loop, first)) = &mut *run.borrow_mut() {
            *first = first.take().or_else(|| failure.take());
            _ = event_loop.stop();
        }
    });
}

/// Has the run of this thread's event loop end, and raise what a callback did.
pub fn abort_run(py: Python<'_>, failure: PyErr) {
    let mut failure = Some(failure);
    stop_run(&mut failure);
    failure.into_iter().for_each(|unraised| shim::write_unraisable(py, unraised, None));
}

pub fn run_loop<T: Send>(
    py: Python<'_>,
    event_loop: &Loop,
    run: impl FnOnce(&Loop) -> capi::Result<T> + Send,
) -> PyResult<T> {
    let outer = RUN.replace(Some((event_loop.clone(), None)));
    let result = passing_on_interrupt(|| workers::outside_batch(|| block(py, || run(event_loop))));
    RUN.replace(outer).and_then(|(_, failure)| failure).map_or_else(|| result?, Err)
}
