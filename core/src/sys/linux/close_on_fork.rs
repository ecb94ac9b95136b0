//! Descriptors that the child of a fork does not keep. Linux has no `O_CLOFORK`.
//!
//! They are opened and closed [`between_forks`], so the child finds an exact list. If a wait for
//! that runs out, or a signal handler forks in the midst of a change or a fork, a child may keep a
//! descriptor. It never closes a wrong one: each is listed after it is opened, and struck off before
//! it is closed.

use std::collections::BTreeMap;

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::{Mutex, MutexGuard, PoisonError};

use socket2::Socket;

use crate::sys::PerProcess;
use crate::sys::fork_gate::between_forks;

use super::fork::generation;

/// Each descriptor, with whether it keeps an address bound. Valgrind would report a hash table as
/// possibly lost.
static OPEN: PerProcess<Mutex<BTreeMap<RawFd, bool>>> = PerProcess::new();

fn lock_open() -> MutexGuard<'static, BTreeMap<RawFd, bool>> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A socket, or any other descriptor, that is closed in the child of a fork.
pub struct CloseOnFork {
    socket: ManuallyDrop<Socket>,
    generation: u32,
}

impl CloseOnFork {
    pub(super) fn open<E>(open: impl FnOnce() -> Result<Socket, E>) -> Result<Self, E> {
        between_forks(|| {
            let socket = ManuallyDrop::new(open()?);
            lock_open().insert(socket.as_raw_fd(), false);

            Ok(Self { socket, generation: generation() })
        })
    }

    /// Takes it off the list, so that a child keeps it.
    pub(super) fn keep_in_child(&self) {
        between_forks(|| lock_open().remove(&self.descriptor()));
    }

    /// Has each fork wait until its child has closed it.
    pub(super) fn set_holds_address(&self) {
        between_forks(|| lock_open().insert(self.socket.as_raw_fd(), true));
    }

    pub fn descriptor(&self) -> RawFd {
        self.socket.as_raw_fd()
    }

    /// Whether the parent opened it. If so, its number may have another use by now.
    pub fn is_inherited(&self) -> bool {
        self.generation != generation()
    }
}

impl Deref for CloseOnFork {
    type Target = Socket;

    fn deref(&self) -> &Socket {
        &self.socket
    }
}

impl Drop for CloseOnFork {
    fn drop(&mut self) {
        if !self.is_inherited() {
            between_forks(|| {
                lock_open().remove(&self.descriptor());
                // SAFETY: nothing uses it after this.
                unsafe { ManuallyDrop::drop(&mut self.socket) };
            });
        }
    }
}

/// Whether a fork must wait until its child has closed them.
pub(super) fn holds_address() -> bool {
    OPEN.get().is_some() && lock_open().values().any(|&holds| holds)
}

/// Also for a fork that has not closed the gate.
pub(super) fn in_child() {
    let open = OPEN.get().and_then(|open| open.try_lock().ok());
    for &descriptor in open.iter().flat_map(|open| open.keys()) {
        // SAFETY: its owner is inherited, and so neither uses nor closes it.
        unsafe { libc::close(descriptor) };
    }
    OPEN.reset();
}
