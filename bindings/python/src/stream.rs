//! Buffered streams.

use std::ffi::{c_char, c_void};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView};

use crate::event::{self, Address, DROP, HANDLER};
use crate::held::{self, into_data};
use crate::lifecycle::resolve_listener;
use crate::native::{self, Handle, get, options, run};
use crate::proxy::Target;
use crate::shim::{self, Object};
use crate::time::Time;
use crate::{event_loop, gate, sys};

/// In the order of `actorrt_stream_options`.
#[derive(FromPyObject)]
pub struct Settings(usize, usize, Time, Time, Time, bool, bool);

impl Settings {
    pub fn options(&self) -> native::Result<sys::actorrt_stream_options> {
        let Self(max_frame, max_output, connect, send, close, half_open, reuse_port) = *self;
        Ok(sys::actorrt_stream_options {
            max_frame,
            max_output,
            connect_timeout_ns: connect.0,
            send_timeout_ns: send.0,
            close_timeout_ns: close.0,
            half_open,
            bind_flags: bind_flags(reuse_port),
            ..options!(actorrt_stream_options_init)?
        })
    }
}

pub fn bind_flags(reuse_port: bool) -> u64 {
    if reuse_port { sys::ACTORRT_REUSE_PORT.into() } else { 0 }
}

/// Any bytes-like object. The stable ABI of 3.10 has no buffers, so other kinds are copied.
pub fn bytes_of<'py>(data: &Object<'py>) -> PyResult<Bound<'py, PyBytes>> {
    match data.cast() {
        Ok(bytes) => Ok(Bound::clone(bytes)),
        Err(_) => Ok(PyMemoryView::from(data)?.call_method0("tobytes")?.cast_into()?),
    }
}

unsafe extern "C" fn measure(function: *mut c_void, bytes: *const c_char, size: usize) -> i64 {
    let call = |py: Python<'_>| {
        // SAFETY: the data is the function, and the bytes are lent.
        let (function, bytes) =
            unsafe { (held::from_data(py, function), native::slice(bytes.cast(), size)) };
        let size = shim::call(&function, (PyBytes::new(py, bytes),)).and_then(|it| it.extract());
        size.map_err(|failure| event_loop::abort_run(py, failure)).ok()
    };
    gate::enter(call).flatten().unwrap_or(-1)
}

#[pyclass(frozen, module = "actorrt._native")]
pub struct Stream(pub Handle<sys::actorrt_stream>);

#[pymethods]
impl Stream {
    #[classattr]
    const CONNECTED: u32 = sys::ACTORRT_EVENT_CONNECTED;
    #[classattr]
    const FRAME: u32 = sys::ACTORRT_EVENT_FRAME;
    #[classattr]
    const PENDING_READ: u32 = sys::ACTORRT_EVENT_PENDING_READ;
    #[classattr]
    const PENDING_WRITE: u32 = sys::ACTORRT_EVENT_PENDING_WRITE;
    #[classattr]
    const EOF: u32 = sys::ACTORRT_EVENT_EOF;
    #[classattr]
    const EOS: u32 = sys::ACTORRT_EVENT_EOS;
    #[classattr]
    const DISCONNECTED: u32 = sys::ACTORRT_EVENT_DISCONNECTED;

    fn set_handler(&self, kind: u32, handler: &Object<'_>) -> PyResult<()> {
        let (call, data) = (HANDLER.filter(|_| !handler.is_none()), into_data(handler));
        Ok(run!(actorrt_stream_set_handler(self.0.get(), kind, call, data, DROP))?)
    }

    fn frame_raw(&self) -> PyResult<()> {
        Ok(run!(actorrt_stream_frame_raw(self.0.get()))?)
    }

    fn frame_by_delimiter(&self, delimiter: &[u8]) -> PyResult<()> {
        let (start, size) = (delimiter.as_ptr().cast(), delimiter.len());
        Ok(run!(actorrt_stream_frame_by_delimiter(self.0.get(), start, size))?)
    }

    fn frame_by_length(&self, width: usize, little_endian: bool) -> PyResult<()> {
        Ok(run!(actorrt_stream_frame_by_length(self.0.get(), width, little_endian))?)
    }

    fn frame_by_function(&self, function: &Object<'_>) -> PyResult<()> {
        let data = into_data(function);
        Ok(run!(actorrt_stream_frame_by_function(self.0.get(), Some(measure), data, DROP))?)
    }

    fn deliver_to(&self, actor: Target<'_>) -> PyResult<()> {
        let actor = resolve_listener(&actor)?;
        Ok(run!(actorrt_stream_deliver_to(self.0.get(), actor.get()))?)
    }

    fn write(&self, data: &Object<'_>, as_frame: bool) -> PyResult<()> {
        let bytes = bytes_of(data)?;
        let (start, size) = (bytes.as_bytes().as_ptr().cast(), bytes.as_bytes().len());
        // A refusal is raised, so it needs no line in the log.
        Ok(match as_frame {
            true => run!(actorrt_stream_try_write_frame(self.0.get(), start, size)),
            false => run!(actorrt_stream_try_write(self.0.get(), start, size)),
        }?)
    }

    fn unsent(&self) -> PyResult<usize> {
        Ok(get!(actorrt_stream_unsent(self.0.get()))?)
    }

    fn set_paused(&self, paused: bool) -> PyResult<()> {
        Ok(run!(actorrt_stream_set_paused(self.0.get(), paused))?)
    }

    fn close_write(&self) -> PyResult<()> {
        Ok(run!(actorrt_stream_close_write(self.0.get()))?)
    }

    fn close(&self) -> PyResult<()> {
        Ok(run!(actorrt_stream_close(self.0.get()))?)
    }

    fn close_after_handlers(&self) -> PyResult<()> {
        Ok(run!(actorrt_stream_close_after_handlers(self.0.get()))?)
    }

    fn abort(&self) -> PyResult<()> {
        Ok(run!(actorrt_stream_abort(self.0.get()))?)
    }

    fn address(&self, of_peer: bool) -> PyResult<Address> {
        event::address(|address| run!(actorrt_stream_address(self.0.get(), of_peer, address)))
    }
}
