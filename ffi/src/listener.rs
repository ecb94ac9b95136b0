//! Listening sockets.

use std::ffi::{c_char, c_void};

use actorrt_core::base::{Ref, Result};
use actorrt_core::io::{Endpoint, Handler, Listener, Loop};

use crate::boundary::{self, Opaque, Out, guard, handle, read_options};
use crate::event::{abstract_name, actorrt_address, actorrt_event_handler, endpoint};
use crate::event_loop::actorrt_loop;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;
use crate::stream::{actorrt_stream_options, reuses_port, stream_options};
use crate::watcher::start;

/// Accepts connections, until it is closed or destroyed. When descriptors run out it logs that, and
/// tries again every 50 ms.
pub struct actorrt_listener;

impl Opaque for actorrt_listener {
    type Core = Listener;
}

unsafe fn listen(
    event_loop: &Loop,
    at: Endpoint,
    options: *const actorrt_stream_options,
    handler: Handler,
) -> Result<Ref<Listener>> {
    let reuse_port = reuses_port(read_options(options)?.bind_flags)?;
    event_loop.listen(at, reuse_port, stream_options(options)?, handler)
}

/// Gives ACTORRT_EVENT_ACCEPTED for each TCP connection, whose stream has `options`. `host` is a
/// numeric IPv4 or IPv6 address, or "localhost". With a `port` of 0 the system chooses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_listen(
    event_loop: *mut actorrt_loop,
    host: *const c_char,
    port: u16,
    options: *const actorrt_stream_options,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    listener: *mut *mut actorrt_listener,
) -> actorrt_status {
    start(event_loop, (handler, data, drop), (listener, "listener"), |event_loop, handler| {
        listen(event_loop, endpoint(host, port)?, options, handler)
    })
}

/// Like `actorrt_loop_listen`, on a Unix socket. Its file replaces one that a dead
/// socket has left, and no other, and is removed at the close.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_listen_unix(
    event_loop: *mut actorrt_loop,
    path: *const c_char,
    options: *const actorrt_stream_options,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    listener: *mut *mut actorrt_listener,
) -> actorrt_status {
    start(event_loop, (handler, data, drop), (listener, "listener"), |event_loop, handler| {
        listen(event_loop, Endpoint::Path(boundary::path(path, "path")?), options, handler)
    })
}

/// Like `actorrt_loop_listen`, on an abstract Unix socket, which has no file. `name` is as for
/// `actorrt_loop_connect_abstract`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_listen_abstract(
    event_loop: *mut actorrt_loop,
    name: *const c_void,
    size: usize,
    options: *const actorrt_stream_options,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    listener: *mut *mut actorrt_listener,
) -> actorrt_status {
    start(event_loop, (handler, data, drop), (listener, "listener"), |event_loop, handler| {
        listen(event_loop, abstract_name(name, size)?, options, handler)
    })
}

/// Where it listens. Any thread may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_listener_address(
    listener: *mut actorrt_listener,
    address: *mut actorrt_address,
) -> actorrt_status {
    guard(|| Out::new(address, "address")?.set((&handle(listener, "listener")?.address()).into()))
}

/// Accepts no more. Its streams go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_listener_close(listener: *mut actorrt_listener) -> actorrt_status {
    guard(|| handle(listener, "listener")?.stop())
}
