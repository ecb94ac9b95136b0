//! Futures.

use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::capi::Promise;
use crate::runtime::blocking;
use crate::runtime::held::Field;
use crate::runtime::prelude::*;
use crate::value::export::export;
use crate::value::import::import;

/// A value or an exception.
type Outcome<'py> = Result<Object<'py>, Object<'py>>;

// `_continuations.py` adds `then`, the callbacks and `__await__`.
/// A result that comes later. Wait for it with `result()`, or `await` it on any asyncio loop.
#[pyclass(frozen, generic, weakref, dict, module = "actorrt")]
pub struct Future {
    state: Mutex<State>,
    /// It is that of a plain call, which a worker may well answer at once.
    pub is_from_worker: bool,
}

/// The first read moves the outcome here, where the collector can see it: an exception's traceback
/// often leads back to its future.
enum State {
    Unread(capi::Future),
    Succeeded(Field),
    /// With the traceback as it came, since each raise adds to it.
    Failed(Field, Field),
}

/// `future` is ready. If its value cannot be converted, a tuple that it took goes back.
pub fn read<'py>(py: Python<'py>, future: &capi::Future) -> PyResult<Outcome<'py>> {
    let (value, error) = future.outcome()?;
    match error::to_exception(py, &error)? {
        Some(exception) => Ok(Err(exception)),
        None => {
            Ok(held::unwrap(py, &value).map_or_else(|| import(py, &value), Ok).map_err(|unfit| {
                _ = future.withdraw();
                error::exception(py, unfit)
            }))
        }
    }
}

/// A send that has a future reports its refusal there.
pub fn with_refusal(sent: capi::Result<capi::Future>) -> capi::Result<capi::Future> {
    sent.or_else(|refusal| match refusal {
        Failure { status: capi::INHERITED, .. } => Err(refusal),
        _ => capi::Future::failed(&refusal.into()),
    })
}

/// A future for the same result, as a value that other languages can read.
pub fn exported(source: &Bound<'_, Future>) -> PyResult<capi::Future> {
    fn answer(source: &Bound<'_, Future>, promise: &Promise, error: &capi::Error) -> PyResult<()> {
        let (py, source) = (source.py(), source.get());
        if let Some(failure) = error::to_exception(py, error)? {
            promise.set_error(&error::from_exception(&failure)?)?;
            if error::describe(&failure)?.0 == capi::CANCELLED {
                source.cancel()?;
            }
            return Ok(());
        }
        match source.result(py, None).and_then(|result| export(&result)) {
            Ok(value) => promise.set_value(&value)?,
            Err(unfit) => promise.set_error(&error::from_raised(py, unfit)?)?,
        };
        Ok(())
    }
    let (promise, future) = Promise::new()?;
    let (awaited, executor) = (source.extract::<capi::Future>()?, workers::or_default(None)?);
    let data = Arc::new((Held::new(source.clone()), promise.clone()));
    let proceed = Callback::continuation(data, |data, turn, error| {
        workers::enter_turn(turn, |py| {
            answer(data.0.bind(py), &data.1, error)
                .map_err(|it| shim::write_unraisable(py, it, None))
        });
    });
    awaited.then_on(&executor, Some(&promise), proceed)?;
    Ok(future)
}

impl<'py> IntoPyObject<'py> for capi::Future {
    type Target = Future;
    type Output = Bound<'py, Future>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Bound::new(py, Future::new(self, false))
    }
}

/// A native future with the same outcome.
impl FromPyObject<'_, '_> for capi::Future {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (py, source) = (object.py(), object.cast::<Future>()?);
        if let Some(future) = source.get().unread() {
            return Ok(future);
        }
        let (promise, future) = Promise::new()?;
        match source.get().outcome(py, Time(0))? {
            Ok(value) => _ = promise.set_value(&held::wrap(&value)?)?,
            Err(exception) => {
                promise.set_error(&error::from_exception(&exception)?)?;
                // It has been read, so it is not to be logged.
                future.outcome()?;
            }
        }
        Ok(future)
    }
}

impl Future {
    pub fn new(future: capi::Future, is_from_worker: bool) -> Self {
        Self { state: Mutex::new(State::Unread(future)), is_from_worker }
    }

    /// Nothing is allocated or dropped under this lock.
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn unread(&self) -> Option<capi::Future> {
        if let State::Unread(future) = &*self.state() { Some(future.clone()) } else { None }
    }

    /// Gives a worker a moment to answer, and says whether it has.
    pub fn spin(&self, py: Python<'_>) -> bool {
        let is_ready = |it: &capi::Future| it.is_ready().unwrap_or(false);
        // A longer call answers too, if it keeps the GIL that this needs back.
        self.unread().is_some_and(|it| blocking::spin_until(py, || is_ready(&it)) || is_ready(&it))
    }

    fn outcome<'py>(&self, py: Python<'py>, timeout: Time) -> PyResult<Outcome<'py>> {
        if let Some(future) = self.unread() {
            if !future.is_ready()? {
                block(py, || future.wait(timeout))?;
            }
            let mut fresh = match read(py, &future)? {
                Ok(value) => State::Succeeded(Field::new(value)),
                Err(exception) => {
                    let traceback = shim::getattr(&exception, intern!(py, "__traceback__"))?;
                    State::Failed(Field::new(exception), Field::new(traceback))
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
        slots::set_traceback(&exception, &traceback);
        Ok(Err(exception))
    }
}

#[pymethods]
impl Future {
    /// Wait, and return the value or raise the exception. `Timeout` cancels nothing.
    #[pyo3(signature = (timeout = None))]
    fn result<'py>(&self, py: Python<'py>, timeout: Option<Time>) -> Returned<'py> {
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

    /// Return a future for the same outcome, or for `Timeout` if that has not come within `timeout`.
    /// The call is then cancelled. It holds no thread.
    fn within(this: &Bound<'_, Self>, timeout: Time) -> PyResult<Self> {
        let timed = this.extract::<capi::Future>()?.within(timeout)?;
        Ok(Self::new(timed, this.get().is_from_worker))
    }

    /// Return whether the outcome is there.
    pub fn done(&self) -> PyResult<bool> {
        let is_ready =
            if let State::Unread(it) = &*self.state() { it.is_ready() } else { Ok(true) };
        Ok(is_ready?)
    }

    /// Prevent the result, and return whether this did. A queued call is then dropped, and an
    /// `async` one is cancelled, with the calls and takes that only it awaits.
    fn cancel(&self) -> PyResult<bool> {
        Ok(self.unread().map_or(Ok(false), |it| it.cancel())?)
    }

    /// Return whether it failed with `Cancelled`.
    fn cancelled(&self, py: Python<'_>) -> PyResult<bool> {
        let Some(exception) =
            self.done()?.then(|| self.outcome(py, Time(0))).transpose()?.and_then(Result::err)
        else {
            return Ok(false);
        };
        Ok(error::describe(&exception)?.0 == capi::CANCELLED)
    }

    fn __repr__(&self) -> &'static str {
        match self.done() {
            Ok(true) => "<actorrt.Future done>",
            Ok(false) => "<actorrt.Future pending>",
            Err(_) => "<actorrt.Future of the parent process>",
        }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        match self.state.try_lock().as_deref() {
            Ok(State::Succeeded(value)) => visit.call(&**value),
            Ok(State::Failed(error, traceback)) => {
                visit.call(&**error).and_then(|()| visit.call(&**traceback))
            }
            _ => Ok(()),
        }
    }
}
