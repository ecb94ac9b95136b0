//! The system's resolver.
//!
//! glibc's has locks that it does not reset in the child of a fork. A child that inherits one hangs
//! in its first lookup, so ours happen between forks.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use super::channel::is_shortage;
use crate::sys::fork_gate::ForkGate;

/// Closed for longer than a fork waits for a slow lookup, or the next would begin just as it forks.
pub(super) static LOOKUPS: ForkGate = ForkGate::new(Duration::from_secs(5));

/// It blocks.
pub fn look_up(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    LOOKUPS.between_forks(|| {
        // glibc says that the name is unknown if it lacks a descriptor to read its own files.
        // SAFETY: `errno` is this thread's.
        unsafe { *libc::__errno_location() = 0 };
        let found = (host, port).to_socket_addrs();
        let shortage = Some(io::Error::last_os_error()).filter(is_shortage);
        #[cfg(target_env = "gnu")]
        glibc::close_resolver();
        found.map(Iterator::collect).map_err(|cause| shortage.unwrap_or(cause))
    })
}

#[cfg(target_env = "gnu")]
pub(super) mod glibc {
    use std::ffi::{c_int, c_ulong};

    /// How `struct __res_state` of `<resolv.h>` begins.
    #[repr(C)]
    struct ResolverState {
        _retry_settings: [c_int; 2],
        options: c_ulong,
        /// Zero until the thread's first lookup.
        server_count: c_int,
    }

    unsafe extern "C" {
        safe fn __res_state() -> *mut ResolverState;
        fn __res_nclose(state: *mut ResolverState);
    }

    /// Leaves the thread as if it had looked nothing up. Otherwise glibc takes the resolver's lock as
    /// the thread ends.
    pub fn close_resolver() {
        let state = __res_state();
        // SAFETY: the state is this thread's, and is open if it has a server.
        unsafe {
            if (*state).server_count != 0 {
                __res_nclose(state);
            }
        }
        forget_resolver();
    }

    /// For a new thread. glibc gives it the state of the last one on its stack, and would close that
    /// as the thread ends. In the child of a fork, its descriptors' numbers may have other uses.
    pub fn forget_resolver() {
        let state = __res_state();
        // SAFETY: the state is this thread's.
        unsafe { ((*state).options, (*state).server_count) = (0, 0) };
    }

    #[cfg(test)]
    mod tests {
        use std::net::ToSocketAddrs;
        use std::sync::mpsc;

        use crate::sys::{Thread, look_up};

        fn is_open() -> bool {
            // SAFETY: the state is this thread's.
            unsafe { (*super::__res_state()).server_count != 0 }
        }

        #[test]
        fn a_lookup_leaves_nothing_for_the_threads_end() {
            let expected: Vec<_> = ("localhost", 80).to_socket_addrs().unwrap().collect();
            for _ in 0..2 {
                assert_eq!(look_up("localhost", 80).unwrap(), expected);
                assert!(!is_open());
            }
        }

        #[test]
        fn a_thread_takes_nothing_over_from_the_last_on_its_stack() {
            // No other test's threads have it, so these share one stack.
            const STACK_SIZE: usize = 300 << 10;
            let (sender, were_open) = mpsc::channel();
            for sender in [sender.clone(), sender] {
                let body = move || {
                    sender.send(is_open()).unwrap();
                    _ = ("localhost", 80).to_socket_addrs();
                };
                Thread::spawn("test".into(), STACK_SIZE, body).unwrap().join();
            }
            assert_eq!(Vec::from_iter(were_open), [false, false]);
        }
    }
}
