//! The one way in which the library writes anything.

use std::cell::Cell;
use std::fmt;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::process::PerProcess;
use crate::sync::StaticMutex;
use crate::{os, races};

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

thread_local! {
    static IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// Replaces the handler. `None` restores the default: warnings and errors to stderr.
pub fn set_handler(handler: Option<Handler>) {
    races::release(&HANDLER);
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

/// Logs a warning when the handler may no longer be safe to call.
#[cold]
pub(crate) fn write_to_stderr(message: impl fmt::Display) {
    os::write_stderr(&format!("actorrt: {}\n", escape_controls(&message.to_string())));
}

/// Logs one line. This runs host code, so hold no lock.
#[cold]
pub fn write(level: Level, message: impl fmt::Display) {
    let line = escape_controls(&message.to_string());
    match handler() {
        // What a handler itself causes goes to stderr, or it could recurse without end.
        Some(handler) if !IN_HANDLER.replace(true) => {
            races::acquire(&HANDLER);
            handler(level, &line);
            IN_HANDLER.set(false);
        }
        _ if level >= Level::Warning => write_to_stderr(line),
        _ => {}
    }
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
        $crate::log::write($crate::log::Level::Warning, format_args!($($message)+))
    };
}
pub(crate) use warning;
