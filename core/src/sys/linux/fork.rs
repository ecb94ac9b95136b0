//! The library's one set of fork handlers.
//!
//! They are registered at load, since glibc leaves out any that come once a fork has begun. It also
//! makes the handlers of a host that links us run outside ours, so that they may use the library.
//!
//! | When | Steps, in order |
//! |---|---|
//! | Before | Close the [gate](crate::sys::fork_gate) of lookups, then that of changes to descriptors. If a socket holds an address, open the handshake pipe |
//! | In the parent | Open the first gate, wait up to a second for the child to close the pipe, and open the second gate |
//! | In the child | Open both gates, close [our descriptors](super::close_on_fork) and then the pipe, replace the lock of [`nonblocking`], restore the signals' actions, begin a new [`generation`], and call the hook |
//!
//! A fork holds no lock (it only reads the list of descriptors under one), so the child may find
//! any of them held, and the data behind it half changed. It therefore never touches the parent's
//! state: the hook has it build its own, and the generation in each handle's tag makes the parent's
//! handles invalid.
//!
//! A thread that forks inside a fork or a change, as from a signal handler, skips the first two
//! rows. Its child does the third in full.

use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::{io, ptr};

use super::lookup::LOOKUPS;
use super::poller::hangs_up_within;
use super::process::at_load;
use super::signals::Signal;
use super::{close_on_fork, nonblocking, preserving_errno, termination};
use crate::sys::fork_gate::{CHANGES, FORK_STATE, ForkState, MAX_WAIT};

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
    FORK_STATE.with(|ForkState { depth, handshake }| {
        if depth.replace(depth.get() + 1) > 0 {
            return;
        }
        // First, so that the loops go on while it waits for a slow name server.
        LOOKUPS.close();
        CHANGES.close();
        let pipe = close_on_fork::holds_address().then(io::pipe).and_then(Result::ok);
        handshake.set(pipe.map(ManuallyDrop::new));
    });
}

extern "C" fn in_parent() {
    FORK_STATE.with(|ForkState { depth, handshake }| {
        if depth.get() > 1 {
            return depth.set(depth.get() - 1);
        }
        // It says why a fork has failed.
        preserving_errno(|| {
            LOOKUPS.open();
            // Before the gate opens, or another thread could close a socket that the child has.
            if let Some((reader, writer)) = handshake.take().map(ManuallyDrop::into_inner) {
                drop(writer);
                hangs_up_within(reader.as_raw_fd(), MAX_WAIT);
            }
            CHANGES.open();
        });
        depth.set(0);
    });
}

extern "C" fn in_child() {
    LOOKUPS.open_in_child();
    CHANGES.open_in_child();
    close_on_fork::in_child();
    FORK_STATE.with(|ForkState { depth, handshake }| {
        drop(handshake.take().map(ManuallyDrop::into_inner));
        // The child of a signal handler may never return to what it has interrupted.
        depth.set(0);
    });
    nonblocking::in_child();
    // The child has none of the watchers, and must not be deaf to SIGTERM. In this order, since the
    // first may put back the handler for the parent's shutdown.
    // SAFETY: this is the only thread.
    unsafe { Signal::restore_all() };
    termination::in_child();
    GENERATION.fetch_add(1 << 8, Relaxed);
    // SAFETY: it is null, or came from a static reference.
    unsafe { CHILD_HOOK.load(Acquire).as_ref() }.inspect(|hook| hook());
}
