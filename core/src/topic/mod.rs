//! Publish and subscribe: each subscriber gets each publication as a message of its own.
//!
//! The subscribers lie in *chunks*, which are copied when they change while they are shared. A publisher
//! takes a share of each under the topic's lock, and sends after it. So subscribing and leaving take
//! constant time, and the lock is a leaf.
//!
//! A subscriber is known only weakly, and leaves when it exits.

mod names;
mod publish;
mod reader;

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Arc;

use crate::actor::{Actor, Method};
use crate::base::{Handle, Header, Mutex, Object, Ref, Result, Weak, error, impl_body};
use crate::exec::scope::{self, Input};
use crate::exec::{Interest, future};
use crate::supervision::reference::Reference;
pub use names::named;
pub use reader::Reader;

/// Enough to spread the cost of a chunk's share, and few enough to copy.
const CHUNK: u64 = 64;

/// A topic.
pub type Topic = Object<TopicBody>;

/// What a [`Topic`] holds.
#[derive(Default)]
pub struct TopicBody(Mutex<State>);

impl_body!(TopicBody, Topic);

#[derive(Default)]
struct State {
    /// By their subscribers' numbers, over `CHUNK`. None is empty.
    chunks: BTreeMap<u64, Chunk>,
    subscribed: u64,
    /// By their numbers.
    memberships: BTreeMap<u64, Arc<Membership>>,
    /// How many subscribers route by key.
    keyed: usize,
}

type Chunk = Arc<Vec<Subscriber>>;

#[derive(Clone)]
struct Subscriber {
    number: u64,
    target: Weak<Header>,
    handler: Handler,
}

/// What a subscriber does with a publication.
#[derive(Clone)]
pub enum Handler {
    /// It calls the method that it has exposed under this name.
    Named(Arc<CString>),
    /// It calls a function that is made for actors of this context type.
    Typed(u32, Method),
    /// The same, for a publication that is an opaque object.
    Opaque(u32, Reader),
}

/// The part of a subscription that no publisher needs.
pub struct Membership {
    topic: Weak<Topic>,
    number: u64,
    is_keyed: bool,
    on_exit: Mutex<Option<future::Subscription>>,
}

/// A host's means to end a subscription. Dropping it ends nothing.
pub type Subscription = Object<std::sync::Weak<Membership>>;

impl_body!(std::sync::Weak<Membership>, Subscription);

impl Subscription {
    /// What was published before still arrives. False if it had ended.
    pub fn cancel(&self) -> bool {
        std::sync::Weak::upgrade(self).is_some_and(|membership| membership.end())
    }
}

impl Membership {
    fn end(&self) -> bool {
        let Some(topic) = self.topic.upgrade() else { return false };
        let mut state = topic.0.lock();
        let Some(_own) = state.memberships.remove(&self.number) else { return false };
        state.keyed -= usize::from(self.is_keyed);
        let chunk = state.chunks.get_mut(&(self.number / CHUNK)).expect("it is subscribed");
        // The others may go, and leave us with the last share of the old one.
        let _shared = (Arc::strong_count(chunk) > 1).then(|| chunk.clone());
        let chunk = Arc::make_mut(chunk);
        let at = chunk.iter().position(|it| it.number == self.number).expect("it is in its chunk");
        let _subscriber = chunk.remove(at);
        if chunk.is_empty() {
            state.chunks.remove(&(self.number / CHUNK));
        }
        drop(state);
        true
    }
}

impl Input for Membership {
    fn close(&self) {
        self.end();
    }
}

impl Topic {
    /// With no subscribers.
    pub fn new() -> Ref<Self> {
        Self::create(TopicBody::default())
    }

    /// Has `target` get what is published from now on, until it exits or the subscription is cancelled.
    pub fn subscribe(&self, target: &dyn Reference, handler: Handler) -> Result<Ref<Subscription>> {
        if target.as_worker().is_none() && target.actors().is_empty() {
            return Err(error!(
                InvalidArgument,
                "a supervisor takes no calls, so it cannot subscribe"
            ));
        }
        let actor = target.handle().downcast::<Actor>();
        let handler = match (actor, handler) {
            (Some(actor), Handler::Named(name)) => {
                Handler::Typed(actor.context_type(), actor.method(&name)?)
            }
            (Some(actor), Handler::Typed(context_type, _) | Handler::Opaque(context_type, _))
                if actor.context_type() != context_type =>
            {
                return Err(error!(InvalidArgument, "{actor} is not of the handler's language"));
            }
            (_, handler) => handler,
        };
        let membership = self.add(target, handler);

        let ended = Arc::downgrade(&membership);
        let end = move |_: &_| _ = ended.upgrade().map(|it| it.end());
        // An actor's own spares each subscription a future.
        let on_exit = match actor {
            Some(actor) => actor.exit_future().subscribe(Interest::Watches, end),
            None => target.exit().subscribe(Interest::Reads, end),
        };
        *membership.on_exit.lock() = Some(on_exit);
        // A member goes on hearing from the others until it is stopped.
        if let Some(scope) = scope::current().filter(|scope| !is_in(target, scope)) {
            scope.add_input(Arc::<Membership>::downgrade(&membership));
        }
        Ok(Subscription::create(Arc::downgrade(&membership)))
    }

    fn add(&self, target: &dyn Reference, handler: Handler) -> Arc<Membership> {
        let (is_keyed, target) = (target.is_keyed(), target.handle().downgrade());
        let _shared;
        let mut state = self.0.lock();
        let number = state.subscribed;
        state.subscribed += 1;
        state.keyed += usize::from(is_keyed);
        let chunk = state.chunks.entry(number / CHUNK).or_default();
        _shared = (Arc::strong_count(chunk) > 1).then(|| chunk.clone());
        Arc::make_mut(chunk).push(Subscriber { number, target, handler });
        let (topic, on_exit) = (self.downgrade(), Mutex::default());
        let membership = Arc::new(Membership { topic, number, is_keyed, on_exit });
        state.memberships.insert(number, membership.clone());
        membership
    }

    /// How many subscriptions it has.
    pub fn subscriber_count(&self) -> usize {
        self.0.lock().memberships.len()
    }

    /// Whether a subscriber routes by key, and so needs a publication's first argument to be one.
    pub fn is_keyed(&self) -> bool {
        self.0.lock().keyed > 0
    }
}

fn is_in(target: &dyn Reference, scope: &scope::Scope) -> bool {
    let actors = target.actors();
    !actors.is_empty() && actors.iter().all(|it| it.scope().is_some_and(|own| scope.contains(own)))
}
