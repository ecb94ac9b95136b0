//! A C string that is one pointer wide, and free when it is empty.

use std::ffi::{CStr, CString, c_char};
use std::ptr::NonNull;

pub struct Name(Option<NonNull<c_char>>);

// SAFETY: it owns its bytes, and never changes them.
unsafe impl Send for Name {}
// SAFETY: as above.
unsafe impl Sync for Name {}

impl Name {
    #[inline]
    pub fn new(name: &CStr) -> Self {
        let owned = (!name.is_empty()).then(|| name.to_owned().into_raw());
        Self(owned.and_then(NonNull::new))
    }

    pub fn as_c_str(&self) -> &CStr {
        // SAFETY: it came from a `CString`.
        (self.0).map_or(c"", |name| unsafe { CStr::from_ptr(name.as_ptr()) })
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        // SAFETY: it came from `CString::into_raw`.
        drop((self.0).map(|name| unsafe { CString::from_raw(name.as_ptr()) }));
    }
}
