//! Flushing on demand, and learning when the processor has dealt with the items.

use std::collections::BTreeMap;

use super::Batcher;
use crate::actor::{Actor, call};
use crate::base::{Handle, Ref, Value, Weak, error};
use crate::exec::{Future, Interest, Outcome, Promise, future};

/// The calls of the processor that a flush may have to wait for.
#[derive(Default)]
pub struct Flushes {
    /// For the call that is to take the present items.
    next: Option<Waiter>,
    /// `Some` while a call is running.
    running: Option<Vec<Waiter>>,
    /// The calls that have suspended, each by how many did so before it.
    suspended: BTreeMap<u64, Ref<Future>>,
    suspensions: u64,
    /// One future for those below that number, until it is ready, so that no flush lists them all
    /// again.
    joined: Option<(u64, Weak<Future>)>,
}

/// All who flush before one call share this.
pub struct Waiter(Promise, Ref<Future>);

impl Waiter {
    fn new(actor: &Actor) -> Self {
        let (promise, future) = Promise::quiet();
        future.set_owner(Some(actor.header().downgrade()));
        Self(promise, future)
    }

    pub fn finish(self, outcome: &Outcome) {
        self.0.settle(outcome.clone().map(|_| Value::default()));
    }
}

impl Flushes {
    pub fn begin_call(&mut self) {
        self.running = Some(self.next.take().into_iter().collect());
    }

    fn note_suspension(&mut self, call: &Future) -> u64 {
        self.suspended.insert(self.suspensions, call.to_ref());
        self.suspensions += 1;
        self.suspensions - 1
    }

    /// The items have been popped. Unless the processor did that, their waiter has no call to wait
    /// for, and is returned.
    pub fn note_pop(&mut self) -> Option<Waiter> {
        self.running.iter_mut().for_each(|waiters| waiters.extend(self.next.take()));
        self.next.take()
    }
}

fn join(calls: &[Ref<Future>]) -> Ref<Future> {
    future::join(&calls.iter().map(|call| &**call).collect::<Vec<_>>())
}

impl Batcher {
    /// Has the processor called now. The future is ready when it has dealt with every item that was
    /// pushed before, and fails if one of those calls does. The caller holds a reference of its own,
    /// since the call that this hastens may release every other.
    pub fn flush(&self) -> Ref<Future> {
        let actor = match self.live_actor() {
            Ok(actor) => actor,
            Err(error) => return Future::settled(Err(error)),
        };
        let mut state = self.state.lock();
        let has_items = state.len() > 0;
        if has_items && let Err(error) = self.ensure_call(&actor, &mut state, usize::MAX) {
            return Future::settled(Err(error));
        }
        let Flushes { next, running, suspended, suspensions, joined } = &mut state.flushes;
        let joined = joined.as_ref().and_then(|(end, all)| Some((*end, all.upgrade()?)));
        let earlier = joined.as_ref().filter(|(_, all)| !all.is_ready());
        let later = suspended.range(earlier.map_or(0, |it| it.0)..).map(|it| it.1);
        let suspended: Vec<_> = earlier.map(|it| &it.1).into_iter().chain(later).cloned().collect();
        let (end, mut calls) = (*suspensions, Vec::new());
        if let Some(waiters) = running {
            waiters.extend(waiters.is_empty().then(|| Waiter::new(&actor)));
            calls.push(waiters[0].1.clone());
        }
        let next = has_items.then(|| next.get_or_insert_with(|| Waiter::new(&actor)).1.clone());
        drop(state);

        calls.extend(self.join_suspended(suspended, end));
        if let Some(next) = next {
            // A kill drops the call without settling its waiter.
            let (waiter, owner) = (next.downgrade(), self.owner.clone());
            next.hold(actor.exit_future().subscribe(Interest::Watches, move |_| {
                let error = error!(Closed, "{owner} ended before its batcher was flushed");
                waiter.upgrade().inspect(|waiter| _ = waiter.settle(Err(error)));
            }));
            calls.push(next);
        }
        join(&calls)
    }

    /// One future for `calls`, which stand for all that are suspended and numbered below `end`.
    fn join_suspended(&self, mut calls: Vec<Ref<Future>>, end: u64) -> Option<Ref<Future>> {
        if calls.len() < 2 {
            return calls.pop();
        }
        let all = join(&calls);
        // As its reader, the batcher keeps it alive, quiet, and out of the reach of a flush's cancel.
        all.on_settled(Interest::Reads, |_| ());
        self.state.lock().flushes.joined = Some((end, all.downgrade()));
        Some(all)
    }

    /// The running call of the processor has returned. `outcome` is ready when it has ended.
    pub(super) fn end_call(&self, outcome: &Future) {
        let mut state = self.state.lock();
        let waiters = state.flushes.running.take().unwrap_or_default();
        let is_suspended = !outcome.is_ready();
        let key = is_suspended.then(|| state.flushes.note_suspension(outcome));
        drop(state);
        if waiters.is_empty() && key.is_none() {
            return;
        }
        waiters.iter().for_each(|waiter| call::depend_on(&waiter.0, outcome));
        let batcher = self.downgrade();
        outcome.on_answered(move |outcome| {
            let batcher = batcher.upgrade();
            let ended = batcher.as_ref().zip(key);
            ended.and_then(|(batcher, key)| batcher.state.lock().flushes.suspended.remove(&key));
            waiters.into_iter().for_each(|waiter| waiter.finish(outcome));
        });
    }
}
