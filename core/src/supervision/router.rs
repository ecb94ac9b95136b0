//! One reference that spreads its calls over several workers.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::actor::{Actor, Delivery, Envelope};
use crate::base::value::Arguments;
use crate::base::{
    Error, Handle, Header, Object, QuietMutex, Ref, Result, Status, Value, error, impl_body,
};
use crate::exec::timer::{Schedule, TimerBody};
use crate::exec::{Future, Interest, Promise, future};
use crate::supervision::reference::{self, Accepted, Reference};
use crate::supervision::relay::Relay;

/// How many workers a call may probe, on average. What one call does not use is saved for later
/// ones, so the limit shows only in a larger router that stays busy.
const PROBES_PER_CALL: usize = 32;
/// The savings are capped at this many probes of every worker.
const SAVED_SCANS: usize = 4;

/// Which worker is tried first.
#[derive(Clone, Copy)]
pub enum Routing {
    /// Each in turn.
    RoundRobin,
    /// The one with the fewest events.
    LeastBusy,
}

/// What a router needs to know of a reference, to choose among several.
pub trait Worker: Reference {
    /// Whether it will never take a call again.
    fn has_stopped(&self) -> bool;

    /// Whether it takes calls now, with no restart to wait for.
    fn is_available(&self) -> bool {
        !self.has_stopped()
    }

    /// How many calls it has yet to finish. `None` unless it is available.
    fn load(&self) -> Option<usize>;
}

/// A router. It keeps its workers alive.
pub type Router = Object<RouterBody>;

type Workers = Arc<[Ref<Header>]>;

/// What a [`Router`] holds.
pub struct RouterBody {
    workers: Workers,
    routing: Routing,
    /// Counts the calls of a router whose every call may probe all its workers, and needs no more.
    calls: AtomicUsize,
    /// For a larger one.
    rotation: QuietMutex<Rotation>,
    relay: Relay,
}

struct Rotation {
    /// Those that had not stopped when they were last counted.
    workers: Workers,
    next: usize,
    saved_probes: usize,
    /// How often a call has passed over a stopped worker since then.
    wasted_probes: usize,
}

/// One call's search for a worker.
struct Scan<'a> {
    workers: &'a [Ref<Header>],
    first: usize,
    /// The limit on its search for the best. It may try them all to find one that has not stopped.
    max_probes: usize,
    probes: usize,
    wasted_probes: usize,
}

impl_body!(RouterBody, Router);

impl Router {
    /// Each of `workers` must be a [`Worker`].
    pub fn new(workers: &[&dyn Reference], routing: Routing) -> Result<Ref<Self>> {
        if workers.is_empty() || workers.iter().any(|it| it.as_worker().is_none()) {
            return Err(error!(
                InvalidArgument,
                "a router needs one or more workers, each an actor"
            ));
        }
        let workers: Workers = workers.iter().map(|worker| worker.handle().to_ref()).collect();
        let saved_probes = SAVED_SCANS * workers.len();
        let rotation =
            Rotation { workers: workers.clone(), next: 0, saved_probes, wasted_probes: 0 };
        let (rotation, relay) = (QuietMutex::new(rotation), Relay::default());
        Ok(Self::create(RouterBody {
            workers,
            routing,
            calls: AtomicUsize::new(0),
            rotation,
            relay,
        }))
    }

    /// The workers that are still in turn are put in `held`, if they can change.
    fn begin_scan<'a>(&'a self, held: &'a mut Option<Workers>) -> Scan<'a> {
        let (workers, first, max_probes) = if self.workers.len() <= PROBES_PER_CALL {
            let count = self.workers.len();
            (&self.workers, self.calls.fetch_add(1, Relaxed) % count, count)
        } else {
            let mut rotation = self.rotation.lock();
            let Rotation { workers, next, saved_probes, .. } = &mut *rotation;
            let (first, max_probes) = (*next, workers.len().min(PROBES_PER_CALL + *saved_probes));
            *next = (first + 1) % workers.len().max(1);
            (&*held.insert(workers.clone()), first, max_probes)
        };
        Scan { workers, first, max_probes, probes: 0, wasted_probes: 0 }
    }

    fn end_scan(&self, scan: &Scan<'_>) {
        let count = scan.workers.len();
        if count <= PROBES_PER_CALL {
            return;
        }
        let mut rotation = self.rotation.lock();
        let saved_probes = (rotation.saved_probes + PROBES_PER_CALL).saturating_sub(scan.probes);
        rotation.saved_probes = saved_probes.min(SAVED_SCANS * count);
        // The next call need not look at the same ones.
        rotation.next += scan.probes.saturating_sub(1);
        rotation.wasted_probes += scan.wasted_probes;
        if rotation.wasted_probes >= count {
            let open = rotation.workers.iter().filter(|it| !as_worker(it).has_stopped());
            (rotation.workers, rotation.wasted_probes) = (open.cloned().collect(), 0);
        }
        rotation.next %= rotation.workers.len().max(1);
    }

    fn workers(&self) -> impl Iterator<Item = &dyn Reference> {
        self.workers.iter().map(|worker| reference::known(worker))
    }

    fn has_stopped(&self) -> bool {
        self.workers.iter().all(|worker| as_worker(worker).has_stopped())
    }

    /// A future for all those that `action` gives. If any fail, it has the failure of the first
    /// worker among them, but only once the others are ready too.
    fn for_all(&self, action: fn(&dyn Reference) -> Ref<Future>) -> Ref<Future> {
        let futures: Vec<_> = self.workers().map(action).collect();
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
}

impl Reference for Router {
    fn handle(&self) -> &Header {
        self.header()
    }

    /// Passes over workers that have stopped, and over those that are full or restarting while
    /// another is not.
    fn accept(&self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Accepted {
        let mut held = None;
        let mut scan = self.begin_scan(&mut held);
        if let Routing::LeastBusy = self.routing {
            scan.begin_at_least_busy();
        }
        let answer =
            scan.offer_to_ready(envelope).unwrap_or_else(|| scan.offer(envelope, delivery));
        self.end_scan(&scan);
        answer
    }

    fn set_timer(
        &self,
        method: &CStr,
        arguments: Arguments<'_>,
        schedule: Schedule,
    ) -> Result<TimerBody> {
        if self.has_stopped() {
            return Err(Delivery::Reply.report("a timer", no_worker()));
        }
        let actor = || self.workers().find_map(|worker| worker.actors().pop());
        self.relay.set_timer(self, ("router of", &actor), method, arguments, schedule)
    }

    fn stop(&self) -> Ref<Future> {
        self.relay.close(no_worker());
        self.for_all(|worker| worker.stop())
    }

    fn kill(&self) -> Ref<Future> {
        let killed = self.for_all(|worker| worker.kill());
        // A supervised worker is restarted instead.
        if self.has_stopped() {
            self.relay.close(no_worker());
        }
        killed
    }

    /// It ends when all its workers have, and never abnormally.
    fn exit(&self) -> Ref<Future> {
        self.for_all(|worker| worker.exit().follower(reference::succeed))
    }

    fn actors(&self) -> Vec<Ref<Actor>> {
        self.workers().flat_map(Reference::actors).collect()
    }

    fn resolve(&self, _: Duration) -> Result<Ref<Actor>> {
        Err(error!(InvalidArgument, "a router is not one actor"))
    }
}

impl Scan<'_> {
    fn worker(&self, offset: usize) -> &dyn Worker {
        as_worker(&self.workers[(self.first + offset) % self.workers.len()])
    }

    /// Counts a probe of a worker. `ask` gives `None` if that is not available.
    fn probe<T>(&mut self, offset: usize, ask: impl FnOnce(&dyn Worker) -> Option<T>) -> Option<T> {
        let worker = self.worker(offset);
        let answer = ask(worker);
        self.wasted_probes += usize::from(answer.is_none() && worker.has_stopped());
        self.probes = self.probes.max(offset + 1);
        answer
    }

    fn begin_at_least_busy(&mut self) {
        let mut best = (usize::MAX, 0);
        for offset in 0..self.max_probes {
            best = best.min((self.probe(offset, |it| it.load()).unwrap_or(usize::MAX), offset));
            if best.0 == 0 {
                break;
            }
        }
        self.first += best.1;
    }

    /// Gives the answer of the first worker that is running and has room.
    fn offer_to_ready(&mut self, envelope: &mut Envelope<'_>) -> Option<Accepted> {
        (0..self.max_probes).find_map(|offset| {
            self.probe(offset, |it| it.is_available().then_some(()))?;
            let answer = self.worker(offset).accept(envelope, Delivery::Try);
            (!matches!(status_of(&answer), Some(Status::Full | Status::Closed))).then_some(answer)
        })
    }

    /// Gives the first answer that another worker would not change.
    fn offer(&mut self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Accepted {
        let mut full = 0;
        for offset in 0..self.workers.len() {
            let answer = self.worker(offset).accept(envelope, delivery);
            match status_of(&answer) {
                Some(Status::Full) => full += 1,
                Some(Status::Closed) if self.worker(offset).has_stopped() => {
                    self.wasted_probes += 1;
                }
                _ => return answer,
            }
            if full == self.max_probes {
                break;
            }
        }
        Err(match full {
            0 => no_worker(),
            _ => error!(Full, "no worker of the router has room"),
        })
    }
}

fn no_worker() -> Error {
    error!(Closed, "no worker of the router takes calls any more")
}

fn status_of(answer: &Accepted) -> Option<Status> {
    answer.as_ref().err().map(|error| error.status())
}

fn as_worker(handle: &Header) -> &dyn Worker {
    reference::known(handle).as_worker().expect("`Router::new` checked it")
}
