//! What the path of a message needs of the standard library.
//!
//! It is imported with the module, since a message may come when an import no longer works.

use std::ffi::CStr;
use std::sync::OnceLock;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};

use super::shim::{self, Args, Object, Returned, Str};
use super::slots::{self, has_exact_type};

struct Stdlib {
    modules: Py<PyDict>,
    builtins: Py<PyAny>,
    getattr: Py<PyAny>,
    context: Py<PyAny>,
    run_in_context: Py<PyAny>,
    copy_context: Py<PyAny>,
    function: Py<PyAny>,
    method: Py<PyAny>,
    coroutine: Py<PyAny>,
    lazy: [Py<PyAny>; 5],
    future: Py<PyType>,
    get_ident: Py<PyAny>,
    unknown_method: Py<PyAny>,
}

const UNKNOWN_METHOD: &CStr =
    c"def method(self: object, *args: object) -> None: 'Call the method of this name.'";

static STDLIB: OnceLock<Stdlib> = OnceLock::new();

fn stdlib() -> &'static Stdlib {
    STDLIB.get().expect("importing the module loads it")
}

/// A module that is loaded already is not imported again, which could run the user's import hook.
pub fn import<'py>(py: Python<'py>, module: &str, name: &str) -> Returned<'py> {
    let module = PyString::new(py, module);
    let module = match loaded(&module) {
        Some(module) => module,
        None if STDLIB.get().is_none() => py.import(module)?.into_any(),
        None => builtin(py, "__import__", (module,))?,
    };
    shim::getattr(&module, &PyString::new(py, name))
}

/// Calls a built-in function through the shim, where PyO3's method would run the user's code.
pub fn builtin<'py>(py: Python<'py>, name: &str, args: impl Args<'py>) -> Returned<'py> {
    shim::call_method(stdlib().builtins.bind(py), &PyString::new(py, name), args)
}

pub fn load(py: Python<'_>) -> PyResult<()> {
    let get = |module, name| import(py, module, name).map(Bound::unbind);
    // These classes have no public names.
    let made_by = |decorator| -> PyResult<_> {
        let make = import(py, "contextlib", decorator)?.call1((py.get_type::<PyTuple>(),))?;
        Ok(make.call0()?.get_type().into_any().unbind())
    };
    let scope = PyDict::new(py);
    py.run(UNKNOWN_METHOD, Some(&scope), None)?;
    _ = STDLIB.set(Stdlib {
        modules: import(py, "sys", "modules")?.cast_into()?.unbind(),
        builtins: py.import("builtins")?.into_any().unbind(),
        getattr: get("builtins", "getattr")?,
        context: get("contextvars", "Context")?,
        run_in_context: get("contextvars", "Context")?.getattr(py, "run")?,
        copy_context: get("contextvars", "copy_context")?,
        function: get("types", "FunctionType")?,
        method: get("types", "MethodType")?,
        coroutine: get("types", "CoroutineType")?,
        lazy: [
            get("types", "GeneratorType")?,
            get("types", "AsyncGeneratorType")?,
            get("types", "CoroutineType")?,
            made_by("contextmanager")?,
            made_by("asynccontextmanager")?,
        ],
        future: import(py, "concurrent.futures", "Future")?.cast_into()?.unbind(),
        get_ident: get("_thread", "get_ident")?,
        unknown_method: scope.as_any().get_item("method")?.unbind(),
    });
    Ok(())
}

/// `None` unless the program has imported it.
pub fn loaded<'py>(module: &Str<'py>) -> Option<Object<'py>> {
    STDLIB.get()?.modules.bind(module.py()).get_item(module).ok()?
}

/// Return this thread's running asyncio loop, without importing asyncio.
#[pyfunction]
pub fn running_loop(py: Python<'_>) -> Option<Object<'_>> {
    let events = loaded(intern!(py, "asyncio.events"))?;
    shim::call_method(&events, intern!(py, "get_running_loop"), ()).ok()
}

pub fn getattr(py: Python<'_>) -> &Object<'_> {
    stdlib().getattr.bind(py)
}

/// What a method of an unknown class looks like.
pub fn unknown_method(py: Python<'_>) -> &Object<'_> {
    stdlib().unknown_method.bind(py)
}

pub fn empty_context(py: Python<'_>) -> Returned<'_> {
    stdlib().context.bind(py).call0()
}

pub fn copy_context(py: Python<'_>) -> Returned<'_> {
    stdlib().copy_context.bind(py).call0()
}

/// `contextvars.Context.run`.
pub fn run_in_context(py: Python<'_>) -> &Object<'_> {
    stdlib().run_in_context.bind(py)
}

pub fn is_bound_method(object: &Object<'_>) -> bool {
    has_exact_type(object, &stdlib().method)
}

/// Whether it is one of an `async def` function that has not been compiled.
pub fn is_coroutine(object: &Object<'_>) -> bool {
    has_exact_type(object, &stdlib().coroutine)
}

/// Whether it is a generator, a coroutine, or one of `contextlib`'s context managers.
pub fn is_lazy(object: &Object<'_>) -> bool {
    stdlib().lazy.iter().any(|class| has_exact_type(object, class))
}

/// Whether it is a `concurrent.futures.Future`.
pub fn is_standard_future(object: &Object<'_>) -> bool {
    slots::has_type(object, &stdlib().future)
}

pub fn thread_ident(py: Python<'_>) -> PyResult<u64> {
    stdlib().get_ident.bind(py).call0()?.extract()
}

/// `types.MethodType(function, owner)`.
pub fn bind<'py>(function: &Object<'py>, owner: &Object<'py>) -> Returned<'py> {
    match has_exact_type(function, &stdlib().function) && !owner.is_none() {
        true => slots::descriptor_get(function, owner),
        false => shim::call_with(stdlib().method.bind(owner.py()), function, owner.clone(), None),
    }
}
