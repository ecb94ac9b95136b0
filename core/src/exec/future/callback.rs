//! A listener's closure, in a cell. One thread makes it and often another frees it, which is `malloc`'s
//! worst case.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::{Interest, Outcome};
use crate::base::alloc;
use crate::base::context::context;

pub(super) struct Callback(NonNull<Head>);

// SAFETY: its closure is `Send`.
unsafe impl Send for Callback {}

struct Head {
    /// Frees the cell, and calls the closure with the outcome or else drops it.
    finish: unsafe fn(NonNull<Head>, Option<&Outcome>),
    interest: Interest,
}

#[repr(C)]
struct Whole<F>(Head, F);

impl<F: FnOnce(&Outcome)> Whole<F> {
    const CELLS: alloc::Class = {
        assert!(align_of::<Self>() <= alloc::ALIGNMENT);
        alloc::Class::fitting(size_of::<Self>()).expect("a listener is small")
    };

    /// # Safety
    /// `head` starts one of these, which is not used afterwards.
    unsafe fn finish(head: NonNull<Head>, outcome: Option<&Outcome>) {
        // SAFETY: promised by the caller.
        let Self(_, notify) = unsafe { head.cast().read() };
        // SAFETY: as above.
        unsafe { context().cache.free(head.cast(), Self::CELLS) };
        if let Some(outcome) = outcome {
            notify(outcome);
        }
    }
}

impl Callback {
    #[inline]
    pub fn new<F: FnOnce(&Outcome) + Send + 'static>(interest: Interest, notify: F) -> Self {
        let Some(cell) = context().cache.allocate(Whole::<F>::CELLS) else {
            std::alloc::handle_alloc_error(Whole::<F>::CELLS.layout())
        };
        // SAFETY: the cell is ours, and fits.
        unsafe { cell.cast().write(Whole(Head { finish: Whole::<F>::finish, interest }, notify)) };
        Self(cell.cast())
    }

    #[inline]
    fn head(&self) -> &Head {
        // SAFETY: we own it.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn interest(&self) -> Interest {
        self.head().interest
    }

    #[inline]
    pub fn call(self, outcome: &Outcome) {
        let this = ManuallyDrop::new(self);
        // SAFETY: it is not dropped.
        unsafe { (this.head().finish)(this.0, Some(outcome)) }
    }
}

impl Drop for Callback {
    fn drop(&mut self) {
        // SAFETY: this is its last use.
        unsafe { (self.head().finish)(self.0, None) }
    }
}
