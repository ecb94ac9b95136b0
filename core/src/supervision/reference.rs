//! A reference to an actor of any language, or to something that stands for actors.
//!
//! A host holds a reference as a handle, and [`from_handle`] finds the [`Reference`] behind that. A
//! later layer adds a kind by implementing the trait for its object, and calling [`register_kind`].

use std::ffi::CString;
use std::sync::OnceLock;
use std::time::Duration;

use crate::actor::call::Request;
use crate::actor::{Actor, Delivery, Envelope};
use crate::base::handle::{Kind, Typed};
use crate::base::runtime::{Part, part};
use crate::base::{Handle, Header, RUNTIME, Ref, Result, Status, Value, error};
use crate::exec::timer::Schedule;
use crate::exec::timer::TimerBody;
use crate::exec::{Future, Outcome, Promise, Subject};
use crate::supervision::router::{Router, Worker};
use crate::supervision::supervised::Supervised;
use crate::supervision::supervisor::Supervisor;

/// See [`Reference::accept`].
pub type Accepted = Result<Option<Ref<Future>>>;

/// What a named or typed call can be sent to.
pub trait Reference: Sync {
    /// The object that implements it.
    fn handle(&self) -> &Header;

    /// On success it has taken the envelope's promise. On failure the envelope is whole, and can go
    /// elsewhere. One that asks for its admission may get a future in place of its own.
    fn accept(&self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Accepted;

    /// Calls a method later. What has no mailbox of its own uses a [`Relay`](super::relay::Relay).
    fn set_timer(&self, request: Request<'_>, schedule: Schedule) -> Result<TimerBody>;

    /// Stops it for good. The future is ready when it has exited, and fails as
    /// [`Actor::stop_future`] does.
    fn stop(&self) -> Ref<Future>;

    /// Kills it. The future never fails.
    fn kill(&self) -> Ref<Future>;

    /// A future for its end, which fails with the reason if that was abnormal.
    fn exit(&self) -> Ref<Future>;

    /// The actors of this process that take its calls or, during a restart, took them last.
    fn actors(&self) -> Vec<Ref<Actor>> {
        Vec::new()
    }

    /// Whether it takes calls, or will after a restart.
    fn is_alive(&self) -> bool;

    /// The name of its actor, or of its first worker.
    fn name(&self) -> CString;

    /// Its calls that are queued, delayed, suspended or running.
    fn event_count(&self) -> usize;

    /// The actors that are linked to the one that it stands for now.
    fn links(&self) -> Vec<Ref<Actor>> {
        Vec::new()
    }

    /// Whether it needs the [key](Request::key) of each call.
    fn is_keyed(&self) -> bool {
        false
    }

    /// Whether a call from the running code would have to wait for room now.
    fn would_hold_back(&self) -> bool {
        false
    }

    /// The one actor that it stands for now. During a restart, this waits for the next.
    fn resolve(&self, timeout: Duration) -> Result<Ref<Actor>>;

    /// `None` if it cannot work for a router.
    fn as_worker(&self) -> Option<&dyn Worker> {
        None
    }
}

type Downcast = fn(&Header) -> Option<&dyn Reference>;

/// The kinds that later layers have added, by [`Kind`].
pub(crate) struct LaterKinds([OnceLock<Downcast>; Kind::Message as usize]);

impl Default for LaterKinds {
    fn default() -> Self {
        Self(std::array::from_fn(|_| OnceLock::new()))
    }
}

impl Part for part::ReferenceKinds {
    type State = LaterKinds;
}

/// Has [`from_handle`] accept an `O`. Call it before making each one: a forked child starts anew.
pub fn register_kind<O: Typed + Reference + 'static>() {
    RUNTIME.reference_kinds.0[O::KIND as usize].get_or_init(|| downcast::<O>);
}

#[inline]
fn downcast<O: Typed + Reference + 'static>(handle: &Header) -> Option<&dyn Reference> {
    handle.downcast::<O>().map(|object| object as &dyn Reference)
}

/// Fails, naming the `argument`, if `handle` is another kind of object.
#[inline]
pub fn from_handle<'a>(handle: &'a Header, argument: &str) -> Result<&'a dyn Reference> {
    let later_kinds = || RUNTIME.reference_kinds.0.iter().filter_map(OnceLock::get);
    downcast::<Actor>(handle)
        .or_else(|| downcast::<Supervised>(handle))
        .or_else(|| downcast::<Router>(handle))
        .or_else(|| downcast::<Supervisor>(handle))
        .or_else(|| later_kinds().find_map(|downcast| downcast(handle)))
        .ok_or_else(|| error!(InvalidArgument, "`{argument}` does not refer to an actor"))
}

/// For a handle that [`from_handle`] has accepted before.
pub(crate) fn known(handle: &Header) -> &dyn Reference {
    from_handle(handle, "handle").expect("its kind was checked")
}

impl dyn Reference + '_ {
    /// Calls a method, and does not wait for it.
    pub fn tell(&self, request: Request<'_>, delivery: Delivery) -> Result {
        let mut call = Envelope::call(request);
        self.accept(&mut call, delivery).map(drop).map_err(|error| match error.status() {
            // The sender itself has given it up, as when it could not build it.
            Status::Cancelled => error,
            _ => delivery.report(call, error),
        })
    }

    /// Calls a method. Its result, or its refusal, arrives in the future.
    pub fn ask(&self, request: Request<'_>) -> Ref<Future> {
        self.queue(Envelope::call(request), Envelope::set_reply, Delivery::Queue)
    }

    /// The same, ahead of the ordinary calls.
    pub fn ask_urgently(&self, request: Request<'_>) -> Ref<Future> {
        self.queue(Envelope::call(request), Envelope::set_reply, Delivery::TryUrgent)
    }

    /// Calls a method, and neither blocks nor mutes. The future is ready when the call is within the
    /// receiver's bound, and cancelling it takes the call back.
    pub fn tell_async(&self, request: Request<'_>) -> Ref<Future> {
        self.queue(Envelope::call(request), Envelope::set_admission, Delivery::Queue)
    }

    fn queue<'a>(
        &self,
        mut envelope: Envelope<'a>,
        attach: fn(&mut Envelope<'a>, Promise),
        delivery: Delivery,
    ) -> Ref<Future> {
        let (promise, future) = Promise::for_call();
        attach(&mut envelope, promise);
        match self.accept(&mut envelope, delivery) {
            Ok(Some(offered)) => return offered,
            Ok(None) => {}
            Err(error) => envelope.refuse(error),
        }
        future
    }

    /// Leaves a value for `receive`.
    pub fn send(&self, value: Value, delivery: Delivery) -> Result {
        let accepted = self.accept(&mut Envelope::Value(value), delivery);
        accepted.map(drop).map_err(|error| delivery.report("a value", error))
    }
}

impl Reference for Actor {
    fn handle(&self) -> &Header {
        self.header()
    }

    fn accept(&self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Accepted {
        Actor::accept(self, envelope, delivery)
    }

    fn set_timer(&self, request: Request<'_>, schedule: Schedule) -> Result<TimerBody> {
        self.call_method_later(request, schedule)
    }

    fn stop(&self) -> Ref<Future> {
        let stopped = self.stop_future();
        Actor::stop(self);
        stopped
    }

    fn kill(&self) -> Ref<Future> {
        ended(self, Actor::kill)
    }

    fn exit(&self) -> Ref<Future> {
        exit_of(self, Outcome::clone)
    }

    fn actors(&self) -> Vec<Ref<Actor>> {
        vec![self.to_ref()]
    }

    fn is_alive(&self) -> bool {
        !self.is_closing()
    }

    fn name(&self) -> CString {
        Actor::name(self).into()
    }

    fn event_count(&self) -> usize {
        Actor::event_count(self)
    }

    fn links(&self) -> Vec<Ref<Actor>> {
        self.linked()
    }

    fn would_hold_back(&self) -> bool {
        Actor::would_hold_back(self)
    }

    fn resolve(&self, _: Duration) -> Result<Ref<Actor>> {
        Ok(self.to_ref())
    }

    fn as_worker(&self) -> Option<&dyn Worker> {
        Some(self)
    }
}

impl Worker for Actor {
    fn load(&self) -> Option<usize> {
        self.is_available().then(|| self.event_count())
    }

    fn would_drop(&self) -> bool {
        Actor::would_drop(self)
    }

    fn accept_late(&self, call: &mut Envelope<'_>) -> bool {
        !self.is_discarding() && self.accept(call, Delivery::Reply).is_ok()
    }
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

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::actor;
    use crate::base::handle::{WeakHandle, WeakTarget};
    use crate::base::value::Arguments;
    use crate::supervision::registry;
    use crate::supervision::relay::Relay;
    use crate::supervision::router::Routing;

    /// A kind of object that this layer knows nothing of, and that has no actor behind it.
    type Foreign = WeakHandle;

    static CALLS: Mutex<Vec<CString>> = Mutex::new(Vec::new());

    /// It is made from the future that is its exit, and answers each call with its arguments.
    impl Reference for Foreign {
        fn handle(&self) -> &Header {
            Handle::header(self)
        }

        fn accept(&self, envelope: &mut Envelope<'_>, _: Delivery) -> Accepted {
            if let Envelope::Call { request: Request::Named { method, arguments }, reply, .. } =
                envelope.take()
            {
                let is_last = *method == *c"quit";
                CALLS.lock().unwrap().push(method.into_owned());
                let mut made = Value::default();
                let list = arguments.in_form(true, &mut made)[0].clone();
                reply.inspect(|reply| _ = reply.settle(Ok(list)));
                if is_last {
                    self.stop();
                }
            }
            Ok(None)
        }

        fn set_timer(&self, request: Request<'_>, when: Schedule) -> Result<TimerBody> {
            Relay::default().set_timer(self, ("foreign", &|| None), request, when)
        }

        fn is_alive(&self) -> bool {
            !self.exit().is_ready()
        }

        fn name(&self) -> CString {
            c"foreign".into()
        }

        fn event_count(&self) -> usize {
            0
        }

        fn stop(&self) -> Ref<Future> {
            self.exit().settle(Ok(Value::default()));
            self.exit()
        }

        fn kill(&self) -> Ref<Future> {
            self.stop()
        }

        fn exit(&self) -> Ref<Future> {
            let WeakTarget::Object(exit) = &**self else { unreachable!() };
            exit.upgrade_to().unwrap()
        }

        fn resolve(&self, _: Duration) -> Result<Ref<Actor>> {
            Err(error!(InvalidArgument, "it is elsewhere"))
        }

        fn as_worker(&self) -> Option<&dyn Worker> {
            Some(self)
        }
    }

    impl Worker for Foreign {
        fn load(&self) -> Option<usize> {
            self.is_available().then_some(0)
        }
    }

    #[test]
    fn a_later_kind_works_in_the_registry_behind_a_router_and_with_timers() {
        let (_promise, exit) = Promise::new();
        let foreign = Foreign::create(WeakTarget::Object(exit.header().downgrade()));
        assert!(from_handle(foreign.handle(), "it").is_err());
        register_kind::<Foreign>();

        registry::register(c"foreign", &*foreign).unwrap();
        let found = registry::lookup(c"foreign").unwrap();
        let router = Router::new(&[known(&found)], Routing::LeastBusy, None).unwrap();
        let router: &dyn Reference = &*router;
        let call = |name| Request::named(name, Arguments::items(&[]).unwrap());
        assert!(router.ask(call(c"echo")).read().unwrap().is_ok());

        let soon = Schedule::After(Duration::from_millis(1));
        known(&found).set_timer(call(c"quit"), soon).unwrap();
        actor::wait(&router.exit(), Duration::from_secs(30)).unwrap();
        assert_eq!(*CALLS.lock().unwrap(), [c"echo", c"quit"].map(CString::from));
        assert!(registry::lookup(c"foreign").is_err());
    }
}
