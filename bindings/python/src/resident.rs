//! The Python side of one actor: the context that its native half owns.
//!
//! References go one way: proxies hold the native actor, that holds its `Resident`, and that holds
//! the instance. The instance refers back only to the `Resident`, so `self` keeps no actor alive.

use std::ffi::{CStr, c_void};
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use pyo3::prelude::*;
use pyo3::types::{PyBool, PySet, PyWeakrefReference};
use pyo3::{PyTraverseError, PyVisit, ffi, intern};

use crate::blueprint::{Blueprint, Member};
use crate::held::{self, Held};
use crate::helpers::helpers;
use crate::method::{Mode, Sender};
use crate::native::{self, Handle, get, make, run};
use crate::promise::Promise;
use crate::proxy::Proxy;
use crate::shim::{self, Object};
use crate::{error, message, sys};

#[pyclass(frozen, module = "actorrt._native")]
pub struct Resident {
    #[pyo3(get)]
    pub blueprint: Py<Blueprint>,
    /// What the package keeps about its thread or its event loop, if it has one. The collector is
    /// not shown it, so that the thread outlives the instance's `__del__`.
    home: Option<Held>,
    pub actor: OnceLock<Handle<sys::actorrt_weak>>,
    /// The instance's by identity, which is also the proxy's, since the two are equal.
    pub hash: isize,
    is_on_loop: bool,
    is_exposed: AtomicBool,
    has_decimal: AtomicBool,
    has_stopped: AtomicBool,
    /// Nothing is allocated or dropped under this lock, so no collection starts there.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` once it has stopped, or its `__init__` has failed.
    instance: Option<Held>,
    /// It has one at a time, so that the collector can tell when that is the only reference.
    proxy: Option<Py<PyWeakrefReference>>,
    proxy_life: Weak<()>,
    anchors: Option<Held>,
    decimal: Option<Held>,
}

/// `object.__hash__(object)`, whatever its class defines.
fn identity_hash(object: &Object<'_>) -> isize {
    // SAFETY: that slot of `object` has this type, and takes any object.
    unsafe {
        let slot = ffi::PyType_GetSlot(&raw mut ffi::PyBaseObject_Type, ffi::Py_tp_hash);
        mem::transmute::<*mut c_void, ffi::hashfunc>(slot)(object.as_ptr())
    }
}

impl Resident {
    pub fn new(blueprint: Py<Blueprint>, instance: Object<'_>, home: Option<Object<'_>>) -> Self {
        Self {
            blueprint,
            is_on_loop: home.as_ref().is_some_and(|it| it.hasattr("loop").unwrap_or(false)),
            home: home.map(Held::new),
            actor: OnceLock::new(),
            hash: identity_hash(&instance),
            is_exposed: AtomicBool::new(false),
            has_decimal: AtomicBool::new(false),
            has_stopped: AtomicBool::new(false),
            state: Mutex::new(State { instance: Some(Held::new(instance)), ..State::default() }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if `actor`, which is alive, is anything but a Python actor.
    pub fn of(py: Python<'_>, actor: *mut c_void) -> Option<Bound<'_, Self>> {
        let context =
            get!(actorrt_actor_context(actor.cast(), sys::ACTORRT_CONTEXT_PYTHON)).ok()?;
        // SAFETY: a Python actor's context is its `Resident`.
        Some(unsafe { held::from_data(py, context).cast_into_unchecked() })
    }

    fn strong(&self) -> native::Result<Handle> {
        let weak = self.actor.get().ok_or_else(|| error::closed("the actor never started"))?;
        make!(actorrt_weak_upgrade(weak.get())).map_err(|failure| match failure.status {
            sys::ACTORRT_CLOSED => error::closed("the actor is being destroyed"),
            _ => failure,
        })
    }

    pub fn new_proxy<'py>(this: &Bound<'py, Self>, actor: Handle) -> PyResult<Bound<'py, Proxy>> {
        let life = Arc::new(());
        let proxy_life = Arc::downgrade(&life);
        let proxy = Proxy::direct(actor, this, life).into_object(this.py())?;
        // From 3.15 the collector clears it before the finalizers only if it has a callback, and
        // `is_resurrected` needs that. Any callable will do.
        let callback = this.py().get_type::<PyBool>();
        let weak = PyWeakrefReference::new_with(&proxy, callback)?.unbind();
        let mut state = this.get().state();
        let replaced = (state.proxy.replace(weak), mem::replace(&mut state.proxy_life, proxy_life));
        drop((state, replaced));
        Ok(proxy)
    }

    /// Lets `actor`, which is this one, be called by name. Most never are, so it is done late.
    pub fn expose(&self, py: Python<'_>, actor: *mut c_void) -> PyResult<()> {
        if !self.is_exposed.load(Ordering::Acquire) {
            for member in self.blueprint.get().members.bind(py).values() {
                let name = member.cast::<Member>()?.get().c_name.as_ptr();
                let no_data = std::ptr::null_mut();
                run!(actorrt_actor_expose(
                    actor.cast(),
                    name,
                    Some(message::run_named),
                    no_data,
                    None
                ))?;
            }
            self.is_exposed.store(true, Ordering::Release);
        }
        Ok(())
    }

    pub fn is_instance(object: &Object<'_>) -> bool {
        let class = helpers(object.py()).actor_class.as_ptr().cast();
        // SAFETY: both are alive. `isinstance` would believe a proxy's `__class__`.
        unsafe { ffi::PyType_IsSubtype(object.get_type_ptr(), class) != 0 }
    }

    pub fn of_instance<'py>(instance: &Object<'py>) -> PyResult<Bound<'py, Self>> {
        Ok(shim::plain_getattr(instance, intern!(instance.py(), "_actorrt"))?.cast_into()?)
    }

    /// Makes `context`, which is a copy of a caller's, that of a call of this actor.
    #[inline]
    pub fn adopt(&self, context: &Object<'_>) -> PyResult<()> {
        let Some(home) = self.home.as_ref().filter(|_| self.is_on_loop) else { return Ok(()) };
        let py = context.py();
        let adopt = shim::getattr(home.bind(py), intern!(py, "adopt_context"))?;
        shim::call_with(helpers(py).run_in_context.bind(py), context, adopt, None).map(drop)
    }

    pub fn holds(&self, instance: &Object<'_>) -> bool {
        self.state().instance.as_ref().is_some_and(|own| own.as_py().is(instance))
    }

    pub fn has_decimal(&self) -> bool {
        self.has_decimal.load(Ordering::Relaxed)
    }

    pub fn decimal<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.state().decimal.as_ref().map(|context| context.bind(py).clone())
    }

    pub fn set_decimal(&self, context: Object<'_>) {
        let py = context.py();
        let replaced = self.state().decimal.replace(Held::new(context));
        self.has_decimal.store(true, Ordering::Relaxed);
        replaced.into_iter().for_each(|it| it.discard(py));
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped.load(Ordering::Relaxed)
    }

    /// For a stop, a kill or a failed `__init__`, as opposed to a mere release.
    pub fn set_stopped(&self) {
        self.has_stopped.store(true, Ordering::Relaxed);
    }

    /// Runs `action` now as a call of `actor`.
    pub fn run_here<T, F: FnOnce() -> T>(actor: *mut c_void, action: F) -> native::Result<T> {
        native::call_through(
            |call, data| run!(actorrt_actor_run_here(actor.cast(), call, data)),
            action,
        )
    }
}

#[pymethods]
impl Resident {
    /// That of the running actor, if it is a Python one.
    #[staticmethod]
    pub fn current(py: Python<'_>) -> Option<Bound<'_, Self>> {
        // SAFETY: it has no preconditions.
        let actor = unsafe { sys::actorrt_actor_current() };
        (!actor.is_null()).then(|| Self::of(py, actor.cast()))?
    }

    #[getter]
    pub fn instance<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.state().instance.as_ref().map(|instance| instance.bind(py).clone())
    }

    #[getter]
    fn home<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.home.as_ref().map(|home| home.bind(py).clone())
    }

    #[getter]
    pub fn proxy<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, Proxy>> {
        let weak = this.get().state().proxy.as_ref().map(|weak| weak.bind(this.py()).clone());
        match weak.and_then(|weak| weak.upgrade()) {
            Some(proxy) => Ok(proxy.cast_into()?),
            None => Self::new_proxy(this, this.get().strong()?),
        }
    }

    /// Whether its actor may yet run a call, in this process.
    #[getter]
    fn is_running(&self) -> bool {
        !self.has_stopped() && self.strong().is_ok()
    }

    #[getter]
    fn has_on_stop(&self) -> bool {
        self.blueprint.get().options.has_on_stop
    }

    /// Whether its instance is as good as new once the actor has been released.
    #[getter]
    fn can_be_revived(&self) -> bool {
        !self.has_stopped() && !self.has_on_stop()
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
        Ok(Sender::new(&Self::proxy(this)?, Mode::TELL, true))
    }

    #[getter]
    fn ask(this: &Bound<'_, Self>) -> PyResult<Sender> {
        Ok(Sender::new(&Self::proxy(this)?, Mode::Ask, true))
    }

    #[getter]
    fn name(&self) -> &CStr {
        &self.blueprint.get().name
    }

    /// A set for what must live as long as the actor, where the collector can see it.
    #[getter]
    fn anchors<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let fresh = PySet::empty(py)?;
        Ok(self.state().anchors.get_or_insert_with(|| Held::new(fresh.clone())).bind(py).clone())
    }

    /// Lets go of the instance.
    pub fn vacate(&self, py: Python<'_>) {
        let mut state = self.state();
        let taken = [mem::take(&mut state.anchors), mem::take(&mut state.instance)];
        drop(state);
        taken.into_iter().flatten().for_each(|held| held.discard(py));
    }

    /// Calls `function(argument)` as this actor, on the thread of its event loop.
    fn run<'py>(&self, function: &Object<'py>, argument: &Object<'py>) -> PyResult<Object<'py>> {
        Self::run_here(self.strong()?.get(), || shim::call(function, (argument,)))?
    }

    fn pause(&self) -> PyResult<()> {
        let actor = self.strong()?;
        Ok(run!(actorrt_actor_pause_mailbox(actor.get().cast()))?)
    }

    fn pause_awaits(&self, call: Option<&Promise>) -> PyResult<()> {
        let (actor, call) = (self.strong()?, call.map_or(std::ptr::null_mut(), Promise::get));
        Ok(run!(actorrt_actor_pause_awaits(actor.get().cast(), call))?)
    }

    fn resume(&self) -> PyResult<()> {
        let actor = self.strong()?;
        Ok(run!(actorrt_actor_resume_mailbox(actor.get().cast()))?)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.blueprint)?;
        let state = self.state.try_lock();
        let held = state.iter().flat_map(|state| [&state.instance, &state.anchors]);
        held.flatten().try_for_each(|held| visit.call(held.as_py()))
    }

    fn __clear__(&self, py: Python<'_>) {
        self.vacate(py);
    }
}
