//! Names and routers.

use std::ffi::CString;

use pyo3::prelude::*;

use crate::native::{make, run};
use crate::proxy::{Proxy, Target};
use crate::sys;

#[pyfunction]
pub fn register(py: Python<'_>, name: CString, actor: Target<'_>) -> PyResult<()> {
    let actor = actor.export(py)?;
    Ok(run!(actorrt_registry_add(name.as_ptr(), actor))?)
}

#[pyfunction]
pub fn lookup(py: Python<'_>, name: CString) -> PyResult<Bound<'_, Proxy>> {
    Proxy::of(py, make!(actorrt_registry_lookup(name.as_ptr()))?)
}

#[pyfunction]
pub fn unregister(name: CString) -> PyResult<()> {
    Ok(run!(actorrt_registry_remove(name.as_ptr()))?)
}

#[pyfunction]
pub fn router<'py>(
    py: Python<'py>,
    workers: Vec<Target<'py>>,
    routing: sys::actorrt_routing,
) -> PyResult<Bound<'py, Proxy>> {
    let handles = workers.iter().map(|worker| worker.export(py)).collect::<PyResult<Vec<_>>>()?;
    Proxy::of(py, make!(actorrt_router_create(handles.as_ptr(), handles.len(), routing))?.cast())
}
