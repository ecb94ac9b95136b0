//! The C ABI as safe Rust, one file for each part of the header. It knows nothing of Python.
//!
//! A [`Handle`] owns a reference. A callback is a function that captures nothing, together with
//! one word of [`Data`] that the library owns, so passing one allocates nothing.

#[macro_use]
mod raw;

mod actor;
mod executor;
mod future;
mod handle;
mod io;
mod message;
mod process;
mod scope;
mod topic;
mod value;

pub use actor::*;
pub use executor::*;
pub use future::*;
pub use handle::*;
pub use io::*;
pub use message::*;
pub use process::*;
pub use raw::{Callback, Data, Failure, Once, Result, Run, Time, Turn};
pub use topic::*;
pub use value::*;

pub use crate::sys::{
    ACTORRT_ABI_VERSION as ABI_VERSION, ACTORRT_CANCELLED as CANCELLED, ACTORRT_CLOSED as CLOSED,
    ACTORRT_DELIVER_QUEUE as DELIVER_QUEUE, ACTORRT_DELIVER_REPLY as DELIVER_REPLY,
    ACTORRT_DELIVER_TRY as DELIVER_TRY, ACTORRT_DELIVER_TRY_URGENT as DELIVER_URGENT,
    ACTORRT_DELIVER_WAIT as DELIVER_WAIT, ACTORRT_FULL as FULL, ACTORRT_INHERITED as INHERITED,
    ACTORRT_INVALID_ARGUMENT as INVALID_ARGUMENT, ACTORRT_LOG_WARNING as LOG_WARNING,
    ACTORRT_TIMEOUT as TIMEOUT,
};
