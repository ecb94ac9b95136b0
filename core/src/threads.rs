//! Starts the runtime's threads, and joins them at shutdown.

use std::collections::HashMap;
use std::thread::{self, JoinHandle, ThreadId};

use crate::error::Result;
use crate::process::{PerProcess, Phase};
use crate::races;
use crate::sync::QuietMutex;
use crate::{error, os};

/// What the main thread usually has, so that code which works there works in an actor.
const STACK_SIZE: usize = 8 << 20;

static THREADS: PerProcess<QuietMutex<HashMap<ThreadId, JoinHandle<()>>>> =
    PerProcess::new(QuietMutex::default);

pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> Result {
    let builder = thread::Builder::new().name(name).stack_size(STACK_SIZE);
    let main = move || {
        races::enter_thread();
        body();
        if !Phase::Ended.is_reached() || Phase::Exiting.is_reached() {
            // Nobody will join it, so detach, which frees its stack.
            THREADS.lock().remove(&thread::current().id());
        }
    };
    // Locked first, so that the thread cannot look for its entry before it is there.
    let mut threads = THREADS.lock();
    let thread = os::with_signals_blocked(|| builder.spawn(main))
        .map_err(|cause| error!(Exhausted, "cannot start a thread: {cause}"))?;
    threads.insert(thread.thread().id(), thread);
    Ok(())
}

/// Joins the threads that have finished. True if none is left.
pub fn join_finished() -> bool {
    let mut threads = THREADS.lock();
    let finished: Vec<_> = threads.extract_if(|_, it| it.is_finished()).collect();
    let none_left = threads.is_empty();
    drop(threads);
    for (_, thread) in finished {
        // A panic has been reported where it happened.
        let _ = thread.join();
    }
    none_left
}
