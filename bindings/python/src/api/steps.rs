//! The steps of an `async` call, which is an asyncio task and one of the runtime's coroutines. Its
//! subclass in `_tasks.py` has what most calls never need: failures, notices and child tasks.
//!
//! The task takes its first step as soon as its message's turn is over. When a step ends by awaiting
//! one of our futures and the loop has nothing else ready, the task steps aside and runs the loop's
//! actors itself, and goes on at once if they have answered.

use std::cell::RefCell;
use std::mem;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::host::Host;
use crate::actor::cell::ActorCell;
use crate::actor::decimal;
use crate::actor::marshal::marshal_result;
use crate::call::future::Future;
use crate::call::run::{fail, has_more_to_run};
use crate::cpython::asyncio;
use crate::cpython::shim::Resumed;
use crate::runtime::held::Field;
use crate::runtime::prelude::*;

/// How many tasks may be running the loop's actors, each inside the last.
const MAX_DEPTH: u32 = 4;

thread_local! {
    static STEPPING: RefCell<Option<Py<Steps>>> = const { RefCell::new(None) };
}

#[pyclass(frozen, subclass, weakref, module = "actorrt._native")]
pub struct Steps {
    cell: Field<ActorCell>,
    placement: Field,
    host: Field<Host>,
    event_loop: Field,
    coroutine: Field,
    member: Field,
    /// That of its message, for its task.
    context: Field,
    promise: capi::Promise,
    id: AtomicU64,
    generation: u32,
    /// Nothing is allocated or dropped under this lock.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// It is kept only until the end: a failure's traceback leads here, and the collector misses
    /// that cycle.
    future: Option<capi::Future>,
    task: Option<Field>,
    /// What the task sleeps on for one of our futures.
    waiter: Option<Field>,
    /// What the next step is to raise.
    thrown: Option<Field>,
    /// The future for which the step that is ending would have the loop's actors run.
    wanted: Option<Field<Future>>,
    /// The actor's `decimal` context, once a task of its own has been lent that.
    lent: Option<Option<Field>>,
    shares_task: bool,
    has_begun: bool,
    /// Its task has had its last step.
    is_over: bool,
}

/// Return the `async` call whose step this thread is in.
#[pyfunction]
pub fn stepping_call(py: Python<'_>) -> Option<Bound<'_, Steps>> {
    let call = STEPPING.try_with(|it| Some(it.borrow().as_ref()?.bind(py).clone())).ok()??;
    // Another actor's callback may run inside the step.
    ActorCell::current(py)?.is(&*call.get().cell).then_some(call)
}

/// The same, unless the running task is one that the call has started eagerly.
#[pyfunction]
pub fn own_call(py: Python<'_>) -> PyResult<Option<Bound<'_, Steps>>> {
    let Some(call) = stepping_call(py) else { return Ok(None) };
    Ok(call.get().is_own_task(py)?.then_some(call))
}

impl Steps {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn replace<T>(&self, field: fn(&mut State) -> &mut T, value: T) -> T {
        mem::replace(field(&mut self.state()), value)
    }

    /// The sets that keep it, its actor's and its loop's.
    fn update_sets(this: &Bound<'_, Self>, is_member: bool) -> PyResult<()> {
        let (py, Self { placement, host, .. }) = (this.py(), this.get());
        for owner in [placement.bind(py), host.bind(py).as_any()] {
            let calls = slots::plain_getattr(owner, intern!(py, "calls"))?.cast_into::<PySet>()?;
            if is_member { calls.add(this) } else { calls.discard(this).map(drop) }?;
        }
        Ok(())
    }

    /// Makes the current task and its context the call's.
    fn enter_task(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, steps) = (this.py(), this.get());
        let state = steps.state();
        let (has_task, shares_task) = (state.task.is_some(), state.shares_task);
        drop(state);
        if !has_task {
            steps.set_task(asyncio::current_task(steps.event_loop.bind(py))?);
        }
        let actor = slots::plain_getattr(steps.placement.bind(py), intern!(py, "weak"))?;
        let origin = (actor, PyWeakrefReference::new(this)?);
        slots::plain_getattr(this, intern!(py, "_set_origin"))?.call1((origin,))?;
        if !shares_task {
            let lent = decimal::lend_decimal(steps.cell.bind(py))?;
            steps.replace(|it| &mut it.lent, Some(lent.map(Field::new)));
        }
        Ok(())
    }

    fn is_finished(&self) -> bool {
        let state = self.state();
        state.is_over && state.future.is_none()
    }

    /// True if it has finished.
    fn start_eagerly(this: &Bound<'_, Self>, task_class: &Object<'_>) -> PyResult<bool> {
        let (py, steps) = (this.py(), this.get());
        let options = PyDict::new(py);
        options.set_item(intern!(py, "loop"), &*steps.event_loop)?;
        options.set_item(intern!(py, "name"), steps.name(py))?;
        options.set_item(intern!(py, "context"), &*steps.context)?;
        options.set_item(intern!(py, "eager_start"), true)?;
        let run = (shim::call_method(this, intern!(py, "_run"), ())?,).into_pyobject(py)?;
        shim::apply(task_class, run, Some(&options)).map(shim::discard)?;
        Ok(steps.is_finished())
    }

    /// True if it has finished, and nobody has its task.
    fn start_with_unmade_task(this: &Bound<'_, Self>) -> PyResult<bool> {
        let (py, steps) = (this.py(), this.get());
        let class = slots::plain_getattr(this, intern!(py, "_unmade_task"))?;
        let task = slots::allocate(class.cast()?)?;
        slots::plain_setattr(&task, intern!(py, "call"), this)?;
        steps.set_task(task.clone());
        let (event_loop, context) = (steps.event_loop.bind(py), steps.context.bind(py));
        let advance = slots::plain_getattr(this, intern!(py, "advance"))?;
        let entry = asyncio::list_task(&task)?;
        asyncio::set_current(event_loop, &task, true)?;
        let awaited = shim::call_with(stdlib::run_in_context(py), context, advance, None);
        asyncio::set_current(event_loop, &task, false)?;
        let awaited = awaited?;
        // One reference is ours, and the other the call's.
        if steps.is_finished() && task.get_type().is(&class) && slots::reference_count(&task) == 2 {
            asyncio::unlist_task(entry)?;
            steps.replace(|it| &mut it.task, None);
            return Ok(true);
        }
        shim::call_method(this, intern!(py, "_hand_over"), (awaited,)).map(|_| false)
    }

    /// Takes steps until the task has to suspend, and gives what on, or `None` at its end.
    fn take_steps<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Object<'py>>> {
        let (py, steps) = (this.py(), this.get());
        loop {
            let stepped = steps.host.get().follow_loop().and_then(|()| {
                let actor = steps.cell.get().actor()?;
                actor.step_coroutine(steps.id(), || Self::take_step(this))?.transpose()
            });
            let awaited = match stepped {
                Ok(Some(awaited)) => awaited,
                Ok(None) => {
                    return shim::call_method(this, intern!(py, "_await_admission"), ()).map(Some);
                }
                Err(refusal) if error::has_status(py, &refusal, capi::CLOSED) => return Ok(None),
                Err(failure) => return Err(failure),
            };
            let mut state = steps.state();
            let (is_done, wanted) = (state.future.is_none(), state.wanted.take());
            drop(state);
            match wanted {
                _ if is_done => return Ok(None),
                Some(wanted) if awaited.is_none() && Self::serve(this, wanted.bind(py))? => {}
                _ => return Ok(Some(awaited)),
            }
        }
    }

    /// Does what the loop's next iteration would, and says whether the task can do without that.
    fn serve(this: &Bound<'_, Self>, wanted: &Bound<'_, Future>) -> PyResult<bool> {
        let (py, steps) = (this.py(), this.get());
        let (host, event_loop) = (steps.host.get(), steps.event_loop.bind(py));
        let Some(task) = steps.task(py) else { return Ok(false) };
        asyncio::set_current(event_loop, &task, false)?;
        let served = shim::call_method(this, intern!(py, "_serve"), (wanted,));
        asyncio::set_current(event_loop, &task, true)?;
        if let Err(failure) = served {
            let failure = error::exception(py, failure);
            shim::call_method(this, intern!(py, "_leave_to_loop"), (failure,))?;
        }
        Ok(host.can_skip_iteration(event_loop) && !asyncio::has_cancel_pending(&task))
    }

    fn take_step<'py>(this: &Bound<'py, Self>) -> Returned<'py> {
        let outer = STEPPING.replace(Some(this.clone().unbind()));
        let awaited = Self::resume(this);
        drop(STEPPING.replace(outer));
        awaited
    }

    fn resume<'py>(this: &Bound<'py, Self>) -> Returned<'py> {
        let (py, steps) = (this.py(), this.get());
        let mut state = steps.state();
        let (thrown, waiter) = (state.thrown.take(), state.waiter.take());
        drop(state);
        drop(waiter);
        let coroutine = steps.coroutine.bind(py);
        if thrown.is_some() || !stdlib::is_coroutine(coroutine) {
            let thrown = thrown.as_ref().map(|it| it.bind(py));
            return shim::call_method(this, intern!(py, "_resume"), (thrown,));
        }
        let (method, argument) = match fork::guarded(py, || shim::resume(coroutine)) {
            Ok(Resumed::Yielded(awaited)) => return Ok(awaited),
            Ok(Resumed::Returned(result)) if !has_more_to_run(&result) => {
                steps.forget_future();
                steps.promise.set_value(&held::wrap(&marshal_result(result.clone())?)?)?;
                shim::discard(result);
                return Ok(py.None().into_bound(py));
            }
            Ok(Resumed::Returned(result)) => (intern!(py, "_answer"), result),
            Err(failure) => (intern!(py, "_fail"), error::exception(py, failure)),
        };
        shim::call_method(this, method, (argument,))
    }
}

#[pymethods]
impl Steps {
    #[new]
    fn new(
        cell: Bound<'_, ActorCell>,
        placement: Object<'_>,
        coroutine: Object<'_>,
        member: Object<'_>,
    ) -> PyResult<Self> {
        let (py, (promise, future)) = (cell.py(), capi::Promise::new()?);
        Ok(Self {
            cell: Field::new(cell),
            host: Field::new(slots::plain_getattr(&placement, intern!(py, "host"))?.cast_into()?),
            event_loop: Field::new(slots::plain_getattr(&placement, intern!(py, "loop"))?),
            placement: Field::new(placement),
            coroutine: Field::new(coroutine),
            member: Field::new(member),
            context: Field::new(stdlib::copy_context(py)?),
            promise,
            id: AtomicU64::new(0),
            generation: fork::generation(),
            state: Mutex::new(State { future: Some(future), ..State::default() }),
        })
    }

    /// Have the running call go on as this, and return its future. Unless it `shares_task`, it
    /// gets a task of its own.
    fn begin(
        this: &Bound<'_, Self>,
        is_stop_hook: bool,
        shares_task: bool,
    ) -> PyResult<Option<capi::Future>> {
        let (py, steps) = (this.py(), this.get());
        let handler =
            Callback::coroutine_handler(Held::new(this.clone()), |this, notice, error| {
                workers::enter(|py| {
                    let call = || {
                        let notice = (notice, error::to_exception(py, error)?);
                        shim::call_method(this.bind(py), intern!(py, "_on_notice"), notice)
                    };
                    fork::guarded(py, call).map_or_else(|it| fail(py, it, None), shim::discard);
                });
            });
        match steps.promise.begin_coroutine(is_stop_hook, handler) {
            Ok(id) => steps.id.store(id, Relaxed),
            Err(refusal) => {
                steps.forget_future();
                shim::call_method(steps.coroutine.bind(py), intern!(py, "close"), ())?;
                steps.promise.set_value(&Value::default())?;
                return Err(refusal.into());
            }
        }
        let future = steps.future();
        Self::update_sets(this, true)?;
        if shares_task {
            steps.state().shares_task = true;
        } else if steps.host.get().depth() > 0 && !is_stop_hook {
            steps.host.get().start_after_turns(this.clone().into_any());
        } else {
            shim::call_method(this, intern!(py, "start_soon"), ())?;
        }
        Ok(future)
    }

    #[pyo3(name = "_start_now")]
    fn start_now(this: &Bound<'_, Self>) -> PyResult<()> {
        let (py, steps) = (this.py(), this.get());
        if steps.state().task.is_some() {
            return Ok(());
        }
        let is_finished = match asyncio::eager_task_class(py)? {
            Some(class) => Self::start_eagerly(this, class),
            None => Self::start_with_unmade_task(this),
        };
        let ended = match is_finished {
            Ok(true) => Self::end(this),
            _ => shim::call_method(this, intern!(py, "_see_to_end"), ()).map(drop),
        };
        is_finished.and(ended)
    }

    /// For its task: take steps until that has to suspend, and return what on, or this at the end.
    fn advance<'py>(this: &Bound<'py, Self>) -> Returned<'py> {
        let (py, steps) = (this.py(), this.get());
        let (cell, host) = (steps.cell.bind(py), steps.host.get());
        if !steps.replace(|it| &mut it.has_begun, true) {
            Self::enter_task(this)?;
        }
        let take_steps = || Self::take_steps(this);
        if let Some(awaited) = if host.depth() > 0 { take_steps() } else { host.enter(take_steps) }?
        {
            return Ok(awaited);
        }
        let mut state = steps.state();
        state.is_over = true;
        let lent = state.lent.take();
        drop(state);
        if let Some(lent) = lent {
            decimal::keep_decimal(cell, lent.as_ref().map(|it| it.bind(py)))?;
        }
        Ok(this.clone().into_any())
    }

    /// For a step that awaits `future`. Return true if it is to `yield` before it looks again.
    fn hasten(&self, future: &Bound<'_, Future>) -> PyResult<bool> {
        let (py, host) = (future.py(), self.host.get());
        let event_loop = self.event_loop.bind(py);
        let (Some(task), Some(awaited)) = (self.task(py), future.get().unread()) else {
            return Ok(false);
        };
        if future.get().is_from_worker {
            let must_yield = host.spin(future.get(), event_loop, &task);
            must_yield.then(|| capi::set_awaited(&awaited)).transpose()?;
            return Ok(must_yield);
        }
        let can_serve = host.depth() < MAX_DEPTH
            && host.executor.has_work()?
            && host.is_alone(event_loop)
            && asyncio::has_native_tasks(py)
            && !asyncio::has_cancel_pending(&task);
        if can_serve {
            capi::set_awaited(&awaited)?;
            self.replace(|it| &mut it.wanted, Some(Field::new(future.clone())));
        }
        Ok(can_serve)
    }

    /// Stop counting it. It does nothing the second time.
    fn end(this: &Bound<'_, Self>) -> PyResult<()> {
        let steps = this.get();
        Self::update_sets(this, false)?;
        if steps.generation != fork::generation() {
            return Ok(());
        }
        let mut state = steps.state();
        let left = (state.future.take(), state.waiter.take(), state.thrown.take());
        let wanted = state.wanted.take();
        drop(state);
        drop((left, wanted));
        // The actor may be gone if it has ended before.
        Ok(steps.cell.get().actor().map_or(Ok(()), |actor| actor.end_coroutine(steps.id()))?)
    }

    /// False in a task that the call has started eagerly, which begins inside its step.
    fn is_own_task(&self, py: Python<'_>) -> PyResult<bool> {
        let current = asyncio::current_task(self.event_loop.bind(py))?;
        Ok(self.state().task.as_ref().is_some_and(|it| it.is(&current)))
    }

    /// `task.cancelling()`, which leaves an unmade task as it is.
    fn count_cancels<'py>(&self, py: Python<'py>) -> Returned<'py> {
        let task = self.task(py).ok_or_else(|| Failure::invalid("the call has no task"))?;
        shim::call(&slots::plain_getattr(&task, intern!(py, "cancelling"))?, ())
    }

    /// Have the next step raise `exception`, in place of any other.
    fn throw(&self, exception: Object<'_>) {
        self.replace(|it| &mut it.thrown, Some(Field::new(exception)));
    }

    /// For a call that is about to be answered.
    fn forget_future(&self) {
        self.replace(|it| &mut it.future, None);
    }

    /// Whether the next step has an exception to raise.
    #[getter]
    fn will_throw(&self) -> bool {
        self.state().thrown.is_some()
    }

    /// `None` once it is answered.
    #[getter]
    fn future(&self) -> Option<capi::Future> {
        self.state().future.clone()
    }

    #[getter]
    fn task<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.state().task.as_ref().map(|it| it.bind(py).clone())
    }

    #[setter]
    fn set_task(&self, task: Object<'_>) {
        self.replace(|it| &mut it.task, Some(Field::new(task)));
    }

    /// The next step forgets it.
    #[getter]
    fn waiter<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.state().waiter.as_ref().map(|it| it.bind(py).clone())
    }

    #[setter]
    fn set_waiter(&self, waiter: Object<'_>) {
        self.replace(|it| &mut it.waiter, Some(Field::new(waiter)));
    }

    /// For its task.
    #[getter]
    fn name<'py>(&self, py: Python<'py>) -> Object<'py> {
        let name = shim::getattr(self.coroutine.bind(py), intern!(py, "__qualname__"));
        name.unwrap_or_else(|_| py.None().into_bound(py))
    }

    #[getter]
    fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    #[getter]
    fn promise(&self) -> capi::Promise {
        self.promise.clone()
    }

    #[getter]
    fn cell(&self) -> &Py<ActorCell> {
        &self.cell
    }

    #[getter]
    fn placement(&self) -> &Py<PyAny> {
        &self.placement
    }

    #[getter]
    fn coroutine(&self) -> &Py<PyAny> {
        &self.coroutine
    }

    #[getter]
    fn member(&self) -> &Py<PyAny> {
        &self.member
    }

    #[getter]
    fn context(&self) -> &Py<PyAny> {
        &self.context
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&*self.cell).and_then(|()| visit.call(&*self.host))?;
        let Self { placement, event_loop, coroutine, member, context, .. } = self;
        let fixed = [placement, event_loop, coroutine, member, context];
        let state = self.state.try_lock();
        let changing = state.iter().flat_map(|it| [&it.task, &it.waiter, &it.thrown]).flatten();
        fixed.into_iter().chain(changing).try_for_each(|it| visit.call(&**it))
    }
}
