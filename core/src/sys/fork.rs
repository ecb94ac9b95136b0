//! The library's one set of fork handlers.
//!
//! They are registered at load, since glibc leaves out any that come once a fork has begun. It also
//! makes the handlers of a host that links us run outside ours, so that they may use the library.
//!
//! | When | Steps, in order |
//! |---|---|
//! | Before | Close the [gate](super::fork_gate) of lookups, and then that of changes to descriptors |
//! | In the parent | Open the first gate, wait for the child to close its sockets, and open the second |
//! | In the child | Open both, close [our descriptors](super::close_on_fork), give the signals back, begin a new [`generation`], and call the hook |
//!
//! A fork takes none of the runtime's locks, so the child may find any of them held, and the data
//! behind it half changed. It therefore never touches the parent's state: the hook has it build its
//! own, and the generation in each handle's tag makes the parent's handles invalid.
//!
//! A thread that forks inside a fork or a change, as from a signal handler, passes both gates.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use super::fork_gate::{CHANGES, DEPTH};
use super::lookup::LOOKUPS;
use super::{Signal, at_load, close_on_fork, nonblocking, termination};

static GENERATION: AtomicU32 = AtomicU32::new(0xAC << 24);
static CHILD_HOOK: AtomicPtr<fn()> = AtomicPtr::new(ptr::null_mut());

/// Differs between this process and each one that it descends from by `fork`. Its low byte is
/// zero and its high byte is a marker, so that a `Tag` is this plus a kind.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Has the child of each fork call `hook`, on its only thread. It counts for a fork that is under way.
pub fn set_child_hook(hook: &'static fn()) {
    keep_fork_handlers();
    CHILD_HOOK.store(ptr::from_ref(hook).cast_mut(), Release);
}

at_load!(register, keep_fork_handlers);

extern "C" fn register() {
    // SAFETY: the library is never unloaded, so the handlers outlive their registration.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
}

extern "C" fn before_fork() {
    if DEPTH.replace(DEPTH.get() + 1) > 0 {
        return;
    }
    // First, so that the loops go on while it waits for a slow name server.
    LOOKUPS.close();
    CHANGES.close();
    close_on_fork::before_fork();
}

extern "C" fn in_parent() {
    if DEPTH.get() > 1 {
        return DEPTH.set(DEPTH.get() - 1);
    }
    // SAFETY: `errno` is this thread's. It says why a fork has failed.
    let errno = unsafe { *libc::__errno_location() };
    LOOKUPS.open();
    close_on_fork::wait_for_child();
    CHANGES.open();
    DEPTH.set(0);
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

extern "C" fn in_child() {
    LOOKUPS.open_in_child();
    CHANGES.open_in_child();
    close_on_fork::in_child();
    // The child of a signal handler may never return to what it has interrupted.
    DEPTH.set(0);
    nonblocking::in_child();
    // The child has none of the watchers, and must not be deaf to SIGTERM. In this order, since the
    // first may put back the handler for the parent's shutdown.
    Signal::restore_all();
    termination::in_child();
    GENERATION.fetch_add(1 << 8, Relaxed);
    // SAFETY: it is null, or came from a static reference.
    unsafe { CHILD_HOOK.load(Acquire).as_ref() }.inspect(|hook| hook());
}
