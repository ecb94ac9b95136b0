//! Named calls, and the rest of what any reference to an actor can do.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use actorrt_core::actor::call::Request;
use actorrt_core::actor::{Actor, Delivery, Method};
use actorrt_core::base::value::{Arguments, Data};
use actorrt_core::base::{Handle, Lent, Ref, Result, UserData, Value};
use actorrt_core::exec::Future;
use actorrt_core::exec::executor::Schedule;
use actorrt_core::supervision::listing::living_actors;
use actorrt_core::supervision::reference::{Reference, from_handle};

use crate::actor::actorrt_actor;
use crate::boundary::{
    Out, any_handle, duration, give, guard, handle, handle_if_valid, required, text,
};
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::message::{self, actorrt_delivery};
use crate::status::actorrt_status;
use crate::timer::{actorrt_timer, after, every};
use crate::value::{
    actorrt_value, borrow_value, borrow_values, give_value, lend_value, take_value,
};

/// An actor of any language, a supervised reference, a router or a supervisor. Any of those handles
/// converts to a pointer to this.
pub type actorrt_ref = c_void;

/// Runs a named call. `arguments` is a borrowed list, or nil for none. It gives its result with
/// `actorrt_call_return`, and turns down bad arguments with `actorrt_call_refuse`.
pub type actorrt_method = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        actor_context: *mut c_void,
        name: *const c_char,
        arguments: *mut actorrt_value,
    ),
>;

/// The same, with its `count` arguments one by one. They are borrowed.
pub type actorrt_items_method = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        actor_context: *mut c_void,
        name: *const c_char,
        items: *const *mut actorrt_value,
        count: usize,
    ),
>;

pub(crate) unsafe fn reference<'a>(
    target: *mut actorrt_ref,
    argument: &str,
) -> Result<&'a dyn Reference> {
    from_handle(any_handle(target, argument)?, argument)
}

/// For a use of `target` that may release the caller's reference: a message may run at once, and a
/// stop drops the data of timers.
pub(crate) fn hold(target: &dyn Reference) -> impl Sized + use<> {
    Lent::new(target.handle()).hold()
}

/// Makes `method` callable as `name`, in place of an earlier one. With a NULL name, it gets the
/// calls that no other method does. Names are looked up when a call is sent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_expose(
    actor: *mut actorrt_actor,
    name: *const c_char,
    method: actorrt_method,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        let (actor, method) = (handle(actor, "actor")?, required(method, "method")?);
        let name = (!name.is_null()).then(|| text(name, "name")).transpose()?;
        let method = Method::new(name.unwrap_or_default(), true, move |context, name, list| {
            data.lend_to_call(|data| method(data, context, name.as_ptr(), lend_value(&list[0])));
        });
        match name {
            Some(_) => actor.expose(method),
            None => actor.expose_fallback(method),
        }
        Ok(())
    })
}

/// Like `actorrt_actor_expose`, for a method that takes its arguments one by one. It must have a
/// name. Any named call reaches either kind of method.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_expose_items(
    actor: *mut actorrt_actor,
    name: *const c_char,
    method: actorrt_items_method,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        handle(actor, "actor")?.expose(items_method(text(name, "name")?, method, data)?);
        Ok(())
    })
}

pub(crate) unsafe fn items_method(
    name: &CStr,
    method: actorrt_items_method,
    data: UserData,
) -> Result<Method> {
    let method = required(method, "method")?;
    Ok(Method::new(name, false, move |context, name, items| {
        let (name, count, items) = (name.as_ptr(), items.len(), items.as_ptr().cast());
        data.lend_to_call(|data| method(data, context, name, items, count));
    }))
}

/// The actor that `target` is, and its method, if that is all there is to find out. A name that has
/// been exposed is UTF-8.
#[inline(always)]
unsafe fn direct<'a>(target: *mut actorrt_ref, name: *const c_char) -> Option<(&'a Actor, Method)> {
    if name.is_null() {
        return None;
    }
    Actor::expect_send(target.cast());
    let actor = handle_if_valid(target.cast::<actorrt_actor>())?;
    Some((actor, actor.indexed_method(CStr::from_ptr(name))?))
}

#[inline(always)]
unsafe fn tell(
    target: *mut actorrt_ref,
    delivery: Delivery,
    name: *const c_char,
    arguments: Arguments<'_>,
) -> Result {
    #[inline(never)]
    unsafe fn through(
        target: *mut actorrt_ref,
        delivery: Delivery,
        name: *const c_char,
        arguments: Arguments<'_>,
    ) -> Result {
        let target = message::receiver_or_report(reference(target, "target"), delivery)?;
        let _hold = hold(target);
        target.tell(Request::named(text(name, "name")?, arguments), delivery)
    }

    match direct(target, name) {
        Some((actor, method)) => {
            Lent::new(actor).commit(actor.reserve_call(method, &arguments, delivery)?)
        }
        None => through(target, delivery, name, arguments),
    }
}

#[inline(always)]
unsafe fn ask(
    target: *mut actorrt_ref,
    name: *const c_char,
    arguments: Arguments<'_>,
    future: *mut *mut actorrt_future,
) -> Result {
    let future = Out::new(future, "future")?;
    if let Some((actor, method)) = direct(target, name) {
        return future.set(give(match actor.reserve_call(method, &arguments, Delivery::Queue) {
            Ok(call) => Lent::new(actor).commit_ask(call),
            Err(refusal) => Future::settled(Err(refusal)),
        }));
    }
    let target = reference(target, "target")?;
    let _hold = hold(target);
    future.set(give(target.ask(Request::named(text(name, "name")?, arguments))))
}

/// Calls the method `name`, and does not wait for it. `arguments` is a list, or nil for none. An
/// unknown method is ACTORRT_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_tell(
    target: *mut actorrt_ref,
    delivery: MaybeUninit<actorrt_delivery>,
    name: *const c_char,
    arguments: *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let delivery = message::delivery(delivery)?;
        // A child that sends its parent's list to its parent's actor is told of the refusal.
        let list = borrow_value(arguments, "arguments").or_else(|error| {
            message::receiver_or_report(reference(target, "target"), delivery).and(Err(error))
        })?;
        tell(target, delivery, name, Arguments::list(&list)?)
    })
}

/// Like `actorrt_ref_tell`, with `count` arguments that need no list. For a method that takes them
/// one by one, they travel inside the message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_tell_items(
    target: *mut actorrt_ref,
    delivery: MaybeUninit<actorrt_delivery>,
    name: *const c_char,
    items: *const *mut actorrt_value,
    count: usize,
) -> actorrt_status {
    guard(|| {
        let delivery = message::delivery(delivery)?;
        let arguments = borrow_values(items, count).and_then(Arguments::items);
        let report = |error| delivery.report("a named call", error);
        tell(target, delivery, name, arguments.map_err(report)?)
    })
}

/// Like `actorrt_ref_tell`, but it never blocks, and the result or the refusal arrives in a future.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_ask(
    target: *mut actorrt_ref,
    name: *const c_char,
    arguments: *mut actorrt_value,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| ask(target, name, Arguments::list(&*borrow_value(arguments, "arguments")?)?, future))
}

/// Like `actorrt_ref_ask`, with arguments as for `actorrt_ref_tell_items`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_ask_items(
    target: *mut actorrt_ref,
    name: *const c_char,
    items: *const *mut actorrt_value,
    count: usize,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| ask(target, name, Arguments::items(borrow_values(items, count)?)?, future))
}

/// Like `actorrt_ref_ask_items`, for a call that goes ahead as with ACTORRT_DELIVER_URGENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_ask_urgent(
    target: *mut actorrt_ref,
    name: *const c_char,
    items: *const *mut actorrt_value,
    count: usize,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (target, future) = (reference(target, "target")?, Out::new(future, "future")?);
        let (name, arguments) =
            (text(name, "name")?, Arguments::items(borrow_values(items, count)?)?);
        let _hold = hold(target);
        future.set(give(target.ask_urgently(Request::named(name, arguments))))
    })
}

/// Like `actorrt_ref_tell`, but it neither blocks nor mutes. The call takes its place in line at
/// once. The future is nil when that is within the receiver's bound, and fails if the call is
/// refused. Cancelling it takes the call back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_tell_async(
    target: *mut actorrt_ref,
    name: *const c_char,
    arguments: *mut actorrt_value,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (target, future) = (reference(target, "target")?, Out::new(future, "future")?);
        let (name, arguments) = (text(name, "name")?, take_value(arguments, "arguments")?);
        let _hold = hold(target);
        future.set(give(target.tell_async(Request::named(name, Arguments::list(&arguments)?))))
    })
}

unsafe fn tell_later(
    target: *mut actorrt_ref,
    schedule: Schedule,
    name: *const c_char,
    arguments: *mut actorrt_value,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    guard(|| {
        let (target, name) = (reference(target, "target")?, text(name, "name")?);
        let _hold = hold(target);
        let arguments = take_value(arguments, "arguments")?;
        let set = target.set_timer(Request::named(name, Arguments::list(&arguments)?), schedule)?;
        Out::set_optional(timer, || give(set.into_handle()));
        Ok(())
    })
}

/// Calls the method `name` after `delay_ns`, and never earlier. For an actor, this is as
/// `actorrt_actor_enqueue_after`. Any other target gets the call as from `actorrt_ref_tell` when it
/// is due, so the timer outlives restarts, and a cancel prevents only what has not been sent. The
/// timer keeps its target alive. `timer` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_tell_after(
    target: *mut actorrt_ref,
    delay_ns: i64,
    name: *const c_char,
    arguments: *mut actorrt_value,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    tell_later(target, after(delay_ns), name, arguments, timer)
}

/// Like `actorrt_ref_tell_after`, but every `period_ns`, which must be above zero, until it is
/// cancelled or the target stops.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_tell_every(
    target: *mut actorrt_ref,
    period_ns: i64,
    name: *const c_char,
    arguments: *mut actorrt_value,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    tell_later(target, every(period_ns), name, arguments, timer)
}

/// Leaves `value` for `actorrt_call_receive`. Until then it takes room in a bounded mailbox.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_send(
    target: *mut actorrt_ref,
    delivery: MaybeUninit<actorrt_delivery>,
    value: *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let delivery = message::delivery(delivery)?;
        let target = message::receiver_or_report(reference(target, "target"), delivery)?;
        let _hold = hold(target);
        target.send(take_value(value, "value")?, delivery)
    })
}

unsafe fn end(
    target: *mut actorrt_ref,
    how: fn(&dyn Reference) -> Ref<Future>,
    exited: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let target = reference(target, "target")?;
        let _hold = hold(target);
        let future = how(target);
        Out::set_optional(exited, || give(future));
        Ok(())
    })
}

/// Refuses new messages, runs the accepted ones, flushes batchers, drops timers, lets suspended
/// calls finish within the stop timeout, and then calls `on_stop`. It does not wait: `*exited`,
/// which may be NULL, is ready when all that is done. It fails if the last flush or `on_stop` failed,
/// or if the timeout cut a call off. A supervisor's fails as the first of its children's stops did. A
/// supervised actor is restarted only to run the calls that it has accepted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_stop(
    target: *mut actorrt_ref,
    exited: *mut *mut actorrt_future,
) -> actorrt_status {
    end(target, |it| it.stop(), exited)
}

/// Like `actorrt_ref_stop`, but it drops the queued messages, and fails the actor's current waits.
/// It is an abnormal exit, so a supervised actor is restarted, and the next actor gets what was
/// sent through the supervised reference. `*exited` never fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_kill(
    target: *mut actorrt_ref,
    exited: *mut *mut actorrt_future,
) -> actorrt_status {
    end(target, |it| it.kill(), exited)
}

/// A future for the target's end: nil after a stop or its destruction, and the reason after a crash
/// or a kill. A supervised reference ends when it is no longer restarted, and a router, with nil,
/// when all its workers have. The future does not keep the target alive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_watch(
    target: *mut actorrt_ref,
    ended: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| Out::new(ended, "ended")?.set(give(reference(target, "target")?.exit())))
}

/// The one actor that `target` stands for now. During a restart this waits for the next. A router
/// stands for no one actor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_resolve(
    target: *mut actorrt_ref,
    timeout_ns: i64,
    actor: *mut *mut actorrt_actor,
) -> actorrt_status {
    guard(|| {
        let (target, actor) = (reference(target, "target")?, Out::new(actor, "actor")?);
        actor.set(give(target.resolve(duration(timeout_ns))?))
    })
}

/// A list of handles: the actors that take the target's calls or, during a restart, took them
/// last. It never waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_actors(
    target: *mut actorrt_ref,
    actors: *mut *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let (target, actors) = (reference(target, "target")?, Out::new(actors, "actors")?);
        actors.set(give_list(&target.actors())?)
    })
}

fn give_list(actors: &[Ref<Actor>]) -> Result<*mut actorrt_value> {
    let handles = actors.iter().map(|actor| Data::Handle(actor.header().to_ref()).into());
    Value::list(handles.collect()).map(give_value)
}

/// A list of handles: the actors of every language that have been constructed and have not begun to
/// stop, oldest first. A simulation sees only its own, and nothing outside it sees those.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_list(actors: *mut *mut actorrt_value) -> actorrt_status {
    guard(|| Out::new(actors, "actors")?.set(give_list(&living_actors())?))
}

/// A list of handles: the actors that are linked to the one that `target` stands for now, oldest link
/// first. A router has none. It never waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_links(
    target: *mut actorrt_ref,
    actors: *mut *mut actorrt_value,
) -> actorrt_status {
    guard(|| Out::new(actors, "actors")?.set(give_list(&reference(target, "target")?.links())?))
}

/// Whether `target` takes calls, or will after a restart. That ends as soon as it is stopped, is
/// killed or crashes. A router is alive while any worker is, and a supervisor while it takes children.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_is_alive(
    target: *mut actorrt_ref,
    alive: *mut bool,
) -> actorrt_status {
    guard(|| Out::new(alive, "alive")?.set(reference(target, "target")?.is_alive()))
}

/// Whether `target` is a router by key, for a sender that has to work a call's key out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_is_keyed(
    target: *mut actorrt_ref,
    keyed: *mut bool,
) -> actorrt_status {
    guard(|| Out::new(keyed, "keyed")?.set(reference(target, "target")?.is_keyed()))
}

/// A string: the name of the target's latest actor, or of a router's first worker. It never waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_name(
    target: *mut actorrt_ref,
    name: *mut *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let (target, name) = (reference(target, "target")?, Out::new(name, "name")?);
        name.set(give_value(Value::string(&target.name().to_string_lossy())?))
    })
}

/// Like `actorrt_actor_event_count`, for all the actors behind `target`, with the calls that wait in
/// the reference for a timer, a restart or a resize.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_event_count(
    target: *mut actorrt_ref,
    count: *mut usize,
) -> actorrt_status {
    guard(|| Out::new(count, "count")?.set(reference(target, "target")?.event_count()))
}
