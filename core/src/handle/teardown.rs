//! Destroys objects without letting a long chain of them overflow the stack.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::Header;

/// Ordinary ownership trees are shallower than this, so their destructors nest as C++ expects.
const MAX_DEPTH: u32 = 32;

struct Teardown {
    depth: Cell<u32>,
    /// Emptied and freed by the outermost call, so the thread-local needs no destructor.
    postponed: ManuallyDrop<RefCell<Vec<NonNull<Header>>>>,
}

thread_local! {
    static TEARDOWN: Teardown = const {
        Teardown { depth: Cell::new(0), postponed: ManuallyDrop::new(RefCell::new(Vec::new())) }
    };
}

/// # Safety
/// The caller gave up the last hold on `object`.
#[inline(never)]
pub unsafe fn destroy(object: NonNull<Header>) {
    // SAFETY: an object stays allocated until its class has destroyed it.
    let destroy_now = |object: NonNull<Header>| unsafe { (object.as_ref().class.destroy)(object) };
    // SAFETY: as above.
    unsafe { object.as_ref() }.word.mark_dead();

    TEARDOWN.with(|Teardown { depth, postponed }| {
        let outer = depth.get();
        if outer == MAX_DEPTH {
            return postponed.borrow_mut().push(object);
        }
        depth.set(outer + 1);
        destroy_now(object);
        while outer == 0 && !postponed.borrow().is_empty() {
            postponed.take().into_iter().for_each(destroy_now);
        }
        depth.set(outer);
    });
}
