//! Pages, straight from the kernel.

use std::ptr::{self, NonNull};

/// The size of the pages that `map` asks for when it is told to.
pub const HUGE_PAGE: usize = 2 << 20;

pub fn page_size() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Maps zeroed memory. A `HUGE_PAGE` of it takes one page fault instead of 512, where allowed.
pub fn map(size: usize) -> Option<NonNull<u8>> {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let slack = if size == HUGE_PAGE { HUGE_PAGE } else { 0 };
    // SAFETY: a fresh anonymous mapping aliases nothing, and we trim only within it.
    unsafe {
        let mapped = libc::mmap(ptr::null_mut(), size + slack, protection, flags, -1, 0);
        if mapped == libc::MAP_FAILED {
            return None;
        }
        let mapped = NonNull::new(mapped.cast::<u8>())?;
        if slack == 0 {
            return Some(mapped);
        }
        let lead = mapped.align_offset(HUGE_PAGE);
        let start = mapped.add(lead);
        unmap(mapped, lead);
        unmap(start.add(size), slack - lead);
        libc::madvise(start.as_ptr().cast(), size, libc::MADV_HUGEPAGE);
        Some(start)
    }
}

/// # Safety
/// The range comes from `map`, and nothing uses it any more.
pub unsafe fn unmap(start: NonNull<u8>, size: usize) {
    if size > 0 {
        // SAFETY: promised by the caller.
        unsafe { libc::munmap(start.as_ptr().cast(), size) };
    }
}

/// Keeps the kernel from filling discarded pages in again to make a huge one.
///
/// # Safety
/// The range comes from `map`.
pub unsafe fn forgo_huge_pages(start: NonNull<u8>, size: usize) {
    // SAFETY: this advice changes no contents.
    unsafe { libc::madvise(start.as_ptr().cast(), size, libc::MADV_NOHUGEPAGE) };
}

/// Gives pages back to the system. They stay mapped, and read as zeros.
///
/// # Safety
/// The range is whole pages from `map`, and nothing needs their contents.
pub unsafe fn discard(start: NonNull<u8>, size: usize) {
    // SAFETY: promised by the caller.
    unsafe { libc::madvise(start.as_ptr().cast(), size, libc::MADV_DONTNEED) };
}
