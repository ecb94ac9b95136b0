//! From objects to values. What every language can read is copied, and the rest is keyed.

use std::collections::BTreeMap;

use pyo3::PyTypeInfo;

use super::keyed::{Description, is_container};
use super::types::{Opaque, SHORT, Space, Wildcard};
use crate::actor::marshal::marshal;
use crate::actor::proxy::Proxy;
use crate::capi::Field;
use crate::runtime::prelude::*;

/// The library's own limit.
const MAX_DEPTH: usize = 64;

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
        let is_limit = failure.status == capi::INVALID_ARGUMENT;
        if is_limit { Self::Limit(failure.into()) } else { Self::Other(failure.into()) }
    }
}

impl From<Refusal> for PyErr {
    fn from((Refusal::Limit(error) | Refusal::Other(error)): Refusal) -> Self {
        error
    }
}

pub fn export(object: &Object<'_>) -> PyResult<Value> {
    Ok(Exporter { purpose: Use::Call, space: None, copies: BTreeMap::new() }.export(object, 0)?)
}

/// It copies each large part once, however many places hold it, and the copies share it too.
pub struct Exporter<'py> {
    purpose: Use,
    space: Option<Object<'py>>,
    /// By the object's address. A list that is still being copied has no value.
    copies: BTreeMap<usize, (Object<'py>, Option<Value>)>,
}

fn as_plain<'a, 'py, T: PyTypeInfo>(
    object: &'a Object<'py>,
    purpose: Use,
) -> Option<&'a Bound<'py, T>> {
    if purpose == Use::Call { object.cast().ok() } else { object.cast_exact().ok() }
}

impl<'py> Exporter<'py> {
    /// For the fields of one tuple, or of one template of `space`.
    pub fn for_fields(space: Option<Object<'py>>) -> Self {
        let purpose = if space.is_some() { Use::Template } else { Use::Field };
        Self { purpose, space, copies: BTreeMap::new() }
    }

    pub fn export_field(&mut self, object: &Object<'py>) -> PyResult<Value> {
        Ok(self.export(object, 1)?)
    }

    /// The copy of a large `object`, which `copy` makes unless there is one.
    fn once(&mut self, object: &Object<'py>, copy: impl FnOnce(&mut Self) -> Exported) -> Exported {
        let address = object.as_ptr().addr();
        if let Some((_, known)) = self.copies.get(&address) {
            let endless = || {
                Failure::invalid(format!(
                    "a value that holds itself would nest over {MAX_DEPTH} deep"
                ))
            };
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
        copy: impl FnOnce() -> capi::Result<Value>,
    ) -> Exported {
        if size > SHORT { self.once(object, |_| Ok(copy()?)) } else { Ok(copy()?) }
    }

    fn container(
        &mut self,
        object: &Object<'py>,
        depth: usize,
        items: impl FnOnce() -> PyResult<Vec<Object<'py>>>,
        make: impl FnOnce(Vec<Value>) -> capi::Result<Value>,
    ) -> Exported {
        // A space keeps one level for the list of all matches.
        let limit = if self.purpose == Use::Call { MAX_DEPTH } else { MAX_DEPTH - 1 };
        if depth == limit {
            return Err(Failure::invalid(format!("a value may nest at most {limit} deep")).into());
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
        let (object, purpose) = (&marshal(object.clone())?, self.purpose);
        if let Ok(flag) = object.cast::<PyBool>() {
            Ok(Value::from_bool(flag.is_true())?)
        } else if as_plain::<PyInt>(object, purpose).is_some() {
            let too_big = |_: PyErr| {
                Failure::invalid(
                    "an integer that every language can read must fit in 64 signed bits",
                )
            };
            Ok(Value::from_int(object.extract().map_err(too_big)?)?)
        } else if let Some(number) = as_plain::<PyFloat>(object, purpose) {
            Ok(Value::from_double(number.value())?)
        } else if let Some(text) = as_plain::<PyString>(object, purpose) {
            let text = text.to_str().map_err(Refusal::Limit)?;
            self.text(object, text.len(), || Value::from_utf8(text.as_bytes()))
        } else if let Some(data) = as_plain::<PyBytes>(object, purpose) {
            self.text(object, data.as_bytes().len(), || Value::from_bytes(data.as_bytes()))
        } else if let Some(data) = as_plain::<PyByteArray>(object, purpose) {
            self.text(object, data.len(), || Value::from_bytes(&data.to_vec()))
        } else if let Some(items) = as_plain::<PyList>(object, purpose) {
            self.container(object, depth, || Ok(items.iter().collect()), list)
        } else if let Some(items) = as_plain::<PyTuple>(object, purpose) {
            let make = if purpose == Use::Call { list } else { tuple };
            self.container(object, depth, || Ok(items.iter().collect()), make)
        } else if let Some(map) = as_plain::<PyDict>(object, purpose) {
            let items = || Ok(map.copy()?.iter().flat_map(<[_; 2]>::from).collect());
            self.container(object, depth, items, |items| Value::from_map(&items))
        } else if object.is_none() {
            Ok(Value::default())
        } else if let Ok(opaque) = object.cast::<Opaque>() {
            Ok(opaque.get().0.clone())
        } else if object.is_exact_instance_of::<Wildcard>() {
            Err(Refusal::Other(
                Failure::invalid("ANY can only be a whole field of a template").into(),
            ))
        } else if let Some(handle) = handle_of(object)? {
            // Only a space needs a reference's classes.
            let is_field = purpose == Use::Field;
            Ok(if is_field { Description::default().into_value(object, &handle)? } else { handle })
        } else {
            self.export_object(object, depth)
        }
    }

    /// For an object that Python gets back as itself. Even a call's may be put in a space later.
    fn export_object(&mut self, object: &Object<'py>, depth: usize) -> Exported {
        // One that is met again while it is being copied holds itself, and matches by identity.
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
        if let Some(space) = &self.space {
            shim::call_method(space, intern!(space.py(), "_check_actual"), (object, may_copy))?;
        }
        Description::of(object, may_copy).or_else(|error| {
            // A call can carry an object that cannot be compared.
            let is_harmless =
                self.purpose == Use::Call && error.is_instance_of::<PyException>(object.py());
            if is_harmless { Ok(Description::default()) } else { Err(error) }
        })
    }
}

/// `None` unless it is a proxy or a space.
fn handle_of(object: &Object<'_>) -> PyResult<Option<Value>> {
    let handle = if let Ok(proxy) = object.cast::<Proxy>() {
        proxy.get().export(object.py())?
    } else if let Ok(space) = object.cast::<Space>() {
        space.get().0.cast()
    } else {
        return Ok(None);
    };
    Ok(Some(Value::from_handle(handle)?))
}

fn list(items: Vec<Value>) -> capi::Result<Value> {
    Value::from_list(&items)
}

fn tuple(items: Vec<Value>) -> capi::Result<Value> {
    Value::from_tuple(&items.into_iter().map(Field::value).collect::<Vec<_>>())
}
