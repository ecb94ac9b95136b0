//! Thread pools.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::ptr;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::blocking::block;
use crate::executor::threading::{self, Names};
use crate::future::{Future, Pending};
use crate::held::Held;
use crate::leaving::{hide_instance, in_args, in_kwargs};
use crate::native::{self, Handle, make, options, run};
use crate::queue::Queue;
use crate::resident::Resident;
use crate::shim::{self, Object};
use crate::time::Time;
use crate::{executor, gate, sys};

#[pyclass(frozen, module = "actorrt._native")]
pub struct Pool(Handle<sys::actorrt_pool>);

/// The threads, the queue sizes, the keep-alive, the scale-out time and the growth.
type Settings<T> = (usize, usize, usize, usize, T, T, sys::actorrt_growth);

fn native_settings(given: Settings<Time>) -> native::Result<sys::actorrt_pool_settings> {
    let (min_threads, max_threads, queue_size, delay_queue_size, keep_alive, scale_out, growth) =
        given;
    Ok(sys::actorrt_pool_settings {
        min_threads,
        max_threads,
        queue_size,
        delay_queue_size,
        keep_alive_ns: keep_alive.0,
        scale_out_ns: scale_out.0,
        growth,
        ..options!(actorrt_pool_settings_init)?
    })
}

/// The package's future, which is told `_run()` or else `_drop()`.
type Job = Option<Held>;

thread_local! {
    /// The job that this thread is submitting, until that is dropped here. A refusal is no news
    /// to its future, which may be submitted again.
    static SUBMITTING: Cell<*mut Job> = const { Cell::new(ptr::null_mut()) };
}

fn notify(future: Held, method: &Bound<'_, PyString>) {
    let py = method.py();
    shim::discard_result(
        py,
        shim::getattr(future.bind(py), method).and_then(|it| shim::call0(&it)),
    );
    future.discard(py);
}

unsafe extern "C" fn run_job(job: *mut c_void, _: *mut c_void) {
    // Not `enter_turn`: a subtask may run inside its parent's wait, which has let go of the GIL.
    gate::enter(|py| {
        threading::follow_hooks(py);
        // SAFETY: it is the box that `try_submit` made.
        let future = unsafe { (*job.cast::<Job>()).take() };
        future.into_iter().for_each(|future| notify(future, intern!(py, "_run")));
    });
}

unsafe extern "C" fn drop_job(job: *mut c_void) {
    // SAFETY: as above.
    let Some(future) = *(unsafe { Box::from_raw(job.cast::<Job>()) }) else { return };
    if SUBMITTING.get() == job.cast() {
        SUBMITTING.set(ptr::null_mut());
    } else {
        executor::run_or_post(|py| notify(future, intern!(py, "_drop")));
    }
}

fn is_in_actor_or_loop(future: &Object<'_>) -> PyResult<bool> {
    let py = future.py();
    let is_in_loop = || shim::call0(&shim::getattr(future, intern!(py, "_is_loop_running"))?);
    Ok(Resident::current(py).is_some() || is_in_loop()?.is_truthy()?)
}

impl Pool {
    /// Also says whether the job was dropped meanwhile, as by a queue that keeps nothing.
    fn try_submit(
        &self,
        future: Held,
        options: &sys::actorrt_task_options,
        is_async: bool,
    ) -> native::Result<(Pending, bool)> {
        let job: *mut Job = Box::into_raw(Box::new(Some(future)));
        let outer = SUBMITTING.replace(job);
        let (pool, data) = (self.0.get(), job.cast());
        let done = if is_async {
            make!(actorrt_pool_submit_async(pool, options, Some(run_job), data, Some(drop_job)))
        } else {
            make!(actorrt_pool_submit(pool, options, Some(run_job), data, Some(drop_job)))
        };
        let was_dropped = SUBMITTING.replace(outer).is_null();
        Ok((done?, was_dropped))
    }
}

#[pymethods]
impl Pool {
    #[new]
    fn new(
        settings: Settings<Time>,
        name: CString,
        order: sys::actorrt_order,
        queue: Option<&Queue>,
    ) -> PyResult<Self> {
        let options = sys::actorrt_pool_options {
            name: name.as_ptr(),
            order,
            queue: queue.map_or(ptr::null_mut(), Queue::get),
            thread_start: Some(executor::start_thread),
            thread_stop: Some(executor::stop_thread),
            batch_begin: Some(executor::begin_batch),
            batch_end: Some(executor::end_batch),
            ..options!(actorrt_pool_options_init)?
        };
        let settings = native_settings(settings)?;
        let names = Names::context(&name, false);
        Ok(Self(make!(actorrt_pool_create(&settings, &options, names, Names::DROP))?))
    }

    #[staticmethod]
    fn default_max_threads() -> PyResult<usize> {
        let defaults: sys::actorrt_pool_settings = options!(actorrt_pool_settings_init)?;
        Ok(defaults.max_threads)
    }

    fn start(&self) -> PyResult<()> {
        Ok(run!(actorrt_pool_start(self.0.get()))?)
    }

    fn configure(&self, settings: Settings<Time>) -> PyResult<()> {
        let settings = native_settings(settings)?;
        Ok(run!(actorrt_pool_set_settings(self.0.get(), &settings))?)
    }

    fn sizes(&self) -> PyResult<(usize, usize, usize)> {
        let (mut threads, mut queued, mut delayed) = (0, 0, 0);
        run!(actorrt_pool_sizes(self.0.get(), &mut threads, &mut queued, &mut delayed))?;
        Ok((threads, queued, delayed))
    }

    /// Keeps the GIL unless it has to wait for room.
    fn submit(
        &self,
        future: &Object<'_>,
        delay: Time,
        priority: i64,
        timeout: Time,
    ) -> PyResult<Future> {
        let (py, held) = (future.py(), || Held::new(future.clone()));
        let at_once = sys::actorrt_task_options {
            delay_ns: delay.0,
            priority,
            timeout_ns: 0,
            ..options!(actorrt_task_options_init)?
        };
        let (done, was_dropped) = match self.try_submit(held(), &at_once, false) {
            Err(full) if full.status == sys::ACTORRT_TIMEOUT && timeout.0 > 0 => {
                let patient = sys::actorrt_task_options { timeout_ns: timeout.0, ..at_once };
                let held = held();
                if timeout.0 == Time::FOREVER.0 && is_in_actor_or_loop(future)? {
                    self.try_submit(held, &patient, true)?
                } else {
                    block(py, || self.try_submit(held, &patient, false))?
                }
            }
            submitted => submitted?,
        };
        if was_dropped {
            notify(held(), intern!(py, "_drop"));
        }
        Ok(Future::new(done))
    }

    fn wait(&self, py: Python<'_>, timeout: Time) -> PyResult<()> {
        block(py, || run!(actorrt_pool_wait(self.0.get(), timeout.0)))
    }

    fn stop(&self, force: bool) -> PyResult<Future> {
        Ok(Future::new(make!(actorrt_pool_stop(self.0.get(), force))?))
    }
}

/// Ends the waits for the running task, which goes on.
#[pyfunction]
pub fn finish_task() -> PyResult<()> {
    Ok(run!(actorrt_call_return(ptr::null_mut()))?)
}

/// With each actor's `self` replaced by its proxy.
#[pyfunction]
pub fn with_proxies<'py>(
    args: &Bound<'py, PyTuple>,
    kwargs: &Bound<'py, PyDict>,
) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
    let kwargs = if kwargs.is_empty() { kwargs.clone() } else { in_kwargs(kwargs, hide_instance)? };
    Ok((in_args(args, hide_instance)?, kwargs))
}
