//! The actorrt runtime. This crate holds all behaviour; `actorrt-ffi` exports it to C.
//!
//! Each module below uses only those that come before it, which `tests/layers.rs` checks.
//! `docs/architecture.md` has the picture.

mod sys;

pub mod base;

pub mod exec;

pub mod scheduler;

pub mod hosted;

pub mod pool;

pub mod space;

pub mod actor;

pub mod supervision;

pub mod batcher;

pub mod topic;

pub mod io;

pub mod scope;

pub mod simulation;

pub mod top;
