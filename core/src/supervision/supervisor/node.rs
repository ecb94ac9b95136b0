//! A supervisor's children, and what it decides about them.

use std::collections::BTreeMap;
use std::mem;
use std::ops::RangeBounds;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::vec;

use super::child::{Child, ChildSpec, Incarnation, StopReason};
use super::policy::{History, Policy};
use super::strand::Strand;
use crate::actor::Actor;
use crate::base::{Error, Handle, Mutex, Phase, Ref, Result, Value, error, warning};
use crate::exec::{Future, Interest, Promise, current};
use crate::supervision::reference;
use crate::supervision::supervised::Supervised;

/// The part of a supervisor that its tasks share with the handle, and that may outlive it.
pub(super) struct Node {
    own_actor: Ref<Actor>,
    policy: Policy,
    decisions: Arc<Strand>,
    stopping: Arc<Strand>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By their numbers.
    children: BTreeMap<u64, Arc<Child>>,
    adopted: u64,
    history: History,
    parent: Option<(Weak<Node>, Weak<Child>)>,
    /// It has begun to stop, or has given up, and takes no more children.
    is_closed: bool,
    /// A supervisor above it is stopping, and has made its children urgent.
    is_urgent: bool,
    /// Whether a supervisor was ever nested in it.
    has_nested: bool,
}

trait Decision: std::future::Future<Output = ()> + Send + 'static {}

impl<T: std::future::Future<Output = ()> + Send + 'static> Decision for T {}

impl Node {
    pub fn new(own_actor: Ref<Actor>, policy: Policy) -> Arc<Self> {
        let (decisions, stopping) = (Strand::new(&own_actor), Strand::new(&own_actor));
        let node =
            Arc::new(Self { own_actor, policy, decisions, stopping, state: Mutex::default() });
        // However the supervisor's actor ends, by a kill or a shutdown too, no child is left
        // without it.
        let orphans = node.clone();
        node.own_actor.exit_future().on_settled(Interest::Watches, move |outcome| {
            orphans.end(&outcome.clone().map(drop));
        });
        node
    }

    pub fn own_actor(&self) -> &Actor {
        &self.own_actor
    }

    /// That of its decisions, and that of its stop. See [`Strand::progress`].
    pub fn progress(&self) -> [&Future; 2] {
        [self.decisions.progress(), self.stopping.progress()]
    }

    pub fn parent(&self) -> Option<(Arc<Self>, Arc<Child>)> {
        let (parent, child) = self.state.lock().parent.clone()?;
        parent.upgrade().zip(child.upgrade())
    }

    pub fn set_parent(&self, parent: &Arc<Self>, child: &Arc<Child>) {
        self.state.lock().parent = Some((Arc::downgrade(parent), Arc::downgrade(child)));
    }

    /// Whether `other` is this one, or is nested in it at any depth.
    pub fn contains(self: &Arc<Self>, other: &Arc<Self>) -> bool {
        let has_nested = self.state.lock().has_nested;
        let above = |it: &Arc<Self>| Some(has_nested.then(|| it.parent())??.0);
        std::iter::successors(Some(other.clone()), above).any(|it| Arc::ptr_eq(&it, self))
    }

    /// Whether it has begun to stop, or has given up.
    pub fn is_closed(&self) -> bool {
        self.own_actor.is_closing() || self.state.lock().is_closed
    }

    /// True the first time.
    pub fn note_urgency(&self) -> bool {
        !mem::replace(&mut self.state.lock().is_urgent, true)
    }

    /// In the order in which they start.
    pub fn children(&self, numbers: impl RangeBounds<u64>) -> Vec<Arc<Child>> {
        self.state.lock().children.range(numbers).map(|(_, child)| child.clone()).collect()
    }

    pub fn adopt(&self, spec: ChildSpec) -> Result<Incarnation> {
        let mut state = self.state.lock();
        if state.is_closed {
            drop(state);
            return Err(error!(Closed, "{} has stopped", *self.own_actor));
        }
        state.adopted += 1;
        state.has_nested |= matches!(spec, ChildSpec::Supervisor(_));
        let child = Child::new(state.adopted, spec);
        state.children.insert(child.number, child.clone());
        Ok(child.incarnation())
    }

    fn disown(&self, child: &Child, reason: &Result) {
        let removed = self.state.lock().children.remove(&child.number);
        drop(removed);
        child.end(reason);
    }

    /// Does nothing once the supervisor's actor has exited.
    fn decide<D: Decision>(self: &Arc<Self>, decision: impl FnOnce(Arc<Self>) -> D) {
        self.decisions.push(decision(self.clone()));
    }

    /// The future is settled when the decision is complete, or never will be.
    fn ask<D: Decision>(self: &Arc<Self>, decision: impl FnOnce(Arc<Self>) -> D) -> Ref<Future> {
        let (promise, done) = Promise::private();
        let decision = decision(self.clone());
        self.decisions.push(async move {
            decision.await;
            promise.settle(Ok(Value::default()));
        });
        self.waiting_for_decisions(done)
    }

    fn waiting_for_decisions(&self, future: Ref<Future>) -> Ref<Future> {
        future.set_needs(&[self.decisions.progress()]);
        future
    }

    pub fn watch(
        self: &Arc<Self>,
        incarnation: Incarnation,
        reference: &Supervised,
        actor: &Actor,
    ) {
        let node = Arc::downgrade(self);
        reference.watch(actor, move |reason| {
            if let Some(node) = node.upgrade().filter(|_| incarnation.is_current()) {
                node.report_exit(incarnation, reason);
            }
        });
    }

    fn report_exit(self: &Arc<Self>, incarnation: Incarnation, reason: Result) {
        self.decide(|node| node.child_exited(incarnation, reason));
    }

    async fn child_exited(self: Arc<Self>, incarnation: Incarnation, reason: Result) {
        let child = incarnation.child.clone();
        if !incarnation.is_current() {
            return;
        } else if !child.is_restarted_after(&reason) || Phase::Stopping.is_reached() {
            return self.disown(&child, &reason);
        } else if let Some(unwanted) = self.unwanted(std::slice::from_ref(&incarnation)) {
            return self.on_demand(&unwanted, move |node| node.report_exit(incarnation, reason));
        }
        let pause = self.state.lock().history.record(&self.policy, current::now());
        let Some(pause) = pause else { return self.give_up(reason).await };

        let affected = self.children(self.policy.strategy.affected(child.number));
        self.terminate(&affected, Actor::stop).await;
        self.restart_after(pause, affected.iter().map(Child::incarnation).collect());
    }

    /// Once the supervisor or the runtime is ending, `incarnations` are restarted only for a call
    /// that waits. If they are not to be restarted yet, this gives their references.
    fn unwanted(&self, incarnations: &[Incarnation]) -> Option<Vec<Ref<Supervised>>> {
        let is_ending = self.state.lock().is_closed || Phase::Draining.is_reached();
        let references = is_ending.then(|| references(incarnations))?;
        (!references.iter().any(|reference| reference.is_wanted())).then_some(references)
    }

    /// Calls `action` when the first of `references` is wanted.
    fn on_demand(
        self: &Arc<Self>,
        references: &[Ref<Supervised>],
        action: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) {
        let pending = Arc::new(Mutex::new(Some((Arc::downgrade(self), action))));
        for reference in references {
            let pending = pending.clone();
            reference.on_urgent_demand(Box::new(move |_| {
                let Some((node, action)) = pending.lock().take() else { return };
                node.upgrade().inspect(|node| action(node));
            }));
            reference.make_urgent();
        }
    }

    /// Ends `children`, last first, and waits for each.
    async fn terminate(&self, children: &[Arc<Child>], end: fn(&Actor)) {
        for child in children.iter().rev() {
            child.terminate(&self.decisions, end, self.policy.stop_timeout).await;
        }
    }

    pub fn terminate_all(self: &Arc<Self>, end: fn(&Actor)) -> Ref<Future> {
        self.ask(|node| async move { node.terminate(&node.children(..), end).await })
    }

    fn restart_after(self: &Arc<Self>, pause: Duration, incarnations: Vec<Incarnation>) {
        let (node, references) = (self.clone(), references(&incarnations));
        let restart = move || node.restart_soon(incarnations.into_iter());
        let Ok(timer) = self.own_actor.run_after(pause, restart) else { return };
        // A stop does not wait out the pause. One that is longer than a child gets to stop says that
        // the child is not expected back in time.
        let is_brief = pause < self.policy.stop_timeout || Phase::Draining.is_reached();
        for reference in references {
            let own_actor = self.own_actor.downgrade();
            reference.on_urgent_demand(Box::new(move |reference| match is_brief {
                true => _ = own_actor.upgrade().inspect(|own_actor| own_actor.hasten_timer(timer)),
                false => reference.end(Ok(())),
            }));
        }
    }

    fn restart_soon(self: &Arc<Self>, incarnations: vec::IntoIter<Incarnation>) {
        self.decide(|node| node.restart(incarnations));
    }

    async fn restart(self: Arc<Self>, mut incarnations: vec::IntoIter<Incarnation>) {
        if let Some(unwanted) = self.unwanted(incarnations.as_slice()) {
            return self.on_demand(&unwanted, move |node| node.restart_soon(incarnations));
        }
        while let Some(incarnation) = incarnations.find(Incarnation::is_current) {
            let child = incarnation.child.clone();
            if !child.can_restart() || Phase::Stopping.is_reached() {
                self.disown(&child, &Ok(()));
                continue;
            }
            match child.start(&self.decisions).await {
                Ok(Some((reference, actor))) => self.watch(incarnation, reference, &actor),
                Ok(None) => {}
                Err(error) => {
                    warning!("{} could not restart a child: {error}", *self.own_actor);
                    self.report_exit(incarnation, Err(error));
                    return self.restart_soon(incarnations);
                }
            }
        }
    }

    pub fn restart_all(self: &Arc<Self>) -> Ref<Future> {
        self.ask(|node| async move {
            node.state.lock().history = History::default();
            let incarnations: Vec<_> = node.children(..).iter().map(Child::incarnation).collect();
            node.restart(incarnations.into_iter()).await;
        })
    }

    async fn give_up(self: Arc<Self>, last: Result) {
        let Policy { max_restarts, period, .. } = self.policy;
        let last = last.map_or_else(|error| error.to_string(), |()| "a normal stop".into());
        let error = error!(
            Failed,
            "more than {max_restarts} restart(s) in {period:?}; the last for {last}"
        );
        let is_heard = self.parent().is_some() || self.own_actor.is_crash_heard();
        self.own_actor.scope().filter(|_| !is_heard).inspect(|scope| scope.report(&error));
        self.fail(error, Actor::stop).await;
    }

    pub fn kill_children(self: &Arc<Self>) -> Ref<Future> {
        let error = error!(Closed, "{} was killed", *self.own_actor);
        let done = self.ask(|node| node.fail(error, Actor::kill));
        self.waiting_for_decisions(done.follower(reference::succeed))
    }

    /// Terminates the children by `end`, and leaves it to the parent to restart them, if there is
    /// one.
    async fn fail(self: Arc<Self>, error: Error, end: fn(&Actor)) {
        if let Some((parent, child)) = self.parent() {
            let incarnation = child.incarnation();
            self.terminate(&self.children(..), end).await;
            return parent.report_exit(incarnation, Err(error));
        }
        self.state.lock().is_closed = true;
        for child in self.children(..).iter().rev() {
            child.terminate(&self.decisions, end, self.policy.stop_timeout).await;
            child.finish(&self.decisions, &Err(error.clone())).await;
        }
        self.own_actor.crash(error);
    }

    /// Stops the children, last first, and then the supervisor's actor.
    pub fn stop(self: &Arc<Self>, why: StopReason) {
        self.decide(|node| async move {
            if !mem::replace(&mut node.state.lock().is_closed, true) {
                node.stopping.push(node.clone().stop_children(why));
            }
        });
    }

    async fn stop_children(self: Arc<Self>, why: StopReason) {
        let children = self.children(..);
        // One that is stopping may call an older one that awaits its restart.
        children.iter().for_each(Child::make_urgent);
        for child in children.iter().rev() {
            let stopped = child.stop(&self.stopping, self.policy.stop_timeout, why).await;
            self.own_actor.share_stop_failure(&stopped);
        }
        self.decide(|node| async move { node.own_actor.stop() });
    }

    /// The supervisor's actor has exited. This waits for nothing.
    fn end(&self, reason: &Result) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let children = mem::take(&mut state.children);
        drop(state);
        children.values().rev().for_each(|child| child.end(reason));
        self.decisions.clear();
        self.stopping.clear();
        if let Some((parent, child)) = self.parent() {
            parent.decide(|parent| async move { parent.disown(&child, &Ok(())) });
        }
    }
}

fn references(incarnations: &[Incarnation]) -> Vec<Ref<Supervised>> {
    incarnations
        .iter()
        .filter(|incarnation| incarnation.is_current())
        .flat_map(|incarnation| incarnation.child.references())
        .collect()
}
