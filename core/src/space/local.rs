//! A store in this process's memory, under one lock.
//!
//! While the lock is free, no waiter matches a tuple that is within reach, and no put waits if
//! there is room. A waiter's future is claimed under the lock, so that a cancel or a timeout comes
//! either before the tuple is its own or too late. It is answered after the lock is released.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::template::Pattern;
use super::tuples::Tuples;
use super::waiters::{Place, Waiter, Waiters};
use super::{Access, Answer, Store, Strategy};
use crate::error;
use crate::error::{Error, Result};
use crate::future::{Future, Promise, Subject};
use crate::handle::Ref;
use crate::sync::{Mutex, MutexGuard};
use crate::value::Value;

pub struct Local {
    me: Weak<Self>,
    state: Mutex<State>,
}

struct State {
    tuples: Tuples,
    capacity: usize,
    next_sequence: u64,
    waiters: Waiters,
    /// The puts that wait for room, oldest first.
    putters: BTreeMap<u64, (Value, Promise)>,
    next_putter: u64,
    is_closed: bool,
    errands: Vec<Errand>,
}

/// What may run host code, and so waits until the lock is released.
enum Errand {
    /// With the tuple's sequence, if it was taken.
    Answer(Ref<Future>, Value, Option<u64>),
    Drop(#[expect(dead_code, reason = "it is only dropped")] Box<dyn Send>),
}

impl State {
    #[inline]
    fn has_room(&self) -> bool {
        self.tuples.len() < self.capacity
    }

    /// The future of `promise`, unless that was cancelled, timed out or destroyed first.
    fn claim(&mut self, promise: Promise, rest: impl Send + 'static) -> Option<Ref<Future>> {
        let future = promise.future();
        let claimed = future.clone().filter(|_| promise.claim());
        // After the answer, or it would fail the future.
        self.errands.push(Errand::Drop(Box::new((promise, future, rest))));
        claimed
    }

    /// Serves every query that matches, and then the oldest get. True if there was such a get.
    fn offer(&mut self, sequence: u64, tuple: &Value) -> bool {
        while let Some((access, Waiter { template, promise, taken })) = self.waiters.pop_for(tuple)
        {
            if let Some(future) = self.claim(promise, template) {
                taken.store(sequence, Ordering::Relaxed);
                let is_taken = access == Access::Take;
                self.errands.push(Errand::Answer(
                    future,
                    tuple.clone(),
                    is_taken.then_some(sequence),
                ));
                if is_taken {
                    return true;
                }
            }
        }
        false
    }

    #[inline]
    fn add(&mut self, tuple: Value) {
        self.next_sequence += 1;
        self.place(self.next_sequence, tuple);
    }

    /// A tuple that was taken is held by its errand, so no drop here is its last.
    #[inline]
    fn place(&mut self, sequence: u64, tuple: Value) {
        if self.tuples.has_head() || !self.waiters.may_want(&tuple) || !self.offer(sequence, &tuple)
        {
            self.tuples.insert(sequence, tuple);
        }
    }

    /// Restores what the module promises.
    #[cold]
    fn serve(&mut self) {
        loop {
            if let Some(head) = self.tuples.head()
                && self.offer(head.sequence, &self.tuples.get(head).clone())
            {
                self.tuples.remove(head);
            } else if self.has_room()
                && let Some((_, (tuple, promise))) = self.putters.pop_first()
            {
                if let Some(future) = self.claim(promise, tuple.clone()) {
                    self.errands.push(Errand::Answer(future, Value::default(), None));
                    self.add(tuple);
                }
            } else {
                return;
            }
        }
    }
}

/// Takes a wait out of its space when its future is settled or destroyed.
struct Exit<F: FnMut(&Local)>(Weak<Local>, F);

impl<F: FnMut(&Local)> Drop for Exit<F> {
    fn drop(&mut self) {
        self.0.upgrade().inspect(|space| self.1(space));
    }
}

impl Local {
    pub fn new(strategy: Strategy, capacity: usize, seed: u64) -> Arc<Self> {
        let state = State {
            tuples: Tuples::new(strategy, seed),
            capacity: if capacity == 0 { usize::MAX } else { capacity },
            next_sequence: 0,
            waiters: Waiters::default(),
            putters: BTreeMap::new(),
            next_putter: 0,
            is_closed: false,
            errands: Vec::new(),
        };
        Arc::new_cyclic(|me| Self { me: me.clone(), state: Mutex::new(state) })
    }

    /// Ends a change to the tuples.
    #[inline(always)]
    fn release(&self, mut state: MutexGuard<'_, State>) {
        if !state.putters.is_empty() || !state.waiters.is_empty() && state.tuples.has_head() {
            state.serve();
        }
        state.tuples.shrink();
        if !state.errands.is_empty() {
            self.run_errands(state);
        }
    }

    #[inline(never)]
    fn run_errands(&self, mut state: MutexGuard<'_, State>) {
        let errands = mem::take(&mut state.errands);
        drop(state);
        for errand in &errands {
            // A cancel that races with a change to its chain of futures overrides even a claim.
            if let Errand::Answer(future, value, taken) = errand
                && !future.settle(Ok(value.clone()))
                && let Some(sequence) = *taken
            {
                self.give_back(sequence, value.clone());
            }
        }
    }

    /// To its old place, even if the space is now full or closed.
    fn give_back(&self, sequence: u64, tuple: Value) {
        let mut state = self.state.lock();
        state.place(sequence, tuple);
        self.release(state);
    }

    #[cold]
    fn wait_for_room(&self, mut state: MutexGuard<'_, State>, tuple: Value) -> Ref<Future> {
        let (promise, future) = Promise::new();
        future.set_subject(Subject::RoomInSpace);
        // A put cannot be taken back, but this has a cancel treat it as it does a get.
        future.set_refund(drop);
        state.next_putter += 1;
        let number = state.next_putter;
        state.putters.insert(number, (tuple, promise));
        drop(state);
        future.hold(Exit(self.me.clone(), move |space| {
            let putter = space.state.lock().putters.remove(&number);
            drop(putter);
        }));
        future
    }

    #[cold]
    fn wait_for_tuple(
        &self,
        mut state: MutexGuard<'_, State>,
        template: &[Pattern],
        access: Access,
    ) -> Ref<Future> {
        let ((promise, future), taken) = (Promise::new(), Arc::default());
        future.set_subject(Subject::Tuple);
        if access == Access::Take {
            self.set_refund(&future, &taken);
        }
        let place: Place =
            state.waiters.insert(access, Waiter { template: template.into(), promise, taken });
        drop(state);
        future.hold(Exit(self.me.clone(), move |space| {
            let waiter = space.state.lock().waiters.remove(&place);
            drop(waiter);
        }));
        future
    }

    fn set_refund(&self, future: &Future, sequence: &Arc<AtomicU64>) {
        let (space, sequence) = (self.me.clone(), sequence.clone());
        future.set_refund(move |tuple| {
            // If the space is gone, so are all its tuples.
            space
                .upgrade()
                .inspect(|space| space.give_back(sequence.load(Ordering::Relaxed), tuple));
        });
    }

    /// Looks once. A miss gives the lock back.
    #[inline(always)]
    fn find(
        &self,
        template: &[Pattern],
        access: Access,
    ) -> std::result::Result<(u64, Value), MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        let Some(id) = state.tuples.find(template) else { return Err(state) };
        if access == Access::Read {
            return Ok((id.sequence, state.tuples.get(id).clone()));
        }
        let tuple = state.tuples.remove(id);
        self.release(state);
        Ok((id.sequence, tuple))
    }

    #[cfg(all(test, not(loom)))]
    pub fn index_count(&self) -> usize {
        self.state.lock().tuples.index_count()
    }
}

#[cold]
fn closed() -> Error {
    error!(Closed, "the space is closed")
}

/// Tells those who still wait why, unlike a promise that is just dropped.
impl Drop for Local {
    fn drop(&mut self) {
        _ = self.close();
    }
}

impl Store for Local {
    fn put(&self, tuple: Value) -> Result<Answer> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(closed());
        } else if !state.has_room() {
            return Ok(Answer::Later(self.wait_for_room(state, tuple)));
        }
        state.add(tuple);
        self.release(state);
        Ok(Answer::Now(Value::default()))
    }

    fn poll(&self, template: &[Pattern], access: Access) -> Result<Value> {
        Ok(self.find(template, access).map(|(_, tuple)| tuple).unwrap_or_default())
    }

    fn wait(&self, template: &[Pattern], access: Access) -> Result<Answer> {
        match self.find(template, access) {
            Ok((_, tuple)) => Ok(Answer::Now(tuple)),
            Err(state) if state.is_closed => Err(closed()),
            Err(state) => Ok(Answer::Later(self.wait_for_tuple(state, template, access))),
        }
    }

    fn request(&self, template: &[Pattern], access: Access) -> Result<Ref<Future>> {
        match self.find(template, access) {
            Ok((sequence, tuple)) => {
                let (promise, future) = Promise::new();
                if access == Access::Take {
                    self.set_refund(&future, &Arc::new(sequence.into()));
                }
                promise.settle(Ok(tuple));
                Ok(future)
            }
            Err(state) if state.is_closed => Err(closed()),
            Err(state) => Ok(self.wait_for_tuple(state, template, access)),
        }
    }

    fn poll_all(&self, template: &[Pattern], access: Access) -> Result<Vec<Value>> {
        let mut state = self.state.lock();
        let found = state.tuples.find_all(template).into_iter().map(|id| match access {
            Access::Read => state.tuples.get(id).clone(),
            Access::Take => state.tuples.remove(id),
        });
        let found = found.collect();
        self.release(state);
        Ok(found)
    }

    fn size(&self) -> Result<usize> {
        Ok(self.state.lock().tuples.len())
    }

    fn close(&self) -> Result {
        let mut state = self.state.lock();
        state.is_closed = true;
        let (waiters, putters) = (state.waiters.take_all(), mem::take(&mut state.putters));
        drop(state);
        waiters.iter().for_each(|waiter| _ = waiter.promise.fail_quietly(closed()));
        // A put that nobody looks at is a lost tuple, and is logged.
        putters.values().for_each(|(_, promise)| _ = promise.settle(Err(closed())));
        Ok(())
    }
}
