//! A process-wide callback, which has a setter of its own.

use std::sync::OnceLock;

use crate::cpython::prelude::*;

pub struct Hook(OnceLock<Py<PyAny>>);

impl Hook {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The first function stays.
    pub fn set(&self, function: Py<PyAny>) {
        _ = self.0.set(function);
    }

    pub fn call<'py>(&self, py: Python<'py>, args: impl shim::Args<'py>) -> Returned<'py> {
        shim::call(self.0.get().expect("importing the package sets it").bind(py), args)
    }
}
