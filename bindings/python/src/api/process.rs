//! The process as a whole: the log, the end of the runtime, SIGTERM and diagnostics.

use std::ffi::OsString;
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError, TryRecvError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use super::io::c_path;
use crate::actor::cell;
use crate::capi::OnlyPython;
use crate::runtime::prelude::*;
use crate::value::export::export;
use crate::value::import::import;

static LOG: Hook = Hook::new();
static BEFORE_SIGTERM_DRAIN: Hook = Hook::new();
static AFTER_SIGTERM_DRAIN: Hook = Hook::new();

#[derive(Clone)]
struct Line {
    level: u32,
    text: String,
    failure: capi::Error,
}

impl Line {
    fn log(self, py: Python<'_>) {
        let log = |failure| LOG.call(py, (self.level, self.text, failure));
        shim::discard_result(py, error::to_exception(py, &self.failure).and_then(log));
    }

    fn write_to_stderr(&self) {
        if self.level >= capi::LOG_WARNING {
            // There is nowhere to report that this failed.
            _ = writeln!(std::io::stderr(), "actorrt: {}", self.text);
        }
    }
}

/// What native threads log after a SIGTERM, when the workers that would pass it on may be gone.
fn last_lines() -> MutexGuard<'static, Vec<Line>> {
    static LINES: Mutex<Vec<Line>> = Mutex::new(Vec::new());
    LINES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Have the runtime's log go to `handler(level, line, exception)`.
#[pyfunction]
pub fn set_log_handler(handler: Py<PyAny>) {
    LOG.set(handler);
    capi::set_log_handler(Callback::log_handler(Arc::new(()), |_, level, text, failure| {
        let line = Line { level, text: text.to_string_lossy().into(), failure };
        if capi::is_terminating() && !gate::is_closed() && !gate::is_python_thread() {
            return last_lines().push(line);
        }
        let copy = line.clone();
        if !workers::run_or_post(|py| copy.log(py)) {
            line.write_to_stderr();
        }
    }));
}

/// Does nothing unless SIGTERM has its default action. The hooks are those of the first call.
#[pyfunction]
pub fn finish_on_sigterm(before: Py<PyAny>, after: Py<PyAny>) -> capi::Result {
    BEFORE_SIGTERM_DRAIN.set(before);
    AFTER_SIGTERM_DRAIN.set(after);
    capi::finish_on_sigterm(on_sigterm)
}

/// This thread never waits for the GIL, which a long computation may be holding. So the grace
/// bounds the drain, and the report of what was cut off still gets out.
fn on_sigterm() {
    /// How long the last log lines wait for the GIL, before they go to standard error.
    const REPORT_WAIT: Duration = Duration::from_millis(50);
    /// The receiver is disconnected once `action` has run, or cannot.
    fn in_python(action: impl FnOnce(Python<'_>) + Send + 'static) -> mpsc::Receiver<()> {
        let (running, ended) = mpsc::channel();
        _ = thread::Builder::new().spawn(move || {
            gate::enter(action);
            drop(running);
        });
        ended
    }
    if !cell::has_actors() {
        return;
    }
    let take_lines = || mem::take(&mut *last_lines());
    let prepared = in_python(|py| shim::discard_result(py, BEFORE_SIGTERM_DRAIN.call(py, ())));
    let drained = capi::drain(OnlyPython(false));
    _ = capi::finish(OnlyPython(false), drained.is_ok());
    let reported = in_python(move |py| {
        take_lines().into_iter().for_each(|line| line.log(py));
        shim::discard_result(py, AFTER_SIGTERM_DRAIN.call(py, ()));
    });
    _ = reported.recv_timeout(REPORT_WAIT);
    take_lines().iter().for_each(Line::write_to_stderr);
    let is_starved = drained.is_err() && prepared.try_recv() == Err(TryRecvError::Empty);
    // The runtime bounds this wait by the grace. An exit that overtakes the thread parks it for good,
    // and has flushed by then.
    while !is_starved
        && gate::is_alive()
        && reported.recv_timeout(REPORT_WAIT) == Err(RecvTimeoutError::Timeout)
    {}
}

functions! {
    fn set_exit_grace(grace: Time) = capi::set_exit_grace;
    /// For a thread that does only the actors' work, so that a shutdown accepts what it sends.
    fn adopt_thread() = capi::adopt_thread;
    fn live_handles() -> usize = capi::live_handles;
    fn to_seconds(time: Time) -> f64 = Time::seconds;
    fn set_debug(enabled: bool) = capi::set_debug;
    /// Have a turn that runs for longer log a warning. It is 10 s at first.
    fn set_long_turn_limit(limit: Time) = capi::set_long_turn_limit;
}

#[pyfunction]
pub fn shutdown(py: Python<'_>, timeout: Time) -> PyResult<()> {
    block(py, || capi::shutdown(timeout))
}

#[pyfunction]
pub fn drain(py: Python<'_>, only_python: bool) -> PyResult<()> {
    block(py, || capi::drain(OnlyPython(only_python)))
}

#[pyfunction]
pub fn finish(py: Python<'_>, only_python: bool, drains: bool) -> PyResult<()> {
    block(py, || capi::finish(OnlyPython(only_python), drains))
}

#[pyfunction]
pub fn forget_parent() {
    fork::begin_generation();
    gate::forget_other_threads();
    workers::forget_threads();
    cell::forget_actors();
}

/// With `action` bound, an entry for `gc.callbacks`. One in Python would slow every collection, and
/// swallow a Ctrl-C that landed in it.
#[pyfunction]
pub fn if_uncollectable(action: &Object<'_>, phase: &str, info: &Dict<'_>) -> PyResult<()> {
    if phase == "stop"
        && let Some(count) = info.get_item(intern!(info.py(), "uncollectable"))?
        && count.is_truthy()?
    {
        shim::call(action, (count,))?;
    }
    Ok(())
}

/// `backtraces(cell, address)` gives a list of texts for a busy Python actor.
#[pyfunction]
pub fn dump(format: u32, backtraces: Object<'_>) -> Returned<'_> {
    let py = backtraces.py();
    let of_actor = Callback::backtraces(Held::new(backtraces), |backtraces, actor| {
        let texts = |py: Python<'_>| {
            let cell = cell::ActorCell::of(py, actor)?;
            let texts = shim::call(backtraces.bind(py), (cell, actor.address()));
            texts.and_then(|it| export(&it)).map_err(|it| shim::write_unraisable(py, it, None)).ok()
        };
        gate::enter(texts).flatten().unwrap_or_default()
    });
    import(py, &capi::dump(format, of_actor)?)
}

#[pyfunction]
pub fn metrics(py: Python<'_>) -> Returned<'_> {
    import(py, &block(py, capi::metrics)?)
}

#[pyfunction]
pub fn start_trace(path: OsString, max_turns: usize) -> capi::Result {
    capi::start_trace(&c_path(path)?, max_turns)
}

/// Write the trace now, and not at the shutdown or the exit.
#[pyfunction]
pub fn stop_trace(py: Python<'_>) -> PyResult<()> {
    block(py, capi::stop_trace)
}
