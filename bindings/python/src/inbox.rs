//! `send` and `receive`, and exclusive sections.

use std::ffi::c_void;

use pyo3::prelude::*;

use crate::blocking::{block, deliver};
use crate::future::Future;
use crate::leaving;
use crate::native::{make, run};
use crate::proxy::{Route, Target};
use crate::shim::{self, Object};
use crate::time::Time;
use crate::value::{self, RawValue};
use crate::{gate, held, sys};

#[pyfunction]
pub fn send(target: Target<'_>, item: Object<'_>, timeout: Time) -> PyResult<()> {
    let py = item.py();
    let value = match target.route {
        Route::Foreign => value::export(&item)?,
        _ => value::wrap(&leaving::hide(item)?)?,
    };
    deliver(py, timeout, |how| run!(actorrt_ref_send(target.handle(), how, value.get())))
}

unsafe extern "C" fn matches(predicate: *mut c_void, value: RawValue) -> bool {
    let test = |py: Python<'_>| {
        // SAFETY: the data is the predicate.
        let predicate = unsafe { held::from_data(py, predicate) };
        let verdict = value::import(py, value).and_then(|it| shim::call(&predicate, (it,)));
        verdict.and_then(|it| it.extract()).unwrap_or_else(|error| {
            error.write_unraisable(py, Some(&predicate));
            false
        })
    };
    gate::enter(test).unwrap_or(false)
}

fn native(
    predicate: Option<&Object<'_>>,
) -> (sys::actorrt_predicate, *mut c_void, sys::actorrt_callback) {
    match predicate {
        Some(predicate) => (Some(matches), held::into_data(predicate), Some(held::drop_data)),
        None => (None, std::ptr::null_mut(), None),
    }
}

#[pyfunction]
pub fn receive<'py>(
    py: Python<'py>,
    predicate: Option<&Object<'py>>,
    timeout: Time,
) -> PyResult<Object<'py>> {
    let (test, data, drop) = native(predicate);
    let value = block(py, || make!(actorrt_call_receive(test, data, drop, timeout.0)))?;
    value::import(py, value.get()).inspect_err(|_| _ = run!(actorrt_call_put_back(value.get())))
}

#[pyfunction]
pub fn receive_async(predicate: Option<&Object<'_>>, timeout: Time) -> PyResult<Future> {
    let (test, data, drop) = native(predicate);
    Ok(Future::new(make!(actorrt_call_receive_async(test, data, drop, timeout.0))?))
}

/// Fails if `future` waits for input, and the running actor's stop has ended such waits.
#[pyfunction]
pub fn check_wait(py: Python<'_>, future: &Future) -> PyResult<()> {
    let future = future.native(py)?;
    Ok(run!(actorrt_call_check_wait(future.get()))?)
}

#[pyfunction]
pub fn begin_exclusive() -> PyResult<()> {
    Ok(run!(actorrt_call_begin_exclusive())?)
}

#[pyfunction]
pub fn end_exclusive() -> PyResult<()> {
    Ok(run!(actorrt_call_end_exclusive())?)
}

#[pyfunction]
pub fn is_exclusive() -> bool {
    // SAFETY: it has no preconditions.
    unsafe { sys::actorrt_call_is_exclusive() }
}
