//! A call to a Python actor: its message, its run, and its future.

pub mod future;
pub mod key;
pub mod message;
pub mod publication;
pub mod run;
