//! The library's one set of fork handlers.
//!
//! They are registered at load, since glibc leaves out any that come once a fork has begun. It also
//! makes the handlers of a host that links us run outside ours, so that they may use the library.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::fork_gate::{CHANGES, DEPTH};
use super::lookup::LOOKUPS;
use super::{at_load, close_on_fork};

/// Oldest first, with room for every static of that type.
static HOOKS: [AtomicPtr<ForkHook>; 16] = [const { AtomicPtr::new(ptr::null_mut()) }; 16];

/// A function to run in the child of a fork, on its only thread, to forget what the parent was doing.
pub struct ForkHook(fn());

impl ForkHook {
    pub const fn new(handler: fn()) -> Self {
        Self(handler)
    }

    /// It may be called again, and counts for a fork that is under way.
    pub fn install(&'static self) {
        // This keeps it in a program that links the static library.
        std::hint::black_box(&REGISTER_AT_LOAD);
        let me = ptr::from_ref(self).cast_mut();
        let is_mine = |slot: &AtomicPtr<Self>| {
            if slot.load(Acquire).is_null() {
                _ = slot.compare_exchange(ptr::null_mut(), me, AcqRel, Acquire);
            }
            slot.load(Acquire) == me
        };
        assert!(HOOKS.iter().any(is_mine), "there is no room for another fork hook");
    }
}

at_load!(REGISTER_AT_LOAD, register);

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
    // SAFETY: a slot is null, or has a static's address.
    let hooks = HOOKS.iter().map_while(|slot| unsafe { slot.load(Acquire).as_ref() });
    hooks.for_each(|hook| (hook.0)());
}
