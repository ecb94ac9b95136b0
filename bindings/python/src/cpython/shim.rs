//! Whatever may run the user's code goes through here: `shim.c` says why.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

unsafe extern "C" {
    fn shim_call(callable: *mut PyObject, args: *mut PyObject, kw: *mut PyObject) -> *mut PyObject;
    fn shim_call_with(
        callable: *mut PyObject,
        first: *mut PyObject,
        second: *mut PyObject,
        third: *mut PyObject,
    ) -> *mut PyObject;
    fn shim_getattr(object: *mut PyObject, name: *mut PyObject) -> *mut PyObject;
    fn shim_send(to: *mut PyObject, argument: *mut PyObject, result: *mut *mut PyObject) -> c_int;
    fn shim_decref(object: *mut PyObject);
    fn shim_write_unraisable(object: *mut PyObject);
    fn shim_clear_thread_locals();
    fn shim_attach() -> c_int;
    fn shim_detach(state: c_int);
}

pub type Object<'py> = Bound<'py, PyAny>;
pub type Str<'py> = Bound<'py, PyString>;
pub type Tuple<'py> = Bound<'py, PyTuple>;
pub type Dict<'py> = Bound<'py, PyDict>;
/// What a call into Python gives.
pub type Returned<'py> = PyResult<Object<'py>>;

/// A Rust tuple of arguments.
pub trait Args<'py>: IntoPyObject<'py, Output = Tuple<'py>> {}

impl<'py, T: IntoPyObject<'py, Output = Tuple<'py>>> Args<'py> for T {}

pub fn apply<'py>(
    callable: &Object<'py>,
    args: Tuple<'py>,
    kwargs: Option<&Dict<'py>>,
) -> Returned<'py> {
    let kwargs = kwargs.map_or(ptr::null_mut(), Bound::as_ptr);
    // SAFETY: the thread is attached, and the result is a new reference or an error.
    let result = unsafe {
        let result = shim_call(callable.as_ptr(), args.as_ptr(), kwargs);
        Bound::from_owned_ptr_or_err(callable.py(), result)
    };
    discard(args.into_any());
    result
}

pub fn call<'py>(callable: &Object<'py>, args: impl Args<'py>) -> Returned<'py> {
    apply(callable, args.into_pyobject(callable.py()).map_err(Into::into)?, None)
}

/// The fastest way to call with two or three arguments.
pub fn call_with<'py>(
    callable: &Object<'py>,
    first: &Object<'py>,
    second: Object<'py>,
    third: Option<&Object<'py>>,
) -> Returned<'py> {
    let third = third.map_or(ptr::null_mut(), Bound::as_ptr);
    // SAFETY: as in `apply`, and it takes over the reference to `second`.
    unsafe {
        let result = shim_call_with(callable.as_ptr(), first.as_ptr(), second.into_ptr(), third);
        Bound::from_owned_ptr_or_err(callable.py(), result)
    }
}

pub fn call_method<'py>(
    object: &Object<'py>,
    name: &Str<'py>,
    args: impl Args<'py>,
) -> Returned<'py> {
    call(&getattr(object, name)?, args)
}

pub fn getattr<'py>(object: &Object<'py>, name: &Str<'py>) -> Returned<'py> {
    // SAFETY: as in `apply`.
    unsafe {
        Bound::from_owned_ptr_or_err(object.py(), shim_getattr(object.as_ptr(), name.as_ptr()))
    }
}

/// How a step of a coroutine has ended, if it did not raise.
pub enum Resumed<'py> {
    Yielded(Object<'py>),
    Returned(Object<'py>),
}

/// `coroutine.send(None)`, with no `StopIteration`.
pub fn resume<'py>(coroutine: &Object<'py>) -> PyResult<Resumed<'py>> {
    const PYGEN_RETURN: c_int = 0;
    let mut result = ptr::null_mut();
    // SAFETY: as in `apply`.
    unsafe {
        let status = shim_send(coroutine.as_ptr(), ffi::Py_None(), &raw mut result);
        let result = Bound::from_owned_ptr_or_err(coroutine.py(), result);
        result.map(if status == PYGEN_RETURN { Resumed::Returned } else { Resumed::Yielded })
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

/// Gives `error` to `sys.unraisablehook`, with the object that it came from.
pub fn write_unraisable(py: Python<'_>, error: PyErr, object: Option<&Object<'_>>) {
    error.restore(py);
    // SAFETY: the thread is attached, and an exception is set.
    unsafe { shim_write_unraisable(object.map_or(ptr::null_mut(), Bound::as_ptr)) }
}

/// For a callback's result, which has nowhere to go.
pub fn discard_result(py: Python<'_>, result: Returned<'_>) {
    result.map_or_else(|error| write_unraisable(py, error, None), discard);
}

/// Keeps the thread attached to the interpreter. Those of one thread end in reverse order.
pub struct Attachment(c_int, PhantomData<*const ()>);

impl Attachment {
    /// # Safety
    /// The interpreter has not begun to finalize.
    pub(super) unsafe fn new() -> Self {
        // SAFETY: promised by the caller.
        Self(unsafe { shim_attach() }, PhantomData)
    }

    /// Call this before a thread's last attachment ends. Up to CPython 3.12.3 that end would drop
    /// the locals itself, and free the thread's state twice if a `__del__` attached again.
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
