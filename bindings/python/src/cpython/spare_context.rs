//! An empty `contextvars.Context` that one call has left as it was, for the next.
//!
//! The GIL orders every access. Without one there is no spare, since workers would contend for it.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::ffi::PyObject;
use pyo3::prelude::*;

use super::shim::{self, Object, Returned};
use super::{slots, stdlib};

static SPARE: AtomicPtr<PyObject> = AtomicPtr::new(ptr::null_mut());

/// An empty context that nobody else has.
#[inline]
pub fn take(py: Python<'_>) -> Returned<'_> {
    let spare = SPARE.load(Relaxed);
    if spare.is_null() {
        return stdlib::empty_context(py);
    }
    SPARE.store(ptr::null_mut(), Relaxed);
    // SAFETY: the reference was the static's.
    Ok(unsafe { Bound::from_owned_ptr(py, spare) })
}

/// Drops any context, or keeps it if nobody could tell it from a new one.
#[inline]
pub fn give_back(context: Object<'_>) {
    let is_wanted = !cfg!(Py_GIL_DISABLED) && SPARE.load(Relaxed).is_null();
    if is_wanted && slots::reference_count(&context) == 1 && context.is_empty().unwrap_or(false) {
        SPARE.store(context.into_ptr(), Relaxed);
    } else {
        shim::discard(context);
    }
}
