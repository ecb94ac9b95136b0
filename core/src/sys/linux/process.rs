//! The process: its load, its exit, its privileges and its standard error.

use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

use super::signal_mask::without_sigpipe;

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

/// Writes without a lock, which a fork could leave held, and without raising SIGPIPE.
pub fn write_stderr(text: &str) {
    // SAFETY: the kernel validates the descriptor, and the borrow never closes it.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    // There is nowhere to report that this failed.
    _ = without_sigpipe(|| stderr.write_all(text.as_bytes()));
}
