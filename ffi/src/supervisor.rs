//! Supervisors.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use actorrt_core::base::{UserData, error};
use actorrt_core::supervision::supervised::Supervised;
use actorrt_core::supervision::supervisor::{Policy, Restart, Strategy, Supervisor};

use crate::actor::actorrt_actor;
use crate::boundary::{
    Opaque, Options, Out, choice, duration, give, guard, handle, init_options, optional_handle,
    optional_text, read_options, required, take,
};
use crate::error::actorrt_error;
use crate::executor::actorrt_executor;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// Restarts the actors that fail. As an `actorrt_ref` it can be stopped, killed and watched.
/// Stopping or destroying it stops its children, last first.
pub struct actorrt_supervisor;

impl Opaque for actorrt_supervisor {
    type Core = Supervisor;
}

/// An `actorrt_ref` that outlives its actor's restarts. The calls and values that were sent
/// through it and have not started reach the new actor, in order.
pub struct actorrt_supervised;

impl Opaque for actorrt_supervised {
    type Core = Supervised;
}

/// Which children are restarted with the one that failed.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum actorrt_strategy {
    /// None.
    ACTORRT_ONE_FOR_ONE = 0,
    /// All.
    ACTORRT_ONE_FOR_ALL = 1,
    /// Those that were added after it.
    ACTORRT_REST_FOR_ONE = 2,
}

/// After which exits a child is restarted.
#[repr(C)]
pub enum actorrt_restart {
    /// A crash or a kill.
    ACTORRT_RESTART_ON_FAILURE = 0,
    /// A normal stop too, unless it came through the supervised reference.
    ACTORRT_RESTART_ALWAYS = 1,
    /// None, not even a sibling's.
    ACTORRT_RESTART_NEVER = 2,
}

/// Makes a child. It returns a new reference to a started actor, or else NULL and a new reference
/// in `*error`.
pub type actorrt_factory = Option<
    unsafe extern "C" fn(data: *mut c_void, error: *mut *mut actorrt_error) -> *mut actorrt_actor,
>;

/// The settings of a supervisor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_supervisor_options {
    /// Set by the init function.
    pub size: usize,
    /// Shown in logs. Default: NULL, for "supervisor".
    pub name: *const c_char,
    /// Default: ACTORRT_ONE_FOR_ONE.
    pub strategy: MaybeUninit<actorrt_strategy>,
    /// With more restarts than this in `period_ns`, it stops its children and fails. Default: 5.
    pub max_restarts: usize,
    /// Default: 10 s.
    pub period_ns: i64,
    /// The pause before a restart. It doubles with each earlier restart in the period. Default:
    /// 10 ms.
    pub backoff_ns: i64,
    /// Where the doubling ends. Default: 1 s.
    pub max_backoff_ns: i64,
    /// How long a child gets to stop before it is killed. Default: 5 s.
    pub stop_timeout_ns: i64,
    /// Where it runs, and so where a restart calls a factory. Default: NULL, for the shared
    /// scheduler.
    pub executor: *mut actorrt_executor,
}

impl Options for actorrt_supervisor_options {
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, executor);
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        name: ptr::null(),
        strategy: MaybeUninit::new(actorrt_strategy::ACTORRT_ONE_FOR_ONE),
        max_restarts: 5,
        period_ns: 10_000_000_000,
        backoff_ns: 10_000_000,
        max_backoff_ns: 1_000_000_000,
        stop_timeout_ns: 5_000_000_000,
        executor: ptr::null_mut(),
    };
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_supervisor_options_init(
    options: *mut actorrt_supervisor_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

/// Makes a supervisor with no children.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_supervisor_create(
    options: *const actorrt_supervisor_options,
    supervisor: *mut *mut actorrt_supervisor,
) -> actorrt_status {
    guard(|| {
        let (options, supervisor) = (read_options(options)?, Out::new(supervisor, "supervisor")?);
        let strategies = [Strategy::OneForOne, Strategy::OneForAll, Strategy::RestForOne];
        let policy = Policy {
            strategy: choice(options.strategy, &strategies, "options.strategy")?,
            max_restarts: options.max_restarts,
            period: duration(options.period_ns),
            backoff: duration(options.backoff_ns),
            max_backoff: duration(options.max_backoff_ns),
            stop_timeout: duration(options.stop_timeout_ns),
        };
        let name = optional_text(options.name, "options.name")?;
        let executor = optional_handle(options.executor, "options.executor")?;
        supervisor.set(give(Supervisor::new(name, executor, policy)?))
    })
}

/// Starts a child by calling `factory` on this thread, and fails if that does. Restarts call it on
/// the supervisor's executor, where a failure counts as another crash.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_supervisor_supervise(
    supervisor: *mut actorrt_supervisor,
    restart: MaybeUninit<actorrt_restart>,
    factory: actorrt_factory,
    data: *mut c_void,
    drop: actorrt_callback,
    child: *mut *mut actorrt_supervised,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        let (supervisor, child) = (handle(supervisor, "supervisor")?, Out::new(child, "child")?);
        let restarts = [Restart::OnFailure, Restart::Always, Restart::Never];
        let (restart, factory) =
            (choice(restart, &restarts, "restart")?, required(factory, "factory")?);
        let make = move || {
            let mut error = ptr::null_mut();
            let actor = data.lend(|data| factory(data, &raw mut error));
            let error = take(error, "the factory's error")?.map(|error| (**error).clone());
            let no_reason = || error!(Failed, "the factory gave no actor");
            take(actor, "the factory's result")?.ok_or_else(|| error.unwrap_or_else(no_reason))
        };
        child.set(give(supervisor.supervise(restart, Box::new(make))?))
    })
}

/// Makes `inner` a child. When it gives up, `supervisor` treats that as a child's failure, and
/// restarts all the children of `inner`, whose references stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_supervisor_nest(
    supervisor: *mut actorrt_supervisor,
    inner: *mut actorrt_supervisor,
) -> actorrt_status {
    guard(|| handle(supervisor, "supervisor")?.nest(handle(inner, "inner")?))
}
