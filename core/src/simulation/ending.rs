//! Closing a simulation. Whatever cannot be finished in it goes on in the real world, so that no
//! call is lost and no thread is left waiting for the baton.

use std::mem;
use std::sync::{Arc, Weak};

use super::world::{Goal, Runnable, Wake, World};
use crate::base::context;
use crate::base::error::{Error, Result};
use crate::base::log::warning;
use crate::base::runtime::{self, Observer, Part, Phase, RUNTIME, part};
use crate::base::sync::QuietMutex;
use crate::error;
use crate::exec::current;
use crate::exec::executor::Executor;

/// How often a close fails the waits of calls that keep beginning new ones.
const ROUNDS: usize = 8;

impl Part for part::Simulations {
    type State = QuietMutex<Vec<Weak<World>>>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Open,
    /// It is to close once the current run has ended.
    Doomed,
    /// Only the thread with this number may run it.
    Closing(u32),
    Ended,
}

impl Life {
    pub fn is_ending(self) -> bool {
        matches!(self, Self::Closing(_) | Self::Ended)
    }

    pub fn lets_this_thread_run(self) -> bool {
        !self.is_ending() || self == Self::Closing(context::thread_number())
    }
}

pub fn closed() -> Error {
    error!(Closed, "the simulation is closed")
}

pub fn enlist(world: &Arc<World>) {
    let mut open = RUNTIME.simulations.lock();
    open.retain(|other| other.strong_count() > 0);
    open.push(Arc::downgrade(world));
}

/// For a shutdown, which cannot wait for what only a driver can run. The actors of the calling
/// thread's simulations first finish what needs no more time to pass, and stop newest first.
pub(crate) fn close_all() {
    let open: Vec<_> = RUNTIME.simulations.lock().iter().rev().filter_map(Weak::upgrade).collect();
    for world in open {
        let catch_up = || world.drive(Goal::Until(world.now()));
        if catch_up().is_ok() {
            let mut actors = world.live_actors();
            actors.retain(|actor| !actor.is_under_construction());
            actors.sort_by_key(|actor| actor.age());
            for actor in actors.into_iter().rev() {
                actor.stop();
                if catch_up().is_err() {
                    break;
                }
            }
        }
        world.close();
    }
}

impl World {
    /// Call when the driver has the baton again.
    pub fn close_if_doomed(&self) {
        if self.state.lock().life == Life::Doomed {
            self.close();
        }
    }

    pub fn close(&self) {
        // Its threads are gone in a forked child, and halted in an exit.
        if self.generation != runtime::generation() || Phase::Exiting.is_reached() {
            return;
        }
        let mut state = self.state.lock();
        if state.life.is_ending() {
            return;
        } else if let Some(run) = &mut state.run {
            run.verdict.get_or_insert(Err(closed()));
            state.life = Life::Doomed;
            return;
        }
        state.life = Life::Closing(context::thread_number());
        let executor = state.executor.clone();
        drop(state);
        current::as_driver_of(executor, || {
            self.kill_actors();
            if let Err(cause) = self.unwind() {
                warning!(
                    "a simulation has closed with calls left, which go on outside it: {cause}"
                );
            }
            self.end();
        });
    }

    /// For a driver that gives up on getting the baton back.
    pub fn abandon(&self) {
        self.state.lock().life = Life::Closing(0);
        self.kill_actors();
        self.end();
    }

    fn kill_actors(&self) {
        self.live_actors().into_iter().for_each(|actor| actor.kill());
    }

    fn unwind(&self) -> Result {
        for _ in 0..ROUNDS {
            self.drive(Goal::Idle)?;
            if !self.fail_waits() {
                return Ok(());
            }
        }
        Err(error!(Closed, "they keep beginning new waits"))
    }

    /// False if there were none. A call that only waits to get its actor's turn back must get it.
    fn fail_waits(&self) -> bool {
        let parked =
            self.state.lock().parked.iter().map(|it| it.sleeper.clone()).collect::<Vec<_>>();
        parked.iter().filter(|it| it.is_for_future()).for_each(|it| it.interrupt(closed()));
        !parked.is_empty()
    }

    fn end(&self) {
        let mut state = self.state.lock();
        if mem::replace(&mut state.life, Life::Ended) == Life::Ended {
            return;
        }
        let (alarms, idle) = (state.alarms.take_all(), mem::take(&mut state.idle));
        let (runnable, parked) = (mem::take(&mut state.runnable), mem::take(&mut state.parked));
        let _last = (state.executor.take(), mem::take(&mut state.actors));
        drop(state);
        idle.iter().for_each(|seat| seat.dismiss());
        parked.iter().for_each(|it| it.seat.resume());
        for next in runnable {
            match next {
                Runnable::Job(job) => self.schedule(job),
                Runnable::Thread(seat) => seat.resume(),
            }
        }
        for wake in alarms {
            if let Wake::Alarm(alarm) | Wake::Beat(alarm) = wake {
                alarm.ring(false);
            }
        }
        Observer::Simulation.leave();
    }
}
