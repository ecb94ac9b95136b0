//! Which actor each thread is running, so that a dump can give an actor its thread's stack.

use std::cell::OnceCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::capi::Actor;
use crate::cpython::prelude::*;

/// The address of an actor, or 0. Only its thread writes it, and it orders nothing.
type Slot = AtomicUsize;

/// By `threading.get_ident`. Only an attached thread takes the lock, so `os.fork` never finds it held.
static THREADS: Mutex<Vec<(u64, Weak<Slot>)>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: OnceCell<Arc<Slot>> = const { OnceCell::new() };
}

fn threads() -> MutexGuard<'static, Vec<(u64, Weak<Slot>)>> {
    THREADS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
fn list_this_thread(py: Python<'_>) -> Arc<Slot> {
    let slot = Arc::default();
    if let Ok(ident) = stdlib::thread_ident(py) {
        let mut threads = threads();
        threads.retain(|(other, slot)| *other != ident && slot.strong_count() > 0);
        threads.push((ident, Arc::downgrade(&slot)));
    }
    slot
}

/// Runs the user's code, as that of whichever actor is running.
#[inline]
pub fn noted<T>(py: Python<'_>, call: impl FnOnce() -> T) -> T {
    let replace = |actor| {
        // A finalizer may come here as the thread ends.
        OWN.try_with(|own| {
            let slot = own.get_or_init(|| list_this_thread(py));
            let outer = slot.load(Relaxed);
            slot.store(actor, Relaxed);
            outer
        })
    };
    let outer = replace(Actor::with_current(Actor::address).unwrap_or(0));
    let result = call();
    _ = outer.map(replace);
    result
}

/// Return the ident of each thread that is in an actor's call, with that actor's address.
#[pyfunction]
pub fn running_actors() -> Vec<(u64, usize)> {
    let running = |(ident, slot): &(u64, Weak<Slot>)| Some((*ident, slot.upgrade()?.load(Relaxed)));
    threads().iter().filter_map(running).filter(|&(_, actor)| actor != 0).collect()
}
