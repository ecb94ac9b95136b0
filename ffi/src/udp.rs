//! UDP sockets.

use std::ffi::{c_char, c_void};

use actorrt_core::io::UdpSocket;

use crate::boundary::{Opaque, Out, array, guard, handle};
use crate::event::{actorrt_address, actorrt_event_handler, endpoint};
use crate::event_loop::actorrt_loop;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;
use crate::stream::reuses_port;
use crate::watcher::start;

/// Sends and receives datagrams, until it is closed or destroyed.
pub struct actorrt_udp;

impl Opaque for actorrt_udp {
    type Core = UdpSocket;
}

/// Gives ACTORRT_EVENT_DATAGRAM for each that arrives. The address is as for `actorrt_loop_listen`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_bind_udp(
    event_loop: *mut actorrt_loop,
    host: *const c_char,
    port: u16,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    udp: *mut *mut actorrt_udp,
) -> actorrt_status {
    actorrt_loop_bind_udp_with(event_loop, host, port, 0, handler, data, drop, udp)
}

/// Like `actorrt_loop_bind_udp`, with `bind_flags`: ACTORRT_REUSE_PORT, or 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_bind_udp_with(
    event_loop: *mut actorrt_loop,
    host: *const c_char,
    port: u16,
    bind_flags: u64,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    udp: *mut *mut actorrt_udp,
) -> actorrt_status {
    start(event_loop, (handler, data, drop), (udp, "udp"), |event_loop, handler| {
        event_loop.bind_udp(endpoint(host, port)?, reuses_port(bind_flags)?, handler)
    })
}

/// Sends one datagram to a numeric address or "localhost". It never blocks: ACTORRT_FULL if the system
/// has no room. The socket's first refusal of each status is logged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_udp_send(
    udp: *mut actorrt_udp,
    host: *const c_char,
    port: u16,
    bytes: *const c_void,
    size: usize,
) -> actorrt_status {
    guard(|| handle(udp, "udp")?.send(endpoint(host, port)?, array(bytes.cast(), size, "bytes")?))
}

/// Like `actorrt_udp_send`, but a refusal is not logged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_udp_try_send(
    udp: *mut actorrt_udp,
    host: *const c_char,
    port: u16,
    bytes: *const c_void,
    size: usize,
) -> actorrt_status {
    guard(|| {
        handle(udp, "udp")?.try_send(endpoint(host, port)?, array(bytes.cast(), size, "bytes")?)
    })
}

/// Where it is bound. Any thread may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_udp_address(
    udp: *mut actorrt_udp,
    address: *mut actorrt_address,
) -> actorrt_status {
    guard(|| Out::new(address, "address")?.set((&handle(udp, "udp")?.address()).into()))
}

/// Like `actorrt_watcher_stop`. Sending is ACTORRT_CLOSED from then on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_udp_close(udp: *mut actorrt_udp) -> actorrt_status {
    guard(|| handle(udp, "udp")?.stop())
}
