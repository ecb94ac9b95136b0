//! Tasks as handles, and the options of any task.

use std::ffi::c_void;

use actorrt_core::base::task::Closure;
use actorrt_core::base::{Draft, Handle, Result, UserData};
use actorrt_core::pool::{Submission, TaskHandle};

use crate::boundary::{
    Opaque, Options, Out, duration, give, guard, handle, init_options, nanoseconds, read_options,
    required,
};
use crate::handle::actorrt_callback;
use crate::message::actorrt_run;
use crate::process::ACTORRT_FOREVER;
use crate::status::actorrt_status;

/// What a queue holds: work that runs at most once, with a priority and a due time. If a pool made
/// it, destroying it unrun fails its future, and is logged.
pub struct actorrt_task;

impl Opaque for actorrt_task {
    type Core = TaskHandle;
}

/// The settings of one task.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_task_options {
    /// Set by the init function.
    pub size: usize,
    /// It starts no sooner than this from now. Default: 0, for a task that is not delayed.
    pub delay_ns: i64,
    /// How long a submit waits for room. Default: ACTORRT_FOREVER.
    pub timeout_ns: i64,
    /// Higher goes first, in ACTORRT_ORDER_PRIORITY. Default: 0.
    pub priority: i64,
}

impl Options for actorrt_task_options {
    const DEFAULT: Self =
        Self { size: size_of::<Self>(), delay_ns: 0, timeout_ns: ACTORRT_FOREVER, priority: 0 };
}

#[inline]
pub(crate) unsafe fn submission(
    options: *const actorrt_task_options,
    has_future: bool,
) -> Result<Submission> {
    let actorrt_task_options { delay_ns, timeout_ns, priority, .. } = read_options(options)?;
    Ok(Submission {
        delay: duration(delay_ns),
        timeout: duration(timeout_ns),
        priority,
        has_future,
    })
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_task_options_init(
    options: *mut actorrt_task_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

/// Makes a task that calls `run(data, NULL)`, and then `drop(data)`. Its timeout is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_task_create(
    options: *const actorrt_task_options,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
    task: *mut *mut actorrt_task,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        let (how, task) = (submission(options, false)?, Out::new(task, "task")?);
        let work = Closure::new(Some(required(run, "run")?), data).into_task(Draft::unaddressed)?;
        task.set(give(TaskHandle::new(work, how.priority, how.delay)))
    })
}

/// Its priority, and how long it is until it is due. Each output may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_task_describe(
    task: *mut actorrt_task,
    priority: *mut i64,
    delay_ns: *mut i64,
) -> actorrt_status {
    guard(|| {
        let task = handle(task, "task")?;
        Out::report(priority, task.priority());
        Out::report(delay_ns, nanoseconds(task.remaining_delay()));
        Ok(())
    })
}

/// Runs it on this thread, outside any actor, whether or not it is due. Its failure goes to its
/// future, or else to the log. If it has run before, or its pool has dropped it, this is
/// ACTORRT_CLOSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_task_run(task: *mut actorrt_task) -> actorrt_status {
    guard(|| handle(task, "task")?.to_ref().run())
}
