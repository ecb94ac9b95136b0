//! The ways in which the runtime ends.
//!
//! | Ending | Waits until | Refuses | Stops |
//! |---|---|---|---|
//! | [`drain`], and the [exit](exit) | The grace passes without [progress] | Nothing | Nothing |
//! | [`shutdown`] | Its timeout | Work from outside, and timers | Everything |
//! | [`finish`], and a [signal](signals) | The grace passes without progress | The same | Everything, or one kind of actor |
//!
//! The last two take these steps:
//!
//! 1. `Phase::Draining`: the [gate] closes to the outside, and timers are dropped.
//! 2. The [drain](mod@drain) waits for the queued work, and for all the stop timeouts together.
//! 3. `Phase::Stopping`: calls that are still suspended are cut off. If the drain gave up, the actors
//!    that are still busy are killed.
//! 4. The actors are stopped in [order]. If that runs out of time, the rest are killed. With a
//!    grace, the first time it kills only those that are stuck.
//! 5. `Phase::Closed`: streams send their last, and pools close.
//! 6. `Phase::Ended`: the threads are joined.
//!
//! With an extent, which is one context type, only steps 2 to 4 are taken and the phase does not
//! change.
//!
//! The phase only moves forward, and any thread may read it. One thread at a time drains or shuts
//! down: the one that holds the [`Tracing`](progress::Tracing). It must be outside any call of
//! ours. It polls, and holds no lock while it waits, stops an actor or drops a reference.

mod drain;
mod exit;

mod limit;
mod order;

mod signals;

use std::time::Duration;

use crate::actor::Actor;
use crate::base::{Instant, Phase, Ref, Result, alloc, error, threads, trace, tsan, warning};
use crate::exec::executor::live::{self, DrainMode};
use crate::exec::gate::{self, is_inside};
use crate::exec::progress::{self, Extent};
use crate::{io, scheduler, sys};
use drain::Drain;

use limit::Limit;
pub use limit::set_exit_grace;

pub use signals::{finish_on_sigterm, is_terminating, shut_down_on_signals};

const ANOTHER_ENDING: &str = "another thread's shutdown or drain";
const CLOSING_STREAM: &str = "a stream that is closing";

/// Lets the actors finish their work, stops them newest first, and ends the threads. It is final.
///
/// After `timeout` it drops what is still queued, and fails with the names of the busy actors. If
/// it is interrupted, or finds work for an executor that this thread hosts, another call goes on
/// from there.
pub fn shutdown(timeout: Duration) -> Result {
    crate::actor::construction::start_own();
    let Some(busy) = end(None, Limit::Deadline(Instant::after(timeout)), true)? else {
        return Ok(());
    };
    let error = error!(Timeout, "shutdown gave up after {timeout:?}; still busy: {busy}");
    warning!("{error}");
    Err(error)
}

/// Like [`shutdown`], but bounded by the grace without progress. With an `extent` it ends only those
/// actors, and the runtime goes on. Unless it `drains`, it waits only for work that is moving.
pub fn finish(extent: Extent, drains: bool) -> Result {
    let grace = limit::grace();
    let Some(busy) = end(extent, Limit::Grace(grace), drains)? else { return Ok(()) };
    let error =
        error!(Timeout, "the exit has cut work off, with a grace of {grace:?}; still busy: {busy}");
    warning!("{error}");
    Err(error)
}

/// Waits until the work in `extent` is done, and refuses and stops nothing. If the grace passes without
/// progress, it fails with the names of the busy actors.
pub fn drain(extent: Extent) -> Result {
    check_caller()?;
    drain_while(extent, limit::check_thread)
}

fn drain_while(extent: Extent, check: fn() -> Result) -> Result {
    let grace = limit::grace();
    if grace.is_zero() || Phase::Closed.is_reached() {
        return Ok(());
    }
    let gave_up = |busy: &str| {
        error!(
            Timeout,
            "the drain made no progress for the exit grace of {grace:?}; still busy: {busy}"
        )
    };
    let limit = Limit::Grace(grace);
    let _tracing = limit.begin_exclusively(extent)?.ok_or_else(|| gave_up(ANOTHER_ENDING))?;
    let mut drain = Drain::begin(extent);
    if extent.is_none() {
        live::begin_draining(DrainMode::Exit);
    }
    let has_streams = || extent.is_none() && !are_streams_flushed();
    if limit.poll(|| check().map(|()| !has_streams() & drain.is_done()))? {
        tsan::acquire(&tsan::EVERYTHING);
        return Ok(());
    }
    let busy = describe_busy(extent);
    let busy = busy.or_else(|| has_streams().then(|| CLOSING_STREAM.into()));
    busy.map_or(Ok(()), |busy| Err(gave_up(&busy)))
}

fn check_caller() -> Result {
    if is_inside() {
        Err(error!(Deadlock, "shutdown waits for actors and tasks, so none can call it"))
    } else if Phase::Exiting.is_reached() {
        Err(error!(Closed, "the process is exiting, and the actors have halted"))
    } else {
        Ok(())
    }
}

/// Describes what it has cut off.
fn end(extent: Extent, limit: Limit, drains: bool) -> Result<Option<String>> {
    check_caller()?;
    // Any reference that this thread drops may be the last, and a destructor may send.
    let _adoption = gate::adopt_thread_for_now();
    let is_final = extent.is_none();
    if is_final {
        live::before_shutdown();
    }
    let Some(_tracing) = limit.begin_exclusively(extent)? else {
        return Ok(Some(ANOTHER_ENDING.into()));
    };
    if is_final {
        // First, so that a supervisor whose back-off the drain cuts short knows why.
        Phase::Draining.enter();
    }
    let mut drain = Drain::begin(extent);
    // One that only a timer or a suspended call keeps alive is kept until it has been stopped.
    let mut kept = drain::actors_in(extent);
    kept.retain(|actor| (is_final && actor.end_timers()) || actor.has_suspended_calls());
    if is_final {
        live::begin_draining(DrainMode::Shutdown);
    }
    let is_drained = match drains {
        true => drain.run(limit)?,
        false => drain.run(limit.brief())? || (progress::has_recent_work() && drain.run(limit)?),
    };
    let mut busy = if is_drained { None } else { describe_busy(extent) };

    if is_final {
        Phase::Stopping.enter();
    }
    let limit = limit.renewed();
    let wait_until_quiet =
        |limit: Limit| limit.poll(|| limit::check_thread().map(|()| drain::is_quiet(extent)));
    let cut = cut_off(extent, busy.is_some());
    if !cut.is_empty() && busy.is_none() {
        wait_until_quiet(limit)?;
    }
    let unstopped = stop_in_order(extent, limit)?;
    busy = merge(busy, unstopped);
    // What was killed may be stuck, and has only its stop hook left.
    let limit = match limit {
        Limit::Grace(_) if busy.is_some() => Limit::minimal(),
        _ => limit,
    };
    if !is_final {
        let mut ending = drain::actors_in(extent);
        limit.poll(|| {
            while ending.pop_if(|actor| actor.has_exited()).is_some() {}
            Ok(ending.is_empty())
        })?;
        tsan::acquire(&tsan::EVERYTHING);
        return Ok(busy);
    } else if !wait_until_quiet(limit)? {
        busy = merge(busy, describe_busy(extent));
    }
    let unclosed = close(limit, (kept, cut))?;
    Ok(busy.or(unclosed.map(String::from)))
}

/// Stops the actors, and describes those that it had to kill.
fn stop_in_order(extent: Extent, mut limit: Limit) -> Result<Option<String>> {
    let (mut busy, mut goes_on) = (None, matches!(limit, Limit::Grace(_)));
    while !order::stop_all(extent, limit)? {
        let stuck = describe_busy(extent);
        busy = merge(busy, stuck).or_else(|| Some("actors that have yet to stop".into()));
        // One stop hook that hangs must not cost the older actors theirs.
        let spares_older = std::mem::take(&mut goes_on) && limit.is_over();
        let unstopped = order::unstopped(extent);
        unstopped
            .iter()
            .rev()
            .filter(|it| it.is_closing() || !spares_older)
            .for_each(|it| kill(it));
        if !spares_older {
            break;
        }
        limit = limit.renewed();
    }
    Ok(busy)
}

fn describe_busy(extent: Extent) -> Option<String> {
    drain::describe_busy(extent, &drain::actors_in(extent))
}

fn merge(earlier: Option<String>, later: Option<String>) -> Option<String> {
    match (earlier, later) {
        (Some(earlier), Some(later)) if earlier != later => {
            Some(format!("{earlier}; then {later}"))
        }
        (earlier, later) => earlier.or(later),
    }
}

/// Ends the calls that the drain has waited for long enough, and gives their actors.
fn cut_off(extent: Extent, has_given_up: bool) -> Vec<Ref<Actor>> {
    let mut actors = drain::actors_in(extent);
    actors.retain(|actor| actor.event_count() > 0);
    // First, so that no actor is taken for busy because another's call has gone on.
    let (busy, idle): (Vec<_>, _) = actors.into_iter().partition(|it| has_given_up && it.is_busy());
    busy.iter().for_each(|actor| kill(actor));
    idle.into_iter().filter(|actor| actor.cut_off_calls(has_given_up)).collect()
}

fn kill(actor: &Actor) {
    order::end_supervision(actor);
    actor.kill();
}

fn are_streams_flushed() -> bool {
    io::is_any_closing().then(io::flush_own_streams);
    !io::is_any_closing()
}

/// The last two steps. It says what was not finished in time.
fn close(limit: Limit, kept: impl Sized) -> Result<Option<&'static str>> {
    Phase::Closed.enter();
    let is_flushed = limit.poll(|| Ok(are_streams_flushed()))?;
    io::stop_background();
    live::close_all();
    drop(kept);
    for actor in Actor::all().iter().filter(|it| !it.is_started()) {
        warning!(
            "{} was never started, so its {} message(s) never ran",
            **actor,
            actor.event_count()
        );
    }
    let are_joined = threads::while_joining(|| {
        Phase::Ended.enter();
        sys::termination::disarm();
        scheduler::announce_phase();
        // After a signal, our threads that handle it stay until they have ended the process.
        limit.renewed().poll(|| Ok(threads::join_finished() || is_terminating()))
    })?;
    tsan::acquire(&tsan::EVERYTHING);
    alloc::flush_thread();
    alloc::trim();
    if let Err(error) = trace::timeline::stop() {
        warning!("{error}");
    }
    let unjoined = (!are_joined).then_some("a destructor, a callback or a hook");
    Ok((!is_flushed).then_some(CLOSING_STREAM).or(unjoined))
}
