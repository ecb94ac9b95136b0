//! Making an actor, and the hooks that the runtime calls on it.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::sync::PyOnceLock;

use super::executor::Executor;
use crate::actor::blueprint::{Blueprint, Kind, Member};
use crate::actor::cell::{ActorCell, CellRef};
use crate::actor::decimal;
use crate::actor::proxy::Proxy;
use crate::call::message;
use crate::call::run::{Call, or_refuse};
use crate::capi::{ActorHooks, ActorOf};
use crate::cpython::spare_context;
use crate::runtime::prelude::*;

impl ActorHooks for CellRef {
    fn after_event(&self, turn: Turn<'_>) {
        workers::enter_turn(turn, |py| {
            let cell = self.bind(py);
            shim::discard_result(py, shim::call(cell.get().class().after_event.bind(py), (cell,)));
        });
    }

    fn on_stop(&self, turn: Turn<'_>) {
        workers::enter_turn(turn, |py| {
            let cell = self.bind(py);
            cell.get().has_stopped.store(true, Relaxed);
            shim::discard_result(py, shim::call(cell.get().class().on_stop.bind(py), (cell,)));
        });
    }

    fn on_failure(&self, error: &capi::Error) {
        gate::enter(|py| {
            let cell = self.bind(py);
            let hook = |it| shim::call(cell.get().class().on_failure.bind(py), (cell, it));
            shim::discard_result(py, error::to_exception(py, error).and_then(hook));
        });
    }

    fn call_by_name(&self, turn: Turn<'_>, name: &CStr, arguments: &Value) {
        or_refuse(workers::enter_turn(turn, |py| {
            message::run_named(self.bind(py), name, arguments);
        }));
    }
}

/// An actor for `instance`, which runs nothing until it is started.
#[pyfunction]
pub fn create<'py>(
    blueprint: &Bound<'py, Blueprint>,
    instance: &Object<'py>,
    placement: Option<Object<'py>>,
    executor: Option<&Executor>,
) -> PyResult<Bound<'py, Proxy>> {
    let (py, Blueprint { name, options, .. }) = (instance.py(), blueprint.get());
    let executor = workers::or_default(executor.map(|it| &it.0))?;
    let cell = ActorCell::new(blueprint.clone().unbind(), instance.clone(), placement);
    decimal::inherit(py)?.into_iter().for_each(|context| decimal::store(&cell, context));
    let cell = Bound::new(py, cell)?;
    slots::plain_setattr(instance, intern!(py, "_actorrt"), &cell)?;
    let make = || ActorOf::new(name, &executor, *options, CellRef::new(cell.clone()));
    let actor = scope::within(py, make)?;
    _ = cell.get().actor.set(actor.downgrade()?);
    Proxy::direct(&cell, actor)
}

#[pyfunction]
pub fn start(actor: &Proxy) -> PyResult<()> {
    Ok(actor.handle().as_actor().start()?)
}

/// Runs `__init__` on this thread as the actor's first call, and starts it.
#[pyfunction]
pub fn initialize<'py>(
    actor: &Proxy,
    instance: &Object<'py>,
    args: &Tuple<'py>,
    kwargs: &Dict<'py>,
) -> PyResult<()> {
    static INIT: PyOnceLock<Py<Member>> = PyOnceLock::new();
    let py = instance.py();
    let initialized = (|| {
        let make = || Py::new(py, Member::of(Kind::Method, intern!(py, "__init__"), py.None())?);
        let member = INIT.get_or_try_init(py, make)?.bind(py).clone();
        let call = Call::new(member, args, Some(kwargs).filter(|kwargs| !kwargs.is_empty()))?;
        let (context, cell) = (call.context(py)?, ActorCell::of_instance(instance)?);
        let invoke = || running::noted(py, || call.invoke_as(&cell, &context, instance));
        let result = actor.handle().as_actor().run_here(invoke);
        call.discard(py);
        spare_context::give_back(context);
        result?.map(shim::discard)
    })();
    let failure = initialized.as_ref().err().map(|it| error::exception(py, it.clone_ref(py)));
    let ended = failure.map_or(Ok(()), |failure| end_construction(actor, Some(failure)));
    initialized.and(start(actor)).and(ended)
}

/// Its age counts from now. After a `failure` it ends, and its links and monitors hear of that.
#[pyfunction]
pub fn end_construction(actor: &Proxy, failure: Option<Object<'_>>) -> PyResult<()> {
    if let (Some(failure), Some(cell)) = (&failure, actor.cell()) {
        cell.get().has_stopped.store(true, Relaxed);
        cell.get().clear(failure.py());
    }
    let reason = failure.as_ref().map(error::from_exception).transpose()?.unwrap_or_default();
    Ok(actor.handle().as_actor().end_construction(&reason)?)
}
