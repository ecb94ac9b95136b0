//! Running work later, and waiting for it: what every executor and every waiter shares.

pub mod executor;
pub mod future;
pub mod gate;
pub mod progress;
pub(crate) mod semaphore;
pub mod stage;
pub(crate) mod timer;
pub mod wait;
pub(crate) mod wait_queue;
