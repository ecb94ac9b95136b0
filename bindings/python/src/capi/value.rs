//! Values, errors, tuples and spaces.

use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::ptr;

use super::handle::*;
use super::raw::*;
use crate::sys;

/// The kinds of value.
pub mod kind {
    pub use crate::sys::{
        ACTORRT_VALUE_BOOL as BOOL, ACTORRT_VALUE_BYTES as BYTES, ACTORRT_VALUE_DOUBLE as DOUBLE,
        ACTORRT_VALUE_HANDLE as HANDLE, ACTORRT_VALUE_INT as INT, ACTORRT_VALUE_LIST as LIST,
        ACTORRT_VALUE_MAP as MAP, ACTORRT_VALUE_NIL as NIL, ACTORRT_VALUE_OPAQUE as OPAQUE,
        ACTORRT_VALUE_STRING as STRING,
    };
}

/// What an opaque value can carry.
///
/// # Safety
/// No other type has the same `NAME`.
pub unsafe trait Payload: Data {
    const NAME: &'static CStr;
}

impl Value {
    calls! {
        pub fn from_bool(flag: bool) -> Self = actorrt_value_create_bool;
        pub fn from_int(number: i64) -> Self = actorrt_value_create_int;
        pub fn from_double(number: f64) -> Self = actorrt_value_create_double;
        pub fn from_utf8(text: &[u8]) -> Self = actorrt_value_create_string;
        pub fn from_bytes(bytes: &[u8]) -> Self = actorrt_value_create_bytes;
        pub fn from_list(items: &[Self]) -> Self = actorrt_value_create_list;
        pub fn from_tuple(fields: &[Field<'_>]) -> Self = actorrt_value_create_tuple;
        pub fn from_handle(handle: &Reference) -> Self = actorrt_value_create_handle;
        pub fn keyed(&self, readable: &Self, key: &Self, classes: &[usize]) -> Self
            = actorrt_value_create_keyed;
        pub fn kind(&self) -> u32 = actorrt_value_kind_of;
        pub fn to_bool(&self) -> bool = actorrt_value_get_bool;
        pub fn to_int(&self) -> i64 = actorrt_value_get_int;
        pub fn to_double(&self) -> f64 = actorrt_value_get_double;
        pub fn as_reference(&self) -> Borrowed<'_, Reference> = actorrt_value_get_ref;
        pub fn as_handle(&self) -> Borrowed<'_, Reference> = actorrt_value_get_handle;
        /// The opaque object of a keyed value, or NULL.
        pub fn object(&self) -> Borrowed<'_, Self> = actorrt_value_object;
        pub fn is_tuple(&self) -> bool = actorrt_value_is_tuple;
        pub fn count(&self) -> usize = actorrt_value_count;
        pub fn item(&self, index: usize) -> Self = actorrt_value_item;
    }

    /// From keys and values in turn.
    pub fn from_map(entries: &[Self]) -> Result<Self> {
        // SAFETY: there are that many pairs.
        unsafe { get!(actorrt_value_create_map(entries.as_ptr().cast(), entries.len() / 2)) }
    }

    pub fn opaque<P: Payload>(payload: P) -> Result<Self> {
        let (name, data) = (P::NAME.as_ptr(), into_raw(payload));
        // SAFETY: the name is static, and the drop function matches the data.
        unsafe { get!(actorrt_value_create_opaque(name, data, Some(drop_data::<P>))) }
    }

    /// An opaque value that is only ever compared, by `address`.
    pub fn key(address: usize) -> Result<Self> {
        let (name, data) = (c"python key".as_ptr(), ptr::without_provenance_mut(address));
        // SAFETY: the name is static, and is no payload's.
        unsafe { get!(actorrt_value_create_opaque(name, data, None)) }
    }

    pub fn payload<P: Payload>(&self) -> Option<Borrowed<'_, P>> {
        let mut data = ptr::null_mut();
        // SAFETY: only a `P` has that name, and the value keeps it.
        unsafe {
            let status = sys::actorrt_value_get_opaque(self.0, P::NAME.as_ptr(), &mut data);
            (status == sys::ACTORRT_OK).then(|| borrow(data))
        }
    }

    /// # Safety
    /// `get` lends a count, and `scale` times as many items with the layout of `U`.
    unsafe fn contents<T, U>(
        &self,
        get: unsafe extern "C" fn(*mut sys::actorrt_value, *mut *const T, *mut usize) -> u32,
        scale: usize,
    ) -> Result<&[U]> {
        let (mut items, mut count) = (ptr::null(), 0);
        // SAFETY: promised by the caller, and they live as long as the value.
        unsafe {
            check(get(self.0, &mut items, &mut count)).map(|()| slice(items.cast(), count * scale))
        }
    }

    pub fn as_utf8(&self) -> Result<&[u8]> {
        // SAFETY: only the signedness of the bytes changes.
        unsafe { self.contents(sys::actorrt_value_get_string, 1) }
    }

    pub fn as_bytes(&self) -> Result<&[u8]> {
        // SAFETY: they are bytes.
        unsafe { self.contents(sys::actorrt_value_get_bytes, 1) }
    }

    /// Nil has no items.
    pub fn as_list(&self) -> Result<&[Self]> {
        if self.is_null() {
            return Ok(&[]);
        }
        // SAFETY: they are handles.
        unsafe { self.contents(sys::actorrt_value_get_list, 1) }
    }

    /// Keys and values in turn.
    pub fn as_map(&self) -> Result<&[Self]> {
        // SAFETY: they are pairs of handles.
        unsafe { self.contents(sys::actorrt_value_get_map, 2) }
    }
}

impl Error {
    calls! {
        pub fn new(status: u32, type_name: &CStr, message: &CStr, original: &Value) -> Self
            = actorrt_error_create;
        /// Its status, the name of its type, its message and its original.
        pub fn describe(&self) -> (u32, Text<'_>, Text<'_>, Borrowed<'_, Value>)
            = actorrt_error_describe(.0, .1, .2, .3);
    }
}

impl From<Failure> for Error {
    fn from(Failure { status, message }: Failure) -> Self {
        let (message, nil) = (CString::new(message).unwrap_or_default(), ptr::null_mut());
        // SAFETY: the type and the original may be NULL.
        unsafe { get!(actorrt_error_create(status, ptr::null(), message.as_ptr(), nil)) }
            .unwrap_or_default()
    }
}

/// One field of a tuple or a template. It owns its value, and borrows its text.
#[repr(transparent)]
pub struct Field<'a>(sys::actorrt_field, PhantomData<&'a str>);

// SAFETY: it has only a value and a `&str`.
unsafe impl Sync for Field<'_> {}

impl<'a> Field<'a> {
    fn new(kind: u32, formal: u32, integer: i64, text: &'a str, value: Value) -> Self {
        let (text, size, value) = (text.as_ptr().cast(), text.len(), into_raw(value).cast());
        Self(sys::actorrt_field { kind, formal, integer, text, size, value }, PhantomData)
    }

    pub fn any() -> Self {
        Self::new(sys::ACTORRT_FIELD_ANY, 0, 0, "", Value::default())
    }

    pub fn int(integer: i64) -> Self {
        Self::new(sys::ACTORRT_FIELD_INT, 0, integer, "", Value::default())
    }

    pub fn text(text: &'a str) -> Self {
        Self::new(sys::ACTORRT_FIELD_STRING, 0, 0, text, Value::default())
    }

    pub fn value(value: Value) -> Self {
        Self::new(sys::ACTORRT_FIELD_VALUE, 0, 0, "", value)
    }

    /// Matches the values of a kind.
    pub fn formal(kind: u32) -> Self {
        Self::new(sys::ACTORRT_FIELD_FORMAL, kind, 0, "", Value::default())
    }

    /// Matches the keyed values that have the class.
    pub fn class(kind: u32, class: Value) -> Self {
        Self::new(sys::ACTORRT_FIELD_CLASS, kind, 0, "", class)
    }
}

impl Drop for Field<'_> {
    fn drop(&mut self) {
        drop(Handle(self.0.value));
    }
}

impl Space {
    pub fn new(retrieval: u32, capacity: usize, seed: Option<u64>) -> Result<Self> {
        let (is_seeded, seed) = (seed.is_some(), seed.unwrap_or(0));
        let defaults = defaults!(actorrt_space_options_init);
        let options =
            sys::actorrt_space_options { retrieval, capacity, is_seeded, seed, ..defaults };
        // SAFETY: the options are initialized.
        unsafe { get!(actorrt_space_create(&options)) }
    }

    calls! {
        pub fn retrieval(&self) -> u32 = actorrt_space_retrieval;
        pub fn put(&self, tuple: &[Field<'_>], timeout: Time) = actorrt_space_put;
        pub fn put_async(&self, tuple: &[Field<'_>], timeout: Time) -> Future
            = actorrt_space_put_async;
        pub fn get(&self, template: &[Field<'_>], timeout: Time) -> Value = actorrt_space_get;
        pub fn getp(&self, template: &[Field<'_>]) -> Value = actorrt_space_getp;
        pub fn get_all(&self, template: &[Field<'_>]) -> Value = actorrt_space_get_all;
        pub fn get_async(&self, template: &[Field<'_>], timeout: Time) -> Future
            = actorrt_space_get_async;
        pub fn give_back(&self, taken: &Value) = actorrt_space_give_back;
        pub fn query(&self, template: &[Field<'_>], timeout: Time) -> Value = actorrt_space_query;
        pub fn queryp(&self, template: &[Field<'_>]) -> Value = actorrt_space_queryp;
        pub fn query_all(&self, template: &[Field<'_>]) -> Value = actorrt_space_query_all;
        pub fn query_async(&self, template: &[Field<'_>], timeout: Time) -> Future
            = actorrt_space_query_async;
        pub fn size(&self) -> usize = actorrt_space_size;
        pub fn close(&self) = actorrt_space_close;
        pub fn register(name: &CStr, space: &Self) = actorrt_space_register;
        pub fn lookup(name: &CStr) -> Self = actorrt_space_lookup;
        pub fn unregister(name: &CStr) = actorrt_space_unregister;
    }
}
