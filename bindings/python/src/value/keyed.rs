//! An object that is not copied, with all that a space needs to match it.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyFloat, PyInt, PySet, PyString, PyTuple};
use pyo3::{ffi, intern};

use super::intern::Member;
use super::{RawValue, Value, is_container};
use crate::executor;
use crate::helpers::helpers;
use crate::native::{get, make};
use crate::proxy::Proxy;
use crate::shim::{self, Object};

const KEY: &CStr = c"python key";
const CARRIED: &CStr = c"python keyed object";

/// What a keyed value keeps.
struct Carried {
    object: Py<PyAny>,
    /// The object alone would not keep them, since it can be given another class.
    classes: [Option<Py<PyTuple>>; 2],
    _member: Option<Member>,
}

/// # Safety
/// `data` is a boxed [`Carried`], and is dropped once.
unsafe extern "C" fn drop_carried(data: *mut c_void) {
    // SAFETY: promised by the caller. After the gate has closed, it leaks.
    let carried = ManuallyDrop::new(unsafe { Box::from_raw(data.cast::<Carried>()) });
    executor::run_or_post(move |py| {
        let Carried { object, classes, .. } = *ManuallyDrop::into_inner(carried);
        shim::discard(object.into_bound(py));
        classes.into_iter().flatten().for_each(|it| shim::discard(it.into_bound(py).into_any()));
    });
}

/// The object, if `value` is one that Python keyed.
#[inline]
pub fn carried_by(py: Python<'_>, value: RawValue) -> Option<Object<'_>> {
    let opaque = get!(actorrt_value_object(value)).ok().filter(|it: &RawValue| !it.is_null())?;
    let data: *mut c_void = get!(actorrt_value_get_opaque(opaque, CARRIED.as_ptr())).ok()?;
    // SAFETY: `into_value` made it, and the value keeps it.
    Some(unsafe { &*data.cast::<Carried>() }.object.bind(py).clone())
}

/// What an object is matched by. By default that is only its identity.
#[derive(Default)]
pub struct Description<'py> {
    /// An equal object of a type that is copied.
    pub plain: Option<Object<'py>>,
    /// Its place among the objects that equal it.
    member: Option<Member>,
}

impl<'py> Description<'py> {
    /// It runs the object's `__hash__` and `__eq__`.
    pub fn of(object: &Object<'py>, may_copy: bool) -> PyResult<Self> {
        if is_only_itself(object) {
            return Ok(Self::default());
        }
        let describe = helpers(object.py()).describe_field.bind(object.py());
        let (plain, key, hash): (Option<Object<'py>>, Object<'py>, Option<isize>) =
            shim::call(describe, (object, may_copy))?.extract()?;
        Ok(Self { plain, member: hash.map(|hash| Member::new(&key, hash)).transpose()? })
    }

    /// `readable` is what other languages see. If it is nil, they see an opaque object.
    pub fn into_value(self, object: &Object<'py>, readable: &Value) -> PyResult<Value> {
        let identity = readable.get().is_null().then(|| object.as_ptr().cast());
        let key = match self.member.as_ref().map(Member::key).or(identity) {
            Some(address) => make!(actorrt_value_create_opaque(KEY.as_ptr(), address, None))?,
            None => Value::default(),
        };
        let classes = classes_of(object)?;
        // All but `object`, which is the wildcard.
        let addresses: Vec<*const c_void> = (classes.iter().flatten())
            .flat_map(|classes| classes.iter_borrowed().map(|it| it.as_ptr().cast_const().cast()))
            .filter(|&class| class != (&raw const ffi::PyBaseObject_Type).cast())
            .collect();
        let carried = Box::new(Carried {
            object: object.clone().unbind(),
            classes: classes.map(|it| it.map(Bound::unbind)),
            _member: self.member,
        });
        let data = Box::into_raw(carried).cast();
        let object =
            make!(actorrt_value_create_opaque(CARRIED.as_ptr(), data, Some(drop_carried)))?;
        Ok(make!(actorrt_value_create_keyed(
            object.get(),
            readable.get(),
            key.get(),
            addresses.as_ptr(),
            addresses.len()
        ))?)
    }
}

/// Spares the commonest objects a call to Python, which would say the same.
fn is_only_itself(object: &Object<'_>) -> bool {
    // SAFETY: each is a live type.
    let slot = |class, slot| unsafe { ffi::PyType_GetSlot(class, slot) };
    let is_as_in = |other, number| slot(object.get_type_ptr(), number) == slot(other, number);
    let has_contents = || {
        is_container(object)
            || object.is_instance_of::<PyString>()
            || object.is_instance_of::<PyBytes>()
            || object.is_instance_of::<PyInt>()
            || object.is_instance_of::<PyFloat>()
            || object.is_instance_of::<PyByteArray>()
            || object.is_instance_of::<PySet>()
    };
    // All the types that have no hash share that slot with `list`.
    is_as_in(&raw mut ffi::PyBaseObject_Type, ffi::Py_tp_richcompare)
        || is_as_in(&raw mut ffi::PyList_Type, ffi::Py_tp_hash) && !has_contents()
}

/// Its class with all the bases and, for a proxy, the same of the actors behind it.
fn classes_of<'py>(object: &Object<'py>) -> PyResult<[Option<Bound<'py, PyTuple>>; 2]> {
    let py = object.py();
    let with_bases = |class: &Object<'py>| -> PyResult<Bound<'py, PyTuple>> {
        Ok(shim::getattr(class, intern!(py, "__mro__"))?.cast_into()?)
    };
    let actor = object.cast::<Proxy>().ok().map(|proxy| {
        let class = proxy.get().blueprint().map_or(&helpers(py).actor_class, |it| &it.class);
        with_bases(class.bind(py))
    });
    Ok([Some(with_bases(&object.get_type())?), actor.transpose()?])
}
