//! Simulations.

use std::ffi::c_void;
use std::ptr;

use pyo3::prelude::*;

use crate::blocking::block;
use crate::executor::{self, Executor};
use crate::native::{self, Handle, make, options, run};
use crate::shim::{self, Object};
use crate::time::Time;
use crate::{error, gate, held, sys};

fn settings(seed: u64, max_steps: u64) -> native::Result<sys::actorrt_simulation_options> {
    Ok(sys::actorrt_simulation_options {
        seed,
        max_steps,
        thread_start: Some(executor::start_thread),
        thread_stop: Some(executor::stop_thread),
        ..options!(actorrt_simulation_options_init)?
    })
}

#[pyclass(frozen, module = "actorrt._native")]
pub struct Simulation(Handle<sys::actorrt_simulation>);

/// Closing it runs calls on other threads, which need the GIL.
impl Drop for Simulation {
    fn drop(&mut self) {
        let handle = std::mem::take(&mut self.0);
        if gate::is_closed() {
            return std::mem::forget(handle);
        }
        Python::attach(|py| py.detach(|| drop(handle)));
    }
}

unsafe extern "C" fn attempt(
    body: *mut c_void,
    simulation: *mut sys::actorrt_simulation,
) -> *mut sys::actorrt_error {
    let call = |py: Python<'_>| {
        // SAFETY: `explore` has a reference to the body, and the simulation is lent.
        let (body, lent) = unsafe { (held::from_data(py, body), Handle::share(simulation)) };
        let failure = shim::call(&body, (Simulation(lent),)).err()?;
        error::from_exception(&error::exception(py, failure)).ok()
    };
    gate::enter(call).flatten().map_or(ptr::null_mut(), Handle::into_raw)
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(seed: u64, max_steps: u64) -> PyResult<Self> {
        Ok(Self(make!(actorrt_simulation_create(&settings(seed, max_steps)?))?))
    }

    #[staticmethod]
    fn is_in_force() -> bool {
        !executor::simulated().is_null()
    }

    /// The seed, the report and the exception of the first failure.
    #[staticmethod]
    fn explore(
        body: Object<'_>,
        count: u64,
        first_seed: u64,
        max_steps: u64,
    ) -> PyResult<Option<(u64, String, Object<'_>)>> {
        let (py, options, mut seed) = (body.py(), settings(first_seed, max_steps)?, 0);
        let data = body.as_ptr().cast();
        let failure = block(py, || {
            make!(actorrt_simulation_explore(&options, count, Some(attempt), data, &mut seed))
        })?;
        let Some(exception) = error::to_exception(py, failure.get())? else { return Ok(None) };
        Ok(Some((seed, error::message(&failure)?, exception)))
    }

    fn executor(&self) -> PyResult<Executor> {
        Ok(Executor(make!(actorrt_simulation_executor(self.0.get()))?))
    }

    fn run(&self, py: Python<'_>) -> PyResult<()> {
        block(py, || run!(actorrt_simulation_run(self.0.get())))
    }

    fn advance(&self, py: Python<'_>, time: Time) -> PyResult<()> {
        block(py, || run!(actorrt_simulation_advance(self.0.get(), time.0)))
    }

    fn describe(&self) -> PyResult<(u64, f64)> {
        let (mut seed, mut now) = (0, 0);
        run!(actorrt_simulation_describe(self.0.get(), &mut seed, &mut now))?;
        Ok((seed, Time(now).seconds()))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        block(py, || run!(actorrt_simulation_close(self.0.get())))
    }
}

/// The seconds on the clock of the calling thread's timers: its simulation's, or `time.monotonic`'s.
#[pyfunction]
pub fn now() -> f64 {
    // SAFETY: it has no preconditions.
    Time(unsafe { sys::actorrt_now() }).seconds()
}
