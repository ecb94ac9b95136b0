//! Changing the number of a router's workers. They are added and removed at the end of the list.

use std::collections::VecDeque;

use super::{
    Dispatch, Router, WorkerFactory, Workers, as_worker, if_draining, needs_workers, no_worker,
    settle_all,
};
use crate::actor::call;
use crate::base::{Handle, Header, Ref, Result, context, error};
use crate::exec::{Future, Promise};
use crate::supervision::reference::{self, Reference};

/// The call of [`Router::resize`] that is under way. It runs the factory, so it can hold no lock.
pub(super) struct Resizing {
    thread: u32,
    /// The counts that other threads have asked for meanwhile. They cannot wait for their turn, since
    /// the factory may need them.
    later: VecDeque<(usize, Promise)>,
}

impl Router {
    /// Makes the missing workers on this thread, or has the surplus ones run what they have accepted,
    /// and stop. The future is ready when that is done and all keys have moved, and fails as the first
    /// of those stops did. An error, such as the factory's, changes nothing.
    ///
    /// If another thread is in here, that one does it next, and an error arrives in the future.
    pub fn resize(&self, count: usize) -> Result<Ref<Future>> {
        if count == 0 {
            return Err(needs_workers());
        }
        let thread = context::thread_number();
        let mut members = self.members.lock();
        match &mut members.resizing {
            None => members.resizing = Some(Resizing { thread, later: VecDeque::new() }),
            Some(other) if other.thread == thread => {
                return Err(error!(Deadlock, "a router cannot be resized by its own factory"));
            }
            Some(other) => {
                let (promise, done) = Promise::new();
                other.later.push_back((count, promise));
                return Ok(done);
            }
        }
        drop(members);
        let done = self.resize_now(count);
        while let Some((count, promise)) = self.next_resize() {
            match self.resize_now(count) {
                Ok(done) => call::forward(&done, &promise),
                Err(error) => _ = promise.settle(Err(error)),
            }
        }
        done
    }

    /// With none left, the calling thread's turn ends.
    fn next_resize(&self) -> Option<(usize, Promise)> {
        let mut members = self.members.lock();
        let next = members.resizing.as_mut()?.later.pop_front();
        members.resizing.take_if(|_| next.is_none());
        next
    }

    fn resize_now(&self, count: usize) -> Result<Ref<Future>> {
        let members = self.members.lock();
        let (before, factory) = (members.workers.clone(), members.factory.clone());
        let is_stopped = members.is_stopped;
        drop(members);

        // Keys are tied to places in the list, so there a worker that has stopped keeps its place.
        let stays = |worker: &&Ref<Header>| self.is_keyed() || as_worker(worker).is_alive();
        let mut workers: Vec<_> = before.iter().filter(stays).cloned().collect();
        if is_stopped || !workers.iter().any(|worker| as_worker(worker).is_alive()) {
            return Err(no_worker());
        }
        let removed = workers.split_off(count.min(workers.len()));
        let kept = workers.len();
        let made = match factory {
            _ if kept == count => Ok(()),
            Some(factory) => {
                (kept..count).try_for_each(|_| make(&factory).map(|it| workers.push(it)))
            }
            None => {
                return Err(error!(
                    InvalidArgument,
                    "the router has no factory, so it cannot grow"
                ));
            }
        };
        let workers = Workers::from(workers);
        let dropped = before.iter().filter(|worker| !stays(worker));
        made.and_then(|()| self.set_members(&workers, removed.iter().chain(dropped)))
            .inspect_err(|_| workers[kept..].iter().for_each(|it| drop(as_worker(it).stop())))?;

        Ok(match &self.dispatch {
            Dispatch::Keyed(keyed) => keyed.set_workers(workers),
            Dispatch::Rotation(rotation) => {
                rotation.set_workers(workers);
                settle_all(removed.iter().map(|worker| as_worker(worker).stop()).collect())
            }
        })
    }

    /// Fails if the router has been stopped, since that stop has missed the new workers.
    fn set_members<'a>(
        &self,
        workers: &Workers,
        removed: impl Iterator<Item = &'a Ref<Header>>,
    ) -> Result {
        let mut leaving = self.members.lock().leaving.clone();
        leaving.retain(|worker| if_draining(worker).is_some());
        leaving.extend(removed.map(|worker| worker.downgrade()));
        let mut members = self.members.lock();
        if members.is_stopped {
            return Err(no_worker());
        }
        // The caller has the old list too, so no worker is destroyed under the lock.
        (members.workers, members.leaving) = (workers.clone(), leaving);
        members.resizes += 1;
        Ok(())
    }
}

fn make(factory: &WorkerFactory) -> Result<Ref<Header>> {
    let worker = factory()?;
    let made = reference::from_handle(&worker, "the factory's result")?;
    made.as_worker().ok_or_else(needs_workers)?;
    Ok(worker)
}
