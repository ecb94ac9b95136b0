//! The C ABI. Each export checks its arguments, converts them and calls the core.
//!
//! The doc comments here become `actorrt.h`, whose conventions are in `cbindgen.toml`.

#![allow(non_camel_case_types, reason = "these are the C names")]
#![allow(
    clippy::missing_safety_doc,
    unsafe_op_in_unsafe_fn,
    reason = "every export has the one contract: the caller keeps the header's conventions"
)]

mod boundary;

pub mod status;

pub mod handle;

pub mod process;

pub mod thread;

pub mod log;

pub mod executor;

pub mod actor;

pub mod construction;

pub mod hosted;

pub mod message;

pub mod timer;

pub mod batcher;

pub mod value;

pub mod error;

pub mod future;

pub mod promise;

pub mod call;

pub mod coroutine;

pub mod condition;

pub mod receive;

pub mod reference;

pub mod typed_call;

pub mod link;

pub mod registry;

pub mod router;

pub mod supervisor;

pub mod topic;

pub mod scope;

pub mod task;

pub mod queue;

pub mod pool;

pub mod tuple;

pub mod space;

pub mod event;

pub mod event_loop;

pub mod watcher;

pub mod tls;

pub mod stream;

pub mod listener;

pub mod udp;

pub mod simulation;

pub mod diagnostics;
