//! What every handle can do.

use std::ffi::c_void;

use actorrt_core::base::handle::{self, LastRelease, Tag, WeakHandle, WeakTarget};
use actorrt_core::base::{Handle, Header, Ref, UserData, Value, error};

use crate::boundary::{Opaque, Out, any_handle, give, guard, guard_unwatched, handle, tag};
use crate::status::actorrt_status;

/// A callback that takes only its context, such as a drop function.
pub type actorrt_callback = Option<unsafe extern "C" fn(context: *mut c_void)>;

/// Refers to a handle without keeping it alive.
pub struct actorrt_weak;

impl Opaque for actorrt_weak {
    type Core = WeakHandle;
}

/// The value, if `handle` is one that lies in the pointer.
pub(crate) fn immediate(handle: *const c_void) -> Option<Value> {
    Value::from_inline(handle).filter(|value| !value.is_nil())
}

/// Adds a reference to any handle, and returns `handle`. Does nothing to NULL or to an inherited
/// handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_retain(handle: *mut c_void) -> *mut c_void {
    #[inline(never)]
    unsafe extern "C" fn retain(handle: *mut c_void) -> *mut c_void {
        guard(|| any_handle(handle, "handle").map(|handle| _ = handle.to_ref().into_raw()));
        handle
    }

    if Value::from_inline(handle).is_some() { handle } else { retain(handle) }
}

/// Gives up a reference to any handle. Does nothing to NULL or to an inherited handle. It can
/// serve as a drop function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_release(handle: *mut c_void) {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn release(handle: *mut c_void) {
        guard(|| {
            any_handle(handle, "handle").map(Handle::pointer).map(|it| drop(Ref::from_raw(it)))
        });
    }

    #[inline(never)]
    extern "C" fn finish(last: LastRelease) {
        guard_unwatched(|| {
            drop(last);
            Ok(())
        });
    }

    if Value::from_inline(handle).is_some() {
        return;
    } else if !tag(handle, "handle").is_ok_and(Tag::is_handle) {
        return release(handle);
    }
    match Ref::from_raw((*handle.cast::<Header>()).pointer()).begin_release() {
        Ok(None) => {}
        Ok(Some(last)) => finish(last),
        Err(whole) => release(whole.into_raw().as_ptr().cast()),
    }
}

/// Calls `drop(object)` on this thread: now or, if drop functions are nested 32 deep, before the
/// outermost of them is over. So a long chain of a host's own objects is freed as one of handles is,
/// without overflowing the stack.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_drop_nested(
    object: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        handle::drop_nested(UserData::new(object, drop));
        Ok(())
    })
}

/// How many references `handle` has. A delayed call is one; a queued message is not. A value that
/// lies in its pointer always has one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_handle_reference_count(
    handle: *const c_void,
    count: *mut usize,
) -> actorrt_status {
    guard(|| {
        Out::new(count, "count")?.set(match immediate(handle) {
            Some(_) => 1,
            None => any_handle(handle, "handle")?.reference_count(),
        })
    })
}

/// Whether one reference is all that keeps `handle` alive: there is no other, and no message. A
/// garbage collector may then count the handle's context as part of that reference's owner.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_handle_is_unique(
    handle: *const c_void,
    unique: *mut bool,
) -> actorrt_status {
    guard(|| {
        let unique = Out::new(unique, "unique")?;
        unique.set(immediate(handle).is_some() || any_handle(handle, "handle")?.is_unique())
    })
}

/// How many handles are alive in this process, for leak checks. It is exact while no thread is
/// creating or destroying one. The hooks of a scheduler or a pool count as one more until they have
/// last run, and so does a continuation that runs outside any actor.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_live_handles() -> usize {
    handle::live_count()
}

/// Makes a weak handle to any handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_weak_create(
    handle: *mut c_void,
    weak: *mut *mut actorrt_weak,
) -> actorrt_status {
    guard(|| {
        let target = match immediate(handle) {
            Some(value) => WeakTarget::Immediate(value),
            None => WeakTarget::Object(any_handle(handle, "handle")?.downgrade()),
        };
        Out::new(weak, "weak")?.set(give(WeakHandle::create(target)))
    })
}

/// Gives a new reference to what `weak` refers to, or ACTORRT_CLOSED if that is gone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_weak_upgrade(
    weak: *mut actorrt_weak,
    strong: *mut *mut c_void,
) -> actorrt_status {
    guard(|| {
        let (weak, strong) = (handle(weak, "weak")?, Out::new(strong, "strong")?);
        strong.set(match &**weak {
            WeakTarget::Immediate(value) => value.as_raw().cast(),
            WeakTarget::Object(weak) => {
                let upgraded =
                    weak.upgrade().ok_or_else(|| error!(Closed, "the handle is gone"))?;
                upgraded.into_raw().as_ptr().cast()
            }
        })
    })
}
