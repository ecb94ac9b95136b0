//! The classes and functions that the package calls.

#[macro_use]
mod forward;

pub mod actor;
pub mod assignment;
pub mod executor;
pub mod host;
pub mod io;
pub mod method;
pub mod pool;
pub mod process;
pub mod proxy;
pub mod router;
pub mod scope;
pub mod space;
pub mod spawn;
pub mod steps;
pub mod supervisor;
pub mod tls;
pub mod topic;
pub mod waits;
