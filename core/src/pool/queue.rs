//! Queues of tasks as objects of their own: for use by themselves, or to plug into a pool.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::line::{Key, Line, Order};
use super::ticket::Ticket;
use crate::base::clock::Instant;
use crate::base::error::{Result, Status};
use crate::base::handle::{Handle, Object, Ref, impl_body};
use crate::base::runtime::Runtime;
use crate::base::sync::Mutex;
use crate::error;
use crate::exec::actor_hooks::ActorHooks;
use crate::exec::future::{Future, Promise};
use crate::exec::semaphore::Semaphore;
use crate::exec::wait_queue::WaitQueue;
use crate::exec::{current, wait};

/// A blocking queue: ours, or the host's.
pub trait TaskQueue: Send + Sync {
    /// Waits for room, or fails with `Timeout`.
    fn push(&self, task: &Ticket, timeout: Duration) -> Result;
    /// Waits for a task, or fails with `Timeout`.
    fn pop(&self, timeout: Duration) -> Result<Ref<Ticket>>;
    /// Drops every task.
    fn clear(&self);
}

/// A queue as a host holds it.
pub type Queue = Object<Box<dyn TaskQueue>>;

impl_body!(Box<dyn TaskQueue>, Queue);

/// A size of zero is no bound. Only the mixed order has a `delay_size` of its own.
pub fn create(order: Order, size: usize, delay_size: usize) -> Ref<Queue> {
    let room = Semaphore::new(size);
    let delay_room = if order == Order::Mixed { Semaphore::new(delay_size) } else { room.clone() };
    let state = State { line: Line::new(order), leader: None, followers: WaitQueue::default() };
    let shared = Shared { rooms: [room, delay_room], state: Mutex::new(state) };
    Queue::create(Box::new(BuiltIn(Arc::new(shared))))
}

struct BuiltIn(Arc<Shared>);

struct Shared {
    /// For the tasks with no delay, and for the delayed ones.
    rooms: [Arc<Semaphore>; 2],
    state: Mutex<State>,
}

/// Of the threads that wait for a task, only the leader watches the clock. Each is woken by dropping
/// its promise, and wakes the next if it leaves tasks behind.
struct State {
    line: Line<Ref<Ticket>>,
    leader: Option<Promise>,
    followers: WaitQueue<Promise>,
}

/// Where a ticket is.
pub(super) struct Place(Weak<Shared>, Key);

impl Place {
    /// For a task that has no work any more. Hold no lock.
    pub(super) fn vacate(self) {
        let Some(shared) = self.0.upgrade() else { return };
        let task = shared.state.lock().line.remove(self.1);
        task.inspect(|_| shared.release(self.1));
    }
}

impl Shared {
    fn room(&self, is_delayed: bool) -> &Arc<Semaphore> {
        &self.rooms[usize::from(is_delayed)]
    }

    fn release(&self, key: Key) {
        self.room(key.is_delayed).release(1);
    }

    fn pop_by(&self, deadline: Instant) -> Result<(Key, Ref<Ticket>)> {
        let mut state = self.state.lock();
        let popped = loop {
            state.line.advance(Instant::now);
            if let Some(first) = state.line.pop() {
                break Ok(first);
            } else if deadline.has_passed() {
                break Err(error!(Timeout, "no task came due in time"));
            }
            let (promise, woken) = Promise::private();
            let (follower, wake_at) = if state.leader.is_some() {
                (Some(state.followers.push_back(promise)), deadline)
            } else {
                state.leader = Some(promise);
                (None, deadline.min(state.line.next_due()))
            };
            drop(state);
            let waited = Runtime::wait(&woken, wake_at.remaining());
            state = self.state.lock();
            follower.and_then(|key| state.followers.remove(key));
            state.leader.take_if(|leader| is_for(leader, &woken));
            match waited {
                Err(error) if error.status() != Status::Timeout => break Err(error),
                _ => {}
            }
        };
        if state.leader.is_none() && !state.line.is_empty() {
            state.followers.pop_front();
        }
        popped
    }
}

fn is_for(promise: &Promise, future: &Future) -> bool {
    promise.weak_future().is(future)
}

impl TaskQueue for BuiltIn {
    fn push(&self, task: &Ticket, timeout: Duration) -> Result {
        let is_delayed = task.urgency.due.is_some();
        if let Some(overdraft) = self.0.room(is_delayed).acquire() {
            Runtime::wait(overdraft.paid(), timeout).inspect_err(|_| _ = overdraft.cancel())?;
        }
        let mut state = self.0.state.lock();
        let key = state.line.new_key(task.urgency);
        state.line.insert(key, task.to_ref());
        state.leader.take().or_else(|| state.followers.pop_front());
        drop(state);

        // One that was cancelled would otherwise keep its place until its turn.
        if is_delayed || task.origin.is_some() {
            let place = || Place(Arc::downgrade(&self.0), key);
            *task.place.lock() = Some(place());
            task.origin.as_ref().and(task.fate()).inspect(|_| place().vacate());
        }
        Ok(())
    }

    fn pop(&self, timeout: Duration) -> Result<Ref<Ticket>> {
        current::admit("a pool's queue")?;
        let (key, task) = self.0.pop_by(wait::deadline(timeout))?;
        self.0.release(key);
        Ok(task)
    }

    fn clear(&self) {
        let tasks = self.0.state.lock().line.take_all();
        tasks.iter().for_each(|&(key, _)| self.0.release(key));
    }
}
