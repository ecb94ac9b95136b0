//! Catching the signals that the host asks for.

use std::ffi::c_int;
use std::io;
use std::mem;
use std::os::fd::RawFd;
use std::ptr;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU64, Ordering::SeqCst};

use super::signal_mask::FAULTS;
use super::{checked, preserving_errno};

/// One more than the highest signal.
pub const SIGNALS: usize = 65;

static ARRIVALS: [AtomicU64; SIGNALS] = [const { AtomicU64::new(0) }; SIGNALS];
/// What `catch` replaced. Atomic, since the child of a fork can take no lock.
static REPLACED: [AtomicPtr<libc::sigaction>; SIGNALS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; SIGNALS];
static WAKER: AtomicI32 = AtomicI32::new(-1);
/// The process that catches them. A signal can reach the child of a fork before its fork hooks have run.
static OWNER: AtomicI32 = AtomicI32::new(0);

/// A signal that a program can go on after.
#[derive(Clone, Copy)]
pub struct Signal(c_int);

impl Signal {
    pub fn new(number: c_int) -> Option<Self> {
        let exists =
            (1..32).contains(&number) || (libc::SIGRTMIN()..SIGNALS as c_int).contains(&number);
        let is_final = FAULTS.contains(&number) || [libc::SIGKILL, libc::SIGSTOP].contains(&number);
        (exists && !is_final).then_some(Self(number))
    }

    pub fn number(self) -> c_int {
        self.0
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// How often it has been caught.
    pub fn arrivals(self) -> u64 {
        ARRIVALS[self.index()].load(SeqCst)
    }

    /// Counts its arrivals, and wakes `waker` for each. If another action has displaced ours since the
    /// last call, that becomes the one to `restore`.
    ///
    /// # Safety
    /// `waker` is a `Waker`'s descriptor that is never closed, and no other `catch` or `restore` runs
    /// meanwhile.
    pub unsafe fn catch(self, waker: RawFd) -> io::Result<()> {
        WAKER.store(waker, SeqCst);
        OWNER.store(std::process::id() as i32, SeqCst);
        // Saved first, for a fork that comes in between.
        let mut replaced = action(self.0);
        if replaced.sa_sigaction == on_signal as *const () as usize {
            if !REPLACED[self.index()].load(SeqCst).is_null() {
                return Ok(());
            }
            // A library had saved ours, and has put it back since we stopped watching.
            replaced.sa_sigaction = libc::SIG_DFL;
        }
        self.remember(Some(Box::new(replaced)));
        // SAFETY: `on_signal` is safe in a signal handler.
        unsafe { set_handler(self.0, on_signal) }
    }

    /// Puts the host's action back, unless the host has set another since.
    ///
    /// # Safety
    /// No other `catch` or `restore` runs meanwhile: this frees the action that they read.
    pub unsafe fn restore(self) {
        self.put_back();
        self.remember(None);
    }

    fn remember(self, action: Option<Box<libc::sigaction>>) {
        let action = action.map_or(ptr::null_mut(), Box::into_raw);
        let replaced = REPLACED[self.index()].swap(action, SeqCst);
        if !replaced.is_null() {
            // SAFETY: it is a box from an earlier call.
            drop(unsafe { Box::from_raw(replaced) });
        }
    }

    /// The part of `restore` that is safe in a signal handler. False if the action was not ours.
    fn put_back(self) -> bool {
        let replaced = REPLACED[self.index()].load(SeqCst);
        !replaced.is_null() && action(self.0).sa_sigaction == on_signal as *const () as usize
// SAFETY: `replaced` is from `catch`.
&& unsafe { libc::sigaction(self.0, replaced, ptr::null_mut()) } == 0
    }

    /// # Safety
    /// As for `restore`.
    pub(super) unsafe fn restore_all() {
        // SAFETY: promised by the caller.
        (1..SIGNALS as c_int).for_each(|number| unsafe { Self(number).restore() });
    }
}

pub(super) fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: all zeros is a valid action, and this only reads the current one.
    unsafe {
        let mut current = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        current
    }
}

/// # Safety
/// `handler` is async-signal-safe.
pub(super) unsafe fn set_handler(signal: c_int, handler: extern "C" fn(c_int)) -> io::Result<()> {
    // SAFETY: all zeros is a valid action, and the caller vouches for the handler.
    unsafe {
        let mut ours: libc::sigaction = mem::zeroed();
        ours.sa_sigaction = handler as usize;
        ours.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
        checked(libc::sigaction(signal, &ours, ptr::null_mut())).map(drop)
    }
}

extern "C" fn on_signal(number: c_int) {
    // SAFETY: the write reads eight bytes that are there, and `catch` was promised its descriptor.
    preserving_errno(|| unsafe {
        if OWNER.load(SeqCst) == libc::getpid() {
            ARRIVALS[number as usize].fetch_add(1, SeqCst);
            libc::write(WAKER.load(SeqCst), ptr::from_ref(&1_u64).cast(), size_of::<u64>());
        } else if Signal(number).put_back() {
            libc::raise(number);
        }
    });
}
