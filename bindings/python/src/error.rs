//! Exceptions, to and from the runtime's errors.

use std::ffi::CString;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;

use crate::helpers::helpers;
use crate::native::{self, Failure, Handle, make, run};
use crate::shim::{self, Object};
use crate::{sys, value};

/// Not one of the library's statuses: a send's own timeout ran out.
pub const NO_ROOM: sys::actorrt_status = sys::actorrt_status::MAX;

pub type Error = Handle<sys::actorrt_error>;

/// Whether any exception has been made an error.
pub static HAS_MADE_ANY: AtomicBool = AtomicBool::new(false);

fn new_exception<'py>(
    py: Python<'py>,
    status: sys::actorrt_status,
    type_name: &str,
    message: &str,
) -> Object<'py> {
    shim::call(helpers(py).to_exception.bind(py), (status, type_name, message))
        .unwrap_or_else(|error| exception(py, error))
}

/// With its traceback.
pub fn exception(py: Python<'_>, error: PyErr) -> Object<'_> {
    error.into_value(py).into_bound(py).into_any()
}

impl From<Failure> for PyErr {
    fn from(Failure { status, message }: Failure) -> Self {
        Python::attach(|py| Self::from_value(new_exception(py, status, "", &message)))
    }
}

pub fn closed(message: &str) -> Failure {
    Failure { status: sys::ACTORRT_CLOSED, message: message.into() }
}

pub fn invalid(message: impl Into<String>) -> Failure {
    Failure { status: sys::ACTORRT_INVALID_ARGUMENT, message: message.into() }
}

/// The original if Python raised it. `error` is NULL or alive, and NULL gives `None`.
pub fn to_exception(
    py: Python<'_>,
    error: *mut sys::actorrt_error,
) -> PyResult<Option<Object<'_>>> {
    if error.is_null() {
        return Ok(None);
    }
    let (mut status, mut type_name, mut message, mut original) =
        (0, ptr::null(), ptr::null(), ptr::null_mut());
    run!(actorrt_error_describe(error, &mut status, &mut type_name, &mut message, &mut original))?;
    Ok(Some(value::unwrap(py, original).unwrap_or_else(|| {
        // SAFETY: both live as long as the error.
        let (type_name, message) = unsafe { (native::text(type_name), native::text(message)) };
        new_exception(py, status, &type_name, &message)
    })))
}

pub fn message(error: &Error) -> native::Result<String> {
    let mut message = ptr::null();
    run!(actorrt_error_describe(
        error.get(),
        ptr::null_mut(),
        ptr::null_mut(),
        &mut message,
        ptr::null_mut()
    ))?;
    // SAFETY: it lives as long as the error.
    Ok(unsafe { native::text(message) })
}

/// Its status, the name of its type and its message.
pub fn describe(exception: &Object<'_>) -> PyResult<(sys::actorrt_status, CString, CString)> {
    let py = exception.py();
    shim::call(helpers(py).describe_exception.bind(py), (exception,))?.extract()
}

/// An error that other languages can read, and that Python raises again as itself.
pub fn from_exception(exception: &Object<'_>) -> PyResult<Error> {
    let (status, type_name, message) = describe(exception)?;
    HAS_MADE_ANY.store(true, Ordering::Relaxed);
    let original = value::wrap(exception)?;
    Ok(make!(actorrt_error_create(status, type_name.as_ptr(), message.as_ptr(), original.get()))?)
}

/// Needs no interpreter.
pub fn from_failure(failure: &Failure) -> Error {
    let message = CString::new(failure.message.as_str()).unwrap_or_default();
    let (no_type, nil) = (ptr::null(), ptr::null_mut());
    make!(actorrt_error_create(failure.status, no_type, message.as_ptr(), nil)).unwrap_or_default()
}
