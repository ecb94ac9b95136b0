//! Private schedulers and dedicated threads.

use std::ffi::{c_char, c_void};
use std::ptr;

use actorrt_core::base::{Hook, UserData};
use actorrt_core::exec::{ExecutorHandle, worker};
use actorrt_core::scheduler;

use crate::boundary::{
    Opaque, Options, Out, give, guard, init_options, optional_text, read_options,
};
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// Where an actor's messages run. Its threads end when it and all its actors are gone.
pub struct actorrt_executor;

impl Opaque for actorrt_executor {
    type Core = ExecutorHandle;
}

/// The settings of a scheduler. Its hooks may be NULL. They run on its threads, always in pairs,
/// and must not make a blocking call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_scheduler_options {
    /// Set by the init function.
    pub size: usize,
    /// The start of its threads' names, of which the system keeps 15 bytes. Default: NULL, for
    /// "actorrt-own".
    pub name: *const c_char,
    /// How many threads run at once, up to 4096. Default: 0, for one per CPU.
    pub threads: usize,
    /// How many more may stand in for blocked ones, up to 4096. Default: 512.
    pub extra_threads: usize,
    /// One thread that is never replaced: it runs all its actors' messages and destroys them. The
    /// two counts are then ignored. Default: false.
    pub dedicated: bool,
    /// First on a new thread.
    pub thread_start: actorrt_callback,
    /// Last on a thread.
    pub thread_stop: actorrt_callback,
    /// Before a run of messages, to take an interpreter's lock once for many.
    pub batch_begin: actorrt_callback,
    /// After it: when work runs out, or about every half millisecond.
    pub batch_end: actorrt_callback,
    /// Before a message blocks in one of this library's waits.
    pub block_begin: actorrt_callback,
    /// After that wait.
    pub block_end: actorrt_callback,
    /// Set it if `batch_begin` takes a lock that messages drop and retake, such as Python's GIL. A
    /// batch then lasts until work runs out, and waiting for the lock does not count as blocking.
    /// Default: false.
    pub batch_holds_lock: bool,
}

impl Options for actorrt_scheduler_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        name: ptr::null(),
        threads: 0,
        extra_threads: worker::DEFAULT_EXTRA_THREADS,
        dedicated: false,
        thread_start: None,
        thread_stop: None,
        batch_begin: None,
        batch_end: None,
        block_begin: None,
        block_end: None,
        batch_holds_lock: false,
    };
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scheduler_options_init(
    options: *mut actorrt_scheduler_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

/// Starts a scheduler apart from the shared one. `context` is passed to its hooks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scheduler_create(
    options: *const actorrt_scheduler_options,
    context: *mut c_void,
    drop: actorrt_callback,
    executor: *mut *mut actorrt_executor,
) -> actorrt_status {
    guard(|| {
        let context = UserData::new(context, drop);
        let (options, executor) = (read_options(options)?, Out::new(executor, "executor")?);
        let name = optional_text(options.name, "options.name")?.to_string_lossy();
        let hooks = worker::Hooks {
            context,
            thread_start: Hook::new(options.thread_start),
            thread_stop: Hook::new(options.thread_stop),
            batch_begin: Hook::new(options.batch_begin),
            batch_end: Hook::new(options.batch_end),
            block_begin: Hook::new(options.block_begin),
            block_end: Hook::new(options.block_end),
            live_guard: Some(Default::default()),
        };
        let options = scheduler::Options {
            name: if name.is_empty() { "actorrt-own".into() } else { name.into() },
            threads: options.threads,
            extra_threads: options.extra_threads,
            is_dedicated: options.dedicated,
            batch_holds_lock: options.batch_holds_lock,
        };
        executor.set(give(scheduler::create(options, hooks)?))
    })
}
