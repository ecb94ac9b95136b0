//! What a loop tells the host.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::sync::Arc;

use super::{Address, Readiness, Stream};
use crate::sys::RawFd;

/// Receives an event, and the context of the actor whose message that is, or else null.
///
/// Dropping the last reference runs host code.
pub type Handler = Arc<dyn Fn(&Event<'_>, *mut c_void) + Send + Sync>;

/// Something that has happened.
pub enum Event<'a> {
    /// A descriptor is ready.
    Ready(RawFd, Readiness),
    /// A signal has arrived.
    Signal(c_int),
    /// An inactivity timeout has run out.
    Inactive,
    /// A watched path, or an entry of it, has changed.
    Path(Change, &'a Path),
    /// A followed file has these bytes at this offset.
    Appended(&'a [u8], u64),
    /// A listener has a new connection.
    Accepted(&'a Stream),
    /// A datagram, and its sender.
    Datagram(&'a [u8], &'a Address),
    /// A connect has succeeded, or a TLS handshake.
    Connected,
    /// One frame, without its delimiter or prefix.
    Frame(&'a [u8]),
    /// This many bytes of an unfinished frame are buffered.
    PendingRead(usize),
    /// This many bytes are waiting to be sent.
    PendingWrite(usize),
    /// The peer has finished sending. The bytes are those of an unfinished frame.
    Eof(&'a [u8]),
    /// All output is sent.
    Eos,
    /// The stream's last event.
    Disconnected(&'a Disconnect),
}

/// How a path has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// It was made, or moved there.
    Created,
    /// Its contents or attributes changed, or it was replaced.
    Changed,
    /// It was deleted, or moved away.
    Removed,
    /// Changes came faster than they were handled, and some are not reported.
    Overflow,
}

/// Why a stream ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// This side closed it.
    Closed,
    /// The peer finished, in good order.
    PeerClosed,
    /// The connection could not be made.
    ConnectFailed,
    /// It was reset, a read or a write failed, or TLS was cut short.
    Lost,
    /// One of its timeouts ran out.
    TimedOut,
    /// A frame was over the limit.
    FrameTooLarge,
    /// The framing function refused the input, or the input ended inside a frame.
    BadFrame,
    /// The TLS handshake failed, or a record was bad.
    TlsFailed,
}

impl Reason {
    pub(super) fn is_failure(self) -> bool {
        !matches!(self, Self::Closed | Self::PeerClosed)
    }
}

/// How a stream ended.
#[derive(Clone)]
pub struct Disconnect {
    /// For programs.
    pub reason: Reason,
    /// For people.
    pub message: String,
    /// The system's error number, or zero.
    pub error_number: c_int,
    /// How many of the bytes that writes accepted were never passed to the system.
    pub unsent: usize,
}
