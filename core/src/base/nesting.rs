//! Keeps a long chain of callbacks, each of which sets off the next, from overflowing the stack.

use std::cell::{Cell, RefCell};

/// Ordinary ownership trees are shallower than this, so their destructors nest as C++ expects.
const MAX_DEPTH: u32 = 32;

type Deferred = Vec<Box<dyn FnOnce()>>;

/// One kind of callback on one thread. The kinds are kept apart, so that a deeply nested destructor
/// can still wake a thread and then wait for it.
pub struct Nesting {
    depth: Cell<u32>,
    has_deferred: Cell<bool>,
    /// Emptied and freed by the outermost call.
    deferred: RefCell<Deferred>,
}

impl Nesting {
    pub const fn new() -> Self {
        Self {
            depth: Cell::new(0),
            has_deferred: Cell::new(false),
            deferred: RefCell::new(Vec::new()),
        }
    }

    /// Runs `action` now or, if these calls are nested deeply, before the outermost one returns.
    #[inline(always)]
    pub fn run(&self, action: impl FnOnce() + 'static) {
        // Loom's threads share the real thread-locals.
        if cfg!(loom) {
            return action();
        }
        let outer = self.depth.get();
        if outer == MAX_DEPTH {
            return self.defer(action);
        }
        self.depth.set(outer + 1);
        // A panic must not leave the thread looking nested, or what it postpones would never run.
        scopeguard::defer!(self.depth.set(outer));
        action();
        if self.has_deferred.get() && outer == 0 {
            self.run_deferred();
        }
    }

    #[cold]
    #[inline(never)]
    fn defer(&self, action: impl FnOnce() + 'static) {
        self.deferred.borrow_mut().push(Box::new(action));
        self.has_deferred.set(true);
    }

    #[cold]
    #[inline(never)]
    fn run_deferred(&self) {
        while self.has_deferred.replace(false) {
            self.deferred.take().into_iter().for_each(|action| action());
        }
    }
}
