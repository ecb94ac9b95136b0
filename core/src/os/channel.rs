//! A socket or a pipe that never blocks, and never raises SIGPIPE.

use std::ffi::c_int;
use std::io;
use std::mem::ManuallyDrop;
use std::net::Shutdown;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::time::Duration;

use socket2::{Protocol, Socket, Type};

use super::{checked, without_sigpipe};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    Tcp,
    OtherSocket,
    /// Also a terminal or a file.
    Pipe,
}

pub struct Channel {
    /// For a pipe, it only owns the descriptor.
    socket: Socket,
    pub medium: Medium,
}

/// What [`Channel::inspect`] has found a descriptor to be.
pub struct Traits {
    pub medium: Medium,
    pub can_read: bool,
    pub can_write: bool,
}

impl Channel {
    pub fn new(socket: Socket, medium: Medium) -> Self {
        if medium == Medium::Tcp {
            // Without it the stream is only slower.
            _ = socket.set_tcp_nodelay(true);
        }
        Self { socket, medium }
    }

    /// Checks that `descriptor` carries a stream of bytes.
    pub fn inspect(descriptor: RawFd) -> io::Result<Traits> {
        // SAFETY: the kernel validates the descriptor, and the borrow never closes it.
        let (flags, socket) = unsafe {
            let flags = checked(libc::fcntl(descriptor, libc::F_GETFL))?;
            (flags, ManuallyDrop::new(Socket::from_raw_fd(descriptor)))
        };
        let refuse = |what| Err(io::Error::new(io::ErrorKind::InvalidInput, what));
        let medium = match socket.r#type() {
            Err(_) => Medium::Pipe,
            Ok(kind) if kind != Type::STREAM => return refuse("it is no stream socket"),
            Ok(_) if socket.is_listener()? => return refuse("it is a listening socket"),
            Ok(_) if socket.protocol()? == Some(Protocol::TCP) => Medium::Tcp,
            Ok(_) => Medium::OtherSocket,
        };
        let access = flags & libc::O_ACCMODE;
        Ok(Traits {
            medium,
            can_read: access != libc::O_WRONLY,
            can_write: access != libc::O_RDONLY,
        })
    }

    /// # Safety
    /// `descriptor` is open, and the caller gives it up.
    pub unsafe fn adopt(descriptor: RawFd, medium: Medium) -> Self {
        // SAFETY: promised by the caller.
        let socket = unsafe { Socket::from_raw_fd(descriptor) };
        // These fail only for a descriptor that is not open.
        _ = socket.set_nonblocking(true).and(socket.set_cloexec(true));
        Self::new(socket, medium)
    }

    pub fn descriptor(&self) -> RawFd {
        self.socket.as_raw_fd()
    }

    /// `None` for a pipe.
    pub fn socket(&self) -> Option<&Socket> {
        (self.medium != Medium::Pipe).then_some(&self.socket)
    }

    /// Appends up to `limit` bytes to `buffer`, and says how many.
    pub fn read(&self, buffer: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
        buffer.try_reserve(limit)?;
        let (fd, room) = (self.descriptor(), buffer.spare_capacity_mut().as_mut_ptr().cast());
        // SAFETY: there is room for `limit`, and the kernel fills in as many as it says.
        unsafe {
            let count = transferred(|| match self.medium {
                Medium::Pipe => libc::read(fd, room, limit),
                _ => libc::recv(fd, room, limit, 0),
            })?;
            buffer.set_len(buffer.len() + count);
            Ok(count)
        }
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let (fd, start, size) = (self.descriptor(), bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the pointer and the size come from one slice.
        unsafe {
            match self.medium {
                Medium::Pipe => without_sigpipe(|| transferred(|| libc::write(fd, start, size))),
                _ => transferred(|| libc::send(fd, start, size, libc::MSG_NOSIGNAL)),
            }
        }
    }

    pub fn end_output(&self) {
        // If the connection is lost, a read will say why.
        self.socket().inspect(|socket| _ = socket.shutdown(Shutdown::Write));
    }

    /// After `end_output`: whether a reset could no longer overtake what was written.
    pub fn is_output_acknowledged(&self) -> bool {
        /// The end of output counts as a byte.
        const END_MARK: c_int = 1;
        self.medium != Medium::Tcp || self.in_flight() <= END_MARK
    }

    /// How much of what was written the peer has yet to take. Zero for a pipe.
    pub fn in_flight(&self) -> c_int {
        let mut size: c_int = 0;
        // SAFETY: this request writes one int, or fails.
        unsafe { libc::ioctl(self.descriptor(), libc::TIOCOUTQ, &mut size) };
        size
    }

    /// Has closing it reset the connection, so that the peer cannot take it for complete.
    pub fn reset_on_close(&self) {
        self.socket().inspect(|socket| _ = socket.set_linger(Some(Duration::ZERO)));
    }

    pub fn take_error(&self) -> Option<io::Error> {
        self.socket()?.take_error().ok()?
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

/// Whether the call could never have worked.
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

/// A socket that never blocks, and is closed on exec.
pub fn open_socket(domain: socket2::Domain, kind: Type) -> io::Result<Socket> {
    Socket::new(domain, kind.nonblocking(), None)
}

/// The same, for the next connection of `listener`.
pub fn accept(listener: &Socket) -> io::Result<Socket> {
    listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK).map(|(socket, _)| socket)
}

/// It blocks. glibc says that the name is unknown if it lacks a descriptor to read its own files.
pub fn look_up(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    // SAFETY: `errno` is this thread's.
    unsafe { *libc::__errno_location() = 0 };
    let found = (host, port).to_socket_addrs();
    let shortage = Some(io::Error::last_os_error()).filter(is_shortage);
    found.map(Iterator::collect).map_err(|cause| shortage.unwrap_or(cause))
}
