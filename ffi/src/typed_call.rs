//! Calls that bring their own code, through any reference.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use actorrt_core::actor::call::{Request, TypedCall};
use actorrt_core::base::trace::Site;
use actorrt_core::base::{Draft, Ref, Result, Shape, Task, UserData, error};
use actorrt_core::exec::Future;
use actorrt_core::supervision::reference::Reference;

use crate::boundary::{Out, give, guard, required};
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::message::{self, actorrt_build, actorrt_delivery, actorrt_message_type, actorrt_site};
use crate::reference::{actorrt_ref, hold, reference};
use crate::status::actorrt_status;
use crate::timer::{actorrt_timer, after, every};
use crate::value::{actorrt_value, borrow_value};

/// A message for whichever actor a reference chooses. It needs no exposed method and no values, and
/// survives a restart as a named call does. It is read only during the send.
#[repr(C)]
pub struct actorrt_typed_call {
    /// Its data, and the function that runs it.
    pub message_type: *const actorrt_message_type,
    /// It runs only on an actor with this `context_type`. Any other refuses it with
    /// ACTORRT_INVALID_ARGUMENT.
    pub context_type: u32,
    /// Builds its data, on the sender's thread and only once there is room. If it returns false, the
    /// send fails with ACTORRT_CANCELLED.
    pub build: actorrt_build,
    /// For `build`.
    pub state: *mut c_void,
    /// Ends `state`, before the send returns unless it sets a repeating timer. May be NULL.
    pub drop: actorrt_callback,
    /// Points to what stands for its first argument, where `actorrt_ref_is_keyed`. May be NULL.
    pub key: *const *mut actorrt_value,
    /// May be NULL.
    pub site: *const actorrt_site,
}

/// The parts of a call that have been checked.
struct Checked<'a, B> {
    site: Option<&'a actorrt_site>,
    context_type: u32,
    key: Option<u64>,
    build: B,
}

/// It takes the call's `state`, so it comes before any other check.
unsafe fn check<'a>(
    call: *const actorrt_typed_call,
) -> Result<Checked<'a, impl Fn() -> Result<Task> + Send + Sync + use<>>> {
    let call = required(call.as_ref(), "call")?;
    let state = UserData::new(call.state, call.drop);
    let &actorrt_message_type { size, alignment, run, drop } =
        required(call.message_type.as_ref(), "call.message_type")?;
    let shape = Shape::new(size, alignment, Some(required(run, "call.message_type.run")?), drop)?;
    let fill = required(call.build, "call.build")?;
    let key = call.key.as_ref().map(|&key| borrow_value(key, "call.key")).transpose()?;
    let build = move || {
        let draft = Draft::unaddressed(&shape)?;
        match state.lend(|state| fill(state, draft.payload())) {
            true => Ok(draft.finish()),
            false => Err(error!(Cancelled, "its sender could not build it")),
        }
    };
    Ok(Checked {
        site: call.site.as_ref(),
        context_type: call.context_type,
        key: key.and_then(|it| it.routing_hash()),
        build,
    })
}

impl<B: Fn() -> Result<Task> + Sync> Checked<'_, B> {
    unsafe fn send<T>(&self, target: &dyn Reference, how: impl FnOnce(Request<'_>) -> T) -> T {
        let call = TypedCall::once(self.context_type, self.key, &self.build);
        sending(target, self.site, || how(Request::Typed(call)))
    }
}

unsafe fn sending<T>(
    target: &dyn Reference,
    site: Option<&actorrt_site>,
    send: impl FnOnce() -> T,
) -> T {
    let _hold = hold(target);
    site.inspect(|site| site.announce());
    let sent = send();
    // A call that was refused, or waits for a restart, has not used it.
    if Site::is_wanted() {
        Site::forget();
    }
    sent
}

/// Like `actorrt_ref_tell`, for a typed call. After ACTORRT_FULL it has not been built.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_tell_typed(
    target: *mut actorrt_ref,
    delivery: MaybeUninit<actorrt_delivery>,
    call: *const actorrt_typed_call,
) -> actorrt_status {
    guard(|| {
        let (call, delivery) = (check(call)?, message::delivery(delivery)?);
        let target = message::receiver_or_report(reference(target, "target"), delivery)?;
        call.send(target, |request| target.tell(request, delivery))
    })
}

unsafe fn send_for_future(
    target: *mut actorrt_ref,
    call: *const actorrt_typed_call,
    future: *mut *mut actorrt_future,
    send: impl FnOnce(&dyn Reference, Request<'_>) -> Ref<Future>,
) -> actorrt_status {
    guard(|| {
        let call = check(call)?;
        let (target, future) = (reference(target, "target")?, Out::new(future, "future")?);
        future.set(give(call.send(target, |request| send(target, request))))
    })
}

/// Like `actorrt_ref_tell_async`, for a typed call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_tell_typed_async(
    target: *mut actorrt_ref,
    call: *const actorrt_typed_call,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    send_for_future(target, call, future, |to, request| to.tell_async(request))
}

/// Like `actorrt_ref_ask`, for a typed call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_ask_typed(
    target: *mut actorrt_ref,
    call: *const actorrt_typed_call,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    send_for_future(target, call, future, |to, request| to.ask(request))
}

/// Like `actorrt_ref_ask_urgent`, for a typed call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_ask_typed_urgent(
    target: *mut actorrt_ref,
    call: *const actorrt_typed_call,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    send_for_future(target, call, future, |to, request| to.ask_urgently(request))
}

/// Like `actorrt_ref_tell_after`, for a typed call. It is built before this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_tell_typed_after(
    target: *mut actorrt_ref,
    delay_ns: i64,
    call: *const actorrt_typed_call,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    guard(|| {
        let (call, target) = (check(call)?, reference(target, "target")?);
        let set = call.send(target, |request| target.set_timer(request, after(delay_ns)))?;
        Out::set_optional(timer, || give(set.into_handle()));
        Ok(())
    })
}

/// Like `actorrt_ref_tell_every`, for a typed call. Each beat is a message of its own, since two
/// workers may run theirs at once. So the timer keeps the call's `state`, and builds from it on any
/// thread, one beat at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_ref_tell_typed_every(
    target: *mut actorrt_ref,
    period_ns: i64,
    call: *const actorrt_typed_call,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    guard(|| {
        let Checked { site, context_type, key, build } = check(call)?;
        let target = reference(target, "target")?;
        let request = Request::Typed(TypedCall::repeating(context_type, key, build));
        let set = sending(target, site, || target.set_timer(request, every(period_ns)))?;
        Out::set_optional(timer, || give(set.into_handle()));
        Ok(())
    })
}
