//! Calling the C ABI: its statuses, its outputs and its handles.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr;

use crate::sys;

/// A status other than OK, and its cause.
pub struct Failure {
    pub status: sys::actorrt_status,
    pub message: String,
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[inline]
pub fn check(status: sys::actorrt_status) -> Result {
    #[cold]
    fn failure(status: sys::actorrt_status) -> Failure {
        // SAFETY: it is never NULL.
        Failure { status, message: unsafe { text(sys::actorrt_last_error()) } }
    }
    if status == sys::ACTORRT_OK { Ok(()) } else { Err(failure(status)) }
}

/// # Safety
/// `text` is a C string.
pub unsafe fn text(text: *const c_char) -> String {
    // SAFETY: promised by the caller.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Calls a function that returns a status. As an `unsafe` block would, each use vouches that the
/// header's conventions are kept: live handles, and callbacks that match their data.
macro_rules! run {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: see above.
        $crate::native::check(unsafe { $crate::sys::$function($($argument),*) })
    };
}

/// Like `run!`, and gives the output that comes after the arguments.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut output = Default::default();
        $crate::native::run!($function($($argument,)* &mut output)).map(|()| output)
    }};
}

/// Like `get!`, for an output that is a new reference.
macro_rules! make {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut handle = $crate::native::Handle::default();
        $crate::native::run!($function($($argument,)* handle.out())).map(|()| handle)
    }};
}

/// An options struct with its defaults, from its init function.
macro_rules! options {
    ($init:ident) => {{
        // SAFETY: all zeros is valid for each of those structs.
        let mut options = unsafe { std::mem::zeroed() };
        let size = size_of_val(&options);
        $crate::native::run!($init(&mut options, size)).map(|()| options)
    }};
}

pub(crate) use {get, make, options, run};

/// An owned reference, or NULL.
#[repr(transparent)]
pub struct Handle<T = c_void>(*mut T);

// SAFETY: any handle may be used from any thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    /// # Safety
    /// `handle` is NULL or alive.
    pub unsafe fn share(handle: *mut T) -> Self {
        // SAFETY: promised by the caller.
        Self(unsafe { sys::actorrt_retain(handle.cast()) }.cast())
    }

    pub fn get(&self) -> *mut T {
        self.0
    }

    /// Whether this is the only reference. It runs no Python, so a collector's visit may ask.
    pub fn is_unique(&self) -> bool {
        let mut is_unique = false;
        // SAFETY: we hold it.
        unsafe { sys::actorrt_handle_is_unique(self.0.cast(), &mut is_unique) };
        is_unique
    }

    /// Where a call writes a new reference.
    pub fn out(&mut self) -> *mut *mut T {
        &raw mut self.0
    }

    /// The library checks a handle's kind on each use.
    pub fn cast<U>(self) -> Handle<U> {
        Handle(self.into_raw().cast())
    }

    pub fn into_raw(self) -> *mut T {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self(ptr::null_mut())
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        // SAFETY: our reference keeps it alive.
        unsafe { Self::share(self.0) }
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { sys::actorrt_release(self.0.cast()) }
    }
}

/// A drop function for data that comes from `Box::into_raw`.
///
/// # Safety
/// It does, and is dropped once.
pub unsafe extern "C" fn drop_box<T>(data: *mut c_void) {
    // SAFETY: promised by the caller.
    drop(unsafe { Box::from_raw(data.cast::<T>()) });
}

/// # Safety
/// `items` has `count` items that outlive `'a`. It may be NULL if there are none.
pub unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    // SAFETY: promised by the caller.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

pub fn c_path(path: PathBuf) -> Result<CString> {
    let message = "the path contains a NUL".into();
    CString::new(path.into_os_string().into_vec())
        .or(Err(Failure { status: sys::ACTORRT_INVALID_ARGUMENT, message }))
}

/// Has `invoke`, which calls a callback with its data before it returns, call `action`.
pub fn call_through<T, F: FnOnce() -> T>(
    invoke: impl FnOnce(sys::actorrt_callback, *mut c_void) -> Result,
    action: F,
) -> Result<T> {
    unsafe extern "C" fn call<T, F: FnOnce() -> T>(data: *mut c_void) {
        // SAFETY: it is the pair below.
        let (action, result) = unsafe { &mut *data.cast::<(Option<F>, Option<T>)>() };
        *result = action.take().map(|action| action());
    }
    let mut data = (Some(action), None);
    invoke(Some(call::<T, F>), (&raw mut data).cast())?;
    Ok(data.1.expect("it ran"))
}
