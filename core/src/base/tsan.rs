//! Keeps a host's ThreadSanitizer truthful, though this library is not instrumented.
//!
//! It sees none of our atomics, but does see our calls of `malloc` and `memcpy`. So it is told to
//! ignore a thread for as long as that is in the library, and is told each order that the host may
//! rely on: [`release`] and [`acquire`] with the same address.
//!
//! | Address | From | To |
//! |---|---|---|
//! | a task, or a job of our own | its making, and each run | its next run, and its drop |
//! | an actor's progress | the start, and each message | the next turn, a count of events, the end |
//! | a handle | each release | its destruction |
//! | a host's context | its arrival, and each use | its drop |
//! | a `Mutex` | each unlock | the next lock |
//!
//! What unrelated actors share, such as the scheduler's queues, announces nothing: that would hide
//! their races.

use std::ffi::c_void;

use crate::base::context::context;
use crate::sys::{self, ThreadSanitizer};

/// An instrumented build announces nothing, so that its real synchronisation is what gets checked.
#[inline(always)]
fn sanitizer() -> Option<&'static ThreadSanitizer> {
    sys::thread_sanitizer().filter(|_| !cfg!(instrumented))
}

#[inline(always)]
pub(crate) fn are_watched() -> bool {
    sanitizer().is_some()
}

// These cannot unwind, as `extern "C"` tells the compiler. It would otherwise leave their calls in the
// midst of the hot code, `#[cold]` or not.

#[cold]
#[inline(never)]
extern "C" fn announce_release(key: *const c_void) {
    sanitizer().inspect(|sanitizer| (sanitizer.release)(key));
}

#[cold]
#[inline(never)]
extern "C" fn announce_acquire(key: *const c_void) {
    sanitizer().inspect(|sanitizer| (sanitizer.acquire)(key));
}

/// What this thread has done so far comes before whatever follows a later [`acquire`] of `key`.
#[inline(always)]
pub(crate) fn release<T: ?Sized>(key: *const T) {
    if are_watched() {
        announce_release(key.cast());
    }
}

#[inline(always)]
pub(crate) fn acquire<T: ?Sized>(key: *const T) {
    if are_watched() {
        announce_acquire(key.cast());
    }
}

/// A key for a host's pointer, which need not be an address. Two may happen to share one.
#[inline]
pub(crate) fn key_for(pointer: *mut c_void) -> *const u8 {
    const BITS: u32 = 16;
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    // Never touched, so it takes no memory.
    static mut KEYS: [u8; 1 << BITS] = [0; 1 << BITS];
    let index = (pointer.addr() as u64).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - BITS);
    (&raw const KEYS).cast::<u8>().wrapping_add(index as usize)
}

/// All the host code that the library has run. Its end, and a count of handles, acquire this.
pub(crate) static EVERYTHING: u8 = 0;

/// Runs `action` as if on a thread of its own, so that a thread which serves unrelated actors in
/// turn does not order them.
#[inline(always)]
pub(crate) fn apart(action: impl FnOnce()) {
    const WITHOUT_ORDER: u32 = 1;
    let Some(sanitizer) = sanitizer() else { return action() };
    let (thread, fiber) = ((sanitizer.current_fiber)(), (sanitizer.create_fiber)(0));
    (sanitizer.switch_to_fiber)(fiber, WITHOUT_ORDER);
    (sanitizer.begin_ignoring)();
    action();
    (sanitizer.end_ignoring)();
    (sanitizer.switch_to_fiber)(thread, WITHOUT_ORDER);
    (sanitizer.destroy_fiber)(fiber);
}

/// Ignores even the host's code in `action`.
pub(crate) fn unchecked(action: impl FnOnce()) {
    let sanitizer = sys::thread_sanitizer();
    sanitizer.inspect(|it| (it.begin_ignoring)());
    action();
    sanitizer.inspect(|it| (it.end_ignoring)());
}

/// Returns whether it was ignored before.
#[cold]
#[inline(never)]
extern "C" fn set_ignored(is_ignored: bool) -> bool {
    let was_ignored = context().is_ignored_by_tsan.replace(is_ignored);
    match sanitizer().filter(|_| was_ignored != is_ignored) {
        Some(sanitizer) if is_ignored => {
            release(&EVERYTHING);
            (sanitizer.begin_ignoring)();
        }
        Some(sanitizer) => (sanitizer.end_ignoring)(),
        None => {}
    }
    was_ignored
}

#[inline(always)]
fn with_ignored<T>(is_ignored: bool, action: impl FnOnce() -> T) -> T {
    let restore = |was_ignored| _ = set_ignored(was_ignored);
    let _restore = are_watched().then(|| scopeguard::guard(set_ignored(is_ignored), restore));
    action()
}

/// Wraps each way from the host into the library.
#[inline(always)]
pub fn in_library<T>(action: impl FnOnce() -> T) -> T {
    with_ignored(true, action)
}

/// Wraps each call of the host's code.
#[inline(always)]
pub fn in_host<T>(action: impl FnOnce() -> T) -> T {
    with_ignored(false, action)
}

/// First on a thread of our own. It lasts through the destructors of our thread-locals.
pub(crate) fn enter_thread() {
    if are_watched() && context().clean_up_at_exit() {
        set_ignored(true);
    }
}

/// Last on any thread.
pub(crate) fn leave_thread() {
    if are_watched() {
        set_ignored(false);
    }
}
