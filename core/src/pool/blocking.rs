//! What a pool's thread does when its task waits.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::stall::Wait;
use super::worker::Worker;
use crate::base::{Handle, Ref, Result, Runtime, Weak, error};
use crate::exec::wait::ThreadOwner;
use crate::exec::{ActorHooks, Future, Sleeper, Subject};

/// How many subtasks may run one inside another on a thread's stack.
const MAX_NESTING: usize = 64;
/// A future that needs more than this many is looked through once, and not at each wait for it.
const MANY: usize = 256;

/// What a thread keeps between the steps of a wait.
#[derive(Default)]
pub struct WaitScratch {
    /// Whether the wait that is beginning has found a task of the pool to wait for.
    needs_task: Cell<bool>,
    /// The sleeper of the wait that is beginning.
    sleeper: Cell<Option<Arc<Sleeper>>>,
    /// The futures with many needs that it has looked through.
    scanned: RefCell<Vec<Weak<Future>>>,
}

impl Worker<'_> {
    /// All that `future` needs. A long list is skipped if it was scanned before, or no task is due.
    fn needs_of(&self, future: &Future) -> Vec<Ref<Future>> {
        future.all_needs_up_to(MANY).unwrap_or_else(|| {
            let mut known = self.waits.scanned.borrow_mut();
            known.retain(Weak::is_alive);
            if known.iter().any(|it| it.is(future)) || !self.pool.lock().backlog.may_pop() {
                return Vec::new();
            }
            known.push(future.downgrade());
            drop(known);
            future.all_needs()
        })
    }

    fn is_own_task(&self, future: &Future) -> bool {
        future.subject() == Subject::Task
            && future.owner().is_some_and(|owner| owner.is(self.pool.header()))
    }

    /// Runs the task that answers `future`, if it is in the queue.
    fn run_here(&self, future: &Future) {
        let mut state = self.pool.lock();
        let Some(key) = state.backlog.find(future) else { return };
        let item = state.backlog.remove(key);
        state.changes += 1;
        self.pool.dispatch(state);
        item.into_iter().for_each(|item| self.run_nested(key, item));
    }

    /// Has other threads start those of `tasks` that are in the queue.
    fn mark_needed(&self, tasks: &[&Future]) -> Result {
        let mut state = self.pool.lock();
        let queued: Vec<_> = tasks.iter().filter_map(|task| state.backlog.find(task)).collect();
        if !queued.is_empty() && !state.may_add_extra_thread() {
            return Err(error!(Exhausted, "{} has no thread left for a subtask", self.pool));
        }
        // They go ahead of earlier waits' tasks: depth first blocks the fewest threads.
        queued.into_iter().rev().for_each(|key| state.backlog.mark_needed(key));
        self.pool.dispatch(state);
        Ok(())
    }

    /// Whether a spare thread may run a needed task while this one waits.
    fn allows_spare(&self, future: &Future) -> bool {
        let is_unknown = || !matches!(future.subject(), Subject::Delay | Subject::Host);
        self.waits.needs_task.get()
            || future.owner().map_or_else(is_unknown, |it| it.is(self.pool.header()))
    }
}

impl ThreadOwner for Worker<'_> {
    fn before_waiting_for(&self, future: &Future, may_run_here: bool) -> Result {
        let needs = self.needs_of(future);
        let all = std::iter::once(future).chain(needs.iter().map(|it| &**it));
        let tasks: Vec<_> = all.clone().filter(|it| self.is_own_task(it)).collect();
        // One of several may fail and end the wait, which a thread that runs another would miss.
        // The same goes for a deadline.
        let is_single = |it: &Future| {
            !it.is_timed() && it.needs().iter().filter(|it| !it.is_ready()).count() <= 1
        };
        if tasks.is_empty() {
        } else if may_run_here
            && (1..MAX_NESTING).contains(&self.depth.get())
            && all.clone().all(is_single)
        {
            tasks.iter().take_while(|_| !future.is_ready()).for_each(|task| self.run_here(task));
        } else {
            self.mark_needed(&tasks)?;
        }
        self.waits.needs_task.set(!tasks.is_empty());
        Ok(())
    }

    fn before_sleeping(&self, _: &Future, sleeper: &Arc<Sleeper>) -> Result {
        // A thread's own hooks are no task.
        self.waits.sleeper.set((self.depth.get() > 0).then(|| sleeper.clone()));
        Ok(())
    }

    fn before_blocking(&self) -> Result {
        let Some(sleeper) = self.waits.sleeper.take() else { return Ok(()) };
        let Some(future) = sleeper.awaited() else { return Ok(()) };
        let allows_spare = self.allows_spare(&future);
        let mut state = self.pool.lock();
        let (node, is_searched) = state.wait_nodes.attach(&future);
        let wait = Wait { sleeper: sleeper.clone(), node, allows_spare };
        self.update_status(&mut state, |status| status.wait = Some(wait));
        self.pool.dispatch(state);
        if is_searched {
            Runtime::check_wait(&future, &sleeper).inspect_err(|_| self.after_blocking())?;
        }
        Ok(())
    }

    fn after_blocking(&self) {
        let (mut state, mut wait) = (self.pool.lock(), None);
        self.update_status(&mut state, |status| wait = status.wait.take());
        wait.into_iter().for_each(|wait| state.wait_nodes.detach(wait.node));
        self.pool.dispatch(state);
    }
}
