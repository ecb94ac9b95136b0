//! Scopes.

use crate::capi::Future;
use crate::runtime::prelude::*;
use crate::runtime::scope::Scope;

#[pymethods]
impl Scope {
    #[new]
    fn new(py: Python<'_>) -> PyResult<Self> {
        scope::note_use();
        scope::within(py, capi::Scope::new).map(Self)
    }

    /// The one that whatever is made now would join.
    #[staticmethod]
    fn current(py: Python<'_>) -> PyResult<Option<Self>> {
        Ok(scope::within(py, capi::Scope::current)?.non_null().map(Self))
    }

    /// False in the child of a fork too.
    fn is_open(&self) -> bool {
        self.0.is_open().unwrap_or(false)
    }

    /// Without the GIL, since the first steps release what the scope's timers held.
    fn close(&self, py: Python<'_>, timeout: Time) -> PyResult<Future> {
        block(py, || self.0.close(timeout))
    }

    fn drain(&self, timeout: Time) -> capi::Result<Future> {
        self.0.drain(timeout)
    }

    #[staticmethod]
    fn wait(py: Python<'_>, done: Future) -> PyResult<()> {
        block(py, || capi::Scope::wait(&done))
    }

    fn report(&self, exception: &Object<'_>) -> PyResult<()> {
        Ok(self.0.report(&error::from_exception(exception)?)?)
    }
}

/// Give the running call's scope a failure that has reached nobody but the log.
#[pyfunction]
pub fn report_unheard(exception: &Object<'_>) -> PyResult<()> {
    if !capi::Scope::current()?.is_null() {
        capi::Scope::default().report(&error::from_exception(exception)?)?;
    }
    Ok(())
}

/// Return `make(*args)`, for a native function whose result is to join the context's scope.
#[pyfunction]
#[pyo3(signature = (make, /, *args))]
pub fn in_scope<'py>(make: &Object<'py>, args: Tuple<'py>) -> Returned<'py> {
    scope::within(make.py(), || shim::apply(make, args, None))
}
