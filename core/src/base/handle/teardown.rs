//! Decides where an object that nothing holds is destroyed.

use std::ptr::NonNull;

use super::{Body, Header, Unreferenced};
use crate::base::context::{self, context};
use crate::base::{UserData, tsan};

/// An object of any kind that nothing holds. Dropping this destroys it.
pub struct Garbage(NonNull<Header>);

// SAFETY: every body is `Send`.
unsafe impl Send for Garbage {}

impl Drop for Garbage {
    fn drop(&mut self) {
        // SAFETY: an object stays allocated until its class has destroyed it.
        unsafe { (self.0.as_ref().class.destroy)(self.0) }
    }
}

/// For a thread that must run no host code: what it would destroy goes to `disposal` instead.
pub fn destroy_elsewhere(disposal: fn(Garbage)) {
    context().disposal.set(Some(disposal));
}

/// The same, only while `action` runs.
pub fn destroying_by<T>(disposal: fn(Garbage), action: impl FnOnce() -> T) -> T {
    let _disposal = context::replace_for_now(&context().disposal, Some(disposal));
    action()
}

/// Drops a host's own object as ours are destroyed, so that a long chain of either needs no deep stack.
pub fn drop_nested(object: UserData) {
    context().destructors.run(|| drop(object));
}

/// # Safety
/// `object` is an `Object<B>` that nothing holds, and that is marked as dead.
#[inline(always)]
pub(super) unsafe fn destroy<B: Body>(object: NonNull<Header>) {
    tsan::acquire(object.as_ptr());
    B::last_release(Unreferenced(object.cast()));
}

/// For an object that can be destroyed at once on any thread.
///
/// # Safety
/// `object` is an `Object<B>`, and the caller gave up the last hold on it.
pub(super) unsafe fn leaf<B: Body>(object: NonNull<Header>) {
    // SAFETY: promised by the caller.
    unsafe {
        object.as_ref().word.mark_dead();
        destroy::<B>(object);
    }
}

/// For any other.
///
/// # Safety
/// As for [`leaf`].
pub(super) unsafe fn nested<B: Body>(object: NonNull<Header>) {
    // SAFETY: it is allocated until it is destroyed.
    unsafe { object.as_ref() }.word.mark_dead();
    let thread = context();
    match thread.disposal.get() {
        Some(disposal) => disposal(Garbage(object)),
        // SAFETY: promised by the caller.
        None => thread.destructors.run(move || unsafe { destroy::<B>(object) }),
    }
}
