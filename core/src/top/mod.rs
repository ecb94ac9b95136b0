//! What concerns the whole runtime, and so may use every other layer.

pub mod dump;
pub mod metrics;
#[cfg(all(test, not(loom)))]
mod panic_tests;
pub mod shutdown;
