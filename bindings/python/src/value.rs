//! Python objects as the runtime's values: wrapped as they are for Python, and copied for others.

mod intern;
mod keyed;

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ptr;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple,
};
use pyo3::{IntoPyObjectExt, PyTypeInfo};

use crate::error::invalid;
use crate::helpers::helpers;
use crate::leaving;
use crate::native::{self, Failure, Handle, get, make, run};
use crate::proxy::Proxy;
use crate::shim::{self, Object};
use crate::space::Space;
use crate::template::{Template, Wildcard};
use crate::{held, sys};
use keyed::Description;

pub type Value = Handle<sys::actorrt_value>;
/// Borrowed.
pub type RawValue = *mut sys::actorrt_value;

pub const OBJECT: &CStr = c"python object";
/// The library's own limit.
const MAX_DEPTH: usize = 64;
/// Text up to this length is copied again sooner than it is looked up.
pub const SHORT: usize = 256;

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

/// What a copy is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// Another language reads it, so a subclass of `int` is an integer, and a tuple a list.
    Call,
    /// Python may get it back from a space, and expects the type that it put.
    Field,
    /// As a field, and what was meant as a pattern is refused.
    Template,
}

/// Why an object has no value.
enum Refusal {
    /// It breaks a limit of the library's values. Inside a subclass's instance that is no error.
    Limit(PyErr),
    Other(PyErr),
}

type Exported = Result<Value, Refusal>;

impl From<PyErr> for Refusal {
    fn from(error: PyErr) -> Self {
        Self::Other(error)
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let is_limit = failure.status == sys::ACTORRT_INVALID_ARGUMENT;
        if is_limit { Self::Limit(failure.into()) } else { Self::Other(failure.into()) }
    }
}

impl From<Refusal> for PyErr {
    fn from((Refusal::Limit(error) | Refusal::Other(error)): Refusal) -> Self {
        error
    }
}

/// What every language can read is copied. Anything else is wrapped.
pub fn export(object: &Object<'_>) -> PyResult<Value> {
    Ok(Exporter { purpose: Use::Call, copies: BTreeMap::new() }.export(object, 0)?)
}

/// It copies each large part once, however many places hold it, and the copies share it too.
pub struct Exporter<'py> {
    purpose: Use,
    /// By address, which the object keeps taken. A list that is still being copied has no value.
    copies: BTreeMap<usize, (Object<'py>, Option<Value>)>,
}

fn as_plain<'a, 'py, T: PyTypeInfo>(
    object: &'a Object<'py>,
    purpose: Use,
) -> Option<&'a Bound<'py, T>> {
    if purpose == Use::Call { object.cast().ok() } else { object.cast_exact().ok() }
}

impl<'py> Exporter<'py> {
    /// For the fields of one tuple.
    pub fn for_tuple() -> Self {
        Self { purpose: Use::Field, copies: BTreeMap::new() }
    }

    /// For the values of one template.
    pub fn for_template() -> Self {
        Self { purpose: Use::Template, copies: BTreeMap::new() }
    }

    pub fn export_field(&mut self, object: &Object<'py>) -> PyResult<Value> {
        Ok(self.export(object, 1)?)
    }

    /// The copy of a large `object`, which `copy` makes unless there is one.
    fn once(&mut self, object: &Object<'py>, copy: impl FnOnce(&mut Self) -> Exported) -> Exported {
        let address = object.as_ptr().addr();
        if let Some((_, known)) = self.copies.get(&address) {
            let endless =
                || invalid(format!("a value that holds itself would nest over {MAX_DEPTH} deep"));
            return Ok(known.clone().ok_or_else(endless)?);
        }
        self.copies.insert(address, (object.clone(), None));
        let value = copy(self)?;
        self.copies.entry(address).and_modify(|(_, known)| *known = Some(value.clone()));
        Ok(value)
    }

    fn text(
        &mut self,
        object: &Object<'py>,
        size: usize,
        copy: impl FnOnce() -> native::Result<Value>,
    ) -> Exported {
        if size > SHORT { self.once(object, |_| Ok(copy()?)) } else { Ok(copy()?) }
    }

    fn container(
        &mut self,
        object: &Object<'py>,
        depth: usize,
        items: impl FnOnce() -> PyResult<Vec<Object<'py>>>,
        make: impl FnOnce(Vec<Value>) -> native::Result<Value>,
    ) -> Exported {
        // A space keeps one level for the list of all matches.
        let limit = if self.purpose == Use::Call { MAX_DEPTH } else { MAX_DEPTH - 1 };
        if depth == limit {
            return Err(invalid(format!("a value may nest at most {limit} deep")).into());
        }
        let has_field_keys = self.purpose != Use::Call && object.is_instance_of::<PyDict>();
        let copy = |this: &mut Self| {
            let items = items()?;
            let values = items.iter().enumerate().map(|(index, item)| {
                // The library's maps have no containers as keys.
                match has_field_keys && index % 2 == 0 && is_container(item) {
                    true => Ok(this.export_whole(item)?),
                    false => this.export(item, depth + 1),
                }
            });
            Ok(make(values.collect::<Result<_, _>>()?)?)
        };
        // A call's arguments, which mostly hold nothing large, then need no table.
        if depth == 0 { copy(self) } else { self.once(object, copy) }
    }

    fn export(&mut self, object: &Object<'py>, depth: usize) -> Exported {
        let bytes = |bytes: &[u8]| make!(actorrt_value_create_bytes(bytes.as_ptr(), bytes.len()));
        let (object, purpose) = (&leaving::hide(object.clone())?, self.purpose);
        if let Ok(flag) = object.cast::<PyBool>() {
            Ok(make!(actorrt_value_create_bool(flag.is_true()))?)
        } else if as_plain::<PyInt>(object, purpose).is_some() {
            let too_big = |_: PyErr| {
                invalid("an integer that every language can read must fit in 64 signed bits")
            };
            let number = object.extract().map_err(too_big)?;
            Ok(make!(actorrt_value_create_int(number))?)
        } else if let Some(number) = as_plain::<PyFloat>(object, purpose) {
            Ok(make!(actorrt_value_create_double(number.value()))?)
        } else if let Some(text) = as_plain::<PyString>(object, purpose) {
            let text = text.to_str().map_err(Refusal::Limit)?;
            let copy = || make!(actorrt_value_create_string(text.as_ptr().cast(), text.len()));
            self.text(object, text.len(), copy)
        } else if let Some(data) = as_plain::<PyBytes>(object, purpose) {
            self.text(object, data.as_bytes().len(), || bytes(data.as_bytes()))
        } else if let Some(data) = as_plain::<PyByteArray>(object, purpose) {
            self.text(object, data.len(), || bytes(&data.to_vec()))
        } else if let Some(items) = as_plain::<PyList>(object, purpose) {
            self.container(object, depth, || Ok(items.iter().collect()), |items| list(&items))
        } else if let Some(items) = as_plain::<PyTuple>(object, purpose) {
            let make =
                |items: Vec<_>| if purpose == Use::Call { list(&items) } else { tuple(items) };
            self.container(object, depth, || Ok(items.iter().collect()), make)
        } else if let Some(map) = as_plain::<PyDict>(object, purpose) {
            let items = || Ok(map.copy()?.iter().flat_map(<[_; 2]>::from).collect());
            self.container(object, depth, items, |items| {
                make!(actorrt_value_create_map(items.as_ptr().cast(), items.len() / 2))
            })
        } else if object.is_none() {
            Ok(Value::default())
        } else if let Ok(opaque) = object.cast::<Opaque>() {
            Ok(opaque.get().0.clone())
        } else if object.is_exact_instance_of::<Wildcard>() {
            Err(Refusal::Other(invalid("ANY can only be a whole field of a template").into()))
        } else if let Some(handle) = handle_of(object)? {
            // Only a space needs a reference's classes.
            let is_field = purpose == Use::Field;
            Ok(if is_field { Description::default().into_value(object, &handle)? } else { handle })
        } else {
            self.export_object(object, depth)
        }
    }

    /// For what Python gets back as itself. That of a call may also be put in a space later.
    fn export_object(&mut self, object: &Object<'py>, depth: usize) -> Exported {
        // One that is met again while it is being copied holds itself, and is then only itself.
        if let Some((_, known)) = self.copies.get(&object.as_ptr().addr()) {
            let by_identity = || Description::default().into_value(object, &Value::default());
            return Ok(known.clone().map_or_else(by_identity, Ok)?);
        }
        let description = self.describe(object, true)?;
        let Some(plain) = description.plain.clone() else {
            return Ok(description.into_value(object, &Value::default())?);
        };
        self.once(object, |this| match this.export(&plain, depth) {
            Ok(readable) => Ok(description.into_value(object, &readable)?),
            Err(Refusal::Limit(_)) => Ok(this.export_whole(object)?),
            Err(other) => Err(other),
        })
    }

    /// As an object that other languages cannot read, even if it is of a type that is copied.
    fn export_whole(&self, object: &Object<'py>) -> PyResult<Value> {
        self.describe(object, false)?.into_value(object, &Value::default())
    }

    fn describe(&self, object: &Object<'py>, may_copy: bool) -> PyResult<Description<'py>> {
        if self.purpose == Use::Template {
            shim::call(helpers(object.py()).check_actual.bind(object.py()), (object, may_copy))?;
        }
        Description::of(object, may_copy).or_else(|error| {
            // A call can carry an object that cannot be compared.
            let is_harmless =
                self.purpose == Use::Call && error.is_instance_of::<PyException>(object.py());
            if is_harmless { Ok(Description::default()) } else { Err(error) }
        })
    }
}

fn is_container(object: &Object<'_>) -> bool {
    object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyDict>()
}

/// `None` unless it is a proxy or a space.
fn handle_of(object: &Object<'_>) -> PyResult<Option<Value>> {
    let handle = if let Ok(proxy) = object.cast::<Proxy>() {
        proxy.get().export(object.py())?
    } else if let Ok(space) = object.cast::<Space>() {
        space.get().0.get().cast()
    } else {
        return Ok(None);
    };
    Ok(Some(make!(actorrt_value_create_handle(handle))?))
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
    Importer::new(py).items(list)
}

pub fn import(py: Python<'_>, value: RawValue) -> PyResult<Object<'_>> {
    Importer::new(py).import(value, Place::Whole)
}

/// It makes one object of each large part, however many places hold it.
struct Importer<'py> {
    py: Python<'py>,
    /// By address, which the whole value keeps taken.
    objects: BTreeMap<usize, Object<'py>>,
}

/// Where a value lies.
#[derive(Clone, Copy)]
enum Place {
    Whole,
    /// In another, and with this many references if nothing else holds it.
    Part(usize),
}

impl<'py> Importer<'py> {
    fn new(py: Python<'py>) -> Self {
        Self { py, objects: BTreeMap::new() }
    }

    fn items(&mut self, list: RawValue) -> PyResult<Vec<Object<'py>>> {
        items(list)?.iter().map(|&item| self.import(item, Place::Part(1))).collect()
    }

    /// The object for a large `value`, which `make` makes unless there is one.
    fn once(
        &mut self,
        (value, place): (RawValue, Place),
        make: impl FnOnce(&mut Self) -> PyResult<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        let Place::Part(own) = place else { return make(self) };
        if get!(actorrt_handle_reference_count(value.cast()))? <= own {
            return make(self);
        } else if let Some(known) = self.objects.get(&value.addr()) {
            return Ok(known.clone());
        }
        make(self).inspect(|object| _ = self.objects.insert(value.addr(), object.clone()))
    }

    fn import(&mut self, value: RawValue, place: Place) -> PyResult<Object<'py>> {
        let py = self.py;
        let sized = |size| (value, if size > SHORT { place } else { Place::Whole });
        // SAFETY: the caller keeps it alive.
        let opaque = || Opaque(unsafe { Value::share(value) }).into_bound_py_any(py);
        if let Some(object) = keyed::carried_by(py, value) {
            return Ok(object);
        }
        match get!(actorrt_value_kind_of(value))? {
            sys::ACTORRT_VALUE_NIL => Ok(py.None().into_bound(py)),
            sys::ACTORRT_VALUE_OPAQUE => unwrap(py, value).map_or_else(opaque, Ok),
            sys::ACTORRT_VALUE_BOOL => get!(actorrt_value_get_bool(value))?.into_bound_py_any(py),
            sys::ACTORRT_VALUE_INT => get!(actorrt_value_get_int(value))?.into_bound_py_any(py),
            sys::ACTORRT_VALUE_DOUBLE => {
                get!(actorrt_value_get_double(value))?.into_bound_py_any(py)
            }
            sys::ACTORRT_VALUE_STRING => {
                let text = contents!(actorrt_value_get_string(value), 1)?;
                // SAFETY: only the signedness of the bytes changes.
                let text = unsafe { native::slice(text.as_ptr().cast(), text.len()) };
                self.once(sized(text.len()), |_| {
                    PyString::from_bytes(py, text).map(Bound::into_any)
                })
            }
            sys::ACTORRT_VALUE_BYTES => {
                let bytes = contents!(actorrt_value_get_bytes(value), 1)?;
                self.once(sized(bytes.len()), |_| Ok(PyBytes::new(py, bytes).into_any()))
            }
            sys::ACTORRT_VALUE_LIST if get!(actorrt_value_is_tuple(value))? => {
                self.once((value, place), |this| this.tuple(value))
            }
            sys::ACTORRT_VALUE_LIST => {
                self.once((value, place), |this| this.items(value)?.into_bound_py_any(py))
            }
            sys::ACTORRT_VALUE_MAP => self.once((value, place), |this| this.map(value)),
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

    fn tuple(&mut self, tuple: RawValue) -> PyResult<Object<'py>> {
        let py = self.py;
        let item =
            |index| self.import(make!(actorrt_value_item(tuple, index))?.get(), Place::Part(2));
        let items = (0..get!(actorrt_value_count(tuple))?).map(item);
        PyTuple::new(py, items.collect::<PyResult<Vec<_>>>()?).map(Bound::into_any)
    }

    fn map(&mut self, value: RawValue) -> PyResult<Object<'py>> {
        let (entries, map) = (contents!(actorrt_value_get_map(value), 2)?, PyDict::new(self.py));
        for entry in entries.chunks_exact(2) {
            map.set_item(
                self.import(entry[0], Place::Part(1))?,
                self.import(entry[1], Place::Part(1))?,
            )?;
        }
        if map.len() * 2 != entries.len() {
            return Err(invalid("a map has keys that are equal in Python, as 1 and 1.0").into());
        }
        Ok(map.into_any())
    }
}
