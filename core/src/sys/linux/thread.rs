//! Threads, straight from pthreads.
//!
//! One of `std::thread`'s takes a global lock as it ends. If the process forks just then, none can
//! ever end in the child.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::{ptr, slice};

use super::process::at_load;

/// The size of the program's thread-locals, which glibc takes out of each thread's stack.
static LOCALS_SIZE: AtomicUsize = AtomicUsize::new(0);

// Later, the child of a fork may have inherited the loader's lock.
at_load!(measure_locals, keep_measurement);

extern "C" fn measure_locals() {
    extern "C" fn add(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader describes one of its objects, which has that many segments.
        let segments =
            unsafe { slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()) };
        let locals = segments.iter().filter(|it| it.p_type == libc::PT_TLS);
        // glibc rounds the block's size, its place and the stack's size to their alignment.
        let size = locals.map(|it| (it.p_memsz + 4 * it.p_align) as usize).sum();
        LOCALS_SIZE.fetch_add(size, Ordering::Relaxed);
        0
    }
    // SAFETY: `add` does not use the argument.
    unsafe { libc::dl_iterate_phdr(Some(add), ptr::null_mut()) };
}

/// Dropping this detaches the thread.
pub struct Thread {
    id: libc::pthread_t,
    is_joined: bool,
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
    #[cfg(target_env = "gnu")]
    super::lookup::glibc::forget_resolver();
    // A panic has been reported where it happened.
    _ = panic::catch_unwind(AssertUnwindSafe(body));
    is_finished.store(true, Ordering::Release);
    ptr::null_mut()
}

fn check(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}

/// # Safety
/// `start` is a box, which is the new thread's if there is one.
unsafe fn create(stack_size: usize, start: *mut Start) -> io::Result<libc::pthread_t> {
    let (mut id, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are initialized first, and the id by a creation that succeeds.
    unsafe {
        check(libc::pthread_attr_init(attributes))?;
        scopeguard::defer!(_ = libc::pthread_attr_destroy(attributes));
        check(libc::pthread_attr_setstacksize(attributes, stack_size))?;
        check(libc::pthread_create(id.as_mut_ptr(), attributes, run, start.cast()))?;
        Ok(id.assume_init())
    }
}

impl Thread {
    pub fn spawn(
        name: String,
        stack_size: usize,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<Self> {
        let (name, body, is_finished) = (CString::new(name)?, Box::new(body), Arc::default());
        let start = Start { name, body, is_finished: Arc::clone(&is_finished) };
        let start = Box::into_raw(Box::new(start));
        keep_measurement();
        // SAFETY: the box is the new thread's if there is one, and otherwise ours again.
        let id = unsafe {
            create(stack_size + LOCALS_SIZE.load(Ordering::Relaxed), start)
                .inspect_err(|_| drop(Box::from_raw(start)))?
        };
        Ok(Self { id, is_joined: false, is_finished })
    }

    pub(super) fn id(&self) -> libc::pthread_t {
        self.id
    }

    /// Whether its body has returned. Its thread-local destructors may still be running.
    pub fn is_finished(&self) -> bool {
        self.is_finished.load(Ordering::Acquire)
    }

    pub fn join(mut self) {
        // SAFETY: it has been neither joined nor detached.
        self.is_joined = unsafe { libc::pthread_join(self.id, ptr::null_mut()) } == 0;
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if !self.is_joined {
            // SAFETY: as in `join`.
            unsafe { libc::pthread_detach(self.id) };
        }
    }
}

pub(super) fn thread_id() -> libc::pid_t {
    // SAFETY: no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

/// Whether this is the process's first thread. In the child of a fork, the one that forked is.
pub fn is_main_thread() -> bool {
    thread_id() as u32 == std::process::id()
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
        Self { key: AtomicU32::new(0), handler }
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
