//! An executor that runs one message at a time, in an order drawn from a seed, on a virtual clock.
//!
//! While it is open, the thread that made it is its driver: the actors that this makes are simulated,
//! and its blocking waits run the simulation.

mod close;
mod explore;
mod host;
mod threads;
mod world;

use std::sync::Arc;
use std::time::Duration;

use crate::base::{Object, Ref, Result, error, impl_body};

use crate::exec::worker::Hooks;
use crate::exec::{Executor, ExecutorHandle, current, gate};
use crate::scheduler;
pub use explore::explore;
pub use host::wait_for_work;
use world::{Until, World};

/// The settings of a simulation.
#[derive(Clone)]
pub struct Options {
    /// Decides every choice.
    pub seed: u64,
    /// How many steps one run may take.
    pub max_steps: u64,
    /// Only those for a thread's start and stop are used.
    pub hooks: Arc<Hooks>,
}

/// A simulation as a host holds it. Destroying it closes it.
pub type Simulation = Object<SimulationBody>;

/// What a [`Simulation`] holds.
pub struct SimulationBody {
    world: Arc<World>,
    executor: Ref<ExecutorHandle>,
}

impl_body!(SimulationBody, Simulation);

impl Drop for SimulationBody {
    fn drop(&mut self) {
        self.world.close();
    }
}

impl Simulation {
    /// The calling thread becomes its driver.
    pub fn new(options: Options) -> Result<Ref<Self>> {
        if gate::is_inside() {
            return Err(error!(InvalidArgument, "an actor or a task cannot make a simulation"));
        } else if options.max_steps == 0 {
            return Err(error!(
                InvalidArgument,
                "a simulation's limit of steps must be above zero"
            ));
        }
        gate::admit_work()?;
        // It takes over what a close cannot finish, when there may be no thread left to start it.
        scheduler::shared()?;
        let (world, executor) = World::new(options);

        current::enter(Some(executor.clone()));
        Ok(Self::create(SimulationBody { world, executor }))
    }

    /// For actors' options.
    pub fn executor(&self) -> Ref<ExecutorHandle> {
        self.executor.clone()
    }

    /// Runs until only repeating timers are left. It fails if a call is then still waiting.
    pub fn run(&self) -> Result {
        self.world.clone().drive(Until::Idle)?;
        self.world.describe_waits().map_or(Ok(()), |waits| Err(self.world.stuck(&waits)))
    }

    /// Runs all that is due within `time`, and moves the clock on by that.
    pub fn advance(&self, time: Duration) -> Result {
        self.world.clone().drive(Until::Time(self.world.now() + time))
    }

    /// How far its clock has come.
    pub fn elapsed(&self) -> Duration {
        self.world.elapsed()
    }

    /// As it was made.
    pub fn seed(&self) -> u64 {
        self.world.options.seed
    }

    /// Kills its actors, lets them unwind, and ends its threads. During a run, that ends first.
    pub fn close(&self) {
        self.world.clone().close();
    }
}
