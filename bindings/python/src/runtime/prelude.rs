//! What every layer above this one uses of Python and of the runtime.

pub use super::blocking::{block, deliver};
pub use super::held::{self, Held};
pub use super::hook::Hook;
pub(crate) use super::{error, fork, interrupt, running, scope, workers};
pub(crate) use crate::capi::{self, Callback, Failure, Time, Turn, Value};
pub use crate::cpython::prelude::*;
