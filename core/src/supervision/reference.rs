//! A reference to an actor of any language, or to something that stands for actors.

use std::ffi::CStr;
use std::time::Duration;

use crate::actor::{Actor, Delivery, Envelope};
use crate::base::error::Result;
use crate::base::handle::{Handle, Header, Ref};
use crate::base::value::Value;
use crate::error;
use crate::exec::future::{Future, Outcome, Promise, Subject};
use crate::supervision::router::Router;
use crate::supervision::supervised::Supervised;
use crate::supervision::supervisor::Supervisor;

/// See [`Actor::accept`].
pub(crate) type Accepted = Result<Option<Ref<Future>>>;

/// What a named call can be sent to.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Reference<'a> {
    Actor(&'a Actor),
    Supervised(&'a Supervised),
    Router(&'a Router),
    /// It has no methods, but it can be stopped, linked and monitored.
    Supervisor(&'a Supervisor),
}

impl<'a> Reference<'a> {
    /// Fails, naming the `argument`, if `handle` is another kind of object.
    pub fn new(handle: &'a Header, argument: &str) -> Result<Self> {
        (handle.downcast().map(Self::Actor))
            .or_else(|| handle.downcast().map(Self::Supervised))
            .or_else(|| handle.downcast().map(Self::Router))
            .or_else(|| handle.downcast().map(Self::Supervisor))
            .ok_or_else(|| error!(InvalidArgument, "`{argument}` does not refer to an actor"))
    }

    /// For a handle that `new` has accepted before.
    pub(crate) fn known(handle: &'a Header) -> Self {
        Self::new(handle, "handle").expect("its kind was checked")
    }

    /// The handle that this was made from.
    pub fn header(self) -> &'a Header {
        match self {
            Self::Actor(it) => it.header(),
            Self::Supervised(it) => it.header(),
            Self::Router(it) => it.header(),
            Self::Supervisor(it) => it.header(),
        }
    }

    /// Calls a method, and does not wait for it. `arguments` is a list, or nil for none.
    pub fn tell(self, method: &CStr, arguments: Value, delivery: Delivery) -> Result {
        let accepted = self.accept(&mut call(method, arguments)?, delivery);
        accepted
            .map(drop)
            .map_err(|error| delivery.report(format_args!("a call to {method:?}"), error))
    }

    /// Calls a method. Its result, or its refusal, arrives in the future.
    pub fn ask(self, method: &CStr, arguments: Value) -> Result<Ref<Future>> {
        self.queue(call(method, arguments)?, Envelope::set_reply)
    }

    /// Calls a method, and neither blocks nor mutes. The future is ready when the call is within the
    /// receiver's bound, and cancelling it takes the call back.
    pub fn tell_async(self, method: &CStr, arguments: Value) -> Result<Ref<Future>> {
        self.queue(call(method, arguments)?, Envelope::set_admission)
    }

    fn queue(
        self,
        mut envelope: Envelope,
        attach: fn(&mut Envelope, Promise),
    ) -> Result<Ref<Future>> {
        let (promise, future) = Promise::for_call();
        attach(&mut envelope, promise);
        match self.accept(&mut envelope, Delivery::Queue) {
            Ok(Some(offered)) => return Ok(offered),
            Ok(None) => {}
            Err(error) => envelope.refuse(error),
        }
        Ok(future)
    }

    /// Leaves a value for `receive`.
    pub fn send(self, value: Value, delivery: Delivery) -> Result {
        let accepted = self.accept(&mut Envelope::Value(value), delivery);
        accepted.map(drop).map_err(|error| delivery.report("a value", error))
    }

    pub(crate) fn accept(self, envelope: &mut Envelope, delivery: Delivery) -> Accepted {
        match self {
            Self::Actor(it) => it.accept(envelope, delivery),
            Self::Supervised(it) => it.accept(envelope, delivery).map(|()| None),
            Self::Router(it) => it.accept(envelope, delivery),
            Self::Supervisor(_) => Err(error!(NotFound, "a supervisor takes no calls or values")),
        }
    }

    /// Stops it for good. The future is ready when it has exited, and fails as
    /// [`Actor::stop_future`] does. A supervisor's fails if that of a child does.
    pub fn stop(self) -> Ref<Future> {
        match self {
            Self::Actor(it) => {
                let stopped = it.stop_future();
                it.stop();
                stopped
            }
            Self::Supervised(it) => it.stop(Outcome::clone),
            Self::Router(it) => it.for_all(|worker| worker.stop()),
            Self::Supervisor(it) => {
                let stopped = it.stop_future();
                it.stop();
                stopped
            }
        }
    }

    /// Kills it. A supervised actor is then restarted, as after a crash. The future never fails.
    pub fn kill(self) -> Ref<Future> {
        match self {
            Self::Actor(it) => ended(it, Actor::kill),
            Self::Supervised(it) => it.kill(),
            Self::Router(it) => it.for_all(|worker| worker.kill()),
            Self::Supervisor(it) => it.kill(),
        }
    }

    /// A future for its end, which fails with the reason if that was abnormal. A supervised
    /// reference ends when it is no longer restarted, and a router when all its workers have.
    pub fn exit(self) -> Ref<Future> {
        match self {
            Self::Actor(it) => exit_of(it, Outcome::clone),
            Self::Supervised(it) => it.end_future().follower(Outcome::clone),
            Self::Router(it) => it.for_all(|worker| worker.exit().follower(succeed)),
            Self::Supervisor(it) => it.exit(Outcome::clone),
        }
    }

    /// The actors that take its calls or, during a restart, took them last.
    pub fn actors(self) -> Vec<Ref<Actor>> {
        match self {
            Self::Actor(it) => vec![it.to_ref()],
            Self::Supervised(it) => it.latest().into_iter().collect(),
            Self::Router(it) => it.workers().flat_map(Reference::actors).collect(),
            Self::Supervisor(_) => Vec::new(),
        }
    }

    /// The one actor that it stands for now. During a restart, this waits for the next.
    pub fn resolve(self, timeout: Duration) -> Result<Ref<Actor>> {
        match self {
            Self::Actor(it) => Ok(it.to_ref()),
            Self::Supervised(it) => it.resolve(timeout),
            Self::Router(_) => Err(error!(InvalidArgument, "a router is not one actor")),
            Self::Supervisor(it) => Ok(it.own_actor().to_ref()),
        }
    }
}

fn call(method: &CStr, arguments: Value) -> Result<Envelope> {
    if arguments.data().is_some() {
        arguments.as_list().map_err(|error| error!(InvalidArgument, "`arguments`: {error}"))?;
    }
    Ok(Envelope::Call { method: method.into(), arguments, reply: None, admission: None })
}

pub(crate) fn succeed(_: &Outcome) -> Outcome {
    Ok(Value::default())
}

/// Ends `actor` by `end`, and gives a future for its exit.
pub(crate) fn ended(actor: &Actor, end: impl FnOnce(&Actor)) -> Ref<Future> {
    let future = exit_of(actor, succeed);
    end(actor);
    future
}

pub(crate) fn exit_of(actor: &Actor, map: fn(&Outcome) -> Outcome) -> Ref<Future> {
    let future = actor.exit_future().follower(map);
    future.set_subject(Subject::Exit);
    future.set_owner(Some(actor.header().downgrade()));
    future
}
