//! Threads, straight from pthreads.
//!
//! One of `std::thread`'s takes a global lock as it ends. If the process forks just then, none can
//! ever end in the child.

use std::ffi::{CString, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Dropping this detaches the thread.
pub struct Thread {
    /// `None` once it is joined.
    id: Option<libc::pthread_t>,
    is_finished: Arc<AtomicBool>,
}

struct Start {
    name: CString,
    body: Box<dyn FnOnce() + Send>,
    is_finished: Arc<AtomicBool>,
}

extern "C" fn run(start: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` has given the box to this thread.
    let Start { name, body, is_finished } = *unsafe { Box::from_raw(start.cast::<Start>()) };
    // SAFETY: the name is terminated, and the kernel cuts a long one short.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    // A panic has been reported where it happened.
    _ = panic::catch_unwind(AssertUnwindSafe(body));
    is_finished.store(true, Ordering::Release);
    ptr::null_mut()
}

fn check(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}

impl Thread {
    pub fn spawn(
        name: String,
        stack_size: usize,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        let (name, body, is_finished) = (CString::new(name)?, Box::new(body), Arc::default());
        let start = Start { name, body, is_finished: Arc::clone(&is_finished) };
        let (mut id, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let attributes = attributes.as_mut_ptr();
        // SAFETY: the attributes are initialized first, and the id by a creation that succeeds. The
        // box is the new thread's if there is one, and otherwise ours again.
        unsafe {
            check(libc::pthread_attr_init(attributes))?;
            let start = Box::into_raw(Box::new(start));
            let created =
                check(libc::pthread_attr_setstacksize(attributes, stack_size)).and_then(|()| {
                    check(libc::pthread_create(id.as_mut_ptr(), attributes, run, start.cast()))
                });
            libc::pthread_attr_destroy(attributes);
            created.inspect_err(|_| drop(Box::from_raw(start)))?;
            Ok(Self { id: Some(id.assume_init()), is_finished })
        }
    }

    pub(super) fn id(&self) -> libc::pthread_t {
        self.id.expect("a join consumes it")
    }

    /// Whether its body has returned. Its thread-local destructors may still be running.
    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Ordering::Acquire)
    }

    pub fn join(mut self) {
        // SAFETY: it has been neither joined nor detached.
        self.id.take().map(|id| unsafe { libc::pthread_join(id, ptr::null_mut()) });
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: as in `join`.
        self.id.map(|id| unsafe { libc::pthread_detach(id) });
    }
}
