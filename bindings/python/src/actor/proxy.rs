//! What a program holds in place of an actor. Its Python methods are in `api/proxy.rs`.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};
use std::{fmt, mem};

use super::blueprint::{self, ActorClass, Blueprint, Kind, Member};
use super::cell::{self, ActorCell, CellRef};
use super::linger;
use crate::capi::{Actor, ActorOf, Once, Reference};
use crate::runtime::prelude::*;

/// How calls reach the target.
pub enum Route {
    /// It is a Python actor. The cell watches `_life`.
    Direct { actor: ActorOf<CellRef>, cell: Py<ActorCell>, _life: Arc<()> },
    /// It is a router or a supervised reference. With no blueprint, its Python actors are of
    /// several classes.
    Indirect { handle: Reference, blueprint: Option<Py<Blueprint>>, is_keyed: bool },
    /// Arguments are copied to values.
    Foreign(Reference),
}

/// A reference to an actor of any language, or to something that stands for actors.
///
/// `proxy.method(...)` waits for the result, `proxy.tell.method(...)` does not wait, and
/// `proxy.ask.method(...)` gives a `Future`.
#[pyclass(frozen, subclass, weakref, module = "actorrt")]
pub struct Proxy {
    pub route: Route,
    /// What a test has put in place of its methods, by their names.
    pub mocks: OnceLock<Py<PyDict>>,
}

impl From<Route> for Proxy {
    fn from(route: Route) -> Self {
        Self { route, mocks: OnceLock::new() }
    }
}

/// The argument of `__new__` of a subclass.
#[pyclass(frozen, module = "actorrt._native")]
pub struct ProxyInit(pub Once<Proxy>);

impl Proxy {
    pub fn of(py: Python<'_>, handle: Reference) -> PyResult<Bound<'_, Self>> {
        match ActorCell::of(py, handle.as_actor()) {
            Some(cell) => Self::of_cell(&cell).and_then(|it| Self::let_linger(&it).map(|()| it)),
            None => Self::indirect(py, handle)?.into_object(py),
        }
    }

    pub fn of_cell<'py>(cell: &Bound<'py, ActorCell>) -> PyResult<Bound<'py, Self>> {
        let weak = cell.get().state().proxy.as_ref().map(|weak| weak.bind(cell.py()).clone());
        match weak.and_then(|weak| weak.upgrade()) {
            Some(proxy) => Ok(proxy.cast_into()?),
            None => {
                let actor = cell.get().actor()?;
                let is_held = actor.reference_count()? > 1;
                let proxy = Self::direct(cell, actor)?;
                is_held.then(|| Self::let_linger(&proxy)).transpose().map(|_| proxy)
            }
        }
    }

    /// For when something other than a proxy may hold its actor. See [`linger`].
    pub fn let_linger(this: &Bound<'_, Self>) -> PyResult<()> {
        match this.get().cell().is_some() && this.is_exact_instance_of::<Self>() {
            true => linger::enable(this),
            false => Ok(()),
        }
    }

    /// Like `export`, for whoever is going to keep the handle.
    pub fn share<'a>(this: &'a Bound<'_, Self>) -> PyResult<&'a Reference> {
        Self::let_linger(this)?;
        this.get().export(this.py())
    }

    pub fn direct<'py>(
        cell: &Bound<'py, ActorCell>,
        actor: ActorOf<CellRef>,
    ) -> PyResult<Bound<'py, Self>> {
        let (py, _life) = (cell.py(), Arc::new(()));
        let life = Arc::downgrade(&_life);
        let proxy = Self::from(Route::Direct { actor, cell: cell.clone().unbind(), _life })
            .into_object(py)?;
        // From 3.15 the collector clears it before the finalizers only if it has a callback, and
        // `is_resurrected` needs that. Any callable will do.
        let weak = PyWeakrefReference::new_with(&proxy, py.get_type::<PyBool>())?.unbind();
        let mut state = cell.get().state();
        let replaced = (state.proxy.replace(weak), mem::replace(&mut state.proxy_life, life));
        drop((state, replaced));
        Ok(proxy)
    }

    pub fn indirect(py: Python<'_>, handle: Reference) -> PyResult<Self> {
        let actors = handle.actors()?;
        let cells: Option<Vec<_>> = actors.iter().map(|it| ActorCell::of(py, it)).collect();
        let Some([first, others @ ..]) = cells.as_deref() else {
            return Ok(Self::from(Route::Foreign(handle)));
        };
        let is_alike = others.iter().all(|it| it.get().class().cls.is(&first.get().class().cls));
        let blueprint = is_alike.then(|| first.get().blueprint.clone_ref(py));
        Ok(Self::from(Route::Indirect { is_keyed: handle.is_keyed()?, handle, blueprint }))
    }

    /// As an instance of the proxy class of its actors.
    fn into_object(self, py: Python<'_>) -> PyResult<Bound<'_, Self>> {
        let class = self.class().map(|it| it.proxy_class.bind(py).clone());
        match class.filter(|class| !class.is(py.get_type::<Self>())) {
            Some(class) => Ok(class.call1((ProxyInit(Once::new(self)),))?.cast_into()?),
            None => Bound::new(py, self),
        }
    }

    pub fn handle(&self) -> &Reference {
        match &self.route {
            Route::Direct { actor, .. } => actor.cast(),
            Route::Indirect { handle, .. } | Route::Foreign(handle) => handle,
        }
    }

    /// The handle, for whoever may call it by name. Few actors are, so it exposes them only now.
    pub fn export(&self, py: Python<'_>) -> PyResult<&Reference> {
        if let Route::Direct { actor, cell, .. } = &self.route
            && !cell.get().is_exposed.load(Acquire)
        {
            for member in cell.get().class().members.bind(py).values() {
                actor.expose(Some(&member.cast::<Member>()?.get().c_name))?;
            }
            cell.get().class().look_up.as_ref().map(|_| actor.expose(None)).transpose()?;
            cell.get().is_exposed.store(true, Release);
        }
        Ok(self.handle())
    }

    pub fn cell(&self) -> Option<&Py<ActorCell>> {
        if let Route::Direct { cell, .. } = &self.route { Some(cell) } else { None }
    }

    pub fn blueprint(&self) -> Option<&Blueprint> {
        match &self.route {
            Route::Direct { cell, .. } => Some(cell.get().blueprint.get()),
            Route::Indirect { blueprint, .. } => blueprint.as_ref().map(Py::get),
            Route::Foreign(_) => None,
        }
    }

    pub fn class(&self) -> Option<&ActorClass> {
        self.blueprint().map(|it| it.class.get())
    }

    /// Where the class is not known, any public name may be a method.
    pub fn member<'py>(&self, name: &Str<'py>) -> PyResult<Option<Bound<'py, Member>>> {
        match self.class() {
            Some(class) => class.member(name),
            None if matches!(name.to_str()?, "tell" | "ask") => Ok(None),
            None if name.to_str()?.starts_with('_') => Ok(None),
            None => {
                let member = Member::of(Kind::Method, name, name.py().None())?;
                Bound::new(name.py(), Member { deferral: self.deferral_of(name), ..member })
                    .map(Some)
            }
        }
    }

    #[inline]
    pub fn mock_of<'py>(&self, name: &Str<'py>) -> PyResult<Option<Object<'py>>> {
        self.mocks.get().map_or(Ok(None), |mocks| mocks.bind(name.py()).get_item(name))
    }

    /// For actors of several classes, which are assumed to agree with the first.
    fn deferral_of(&self, name: &Str<'_>) -> Option<Py<PyAny>> {
        let Route::Indirect { handle, .. } = &self.route else { return None };
        let cell = ActorCell::of(name.py(), handle.actors().ok()?.first()?)?;
        let member = blueprint::find(&cell.get().class().members, name).ok()??;
        member.get().deferral.as_ref().map(|it| it.clone_ref(name.py()))
    }

    pub fn missing(&self, name: &Str<'_>) -> PyErr {
        let Some(class) = self.class() else {
            let message = format!("a proxy offers only public methods, not {name:?}");
            return PyAttributeError::new_err(message);
        };
        let error =
            shim::call(class.missing_member.bind(name.py()), (&class.cls, &class.members, name));
        error.map_or_else(|error| error, PyErr::from_value)
    }

    pub fn member_names<'py>(&self, py: Python<'py>) -> Vec<Object<'py>> {
        self.class().into_iter().flat_map(|it| it.members.bind(py).keys()).collect()
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match (self.handle().as_actor().name(), self.blueprint()) {
            (Ok(name), _) => format!("actor {:?}", String::from(name)),
            (Err(it), _) if it.status == capi::INHERITED => "actor of the parent process".into(),
            (_, Some(blueprint)) => format!("reference to {:?}", blueprint.name),
            (_, None) => "reference to actors".into(),
        };
        let state = if matches!(self.handle().is_alive(), Ok(false)) { "stopped " } else { "" };
        write!(out, "<{state}{what} at {:#x}>", self.handle().address())
    }
}

/// An actor's proxy in place of its `self`. Anything else is left as it is.
pub fn replace_instance(object: Object<'_>) -> Returned<'_> {
    match cell::is_instance(&object) {
        true => Ok(Proxy::of_cell(&ActorCell::of_instance(&object)?)?.into_any()),
        false => Ok(object),
    }
}

/// An argument that is a proxy, or an actor's `self`.
pub struct Target<'py>(pub Bound<'py, Proxy>);

impl<'py> Target<'py> {
    pub fn handle(&self) -> &Reference {
        self.0.get().handle()
    }

    /// The one actor that it stands for, which during a restart is the next.
    pub fn resolve(&self) -> PyResult<Actor> {
        let handle = self.handle();
        match handle.resolve(Time(0)) {
            Err(Failure { status: capi::TIMEOUT, .. }) => {
                block(self.0.py(), || handle.resolve(Time::FOREVER))
            }
            resolved => Ok(resolved?),
        }
    }

    /// The same, for one that is to run a Python handler.
    pub fn resolve_python(&self) -> PyResult<(Actor, Bound<'py, ActorCell>)> {
        let actor = self.resolve()?;
        let foreign = || Failure::invalid("only a Python actor can run a Python handler");
        Ok(ActorCell::of(self.0.py(), &actor).ok_or_else(foreign).map(|cell| (actor, cell))?)
    }
}

impl<'py> FromPyObject<'_, 'py> for Target<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let wrong =
            |_| PyTypeError::new_err(format!("expected an actor, not {}", object.get_type()));
        replace_instance(object.to_owned())?.cast_into().map(Self).map_err(wrong)
    }
}
