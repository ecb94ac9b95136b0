//! Telling the runtime which scope the running code is in. The package finds that in its context.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::hook::Hook;
use crate::capi::{self, Failure};
use crate::cpython::prelude::*;

/// False until the first scope is made, which spares other programs the search.
static IS_ANY_IN_USE: AtomicBool = AtomicBool::new(false);
static FIND: Hook = Hook::new();

/// Its methods for Python are in `api/scope.rs`.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Scope(pub capi::Scope);

/// Set the function that gives the scopes of the running code's context, innermost first.
#[pyfunction]
pub fn set_scope_finder(find: Py<PyAny>) {
    FIND.set(find);
}

pub fn note_use() {
    IS_ANY_IN_USE.store(true, Relaxed);
}

/// Has what `make` makes join the context's innermost open scope. If it has none, the runtime decides.
#[inline]
pub fn within<T, E: Into<PyErr>>(
    py: Python<'_>,
    make: impl FnOnce() -> Result<T, E>,
) -> PyResult<T> {
    let entered = if IS_ANY_IN_USE.load(Relaxed) { enter(py)? } else { None };
    let made = make();
    entered.inspect(|scope| _ = scope.get().0.leave());
    made.map_err(Into::into)
}

fn enter(py: Python<'_>) -> PyResult<Option<Bound<'_, Scope>>> {
    for scope in FIND.call(py, ())?.cast_into::<PyTuple>()? {
        let scope = scope.cast_into::<Scope>()?;
        match scope.get().0.enter() {
            Err(Failure { status: capi::CLOSED | capi::INHERITED, .. }) => {}
            entered => return Ok(entered.map(|()| Some(scope))?),
        }
    }
    Ok(None)
}
