//! Keeping a proxy that is only weakly referred to, for as long as its actor lives.
//!
//! A name, a timer, a router or a supervisor holds the native actor, and not its proxy. So when such
//! an actor's proxy loses its last reference while the program has a weak one, its finalizer gives it
//! to the cell. A stop lets go of it there. Otherwise the collector does, once nothing else holds the
//! actor, since the proxy and the cell are then a plain cycle.
//!
//! CPython runs that finalizer only for a subclass of `Proxy`, which makes a proxy slower to free. So a
//! proxy gets that class only when something else may come to hold its actor.

use std::sync::atomic::Ordering::Relaxed;

use pyo3::sync::PyOnceLock;

use super::cell::ActorCell;
use crate::capi::Actor;
use crate::runtime::prelude::*;

static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();

/// Has the finalizer run for `proxy`, whose class is exactly `Proxy`.
#[cold]
pub fn enable(proxy: &Object<'_>) -> PyResult<()> {
    let py = proxy.py();
    let make = || {
        let namespace = PyDict::new(py);
        namespace.set_item("__slots__", PyTuple::empty(py))?;
        namespace.set_item("__module__", "actorrt")?;
        let class = py.get_type::<PyType>().call1(("Proxy", (proxy.get_type(),), namespace))?;
        PyResult::Ok(class.cast_into::<PyType>()?.unbind())
    };
    slots::plain_setattr(proxy, intern!(py, "__class__"), CLASS.get_or_try_init(py, make)?.bind(py))
}

/// Whether `enable` has given `proxy` its class.
pub fn is_enabled(proxy: &Object<'_>) -> bool {
    CLASS.get(proxy.py()).is_some_and(|class| proxy.get_type().is(class))
}

/// The finalizer of `proxy`, which holds `actor` and `cell`.
pub fn finalize(proxy: &Object<'_>, actor: &Actor, cell: &ActorCell) -> PyResult<()> {
    let py = proxy.py();
    // One event may be a call that has just given its answer.
    let is_held = actor.reference_count()? > 1
        || actor.event_count()? > 1
        || Actor::with_current(|it| it.address() == actor.address()) == Some(true);
    if !is_held || cell.has_stopped.load(Relaxed) {
        return Ok(());
    }
    // The cell has a weak reference of its own, which the collector clears before this runs.
    let own = cell.state().proxy.as_ref().map(|weak| weak.bind(py).clone());
    let count = stdlib::import(py, "weakref", "getweakrefcount")?.call1((proxy,))?;
    if own.and_then(|it| it.upgrade()).is_some_and(|it| it.is(proxy)) && count.gt(1)? {
        cell.keep_alive(py)?.call_method1(intern!(py, "add"), (proxy,))?;
    }
    Ok(())
}
