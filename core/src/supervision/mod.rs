//! Reaching actors by reference or by name, and restarting those that fail.

pub mod reference;
pub mod registry;
pub mod router;
pub mod supervised;
pub mod supervisor;
