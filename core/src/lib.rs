//! The actorrt runtime. This crate holds all behaviour; `actorrt-ffi` exports it to C.
//!
//! The modules below are grouped in layers, and each uses only its own layer and those above it.

// Foundations.
mod cells;
pub mod clock;
pub mod error;
pub mod handle;
pub mod host;
pub mod log;
pub mod memory;
mod nesting;
mod os;
mod process;
pub mod races;
mod setting;
mod sync;
pub mod task;
#[cfg(test)]
mod testing;
mod threads;
pub mod value;
mod wait_queue;

// Running later, and waiting for it.
pub mod executor;
pub mod future;
mod semaphore;
pub mod stage;
mod timer;
pub mod wait;

// Executors.
pub mod hosted;
pub mod scheduler;

// Actors.
pub mod actor;
pub mod shutdown;

// Built on actors.
pub mod batcher;
pub mod diagnostics;
pub mod event_loop;
pub mod pool;
pub mod reference;
pub mod registry;
pub mod router;
pub mod simulation;
pub mod space;
pub mod supervised;
pub mod supervisor;
