//! Causes, the timeline, the dump and long turns.

use std::ffi::{CStr, CString, c_void};
use std::path::PathBuf;
use std::ptr;

use pyo3::prelude::*;

use crate::blocking::block;
use crate::helpers::helpers;
use crate::native::{self, Handle, make, run};
use crate::shim::{self, Object};
use crate::time::Time;
use crate::{sys, value};

/// Tells the runtime where the send that follows comes from, if it wants to know.
#[inline]
pub fn announce_send(py: Python<'_>, method: &CStr) -> PyResult<()> {
    #[cold]
    fn announce(py: Python<'_>, method: &CStr) -> PyResult<()> {
        let (file, line): (CString, u32) =
            shim::call0(helpers(py).find_sender.bind(py))?.extract()?;
        let (method, file) = (method.as_ptr(), file.as_ptr());
        // SAFETY: the strings outlive the call.
        unsafe {
            sys::actorrt_site_announce(&sys::actorrt_site {
                method,
                file,
                line,
                function: ptr::null(),
            });
        }
        Ok(())
    }
    // SAFETY: it has no preconditions.
    if unsafe { sys::actorrt_site_is_wanted() } { announce(py, method) } else { Ok(()) }
}

#[pyclass(frozen, module = "actorrt._native")]
pub struct Cause(Handle<sys::actorrt_cause>);

#[pymethods]
impl Cause {
    #[staticmethod]
    fn current() -> PyResult<Option<Self>> {
        Ok(Some(make!(actorrt_cause_current())?).filter(|it| !it.get().is_null()).map(Self))
    }

    fn run<'py>(&self, function: &Object<'py>, argument: &Object<'py>) -> PyResult<Object<'py>> {
        let run = |call, data: *mut c_void| run!(actorrt_cause_run(self.0.get(), call, data));
        native::call_through(run, || shim::call(function, (argument,)))?
    }
}

#[pyfunction]
pub fn dump(py: Python<'_>, as_json: bool) -> PyResult<Object<'_>> {
    let format = if as_json { sys::ACTORRT_DUMP_JSON } else { sys::ACTORRT_DUMP_TEXT };
    value::import(py, make!(actorrt_dump(format))?.get())
}

#[pyfunction]
pub fn set_debug(enabled: bool) {
    // SAFETY: it has no preconditions.
    unsafe { sys::actorrt_debug_set(enabled) }
}

#[pyfunction]
pub fn start_trace(path: PathBuf, max_turns: usize) -> PyResult<()> {
    let path = native::c_path(path)?;
    Ok(run!(actorrt_trace_start(path.as_ptr(), max_turns))?)
}

#[pyfunction]
pub fn stop_trace(py: Python<'_>) -> PyResult<()> {
    block(py, || run!(actorrt_trace_stop()))
}

#[pyfunction]
pub fn set_long_turn_limit(limit: Time) {
    // SAFETY: it has no preconditions.
    unsafe { sys::actorrt_long_turn_set_limit(limit.0) }
}
