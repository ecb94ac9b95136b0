//! The threads of a simulation, of which only the one with the run token runs.
//!
//! Calls run on threads of the simulation's own, so that each blocked one keeps a stack and can be
//! resumed in any order. The thread with the run token takes step after step, until its call blocks or the
//! step is to resume another thread.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::close::{Lifecycle, closed};
use super::world::{Action, Run, Runnable, State, Until, World};
use crate::base::context::context;
use crate::base::sync::Parker;
use crate::base::{Instant, Phase, Result, Status, error, threads, tsan};
use crate::exec::executor::{JobStatus, Slice};
use crate::exec::wait::{self, INTERRUPT_POLL_INTERVAL};
use crate::exec::worker::DEFAULT_EXTRA_THREADS;
use crate::exec::{Executor, Sleeper, current};
use crate::scheduler::long_turns;

/// Where one thread waits for the run token.
#[derive(Default)]
pub struct SimThread {
    parker: Parker,
    is_told_to_exit: AtomicBool,
    /// Wakes whoever joins it.
    has_left: Parker,
}

impl SimThread {
    pub fn resume(&self) {
        self.parker.unpark();
    }

    /// Ends an idle thread, and waits for its last hook.
    pub fn join(&self) {
        self.is_told_to_exit.store(true, SeqCst);
        self.parker.unpark();
        self.has_left.park_until(Instant::NEVER);
        tsan::acquire(self);
    }
}

impl State {
    fn begin_run(&mut self, until: Until, driver: &Arc<SimThread>) -> Result {
        if Phase::Exiting.is_reached() {
            return Err(error!(Closed, "the process is exiting"));
        } else if !self.lifecycle.lets_this_thread_run() {
            return Err(closed());
        } else if self.run.is_some() {
            return Err(error!(InvalidArgument, "the simulation is running already"));
        }
        self.run = Some(Run { driver: driver.clone(), until, steps: 0, job: None, result: None });
        Ok(())
    }
}

impl World {
    /// For the driver: runs it to `until`.
    pub fn drive(&self, until: Until) -> Result {
        self.executor()?;
        if current::is_own_thread() || !current::has_entered(self) {
            return Err(error!(
                InvalidArgument,
                "only the thread that made a simulation can run it"
            ));
        }
        let driver = Arc::default();
        self.state.lock().begin_run(until, &driver)?;
        let result = self.lend_token(&driver);
        self.close_if_requested();
        result.unwrap_or(Ok(()))
    }

    /// See [`SimHooks::park`](crate::exec::executor::SimHooks::park).
    pub fn block(&self, sleeper: &Arc<Sleeper>, deadline: Instant) -> Result {
        let (thread, is_own_thread) = (Arc::default(), current::is_own_thread());
        let mut state = self.state.lock();
        if sleeper.is_woken() {
            return Ok(());
        } else if state.lifecycle == Lifecycle::Ended {
            return Err(closed());
        } else if !is_own_thread {
            state.begin_run(Until::Woken, &thread)?;
        }
        state.park(&thread, sleeper, deadline);
        drop(state);
        let result = match is_own_thread {
            true => self.pass_token(sleeper.is_for_future()).err().map(Err).or_else(|| {
                thread.parker.park_until(Instant::NEVER);
                None
            }),
            false => self.lend_token(&thread),
        };
        let result = result.map_or(Ok(()), |result| {
            let mut state = self.state.lock();
            state.unpark(sleeper);
            state
                .runnable
                .retain(|it| !matches!(it, Runnable::Thread(it) if Arc::ptr_eq(it, &thread)));
            drop(state);
            result?;
            let wanted = sleeper.awaited().map(|future| future.describe()).unwrap_or_default();
            let others =
                self.describe_waits().map(|waits| format!("; {waits}")).unwrap_or_default();
            Err(self.stuck(&format!("its thread waits for {wanted}{others}")))
        });
        if !is_own_thread {
            self.close_if_requested();
        }
        result
    }

    /// Gives the result of the run that has just begun. It has none if it ended by choosing the driver.
    fn lend_token(&self, driver: &SimThread) -> Option<Result> {
        let passed = self.pass_token(false).and_then(|()| self.await_token(driver));
        let run = self.state.lock().run.take().expect("only the driver ends it");
        match passed.err().map(Err).or(run.result) {
            Some(Err(limit)) if limit.status() == Status::Exhausted && run.steps > 0 => {
                Some(Err(self.overrun(&limit, run.job)))
            }
            result => result,
        }
    }

    /// A call that blocks for real keeps the run token, and the driver is the one to say so. One interrupt
    /// ends the run when that call returns. A second ends the simulation without it.
    fn await_token(&self, driver: &SimThread) -> Result {
        let (mut steps, mut since, mut was_interrupted) = (0, Instant::now(), false);
        while !driver.parker.park_until(Instant::after(INTERRUPT_POLL_INTERVAL)) {
            let interruption = wait::check_interrupt().err();
            if let Some(again) = interruption.clone().filter(|_| was_interrupted) {
                self.abandon();
                return Err(again);
            }
            was_interrupted |= interruption.is_some();
            let mut state = self.state.lock();
            let run = state.run.as_mut().expect("only the driver ends it");
            run.result = interruption.map(Err).or(run.result.take());
            let job = run.job;
            if mem::replace(&mut steps, run.steps) != steps {
                since = Instant::now();
            } else if (since + long_turns::limit()).has_passed() {
                drop(state);
                since = Instant::NEVER;
                long_turns::report(job, "a simulation");
            }
        }
        Ok(())
    }

    /// To an idle thread, or else a new one.
    fn pass_token(&self, is_limited: bool) -> Result {
        let mut state = self.state.lock();
        if let Some(idle) = state.idle.pop() {
            drop(state);
            idle.parker.unpark();
            return Ok(());
        } else if is_limited && state.threads > DEFAULT_EXTRA_THREADS {
            return Err(error!(
                Exhausted,
                "cannot wait: all {DEFAULT_EXTRA_THREADS} extra threads of the simulation are in use"
            ));
        }
        let executor = state.executor.clone().ok_or_else(closed)?;
        state.threads += 1;
        drop(state);
        let world = self.me.upgrade().expect("it is in use");
        let started = threads::spawn_for_host("actorrt-sim".into(), move || {
            context().is_simulation_thread.set(true);
            current::within(Some(executor), || world.run_thread());
        });
        started.inspect_err(|_| self.state.lock().threads -= 1)
    }

    /// The life of one of its threads, which starts with the run token.
    fn run_thread(&self) {
        let (thread, hooks) = (Arc::<SimThread>::default(), &self.options.hooks);
        // A turn that is over from the start runs one message.
        let is_over = AtomicBool::new(true);
        let slice = Slice::new(&is_over, &|| false);
        hooks.thread_start.call(&hooks.context);
        while !thread.is_told_to_exit.load(SeqCst) {
            match self.next_action(&thread) {
                _ if Phase::Exiting.is_reached() => _ = thread.parker.park_until(Instant::NEVER),
                Action::Ring(alarm) => alarm.ring(true),
                Action::Run(job) => match job.run(&slice) {
                    JobStatus::Done => {}
                    JobStatus::More(job) | JobStatus::Backlogged(job) | JobStatus::Stalled(job) => {
                        self.schedule(job);
                    }
                },
                Action::HandOver(next) => {
                    next.parker.unpark();
                    thread.parker.park_until(Instant::NEVER);
                }
                Action::Leave => break,
            }
        }
        hooks.thread_stop.call(&hooks.context);
        tsan::release(&*thread);
        thread.has_left.unpark();
    }
}
