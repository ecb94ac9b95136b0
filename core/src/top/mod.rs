//! What concerns the whole runtime, and so may use every other layer.

pub mod dump;
pub mod shutdown;
