//! Event loops, what they watch, and streams.

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use super::handle::*;
use super::raw::*;
use crate::sys;

/// The events that a stream has handlers for.
pub mod event {
    pub use crate::sys::{
        ACTORRT_EVENT_CONNECTED as CONNECTED, ACTORRT_EVENT_DISCONNECTED as DISCONNECTED,
        ACTORRT_EVENT_EOF as EOF, ACTORRT_EVENT_EOS as EOS, ACTORRT_EVENT_FRAME as FRAME,
        ACTORRT_EVENT_PENDING_READ as PENDING_READ, ACTORRT_EVENT_PENDING_WRITE as PENDING_WRITE,
    };
}

#[derive(Default)]
pub struct Address(sys::actorrt_address);

impl Address {
    /// A host or a path, and a port. An abstract socket's path is a NUL and then its name.
    pub fn parts(&self) -> (OsString, u16) {
        let host = self.0.host.map(|byte| byte.to_ne_bytes()[0]);
        let (size, port) = match host.iter().position(|&byte| byte == 0) {
            Some(0) if self.0.port > 0 => (1 + usize::from(self.0.port), 0),
            end => (end.unwrap_or(0), self.0.port),
        };
        (OsStr::from_bytes(&host[..size]).into(), port)
    }
}

output!(Address => sys::actorrt_address, .0);

/// The fields of an event.
pub enum Event<'a> {
    Empty,
    Bytes(&'a [u8]),
    Pending(usize),
    Disconnected { reason: u32, message: &'a CStr, errno: c_int, unsent: usize },
    Ready(u32),
    Signal(c_int),
    Path(u32, &'a OsStr),
    Appended(&'a [u8], u64),
    Accepted(&'a Stream),
    Datagram(&'a [u8], Address),
}

/// # Safety
/// The library has lent `event`.
unsafe fn fields(event: &sys::actorrt_event) -> Event<'_> {
    let sys::actorrt_event { number, size, reason, .. } = *event;
    // SAFETY: each kind reads only the fields that it has.
    unsafe {
        let (bytes, text) = (|| slice(event.bytes.cast(), size), |it| CStr::from_ptr(it));
        match event.kind {
            event::FRAME | event::EOF => Event::Bytes(bytes()),
            event::PENDING_READ | event::PENDING_WRITE => Event::Pending(size),
            event::DISCONNECTED => Event::Disconnected {
                reason,
                message: text(event.message),
                errno: number,
                unsent: size,
            },
            sys::ACTORRT_EVENT_READY => Event::Ready(event.readiness),
            sys::ACTORRT_EVENT_SIGNAL => Event::Signal(number),
            sys::ACTORRT_EVENT_PATH => {
                Event::Path(event.change, OsStr::from_bytes(text(event.path).to_bytes()))
            }
            sys::ACTORRT_EVENT_APPENDED => Event::Appended(bytes(), event.offset),
            sys::ACTORRT_EVENT_ACCEPTED => Event::Accepted(Handle::lent(&event.stream)),
            sys::ACTORRT_EVENT_DATAGRAM => Event::Datagram(bytes(), Address(*event.sender)),
            _ => Event::Empty,
        }
    }
}

pub type Handler = sys::actorrt_event_handler;
pub type Measure = Option<unsafe extern "C" fn(*mut c_void, *const c_char, usize) -> i64>;

callback! {
    /// It has a turn if it runs as a message of an actor.
    Handler, handler: Fn(Option<Turn<'_>>, Event<'_>) =
    |f, data, actor: *mut c_void, event: *const sys::actorrt_event| {
        f(data, (!actor.is_null()).then_some(Turn(PhantomData)), fields(&*event));
    }
}

callback! {
    Measure, measure: Fn(&[u8]) -> i64 = |f, data, bytes: *const c_char, size: usize| -> i64 {
        f(data, slice(bytes.cast(), size))
    }
}

pub fn bind_flags(reuse_port: bool) -> u64 {
    if reuse_port { sys::ACTORRT_REUSE_PORT.into() } else { 0 }
}

pub type Tls = Handle<sys::actorrt_tls>;

pub struct TlsOptions<'a> {
    pub chain: Option<&'a CStr>,
    pub key: Option<&'a CStr>,
    pub roots: Option<&'a CStr>,
    pub client_optional: bool,
    pub alpn: &'a [CString],
}

fn pointer_to(text: Option<&CStr>) -> *const c_char {
    text.map_or(ptr::null(), CStr::as_ptr)
}

impl TlsOptions<'_> {
    fn lend<T>(&self, call: impl FnOnce(&sys::actorrt_tls_options) -> Result<T>) -> Result<T> {
        let mut it: sys::actorrt_tls_options = defaults!(actorrt_tls_options_init);
        let alpn: Vec<_> = self.alpn.iter().map(|protocol| protocol.as_ptr()).collect();
        [it.chain, it.key, it.roots] = [self.chain, self.key, self.roots].map(pointer_to);
        (it.alpn, it.alpn_count) = (alpn.as_ptr(), alpn.len());
        it.client_optional = self.client_optional;
        call(&it)
    }
}

impl Tls {
    pub fn server(options: &TlsOptions<'_>) -> Result<Self> {
        // SAFETY: all that the options point to is lent for the call.
        options.lend(|options| unsafe { get!(actorrt_tls_server(options)) })
    }

    pub fn client(options: &TlsOptions<'_>) -> Result<Self> {
        // SAFETY: as above.
        options.lend(|options| unsafe { get!(actorrt_tls_client(options)) })
    }
}

/// The options, and what they point to.
pub struct StreamOptions(sys::actorrt_stream_options, Option<Tls>, Option<CString>);

impl StreamOptions {
    /// In the order of `actorrt_stream_options`.
    pub fn new(
        plain: (usize, usize, Time, Time, Time, bool, bool),
        (tls, server_name, handshake_timeout): (Option<Tls>, Option<CString>, Time),
    ) -> Result<Self> {
        let mut it: sys::actorrt_stream_options = defaults!(actorrt_stream_options_init);
        (it.max_frame, it.max_output, Time(it.connect_timeout_ns), ..) = plain;
        (.., Time(it.send_timeout_ns), Time(it.close_timeout_ns), it.half_open, _) = plain;
        (it.bind_flags, it.handshake_timeout_ns) = (bind_flags(plain.6), handshake_timeout.0);
        let mut options = Self(it, tls, server_name);
        options.0.tls = options.1.as_ref().raw();
        options.0.server_name = pointer_to(options.2.as_deref());
        Ok(options)
    }
}

input!(&StreamOptions => *const sys::actorrt_stream_options, |it| &it.0);

impl Loop {
    calls! {
        pub fn current() -> Self = actorrt_loop_current;
        pub fn of_actor(actor: &Actor) -> Self = actorrt_loop_of_actor;
        pub fn run(&self) = actorrt_loop_run;
        pub fn run_forever(&self) = actorrt_loop_run_forever;
        pub fn run_once(&self, timeout: Time) -> usize = actorrt_loop_run_once;
        pub fn stop(&self) = actorrt_loop_stop;
        pub fn close(&self) = actorrt_loop_close;
        pub fn executor(&self) -> Executor = actorrt_loop_executor;
        pub fn descriptor(&self) -> c_int = actorrt_loop_descriptor;
        pub fn next_timeout(&self) -> Time = actorrt_loop_next_timeout;
        pub fn post(&self, f: Callback<Run>) = actorrt_loop_post;
        pub fn call_later(&self, delay: Time, f: Callback<Run>) -> Timer = actorrt_loop_call_later;
        pub fn call_every(&self, period: Time, f: Callback<Run>) -> Timer = actorrt_loop_call_every;
        pub fn watch_inactivity(&self, timeout: Time, f: Callback<Handler>) -> Inactivity
            = actorrt_loop_watch_inactivity;
        pub fn watch_fd(&self, descriptor: c_int, wanted: u32, f: Callback<Handler>) -> Watcher
            = actorrt_loop_watch_fd;
        pub fn watch_signal(&self, signal: c_int, f: Callback<Handler>) -> Watcher
            = actorrt_loop_watch_signal;
        pub fn watch_path(&self, path: &CStr, f: Callback<Handler>) -> Watcher
            = actorrt_loop_watch_path;
        pub fn follow_file(&self, path: &CStr, all: bool, f: Callback<Handler>) -> Watcher
            = actorrt_loop_follow_file;
        pub fn listen(&self, host: &CStr, port: u16, options: &StreamOptions, f: Callback<Handler>)
            -> Listener = actorrt_loop_listen;
        pub fn listen_unix(&self, path: &CStr, options: &StreamOptions, f: Callback<Handler>)
            -> Listener = actorrt_loop_listen_unix;
        pub fn listen_abstract(&self, name: &[u8], options: &StreamOptions, f: Callback<Handler>)
            -> Listener = actorrt_loop_listen_abstract;
        pub fn connect(&self, host: &CStr, port: u16, options: &StreamOptions) -> Stream
            = actorrt_loop_connect;
        pub fn connect_unix(&self, path: &CStr, options: &StreamOptions) -> Stream
            = actorrt_loop_connect_unix;
        pub fn connect_abstract(&self, name: &[u8], options: &StreamOptions) -> Stream
            = actorrt_loop_connect_abstract;
        pub fn adopt(&self, fd: c_int, options: &StreamOptions) -> Stream = actorrt_loop_adopt;
        pub fn bind_udp(&self, host: &CStr, port: u16, flags: u64, f: Callback<Handler>) -> Udp
            = actorrt_loop_bind_udp_with;
    }

    pub fn run_while<F: Fn() -> bool>(&self, condition: F) -> Result {
        unsafe extern "C" fn holds<F: Fn() -> bool>(condition: *mut c_void) -> bool {
            // SAFETY: it is the condition below.
            unsafe { (*condition.cast::<F>())() }
        }
        let data = (&raw const condition).cast_mut().cast();
        // SAFETY: the condition is called on this thread, before this returns.
        check(unsafe { sys::actorrt_loop_run_while(self.0, Some(holds::<F>), data) })
    }
}

impl Stream {
    calls! {
        pub fn set_handler(&self, kind: u32, f: Callback<Handler>) = actorrt_stream_set_handler;
        pub fn frame_raw(&self) = actorrt_stream_frame_raw;
        pub fn frame_by_delimiter(&self, delimiter: &[u8]) = actorrt_stream_frame_by_delimiter;
        pub fn frame_by_length(&self, width: usize, little: bool) = actorrt_stream_frame_by_length;
        pub fn frame_by_function(&self, f: Callback<Measure>) = actorrt_stream_frame_by_function;
        pub fn deliver_to(&self, actor: &Actor) = actorrt_stream_deliver_to;
        pub fn try_write(&self, bytes: &[u8]) = actorrt_stream_try_write;
        pub fn try_write_frame(&self, bytes: &[u8]) = actorrt_stream_try_write_frame;
        pub fn unsent(&self) -> usize = actorrt_stream_unsent;
        pub fn set_paused(&self, paused: bool) = actorrt_stream_set_paused;
        pub fn close_write(&self) = actorrt_stream_close_write;
        pub fn close(&self) = actorrt_stream_close;
        pub fn close_after_handlers(&self) = actorrt_stream_close_after_handlers;
        pub fn abort(&self) = actorrt_stream_abort;
        pub fn socket_address(&self, of_peer: bool) -> Address = actorrt_stream_address;
    }

    pub fn peer_certificate(&self) -> Result<Option<&[u8]>> {
        let (mut der, mut size) = (ptr::null(), 0);
        // SAFETY: it lends the bytes for as long as we hold the stream.
        unsafe {
            check(sys::actorrt_stream_peer_certificate(self.0, &mut der, &mut size))?;
            Ok((!der.is_null()).then(|| slice(der, size)))
        }
    }

    pub fn peer_common_name(&self) -> Result<Option<String>> {
        // SAFETY: we hold it, and it lends the text.
        unsafe { optional_text(|it| sys::actorrt_stream_peer_common_name(self.0, it)) }
    }

    pub fn peer_names(&self) -> Result<Vec<String>> {
        // SAFETY: as above.
        let name =
            |at| unsafe { optional_text(|it| sys::actorrt_stream_peer_name(self.0, at, it)) };
        (0..).map_while(|at| name(at).transpose()).collect()
    }

    pub fn alpn(&self) -> Result<Option<String>> {
        // SAFETY: as above.
        unsafe { optional_text(|it| sys::actorrt_stream_alpn(self.0, it)) }
    }
}

/// # Safety
/// `get` writes NULL, or a C string that outlives this call.
unsafe fn optional_text(
    get: impl FnOnce(&mut *const c_char) -> sys::actorrt_status,
) -> Result<Option<String>> {
    let mut text = ptr::null();
    check(get(&mut text))?;
    // SAFETY: promised by the caller.
    Ok((!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into()))
}

impl Watcher {
    calls! {
        pub fn stop(&self) = actorrt_watcher_stop;
    }
}

impl Inactivity {
    calls! {
        pub fn reset(&self) = actorrt_inactivity_reset;
        pub fn set(&self, timeout: Time) = actorrt_inactivity_set;
        pub fn stop(&self) = actorrt_inactivity_stop;
    }
}

impl Listener {
    calls! {
        pub fn socket_address(&self) -> Address = actorrt_listener_address;
        pub fn close(&self) = actorrt_listener_close;
    }
}

impl Udp {
    calls! {
        pub fn try_send(&self, host: &CStr, port: u16, bytes: &[u8]) = actorrt_udp_try_send;
        pub fn socket_address(&self) -> Address = actorrt_udp_address;
        pub fn close(&self) = actorrt_udp_close;
    }
}
