//! Tasks, and queues of them.

use std::ffi::c_void;
use std::ptr;

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;

use crate::blocking::block;
use crate::native::{Handle, make, options, run};
use crate::shim::{self, Object};
use crate::time::Time;
use crate::{error, executor, gate, held, sys};

/// What a queue holds: a function that runs at most once, with a priority and a due time.
#[pyclass(frozen, module = "actorrt")]
pub struct Task(Handle<sys::actorrt_task>);

unsafe extern "C" fn run_function(function: *mut c_void, _: *mut c_void) {
    gate::enter(|py| {
        executor::threading::follow_hooks(py);
        // SAFETY: the data is the function.
        let failure =
            shim::call0(&unsafe { held::from_data(py, function) }).map(shim::discard).err();
        failure.as_ref().inspect(|failure| executor::note_if_interrupt(py, failure));
        match failure.map(|failure| error::from_exception(&error::exception(py, failure))) {
            Some(Ok(error)) => _ = run!(actorrt_call_fail(error.get())),
            Some(Err(error)) => error.write_unraisable(py, None),
            None => {}
        }
    });
}

impl Task {
    fn describe(&self) -> PyResult<(i64, Time)> {
        let (mut priority, mut delay) = (0, 0);
        run!(actorrt_task_describe(self.0.get(), &mut priority, &mut delay))?;
        Ok((priority, Time(delay)))
    }
}

#[pymethods]
impl Task {
    #[new]
    #[pyo3(signature = (function, *, delay = None, priority = 0))]
    fn new(function: &Object<'_>, delay: Option<Time>, priority: i64) -> PyResult<Self> {
        if !function.is_callable() {
            return Err(PyTypeError::new_err(format!(
                "expected a function, not {}",
                function.get_type()
            )));
        }
        let delay_ns = delay.map_or(0, |delay| delay.0);
        let options = sys::actorrt_task_options {
            delay_ns,
            priority,
            ..options!(actorrt_task_options_init)?
        };
        let (data, drop) = (held::into_data(function), held::drop_data);
        Ok(Self(make!(actorrt_task_create(&options, Some(run_function), data, Some(drop)))?))
    }

    /// Higher goes first, in a priority queue.
    #[getter]
    fn priority(&self) -> PyResult<i64> {
        Ok(self.describe()?.0)
    }

    /// The seconds until it is due.
    #[getter]
    fn remaining_delay(&self) -> PyResult<f64> {
        Ok(self.describe()?.1.seconds())
    }

    /// Run it on this thread, due or not. Its exception goes to its future, or else to the log.
    /// Return false if it has run before, or its pool has dropped it.
    fn run(&self) -> PyResult<bool> {
        match executor::passing_on_interrupt(|| run!(actorrt_task_run(self.0.get())))? {
            Err(failure) if failure.status == sys::ACTORRT_CLOSED => Ok(false),
            ran => Ok(ran.map(|()| true)?),
        }
    }
}

#[pyclass(frozen, module = "actorrt._native")]
pub struct Queue(Handle<sys::actorrt_queue>);

/// Runs `call` on the package's adapter of a user's queue. `None` leaves the cause in `*error`.
///
/// # Safety
/// The library passed `adapter` and `error` to one of the functions below.
unsafe fn forward<T>(
    adapter: *mut c_void,
    error: *mut *mut sys::actorrt_error,
    call: impl FnOnce(&Object<'_>) -> PyResult<T>,
) -> Option<T> {
    let attempt = |py: Python<'_>| {
        // SAFETY: promised by the caller.
        let result = call(&unsafe { held::from_data(py, adapter) });
        result.map_err(|it| error::from_exception(&error::exception(py, it)).unwrap_or_default())
    };
    let ended = || Err(error::from_failure(&error::closed("the Python interpreter has ended")));
    // SAFETY: promised by the caller.
    gate::enter(attempt)
        .unwrap_or_else(ended)
        .map_err(|it| unsafe { error.write(it.into_raw()) })
        .ok()
}

unsafe extern "C" fn push(
    adapter: *mut c_void,
    task: *mut sys::actorrt_task,
    timeout: i64,
    error: *mut *mut sys::actorrt_error,
) -> bool {
    // SAFETY: the task is borrowed, and the rest is passed on.
    unsafe {
        let task = Task(Handle::share(task));
        forward(adapter, error, |it| {
            shim::call(&it.getattr(intern!(it.py(), "push"))?, (task, Time(timeout).seconds()))?
                .extract()
        })
        .unwrap_or(false)
    }
}

unsafe extern "C" fn pop(
    adapter: *mut c_void,
    timeout: i64,
    error: *mut *mut sys::actorrt_error,
) -> *mut sys::actorrt_task {
    let take = |it: &Object<'_>| {
        let task = shim::call(&it.getattr(intern!(it.py(), "pop"))?, (Time(timeout).seconds(),))?;
        Ok(task.extract::<Option<Bound<'_, Task>>>()?.map(|task| task.get().0.clone()))
    };
    // SAFETY: they are passed on.
    unsafe { forward(adapter, error, take) }.flatten().map_or(ptr::null_mut(), Handle::into_raw)
}

unsafe extern "C" fn clear(adapter: *mut c_void) {
    gate::enter(|py| {
        // SAFETY: the context is the adapter.
        let clear = unsafe { held::from_data(py, adapter) }.getattr(intern!(py, "clear"));
        shim::discard_result(py, clear.and_then(|clear| shim::call0(&clear)));
    });
}

impl Queue {
    pub fn get(&self) -> *mut sys::actorrt_queue {
        self.0.get()
    }
}

#[pymethods]
impl Queue {
    #[new]
    fn new(order: sys::actorrt_order, size: usize, delay_size: usize) -> PyResult<Self> {
        Ok(Self(make!(actorrt_queue_create(order, size, delay_size))?))
    }

    #[staticmethod]
    fn custom(adapter: &Object<'_>) -> PyResult<Self> {
        let (context, drop) = (held::into_data(adapter), held::drop_data);
        Ok(Self(make!(actorrt_queue_create_custom(
            Some(push),
            Some(pop),
            Some(clear),
            context,
            Some(drop)
        ))?))
    }

    fn push(&self, py: Python<'_>, task: &Task, timeout: Time) -> PyResult<()> {
        block(py, || run!(actorrt_queue_push(self.get(), task.0.get(), timeout.0)))
    }

    fn pop(&self, py: Python<'_>, timeout: Time) -> PyResult<Task> {
        block(py, || make!(actorrt_queue_pop(self.get(), timeout.0))).map(Task)
    }

    fn clear(&self) -> PyResult<()> {
        Ok(run!(actorrt_queue_clear(self.get()))?)
    }
}
