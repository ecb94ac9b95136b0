//! Keeps a long chain of callbacks, each of which sets off the next, from overflowing the stack.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

/// Ordinary ownership trees are shallower than this, so their destructors nest as C++ expects.
const MAX_DEPTH: u32 = 32;

type Postponed = Vec<Box<dyn FnOnce()>>;

struct Nesting {
    depth: Cell<u32>,
    /// Emptied and freed by the outermost call, so the thread-local needs no destructor.
    postponed: ManuallyDrop<RefCell<Postponed>>,
}

thread_local! {
    static NESTING: Nesting = const {
        Nesting { depth: Cell::new(0), postponed: ManuallyDrop::new(RefCell::new(Vec::new())) }
    };
}

/// Runs `action` now or, if these calls are nested deeply, before the outermost one returns.
#[inline]
pub fn run(action: impl FnOnce() + 'static) {
    // Loom's threads share the real thread-locals.
    if cfg!(loom) {
        return action();
    }
    NESTING.with(|Nesting { depth, postponed }| {
        let outer = depth.get();
        if outer == MAX_DEPTH {
            return postponed.borrow_mut().push(Box::new(action));
        }
        depth.set(outer + 1);
        action();
        while outer == 0 && !postponed.borrow().is_empty() {
            postponed.take().into_iter().for_each(|action| action());
        }
        depth.set(outer);
    });
}
