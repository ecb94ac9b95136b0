//! Buffered streams.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use actorrt_core::base::{Ref, Result, UserData, error};
use actorrt_core::io::{Endpoint, Framing, Limits, Loop, Stream, StreamEvent, StreamOptions};

use crate::actor::actorrt_actor;
use crate::boundary::{
    self, Opaque, Options, Out, array, choice, duration, give, guard, handle, init_options,
    optional_handle, read_options, required, text,
};
use crate::event::{
    abstract_name, actorrt_address, actorrt_event_handler, actorrt_event_kind, endpoint, owning,
};
use crate::event_loop::actorrt_loop;
use crate::handle::actorrt_callback;
use crate::process::ACTORRT_FOREVER;
use crate::status::actorrt_status;
use crate::tls::actorrt_tls;

/// A connection or a pipe. It lives on without a reference until it is closed or disconnects, and
/// then drops its handlers, so they may hold a reference to it.
pub struct actorrt_stream;

impl Opaque for actorrt_stream {
    type Core = Stream;
}

/// A bind flag: SO_REUSEPORT. The sockets of one user that all have it can share a port, and the system
/// spreads the connections or the datagrams over them.
pub const ACTORRT_REUSE_PORT: u64 = 1;

/// The settings of a stream.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_stream_options {
    /// Set by the init function.
    pub size: usize,
    /// A larger frame disconnects it. From 1 byte to 1 GiB. Default: 1 MiB.
    pub max_frame: usize,
    /// How many bytes may wait to be sent. From 1 to 1 GiB. Default: 16 MiB.
    pub max_output: usize,
    /// For the lookup, the connection and a TLS handshake together. Default: 30 s.
    pub connect_timeout_ns: i64,
    /// How long output may wait without the peer taking any. Default: ACTORRT_FOREVER.
    pub send_timeout_ns: i64,
    /// How long a close may take to send what is left. Default: 30 s.
    pub close_timeout_ns: i64,
    /// Whether it stays open for writing after ACTORRT_EVENT_EOF. Default: false, and it closes.
    pub half_open: bool,
    /// For a TCP listener: ACTORRT_REUSE_PORT. Default: 0.
    pub bind_flags: u64,
    /// A server's for a listener, a client's for a connect, and either for an adopted descriptor. It is
    /// borrowed for the call. Default: NULL, for a plain stream.
    pub tls: *mut actorrt_tls,
    /// The DNS name or IP address that a TLS client expects in the server's certificate. A Unix socket
    /// and an adopted descriptor need one. Default: NULL, for the host of the connect.
    pub server_name: *const c_char,
    /// How long a TLS handshake may take. Default: 10 s.
    pub handshake_timeout_ns: i64,
}

impl Options for actorrt_stream_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        max_frame: 1 << 20,
        max_output: 16 << 20,
        connect_timeout_ns: 30_000_000_000,
        send_timeout_ns: ACTORRT_FOREVER,
        close_timeout_ns: 30_000_000_000,
        half_open: false,
        bind_flags: 0,
        tls: ptr::null_mut(),
        server_name: ptr::null(),
        handshake_timeout_ns: 10_000_000_000,
    };
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, bind_flags);
}

pub(crate) fn reuses_port(bind_flags: u64) -> Result<bool> {
    match bind_flags & !ACTORRT_REUSE_PORT {
        0 => Ok(bind_flags != 0),
        _ => Err(error!(InvalidArgument, "`bind_flags` has the unknown value {bind_flags}")),
    }
}

pub(crate) unsafe fn stream_options(
    options: *const actorrt_stream_options,
) -> Result<StreamOptions> {
    let options = read_options(options)?;
    let server_name =
        (!options.server_name.is_null()).then(|| text(options.server_name, "server_name"));
    let limits = Limits {
        max_frame: options.max_frame,
        max_output: options.max_output,
        connect_timeout: duration(options.connect_timeout_ns),
        handshake_timeout: duration(options.handshake_timeout_ns),
        send_timeout: duration(options.send_timeout_ns),
        close_timeout: duration(options.close_timeout_ns),
        is_half_open: options.half_open,
    };
    Ok(StreamOptions {
        limits,
        tls: optional_handle(options.tls, "tls")?.map(|tls| (**tls).clone()),
        server_name: server_name.transpose()?.map(|name| name.to_string_lossy().into()),
    })
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_options_init(
    options: *mut actorrt_stream_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

unsafe fn open(
    event_loop: *mut actorrt_loop,
    options: *const actorrt_stream_options,
    stream: *mut *mut actorrt_stream,
    create: impl FnOnce(&Loop, &StreamOptions) -> Result<Ref<Stream>>,
) -> actorrt_status {
    guard(|| {
        let stream = Out::new(stream, "stream")?;
        stream.set(give(create(handle(event_loop, "event_loop")?, &stream_options(options)?)?))
    })
}

/// Begins a TCP connection to a name, which is looked up on another thread, or to a numeric address.
/// The stream takes writes at once. It gives ACTORRT_EVENT_CONNECTED, or else disconnects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_connect(
    event_loop: *mut actorrt_loop,
    host: *const c_char,
    port: u16,
    options: *const actorrt_stream_options,
    stream: *mut *mut actorrt_stream,
) -> actorrt_status {
    open(event_loop, options, stream, |it, options| it.connect(endpoint(host, port)?, options))
}

/// Like `actorrt_loop_connect`, to a Unix socket.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_connect_unix(
    event_loop: *mut actorrt_loop,
    path: *const c_char,
    options: *const actorrt_stream_options,
    stream: *mut *mut actorrt_stream,
) -> actorrt_status {
    open(event_loop, options, stream, |event_loop, options| {
        event_loop.connect(Endpoint::Path(boundary::path(path, "path")?), options)
    })
}

/// Like `actorrt_loop_connect`, to an abstract Unix socket. Its `name` is 1 to 107 bytes of any value,
/// without the NUL that the system puts before them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_connect_abstract(
    event_loop: *mut actorrt_loop,
    name: *const c_void,
    size: usize,
    options: *const actorrt_stream_options,
    stream: *mut *mut actorrt_stream,
) -> actorrt_status {
    open(event_loop, options, stream, |it, options| it.connect(abstract_name(name, size)?, options))
}

/// Makes a stream of a pipe, a connected socket, a terminal or a file. If this succeeds, the stream
/// owns `descriptor`, which no child inherits unless it is 0, 1 or 2. Its duplicates keep their mode.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_adopt(
    event_loop: *mut actorrt_loop,
    descriptor: c_int,
    options: *const actorrt_stream_options,
    stream: *mut *mut actorrt_stream,
) -> actorrt_status {
    open(event_loop, options, stream, |event_loop, options| event_loop.adopt(descriptor, options))
}

/// Sets the handler of one `kind` of event, from ACTORRT_EVENT_CONNECTED to ACTORRT_EVENT_DISCONNECTED.
/// A NULL `handler` removes it. The old handler's data is dropped as soon as no call of it runs.
/// Frames, the connect and the disconnect wait for their handler. A failure that no handler hears is
/// logged, and so is input that has waited a second for one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_set_handler(
    stream: *mut actorrt_stream,
    kind: MaybeUninit<actorrt_event_kind>,
    handler: actorrt_event_handler,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    use StreamEvent::*;
    const KINDS: [StreamEvent; 7] =
        [Connected, Frame, PendingRead, PendingWrite, Eof, Eos, Disconnected];
    guard(|| {
        let handler = owning(handler, UserData::new(data, drop)).ok();
        handle(stream, "stream")?.set_handler(choice(kind, &KINDS, "kind")?, handler)
    })
}

/// Has a frame be whatever has arrived, which is the default. Like the other framings, it applies from
/// the next frame on, so a frame's handler may choose it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_frame_raw(stream: *mut actorrt_stream) -> actorrt_status {
    guard(|| handle(stream, "stream")?.set_framing(Framing::Raw))
}

/// Has each frame be followed by these 1 to 256 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_frame_by_delimiter(
    stream: *mut actorrt_stream,
    delimiter: *const c_void,
    size: usize,
) -> actorrt_status {
    guard(|| {
        let framing = Framing::delimiter(array(delimiter.cast(), size, "delimiter")?)?;
        handle(stream, "stream")?.set_framing(framing)
    })
}

/// Has each frame follow its size, which takes `width` bytes, from 1 to 8, and does not count them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_frame_by_length(
    stream: *mut actorrt_stream,
    width: usize,
    little_endian: bool,
) -> actorrt_status {
    guard(|| handle(stream, "stream")?.set_framing(Framing::length_prefix(width, little_endian)?))
}

/// Has `measure` give the size of the frame that `bytes` begin with, which may be more than there are:
/// 0 if it cannot tell yet, and a negative number to refuse them. It runs where the handlers do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_frame_by_function(
    stream: *mut actorrt_stream,
    measure: Option<
        unsafe extern "C" fn(data: *mut c_void, bytes: *const c_char, size: usize) -> i64,
    >,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let (data, measure) = (UserData::new(data, drop), required(measure, "measure")?);
        let measure =
            move |bytes: &[u8]| data.lend(|data| measure(data, bytes.as_ptr().cast(), bytes.len()));
        handle(stream, "stream")?.set_framing(Framing::Custom(Box::new(measure)))
    })
}

/// From now on its events are messages of `actor`, as if it came from `actorrt_loop_of_actor`. The loop
/// that it did come from must still be run. Any thread may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_deliver_to(
    stream: *mut actorrt_stream,
    actor: *mut actorrt_actor,
) -> actorrt_status {
    guard(|| handle(stream, "stream")?.deliver_to(handle(actor, "actor")?))
}

/// Sends what the system takes now, and buffers the rest. It never blocks, and takes all the bytes or
/// none: ACTORRT_FULL past `max_output`, ACTORRT_CONNECTION_FAILED if it finds the connection lost,
/// and ACTORRT_CLOSED after that or a close. The stream's first refusal of each status is logged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_write(
    stream: *mut actorrt_stream,
    bytes: *const c_void,
    size: usize,
) -> actorrt_status {
    guard(|| handle(stream, "stream")?.write(array(bytes.cast(), size, "bytes")?))
}

/// Like `actorrt_stream_write`, with the framing's delimiter or prefix. A frame that contains its
/// delimiter, or is too long for its prefix, is ACTORRT_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_write_frame(
    stream: *mut actorrt_stream,
    bytes: *const c_void,
    size: usize,
) -> actorrt_status {
    guard(|| handle(stream, "stream")?.write_frame(array(bytes.cast(), size, "bytes")?))
}

/// Like `actorrt_stream_write`, but a refusal is not logged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_try_write(
    stream: *mut actorrt_stream,
    bytes: *const c_void,
    size: usize,
) -> actorrt_status {
    guard(|| handle(stream, "stream")?.try_write(array(bytes.cast(), size, "bytes")?))
}

/// Like `actorrt_stream_write_frame`, but a refusal is not logged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_try_write_frame(
    stream: *mut actorrt_stream,
    bytes: *const c_void,
    size: usize,
) -> actorrt_status {
    guard(|| handle(stream, "stream")?.try_write_frame(array(bytes.cast(), size, "bytes")?))
}

/// How many bytes wait to be sent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_unsent(
    stream: *mut actorrt_stream,
    size: *mut usize,
) -> actorrt_status {
    guard(|| Out::new(size, "size")?.set(handle(stream, "stream")?.unsent()?))
}

/// While reads are paused it delivers no frame and reads nothing, which holds the peer back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_set_paused(
    stream: *mut actorrt_stream,
    paused: bool,
) -> actorrt_status {
    guard(|| handle(stream, "stream")?.set_paused(paused))
}

/// A half-close: tells the peer, after what is unsent, that no more will come. It goes on reading.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_close_write(stream: *mut actorrt_stream) -> actorrt_status {
    guard(|| handle(stream, "stream")?.end_output())
}

/// Delivers no more frames, sends what is unsent, and then disconnects. It may be called again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_close(stream: *mut actorrt_stream) -> actorrt_status {
    guard(|| handle(stream, "stream")?.close())
}

/// Delivers no more frames, but takes writes until no handler is suspended, or for
/// `close_timeout_ns` at most. Then it closes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_close_after_handlers(
    stream: *mut actorrt_stream,
) -> actorrt_status {
    guard(|| handle(stream, "stream")?.close_after_handlers())
}

/// Disconnects at once, and drops what has not reached the peer. A TCP peer sees a reset. The system has
/// none for a Unix socket, a pipe or a terminal, whose peer sees an ordinary end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_abort(stream: *mut actorrt_stream) -> actorrt_status {
    guard(|| handle(stream, "stream")?.abort())
}

/// The address of this end, or of the peer. It is known after the disconnect too. While it connects,
/// they are those of the latest attempt, and before the first the peer's host is the name being looked up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_stream_address(
    stream: *mut actorrt_stream,
    of_peer: bool,
    address: *mut actorrt_address,
) -> actorrt_status {
    guard(|| {
        Out::new(address, "address")?.set((&handle(stream, "stream")?.address(of_peer)?).into())
    })
}
