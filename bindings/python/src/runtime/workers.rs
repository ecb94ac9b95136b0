//! The threads that run Python code. Each takes the GIL once for a batch of many turns.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use super::hook::Hook;
use crate::capi::{Executor, Result, ThreadHooks, Turn};
use crate::cpython::prelude::*;

static HAS_GIL: AtomicBool = AtomicBool::new(true);
static SHARED: AtomicPtr<Executor> = AtomicPtr::new(ptr::null_mut());
/// How many workers hold the GIL for a batch, or would like to.
static IN_BATCHES: AtomicUsize = AtomicUsize::new(0);
/// A thread has asked for an answer, and has yet to let go of the GIL to wait for it.
static IS_WAIT_EXPECTED: AtomicBool = AtomicBool::new(false);
/// How many workers are giving up their thread states.
static STOPPING: AtomicUsize = AtomicUsize::new(0);
/// How often `threading.settrace` and `threading.setprofile` have been called.
static TRACER_CHANGES: AtomicUsize = AtomicUsize::new(0);

static ON_START: Hook = Hook::new();
static ON_STOP: Hook = Hook::new();
static ON_TRACER_CHANGE: Hook = Hook::new();

thread_local! {
    static BATCH: Cell<Option<shim::Attachment>> = const { Cell::new(None) };
    static IS_IN_BATCH: Cell<bool> = const { Cell::new(false) };
    /// Keeps the thread's state, and so its `threading.local`s, from one batch to the next.
    static PIN: RefCell<Option<shim::Attachment>> = const { RefCell::new(None) };
    static TRACER_CHANGES_SEEN: Cell<usize> = const { Cell::new(0) };
}

/// Set what each worker calls, and say whether the workers have to share a GIL.
#[pyfunction]
pub fn set_worker_hooks(start: Py<PyAny>, stop: Py<PyAny>, retrace: Py<PyAny>, has_gil: bool) {
    ON_START.set(start);
    ON_STOP.set(stop);
    ON_TRACER_CHANGE.set(retrace);
    HAS_GIL.store(has_gil, Relaxed);
}

#[pyfunction]
pub fn note_tracer_change() {
    TRACER_CHANGES.fetch_add(1, Relaxed);
}

/// What the user has a thread run, first and last.
pub trait UserHooks: Send + Sync {
    fn on_start(&self, py: Python<'_>);
    fn on_stop(&self, py: Python<'_>);
}

/// The threads of one executor.
pub struct Workers {
    name: String,
    /// `None` for a dedicated thread, whose name needs no number.
    started: Option<AtomicUsize>,
    hooks: Option<Box<dyn UserHooks>>,
}

impl Workers {
    pub fn new(name: &CStr, is_dedicated: bool, hooks: Option<Box<dyn UserHooks>>) -> Self {
        let started = (!is_dedicated).then(AtomicUsize::default);
        Self { name: name.to_string_lossy().into(), started, hooks }
    }
}

impl ThreadHooks for Workers {
    unsafe fn start(this: Option<&Self>) {
        let name = this.map_or("actorrt-sim".into(), |Self { name, started, .. }| match started {
            Some(started) => format!("{name}-{}", started.fetch_add(1, Relaxed)),
            None => name.clone(),
        });
        // SAFETY: the thread is in no batch yet.
        gate::between_forks(|| unsafe { Self::begin_batch() });
        gate::enter(|py| {
            shim::discard_result(py, ON_START.call(py, (name,)));
            this.and_then(|it| it.hooks.as_ref()).inspect(|hooks| hooks.on_start(py));
        });
        // SAFETY: it ends that batch, whose only call has returned.
        unsafe { Self::end_batch() }
    }

    unsafe fn begin_batch() {
        let_asker_finish();
        // SAFETY: it ends with the batch, after the turns.
        let Some(attachment) = (unsafe { gate::attach() }) else { return };
        BATCH.set(Some(attachment));
        IS_IN_BATCH.set(true);
        IN_BATCHES.fetch_add(1, Relaxed);
        if PIN.with_borrow(Option::is_none) {
            // SAFETY: it ends when the thread stops.
            PIN.set(unsafe { gate::attach() });
        }
    }

    unsafe fn end_batch() {
        if IS_IN_BATCH.replace(false) {
            drop(BATCH.take());
            IN_BATCHES.fetch_sub(1, Relaxed);
        }
    }

    unsafe fn stop(this: Option<&Self>) {
        let Some(pin) = PIN.take() else { return };
        // Whoever closes the gate after this has passed it sees the count.
        STOPPING.fetch_add(1, Relaxed);
        // While the thread still has its locals.
        this.and_then(|it| it.hooks.as_ref()).inspect(|hooks| _ = enter(|py| hooks.on_stop(py)));
        // SAFETY: no token is made before it ends.
        match unsafe { gate::attach() } {
            Some(last) => {
                last.clear_thread_locals();
                drop((pin, last));
                // The hook gets a new thread state. From 3.13 only the end of the old one drops its
                // locals, whose finalizers may ask for the current thread.
                let leave = |py: Python<'_>| shim::discard_result(py, ON_STOP.call(py, ()));
                gate::between_forks(|| _ = gate::enter(leave));
            }
            None => mem::forget(pin),
        }
        STOPPING.fetch_sub(1, Release);
    }
}

pub fn is_worker() -> bool {
    IS_IN_BATCH.get()
}

/// For an `action` that lets go of the GIL and runs turns, which must then take it for themselves.
pub fn outside_batch<T>(action: impl FnOnce() -> T) -> T {
    let was_in_batch = IS_IN_BATCH.replace(false);
    let result = action();
    IS_IN_BATCH.set(was_in_batch);
    result
}

/// Spins while another thread is about to let go of the GIL. Asking for it any sooner would cost
/// a sleep in the kernel, which takes longer.
fn await_handover(is_pending: impl Fn() -> bool) {
    const LIMIT: Duration = Duration::from_micros(10);
    if is_pending() && HAS_GIL.load(Relaxed) {
        let began = Instant::now();
        while is_pending() && began.elapsed() < LIMIT {
            std::hint::spin_loop();
        }
    }
}

/// For an ask that is sent with the GIL. The wait for its answer usually comes next.
pub fn expect_wait() {
    if HAS_GIL.load(Relaxed) && !is_worker() {
        IS_WAIT_EXPECTED.store(true, Relaxed);
    }
}

fn let_asker_finish() {
    if IS_WAIT_EXPECTED.load(Relaxed) {
        await_handover(|| IS_WAIT_EXPECTED.load(Relaxed));
        IS_WAIT_EXPECTED.store(false, Relaxed);
    }
}

/// Runs `wait` without the GIL, which it hands to a worker and back.
pub fn detach_for<T: Send>(py: Python<'_>, wait: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        if IS_WAIT_EXPECTED.load(Relaxed) {
            IS_WAIT_EXPECTED.store(false, Relaxed);
        }
        let result = wait();
        // A worker that has just answered ends its batch a moment later.
        await_handover(|| IN_BATCHES.load(Relaxed) > 0 && !is_worker());
        result
    })
}

/// Keep the runtime's threads out of the interpreter from now on.
#[pyfunction]
pub fn close_gate(py: Python<'_>) {
    /// As long as the library's shutdown gives a stop hook.
    const GRACE: Duration = Duration::from_millis(100);
    /// Without a GIL, a worker that is parked as it stops may hold a lock that finalization needs.
    const STOP_GRACE: Duration = Duration::from_secs(1);
    gate::close(py);
    // Finalization parks a worker that is still in Python, and a host's shutdown would wait for it.
    let began = Instant::now();
    py.detach(|| {
        for (count, grace) in [(&IN_BATCHES, GRACE), (&STOPPING, STOP_GRACE)] {
            while count.load(Acquire) > 0 && began.elapsed() < grace {
                thread::sleep(GRACE / 100);
            }
        }
    });
}

/// Runs the user's code, so that a tracer also sees the threads that are older than it.
#[inline]
fn traced<T>(py: Python<'_>, action: impl FnOnce(Python<'_>) -> T) -> T {
    // Whatever orders the call after the change also makes the new count visible.
    let changes = TRACER_CHANGES.load(Relaxed);
    if changes != 0 && TRACER_CHANGES_SEEN.replace(changes) != changes {
        shim::discard_result(py, ON_TRACER_CHANGE.call(py, ()));
    }
    action(py)
}

/// Like `gate::enter`, for a call or a task that may run inside a blocking wait.
pub fn enter<T>(action: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    gate::enter(|py| traced(py, action))
}

/// The same, and cheaper on a worker.
pub fn enter_turn<T>(_: Turn<'_>, action: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    // SAFETY: a batch is detached only inside a blocking wait, and a turn is not.
    if is_worker() { unsafe { gate::stay(|py| traced(py, action)) } } else { enter(action) }
}

pub fn start(
    name: &CStr,
    threads: usize,
    dedicated: bool,
    hooks: Option<Box<dyn UserHooks>>,
) -> Result<Executor> {
    let has_gil = HAS_GIL.load(Relaxed);
    // More would only queue for the GIL.
    let threads = if has_gil { 1 } else { threads };
    Executor::scheduler(name, threads, dedicated, has_gil, Workers::new(name, dedicated, hooks))
}

/// The Python actors' own scheduler. It is started on first use, and never released.
pub fn shared() -> Result<&'static Executor> {
    if SHARED.load(Acquire).is_null() {
        let started = Box::into_raw(Box::new(start(c"actorrt-py", 0, false, None)?));
        if SHARED.compare_exchange(ptr::null_mut(), started, AcqRel, Acquire).is_err() {
            // SAFETY: nobody else has seen it.
            drop(unsafe { Box::from_raw(started) });
        }
    }
    // SAFETY: it is never freed, and only a fork on this thread could have reset it.
    Ok(unsafe { &*SHARED.load(Acquire) })
}

/// `given`, or else the thread's simulation, or else the shared scheduler.
pub fn or_default(given: Option<&Executor>) -> Result<Cow<'_, Executor>> {
    let chosen = given.map(Cow::Borrowed).or_else(|| Executor::simulated().map(Cow::Owned));
    chosen.map_or_else(|| shared().map(Cow::Borrowed), Ok)
}

/// For the child of a fork.
pub fn forget_threads() {
    SHARED.store(ptr::null_mut(), Release);
    IN_BATCHES.store(0, Relaxed);
    STOPPING.store(0, Relaxed);
    // If this thread was a worker, it is now the main thread, and has signals to look for.
    IS_IN_BATCH.set(false);
    mem::forget(BATCH.take());
}

/// Runs `action` soon on `executor`, outside any actor.
pub fn post(executor: &Executor, action: impl FnOnce(Python<'_>) + Send + 'static) -> Result {
    executor.post(|turn| _ = enter_turn(turn, action))
}

/// Runs `action` now on a thread that Python knows, and otherwise leaves it to a Python worker.
/// False if it will not run.
pub fn run_or_post(action: impl FnOnce(Python<'_>) + Send + 'static) -> bool {
    if gate::is_python_thread() {
        gate::enter(action).is_some()
    } else {
        !gate::is_closed() && shared().and_then(|executor| post(executor, action)).is_ok()
    }
}
