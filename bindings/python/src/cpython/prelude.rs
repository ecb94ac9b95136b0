//! What every layer above this one uses of Python.

pub use pyo3::exceptions::*;
pub use pyo3::prelude::*;
pub use pyo3::types::*;
pub use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, intern};

pub use super::shim::{Dict, Object, Returned, Str, Tuple};
pub(crate) use super::{gate, shim, slots, stdlib};
