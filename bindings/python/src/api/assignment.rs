//! `proxy.name = value` and `del proxy.name`: a property's setter and deleter, or a mock.

use pyo3::sync::PyOnceLock;

use super::method::{Method, Mode};
use crate::actor::blueprint::{Kind, Member};
use crate::actor::proxy::{Proxy, Route};
use crate::runtime::prelude::*;

/// With no `value`, it deletes.
pub fn assign<'py>(
    this: &Bound<'py, Proxy>,
    name: &Str<'py>,
    value: Option<Object<'py>>,
) -> PyResult<()> {
    let refusal = match this.get().member(name)? {
        Some(member) if member.get().kind == Kind::Property => {
            return assign_property(this, &member, value);
        }
        None if name != "tell" && name != "ask" => "only an actor's own methods change its state",
        _ if matches!(this.get().route, Route::Foreign(_)) => "only Python actors can be mocked",
        _ => match value {
            Some(value) if !value.is_callable() => "only a function or a mock can replace a method",
            Some(value) => return mock(this, name, &value),
            None if unmock(this, name)? => return Ok(()),
            None => "it is not mocked",
        },
    };
    Err(PyAttributeError::new_err(format!("cannot set or delete {name:?}: {refusal}")))
}

fn assign_property<'py>(
    this: &Bound<'py, Proxy>,
    property: &Bound<'py, Member>,
    value: Option<Object<'py>>,
) -> PyResult<()> {
    let py = this.py();
    let (name, definition) = (property.get().name.bind(py), property.get().definition.bind(py));
    let (builtin, hook, function, role) = match value {
        Some(_) => ("setattr", "__set__", "fset", "setter"),
        None => ("delattr", "__delete__", "fdel", "deleter"),
    };
    let is_missing = !definition.get_type().hasattr(hook)?
        || definition.getattr_opt(function)?.is_some_and(|it| it.is_none());
    let refusal = if is_missing {
        format!("the property {name:?} has no {role}: to mock it, patch the class")
    } else if this.get().handle().actors()?.len() > 1 {
        format!("cannot change {name:?} through a router, since only one worker would see that")
    } else {
        let access = stdlib::import(py, "builtins", builtin)?.unbind();
        let member = Bound::new(py, Member::of(Kind::Unbound, name, access)?)?;
        let arguments = Vec::from_iter([name.clone().into_any()].into_iter().chain(value));
        let method = Method::new(this.clone(), member, Mode::Wait);
        return method.__call__(&PyTuple::new(py, arguments)?, None).map(shim::discard);
    };
    Err(PyAttributeError::new_err(refusal))
}

fn mock<'py>(this: &Bound<'py, Proxy>, name: &Str<'py>, value: &Object<'py>) -> PyResult<()> {
    // pytest's `monkeypatch` undoes itself by setting what it had found.
    if value.cast::<Method>().is_ok_and(|it| it.get().is_plain_call_of(this, name)) {
        return unmock(this, name).map(drop);
    }
    mocked_proxies(this.py())?.set_item(this.as_ptr().addr(), this)?;
    let fresh = PyDict::new(this.py()).unbind();
    this.get().mocks.get_or_init(|| fresh).bind(this.py()).set_item(name, value)
}

/// False if it was not mocked.
fn unmock(this: &Bound<'_, Proxy>, name: &Str<'_>) -> PyResult<bool> {
    let Some(mocks) = this.get().mocks.get() else { return Ok(false) };
    let removed = mocks.bind(this.py()).call_method1("pop", (name, this.py().None()))?;
    if mocks.bind(this.py()).is_empty() {
        let address = this.as_ptr().addr();
        mocked_proxies(this.py())?.call_method1("pop", (address, this.py().None()))?;
    }
    Ok(!removed.is_none())
}

/// Return the proxies that have a mock, by their ids. It is how a mock leads back to its actor.
#[pyfunction]
pub fn mocked_proxies(py: Python<'_>) -> Returned<'_> {
    static MOCKED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let make = || stdlib::import(py, "weakref", "WeakValueDictionary")?.call0().map(Bound::unbind);
    Ok(MOCKED.get_or_try_init(py, make)?.bind(py).clone())
}
