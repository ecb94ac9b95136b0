//! The Python side of an actor: its class, its cell and its proxy, and what keeps its code inside.

pub mod blueprint;
pub mod cell;
pub mod decimal;
pub mod guard;
pub mod linger;
pub mod marshal;
pub mod proxy;
pub mod snapshot;
