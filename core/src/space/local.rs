//! A store in this process's memory, under one lock that any thread may take.
//!
//! While the lock is free, no waiter matches a tuple that the strategy lets it reach, and no put
//! waits if there is room. A get, a query or a put that has to wait goes through these states:
//!
//! | State | Entered | A cancel or a timeout |
//! |---|---|---|
//! | Queued | Under the lock | Succeeds, and then takes the lock to dequeue it |
//! | Claimed | Under the lock, by whoever brings the tuple or the room | Is too late |
//! | Answered | By that thread, once it has unlocked | A get that is withdrawn or never read gives its tuple back |
//!
//! A future's lock nests inside the store's. No host code runs under either, so answers and drops
//! are [`Deferred`].

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::{mem, slice};

use super::id_list::Id;
use super::store::{Answer, Store, promise_of_match};
use super::template::Pattern;
use super::tuples::Tuples;
use super::waiters::{Waiter, WaiterId, Waiters};
use super::{Access, Strategy};
use crate::base::sync::MutexGuard;
use crate::base::{Error, Mutex, RUNTIME, Ref, Result, Value, error};
use crate::exec::future::step;
use crate::exec::{Future, Promise, Subject, WaitQueue};

pub struct LocalStore {
    me: Weak<Self>,
    state: Mutex<State>,
}

struct State {
    /// Tells its tuples from those of other spaces. It is never zero.
    number: u32,
    tuples: Tuples,
    capacity: usize,
    next_sequence: u64,
    waiters: Waiters,
    /// The puts that wait for room, oldest first.
    putters: WaitQueue<(Value, Promise)>,
    is_closed: bool,
    deferred: Vec<Deferred>,
}

/// A tuple or, after a miss, the lock.
type Found<'a> = std::result::Result<Value, MutexGuard<'a, State>>;

/// What may run host code, and so waits until the lock is released.
enum Deferred {
    Answer(Ref<Future>, Value, Access),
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
        self.deferred.push(Deferred::Drop(Box::new((promise, future, rest))));
        claimed
    }

    /// Serves every query that matches, and then the oldest get. True if there was such a get.
    fn offer(&mut self, tuple: &Value) -> bool {
        while let Some((access, Waiter { template, promise })) = self.waiters.pop_for(tuple) {
            if let Some(future) = self.claim(promise, template) {
                self.deferred.push(Deferred::Answer(future, tuple.clone(), access));
                if access == Access::Take {
                    self.note_taken(tuple);
                    return true;
                }
            }
        }
        false
    }

    #[inline]
    fn note_taken(&self, tuple: &Value) {
        tuple.as_tuple().inspect(|it| it.taken_from.store(self.number, Ordering::Relaxed));
    }

    #[inline(always)]
    fn take(&mut self, id: Id) -> Value {
        let tuple = self.tuples.remove(id);
        self.note_taken(&tuple);
        tuple
    }

    #[inline(always)]
    fn add(&mut self, tuple: Value) {
        self.next_sequence += 1;
        tuple.as_tuple().inspect(|it| it.sequence.store(self.next_sequence, Ordering::Relaxed));
        self.offer_or_insert(tuple);
    }

    /// A get that takes the tuple holds it in `deferred`, so no drop here is its last.
    #[inline(always)]
    fn offer_or_insert(&mut self, tuple: Value) {
        if self.waiters.is_empty() || !self.is_taken_at_once(&tuple) {
            self.tuples.insert(tuple);
        }
    }

    #[inline(never)]
    fn is_taken_at_once(&mut self, tuple: &Value) -> bool {
        !self.tuples.has_head() && self.waiters.may_want(tuple) && self.offer(tuple)
    }

    /// Serves waiters and puts until the module's invariant holds again.
    #[cold]
    fn serve(&mut self) {
        loop {
            if let Some(head) = self.tuples.head()
                && self.offer(&self.tuples.get(head).clone())
            {
                self.tuples.remove(head);
            } else if self.has_room()
                && let Some((tuple, promise)) = self.putters.pop_front()
            {
                if let Some(future) = self.claim(promise, tuple.clone()) {
                    self.deferred.push(Deferred::Answer(future, Value::default(), Access::Read));
                    self.add(tuple);
                }
            } else {
                return;
            }
        }
    }
}

/// Takes a wait out of its space when its future is settled or destroyed.
struct RemoveOnDrop<F: FnMut(&LocalStore)>(Weak<LocalStore>, F);

impl<F: FnMut(&LocalStore)> Drop for RemoveOnDrop<F> {
    fn drop(&mut self) {
        self.0.upgrade().inspect(|space| self.1(space));
    }
}

impl LocalStore {
    pub fn new(strategy: Strategy, capacity: usize, seed: u64) -> Arc<Self> {
        let state = State {
            number: RUNTIME.next_space.fetch_add(1, Ordering::Relaxed).max(1),
            tuples: Tuples::new(strategy, seed),
            capacity: if capacity == 0 { usize::MAX } else { capacity },
            next_sequence: 0,
            waiters: Waiters::default(),
            putters: WaitQueue::default(),
            is_closed: false,
            deferred: Vec::new(),
        };
        Arc::new_cyclic(|me| Self { me: me.clone(), state: Mutex::new(state) })
    }

    /// Ends a change to the tuples.
    #[inline(always)]
    fn unlock(&self, mut state: MutexGuard<'_, State>) {
        if !state.putters.is_empty() || !state.waiters.is_empty() && state.tuples.has_head() {
            state.serve();
        }
        state.tuples.shrink();
        if !state.deferred.is_empty() {
            self.run_deferred(state);
        }
    }

    #[inline(never)]
    fn run_deferred(&self, mut state: MutexGuard<'_, State>) {
        let deferred = mem::take(&mut state.deferred);
        // Each waiter makes two. The first to be served may release the space before the next is.
        let _hold = (deferred.len() > 2).then(|| self.me.upgrade());
        drop(state);
        for action in &deferred {
            // Whoever settles a future outright overrides even a claim.
            if let Deferred::Answer(future, value, access) = action
                && !future.settle(Ok(value.clone()))
                && *access == Access::Take
            {
                _ = self.give_back(slice::from_ref(value));
            }
        }
    }

    #[inline(always)]
    fn add_unless_closed(&self, mut state: MutexGuard<'_, State>, tuple: Value) -> Result {
        if state.is_closed {
            // Before the tuple, which may run host code.
            drop(state);
            return Err(closed());
        }
        state.add(tuple);
        self.unlock(state);
        Ok(())
    }

    #[cold]
    fn wait_for_room(&self, mut state: MutexGuard<'_, State>, tuple: Value) -> Ref<Future> {
        let (promise, future) = Promise::new();
        future.set_subject(Subject::RoomInSpace);
        // A put cannot be taken back, but a refund makes a cancel treat it as it does a get.
        future.set_refund(drop);
        let key = state.putters.push_back((tuple, promise));
        drop(state);
        future.hold(RemoveOnDrop(self.me.clone(), move |space| {
            let putter = space.state.lock().putters.remove(key);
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
        let (promise, future) = promise_of_match(&self.me, access);
        let key: WaiterId =
            state.waiters.insert(access, Waiter { template: template.into(), promise });
        drop(state);
        future.hold(RemoveOnDrop(self.me.clone(), move |space| {
            let waiter = space.state.lock().waiters.remove(&key);
            drop(waiter);
        }));
        future
    }

    /// Searches once, without waiting.
    #[inline(always)]
    fn find(&self, template: &[Pattern], access: Access) -> Result<Found<'_>> {
        let mut state = self.state.lock();
        let Some(id) = state.tuples.find(template) else { return Ok(Err(state)) };
        if access == Access::Read {
            return Ok(Ok(state.tuples.get(id).clone()));
        }
        step::take()?;
        let tuple = state.take(id);
        self.unlock(state);
        Ok(Ok(tuple))
    }

    #[cfg(all(test, not(loom)))]
    pub fn waiting_shape_count(&self) -> usize {
        self.state.lock().waiters.shape_count()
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

/// Fails those who still wait with a clearer error than a dropped promise would.
impl Drop for LocalStore {
    fn drop(&mut self) {
        _ = self.close();
    }
}

impl Store for LocalStore {
    fn put(&self, tuple: Value) -> Result<Answer<()>> {
        let state = self.state.lock();
        if !state.is_closed && !state.has_room() {
            return Ok(Answer::Later(self.wait_for_room(state, tuple)));
        }
        self.add_unless_closed(state, tuple).map(Answer::Now)
    }

    fn try_put(&self, tuple: Value) -> Result<Option<Value>> {
        let state = self.state.lock();
        if !state.has_room() {
            return Ok(Some(tuple));
        }
        self.add_unless_closed(state, tuple).map(|()| None)
    }

    fn overdraw(&self, tuple: Value) -> Result<Answer<()>> {
        self.add_unless_closed(self.state.lock(), tuple).map(Answer::Now)
    }

    fn give_back(&self, tuples: &[Value]) -> Result<Answer<()>> {
        let (mut state, mut result) = (self.state.lock(), Ok(()));
        for tuple in tuples {
            let taken_from = tuple.as_tuple().map(|it| &it.taken_from);
            match taken_from.filter(|it| it.load(Ordering::Relaxed) == state.number) {
                Some(taken_from) => {
                    taken_from.store(0, Ordering::Relaxed);
                    state.offer_or_insert(tuple.clone());
                }
                None => result = Err(error!(InvalidArgument, "the tuple is not out of this space")),
            }
        }
        self.unlock(state);
        result.map(Answer::Now)
    }

    fn poll(&self, template: &[Pattern], access: Access) -> Result<Answer> {
        Ok(Answer::Now(self.find(template, access)?.unwrap_or_default()))
    }

    fn wait(&self, template: &[Pattern], access: Access) -> Result<Answer> {
        match self.find(template, access)? {
            Ok(tuple) => Ok(Answer::Now(tuple)),
            Err(state) if state.is_closed => Err(closed()),
            Err(state) => Ok(Answer::Later(self.wait_for_tuple(state, template, access))),
        }
    }

    fn request(&self, template: &[Pattern], access: Access) -> Result<Ref<Future>> {
        match self.wait(template, access)? {
            Answer::Now(tuple) => {
                // The running step has taken it, and so is not refused this future.
                let (promise, future) = promise_of_match(&self.me, access);
                promise.settle(Ok(tuple));
                Ok(future)
            }
            Answer::Later(future) => Ok(future),
        }
    }

    fn poll_all(&self, template: &[Pattern], access: Access) -> Result<Answer<Vec<Value>>> {
        let mut state = self.state.lock();
        let found = state.tuples.find_all(template);
        if access == Access::Take && !found.is_empty() {
            step::take()?;
        }
        let found = found.into_iter().map(|id| match access {
            Access::Read => state.tuples.get(id).clone(),
            Access::Take => state.take(id),
        });
        let found = found.collect();
        self.unlock(state);
        Ok(Answer::Now(found))
    }

    fn size(&self) -> Result<Answer<usize>> {
        Ok(Answer::Now(self.state.lock().tuples.len()))
    }

    fn counters(&self) -> Option<Vec<(&'static str, u64)>> {
        let state = self.state.lock();
        let counts = [state.tuples.len(), state.waiters.len(), state.putters.len()];
        let counts = ["tuples", "waiting", "putting"].into_iter().zip(counts.map(|it| it as u64));
        Some(counts.chain([("puts", state.next_sequence)]).collect())
    }

    fn close(&self) -> Result<Answer<()>> {
        let mut state = self.state.lock();
        state.is_closed = true;
        let (waiters, putters) = (state.waiters.take_all(), state.putters.take_all());
        drop(state);
        waiters.iter().for_each(|waiter| _ = waiter.promise.fail_quietly(closed()));
        // A put that nobody looks at is a lost tuple, and is logged.
        putters.iter().for_each(|(_, promise)| _ = promise.settle(Err(closed())));
        Ok(Answer::Now(()))
    }
}
