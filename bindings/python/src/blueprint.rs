//! What actors of one class and one set of options have in common.

use std::ffi::CString;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyType};
use pyo3::{PyTraverseError, PyVisit};

use crate::shim::Object;
use crate::time::Time;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Looked up on the instance by its name, and called.
    Method,
    /// Only looked up.
    Property,
    /// Its `definition` is called, whatever the instance has.
    Function,
    /// The same, with the instance as its first argument.
    Unbound,
}

/// Something that a message can run.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Member {
    pub kind: Kind,
    #[pyo3(get)]
    pub name: Py<PyString>,
    pub c_name: CString,
    /// As the class has it. `None` for another language's.
    #[pyo3(get)]
    pub definition: Py<PyAny>,
    /// For one whose caller may not want to wait. Called with nothing, it gives what to make of the
    /// call's future, or `None` to wait after all.
    pub deferral: Option<Py<PyAny>>,
}

impl Member {
    pub fn of(kind: Kind, name: Bound<'_, PyString>, definition: Object<'_>) -> PyResult<Self> {
        let c_name = name.extract()?;
        Ok(Self {
            kind,
            name: name.unbind(),
            c_name,
            definition: definition.unbind(),
            deferral: None,
        })
    }
}

#[pymethods]
impl Member {
    #[new]
    fn new(
        name: Bound<'_, PyString>,
        definition: Object<'_>,
        kind: &str,
        deferral: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let kind = match kind {
            "property" => Kind::Property,
            "function" => Kind::Function,
            "unbound" => Kind::Unbound,
            _ => Kind::Method,
        };
        Ok(Self { deferral, ..Self::of(kind, name, definition)? })
    }

    #[getter]
    fn is_bound(&self) -> bool {
        self.kind != Kind::Function
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.definition)?;
        visit.call(&self.deferral)
    }
}

#[derive(FromPyObject)]
pub struct Options {
    pub capacity: usize,
    pub reentrant: bool,
    pub stops_on_error: bool,
    pub stop_timeout: Time,
    pub has_after_event: bool,
    pub has_on_stop: bool,
    /// `Proxy`, or a subclass that has the special methods of the actors' class.
    pub proxy_class: Py<PyType>,
}

#[pyclass(frozen, module = "actorrt._native")]
pub struct Blueprint {
    pub class: Py<PyType>,
    /// What the proxy offers, by name.
    pub members: Py<PyDict>,
    /// What `self.tell` and `self.ask` offer besides.
    pub private_members: Py<PyDict>,
    pub name: CString,
    pub options: Options,
}

impl Blueprint {
    pub fn member<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, Member>>> {
        find(&self.members, name)
    }

    pub fn private_member<'py>(
        &self,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Option<Bound<'py, Member>>> {
        find(&self.private_members, name)
    }
}

fn find<'py>(
    members: &Py<PyDict>,
    name: &Bound<'py, PyString>,
) -> PyResult<Option<Bound<'py, Member>>> {
    Ok(members.bind(name.py()).get_item(name)?.map(Bound::cast_into).transpose()?)
}

#[pymethods]
impl Blueprint {
    #[new]
    fn new(
        actor_class: Py<PyType>,
        all_members: (Py<PyDict>, Py<PyDict>),
        name: CString,
        options: Options,
    ) -> Self {
        let (class, (members, private_members)) = (actor_class, all_members);
        Self { class, members, private_members, name, options }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.class)?;
        visit.call(&self.options.proxy_class)?;
        visit.call(&self.members)?;
        visit.call(&self.private_members)
    }
}
