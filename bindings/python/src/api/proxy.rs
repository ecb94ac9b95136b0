//! The Python methods of a proxy.

use std::sync::atomic::Ordering::Relaxed;

use super::assignment::assign;
use super::method::{Method, Mode, Sender, stash_error, stashed_error};
use crate::actor::blueprint::Kind;
use crate::actor::cell::{self, ActorCell};
use crate::actor::linger;
use crate::actor::proxy::{Proxy, ProxyInit, Route};
use crate::runtime::prelude::*;

fn attribute<'py>(this: &Bound<'py, Proxy>, name: &Str<'py>) -> Returned<'py> {
    let (py, proxy) = (this.py(), this.get());
    let text = name.to_str()?;
    if let Some(mock) = proxy.mock_of(name)? {
        return Ok(mock);
    } else if let "tell" | "ask" = text {
        let mode = if text == "tell" { Mode::TELL } else { Mode::Ask };
        return Sender::new(this, mode, false).into_bound_py_any(py);
    } else if let Some(member) = proxy.member(name)? {
        let look_up = proxy.class().and_then(|class| class.look_up.as_ref());
        if let Some(look_up) = look_up.filter(|_| member.get().kind == Kind::Dynamic) {
            return shim::call(look_up.bind(py), (this, name));
        }
        let is_property = member.get().kind == Kind::Property;
        let method = Method::new(this.clone(), member, Mode::Wait);
        return match is_property {
            true => method.__call__(&PyTuple::empty(py), None),
            false => method.into_bound_py_any(py),
        };
    }
    let class =
        proxy.class().filter(|it| this.get_type().is(&it.proxy_class) || linger::is_enabled(this));
    match (text, class.map(|class| class.cls.bind(py))) {
        // So that `isinstance(Counter(), Counter)` holds.
        ("__class__", Some(class)) => Ok(class.clone().into_any()),
        ("__doc__", Some(class)) => shim::getattr(class, name),
        // Where `mock.patch` looks for a mock that it is to put back.
        ("__dict__", _) if proxy.mocks.get().is_some() => proxy.mocks.get().into_bound_py_any(py),
        _ if text.starts_with("__") => slots::plain_getattr(this, name),
        _ => Err(proxy.missing(name)),
    }
}

#[pymethods]
impl Proxy {
    /// For subclasses. It takes a `ProxyInit`, or the proxy of a router.
    #[new]
    fn new(other: &Object<'_>) -> PyResult<Self> {
        match other.cast::<ProxyInit>().ok().and_then(|it| it.get().0.take()) {
            Some(proxy) => Ok(proxy),
            None => Self::indirect(other.py(), other.cast::<Self>()?.get().handle().clone()),
        }
    }

    fn __getattribute__<'py>(this: &Bound<'py, Self>, name: &Str<'py>) -> Returned<'py> {
        attribute(this, name).map_err(|error| stash_error(this.py(), error))
    }

    fn __getattr__(&self, name: &Str<'_>) -> PyResult<()> {
        Err(stashed_error(name))
    }

    fn __setattr__<'py>(
        this: &Bound<'py, Self>,
        name: &Str<'py>,
        value: Object<'py>,
    ) -> PyResult<()> {
        assign(this, name, Some(value))
    }

    fn __delattr__<'py>(this: &Bound<'py, Self>, name: &Str<'py>) -> PyResult<()> {
        assign(this, name, None)
    }

    fn __dir__<'py>(&self, py: Python<'py>) -> Vec<Object<'py>> {
        let own = ["tell", "ask"].map(|name| PyString::new(py, name).into_any());
        self.member_names(py).into_iter().chain(own).collect()
    }

    /// It also equals its actor's `self`.
    fn __eq__<'py>(&self, other: &Object<'py>) -> Returned<'py> {
        let py = other.py();
        if let Ok(other) = other.cast::<Self>() {
            (self.handle().address() == other.get().handle().address()).into_bound_py_any(py)
        } else if cell::is_instance(other) {
            let both = self.cell().zip(ActorCell::of_instance(other).ok());
            both.is_some_and(|(ours, theirs)| ours.is(theirs)).into_bound_py_any(py)
        } else {
            Ok(py.NotImplemented().into_bound(py))
        }
    }

    fn __hash__(&self) -> isize {
        // Handles are aligned to a cache line.
        self.cell().map_or((self.handle().address() >> 6).cast_signed(), |it| it.get().hash)
    }

    fn __del__(this: &Bound<'_, Self>) {
        if let Route::Direct { actor, cell, .. } = &this.get().route {
            // It fails only in the child of a fork, or while the interpreter ends.
            _ = linger::finalize(this, actor, cell.get());
        }
    }

    fn __repr__(&self) -> String {
        self.to_string()
    }

    fn __reduce_ex__(&self, _protocol: Object<'_>) -> PyResult<()> {
        Err(PyTypeError::new_err("an actor lives in one process, so its proxy cannot be pickled"))
    }

    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: Object<'_>) -> Py<Self> {
        this
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(self.mocks.get())?;
        let (actor, cell) = match &self.route {
            Route::Direct { actor, cell, .. } => (actor, cell),
            Route::Indirect { blueprint, .. } => return visit.call(blueprint),
            Route::Foreign(_) => return Ok(()),
        };
        visit.call(cell)?;
        if !actor.is_unique() {
            return Ok(());
        }
        // Nothing else holds the actor, so its references are as good as ours. One is to the cell,
        // and another may be to the exception that crashed it, whose traceback may lead here.
        visit.call(cell)?;
        let reason =
            cell.get().has_stopped.load(Relaxed).then(|| actor.own_reason().ok()).flatten();
        let reason = reason.filter(|it| !it.is_null() && it.is_unique());
        let exception = reason.as_ref().and_then(|it| it.payload::<Held>());
        exception.map_or(Ok(()), |exception| visit.call(&**exception))
    }
}
