//! Descriptors that the child of a fork does not keep. Linux has no `O_CLOFORK`.
//!
//! They are opened and closed under a read lock, and a fork takes the write lock, so the child finds
//! an exact list. The parent then waits until the child has closed them: it may free a port at once.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::{self, PipeReader, PipeWriter};
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};
use std::time::Duration;

use socket2::Socket;

use super::poller::hangs_up_within;
use crate::process::{self, PerProcess};
use crate::sync::StaticMutex;

/// A debugger may keep the child stopped.
const CHILD_PATIENCE: Duration = Duration::from_secs(1);

struct Registry {
    gate: RwLock<()>,
    open: StaticMutex<HashSet<RawFd>>,
}

static REGISTRY: PerProcess<Registry> =
    PerProcess::new(|| Registry { gate: RwLock::new(()), open: StaticMutex::new(HashSet::new()) });

/// A fork in progress.
struct Fork {
    registry: &'static Registry,
    gate: RwLockWriteGuard<'static, ()>,
    /// The child closes it last. `None` if there is nothing to wait for, or no descriptor left.
    handshake: Option<(PipeReader, PipeWriter)>,
}

thread_local! {
    static FORK: Cell<Option<ManuallyDrop<Fork>>> = const { Cell::new(None) };
}

/// A socket, or any other descriptor, that is closed in the child of a fork.
pub struct CloseOnFork {
    socket: ManuallyDrop<Socket>,
    generation: u32,
}

impl CloseOnFork {
    /// No fork comes between `open` and the listing of what it gives.
    pub(super) fn open<E>(open: impl FnOnce() -> Result<Socket, E>) -> Result<Self, E> {
        install_hooks();
        let _gate = REGISTRY.gate.read();
        let socket = ManuallyDrop::new(open()?);
        REGISTRY.open.lock().insert(socket.as_raw_fd());
        Ok(Self { socket, generation: process::generation() })
    }

    /// Has a child keep it after all.
    pub(super) fn exempt(&self) {
        let _gate = REGISTRY.gate.read();
        REGISTRY.open.lock().remove(&self.socket.as_raw_fd());
    }

    /// If so, its number may have another use by now.
    pub fn is_inherited(&self) -> bool {
        self.generation != process::generation()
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
            let _gate = REGISTRY.gate.read();
            REGISTRY.open.lock().remove(&self.socket.as_raw_fd());
            // SAFETY: nothing uses it after this.
            unsafe { ManuallyDrop::drop(&mut self.socket) };
        }
    }
}

/// Racing callers each install them, so each hook may run twice for one fork.
fn install_hooks() {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if !IS_INSTALLED.load(Ordering::Acquire) {
        // Now, since a hook cannot install another.
        process::watch_for_forks();
        // SAFETY: the library is never unloaded, so the hooks outlive their registration.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        IS_INSTALLED.store(true, Ordering::Release);
    }
}

extern "C" fn before_fork() {
    let begin = || {
        let registry: &'static Registry = &REGISTRY;
        let gate = registry.gate.write().unwrap_or_else(PoisonError::into_inner);
        let has_any = !registry.open.lock().is_empty();
        let handshake = has_any.then(io::pipe).and_then(Result::ok);
        ManuallyDrop::new(Fork { registry, gate, handshake })
    };
    FORK.set(Some(FORK.take().unwrap_or_else(begin)));
}

extern "C" fn in_parent() {
    let Some(fork) = FORK.take().map(ManuallyDrop::into_inner) else { return };
    // SAFETY: `errno` is this thread's. If the fork has failed, it says why.
    let errno = unsafe { *libc::__errno_location() };
    let reader = fork.handshake.map(|(reader, _writer)| reader);
    drop(fork.gate);
    reader.map(|reader| hangs_up_within(reader.as_raw_fd(), CHILD_PATIENCE));
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

extern "C" fn in_child() {
    let Some(fork) = FORK.take().map(ManuallyDrop::into_inner) else { return };
    for &descriptor in fork.registry.open.lock().iter() {
        // SAFETY: its owner is inherited, and so neither uses nor closes it.
        unsafe { libc::close(descriptor) };
    }
    // The child gets a registry of its own.
    mem::forget(fork.gate);
}
