//! Tuple spaces.

use std::ffi::CString;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::blocking::block;
use crate::future::{self, Future};
use crate::helpers::helpers;
use crate::native::{Handle, get, make, options, run};
use crate::shim::{self, Object};
use crate::template::Template;
use crate::time::Time;
use crate::value::{self, Value};
use crate::{gate, sys};

/// Holds tuples, which are found by their contents. It is the base of the five strategies.
///
/// A template is a call's arguments. A class there matches its instances and those of its
/// subclasses, `ANY` or `object` matches any field, and anything else an equal one. A wait that raises
/// has taken nothing.
#[pyclass(frozen, subclass, weakref, module = "actorrt")]
pub struct Space(pub Handle<sys::actorrt_space>);

/// What the package's classes are made from. It keeps `Space()` itself from being called.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Store(Handle<sys::actorrt_space>);

#[pymethods]
impl Store {
    #[new]
    fn new(
        retrieval: sys::actorrt_retrieval,
        capacity: usize,
        seed: Option<u64>,
    ) -> PyResult<Self> {
        let (is_seeded, seed) = (seed.is_some(), seed.unwrap_or(0));
        let options = sys::actorrt_space_options {
            retrieval,
            capacity,
            is_seeded,
            seed,
            ..options!(actorrt_space_options_init)?
        };
        Ok(Self(make!(actorrt_space_create(&options))?))
    }
}

type Fields<'py> = Bound<'py, PyTuple>;

/// Calls a function that takes the space and a template.
macro_rules! find {
    ($function:ident($space:expr, $template:expr $(, $timeout:expr)?)) => {
        make!($function($space.0.get(), $template.fields(), $template.len() $(, $timeout)?))
    };
}

fn or_forever(timeout: Option<Time>) -> i64 {
    timeout.unwrap_or(Time::FOREVER).0
}

impl Space {
    /// As an instance of the class for its strategy. `None` if the handle is anything else.
    pub fn of(py: Python<'_>, handle: Handle) -> Option<PyResult<Object<'_>>> {
        let retrieval = get!(actorrt_space_retrieval(handle.get().cast())).ok()?;
        Some(shim::call(helpers(py).wrap_space.bind(py), (Store(handle.cast()), retrieval)))
    }

    /// What it cannot convert goes back.
    fn import_taken<'py>(&self, py: Python<'py>, taken: &Value) -> PyResult<Object<'py>> {
        let give_back = |_: &_| _ = run!(actorrt_space_give_back(self.0.get(), taken.get()));
        value::import(py, taken.get()).inspect_err(give_back)
    }

    /// A wait looks for signals only now and then, and one that it missed would raise as the call
    /// returned, and lose the tuple. So this waits on a future, which can still give that back.
    fn wait_to_take<'py>(
        &self,
        py: Python<'py>,
        template: &Template,
        timeout: i64,
    ) -> PyResult<Object<'py>> {
        let taking = find!(actorrt_space_get_async(self, template, Time::FOREVER.0))?;
        let wait = || match run!(actorrt_future_wait(taking.get(), timeout)) {
            Err(late) if late.status == sys::ACTORRT_TIMEOUT => Ok(false),
            waited => waited.map(|()| true),
        };
        let check_signals = || gate::enter(|py| py.check_signals()).unwrap_or(Ok(()));
        let is_ready = block(py, wait).and_then(|is_ready| check_signals().map(|()| is_ready));
        if let Ok(true) = is_ready {
            return future::read(py, &taking)?.map_err(PyErr::from_value);
        }
        run!(actorrt_future_withdraw(taking.get()))?;
        is_ready?;
        // A last look, whose miss is the space's own timeout.
        self.import_taken(py, &find!(actorrt_space_get(self, template, 0))?)
    }
}

#[pymethods]
impl Space {
    #[new]
    fn new(store: &Store) -> Self {
        Self(store.0.clone())
    }

    /// Add a copy of the tuple. In a full space, wait up to `timeout` for room.
    #[pyo3(signature = (*fields, timeout = None))]
    fn put(&self, fields: &Fields<'_>, timeout: Option<Time>) -> PyResult<()> {
        let tuple = Template::of_tuple(fields)?;
        let put =
            |timeout| run!(actorrt_space_put(self.0.get(), tuple.fields(), tuple.len(), timeout));
        match put(0) {
            Err(full) if full.status == sys::ACTORRT_TIMEOUT => {
                block(fields.py(), || put(or_forever(timeout)))
            }
            result => Ok(result?),
        }
    }

    /// Like `put`, as a future. Cancelling that withdraws the put, and dropping it does not.
    #[pyo3(signature = (*fields, timeout = None))]
    fn put_async(&self, fields: &Fields<'_>, timeout: Option<Time>) -> PyResult<Future> {
        let tuple = Template::of_tuple(fields)?;
        Ok(Future::new(make!(actorrt_space_put_async(
            self.0.get(),
            tuple.fields(),
            tuple.len(),
            or_forever(timeout)
        ))?))
    }

    /// Wait for a match, and take it. It raises `Timeout`, or `Closed` if there can be none.
    #[pyo3(signature = (*template, timeout = None))]
    fn get<'py>(&self, template: &Fields<'py>, timeout: Option<Time>) -> PyResult<Object<'py>> {
        let (py, template) = (template.py(), Template::new(template)?);
        // A match that is there needs no release of the GIL.
        match find!(actorrt_space_getp(self, template))? {
            none if none.get().is_null() => self.wait_to_take(py, &template, or_forever(timeout)),
            taken => self.import_taken(py, &taken),
        }
    }

    /// Take a match, or return `None`.
    #[pyo3(signature = (*template))]
    fn getp<'py>(&self, template: &Fields<'py>) -> PyResult<Object<'py>> {
        let (py, template) = (template.py(), Template::new(template)?);
        self.import_taken(py, &find!(actorrt_space_getp(self, template))?)
    }

    /// Take every match. In a queue or a stack, that ends at the first tuple that is none.
    #[pyo3(signature = (*template))]
    fn get_all<'py>(&self, template: &Fields<'py>) -> PyResult<Object<'py>> {
        let (py, template) = (template.py(), Template::new(template)?);
        self.import_taken(py, &find!(actorrt_space_get_all(self, template))?)
    }

    /// Like `get`, as a future. One that is cancelled, or dropped unread, takes nothing.
    #[pyo3(signature = (*template, timeout = None))]
    fn get_async(&self, template: &Fields<'_>, timeout: Option<Time>) -> PyResult<Future> {
        let template = Template::new(template)?;
        Ok(Future::new(find!(actorrt_space_get_async(self, template, or_forever(timeout)))?))
    }

    /// Like `get`, but it takes nothing.
    #[pyo3(signature = (*template, timeout = None))]
    fn query<'py>(&self, template: &Fields<'py>, timeout: Option<Time>) -> PyResult<Object<'py>> {
        let (py, template) = (template.py(), Template::new(template)?);
        let wait = || find!(actorrt_space_query(self, template, or_forever(timeout)));
        let found = find!(actorrt_space_queryp(self, template))?;
        let found = if found.get().is_null() { block(py, wait)? } else { found };
        value::import(py, found.get())
    }

    /// Like `getp`, but it takes nothing.
    #[pyo3(signature = (*template))]
    fn queryp<'py>(&self, template: &Fields<'py>) -> PyResult<Object<'py>> {
        let (py, template) = (template.py(), Template::new(template)?);
        value::import(py, find!(actorrt_space_queryp(self, template))?.get())
    }

    /// Like `get_all`, but it takes nothing.
    #[pyo3(signature = (*template))]
    fn query_all<'py>(&self, template: &Fields<'py>) -> PyResult<Object<'py>> {
        let (py, template) = (template.py(), Template::new(template)?);
        value::import(py, find!(actorrt_space_query_all(self, template))?.get())
    }

    /// Like `get_async`, but it takes nothing.
    #[pyo3(signature = (*template, timeout = None))]
    fn query_async(&self, template: &Fields<'_>, timeout: Option<Time>) -> PyResult<Future> {
        let template = Template::new(template)?;
        Ok(Future::new(find!(actorrt_space_query_async(self, template, or_forever(timeout)))?))
    }

    /// Fail every put from now on, and every wait, with `Closed`. What it holds can still be taken.
    fn close(&self) -> PyResult<()> {
        Ok(run!(actorrt_space_close(self.0.get()))?)
    }

    fn __len__(&self) -> PyResult<usize> {
        Ok(get!(actorrt_space_size(self.0.get()))?)
    }

    fn __bool__(&self) -> bool {
        true
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }

    fn __hash__(&self) -> usize {
        self.0.get().addr() >> 6
    }

    fn __reduce_ex__(&self, _protocol: Object<'_>) -> PyResult<()> {
        Err(PyTypeError::new_err("a space lives in one process, and cannot be copied or pickled"))
    }
}

#[pyfunction]
pub fn register_space(name: CString, space: &Space) -> PyResult<()> {
    Ok(run!(actorrt_space_register(name.as_ptr(), space.0.get()))?)
}

#[pyfunction]
pub fn lookup_space(py: Python<'_>, name: CString) -> PyResult<Option<Object<'_>>> {
    Space::of(py, make!(actorrt_space_lookup(name.as_ptr()))?.cast()).transpose()
}

#[pyfunction]
pub fn unregister_space(name: CString) -> PyResult<()> {
    Ok(run!(actorrt_space_unregister(name.as_ptr()))?)
}
