//! Watchers of descriptors, signals and paths, and inactivity timeouts.

use std::ffi::{c_char, c_int, c_void};

use actorrt_core::base::{Ref, Result, UserData, error};
use actorrt_core::io::{Handler, Inactivity, Loop, Readiness, Watcher};

use crate::boundary::{self, Opaque, Out, duration, give, guard, handle};
use crate::event::{READINESS, actorrt_event_handler, owning};
use crate::event_loop::actorrt_loop;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// Watches a descriptor, a signal or a path, until it is stopped or destroyed.
pub struct actorrt_watcher;

impl Opaque for actorrt_watcher {
    type Core = Watcher;
}

/// A timeout that each reset puts off. It lasts until it is destroyed.
pub struct actorrt_inactivity;

impl Opaque for actorrt_inactivity {
    type Core = Inactivity;
}

/// The body of an export that makes something with a handler, whose output is called `name`.
pub(crate) unsafe fn start<C: Opaque>(
    event_loop: *mut actorrt_loop,
    (handler, data, drop): (actorrt_event_handler, *mut c_void, actorrt_callback),
    (output, name): (*mut *mut C, &str),
    create: impl FnOnce(&Loop, Handler) -> Result<Ref<C::Core>>,
) -> actorrt_status {
    guard(|| {
        let (handler, output) =
            (owning(handler, UserData::new(data, drop))?, Out::new(output, name)?);
        output.set(give(create(handle(event_loop, "event_loop")?, handler)?))
    })
}

fn wanted(bits: u32) -> Result<Readiness> {
    let chosen = READINESS.iter().filter(|(bit, _)| bits & bit != 0);
    match chosen.fold((0, Readiness::NONE), |all, it| (all.0 | it.0, all.1 | it.1)) {
        (known, wanted) if known == bits => Ok(wanted),
        _ => Err(error!(InvalidArgument, "`readiness` has the unknown value {bits}")),
    }
}

/// Gives ACTORRT_EVENT_READY in each iteration in which `descriptor` has any of `readiness`. Another
/// callback may have used that up, so the descriptor should be non-blocking. It stays the caller's, who
/// stops the watcher before closing it. Several watchers may share it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_watch_fd(
    event_loop: *mut actorrt_loop,
    descriptor: c_int,
    readiness: u32,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    watcher: *mut *mut actorrt_watcher,
) -> actorrt_status {
    start(event_loop, (handler, data, drop), (watcher, "watcher"), |event_loop, handler| {
        event_loop.watch_fd(descriptor, wanted(readiness)?, handler)
    })
}

/// Gives ACTORRT_EVENT_SIGNAL to every watcher of the signal, on every loop. The process's own action
/// is set aside until the last of them ends, and is in force in the child of a fork. An action
/// that is set later displaces the watchers, until another is made. Some thread must leave the signal
/// unblocked. SIGKILL, SIGSTOP and the signals of a crash are refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_watch_signal(
    event_loop: *mut actorrt_loop,
    signal: c_int,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    watcher: *mut *mut actorrt_watcher,
) -> actorrt_status {
    start(event_loop, (handler, data, drop), (watcher, "watcher"), |event_loop, handler| {
        event_loop.watch_signal(signal, handler)
    })
}

/// Gives ACTORRT_EVENT_PATH for whichever file has the name `path` and, if that is a directory, for
/// its entries. It need not exist yet, but its directory must.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_watch_path(
    event_loop: *mut actorrt_loop,
    path: *const c_char,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    watcher: *mut *mut actorrt_watcher,
) -> actorrt_status {
    start(event_loop, (handler, data, drop), (watcher, "watcher"), |event_loop, handler| {
        event_loop.watch_path(boundary::path(path, "path")?, handler)
    })
}

/// Gives ACTORRT_EVENT_APPENDED for what is added to the file at `path` and, if `from_start`, for what
/// it has now. One that is truncated, replaced or made later is read from its start.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_follow_file(
    event_loop: *mut actorrt_loop,
    path: *const c_char,
    from_start: bool,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    watcher: *mut *mut actorrt_watcher,
) -> actorrt_status {
    start(event_loop, (handler, data, drop), (watcher, "watcher"), |event_loop, handler| {
        event_loop.follow_file(boundary::path(path, "path")?, from_start, handler)
    })
}

/// Drops its handler. No event starts afterwards, even one that is already due. It may be called again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_watcher_stop(watcher: *mut actorrt_watcher) -> actorrt_status {
    guard(|| handle(watcher, "watcher")?.stop())
}

/// Gives ACTORRT_EVENT_INACTIVE, once, when `timeout_ns` has passed without a reset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_watch_inactivity(
    event_loop: *mut actorrt_loop,
    timeout_ns: i64,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    inactivity: *mut *mut actorrt_inactivity,
) -> actorrt_status {
    start(event_loop, (handler, data, drop), (inactivity, "inactivity"), |event_loop, handler| {
        event_loop.watch_inactivity(duration(timeout_ns), handler)
    })
}

/// Counts from now, also if it has run out. This only reads the clock and notes the time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_inactivity_reset(
    inactivity: *mut actorrt_inactivity,
) -> actorrt_status {
    guard(|| handle(inactivity, "inactivity")?.reset())
}

/// Counts to `timeout_ns` from now. ACTORRT_FOREVER turns it off.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_inactivity_set(
    inactivity: *mut actorrt_inactivity,
    timeout_ns: i64,
) -> actorrt_status {
    guard(|| handle(inactivity, "inactivity")?.set(duration(timeout_ns)))
}

/// Like `actorrt_watcher_stop`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_inactivity_stop(
    inactivity: *mut actorrt_inactivity,
) -> actorrt_status {
    guard(|| handle(inactivity, "inactivity")?.stop())
}
