//! Queues of tasks as objects of their own: for use by themselves, or to plug into a pool.

use std::time::Duration;

use super::bound::Bound;
use super::line::{Line, Order};
use super::ticket::Ticket;
use crate::clock::Instant;
use crate::error::{Result, Status};
use crate::future::Promise;
use crate::handle::{Body, Handle, Kind, Object, Ref};
use crate::sync::Mutex;
use crate::{actor, error, stage, wait};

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

impl Body for Box<dyn TaskQueue> {
    const KIND: Kind = Kind::Queue;
}

/// A size of zero is no bound. Only the mixed order has a `delay_size` of its own.
pub fn create(order: Order, size: usize, delay_size: usize) -> Ref<Queue> {
    let delay_room = (order == Order::Mixed).then(|| Bound::new(delay_size));
    let (line, room) = (Line::new(order), Bound::new(size));
    let state = State { line, room, delay_room, poppers: Vec::new() };
    Queue::create(Box::new(BuiltIn(Mutex::new(state))))
}

struct BuiltIn(Mutex<State>);

struct State {
    line: Line<Ref<Ticket>>,
    room: Bound,
    delay_room: Option<Bound>,
    /// Dropping one wakes its thread.
    poppers: Vec<Promise>,
}

impl State {
    fn room(&mut self, is_delayed: bool) -> &mut Bound {
        self.delay_room.as_mut().filter(|_| is_delayed).unwrap_or(&mut self.room)
    }

    /// A delayed task that was cancelled would otherwise keep its place until it is due.
    fn take_spent(&mut self) -> Vec<Ref<Ticket>> {
        let spent = self.line.delayed_keys(|task| task.fate().is_some());
        spent.iter().for_each(|_| self.room(true).leave());
        spent.into_iter().filter_map(|key| self.line.remove(key)).collect()
    }
}

impl TaskQueue for BuiltIn {
    fn push(&self, task: &Ticket, timeout: Duration) -> Result {
        let is_delayed = task.urgency.due.is_some();
        let mut state = self.0.lock();
        if !state.room(is_delayed).try_enter() {
            let turn = state.room(is_delayed).queue_up();
            let spent = state.take_spent();
            drop((state, spent));
            let waited = actor::wait(&turn.0, timeout);
            state = self.0.lock();
            if state.room(is_delayed).end_turn(turn) && waited.is_err() {
                state.room(is_delayed).leave();
            }
            waited?;
        }
        let key = state.line.new_key(task.urgency);
        state.line.insert(key, task.to_ref());
        // All of them, since each has its own idea of when the next task is due.
        state.poppers.clear();
        Ok(())
    }

    fn pop(&self, timeout: Duration) -> Result<Ref<Ticket>> {
        stage::refuse("a pool's queue")?;
        let deadline = wait::deadline(timeout);
        loop {
            let mut state = self.0.lock();
            state.line.advance(Instant::now);
            if let Some((key, task)) = state.line.pop() {
                state.room(key.is_delayed).leave();
                return Ok(task);
            } else if deadline.has_passed() {
                return Err(error!(Timeout, "no task came due in time"));
            }
            let (promise, pushed) = Promise::private();
            state.poppers.retain(Promise::may_be_awaited);
            state.poppers.push(promise);
            let wake_at = deadline.min(state.line.next_due());
            drop(state);
            match actor::wait(&pushed, wake_at.remaining()) {
                Err(error) if error.status() != Status::Timeout => return Err(error),
                _ => {}
            }
        }
    }

    fn clear(&self) {
        let mut state = self.0.lock();
        let tasks = state.line.take_all();
        tasks.iter().for_each(|(key, _)| state.room(key.is_delayed).leave());
        drop(state);
    }
}
