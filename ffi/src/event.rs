//! What an event loop tells its handlers.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use actorrt_core::base::{Result, UserData};
use actorrt_core::io::{Address, Change, Endpoint, Event, Handler, Readiness, Reason};

use crate::boundary::{array, lend, required, text};
use crate::stream::actorrt_stream;

/// A bit of readiness: a read would not block.
pub const ACTORRT_READABLE: u32 = 1;
/// A bit of readiness: a write would not block.
pub const ACTORRT_WRITABLE: u32 = 2;

pub(crate) const READINESS: [(u32, Readiness); 2] =
    [(ACTORRT_READABLE, Readiness::READ), (ACTORRT_WRITABLE, Readiness::WRITE)];

/// What has happened, and which fields of an `actorrt_event` say more.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum actorrt_event_kind {
    /// A stream's connect has succeeded. With TLS its handshake has, also if it was accepted or adopted.
    ACTORRT_EVENT_CONNECTED = 0,
    /// `bytes` and `size` are a stream's next frame, without its delimiter or prefix.
    ACTORRT_EVENT_FRAME = 1,
    /// A read has left `size` bytes of an unfinished frame in the stream's buffer.
    ACTORRT_EVENT_PENDING_READ = 2,
    /// A write, or a part of one, has left `size` bytes waiting to be sent.
    ACTORRT_EVENT_PENDING_WRITE = 3,
    /// The peer has finished sending. `bytes` and `size` are an unfinished last frame, if any.
    ACTORRT_EVENT_EOF = 4,
    /// All that was written has been passed to the system.
    ACTORRT_EVENT_EOS = 5,
    /// A stream's last event, with its `reason` and `message`. `number` is the system's error number
    /// or 0, and `size` is how many written bytes were never sent.
    ACTORRT_EVENT_DISCONNECTED = 6,
    /// The descriptor `number` has `readiness`.
    ACTORRT_EVENT_READY = 7,
    /// The signal `number` has arrived.
    ACTORRT_EVENT_SIGNAL = 8,
    /// An inactivity timeout has run out.
    ACTORRT_EVENT_INACTIVE = 9,
    /// `path` has had a `change`. It is the watched path, with an entry's name after it if the change
    /// is to that.
    ACTORRT_EVENT_PATH = 10,
    /// A followed file has `bytes` and `size` at `offset`, which is 0 again after a truncation.
    ACTORRT_EVENT_APPENDED = 11,
    /// A listener has accepted `stream`.
    ACTORRT_EVENT_ACCEPTED = 12,
    /// `bytes` and `size` are a datagram from `sender`.
    ACTORRT_EVENT_DATAGRAM = 13,
}

/// What has become of a path.
#[repr(C)]
pub enum actorrt_change {
    /// It was made, or moved there.
    ACTORRT_CHANGE_CREATED = 0,
    /// Its contents or attributes changed, or the watched path was replaced.
    ACTORRT_CHANGE_CHANGED = 1,
    /// It was deleted, or moved away.
    ACTORRT_CHANGE_REMOVED = 2,
    /// Some changes are untold, since they came faster than they were taken. Look for yourself.
    ACTORRT_CHANGE_OVERFLOW = 3,
}

/// Why a stream ended. Later releases may add values.
#[repr(C)]
pub enum actorrt_disconnect {
    /// This side closed it.
    ACTORRT_DISCONNECT_CLOSED = 0,
    /// The peer finished, in good order.
    ACTORRT_DISCONNECT_PEER_CLOSED = 1,
    /// The connection could not be made.
    ACTORRT_DISCONNECT_CONNECT_FAILED = 2,
    /// It was reset, a read or a write failed, or TLS ended with no close_notify.
    ACTORRT_DISCONNECT_LOST = 3,
    /// Its connect, handshake, send or close timeout ran out.
    ACTORRT_DISCONNECT_TIMED_OUT = 4,
    /// A frame was over the limit.
    ACTORRT_DISCONNECT_FRAME_TOO_LARGE = 5,
    /// The framing function refused the input, or that ended inside a frame and no handler of
    /// ACTORRT_EVENT_EOF took the rest.
    ACTORRT_DISCONNECT_BAD_FRAME = 6,
    /// The TLS handshake failed, as for a certificate that either side refused, or a record was bad.
    ACTORRT_DISCONNECT_TLS_FAILED = 7,
}

/// One end of a socket.
#[repr(C)]
pub struct actorrt_address {
    /// A numeric address, or a Unix socket's path. Empty if it has none. For an abstract socket, a NUL
    /// and then its name.
    pub host: [c_char; 126],
    /// 0 for a Unix socket, but the size of the name for an abstract one.
    pub port: u16,
}

impl From<&Address> for actorrt_address {
    fn from(address: &Address) -> Self {
        let mut host = [0; 126];
        let (text, _nul) = host.split_at_mut(125);
        text.iter_mut().zip(&*address.host()).for_each(|(to, &from)| *to = from as c_char);
        match address {
            Address::Abstract(name) => Self { host, port: name.len() as u16 },
            _ => Self { host, port: address.port() },
        }
    }
}

pub(crate) unsafe fn abstract_name<'a>(name: *const c_void, size: usize) -> Result<Endpoint<'a>> {
    array(name.cast(), size, "name").map(Endpoint::Abstract)
}

pub(crate) unsafe fn endpoint<'a>(host: *const c_char, port: u16) -> Result<Endpoint<'a>> {
    Ok(Endpoint::Host(text(host, "host")?.to_str().unwrap_or_default(), port))
}

/// An event. It and all that it points to are borrowed, until the handler returns. The fields that
/// its kind does not name are zero. Later releases may add fields.
#[repr(C)]
pub struct actorrt_event {
    /// Which of the other fields count.
    pub kind: actorrt_event_kind,
    /// A descriptor, a signal or an error number.
    pub number: c_int,
    /// No NUL follows them.
    pub bytes: *const c_char,
    /// A number of bytes.
    pub size: usize,
    /// In a file.
    pub offset: u64,
    /// ACTORRT_READABLE, ACTORRT_WRITABLE or both. An error or a hang-up counts as either.
    pub readiness: u32,
    /// Of `path`.
    pub change: actorrt_change,
    /// In the file system's encoding.
    pub path: *const c_char,
    /// Retain it to keep it.
    pub stream: *mut actorrt_stream,
    /// Of a datagram.
    pub sender: *const actorrt_address,
    /// The reason, in words.
    pub message: *const c_char,
    /// Of a disconnect.
    pub reason: actorrt_disconnect,
}

/// Receives an event. `actor_context` is that of the actor whose message this is, or else NULL. It
/// may report a failure of its own with `actorrt_call_fail`.
pub type actorrt_event_handler = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        actor_context: *mut c_void,
        event: *const actorrt_event,
    ),
>;

pub(crate) unsafe fn owning(handler: actorrt_event_handler, data: UserData) -> Result<Handler> {
    let handler = required(handler, "handler")?;
    Ok(Arc::new(move |event, actor| {
        with_lent(event, |event| data.lend(|data| handler(data, actor, event)));
    }))
}

impl actorrt_event {
    fn new(kind: actorrt_event_kind) -> Self {
        // SAFETY: zero is a value of each field.
        Self { kind, ..unsafe { std::mem::zeroed() } }
    }

    fn with_bytes(kind: actorrt_event_kind, bytes: &[u8]) -> Self {
        let start = if bytes.is_empty() { c"".as_ptr() } else { bytes.as_ptr().cast() };
        Self { bytes: start, size: bytes.len(), ..Self::new(kind) }
    }
}

#[inline]
fn with_lent(event: &Event<'_>, action: impl FnOnce(&actorrt_event)) {
    use actorrt_event_kind::*;
    let (new, with_bytes) = (actorrt_event::new, actorrt_event::with_bytes);
    let (text, sender);
    let terminated = |text: &[u8]| [text, b"\0"].concat();
    action(&match *event {
        Event::Connected => new(ACTORRT_EVENT_CONNECTED),
        Event::Frame(bytes) => with_bytes(ACTORRT_EVENT_FRAME, bytes),
        Event::PendingRead(size) => actorrt_event { size, ..new(ACTORRT_EVENT_PENDING_READ) },
        Event::PendingWrite(size) => actorrt_event { size, ..new(ACTORRT_EVENT_PENDING_WRITE) },
        Event::Eof(bytes) => with_bytes(ACTORRT_EVENT_EOF, bytes),
        Event::Eos => new(ACTORRT_EVENT_EOS),
        Event::Disconnected(end) => {
            text = terminated(end.message.as_bytes());
            let (number, size, reason) = (end.error_number, end.unsent, reason(end.reason));
            let message = text.as_ptr().cast();
            actorrt_event { number, size, reason, message, ..new(ACTORRT_EVENT_DISCONNECTED) }
        }
        Event::Ready(number, ready) => {
            let readiness = READINESS.iter().filter(|it| ready.has(it.1)).map(|it| it.0).sum();
            actorrt_event { number, readiness, ..new(ACTORRT_EVENT_READY) }
        }
        Event::Signal(number) => actorrt_event { number, ..new(ACTORRT_EVENT_SIGNAL) },
        Event::Inactive => new(ACTORRT_EVENT_INACTIVE),
        Event::Path(what, path) => {
            text = terminated(path.as_os_str().as_encoded_bytes());
            let (change, path) = (change(what), text.as_ptr().cast());
            actorrt_event { change, path, ..new(ACTORRT_EVENT_PATH) }
        }
        Event::Appended(bytes, offset) => {
            actorrt_event { offset, ..with_bytes(ACTORRT_EVENT_APPENDED, bytes) }
        }
        Event::Accepted(it) => actorrt_event { stream: lend(it), ..new(ACTORRT_EVENT_ACCEPTED) },
        Event::Datagram(bytes, address) => {
            sender = actorrt_address::from(address);
            let sender = ptr::from_ref(&sender);
            actorrt_event { sender, ..with_bytes(ACTORRT_EVENT_DATAGRAM, bytes) }
        }
    });
}

fn change(change: Change) -> actorrt_change {
    match change {
        Change::Created => actorrt_change::ACTORRT_CHANGE_CREATED,
        Change::Changed => actorrt_change::ACTORRT_CHANGE_CHANGED,
        Change::Removed => actorrt_change::ACTORRT_CHANGE_REMOVED,
        Change::Overflow => actorrt_change::ACTORRT_CHANGE_OVERFLOW,
    }
}

fn reason(reason: Reason) -> actorrt_disconnect {
    use actorrt_disconnect::*;
    match reason {
        Reason::Closed => ACTORRT_DISCONNECT_CLOSED,
        Reason::PeerClosed => ACTORRT_DISCONNECT_PEER_CLOSED,
        Reason::ConnectFailed => ACTORRT_DISCONNECT_CONNECT_FAILED,
        Reason::Lost => ACTORRT_DISCONNECT_LOST,
        Reason::TimedOut => ACTORRT_DISCONNECT_TIMED_OUT,
        Reason::FrameTooLarge => ACTORRT_DISCONNECT_FRAME_TOO_LARGE,
        Reason::BadFrame => ACTORRT_DISCONNECT_BAD_FRAME,
        Reason::TlsFailed => ACTORRT_DISCONNECT_TLS_FAILED,
    }
}
