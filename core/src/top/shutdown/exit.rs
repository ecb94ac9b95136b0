//! The exit of a process that has not shut down.
//!
//! 1. If the main thread exits outside any call of ours, it *drains*. That is the destructor of one of
//!    its thread-locals, since those run before any static is destroyed.
//! 2. Later, among the destructors of statics, any exit *halts* the workers and reports what is left.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::limit::Limit;
use super::{drain, signals};
use crate::actor::{self, Actor};
use crate::base::context::context;
use crate::base::runtime::ExitHook;
use crate::base::{Instant, Phase, RUNTIME, Ref, Runtime, log, trace, tsan, warning};
use crate::exec::executor::live;
use crate::exec::gate::is_inside;
use crate::exec::wait;
use crate::{scheduler, sys};

/// How long `exit` waits for the turns that are running.
const EXIT_WAIT: Duration = Duration::from_secs(1);

thread_local! {
    /// Apart from the thread's context, since its destructor is the point.
    static DRAIN_AT_EXIT: DrainAtExit = const { DrainAtExit };
}

// The main thread may never use the library itself, but nearly always it is the one that loads it.
sys::at_load!(watch_main_thread, keep_watch);

impl ExitHook for Runtime {
    fn hook_exit() {
        keep_watch();
        watch_main_thread();
        let is_hooked = &RUNTIME.is_exit_hooked;
        let hook = || (!is_hooked.swap(true, Ordering::Relaxed)).then(|| sys::at_exit(on_exit));
        // A child that inherited the lock of `atexit` could never exit.
        if !is_hooked.load(Ordering::Relaxed) && sys::between_forks(hook).is_some() {
            trace::read_environment();
        }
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
        if RUNTIME.is_exit_hooked.load(Ordering::Relaxed) {
            tsan::in_library(drain_for_exit);
        }
    }
}

fn drain_for_exit() {
    if is_inside() || wait::is_in_event_loop() || context().is_in_log_handler.get() {
        return;
    }
    if !signals::is_terminating() && !Phase::Draining.is_reached() {
        // SAFETY: this removes the poll, whose context may have been a local of `main`.
        unsafe { wait::set_interrupt_poll(None, std::ptr::null_mut()) };
        actor::construction::start_own();
        // Now, since the statics that are destroyed before the halt may take that work with them.
        match super::drain_while(None, || Ok(())) {
            Ok(()) => RUNTIME.waits_for_statics.store(true, Ordering::Relaxed),
            Err(error) => warning!("{error}"),
        }
    }
    // Stop hooks must not run while the statics are destroyed.
    signals::disarm_or_await_death();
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
        let actors = Actor::all();
        if let Some(busy) = drain::describe_busy(None, &actors) {
            log::write_to_stderr(format_args!(
                "the process is exiting without shutdown; still busy: {busy}"
            ));
        }
        // It is too late for destructors.
        let last_holds = actors.into_iter().filter_map(Ref::release_if_shared);
        RUNTIME.undestroyed.lock().extend(last_holds.map(Ref::upcast));
    }
}
