//! What becomes of an object that leaves an actor, as an argument, a result or a value.
//!
//! Whatever would run the actor's code somewhere else is replaced by something that sends it
//! there: `self` by the proxy, `self.method` by a method of the proxy, and a generator or a
//! coroutine by one whose steps are calls.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{ffi, intern};

use crate::guard::{self, Guard};
use crate::helpers::helpers;
use crate::resident::Resident;
use crate::shim::{self, Object};

/// An actor's proxy in place of its instance. Anything else is left as it is.
pub fn hide_instance(object: Object<'_>) -> PyResult<Object<'_>> {
    match Resident::is_instance(&object) {
        true => Ok(Resident::proxy(&Resident::of_instance(&object)?)?.into_any()),
        false => Ok(object),
    }
}

/// All of the above. Containers are not looked into: the guards see to the methods in those.
#[pyfunction]
pub fn hide(object: Object<'_>) -> PyResult<Object<'_>> {
    let (py, class) = (object.py(), object.get_type_ptr().cast());
    let helpers = helpers(py);
    if class == helpers.method_class.as_ptr() {
        hide_method(object)
    } else if helpers.lazy_classes.iter().any(|it| it.as_ptr() == class) {
        shim::call(helpers.hide_lazy.bind(py), (object,))
    } else {
        hide_instance(object)
    }
}

/// The same, and for each part of a result such as `return rows, count`.
pub fn hide_result(result: Object<'_>) -> PyResult<Object<'_>> {
    const MAX_PARTS: usize = 8;
    match result.cast_exact::<PyTuple>() {
        Ok(parts) if parts.len() <= MAX_PARTS => in_args(parts, hide).map(Bound::into_any),
        _ => hide(result),
    }
}

/// Bound to the proxy, it keeps the actor alive as any bound method keeps its object.
fn hide_method(method: Object<'_>) -> PyResult<Object<'_>> {
    let py = method.py();
    let owner = method.getattr(intern!(py, "__self__"))?;
    if !Resident::is_instance(&owner) {
        return Ok(method);
    }
    // What `super()` or a deep recursion gives may have no guard.
    let function = match method.getattr(intern!(py, "__func__"))? {
        guard if guard.is_exact_instance_of::<Guard>() => guard,
        function => Bound::new(py, Guard(function.unbind()))?.into_any(),
    };
    // If its actor is gone, the guard knows what to do.
    guard::bind(&function, &hide_instance(owner.clone()).unwrap_or(owner))
}

/// Whether a call's result may run more of the call's code when it is used.
#[inline]
pub fn is_lazy(result: &Object<'_>) -> bool {
    let class = result.get_type_ptr();
    // SAFETY: both are alive.
    let has = |slot| unsafe { !ffi::PyType_GetSlot(class, slot).is_null() };
    // SAFETY: as above.
    let is_iterator = unsafe { ffi::PyIter_Check(result.as_ptr()) != 0 };
    is_iterator
        || has(ffi::Py_am_await)
        || has(ffi::Py_am_anext)
        || helpers(result.py()).lazy_classes.iter().any(|it| it.as_ptr() == class.cast())
}

type Replace = for<'py> fn(Object<'py>) -> PyResult<Object<'py>>;

pub fn in_args<'py>(args: &Bound<'py, PyTuple>, replace: Replace) -> PyResult<Bound<'py, PyTuple>> {
    for (index, arg) in args.iter_borrowed().enumerate() {
        let first = replace(arg.to_owned())?;
        if !first.is(arg) {
            let earlier = args.iter().take(index).chain([first]).map(Ok);
            let all = earlier.chain(args.iter().skip(index + 1).map(replace));
            return PyTuple::new(args.py(), all.collect::<PyResult<Vec<_>>>()?);
        }
    }
    Ok(args.clone())
}

/// Always a copy, since `f(**options)` may pass the caller's own dict.
pub fn in_kwargs<'py>(
    kwargs: &Bound<'py, PyDict>,
    replace: Replace,
) -> PyResult<Bound<'py, PyDict>> {
    let copy = PyDict::new(kwargs.py());
    kwargs.iter().try_for_each(|(name, value)| copy.set_item(name, replace(value)?))?;
    Ok(copy)
}
