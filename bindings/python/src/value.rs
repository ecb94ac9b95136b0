//! Python objects as the runtime's values: wrapped as they are for Python, and copied for others.

use std::ffi::CStr;
use std::ptr;

use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple,
};
use pyo3::{IntoPyObjectExt, PyTypeInfo};

use crate::error::invalid;
use crate::native::{self, Handle, get, make, run};
use crate::proxy::Proxy;
use crate::resident::Resident;
use crate::shim::Object;
use crate::space::Space;
use crate::template::{Template, Wildcard};
use crate::{held, sys};

pub type Value = Handle<sys::actorrt_value>;
/// Borrowed.
pub type RawValue = *mut sys::actorrt_value;

pub const OBJECT: &CStr = c"python object";
/// The library's own limit. A list that holds itself meets it here.
const MAX_DEPTH: usize = 64;

/// A value that is another language's own, and that Python can only pass on.
#[pyclass(frozen, module = "actorrt")]
pub struct Opaque(Value);

pub fn wrap(object: &Object<'_>) -> native::Result<Value> {
    if object.is_none() {
        return Ok(Value::default());
    }
    let data = held::into_data(object);
    make!(actorrt_value_create_opaque(OBJECT.as_ptr(), data, Some(held::drop_data)))
}

pub fn unwrap(py: Python<'_>, value: RawValue) -> Option<Object<'_>> {
    let data = get!(actorrt_value_get_opaque(value, OBJECT.as_ptr())).ok()?;
    // SAFETY: `wrap` made it, and the value keeps it.
    Some(unsafe { held::from_data(py, data) })
}

pub fn list(items: &[Value]) -> native::Result<Value> {
    make!(actorrt_value_create_list(items.as_ptr().cast(), items.len()))
}

/// Like `wrap`, with its class, which a template may ask for.
fn wrap_instance(object: &Object<'_>) -> native::Result<Value> {
    if object.is_none() {
        return Ok(Value::default());
    }
    let (class, data) = (wrap(&object.get_type())?, held::into_data(object));
    make!(actorrt_value_create_instance(OBJECT.as_ptr(), class.get(), data, Some(held::drop_data)))
}

/// What a copy is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// Another language reads it, so a subclass of `int` is an integer, and a tuple a list.
    Call,
    /// Python may get it back from a space, and expects the type that it put.
    Field,
}

/// What every language can read is copied. Anything else is wrapped.
pub fn export(object: &Object<'_>) -> PyResult<Value> {
    export_at(object, Use::Call, 0)
}

pub fn export_field(object: &Object<'_>) -> PyResult<Value> {
    export_at(object, Use::Field, 1)
}

fn as_plain<'a, 'py, T: PyTypeInfo>(
    object: &'a Object<'py>,
    purpose: Use,
) -> Option<&'a Bound<'py, T>> {
    if purpose == Use::Field { object.cast_exact().ok() } else { object.cast().ok() }
}

fn export_at(object: &Object<'_>, purpose: Use, depth: usize) -> PyResult<Value> {
    let each = |items: Vec<Object<'_>>| -> PyResult<Vec<Value>> {
        if depth == MAX_DEPTH {
            return Err(invalid(format!("a value may nest at most {MAX_DEPTH} deep")).into());
        }
        items.iter().map(|item| export_at(item, purpose, depth + 1)).collect()
    };
    let bytes = |bytes: &[u8]| make!(actorrt_value_create_bytes(bytes.as_ptr(), bytes.len()));
    let object = &Resident::hide(object.clone())?;
    Ok(if let Ok(flag) = object.cast::<PyBool>() {
        make!(actorrt_value_create_bool(flag.is_true()))
    } else if as_plain::<PyInt>(object, purpose).is_some() {
        let too_big = |_: PyErr| {
            invalid("an integer that every language can read must fit in 64 signed bits")
        };
        let number = object.extract().map_err(too_big)?;
        make!(actorrt_value_create_int(number))
    } else if let Some(number) = as_plain::<PyFloat>(object, purpose) {
        make!(actorrt_value_create_double(number.value()))
    } else if let Some(text) = as_plain::<PyString>(object, purpose) {
        let text = text.to_str()?;
        make!(actorrt_value_create_string(text.as_ptr().cast(), text.len()))
    } else if let Some(data) = as_plain::<PyBytes>(object, purpose) {
        bytes(data.as_bytes())
    } else if let Some(data) = as_plain::<PyByteArray>(object, purpose) {
        bytes(&data.to_vec())
    } else if let Some(items) = as_plain::<PyList>(object, purpose) {
        list(&each(items.iter().collect())?)
    } else if let Some(items) = as_plain::<PyTuple>(object, purpose) {
        let items = each(items.iter().collect())?;
        if purpose == Use::Field { tuple(items) } else { list(&items) }
    } else if let Some(map) = as_plain::<PyDict>(object, purpose) {
        let items = each(map.copy()?.iter().flat_map(<[_; 2]>::from).collect())?;
        make!(actorrt_value_create_map(items.as_ptr().cast(), items.len() / 2))
    } else if let Ok(proxy) = object.cast::<Proxy>() {
        let handle = proxy.get().export(object.py())?;
        make!(actorrt_value_create_handle(handle))
    } else if let Ok(space) = object.cast::<Space>() {
        make!(actorrt_value_create_handle(space.get().0.get().cast()))
    } else if let Ok(opaque) = object.cast::<Opaque>() {
        Ok(opaque.get().0.clone())
    } else if object.is_exact_instance_of::<Wildcard>() {
        Err(invalid("ANY can only be a whole field of a template"))
    } else {
        wrap_instance(object)
    }?)
}

fn tuple(items: Vec<Value>) -> native::Result<Value> {
    let fields = Template::of_values(items);
    make!(actorrt_value_create_tuple(fields.fields(), fields.len()))
}

/// Reads a value whose getter gives a pointer and a count, which `$scale` multiplies.
macro_rules! contents {
    ($getter:ident($value:expr), $scale:expr) => {{
        let (mut items, mut count) = (ptr::null(), 0);
        let status = run!($getter($value, &mut items, &mut count));
        // SAFETY: they live as long as the value.
        status.map(|()| unsafe { native::slice(items, count * $scale) })
    }};
}

/// They live as long as `list`. Nil has none.
pub fn items<'a>(list: RawValue) -> native::Result<&'a [RawValue]> {
    if list.is_null() { Ok(&[]) } else { contents!(actorrt_value_get_list(list), 1) }
}

pub fn import_items(py: Python<'_>, list: RawValue) -> PyResult<Vec<Object<'_>>> {
    items(list)?.iter().map(|&item| import(py, item)).collect()
}

pub fn import(py: Python<'_>, value: RawValue) -> PyResult<Object<'_>> {
    // SAFETY: the caller keeps it alive.
    let opaque = || Opaque(unsafe { Value::share(value) }).into_bound_py_any(py);
    match get!(actorrt_value_kind_of(value))? {
        sys::ACTORRT_VALUE_NIL => Ok(py.None().into_bound(py)),
        sys::ACTORRT_VALUE_OPAQUE => unwrap(py, value).map_or_else(opaque, Ok),
        sys::ACTORRT_VALUE_BOOL => get!(actorrt_value_get_bool(value))?.into_bound_py_any(py),
        sys::ACTORRT_VALUE_INT => get!(actorrt_value_get_int(value))?.into_bound_py_any(py),
        sys::ACTORRT_VALUE_DOUBLE => get!(actorrt_value_get_double(value))?.into_bound_py_any(py),
        sys::ACTORRT_VALUE_STRING => {
            let text = contents!(actorrt_value_get_string(value), 1)?;
            // SAFETY: only the signedness of the bytes changes.
            let text = unsafe { native::slice(text.as_ptr().cast(), text.len()) };
            PyString::from_bytes(py, text).map(Bound::into_any)
        }
        sys::ACTORRT_VALUE_BYTES => {
            Ok(PyBytes::new(py, contents!(actorrt_value_get_bytes(value), 1)?).into_any())
        }
        sys::ACTORRT_VALUE_LIST if get!(actorrt_value_is_tuple(value))? => {
            let item = |index| import(py, make!(actorrt_value_item(value, index))?.get());
            let items = (0..get!(actorrt_value_count(value))?).map(item);
            PyTuple::new(py, items.collect::<PyResult<Vec<_>>>()?).map(Bound::into_any)
        }
        sys::ACTORRT_VALUE_LIST => import_items(py, value)?.into_bound_py_any(py),
        sys::ACTORRT_VALUE_MAP => {
            let (entries, map) = (contents!(actorrt_value_get_map(value), 2)?, PyDict::new(py));
            for entry in entries.chunks_exact(2) {
                map.set_item(import(py, entry[0])?, import(py, entry[1])?)?;
            }
            if map.len() * 2 != entries.len() {
                return Err(invalid("a map has keys that are equal in Python, as 1 and 1.0").into());
            }
            Ok(map.into_any())
        }
        _ => match get!(actorrt_value_get_ref(value)) {
            // SAFETY: the value keeps it alive.
            Ok(target) => Ok(Proxy::of(py, unsafe { Handle::share(target) })?.into_any()),
            Err(_) => {
                let handle = get!(actorrt_value_get_handle(value))?;
                // SAFETY: as above.
                Space::of(py, unsafe { Handle::share(handle) }).unwrap_or_else(opaque)
            }
        },
    }
}
