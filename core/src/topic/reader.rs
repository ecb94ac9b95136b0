//! A subscriber's function for publications that are one object of the host's.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use crate::actor::call;
use crate::base::{Result, UserData, Value, error};

/// Takes its own data, the actor's context and the object.
pub type Read = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void);

/// It gets the object with no further call, which makes a publication about as cheap as a plain message.
#[derive(Clone)]
pub struct Reader {
    type_name: *const c_char,
    read: Read,
    /// That of `data`, which would be one more cache miss for each subscriber.
    pointer: *mut c_void,
    data: Arc<UserData>,
}

// SAFETY: the name is constant, and the rest is that of a `UserData`, which is `Send + Sync`.
unsafe impl Send for Reader {}
// SAFETY: as above.
unsafe impl Sync for Reader {}

impl Reader {
    /// # Safety
    /// `type_name` outlives it, and any thread may call `read` with `data` and an object of that type.
    pub unsafe fn new(type_name: &CStr, read: Read, data: UserData) -> Self {
        Self { type_name: type_name.as_ptr(), read, pointer: data.pointer(), data: Arc::new(data) }
    }

    /// Runs as the actor's call. The object is the last of `items`.
    #[inline(always)]
    pub(super) fn call(&self, context: *mut c_void, items: &[Value]) {
        let found = items.last().and_then(|it| it.as_opaque_at(self.type_name));
        match found.map_or_else(|| self.find_by_name(items), Ok) {
            Ok(object) => self.data.lend_to_call(|_| {
                // SAFETY: promised to `new`.
                unsafe { (self.read)(self.pointer, context, object) }
            }),
            Err(refusal) => _ = call::refuse(&refusal),
        }
    }

    /// Another library has its own copy of the name.
    #[cold]
    fn find_by_name(&self, items: &[Value]) -> Result<*mut c_void> {
        let last = items.last().ok_or_else(|| error!(InvalidArgument, "a publication is empty"))?;
        // SAFETY: promised to `new`.
        last.as_opaque(unsafe { CStr::from_ptr(self.type_name) })
    }
}
