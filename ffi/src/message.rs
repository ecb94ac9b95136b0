//! Sending: in one call with a pointer, or in two with the data built inside the message.

use std::ffi::{c_char, c_void};
use std::fmt;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::{self, NonNull};

use actorrt_core::actor::{Actor, Delivery};
use actorrt_core::base::handle::{Kind, Typed};
use actorrt_core::base::task::Closure;
use actorrt_core::base::trace::Site;
use actorrt_core::base::{Draft, Error, Lent, Result, Shape, Status, Task, UserData, error};
use actorrt_core::batcher::Batcher;
use actorrt_core::io::Loop;
use actorrt_core::pool::Pool;

use crate::actor::actorrt_actor;
use crate::boundary::{
    Out, choice, choice_if_valid, give, guard, guard_unwatched, handle, handle_if_valid, has_kind,
    lossy_text, required, tag,
};
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// Runs a message. `data` is the message's own, and `actor_context` is its receiver's.
pub type actorrt_run = Option<unsafe extern "C" fn(data: *mut c_void, actor_context: *mut c_void)>;

/// Builds the data of the next message at `data`, and returns true. To end a batch early, it builds
/// nothing and returns false.
pub type actorrt_build =
    Option<unsafe extern "C" fn(state: *mut c_void, data: *mut c_void) -> bool>;

/// How a message gets into a bounded mailbox. An actor's sends to itself always get in at once.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum actorrt_delivery {
    /// Never refused for lack of room. From an actor's call it goes in past the bound, and that actor
    /// takes no message until there is room. Any other thread, and a call that goes on sending,
    /// blocks. A refusal is also logged.
    ACTORRT_DELIVER_WAIT = 0,
    /// Fail with ACTORRT_FULL instead of waiting.
    ACTORRT_DELIVER_TRY = 1,
    /// For an answer or a timer: it needs no room, and an actor that is stopping still takes it.
    ACTORRT_DELIVER_REPLY = 2,
    /// For a call with a future: it never waits. In a full mailbox it keeps its place in the order,
    /// and uses up the next room that comes free.
    ACTORRT_DELIVER_QUEUE = 3,
    /// For a message to an actor that is to go ahead of the ordinary ones, and behind the earlier urgent
    /// ones. It needs no room, and a muted actor runs it. A refusal is also logged.
    ACTORRT_DELIVER_URGENT = 4,
    /// The same, and a refusal is not logged. It suits a call with a future too.
    ACTORRT_DELIVER_TRY_URGENT = 5,
}

/// A message that is being built. It is not a handle: its one owner must commit or abandon it,
/// and keep its receiver alive until then.
pub struct actorrt_message;

/// Describes the data of a message that is built in place. It is read only during the reserve.
#[repr(C)]
pub struct actorrt_message_type {
    /// Up to 1 GiB.
    pub size: usize,
    /// A power of two, up to 65536.
    pub alignment: usize,
    /// Not used for an item of a batcher.
    pub run: actorrt_run,
    /// Ends the data, without freeing it, whether or not the message ran. May be NULL.
    pub drop: actorrt_callback,
}

/// Where a message comes from, for the log and for traces. Each field may be NULL or 0.
#[repr(C)]
pub struct actorrt_site {
    /// The method that the message calls.
    pub method: *const c_char,
    /// The sender's source file.
    pub file: *const c_char,
    /// The line in that file.
    pub line: u32,
    /// The method's address, whose symbol is shown if it has no name.
    pub function: *const c_void,
}

impl actorrt_site {
    #[inline]
    pub(crate) unsafe fn announce(&self) {
        #[cold]
        unsafe fn copy(site: &actorrt_site) {
            let [method, file] =
                [site.method, site.file].map(|it| lossy_text(it).unwrap_or_default());
            Site::announce(&method, site.function.addr(), &file, site.line);
        }
        if Site::is_wanted() {
            copy(self);
        }
    }
}

/// Reads a site only if it is ever shown.
pub(crate) struct Described<'a>(pub Option<&'a actorrt_site>);

impl fmt::Display for Described<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: a site's strings are valid during the call that it is passed to.
        let text = |it| unsafe { lossy_text(it) };
        match self.0.and_then(|site| text(site.method)) {
            Some(method) => write!(f, "a call to {method}")?,
            None => write!(f, "a message")?,
        }
        match self.0.and_then(|site| Some((text(site.file)?, site.line))) {
            Some((file, line)) => write!(f, " from {file}:{line}"),
            None => Ok(()),
        }
    }
}

/// In the order of `actorrt_delivery`.
const DELIVERIES: [Delivery; 6] = {
    use Delivery::{Queue, Reply, Try, TryUrgent, Urgent, Wait};
    [Wait, Try, Reply, Queue, Urgent, TryUrgent]
};

#[inline]
pub(crate) unsafe fn delivery(raw: MaybeUninit<actorrt_delivery>) -> Result<Delivery> {
    choice(raw, &DELIVERIES, "delivery")
}

/// A send in a forked child is a refusal like any other, and not a bad argument.
#[inline]
pub(crate) fn receiver_or_report<T>(receiver: Result<T>, delivery: Delivery) -> Result<T> {
    receiver.map_err(|error| match error.status() {
        Status::Inherited => delivery.report("a message", error),
        _ => error,
    })
}

/// The part that reserving from an actor, a batcher, a loop and a pool share.
#[inline]
pub(crate) unsafe fn reserve_with(
    message_type: &actorrt_message_type,
    message: *mut *mut actorrt_message,
    data: *mut *mut c_void,
    reserve: impl FnOnce(&Shape) -> Result<Draft>,
) -> Result {
    let (message, data) = (Out::new(message, "message")?, Out::new(data, "data")?);
    let &actorrt_message_type { size, alignment, run, drop } = message_type;
    let draft = reserve(&Shape::new(size, alignment, run, drop)?)?;
    data.set(draft.payload())?;
    message.set(draft.into_raw().as_ptr().cast())
}

/// Takes a reserved message back from the host.
#[inline]
unsafe fn take_draft(message: *mut actorrt_message) -> Result<Draft> {
    tag(message, "message")?.require(Kind::Message, "message")?;
    Ok(Draft::from_raw(NonNull::new_unchecked(message.cast())))
}

/// What a message was reserved from.
enum Receiver<'a> {
    Actor(&'a Actor),
    Batcher(&'a Batcher),
    Loop(&'a Loop),
    Pool(&'a Pool),
}

#[inline]
unsafe fn receiver<'a>(draft: &Draft) -> Receiver<'a> {
    let receiver = draft.receiver();
    if let Some(actor) = receiver.downcast() {
        return Receiver::Actor(actor);
    }
    let pool = || Receiver::Pool(receiver.downcast().expect("only these four reserve"));
    let event_loop = || receiver.downcast().map_or_else(pool, Receiver::Loop);
    receiver.downcast().map_or_else(event_loop, Receiver::Batcher)
}

/// A complete message for an `O`. One for any other kind of receiver stays the host's.
#[inline(always)]
pub(crate) unsafe fn reserved<O: Typed>(
    message: *mut actorrt_message,
) -> Result<(&'static O, Task)> {
    let draft = take_draft(message)?;
    if let Some(receiver) = draft.receiver().downcast() {
        return Ok((receiver, draft.finish()));
    }
    Err(wrong_receiver(draft))
}

/// The draft stays the host's.
#[cold]
unsafe fn wrong_receiver(draft: Draft) -> Error {
    let actual = match receiver(&draft) {
        Receiver::Actor(_) => "a message for an actor",
        Receiver::Batcher(_) => "an item for a batcher",
        Receiver::Loop(_) => "a call for an event loop",
        Receiver::Pool(_) => "a task for a pool",
    };
    draft.into_raw();
    error!(InvalidArgument, "`message` is {actual}, which this function cannot commit")
}

/// Whether `message` was reserved from an `O`.
#[inline]
pub(crate) unsafe fn is_for<O: Typed>(message: *mut actorrt_message) -> bool {
    peek::<O>(message).is_some()
}

/// The receiver and the draft of such a message, which stays the host's.
#[inline(always)]
unsafe fn peek<'a, O: Typed>(
    message: *mut actorrt_message,
) -> Option<(&'a O, ManuallyDrop<Draft>)> {
    if !has_kind(message, Kind::Message) {
        return None;
    }
    let draft = ManuallyDrop::new(Draft::from_raw(NonNull::new_unchecked(message.cast())));
    Some((draft.receiver().downcast()?, draft))
}

/// Puts a function and its pointer in a message for `actor`. The pointer is dropped on failure.
pub(crate) unsafe fn closure_message<'a>(
    actor: *mut actorrt_actor,
    delivery: Result<Delivery>,
    run: actorrt_run,
    data: UserData,
) -> Result<(&'a Actor, Task)> {
    let delivery = delivery?;
    let actor = receiver_or_report(handle(actor, "actor"), delivery)?;
    let closure = Closure::new(Some(required(run, "run")?), data);
    let task = closure.into_task(|shape| actor.reserve(shape, delivery, Described(None)))?;
    Ok((actor, task))
}

/// Sends `actor` a message that calls `run(data, actor_context)`, and then `drop(data)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_enqueue(
    actor: *mut actorrt_actor,
    delivery: MaybeUninit<actorrt_delivery>,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        let (actor, task) = closure_message(actor, self::delivery(delivery), run, data)?;
        Lent::new(actor).commit(task)
    })
}

/// Sends `actor` up to `count` messages of one type, in order, as a loop of reserves and commits would.
/// `build(state, data)` is called on this thread for each, once it has its place in the mailbox.
///
/// The messages are queued in chunks of up to 256, so `build` must not wait for an earlier one to run,
/// and what it sends itself may overtake them. All that are built are queued before this waits for
/// room or returns. It ends at the first refusal, and returns that: after ACTORRT_FULL, exactly those
/// that were built have been sent. If the actor stops while a chunk is being built, that chunk is
/// dropped. `site` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_enqueue_all(
    actor: *mut actorrt_actor,
    delivery: MaybeUninit<actorrt_delivery>,
    message_type: *const actorrt_message_type,
    site: *const actorrt_site,
    count: usize,
    build: actorrt_build,
    state: *mut c_void,
) -> actorrt_status {
    guard(|| {
        let delivery = self::delivery(delivery)?;
        let actor = receiver_or_report(handle(actor, "actor"), delivery)?;
        let &actorrt_message_type { size, alignment, run, drop } =
            required(message_type.as_ref(), "message_type")?;
        let shape = Shape::new(size, alignment, Some(required(run, "message_type.run")?), drop)?;
        let (build, site) = (required(build, "build")?, site.as_ref());
        let announce = || _ = site.inspect(|site| site.announce());
        let build = |data| build(state, data);
        Lent::new(actor).send_all(count, &shape, delivery, Described(site), announce, build)
    })
}

/// Like `actorrt_actor_enqueue` with ACTORRT_DELIVER_QUEUE, with a future for what `run` passes to
/// `actorrt_call_return` or `actorrt_call_fail`. If the message is accepted and then dropped, the
/// future fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_ask(
    actor: *mut actorrt_actor,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (data, future) = (UserData::new(data, drop), Out::new(future, "future")?);
        let (actor, task) = closure_message(actor, Ok(Delivery::Queue), run, data)?;
        future.set(give(Lent::new(actor).commit_ask(task)))
    })
}

/// Reserves a message to `actor`, and its place in the mailbox. Build its data at `*data`, then
/// commit or abandon it. This costs no allocation of the caller's, and a full mailbox is known
/// before anything is moved. `site` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_reserve(
    actor: *mut actorrt_actor,
    delivery: MaybeUninit<actorrt_delivery>,
    message_type: *const actorrt_message_type,
    site: *const actorrt_site,
    message: *mut *mut actorrt_message,
    data: *mut *mut c_void,
) -> actorrt_status {
    Actor::expect_send(actor.cast());
    // Most messages are small and meet no bound, and then this needs hardly more than its arguments'
    // registers.
    if let Some(receiver) = handle_if_valid(actor)
        && receiver.accepts_freely()
        && message_type.as_ref().is_some_and(|it| it.size <= Shape::SMALL)
        && let Some((shape, delivery)) = usual(delivery, message_type, message, data)
        && let Some(draft) = receiver.reserve_freely(&shape, delivery)
    {
        return hand_out(draft, message, data);
    }
    reserve_any_cell(actor, delivery, message_type, site, message, data)
}

/// `None` if an argument of a reserve is bad, or if the message fits no cell.
#[inline(always)]
unsafe fn usual(
    delivery: MaybeUninit<actorrt_delivery>,
    message_type: *const actorrt_message_type,
    message: *mut *mut actorrt_message,
    data: *mut *mut c_void,
) -> Option<(Shape, Delivery)> {
    NonNull::new(message).and(NonNull::new(data))?;
    let &actorrt_message_type { size, alignment, run, drop } = message_type.as_ref()?;
    let shape = Shape::for_cell(size, alignment, Some(run?), drop)?;
    Some((shape, choice_if_valid(delivery, &DELIVERIES)?))
}

#[inline(always)]
unsafe fn hand_out(
    draft: Draft,
    message: *mut *mut actorrt_message,
    data: *mut *mut c_void,
) -> actorrt_status {
    data.write(draft.payload());
    message.write(draft.into_raw().as_ptr().cast());
    actorrt_status::ACTORRT_OK
}

/// The slower paths are `extern "C"` so that a faster one can jump to them, and needs no frame.
#[inline(never)]
unsafe extern "C" fn reserve_any_cell(
    actor: *mut actorrt_actor,
    delivery: MaybeUninit<actorrt_delivery>,
    message_type: *const actorrt_message_type,
    site: *const actorrt_site,
    message: *mut *mut actorrt_message,
    data: *mut *mut c_void,
) -> actorrt_status {
    if let Some(receiver) = handle_if_valid(actor)
        && let Some((shape, delivery)) = usual(delivery, message_type, message, data)
        && let Some(draft) = receiver.reserve_at_once(&shape, delivery)
    {
        return hand_out(draft, message, data);
    }
    reserve_slowly(actor, delivery, message_type, site, message, data)
}

#[cold]
#[inline(never)]
unsafe extern "C" fn reserve_slowly(
    actor: *mut actorrt_actor,
    delivery: MaybeUninit<actorrt_delivery>,
    message_type: *const actorrt_message_type,
    site: *const actorrt_site,
    message: *mut *mut actorrt_message,
    data: *mut *mut c_void,
) -> actorrt_status {
    guard(|| {
        let delivery = self::delivery(delivery)?;
        let actor = receiver_or_report(handle(actor, "actor"), delivery)?;
        let message_type = required(message_type.as_ref(), "message_type")?;
        required(message_type.run, "message_type.run")?;
        reserve_with(message_type, message, data, |shape| {
            let draft = actor.reserve(shape, delivery, Described(site.as_ref()))?;
            site.as_ref().inspect(|site| site.announce());
            Ok(draft)
        })
    })
}

/// Sends a reserved message, item or task. If its receiver has stopped since the
/// reserve, it is dropped instead. Either way the caller no longer owns it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_message_commit(message: *mut actorrt_message) -> actorrt_status {
    match unobserved_for_actor(message) {
        Some((actor, draft)) => guard_unwatched(|| commit_unobserved(actor, draft)),
        None => commit_slowly(message),
    }
}

#[inline(always)]
unsafe fn commit_unobserved(actor: Lent<'_, Actor>, draft: ManuallyDrop<Draft>) -> Result {
    actor.commit_draft(ManuallyDrop::into_inner(draft)).map_or(Ok(()), |rest| rest.finish())
}

/// The host's reserved message, if it goes straight into an actor's mailbox and nothing observes.
#[inline(always)]
unsafe fn unobserved_for_actor<'a>(
    message: *mut actorrt_message,
) -> Option<(Lent<'a, Actor>, ManuallyDrop<Draft>)> {
    if Actor::is_any_observed() {
        return None;
    }
    let plain = peek(message).filter(|(_, draft)| Actor::is_plain(draft));
    plain.map(|(actor, draft)| (Lent::new(actor), draft))
}

#[inline(never)]
unsafe extern "C" fn commit_slowly(message: *mut actorrt_message) -> actorrt_status {
    guard(|| {
        let draft = take_draft(message)?;
        match receiver(&draft) {
            Receiver::Actor(actor) => Lent::new(actor).commit(draft.finish()),
            Receiver::Batcher(batcher) => Lent::new(batcher).commit(draft.finish()),
            Receiver::Loop(event_loop) => Lent::new(event_loop).post(draft.finish()),
            Receiver::Pool(pool) => {
                crate::pool::submit(Lent::new(pool), draft.finish(), ptr::null(), ptr::null_mut())
            }
        }
    })
}

/// Commits a message to an actor as `actorrt_actor_ask` would. Reserve it with
/// ACTORRT_DELIVER_QUEUE or ACTORRT_DELIVER_TRY_URGENT, or with ACTORRT_DELIVER_REPLY for a callback
/// to the sender of a call. If this fails, the message stays the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_message_commit_ask(
    message: *mut actorrt_message,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let future = Out::new(future, "future")?;
        let (actor, task) = reserved::<Actor>(message)?;
        future.set(give(Lent::new(actor).commit_ask(task)))
    })
}

/// Commits a message or an item that was reserved with ACTORRT_DELIVER_QUEUE, and holds nobody back.
/// `*sent` is NULL if it is within the bound at once, and otherwise a future that is nil once there
/// is room. The message has its place in the order at once, and cancelling the future takes it back.
/// It is dropped if its receiver has stopped since the reserve, and stays the caller's after
/// ACTORRT_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_message_commit_async(
    message: *mut actorrt_message,
    sent: *mut *mut actorrt_future,
) -> actorrt_status {
    if let Some((actor, draft)) = unobserved_for_actor(message)
        && !sent.is_null()
        && actor.is_within_bound()
    {
        return guard_unwatched(|| {
            commit_unobserved(actor, draft).map(|()| sent.write(ptr::null_mut()))
        });
    }
    commit_async_slowly(message, sent)
}

#[inline(never)]
unsafe extern "C" fn commit_async_slowly(
    message: *mut actorrt_message,
    sent: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let sent = Out::new(sent, "sent")?;
        let waiting = if is_for::<Batcher>(message) {
            let (batcher, item) = reserved::<Batcher>(message)?;
            Lent::new(batcher).commit_async(item)?
        } else {
            let (actor, task) = reserved::<Actor>(message)?;
            Lent::new(actor).commit_async(task)?
        };
        sent.set(waiting.map_or(ptr::null_mut(), give))
    })
}

/// Frees a reserved message whose data was not built. Its drop function is not called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_message_abandon(message: *mut actorrt_message) -> actorrt_status {
    guard(|| {
        let draft = take_draft(message)?;
        match receiver(&draft) {
            Receiver::Actor(actor) => actor.abandon_draft(draft),
            Receiver::Batcher(batcher) => batcher.abandon_draft(draft),
            Receiver::Loop(_) | Receiver::Pool(_) => drop(draft),
        }
        Ok(())
    })
}
