//! Event loops, what they watch, and streams.

use std::ffi::{CStr, CString, OsString, c_int};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::actor::cell::ActorCell;
use crate::actor::proxy::Target;
use crate::call::run::run_callback;
use crate::capi::{Event, Handler, Run, StreamOptions, event};
use crate::runtime::prelude::*;

/// A host, or a path in the file system's encoding, and a port.
type Address = (OsString, u16);

/// Calls `handler(cell, fields)`, where the cell is `None` on a thread's loop.
fn dispatch(handler: &Held, turn: Option<Turn<'_>>, event: Event<'_>) {
    fn call<'py>(
        handler: &Object<'py>,
        cell: Option<&Bound<'py, ActorCell>>,
        event: Event<'_>,
    ) -> Returned<'py> {
        let py = handler.py();
        let fields = match event {
            Event::Empty => Ok(PyTuple::empty(py)),
            Event::Bytes(bytes) => (bytes,).into_pyobject(py),
            Event::Pending(size) => (size,).into_pyobject(py),
            Event::Disconnected { reason, message, errno, unsent } => {
                (reason, message.to_string_lossy(), errno, unsent).into_pyobject(py)
            }
            Event::Ready(readiness) => (readiness,).into_pyobject(py),
            Event::Signal(number) => (number,).into_pyobject(py),
            Event::Path(change, path) => (change, path).into_pyobject(py),
            Event::Appended(bytes, offset) => (bytes, offset).into_pyobject(py),
            Event::Accepted(stream) => (stream.clone(),).into_pyobject(py),
            Event::Datagram(bytes, sender) => (bytes, sender.parts()).into_pyobject(py),
        };
        shim::call(handler, (cell, fields?))
    }
    let Some(turn) = turn else {
        gate::enter(|py| {
            call(handler.bind(py), None, event)
                .map_or_else(|it| interrupt::abort_run(py, it), shim::discard);
        });
        return;
    };
    run_callback(turn, |cell| call(handler.bind(cell.py()), Some(cell), event));
}

/// These two are the last argument of a method, since nothing else would drop them.
impl FromPyObject<'_, '_> for Callback<Handler> {
    type Error = PyErr;

    fn extract(handler: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let held = (!handler.is_none()).then(|| Held::new(handler.to_owned()));
        Ok(held.map(|held| Self::handler(held, dispatch)).unwrap_or_default())
    }
}

impl FromPyObject<'_, '_> for Callback<Run> {
    type Error = PyErr;

    fn extract(handler: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self::run(Held::new(handler.to_owned()), |it, turn| dispatch(it, turn, Event::Empty)))
    }
}

impl FromPyObject<'_, '_> for StreamOptions {
    type Error = PyErr;

    fn extract(options: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        const PLAIN_FIELDS: usize = 7;
        let fields = options.cast::<PyTuple>()?;
        let (tls, server_name, timeout): (Option<Object<'_>>, _, _) =
            fields.get_slice(PLAIN_FIELDS, fields.len()).extract()?;
        let tls = tls.map(|it| shim::getattr(&it, intern!(it.py(), "_handle"))?.extract());
        let plain = fields.get_slice(0, PLAIN_FIELDS).extract()?;
        Ok(Self::new(plain, (tls.transpose()?, server_name, timeout))?)
    }
}

pub fn c_path(path: OsString) -> capi::Result<CString> {
    CString::new(path.into_vec()).map_err(|_| Failure::invalid("the path contains a NUL"))
}

/// Any bytes-like object. The stable ABI of 3.10 has no buffers, so other kinds are copied.
fn bytes_of<'py>(data: &Object<'py>) -> PyResult<Bound<'py, PyBytes>> {
    match data.cast() {
        Ok(bytes) => Ok(Bound::clone(bytes)),
        Err(_) => Ok(PyMemoryView::from(data)?.call_method0("tobytes")?.cast_into()?),
    }
}

handle_class! {
    Loop(capi::Loop) in "actorrt._native"
    forward {
        fn stop();
        fn close();
        fn executor() -> capi::Executor;
        fn descriptor() -> c_int;
        fn post(handler: Callback<Run>);
        fn call_later(delay: Time, handler: Callback<Run>) -> capi::Timer;
        fn call_every(period: Time, handler: Callback<Run>) -> capi::Timer;
        fn watch_inactivity(timeout: Time, handler: Callback<Handler>) -> capi::Inactivity;
        fn watch_fd(descriptor: c_int, wanted: u32, handler: Callback<Handler>) -> capi::Watcher;
        fn watch_signal(signal: c_int, handler: Callback<Handler>) -> capi::Watcher;
        fn listen(host: &CStr, port: u16, &options: StreamOptions, handler: Callback<Handler>)
            -> capi::Listener;
        fn connect(host: &CStr, port: u16, &options: StreamOptions) -> capi::Stream;
        fn adopt(descriptor: c_int, &options: StreamOptions) -> capi::Stream;
    }
    impl {
        #[staticmethod]
        fn current() -> capi::Result<capi::Loop> {
            capi::Loop::current()
        }

        #[staticmethod]
        fn of(actor: Target<'_>) -> PyResult<capi::Loop> {
            Ok(capi::Loop::of_actor(&actor.resolve_python()?.0)?)
        }

        #[getter]
        fn identity(&self) -> usize {
            self.0.address()
        }

        fn run(&self, py: Python<'_>) -> PyResult<()> {
            interrupt::run_loop(py, &self.0, capi::Loop::run)
        }

        fn run_forever(&self, py: Python<'_>) -> PyResult<()> {
            interrupt::run_loop(py, &self.0, capi::Loop::run_forever)
        }

        fn run_once(&self, py: Python<'_>, timeout: Time) -> PyResult<usize> {
            interrupt::run_loop(py, &self.0, |it| it.run_once(timeout))
        }

        fn run_while(&self, py: Python<'_>, condition: Py<PyAny>) -> PyResult<()> {
            let ask = |py: Python<'_>| {
                let answer = shim::call(condition.bind(py), ()).and_then(|it| stdlib::builtin(py, "bool", (it,))?.extract::<bool>());
                answer.map_err(|failure| interrupt::abort_run(py, failure)).ok()
            };
            let holds = || gate::enter(ask).flatten().unwrap_or(false);
            interrupt::run_loop(py, &self.0, |it| it.run_while(holds))
        }

        fn next_timeout(&self) -> capi::Result<Option<f64>> {
            Ok(Some(self.0.next_timeout()?).filter(|&it| it != Time::FOREVER).map(Time::seconds))
        }

        fn watch_path(&self, path: OsString, handler: &Object<'_>) -> PyResult<capi::Watcher> {
            Ok(self.0.watch_path(&c_path(path)?, handler.extract()?)?)
        }

        fn follow_file(&self, path: OsString, all: bool, handler: &Object<'_>)
            -> PyResult<capi::Watcher> {
            Ok(self.0.follow_file(&c_path(path)?, all, handler.extract()?)?)
        }

        fn listen_unix(&self, path: OsString, options: StreamOptions, handler: &Object<'_>)
            -> PyResult<capi::Listener> {
            Ok(match path.as_bytes().strip_prefix(b"\0") {
                Some(name) => self.0.listen_abstract(name, &options, handler.extract()?),
                None => self.0.listen_unix(&c_path(path)?, &options, handler.extract()?),
            }?)
        }

        fn connect_unix(&self, path: OsString, options: StreamOptions) -> PyResult<capi::Stream> {
            Ok(match path.as_bytes().strip_prefix(b"\0") {
                Some(name) => self.0.connect_abstract(name, &options),
                None => self.0.connect_unix(&c_path(path)?, &options),
            }?)
        }

        fn bind_udp(&self, host: &CStr, port: u16, reuse_port: bool, handler: Callback<Handler>)
            -> capi::Result<capi::Udp> {
            self.0.bind_udp(host, port, capi::bind_flags(reuse_port), handler)
        }
    }
}

handle_class! {
    Stream(capi::Stream) in "actorrt._native"
    forward {
        fn set_handler(kind: u32, handler: Callback<Handler>);
        fn frame_raw();
        fn frame_by_delimiter(delimiter: &[u8]);
        fn frame_by_length(width: usize, little_endian: bool);
        fn unsent() -> usize;
        fn set_paused(paused: bool);
        fn close_write();
        fn close();
        fn close_after_handlers();
        fn abort();
        fn peer_certificate() -> Option<&[u8]>;
        fn peer_common_name() -> Option<String>;
        fn peer_names() -> Vec<String>;
        fn alpn() -> Option<String>;
    }
    impl {
        #[classattr] const CONNECTED: u32 = event::CONNECTED;
        #[classattr] const FRAME: u32 = event::FRAME;
        #[classattr] const PENDING_READ: u32 = event::PENDING_READ;
        #[classattr] const PENDING_WRITE: u32 = event::PENDING_WRITE;
        #[classattr] const EOF: u32 = event::EOF;
        #[classattr] const EOS: u32 = event::EOS;
        #[classattr] const DISCONNECTED: u32 = event::DISCONNECTED;

        fn frame_by_function(&self, function: Object<'_>) -> capi::Result {
            self.0.frame_by_function(Callback::measure(Held::new(function), |function, bytes| {
                let call = |py: Python<'_>| {
                    let size = shim::call(function.bind(py), (bytes,)).and_then(|it| it.extract());
                    size.map_err(|failure| interrupt::abort_run(py, failure)).ok()
                };
                gate::enter(call).flatten().unwrap_or(-1)
            }))
        }

        fn deliver_to(&self, actor: Target<'_>) -> PyResult<()> {
            Ok(self.0.deliver_to(&actor.resolve_python()?.0)?)
        }

        /// A refusal is raised, so it needs no line in the log.
        fn write(&self, data: &Object<'_>, as_frame: bool) -> PyResult<()> {
            let bytes = bytes_of(data)?;
            let bytes = bytes.as_bytes();
            Ok(if as_frame { self.0.try_write_frame(bytes) } else { self.0.try_write(bytes) }?)
        }

        fn address(&self, of_peer: bool) -> capi::Result<Address> {
            Ok(self.0.socket_address(of_peer)?.parts())
        }
    }
}

scoped_class! {
    /// Watches a descriptor, a signal or a path, until it is stopped or dropped.
    Watcher(capi::Watcher), stop
    forward {
        /// Start no more callbacks, even those that are already due.
        fn stop();
    }
}

scoped_class! {
    /// Runs its callback once, when its time has passed without a reset.
    InactivityTimeout(capi::Inactivity), stop
    forward {
        /// Count from now, also if it has run out.
        fn reset();
        /// Count to `timeout` from now. `None` turns it off.
        fn set(timeout: Time);
        /// End it for good, as dropping it does.
        fn stop();
    }
}

scoped_class! {
    /// Accepts connections, until it is closed or dropped.
    Listener(capi::Listener), close
    forward {
        /// Accept no more. Its streams go on.
        fn close();
    }
    impl {
        #[getter]
        fn address(&self) -> capi::Result<Address> {
            Ok(self.0.socket_address()?.parts())
        }

        #[getter]
        fn port(&self) -> capi::Result<u16> {
            Ok(self.address()?.1)
        }
    }
}

scoped_class! {
    /// Sends and receives datagrams, until it is closed or dropped.
    UdpSocket(capi::Udp), close
    forward {
        /// Receive and send no more.
        fn close();
    }
    impl {
        /// Send one datagram, or raise `Full` if the system has no room.
        fn send_to(&self, address: (CString, u16), data: &Object<'_>) -> PyResult<()> {
            Ok(self.0.try_send(&address.0, address.1, bytes_of(data)?.as_bytes())?)
        }

        #[getter]
        fn address(&self) -> capi::Result<Address> {
            Ok(self.0.socket_address()?.parts())
        }

        #[getter]
        fn port(&self) -> capi::Result<u16> {
            Ok(self.address()?.1)
        }
    }
}
