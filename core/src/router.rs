//! One reference that spreads its calls over several workers.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::actor::{Actor, Delivery, Letter};
use crate::error;
use crate::error::{Result, Status};
use crate::future::{self, Future};
use crate::handle::{Body, Handle, Header, Kind, Object, Ref};
use crate::reference::Reference;

/// Which worker is tried first.
#[derive(Clone, Copy)]
pub enum Routing {
    /// Each in turn.
    RoundRobin,
    /// The one with the fewest events.
    LeastBusy,
}

/// A router. It keeps its workers alive.
pub type Router = Object<RouterBody>;

/// What a [`Router`] holds.
pub struct RouterBody {
    workers: Box<[Ref<Header>]>,
    routing: Routing,
    calls: AtomicUsize,
}

impl Body for RouterBody {
    const KIND: Kind = Kind::Router;
}

impl Router {
    /// Each worker is an actor or a supervised reference.
    pub fn new(workers: &[Reference<'_>], routing: Routing) -> Result<Ref<Self>> {
        let is_worker =
            |it: &Reference| matches!(it, Reference::Actor(_) | Reference::Supervised(_));
        if workers.is_empty() || !workers.iter().all(is_worker) {
            return Err(error!(
                InvalidArgument,
                "a router needs one or more workers, each an actor"
            ));
        }
        let workers = workers.iter().map(|worker| worker.header().to_ref()).collect();
        Ok(Self::create(RouterBody { workers, routing, calls: AtomicUsize::new(0) }))
    }

    /// Passes over workers that have stopped, and over those that are full or restarting while
    /// another is not.
    pub(crate) fn accept(&self, letter: &mut Letter, delivery: Delivery) -> Result {
        let mut first = self.calls.fetch_add(1, Ordering::Relaxed) % self.workers.len();
        if let Routing::LeastBusy = self.routing {
            let load = |it| running(it).map_or(usize::MAX, |actor| actor.event_count());
            first = self.from(first).min_by_key(|&(_, it)| load(it)).map_or(first, |it| it.0);
        }
        let ready = self.from(first).filter_map(|(_, worker)| running(worker));
        if let Ok(accepted) = offer(ready, |actor| actor.accept(letter, Delivery::Try)) {
            return accepted;
        }
        let all = self.from(first).map(|(_, worker)| worker);
        offer(all, |worker| worker.accept(letter, delivery)).unwrap_or_else(|status| match status {
            Status::Full => Err(error!(Full, "no worker of the router has room")),
            _ => Err(error!(Closed, "no worker of the router takes calls any more")),
        })
    }

    fn from(&self, first: usize) -> impl Iterator<Item = (usize, Reference<'_>)> {
        let indices = (first..self.workers.len()).chain(0..first);
        indices.map(|index| (index, Reference::known(&self.workers[index])))
    }

    pub(crate) fn workers(&self) -> impl Iterator<Item = Reference<'_>> {
        self.from(0).map(|(_, worker)| worker)
    }

    /// A future for all those that `action` gives.
    pub(crate) fn for_all(&self, action: fn(Reference<'_>) -> Ref<Future>) -> Ref<Future> {
        let futures: Vec<_> = self.workers().map(action).collect();
        let futures: Vec<_> = futures.iter().map(|future| &**future).collect();
        future::join(&futures)
    }
}

fn running(worker: Reference<'_>) -> Option<Ref<Actor>> {
    let actor = match worker {
        Reference::Actor(actor) => actor.to_ref(),
        Reference::Supervised(supervised) => supervised.current()?,
        _ => return None,
    };
    (!actor.is_closing()).then_some(actor)
}

/// The first answer that another worker would not change. Otherwise `Full` if any worker was.
fn offer<W>(
    workers: impl Iterator<Item = W>,
    mut accept: impl FnMut(W) -> Result,
) -> std::result::Result<Result, Status> {
    let mut refusal = Status::Closed;
    for worker in workers {
        match accept(worker) {
            Err(error) if error.status() == Status::Full => refusal = Status::Full,
            Err(error) if error.status() == Status::Closed => {}
            answer => return Ok(answer),
        }
    }
    Err(refusal)
}
