//! The Python side of one actor, which is the context of its native half.
//!
//! References go one way: a proxy holds the native actor, that holds its `ActorCell`, and that
//! holds the instance. The instance refers only to the cell, so `self` keeps no actor alive.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use super::blueprint::{ActorClass, Blueprint};
use crate::capi::{Actor, ActorOf, Context, Data};
use crate::runtime::prelude::*;

static BASE: OnceLock<Py<PyType>> = OnceLock::new();
static ACTOR_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Makes the base of `actorrt.Actor`, which has only the slot for the cell. A `#[pyclass]` would
/// also have a `__new__`, and hide those of a class's other bases.
pub fn make_base(py: Python<'_>) -> PyResult<&'static Py<PyType>> {
    let namespace = [("__slots__", ("_actorrt",))].into_py_dict(py)?;
    namespace.set_item("__module__", "actorrt._native")?;
    let class = py.get_type::<PyType>().call1(("ActorBase", (), namespace))?.cast_into()?;
    Ok(BASE.get_or_init(|| class.unbind()))
}

pub fn base() -> &'static Py<PyType> {
    BASE.get().expect("importing the module makes it")
}

/// Whether it is an actor's `self`.
#[inline]
pub fn is_instance(object: &Object<'_>) -> bool {
    slots::has_type(object, base())
}

/// Whether this process has any Python actor that has not been destroyed.
#[pyfunction]
pub fn has_actors() -> bool {
    ACTOR_COUNT.load(Relaxed) > 0
}

/// For the child of a fork, which never destroys those of its parent.
pub fn forget_actors() {
    ACTOR_COUNT.store(0, Relaxed);
}

/// The native actor's reference to its cell. Its end releases the instance.
#[repr(transparent)]
pub struct CellRef(Option<Held<ActorCell>>);

// SAFETY: it is a pointer.
unsafe impl Data for CellRef {}
// SAFETY: it is the only one.
unsafe impl Context for CellRef {}

impl CellRef {
    pub fn new(cell: Bound<'_, ActorCell>) -> Self {
        ACTOR_COUNT.fetch_add(1, Relaxed);
        Self(Some(Held::new(cell)))
    }

    pub fn bind<'py>(&self, py: Python<'py>) -> &Bound<'py, ActorCell> {
        self.0.as_ref().expect("only the drop takes it").bind(py)
    }
}

impl Drop for CellRef {
    fn drop(&mut self) {
        ACTOR_COUNT.fetch_sub(1, Relaxed);
        let Some(cell) = self.0.take() else { return };
        workers::run_or_post(|py| cell.into_bound(py).get().clear(py));
    }
}

/// Its methods for Python are in `api/actor.rs`.
#[pyclass(frozen, module = "actorrt._native")]
pub struct ActorCell {
    #[pyo3(get)]
    pub blueprint: Py<Blueprint>,
    /// Its `Placement`, if it has a thread or an event loop. The collector is not shown this, so
    /// that the thread outlives the instance's `__del__`.
    pub placement: Option<Held>,
    pub actor: OnceLock<capi::Weak<ActorOf<CellRef>>>,
    /// The instance's by identity, which is also the proxy's, since the two are equal.
    pub hash: isize,
    pub is_on_loop: bool,
    pub is_exposed: AtomicBool,
    pub has_decimal: AtomicBool,
    /// By a stop, a kill or a failed `__init__`, as opposed to a mere release.
    pub has_stopped: AtomicBool,
    /// Nothing is allocated or dropped under this lock, so no collection starts there.
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// `None` once it has stopped, or its `__init__` has failed.
    pub instance: Option<Held>,
    /// It has one at a time, so that the collector can tell when that is the only reference.
    pub proxy: Option<Py<PyWeakrefReference>>,
    /// Says that the proxy lives, even when the collector has cleared the weak reference.
    pub proxy_life: Weak<()>,
    pub keep_alive: Option<Held>,
    pub decimal: Option<Held>,
}

impl ActorCell {
    pub fn new(
        blueprint: Py<Blueprint>,
        instance: Object<'_>,
        placement: Option<Object<'_>>,
    ) -> Self {
        Self {
            blueprint,
            is_on_loop: placement.as_ref().is_some_and(|it| it.hasattr("loop").unwrap_or(false)),
            placement: placement.map(Held::new),
            actor: OnceLock::new(),
            hash: slots::identity_hash(&instance),
            is_exposed: AtomicBool::new(false),
            has_decimal: AtomicBool::new(false),
            has_stopped: AtomicBool::new(false),
            state: Mutex::new(State { instance: Some(Held::new(instance)), ..State::default() }),
        }
    }

    /// `None` for anything but a Python actor.
    pub fn of<'py>(py: Python<'py>, actor: &Actor) -> Option<Bound<'py, Self>> {
        Some(actor.context::<CellRef>()?.bind(py).clone())
    }

    pub fn current(py: Python<'_>) -> Option<Bound<'_, Self>> {
        Actor::with_current(|actor| Self::of(py, actor))?
    }

    pub fn of_instance<'py>(instance: &Object<'py>) -> PyResult<Bound<'py, Self>> {
        Ok(slots::plain_getattr(instance, intern!(instance.py(), "_actorrt"))?.cast_into()?)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn class(&self) -> &ActorClass {
        self.blueprint.get().class.get()
    }

    pub fn actor(&self) -> capi::Result<ActorOf<CellRef>> {
        let weak = self.actor.get().ok_or_else(|| Failure::closed("the actor never started"))?;
        weak.upgrade().map_err(|failure| match failure.status {
            capi::CLOSED => Failure::closed("the actor is being destroyed"),
            _ => failure,
        })
    }

    pub fn instance<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.state().instance.as_ref().map(|instance| instance.bind(py).clone())
    }

    pub fn holds(&self, instance: &Object<'_>) -> bool {
        self.state().instance.as_ref().is_some_and(|own| own.is(instance))
    }

    /// A set for what must live as long as the actor, where the collector can see it.
    pub fn keep_alive<'py>(&self, py: Python<'py>) -> Returned<'py> {
        let fresh = PySet::empty(py)?.into_any();
        Ok(self.state().keep_alive.get_or_insert_with(|| Held::new(fresh.clone())).bind(py).clone())
    }

    /// Makes `context`, which is a copy of a caller's, that of a call of this actor.
    #[inline]
    pub fn adopt(&self, context: &Object<'_>) -> PyResult<()> {
        let Some(own) = self.placement.as_ref().filter(|_| self.is_on_loop) else { return Ok(()) };
        let py = context.py();
        let adopt = shim::getattr(own.bind(py), intern!(py, "adopt_context"))?;
        shim::call_with(stdlib::run_in_context(py), context, adopt, None).map(drop)
    }

    /// Lets go of the instance.
    pub fn clear(&self, py: Python<'_>) {
        let mut state = self.state();
        let taken = [mem::take(&mut state.keep_alive), mem::take(&mut state.instance)];
        drop(state);
        taken.into_iter().flatten().for_each(|held| held.discard(py));
    }
}
