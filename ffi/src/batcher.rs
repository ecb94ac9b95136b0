//! Batchers, and the batches that they give.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use actorrt_core::base::task::Closure;
use actorrt_core::base::{Handle, Lent, UserData};
use actorrt_core::batcher::{self, Batch, Batcher};

use crate::actor::actorrt_actor;
use crate::boundary::{
    Opaque, Options, Out, duration, give, guard, handle, init_options, read_options, required,
};
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::message::{
    self, actorrt_delivery, actorrt_message, actorrt_message_type, actorrt_run, reserve_with,
};
use crate::status::actorrt_status;

/// Collects items for an actor to process together. A pending call to its processor keeps it and
/// the actor alive. Items that the processor has left when it is destroyed are logged and dropped.
pub struct actorrt_batcher;

impl Opaque for actorrt_batcher {
    type Core = Batcher;
}

/// The items of one pop. They are dropped when it is destroyed.
pub struct actorrt_batch;

impl Opaque for actorrt_batch {
    type Core = Batch;
}

/// The settings of a batcher. All default to zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_batcher_options {
    /// Set by the init function.
    pub size: usize,
    /// How long the first item of a batch may wait for more.
    pub latency_ns: i64,
    /// This many items end that wait. 0 means never.
    pub capacity: usize,
    /// This many items end that wait too, and further pushes need a pop to make room, unless they
    /// are the actor's own. 0 means never.
    pub limit: usize,
}

impl Options for actorrt_batcher_options {
    const DEFAULT: Self = Self { size: size_of::<Self>(), latency_ns: 0, capacity: 0, limit: 0 };
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_batcher_options_init(
    options: *mut actorrt_batcher_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

/// Creates a batcher. When a batch is ready, `processor(context, actor_context)` runs as a message
/// of `actor`, and should call `actorrt_batcher_pop`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_batcher_create(
    actor: *mut actorrt_actor,
    options: *const actorrt_batcher_options,
    processor: actorrt_run,
    context: *mut c_void,
    drop: actorrt_callback,
    batcher: *mut *mut actorrt_batcher,
) -> actorrt_status {
    guard(|| {
        let context = UserData::new(context, drop);
        let (actor, options) = (handle(actor, "actor")?, read_options(options)?);
        let processor = Closure::new(Some(required(processor, "processor")?), context);
        let options = batcher::Options {
            latency: duration(options.latency_ns),
            capacity: options.capacity,
            limit: options.limit,
        };
        Out::new(batcher, "batcher")?.set(give(Batcher::new(actor, options, processor)))
    })
}

/// Adds `item`, which may be any pointer, to the current batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_batcher_push(
    batcher: *mut actorrt_batcher,
    delivery: MaybeUninit<actorrt_delivery>,
    item: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let item = Closure::new(None, UserData::new(item, drop));
        let delivery = message::delivery(delivery)?;
        let batcher = message::receiver_or_report(handle(batcher, "batcher"), delivery)?;
        Lent::new(batcher).commit(item.into_task(|shape| batcher.reserve(shape, delivery))?)
    })
}

/// Reserves an item to build in place, as `actorrt_actor_reserve` does a message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_batcher_reserve(
    batcher: *mut actorrt_batcher,
    delivery: MaybeUninit<actorrt_delivery>,
    item_type: *const actorrt_message_type,
    message: *mut *mut actorrt_message,
    data: *mut *mut c_void,
) -> actorrt_status {
    guard(|| {
        let delivery = message::delivery(delivery)?;
        let batcher = message::receiver_or_report(handle(batcher, "batcher"), delivery)?;
        let item_type = required(item_type.as_ref(), "item_type")?;
        reserve_with(item_type, message, data, |shape| batcher.reserve(shape, delivery))
    })
}

/// Takes all the items that have been pushed, which may be none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_batcher_pop(
    batcher: *mut actorrt_batcher,
    batch: *mut *mut actorrt_batch,
) -> actorrt_status {
    guard(|| Out::new(batch, "batch")?.set(give(handle(batcher, "batcher")?.to_ref().pop())))
}

/// Has the processor called now, if there are items. `*flushed` is nil when it has dealt with every
/// item that was pushed before, also if it suspends, and has the failure of any of those calls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_batcher_flush(
    batcher: *mut actorrt_batcher,
    flushed: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| Out::new(flushed, "flushed")?.set(give(handle(batcher, "batcher")?.to_ref().flush())))
}

/// For a processor that is going away, whoever still holds the batcher: no call to it starts
/// afterwards, pushes are refused, and the items that are left are logged and dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_batcher_close(batcher: *mut actorrt_batcher) -> actorrt_status {
    guard(|| handle(batcher, "batcher").map(Handle::to_ref).map(|batcher| batcher.close()))
}

/// The batch's items, oldest first: each is the pointer that was pushed, or the data that was
/// reserved. They and the array live as long as the batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_batch_items(
    batch: *mut actorrt_batch,
    items: *mut *const *mut c_void,
    count: *mut usize,
) -> actorrt_status {
    guard(|| {
        let batch = handle(batch, "batch")?;
        let (items, count) = (Out::new(items, "items")?, Out::new(count, "count")?);
        items.set(batch.items().as_ptr())?;
        count.set(batch.items().len())
    })
}
