//! One reference that spreads its calls over several workers.
//!
//! The router keeps its [`Members`], which a [resize] changes. How a call finds its worker is in
//! [`rotation`] and [`keyed`], each of which has a lock and a list of the workers of its own, so a
//! call never takes the members' lock. No two of these locks are held together.

mod handover;
mod keyed;
mod resize;
mod rotation;

use std::ffi::CString;
use std::sync::Arc;
use std::time::Duration;

use crate::actor::call::{self, Request};
use crate::actor::{Actor, Delivery, Envelope};
use crate::base::{
    Error, Handle, Header, Mutex, Object, Ref, Result, Status, Value, Weak, error, impl_body,
};
use crate::exec::timer::{Schedule, TimerBody};
use crate::exec::{Future, Interest, Promise, future, scope};
use crate::supervision::reference::{self, Accepted, Reference};
use crate::supervision::relay::Relay;
use keyed::Keyed;
use resize::Resizing;
use rotation::Rotation;

/// Which worker gets a call.
#[derive(Clone, Copy)]
pub enum Routing {
    /// Each in turn.
    RoundRobin,
    /// The one with the fewest events.
    LeastBusy,
    /// The one that the call's first argument belongs to.
    ByKey,
}

/// What a router needs to know of a reference, to choose among several.
pub trait Worker: Reference {
    /// Whether it takes calls now, with no restart to wait for.
    fn is_available(&self) -> bool {
        self.is_alive()
    }

    /// How many calls it has yet to finish. `None` unless it is available.
    fn load(&self) -> Option<usize>;

    /// Whether one more call would have its mailbox drop one.
    fn would_drop(&self) -> bool {
        false
    }

    /// For a call that the router has accepted, and that this has refused since it is stopping. It is to
    /// run after those that this has. False if it is too late for that.
    fn accept_late(&self, _call: &mut Envelope<'_>) -> bool {
        false
    }
}

/// Makes a [`Worker`]. It is never called twice at once.
pub type WorkerFactory = Box<dyn Fn() -> Result<Ref<Header>> + Send + Sync>;

/// A router. It keeps its workers alive.
pub type Router = Object<RouterBody>;

type Workers = Arc<[Ref<Header>]>;

/// What a [`Router`] holds.
pub struct RouterBody {
    dispatch: Dispatch,
    members: Mutex<Members>,
    relay: Relay,
}

enum Dispatch {
    Rotation(Rotation),
    Keyed(Arc<Keyed>),
}

struct Members {
    /// As of the latest resize. There is at least one.
    workers: Workers,
    /// Those that a resize has removed. Each is kept alive by what it has yet to run.
    leaving: Vec<Weak<Header>>,
    factory: Option<Arc<WorkerFactory>>,
    resizing: Option<Resizing>,
    resizes: u64,
    is_stopped: bool,
}

impl_body!(RouterBody, Router);

impl Router {
    /// Each of `workers` must be a [`Worker`]. Without a `factory` it can shrink, but not grow.
    pub fn new(
        workers: &[&dyn Reference],
        routing: Routing,
        factory: Option<WorkerFactory>,
    ) -> Result<Ref<Self>> {
        if workers.is_empty() || workers.iter().any(|it| it.as_worker().is_none()) {
            return Err(needs_workers());
        }
        let workers: Workers = workers.iter().map(|worker| worker.handle().to_ref()).collect();
        let dispatch = match routing {
            Routing::RoundRobin => Dispatch::Rotation(Rotation::new(workers.clone(), false)),
            Routing::LeastBusy => Dispatch::Rotation(Rotation::new(workers.clone(), true)),
            Routing::ByKey => Dispatch::Keyed(Keyed::new(&workers)),
        };
        // A later worker joins the router's scope, whoever asks for it.
        let factory = factory.map(|make| Box::new(scope::bind(make)) as WorkerFactory);
        let members = Mutex::new(Members {
            workers,
            leaving: Vec::new(),
            factory: factory.map(Arc::new),
            resizing: None,
            resizes: 0,
            is_stopped: false,
        });
        Ok(Self::create(RouterBody { dispatch, members, relay: Relay::default() }))
    }

    /// How many workers it has, not counting those that a resize has removed.
    pub fn size(&self) -> usize {
        self.members.lock().workers.len()
    }

    fn workers(&self) -> Workers {
        self.members.lock().workers.clone()
    }

    /// The workers that have been removed and are still draining, and then the others. Keys move in
    /// that direction, so whoever waits for each in turn misses no call.
    fn everyone(&self) -> Vec<Ref<Header>> {
        let members = self.members.lock();
        let (workers, leaving) = (members.workers.clone(), members.leaving.clone());
        drop(members);
        leaving.iter().filter_map(if_draining).chain(workers.iter().cloned()).collect()
    }

    fn for_everyone(&self, action: fn(&dyn Reference) -> Ref<Future>) -> Ref<Future> {
        settle_all(self.everyone().iter().map(|it| action(reference::known(it))).collect())
    }

    /// Settles `promise` when all its workers have ended, those of later resizes too.
    fn watch_workers(&self, promise: Promise) {
        let Some(exit) = promise.future() else { return };
        let (router, resizes) = (self.downgrade(), self.members.lock().resizes);
        let ended = self.for_everyone(|worker| worker.exit().follower(reference::succeed));
        exit.set_needs(&[&ended]);
        exit.hold(ended.subscribe(Interest::Reads, move |_| {
            match router.upgrade().filter(|router| router.members.lock().resizes != resizes) {
                Some(router) => router.watch_workers(promise),
                None => _ = promise.settle(Ok(Value::default())),
            }
        }));
    }
}

impl Reference for Router {
    fn handle(&self) -> &Header {
        self.header()
    }

    fn accept(&self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Accepted {
        match &self.dispatch {
            Dispatch::Rotation(rotation) => rotation.accept(envelope, delivery),
            Dispatch::Keyed(keyed) => keyed.accept(envelope, delivery),
        }
    }

    fn set_timer(&self, request: Request<'_>, schedule: Schedule) -> Result<TimerBody> {
        if !self.is_alive() {
            return Err(Delivery::Reply.report("a timer", no_worker()));
        } else if self.is_keyed() && request.key().is_none() {
            return Err(keyed::no_key());
        }
        let actor = || self.workers().iter().find_map(|worker| as_worker(worker).actors().pop());
        self.relay.set_timer(self, ("router of", &actor), request, schedule)
    }

    fn stop(&self) -> Ref<Future> {
        self.relay.close(no_worker());
        let mut members = self.members.lock();
        members.is_stopped = true;
        // It may refer to whatever owns the router.
        let factory = members.factory.take();
        drop((members, factory));
        let moved = match &self.dispatch {
            Dispatch::Keyed(keyed) => keyed.close(),
            Dispatch::Rotation(_) => None,
        };
        let Some(moved) = moved else { return self.for_everyone(|worker| worker.stop()) };
        // The calls that are held for moved keys have to reach their new workers first.
        let (router, (promise, stopped)) = (self.to_ref(), Promise::quiet());
        stopped.set_needs(&[&moved]);
        moved.on_settled(Interest::Watches, move |_| {
            call::forward(&router.for_everyone(|worker| worker.stop()), &promise);
        });
        stopped
    }

    fn kill(&self) -> Ref<Future> {
        let killed = self.for_everyone(|worker| worker.kill());
        // A supervised worker is restarted instead.
        if !self.is_alive() {
            self.relay.close(no_worker());
        }
        killed
    }

    /// It ends when all its workers have, and never abnormally.
    fn exit(&self) -> Ref<Future> {
        let (promise, exit) = Promise::quiet();
        self.watch_workers(promise);
        exit
    }

    fn actors(&self) -> Vec<Ref<Actor>> {
        self.everyone().iter().flat_map(|worker| as_worker(worker).actors()).collect()
    }

    fn is_alive(&self) -> bool {
        let is_stopped = self.members.lock().is_stopped;
        !is_stopped && self.workers().iter().any(|worker| as_worker(worker).is_alive())
    }

    fn name(&self) -> CString {
        as_worker(&self.workers()[0]).name()
    }

    fn event_count(&self) -> usize {
        let held = match &self.dispatch {
            Dispatch::Rotation(_) => 0,
            Dispatch::Keyed(keyed) => keyed.held_calls(),
        };
        let taken: usize = self.everyone().iter().map(|it| as_worker(it).event_count()).sum();
        held + taken + self.relay.event_count()
    }

    fn is_keyed(&self) -> bool {
        matches!(self.dispatch, Dispatch::Keyed(_))
    }

    /// By key, any worker may be the one.
    fn would_hold_back(&self) -> bool {
        let workers = self.workers();
        let mut open = workers.iter().map(|it| as_worker(it)).filter(|it| it.is_alive()).peekable();
        match &self.dispatch {
            Dispatch::Keyed(keyed) => {
                keyed.would_hold_back() || open.any(|it| it.would_hold_back())
            }
            Dispatch::Rotation(_) => {
                open.peek().is_some() && open.all(|worker| worker.would_hold_back())
            }
        }
    }

    fn resolve(&self, _: Duration) -> Result<Ref<Actor>> {
        Err(error!(InvalidArgument, "a router is not one actor"))
    }
}

/// A future for all of `futures`. If any fail, it has the failure of the first among them, but only
/// once the others are ready too.
fn settle_all(futures: Vec<Ref<Future>>) -> Ref<Future> {
    let ends: Vec<_> = futures.iter().map(|it| it.follower(reference::succeed)).collect();
    ends.iter().zip(&futures).for_each(|(end, future)| _ = end.set_needs(&[future]));
    let ended = future::join(&ends.iter().map(|end| &**end).collect::<Vec<_>>());
    let (promise, all) = Promise::quiet();
    all.set_needs(&[&ended]);
    all.hold(ended.subscribe(Interest::Reads, move |_| {
        let failure = futures.iter().find_map(|future| future.read()?.err());
        promise.settle(failure.map_or(Ok(Value::default()), Err));
    }));
    all
}

fn if_draining(removed: &Weak<Header>) -> Option<Ref<Header>> {
    removed.upgrade().filter(|worker| !as_worker(worker).exit().is_ready())
}

fn needs_workers() -> Error {
    error!(InvalidArgument, "a router needs one or more workers, each an actor")
}

fn no_worker() -> Error {
    error!(Closed, "no worker of the router takes calls any more")
}

/// The same, with why one of them has refused.
fn no_worker_since(refusal: &Error) -> Error {
    error!(Closed, "{}: {refusal}", no_worker())
}

fn status_of(answer: &Accepted) -> Option<Status> {
    answer.as_ref().err().map(|error| error.status())
}

fn as_worker(handle: &Header) -> &dyn Worker {
    reference::known(handle).as_worker().expect("it was checked when it joined")
}
