//! An actor's own `decimal` context.
//!
//! A call sees a copy of its caller's context variables. That of `decimal` holds a mutable object,
//! which the copy would share, and which people expect to last as a thread's does. So each call is
//! lent its actor's. A program that has not imported `decimal` pays next to nothing.

use std::sync::atomic::Ordering::Relaxed;

use pyo3::sync::PyOnceLock;

use super::cell::ActorCell;
use crate::runtime::prelude::*;

struct Module {
    variable: Py<PyAny>,
    get_context: Py<PyAny>,
}

/// `None` until the program has imported it.
fn module(py: Python<'_>) -> Option<&'static Module> {
    static MODULE: PyOnceLock<Module> = PyOnceLock::new();
    let find = || {
        let module = stdlib::loaded(intern!(py, "decimal"))?;
        let get_context = shim::getattr(&module, intern!(py, "getcontext")).ok()?;
        // The variable has no public name, but it is the one that this sets.
        let context = stdlib::empty_context(py).ok()?;
        run(&context, get_context.clone(), None).ok()?;
        let variable = context.try_iter().ok()?.next()?.ok()?;
        Some(Module { variable: variable.unbind(), get_context: get_context.unbind() })
    };
    MODULE.get(py).or_else(|| find().and_then(|it| MODULE.set(py, it).ok()).and(MODULE.get(py)))
}

fn run<'py>(
    context: &Object<'py>,
    function: Object<'py>,
    argument: Option<&Object<'py>>,
) -> Returned<'py> {
    shim::call_with(stdlib::run_in_context(context.py()), context, function, argument)
}

impl Module {
    /// From a `contextvars.Context`, or with none from the thread's.
    fn get<'py>(
        &self,
        py: Python<'py>,
        from: Option<&Object<'py>>,
    ) -> PyResult<Option<Object<'py>>> {
        let (get, variable) = (intern!(py, "get"), self.variable.bind(py));
        let found = match from {
            Some(context) => context.call_method1(get, (variable,))?,
            None => variable.call_method1(get, (py.None(),))?,
        };
        Ok(Some(found).filter(|it| !it.is_none()))
    }

    fn set<'py>(&self, within: Option<&Object<'py>>, value: &Object<'py>) -> PyResult<()> {
        let set = self.variable.bind(value.py()).getattr(intern!(value.py(), "set"))?;
        match within {
            Some(context) => run(context, set, Some(value)).map(drop),
            None => shim::call(&set, (value,)).map(drop),
        }
    }

    /// The actor's, which is made as a new thread's is if it has none yet.
    fn own<'py>(&self, cell: &Bound<'py, ActorCell>) -> Returned<'py> {
        let py = cell.py();
        if let Some(own) = &cell.get().state().decimal {
            return Ok(own.bind(py).clone());
        }
        let fresh = run(&stdlib::empty_context(py)?, self.get_context.bind(py).clone(), None)?;
        store(cell.get(), fresh.clone());
        Ok(fresh)
    }
}

pub fn store(cell: &ActorCell, context: Object<'_>) {
    let py = context.py();
    let replaced = cell.state().decimal.replace(Held::new(context));
    cell.has_decimal.store(true, Relaxed);
    replaced.into_iter().for_each(|it| it.discard(py));
}

/// A copy of the calling thread's, if it has one.
pub fn inherit(py: Python<'_>) -> PyResult<Option<Object<'_>>> {
    let current = module(py).map(|it| it.get(py, None)).transpose()?.flatten();
    current.map(|it| shim::call_method(&it, intern!(py, "copy"), ())).transpose()
}

/// Runs `action`, which is to run the code of `cell` in `context`. Pass true if that is known to
/// be empty.
#[inline]
pub fn lending<'py>(
    cell: &Bound<'py, ActorCell>,
    context: &Object<'py>,
    is_empty: bool,
    action: impl FnOnce() -> Returned<'py>,
) -> Returned<'py> {
    let is_needed = cell.get().has_decimal.load(Relaxed) || !(is_empty || context.is_empty()?);
    let lent = if is_needed { lend(cell, context)? } else { None };
    let result = action();
    if !context.is_empty()? {
        keep(cell, Some(context), lent.as_ref())?;
    }
    result
}

fn lend<'py>(cell: &Bound<'py, ActorCell>, context: &Object<'py>) -> PyResult<Option<Object<'py>>> {
    let Some(module) = module(context.py()) else { return Ok(None) };
    if !cell.get().has_decimal.load(Relaxed) && module.get(context.py(), Some(context))?.is_none() {
        return Ok(None);
    }
    let own = module.own(cell)?;
    module.set(Some(context), &own).map(|()| Some(own))
}

/// Keeps a context that the call has set or made, as a thread would.
fn keep<'py>(
    cell: &Bound<'py, ActorCell>,
    context: Option<&Object<'py>>,
    lent: Option<&Object<'py>>,
) -> PyResult<()> {
    let py = cell.py();
    let last = module(py).map(|it| it.get(py, context)).transpose()?.flatten();
    if let Some(changed) = last.filter(|last| !lent.is_some_and(|lent| lent.is(last))) {
        store(cell.get(), changed);
    }
    Ok(())
}

/// For code that outlasts its call: gives this thread's context the actor's, and returns that.
#[pyfunction]
pub fn lend_decimal<'py>(cell: &Bound<'py, ActorCell>) -> PyResult<Option<Object<'py>>> {
    let Some(module) = module(cell.py()) else { return Ok(None) };
    let own = module.own(cell)?;
    module.set(None, &own).map(|()| Some(own))
}

/// For the end of such code. `lent` is what `lend_decimal` gave.
#[pyfunction]
pub fn keep_decimal<'py>(cell: &Bound<'py, ActorCell>, lent: Option<&Object<'py>>) -> PyResult<()> {
    keep(cell, None, lent)
}

/// `context.run(function, *args)`, as code of the running actor if there is one.
#[pyfunction]
#[pyo3(signature = (context, /, *call))]
pub fn run_in<'py>(context: &Object<'py>, call: &Tuple<'py>) -> Returned<'py> {
    let py = context.py();
    let run = || shim::apply(&context.getattr(intern!(py, "run"))?, call.clone(), None);
    let run = || fork::guarded(py, run);
    match ActorCell::current(py) {
        Some(cell) => lending(&cell, context, false, run),
        None => run(),
    }
}

/// A copy of this thread's context variables, for work that runs beside it.
#[pyfunction]
pub fn task_context(py: Python<'_>) -> Returned<'_> {
    let context = stdlib::copy_context(py)?;
    if !context.is_empty()?
        && let (Some(module), Some(copy)) = (module(py), inherit(py)?)
    {
        module.set(Some(&context), &copy)?;
    }
    Ok(context)
}
