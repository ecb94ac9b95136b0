//! Finds the sanitizer or valgrind that the host runs under, if any.

use std::ffi::c_void;

/// What ThreadSanitizer takes for a thread.
type Fiber = *mut c_void;

/// The entry points of ThreadSanitizer.
#[repr(C)]
pub struct ThreadSanitizer {
    pub acquire: extern "C" fn(key: *const c_void),
    pub release: extern "C" fn(key: *const c_void),
    pub begin_ignoring: extern "C" fn(),
    pub end_ignoring: extern "C" fn(),
    pub current_fiber: extern "C" fn() -> Fiber,
    pub create_fiber: extern "C" fn(flags: u32) -> Fiber,
    pub switch_to_fiber: extern "C" fn(fiber: Fiber, flags: u32),
    pub destroy_fiber: extern "C" fn(fiber: Fiber),
}

/// Each is zero unless the process has it.
#[repr(C)]
struct Symbols {
    any_sanitizer: usize,
    thread_sanitizer: [usize; 8],
}

// Weak references, which stable Rust has no other way to make. The loader resolves them before any
// constructor runs, and the linker exports them even from a sanitizer that is linked statically.
std::arch::global_asm!(
    ".pushsection .data.rel.ro.actorrt_checkers, \"aw\"",
    ".balign 8",
    ".globl actorrt_checkers",
    ".hidden actorrt_checkers",
    "actorrt_checkers:",
    ".irp name, __sanitizer_set_report_path, __tsan_acquire, __tsan_release, \
        __tsan_ignore_thread_begin, __tsan_ignore_thread_end, __tsan_get_current_fiber, \
        __tsan_create_fiber, __tsan_switch_to_fiber, __tsan_destroy_fiber",
    ".weak \\name",
    ".dc.a \\name",
    ".endr",
    ".popsection",
);

// SAFETY: it is defined above with this layout, and never changes.
unsafe extern "C" {
    #[link_name = "actorrt_checkers"]
    safe static SYMBOLS: Symbols;
}

#[inline(always)]
pub fn thread_sanitizer() -> Option<&'static ThreadSanitizer> {
    let entries = &SYMBOLS.thread_sanitizer;
    // SAFETY: a runtime that has the last of these functions has them all.
    (entries[7] != 0).then(|| unsafe { &*entries.as_ptr().cast() })
}

pub(super) fn has_sanitizer() -> bool {
    SYMBOLS.any_sanitizer != 0
}

/// Whether a sanitizer or valgrind watches `malloc` in this process.
pub fn has_memory_checker() -> bool {
    has_sanitizer() || std::env::var("LD_PRELOAD").is_ok_and(|list| list.contains("vgpreload"))
}
