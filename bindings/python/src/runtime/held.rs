//! A reference to a Python object that the runtime may drop on any thread, at any time.

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::ops::Deref;

use super::workers;
use crate::capi::{self, Data, Payload, Value};
use crate::cpython::prelude::*;

#[repr(transparent)]
pub struct Held<T: 'static = PyAny>(ManuallyDrop<Py<T>>);

// SAFETY: it is a pointer.
unsafe impl<T> Data for Held<T> {}

// SAFETY: no other payload has this name.
unsafe impl Payload for Held {
    const NAME: &'static CStr = c"python object";
}

impl<T> Held<T> {
    pub fn new(object: Bound<'_, T>) -> Self {
        Self(ManuallyDrop::new(object.unbind()))
    }

    pub fn share(&self, py: Python<'_>) -> Self {
        Self::new(self.bind(py).clone())
    }

    pub fn into_bound(self, py: Python<'_>) -> Bound<'_, T> {
        // SAFETY: `self` is never dropped, so this is the only take.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0) }.into_bound(py)
    }

    /// A drop that need not find out whether the thread is attached.
    pub fn discard(self, py: Python<'_>) {
        shim::discard(self.into_bound(py).into_any());
    }
}

impl<T> Deref for Held<T> {
    type Target = Py<T>;

    fn deref(&self) -> &Py<T> {
        &self.0
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        // SAFETY: this is the only take. After the gate has closed, the reference leaks.
        let object = ManuallyDrop::new(unsafe { ManuallyDrop::take(&mut self.0) });
        workers::run_or_post(|py| Self(object).discard(py));
    }
}

/// Like `Held`, and cheaper, for a reference that only a Python object or an attached thread has.
pub struct Field<T: 'static = PyAny>(ManuallyDrop<Held<T>>);

impl<T> Field<T> {
    pub fn new(object: Bound<'_, T>) -> Self {
        Self(ManuallyDrop::new(Held::new(object)))
    }
}

impl<T> Deref for Field<T> {
    type Target = Py<T>;

    fn deref(&self) -> &Py<T> {
        &self.0
    }
}

impl<T> Drop for Field<T> {
    fn drop(&mut self) {
        // SAFETY: this is the only take.
        let held = unsafe { ManuallyDrop::take(&mut self.0) };
        Python::attach(|py| held.discard(py));
    }
}

/// The object itself as a value, which only Python can read.
pub fn wrap(object: &Object<'_>) -> capi::Result<Value> {
    if object.is_none() { Ok(Value::default()) } else { Value::opaque(Held::new(object.clone())) }
}

pub fn unwrap<'py>(py: Python<'py>, value: &Value) -> Option<Object<'py>> {
    Some(value.payload::<Held>()?.bind(py).clone())
}
