//! A call's arguments as the fields of a template, or of a tuple.

use super::export::Exporter;
use super::types::{SHORT, Space, Wildcard};
use crate::actor::cell;
use crate::actor::proxy::Proxy;
use crate::capi::{Field, kind};
use crate::runtime::prelude::*;

/// `space` refuses what could match nothing, in its `_check_actual` and `_check_formal`.
pub fn template<'a, 'py>(
    space: &Object<'py>,
    arguments: &'a Tuple<'py>,
) -> PyResult<Vec<Field<'a>>> {
    let mut exporter = Exporter::for_fields(Some(space.clone()));
    let field = |argument: Borrowed<'a, 'py, PyAny>| match argument.cast::<PyType>() {
        Ok(class) => formal(space, &class),
        Err(_) if argument.is_exact_instance_of::<Wildcard>() => Ok(Field::any()),
        Err(_) => actual(&mut exporter, argument),
    };
    arguments.iter_borrowed().map(field).collect()
}

/// For a put, in which a class is an object like any other.
pub fn tuple<'a>(arguments: &'a Tuple<'_>) -> PyResult<Vec<Field<'a>>> {
    let mut exporter = Exporter::for_fields(None);
    arguments.iter_borrowed().map(|argument| actual(&mut exporter, argument)).collect()
}

fn actual<'a, 'py>(
    exporter: &mut Exporter<'py>,
    object: Borrowed<'a, 'py, PyAny>,
) -> PyResult<Field<'a>> {
    if object.is_exact_instance_of::<PyInt>()
        && let Ok(integer) = object.extract()
    {
        Ok(Field::int(integer))
    } else if object.is_exact_instance_of::<PyString>()
        && let Some(text) = object.extract::<&str>().ok().filter(|it| it.len() <= SHORT)
    {
        Ok(Field::text(text))
    } else {
        exporter.export_field(&object).map(Field::value)
    }
}

fn formal<'py>(space: &Object<'py>, class: &Bound<'py, PyType>) -> PyResult<Field<'static>> {
    let (py, base) = (class.py(), cell::base().bind(class.py()));
    if let Some(kind) = copied_kind(class) {
        return Ok(Field::formal(kind));
    } else if class.is(py.get_type::<PyAny>()) {
        return Ok(Field::any());
    } else if !is_ordinary(class) {
        shim::call_method(space, intern!(py, "_check_formal"), (class,))?;
    }
    let is_actor = class.is_subclass(base)?;
    let is_handle =
        is_actor || class.is_subclass_of::<Proxy>()? || class.is_subclass_of::<Space>()?;
    // `Actor` also matches a proxy of unknown class, which is keyed by `ActorBase` alone.
    let is_root = is_actor && class.getattr(intern!(py, "__base__"))?.is(base);
    let class = held::wrap(if is_root { base } else { class })?;
    Ok(Field::class(if is_handle { kind::HANDLE } else { kind::OPAQUE }, class))
}

/// Spares most classes the call to `_check_formal`, which would accept them.
fn is_ordinary(class: &Bound<'_, PyType>) -> bool {
    let is_special = |module: &str| module.starts_with("typing") || module.starts_with("actorrt");
    class.is_exact_instance_of::<PyType>()
        && shim::getattr(class, intern!(class.py(), "__module__"))
            .is_ok_and(|module| module.extract().is_ok_and(|name| !is_special(name)))
}

/// What the instances of `class` become, if they are copied.
fn copied_kind(class: &Bound<'_, PyType>) -> Option<u32> {
    let py = class.py();
    let copied = [
        (py.get_type::<PyInt>(), kind::INT),
        (py.get_type::<PyString>(), kind::STRING),
        (py.get_type::<PyFloat>(), kind::DOUBLE),
        (py.get_type::<PyBool>(), kind::BOOL),
        (py.get_type::<PyBytes>(), kind::BYTES),
        (py.get_type::<PyByteArray>(), kind::BYTES),
        (py.get_type::<PyList>(), kind::LIST),
        (py.get_type::<PyTuple>(), kind::LIST),
        (py.get_type::<PyDict>(), kind::MAP),
        (py.None().bind(py).get_type(), kind::NIL),
    ];
    copied.iter().find(|(known, _)| known.is(class)).map(|&(_, kind)| kind)
}
