//! What everything else is made of: memory, handles, tasks, values, locks, time and the log.

pub(crate) mod alloc;
pub mod clock;
pub(crate) mod context;
pub mod error;
pub mod handle;
pub mod host;
mod lazy_box;
pub mod log;
pub mod memory;
pub(crate) mod nesting;
pub(crate) mod probe;
pub(crate) mod runtime;
pub mod series;
pub(crate) mod setting;
pub(crate) mod sync;
pub mod task;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod threads;
pub mod trace;
pub mod tsan;
pub mod value;

// The names that most files use.
pub use clock::Instant;
pub use error::{Error, Result, Status};
pub(crate) use handle::impl_body;
pub use handle::{Handle, Header, Lent, Object, Ref, Weak};
pub use host::{Hook, UserData};
pub(crate) use lazy_box::LazyBox;
pub(crate) use log::warning;
pub(crate) use runtime::{Phase, RUNTIME, Runtime};
pub(crate) use sync::{Mutex, QuietMutex, StaticMutex};
pub(crate) use task::Flag;
pub use task::{Draft, Shape, Task};
pub use value::Value;

pub use crate::error;
