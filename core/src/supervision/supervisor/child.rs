//! One of a supervisor's children: an actor that it can make again, or another supervisor.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::lane::Lane;
use super::node::Node;
use super::{Restart, Supervisor};
use crate::actor::Actor;
use crate::base::error::Result;
use crate::base::handle::{Handle, Ref};
use crate::base::log::warning;
use crate::base::runtime::Phase;
use crate::error;
use crate::exec::future::Future;
use crate::supervision::reference;
use crate::supervision::supervised::Supervised;

/// Makes a started actor. It is never called twice at once.
pub type Factory = Box<dyn Fn() -> Result<Ref<Actor>> + Send + Sync>;

pub(super) struct Child {
    /// Its place in the order in which its supervisor's children start.
    pub number: u64,
    role: Role,
    /// Rises with each halt.
    halts: AtomicU64,
}

pub(super) enum Role {
    Actor { reference: Ref<Supervised>, restart: Restart, factory: Factory },
    Supervisor(Ref<Supervisor>),
}

/// Why a supervisor stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Request,
    /// Its last handle has gone, as when `main` returns. Nobody has asked for a deadline then, so a
    /// child gets the timeout again for as long as its backlog shrinks.
    Release,
}

/// A child between two halts. It tells an exit that is news from one that the supervisor caused,
/// and a restart that is still due from one that a later restart has taken over.
#[derive(Clone)]
pub(super) struct Run {
    pub child: Arc<Child>,
    halts: u64,
}

impl Run {
    pub fn is_current(&self) -> bool {
        self.halts == self.child.halts.load(Ordering::Relaxed)
    }
}

impl Child {
    pub fn new(number: u64, role: Role) -> Arc<Self> {
        Arc::new(Self { number, role, halts: AtomicU64::new(0) })
    }

    pub fn run(self: &Arc<Self>) -> Run {
        Run { child: self.clone(), halts: self.halts.load(Ordering::Relaxed) }
    }

    pub fn can_restart(&self) -> bool {
        match &self.role {
            Role::Actor { reference, restart, .. } => {
                *restart != Restart::Never && reference.takes_another_actor()
            }
            Role::Supervisor(_) => true,
        }
    }

    pub fn is_restarted_after(&self, exit: &Result) -> bool {
        let always = matches!(self.role, Role::Actor { restart: Restart::Always, .. });
        self.can_restart() && (always || exit.is_err())
    }

    /// Its own reference, or all of those below a nested supervisor.
    pub fn references(self: &Arc<Self>) -> Vec<Ref<Supervised>> {
        self.references_within(|_| true)
    }

    /// Makes those urgent. A supervisor is entered once, however many above it stop.
    pub fn make_urgent(self: &Arc<Self>) {
        self.references_within(Node::note_urgency).iter().for_each(|it| it.make_urgent());
    }

    fn references_within(self: &Arc<Self>, enters: fn(&Node) -> bool) -> Vec<Ref<Supervised>> {
        let (mut unseen, mut found) = (vec![self.clone()], Vec::new());
        while let Some(child) = unseen.pop() {
            match &child.role {
                Role::Actor { reference, .. } => found.push(reference.clone()),
                Role::Supervisor(inner) if enters(&inner.0) => unseen.extend(inner.0.children(..)),
                Role::Supervisor(_) => {}
            }
        }
        found
    }

    /// Gives the new actor and its reference, if there is one.
    pub async fn start(&self, lane: &Lane) -> Result<Option<(&Supervised, Ref<Actor>)>> {
        match &self.role {
            // It was added while its siblings were halted.
            Role::Actor { reference, .. } if !reference.is_vacant() => Ok(None),
            Role::Actor { reference, factory, .. } => {
                Ok(Some((reference, factory().inspect(|actor| reference.install(actor))?)))
            }
            Role::Supervisor(inner) => {
                lane.wait(&inner.0.restart_all()).await;
                Ok(None)
            }
        }
    }

    /// Ends what runs, by a kill if `end` takes too long, and waits for that. The child can be
    /// started again.
    pub async fn halt(&self, lane: &Lane, end: fn(&Actor), timeout: Duration) {
        self.halts.fetch_add(1, Ordering::Relaxed);
        match &self.role {
            Role::Supervisor(inner) => lane.wait(&inner.0.halt_all(end)).await,
            Role::Actor { reference, .. } => {
                let Some(actor) = reference.latest().filter(|_| !reference.is_vacant()) else {
                    return;
                };
                if !lane.wait_within(reference::ended(&actor, end), timeout).await {
                    kill(&actor, lane, timeout).await;
                }
                reference.vacate(&actor);
            }
        }
    }

    /// Ends the child for good once it has run the calls that it accepted, and waits for that.
    /// The supervisor must be free to restart it meanwhile. This gives the outcome of that stop.
    pub async fn stop(&self, lane: &Lane, timeout: Duration, cause: Cause) -> Ref<Future> {
        match &self.role {
            Role::Supervisor(inner) => {
                let stopped = inner.stop_future();
                inner.0.stop(cause);
                lane.wait(&stopped).await;
                stopped
            }
            Role::Actor { reference, .. } => stop(reference, lane, timeout, cause).await,
        }
    }

    /// Ends a halted child for good, and waits for that.
    pub async fn finish(&self, lane: &Lane, reason: &Result) {
        self.end(reason);
        if let Role::Supervisor(inner) = &self.role {
            lane.wait(&inner.exit(reference::succeed)).await;
        }
    }

    /// Ends the child for good, without waiting. What still runs is killed if `reason` is an error.
    pub fn end(&self, reason: &Result) {
        self.halts.fetch_add(1, Ordering::Relaxed);
        match &self.role {
            // A shutdown stops it in its own place.
            Role::Supervisor(_) if reason.is_ok() && Phase::Stopping.is_reached() => {}
            Role::Supervisor(inner) if reason.is_ok() => inner.stop(),
            Role::Supervisor(inner) => inner.engine().kill(),
            Role::Actor { reference, .. } => reference.end(reason.clone()),
        }
    }
}

async fn stop(reference: &Supervised, lane: &Lane, timeout: Duration, cause: Cause) -> Ref<Future> {
    if cause == Cause::Release {
        reference
            .close(error!(Closed, "the supervised actor has stopped: its supervisor was dropped"));
    }
    let backlog = || reference.latest().map_or(0, |actor| actor.event_count());
    let mut left = backlog();
    while !lane.wait_within(reference.stop(reference::succeed), timeout).await {
        let before = std::mem::replace(&mut left, backlog());
        if cause == Cause::Release && left < before {
            continue;
        }
        let last = reference.latest();
        reference.kill();
        let Some(actor) = last else { break };
        let error = error!(
            Timeout,
            "{} was killed after its supervisor's stop timeout of {timeout:?}", *actor
        );
        warning!("{error}");
        kill(&actor, lane, timeout).await;
        return Future::settled(Err(error));
    }
    reference.stop_future().to_ref()
}

async fn kill(actor: &Actor, lane: &Lane, timeout: Duration) {
    if !lane.wait_within(reference::ended(actor, Actor::kill), timeout).await {
        warning!("{actor} is stuck, and its supervisor goes on without it");
    }
}
