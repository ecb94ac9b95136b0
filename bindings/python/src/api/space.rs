//! The Python methods of a tuple space.

use std::ffi::CStr;

use crate::call::future;
use crate::capi::{Field, Future};
use crate::runtime::prelude::*;
use crate::value::import::import;
use crate::value::template::{self, tuple};
use crate::value::types::{Space, SpaceInit};

type This<'py> = Bound<'py, Space>;
type Pending = PyResult<Future>;
type Timeout = Option<Time>;

fn or_forever(timeout: Timeout) -> Time {
    timeout.unwrap_or(Time::FOREVER)
}

/// Calls `search` with the arguments as a template.
fn find<'py, T>(
    this: &This<'py>,
    arguments: &Tuple<'py>,
    search: impl FnOnce(&capi::Space, &[Field<'_>]) -> capi::Result<T>,
) -> PyResult<T> {
    Ok(search(&this.get().0, &template::template(this, arguments)?)?)
}

/// What it cannot convert goes back.
fn import_taken<'py>(this: &This<'py>, taken: &Value) -> Returned<'py> {
    import(this.py(), taken).inspect_err(|_| _ = this.get().0.give_back(taken))
}

/// A wait looks for signals only now and then, and one that it missed would raise as the call
/// returned, and lose the tuple. So this waits on a future, which can still give that back.
fn wait_to_take<'py>(this: &This<'py>, template: &[Field<'_>], timeout: Time) -> Returned<'py> {
    let taking = this.get().0.get_async(template, Time::FOREVER)?;
    let wait = || match taking.wait(timeout) {
        Err(Failure { status: capi::TIMEOUT, .. }) => Ok(false),
        waited => waited.map(|()| true),
    };
    let check_signals = || gate::enter(|py| py.check_signals()).unwrap_or(Ok(()));
    let is_ready = block(this.py(), wait).and_then(|is_ready| check_signals().map(|()| is_ready));
    if let Ok(true) = is_ready {
        return future::read(this.py(), &taking)?.map_err(PyErr::from_value);
    }
    taking.withdraw()?;
    is_ready?;
    // If this last look finds nothing, it raises the space's own timeout.
    import_taken(this, &this.get().0.get(template, Time(0))?)
}

#[pymethods]
impl SpaceInit {
    #[new]
    fn new(retrieval: u32, capacity: usize, seed: Option<u64>) -> capi::Result<Self> {
        capi::Space::new(retrieval, capacity, seed).map(Self)
    }
}

#[pymethods]
impl Space {
    #[new]
    fn new(init: &SpaceInit) -> Self {
        Self(init.0.clone())
    }

    /// Add a copy of the tuple. In a full space, wait up to `timeout` for room.
    #[pyo3(signature = (*fields, timeout = None))]
    fn put(&self, fields: &Tuple<'_>, timeout: Timeout) -> PyResult<()> {
        let tuple = tuple(fields)?;
        match self.0.put(&tuple, Time(0)) {
            Err(Failure { status: capi::TIMEOUT, .. }) => {
                block(fields.py(), || self.0.put(&tuple, or_forever(timeout)))
            }
            result => Ok(result?),
        }
    }

    /// Like `put`, as a future. Cancelling that withdraws the put, and dropping it does not.
    #[pyo3(signature = (*fields, timeout = None))]
    fn put_async(&self, fields: &Tuple<'_>, timeout: Timeout) -> Pending {
        Ok(self.0.put_async(&tuple(fields)?, or_forever(timeout))?)
    }

    /// Wait for a match, and take it. It raises `Timeout`, or `Closed` if there can be none.
    #[pyo3(signature = (*template, timeout = None))]
    fn get<'py>(this: &This<'py>, template: &Tuple<'py>, timeout: Timeout) -> Returned<'py> {
        let template = template::template(this, template)?;
        // A match that is there needs no release of the GIL.
        match this.get().0.getp(&template)?.non_null() {
            Some(taken) => import_taken(this, &taken),
            None => wait_to_take(this, &template, or_forever(timeout)),
        }
    }

    /// Take a match, or return `None`.
    #[pyo3(signature = (*template))]
    fn getp<'py>(this: &This<'py>, template: &Tuple<'py>) -> Returned<'py> {
        import_taken(this, &find(this, template, capi::Space::getp)?)
    }

    /// Take every match. In a queue or a stack, that ends at the first tuple that is none.
    #[pyo3(signature = (*template))]
    fn get_all<'py>(this: &This<'py>, template: &Tuple<'py>) -> Returned<'py> {
        import_taken(this, &find(this, template, capi::Space::get_all)?)
    }

    /// Like `get`, as a future. One that is cancelled, or dropped unread, takes nothing.
    #[pyo3(signature = (*template, timeout = None))]
    fn get_async<'py>(this: &This<'py>, template: &Tuple<'py>, timeout: Timeout) -> Pending {
        find(this, template, |space, fields| space.get_async(fields, or_forever(timeout)))
    }

    /// Like `get`, but it takes nothing.
    #[pyo3(signature = (*template, timeout = None))]
    fn query<'py>(this: &This<'py>, template: &Tuple<'py>, timeout: Timeout) -> Returned<'py> {
        let (space, template) = (&this.get().0, template::template(this, template)?);
        let wait = || block(this.py(), || space.query(&template, or_forever(timeout)));
        import(this.py(), &space.queryp(&template)?.non_null().map_or_else(wait, Ok)?)
    }

    /// Like `getp`, but it takes nothing.
    #[pyo3(signature = (*template))]
    fn queryp<'py>(this: &This<'py>, template: &Tuple<'py>) -> Returned<'py> {
        import(this.py(), &find(this, template, capi::Space::queryp)?)
    }

    /// Like `get_all`, but it takes nothing.
    #[pyo3(signature = (*template))]
    fn query_all<'py>(this: &This<'py>, template: &Tuple<'py>) -> Returned<'py> {
        import(this.py(), &find(this, template, capi::Space::query_all)?)
    }

    /// Like `get_async`, but it takes nothing.
    #[pyo3(signature = (*template, timeout = None))]
    fn query_async<'py>(this: &This<'py>, template: &Tuple<'py>, timeout: Timeout) -> Pending {
        find(this, template, |space, fields| space.query_async(fields, or_forever(timeout)))
    }

    /// Fail every put from now on, and every wait, with `Closed`. What it holds can still be taken.
    fn close(&self) -> PyResult<()> {
        Ok(self.0.close()?)
    }

    fn __len__(&self) -> PyResult<usize> {
        Ok(self.0.size()?)
    }

    fn __bool__(&self) -> bool {
        true
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0.address() == other.0.address()
    }

    fn __hash__(&self) -> usize {
        self.0.address() >> 6
    }

    fn __reduce_ex__(&self, _protocol: Object<'_>) -> PyResult<()> {
        Err(PyTypeError::new_err("a space lives in one process, and cannot be copied or pickled"))
    }
}

/// Give `space` a name that every language can look up. It is kept alive while it has one.
#[pyfunction]
pub fn register_space(name: &CStr, space: &Space) -> capi::Result {
    capi::Space::register(name, &space.0)
}

/// Return the space that has the name, or raise `NotFound`.
#[pyfunction]
pub fn lookup_space<'py>(py: Python<'py>, name: &CStr) -> PyResult<Option<Object<'py>>> {
    Space::of(py, capi::Space::lookup(name)?).transpose()
}

functions! {
    /// Free the name, or raise `NotFound`.
    fn unregister_space(name: &CStr) -> capi::Result = capi::Space::unregister;
}
