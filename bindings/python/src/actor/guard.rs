//! The wrapper around each function of an actor's class, which keeps other actors from running it.

use std::cell::{Cell, RefCell};

use super::cell::{self, ActorCell};
use super::proxy::Proxy;
use crate::runtime::prelude::*;

/// It passes for its function, and adds no frame to a traceback.
#[pyclass(frozen, weakref, module = "actorrt._native")]
pub struct Guard {
    function: Py<PyAny>,
    /// `route(function, owner)` gives what to call in its place, or `None` if it may run here.
    route: Py<PyAny>,
}

/// A guarded call takes the C stack, which one from Python to Python does not. Past this many, a
/// recursion goes on unguarded, so that it can go as deep as in any other class.
const MAX_RECURSION: usize = 32;

thread_local! {
    /// The addresses of the functions whose guards this thread is inside.
    static ENTERED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    /// The address of the instance whose method is being looked up for one of its own messages.
    static DISPATCHED: Cell<usize> = const { Cell::new(0) };
}

fn is_in_deep_recursion(function: &Py<PyAny>) -> bool {
    let is_in =
        |all: &[usize]| all.len() >= MAX_RECURSION && all.contains(&function.as_ptr().addr());
    ENTERED.try_with(|entered| is_in(&entered.borrow())).unwrap_or(false)
}

/// The method that a message of `instance` is to run, which needs no guard.
#[inline]
pub fn look_up<'py>(instance: &Object<'py>, name: &Str<'py>) -> Returned<'py> {
    DISPATCHED.set(instance.as_ptr().addr());
    let found = shim::getattr(instance, name);
    DISPATCHED.set(0);
    found
}

/// Whether a call for `owner` may have to go through a mailbox.
fn may_be_elsewhere(owner: &Object<'_>) -> bool {
    let is_running = ActorCell::current(owner.py()).is_some_and(|it| it.get().holds(owner));
    // Once the gate has closed no other actor runs, and the package may be half gone.
    !is_running
        && (cell::is_instance(owner) || owner.is_instance_of::<Proxy>())
        && !gate::is_closed()
}

fn is_another_actors(instance: &Object<'_>) -> bool {
    ActorCell::current(instance.py()).is_some_and(|it| !it.get().holds(instance))
}

#[pymethods]
impl Guard {
    #[new]
    pub fn new(function: Py<PyAny>, route: Py<PyAny>) -> Self {
        Self { function, route }
    }

    /// A guard's function. Anything else is left as it is.
    #[staticmethod]
    fn remove(object: Object<'_>) -> Object<'_> {
        match object.cast_exact::<Self>() {
            Ok(guard) => guard.get().function.bind(object.py()).clone(),
            Err(_) => object,
        }
    }

    fn __get__<'py>(
        this: &Bound<'py, Self>,
        instance: &Object<'py>,
        _class: &Object<'py>,
    ) -> Returned<'py> {
        let function = &this.get().function;
        if DISPATCHED.replace(0) == instance.as_ptr().addr() {
            return stdlib::bind(function.bind(this.py()), instance);
        }
        let is_skipped =
            is_in_deep_recursion(function) && (instance.is_none() || !is_another_actors(instance));
        let found = if is_skipped { function.bind(this.py()) } else { this.as_any() };
        if instance.is_none() { Ok(found.clone()) } else { stdlib::bind(found, instance) }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(&self, args: &Tuple<'py>, kwargs: Option<&Dict<'py>>) -> Returned<'py> {
        let (py, function) = (args.py(), self.function.bind(args.py()));
        if let Some(owner) = args.iter_borrowed().next().filter(|it| may_be_elsewhere(it)) {
            let detour = shim::call(self.route.bind(py), (function, owner))?;
            if !detour.is_none() {
                let result = shim::apply(&detour, args.get_slice(1, args.len()), kwargs);
                shim::discard(detour);
                return result;
            }
        }
        // A finalizer may come here as the thread ends.
        _ = ENTERED.try_with(|entered| entered.borrow_mut().push(function.as_ptr().addr()));
        let result = shim::apply(function, args.clone(), kwargs);
        _ = ENTERED.try_with(|entered| entered.borrow_mut().pop());
        result
    }

    fn __getattribute__<'py>(this: &Bound<'py, Self>, name: &Str<'py>) -> Returned<'py> {
        match name.to_str()? {
            "__get__" | "__call__" | "__reduce_ex__" => slots::plain_getattr(this, name),
            _ => shim::getattr(this.get().function.bind(this.py()), name),
        }
    }

    fn __setattr__(&self, name: &Str<'_>, value: Object<'_>) -> PyResult<()> {
        stdlib::builtin(name.py(), "setattr", (&self.function, name, value)).map(drop)
    }

    fn __delattr__(&self, name: &Str<'_>) -> PyResult<()> {
        stdlib::builtin(name.py(), "delattr", (&self.function, name)).map(drop)
    }

    fn __eq__(&self, other: Object<'_>) -> bool {
        Self::remove(other).is(&self.function)
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        stdlib::builtin(py, "hash", (&self.function,))?.extract()
    }

    fn __repr__<'py>(&self, py: Python<'py>) -> Returned<'py> {
        stdlib::builtin(py, "repr", (&self.function,))
    }

    /// By name, as a function is pickled.
    fn __reduce_ex__<'py>(&self, protocol: Object<'py>) -> Returned<'py> {
        shim::getattr(self.function.bind(protocol.py()), intern!(protocol.py(), "__qualname__"))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function).and_then(|()| visit.call(&self.route))
    }
}
