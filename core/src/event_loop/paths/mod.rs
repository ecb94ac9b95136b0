//! Files and directories.

mod follow;
mod hub;
mod location;
mod watch;

pub use hub::Hub;
