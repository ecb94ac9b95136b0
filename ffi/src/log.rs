//! The log.

use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use actorrt_core::base::UserData;
use actorrt_core::base::error::ErrorHandle;
use actorrt_core::base::log::{self, Level};

use crate::boundary::{Out, choice, give, guard, lossy_text, required};
use crate::error::actorrt_error;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// How serious a log line is.
#[repr(C)]
pub enum actorrt_log_level {
    /// Detail for someone who is tracing a problem.
    ACTORRT_LOG_DEBUG = 0,
    /// A normal event.
    ACTORRT_LOG_INFO = 1,
    /// Something was refused, dropped or thrown.
    ACTORRT_LOG_WARNING = 2,
    /// The runtime cannot do its job.
    ACTORRT_LOG_ERROR = 3,
}

const LEVELS: [Level; 4] = [Level::Debug, Level::Info, Level::Warning, Level::Error];

impl From<Level> for actorrt_log_level {
    fn from(level: Level) -> Self {
        match level {
            Level::Debug => Self::ACTORRT_LOG_DEBUG,
            Level::Info => Self::ACTORRT_LOG_INFO,
            Level::Warning => Self::ACTORRT_LOG_WARNING,
            Level::Error => Self::ACTORRT_LOG_ERROR,
        }
    }
}

/// Receives a log line: UTF-8, with no control characters, valid during the call. It may be called
/// on several threads at once.
pub type actorrt_log_handler = Option<
    unsafe extern "C" fn(context: *mut c_void, level: actorrt_log_level, line: *const c_char),
>;

/// Sends every log line to `handler`. NULL restores the default: warnings and errors to stderr.
/// The previous handler's context is dropped when its last running call returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_log_set_handler(
    handler: actorrt_log_handler,
    context: *mut c_void,
    drop: actorrt_callback,
) {
    let context = UserData::new(context, drop);
    guard(|| {
        log::set_handler(handler.map(|handler| -> log::Handler {
            Box::new(move |level, line| {
                let line = CString::new(line).expect("NUL is a control character");
                context.lend(|context| handler(context, level.into(), line.as_ptr()));
            })
        }));
        Ok(())
    });
}

/// For a log handler: if its line reports a failure that nobody read, this gives that error, whose
/// original may have a traceback. Otherwise `*error` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_log_current_error(
    error: *mut *mut actorrt_error,
) -> actorrt_status {
    guard(|| {
        let error = Out::new(error, "error")?;
        error.set(log::current_error().map_or(ptr::null_mut(), |it| give(ErrorHandle::create(it))))
    })
}

/// Writes one line to the log. Control characters are escaped, and bytes that are not UTF-8 are
/// replaced, so that a report is never lost to its own text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_log_write(
    level: MaybeUninit<actorrt_log_level>,
    line: *const c_char,
) -> actorrt_status {
    guard(|| {
        let level = choice(level, &LEVELS, "level")?;
        log::write(level, required(lossy_text(line), "line")?);
        Ok(())
    })
}
