//! Supervisors: they restart the actors that fail, and give up when too many do.
//!
//! A supervisor's decisions run one at a time, as messages of an actor of its own, the engine. A
//! supervisor may wait for the engine of one nested in it, but never the other way round.

mod child;
mod policy;

use std::ffi::CStr;
use std::mem;
use std::sync::{Arc, Weak};

use crate::actor::{self, Actor};
use crate::error;
use crate::error::{Error, Result};
use crate::future::{Future, Interest, Promise};
use crate::handle::{Body, Handle, Kind, Object, Ref};
use crate::host::Context;
use crate::log::warning;
use crate::process::{PerProcess, Phase};
use crate::reference;
use crate::stage;
use crate::supervised::Supervised;
use crate::sync::{Mutex, QuietMutex};
use crate::value::Value;
pub use child::Factory;
use child::{Child, FIRST_RUN};
use policy::History;
pub use policy::{Policy, Restart, Strategy};

/// A supervisor. When it is destroyed, it stops its children.
pub type Supervisor = Object<SupervisorBody>;

/// What a [`Supervisor`] holds.
pub struct SupervisorBody(Arc<Node>);

/// The part that the engine's messages share with the handle, and that may outlive it.
struct Node {
    engine: Ref<Actor>,
    policy: Policy,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// In the order in which they start.
    children: Vec<Arc<Child>>,
    history: History,
    parent: Option<(Weak<Node>, Weak<Child>)>,
    has_ended: bool,
}

impl Body for SupervisorBody {
    const KIND: Kind = Kind::Supervisor;
}

impl Drop for SupervisorBody {
    fn drop(&mut self) {
        self.stop();
    }
}

impl SupervisorBody {
    pub(crate) fn engine(&self) -> &Actor {
        &self.0.engine
    }

    /// Stops the children, last first, and then exits.
    pub(crate) fn stop(&self) {
        self.0.post(|node| node.wind_up(Ok(())));
    }

    /// Kills the children. A nested supervisor has then failed, and any other has ended.
    pub(crate) fn kill(&self) -> Ref<Future> {
        if self.0.parent().is_none() {
            return reference::ended(self.engine(), Actor::kill);
        }
        let error = error!(Closed, "{} was killed", self.engine());
        self.0.ask(|node| node.fail(error, Actor::kill)).follower(reference::succeed)
    }
}

impl Supervisor {
    /// With no children.
    pub fn new(name: &CStr, policy: Policy) -> Result<Ref<Self>> {
        let name = if name.is_empty() { c"supervisor" } else { name };
        let engine = Actor::new(actor::Options { name, ..Default::default() }, Context::default())?;
        engine.start()?;
        let node = Arc::new(Node { engine, policy, state: Mutex::default() });
        // However the engine ends, by a kill or a shutdown too, no child is left without it.
        let orphans = node.clone();
        node.engine.exit_future().on_settled(Interest::Watches, move |outcome| {
            orphans.end(&outcome.clone().map(drop));
        });
        Ok(Self::create(SupervisorBody(node)))
    }

    /// Starts a child, by calling `factory` on this thread. Restarts call it on the engine's.
    pub fn supervise(&self, restart: Restart, factory: Factory) -> Result<Ref<Supervised>> {
        let factory: Factory = Box::new(move || {
            let actor = factory()?;
            match actor.is_started() {
                true => Ok(actor),
                false => Err(error!(InvalidArgument, "the factory did not start {}", *actor)),
            }
        });
        let (actor, reference) = (factory()?, Supervised::new(self.engine()));
        let child = Child::actor(reference.clone(), restart, factory);
        reference.install(&actor);
        self.0.adopt(&child).inspect_err(|_| actor.stop())?;
        self.0.watch(&child, FIRST_RUN, &actor);
        Ok(reference)
    }

    /// Makes `inner` a child. When it gives up, this one treats that as the child's failure, and
    /// restarts all the children of `inner`, whose references stay valid.
    pub fn nest(&self, inner: &Self) -> Result {
        // Two nestings at once could close a cycle that neither sees.
        static NESTING: PerProcess<QuietMutex<()>> = PerProcess::new(QuietMutex::default);

        let child = Child::supervisor(inner.to_ref());
        let _one_at_a_time = NESTING.lock();
        let mut ancestors = std::iter::successors(Some(self.0.clone()), |it| Some(it.parent()?.0));
        if ancestors.any(|it| Arc::ptr_eq(&it, &inner.0)) || inner.0.parent().is_some() {
            let name = inner.engine();
            return Err(error!(InvalidArgument, "{name} has a parent, or would be its own"));
        }
        self.0.adopt(&child)?;
        inner.0.state.lock().parent = Some((Arc::downgrade(&self.0), Arc::downgrade(&child)));
        Ok(())
    }
}

impl Node {
    /// Does nothing once the engine has exited.
    fn post(self: &Arc<Self>, action: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let node = self.clone();
        _ = self.engine.post(move |_| action(&node));
    }

    /// The future is settled when `action` has run, or never will.
    fn ask(self: &Arc<Self>, action: impl FnOnce(&Arc<Self>) + Send + 'static) -> Ref<Future> {
        let (promise, done) = Promise::private();
        self.post(move |node| {
            action(node);
            promise.settle(Ok(Value::default()));
        });
        done
    }

    fn parent(&self) -> Option<(Arc<Self>, Arc<Child>)> {
        let (parent, child) = self.state.lock().parent.clone()?;
        parent.upgrade().zip(child.upgrade())
    }

    fn children(&self) -> Vec<Arc<Child>> {
        self.state.lock().children.clone()
    }

    fn adopt(&self, child: &Arc<Child>) -> Result {
        let mut state = self.state.lock();
        if state.has_ended {
            return Err(error!(Closed, "{} has stopped", *self.engine));
        }
        state.children.push(child.clone());
        Ok(())
    }

    fn disown(&self, child: &Arc<Child>, reason: &Result) {
        self.state.lock().children.retain(|other| !Arc::ptr_eq(other, child));
        child.end(reason);
    }

    fn watch(self: &Arc<Self>, child: &Arc<Child>, run: u64, actor: &Actor) {
        let (node, child) = (Arc::downgrade(self), Arc::downgrade(child));
        actor.exit_future().on_settled(Interest::Watches, move |outcome| {
            let reason = outcome.clone().map(drop);
            if let Some((node, child)) = node.upgrade().zip(child.upgrade()) {
                node.post(move |node| node.child_exited(&child, run, reason));
            }
        });
    }

    /// `run` tells an exit that is news from one that this supervisor caused or has dealt with.
    fn child_exited(self: &Arc<Self>, child: &Arc<Child>, run: u64, reason: Result) {
        let children = self.children();
        let position = children.iter().position(|other| Arc::ptr_eq(other, child));
        let Some(position) = position.filter(|_| run == child.run()) else { return };
        if !child.is_restarted_after(&reason) || Phase::Stopping.is_reached() {
            return self.disown(child, &reason);
        }
        let pause = self.state.lock().history.record(&self.policy, stage::now());
        let Some(pause) = pause else { return self.give_up(reason) };

        let affected = children[self.policy.strategy.affected(position, children.len())].to_vec();
        self.halt(&affected, Actor::stop);
        let runs: Vec<_> = affected.into_iter().map(|child| (child.run(), child)).collect();
        let node = self.clone();
        _ = self.engine.run_after(pause, move || node.restart(runs));
    }

    /// Ends `children`, last first, and waits for each.
    fn halt(&self, children: &[Arc<Child>], end: fn(&Actor)) {
        children.iter().rev().for_each(|child| child.halt(end, self.policy.stop_timeout));
    }

    fn restart(self: &Arc<Self>, children: Vec<(u64, Arc<Child>)>) {
        // One that was halted again meanwhile belongs to a later restart.
        let mut children = children.into_iter();
        while let Some((run, child)) = children.find(|(run, child)| *run == child.run()) {
            if !child.can_restart() || Phase::Stopping.is_reached() {
                self.disown(&child, &Ok(()));
                continue;
            }
            match child.start() {
                Ok(actor) => _ = actor.inspect(|actor| self.watch(&child, run, actor)),
                Err(error) => {
                    warning!("{} could not restart a child: {error}", *self.engine);
                    return self.post(move |node| {
                        node.child_exited(&child, run, Err(error));
                        node.restart(children.collect());
                    });
                }
            }
        }
    }

    fn restart_all(self: &Arc<Self>) {
        self.state.lock().history = History::default();
        self.restart(self.children().into_iter().map(|child| (child.run(), child)).collect());
    }

    fn give_up(self: &Arc<Self>, last: Result) {
        let Policy { max_restarts, period, .. } = self.policy;
        let last = last.map_or_else(|error| error.to_string(), |()| "a normal stop".into());
        let error = error!(
            Failed,
            "more than {max_restarts} restart(s) in {period:?}; the last for {last}"
        );
        self.fail(error, Actor::stop);
    }

    /// Halts the children by `end`, and leaves it to the parent to restart them, if there is one.
    fn fail(self: &Arc<Self>, error: Error, end: fn(&Actor)) {
        let Some((parent, child)) = self.parent() else { return self.wind_up(Err(error)) };
        let run = child.run();
        self.halt(&self.children(), end);
        parent.post(move |parent| parent.child_exited(&child, run, Err(error)));
    }

    fn wind_up(&self, reason: Result) {
        let mut state = self.state.lock();
        state.has_ended = true;
        let children = state.children.clone();
        drop(state);
        for child in children.iter().rev() {
            child.halt(Actor::stop, self.policy.stop_timeout);
            child.finish(&reason);
        }
        match reason {
            Ok(()) => self.engine.stop(),
            Err(error) => self.engine.crash(error),
        }
    }

    /// The engine has exited. This waits for nothing.
    fn end(&self, reason: &Result) {
        let mut state = self.state.lock();
        state.has_ended = true;
        let children = mem::take(&mut state.children);
        drop(state);
        children.iter().rev().for_each(|child| child.end(reason));
        if let Some((parent, child)) = self.parent() {
            parent.post(move |parent| parent.disown(&child, &Ok(())));
        }
    }
}
