//! Supervisors.

use std::ffi::CStr;
use std::sync::Arc;

use crate::actor::proxy::{Proxy, Target};
use crate::capi::{Error, Promise, Reference, Supervisor};
use crate::runtime::prelude::*;
use crate::value::export::export;

/// `times` are the period, the first and the longest backoff, and the stop timeout.
#[pyfunction]
pub fn supervisor<'py>(
    py: Python<'py>,
    name: &CStr,
    strategy: u32,
    max_restarts: usize,
    times: [Time; 4],
) -> PyResult<Bound<'py, Proxy>> {
    // On a Python worker, a restart calls the factory itself and waits for no other thread.
    let executor = workers::or_default(None)?;
    let make = || Supervisor::new(name, &executor, strategy, max_restarts, times);
    Proxy::of(py, scope::within(py, make)?.into_cast())
}

fn build(py: Python<'_>, factory: &Held, promise: &Promise) -> PyResult<bool> {
    let share = |Target(child)| Proxy::let_linger(&child).and_then(|()| export(&child));
    Ok(match shim::call(factory.bind(py), ()).and_then(|it| share(it.extract()?)) {
        Ok(child) => promise.set_value(&child),
        Err(failure) => promise.set_error(&error::from_raised(py, failure)?),
    }?)
}

/// A restart may come on a native worker, which leaves the call to a Python one.
pub fn build_and_wait(factory: Arc<Held>) -> Result<Reference, Error> {
    let (promise, built) = Promise::new()?;
    workers::run_or_post(move |py| {
        _ = build(py, &factory, &promise).map_err(|error| shim::write_unraisable(py, error, None));
    });
    built.wait(Time::FOREVER)?;
    let (child, error) = built.outcome()?;
    if error.is_null() { Ok(child.as_reference()?.clone()) } else { Err(error) }
}

#[pyfunction]
pub fn supervise<'py>(
    supervisor: &Proxy,
    restart: u32,
    factory: Object<'py>,
) -> PyResult<Bound<'py, Proxy>> {
    let (py, supervisor): (_, &Supervisor) = (factory.py(), supervisor.handle().cast());
    let factory = Callback::factory(Arc::new(Held::new(factory)), |it| {
        build_and_wait(it.clone()).map(Reference::into_cast)
    });
    Proxy::of(
        py,
        scope::within(py, || block(py, || supervisor.supervise(restart, factory)))?.into_cast(),
    )
}

#[pyfunction]
pub fn nest(py: Python<'_>, supervisor: &Proxy, inner: &Proxy) -> PyResult<()> {
    block(py, || Supervisor::nest(supervisor.handle().cast(), inner.handle().cast()))
}
