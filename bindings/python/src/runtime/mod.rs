//! Where the library's threads meet the interpreter: workers, waits, errors and forks.

pub mod blocking;
pub mod error;
pub mod fork;
pub mod held;
pub mod hook;
pub mod interrupt;
pub mod prelude;
pub mod running;
pub mod scope;
pub mod workers;
