//! Topics: publish and subscribe.

use std::ffi::{c_char, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::Arc;

use actorrt_core::base::value::Arguments;
use actorrt_core::base::{Handle, Result, UserData, Value};
use actorrt_core::topic::{self, Handler, Reader, Subscription, Topic};

use crate::boundary::{Opaque, Out, give, guard, handle, optional_text, required, text};
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::message::{self, actorrt_delivery};
use crate::reference::{actorrt_items_method, actorrt_ref, hold, items_method, reference};
use crate::status::actorrt_status;
use crate::value::{actorrt_value, borrow_value, borrow_values};

/// Each subscriber gets each publication as a message of its own, and all of them share its arguments.
pub struct actorrt_topic;

impl Opaque for actorrt_topic {
    type Core = Topic;
}

/// The means to end a subscription. Releasing it ends nothing.
pub struct actorrt_subscription;

impl Opaque for actorrt_subscription {
    type Core = Subscription;
}

/// Creates a topic that has no name. Its subscriptions end with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_topic_create(topic: *mut *mut actorrt_topic) -> actorrt_status {
    guard(|| Out::new(topic, "topic")?.set(give(Topic::new())))
}

/// Gives the topic that has `name` in the whole process. It is made on first use, and lasts while it has
/// a handle or a subscriber.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_topic_lookup(
    name: *const c_char,
    topic: *mut *mut actorrt_topic,
) -> actorrt_status {
    guard(|| Out::new(topic, "topic")?.set(give(topic::named(text(name, "name")?)?)))
}

unsafe fn subscribe(
    topic: *mut actorrt_topic,
    target: *mut actorrt_ref,
    handler: Handler,
    subscription: *mut *mut actorrt_subscription,
) -> Result {
    let (topic, target) = (handle(topic, "topic")?.to_ref(), reference(target, "target")?);
    let _hold = hold(target);
    let subscribed = topic.subscribe(target, handler)?;
    Out::set_optional(subscription, || give(subscribed));
    Ok(())
}

/// Has each later publication call the method `name` of `target`, until that exits. It does not keep
/// `target` alive. Through a supervised reference it outlives restarts, and through a router each
/// publication goes to one worker. `subscription` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_topic_subscribe(
    topic: *mut actorrt_topic,
    target: *mut actorrt_ref,
    name: *const c_char,
    subscription: *mut *mut actorrt_subscription,
) -> actorrt_status {
    guard(|| {
        let handler = Handler::Named(Arc::new(text(name, "name")?.into()));
        subscribe(topic, target, handler, subscription)
    })
}

/// The same for a `method` that is not exposed, and that runs only on actors with `context_type`. It gets
/// `name`, which may be NULL. A router's workers may be in it at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_topic_subscribe_typed(
    topic: *mut actorrt_topic,
    target: *mut actorrt_ref,
    context_type: u32,
    name: *const c_char,
    method: actorrt_items_method,
    data: *mut c_void,
    drop: actorrt_callback,
    subscription: *mut *mut actorrt_subscription,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        let method = items_method(optional_text(name, "name")?, method, data)?;
        subscribe(topic, target, Handler::Typed(context_type, method), subscription)
    })
}

/// Runs as a message of a subscriber. `object` is borrowed, and the other subscribers share it.
pub type actorrt_topic_reader = Option<
    unsafe extern "C" fn(data: *mut c_void, actor_context: *mut c_void, object: *mut c_void),
>;

/// The same, and the fastest, for publications whose last argument is an opaque object of `type_name`. That
/// name must last until `drop` is called, which may be after a cancel. Any other publication is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_topic_subscribe_opaque(
    topic: *mut actorrt_topic,
    target: *mut actorrt_ref,
    context_type: u32,
    type_name: *const c_char,
    read: actorrt_topic_reader,
    data: *mut c_void,
    drop: actorrt_callback,
    subscription: *mut *mut actorrt_subscription,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        let reader = Reader::new(text(type_name, "type_name")?, required(read, "read")?, data);
        subscribe(topic, target, Handler::Opaque(context_type, reader), subscription)
    })
}

/// Ends it. What was published before still arrives. `*was_active`, which may be NULL, is false if it
/// had ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_subscription_cancel(
    subscription: *mut actorrt_subscription,
    was_active: *mut bool,
) -> actorrt_status {
    guard(|| {
        Out::report(was_active, handle(subscription, "subscription")?.to_ref().cancel());
        Ok(())
    })
}

unsafe fn borrow_key(key: *const *mut actorrt_value) -> Result<Option<ManuallyDrop<Value>>> {
    key.as_ref().map(|&key| borrow_value(key, "key")).transpose()
}

/// Gives each subscriber the `count` borrowed values as its arguments.
///
/// With ACTORRT_DELIVER_WAIT, a full subscriber holds the publisher back or drops a message, as its
/// mailbox says. If that wait times out or is interrupted, every subscriber has got the publication even
/// so. With ACTORRT_DELIVER_TRY it fails with ACTORRT_FULL, and none gets it, if any would hold the
/// publisher back.
///
/// `key` may be NULL. For a router by key that has subscribed with a function, it points to what stands
/// for the first argument.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_topic_publish(
    topic: *mut actorrt_topic,
    delivery: MaybeUninit<actorrt_delivery>,
    items: *const *mut actorrt_value,
    count: usize,
    key: *const *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let delivery = message::delivery(delivery)?;
        let topic = message::receiver_or_report(handle(topic, "topic"), delivery)?.to_ref();
        let (arguments, key) = (Arguments::items(borrow_values(items, count)?)?, borrow_key(key)?);
        topic.publish(&arguments, key.as_deref(), delivery)
    })
}

/// The same, but it neither blocks nor mutes. The future is nil when the publication is within every
/// subscriber's bound. Cancelling it takes nothing back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_topic_publish_async(
    topic: *mut actorrt_topic,
    items: *const *mut actorrt_value,
    count: usize,
    key: *const *mut actorrt_value,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (topic, future) = (handle(topic, "topic")?.to_ref(), Out::new(future, "future")?);
        let (arguments, key) = (Arguments::items(borrow_values(items, count)?)?, borrow_key(key)?);
        future.set(give(topic.publish_async(&arguments, key.as_deref())))
    })
}

/// How many subscriptions it has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_topic_subscriber_count(
    topic: *mut actorrt_topic,
    count: *mut usize,
) -> actorrt_status {
    guard(|| Out::new(count, "count")?.set(handle(topic, "topic")?.subscriber_count()))
}

/// Whether a subscriber is a router by key. If none is, a publisher need not work out a key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_topic_is_keyed(
    topic: *mut actorrt_topic,
    is_keyed: *mut bool,
) -> actorrt_status {
    guard(|| Out::new(is_keyed, "is_keyed")?.set(handle(topic, "topic")?.is_keyed()))
}
