//! Failures that travel between calls and languages.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ptr;

use actorrt_core::base::Error;
use actorrt_core::base::error::ErrorHandle;

use crate::actor::actorrt_actor;
use crate::boundary::{Opaque, Out, give, guard, handle, lend, lossy_text, required};
use crate::status::{self, actorrt_status};
use crate::value::{actorrt_value, lend_value, take_value};

/// Why a call failed, or why an actor ended.
pub struct actorrt_error;

impl Opaque for actorrt_error {
    type Core = ErrorHandle;
}

/// Lends `error`, or NULL, to a callback.
pub(crate) fn with_lent_error(error: Option<&Error>, action: impl FnOnce(*mut actorrt_error)) {
    let handle = error.map(|error| ErrorHandle::create(error.clone()));
    action(handle.as_deref().map_or(ptr::null_mut(), lend));
}

/// Makes an error, usually with ACTORRT_FAILED. For an exception, `type_name` is its type as other
/// languages should see it, and `original` carries it for callers in its own. Both may be NULL.
/// Bytes of the texts that are not UTF-8 are replaced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_error_create(
    status: MaybeUninit<actorrt_status>,
    type_name: *const c_char,
    message: *const c_char,
    original: *mut actorrt_value,
    error: *mut *mut actorrt_error,
) -> actorrt_status {
    guard(|| {
        let (status, message) =
            (status::failure(status)?, required(lossy_text(message), "message")?);
        let type_name = lossy_text(type_name).unwrap_or_default();
        let made = Error::from_host(status, &type_name, message, take_value(original, "original")?);
        Out::new(error, "error")?.set(give(ErrorHandle::create(made)))
    })
}

/// What the error was made of. All of it is borrowed, and each output may be NULL. The type's name
/// is empty if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_error_describe(
    error: *mut actorrt_error,
    status: *mut actorrt_status,
    type_name: *mut *const c_char,
    message: *mut *const c_char,
    original: *mut *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let error = handle(error, "error")?;
        Out::set_optional(status, || error.status().into());
        Out::set_optional(type_name, || error.type_name().as_ptr().cast());
        Out::set_optional(message, || error.message().as_ptr().cast());
        Out::set_optional(original, || lend_value(error.original()));
        Ok(())
    })
}

/// Makes `error` an abort: the first call that it fails leaves its actor unharmed, whatever the error
/// policy. It may get there through `actorrt_call_fail`, or through a future that the call returns.
/// From then on it is an ordinary failure to other actors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_error_mark_abort(error: *mut actorrt_error) -> actorrt_status {
    guard(|| handle(error, "error").map(|error| error.mark_as_abort()))
}

/// Whether `error` is an abort that has yet to fail a call. A binding that raises it in a call, as from
/// a nested coroutine, has to mark the error that it makes of that exception too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_error_is_abort(
    error: *mut actorrt_error,
    is_abort: *mut bool,
) -> actorrt_status {
    guard(|| Out::new(is_abort, "is_abort")?.set(handle(error, "error")?.is_abort()))
}

/// For a garbage collector: the `original` of the error that crashed `actor`, if only the actor still
/// holds that error, and otherwise NULL. It is borrowed. An exception often leads back to its actor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_own_reason(
    actor: *mut actorrt_actor,
    original: *mut *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let (actor, original) = (handle(actor, "actor")?, Out::new(original, "original")?);
        original.set(actor.with_own_reason(lend_value).unwrap_or(ptr::null_mut()))
    })
}
