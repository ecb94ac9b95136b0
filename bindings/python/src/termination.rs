//! What happens between a SIGTERM and the death of the process.
//!
//! The thread that the runtime lends for that never waits for the GIL, which a long computation may
//! be holding. So the grace bounds the drain, and the report of what was cut off still gets out.

use std::ffi::c_void;
use std::sync::mpsc::{self, TryRecvError};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{mem, ptr, thread};

use pyo3::prelude::*;

use crate::native::run;
use crate::process::Line;
use crate::shim::{self, Object};
use crate::{gate, spawn, sys};

/// How long the last log lines wait for the GIL, before they go to standard error.
const REPORT_WAIT: Duration = Duration::from_millis(50);

struct Hooks {
    before: Py<PyAny>,
    after: Py<PyAny>,
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();
/// The log lines of native threads, which may outlast the workers that would pass them on.
static LAST_LINES: Mutex<Vec<Line>> = Mutex::new(Vec::new());

/// Does nothing unless SIGTERM has its default action. The hooks are those of the first call.
#[pyfunction]
pub fn finish_on_sigterm(before: Object<'_>, after: Object<'_>) -> PyResult<()> {
    HOOKS.get_or_init(|| Hooks { before: before.unbind(), after: after.unbind() });
    Ok(run!(actorrt_finish_on_sigterm(Some(finish), ptr::null_mut()))?)
}

pub fn is_under_way() -> bool {
    // SAFETY: it has no preconditions.
    unsafe { sys::actorrt_is_terminating() }
}

pub fn keep_for_report(line: Line) {
    LAST_LINES.lock().unwrap_or_else(PoisonError::into_inner).push(line);
}

fn take_lines() -> Vec<Line> {
    mem::take(&mut LAST_LINES.lock().unwrap_or_else(PoisonError::into_inner))
}

/// The receiver is disconnected once `action` has run, or cannot.
fn in_python(action: impl FnOnce(Python<'_>) + Send + 'static) -> mpsc::Receiver<()> {
    let (running, ended) = mpsc::channel();
    _ = thread::Builder::new().spawn(move || {
        gate::enter(action);
        drop(running);
    });
    ended
}

extern "C" fn finish(_: *mut c_void) {
    let Some(hooks) = HOOKS.get().filter(|_| spawn::has_actors()) else { return };
    let call =
        |py: Python<'_>, hook: &Py<PyAny>| shim::discard_result(py, shim::call0(hook.bind(py)));

    let prepared = in_python(move |py| call(py, &hooks.before));
    let drained = run!(actorrt_drain(ptr::null()));
    _ = run!(actorrt_finish(ptr::null(), drained.is_ok()));
    let reported = in_python(move |py| {
        take_lines().into_iter().for_each(|line| line.log(py));
        call(py, &hooks.after);
    });
    _ = reported.recv_timeout(REPORT_WAIT);
    take_lines().iter().for_each(Line::write_to_stderr);
    let is_starved = drained.is_err() && prepared.try_recv() == Err(TryRecvError::Empty);
    if !is_starved {
        // The runtime bounds this wait by the grace.
        _ = reported.recv();
    }
}
