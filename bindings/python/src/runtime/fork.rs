//! Ending the child of a fork when it returns from the call that forked.
//!
//! The runtime would end it too, but knows nothing of `SystemExit` or of Python's buffers.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::hook::Hook;
use super::{error, running};
use crate::cpython::prelude::*;

static GENERATION: AtomicU32 = AtomicU32::new(0);
static EXIT: Hook = Hook::new();

/// Set what ends such a child. It gets the call's exception, or `None`.
#[pyfunction]
pub fn set_child_exit(exit: Py<PyAny>) {
    EXIT.set(exit);
}

/// Differs between this process and each one that it descends from by `os.fork`.
#[pyfunction]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

pub fn begin_generation() {
    GENERATION.fetch_add(1, Relaxed);
}

/// Ends the process if a call that began in the generation `before` has ended in another.
#[pyfunction]
pub fn end_if_child(py: Python<'_>, before: u32, failure: Option<Object<'_>>) -> PyResult<()> {
    if generation() == before { Ok(()) } else { EXIT.call(py, (failure,)).map(drop) }
}

/// `function(*args, **kwargs)`, which the child of a fork does not return from.
#[pyfunction]
#[pyo3(signature = (function, /, *args, **kwargs))]
pub fn fork_guarded<'py>(
    function: &Object<'py>,
    args: Tuple<'py>,
    kwargs: Option<&Dict<'py>>,
) -> Returned<'py> {
    guarded(function.py(), || shim::apply(function, args, kwargs))
}

/// For any of the user's code that the runtime calls.
#[inline]
pub fn guarded<T>(py: Python<'_>, call: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let (before, result) = (generation(), running::noted(py, call));
    if generation() != before {
        EXIT.call(py, (result.as_ref().err().map(|it| error::exception(py, it.clone_ref(py))),))?;
    }
    result
}

/// For the end of a `with` block: the child of a fork leaves the parent's objects alone.
pub fn unless_inherited<T>(result: crate::capi::Result<T>) -> crate::capi::Result {
    result
        .map(drop)
        .or_else(|it| if it.status == crate::capi::INHERITED { Ok(()) } else { Err(it) })
}
