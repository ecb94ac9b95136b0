//! What the package asks of an actor: its cell, its end, its links and its name.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

use super::method::{Mode, Sender};
use crate::actor::cell::ActorCell;
use crate::actor::proxy::{Proxy, Target};
use crate::call::run::run_callback;
use crate::capi::{Actor, ExitHandler, Future, Reference};
use crate::runtime::prelude::*;
use crate::value::import::import;

#[pymethods]
impl ActorCell {
    /// That of the running actor, if it is a Python one.
    #[staticmethod]
    #[pyo3(name = "current")]
    fn py_current(py: Python<'_>) -> Option<Bound<'_, Self>> {
        Self::current(py)
    }

    #[getter]
    fn get_instance<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.instance(py)
    }

    #[getter]
    fn placement(&self) -> Option<&Py<PyAny>> {
        self.placement.as_deref()
    }

    #[getter]
    fn proxy<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, Proxy>> {
        Proxy::of_cell(this)
    }

    /// Whether its actor may yet run a call, in this process.
    #[getter]
    fn is_running(&self) -> bool {
        !self.has_stopped.load(Relaxed) && self.actor().is_ok()
    }

    #[getter]
    fn has_on_stop(&self) -> bool {
        self.class().has_on_stop
    }

    #[getter]
    fn is_reentrant(&self) -> bool {
        self.blueprint.get().options.reentrant
    }

    /// Whether its instance is as good as new once the actor has been released.
    #[getter]
    fn can_be_revived(&self) -> bool {
        !self.has_stopped.load(Relaxed) && !self.has_on_stop()
    }

    /// Whether the collector took its proxy for garbage, and a finalizer has kept that.
    #[getter]
    fn is_resurrected(&self, py: Python<'_>) -> bool {
        let state = self.state();
        let weak = state.proxy.as_ref().map(|weak| weak.bind(py).clone());
        let is_alive = state.proxy_life.strong_count() > 0;
        drop(state);
        is_alive && weak.is_some_and(|weak| weak.upgrade().is_none())
    }

    #[getter]
    fn tell(this: &Bound<'_, Self>) -> PyResult<Sender> {
        Ok(Sender::new(&Proxy::of_cell(this)?, Mode::TELL, true))
    }

    #[getter]
    fn ask(this: &Bound<'_, Self>) -> PyResult<Sender> {
        Ok(Sender::new(&Proxy::of_cell(this)?, Mode::Ask, true))
    }

    #[getter]
    fn name(&self) -> &CStr {
        &self.blueprint.get().name
    }

    /// A set for what must live as long as the actor, where the collector can see it.
    #[getter]
    fn get_keep_alive<'py>(&self, py: Python<'py>) -> Returned<'py> {
        self.keep_alive(py)
    }

    fn release_instance(&self, py: Python<'_>) {
        self.clear(py);
    }

    fn take_cancel(&self, id: u64) -> capi::Result<bool> {
        self.actor()?.take_cancel(id)
    }

    fn allow_cancel(&self, id: u64) -> capi::Result {
        self.actor()?.allow_cancel(id)
    }

    fn end_exclusive(&self, id: u64) -> capi::Result {
        self.actor()?.end_exclusive(id)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.blueprint)?;
        let state = self.state.try_lock();
        let mut held = state.iter().flat_map(|state| [&state.instance, &state.keep_alive]);
        held.try_for_each(|held| visit.call(held.as_deref()))
    }

    fn __clear__(&self, py: Python<'_>) {
        self.clear(py);
    }
}

impl FromPyObject<'_, '_> for Reference {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(object.extract::<Target>()?.handle().clone())
    }
}

functions! {
    fn stop(&actor: Reference) -> capi::Result<Future> = Reference::stop;
    fn kill(&actor: Reference) -> capi::Result<Future> = Reference::kill;
    fn watch(&actor: Reference) -> capi::Result<Future> = Reference::watch;
    fn is_alive(&actor: Reference) -> capi::Result<bool> = Reference::is_alive;
    fn event_count(&actor: Reference) -> capi::Result<usize> = Reference::total_event_count;
    /// Free the name, or raise `NotFound`.
    fn unregister(name: &CStr) -> capi::Result = Reference::unregister;
}

#[pyfunction]
pub fn proxy_of(actor: Target<'_>) -> Bound<'_, Proxy> {
    actor.0
}

#[pyfunction]
pub fn cell_of(actor: Target<'_>) -> PyResult<Bound<'_, ActorCell>> {
    Ok(actor.resolve_python()?.1)
}

#[pyfunction]
pub fn current(py: Python<'_>) -> PyResult<Option<Bound<'_, Proxy>>> {
    Actor::with_current(|actor| Proxy::of(py, actor.cast().clone())).transpose()
}

/// Its cell, if it is itself a Python actor.
#[pyfunction]
pub fn own_cell(py: Python<'_>, actor: Target<'_>) -> Option<Py<ActorCell>> {
    actor.0.get().cell().map(|cell| cell.clone_ref(py))
}

#[pyfunction]
pub fn actor_name<'py>(py: Python<'py>, actor: Target<'_>) -> Returned<'py> {
    import(py, &actor.handle().name_value()?)
}

#[pyfunction]
pub fn actors(py: Python<'_>) -> Returned<'_> {
    import(py, &Reference::list_all()?)
}

#[pyfunction]
pub fn links<'py>(py: Python<'py>, actor: Target<'_>) -> Returned<'py> {
    import(py, &actor.handle().link_list()?)
}

#[pyfunction]
pub fn registered_names(py: Python<'_>) -> Returned<'_> {
    import(py, &Reference::registered_names()?)
}

/// Wait until the calls queued so far have run, but not for timers or suspended calls.
#[pyfunction]
pub fn wait_till_caught_up(py: Python<'_>, actor: Target<'_>) -> PyResult<()> {
    let actors = actor.handle().actors()?;
    block(py, || actors.iter().try_for_each(Actor::wait_till_caught_up))
}

/// Have either crash when the other crashes or is killed, unless it traps exits.
#[pyfunction]
pub fn link(actor: Target<'_>, other: Target<'_>) -> PyResult<()> {
    Ok(actor.resolve()?.link(&other.resolve()?)?)
}

/// Remove the link, if there is one.
#[pyfunction]
pub fn unlink(actor: Target<'_>, other: Target<'_>) -> PyResult<()> {
    Ok(actor.resolve()?.unlink(&other.resolve()?)?)
}

fn on_exit(handler: Object<'_>) -> Callback<ExitHandler> {
    Callback::exit_handler(Held::new(handler), |handler, turn, exited, name, reason| {
        run_callback(turn, |cell| {
            let py = cell.py();
            let exited =
                exited.cast().clone().non_null().map(|it| Proxy::of(py, it)).transpose()?;
            let notice = (exited, name.to_string_lossy(), error::to_exception(py, reason)?);
            shim::call(handler.bind(py), notice)
        });
    })
}

#[pyfunction]
pub fn monitor(actor: Target<'_>, target: Target<'_>, handler: Object<'_>) -> PyResult<()> {
    Ok(actor.resolve_python()?.0.monitor(&target.resolve()?, on_exit(handler))?)
}

/// Remove the watcher's monitors of `target`. A notice that is already queued still runs.
#[pyfunction]
pub fn demonitor(watcher: Target<'_>, target: Target<'_>) -> PyResult<()> {
    Ok(watcher.resolve()?.demonitor(&target.resolve()?)?)
}

#[pyfunction]
pub fn is_monitoring(watcher: Target<'_>, target: Target<'_>) -> PyResult<bool> {
    Ok(watcher.resolve()?.is_monitoring(&target.resolve()?)?)
}

#[pyfunction]
pub fn trap_exits(actor: Target<'_>, handler: Option<Object<'_>>) -> PyResult<()> {
    Ok(actor.resolve_python()?.0.trap_exits(handler.map(on_exit).unwrap_or_default())?)
}

/// Give `actor` a name that every language can look up. It is kept alive until it ends.
#[pyfunction]
pub fn register(name: &CStr, actor: Target<'_>) -> PyResult<()> {
    Ok(Reference::register(name, Proxy::share(&actor.0)?)?)
}

/// Return the proxy of the actor, of any language, that has the name, or raise `NotFound`.
#[pyfunction]
pub fn lookup<'py>(py: Python<'py>, name: &CStr) -> PyResult<Bound<'py, Proxy>> {
    Proxy::of(py, Reference::lookup(name)?)
}
