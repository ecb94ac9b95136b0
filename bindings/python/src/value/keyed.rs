//! An object that is not copied, with all that a space needs to match it.

use std::ffi::CStr;
use std::sync::Arc;

use super::intern::{self, Interned};
use crate::actor::cell;
use crate::actor::proxy::Proxy;
use crate::capi::Payload;
use crate::runtime::prelude::*;

static DESCRIBE: Hook = Hook::new();

/// Set how objects get their keys. Any value may end up in any space, so there is only one way.
#[pyfunction]
pub fn set_key_functions(describe: Py<PyAny>, is_equal: Py<PyAny>) {
    DESCRIBE.set(describe);
    intern::IS_EQUAL.set(is_equal);
}

/// What a keyed value keeps.
struct Keyed {
    /// The object, and then its classes, since it could be given others.
    held: [Option<Held>; 3],
    _interned: Option<Interned>,
}

// SAFETY: no other payload has this name.
unsafe impl Payload for Arc<Keyed> {
    const NAME: &'static CStr = c"python keyed object";
}

impl Drop for Keyed {
    /// One visit to the interpreter serves all three.
    fn drop(&mut self) {
        let held = std::mem::take(&mut self.held);
        workers::run_or_post(|py| held.into_iter().flatten().for_each(|it| it.discard(py)));
    }
}

/// The object, if `value` is one that Python keyed.
#[inline]
pub fn object_of<'py>(py: Python<'py>, value: &Value) -> Option<Object<'py>> {
    let opaque = value.object().ok().filter(|it| !it.is_null())?;
    Some(opaque.payload::<Arc<Keyed>>()?.held[0].as_ref()?.bind(py).clone())
}

/// What an object is matched by. By default that is only its identity.
#[derive(Default)]
pub struct Description<'py> {
    /// An equal object of a type that is copied.
    pub plain: Option<Object<'py>>,
    interned: Option<Interned>,
}

impl<'py> Description<'py> {
    /// It runs the object's `__hash__` and `__eq__`.
    pub fn of(object: &Object<'py>, may_copy: bool) -> PyResult<Self> {
        if matches_by_identity(object) {
            return Ok(Self::default());
        }
        let (plain, key, hash): (Option<Object<'py>>, Object<'py>, Option<isize>) =
            DESCRIBE.call(object.py(), (object, may_copy))?.extract()?;
        Ok(Self { plain, interned: hash.map(|hash| Interned::new(&key, hash)).transpose()? })
    }

    /// `readable` is what other languages see. If it is nil, they see an opaque object.
    pub fn into_value(self, object: &Object<'py>, readable: &Value) -> PyResult<Value> {
        let identity = readable.is_null().then(|| object.as_ptr().addr());
        let key = self.interned.as_ref().map(Interned::key).or(identity);
        let key = key.map(Value::key).transpose()?.unwrap_or_default();
        let (classes, wildcard) = (classes_of(object)?, object.py().get_type::<PyAny>());
        let addresses: Vec<_> = (classes.iter().flatten().flat_map(|it| it.iter_borrowed()))
            .filter(|class| !class.is(&wildcard))
            .map(|class| class.as_ptr().addr())
            .collect();
        let [own, actors] = classes.map(|it| it.map(|it| Held::new(it.into_any())));
        let held = [Some(Held::new(object.clone())), own, actors];
        let opaque = Value::opaque(Arc::new(Keyed { held, _interned: self.interned }))?;
        Ok(opaque.keyed(readable, &key, &addresses)?)
    }
}

pub fn is_container(object: &Object<'_>) -> bool {
    object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyDict>()
}

/// Spares the commonest objects a call to Python, which would say the same.
fn matches_by_identity(object: &Object<'_>) -> bool {
    let has_contents = || {
        is_container(object)
            || object.is_instance_of::<PyString>()
            || object.is_instance_of::<PyBytes>()
            || object.is_instance_of::<PyInt>()
            || object.is_instance_of::<PyFloat>()
            || object.is_instance_of::<PyByteArray>()
            || object.is_instance_of::<PySet>()
    };
    slots::compares_by_identity(object) || slots::is_unhashable(object) && !has_contents()
}

/// Its class with all the bases and, for a proxy, the same of the actors behind it.
fn classes_of<'py>(object: &Object<'py>) -> PyResult<[Option<Tuple<'py>>; 2]> {
    let py = object.py();
    let with_bases = |class: &Object<'py>| -> PyResult<Tuple<'py>> {
        Ok(shim::getattr(class, intern!(py, "__mro__"))?.cast_into()?)
    };
    let proxy = object.cast::<Proxy>().ok();
    let actor =
        proxy.map(|it| with_bases(it.get().class().map_or(cell::base(), |it| &it.cls).bind(py)));
    Ok([Some(with_bases(&object.get_type())?), actor.transpose()?])
}
