//! One of a supervisor's children: an actor that it can make again, or another supervisor.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::node::Node;
use super::strand::Strand;
use super::{Restart, Supervisor};
use crate::actor::Actor;
use crate::base::{Handle, Phase, Ref, Result, error, warning};
use crate::exec::Future;
use crate::supervision::reference::{self, Reference};
use crate::supervision::supervised::Supervised;

/// Makes a started actor. It is never called twice at once.
pub type Factory = Box<dyn Fn() -> Result<Ref<Actor>> + Send + Sync>;

pub(super) struct Child {
    /// Children start in the order of their numbers.
    pub number: u64,
    spec: ChildSpec,
    /// Rises with each termination.
    terminations: AtomicU64,
}

pub(super) enum ChildSpec {
    Actor { reference: Ref<Supervised>, restart: Restart, factory: Factory },
    Supervisor(Ref<Supervisor>),
}

/// Why a supervisor stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StopReason {
    Request,
    /// Its last handle has gone, as when `main` returns. Nobody has asked for a deadline then, so a
    /// child gets the timeout again for as long as its backlog shrinks.
    Release,
}

/// A child between two terminations. An exit or a restart of one that is no longer current is
/// ignored: the supervisor caused that exit, and a later restart has replaced that restart.
#[derive(Clone)]
pub(super) struct Incarnation {
    pub child: Arc<Child>,
    terminations: u64,
}

impl Incarnation {
    pub fn is_current(&self) -> bool {
        self.terminations == self.child.terminations.load(Ordering::Relaxed)
    }
}

impl Child {
    pub fn new(number: u64, spec: ChildSpec) -> Arc<Self> {
        Arc::new(Self { number, spec, terminations: AtomicU64::new(0) })
    }

    pub fn incarnation(self: &Arc<Self>) -> Incarnation {
        Incarnation { child: self.clone(), terminations: self.terminations.load(Ordering::Relaxed) }
    }

    pub fn can_restart(&self) -> bool {
        match &self.spec {
            ChildSpec::Actor { reference, restart, .. } => {
                *restart != Restart::Never && reference.takes_another_actor()
            }
            ChildSpec::Supervisor(_) => true,
        }
    }

    pub fn is_restarted_after(&self, exit: &Result) -> bool {
        let always = matches!(self.spec, ChildSpec::Actor { restart: Restart::Always, .. });
        self.can_restart() && (always || exit.is_err())
    }

    /// Its own reference, or all of those below a nested supervisor.
    pub fn references(self: &Arc<Self>) -> Vec<Ref<Supervised>> {
        self.references_within(|_| true)
    }

    /// Makes its references urgent. A nested supervisor is visited once, however many above it
    /// stop.
    pub fn make_urgent(self: &Arc<Self>) {
        self.references_within(Node::note_urgency).iter().for_each(|it| it.make_urgent());
    }

    fn references_within(self: &Arc<Self>, enters: fn(&Node) -> bool) -> Vec<Ref<Supervised>> {
        let (mut unseen, mut found) = (vec![self.clone()], Vec::new());
        while let Some(child) = unseen.pop() {
            match &child.spec {
                ChildSpec::Actor { reference, .. } => found.push(reference.clone()),
                ChildSpec::Supervisor(inner) if enters(&inner.0) => {
                    unseen.extend(inner.0.children(..));
                }
                ChildSpec::Supervisor(_) => {}
            }
        }
        found
    }

    /// Gives the new actor and its reference, if there is one.
    pub async fn start(&self, strand: &Strand) -> Result<Option<(&Supervised, Ref<Actor>)>> {
        match &self.spec {
            // It was added while its siblings were terminated.
            ChildSpec::Actor { reference, .. } if !reference.is_vacant() => Ok(None),
            ChildSpec::Actor { reference, factory, .. } => {
                Ok(Some((reference, factory().inspect(|actor| reference.install(actor))?)))
            }
            ChildSpec::Supervisor(inner) => {
                strand.wait(&inner.0.restart_all()).await;
                Ok(None)
            }
        }
    }

    /// Ends what runs, by a kill if `end` takes too long, and waits for that. The child can be
    /// started again.
    pub async fn terminate(&self, strand: &Strand, end: fn(&Actor), timeout: Duration) {
        self.terminations.fetch_add(1, Ordering::Relaxed);
        match &self.spec {
            ChildSpec::Supervisor(inner) => strand.wait(&inner.0.terminate_all(end)).await,
            ChildSpec::Actor { reference, .. } => {
                let Some(actor) = reference.latest().filter(|_| !reference.is_vacant()) else {
                    return;
                };
                if !strand.wait_within(reference::ended(&actor, end), timeout).await {
                    kill(&actor, strand, timeout).await;
                }
                reference.vacate(&actor);
            }
        }
    }

    /// Ends the child for good once it has run the calls that it accepted, and waits for that.
    /// The supervisor must be free to restart it meanwhile. This gives the outcome of that stop.
    pub async fn stop(&self, strand: &Strand, timeout: Duration, why: StopReason) -> Ref<Future> {
        match &self.spec {
            ChildSpec::Supervisor(inner) => {
                let stopped = inner.stop_future();
                inner.0.stop(why);
                strand.wait(&stopped).await;
                stopped
            }
            ChildSpec::Actor { reference, .. } => stop(reference, strand, timeout, why).await,
        }
    }

    /// Ends a terminated child for good, and waits for that.
    pub async fn finish(&self, strand: &Strand, reason: &Result) {
        self.end(reason);
        if let ChildSpec::Supervisor(inner) = &self.spec {
            strand.wait(&inner.exit_with(reference::succeed)).await;
        }
    }

    /// Ends the child for good, without waiting. What still runs is killed if `reason` is an error.
    pub fn end(&self, reason: &Result) {
        self.terminations.fetch_add(1, Ordering::Relaxed);
        match &self.spec {
            // A shutdown stops it by its own age.
            ChildSpec::Supervisor(_) if reason.is_ok() && Phase::Stopping.is_reached() => {}
            ChildSpec::Supervisor(inner) if reason.is_ok() => inner.0.stop(StopReason::Request),
            ChildSpec::Supervisor(inner) => inner.own_actor().kill(),
            ChildSpec::Actor { reference, .. } => reference.end(reason.clone()),
        }
    }
}

async fn stop(
    reference: &Supervised,
    strand: &Strand,
    timeout: Duration,
    why: StopReason,
) -> Ref<Future> {
    if why == StopReason::Release {
        reference
            .close(error!(Closed, "the supervised actor has stopped: its supervisor was dropped"));
    }
    let backlog = || reference.latest().map_or(0, |actor| actor.event_count());
    let mut left = backlog();
    while !strand.wait_within(reference.stop_with(reference::succeed), timeout).await {
        let before = std::mem::replace(&mut left, backlog());
        if why == StopReason::Release && left < before {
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
        kill(&actor, strand, timeout).await;
        return Future::settled(Err(error));
    }
    reference.stop_future().to_ref()
}

async fn kill(actor: &Actor, strand: &Strand, timeout: Duration) {
    if !strand.wait_within(reference::ended(actor, Actor::kill), timeout).await {
        warning!("{actor} is stuck, and its supervisor goes on without it");
    }
}
