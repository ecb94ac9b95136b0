//! Actors: their life, and what can be asked about them.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self};

use actorrt_core::actor::{self, Actor, Overflow};
use actorrt_core::base::host::{FailureHook, RefCountHooks};
use actorrt_core::base::series::Series;
use actorrt_core::base::{Handle, Hook, Lent, Ref, Result, UserData, error};

use crate::boundary::{
    Opaque, Options, Out, choice, duration, give, guard, handle, init_options, lend,
    optional_handle, optional_text, read_options, required,
};
use crate::error::actorrt_error;
use crate::executor::actorrt_executor;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// A context, and a mailbox whose messages run on it one at a time. It lives while it has a
/// reference, or a queued, delayed or suspended call.
pub struct actorrt_actor;

impl Opaque for actorrt_actor {
    type Core = Actor;
}

/// The `context_type` of the C++ API's actors. Numbers below 256 are reserved for this project.
pub const ACTORRT_CONTEXT_CPP: u32 = 1;

/// The `context_type` of the Python package's actors.
pub const ACTORRT_CONTEXT_PYTHON: u32 = 2;

/// An actor's error policy.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum actorrt_on_error {
    /// It goes on with its next message.
    ACTORRT_ON_ERROR_RESUME = 0,
    /// It crashes: as if it were killed, with the error as the reason.
    ACTORRT_ON_ERROR_STOP = 1,
}

/// What a full mailbox does with one more message.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum actorrt_overflow {
    /// It holds the sender back, and drops nothing.
    ACTORRT_OVERFLOW_WAIT = 0,
    /// It drops the message that has waited longest. A dropped call's future fails with ACTORRT_FULL.
    ACTORRT_OVERFLOW_DROP_OLDEST = 1,
    /// It drops the new message. A send with ACTORRT_DELIVER_WAIT succeeds even so, and one with
    /// ACTORRT_DELIVER_TRY or ACTORRT_DELIVER_QUEUE fails with ACTORRT_FULL.
    ACTORRT_OVERFLOW_DROP_NEWEST = 2,
}

/// In the order of `actorrt_overflow`.
const OVERFLOWS: [Overflow; 3] = [Overflow::Wait, Overflow::DropOldest, Overflow::DropNewest];

/// The settings of an actor. All but `stop_timeout_ns` default to zero or NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_actor_options {
    /// Set by the init function.
    pub size: usize,
    /// Shown in logs and metrics. It is copied.
    pub name: *const c_char,
    /// NULL for the shared scheduler.
    pub executor: *mut actorrt_executor,
    /// How many messages may wait to start. 0 means no bound.
    pub capacity: usize,
    /// Lets a binding tell its own actors from others: see `actorrt_actor_context`.
    pub context_type: u32,
    /// Called with the actor's context after each message, as part of it.
    pub after_event: actorrt_callback,
    /// Called with the actor's context when the actor has stopped, after its last message.
    pub on_stop: actorrt_callback,
    /// Told of a call's failure that has no future to go to. `error` is borrowed. With NULL, the
    /// failure is logged.
    pub on_failure: Option<unsafe extern "C" fn(context: *mut c_void, error: *mut actorrt_error)>,
    /// What a call that fails does to the actor.
    pub on_error: MaybeUninit<actorrt_on_error>,
    /// Whether it takes other messages while a call blocks in one of this library's waits. It has
    /// no effect on a dedicated thread.
    pub reentrant: bool,
    /// How long a stop waits for suspended calls before it resumes them with ACTORRT_CLOSED. The
    /// default is 3 s.
    pub stop_timeout_ns: i64,
    /// Whether its last release stops it, if nothing else has, so that `on_stop` always runs.
    pub stop_on_release: bool,
    /// A policy that drops needs a capacity.
    pub overflow: MaybeUninit<actorrt_overflow>,
    /// From `actorrt_metrics_class`: the metrics count it under that, unless they do under its name.
    pub class_id: u32,
    /// For a context that counts its own references and has the actor as a member. Each continuation
    /// calls this when it is made, and `release_context` when it has run or is dropped. Set both or
    /// neither. A message or a timer must carry a reference in its data, which it gives up with
    /// `actorrt_actor_release_context`. A hook has none.
    pub retain_context: actorrt_callback,
    /// See `retain_context`.
    pub release_context: actorrt_callback,
}

impl Options for actorrt_actor_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        name: ptr::null(),
        executor: ptr::null_mut(),
        capacity: 0,
        context_type: 0,
        after_event: None,
        on_stop: None,
        on_failure: None,
        on_error: MaybeUninit::new(actorrt_on_error::ACTORRT_ON_ERROR_RESUME),
        reentrant: false,
        stop_timeout_ns: actor::DEFAULT_STOP_TIMEOUT.as_nanos() as i64,
        stop_on_release: false,
        overflow: MaybeUninit::new(actorrt_overflow::ACTORRT_OVERFLOW_WAIT),
        class_id: 0,
        retain_context: None,
        release_context: None,
    };
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, stop_timeout_ns);
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_options_init(
    options: *mut actorrt_actor_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

/// Creates an actor, which takes messages at once but runs none yet. It must then be started or
/// abandoned. Until then, this thread's sends to it count as its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_create(
    options: *const actorrt_actor_options,
    context: *mut c_void,
    drop: actorrt_callback,
    actor: *mut *mut actorrt_actor,
) -> actorrt_status {
    guard(|| {
        let context = UserData::new(context, drop);
        let (options, actor) = (read_options(options)?, Out::new(actor, "actor")?);
        let options = actor::Options {
            name: optional_text(options.name, "options.name")?,
            executor: optional_handle(options.executor, "options.executor")?,
            class: class(options.class_id, "options.class_id")?,
            is_unscoped: false,
            capacity: options.capacity,
            overflow: choice(options.overflow, &OVERFLOWS, "options.overflow")?,
            context_type: options.context_type,
            after_event: Hook::new(options.after_event),
            on_stop: Hook::new(options.on_stop),
            on_failure: options.on_failure.map(|hook| FailureHook::new(hook)),
            stops_on_error: choice(options.on_error, &[false, true], "options.on_error")?,
            is_reentrant: options.reentrant,
            stop_timeout: Some(duration(options.stop_timeout_ns)),
            stops_on_release: options.stop_on_release,
            ref_count: match (options.retain_context, options.release_context) {
                (None, None) => None,
                (retain, release) => Some(RefCountHooks::new(
                    required(retain, "options.retain_context")?,
                    required(release, "options.release_context")?,
                )),
            },
        };
        actor.set(give(Actor::new(options, context)?))
    })
}

#[inline]
fn class(id: u32, argument: &str) -> Result<Series> {
    Series::from_class_number(id)
        .ok_or_else(|| error!(InvalidArgument, "`{argument}` has the unknown value {id}"))
}

/// Sets the option `class_id`, for a host that knows the class only later. Call it before the start.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_set_class(
    actor: *mut actorrt_actor,
    class_id: u32,
) -> actorrt_status {
    guard(|| handle(actor, "actor")?.set_class(class(class_id, "class_id")?))
}

/// Lets a new actor run its messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_start(actor: *mut actorrt_actor) -> actorrt_status {
    guard(|| Lent::new(handle(actor, "actor")?).start())
}

/// Says that the actor's constructor has ended. Call it before the start, or in the actor's own call.
///
/// With `error`, which is borrowed, the actor crashes: its links and monitors hear that reason, and
/// nothing is logged. It must still be started or abandoned. With NULL its age, by which a shutdown
/// stops it, counts from now. That is needed only for a constructor that runs after the start.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_end_construction(
    actor: *mut actorrt_actor,
    error: *mut actorrt_error,
) -> actorrt_status {
    guard(|| {
        let (actor, error) = (handle(actor, "actor")?, optional_handle(error, "error")?);
        actor.end_construction(error.map_or(Ok(()), |error| Err((**error).clone())));
        Ok(())
    })
}

/// Ends an actor whose construction failed. Its messages are dropped, no hook runs, and its context
/// is dropped during this call. Its links and monitors hear of a crash, for the reason that
/// `actorrt_actor_end_construction` was given, if any. The caller still releases its reference.
///
/// `remains` may be NULL. It is dropped with the last reference, for memory that others may still
/// point to. The actor may have been started only if none of its messages can be running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_abandon(
    actor: *mut actorrt_actor,
    remains: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let remains = UserData::new(remains, drop);
        Lent::new(handle(actor, "actor")?).abandon(remains)
    })
}

/// Gives up the caller's reference without destroying the actor: the next retain or send takes it
/// over. It is for bindings whose objects start with a count of zero. Call it at most once,
/// before `actorrt_actor_start`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_float(actor: *mut actorrt_actor) -> actorrt_status {
    guard(|| handle(actor, "actor").map(Handle::pointer).map(|actor| Ref::from_raw(actor).float()))
}

/// Gives up a reference to the context of an actor with the option `release_context`. Call it in place
/// of that function, from the drop function of a message or a timer. In the actor's own turn it keeps
/// one reference until the actor is idle, so that the context is never destroyed inside its own call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_release_context(
    actor: *mut actorrt_actor,
) -> actorrt_status {
    guard(|| handle(actor, "actor")?.adopt_context().map(drop))
}

/// The actor whose message the calling thread is running, or NULL. It is borrowed, not retained.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_actor_current() -> *mut actorrt_actor {
    actor::with_current(|current| current.map_or(ptr::null_mut(), lend))
}

/// The actor's context, if it was created with `context_type`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_context(
    actor: *mut actorrt_actor,
    context_type: u32,
    context: *mut *mut c_void,
) -> actorrt_status {
    guard(|| {
        let (actor, context) = (handle(actor, "actor")?, Out::new(context, "context")?);
        let missing = || error!(InvalidArgument, "{actor} has no context of type {context_type}");
        context.set(actor.context(context_type).ok_or_else(missing)?)
    })
}

/// The actor's name, or an empty string. It lives as long as the actor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_name(
    actor: *mut actorrt_actor,
    name: *mut *const c_char,
) -> actorrt_status {
    guard(|| Out::new(name, "name")?.set(handle(actor, "actor")?.name().as_ptr()))
}

/// The exact number of calls that are queued, delayed, suspended or running. A repeating timer
/// counts only while its call runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_event_count(
    actor: *mut actorrt_actor,
    count: *mut usize,
) -> actorrt_status {
    guard(|| Out::new(count, "count")?.set(handle(actor, "actor")?.event_count()))
}

/// Blocks until the messages that were queued before this call have run. It does not wait for
/// timers or suspended calls. It can fail as `actorrt_future_wait` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_wait_till_caught_up(
    actor: *mut actorrt_actor,
) -> actorrt_status {
    guard(|| handle(actor, "actor")?.wait_till_caught_up())
}
