//! Descriptors that the child of a fork does not keep. Linux has no `O_CLOFORK`.
//!
//! They are opened and closed inside a [`ForkGate`], so the child finds an exact list. If one of its
//! waits runs out, or a signal handler forks in the midst of a change or a fork, a child may keep a
//! descriptor. It never closes a wrong one: each is listed after it is opened, and struck off before
//! it is closed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use socket2::Socket;

use super::fork_gate::{ForkGate, PATIENCE};
use super::poller::hangs_up_within;
use crate::process::{self, PerProcess};
use crate::sync::StaticMutex;

/// Each with whether it holds an address for as long as any process has it. Valgrind would call a
/// hash table possibly lost.
static OPEN: PerProcess<StaticMutex<BTreeMap<RawFd, bool>>> =
    PerProcess::new(|| StaticMutex::new(BTreeMap::new()));
static IS_USED: AtomicBool = AtomicBool::new(false);
static CHANGES: ForkGate = ForkGate::new(PATIENCE);

/// A pipe that the child of a fork closes last. The parent waits for that, so that it may bind an
/// address again.
type Handshake = (PipeReader, PipeWriter);

thread_local! {
    /// Set while this thread's fork has the gate closed.
    static FORK: Cell<Option<ManuallyDrop<Option<Handshake>>>> = const { Cell::new(None) };
    /// Whether this thread is in a change or a fork, for which it then must not wait.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Runs a brief change, such as one to a descriptor and to the list, with no fork in its midst.
pub fn between_forks<T>(change: impl FnOnce() -> T) -> T {
    if IS_INSIDE.replace(true) {
        return change();
    }
    let result = CHANGES.between_forks(change);
    IS_INSIDE.set(false);
    result
}

/// A socket, or any other descriptor, that is closed in the child of a fork.
pub struct CloseOnFork {
    socket: ManuallyDrop<Socket>,
    generation: u32,
}

impl CloseOnFork {
    pub(super) fn open<E>(open: impl FnOnce() -> Result<Socket, E>) -> Result<Self, E> {
        process::watch_for_forks();
        between_forks(|| open().map(Self::list))
    }

    fn list(socket: Socket) -> Self {
        OPEN.lock().insert(socket.as_raw_fd(), false);
        IS_USED.store(true, Relaxed);
        Self { socket: ManuallyDrop::new(socket), generation: process::generation() }
    }

    /// Has a child keep it after all.
    pub(super) fn exempt(&self) {
        between_forks(|| OPEN.lock().remove(&self.socket.as_raw_fd()));
    }

    /// For one whose address only the last close frees. A fork then waits until its child has closed it.
    pub fn hold_up_forks(&self) {
        between_forks(|| OPEN.lock().insert(self.socket.as_raw_fd(), true));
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
            between_forks(|| {
                OPEN.lock().remove(&self.socket.as_raw_fd());
                // SAFETY: nothing uses it after this.
                unsafe { ManuallyDrop::drop(&mut self.socket) };
            });
        }
    }
}

pub(super) fn before_fork() {
    // From a signal handler that has interrupted a change, so the list may be locked.
    if IS_INSIDE.replace(true) {
        return;
    }
    CHANGES.close();
    let holds_address = IS_USED.load(Relaxed) && OPEN.lock().values().any(|&holds| holds);
    FORK.set(Some(ManuallyDrop::new(holds_address.then(io::pipe).and_then(Result::ok))));
}

pub(super) fn in_parent() {
    let Some(handshake) = FORK.take().map(ManuallyDrop::into_inner) else { return };
    // Listed, or the next fork's child would keep it.
    let reader = handshake.map(|(reader, _writer)| OwnedFd::from(reader).into());
    let reader = reader.map(CloseOnFork::list);
    CHANGES.open();
    IS_INSIDE.set(false);
    reader.map(|reader| hangs_up_within(reader.as_raw_fd(), PATIENCE));
}

/// Also for a fork that has not closed the gate.
pub(super) fn in_child() {
    CHANGES.open_in_child();
    IS_INSIDE.set(false);
    let _handshake = FORK.take().map(ManuallyDrop::into_inner);
    let open = IS_USED.swap(false, Relaxed).then(|| OPEN.lock_briefly()).flatten();
    for &descriptor in open.iter().flat_map(|open| open.keys()) {
        // SAFETY: its owner is inherited, and so neither uses nor closes it.
        unsafe { libc::close(descriptor) };
    }
}
