//! Simulations.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use actorrt_core::base::error::ErrorHandle;
use actorrt_core::base::{Handle, Hook, Result, UserData, tsan};
use actorrt_core::exec::current;
use actorrt_core::exec::worker::Hooks;
use actorrt_core::simulation::{self, Simulation};

use crate::boundary::{
    Opaque, Options, Out, duration, give, guard, handle, init_options, lend, nanoseconds,
    read_options, required, take,
};
use crate::error::actorrt_error;
use crate::executor::actorrt_executor;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// Runs actors one message at a time, in an order drawn from a seed, on a virtual clock. Until it is
/// closed or destroyed, the thread that made it is in it: the actors that this thread makes are
/// simulated, and its blocking waits run the simulation. What that cannot model is
/// ACTORRT_INVALID_ARGUMENT: other executors, pools, event loops, and calls to or from other threads.
pub struct actorrt_simulation;

impl Opaque for actorrt_simulation {
    type Core = Simulation;
}

/// The settings of a simulation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_simulation_options {
    /// Set by the init function.
    pub size: usize,
    /// Decides every choice. Default: 0.
    pub seed: u64,
    /// A run that takes more steps, each a message, a timer or a wake, is ACTORRT_EXHAUSTED.
    /// Default: 10 million.
    pub max_steps: u64,
    /// First on each of the threads that run its calls. May be NULL.
    pub thread_start: actorrt_callback,
    /// Last on each of them. May be NULL.
    pub thread_stop: actorrt_callback,
    /// What those two are given. It stays the caller's.
    pub context: *mut c_void,
}

impl Options for actorrt_simulation_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        seed: 0,
        max_steps: 10_000_000,
        thread_start: None,
        thread_stop: None,
        context: ptr::null_mut(),
    };
}

unsafe fn settings(options: *const actorrt_simulation_options) -> Result<simulation::Options> {
    let options = read_options(options)?;
    let hooks = Arc::new(Hooks {
        context: UserData::new(options.context, None),
        thread_start: Hook::new(options.thread_start),
        thread_stop: Hook::new(options.thread_stop),
        ..Hooks::default()
    });
    Ok(simulation::Options { seed: options.seed, max_steps: options.max_steps, hooks })
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_simulation_options_init(
    options: *mut actorrt_simulation_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

/// Makes one, and puts the calling thread in it. An actor or a task cannot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_simulation_create(
    options: *const actorrt_simulation_options,
    simulation: *mut *mut actorrt_simulation,
) -> actorrt_status {
    guard(|| Out::new(simulation, "simulation")?.set(give(Simulation::new(settings(options)?)?)))
}

/// For an actor's options. Without one, an actor joins the latest simulation of its thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_simulation_executor(
    simulation: *mut actorrt_simulation,
    executor: *mut *mut actorrt_executor,
) -> actorrt_status {
    guard(|| {
        Out::new(executor, "executor")?.set(give(handle(simulation, "simulation")?.executor()))
    })
}

/// The executor of the simulation that the calling thread is in, or NULL. It is borrowed.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_simulation_current() -> *mut actorrt_executor {
    current::executor().map_or(ptr::null_mut(), |executor| lend(&*executor))
}

/// Runs until only repeating timers are left. If calls are then still waiting, this is
/// ACTORRT_DEADLOCK, the last error says who waits on what, and the simulation can go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_simulation_run(
    simulation: *mut actorrt_simulation,
) -> actorrt_status {
    guard(|| handle(simulation, "simulation")?.to_ref().run())
}

/// Runs all that is due within `time_ns`, and moves the clock on by that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_simulation_advance(
    simulation: *mut actorrt_simulation,
    time_ns: i64,
) -> actorrt_status {
    guard(|| handle(simulation, "simulation")?.to_ref().advance(duration(time_ns)))
}

/// Its seed, and how far its clock has come. Each output may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_simulation_describe(
    simulation: *mut actorrt_simulation,
    seed: *mut u64,
    now_ns: *mut i64,
) -> actorrt_status {
    guard(|| {
        let simulation = handle(simulation, "simulation")?;
        Out::report(seed, simulation.seed());
        Out::report(now_ns, nanoseconds(simulation.elapsed()));
        Ok(())
    })
}

/// Kills its actors, runs their stop hooks, and takes its thread out of it. It may be called again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_simulation_close(
    simulation: *mut actorrt_simulation,
) -> actorrt_status {
    guard(|| handle(simulation, "simulation").map(|simulation| simulation.to_ref().close()))
}

/// Calls `body` with a new simulation for each of `count` seeds, from that of `options` on, or only for
/// the seed in the environment's ACTORRT_SEED. The body runs it, and returns NULL or a new error.
///
/// `*failure` is NULL if all passed. Otherwise it tells of the first that did not, with the status and
/// the original of the body's error, and `*seed` is that one's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_simulation_explore(
    options: *const actorrt_simulation_options,
    count: u64,
    body: Option<
        unsafe extern "C" fn(
            data: *mut c_void,
            simulation: *mut actorrt_simulation,
        ) -> *mut actorrt_error,
    >,
    data: *mut c_void,
    seed: *mut u64,
    failure: *mut *mut actorrt_error,
) -> actorrt_status {
    guard(|| {
        let (seed, failure) = (Out::new(seed, "seed")?, Out::new(failure, "failure")?);
        let body = required(body, "body")?;
        let attempt = |simulation: &Simulation| {
            let error =
                take(tsan::in_host(|| body(data, lend(simulation))), "the result of `body`")?;
            error.map_or(Ok(()), |error| Err((**error).clone()))
        };
        match simulation::explore(&settings(options)?, count, attempt)? {
            Some((failed, error)) => {
                seed.set(failed).and(failure.set(give(ErrorHandle::create(error))))
            }
            None => failure.set(ptr::null_mut()),
        }
    })
}

/// The time by which the calling thread's timers and timeouts go: that of its simulation, from 0, or
/// else the monotonic clock's.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_now() -> i64 {
    nanoseconds(current::time())
}
