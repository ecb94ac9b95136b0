//! Decides where an object that nothing holds is destroyed.

use std::ptr::NonNull;

use super::Header;
use crate::base::context::{self, context};
use crate::base::{UserData, tsan};

/// An object of any kind that nothing holds. Dropping this destroys it.
pub struct Garbage(NonNull<Header>);

// SAFETY: every body is `Send`.
unsafe impl Send for Garbage {}

impl Drop for Garbage {
    fn drop(&mut self) {
        tsan::acquire(self.0.as_ptr());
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
/// The caller gave up the last hold on `object`.
#[inline(never)]
pub unsafe fn destroy(object: NonNull<Header>) {
    // SAFETY: it is allocated until it is destroyed.
    let Header { word, class, .. } = unsafe { object.as_ref() };
    word.mark_dead();
    let object = Garbage(object);
    if class.is_leaf {
        return drop(object);
    }
    match context().disposal.get() {
        Some(disposal) => disposal(object),
        None => context().destructors.run(|| drop(object)),
    }
}
