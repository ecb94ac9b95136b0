//! A socket or a pipe that never blocks, and never raises SIGPIPE.

use std::convert::Infallible;
use std::ffi::{OsStr, c_int};
use std::io;
use std::mem::{self, ManuallyDrop};
use std::net::Shutdown;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use socket2::{Domain, Protocol, SockAddr, Socket, Type};

use super::close_on_fork::CloseOnFork;
use super::nonblocking::{NonBlocking, status_flags};
use super::poller::hangs_up_within;
use super::signal_mask::without_sigpipe;
use crate::sys::fork_gate::between_forks;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChannelKind {
    Tcp,
    OtherSocket,
    /// Also a terminal or a file.
    Pipe,
}

pub struct Channel {
    /// For a pipe, it only owns the descriptor.
    socket: CloseOnFork,
    pub kind: ChannelKind,
    /// For a pipe. A socket is told in each call not to block.
    non_blocking: NonBlocking,
    /// It was adopted without `TCP_NODELAY`, and a duplicate may outlive it.
    restores_delay: bool,
}

/// What [`Channel::inspect`] has found a descriptor to be.
pub struct ChannelInfo {
    pub kind: ChannelKind,
    pub can_read: bool,
    pub can_write: bool,
}

impl Channel {
    /// `address` is that of either end.
    pub fn of_socket(address: &SockAddr, socket: CloseOnFork) -> Self {
        Self::new(
            socket,
            if address.is_unix() { ChannelKind::OtherSocket } else { ChannelKind::Tcp },
        )
    }

    fn new(socket: CloseOnFork, kind: ChannelKind) -> Self {
        if kind == ChannelKind::Tcp {
            // If this fails, the stream is only slower.
            _ = socket.set_tcp_nodelay(true);
        }
        Self { socket, kind, non_blocking: NonBlocking::Direct, restores_delay: false }
    }

    /// Checks that `descriptor` carries a stream of bytes.
    pub fn inspect(descriptor: RawFd) -> io::Result<ChannelInfo> {
        let access = status_flags(descriptor)? & libc::O_ACCMODE;
        // SAFETY: it is open, and the borrow never closes it.
        let socket = ManuallyDrop::new(unsafe { Socket::from_raw_fd(descriptor) });
        let refuse = |what| Err(io::Error::new(io::ErrorKind::InvalidInput, what));
        let kind = match socket.r#type() {
            Err(_) => ChannelKind::Pipe,
            Ok(it) if it != Type::STREAM => return refuse("it is no stream socket"),
            Ok(_) if socket.is_listener()? => return refuse("it is a listening socket"),
            Ok(_) if socket.protocol()? == Some(Protocol::TCP) => ChannelKind::Tcp,
            Ok(_) => ChannelKind::OtherSocket,
        };

        Ok(ChannelInfo {
            kind,
            can_read: access != libc::O_WRONLY,
            can_write: access != libc::O_RDONLY,
        })
    }

    /// # Safety
    /// `descriptor` is open, and the caller gives it up.
    pub unsafe fn adopt(descriptor: RawFd, kind: ChannelKind) -> Self {
        // SAFETY: promised by the caller.
        let take = || Ok::<_, Infallible>(unsafe { Socket::from_raw_fd(descriptor) });
        let Ok(socket) = CloseOnFork::open(take);
        if descriptor > libc::STDERR_FILENO {
            // It fails only for a descriptor that is not open.
            _ = socket.set_cloexec(true);
        } else {
            // A child that lacked one of these would take its next file for it.
            socket.keep_in_child();
        }
        let restores_delay = kind == ChannelKind::Tcp && socket.tcp_nodelay().is_ok_and(|on| !on);
        let mut channel = Self::new(socket, kind);
        channel.restores_delay = restores_delay;
        if kind == ChannelKind::Pipe {
            channel.non_blocking = NonBlocking::to(descriptor);
        }
        channel
    }

    pub fn descriptor(&self) -> RawFd {
        self.socket.descriptor()
    }

    /// `None` for a pipe.
    pub fn socket(&self) -> Option<&Socket> {
        (self.kind != ChannelKind::Pipe).then_some(&*self.socket)
    }

    /// Appends up to `limit` bytes to `buffer`, and says how many.
    pub fn read(&self, buffer: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
        buffer.try_reserve(limit)?;
        let (fd, spare) = (self.descriptor(), buffer.spare_capacity_mut().as_mut_ptr().cast());
        // SAFETY: there is room for `limit`, and the kernel fills in as many as it says.
        unsafe {
            let count = match self.kind {
                ChannelKind::Pipe => {
                    (self.non_blocking.with(fd, |fd| transferred(|| libc::read(fd, spare, limit))))
                        .or_else(|cause| if self.is_hang_up(&cause) { Ok(0) } else { Err(cause) })
                }
                _ => transferred(|| libc::recv(fd, spare, limit, libc::MSG_DONTWAIT)),
            }?;
            buffer.set_len(buffer.len() + count);
            Ok(count)
        }
    }

    /// A terminal whose other side has closed fails a read, where a pipe would end.
    fn is_hang_up(&self, cause: &io::Error) -> bool {
        cause.raw_os_error() == Some(libc::EIO) && self.has_hung_up()
    }

    fn has_hung_up(&self) -> bool {
        hangs_up_within(self.descriptor(), Duration::ZERO)
    }

    /// Call when a write would block after a hang-up. On a terminal it would otherwise wait for
    /// ever.
    pub fn check_reader(&self) -> io::Result<()> {
        match self.has_hung_up() {
            true => Err(io::Error::from_raw_os_error(libc::EPIPE)),
            false => Ok(()),
        }
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        const FLAGS: c_int = libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT;
        let (fd, start, size) = (self.descriptor(), bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the pointer and the size come from one slice.
        unsafe {
            match self.kind {
                ChannelKind::Pipe => without_sigpipe(|| {
                    self.non_blocking.with(fd, |fd| transferred(|| libc::write(fd, start, size)))
                }),
                _ => transferred(|| libc::send(fd, start, size, FLAGS)),
            }
        }
    }

    pub fn end_output(&self) {
        // If the connection is lost, a read will say why.
        self.socket().inspect(|socket| _ = socket.shutdown(Shutdown::Write));
    }

    /// After `end_output`: whether a reset could no longer overtake what was written, but for
    /// its last `trailer` bytes.
    pub fn is_output_acknowledged(&self, trailer: usize) -> bool {
        /// The end of output counts as a byte.
        const END_MARK: usize = 1;
        self.kind != ChannelKind::Tcp || self.in_flight() as usize <= trailer + END_MARK
    }

    /// How much of what was written the peer has yet to take. Zero for a pipe.
    pub fn in_flight(&self) -> c_int {
        let mut size: c_int = 0;
        // SAFETY: this request writes one int, or fails.
        unsafe { libc::ioctl(self.descriptor(), libc::TIOCOUTQ, &mut size) };
        size
    }

    /// Resets a TCP connection, so that the peer cannot take it for complete. Nothing else has a reset.
    pub fn reset(&self) {
        if self.kind != ChannelKind::Tcp {
            return;
        }
        // SAFETY: all zeros is the address `AF_UNSPEC`, and the kernel only reads it.
        let status = unsafe {
            let nowhere: libc::sockaddr = mem::zeroed();
            libc::connect(self.descriptor(), &nowhere, size_of_val(&nowhere) as libc::socklen_t)
        };
        if status != 0 {
            // A fallback, which resets only when the last duplicate is closed.
            _ = self.socket.set_linger(Some(Duration::ZERO));
        }
    }

    pub fn take_error(&self) -> Option<io::Error> {
        self.socket()?.take_error().ok()?
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        if self.restores_delay && !self.socket.is_inherited() {
            _ = self.socket.set_tcp_nodelay(false);
        }
    }
}

fn transferred(call: impl Fn() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Whether the process or the system has run out of descriptors, memory or watches.
pub fn is_shortage(cause: &io::Error) -> bool {
    use libc::{EMFILE, ENFILE, ENOBUFS, ENOMEM, ENOSPC};
    matches!(cause.raw_os_error(), Some(EMFILE | ENFILE | ENOBUFS | ENOMEM | ENOSPC))
}

/// Whether the caller's arguments are at fault.
pub fn is_mistake(cause: &io::Error) -> bool {
    use libc::{EAFNOSUPPORT, EBADF, ELOOP, EMSGSIZE, ENAMETOOLONG, ENOTDIR};
    cause.kind() == io::ErrorKind::InvalidInput
        || matches!(
            cause.raw_os_error(),
            Some(EAFNOSUPPORT | EBADF | ELOOP | EMSGSIZE | ENAMETOOLONG | ENOTDIR)
        )
}

/// Whether a connect that did not block goes on by itself.
pub fn is_in_progress(cause: &io::Error) -> bool {
    cause.raw_os_error() == Some(libc::EINPROGRESS)
}

/// The failure of a connect to a port on which nobody listens.
pub fn connection_refused() -> io::Error {
    io::Error::from_raw_os_error(libc::ECONNREFUSED)
}

/// Of a Unix socket. A `path` that starts with a NUL is an abstract name.
pub fn unix_address(path: &[u8]) -> io::Result<SockAddr> {
    SockAddr::unix(OsStr::from_bytes(path))
}

/// A socket that never blocks, and that no child inherits.
pub fn open_socket(domain: Domain, kind: Type) -> io::Result<CloseOnFork> {
    CloseOnFork::open(|| Socket::new(domain, kind.nonblocking(), None))
}

/// Any but a TCP socket keeps its address until its last copy is closed, so a fork waits until the
/// child has closed this one.
pub fn open_socket_to_bind(
    domain: Domain,
    kind: Type,
    reuse_port: bool,
) -> io::Result<CloseOnFork> {
    // As one change, since a child's copy of it also has the address that it gets later.
    between_forks(|| {
        let socket = open_socket(domain, kind)?;
        if domain == Domain::UNIX || kind == Type::DGRAM {
            socket.set_holds_address();
        }
        if reuse_port {
            socket.set_reuse_port(true)?;
        }
        Ok(socket)
    })
}

/// Like `open_socket`, for the next connection of `listener`. It also gives the peer's address.
pub fn accept(listener: &Socket) -> io::Result<(CloseOnFork, SockAddr)> {
    let mut peer = None;
    let socket = CloseOnFork::open(|| {
        let (socket, address) = listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)?;
        peer = Some(address);
        io::Result::Ok(socket)
    })?;
    Ok((socket, peer.expect("it was accepted")))
}

/// Replaces what `buffer` has with the next datagram, of up to `limit` bytes, and gives its sender.
pub fn receive(socket: &Socket, buffer: &mut Vec<u8>, limit: usize) -> io::Result<SockAddr> {
    buffer.clear();
    buffer.reserve(limit);
    let (size, sender) = socket.recv_from(buffer.spare_capacity_mut())?;
    // SAFETY: the kernel has filled in as many as it says.
    unsafe { buffer.set_len(size) };
    Ok(sender)
}
