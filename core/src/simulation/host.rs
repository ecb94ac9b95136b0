//! A host's event loop in a simulation.
//!
//! The loop is a call that keeps one of the simulation's threads, and runs a hosted executor there.
//! Where it would poll, it waits here, and so lets the others run and the clock move.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::close::closed;
use super::world::World;
use crate::base::{Instant, Result, error};
use crate::exec::executor::SimHooks;
use crate::exec::{Executor, ExecutorHandle, Job, Sleeper, current};
use crate::hosted::Hosted;

/// Waits until `executor` has work or `timeout` has passed. Others may run first even if it has.
///
/// It fails when the simulation begins to close, and after that whenever nothing else can run.
pub fn wait_for_work(executor: &ExecutorHandle, timeout: Duration) -> Result {
    let host = Hosted::of(executor)?;
    let fallback: &dyn Any = &***host.fallback;
    let Some(world) = fallback.downcast_ref::<World>() else {
        return Err(error!(InvalidArgument, "the executor's fallback is not a simulation"));
    };
    if world.has_ended() || host.take_news_of_close() {
        return Err(closed());
    } else if !current::is_own_thread() || !current::has_entered(world) {
        return Err(error!(
            InvalidArgument,
            "only a call that its simulation runs can wait for it"
        ));
    }
    let timeout = if host.has_jobs() { Duration::ZERO } else { timeout };
    if world.skip_wait(timeout) {
        return Ok(());
    }
    let sleeper = Sleeper::new(None, false);
    host.set_sleeper(Some(sleeper.clone()));
    // Only another thread can have sent since, and the wake reports that.
    let result = world.rest(&sleeper, if host.has_jobs() { Duration::ZERO } else { timeout });
    host.set_sleeper(None);
    if host.take_news_of_close() { Err(closed()) } else { result }
}

impl World {
    fn rest(&self, sleeper: &Arc<Sleeper>, timeout: Duration) -> Result {
        let deadline = if timeout.is_zero() {
            // An alarm would ring only after all that can run now.
            let sleeper = sleeper.clone();
            self.schedule(Job::from_fn(move || sleeper.wake()));
            Instant::NEVER
        } else {
            self.now() + timeout
        };
        self.state.lock().loops.push(sleeper.clone());
        let result = self.block(sleeper, deadline);
        self.state.lock().loops.retain(|it| !Arc::ptr_eq(it, sleeper));
        sleeper.interruption().map_or(result, Err)
    }
}
