//! Finishing the work when a signal asks the process to end, and then dying by that signal.
//!
//! The handler only wakes a *watcher* thread. That starts a second thread for the ending, which may
//! be the host's, and so may never get anywhere. The watcher itself runs nothing that can block.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::limit::{self, MIN_STAGE_TIME};

use crate::base::runtime::{self, Part, part};
use crate::base::{Hook, Instant, Mutex, Phase, RUNTIME, Result, UserData, error, log, threads};
use crate::exec::progress;
use crate::sys::termination::{self, SIGINT, SIGTERM};

const WATCH_INTERVAL: Duration = Duration::from_millis(5);
/// How long the ending gets after a second signal, to report what it cuts off.
const REPORT_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Request {
    signals: Vec<i32>,
    /// The host's own way to finish, if it has one.
    finish: Option<(Hook, UserData)>,
}

impl Part for part::Termination {
    type State = Mutex<Request>;
}

/// Has SIGTERM and SIGINT [finish](super::finish) the work, where they have their default action.
pub fn shut_down_on_signals() -> Result {
    catch(&[SIGTERM, SIGINT], None)
}

/// The same for SIGTERM alone, with `finish(context)` in place of our own ending.
pub fn finish_on_sigterm(finish: Hook, context: UserData) -> Result {
    catch(&[SIGTERM], Some((finish, context)))
}

/// Whether one of those signals has come, so that the process is going to die by it.
pub fn is_terminating() -> bool {
    termination::has_come()
}

fn catch(signals: &[i32], mut finish: Option<(Hook, UserData)>) -> Result {
    runtime::prepare();
    RUNTIME.on_signal_restored.get_or_init(|| catch_again);
    let mut request = RUNTIME.termination.lock();
    if finish.is_some() {
        std::mem::swap(&mut request.finish, &mut finish);
    }
    request.signals.retain(|signal| !signals.contains(signal));
    request.signals.extend(signals);
    install(&request)
}

/// For a signal that has just got its default action back from an event loop's watcher.
fn catch_again() {
    // With no thread to be had, the default action is all that there is.
    _ = install(&RUNTIME.termination.lock());
}

fn install(request: &Request) -> Result {
    for &signal in request.signals.iter().filter(|&&it| termination::has_default_action(it)) {
        if Phase::Ended.is_reached() {
            break;
        } else if termination::arm() {
            threads::spawn("actorrt-signals".into(), watch)
                .inspect_err(|_| _ = termination::disarm())?;
        }
        termination::catch(signal)
            .map_err(|cause| error::Error::from_system("catch a signal", &cause))?;
    }
    Ok(())
}

/// For a thread that is about to end the process in another way.
pub(super) fn disarm_or_await_death() {
    while !termination::disarm() {
        std::thread::sleep(Duration::MAX);
    }
}

fn watch() {
    let Some(signal) = termination::wait() else { return };
    let is_done = Arc::new(AtomicBool::new(false));
    let done = is_done.clone();
    let started = threads::spawn_for_host("actorrt-finish".into(), move || {
        let finish = RUNTIME.termination.lock().finish.take();
        match finish {
            Some((finish, context)) => finish.call(&context),
            // It logs what it cuts off.
            None => _ = super::finish(None, true),
        }
        termination::flush_stdout();
        done.store(true, Ordering::Release);
    });
    if started.is_err() {
        // With no thread to watch over it, the ending has only its own limits.
        _ = super::finish(None, true);
    } else if !await_finish(&is_done) && !Phase::Ended.is_reached() {
        // On a thread of its own, since stderr may be a pipe that nobody reads.
        let report = "a signal is ending the process before the actors have finished their work";
        _ = threads::spawn("actorrt-finish".into(), move || log::write_to_stderr(report));
        std::thread::sleep(MIN_STAGE_TIME);
    }
    termination::die_by(signal);
}

/// False if the ending has not begun within the grace, has spent that long in one write to the log
/// or a trace, or has outlasted a second signal.
fn await_finish(is_done: &AtomicBool) -> bool {
    let limit = || Instant::after(limit::grace().max(MIN_STAGE_TIME));
    let (mut moves_by, mut ends_by) = (limit(), Instant::NEVER);
    let mut last_write = None;
    while !is_done.load(Ordering::Acquire) {
        let write = log::watched_write();
        let is_blocked = std::mem::replace(&mut last_write, write) == write && write.is_some();
        if progress::is_tracing() && !is_blocked {
            moves_by = limit();
        }
        if termination::is_repeated() {
            ends_by = ends_by.min(Instant::after(REPORT_TIME));
        }
        if moves_by.min(ends_by).has_passed() {
            return false;
        }
        std::thread::sleep(WATCH_INTERVAL);
    }
    true
}
