//! Descriptors that the child of a fork does not keep. Linux has no `O_CLOFORK`.
//!
//! A fork waits for those that are being opened or closed, and holds back others, so the child finds
//! an exact list. Each of these waits is bounded, since a fork may come from a signal handler, or
//! with the host's locks held. Past that a child may keep a descriptor, but it never closes a wrong
//! one: each is listed after it is opened, and struck off before it is closed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Duration;

use socket2::Socket;

use super::poller::hangs_up_within;
use super::{at_load, monotonic_time};
use crate::process::{self, PerProcess};
use crate::sync::StaticMutex;

const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(50);

/// Each with whether it holds an address for as long as any process has it. Valgrind would call a
/// hash table possibly lost.
type List = StaticMutex<BTreeMap<RawFd, bool>>;

static OPEN: PerProcess<List> = PerProcess::new(|| StaticMutex::new(BTreeMap::new()));
static IS_USED: AtomicBool = AtomicBool::new(false);
// SeqCst on both: either the fork sees the change, or the change sees the fork.
static IS_FORKING: AtomicBool = AtomicBool::new(false);
static CHANGES: AtomicUsize = AtomicUsize::new(0);

/// A fork in progress.
struct Fork {
    open: Option<&'static List>,
    /// The child closes it last, and the parent waits for that, so that it may bind an address again.
    handshake: Option<(PipeReader, PipeWriter)>,
}

thread_local! {
    static FORK: Cell<Option<ManuallyDrop<Fork>>> = const { Cell::new(None) };
    /// Whether this thread is in a change or a fork, for which it then must not wait.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

// So early that the handlers of a host that links us run outside ours, and may use sockets.
at_load!(INSTALL_AT_LOAD, install_hooks);

extern "C" fn install_hooks() {
    // SAFETY: the library is never unloaded, so the hooks outlive their registration.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
}

fn wait_patiently(mut is_over: impl FnMut() -> bool) {
    let mut deadline = None;
    while !is_over() && monotonic_time() < *deadline.get_or_insert(monotonic_time() + PATIENCE) {
        thread::sleep(PAUSE);
    }
}

/// Runs a change to the list and to a descriptor, with no fork between the two.
fn between_forks<T>(change: impl FnOnce() -> T) -> T {
    let was_inside = IS_INSIDE.replace(true);
    CHANGES.fetch_add(1, SeqCst);
    if !was_inside {
        wait_patiently(|| {
            if !IS_FORKING.load(SeqCst) {
                return true;
            }
            CHANGES.fetch_sub(1, SeqCst);
            thread::sleep(PAUSE);
            CHANGES.fetch_add(1, SeqCst);
            !IS_FORKING.load(SeqCst)
        });
    }
    let result = change();
    CHANGES.fetch_sub(1, SeqCst);
    IS_INSIDE.set(was_inside);
    result
}

/// A socket, or any other descriptor, that is closed in the child of a fork.
pub struct CloseOnFork {
    socket: ManuallyDrop<Socket>,
    generation: u32,
}

impl CloseOnFork {
    pub(super) fn open<E>(open: impl FnOnce() -> Result<Socket, E>) -> Result<Self, E> {
        std::hint::black_box(&INSTALL_AT_LOAD);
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

/// Keeps `errno`, which says why a fork has failed.
fn keeping_errno(action: impl FnOnce()) {
    // SAFETY: `errno` is this thread's.
    unsafe {
        let errno = *libc::__errno_location();
        action();
        *libc::__errno_location() = errno;
    }
}

extern "C" fn before_fork() {
    // From a signal handler that has interrupted a change, so the list may be locked.
    if IS_INSIDE.replace(true) {
        return;
    }
    wait_patiently(|| !IS_FORKING.swap(true, SeqCst));
    wait_patiently(|| CHANGES.load(SeqCst) == 0);
    let open = IS_USED.load(Relaxed).then(|| &*OPEN);
    let holds_address = open.is_some_and(|open| open.lock().values().any(|&holds| holds));
    let handshake = holds_address.then(io::pipe).and_then(Result::ok);
    FORK.set(Some(ManuallyDrop::new(Fork { open, handshake })));
}

extern "C" fn in_parent() {
    let Some(fork) = FORK.take().map(ManuallyDrop::into_inner) else { return };
    keeping_errno(|| {
        // Listed, or the next fork's child would keep it.
        let reader = fork.handshake.map(|(reader, _writer)| OwnedFd::from(reader).into());
        let reader = reader.map(CloseOnFork::list);
        IS_FORKING.store(false, SeqCst);
        IS_INSIDE.set(false);
        reader.map(|reader| hangs_up_within(reader.as_raw_fd(), PATIENCE));
    });
}

extern "C" fn in_child() {
    let fork = FORK.take().map(ManuallyDrop::into_inner);
    // The other threads are gone, but this one may still be in a change.
    CHANGES.store(fork.is_none().into(), Relaxed);
    IS_FORKING.store(false, Relaxed);
    let Some(fork) = fork else { return };
    IS_INSIDE.set(false);
    let open = fork.open.and_then(|open| open.lock_briefly());
    for &descriptor in open.iter().flat_map(|open| open.keys()) {
        // SAFETY: its owner is inherited, and so neither uses nor closes it.
        unsafe { libc::close(descriptor) };
    }
}
