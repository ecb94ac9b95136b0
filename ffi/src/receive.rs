//! Selective receive.

use std::ffi::c_void;

use actorrt_core::actor::{self, Predicate};
use actorrt_core::base::UserData;

use crate::boundary::{Out, duration, give, guard};
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;
use crate::value::{actorrt_value, give_value, lend_value, take_value};

/// Says whether `value`, which is borrowed, is the one wanted. It runs on the receiving actor.
pub type actorrt_predicate =
    Option<unsafe extern "C" fn(data: *mut c_void, value: *mut actorrt_value) -> bool>;

unsafe fn owning(predicate: actorrt_predicate, data: UserData) -> Predicate {
    Box::new(move |value| predicate.is_none_or(|it| data.lend(|data| it(data, lend_value(value)))))
}

/// Blocks until the calling actor has been sent a value that `predicate` accepts, and takes the
/// oldest. The others stay, in order. A NULL predicate accepts any. Outside an actor it is
/// ACTORRT_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_receive(
    predicate: actorrt_predicate,
    data: *mut c_void,
    drop: actorrt_callback,
    timeout_ns: i64,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let predicate = owning(predicate, UserData::new(data, drop));
        Out::new(value, "value")?.set(give_value(actor::receive(predicate, duration(timeout_ns))?))
    })
}

/// Like `actorrt_call_receive`, as a future. One that times out, is cancelled or is destroyed
/// before a value matches takes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_receive_async(
    predicate: actorrt_predicate,
    data: *mut c_void,
    drop: actorrt_callback,
    timeout_ns: i64,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let predicate = owning(predicate, UserData::new(data, drop));
        Out::new(future, "future")?
            .set(give(actor::receive_async(predicate, duration(timeout_ns))?))
    })
}

/// Undoes the running actor's latest `actorrt_call_receive`, which gave `value`: for a binding that
/// cannot convert it. It returns to its place in the order, and needs no room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_put_back(value: *mut actorrt_value) -> actorrt_status {
    guard(|| actor::put_back(take_value(value, "value")?))
}
