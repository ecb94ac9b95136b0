//! How a pool is set up.

use std::time::Duration;

use super::blocking_queue::Queue;
use super::task_queue::Order;
use crate::base::{Ref, Result, error, threads};
use crate::exec::worker::{Hooks, MAX_THREADS};

/// When a pool adds a thread, if it is below its maximum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Growth {
    /// As soon as a task waits and all threads are busy.
    Eager,
    /// When a submitter has waited on a full queue for the scale-out time, or there is no thread.
    WhenFull,
}

/// What may change while a pool runs.
#[derive(Clone, Copy)]
pub struct Settings {
    /// How many threads stay when there is no work.
    pub min_threads: usize,
    /// How many tasks run at once.
    pub max_threads: usize,
    /// How many tasks with no delay may wait. Zero for no bound.
    pub queue_size: usize,
    /// The same for delayed tasks.
    pub delay_queue_size: usize,
    /// How long a thread above the minimum may idle.
    pub keep_alive: Duration,
    /// See [`Growth::WhenFull`], and the `stall` module.
    pub scale_out: Duration,
    /// When it adds a thread.
    pub growth: Growth,
}

/// What is fixed when a pool is made.
pub struct Options {
    /// The start of its threads' names.
    pub name: String,
    /// Which task goes first, unless `queue` decides.
    pub order: Order,
    /// A queue that every task passes through.
    pub queue: Option<Ref<Queue>>,
    /// The block hooks are not used.
    pub hooks: Hooks,
}

/// One more than the CPUs that the process may use.
pub fn default_max_threads() -> usize {
    (threads::available_cpus() + 1).min(MAX_THREADS)
}

impl Settings {
    pub(super) fn check(&self) -> Result {
        let Self { min_threads: min, max_threads: max, .. } = *self;
        if !(1..=MAX_THREADS).contains(&max) {
            Err(error!(
                InvalidArgument,
                "a pool's maximum is 1 to {MAX_THREADS} threads, not {max}"
            ))
        } else if min > max {
            Err(error!(InvalidArgument, "a minimum of {min} threads is above the maximum of {max}"))
        } else {
            Ok(())
        }
    }
}
