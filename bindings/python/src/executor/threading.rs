//! Makes the threads of schedulers and pools known to Python's `threading`, through `_threads.py`.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::native::drop_box;
use crate::shim;

/// The functions of `_threads.py`.
#[derive(FromPyObject)]
struct Functions {
    enter: Py<PyAny>,
    leave: Py<PyAny>,
    apply_hooks: Py<PyAny>,
}

static FUNCTIONS: PyOnceLock<Functions> = PyOnceLock::new();
/// How often `threading.settrace` and `threading.setprofile` have been called.
static HOOK_CHANGES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static HOOK_CHANGES_SEEN: Cell<usize> = const { Cell::new(0) };
}

/// What an executor's threads are called. It is the context of their hooks.
pub struct Names {
    stem: String,
    /// `None` for a dedicated thread, which needs no number.
    started: Option<AtomicUsize>,
}

impl Names {
    pub const DROP: Option<unsafe extern "C" fn(*mut c_void)> = Some(drop_box::<Self>);

    pub fn context(stem: &CStr, is_dedicated: bool) -> *mut c_void {
        let started = (!is_dedicated).then(AtomicUsize::default);
        Box::into_raw(Box::new(Self { stem: stem.to_string_lossy().into(), started })).cast()
    }

    pub fn next(&self) -> String {
        match &self.started {
            Some(started) => format!("{}-{}", self.stem, started.fetch_add(1, Relaxed)),
            None => self.stem.clone(),
        }
    }
}

pub fn install(py: Python<'_>) -> PyResult<()> {
    #[pyfunction]
    fn note_hook_change() {
        HOOK_CHANGES.fetch_add(1, Relaxed);
    }

    let module = py.import("actorrt._threads")?;
    // A reload of the package brings the same again.
    if FUNCTIONS.set(py, module.extract()?).is_ok() {
        module.call_method1("install", (wrap_pyfunction!(note_hook_change, py)?,))?;
    }
    Ok(())
}

fn functions(py: Python<'_>) -> &'static Functions {
    FUNCTIONS.get(py).expect("importing the package installs them")
}

pub fn enter(py: Python<'_>, name: &str) {
    shim::discard_result(py, shim::call(functions(py).enter.bind(py), (name,)));
}

pub fn leave(py: Python<'_>) {
    shim::discard_result(py, shim::call0(functions(py).leave.bind(py)));
}

/// For before each call or task, so that a tracer also sees the threads that are older than it.
#[inline]
pub fn follow_hooks(py: Python<'_>) {
    // Whatever orders the call after the change also makes the new count visible.
    let changes = HOOK_CHANGES.load(Relaxed);
    if changes != 0 && HOOK_CHANGES_SEEN.replace(changes) != changes {
        apply_hooks(py);
    }
}

#[cold]
fn apply_hooks(py: Python<'_>) {
    shim::discard_result(py, shim::call0(functions(py).apply_hooks.bind(py)));
}
