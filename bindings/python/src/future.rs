//! Futures.

use std::ffi::c_void;
use std::mem;
use std::ptr;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit, intern};

use crate::blocking::block;
use crate::error::{self, Error};
use crate::executor::{self, Executor};
use crate::held::{self, Held};
use crate::helpers::helpers;
use crate::native::{self, Handle, get, make, run};
use crate::promise::Promise;
use crate::resident::Resident;
use crate::shim::{self, Object};
use crate::time::Time;
use crate::value::{self, RawValue, Value};
use crate::{call, sys};

pub type Pending = Handle<sys::actorrt_future>;
/// A value or an exception.
type Outcome<'py> = Result<Object<'py>, Object<'py>>;

/// A result that comes later. Wait for it with `result()`, or `await` it on any asyncio loop.
#[pyclass(frozen, generic, weakref, dict, module = "actorrt")]
pub struct Future(Mutex<State>);

/// The first read moves the outcome here, where the collector can see it: an exception's traceback
/// often leads back to its future.
enum State {
    Unread(Pending),
    Succeeded(Held),
    /// With the traceback as it came, since each raise adds to it.
    Failed(Held, Held),
}

/// `future` is ready. If its value cannot be converted, what that used up goes back.
pub fn read<'py>(py: Python<'py>, future: &Pending) -> PyResult<Outcome<'py>> {
    let mut value = Value::default();
    let error = make!(actorrt_future_outcome(future.get(), value.out()))?;
    match error::to_exception(py, error.get())? {
        Some(exception) => Ok(Err(exception)),
        None => Ok(value::import(py, value.get()).map_err(|unfit| {
            _ = run!(actorrt_future_withdraw(future.get()));
            error::exception(py, unfit)
        })),
    }
}

pub fn failed(error: &Error) -> native::Result<Pending> {
    let (promise, future) = Promise::pair()?;
    get!(actorrt_promise_set_error(promise.get(), error.get())).map(|_| future)
}

impl Future {
    pub fn new(future: Pending) -> Self {
        Self(Mutex::new(State::Unread(future)))
    }

    /// Nothing is allocated or dropped under this lock.
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unread(&self) -> Option<Pending> {
        if let State::Unread(future) = &*self.state() { Some(future.clone()) } else { None }
    }

    /// A native future with the same outcome.
    pub fn native(&self, py: Python<'_>) -> PyResult<Pending> {
        if let Some(future) = self.unread() {
            return Ok(future);
        }
        let value = match self.outcome(py, Time(0))? {
            Ok(value) => value::wrap(&value)?,
            Err(exception) => {
                let future = failed(&error::from_exception(&exception)?)?;
                // It has been read, so it is not to be logged.
                return read(py, &future).map(|_| future);
            }
        };
        let (promise, future) = Promise::pair()?;
        Ok(get!(actorrt_promise_set_value(promise.get(), value.get())).map(|_| future)?)
    }

    fn outcome<'py>(&self, py: Python<'py>, timeout: Time) -> PyResult<Outcome<'py>> {
        if let Some(future) = self.unread() {
            if !get!(actorrt_future_is_ready(future.get()))? {
                block(py, || run!(actorrt_future_wait(future.get(), timeout.0)))?;
            }
            let mut fresh = match read(py, &future)? {
                Ok(value) => State::Succeeded(Held::new(value)),
                Err(exception) => {
                    let traceback = shim::getattr(&exception, intern!(py, "__traceback__"))?;
                    State::Failed(Held::new(exception), Held::new(traceback))
                }
            };
            let mut state = self.state();
            if let State::Unread(_) = *state {
                mem::swap(&mut *state, &mut fresh);
            }
            drop(state);
        }
        let (exception, traceback) = match &*self.state() {
            State::Succeeded(value) => return Ok(Ok(value.bind(py).clone())),
            State::Failed(error, traceback) => (error.bind(py).clone(), traceback.bind(py).clone()),
            State::Unread(_) => unreachable!("it was just read"),
        };
        // SAFETY: it is an exception, and a traceback or `None`.
        unsafe { pyo3::ffi::PyException_SetTraceback(exception.as_ptr(), traceback.as_ptr()) };
        Ok(Err(exception))
    }
}

fn notify<'py>(
    py: Python<'py>,
    callback: *mut c_void,
    error: *mut sys::actorrt_error,
) -> PyResult<Object<'py>> {
    // SAFETY: the continuation's data is its callback.
    let callback = unsafe { held::from_data(py, callback) };
    shim::call(&callback, (error::to_exception(py, error)?,))
}

unsafe extern "C" fn resume_in_actor(
    data: *mut c_void,
    _: RawValue,
    error: *mut sys::actorrt_error,
) {
    let actor =
        || get!(actorrt_actor_context(sys::actorrt_actor_current(), sys::ACTORRT_CONTEXT_PYTHON));
    if let Ok(resident) = actor() {
        // SAFETY: this is a message of that actor.
        unsafe { call::run_callback(resident, |py| notify(py, data, error)) }
    }
}

unsafe extern "C" fn resume_outside(
    data: *mut c_void,
    _: RawValue,
    error: *mut sys::actorrt_error,
) {
    // SAFETY: this is a job.
    unsafe { executor::enter_turn(|py| shim::discard_result(py, notify(py, data, error))) };
}

#[pymethods]
impl Future {
    /// Wait, and return the value or raise the exception. `Timeout` cancels nothing.
    #[pyo3(signature = (timeout = None))]
    fn result<'py>(&self, py: Python<'py>, timeout: Option<Time>) -> PyResult<Object<'py>> {
        self.outcome(py, timeout.unwrap_or(Time::FOREVER))?.map_err(PyErr::from_value)
    }

    /// Wait, and return the exception, or `None` if it succeeded.
    #[pyo3(signature = (timeout = None))]
    fn exception<'py>(
        &self,
        py: Python<'py>,
        timeout: Option<Time>,
    ) -> PyResult<Option<Object<'py>>> {
        Ok(self.outcome(py, timeout.unwrap_or(Time::FOREVER))?.err())
    }

    /// Return whether the outcome is there.
    fn done(&self) -> PyResult<bool> {
        Ok(self.unread().map_or(Ok(true), |it| get!(actorrt_future_is_ready(it.get())))?)
    }

    /// Prevent the result, and return whether this did. A queued call is then dropped, and an
    /// `async` one is cancelled, with the calls and takes that only it awaits.
    fn cancel(&self) -> PyResult<bool> {
        Ok(self.unread().map_or(Ok(false), |it| get!(actorrt_future_cancel(it.get())))?)
    }

    /// Return whether it failed with `Cancelled`.
    fn cancelled(&self, py: Python<'_>) -> PyResult<bool> {
        let Some(exception) =
            self.done()?.then(|| self.outcome(py, Time(0))).transpose()?.and_then(Result::err)
        else {
            return Ok(false);
        };
        Ok(error::describe(&exception)?.0 == sys::ACTORRT_CANCELLED)
    }

    /// Call `callback(future)` when it is done: as a message of the calling actor, or else on the
    /// calling asyncio loop, or else on a worker.
    fn add_done_callback<'py>(this: &Bound<'py, Self>, callback: Object<'py>) -> PyResult<()> {
        shim::call(helpers(this.py()).add_done_callback.bind(this.py()), (this, callback)).map(drop)
    }

    /// Take back the callbacks that equal `callback` and have not run, and return how many.
    fn remove_done_callback<'py>(
        this: &Bound<'py, Self>,
        callback: Object<'py>,
    ) -> PyResult<Object<'py>> {
        shim::call(helpers(this.py()).remove_done_callback.bind(this.py()), (this, callback))
    }

    /// Return a future for `function(value)`, which runs as a message of the calling actor, if
    /// there is one. A failure skips it.
    fn then<'py>(this: &Bound<'py, Self>, function: Object<'py>) -> PyResult<Object<'py>> {
        shim::call(helpers(this.py()).then.bind(this.py()), (this, function))
    }

    fn __await__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        shim::call(helpers(this.py()).await_future.bind(this.py()), (this,))
    }

    fn __repr__(&self) -> &'static str {
        match self.done() {
            Ok(true) => "<actorrt.Future done>",
            Ok(false) => "<actorrt.Future pending>",
            Err(_) => "<actorrt.Future of the parent process>",
        }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        match self.0.try_lock().as_deref() {
            Ok(State::Succeeded(value)) => visit.call(value.as_py()),
            Ok(State::Failed(error, traceback)) => {
                visit.call(error.as_py()).and_then(|()| visit.call(traceback.as_py()))
            }
            _ => Ok(()),
        }
    }
}

/// Calls `callback(exception or None)` when `future` is done or the wait is ended: as a message of
/// the running Python actor, or else on a Python worker.
#[pyfunction]
pub fn resume(future: &Future, callback: &Object<'_>, promise: Option<&Promise>) -> PyResult<()> {
    if Resident::current(callback.py()).is_none() {
        return resume_on(future, None, callback, promise);
    }
    let (future, promise) =
        (future.native(callback.py())?, promise.map_or(ptr::null_mut(), Promise::get));
    let (data, drop) = (held::into_data(callback), held::drop_data);
    Ok(run!(actorrt_future_then(future.get(), promise, Some(resume_in_actor), data, Some(drop)))?)
}

/// Like `resume`, but never as a message.
#[pyfunction]
pub fn resume_on(
    future: &Future,
    executor: Option<&Executor>,
    callback: &Object<'_>,
    promise: Option<&Promise>,
) -> PyResult<()> {
    let (future, executor) = (future.native(callback.py())?, Executor::or_default(executor)?);
    let promise = promise.map_or(ptr::null_mut(), Promise::get);
    let (data, drop) = (held::into_data(callback), held::drop_data);
    Ok(run!(actorrt_future_then_on(
        future.get(),
        executor,
        promise,
        Some(resume_outside),
        data,
        Some(drop)
    ))?)
}

/// False if its call has taken something, which only its result has.
#[pyfunction]
pub fn withdraw(future: &Future) -> PyResult<bool> {
    Ok(future.unread().map_or(Ok(true), |it| get!(actorrt_future_try_withdraw(it.get())))?)
}

#[pyfunction]
pub fn delay(time: Time) -> PyResult<Future> {
    Ok(Future::new(make!(actorrt_future_delay(time.0))?))
}

fn natives(futures: &[Bound<'_, Future>]) -> PyResult<Vec<Pending>> {
    futures.iter().map(|future| future.get().native(future.py())).collect()
}

#[pyfunction]
pub fn when_all(futures: Vec<Bound<'_, Future>>) -> PyResult<Future> {
    let futures = natives(&futures)?;
    Ok(Future::new(make!(actorrt_future_when_all(futures.as_ptr().cast(), futures.len()))?))
}

#[pyfunction]
pub fn when_any(futures: Vec<Bound<'_, Future>>) -> PyResult<Future> {
    let futures = natives(&futures)?;
    Ok(Future::new(make!(actorrt_future_when_any(futures.as_ptr().cast(), futures.len()))?))
}

/// Whether Python code has ever failed a future.
#[pyfunction]
pub fn has_any_failed() -> bool {
    error::HAS_MADE_ANY.load(Ordering::Relaxed)
}

#[pyfunction]
pub fn report_unread(future: &Future) {
    // One that is the parent process's is refused.
    future.unread().inspect(|it| _ = run!(actorrt_future_report_unread(it.get())));
}
