//! Running work later, and waiting for it: what every executor and every waiter shares.

pub(crate) mod actor_hooks;
pub mod call;
pub mod current;
pub mod executor;
pub mod future;
pub mod gate;
mod holds;
pub mod progress;
pub mod scope;
pub(crate) mod semaphore;
pub(crate) mod timer;
pub mod wait;
pub(crate) mod wait_queue;
pub mod worker;

// The names that most files use.
pub(crate) use actor_hooks::ActorHooks;
pub use executor::{Affinity, Alarm, AlarmId, Executor, ExecutorHandle, Job};
pub use future::{Future, Outcome, Promise};
pub(crate) use future::{Interest, Subject};
pub(crate) use semaphore::{Overdraft, Semaphore};
pub use wait::Sleeper;
pub(crate) use wait_queue::WaitQueue;
