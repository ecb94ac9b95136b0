//! Whatever may run the user's code goes through here: `shim.c` says why.

use std::ffi::c_int;
use std::ptr;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

unsafe extern "C" {
    fn shim_call(callable: *mut PyObject, args: *mut PyObject, kw: *mut PyObject) -> *mut PyObject;
    fn shim_call_with(
        callable: *mut PyObject,
        first: *mut PyObject,
        second: *mut PyObject,
        third: *mut PyObject,
    ) -> *mut PyObject;
    fn shim_getattr(object: *mut PyObject, name: *mut PyObject) -> *mut PyObject;
    fn shim_decref(object: *mut PyObject);
    fn shim_clear_thread_locals();
    fn shim_attach() -> c_int;
    fn shim_detach(state: c_int);
}

pub type Object<'py> = Bound<'py, PyAny>;

/// `kwargs` is a dict.
pub fn apply<'py>(
    callable: &Object<'py>,
    args: Bound<'py, PyTuple>,
    kwargs: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let kwargs = kwargs.map_or(ptr::null_mut(), Bound::as_ptr);
    // SAFETY: the thread is attached, and the result is a new reference or an error.
    let result = unsafe {
        let result = shim_call(callable.as_ptr(), args.as_ptr(), kwargs);
        Bound::from_owned_ptr_or_err(callable.py(), result)
    };
    discard(args.into_any());
    result
}

pub fn call<'py>(
    callable: &Object<'py>,
    args: impl IntoPyObject<'py, Output = Bound<'py, PyTuple>, Error = PyErr>,
) -> PyResult<Object<'py>> {
    apply(callable, args.into_pyobject(callable.py())?, None)
}

/// The fastest way to call with two or three arguments.
pub fn call_with<'py>(
    callable: &Object<'py>,
    first: &Object<'py>,
    second: Object<'py>,
    third: Option<&Object<'py>>,
) -> PyResult<Object<'py>> {
    let third = third.map_or(ptr::null_mut(), Bound::as_ptr);
    // SAFETY: as in `apply`, and it takes over the reference to `second`.
    unsafe {
        let result = shim_call_with(callable.as_ptr(), first.as_ptr(), second.into_ptr(), third);
        Bound::from_owned_ptr_or_err(callable.py(), result)
    }
}

pub fn call0<'py>(callable: &Object<'py>) -> PyResult<Object<'py>> {
    apply(callable, PyTuple::empty(callable.py()), None)
}

pub fn getattr<'py>(object: &Object<'py>, name: &Bound<'py, PyString>) -> PyResult<Object<'py>> {
    // SAFETY: as in `apply`.
    unsafe {
        Bound::from_owned_ptr_or_err(object.py(), shim_getattr(object.as_ptr(), name.as_ptr()))
    }
}

/// Drops a reference that may be the last to an object with a `__del__`.
#[inline]
pub fn discard(object: Object<'_>) {
    // SAFETY: the thread is attached, and the reference is ours.
    unsafe {
        // Under a GIL nobody else can drop a reference meanwhile, and then no code runs.
        if cfg!(Py_GIL_DISABLED) || ffi::Py_REFCNT(object.as_ptr()) == 1 {
            shim_decref(object.into_ptr());
        }
    }
}

/// For a callback's result, which has nowhere to go.
pub fn discard_result(py: Python<'_>, result: PyResult<Object<'_>>) {
    result.map_or_else(|error| error.write_unraisable(py, None), discard);
}

/// Keeps the thread attached to the interpreter. Those of one thread end in reverse order.
pub struct Attachment(c_int);

impl Attachment {
    /// # Safety
    /// The interpreter has not begun to finalize.
    pub unsafe fn new() -> Self {
        // SAFETY: promised by the caller.
        Self(unsafe { shim_attach() })
    }

    /// For before a thread's last attachment ends. Up to CPython 3.12.3 that would drop them
    /// itself, and free the thread's state twice if a `__del__` attached again.
    pub fn clear_thread_locals(&self) {
        // SAFETY: the thread is attached.
        unsafe { shim_clear_thread_locals() }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        // SAFETY: it pairs with `new`.
        unsafe { shim_detach(self.0) }
    }
}

/// The attribute as `object.__getattribute__` finds it.
pub fn plain_getattr<'py>(
    object: &Object<'py>,
    name: &Bound<'py, PyString>,
) -> PyResult<Object<'py>> {
    // SAFETY: as in `apply`.
    unsafe {
        let found = ffi::PyObject_GenericGetAttr(object.as_ptr(), name.as_ptr());
        Bound::from_owned_ptr_or_err(object.py(), found)
    }
}
