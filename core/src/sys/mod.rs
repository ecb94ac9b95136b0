//! Everything that is particular to Linux.

mod channel;
mod checkers;
mod close_on_fork;
mod fork;
mod fork_gate;
mod lookup;
mod main_thread;
mod nonblocking;
mod notifier;
mod per_process;
mod poller;
mod probe;
mod scheduling;
mod signal_mask;
mod signals;
pub mod termination;
mod thread;

use std::borrow::Cow;
use std::ffi::{CStr, c_int, c_void};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub use channel::{
    Channel, Medium, accept, connection_refused, is_in_progress, is_mistake, is_shortage,
    open_socket, open_socket_to_bind, receive,
};
pub use checkers::{ThreadSanitizer, has_memory_checker, thread_sanitizer};
pub use close_on_fork::CloseOnFork;
pub use fork::{generation, set_child_hook};
pub use fork_gate::between_forks;
pub use lookup::look_up;
pub use main_thread::main_thread_mask;
pub use notifier::{Notice, NoticeKind, Notifier, Scope, WatchId, open_without_blocking};
pub use per_process::PerProcess;
pub use poller::{AlarmClock, Poller, Readiness, Reports, Trigger, Waker};
pub use probe::ThreadProbe;
pub use scheduling::{Affinity, Priority, ThreadId, available_cpus};
pub use signal_mask::{SignalMask, with_signals_blocked, without_sigpipe};
pub use signals::{SIGNALS, Signal};
pub use thread::Thread;

/// The size of the pages that `map` asks for when it is told to.
pub const HUGE_PAGE: usize = 2 << 20;

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub fn monotonic_time() -> Duration {
    read_clock(libc::CLOCK_MONOTONIC).unwrap_or_default()
}

fn read_clock(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = MaybeUninit::uninit();
    // SAFETY: the kernel validates the clock, and fills in `time` when it returns 0.
    let time = unsafe {
        (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
    };
    Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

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

/// Starts to fetch a cache line that this core is about to write.
#[inline(always)]
pub fn prefetch_for_write<T>(address: *const T) {
    // SAFETY: a prefetch never faults, and changes nothing that a program can see.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Has the thread that loads the library call `$function`, before any constructor of a program that
/// links it. This defines `$keep`, which something must call, or a static link would leave that out.
macro_rules! at_load {
    ($function:expr, $keep:ident) => {
        fn $keep() {
            #[used]
            #[unsafe(link_section = ".init_array.00099")]
            static AT_LOAD: extern "C" fn() = $function;
            std::hint::black_box(&AT_LOAD);
        }
    };
}
pub(crate) use at_load;

fn thread_id() -> libc::pid_t {
    // SAFETY: no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

/// Whether this is the process's first thread. In the child of a fork, the one that forked is.
pub fn is_main_thread() -> bool {
    thread_id() as u32 == std::process::id()
}

/// Whether the program is setuid or setgid, or has file capabilities, and so has privileges that
/// whoever set its environment may lack.
pub fn is_privileged_program() -> bool {
    // SAFETY: no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Ends the process with no destructor and no `atexit` function.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: no preconditions.
    unsafe { libc::_exit(status) }
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler outlives its registration.
    unsafe { libc::atexit(handler) };
}

/// A function to run when a thread ends, later than the host's thread-local destructors, which
/// may still call us.
pub struct ThreadExit {
    /// The pthread key plus one, or zero before first use.
    key: AtomicU32,
    handler: unsafe extern "C" fn(*mut c_void),
}

impl ThreadExit {
    pub const fn new(handler: extern "C" fn(*mut c_void)) -> Self {
        let key = AtomicU32::new(0);
        Self { key, handler }
    }

    /// Arms the handler for this thread. False if the process has run out of pthread keys.
    pub fn arm(&self) -> bool {
        // SAFETY: the key is valid once published, and its value is never dereferenced.
        unsafe {
            if self.key.load(Ordering::Acquire) == 0 {
                let mut key = 0;
                if libc::pthread_key_create(&mut key, Some(self.handler)) != 0 {
                    return false;
                }
                let (success, failure) = (Ordering::Release, Ordering::Relaxed);
                if (self.key.compare_exchange(0, key + 1, success, failure)).is_err() {
                    libc::pthread_key_delete(key);
                }
            }
            libc::pthread_setspecific(self.key.load(Ordering::Acquire) - 1, ptr::dangling()) == 0
        }
    }
}

/// Writes without a lock, which a fork could leave held, and without raising SIGPIPE.
pub fn write_stderr(text: &str) {
    struct Stderr;
    impl Write for Stderr {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            // SAFETY: the pointer and the length come from one slice.
            let written =
                unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
            usize::try_from(written).map_err(|_| io::Error::last_os_error())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    // There is nowhere to report that this failed.
    _ = without_sigpipe(|| Stderr.write_all(text.as_bytes()));
}

/// How the system knows a thread.
#[derive(Clone, Copy)]
pub struct ThreadName {
    pub id: libc::pid_t,
    name: [u8; 16],
}

impl ThreadName {
    pub fn current() -> Self {
        let mut name = [0; 16];
        // SAFETY: it writes at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        Self { id: thread_id(), name }
    }

    pub fn name(&self) -> Cow<'_, str> {
        CStr::from_bytes_until_nul(&self.name).unwrap_or_default().to_string_lossy()
    }
}
