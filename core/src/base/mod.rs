//! What everything else is made of: memory, handles, tasks, values, locks, time and the log.

pub(crate) mod alloc;
pub mod clock;
pub(crate) mod context;
pub mod error;
pub mod handle;
pub mod host;
pub mod log;
pub mod memory;
pub(crate) mod nesting;
pub(crate) mod probe;
pub(crate) mod runtime;
pub(crate) mod setting;
pub(crate) mod sync;
pub mod task;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod threads;
pub mod trace;
pub mod tsan;
pub mod value;
