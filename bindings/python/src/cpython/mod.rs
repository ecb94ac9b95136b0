//! All that touches raw CPython pointers, and the standard library. It knows nothing of actors.

pub mod asyncio;
pub mod gate;
pub mod prelude;
pub mod shim;
pub mod slots;
pub mod spare_context;
pub mod stdlib;
