//! Closing a simulation. Whatever cannot be finished in it goes on in the real world, so that no
//! call is lost and no thread is left waiting for the run token.

use std::mem;
use std::sync::Arc;

use super::world::{Event, Runnable, Until, World};
use crate::base::runtime::{self, Observer};
use crate::base::{Error, Phase, Result, context, error, warning};
use crate::exec::executor::live::Live;
use crate::exec::{Executor, current};

/// How often a close fails the waits of calls that keep beginning new ones.
const ROUNDS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifecycle {
    Open,
    /// It is to close once the current run has ended.
    CloseRequested,
    /// Only the thread with this number may run it.
    Closing(u32),
    Ended,
}

impl Lifecycle {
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

impl Live for World {
    /// A shutdown cannot wait for what only a driver can run. If the caller is that, the actors first
    /// finish what needs no more time to pass, and stop newest first.
    fn before_shutdown(&self) {
        let catch_up = || self.drive(Until::Time(self.now()));
        if catch_up().is_ok() {
            let mut actors = self.live_actors();
            actors.retain(|actor| !actor.is_under_construction());
            actors.sort_by_key(|actor| actor.age());
            for actor in actors.into_iter().rev() {
                actor.stop();
                if catch_up().is_err() {
                    break;
                }
            }
        }
        self.close();
    }
}

impl World {
    /// Call when the driver has the run token again.
    pub fn close_if_requested(&self) {
        if self.state.lock().lifecycle == Lifecycle::CloseRequested {
            self.close();
        }
    }

    pub fn close(&self) {
        // Its threads are gone in a forked child, and halted in an exit.
        if self.generation != runtime::generation() || Phase::Exiting.is_reached() {
            return;
        }
        let mut state = self.state.lock();
        if state.lifecycle.is_ending() {
            return;
        } else if let Some(run) = &mut state.run {
            run.result.get_or_insert(Err(closed()));
            state.lifecycle = Lifecycle::CloseRequested;
            return;
        }
        state.lifecycle = Lifecycle::Closing(context::thread_number());
        let executor = state.executor.clone();
        drop(state);
        current::as_driver_of(executor, || {
            self.kill_actors();
            self.wake_loops();
            if let Err(cause) = self.unwind() {
                warning!(
                    "a simulation has closed with calls left, which go on outside it: {cause}"
                );
            }
            self.end();
        });
    }

    /// For a driver that gives up on getting the run token back.
    pub fn abandon(&self) {
        self.state.lock().lifecycle = Lifecycle::Closing(0);
        self.kill_actors();
        self.end();
    }

    fn kill_actors(&self) {
        self.live_actors().into_iter().for_each(|actor| actor.kill());
    }

    /// Their hosts then hear of the close, and end the tasks that would keep it going.
    fn wake_loops(&self) {
        let loops = self.state.lock().loops.clone();
        loops.iter().for_each(|sleeper| sleeper.wake());
    }

    fn unwind(&self) -> Result {
        for _ in 0..ROUNDS {
            self.drive(Until::Idle)?;
            if !self.fail_waits() {
                return Ok(());
            }
        }
        Err(error!(Closed, "they keep beginning new waits"))
    }

    /// False if there were none. A call that only waits to get its actor's turn back must get it.
    fn fail_waits(&self) -> bool {
        let state = self.state.lock();
        let (parked, has_waits) = (state.parked.iter(), !state.parked.is_empty());
        let may_fail = |it: &Arc<_>| state.is_loop(it) || it.is_for_future();
        let failing: Vec<_> = parked.map(|it| it.sleeper.clone()).filter(may_fail).collect();
        drop(state);
        failing.iter().for_each(|it| it.interrupt(closed()));
        has_waits
    }

    fn end(&self) {
        let mut state = self.state.lock();
        if mem::replace(&mut state.lifecycle, Lifecycle::Ended) == Lifecycle::Ended {
            return;
        }
        let (alarms, idle) = (state.alarms.take_all(), mem::take(&mut state.idle));
        let (runnable, parked) = (mem::take(&mut state.runnable), mem::take(&mut state.parked));
        let _last = (state.executor.take(), mem::take(&mut state.actors));
        drop(state);
        idle.iter().for_each(|thread| thread.join());
        parked.iter().for_each(|it| it.thread.resume());
        for next in runnable {
            match next {
                Runnable::Job(job) => self.schedule(job),
                Runnable::Thread(thread) => thread.resume(),
            }
        }
        for wake in alarms {
            if let Event::Alarm(alarm) | Event::Interval(alarm) = wake {
                alarm.ring(false);
            }
        }
        Observer::Simulation.leave();
    }
}
