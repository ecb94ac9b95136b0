//! Supervisors: they restart the actors that fail, and give up when too many do.
//!
//! A supervisor runs on an actor of its own, in two [strands](strand). Its *decisions* take one, so
//! each is complete, with its waits for children, before the next begins. Its stop takes the other,
//! since a child that crashes then may need a restart to run the calls that it accepted.
//!
//! When a child exits, these are the decisions:
//!
//! 1. The exit is ignored if the supervisor caused it. A child that is not to be restarted is
//!    removed.
//! 2. If the supervisor or the runtime is ending, the rest waits until a call needs the child.
//! 3. The restart is recorded. One too many fails the supervisor, which its parent, if it has one,
//!    treats as a child's exit.
//! 4. The children that the strategy names are terminated, last first.
//! 5. After the back-off they are started, in order. A factory's failure counts as an exit.
//!
//! A stop closes the supervisor to new children, stops each child, last first, and then stops its
//! own actor. If that actor ends in any other way, the children end with it.
//!
//! Any thread may add a child, under the node's lock. Restarts happen only in decisions. The lock
//! is never held across a wait or a call to a child, and only the runtime's lock of the supervision
//! tree comes before it. A supervisor may wait for one that is nested in it, but never the other
//! way round.

mod child;
mod node;
mod policy;
mod strand;

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::time::Duration;

use crate::actor::call::Request;
use crate::actor::{self, Actor, Age, Delivery, Envelope};
use crate::base::{
    Error, Handle, Header, Object, Phase, RUNTIME, Ref, Result, UserData, error, impl_body,
};
use crate::exec::timer::{Schedule, TimerBody};
use crate::exec::{ExecutorHandle, Future, Outcome, gate, scope};
use crate::supervision::listing::first_helper_type;
use crate::supervision::reference::{self, Accepted, Reference};
use crate::supervision::supervised::Supervised;
pub use child::Factory;
use child::{ChildSpec, StopReason};
use node::Node;
pub use policy::{Policy, Restart, Strategy};

/// A supervisor. When it is destroyed, it stops its children.
pub type Supervisor = Object<SupervisorBody>;

/// What a [`Supervisor`] holds.
pub struct SupervisorBody(Arc<Node>);

impl_body!(SupervisorBody, Supervisor);

impl Drop for SupervisorBody {
    fn drop(&mut self) {
        // By then a shutdown is stopping its actor and the children, in the order of their ages.
        if !Phase::Stopping.is_reached() {
            self.0.stop(StopReason::Release);
        }
        gate::finish_static(|| self.exit_with(reference::succeed));
    }
}

impl SupervisorBody {
    fn own_actor(&self) -> &Actor {
        self.0.own_actor()
    }

    /// A future for its exit, which fails as the first of its children's stops did.
    fn stop_future(&self) -> Ref<Future> {
        let stopped = self.own_actor().stop_future();
        stopped.set_needs(&self.0.progress());
        stopped
    }

    /// A future for its exit, as changed by `map`.
    fn exit_with(&self, map: fn(&Outcome) -> Outcome) -> Ref<Future> {
        let exit = reference::exit_of(self.own_actor(), map);
        exit.set_needs(&self.0.progress());
        exit
    }
}

impl Supervisor {
    /// With no children. Restarts call the factories on `executor`, or else the shared scheduler.
    pub fn new(
        name: &CStr,
        executor: Option<&ExecutorHandle>,
        policy: Policy,
    ) -> Result<Ref<Self>> {
        let name = if name.is_empty() { c"supervisor" } else { name };
        // Its waits for children have timeouts of their own.
        let stop_timeout = Some(Duration::MAX);
        let context_type = first_helper_type();
        let options =
            actor::Options { name, executor, stop_timeout, context_type, ..Default::default() };
        let own_actor = Actor::new(options, UserData::default())?;
        own_actor.start()?;
        Ok(Self::create(SupervisorBody(Node::new(own_actor, policy))))
    }

    /// Starts a child, by calling `factory` on this thread. Restarts call it in a decision.
    pub fn supervise(&self, restart: Restart, factory: Factory) -> Result<Ref<Supervised>> {
        let factory: Factory = Box::new(move || {
            let actor = factory()?;
            match actor.is_started() {
                true => Ok(actor),
                false => Err(error!(InvalidArgument, "the factory did not start {}", *actor)),
            }
        });
        let [restarts, _] = self.0.progress();
        let since = Age::now();
        let (actor, reference) = (factory()?, Supervised::new(restarts));
        // A restart changes nothing in the order of a shutdown.
        let age = actor.age();
        let factory = Box::new(scope::bind(move || {
            let actor = age.replay(since, &factory)?;
            actor.set_age(age);
            actor.count_restart();
            Ok(actor)
        }));
        actor.scope().inspect(|scope| scope.add_member(reference.header()));
        reference.install(&actor);
        let spec = ChildSpec::Actor { reference: reference.clone(), restart, factory };
        let incarnation = self.0.adopt(spec).inspect_err(|_| actor.stop())?;
        self.0.watch(incarnation, &reference, &actor);
        Ok(reference)
    }

    /// Makes `inner` a child. When it gives up, this one treats that as the child's failure, and
    /// restarts all the children of `inner`, whose references stay valid.
    pub fn nest(&self, inner: &Self) -> Result {
        // Two nestings at once could close a cycle that neither sees.
        let _one_at_a_time = RUNTIME.supervision_tree.lock();
        if inner.0.contains(&self.0) || inner.0.parent().is_some() {
            let name = inner.own_actor();
            return Err(error!(InvalidArgument, "{name} has a parent, or would be its own"));
        }
        let incarnation = self.0.adopt(ChildSpec::Supervisor(inner.to_ref()))?;
        inner.0.set_parent(&self.0, &incarnation.child);
        Ok(())
    }
}

/// It has no methods, but it can be stopped, linked and monitored.
impl Reference for Supervisor {
    fn handle(&self) -> &Header {
        self.header()
    }

    fn accept(&self, _: &mut Envelope<'_>, _: Delivery) -> Accepted {
        Err(takes_no_calls())
    }

    fn set_timer(&self, _: Request<'_>, _: Schedule) -> Result<TimerBody> {
        Err(Delivery::Reply.report("a timer", takes_no_calls()))
    }

    /// Stops the children, last first, and then exits. The future fails if a child's does.
    fn stop(&self) -> Ref<Future> {
        let stopped = self.stop_future();
        self.0.stop(StopReason::Request);
        stopped
    }

    /// Kills the children. A nested supervisor has then failed, and any other has ended.
    fn kill(&self) -> Ref<Future> {
        match self.0.parent() {
            None => reference::ended(self.own_actor(), Actor::kill),
            Some(_) => self.0.kill_children(),
        }
    }

    fn exit(&self) -> Ref<Future> {
        self.exit_with(Outcome::clone)
    }

    fn is_alive(&self) -> bool {
        !self.0.is_closed()
    }

    fn name(&self) -> CString {
        self.own_actor().name().into()
    }

    fn event_count(&self) -> usize {
        0
    }

    fn links(&self) -> Vec<Ref<Actor>> {
        self.own_actor().linked()
    }

    fn resolve(&self, _: Duration) -> Result<Ref<Actor>> {
        Ok(self.own_actor().to_ref())
    }
}

fn takes_no_calls() -> Error {
    error!(NotFound, "a supervisor takes no calls or values")
}
