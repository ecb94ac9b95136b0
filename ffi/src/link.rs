//! Links and monitors.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Arc;

use actorrt_core::actor::ExitHandler;
use actorrt_core::base::UserData;

use crate::actor::actorrt_actor;
use crate::boundary::{Out, guard, handle, lend, required};
use crate::error::{actorrt_error, with_lent_error};
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// Receives an exit notice, as a message that needs no room and follows what the exited actor sent
/// before. `exited` is NULL if that actor was destroyed, and `reason` is NULL after a normal exit.
/// All are borrowed.
pub type actorrt_exit_handler = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        actor_context: *mut c_void,
        exited: *mut actorrt_actor,
        name: *const c_char,
        reason: *mut actorrt_error,
    ),
>;

unsafe fn owning(handler: actorrt_exit_handler, data: UserData) -> Option<ExitHandler> {
    let handler = handler?;
    Some(Arc::new(move |actor, exit| {
        let exited = exit.actor.as_deref().map_or(ptr::null_mut(), lend);
        with_lent_error(exit.reason.as_ref().err(), |reason| {
            let (context, name) = (actor.context_pointer(), exit.name.as_ptr());
            data.lend_to_call(|data| handler(data, context, exited, name, reason));
        });
    }))
}

/// Links two actors: when either crashes or is killed, the other crashes for the same reason,
/// unless it traps exits. An exit that has already happened counts. A link keeps neither alive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_link(
    actor: *mut actorrt_actor,
    other: *mut actorrt_actor,
) -> actorrt_status {
    guard(|| handle(actor, "actor")?.link(handle(other, "other")?))
}

/// Removes the link, if there is one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_unlink(
    actor: *mut actorrt_actor,
    other: *mut actorrt_actor,
) -> actorrt_status {
    guard(|| {
        handle(actor, "actor")?.unlink(handle(other, "other")?);
        Ok(())
    })
}

/// Has `actor` get a notice of every linked actor's exit, normal ones too, instead of crashing. A
/// NULL handler turns that off.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_trap_exits(
    actor: *mut actorrt_actor,
    handler: actorrt_exit_handler,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let handler = owning(handler, UserData::new(data, drop));
        handle(actor, "actor").map(|actor| actor.trap_exits(handler))
    })
}

/// Has `actor` get one notice when `target` exits, or at once if it has. It keeps neither alive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_monitor(
    actor: *mut actorrt_actor,
    target: *mut actorrt_actor,
    handler: actorrt_exit_handler,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let handler = required(owning(handler, UserData::new(data, drop)), "handler")?;
        handle(actor, "actor")?.monitor(handle(target, "target")?, &handler)
    })
}

/// Removes the monitors that `actor` has of `target`. A notice that is already queued still runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_demonitor(
    actor: *mut actorrt_actor,
    target: *mut actorrt_actor,
) -> actorrt_status {
    guard(|| {
        handle(actor, "actor")?.demonitor(handle(target, "target")?);
        Ok(())
    })
}

/// Whether `actor` has a monitor of `target` whose notice has yet to be sent. A link is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_is_monitoring(
    actor: *mut actorrt_actor,
    target: *mut actorrt_actor,
    monitoring: *mut bool,
) -> actorrt_status {
    guard(|| {
        let (actor, target) = (handle(actor, "actor")?, handle(target, "target")?);
        Out::new(monitoring, "monitoring")?.set(actor.is_monitoring(target))
    })
}
