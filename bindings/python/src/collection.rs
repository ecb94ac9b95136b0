//! What `_collection.py` needs of the garbage collector, and cannot get from Python code.

use std::ptr;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{ffi, intern};

use crate::shim::{self, Object};

/// A subclass of `tuple` with a legacy finalizer, which does nothing.
#[pyfunction]
pub fn uncollectable_tuple_class(py: Python<'_>) -> PyResult<Object<'_>> {
    extern "C" fn finalize(_: *mut ffi::PyObject) {}

    let mut slots = [
        ffi::PyType_Slot { slot: ffi::Py_tp_del, pfunc: finalize as *mut _ },
        ffi::PyType_Slot { slot: 0, pfunc: ptr::null_mut() },
    ];
    let mut spec = ffi::PyType_Spec {
        name: c"actorrt._native.Sentinel".as_ptr(),
        basicsize: 0,
        itemsize: 0,
        flags: ffi::Py_TPFLAGS_DEFAULT as _,
        slots: slots.as_mut_ptr(),
    };
    let base = py.get_type::<PyTuple>();
    // SAFETY: the name is static, the rest is copied, and the result is a new reference or an error.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyType_FromSpecWithBases(&raw mut spec, base.as_ptr()),
        )
    }
}

/// With `action` bound, an entry for `gc.callbacks`. One in Python would slow every collection, and
/// swallow a Ctrl-C that landed in it.
#[pyfunction]
pub fn if_uncollectable(
    action: &Object<'_>,
    phase: &str,
    info: &Bound<'_, PyDict>,
) -> PyResult<()> {
    if phase == "stop"
        && let Some(count) = info.get_item(intern!(info.py(), "uncollectable"))?
        && count.is_truthy()?
    {
        shim::call(action, (count,))?;
    }
    Ok(())
}
