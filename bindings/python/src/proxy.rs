//! What a program holds in place of an actor.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use pyo3::exceptions::{PyAttributeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};

use crate::blueprint::{Blueprint, Kind, Member};
use crate::helpers::helpers;
use crate::method::{Method, Mode, Sender};
use crate::native::{self, Handle, get, make};
use crate::resident::Resident;
use crate::shim::{self, Object};
use crate::{leaving, sys, value};

/// How calls reach the target.
pub enum Route {
    /// It is a Python actor.
    Direct(Py<Resident>),
    /// It stands for Python actors. With no blueprint, they are of several classes.
    Indirect(Option<Py<Blueprint>>),
    /// Arguments are copied to values.
    Foreign,
}

/// A reference to an actor of any language, or to something that stands for actors.
///
/// `proxy.method(...)` waits for the result, `proxy.tell.method(...)` does not wait, and
/// `proxy.ask.method(...)` gives a `Future`.
#[pyclass(frozen, subclass, weakref, module = "actorrt")]
pub struct Proxy {
    handle: Handle,
    pub route: Route,
    /// Tells a resident that its proxy lives, when the collector has cleared the weak reference.
    _life: Option<Arc<()>>,
}

/// A proxy on its way to `__new__` of a subclass.
#[pyclass(frozen, module = "actorrt._native")]
struct Unborn(Mutex<Option<Proxy>>);

thread_local! {
    static MISSED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// PyO3 drops an `AttributeError` of `__getattribute__`, and calls `__getattr__` for another. This
/// keeps the first, which has a hint, or is a property's own, for `take_back`.
pub fn set_aside(py: Python<'_>, error: PyErr) -> PyErr {
    if error.is_instance_of::<PyAttributeError>(py) {
        MISSED.set(Some(error.clone_ref(py)));
    }
    error
}

pub fn take_back(name: &Bound<'_, PyString>) -> PyErr {
    MISSED.take().unwrap_or_else(|| PyAttributeError::new_err(name.clone().unbind()))
}

/// The actors behind any reference.
fn actors_of(target: *mut c_void) -> native::Result<Vec<Handle>> {
    let list = make!(actorrt_ref_actors(target))?;
    // SAFETY: the list keeps each alive.
    let share = |&item| get!(actorrt_value_get_ref(item)).map(|it| unsafe { Handle::share(it) });
    value::items(list.get())?.iter().map(share).collect()
}

impl Proxy {
    pub fn direct(handle: Handle, resident: &Bound<'_, Resident>, life: Arc<()>) -> Self {
        Self { handle, route: Route::Direct(resident.clone().unbind()), _life: Some(life) }
    }

    pub fn of(py: Python<'_>, handle: Handle) -> PyResult<Bound<'_, Self>> {
        match Resident::of(py, handle.get()) {
            Some(resident) => Resident::proxy(&resident),
            None => Self::indirect(py, handle)?.into_object(py),
        }
    }

    /// As an instance of the class that its blueprint asks for.
    pub fn into_object(self, py: Python<'_>) -> PyResult<Bound<'_, Self>> {
        let class = self.blueprint().map(|it| it.options.proxy_class.bind(py).clone());
        match class.filter(|class| !class.is(py.get_type::<Self>())) {
            Some(class) => Ok(class.call1((Unborn(Mutex::new(Some(self))),))?.cast_into()?),
            None => Bound::new(py, self),
        }
    }

    fn indirect(py: Python<'_>, handle: Handle) -> PyResult<Self> {
        let actors = actors_of(handle.get())?;
        let residents: Option<Vec<_>> =
            actors.iter().map(|it| Resident::of(py, it.get())).collect();
        let route = match residents.as_deref() {
            Some([first, others @ ..]) => {
                let blueprint = &first.get().blueprint;
                let is_alike = |it: &Bound<'_, Resident>| {
                    it.get().blueprint.get().class.is(&blueprint.get().class)
                };
                Route::Indirect(others.iter().all(is_alike).then(|| blueprint.clone_ref(py)))
            }
            _ => Route::Foreign,
        };
        Ok(Self { handle, route, _life: None })
    }

    pub fn handle(&self) -> *mut c_void {
        self.handle.get()
    }

    /// The handle, for whoever may call it by name.
    pub fn export(&self, py: Python<'_>) -> PyResult<*mut c_void> {
        if let Route::Direct(resident) = &self.route {
            resident.get().expose(py, self.handle())?;
        }
        Ok(self.handle())
    }

    pub fn actors(&self) -> native::Result<Vec<Handle>> {
        actors_of(self.handle())
    }

    pub fn resident<'py>(&self, py: Python<'py>) -> Option<&Bound<'py, Resident>> {
        if let Route::Direct(resident) = &self.route { Some(resident.bind(py)) } else { None }
    }

    pub fn blueprint(&self) -> Option<&Blueprint> {
        match &self.route {
            Route::Direct(resident) => Some(resident.get().blueprint.get()),
            Route::Indirect(blueprint) => blueprint.as_ref().map(Py::get),
            Route::Foreign => None,
        }
    }

    /// Where the class is not known, any public name may be a method.
    pub fn member<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, Member>>> {
        let py = name.py();
        match self.blueprint() {
            Some(blueprint) => blueprint.member(name),
            None if matches!(name.to_str()?, "tell" | "ask") => Ok(None),
            None if name.to_str()?.starts_with('_') => Ok(None),
            None => {
                let member = Member::of(Kind::Method, name.clone(), py.None().into_bound(py))?;
                Bound::new(py, Member { deferral: self.deferral_of(name), ..member }).map(Some)
            }
        }
    }

    /// For actors of several classes, of which the first is taken to speak for all.
    fn deferral_of(&self, name: &Bound<'_, PyString>) -> Option<Py<PyAny>> {
        let actors = matches!(self.route, Route::Indirect(_)).then(|| self.actors().ok())??;
        let resident = Resident::of(name.py(), actors.first()?.get())?;
        let member = resident.get().blueprint.get().member(name).ok()??;
        member.get().deferral.as_ref().map(|it| it.clone_ref(name.py()))
    }

    pub fn missing(&self, name: &Bound<'_, PyString>) -> PyErr {
        let py = name.py();
        let known = self.blueprint().map(|it| (&it.class, &it.members));
        let error = shim::call(helpers(py).missing_member.bind(py), (name, known));
        error.map_or_else(|error| error, PyErr::from_value)
    }

    fn attribute<'py>(
        this: &Bound<'py, Self>,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Object<'py>> {
        let (py, proxy) = (this.py(), this.get());
        let text = name.to_str()?;
        if let "tell" | "ask" = text {
            let mode = if text == "tell" { Mode::TELL } else { Mode::Ask };
            return Sender::new(this, mode, false).into_bound_py_any(py);
        } else if let Some(member) = proxy.member(name)? {
            let is_property = member.get().kind == Kind::Property;
            let method = Method::new(this.clone(), member, Mode::Wait);
            return match is_property {
                true => method.__call__(&PyTuple::empty(py), None),
                false => method.into_bound_py_any(py),
            };
        }
        let class = proxy.blueprint().filter(|it| this.get_type().is(&it.options.proxy_class));
        match (text, class.map(|blueprint| blueprint.class.bind(py))) {
            // So that `isinstance(Counter(), Counter)` holds.
            ("__class__", Some(class)) => Ok(class.clone().into_any()),
            ("__doc__", Some(class)) => class.getattr(name),
            _ if text.starts_with("__") => shim::plain_getattr(this, name),
            _ => Err(proxy.missing(name)),
        }
    }

    /// The exception that crashed its actor, whose traceback may lead here, if only that holds it.
    fn own_reason(&self) -> Option<ManuallyDrop<Py<PyAny>>> {
        let value = get!(actorrt_actor_own_reason(self.handle().cast())).ok()?;
        let is_unique = !value.is_null() && get!(actorrt_handle_is_unique(value.cast())).ok()?;
        let object =
            is_unique.then(|| get!(actorrt_value_get_opaque(value, value::OBJECT.as_ptr())));
        let object = NonNull::new(object?.ok()?)?;
        // SAFETY: the value holds a reference, which this borrows. A visit has no token to make one.
        Some(ManuallyDrop::new(unsafe { mem::transmute::<NonNull<c_void>, Py<PyAny>>(object) }))
    }

    pub fn member_names<'py>(&self, py: Python<'py>) -> Vec<Object<'py>> {
        self.blueprint().into_iter().flat_map(|it| it.members.bind(py).keys()).collect()
    }
}

#[pymethods]
impl Proxy {
    /// For subclasses.
    #[new]
    fn new(other: &Object<'_>) -> PyResult<Self> {
        match other.cast::<Unborn>().ok().and_then(|it| it.get().0.lock().ok()?.take()) {
            Some(proxy) => Ok(proxy),
            None => Self::indirect(other.py(), other.cast::<Self>()?.get().handle.clone()),
        }
    }

    fn __getattribute__<'py>(
        this: &Bound<'py, Self>,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Object<'py>> {
        Self::attribute(this, name).map_err(|error| set_aside(this.py(), error))
    }

    fn __getattr__(&self, name: &Bound<'_, PyString>) -> PyResult<()> {
        Err(take_back(name))
    }

    fn __setattr__(&self, name: &str, _value: Object<'_>) -> PyResult<()> {
        let message = format!("cannot set {name:?}: only an actor's own methods change its state");
        Err(PyAttributeError::new_err(message))
    }

    /// `mock.patch.object` ends with this, which hides the error of the above.
    fn __delattr__(&self, name: &str) -> PyResult<()> {
        let message =
            format!("cannot set or delete {name:?} of a proxy: to mock it, patch the class");
        Err(PyAttributeError::new_err(message))
    }

    fn __dir__<'py>(&self, py: Python<'py>) -> Vec<Object<'py>> {
        let own = ["tell", "ask"].map(|name| PyString::new(py, name).into_any());
        self.member_names(py).into_iter().chain(own).collect()
    }

    /// It also equals its actor's `self`.
    fn __eq__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        let py = other.py();
        if let Ok(other) = other.cast::<Self>() {
            (self.handle() == other.get().handle()).into_bound_py_any(py)
        } else if Resident::is_instance(other) {
            let both = self.resident(py).zip(Resident::of_instance(other).ok());
            both.is_some_and(|(ours, theirs)| ours.is(theirs)).into_bound_py_any(py)
        } else {
            Ok(py.NotImplemented().into_bound(py))
        }
    }

    fn __hash__(&self, py: Python<'_>) -> isize {
        // Handles are aligned to a cache line.
        self.resident(py).map_or((self.handle().addr() >> 6).cast_signed(), |it| it.get().hash)
    }

    pub fn __repr__(&self) -> String {
        let address = self.handle();
        match (get!(actorrt_actor_name(address.cast())), self.blueprint()) {
            // SAFETY: the name lives as long as the actor.
            (Ok(name), _) => format!("<actor {:?} at {address:p}>", unsafe { native::text(name) }),
            (Err(failure), _) if failure.status == sys::ACTORRT_INHERITED => {
                format!("<actor of the parent process at {address:p}>")
            }
            (_, Some(blueprint)) => format!("<reference to {:?} at {address:p}>", blueprint.name),
            (_, None) => format!("<reference to actors at {address:p}>"),
        }
    }

    fn __reduce_ex__(&self, _protocol: Object<'_>) -> PyResult<()> {
        Err(PyTypeError::new_err("an actor lives in one process, so its proxy cannot be pickled"))
    }

    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __deepcopy__(this: Py<Self>, _memo: Object<'_>) -> Py<Self> {
        this
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        match &self.route {
            Route::Direct(resident) => {
                visit.call(resident)?;
                // If nothing else holds the actor, its reference to the resident is as good as ours.
                if !self.handle.is_unique() {
                    return Ok(());
                }
                visit.call(resident)?;
                let reason = resident.get().has_stopped().then(|| self.own_reason()).flatten();
                visit.call(reason.as_deref())
            }
            Route::Indirect(blueprint) => visit.call(blueprint),
            Route::Foreign => Ok(()),
        }
    }
}

/// An argument that is a proxy, or an actor's `self`.
pub struct Target<'py>(pub Bound<'py, Proxy>);

impl<'py> FromPyObject<'_, 'py> for Target<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let wrong =
            |_| PyTypeError::new_err(format!("expected an actor, not {}", object.get_type()));
        leaving::hide_instance(object.to_owned())?.cast_into().map(Self).map_err(wrong)
    }
}

impl std::ops::Deref for Target<'_> {
    type Target = Proxy;

    fn deref(&self) -> &Proxy {
        self.0.get()
    }
}
