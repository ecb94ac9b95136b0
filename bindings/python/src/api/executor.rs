//! Executors and simulations.

use std::ffi::CStr;

use crate::capi::SimulationOptions;
use crate::runtime::prelude::*;
use crate::runtime::workers::{UserHooks, Workers};

/// The object is the package's `ThreadHooks`.
impl UserHooks for Held {
    fn on_start(&self, py: Python<'_>) {
        shim::discard_result(py, shim::call_method(self.bind(py), intern!(py, "start"), ()));
    }

    fn on_stop(&self, py: Python<'_>) {
        shim::discard_result(py, shim::call_method(self.bind(py), intern!(py, "stop"), ()));
    }
}

pub fn user_hooks(hooks: Option<Object<'_>>) -> Option<Box<dyn UserHooks>> {
    Some(Box::new(Held::new(hooks?)))
}

handle_class! {
    /// A scheduler, a dedicated thread, or the executor of an event loop.
    Executor(capi::Executor) in "actorrt._native"
    impl {
        #[new]
        fn new(name: &CStr, threads: usize, dedicated: bool, hooks: Option<Object<'_>>)
            -> capi::Result<Self> {
            workers::start(name, threads, dedicated, user_hooks(hooks)).map(Self)
        }

        /// Return that of this thread's simulation.
        #[staticmethod]
        fn simulated() -> Option<capi::Executor> {
            capi::Executor::simulated()
        }

        /// It is the same in every object for one executor.
        #[getter]
        fn address(&self) -> usize {
            self.0.address()
        }

        fn post(&self, action: Object<'_>) -> capi::Result {
            if gate::is_closed() {
                return Err(Failure::closed("the Python interpreter is ending"));
            }
            let held = Held::new(action);
            let run = move |py: Python<'_>| shim::discard_result(py, shim::call(held.bind(py), ()));
            workers::post(&self.0, run)
        }
    }
}

handle_class! {
    Simulation(capi::Simulation) in "actorrt._native"
    forward {
        fn executor() -> capi::Executor;
    }
    block {
        fn run() -> ();
        fn advance(time: Time) -> ();
        fn close() -> ();
    }
    impl {
        #[new]
        fn new(seed: u64, max_steps: u64) -> capi::Result<Self> {
            SimulationOptions::new::<Workers>(seed, max_steps)?.create().map(Self)
        }

        fn describe(&self) -> capi::Result<(u64, f64)> {
            self.0.describe().map(|(seed, now)| (seed, now.seconds()))
        }
    }
}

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

/// The seed, the report and the exception of the first failure.
#[pyfunction]
pub fn explore(
    py: Python<'_>,
    body: Py<PyAny>,
    count: u64,
    first_seed: u64,
    max_steps: u64,
) -> PyResult<Option<(u64, String, Object<'_>)>> {
    let attempt = |simulation: &capi::Simulation| {
        let call = |py: Python<'_>| {
            error::from_raised(py, shim::call(body.bind(py), (simulation.clone(),)).err()?).ok()
        };
        gate::enter(call).flatten().unwrap_or_default()
    };
    let explore =
        || SimulationOptions::new::<Workers>(first_seed, max_steps)?.explore(count, attempt);
    let (seed, failure) = block(py, explore)?;
    let Some(exception) = error::to_exception(py, &failure)? else { return Ok(None) };
    Ok(Some((seed, failure.describe()?.2.into(), exception)))
}

/// Return the seconds on the clock of this thread's timers, which may be a simulation's.
#[pyfunction]
pub fn now() -> f64 {
    Time(capi::now()).seconds()
}
