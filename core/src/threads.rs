//! Starts the runtime's threads, and joins them at shutdown.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use crate::error::Result;
use crate::process::PerProcess;
use crate::races;
use crate::sync::QuietMutex;
use crate::{error, os};

/// What the main thread usually has, so that code which works there works in an actor.
const STACK_SIZE: usize = 8 << 20;

// Not a hash table, whose pointer into its own middle makes valgrind call it possibly lost.
static THREADS: PerProcess<QuietMutex<Vec<JoinHandle<()>>>> = PerProcess::new(QuietMutex::default);

static IS_JOINING: PerProcess<AtomicBool> = PerProcess::new(AtomicBool::default);

pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> Result {
    let builder = thread::Builder::new().name(name).stack_size(STACK_SIZE);
    let main = move || {
        races::enter_thread();
        body();
        if !IS_JOINING.load(Ordering::SeqCst) {
            // Nobody will join it, so detach, which frees its stack.
            let me = thread::current().id();
            THREADS.lock().retain(|it| it.thread().id() != me);
        }
    };
    // Locked first, so that the thread cannot look for its entry before it is there.
    let mut threads = THREADS.lock();
    let thread = os::with_signals_blocked(|| builder.spawn(main))
        .map_err(|cause| error!(Exhausted, "cannot start a thread: {cause}"))?;
    threads.push(thread);
    Ok(())
}

/// Threads that finish during `action` are kept for [`join_finished`].
pub fn while_joining<T>(action: impl FnOnce() -> T) -> T {
    IS_JOINING.store(true, Ordering::SeqCst);
    let result = action();
    IS_JOINING.store(false, Ordering::SeqCst);
    result
}

/// Joins the threads that have finished. True if none is left.
pub fn join_finished() -> bool {
    let mut threads = THREADS.lock();
    let finished: Vec<_> = threads.extract_if(.., |it| it.is_finished()).collect();
    let none_left = threads.is_empty();
    drop(threads);
    for thread in finished {
        // A panic has been reported where it happened.
        let _ = thread.join();
    }
    none_left
}
