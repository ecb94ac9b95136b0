//! The one way from the runtime into the interpreter. It closes before finalization begins.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use pyo3::ffi;
use pyo3::prelude::*;

use crate::shim::Attachment;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
/// The threads that found it open and are not attached yet.
static PASSING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The thread that closed it is the one that will finalize, so it cannot race with that.
    static HAS_KEY: Cell<bool> = const { Cell::new(false) };
}

/// Runs `action` while the interpreter is sure to exist. `None` once the gate is closed.
fn pass<T>(action: impl FnOnce() -> T) -> Option<T> {
    // Either `close` sees this count, or this sees that it is closed.
    PASSING.fetch_add(1, SeqCst);
    // SAFETY: it may be asked at any time.
    let is_open =
        !IS_CLOSED.load(SeqCst) || (HAS_KEY.get() && unsafe { ffi::Py_IsInitialized() } != 0);
    let result = is_open.then(action);
    PASSING.fetch_sub(1, SeqCst);
    result
}

pub fn attach() -> Option<Attachment> {
    // SAFETY: the gate is open.
    pass(|| unsafe { Attachment::new() })
}

/// Runs `action` attached, from any thread in any state. `None` once the gate is closed.
pub fn enter<T>(action: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    let _attachment = attach()?;
    let [mut class, mut exception, mut traceback] = [ptr::null_mut(); 3];
    // SAFETY: the thread is attached, so the interpreter exists.
    #[allow(deprecated, reason = "its successor is not in the stable ABI of 3.10")]
    unsafe {
        // A release may bring us here while an exception unwinds, and no code may run with one set.
        ffi::PyErr_Fetch(&mut class, &mut exception, &mut traceback);
        let result = Python::attach_unchecked(action);
        ffi::PyErr_Restore(class, exception, traceback);
        Some(result)
    }
}

/// Like `enter`, and cheaper.
///
/// # Safety
/// The thread is attached.
pub unsafe fn stay<T>(action: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    // SAFETY: promised by the caller.
    (!IS_CLOSED.load(Relaxed)).then(|| unsafe { Python::attach_unchecked(action) })
}

/// Any other thread may be a native worker, which must never wait for the GIL.
pub fn is_python_thread() -> bool {
    // SAFETY: the gate is open.
    pass(|| unsafe { !ffi::PyGILState_GetThisThreadState().is_null() }).unwrap_or(false)
}

pub fn is_closed() -> bool {
    IS_CLOSED.load(SeqCst)
}

pub fn close(py: Python<'_>) {
    HAS_KEY.set(true);
    IS_CLOSED.store(true, SeqCst);
    py.detach(|| {
        while PASSING.load(SeqCst) > 0 {
            thread::yield_now();
        }
    });
}

/// For the child of a fork, which lacks the threads that were passing.
pub fn forget_other_threads() {
    PASSING.store(0, SeqCst);
}
