//! A call's arguments as the fields of a template, or of a tuple.

use std::ptr;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType,
};

use crate::helpers::helpers;
use crate::proxy::Proxy;
use crate::shim::{self, Object};
use crate::space::Space;
use crate::sys;
use crate::value::{self, Exporter, Value};

/// The type of `ANY`, which matches any field.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Wildcard;

#[pymethods]
impl Wildcard {
    #[new]
    fn new() -> Self {
        Self
    }

    fn __repr__(&self) -> &'static str {
        "actorrt.ANY"
    }
}

/// It owns the values that its fields point to, and their text is that of the call's arguments.
pub struct Template(Vec<sys::actorrt_field>, #[expect(dead_code, reason = "see above")] Vec<Value>);

fn field(kind: sys::actorrt_field_kind, value: &Value) -> sys::actorrt_field {
    sys::actorrt_field {
        kind,
        formal: 0,
        integer: 0,
        text: ptr::null(),
        size: 0,
        value: value.get(),
    }
}

/// A field, and the value that it points to.
type Owned = (sys::actorrt_field, Value);

fn wildcard() -> Owned {
    (field(sys::ACTORRT_FIELD_ANY, &Value::default()), Value::default())
}

fn actual<'py>(exporter: &mut Exporter<'py>, object: &Object<'py>) -> PyResult<Owned> {
    let none = Value::default();
    if let Some(integer) = object.cast_exact::<PyInt>().ok().and_then(|it| it.extract().ok()) {
        return Ok((sys::actorrt_field { integer, ..field(sys::ACTORRT_FIELD_INT, &none) }, none));
    } else if let Some(text) = object.cast_exact::<PyString>().ok().and_then(|it| it.to_str().ok())
        && text.len() <= value::SHORT
    {
        let (text, size) = (text.as_ptr().cast(), text.len());
        return Ok((
            sys::actorrt_field { text, size, ..field(sys::ACTORRT_FIELD_STRING, &none) },
            none,
        ));
    }
    exporter.export_field(object).map(|value| (field(sys::ACTORRT_FIELD_VALUE, &value), value))
}

fn formal(class: &Bound<'_, PyType>) -> PyResult<Owned> {
    let py = class.py();
    let (kind, formal, value) = if let Some(kind) = copied_kind(class) {
        (sys::ACTORRT_FIELD_FORMAL, kind, Value::default())
    } else if class.is(py.get_type::<PyAny>()) {
        return Ok(wildcard());
    } else {
        if !is_ordinary(class) {
            shim::call(helpers(py).check_formal.bind(py), (class,))?;
        }
        let is_handle = class.is_subclass(helpers(py).actor_class.bind(py))?
            || class.is_subclass_of::<Proxy>()?
            || class.is_subclass_of::<Space>()?;
        let kind = if is_handle { sys::ACTORRT_VALUE_HANDLE } else { sys::ACTORRT_VALUE_OPAQUE };
        (sys::ACTORRT_FIELD_CLASS, kind, value::wrap(class)?)
    };
    Ok((sys::actorrt_field { formal, ..field(kind, &value) }, value))
}

/// Spares most classes the call to `check_formal`, which would accept them.
fn is_ordinary(class: &Bound<'_, PyType>) -> bool {
    let is_special = |module: &str| module.starts_with("typing") || module.starts_with("actorrt");
    class.is_exact_instance_of::<PyType>()
        && shim::getattr(class, intern!(class.py(), "__module__"))
            .is_ok_and(|module| module.extract().is_ok_and(|name| !is_special(name)))
}

/// What the instances of `class` become, if they are copied.
fn copied_kind(class: &Bound<'_, PyType>) -> Option<sys::actorrt_value_kind> {
    let py = class.py();
    let copied = [
        (py.get_type::<PyInt>(), sys::ACTORRT_VALUE_INT),
        (py.get_type::<PyString>(), sys::ACTORRT_VALUE_STRING),
        (py.get_type::<PyFloat>(), sys::ACTORRT_VALUE_DOUBLE),
        (py.get_type::<PyBool>(), sys::ACTORRT_VALUE_BOOL),
        (py.get_type::<PyBytes>(), sys::ACTORRT_VALUE_BYTES),
        (py.get_type::<PyByteArray>(), sys::ACTORRT_VALUE_BYTES),
        (py.get_type::<PyList>(), sys::ACTORRT_VALUE_LIST),
        (py.get_type::<PyTuple>(), sys::ACTORRT_VALUE_LIST),
        (py.get_type::<PyDict>(), sys::ACTORRT_VALUE_MAP),
        (py.None().bind(py).get_type(), sys::ACTORRT_VALUE_NIL),
    ];
    copied.iter().find(|(known, _)| known.is(class)).map(|&(_, kind)| kind)
}

impl Template {
    pub fn new(arguments: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let mut exporter = Exporter::for_template();
        Self::collect(arguments.iter().map(|argument| match argument.cast::<PyType>() {
            Ok(class) => formal(class),
            Err(_) if argument.is_exact_instance_of::<Wildcard>() => Ok(wildcard()),
            Err(_) => actual(&mut exporter, &argument),
        }))
    }

    /// For a put, in which a class is an object like any other.
    pub fn of_tuple(arguments: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let mut exporter = Exporter::for_tuple();
        Self::collect(arguments.iter().map(|argument| actual(&mut exporter, &argument)))
    }

    fn collect(fields: impl Iterator<Item = PyResult<Owned>>) -> PyResult<Self> {
        fields.collect::<PyResult<_>>().map(|(fields, values)| Self(fields, values))
    }

    pub fn of_values(values: Vec<Value>) -> Self {
        Self(values.iter().map(|value| field(sys::ACTORRT_FIELD_VALUE, value)).collect(), values)
    }

    pub fn fields(&self) -> *const sys::actorrt_field {
        self.0.as_ptr()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}
