//! Objects that C++'s `new` is making.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use actorrt_core::actor::construction;
use actorrt_core::base::{Lent, Result};

use crate::actor::actorrt_actor;
use crate::boundary::{Out, give, guard, handle, optional_handle, required};
use crate::status::actorrt_status;

fn address_of(pointer: *const c_void, argument: &str) -> Result<usize> {
    required(NonNull::new(pointer.cast_mut()), argument).map(|it| it.as_ptr().expose_provenance())
}

/// Notes that an object is about to be constructed in `memory`, with whatever the host wants to
/// remember of its `maker`. Neither is ever read.
///
/// The `actorrt_construction_` functions are for a language that, like C++ with `new`, tells when the
/// expression around a constructor ends, and not when the constructor does. Others need none of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_construction_begin(
    memory: *mut c_void,
    size: usize,
    maker: *const c_void,
    ticket: *mut u64,
) -> actorrt_status {
    guard(|| {
        let (start, maker) = (memory.expose_provenance(), maker.expose_provenance());
        Out::new(ticket, "ticket")?
            .set(construction::begin(start..start.saturating_add(size), maker))
    })
}

/// Gives the memory and the maker of the construction that `address` lies in, or NULL for both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_construction_find(
    address: *const c_void,
    memory: *mut *const c_void,
    maker: *mut *const c_void,
) -> actorrt_status {
    guard(|| {
        let (memory, maker) = (Out::new(memory, "memory")?, Out::new(maker, "maker")?);
        let found = construction::find(address_of(address, "address")?);
        memory.set(ptr::with_exposed_provenance(found.map_or(0, |(start, _)| start)))?;
        maker.set(ptr::with_exposed_provenance(found.map_or(0, |(_, maker)| maker)))
    })
}

/// Has the end of the construction that `address` lies in give that address. `*claimed` is false if
/// there is none, or it was claimed before.
///
/// `actor` may be NULL. It is the object's, and has not been started. It starts before the end if this
/// thread waits for it, or, with a warning, if it has messages and three seconds have passed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_construction_claim(
    address: *const c_void,
    actor: *mut actorrt_actor,
    claimed: *mut bool,
) -> actorrt_status {
    guard(|| {
        let (address, actor) = (address_of(address, "address")?, optional_handle(actor, "actor")?);
        Out::new(claimed, "claimed")?.set(construction::claim(address, actor))
    })
}

/// Ends a construction, on any thread, and gives the address that it was claimed for, or NULL. The
/// caller then passes that object's actor to `actorrt_construction_start`, or abandons it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_construction_end(
    memory: *mut c_void,
    ticket: u64,
    address: *mut *const c_void,
) -> actorrt_status {
    guard(|| {
        Out::new(address, "address")?.set(ptr::with_exposed_provenance(
            construction::end(memory.addr(), ticket).unwrap_or(0),
        ))
    })
}

/// Like `actorrt_actor_start`, for an actor that was claimed, and so may have started already.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_construction_start(actor: *mut actorrt_actor) -> actorrt_status {
    guard(|| handle(actor, "actor").map(Lent::new).map(construction::start))
}

/// Gives an actor that was claimed in the call that this thread is running, and has yet to start,
/// with its address and its maker. A `depth` of 0 is the latest. Past the earliest, all are NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_construction_actor(
    depth: usize,
    actor: *mut *mut actorrt_actor,
    address: *mut *const c_void,
    maker: *mut *const c_void,
) -> actorrt_status {
    guard(|| {
        let (address, maker) = (Out::new(address, "address")?, Out::new(maker, "maker")?);
        let (actor, found) = (Out::new(actor, "actor")?, construction::candidate(depth));
        address.set(ptr::with_exposed_provenance(found.as_ref().map_or(0, |it| it.object)))?;
        maker.set(ptr::with_exposed_provenance(found.as_ref().map_or(0, |it| it.maker)))?;
        actor.set(found.map_or(ptr::null_mut(), |it| give(it.actor)))
    })
}

/// How many actors `actorrt_construction_actor` has to give.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_construction_count() -> usize {
    construction::candidates()
}

/// Gives the place of a pointer of the calling thread's, which is NULL at first. The C++ headers
/// keep the running `makeRetained` there, where a library that hides their symbols finds it too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_construction_slot(slot: *mut *mut *mut c_void) -> actorrt_status {
    guard(|| Out::new(slot, "slot")?.set(construction::slot()))
}
