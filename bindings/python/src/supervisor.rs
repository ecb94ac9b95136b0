//! Supervisors.

use std::ffi::{CString, c_void};
use std::sync::Arc;

use pyo3::prelude::*;

use crate::blocking::block;
use crate::error::{self, Error};
use crate::held::Held;
use crate::native::{self, Handle, drop_box, get, make, options, run};
use crate::promise::Promise;
use crate::proxy::{Proxy, Target};
use crate::shim::{self, Object};
use crate::time::Time;
use crate::value::{self, Value};
use crate::{executor, sys};

#[derive(FromPyObject)]
pub struct Policy {
    name: CString,
    strategy: sys::actorrt_strategy,
    max_restarts: usize,
    period: Time,
    backoff: Time,
    max_backoff: Time,
    stop_timeout: Time,
}

#[pyfunction]
pub fn supervisor(py: Python<'_>, policy: Policy) -> PyResult<Bound<'_, Proxy>> {
    let options = sys::actorrt_supervisor_options {
        name: policy.name.as_ptr(),
        strategy: policy.strategy,
        max_restarts: policy.max_restarts,
        period_ns: policy.period.0,
        backoff_ns: policy.backoff.0,
        max_backoff_ns: policy.max_backoff.0,
        stop_timeout_ns: policy.stop_timeout.0,
        // So that a restart calls the factory itself, and waits for no other thread.
        executor: executor::default()?,
        ..options!(actorrt_supervisor_options_init)?
    };
    Proxy::of(py, make!(actorrt_supervisor_create(&options))?.cast())
}

type Factory = Arc<Held>;

fn build(py: Python<'_>, factory: &Factory, promise: &Promise) -> PyResult<bool> {
    let child =
        shim::call0(factory.bind(py)).and_then(|it| value::export(&it.extract::<Target>()?.0));
    Ok(match child {
        Ok(child) => get!(actorrt_promise_set_value(promise.get(), child.get())),
        Err(failure) => {
            let error = error::from_exception(&error::exception(py, failure))?;
            get!(actorrt_promise_set_error(promise.get(), error.get()))
        }
    }?)
}

/// A restart comes on a native worker, which leaves the call to a Python one.
fn build_and_wait(factory: Factory) -> native::Result<Result<Handle<sys::actorrt_actor>, Error>> {
    let (promise, built) = Promise::pair()?;
    executor::run_or_post(move |py| {
        _ = build(py, &factory, &promise).map_err(|error| error.write_unraisable(py, None));
    });
    run!(actorrt_future_wait(built.get(), Time::FOREVER.0))?;
    let mut child = Value::default();
    let error = make!(actorrt_future_outcome(built.get(), child.out()))?;
    if !error.get().is_null() {
        return Ok(Err(error));
    }
    // SAFETY: the value keeps it alive.
    get!(actorrt_value_get_ref(child.get())).map(|it| Ok(unsafe { Handle::share(it.cast()) }))
}

unsafe extern "C" fn make_child(
    factory: *mut c_void,
    failure: *mut *mut sys::actorrt_error,
) -> *mut sys::actorrt_actor {
    // SAFETY: it is the box that `supervise` made.
    let factory = unsafe { &*factory.cast::<Factory>() }.clone();
    let built = build_and_wait(factory).unwrap_or_else(|it| Err(error::from_failure(&it)));
    // SAFETY: the library passes a place for the error.
    built.map_err(|error| unsafe { failure.write(error.into_raw()) }).unwrap_or_default().into_raw()
}

#[pyfunction]
pub fn supervise<'py>(
    supervisor: &Proxy,
    restart: sys::actorrt_restart,
    factory: Object<'py>,
) -> PyResult<Bound<'py, Proxy>> {
    let (py, supervisor) = (factory.py(), supervisor.handle().cast());
    let (data, drop) = (Box::into_raw(Box::new(Arc::new(Held::new(factory)))), drop_box::<Factory>);
    let child = block(py, || {
        make!(actorrt_supervisor_supervise(
            supervisor,
            restart,
            Some(make_child),
            data.cast(),
            Some(drop)
        ))
    })?;
    Proxy::of(py, child.cast())
}

#[pyfunction]
pub fn nest(py: Python<'_>, supervisor: &Proxy, inner: &Proxy) -> PyResult<()> {
    block(py, || run!(actorrt_supervisor_nest(supervisor.handle().cast(), inner.handle().cast())))
}
