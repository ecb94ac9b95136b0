//! The two ways in which the runtime ends: `shutdown`, and `exit` without it.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::actor::{self, Actor};
use crate::clock::Instant;
use crate::error::Result;
use crate::handle::{self, Ref};
use crate::log::{self, warning};
use crate::pool::census as pools;
use crate::process::{PerProcess, Phase};
use crate::races;
use crate::sync::QuietMutex;
use crate::{
    cells, diagnostics, error, event_loop, hosted, os, scheduler, simulation, stage, threads, wait,
};

/// The least time that stop hooks and thread exits get, whatever is left of the timeout.
const GRACE: Duration = Duration::from_millis(100);
/// How long `exit` waits for the turns that are running.
const EXIT_WAIT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_micros(200);
/// How many busy actors a report names.
const MAX_NAMED: usize = 10;

/// Fails if the runtime takes no new work from the calling thread.
pub(crate) fn admit_work() -> Result {
    if Phase::Stopping.is_reached() {
        Err(error!(Closed, "the runtime has shut down"))
    } else if Phase::Draining.is_reached() && !is_inside() {
        Err(error!(Closed, "the runtime is shutting down"))
    } else {
        Ok(())
    }
}

pub(crate) fn is_inside() -> bool {
    stage::is_player()
        || scheduler::is_worker_thread()
        || pools::is_pool_thread()
        || actor::with_current(|actor| actor.is_some())
}

/// Lets the actors finish their work, stops them all, and ends the threads. It is final.
///
/// After `timeout` it drops what is still queued, and fails with the names of the busy actors. If
/// it is interrupted, or finds work for an executor that this thread hosts, another call goes on
/// from there.
pub fn shutdown(timeout: Duration) -> Result {
    if is_inside() {
        return Err(error!(Deadlock, "shutdown waits for actors and tasks, so none can call it"));
    } else if Phase::Exiting.is_reached() {
        return Err(error!(Closed, "the process is exiting, and the actors have halted"));
    }
    simulation::close_all();
    let deadline = Instant::after(timeout);
    let with_grace = || deadline.max(Instant::after(GRACE));

    Phase::Draining.enter();
    // One that only a timer keeps alive is kept until it has been stopped.
    let mut kept = constructed_actors();
    kept.retain(|actor| actor.end_timers());
    pools::begin_draining();
    let mut busy = wait_for_rest(deadline)?;
    Phase::Stopping.enter();
    if busy.is_none() {
        constructed_actors().into_iter().for_each(|actor| actor.stop());
        busy = wait_for_rest(with_grace())?;
    }
    if busy.is_some() {
        constructed_actors().into_iter().for_each(|actor| actor.kill());
    }
    let is_flushed = poll_until(with_grace(), || {
        event_loop::run_own_actors();
        event_loop::flush_own_streams();
        !event_loop::is_any_closing()
    })?;
    busy = busy.or((!is_flushed).then(|| "a stream that is closing".into()));
    event_loop::stop_background();
    pools::stop_all();
    drop(kept);
    for actor in handle::all_actors::<Actor>().iter().filter(|it| !it.is_started()) {
        warning!(
            "{} was never started, so its {} message(s) never ran",
            **actor,
            actor.event_count()
        );
    }
    let are_joined = threads::while_joining(|| {
        Phase::Ended.enter();
        scheduler::announce_phase();
        poll_until(with_grace(), threads::join_finished)
    })?;
    races::acquire(&races::EVERYTHING);
    cells::flush_thread();
    cells::trim();
    // Unlinks what the workers' deques kept for each thread, which valgrind calls possibly lost.
    crossbeam_epoch::pin().flush();
    if let Err(error) = diagnostics::timeline::stop() {
        warning!("{error}");
    }

    let busy = busy.or((!are_joined).then(|| "a destructor, a callback or a hook".into()));
    let Some(busy) = busy else { return Ok(()) };
    let error = error!(Timeout, "shutdown gave up after {timeout:?}; still busy: {busy}");
    warning!("{error}");
    Err(error)
}

fn constructed_actors() -> Vec<Ref<Actor>> {
    let mut actors = handle::all_actors::<Actor>();
    actors.retain(|actor| !actor.is_under_construction());
    actors
}

/// A suspended call is ended by the stop, whether or not it keeps a thread.
fn resting_threads() -> usize {
    constructed_actors().iter().map(|actor| actor.resting_threads()).sum()
}

fn are_all_at_rest() -> bool {
    // Work may hop between the kinds, so the others are looked at on both sides of the schedulers.
    let stamps = || hosted::rest_stamps().zip(pools::rest_stamps());
    stamps().is_some_and(|before| {
        scheduler::are_all_at_rest(resting_threads) && stamps() == Some(before)
    })
}

/// Describes the pools and actors that are still busy at `deadline`, if any are.
fn wait_for_rest(deadline: Instant) -> Result<Option<String>> {
    let is_at_rest = poll_until(deadline, || {
        event_loop::run_own_actors();
        hosted::needs_this_thread() || are_all_at_rest()
    })?;
    if hosted::needs_this_thread() {
        return Err(error!(Deadlock, "shutdown waits for an executor that only this thread runs"));
    }
    Ok(if is_at_rest { None } else { describe_busy(&constructed_actors()) })
}

/// False if the deadline came first.
fn poll_until(deadline: Instant, is_done: fn() -> bool) -> Result<bool> {
    let mut next_check = Instant::after(wait::INTERRUPT_POLL_INTERVAL);
    while !is_done() {
        if deadline.has_passed() {
            return Ok(false);
        } else if next_check.has_passed() && !Phase::Exiting.is_reached() {
            wait::check_interrupt()?;
            next_check = Instant::after(wait::INTERRUPT_POLL_INTERVAL);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(true)
}

fn describe_busy(actors: &[Ref<Actor>]) -> Option<String> {
    let counted = actors.iter().map(|actor| (actor, actor.event_count()));
    let mut busy: Vec<_> = counted.filter(|&(_, events)| events > 0).collect();
    busy.sort_by_key(|&(actor, events)| (actor.name().is_empty(), std::cmp::Reverse(events)));

    let named = busy.iter().take(MAX_NAMED);
    let named = named.map(|(it, events)| format!("{} ({events} pending)", ***it));
    let mut description =
        pools::describe_busy().into_iter().chain(named).collect::<Vec<_>>().join(", ");
    if busy.len() > MAX_NAMED {
        _ = write!(description, " and {} more", busy.len() - MAX_NAMED);
    }
    (!description.is_empty()).then_some(description)
}

/// What comes before the first actor, pool or scheduler.
#[inline]
pub(crate) fn prepare() {
    static IS_PREPARED: AtomicBool = AtomicBool::new(false);
    if !IS_PREPARED.load(Ordering::Relaxed) && !IS_PREPARED.swap(true, Ordering::Relaxed) {
        os::at_exit(on_exit);
        diagnostics::read_environment();
    }
}

extern "C" fn on_exit() {
    races::in_library(halt);
}

fn halt() {
    let was_shut_down = Phase::Ended.is_reached();
    wait::set_in_exit();
    Phase::Exiting.enter();
    scheduler::announce_phase();
    _ = poll_until(Instant::after(EXIT_WAIT), || {
        !scheduler::is_any_other_worker_running() && !pools::is_any_other_task_running()
    });
    races::acquire(&races::EVERYTHING);
    if let Err(error) = diagnostics::timeline::stop()
        && !log::has_handler()
    {
        warning!("{error}");
    }
    // A host's handler may use what `main` or a static destructor has destroyed by now.
    if !was_shut_down && !log::has_handler() {
        let actors = handle::all_actors();
        if let Some(busy) = describe_busy(&actors) {
            warning!("the process is exiting without shutdown; still busy: {busy}");
        }
        // It is too late for destructors. A static keeps the rest in a leak checker's sight.
        static UNDESTROYED: PerProcess<QuietMutex<Vec<Ref<Actor>>>> =
            PerProcess::new(QuietMutex::default);
        let last_holds = actors.into_iter().filter_map(Ref::release_if_shared);
        UNDESTROYED.lock().extend(last_holds);
    }
}
