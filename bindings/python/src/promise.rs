//! The writing ends of futures: promises and conditions.

use std::ffi::CString;
use std::ptr;

use pyo3::prelude::*;

use crate::future::{Future, Pending};
use crate::leaving;
use crate::native::{self, Handle, get, make, run};
use crate::shim::{self, Object};
use crate::time::Time;
use crate::{error, sys, value};

#[pyclass(frozen, module = "actorrt._native")]
pub struct Promise(Handle<sys::actorrt_promise>);

impl Promise {
    pub fn pair() -> native::Result<(Self, Pending)> {
        let mut promise = Handle::default();
        let future = make!(actorrt_promise_create(promise.out()))?;
        Ok((Self(promise), future))
    }

    pub fn get(&self) -> *mut sys::actorrt_promise {
        self.0.get()
    }
}

#[pymethods]
impl Promise {
    #[staticmethod]
    fn create() -> PyResult<(Self, Future)> {
        Ok(Self::pair().map(|(promise, future)| (promise, Future::new(future)))?)
    }

    fn set_result(&self, result: Object<'_>) -> PyResult<bool> {
        let value = value::wrap(&leaving::hide_result(result)?)?;
        Ok(get!(actorrt_promise_set_value(self.get(), value.get()))?)
    }

    /// For a reader in another language.
    fn set_exported(&self, result: &Object<'_>) -> PyResult<bool> {
        let value = value::export(result)?;
        Ok(get!(actorrt_promise_set_value(self.get(), value.get()))?)
    }

    fn set_exception(&self, exception: &Object<'_>) -> PyResult<bool> {
        let error = error::from_exception(exception)?;
        Ok(get!(actorrt_promise_set_error(self.get(), error.get()))?)
    }

    /// For the exception of the running actor's `method`, which may be its caller's mistake.
    fn fail_call(&self, exception: &Object<'_>, method: CString, is_refusal: bool) -> PyResult<()> {
        let error = error::from_exception(exception)?;
        run!(actorrt_call_blame(error.get(), method.as_ptr()))?;
        Ok(match is_refusal {
            true => run!(actorrt_promise_refuse(self.get(), error.get())),
            false => run!(actorrt_promise_set_error(self.get(), error.get(), ptr::null_mut())),
        }?)
    }

    fn set_future(&self, py: Python<'_>, source: &Future) -> PyResult<()> {
        let source = source.native(py)?;
        Ok(run!(actorrt_promise_set_future(self.get(), source.get()))?)
    }

    fn depend_on(&self, py: Python<'_>, needed: &Future) -> PyResult<()> {
        let needed = needed.native(py)?;
        Ok(run!(actorrt_promise_depend_on(self.get(), needed.get()))?)
    }

    /// Calls `function(argument)` as a step of the call that is to answer this.
    fn run_step<'py>(
        &self,
        function: &Object<'py>,
        argument: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        native::call_through(
            |call, data| run!(actorrt_promise_run_step(self.get(), call, data)),
            || shim::call(function, (argument,)),
        )?
    }

    fn set_hosted(&self) -> PyResult<()> {
        Ok(run!(actorrt_promise_set_hosted(self.get()))?)
    }
}

#[pyclass(frozen, module = "actorrt._native")]
pub struct Condition(Handle<sys::actorrt_condition>);

#[pymethods]
impl Condition {
    #[new]
    fn new() -> PyResult<Self> {
        Ok(Self(make!(actorrt_condition_create())?))
    }

    fn wait(&self, timeout: Time) -> PyResult<Future> {
        Ok(Future::new(make!(actorrt_condition_wait(self.0.get(), timeout.0))?))
    }

    fn signal(&self) -> PyResult<bool> {
        Ok(get!(actorrt_condition_signal(self.0.get()))?)
    }

    fn broadcast(&self) -> PyResult<usize> {
        Ok(get!(actorrt_condition_broadcast(self.0.get()))?)
    }
}
