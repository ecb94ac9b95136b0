//! A call that forks, and whose child then leaves it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::error;
use crate::helpers::helpers;
use crate::shim::{self, Object};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Differs between this process and each one that it descends from by `os.fork`.
#[pyfunction]
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

pub fn begin_generation() {
    GENERATION.fetch_add(1, Relaxed);
}

/// Ends the process if a call that began in the generation `before` has ended in another. The runtime
/// would do so too, but knows nothing of `SystemExit` or of Python's buffers.
#[pyfunction]
#[inline]
pub fn end_if_child(py: Python<'_>, before: u32, failure: Option<Object<'_>>) -> PyResult<()> {
    if generation() != before {
        shim::call(helpers(py).end_child.bind(py), (failure.unwrap_or(py.None().into_bound(py)),))?;
    }
    Ok(())
}

/// `function(*args, **kwargs)`, which the child of a fork does not return from.
#[pyfunction]
#[pyo3(signature = (function, /, *args, **kwargs))]
pub fn confined<'py>(
    function: &Object<'py>,
    args: Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> PyResult<Object<'py>> {
    confining_children(function.py(), || shim::apply(function, args, kwargs.map(Bound::as_any)))
}

#[inline]
pub fn confining_children<'py>(
    py: Python<'py>,
    call: impl FnOnce() -> PyResult<Object<'py>>,
) -> PyResult<Object<'py>> {
    let before = generation();
    let result = call();
    if generation() != before {
        let failure = result.as_ref().err().map(|it| error::exception(py, it.clone_ref(py)));
        end_if_child(py, before, failure)?;
    }
    result
}
