//! Watching files and directories (`watch`), and following a file as `tail -F` does (`follow`).

mod follow;
mod reader;
mod registry;
mod retry;
mod rotation;
mod walk;
mod watch;
mod watched_path;

pub use registry::WatchRegistry;
