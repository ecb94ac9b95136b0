//! Starts the runtime's threads, and joins them at shutdown.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use slotmap::{DefaultKey, SlotMap};

use crate::error::Result;
use crate::process::PerProcess;
use crate::races;
use crate::sync::QuietMutex;
use crate::{error, os};

/// What the main thread usually has, so that code which works there works in an actor.
const STACK_SIZE: usize = 8 << 20;

// Not a hash table, whose pointer into its own middle makes valgrind call it possibly lost.
static THREADS: PerProcess<QuietMutex<SlotMap<DefaultKey, JoinHandle<()>>>> =
    PerProcess::new(QuietMutex::default);

static IS_JOINING: PerProcess<AtomicBool> = PerProcess::new(AtomicBool::default);

pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> Result {
    let builder = thread::Builder::new().name(name).stack_size(STACK_SIZE);
    let main = move |key| {
        races::enter_thread();
        body();
        if !IS_JOINING.load(Ordering::SeqCst) {
            // Nobody will join it, so detach, which frees its stack.
            THREADS.lock().remove(key);
        }
    };
    // Under the lock, so that the thread cannot look for its entry before it is there.
    (THREADS.lock())
        .try_insert_with_key(|key| os::with_signals_blocked(|| builder.spawn(move || main(key))))
        .map_err(|cause| error!(Exhausted, "cannot start a thread: {cause}"))?;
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
    let keys: Vec<_> = threads.iter().filter(|it| it.1.is_finished()).map(|it| it.0).collect();
    let finished: Vec<_> = keys.into_iter().filter_map(|key| threads.remove(key)).collect();
    let none_left = threads.is_empty();
    drop(threads);
    for thread in finished {
        // A panic has been reported where it happened.
        let _ = thread.join();
    }
    none_left
}
