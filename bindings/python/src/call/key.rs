//! The key by which a router chooses a Python worker.
//!
//! Equal objects must have equal keys. Text, bytes, numbers and tuples of those are copied, so that
//! they have the key that another language gives them, and the same one in every run. Any other
//! object has its hash.

use pyo3::PyTypeInfo;
use pyo3::types::PyMemoryView;

use crate::actor::blueprint::Member;
use crate::runtime::prelude::*;

/// Tuples that nest deeper are hashed.
const MAX_DEPTH: usize = 8;

/// That of a call's first argument, which may have been passed by its name.
pub fn of_call<'py>(
    member: &Bound<'py, Member>,
    args: &Tuple<'py>,
    kwargs: Option<&Dict<'py>>,
) -> PyResult<Value> {
    let first = match (args.iter().next(), kwargs) {
        (None, Some(kwargs)) => by_name(member, kwargs)?,
        (first, _) => first,
    };
    let missing = || {
        let name = &member.get().c_name;
        Failure::invalid(format!("a router by key needs a first argument, and {name:?} got none"))
    };
    of(&first.ok_or_else(missing)?)
}

fn by_name<'py>(member: &Bound<'py, Member>, kwargs: &Dict<'py>) -> PyResult<Option<Object<'py>>> {
    let py = member.py();
    let signature = Member::describe(member, intern!(py, "__signature__"))?;
    let parameters = shim::getattr(&signature, intern!(py, "parameters"))?;
    parameters.try_iter()?.next().map_or(Ok(None), |name| kwargs.get_item(name?))
}

/// The object as a `T`, unless its class has its own idea of what is equal.
fn hashed_as<'a, 'py, T: PyTypeInfo>(object: &'a Object<'py>) -> Option<&'a Bound<'py, T>> {
    let (plain, py) = (object.cast::<T>().ok()?, object.py());
    let hash_of = |class: Bound<'py, PyType>| class.getattr(intern!(py, "__hash__")).ok();
    (object.is_exact_instance_of::<T>()
        || hash_of(object.get_type())?.is(&hash_of(py.get_type::<T>())?))
    .then_some(plain)
}

/// The `int` or `float` that another kind of number, such as a `Decimal`, is equal to.
fn of_number(object: &Object<'_>) -> Option<capi::Result<Value>> {
    let py = object.py();
    let holds = |it: Returned<'_>| it.and_then(|it| it.is_truthy()).ok()?.then_some(());
    if !(object.is_instance_of::<PyInt>() || object.is_instance_of::<PyComplex>()) {
        let number = shim::getattr(&stdlib::loaded(intern!(py, "numbers"))?, intern!(py, "Number"));
        holds(stdlib::builtin(py, "isinstance", (object, number.ok()?)))?;
    }
    let real = shim::getattr(object, intern!(py, "real")).ok()?;
    let convert = |class| stdlib::builtin(py, class, (&real,)).ok();
    let is_equal = |it: &Object<'_>| {
        let equals = stdlib::import(py, "operator", "eq");
        holds(equals.and_then(|equals| shim::call(&equals, (it, object)))).is_some()
    };
    let float = convert("float")?;
    let nearest: f64 = float.extract().ok()?;
    // Writing out the digits of a large exponent takes quadratic time.
    let integer = (nearest.abs() <= i64::MAX as f64).then(|| convert("int")).flatten();
    match integer.filter(is_equal).and_then(|it| it.extract().ok()) {
        Some(integer) => Some(Value::from_int(integer)),
        None => is_equal(&float).then(|| Value::from_double(nearest)),
    }
}

pub fn of(object: &Object<'_>) -> PyResult<Value> {
    of_part(object, 0)
}

fn of_part(object: &Object<'_>, depth: usize) -> PyResult<Value> {
    let integer = || object.cast::<PyInt>().ok().and_then(|it| it.extract().ok());
    Ok(if object.is_none() {
        Value::default()
    } else if let Some(text) = hashed_as::<PyString>(object).and_then(|it| it.to_str().ok()) {
        Value::from_utf8(text.as_bytes())?
    } else if let Some(bytes) = hashed_as::<PyBytes>(object) {
        Value::from_bytes(bytes.as_bytes())?
    } else if let Some(number) = hashed_as::<PyFloat>(object) {
        Value::from_double(number.value())?
    } else if let Some(number) = integer().map(Value::from_int).or_else(|| of_number(object)) {
        number?
    } else if object.is_instance_of::<PyMemoryView>() {
        // One that can be hashed is equal to its bytes.
        stdlib::builtin(object.py(), "hash", (object,))?;
        of(&stdlib::builtin(object.py(), "bytes", (object,))?)?
    } else if let Some(parts) = hashed_as::<PyTuple>(object).filter(|_| depth < MAX_DEPTH) {
        let parts: PyResult<Vec<_>> = parts.iter().map(|part| of_part(&part, depth + 1)).collect();
        Value::from_list(&parts?)?
    } else if slots::is_unhashable(object) {
        let class = object.get_type().name()?;
        let message = format!("a router by key needs a hashable first argument, not a {class}");
        return Err(PyTypeError::new_err(message));
    } else {
        Value::from_int(stdlib::builtin(object.py(), "hash", (object,))?.extract()?)?
    })
}
