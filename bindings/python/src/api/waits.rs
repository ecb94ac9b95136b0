//! Promises, continuations, conditions, `send` and `receive`, and batchers.

use std::ffi::CStr;

use super::executor::Executor;
use crate::actor::cell::ActorCell;
use crate::actor::marshal::{marshal, marshal_result};
use crate::actor::proxy::{Proxy, Route, Target};
use crate::call::future::{self, with_refusal};
use crate::call::run::run_callback;
use crate::capi::{Future, Predicate, Result};
use crate::runtime::prelude::*;
use crate::value::export::export;
use crate::value::import::import;

handle_class! {
    Promise(capi::Promise) in "actorrt._native"
    forward {
        fn set_future(&source: Future);
    }
    impl {
        #[staticmethod]
        fn create() -> Result<(capi::Promise, Future)> {
            capi::Promise::new()
        }

        fn set_result(&self, result: Object<'_>) -> PyResult<bool> {
            Ok(self.0.set_value(&held::wrap(&marshal_result(result)?)?)?)
        }

        fn set_exception(&self, exception: &Object<'_>) -> PyResult<bool> {
            Ok(self.0.set_error(&error::from_exception(exception)?)?)
        }

        /// For the exception of the running actor's `method`, which may be its caller's mistake.
        fn fail_call(&self, failure: &Object<'_>, method: &CStr, is_refusal: bool) -> PyResult<()> {
            let error = error::from_exception(failure)?;
            capi::blame(&error, method)?;
            Ok(if is_refusal { self.0.refuse(&error) } else { self.0.set_error(&error).map(drop) }?)
        }

        /// Calls `step(argument)` as a step of the call that is to answer this.
        fn run_step<'py>(&self, step: &Object<'py>, argument: &Object<'py>) -> Returned<'py> {
            self.0.run_step(|| shim::call(step, (argument,)))?
        }
    }
}

handle_class! {
    Condition(capi::Condition) in "actorrt._native"
    forward {
        fn wait(timeout: Time) -> Future;
    }
    impl {
        #[new]
        fn new() -> Result<Self> {
            capi::Condition::new().map(Self)
        }

        fn signal(&self, value: Object<'_>) -> PyResult<bool> {
            Ok(self.0.signal(&held::wrap(&marshal(value)?)?)?)
        }

        fn broadcast(&self, value: Object<'_>) -> PyResult<usize> {
            Ok(self.0.broadcast(&held::wrap(&marshal(value)?)?)?)
        }
    }
}

functions! {
    /// Return a future that is done after `duration`.
    fn delay(duration: Time) -> Result<Future> = Future::delay;
    fn when_all(&futures: Vec<Future>) -> Result<Future> = Future::when_all;
    fn when_any(&futures: Vec<Future>) -> Result<Future> = Future::when_any;
    /// Names what the running coroutine is about to await. A stop may refuse that.
    fn set_awaited(&future: Future) -> Result = capi::set_awaited;
    fn defer_exit(&until: Future) -> Result = capi::defer_exit;
    fn begin_exclusive() -> Result = capi::begin_exclusive;
    fn end_exclusive() -> Result = capi::end_exclusive;
    fn is_exclusive() -> bool = capi::is_exclusive;
}

fn notify<'py>(py: Python<'py>, callback: &Held, error: &capi::Error) -> Returned<'py> {
    shim::call(callback.bind(py), (error::to_exception(py, error)?,))
}

/// Calls `callback(exception or None)` when `future` is done or the wait is ended: as a message of
/// the running Python actor, or else on a Python worker.
#[pyfunction]
pub fn resume(future: Future, callback: Object<'_>, promise: Option<&Promise>) -> Result {
    if ActorCell::current(callback.py()).is_none() {
        return resume_on(future, None, callback, promise);
    }
    let next = Callback::continuation(Held::new(callback), |callback, turn, error| {
        run_callback(turn, |cell| notify(cell.py(), callback, error));
    });
    future.then(promise.map(|it| &it.0), next)
}

/// Like `resume`, but never as a message.
#[pyfunction]
pub fn resume_on(
    future: Future,
    executor: Option<&Executor>,
    callback: Object<'_>,
    promise: Option<&Promise>,
) -> Result {
    let executor = workers::or_default(executor.map(|it| &it.0))?;
    let next = Callback::continuation(Held::new(callback), |callback, turn, error| {
        workers::enter_turn(turn, |py| shim::discard_result(py, notify(py, callback, error)));
    });
    future.then_on(&executor, promise.map(|it| &it.0), next)
}

/// False if its call has taken something, which only its result has.
#[pyfunction]
pub fn withdraw(future: &future::Future) -> Result<bool> {
    future.unread().map_or(Ok(true), |it| it.try_withdraw())
}

#[pyfunction]
pub fn report_unread(only_python: bool) -> Result {
    capi::report_unread(if only_python { <Held as capi::Payload>::NAME } else { c"" })
}

/// Leave `value` for the actor's `receive`. In a full mailbox, wait up to `timeout` for room.
#[pyfunction]
#[pyo3(signature = (actor, value, timeout = None))]
pub fn send(actor: Target<'_>, value: Object<'_>, timeout: Option<Time>) -> PyResult<()> {
    let (py, handle) = (value.py(), actor.handle());
    let value = match actor.0.get().route {
        Route::Foreign(_) => export(&value)?,
        _ => held::wrap(&marshal(value)?)?,
    };
    deliver(py, timeout.unwrap_or(Time::FOREVER), |how| handle.send(how, &value))
}

fn test(predicate: Option<Object<'_>>) -> Callback<Predicate> {
    let Some(predicate) = predicate else { return Callback::default() };
    Callback::predicate(Held::new(predicate), |predicate, value| {
        let test = |py: Python<'_>| {
            let verdict = import(py, value).and_then(|it| shim::call(predicate.bind(py), (it,)));
            let report = |error: PyErr| shim::write_unraisable(py, error, Some(predicate.bind(py)));
            verdict.and_then(|it| it.extract()).map_err(report).ok()
        };
        gate::enter(test).flatten().unwrap_or(false)
    })
}

#[pyfunction]
pub fn receive<'py>(
    py: Python<'py>,
    predicate: Option<Object<'py>>,
    timeout: Time,
) -> Returned<'py> {
    let test = test(predicate);
    let value = block(py, || capi::receive(test, timeout))?;
    import(py, &value).inspect_err(|_| _ = capi::put_back(&value))
}

#[pyfunction]
pub fn receive_async(predicate: Option<Object<'_>>, timeout: Time) -> Result<Future> {
    capi::receive_async(test(predicate), timeout)
}

#[pyclass(frozen, module = "actorrt._native")]
pub struct Batcher {
    handle: capi::Batcher<Held>,
    flush: Py<PyAny>,
}

#[pymethods]
impl Batcher {
    /// `options` are the latency, the capacity and the limit.
    #[new]
    fn new(actor: &Proxy, flush: Object<'_>, options: (Time, usize, usize)) -> Result<Self> {
        actor.cell().ok_or_else(|| Failure::invalid("a batcher belongs to one Python actor"))?;
        // The runtime has a reference of its own, since pending items outlive this object.
        let held = Held::new(flush.clone());
        let handle = capi::Batcher::new(actor.handle().as_actor(), options, move |turn, pop| {
            run_callback(turn, |cell| {
                let py = cell.py();
                let items: Vec<_> = pop()?.into_iter().map(|it: Held| it.into_bound(py)).collect();
                match items.is_empty() {
                    true => Ok(py.None().into_bound(py)),
                    false => shim::call(held.bind(py), (items,)),
                }
            });
        })?;
        Ok(Self { handle, flush: flush.unbind() })
    }

    fn push(&self, item: Object<'_>, timeout: Time) -> PyResult<()> {
        let item = marshal(item)?;
        let place = deliver(item.py(), timeout, |how| self.handle.reserve(how))?;
        Ok(place.fill(Held::new(item)).tell()?)
    }

    fn push_async(&self, item: Object<'_>) -> PyResult<Future> {
        let (item, place) = (marshal(item)?, self.handle.reserve(capi::DELIVER_QUEUE));
        Ok(with_refusal(place.and_then(|place| place.fill(Held::new(item)).tell_async()))?)
    }

    fn flush(&self) -> Result<Future> {
        with_refusal(self.handle.flush())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        visit.call(&self.flush)?;
        // With no items pending, the runtime's reference is as good as ours.
        visit.call(self.handle.is_unique().then_some(&self.flush))
    }
}
