//! The one way from the runtime into the interpreter. It closes before finalization begins.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyImportError;
use pyo3::ffi;
use pyo3::prelude::*;

use super::shim::Attachment;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
/// The interpreter has been finalized, so one that exists now is another.
static HAS_ENDED: AtomicBool = AtomicBool::new(false);
/// The threads that found it open and are not attached yet.
static PASSING: AtomicUsize = AtomicUsize::new(0);

/// The forks that are under way, and the threads that are attaching for the first time. Each waits
/// for the other, since up to CPython 3.11 a child would inherit the lock that such a thread holds.
static FORKS: AtomicUsize = AtomicUsize::new(0);
static FIRST_ATTACHES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The thread that closed it is the one that will finalize, so it cannot race with that.
    static IS_CLOSER: Cell<bool> = const { Cell::new(false) };
}

/// Refuses all but the first main interpreter of the process. The runtime's threads attach to the
/// main one, and this module keeps classes and strings in statics, so it must precede any use of
/// those.
pub fn admit(_: Python<'_>) -> PyResult<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn note_end() {
        IS_CLOSED.store(true, SeqCst);
        HAS_ENDED.store(true, SeqCst);
    }

    let refuse = |why: &'static str| Err(PyImportError::new_err(why));
    // SAFETY: the thread is attached.
    if unsafe { ffi::PyInterpreterState_GetID(ffi::PyInterpreterState_Get()) } != 0 {
        return refuse("actorrt works only in the main interpreter, and this is a subinterpreter");
    }
    if HAS_ENDED.load(SeqCst) {
        return refuse(
            "actorrt works in only one interpreter of a process, and that one has been finalized",
        );
    }
    // SAFETY: the thread is attached, and an extension module is never unloaded.
    if !IS_WATCHING.load(SeqCst) && unsafe { ffi::Py_AtExit(Some(note_end)) } != 0 {
        return refuse("actorrt needs Py_AtExit, which has no room for another function");
    }
    IS_WATCHING.store(true, SeqCst);
    Ok(())
}

/// False once finalization has begun.
pub fn is_alive() -> bool {
    // SAFETY: it may be asked at any time.
    !HAS_ENDED.load(SeqCst) && unsafe { ffi::Py_IsInitialized() } != 0
}

/// Runs `action` while the interpreter is sure to exist. `None` once the gate is closed.
fn pass<T>(action: impl FnOnce() -> T) -> Option<T> {
    // Either `close` sees this count, or this sees that it is closed.
    PASSING.fetch_add(1, SeqCst);

    let is_open = !IS_CLOSED.load(SeqCst) || (IS_CLOSER.get() && is_alive());
    let result = is_open.then(action);
    PASSING.fetch_sub(1, SeqCst);
    result
}

/// Bounded, since the other side may need a lock of the user's.
fn await_none(count: &AtomicUsize) {
    let deadline = Instant::now() + Duration::from_secs(1);
    while count.load(SeqCst) > 0 && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(50));
    }
}

/// Runs a thread's first attachment, at a moment when no other forks.
pub fn between_forks(attach: impl FnOnce()) {
    FIRST_ATTACHES.fetch_add(1, SeqCst);
    for _ in (0..3).take_while(|_| FORKS.load(SeqCst) > 0) {
        FIRST_ATTACHES.fetch_sub(1, SeqCst);
        await_none(&FORKS);
        FIRST_ATTACHES.fetch_add(1, SeqCst);
    }
    attach();
    FIRST_ATTACHES.fetch_sub(1, SeqCst);
}

#[pyfunction]
pub fn begin_fork(py: Python<'_>) {
    FORKS.fetch_add(1, SeqCst);
    if FIRST_ATTACHES.load(SeqCst) > 0 {
        py.detach(|| await_none(&FIRST_ATTACHES));
    }
}

#[pyfunction]
pub fn end_fork() {
    FORKS.fetch_sub(1, SeqCst);
}

/// # Safety
/// The attachment ends after those that the thread makes later, and not while a `Python<'_>` that
/// came later is alive, since its end may let go of the GIL.
pub unsafe fn attach() -> Option<Attachment> {
    // SAFETY: the gate is open.
    pass(|| unsafe { Attachment::new() })
}

/// Runs `action` attached, from any thread in any state. `None` once the gate is closed.
pub fn enter<T>(action: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    // SAFETY: it outlasts `action`, and the token that it is given.
    let _attachment = unsafe { attach() }?;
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
    IS_CLOSER.set(true);
    IS_CLOSED.store(true, SeqCst);
    py.detach(|| {
        while PASSING.load(SeqCst) > 0 {
            thread::yield_now();
        }
    });
}

/// For the child of a fork, which lacks the threads that were passing.
pub fn forget_other_threads() {
    [&PASSING, &FORKS, &FIRST_ATTACHES].iter().for_each(|count| count.store(0, SeqCst));
}
