//! Routers.

use std::sync::Arc;

use super::supervisor::build_and_wait;
use crate::actor::proxy::{Proxy, Target};
use crate::capi::{Future, Router};
use crate::runtime::prelude::*;

#[pyfunction]
pub fn router<'py>(
    workers: Vec<Target<'py>>,
    routing: u32,
    factory: Object<'py>,
) -> PyResult<Bound<'py, Proxy>> {
    let py = factory.py();
    let workers: Vec<_> =
        workers.iter().map(|it| Proxy::share(&it.0).cloned()).collect::<PyResult<_>>()?;
    let factory =
        Callback::worker_factory(Arc::new(Held::new(factory)), |it| build_and_wait(it.clone()));
    Proxy::of(py, Router::new(&workers, routing, factory)?.into_cast())
}

#[pyfunction]
pub fn resize(py: Python<'_>, router: Target<'_>, count: usize) -> PyResult<Future> {
    let router: &Router = router.handle().cast();
    match block(py, || router.resize(count))? {
        Ok(done) => Ok(done),
        Err(failure) => {
            Err(PyErr::from_value(error::to_exception(py, &failure)?.expect("it is not NULL")))
        }
    }
}
