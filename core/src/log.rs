//! The one way in which the library writes anything.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwapOption;

use crate::os;
use crate::races;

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

// Lock-free, so that it survives a fork and a handler can replace itself.
static HANDLER: ArcSwapOption<Handler> = ArcSwapOption::const_empty();

thread_local! {
    static IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// Replaces the handler. `None` restores the default: warnings and errors to stderr.
pub fn set_handler(handler: Option<Handler>) {
    races::release(&HANDLER);
    HANDLER.store(handler.map(Arc::new));
}

pub(crate) fn has_handler() -> bool {
    HANDLER.load().is_some()
}

/// Logs one line. This runs host code, so hold no lock.
#[cold]
pub fn write(level: Level, message: impl fmt::Display) {
    let line = escape_controls(&message.to_string());
    match HANDLER.load_full() {
        // What a handler itself causes goes to stderr, or it could recurse without end.
        Some(handler) if !IN_HANDLER.replace(true) => {
            races::acquire(&HANDLER);
            handler(level, &line);
            IN_HANDLER.set(false);
        }
        _ if level >= Level::Warning => os::write_stderr(&format!("actorrt: {line}\n")),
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
