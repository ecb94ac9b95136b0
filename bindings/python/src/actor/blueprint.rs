//! What actors of one class, and of one set of options, have in common.

use std::ffi::CString;

use crate::capi::ActorOptions;
use crate::runtime::prelude::*;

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
    /// What the class's `__getattr__` gives for the name.
    Dynamic,
}

/// Something that a message can run.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Member {
    pub kind: Kind,
    #[pyo3(get)]
    pub name: Py<PyString>,
    pub c_name: CString,
    /// As the class has it. `None` if the class is not known.
    #[pyo3(get)]
    pub definition: Py<PyAny>,
    /// An `async` method has this. It returns the class in which to wrap the call's future for the
    /// current caller, or `None` if that caller is to wait.
    pub deferral: Option<Py<PyAny>>,
}

impl Member {
    pub fn of(kind: Kind, name: &Str<'_>, definition: Py<PyAny>) -> PyResult<Self> {
        let (c_name, name) = (name.extract()?, name.clone().unbind());
        Ok(Self { kind, name, c_name, definition, deferral: None })
    }

    /// `__doc__`, `__signature__` or the like, as the bound method would have it.
    pub fn describe<'py>(this: &Bound<'py, Self>, attribute: &Str<'py>) -> Returned<'py> {
        let (py, member) = (this.py(), this.get());
        let mut function = member.definition.bind(py).clone();
        let is_a = |module, class| {
            stdlib::builtin(py, "isinstance", (&function, stdlib::import(py, module, class)?))?
                .extract::<bool>()
        };
        let is_tool = |class| is_a("functools", class);
        if function.is_none() && attribute == "__qualname__" {
            return Ok(member.name.bind(py).clone().into_any());
        } else if function.is_none() {
            function = stdlib::unknown_method(py).clone();
        } else if is_a("builtins", "property")? {
            function = shim::getattr(&function, intern!(py, "fget"))?;
        } else if is_tool("cached_property")? || is_tool("singledispatchmethod")? {
            function = shim::getattr(&function, intern!(py, "func"))?;
        }
        if member.kind != Kind::Function && slots::is_descriptor(&function) {
            function =
                shim::call_method(&function, intern!(py, "__get__"), (this, this.get_type()))?;
        }
        if attribute == "__signature__" {
            return shim::call(&stdlib::import(py, "inspect", "signature")?, (function,));
        }
        shim::getattr(&function, attribute)
    }
}

#[pymethods]
impl Member {
    #[new]
    fn new(
        name: &Str<'_>,
        definition: Py<PyAny>,
        kind: &str,
        deferral: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let kind = match kind {
            "property" => Kind::Property,
            "function" => Kind::Function,
            "unbound" => Kind::Unbound,
            "dynamic" => Kind::Dynamic,
            _ => Kind::Method,
        };
        Ok(Self { deferral, ..Self::of(kind, name, definition)? })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.definition)?;
        visit.call(&self.deferral)
    }
}

/// An actor class as the package has analysed it, from the attributes of a `_ClassInfo`.
#[pyclass(frozen, module = "actorrt._native")]
#[derive(FromPyObject)]
pub struct ActorClass {
    pub cls: Py<PyType>,
    pub proxy_class: Py<PyType>,
    pub members: Py<PyDict>,
    pub private_members: Py<PyDict>,
    pub has_after_event: bool,
    pub has_on_stop: bool,
    pub after_event: Py<PyAny>,
    pub on_stop: Py<PyAny>,
    pub on_failure: Py<PyAny>,
    pub continue_call: Py<PyAny>,
    pub is_refusal: Py<PyAny>,
    pub missing_member: Py<PyAny>,
    pub marshal_lazy: Py<PyAny>,
    pub route_call: Py<PyAny>,
    /// `look_up(proxy, name)`, if the class has a `__getattr__`.
    pub look_up: Option<Py<PyAny>>,
}

impl ActorClass {
    /// A public one, or one that only `__getattr__` may know.
    #[inline]
    pub fn member<'py>(&self, name: &Str<'py>) -> PyResult<Option<Bound<'py, Member>>> {
        match find(&self.members, name)? {
            None if self.look_up.is_some() => self.dynamic_member(name),
            found => Ok(found),
        }
    }

    #[cold]
    fn dynamic_member<'py>(&self, name: &Str<'py>) -> PyResult<Option<Bound<'py, Member>>> {
        let py = name.py();
        let is_declared = || stdlib::builtin(py, "hasattr", (&self.cls, name))?.is_truthy();
        if name.to_str()?.starts_with('_') || is_declared()? {
            return Ok(None);
        }
        Bound::new(py, Member::of(Kind::Dynamic, name, py.None())?).map(Some)
    }
}

pub fn find<'py>(members: &Py<PyDict>, name: &Str<'py>) -> PyResult<Option<Bound<'py, Member>>> {
    Ok(members.bind(name.py()).get_item(name)?.map(Bound::cast_into).transpose()?)
}

#[pymethods]
impl ActorClass {
    #[new]
    fn new(info: Self) -> Self {
        info
    }

    /// The functions are left out, since they are the package's own and lead to no actor.
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        [&self.cls, &self.proxy_class].into_iter().try_for_each(|it| visit.call(it))?;
        [&self.members, &self.private_members].into_iter().try_for_each(|it| visit.call(it))
    }
}

#[pyclass(frozen, module = "actorrt._native")]
pub struct Blueprint {
    pub class: Py<ActorClass>,
    pub name: CString,
    pub options: ActorOptions,
}

#[pymethods]
impl Blueprint {
    /// The last option, `dedicated`, is for the package to act on.
    #[new]
    fn new(
        of: Bound<'_, ActorClass>,
        name: CString,
        options: (usize, u32, bool, bool, Time, bool),
    ) -> PyResult<Self> {
        let (capacity, overflow, reentrant, stops_on_error, stop_timeout, _) = options;
        let class_id = capi::metrics_class(of.get().cls.bind(of.py()).name()?.extract()?)?;
        let ActorClass { has_after_event, has_on_stop, .. } = *of.get();
        let options = ActorOptions {
            capacity,
            overflow,
            class_id,
            reentrant,
            stops_on_error,
            stop_timeout,
            has_after_event,
            has_on_stop,
        };
        Ok(Self { class: of.unbind(), name, options })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.class)
    }
}
