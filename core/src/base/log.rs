//! The one way in which the library writes anything.

use std::cell::Cell;
use std::fmt;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use crate::base::error::Error;
use crate::base::runtime::PerProcess;
use crate::base::sync::StaticMutex;
use crate::base::tsan;
use crate::sys;

/// How serious a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Detail for someone who is tracing a problem.
    Debug,
    /// A normal event.
    Info,
    /// Something was refused, dropped or thrown.
    Warning,
    /// The runtime cannot do its job.
    Error,
}

/// Receives every line. A line holds no control characters.
pub type Handler = Box<dyn Fn(Level, &str) + Send + Sync>;

/// Null, or an `Arc`'s count. It lies outside its lock, since a forked child keeps it and needs a new lock.
static HANDLER: AtomicPtr<Handler> = AtomicPtr::new(ptr::null_mut());
static HANDLER_LOCK: PerProcess<StaticMutex<()>> = PerProcess::new(|| StaticMutex::new(()));

/// Counts the starts and ends of the watched thread's writes, so it is odd during one.
static WATCHED_WRITES: PerProcess<AtomicU64> = PerProcess::new(AtomicU64::default);

thread_local! {
    static IS_WATCHED: Cell<bool> = const { Cell::new(false) };
    static IN_HANDLER: Cell<bool> = const { Cell::new(false) };
    static FAILURE: Cell<*const Error> = const { Cell::new(ptr::null()) };
}

/// Replaces the handler. `None` restores the default: warnings and errors to stderr.
pub fn set_handler(handler: Option<Handler>) {
    tsan::release(&HANDLER);
    let new = handler.map_or(ptr::null_mut(), |it| Arc::into_raw(Arc::new(it)).cast_mut());
    let lock = HANDLER_LOCK.lock();
    let old = HANDLER.swap(new, Ordering::AcqRel);
    drop(lock);
    if !old.is_null() {
        // SAFETY: the swap gave us the static's count.
        drop(unsafe { Arc::from_raw(old) });
    }
}

fn handler() -> Option<Arc<Handler>> {
    let _lock = HANDLER_LOCK.lock();
    let handler = HANDLER.load(Ordering::Acquire);
    // SAFETY: the static keeps its count while the lock is held.
    (!handler.is_null()).then(|| unsafe {
        Arc::increment_strong_count(handler);
        Arc::from_raw(handler)
    })
}

pub(crate) fn is_in_handler() -> bool {
    IN_HANDLER.get()
}

/// Says whether the calling thread's writes show in [`watched_write`]. Only one thread's may.
pub(crate) fn watch_writes(is_watched: bool) {
    IS_WATCHED.set(is_watched);
}

/// A number for the write that the watched thread is in. If it stays the same, that is blocked.
pub(crate) fn watched_write() -> Option<u64> {
    Some(WATCHED_WRITES.load(Ordering::Relaxed)).filter(|count| count % 2 == 1)
}

/// Runs a write that waits for its reader, who may never come.
pub(crate) fn may_block<T>(write: impl FnOnce() -> T) -> T {
    if !IS_WATCHED.replace(false) {
        return write();
    }
    WATCHED_WRITES.fetch_add(1, Ordering::Relaxed);
    let result = write();
    WATCHED_WRITES.fetch_add(1, Ordering::Relaxed);
    IS_WATCHED.set(true);
    result
}

/// Logs a warning when the handler may no longer be safe to call.
#[cold]
pub(crate) fn write_to_stderr(message: impl fmt::Display) {
    let line = format!("actorrt: {}\n", escape_controls(&message.to_string()));
    may_block(|| sys::write_stderr(&line));
}

/// Logs one line. This runs host code, so hold no lock.
#[cold]
pub fn write(level: Level, message: impl fmt::Display) {
    let line = escape_controls(&message.to_string());
    match handler() {
        // What a handler itself causes goes to stderr, or it could recurse without end.
        Some(handler) if !IN_HANDLER.replace(true) => {
            tsan::acquire(&HANDLER);
            may_block(|| sys::without_sigpipe(|| handler(level, &line)));
            IN_HANDLER.set(false);
        }
        _ if level >= Level::Warning => write_to_stderr(line),
        _ => {}
    }
}

/// Logs a failure that has reached nobody, and lends it to the handler.
#[cold]
pub(crate) fn write_unread(error: &Error) {
    let outer = FAILURE.replace(error);
    match error.origin() {
        Some(origin) => warning!("nobody read a future that failed: {error} (in {origin})"),
        None => warning!("nobody read a future that failed: {error}"),
    }
    FAILURE.set(outer);
}

/// In a handler, the failure that its line is about, if there is one.
pub fn current_error() -> Option<Error> {
    // SAFETY: it is set only while `write_unread` is on this thread's stack.
    unsafe { FAILURE.get().as_ref() }.cloned()
}

/// Keeps users' text from forging a line or driving a terminal.
pub(crate) fn escape_controls(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

macro_rules! warning {
    ($($message:tt)+) => {
        $crate::base::log::write($crate::base::log::Level::Warning, format_args!($($message)+))
    };
}
pub(crate) use warning;
