//! A reference to a Python object that the runtime may drop on any thread, at any time.

use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};

use pyo3::prelude::*;

use crate::executor;
use crate::shim::{self, Object};

pub struct Held(ManuallyDrop<Py<PyAny>>);

impl Held {
    pub fn new<T>(object: Bound<'_, T>) -> Self {
        Self(ManuallyDrop::new(object.into_any().unbind()))
    }

    pub fn bind<'py>(&self, py: Python<'py>) -> &Object<'py> {
        self.0.bind(py)
    }

    /// For a garbage collector's visit.
    pub fn as_py(&self) -> &Py<PyAny> {
        &self.0
    }

    pub fn into_bound(mut self, py: Python<'_>) -> Object<'_> {
        // SAFETY: `self` is forgotten, so this is the only take.
        let object = unsafe { ManuallyDrop::take(&mut self.0) };
        mem::forget(self);
        object.into_bound(py)
    }

    /// A drop that need not find out whether the thread is attached.
    pub fn discard(self, py: Python<'_>) {
        shim::discard(self.into_bound(py));
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // SAFETY: this is the only take. After the gate has closed, the reference leaks.
        let object = ManuallyDrop::new(unsafe { ManuallyDrop::take(&mut self.0) });
        executor::run_or_post(|py| {
            shim::discard(ManuallyDrop::into_inner(object).into_bound(py));
        });
    }
}

/// A new reference, as the data of a C callback whose drop function is [`drop_data`].
pub fn into_data<T>(object: &Bound<'_, T>) -> *mut c_void {
    object.clone().into_any().into_ptr().cast()
}

/// # Safety
/// `data` comes from [`into_data`], and has not been dropped.
pub unsafe fn from_data(py: Python<'_>, data: *mut c_void) -> Object<'_> {
    // SAFETY: promised by the caller.
    unsafe { Bound::from_borrowed_ptr(py, data.cast()) }
}

/// # Safety
/// As for [`from_data`].
pub unsafe extern "C" fn drop_data(data: *mut c_void) {
    let address = data.expose_provenance();
    executor::run_or_post(move |py| {
        let object = std::ptr::with_exposed_provenance_mut(address);
        // SAFETY: promised by the caller.
        shim::discard(unsafe { Bound::from_owned_ptr(py, object) });
    });
}
