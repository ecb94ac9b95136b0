//! The operating system, behind one interface. Nothing outside this directory names a system.
//!
//! Each system has one back end, which provides what is re-exported from `os` below. The modules
//! beside this file are portable, and the back ends share them.

mod cpu;
mod fork_gate;
mod per_process;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
use linux as os;

#[cfg(not(target_os = "linux"))]
compile_error!("actorrt has no back end for this operating system: see core/src/sys/mod.rs");

// Portable.
pub use cpu::prefetch_for_write;
pub use fork_gate::between_forks;
pub use per_process::PerProcess;

// Time and memory.
pub use os::clock::{monotonic_nanoseconds, monotonic_time};
pub use os::memory::{HUGE_PAGE, discard, forgo_huge_pages, map, page_size, unmap};
pub use os::timer_slack::without_timer_slack;

// The process: its load, forks and exit, and the sanitizer that it may run under.
pub use os::fork::{generation, set_child_hook};
pub(crate) use os::process::at_load;
pub use os::process::{at_exit, exit_at_once, is_privileged_program, write_stderr};
pub use os::sanitizer::{ThreadSanitizer, has_memory_checker, thread_sanitizer};

// Threads: starting them, what they inherit, and whether one is blocked.
pub use os::probe::ThreadProbe;
pub use os::scheduling::{CpuSet, Priority, ThreadId, available_cpus, niceness};
pub use os::thread::{Thread, ThreadExit, ThreadName, is_main_thread};
pub use os::tls::{HotThreadLocal, find_thread_local};

// Signals: masks, the signals that a loop watches, and those that end the process.
pub use os::main_thread::main_thread_mask;
pub use os::signal_mask::{SignalMask, with_signals_blocked, without_sigpipe};
pub use os::signals::{SIGNALS, Signal};
pub use os::termination;

// Readiness: one wait for descriptors, a deadline and other threads.
pub use os::RawFd;
pub use os::poller::{DeadlineTimer, PollEvents, Poller, Readiness, Trigger, Waker};

// Sockets and pipes, and the errors that the standard library has no kind for.
pub use os::channel::{
    Channel, ChannelKind, accept, connection_refused, is_in_progress, is_mistake, is_shortage,
    open_socket, open_socket_to_bind, receive, unix_address,
};
pub use os::close_on_fork::CloseOnFork;
pub use os::lookup::look_up;

// Files, and changes to them.
pub use os::file::{FileId, file_id, is_deleted, is_stale_socket, open_without_blocking, read_at};
pub use os::fs_watcher::{FsEvent, FsEventKind, FsWatcher, WatchId, WatchScope};
