//! The threads that run Python actors: each takes the GIL once for many turns.

pub mod threading;

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_int, c_void};
use std::mem;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

use self::threading::Names;
use crate::held::Held;
use crate::native::{Handle, Result, drop_box, make, options, run};
use crate::shim::{self, Attachment, Object};
use crate::{error, event_loop, gate, sys};

pub static HAS_GIL: AtomicBool = AtomicBool::new(true);
static DEFAULT: AtomicPtr<sys::actorrt_executor> = AtomicPtr::new(ptr::null_mut());
/// How many workers hold the GIL for a batch, or would like to.
static IN_BATCHES: AtomicUsize = AtomicUsize::new(0);
/// How many workers are giving up their thread states.
static STOPPING: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static BATCH: Cell<Option<Attachment>> = const { Cell::new(None) };
    static IS_IN_BATCH: Cell<bool> = const { Cell::new(false) };
    /// Keeps the thread's state, and so its `threading.local`s, from one batch to the next.
    static PIN: RefCell<Option<Attachment>> = const { RefCell::new(None) };
    static IS_INTERRUPTED: Cell<bool> = const { Cell::new(false) };
}

pub extern "C" fn start_thread(names: *mut c_void) {
    // SAFETY: the context of the hooks is their `Names`, or NULL in a simulation.
    let name = unsafe { names.cast::<Names>().as_ref() }.map(Names::next);
    gate::between_forks(|| begin_batch(names));
    gate::enter(|py| threading::enter(py, name.as_deref().unwrap_or("actorrt-sim")));
    end_batch(names);
}

pub extern "C" fn begin_batch(_: *mut c_void) {
    let Some(attachment) = gate::attach() else { return };
    BATCH.set(Some(attachment));
    IS_IN_BATCH.set(true);
    IN_BATCHES.fetch_add(1, Relaxed);
    if PIN.with_borrow(Option::is_none) {
        PIN.set(gate::attach());
    }
}

pub extern "C" fn end_batch(_: *mut c_void) {
    if IS_IN_BATCH.replace(false) {
        drop(BATCH.take());
        IN_BATCHES.fetch_sub(1, Relaxed);
    }
}

pub extern "C" fn stop_thread(_: *mut c_void) {
    let Some(pin) = PIN.take() else { return };
    // Whoever closes the gate after this has passed it sees the count.
    STOPPING.fetch_add(1, Relaxed);
    match gate::attach() {
        Some(last) => {
            last.clear_thread_locals();
            drop((pin, last));
            // With a new state, since from 3.13 only the end of the old one drops its locals, whose
            // finalizers may ask for the current thread.
            gate::between_forks(|| _ = gate::enter(threading::leave));
        }
        None => mem::forget(pin),
    }
    STOPPING.fetch_sub(1, Release);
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

/// If Ctrl-C has landed in a method or a task, it is also meant for whatever ran that.
pub fn note_if_interrupt(py: Python<'_>, failure: &PyErr) {
    if failure.is_instance_of::<PyKeyboardInterrupt>(py) {
        IS_INTERRUPTED.set(true);
        event_loop::stop_run();
    }
}

/// Runs methods or a task, and then raises an interrupt that they noted.
pub fn passing_on_interrupt<T>(run: impl FnOnce() -> T) -> PyResult<T> {
    IS_INTERRUPTED.set(false);
    let result = run();
    if IS_INTERRUPTED.take() { Err(PyKeyboardInterrupt::new_err(())) } else { Ok(result) }
}

/// A worker that has just answered lets go of the GIL a moment later. Asking for it any sooner
/// would cost a sleep in the kernel.
pub fn let_worker_finish() {
    const SPINS: usize = 200;
    if HAS_GIL.load(Relaxed) {
        let is_held = |_: &usize| IN_BATCHES.load(Relaxed) > 0;
        (0..SPINS).take_while(is_held).for_each(|_| std::hint::spin_loop());
    }
}

/// Finalization parks a worker that is still in Python, and a host's shutdown would wait for it.
pub fn let_workers_leave(py: Python<'_>) {
    /// As long as the library's shutdown gives a stop hook.
    const GRACE: Duration = Duration::from_millis(100);
    /// Without a GIL, a worker that is parked as it stops may hold a lock that finalization needs.
    const STOP_GRACE: Duration = Duration::from_secs(1);
    let began = Instant::now();
    py.detach(|| {
        for (count, grace) in [(&IN_BATCHES, GRACE), (&STOPPING, STOP_GRACE)] {
            while count.load(Acquire) > 0 && began.elapsed() < grace {
                thread::sleep(GRACE / 100);
            }
        }
    });
}

/// Like `gate::enter`.
///
/// # Safety
/// The runtime called us as part of a turn or a job, and not from inside one of our own calls.
pub unsafe fn enter_turn<T>(action: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    let action = |py: Python<'_>| {
        threading::follow_hooks(py);
        action(py)
    };
    // SAFETY: a batch is detached only inside our own calls and the user's.
    if is_worker() { unsafe { gate::stay(action) } } else { gate::enter(action) }
}

fn start(name: &CStr, threads: usize, dedicated: bool) -> Result<Handle<sys::actorrt_executor>> {
    let has_gil = HAS_GIL.load(Relaxed);
    let options = sys::actorrt_scheduler_options {
        name: name.as_ptr(),
        // More would only queue for the GIL.
        threads: if has_gil { 1 } else { threads },
        dedicated,
        thread_start: Some(start_thread),
        thread_stop: Some(stop_thread),
        batch_begin: Some(begin_batch),
        batch_end: Some(end_batch),
        batch_holds_lock: has_gil,
        ..options!(actorrt_scheduler_options_init)?
    };
    make!(actorrt_scheduler_create(&options, Names::context(name, dedicated), Names::DROP))
}

/// That of the calling thread's simulation, or NULL.
pub fn simulated() -> *mut sys::actorrt_executor {
    // SAFETY: it has no preconditions.
    unsafe { sys::actorrt_simulation_current() }
}

/// The thread's simulation, or else the Python actors' own scheduler.
pub fn default() -> Result<*mut sys::actorrt_executor> {
    Some(simulated()).filter(|it| !it.is_null()).map_or_else(shared, Ok)
}

/// Started on first use, and never released.
fn shared() -> Result<*mut sys::actorrt_executor> {
    if DEFAULT.load(Acquire).is_null() {
        let started = start(c"actorrt-py", 0, false)?;
        if DEFAULT.compare_exchange(ptr::null_mut(), started.get(), AcqRel, Acquire).is_ok() {
            mem::forget(started);
        }
    }
    Ok(DEFAULT.load(Acquire))
}

/// For the child of a fork.
pub fn forget_threads() {
    DEFAULT.store(ptr::null_mut(), Release);
    IN_BATCHES.store(0, Relaxed);
    STOPPING.store(0, Relaxed);
    // If this thread was a worker, it is now the main thread, and has signals to look for.
    IS_IN_BATCH.set(false);
    mem::forget(BATCH.take());
}

/// Runs `action` soon on `executor`, outside any actor.
pub fn post<F>(executor: *mut sys::actorrt_executor, action: F) -> Result
where
    F: FnOnce(Python<'_>) + Send + 'static,
{
    unsafe extern "C" fn resume<F: FnOnce(Python<'_>)>(
        data: *mut c_void,
        _: *mut sys::actorrt_value,
        _: *mut sys::actorrt_error,
    ) {
        // SAFETY: `data` is the box below, and this is a job.
        unsafe { (*data.cast::<Option<F>>()).take().and_then(|action| enter_turn(action)) };
    }
    let now = make!(actorrt_future_join(ptr::null(), 0))?;
    let (data, drop) = (Box::into_raw(Box::new(Some(action))).cast(), drop_box::<Option<F>>);
    let none = ptr::null_mut();
    run!(actorrt_future_then_on(now.get(), executor, none, Some(resume::<F>), data, Some(drop)))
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

/// A scheduler, a dedicated thread, or the executor of an event loop.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Executor(pub Handle<sys::actorrt_executor>);

impl Executor {
    pub fn or_default(executor: Option<&Self>) -> Result<*mut sys::actorrt_executor> {
        executor.map_or_else(default, |executor| Ok(executor.0.get()))
    }
}

#[pymethods]
impl Executor {
    #[new]
    fn new(name: CString, threads: usize, dedicated: bool) -> PyResult<Self> {
        Ok(Self(start(&name, threads, dedicated)?))
    }

    #[staticmethod]
    fn hosted() -> PyResult<(Self, c_int)> {
        let (fallback, mut executor, mut descriptor) = (shared()?, Handle::default(), 0);
        run!(actorrt_hosted_create(fallback, executor.out(), &mut descriptor))?;
        Ok((Self(executor), descriptor))
    }

    fn post(&self, action: Object<'_>) -> PyResult<()> {
        if gate::is_closed() {
            return Err(error::closed("the Python interpreter is ending").into());
        }
        let action = Held::new(action);
        Ok(post(self.0.get(), move |py| shim::discard_result(py, shim::call0(action.bind(py))))?)
    }

    fn run(&self) -> PyResult<()> {
        Ok(passing_on_interrupt(|| run!(actorrt_hosted_run(self.0.get())))??)
    }

    fn set_busy(&self, busy: bool) -> PyResult<()> {
        Ok(run!(actorrt_hosted_set_busy(self.0.get(), busy))?)
    }

    fn close(&self) -> PyResult<()> {
        Ok(run!(actorrt_hosted_close(self.0.get()))?)
    }
}
