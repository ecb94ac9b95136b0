//! From values to objects.

use std::collections::BTreeMap;

use super::keyed;
use super::types::{Opaque, SHORT, Space};
use crate::actor::proxy::Proxy;
use crate::capi::kind;
use crate::runtime::prelude::*;

pub fn import<'py>(py: Python<'py>, value: &Value) -> Returned<'py> {
    Importer { py, objects: BTreeMap::new() }.import(value, UNSHARED)
}

pub fn import_items<'py>(py: Python<'py>, list: &Value) -> PyResult<Vec<Object<'py>>> {
    Importer { py, objects: BTreeMap::new() }.items(list)
}

/// It makes one object of each large part, however many places hold it.
struct Importer<'py> {
    py: Python<'py>,
    /// By the address of the part, which the whole value keeps alive.
    objects: BTreeMap<usize, Object<'py>>,
}

/// How many references a part has if it appears only once. `None` for what is not worth sharing.
type Expected = Option<usize>;
const UNSHARED: Expected = None;

impl<'py> Importer<'py> {
    fn items(&mut self, list: &Value) -> PyResult<Vec<Object<'py>>> {
        list.as_list()?.iter().map(|item| self.import(item, Some(1))).collect()
    }

    /// The object for a large `value`, which `make` makes unless there is one.
    fn once(
        &mut self,
        value: &Value,
        expected: Expected,
        make: impl FnOnce(&mut Self) -> Returned<'py>,
    ) -> Returned<'py> {
        let Some(expected) = expected else { return make(self) };
        if value.reference_count()? <= expected {
            return make(self);
        } else if let Some(known) = self.objects.get(&value.address()) {
            return Ok(known.clone());
        }
        make(self).inspect(|object| _ = self.objects.insert(value.address(), object.clone()))
    }

    fn import(&mut self, value: &Value, expected: Expected) -> Returned<'py> {
        let py = self.py;
        let if_long = |text: &[u8]| expected.filter(|_| text.len() > SHORT);
        let opaque = || Opaque(value.clone()).into_bound_py_any(py);
        if let Some(object) = keyed::object_of(py, value) {
            return Ok(object);
        }
        match value.kind()? {
            kind::NIL => Ok(py.None().into_bound(py)),
            kind::OPAQUE => held::unwrap(py, value).map_or_else(opaque, Ok),
            kind::BOOL => value.to_bool()?.into_bound_py_any(py),
            kind::INT => value.to_int()?.into_bound_py_any(py),
            kind::DOUBLE => value.to_double()?.into_bound_py_any(py),
            kind::STRING => {
                let text = value.as_utf8()?;
                self.once(value, if_long(text), |_| Ok(PyString::from_bytes(py, text)?.into_any()))
            }
            kind::BYTES => {
                let bytes = value.as_bytes()?;
                self.once(value, if_long(bytes), |_| Ok(PyBytes::new(py, bytes).into_any()))
            }
            kind::LIST if value.is_tuple()? => self.once(value, expected, |it| it.tuple(value)),
            kind::LIST => self.once(value, expected, |it| it.items(value)?.into_bound_py_any(py)),
            kind::MAP => self.once(value, expected, |it| it.map(value)),
            _ => match value.as_reference() {
                Ok(target) => Ok(Proxy::of(py, target.clone())?.into_any()),
                Err(_) => Space::of(py, value.as_handle()?.cast().clone()).unwrap_or_else(opaque),
            },
        }
    }

    fn tuple(&mut self, tuple: &Value) -> Returned<'py> {
        let items = (0..tuple.count()?).map(|index| self.import(&tuple.item(index)?, Some(2)));
        let items = items.collect::<PyResult<Vec<_>>>()?;
        PyTuple::new(self.py, items).map(Bound::into_any)
    }

    fn map(&mut self, value: &Value) -> Returned<'py> {
        let (entries, map) = (value.as_map()?, PyDict::new(self.py));
        for entry in entries.chunks_exact(2) {
            map.set_item(self.import(&entry[0], Some(1))?, self.import(&entry[1], Some(1))?)?;
        }
        if map.len() * 2 != entries.len() {
            Err(Failure::invalid("a map has keys that are equal in Python, as 1 and 1.0"))?;
        }
        Ok(map.into_any())
    }
}
