//! Python objects as values that any language can read, and the reverse.

pub mod export;
pub mod import;
mod intern;
pub mod keyed;
pub mod template;
pub mod types;
