//! Files and directories.

mod follow;
mod hub;
mod location;
mod reader;
mod retry;
mod route;
mod succession;
mod watch;

pub use hub::Hub;
