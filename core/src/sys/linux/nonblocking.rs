//! Using the host's pipe or terminal without blocking, and without leaving `O_NONBLOCK` on it. Every
//! duplicate shares that flag, such as the shell's own terminal, and no exit would take it back.

use std::ffi::{c_int, c_uint};
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::sync::Mutex;

use super::checked;
use super::close_on_fork::CloseOnFork;
use crate::sys::PerProcess;

/// Held while a flag is set for one call, since two streams may have duplicates of one descriptor.
static TOGGLING: PerProcess<Mutex<()>> = PerProcess::new();

pub(super) fn in_child() {
    TOGGLING.reset();
}

/// Its access mode and its `O_NONBLOCK`, among others.
pub(super) fn status_flags(descriptor: RawFd) -> io::Result<c_int> {
    // SAFETY: the kernel validates the descriptor.
    checked(unsafe { libc::fcntl(descriptor, libc::F_GETFL) })
}

/// How to read and write a descriptor.
pub enum NonBlocking {
    /// It never blocks as it is.
    Direct,
    /// Through a second opening, whose flags are ours alone.
    Reopened(CloseOnFork),
    /// With the flag set for the moment of each call.
    Toggled,
}

impl NonBlocking {
    /// For one that is no socket.
    pub fn to(descriptor: RawFd) -> Self {
        Self::choose(descriptor).unwrap_or(Self::Toggled)
    }

    fn choose(descriptor: RawFd) -> io::Result<Self> {
        let toggling = TOGGLING.lock();
        let flags = status_flags(descriptor)?;
        drop(toggling);
        // SAFETY: it is open, and the borrow never closes it.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        let metadata = file.metadata()?;
        if flags & libc::O_NONBLOCK != 0 || metadata.is_file() {
            Ok(Self::Direct)
        } else if metadata.file_type().is_fifo() || terminal_of(descriptor) == Some(metadata.rdev())
        {
            reopen(descriptor, flags & libc::O_ACCMODE).map(Self::Reopened)
        } else {
            Ok(Self::Toggled)
        }
    }

    /// Gives `call` a descriptor that does not block, in place of `descriptor`.
    pub fn with<T>(&self, descriptor: RawFd, call: impl FnOnce(RawFd) -> T) -> T {
        match self {
            Self::Direct => call(descriptor),
            Self::Reopened(own) => call(own.as_raw_fd()),
            Self::Toggled => {
                // SAFETY: this request reads one int, and changes no other flag.
                let set = |on: c_int| unsafe { libc::ioctl(descriptor, libc::FIONBIO, &on) };
                let _toggling = TOGGLING.lock();
                if !status_flags(descriptor).is_ok_and(|flags| flags & libc::O_NONBLOCK == 0) {
                    return call(descriptor);
                }
                set(1);
                let result = call(descriptor);
                set(0);
                result
            }
        }
    }
}

/// The terminal's own device. Opening another, such as `/dev/ptmx`, need not lead to it again.
fn terminal_of(descriptor: RawFd) -> Option<u64> {
    let mut device: c_uint = 0;
    // SAFETY: on a terminal, this request writes one int.
    let is_found = unsafe {
        libc::isatty(descriptor) == 1 && libc::ioctl(descriptor, libc::TIOCGDEV, &mut device) == 0
    };
    is_found.then_some(device.into())
}

fn reopen(descriptor: RawFd, mode: c_int) -> io::Result<CloseOnFork> {
    let mut options = File::options();
    options.read(mode != libc::O_WRONLY).write(mode != libc::O_RDONLY);
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
    let path = format!("/proc/thread-self/fd/{descriptor}");
    CloseOnFork::open(|| options.open(path).map(|file| OwnedFd::from(file).into()))
}
