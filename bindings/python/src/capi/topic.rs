//! Topics.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;

use super::handle::*;
use super::raw::*;
use crate::sys;

pub type Subscriber = sys::actorrt_items_method;

callback! {
    /// It gets the arguments of a publication.
    Subscriber, subscriber: Fn(Turn<'_>, &[Value]) = |f, data, _actor: *mut c_void,
        _name: *const c_char, items: *const *mut sys::actorrt_value, count: usize| {
        f(data, Turn(PhantomData), slice(items.cast(), count));
    }
}

/// What stands for a publication's first argument. Nil is a key too, so it is passed by its address.
pub struct Key<'a>(pub Option<&'a Value>);

input!(Key<'_> => *const *mut sys::actorrt_value, |it| {
    it.0.map_or(std::ptr::null(), |key| std::ptr::from_ref(key).cast())
});

impl Topic {
    calls! {
        pub fn new() -> Self = actorrt_topic_create;
        pub fn lookup(name: &CStr) -> Self = actorrt_topic_lookup;
        pub fn subscribe_by_name(&self, target: &Reference, name: &CStr) -> Subscription
            = actorrt_topic_subscribe;
        fn subscribe_typed(
            &self, target: &Reference, context_type: u32, name: &CStr, run: Callback<Subscriber>
        ) -> Subscription = actorrt_topic_subscribe_typed;
        pub fn publish(&self, delivery: u32, items: &[Value], key: Key<'_>)
            = actorrt_topic_publish;
        pub fn publish_async(&self, items: &[Value], key: Key<'_>) -> Future
            = actorrt_topic_publish_async;
        pub fn subscriber_count(&self) -> usize = actorrt_topic_subscriber_count;
        pub fn is_keyed(&self) -> bool = actorrt_topic_is_keyed;
    }

    /// For a `target` whose actors are Python's.
    pub fn subscribe(
        &self,
        target: &Reference,
        name: &CStr,
        run: Callback<Subscriber>,
    ) -> Result<Subscription> {
        self.subscribe_typed(target, sys::ACTORRT_CONTEXT_PYTHON, name, run)
    }
}

impl Subscription {
    calls! {
        pub fn cancel(&self) -> bool = actorrt_subscription_cancel;
    }
}
