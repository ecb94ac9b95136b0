//! Thread pools, their tasks, and queues of those.

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use super::executor::user_hooks;
use crate::actor::cell::ActorCell;
use crate::actor::marshal::{in_args, in_kwargs};
use crate::actor::proxy::replace_instance;
use crate::call::run;
use crate::capi::{CustomQueue, Error, Future, Once, PoolSettings, TaskOptions};
use crate::runtime::prelude::*;
use crate::runtime::workers::Workers;

/// A `PoolFuture`, whose `_run()` or else `_drop()` is called.
struct Job(Once<Held>);

thread_local! {
    /// The address of the job that this thread is submitting, or 0 once that has been dropped here.
    /// Its future is not told of a refusal, since it may be submitted again.
    static SUBMITTING: Cell<usize> = const { Cell::new(0) };
}

fn notify(future: Held, method: &Str<'_>) {
    let py = method.py();
    shim::discard_result(py, shim::call_method(future.bind(py), method, ()));
    future.discard(py);
}

impl Drop for Job {
    fn drop(&mut self) {
        let Some(future) = self.0.take() else { return };
        if SUBMITTING.get() == ptr::from_mut(self).addr() {
            SUBMITTING.set(0);
        } else {
            workers::run_or_post(|py| notify(future, intern!(py, "_drop")));
        }
    }
}

fn is_in_actor_or_loop(py: Python<'_>) -> bool {
    ActorCell::current(py).is_some() || stdlib::running_loop(py).is_some()
}

/// Also says whether the job was dropped meanwhile, as by a queue that keeps nothing.
fn submit_job(
    future: Held,
    submit: impl FnOnce(Callback<capi::Run>) -> capi::Result<Future>,
) -> capi::Result<(Future, bool)> {
    let job = Arc::new(Job(Once::new(future)));
    let outer = SUBMITTING.replace(Arc::as_ptr(&job).addr());
    let done = submit(Callback::run(job, |job, _| {
        workers::enter(|py| job.0.take().map(|future| notify(future, intern!(py, "_run"))));
    }));
    let was_dropped = SUBMITTING.replace(outer) == 0;
    Ok((done?, was_dropped))
}

handle_class! {
    Pool(capi::Pool) in "actorrt._native"
    forward {
        fn start();
        fn configure(settings: PoolSettings);
        fn sizes() -> (usize, usize, usize);
        fn stop(force: bool) -> Future;
    }
    block {
        fn wait(timeout: Time) -> ();
    }
    impl {
        #[new]
        fn new(
            py: Python<'_>,
            settings: PoolSettings,
            name: &CStr,
            order: u32,
            queue: Option<&Queue>,
            hooks: Option<Object<'_>>,
        ) -> PyResult<Self> {
            let (queue, hooks) = (queue.map(|it| &it.0), user_hooks(hooks));
            let workers = Workers::new(name, false, hooks);
            scope::within(py, || capi::Pool::new(settings, name, order, queue, workers)).map(Self)
        }

        /// Keeps the GIL unless it has to wait for room.
        fn submit(&self, future: &Object<'_>, delay: Time, priority: i64, timeout: Time)
            -> PyResult<Future> {
            let (py, pool, held) = (future.py(), &self.0, || Held::new(future.clone()));
            let at_once = TaskOptions::new(delay, priority, Time(0))?;
            let (done, was_dropped) = match submit_job(held(), |job| pool.submit(&at_once, job)) {
                Err(Failure { status: capi::TIMEOUT, .. }) if timeout.0 > 0 => {
                    let (held, options) = (held(), TaskOptions::new(delay, priority, timeout)?);
                    if timeout == Time::FOREVER && is_in_actor_or_loop(py) {
                        submit_job(held, |job| pool.submit_async(&options, job))?
                    } else {
                        block(py, || submit_job(held, |job| pool.submit(&options, job)))?
                    }
                }
                submitted => submitted?,
            };
            if was_dropped {
                notify(held(), intern!(py, "_drop"));
            }
            Ok(done)
        }
    }
}

functions! {
    fn default_max_threads() -> capi::Result<usize> = capi::Pool::default_max_threads;
}

/// Ends the waits for the running task, which goes on.
#[pyfunction]
pub fn finish_task() -> capi::Result {
    capi::return_value(&Value::default())
}

/// With each actor's `self` replaced by its proxy.
#[pyfunction]
pub fn with_proxies<'py>(
    args: &Tuple<'py>,
    kwargs: Dict<'py>,
) -> PyResult<(Tuple<'py>, Dict<'py>)> {
    let kwargs = if kwargs.is_empty() { kwargs } else { in_kwargs(&kwargs, replace_instance)? };
    Ok((in_args(args, replace_instance)?, kwargs))
}

handle_class! {
    /// What a queue holds: a function that runs at most once, with a priority and a due time.
    Task(capi::Task) in "actorrt"
    impl {
        #[new]
        #[pyo3(signature = (function, *, delay = None, priority = 0))]
        fn new(function: Object<'_>, delay: Option<Time>, priority: i64) -> PyResult<Self> {
            if !function.is_callable() {
                let kind = function.get_type();
                return Err(PyTypeError::new_err(format!("expected a function, not {kind}")));
            }
            let options = TaskOptions::new(delay.unwrap_or_default(), priority, Time::FOREVER)?;
            let job = Callback::run(Held::new(function), |function, _| {
                workers::enter(|py| {
                    let result = shim::call(function.bind(py), ());
                    result.map_or_else(|failure| run::fail(py, failure, None), shim::discard);
                });
            });
            Ok(Self(capi::Task::new(&options, job)?))
        }

        /// Higher goes first, in a priority queue.
        #[getter]
        fn priority(&self) -> PyResult<i64> {
            Ok(self.0.describe()?.0)
        }

        /// The seconds until it is due.
        #[getter]
        fn remaining_delay(&self) -> PyResult<f64> {
            Ok(self.0.describe()?.1.seconds())
        }

        /// Run it on this thread, due or not. Its exception goes to its future, or else to the log.
        /// Return false if it has run before, or its pool has dropped it.
        fn run(&self) -> PyResult<bool> {
            match interrupt::passing_on_interrupt(|| self.0.run())? {
                Err(Failure { status: capi::CLOSED, .. }) => Ok(false),
                ran => Ok(ran.map(|()| true)?),
            }
        }
    }
}

fn in_python<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, Error> {
    gate::enter(|py| call(py).map_err(|it| error::from_raised(py, it).unwrap_or_default()))
        .unwrap_or_else(|| Err(error::interpreter_ended()))
}

/// The object is the package's adapter of a user's queue.
impl CustomQueue for Held {
    fn push(&self, task: &capi::Task, timeout: Time) -> Result<bool, Error> {
        let arguments = (task.clone(), timeout.seconds());
        in_python(|py| shim::call_method(self.bind(py), intern!(py, "push"), arguments)?.extract())
    }

    fn pop(&self, timeout: Time) -> Result<capi::Task, Error> {
        in_python(|py| {
            let task = shim::call_method(self.bind(py), intern!(py, "pop"), (timeout.seconds(),))?;
            Ok(task.extract::<Option<_>>()?.unwrap_or_default())
        })
    }

    fn clear(&self) {
        gate::enter(|py| {
            shim::discard_result(py, shim::call_method(self.bind(py), intern!(py, "clear"), ()));
        });
    }
}

handle_class! {
    Queue(capi::Queue) in "actorrt._native"
    forward {
        fn clear();
        fn sizes() -> (usize, usize);
    }
    block {
        fn push(&task: capi::Task, timeout: Time) -> ();
        fn pop(timeout: Time) -> capi::Task;
    }
    impl {
        #[new]
        fn new(order: u32, size: usize, delay_size: usize) -> capi::Result<Self> {
            capi::Queue::new(order, size, delay_size).map(Self)
        }

        #[staticmethod]
        fn custom(adapter: Object<'_>) -> capi::Result<capi::Queue> {
            capi::Queue::custom(Held::new(adapter))
        }
    }
}
