//! What becomes of an object that leaves an actor, as an argument, a result or a value.
//!
//! Whatever would run the actor's code somewhere else is replaced by something that sends it
//! there: `self` by the proxy, `self.method` by a method of the proxy, and a generator or a
//! coroutine by one whose steps are calls.

use super::cell::{self, ActorCell};
use super::guard::Guard;
use super::proxy::replace_instance;
use crate::runtime::prelude::*;

/// All of the above. Containers are not looked into: the guards see to the methods in those.
#[pyfunction]
pub fn marshal(object: Object<'_>) -> Returned<'_> {
    if slots::is_scalar(&object) {
        Ok(object)
    } else if stdlib::is_bound_method(&object) {
        marshal_method(object)
    } else if stdlib::is_lazy(&object) {
        marshal_lazy(object)
    } else {
        replace_instance(object)
    }
}

/// The same, and for each part of a result such as `return rows, count`.
pub fn marshal_result(result: Object<'_>) -> Returned<'_> {
    const MAX_PARTS: usize = 8;
    match result.cast_exact::<PyTuple>() {
        Ok(parts) if parts.len() <= MAX_PARTS => in_args(parts, marshal).map(Bound::into_any),
        _ => marshal(result),
    }
}

fn cell_of<'py>(object: &Object<'py>) -> Option<Bound<'py, ActorCell>> {
    cell::is_instance(object).then(|| ActorCell::of_instance(object).ok())?
}

/// Bound to the proxy, it keeps the actor alive as any bound method keeps its object.
fn marshal_method(method: Object<'_>) -> Returned<'_> {
    let py = method.py();
    let owner = method.getattr(intern!(py, "__self__"))?;
    let Some(cell) = cell_of(&owner) else { return Ok(method) };
    let mut function = method.getattr(intern!(py, "__func__"))?;
    // What `super()` or a deep recursion gives may have no guard.
    if !function.is_exact_instance_of::<Guard>() {
        let route = cell.get().class().route_call.clone_ref(py);
        function = Bound::new(py, Guard::new(function.unbind(), route))?.into_any();
    }
    // If its actor is gone, the guard knows what to do.
    stdlib::bind(&function, &replace_instance(owner.clone()).unwrap_or(owner))
}

/// It is replaced only if an actor's method has made it.
fn marshal_lazy(lazy: Object<'_>) -> Returned<'_> {
    let Some(instance) = first_argument(&lazy) else { return Ok(lazy) };
    let Some(cell) = cell_of(&instance) else { return Ok(lazy) };
    shim::call(cell.get().class().marshal_lazy.bind(lazy.py()), (instance, lazy))
}

fn first_argument<'py>(lazy: &Object<'py>) -> Option<Object<'py>> {
    let generator = lazy.getattr("gen").unwrap_or_else(|_| lazy.clone());
    let mut frames = ["gi_frame", "ag_frame", "cr_frame"].into_iter();
    let frame = frames.find_map(|name| generator.getattr(name).ok())?;
    let code = frame.getattr("f_code").ok()?;
    let has_any = code.getattr("co_argcount").ok()?.is_truthy().ok()?;
    let name = has_any.then(|| code.getattr("co_varnames")?.get_item(0))?.ok()?;
    shim::getattr(&frame, intern!(lazy.py(), "f_locals")).ok()?.get_item(name).ok()
}

type Replace = for<'py> fn(Object<'py>) -> Returned<'py>;

pub fn in_args<'py>(args: &Tuple<'py>, replace: Replace) -> PyResult<Tuple<'py>> {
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
pub fn in_kwargs<'py>(kwargs: &Dict<'py>, replace: Replace) -> PyResult<Dict<'py>> {
    let copy = PyDict::new(kwargs.py());
    kwargs.iter().try_for_each(|(name, value)| copy.set_item(name, replace(value)?))?;
    Ok(copy)
}
