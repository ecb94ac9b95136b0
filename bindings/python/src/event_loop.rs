//! Event loops, and making what they watch.

use std::cell::Cell;
use std::ffi::{CString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use pyo3::prelude::*;

use crate::blocking::block;
use crate::event::{CALL, DROP, HANDLER};
use crate::executor::{self, Executor};
use crate::held::{self, into_data};
use crate::lifecycle::resolve_listener;
use crate::method::Timer;
use crate::native::{self, Handle, c_path, get, make, run};
use crate::proxy::Target;
use crate::shim::{self, Object};
use crate::stream::{Settings, Stream, bind_flags};
use crate::time::Time;
use crate::watcher::{InactivityTimeout, Listener, UdpSocket, Watcher};
use crate::{gate, sys};

/// A call of one of the ways of running.
struct Run {
    event_loop: *mut sys::actorrt_loop,
    /// What it is to raise.
    failure: Cell<Option<PyErr>>,
}

thread_local! {
    static RUN: Cell<*const Run> = const { Cell::new(ptr::null()) };
}

fn with_run<T>(action: impl FnOnce(&Run) -> T) -> Option<T> {
    // SAFETY: it is set only while `drive` is on this thread's stack.
    unsafe { RUN.get().as_ref() }.map(action)
}

/// Stops the loop that Python is running on this thread, if there is one.
pub fn stop_run() {
    with_run(|it| run!(actorrt_loop_stop(it.event_loop)));
}

/// Has the run end, and raise what a callback did.
pub fn abort_run(py: Python<'_>, failure: PyErr) {
    let mut failure = Some(failure);
    with_run(|run| run.failure.set(run.failure.take().or_else(|| failure.take())));
    stop_run();
    failure.into_iter().for_each(|unraised| unraised.write_unraisable(py, None));
}

#[pyclass(frozen, module = "actorrt._native")]
pub struct Loop(Handle<sys::actorrt_loop>);

impl Loop {
    fn drive<T>(&self, py: Python<'_>, run: impl FnOnce() -> native::Result<T>) -> PyResult<T> {
        let state = Run { event_loop: self.0.get(), failure: Cell::new(None) };
        let outer = RUN.replace(&raw const state);
        let result = executor::passing_on_interrupt(|| executor::outside_batch(|| block(py, run)));
        RUN.set(outer);
        state.failure.take().map_or_else(|| result?, Err)
    }
}

unsafe extern "C" fn holds(condition: *mut c_void) -> bool {
    let ask = |py: Python<'_>| {
        // SAFETY: `run_while` has a reference.
        let answer = shim::call0(&unsafe { held::from_data(py, condition) });
        answer.and_then(|it| it.is_truthy()).map_err(|failure| abort_run(py, failure)).ok()
    };
    gate::enter(ask).flatten().unwrap_or(false)
}

/// The name of an abstract socket, if the path begins with a NUL.
fn abstract_name(path: &Path) -> Option<(*const c_void, usize)> {
    let name = path.as_os_str().as_bytes().strip_prefix(b"\0")?;
    Some((name.as_ptr().cast(), name.len()))
}

#[pymethods]
impl Loop {
    #[staticmethod]
    fn current() -> PyResult<Self> {
        Ok(Self(make!(actorrt_loop_current())?))
    }

    #[staticmethod]
    fn of(actor: Target<'_>) -> PyResult<Self> {
        let actor = resolve_listener(&actor)?;
        Ok(Self(make!(actorrt_loop_of_actor(actor.get()))?))
    }

    #[getter]
    fn identity(&self) -> usize {
        self.0.get().addr()
    }

    fn run(&self, py: Python<'_>) -> PyResult<()> {
        self.drive(py, || run!(actorrt_loop_run(self.0.get())))
    }

    fn run_forever(&self, py: Python<'_>) -> PyResult<()> {
        self.drive(py, || run!(actorrt_loop_run_forever(self.0.get())))
    }

    fn run_once(&self, py: Python<'_>, timeout: Time) -> PyResult<usize> {
        self.drive(py, || get!(actorrt_loop_run_once(self.0.get(), timeout.0)))
    }

    fn run_while(&self, condition: Object<'_>) -> PyResult<()> {
        let data = condition.as_ptr().cast();
        self.drive(condition.py(), || run!(actorrt_loop_run_while(self.0.get(), Some(holds), data)))
    }

    fn stop(&self) -> PyResult<()> {
        Ok(run!(actorrt_loop_stop(self.0.get()))?)
    }

    fn close(&self) -> PyResult<()> {
        Ok(run!(actorrt_loop_close(self.0.get()))?)
    }

    fn executor(&self) -> PyResult<Executor> {
        Ok(Executor(make!(actorrt_loop_executor(self.0.get()))?))
    }

    fn descriptor(&self) -> PyResult<c_int> {
        Ok(get!(actorrt_loop_descriptor(self.0.get()))?)
    }

    fn next_timeout(&self) -> PyResult<Option<f64>> {
        let timeout = Time(get!(actorrt_loop_next_timeout(self.0.get()))?);
        Ok((timeout != Time::FOREVER).then(|| timeout.seconds()))
    }

    fn post(&self, handler: &Object<'_>) -> PyResult<()> {
        Ok(run!(actorrt_loop_post(self.0.get(), CALL, into_data(handler), DROP))?)
    }

    fn call_later(&self, delay: Time, handler: &Object<'_>) -> PyResult<Timer> {
        let (this, data) = (self.0.get(), into_data(handler));
        Ok(Timer(make!(actorrt_loop_call_later(this, delay.0, CALL, data, DROP))?))
    }

    fn call_every(&self, period: Time, handler: &Object<'_>) -> PyResult<Timer> {
        let (this, data) = (self.0.get(), into_data(handler));
        Ok(Timer(make!(actorrt_loop_call_every(this, period.0, CALL, data, DROP))?))
    }

    fn watch_inactivity(&self, timeout: Time, handler: &Object<'_>) -> PyResult<InactivityTimeout> {
        let (this, data) = (self.0.get(), into_data(handler));
        let made = make!(actorrt_loop_watch_inactivity(this, timeout.0, HANDLER, data, DROP));
        Ok(InactivityTimeout(made?))
    }

    fn watch_fd(&self, descriptor: c_int, wanted: u32, handler: &Object<'_>) -> PyResult<Watcher> {
        let (this, data) = (self.0.get(), into_data(handler));
        Ok(Watcher(make!(actorrt_loop_watch_fd(this, descriptor, wanted, HANDLER, data, DROP))?))
    }

    fn watch_signal(&self, signal: c_int, handler: &Object<'_>) -> PyResult<Watcher> {
        let (this, data) = (self.0.get(), into_data(handler));
        Ok(Watcher(make!(actorrt_loop_watch_signal(this, signal, HANDLER, data, DROP))?))
    }

    fn watch_path(&self, path: PathBuf, handler: &Object<'_>) -> PyResult<Watcher> {
        let (this, path, data) = (self.0.get(), c_path(path)?, into_data(handler));
        Ok(Watcher(make!(actorrt_loop_watch_path(this, path.as_ptr(), HANDLER, data, DROP))?))
    }

    fn follow_file(&self, path: PathBuf, all: bool, handler: &Object<'_>) -> PyResult<Watcher> {
        let (this, path, data) = (self.0.get(), c_path(path)?, into_data(handler));
        Ok(Watcher(make!(actorrt_loop_follow_file(this, path.as_ptr(), all, HANDLER, data, DROP))?))
    }

    fn listen(
        &self,
        host: CString,
        port: u16,
        settings: Settings,
        handler: &Object<'_>,
    ) -> PyResult<Listener> {
        let (this, host, options) = (self.0.get(), host.as_ptr(), settings.options()?);
        let data = into_data(handler);
        Ok(Listener(make!(actorrt_loop_listen(this, host, port, &options, HANDLER, data, DROP))?))
    }

    fn listen_unix(
        &self,
        path: PathBuf,
        settings: Settings,
        handler: &Object<'_>,
    ) -> PyResult<Listener> {
        let (this, options) = (self.0.get(), settings.options()?);
        if let Some((name, size)) = abstract_name(&path) {
            let data = into_data(handler);
            let made = make!(actorrt_loop_listen_abstract(
                this, name, size, &options, HANDLER, data, DROP
            ));
            return Ok(Listener(made?));
        }
        let path = c_path(path)?;
        let (path, data) = (path.as_ptr(), into_data(handler));
        Ok(Listener(make!(actorrt_loop_listen_unix(this, path, &options, HANDLER, data, DROP))?))
    }

    fn connect(&self, host: CString, port: u16, settings: Settings) -> PyResult<Stream> {
        let options = settings.options()?;
        Ok(Stream(make!(actorrt_loop_connect(self.0.get(), host.as_ptr(), port, &options))?))
    }

    fn connect_unix(&self, path: PathBuf, settings: Settings) -> PyResult<Stream> {
        let (this, options) = (self.0.get(), settings.options()?);
        if let Some((name, size)) = abstract_name(&path) {
            return Ok(Stream(make!(actorrt_loop_connect_abstract(this, name, size, &options))?));
        }
        let path = c_path(path)?;
        Ok(Stream(make!(actorrt_loop_connect_unix(this, path.as_ptr(), &options))?))
    }

    fn adopt(&self, descriptor: c_int, settings: Settings) -> PyResult<Stream> {
        let options = settings.options()?;
        Ok(Stream(make!(actorrt_loop_adopt(self.0.get(), descriptor, &options))?))
    }

    fn bind_udp(
        &self,
        host: CString,
        port: u16,
        reuse_port: bool,
        handler: &Object<'_>,
    ) -> PyResult<UdpSocket> {
        let (this, host, data) = (self.0.get(), host.as_ptr(), into_data(handler));
        let flags = bind_flags(reuse_port);
        let made = make!(actorrt_loop_bind_udp_with(this, host, port, flags, HANDLER, data, DROP));
        Ok(UdpSocket(made?))
    }
}
