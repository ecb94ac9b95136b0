//! An asyncio loop's hosted executor, as far as each `await` needs it. `_loops.py` has the rest.
//!
//! Whenever an iteration of the loop would have nothing to run but the executor, that goes on
//! without one, for up to a slice of time. So timers and I/O wait no longer than a slice and a call.
//!
//! A simulation's loop takes none of those shortcuts, which go by the real clock.
//!
//! Only `is_open` is for other threads than the loop's.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::executor::Executor;
use crate::call::future::Future;
use crate::cpython::asyncio;
use crate::runtime::held::Field;
use crate::runtime::prelude::*;

const SLICE_NANOSECONDS: u64 = 500_000;

fn nanoseconds() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// Unlike the system's, it is never reused.
fn thread_number() -> u64 {
    static LATEST: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(LATEST.fetch_add(1, Relaxed) + 1);
    }
    NUMBER.get()
}

#[pyclass(frozen, subclass, module = "actorrt._native")]
pub struct Host {
    pub executor: capi::Executor,
    #[pyo3(get)]
    descriptor: i32,
    is_simulated: bool,
    is_open: AtomicBool,
    thread: AtomicU64,
    slice_end: AtomicU64,
    /// How many calls of `serve` are under way, each inside the last.
    depth: AtomicU32,
    /// The `async` calls that those are to start.
    unstarted: Mutex<VecDeque<Field>>,
}

impl Host {
    pub fn depth(&self) -> u32 {
        self.depth.load(Relaxed)
    }

    fn unstarted(&self) -> MutexGuard<'_, VecDeque<Field>> {
        self.unstarted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a message that `serve` is running. Its call's `_start_now` comes after the turns.
    pub fn start_after_turns(&self, call: Object<'_>) {
        self.unstarted().push_back(Field::new(call));
    }

    fn start_all(&self, method: &Str<'_>) -> PyResult<()> {
        let next = || self.unstarted().pop_front();
        while let Some(call) = next() {
            shim::call_method(call.bind(method.py()), method, ())?;
        }
        Ok(())
    }

    /// Runs `action` for the loop, which has just called it, with a new slice and no wakes.
    pub fn enter<T>(&self, action: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        self.begin_slice();
        self.executor.defer_wakes(action)?
    }

    /// Whether the loop's next iteration would have nothing to run but the executor.
    pub fn is_alone(&self, event_loop: &Object<'_>) -> bool {
        !self.is_simulated && asyncio::has_nothing_ready(event_loop)
    }

    pub fn can_skip_iteration(&self, event_loop: &Object<'_>) -> bool {
        nanoseconds() < self.slice_end.load(Relaxed) && self.is_alone(event_loop)
    }

    fn run(&self) -> PyResult<()> {
        self.thread.store(thread_number(), Relaxed);
        Ok(interrupt::passing_on_interrupt(|| self.executor.run())??)
    }

    /// Runs the waiting messages, and the first steps of their tasks. No task may be current.
    fn serve(&self, event_loop: &Object<'_>, until: Option<&Future>) -> PyResult<()> {
        let py = event_loop.py();
        let rounds = || {
            while self.is_open() {
                self.run()?;
                self.start_all(intern!(py, "_start_now"))?;
                let is_over = until.map_or(Ok(false), Future::done)?;
                if is_over || !self.executor.has_work()? || !self.can_skip_iteration(event_loop) {
                    break;
                }
            }
            Ok(())
        };
        self.depth.store(self.depth() + 1, Relaxed);
        let served: PyResult<()> = rounds();
        self.depth.store(self.depth() - 1, Relaxed);
        served.and(self.start_all(intern!(py, "start_soon")))
    }
}

#[pymethods]
impl Host {
    #[new]
    #[pyo3(signature = (simulation = None))]
    fn new(simulation: Option<&Executor>) -> capi::Result<Self> {
        let fallback = if let Some(it) = simulation { &it.0 } else { workers::shared()? };
        let (executor, descriptor) = capi::Executor::hosted(fallback)?;
        let (thread, slice_end, depth, unstarted) = Default::default();
        let (is_simulated, is_open) = (simulation.is_some(), AtomicBool::new(true));
        Ok(Self {
            executor,
            descriptor,
            is_simulated,
            is_open,
            thread,
            slice_end,
            depth,
            unstarted,
        })
    }

    #[getter(executor)]
    fn get_executor(&self) -> capi::Executor {
        self.executor.clone()
    }

    #[getter]
    pub fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// Return false if it was closed before.
    fn close_executor(&self) -> capi::Result<bool> {
        let was_open = self.is_open.swap(false, Relaxed);
        was_open.then(|| self.executor.close()).transpose().map(|_| was_open)
    }

    fn has_work(&self) -> capi::Result<bool> {
        self.executor.has_work()
    }

    /// For a simulation's loop, in place of a poll.
    fn wait(&self, py: Python<'_>, nanoseconds: Option<i64>) -> PyResult<()> {
        let timeout = nanoseconds.map_or(Time::FOREVER, Time);
        Ok(py.detach(|| self.executor.wait(timeout))?)
    }

    /// Make the executor this thread's, since a loop may be run by one and then another.
    pub fn follow_loop(&self) -> PyResult<()> {
        if self.thread.load(Relaxed) == thread_number() { Ok(()) } else { self.run() }
    }

    fn on_readable(&self, event_loop: &Object<'_>) -> PyResult<()> {
        if !self.is_open() {
            Ok(())
        } else if asyncio::has_native_tasks(event_loop.py()) {
            self.enter(|| self.serve(event_loop, None))
        } else {
            self.run()
        }
    }

    /// The same for a task that has stepped aside, until `future` is done.
    fn serve_until(&self, event_loop: &Object<'_>, future: &Future) -> PyResult<()> {
        self.serve(event_loop, Some(future))
    }

    /// For a task that the loop has just resumed.
    fn begin_slice(&self) {
        self.slice_end.store(nanoseconds() + SLICE_NANOSECONDS, Relaxed);
    }

    /// For a task that awaits `future`. With nothing else to do the loop would only go to sleep and
    /// be woken, so this gives a worker a moment to answer. Return true if it has, and yet the task
    /// must yield to the loop.
    pub fn spin(&self, future: &Future, event_loop: &Object<'_>, task: &Object<'_>) -> bool {
        future.is_from_worker
            && self.is_alone(event_loop)
            && !asyncio::has_cancel_pending(task)
            && future.spin(task.py())
            && (!self.can_skip_iteration(event_loop) || asyncio::has_cancel_pending(task))
    }
}
