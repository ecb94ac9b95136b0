//! Queues of tasks as objects of their own: for use by themselves, or as a pool's custom queue.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::task_handle::TaskHandle;
use super::task_queue::{Order, TaskKey, TaskQueue};
use crate::base::{Handle, Instant, Mutex, Object, Ref, Result, Runtime, Status, error, impl_body};
use crate::exec::{ActorHooks, Promise, Semaphore, WaitQueue, current, wait};

/// A blocking queue: ours, or the host's.
pub trait BlockingQueue: Send + Sync {
    /// Waits for room, or fails with `Timeout`.
    fn push(&self, task: &TaskHandle, timeout: Duration) -> Result;
    /// Waits for a task, or fails with `Timeout`.
    fn pop(&self, timeout: Duration) -> Result<Ref<TaskHandle>>;
    /// Drops every task.
    fn clear(&self);

    /// How many tasks with no delay it has, and how many delayed ones.
    fn sizes(&self) -> Result<[usize; 2]> {
        Err(error!(InvalidArgument, "only the host knows the size of its own queue"))
    }
}

/// A queue as a host holds it.
pub type Queue = Object<Box<dyn BlockingQueue>>;

impl_body!(Box<dyn BlockingQueue>, Queue);

/// A size of zero is no bound. Only the mixed order has a `delay_size` of its own.
pub fn create(order: Order, size: usize, delay_size: usize) -> Ref<Queue> {
    let plain = Semaphore::new(size);
    let delayed = if order == Order::Mixed { Semaphore::new(delay_size) } else { plain.clone() };
    let state =
        State { queue: TaskQueue::new(order), leader: None, followers: WaitQueue::default() };
    let shared = Shared { semaphores: [plain, delayed], state: Mutex::new(state) };
    Queue::create(Box::new(BuiltIn(Arc::new(shared))))
}

struct BuiltIn(Arc<Shared>);

struct Shared {
    /// For the tasks with no delay, and for the delayed ones.
    semaphores: [Arc<Semaphore>; 2],
    state: Mutex<State>,
}

/// Of the threads that wait for a task, only the leader watches the clock. Each is woken by
/// dropping its promise, and wakes the next if it leaves tasks behind.
struct State {
    queue: TaskQueue<Ref<TaskHandle>>,
    leader: Option<Promise>,
    followers: WaitQueue<Promise>,
}

/// Lets a task be removed from the queue that has it.
pub(super) struct QueueEntry(Weak<Shared>, TaskKey);

impl QueueEntry {
    /// For a task that has no work any more. Hold no lock.
    pub(super) fn remove(self) {
        let Some(shared) = self.0.upgrade() else { return };
        let task = shared.state.lock().queue.remove(self.1);
        task.inspect(|_| shared.release(self.1));
    }
}

impl Shared {
    fn semaphore(&self, is_delayed: bool) -> &Arc<Semaphore> {
        &self.semaphores[usize::from(is_delayed)]
    }

    fn release(&self, key: TaskKey) {
        self.semaphore(key.is_delayed).release(1);
    }

    fn pop_by(&self, deadline: Instant) -> Result<(TaskKey, Ref<TaskHandle>)> {
        let mut state = self.state.lock();
        let popped = loop {
            state.queue.advance(Instant::now);
            if let Some(first) = state.queue.pop() {
                break Ok(first);
            } else if deadline.has_passed() {
                break Err(error!(Timeout, "no task came due in time"));
            }
            let (promise, woken) = Promise::private();
            let (follower, wake_at) = if state.leader.is_some() {
                (Some(state.followers.push_back(promise)), deadline)
            } else {
                state.leader = Some(promise);
                (None, deadline.min(state.queue.next_due()))
            };
            drop(state);
            let waited = Runtime::wait(&woken, wake_at.remaining());
            state = self.state.lock();
            follower.and_then(|key| state.followers.remove(key));
            state.leader.take_if(|leader| leader.weak_future().is(&woken));
            match waited {
                Err(error) if error.status() != Status::Timeout => break Err(error),
                _ => {}
            }
        };
        if state.leader.is_none() && !state.queue.is_empty() {
            state.followers.pop_front();
        }
        popped
    }
}

impl BlockingQueue for BuiltIn {
    fn push(&self, task: &TaskHandle, timeout: Duration) -> Result {
        let is_delayed = task.urgency.due.is_some();
        if let Some(overdraft) = self.0.semaphore(is_delayed).acquire() {
            Runtime::wait(overdraft.paid(), timeout).inspect_err(|_| _ = overdraft.cancel())?;
        }
        let mut state = self.0.state.lock();
        let key = state.queue.new_key(task.urgency);
        state.queue.insert(key, task.to_ref());
        state.leader.take().or_else(|| state.followers.pop_front());
        drop(state);

        // A cancelled task would otherwise keep its permit until it is popped.
        if is_delayed || task.origin.is_some() {
            let entry = || QueueEntry(Arc::downgrade(&self.0), key);
            *task.entry.lock() = Some(entry());
            task.origin.as_ref().and(task.disposition()).inspect(|_| entry().remove());
        }
        Ok(())
    }

    fn pop(&self, timeout: Duration) -> Result<Ref<TaskHandle>> {
        current::admit("a pool's queue")?;
        let (key, task) = self.0.pop_by(wait::deadline(timeout))?;
        self.0.release(key);
        Ok(task)
    }

    fn clear(&self) {
        let tasks = self.0.state.lock().queue.take_all();
        tasks.iter().for_each(|&(key, _)| self.0.release(key));
    }

    fn sizes(&self) -> Result<[usize; 2]> {
        Ok(self.0.state.lock().queue.sizes())
    }
}
