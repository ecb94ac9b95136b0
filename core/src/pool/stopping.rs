//! Waiting for a pool to be idle, and stopping it.

use std::mem;
use std::time::Duration;

use super::shared::{PoolShared, RETRY};
use super::work::{self, Discard, Item};
use super::worker::{self, Worker};
use crate::base::{Error, Handle, Phase, Ref, Result, Runtime, Status, Value, Weak, error};
use crate::exec::{ActorHooks, Future, Promise, Subject, wait_queue};

/// An entry in `end_waiters`, which goes when the waiter's future does.
struct EndWaiter(Weak<PoolShared>, wait_queue::Key);

impl Drop for EndWaiter {
    fn drop(&mut self) {
        let Some(pool) = self.0.upgrade() else { return };
        let promise = pool.lock().end_waiters.as_mut().and_then(|it| it.remove(self.1));
        drop(promise);
    }
}

impl PoolShared {
    /// Blocks until no task is queued, delayed or running.
    pub fn wait(&self, timeout: Duration) -> Result {
        if Worker::is_in(self) {
            return Err(error!(Deadlock, "a task of {self} cannot wait for all its tasks"));
        }
        let (promise, idle) = Promise::private();
        idle.set_subject(Subject::Task);
        let mut state = self.lock();
        idle.set_needs(&[&state.wait_nodes.threads]);
        let key = state.idle_waiters.push_back(promise);
        self.dispatch(state);
        let waited = self.check_threads().and_then(|()| Runtime::wait(&idle, timeout));
        let promise = self.lock().idle_waiters.remove(key);
        drop(promise);
        waited
    }

    /// Fails if it has tasks to run, no thread, and has just been refused one.
    fn check_threads(&self) -> Result {
        match self.lock().is_starved() && !Phase::Exiting.is_reached() {
            true => Err(error!(Exhausted, "{self} cannot start a thread for its tasks")),
            false => Ok(()),
        }
    }

    /// Refuses new tasks. With `force` it drops those that have not started, and otherwise runs
    /// them, each when it is due.
    ///
    /// The future is ready when the threads have ended, or at once for one of those threads.
    pub fn stop(&self, force: bool) -> Ref<Future> {
        self.begin_stop(force.then_some(Discard::Forced));
        self.end()
    }

    /// With a `cause`, it is forced.
    pub(super) fn begin_stop(&self, cause: Option<Discard>) {
        let mut state = self.lock();
        (state.is_started, state.is_stopping) = (true, true);
        state.backlog.lift_limit(false);
        state.backlog.lift_limit(true);
        let Some(cause) = cause.filter(|_| !mem::replace(&mut state.is_discarding, true)) else {
            return self.dispatch(state);
        };
        let items = state.backlog.take_all();
        self.dispatch(state);
        work::discard(items.into_iter().filter_map(Item::into_dropped), cause, &self.stopped());
        self.options.queue.as_ref().inspect(|queue| queue.clear());
    }

    /// For a pool that is stopping. It is ready when the threads have ended.
    fn end(&self) -> Ref<Future> {
        let (promise, ended) = Promise::quiet();
        ended.set_subject(Subject::Task);
        // Once the process is exiting, the threads have halted for good.
        if Worker::is_in(self) || Phase::Exiting.is_reached() {
            promise.settle(Ok(Value::default()));
        } else if let Err(error) = self.check_threads() {
            promise.settle(Err(error));
        } else {
            let mut state = self.lock();
            ended.set_needs(&[&state.wait_nodes.threads]);
            if let Some(waiters) = &mut state.end_waiters {
                let waiter = EndWaiter(self.downgrade(), waiters.push_back(promise));
                drop(state);
                ended.hold(waiter);
            } else {
                promise.settle(Ok(Value::default()));
            }
        }
        ended
    }

    /// A stop that is not forced, and a wait for it that no kill, timeout or interrupt ends.
    pub fn join(&self) {
        const POLL: Duration = Duration::from_millis(1);
        self.begin_stop(None);
        loop {
            // A pool with no thread may yet be refused one, so look again.
            let timeout = if self.lock().threads.is_empty() { RETRY } else { Duration::MAX };
            let ended = self.end();
            match Runtime::wait(&ended, timeout).map(|()| ended.read()) {
                Ok(Some(Ok(_))) => return,
                Ok(_) => worker::run_without_a_thread(self),
                Err(error) => {
                    if error.status() == Status::Deadlock {
                        self.fail_waits_for_this_thread(&error);
                    }
                    std::thread::sleep(POLL);
                }
            }
        }
    }

    /// Breaks a deadlock by failing the tasks' waits, since a join cannot fail.
    fn fail_waits_for_this_thread(&self, error: &Error) {
        const PROBE: Duration = Duration::from_millis(20);
        let sleepers: Vec<_> = self.lock().waits().map(|wait| wait.sleeper.clone()).collect();
        for sleeper in sleepers {
            // A task waits for this thread if waiting for the same thing is a deadlock.
            let probed = sleeper.awaited().map(|awaited| Runtime::wait(&awaited, PROBE));
            if probed.is_some_and(|it| it.is_err_and(|it| it.status() == Status::Deadlock)) {
                sleeper.interrupt(error.clone());
            }
        }
    }
}
