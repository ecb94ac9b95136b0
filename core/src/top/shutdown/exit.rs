//! The exit of a process that has not shut down.
//!
//! 1. If the main thread exits outside any call of ours, it *drains*. That is the destructor of one of
//!    its thread-locals, since those run before any static is destroyed.
//! 2. Later, among the destructors of statics, any exit *halts* the workers and reports what is left.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::limit::{self, Limit};
use super::{drain, signals};
use crate::actor::{self, Actor};
use crate::base::clock::Instant;
use crate::base::handle::{self, Ref};
use crate::base::log::{self, warning};
use crate::base::runtime::{self, PerProcess, Phase};
use crate::base::sync::QuietMutex;
use crate::base::{trace, tsan};
use crate::exec::executor::live;
use crate::exec::future::Future;
use crate::exec::gate::is_inside;
use crate::exec::wait;
use crate::{scheduler, sys};

/// How long `exit` waits for the turns that are running.
const EXIT_WAIT: Duration = Duration::from_secs(1);

static IS_PREPARED: AtomicBool = AtomicBool::new(false);
/// Set once the exit has drained, and for as long as no wait of it has been in vain.
static WAITS_FOR_STATICS: AtomicBool = AtomicBool::new(false);

thread_local! {
    static DRAIN_AT_EXIT: DrainAtExit = const { DrainAtExit };
    /// The generation of the process in which this thread last asked whether it is the main one.
    static ASKED_IN: Cell<u32> = const { Cell::new(0) };
}

// The main thread may never use the library itself, but nearly always it is the one that loads it.
sys::at_load!(WATCH_AT_LOAD, watch_main_thread);

/// What comes before the first actor, pool or scheduler.
#[inline]
pub(crate) fn prepare() {
    #[cold]
    fn prepare_thread() {
        ASKED_IN.set(runtime::generation());
        // This keeps it in a program that links the static library.
        std::hint::black_box(&WATCH_AT_LOAD);
        watch_main_thread();
        if IS_PREPARED.load(Ordering::Relaxed) {
            return;
        }
        runtime::watch_for_forks();
        // A child that inherited the lock of `atexit` could never exit.
        let register =
            || (!IS_PREPARED.swap(true, Ordering::Relaxed)).then(|| sys::at_exit(on_exit));
        if sys::between_forks(register).is_some() {
            trace::read_environment();
        }
    }
    if ASKED_IN.get() != runtime::generation() {
        prepare_thread();
    }
}

extern "C" fn watch_main_thread() {
    if sys::is_main_thread() {
        // This fails if the exit is past that moment.
        _ = DRAIN_AT_EXIT.try_with(|_| ());
    }
}

struct DrainAtExit;

impl Drop for DrainAtExit {
    fn drop(&mut self) {
        if IS_PREPARED.load(Ordering::Relaxed) {
            tsan::in_library(drain_for_exit);
        }
    }
}

fn drain_for_exit() {
    if is_inside() || wait::is_in_event_loop() || log::is_in_handler() {
        return;
    }
    if !signals::is_terminating() && !Phase::Draining.is_reached() {
        // SAFETY: this removes the poll, whose context may have been a local of `main`.
        unsafe { wait::set_interrupt_poll(None, std::ptr::null_mut()) };
        actor::construction::start_own();
        // Now, since the statics that are destroyed before the halt may take that work with them.
        match super::drain_while(None, || Ok(())) {
            Ok(()) => WAITS_FOR_STATICS.store(true, Ordering::Relaxed),
            Err(error) => warning!("{error}"),
        }
    }
    // Stop hooks must not run while the statics are destroyed.
    signals::disarm_or_await_death();
}

/// For a destructor that has begun some work. If it is a static's, the work would race with the other
/// destructors and the halt, so this waits for its `end`, for up to the grace.
pub(crate) fn finish_static(end: impl FnOnce() -> Ref<Future>) {
    let is_static = WAITS_FOR_STATICS.load(Ordering::Relaxed) && sys::is_main_thread();
    if is_static && !is_inside() && actor::wait(&end(), limit::grace()).is_err() {
        WAITS_FOR_STATICS.store(false, Ordering::Relaxed);
    }
}

extern "C" fn on_exit() {
    tsan::in_library(halt);
}

fn halt() {
    let was_shut_down = Phase::Ended.is_reached();
    wait::set_in_exit();
    Phase::Exiting.enter();
    sys::termination::disarm();
    scheduler::announce_phase();
    let limit = Limit::Deadline(Instant::after(EXIT_WAIT));
    _ = limit.poll(|| Ok(!live::is_any_running_elsewhere()));
    tsan::acquire(&tsan::EVERYTHING);
    // A host's handler may use what `main` or a static destructor has destroyed by now.
    if let Err(error) = trace::timeline::stop() {
        log::write_to_stderr(error);
    }
    if !was_shut_down {
        let actors = handle::all_actors();
        if let Some(busy) = drain::describe_busy(None, &actors) {
            log::write_to_stderr(format_args!(
                "the process is exiting without shutdown; still busy: {busy}"
            ));
        }
        // It is too late for destructors. A static keeps the rest in a leak checker's sight.
        static UNDESTROYED: PerProcess<QuietMutex<Vec<Ref<Actor>>>> =
            PerProcess::new(QuietMutex::default);
        let last_holds = actors.into_iter().filter_map(Ref::release_if_shared);
        UNDESTROYED.lock().extend(last_holds);
    }
}
