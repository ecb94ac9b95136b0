//! Thread pools.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use actorrt_core::base::task::Closure;
use actorrt_core::base::{Handle, Hook, Lent, Result, Status, Task, UserData};
use actorrt_core::exec::worker::Hooks;
use actorrt_core::pool::{self, Growth, Pool, Settings};

use crate::boundary::{
    Opaque, Options, Out, choice, duration, give, guard, handle, init_options, nanoseconds,
    optional_handle, optional_text, read_options, required, write_options,
};
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::message::{self, actorrt_message, actorrt_message_type, actorrt_run, reserve_with};
use crate::queue::{self, actorrt_order, actorrt_queue};
use crate::status::actorrt_status;
use crate::task::{self, actorrt_task_options};

/// Threads for tasks that may block, between a minimum and a maximum. Destroying it is a stop that
/// is not forced, and does not wait.
pub struct actorrt_pool;

impl Opaque for actorrt_pool {
    type Core = Pool;
}

/// When a pool that is below its maximum adds a thread.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum actorrt_growth {
    /// As soon as a task waits and all threads are busy.
    ACTORRT_GROW_EAGERLY = 0,
    /// When a submitter has waited on a full queue for `scale_out_ns`, or a task has no thread at all.
    ACTORRT_GROW_WHEN_FULL = 1,
}

/// The settings of a pool that may change while it runs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_pool_settings {
    /// Set by the init function.
    pub size: usize,
    /// Default: ACTORRT_GROW_EAGERLY.
    pub growth: MaybeUninit<actorrt_growth>,
    /// How many threads stay when there is no work. It may be 0. Default: 1.
    pub min_threads: usize,
    /// How many tasks run at once: 1 to 4096, and at least the minimum. Default: the CPUs plus one.
    pub max_threads: usize,
    /// How many tasks with no delay may wait to start. 0 means no bound. Default: 1000.
    pub queue_size: usize,
    /// The same for delayed tasks. Default: 1000.
    pub delay_queue_size: usize,
    /// How long a thread above the minimum may be idle. Default: 10 s.
    pub keep_alive_ns: i64,
    /// See ACTORRT_GROW_WHEN_FULL. Also, when every thread has been blocked for this long in a wait
    /// that may need a queued task, one more starts, even past the maximum. Default: 300 ms.
    pub scale_out_ns: i64,
}

impl Options for actorrt_pool_settings {
    const NAME: &str = "settings";
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        min_threads: 1,
        max_threads: 0,
        queue_size: 1000,
        delay_queue_size: 1000,
        keep_alive_ns: 10_000_000_000,
        scale_out_ns: 300_000_000,
        growth: MaybeUninit::new(actorrt_growth::ACTORRT_GROW_EAGERLY),
    };

    fn defaults() -> Self {
        Self { max_threads: pool::default_max_threads(), ..Self::DEFAULT }
    }
}

/// What is fixed when a pool is made. All default to zero or NULL. The hooks run on its threads,
/// always in pairs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_pool_options {
    /// Set by the init function.
    pub size: usize,
    /// Shown in logs, and the start of its threads' names. NULL stands for "actorrt-pool".
    pub name: *const c_char,
    /// Which task goes first, unless there is a `queue`.
    pub order: MaybeUninit<actorrt_order>,
    /// A queue that every task passes through, and that so decides the order. It is retained, and
    /// is for this pool alone. The pool's own sizes still apply.
    pub queue: *mut actorrt_queue,
    /// First on a new thread.
    pub thread_start: actorrt_callback,
    /// Last on a thread.
    pub thread_stop: actorrt_callback,
    /// Before a run of tasks, to take an interpreter's lock once for many.
    pub batch_begin: actorrt_callback,
    /// After it, when work runs out.
    pub batch_end: actorrt_callback,
}

impl Options for actorrt_pool_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        name: ptr::null(),
        order: MaybeUninit::new(actorrt_order::ACTORRT_ORDER_MIXED),
        queue: ptr::null_mut(),
        thread_start: None,
        thread_stop: None,
        batch_begin: None,
        batch_end: None,
    };
}

unsafe fn read_settings(settings: *const actorrt_pool_settings) -> Result<Settings> {
    let settings = read_options(settings)?;
    Ok(Settings {
        min_threads: settings.min_threads,
        max_threads: settings.max_threads,
        queue_size: settings.queue_size,
        delay_queue_size: settings.delay_queue_size,
        keep_alive: duration(settings.keep_alive_ns),
        scale_out: duration(settings.scale_out_ns),
        growth: choice(settings.growth, &[Growth::Eager, Growth::WhenFull], "settings.growth")?,
    })
}

/// Fills in the defaults. `size` is `sizeof *settings`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_settings_init(
    settings: *mut actorrt_pool_settings,
    size: usize,
) -> actorrt_status {
    init_options(settings, size)
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_options_init(
    options: *mut actorrt_pool_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

/// Makes a pool, which takes tasks at once but runs none until it is started. `context` is passed
/// to its hooks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_create(
    settings: *const actorrt_pool_settings,
    options: *const actorrt_pool_options,
    context: *mut c_void,
    drop: actorrt_callback,
    pool: *mut *mut actorrt_pool,
) -> actorrt_status {
    guard(|| {
        let context = UserData::new(context, drop);
        let (options, pool) = (read_options(options)?, Out::new(pool, "pool")?);
        let name = optional_text(options.name, "options.name")?.to_string_lossy();
        let options = pool::Options {
            name: if name.is_empty() { "actorrt-pool".into() } else { name.into() },
            order: queue::order(options.order, "options.order")?,
            queue: optional_handle(options.queue, "options.queue")?.map(Handle::to_ref),
            hooks: Hooks {
                context,
                thread_start: Hook::new(options.thread_start),
                thread_stop: Hook::new(options.thread_stop),
                batch_begin: Hook::new(options.batch_begin),
                batch_end: Hook::new(options.batch_end),
                live_guard: Some(Default::default()),
                ..Hooks::default()
            },
        };
        pool.set(give(Pool::new(read_settings(settings)?, options)?))
    })
}

/// Lets the pool run its tasks, and starts its minimum of threads. It may be called again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_start(pool: *mut actorrt_pool) -> actorrt_status {
    guard(|| handle(pool, "pool")?.retain_shared().start())
}

/// Gives the settings in force. `settings` must have been through its init function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_get_settings(
    pool: *mut actorrt_pool,
    settings: *mut actorrt_pool_settings,
) -> actorrt_status {
    guard(|| {
        let current = handle(pool, "pool")?.retain_shared().settings();
        let growth = match current.growth {
            Growth::Eager => actorrt_growth::ACTORRT_GROW_EAGERLY,
            Growth::WhenFull => actorrt_growth::ACTORRT_GROW_WHEN_FULL,
        };
        let current = actorrt_pool_settings {
            min_threads: current.min_threads,
            max_threads: current.max_threads,
            queue_size: current.queue_size,
            delay_queue_size: current.delay_queue_size,
            keep_alive_ns: nanoseconds(current.keep_alive),
            scale_out_ns: nanoseconds(current.scale_out),
            growth: MaybeUninit::new(growth),
            ..Options::DEFAULT
        };
        write_options(settings, &current)
    })
}

/// Replaces the settings. A lower maximum or size ends no task, and holds back the later ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_set_settings(
    pool: *mut actorrt_pool,
    settings: *const actorrt_pool_settings,
) -> actorrt_status {
    guard(|| handle(pool, "pool")?.retain_shared().configure(read_settings(settings)?))
}

/// How many threads it has, how many tasks with no delay have yet to start, and how many delayed
/// ones have. Each output may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_sizes(
    pool: *mut actorrt_pool,
    threads: *mut usize,
    queued: *mut usize,
    delayed: *mut usize,
) -> actorrt_status {
    guard(|| {
        let sizes = handle(pool, "pool")?.retain_shared().sizes();
        Out::report(threads, sizes.threads);
        Out::report(queued, sizes.queued);
        Out::report(delayed, sizes.delayed);
        Ok(())
    })
}

#[inline]
pub(crate) unsafe fn submit(
    pool: Lent<'_, Pool>,
    task: Task,
    options: *const actorrt_task_options,
    future: *mut *mut actorrt_future,
) -> Result {
    let how = task::submission(options, !future.is_null())?;
    if let Some(answer) = pool.submit(task, how, false)? {
        Out::report(future, give(answer));
    }
    Ok(())
}

/// Queues a task that calls `run(data, NULL)`, and then `drop(data)`. It gives its result, or its
/// failure, by the `actorrt_call_` functions. `future` may be NULL. Cancelling it drops a task that
/// has not started, and frees its place. After a stop this is ACTORRT_CLOSED.
///
/// On a full queue a submit with a timeout blocks, up to ACTORRT_TIMEOUT. One without is never refused:
/// from an actor or an event loop a task with a future waits for room inside that, an actor that takes
/// no future is held back as by a full mailbox, and any other caller blocks. The pool's own tasks never
/// wait for room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_submit(
    pool: *mut actorrt_pool,
    options: *const actorrt_task_options,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let made = closure_task(pool, run, UserData::new(data, drop));
        let (pool, task) = made.inspect_err(|error| {
            // A submit in a forked child is a refusal like any other, and not a bad argument.
            if error.status() == Status::Inherited {
                _ = task::submission(options, !future.is_null()).inspect(|how| how.report(error));
            }
        })?;
        submit(Lent::new(pool), task, options, future)
    })
}

/// Like `actorrt_pool_submit`, for a thread that runs a loop of the host's own. It never blocks: the
/// task waits for room inside `*future`, as an actor's does. The timeout in `options` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_submit_async(
    pool: *mut actorrt_pool,
    options: *const actorrt_task_options,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (pool, task) = closure_task(pool, run, UserData::new(data, drop))?;
        let future = Out::new(future, "future")?;
        let answer = Lent::new(pool).submit(task, task::submission(options, true)?, true)?;
        future.set(give(answer.expect("one was asked for")))
    })
}

#[inline]
unsafe fn closure_task<'a>(
    pool: *mut actorrt_pool,
    run: actorrt_run,
    data: UserData,
) -> Result<(&'a Pool, Task)> {
    let (pool, run) = (handle(pool, "pool")?, required(run, "run")?);
    Ok((pool, Closure::new(Some(run), data).into_task(|shape| pool.reserve(shape))?))
}

/// Reserves a task to build in place, as `actorrt_actor_reserve` does a message, except that it
/// has no place in the queue until it is committed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_reserve(
    pool: *mut actorrt_pool,
    task_type: *const actorrt_message_type,
    message: *mut *mut actorrt_message,
    data: *mut *mut c_void,
) -> actorrt_status {
    guard(|| {
        let (pool, task_type) = (handle(pool, "pool")?, required(task_type.as_ref(), "task_type")?);
        required(task_type.run, "task_type.run")?;
        reserve_with(task_type, message, data, |shape| pool.reserve(shape))
    })
}

/// Commits a task as `actorrt_pool_submit` would, and drops it if that fails. A message that was
/// not reserved from a pool is refused, and stays the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_message_commit_task(
    message: *mut actorrt_message,
    options: *const actorrt_task_options,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (pool, task) = message::reserved::<Pool>(message)?;
        submit(Lent::new(pool), task, options, future)
    })
}

/// Blocks until no task is queued, delayed or running. From one of the pool's own tasks it is
/// ACTORRT_DEADLOCK, as it is if a task waits for the caller. It is ACTORRT_EXHAUSTED if the pool has
/// no thread and can get none, and it can fail as `actorrt_future_wait` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_wait(
    pool: *mut actorrt_pool,
    timeout_ns: i64,
) -> actorrt_status {
    guard(|| handle(pool, "pool")?.retain_shared().wait(duration(timeout_ns)))
}

/// Refuses new tasks, and wakes those who wait for room. The accepted tasks run, each when it is
/// due, even if the pool was never started. With `force`, those that have not started are dropped
/// instead, and their futures fail with ACTORRT_CLOSED.
///
/// It does not wait. `*stopped`, which may be NULL, is nil when the threads have ended or, for one
/// of the pool's own tasks and during `exit`, at once. It fails with ACTORRT_EXHAUSTED if the pool
/// has no thread and can get none, and the stop then goes on when it can.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_stop(
    pool: *mut actorrt_pool,
    force: bool,
    stopped: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let ended = handle(pool, "pool")?.retain_shared().stop(force);
        Out::set_optional(stopped, || give(ended));
        Ok(())
    })
}

/// For a destructor: a stop that is not forced, and a wait for it that nothing but the process's exit
/// cuts short, since the tasks may use what is about to be destroyed. A task that waits for the caller
/// gets ACTORRT_DEADLOCK, and if the pool can get no thread the caller runs the tasks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_pool_join(pool: *mut actorrt_pool) -> actorrt_status {
    guard(|| handle(pool, "pool").map(Pool::retain_shared).map(|shared| shared.join()))
}
