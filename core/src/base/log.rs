//! The one way in which the library writes anything.

use std::fmt;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::context::{Slot, context, slot};
use crate::base::{Error, RUNTIME, StaticMutex, tsan};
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

/// The log's part of the runtime.
#[derive(Default)]
pub(crate) struct Shared {
    handler_lock: StaticMutex<()>,
    /// Counts the starts and ends of the watched thread's writes, so it is odd during one.
    watched_writes: AtomicU64,
}

impl Slot for slot::LoggedError {
    type Value<'a> = Error;
}

/// Replaces the handler. `None` restores the default: warnings and errors to stderr.
pub fn set_handler(handler: Option<Handler>) {
    tsan::release(&RUNTIME.log_handler);
    let new = handler.map_or(ptr::null_mut(), |it| Arc::into_raw(Arc::new(it)).cast_mut());
    let lock = RUNTIME.log.handler_lock.lock();
    let old = RUNTIME.log_handler.swap(new, Ordering::AcqRel);
    drop(lock);
    if !old.is_null() {
        // SAFETY: the swap gave us the static's count.
        drop(unsafe { Arc::from_raw(old) });
    }
}

fn handler() -> Option<Arc<Handler>> {
    let _lock = RUNTIME.log.handler_lock.lock();
    let handler = RUNTIME.log_handler.load(Ordering::Acquire);
    // SAFETY: the static keeps its count while the lock is held.
    (!handler.is_null()).then(|| unsafe {
        Arc::increment_strong_count(handler);
        Arc::from_raw(handler)
    })
}

/// Says whether the calling thread's writes show in [`watched_write`]. Only one thread's may.
pub(crate) fn watch_writes(is_watched: bool) {
    context().are_writes_watched.set(is_watched);
}

/// A number for the write that the watched thread is in. If it stays the same, that is blocked.
pub(crate) fn watched_write() -> Option<u64> {
    Some(RUNTIME.log.watched_writes.load(Ordering::Relaxed)).filter(|count| count % 2 == 1)
}

/// Runs a write that waits for its reader, who may never come.
pub(crate) fn may_block<T>(write: impl FnOnce() -> T) -> T {
    if !context().are_writes_watched.replace(false) {
        return write();
    }
    RUNTIME.log.watched_writes.fetch_add(1, Ordering::Relaxed);
    let result = write();
    RUNTIME.log.watched_writes.fetch_add(1, Ordering::Relaxed);
    context().are_writes_watched.set(true);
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
        Some(handler) if !context().is_in_log_handler.replace(true) => {
            tsan::acquire(&RUNTIME.log_handler);
            may_block(|| sys::without_sigpipe(|| handler(level, &line)));
            context().is_in_log_handler.set(false);
        }
        _ if level >= Level::Warning => write_to_stderr(line),
        _ => {}
    }
}

/// Logs a failure that has reached nobody, and lends it to the handler.
#[cold]
pub(crate) fn write_unread(error: &Error) {
    context().logged_error.set(Some(error), || match error.origin() {
        Some(origin) => warning!("nobody read a future that failed: {error} (in {origin})"),
        None => warning!("nobody read a future that failed: {error}"),
    });
}

/// In a handler, the failure that its line is about, if there is one.
pub fn current_error() -> Option<Error> {
    context().logged_error.with(|error| error.cloned())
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
