//! Blocking until an actor has done something.

use super::Actor;
use crate::clock::Instant;
use crate::error::Result;
use crate::executor::Affinity;
use crate::future::{Future, Promise};
use crate::task::{Flag, Task};
use crate::{error, wait};

impl Actor {
    /// Blocks until every message that was queued before this call has run. Timers that are not
    /// yet due are left out.
    pub fn wait_till_caught_up(&self) -> Result {
        if self.word().snapshot().messages() == 0 {
            return Ok(());
        }
        self.refuse_hopeless_wait()?;
        let (promise, caught_up) = Promise::new();
        // After the turn, so that the waiter finds the actor idle and no longer held by it.
        let marker = Task::from_fn(|| _ = promise.settle(Ok(()))).with(Flag::AfterTurn);
        self.post_bookkeeping(&mut self.agenda(), marker);
        wait::block_on(&caught_up, Instant::NEVER)
    }

    /// Blocks on a future that only this actor's turns can settle.
    pub(super) fn wait_for(&self, future: &Future) -> Result {
        self.refuse_hopeless_wait()?;
        wait::block_on(future, Instant::NEVER)
    }

    fn refuse_hopeless_wait(&self) -> Result {
        if self.is_current() {
            Err(error!(Deadlock, "{self} cannot wait for itself"))
        } else if self.executor().affinity() == Affinity::ThisThread {
            Err(error!(Deadlock, "cannot wait for {self} on the only thread that runs it"))
        } else {
            Ok(())
        }
    }
}
