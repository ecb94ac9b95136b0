//! Starts the runtime's threads, and joins them at shutdown.
//!
//! Any thread may be the one that needs another, so a new thread takes nothing from its creator. It
//! has the CPUs and the priority of the main thread. It blocks every asynchronous signal, unless it
//! runs the host's code: a program that it started would inherit that, and could not be terminated.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use slotmap::{DefaultKey, SlotMap};

use crate::base::context::context;
use crate::base::sync::Parker;
use crate::base::{Instant, RUNTIME, Result, StaticMutex, error, tsan, warning};
use crate::sys::{self, CpuSet, Priority, SignalMask, Thread, ThreadId};

/// What the main thread usually has, so that code which works there works in an actor.
const STACK_SIZE: usize = 8 << 20;
/// How long a thread waits for the one that is to take its work over.
const HANDOVER_WAIT: Duration = Duration::from_secs(1);

/// Something for a thread to run.
pub type Body = Box<dyn FnOnce() + Send>;
/// Has the starter run that soon. False if it has ended.
pub type AskStarter = fn(Body) -> bool;

/// The threads' part of the runtime.
#[derive(Default)]
pub struct Threads {
    // Not a hash table, whose pointer into its own middle makes valgrind call it possibly lost.
    running: StaticMutex<SlotMap<DefaultKey, Thread>>,
    is_joining: AtomicBool,
    starter: OnceLock<AskStarter>,
    /// Set once the starter has the CPUs and the priority of the process.
    starter_id: OnceLock<ThreadId>,
    /// What the main thread was last seen to block.
    main_mask: StaticMutex<Option<SignalMask>>,
    has_reported_priority: AtomicBool,
}

/// Starts a thread for the runtime's own code.
pub fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> Result {
    // It may start a thread for the host's code before any of the host's threads has.
    main_thread_mask();
    start_at_full_priority(name, Box::new(body))
}

/// Starts a thread that runs the host's code, and so blocks the signals that the main thread does.
pub fn spawn_for_host(name: String, body: impl FnOnce() + Send + 'static) -> Result {
    let mask = main_thread_mask();
    let body = move || {
        mask.apply();
        body();
    };
    start_at_full_priority(name, Box::new(body))
}

/// For a thread that must not run the log handler itself.
pub fn spawn_to_log(report: impl FnOnce() + Send + 'static) -> Result {
    spawn_for_host("actorrt-report".into(), report)
}

/// Starts the *starter*, which is among the first. A thread cannot raise its priority without a
/// privilege, so the starter replaces those that a creator of low priority has left too low.
pub fn spawn_starter(
    name: String,
    body: impl FnOnce() + Send + 'static,
    ask: AskStarter,
) -> Result {
    // As in `spawn`.
    main_thread_mask();
    start(name, |has_priority| {
        if has_priority {
            _ = RUNTIME.threads.starter_id.set(ThreadId::current());
        }
        body();
    })?;
    _ = RUNTIME.threads.starter.set(ask);
    Ok(())
}

/// How many CPUs a new thread may use.
pub fn available_cpus() -> usize {
    sys::available_cpus(template())
}

/// Whose CPUs and priority a new thread gets. The starter has those that the main thread had, so if
/// that pins itself later, the spare threads do not follow it.
fn template() -> ThreadId {
    let starter = RUNTIME.threads.starter_id.get().copied();
    starter.filter(|_| context().is_runtime_thread.get()).unwrap_or_else(ThreadId::main)
}

/// Our own threads use the mask that a host's thread last saw, so that a spare starts at once. So
/// call this when creating anything whose first thread one of ours may start.
pub fn main_thread_mask() -> SignalMask {
    let seen = match sys::is_main_thread() {
        true => Some(SignalMask::current()),
        false if context().is_runtime_thread.get() => None,
        false => sys::main_thread_mask(),
    };
    let mut last_seen = RUNTIME.threads.main_mask.lock();
    // With nothing to go by, the caller has most likely inherited it.
    let mask = seen.or(*last_seen).unwrap_or_else(SignalMask::current);
    *last_seen.insert(mask)
}

fn start_at_full_priority(name: String, body: Body) -> Result {
    start(name.clone(), |has_priority| if has_priority { body() } else { hand_over(name, body) })
}

/// `body` is told whether its thread has the priority of the process.
fn start(name: String, body: impl FnOnce(bool) + Send + 'static) -> Result {
    let template = template();
    let (affinity, priority) = (CpuSet::to_restore(template), Priority::to_restore(template));
    let is_moved = affinity.is_some();
    let main = move |key| {
        tsan::enter_thread();
        context().is_runtime_thread.set(true);
        if is_moved {
            // Waits for the creator to set its CPUs, since a hook may pin the thread.
            drop(RUNTIME.threads.running.lock());
        }
        body(priority.is_none_or(Priority::adopt));
        if !RUNTIME.threads.is_joining.load(Ordering::SeqCst) {
            // Nobody will join it, so detach, which frees its stack.
            RUNTIME.threads.running.lock().remove(key);
        }
    };
    // Under the lock, so that the thread cannot look for its entry before it is there.
    let mut threads = RUNTIME.threads.running.lock();
    let spawn = |key| Thread::spawn(name, STACK_SIZE, move || main(key));
    let key = threads
        .try_insert_with_key(|key| sys::with_signals_blocked(|| spawn(key)))
        .map_err(|cause| error!(Exhausted, "cannot start a thread: {cause}"))?;
    // Set by the creator: if that is real-time and keeps its one CPU busy, the thread never runs.
    affinity.inspect(|affinity| affinity.give_to(&threads[key]));
    Ok(())
}

/// Has a thread of the starter's run `body`, or else runs it. The creator could not wait for that,
/// since it may hold a lock that the starter needs.
fn hand_over(name: String, body: Body) {
    let ours = Arc::new((StaticMutex::new(Some(body)), Parker::default()));
    let (starters, replacements) = (ours.clone(), ours.clone());
    let take_over = move |has_priority: bool| {
        let body = has_priority.then(|| replacements.0.lock().take()).flatten();
        replacements.1.unpark();
        body.into_iter().for_each(|body| body());
    };
    let replace = move || start(name, take_over).unwrap_or_else(|_| starters.1.unpark());
    if RUNTIME.threads.starter.get().is_some_and(|ask| ask(Box::new(replace))) {
        ours.1.park_until(Instant::after(HANDOVER_WAIT));
    }
    let left = ours.0.lock().take();
    if let Some(body) = left {
        report_low_priority();
        body();
    }
}

fn report_low_priority() {
    if !RUNTIME.threads.has_reported_priority.swap(true, Ordering::Relaxed) {
        // The log handler may wait for the work that this thread has yet to begin.
        _ = spawn_to_log(|| {
            warning!(
                "the runtime's threads have a lower priority than the main thread, and the system \
                 refuses to raise it; make the first actor or pool on a thread of full priority"
            );
        });
    }
}

/// Threads that finish during `action` are kept for [`join_finished`].
pub fn while_joining<T>(action: impl FnOnce() -> T) -> T {
    RUNTIME.threads.is_joining.store(true, Ordering::SeqCst);
    let result = action();
    RUNTIME.threads.is_joining.store(false, Ordering::SeqCst);
    result
}

/// Joins the threads that have finished. True if none is left.
pub fn join_finished() -> bool {
    let mut threads = RUNTIME.threads.running.lock();
    let keys: Vec<_> = threads.iter().filter(|it| it.1.is_finished()).map(|it| it.0).collect();
    let finished: Vec<_> = keys.into_iter().filter_map(|key| threads.remove(key)).collect();
    let none_left = threads.is_empty();
    drop(threads);
    finished.into_iter().for_each(Thread::join);
    none_left
}
