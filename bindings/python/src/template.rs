//! A call's arguments as the fields of a template, or of a tuple.

use std::ptr;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType,
};

use crate::helpers::helpers;
use crate::native::get;
use crate::proxy::Proxy;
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

/// It owns the values that its fields point to.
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

/// What `Exporter::export_field` makes of the instances of `class`.
fn kind_of(class: &Bound<'_, PyType>) -> PyResult<sys::actorrt_value_kind> {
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
    if let Some(&(_, kind)) = copied.iter().find(|(known, _)| known.is(class)) {
        return Ok(kind);
    }
    let is_handle = class.is_subclass(helpers(py).actor_class.bind(py))?
        || class.is_subclass_of::<Proxy>()?
        || class.is_subclass_of::<Space>()?;
    Ok(if is_handle { sys::ACTORRT_VALUE_HANDLE } else { sys::ACTORRT_VALUE_OPAQUE })
}

impl Template {
    pub fn new<'py>(arguments: &Bound<'py, PyTuple>) -> PyResult<Self> {
        let mut exporter = Exporter::for_fields();
        let convert = |argument: Bound<'py, PyAny>| {
            if argument.is_exact_instance_of::<Wildcard>() {
                return Ok((field(sys::ACTORRT_FIELD_ANY, &Value::default()), Value::default()));
            }
            let Ok(class) = argument.cast::<PyType>() else {
                let value = exporter.export_field(&argument)?;
                let is_opaque =
                    get!(actorrt_value_kind_of(value.get()))? == sys::ACTORRT_VALUE_OPAQUE;
                if is_opaque && argument.hasattr("__args__")? {
                    let message =
                        format!("{argument} would match nothing: a formal is a class, or ANY");
                    return Err(PyTypeError::new_err(message));
                }
                return Ok((field(sys::ACTORRT_FIELD_VALUE, &value), value));
            };
            let formal = kind_of(class)?;
            let is_opaque = formal == sys::ACTORRT_VALUE_OPAQUE;
            let class = if is_opaque { value::wrap(class)? } else { Value::default() };
            let text = value::OBJECT.as_ptr();
            Ok((
                sys::actorrt_field { formal, text, ..field(sys::ACTORRT_FIELD_FORMAL, &class) },
                class,
            ))
        };
        let (fields, values) = arguments.iter().map(convert).collect::<PyResult<_>>()?;
        Ok(Self(fields, values))
    }

    /// For a put, in which a class is an object like any other.
    pub fn of_tuple(arguments: &Bound<'_, PyTuple>) -> PyResult<Self> {
        let mut exporter = Exporter::for_fields();
        let values = arguments.iter().map(|argument| exporter.export_field(&argument));
        values.collect::<PyResult<_>>().map(Self::of_values)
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
