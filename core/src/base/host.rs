//! State that belongs to the program around us.

use std::ffi::c_void;
use std::ptr;

use crate::base::error::ErrorHandle;
use crate::base::{Error, runtime, tsan};

/// A host function that takes one pointer.
pub type Callback = unsafe extern "C" fn(context: *mut c_void);

/// Returns true to end the wait that the calling thread is in.
pub type InterruptPoll = unsafe extern "C" fn(context: *mut c_void) -> bool;

/// A host's pointer together with its finalizer, which runs once, when this is dropped.
///
/// The finalizer may call back into the runtime, so never drop one of these under a lock.
pub struct UserData {
    pointer: *mut c_void,
    finalizer: Option<Callback>,
}

// SAFETY: promised by the caller of `UserData::new`.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

impl UserData {
    /// # Safety
    /// `finalizer(pointer)` must be safe to call once, and `pointer` safe to use, on any thread.
    pub unsafe fn new(pointer: *mut c_void, finalizer: Option<Callback>) -> Self {
        let context = Self { pointer, finalizer };
        context.note_use();
        context
    }

    /// Runs the host's function that takes this pointer.
    #[inline]
    pub fn lend<T>(&self, call: impl FnOnce(*mut c_void) -> T) -> T {
        let result = tsan::in_host(|| call(self.pointer));
        self.note_use();
        result
    }

    /// Like `lend`, for a call that the child of a fork cannot return from.
    #[inline]
    pub fn lend_to_call(&self, call: impl FnOnce(*mut c_void)) {
        runtime::confining_children(|| self.lend(call));
    }

    #[inline]
    fn note_use(&self) {
        if tsan::are_watched() && self.finalizer.is_some() {
            tsan::release(tsan::key_for(self.pointer));
        }
    }

    /// The host's pointer.
    pub fn pointer(&self) -> *mut c_void {
        self.pointer
    }
}

impl Default for UserData {
    fn default() -> Self {
        Self { pointer: ptr::null_mut(), finalizer: None }
    }
}

impl Drop for UserData {
    fn drop(&mut self) {
        if let Some(finalizer) = self.finalizer {
            tsan::acquire(tsan::key_for(self.pointer));
            // SAFETY: promised by the caller of `UserData::new`.
            tsan::in_host(|| unsafe { finalizer(self.pointer) });
        }
    }
}

/// An optional host function that is known to be safe to call with one particular context.
#[derive(Clone, Copy, Default)]
pub struct Hook(Option<Callback>);

impl Hook {
    /// # Safety
    /// `callback` must be safe to call, on any thread, with the context that is passed beside it.
    pub unsafe fn new(callback: Option<Callback>) -> Self {
        Self(callback)
    }

    pub(crate) fn is_set(self) -> bool {
        self.0.is_some()
    }

    /// For a caller that knows that no [sanitizer](tsan) watches, and looks out for the child of a
    /// fork itself.
    #[inline(always)]
    pub(crate) fn call_unwatched(self, context: &UserData) {
        // SAFETY: promised by the caller of `Hook::new`.
        self.0.inspect(|callback| unsafe { callback(context.pointer) });
    }

    #[inline]
    pub(crate) fn call(self, context: &UserData) {
        if let Some(callback) = self.0 {
            // SAFETY: promised by the caller of `Hook::new`.
            context.lend_to_call(|pointer| unsafe { callback(pointer) });
        }
    }
}

/// The functions that count the references to a context which has an owner of its own.
#[derive(Clone, Copy)]
pub struct RefCountHooks {
    retain: Callback,
    release: Callback,
}

impl RefCountHooks {
    /// # Safety
    /// As for [`Hook::new`], for both.
    pub unsafe fn new(retain: Callback, release: Callback) -> Self {
        Self { retain, release }
    }

    /// A new reference to `context`.
    pub(crate) fn retain(self, context: &UserData) -> UserData {
        // SAFETY: promised by the caller of `RefCountHooks::new`.
        unsafe {
            context.lend(|pointer| (self.retain)(pointer));
            self.adopt(context)
        }
    }

    /// # Safety
    /// The caller gives up a reference to `context`.
    pub(crate) unsafe fn adopt(self, context: &UserData) -> UserData {
        // SAFETY: promised by the callers of this and of `RefCountHooks::new`.
        unsafe { UserData::new(context.pointer, Some(self.release)) }
    }
}

/// A host function that is told of an error, and is safe to call with one particular context.
#[derive(Clone, Copy)]
pub struct FailureHook(NotifyFn<ErrorHandle>);

type NotifyFn<E> = unsafe extern "C" fn(context: *mut c_void, error: *mut E);

impl FailureHook {
    /// # Safety
    /// As for [`Hook::new`]. `E` is the host's name for the error, which is lent for the call.
    pub unsafe fn new<E>(callback: NotifyFn<E>) -> Self {
        // SAFETY: pointers to any sized types are passed alike.
        Self(unsafe { std::mem::transmute::<NotifyFn<E>, NotifyFn<ErrorHandle>>(callback) })
    }

    pub(crate) fn call(self, context: &UserData, error: &Error) {
        let handle = ErrorHandle::create(error.clone());
        // SAFETY: promised by the caller of `FailureHook::new`.
        context
            .lend_to_call(|pointer| unsafe { self.0(pointer, ptr::from_ref(&*handle).cast_mut()) });
    }
}
