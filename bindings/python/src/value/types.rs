//! The classes, other than `Proxy`, whose instances have a meaning of their own in a value.

use crate::runtime::prelude::*;

/// Text up to this length is quicker to copy again than to look up.
pub const SHORT: usize = 256;

/// A value that is another language's own, and that Python can only pass on.
#[pyclass(frozen, module = "actorrt")]
pub struct Opaque(pub capi::Value);

/// The type of `ANY`, which matches any field.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Wildcard;

#[pymethods]
impl Wildcard {
    #[new]
    fn new() -> Self {
        Self
    }

    fn __repr__(&self) -> &'static str {
        "actorrt.ANY"
    }
}

/// Holds tuples, which are found by their contents. It is the base of the five strategies.
///
/// A template is a call's arguments. A class there matches its instances and those of its
/// subclasses, `ANY` or `object` matches any field, and anything else an equal one. A wait that raises
/// has taken nothing.
#[pyclass(frozen, subclass, weakref, module = "actorrt")]
pub struct Space(pub capi::Space);

/// The argument of `Space.__new__`, which keeps users from calling that.
#[pyclass(frozen, module = "actorrt._native")]
pub struct SpaceInit(pub capi::Space);

static FACTORY: Hook = Hook::new();

/// Set what makes the object for a space that comes in a value, or by its name.
#[pyfunction]
pub fn set_space_factory(factory: Py<PyAny>) {
    FACTORY.set(factory);
}

impl Space {
    /// As an instance of the class for its strategy. `None` if the handle is anything else.
    pub fn of(py: Python<'_>, handle: capi::Space) -> Option<Returned<'_>> {
        let retrieval = handle.retrieval().ok()?;
        Some(FACTORY.call(py, (SpaceInit(handle), retrieval)))
    }
}
