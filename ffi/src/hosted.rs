//! Executors that the host's own event loop runs.

use std::ffi::{c_int, c_void};

use actorrt_core::base::{Handle, tsan};
use actorrt_core::hosted::{self, Hosted};
use actorrt_core::{actor, simulation};

use crate::actor::actorrt_actor;
use crate::boundary::{Out, duration, give, guard, handle, optional_handle, required};
use crate::executor::actorrt_executor;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// Makes an executor with no thread of its own. Call `actorrt_hosted_run` whenever `*descriptor`
/// is readable; it is borrowed, and lives as long as the executor. `fallback`, or the shared
/// scheduler if that is NULL, takes over when it is closed, and cannot be dedicated or hosted.
/// Close it before releasing it: work that is left keeps it alive, and would never run.
///
/// With a simulation's executor as `fallback`, it and its actors are simulated. Its descriptor is
/// then never readable: see `actorrt_hosted_wait`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_hosted_create(
    fallback: *mut actorrt_executor,
    executor: *mut *mut actorrt_executor,
    descriptor: *mut c_int,
) -> actorrt_status {
    guard(|| {
        let (executor, descriptor) =
            (Out::new(executor, "executor")?, Out::new(descriptor, "descriptor")?);
        let created = hosted::create(optional_handle(fallback, "fallback")?)?;
        descriptor.set(Hosted::of(&created)?.descriptor())?;
        executor.set(give(created))
    })
}

/// Gives one turn to each actor that is waiting now. The executor then belongs to the calling
/// thread, where a blocking wait for one of its actors is ACTORRT_DEADLOCK. It may move to another
/// thread only while the first makes no call for it. Calling this from one of the executor's own
/// calls is ACTORRT_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_hosted_run(executor: *mut actorrt_executor) -> actorrt_status {
    // A message may release the caller's reference.
    guard(|| Hosted::of(&handle(executor, "executor")?.to_ref())?.run())
}

/// Calls `callback(data)` now, and leaves the descriptor as it is until that returns. Work that the
/// callback both sends and runs then costs no system call. It must not wait for the descriptor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_hosted_defer_wakes(
    executor: *mut actorrt_executor,
    callback: actorrt_callback,
    data: *mut c_void,
) -> actorrt_status {
    guard(|| {
        // The callback may release the caller's reference.
        let executor = handle(executor, "executor")?.to_ref();
        let (hosted, callback) = (Hosted::of(&executor)?, required(callback, "callback")?);
        hosted.defer_wakes(|| tsan::in_host(|| callback(data)));
        Ok(())
    })
}

/// Whether anything is waiting for `actorrt_hosted_run`, even while wakes are deferred.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_hosted_has_work(
    executor: *mut actorrt_executor,
    has_work: *mut bool,
) -> actorrt_status {
    guard(|| {
        let hosted = Hosted::of(handle(executor, "executor")?)?;
        Out::new(has_work, "has_work")?.set(hosted.has_jobs())
    })
}

/// For a simulated executor, in place of a poll: lets the simulation go on until the executor has
/// work, or `timeout_ns` has passed on its clock. Run the loop as a continuation on the simulation's
/// executor, and call this between its iterations. Each run then takes some of the waiting
/// messages, in an order drawn from the seed.
///
/// It is ACTORRT_CLOSED once when the simulation has killed its actors to close, and after that
/// whenever nothing else can run. The loop should let them unwind, close the executor and return.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_hosted_wait(
    executor: *mut actorrt_executor,
    timeout_ns: i64,
) -> actorrt_status {
    guard(|| {
        // A call that runs meanwhile may release the caller's reference.
        let executor = handle(executor, "executor")?.to_ref();
        simulation::wait_for_work(&executor, duration(timeout_ns))
    })
}

/// Says whether the host's loop is at work for the actors, so that `actorrt_shutdown` waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_hosted_set_busy(
    executor: *mut actorrt_executor,
    busy: bool,
) -> actorrt_status {
    guard(|| Hosted::of(handle(executor, "executor")?).map(|hosted| hosted.set_busy(busy)))
}

/// For a loop that will run no more: stops the executor's actors, whose remaining messages and
/// hooks run on the fallback once no `actorrt_actor_run_here` is under way. An actor that is started
/// later runs there too, and is not stopped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_hosted_close(executor: *mut actorrt_executor) -> actorrt_status {
    guard(|| actor::close_executor(handle(executor, "executor")?))
}

/// Calls `callback(data)` now, as a call of `actor` that has no future. The calling thread must be
/// the actor's creator before the start, or the one that its hosted executor belongs to. A blocking
/// wait in it is exclusive, and is also a wait of any call that this one is made from. It must
/// return before the actor is started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_run_here(
    actor: *mut actorrt_actor,
    callback: actorrt_callback,
    data: *mut c_void,
) -> actorrt_status {
    guard(|| {
        let (actor, callback) = (handle(actor, "actor")?, required(callback, "callback")?);
        // The callback may release the caller's reference.
        actor.to_ref().run_here(|| tsan::in_host(|| callback(data)))
    })
}

/// Starts none of the actor's messages until the matching `actorrt_actor_resume_mailbox`, a kill,
/// or the close of its executor. Only the thread that its hosted executor belongs to may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_pause_mailbox(actor: *mut actorrt_actor) -> actorrt_status {
    guard(|| handle(actor, "actor")?.pause_mailbox())
}

/// Takes back one pause, if there is any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_resume_mailbox(actor: *mut actorrt_actor) -> actorrt_status {
    guard(|| handle(actor, "actor")?.resume_mailbox())
}
