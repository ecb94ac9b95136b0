//! An event loop's callbacks: the way from an event to `_events.dispatch`.

use std::ffi::{CStr, OsStr, OsString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::helpers::helpers;
use crate::native::{self, Handle};
use crate::shim::{self, Object};
use crate::stream::Stream;
use crate::{call, event_loop, gate, held, sys};

/// A host, in the file system's encoding if it is a path, and a port.
pub type Address = (OsString, u16);

/// # Safety
/// `text` is a C string that outlives `'a`.
unsafe fn os_text<'a>(text: *const c_char) -> &'a OsStr {
    // SAFETY: promised by the caller.
    OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// An abstract socket's is as in Python's `socket`: a NUL and then its name.
fn address_of(address: &sys::actorrt_address) -> Address {
    let host = address.host.map(|byte| byte.to_ne_bytes()[0]);
    let (size, port) = match host.iter().position(|&byte| byte == 0) {
        Some(0) if address.port > 0 => (1 + usize::from(address.port), 0),
        end => (end.unwrap_or(0), address.port),
    };
    (OsStr::from_bytes(&host[..size]).into(), port)
}

/// The address that `get` writes.
pub fn address(get: impl FnOnce(*mut sys::actorrt_address) -> native::Result) -> PyResult<Address> {
    let mut address = sys::actorrt_address { host: [0; 126], port: 0 };
    get(&raw mut address)?;
    Ok(address_of(&address))
}

/// # Safety
/// The library has lent `event`.
unsafe fn fields<'py>(
    py: Python<'py>,
    event: &sys::actorrt_event,
) -> PyResult<Bound<'py, PyTuple>> {
    let sys::actorrt_event { number, size, .. } = *event;
    // SAFETY: each kind reads only the fields that it has.
    unsafe {
        let bytes = || PyBytes::new(py, native::slice(event.bytes.cast(), size));
        match event.kind {
            sys::ACTORRT_EVENT_FRAME | sys::ACTORRT_EVENT_EOF => (bytes(),).into_pyobject(py),
            sys::ACTORRT_EVENT_PENDING_READ | sys::ACTORRT_EVENT_PENDING_WRITE => {
                (size,).into_pyobject(py)
            }
            sys::ACTORRT_EVENT_DISCONNECTED => {
                (event.reason, native::text(event.message), number, size).into_pyobject(py)
            }
            sys::ACTORRT_EVENT_READY => (event.readiness,).into_pyobject(py),
            sys::ACTORRT_EVENT_SIGNAL => (number,).into_pyobject(py),
            sys::ACTORRT_EVENT_PATH => (event.change, os_text(event.path)).into_pyobject(py),
            sys::ACTORRT_EVENT_APPENDED => (bytes(), event.offset).into_pyobject(py),
            sys::ACTORRT_EVENT_ACCEPTED => (Stream(Handle::share(event.stream)),).into_pyobject(py),
            sys::ACTORRT_EVENT_DATAGRAM => (bytes(), address_of(&*event.sender)).into_pyobject(py),
            _ => Ok(PyTuple::empty(py)),
        }
    }
}

/// # Safety
/// `handler` is from `held::into_data`, and `resident` is NULL or the running Python actor's context.
unsafe fn dispatch(
    handler: *mut c_void,
    resident: *mut c_void,
    fields: impl for<'py> FnOnce(Python<'py>) -> PyResult<Bound<'py, PyTuple>>,
) {
    fn with_lifetime(
        action: impl for<'py> FnOnce(Python<'py>) -> PyResult<Object<'py>>,
    ) -> impl for<'py> FnOnce(Python<'py>) -> PyResult<Object<'py>> {
        action
    }
    // SAFETY: promised by the caller.
    unsafe {
        let run = with_lifetime(|py| {
            let resident = (!resident.is_null()).then(|| held::from_data(py, resident));
            let arguments = (held::from_data(py, handler), resident, fields(py)?);
            shim::call(helpers(py).dispatch_event.bind(py), arguments)
        });
        if resident.is_null() {
            gate::enter(|py| {
                run(py).map_or_else(|it| event_loop::abort_run(py, it), shim::discard);
            });
        } else {
            call::run_callback(resident, run);
        }
    }
}

unsafe extern "C" fn on_call(handler: *mut c_void, resident: *mut c_void) {
    // SAFETY: only a Python actor is given a Python handler.
    unsafe { dispatch(handler, resident, |py| Ok(PyTuple::empty(py))) }
}

unsafe extern "C" fn on_event(
    handler: *mut c_void,
    resident: *mut c_void,
    event: *const sys::actorrt_event,
) {
    // SAFETY: as above, and the event is lent.
    unsafe { dispatch(handler, resident, |py| fields(py, &*event)) }
}

/// These take data from `held::into_data`.
pub const CALL: sys::actorrt_run = Some(on_call);
pub const HANDLER: sys::actorrt_event_handler = Some(on_event);
pub const DROP: sys::actorrt_callback = Some(held::drop_data);
