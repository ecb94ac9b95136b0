//! Statuses, and the calling thread's last error.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use actorrt_core::base::trace::Site;
use actorrt_core::base::{Error, Result, Status, error};

use crate::boundary::choice;

/// How a call ended. Later releases may add values.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum actorrt_status {
    /// It worked.
    ACTORRT_OK = 0,
    /// An argument can never work.
    ACTORRT_INVALID_ARGUMENT = 1,
    /// The deadline came first.
    ACTORRT_TIMEOUT = 2,
    /// The receiver has stopped or is gone, or the runtime has shut down.
    ACTORRT_CLOSED = 3,
    /// There is no room.
    ACTORRT_FULL = 4,
    /// The request was withdrawn.
    ACTORRT_CANCELLED = 5,
    /// The wait could never end.
    ACTORRT_DEADLOCK = 6,
    /// Nothing has that name.
    ACTORRT_NOT_FOUND = 7,
    /// Memory, a thread or a descriptor could not be had.
    ACTORRT_EXHAUSTED = 8,
    /// The thread's interrupt poll ended the wait.
    ACTORRT_INTERRUPTED = 9,
    /// The handle belongs to the process that this one was forked from.
    ACTORRT_INHERITED = 10,
    /// A bug in this library.
    ACTORRT_INTERNAL = 11,
    /// A connection could not be made or was lost, or an address is in use.
    ACTORRT_CONNECTION_FAILED = 12,
    /// The system denied access.
    ACTORRT_ACCESS_DENIED = 13,
    /// The host's own code failed, as when a method throws.
    ACTORRT_FAILED = 14,
}

/// By number.
const NAMES: [&CStr; actorrt_status::ACTORRT_FAILED as usize + 1] = [
    c"Ok",
    c"InvalidArgument",
    c"Timeout",
    c"Closed",
    c"Full",
    c"Cancelled",
    c"Deadlock",
    c"NotFound",
    c"Exhausted",
    c"Interrupted",
    c"Inherited",
    c"Internal",
    c"ConnectionFailed",
    c"AccessDenied",
    c"Failed",
];

/// By number. The first stands for ACTORRT_OK.
const FAILURES: [Option<Status>; NAMES.len()] = [
    None,
    Some(Status::InvalidArgument),
    Some(Status::Timeout),
    Some(Status::Closed),
    Some(Status::Full),
    Some(Status::Cancelled),
    Some(Status::Deadlock),
    Some(Status::NotFound),
    Some(Status::Exhausted),
    Some(Status::Interrupted),
    Some(Status::Inherited),
    Some(Status::Internal),
    Some(Status::ConnectionFailed),
    Some(Status::AccessDenied),
    Some(Status::Failed),
];

impl From<Status> for actorrt_status {
    fn from(status: Status) -> Self {
        let number = FAILURES.iter().position(|&it| it == Some(status)).expect("all are listed");
        // SAFETY: the enum has a value for every index of `NAMES`.
        unsafe { std::mem::transmute(number as i32) }
    }
}

/// What the host passed as the status of a failure.
pub(crate) unsafe fn failure(raw: MaybeUninit<actorrt_status>) -> Result<Status> {
    choice(raw, &FAILURES, "status")?
        .ok_or_else(|| error!(InvalidArgument, "`status` is ACTORRT_OK"))
}

const LAST_ERROR_SIZE: usize = 2048;

thread_local! {
    // Not a `String`: with no destructor, it still works in the host's thread-local destructors.
    static LAST_ERROR: UnsafeCell<[u8; LAST_ERROR_SIZE]> =
        const { UnsafeCell::new([0; LAST_ERROR_SIZE]) };
}

/// Makes `error` the thread's last, and returns its status.
#[cold]
pub(crate) fn publish(error: &Error) -> actorrt_status {
    // A send that found no room may be tried again.
    if error.status() != Status::Full {
        Site::forget();
    }
    let message = error.to_string();
    let fits = |&length: &usize| message.is_char_boundary(length);
    let length = (0..LAST_ERROR_SIZE.min(message.len() + 1)).rfind(fits).unwrap_or(0);
    LAST_ERROR.with(|buffer| {
        // SAFETY: only this thread reaches the buffer, and no other borrow of it is alive.
        let buffer = unsafe { &mut *buffer.get() };
        buffer[..length].copy_from_slice(&message.as_bytes()[..length]);
        buffer[length] = 0;
    });
    error.status().into()
}

/// The cause of the calling thread's last failed call, in UTF-8, cut to 2047 bytes. Never NULL.
/// The thread's next failure overwrites it.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_last_error() -> *const c_char {
    LAST_ERROR.with(|buffer| buffer.get().cast_const().cast())
}

/// A static name such as "Timeout", or "Unknown".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_status_name(status: MaybeUninit<actorrt_status>) -> *const c_char {
    choice(status, &NAMES, "status").unwrap_or(c"Unknown").as_ptr()
}
