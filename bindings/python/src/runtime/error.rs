//! Exceptions, to and from the runtime's errors.

use std::ffi::CString;

use super::held;
use super::hook::Hook;
use crate::capi::{Error, Failure};
use crate::cpython::prelude::*;

/// Not one of the library's statuses: a send's own timeout ran out.
pub const NO_ROOM: u32 = u32::MAX;

static TO_EXCEPTION: Hook = Hook::new();
static DESCRIBE: Hook = Hook::new();
static UNGROUP: Hook = Hook::new();

/// Set how a status, a type's name and a message become an exception, the reverse, and how to list
/// what is in a group.
#[pyfunction]
pub fn set_error_translator(to_exception: Py<PyAny>, describe: Py<PyAny>, ungroup: Py<PyAny>) {
    TO_EXCEPTION.set(to_exception);
    DESCRIBE.set(describe);
    UNGROUP.set(ungroup);
}

fn new_exception(py: Python<'_>, description: (u32, String, String)) -> Object<'_> {
    TO_EXCEPTION.call(py, description).unwrap_or_else(|error| exception(py, error))
}

/// With its traceback.
pub fn exception(py: Python<'_>, error: PyErr) -> Object<'_> {
    error.into_value(py).into_bound(py).into_any()
}

impl From<Failure> for PyErr {
    fn from(Failure { status, message }: Failure) -> Self {
        Python::attach(|py| Self::from_value(new_exception(py, (status, String::new(), message))))
    }
}

/// The original if Python raised it, and `None` for success.
pub fn to_exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Option<Object<'py>>> {
    if error.is_null() {
        return Ok(None);
    }
    let (status, type_name, message, original) = error.describe()?;
    let translated = || new_exception(py, (status, type_name.into(), message.into()));
    let exception = held::unwrap(py, &original).unwrap_or_else(translated);
    if error.is_abort()? {
        mark_abort(&exception)?;
    }
    Ok(Some(exception))
}

/// Where an exception carries a mark for each of its aborts, until that has become an error.
fn abort_mark<'py>(exception: &Object<'py>) -> PyResult<(Dict<'py>, &'py Str<'py>)> {
    let py = exception.py();
    let attributes = slots::plain_getattr(exception, intern!(py, "__dict__"))?.cast_into()?;
    Ok((attributes, intern!(py, "_actorrt_abort")))
}

/// Have `exception` spare the actor of the first call that it fails.
#[pyfunction]
pub fn mark_abort(exception: &Object<'_>) -> PyResult<()> {
    let (attributes, mark) = abort_mark(exception)?;
    let marks = attributes.call_method1("setdefault", (mark, PyList::empty(exception.py())))?;
    marks.cast::<PyList>()?.append(true)
}

/// False if it has none.
fn take_abort_mark(exception: &Object<'_>) -> PyResult<bool> {
    let (attributes, mark) = abort_mark(exception)?;
    let Some(marks) = attributes.get_item(mark)? else { return Ok(false) };
    marks.call_method0("pop")?;
    marks.is_empty()?.then(|| attributes.del_item(mark)).transpose().map(|_| true)
}

/// A group, such as a `TaskGroup` raises, is an abort if all that it holds are.
fn take_abort_marks(exception: &Object<'_>) -> PyResult<bool> {
    let mut unseen = vec![exception.clone()];
    while let Some(next) = unseen.pop() {
        if !take_abort_mark(&next)? {
            let inside = UNGROUP.call(next.py(), (&next,))?.cast_into::<PyTuple>()?;
            if inside.is_empty() {
                return Ok(false);
            }
            unseen.extend(inside);
        }
    }
    Ok(true)
}

/// Its status, the name of its type and its message.
pub fn describe(exception: &Object<'_>) -> PyResult<(u32, CString, CString)> {
    DESCRIBE.call(exception.py(), (exception,))?.extract()
}

pub fn has_status(py: Python<'_>, error: &PyErr, status: u32) -> bool {
    describe(error.value(py)).is_ok_and(|it| it.0 == status)
}

/// An error that other languages can read, and that Python raises again as itself.
pub fn from_exception(exception: &Object<'_>) -> PyResult<Error> {
    let (status, type_name, message) = describe(exception)?;
    let error = Error::new(status, &type_name, &message, &held::wrap(exception)?)?;
    if take_abort_marks(exception).unwrap_or(false) {
        error.mark_abort()?;
    }
    Ok(error)
}

pub fn from_raised(py: Python<'_>, raised: PyErr) -> PyResult<Error> {
    from_exception(&exception(py, raised))
}

pub fn interpreter_ended() -> Error {
    Failure::closed("the Python interpreter has ended").into()
}
