//! A listener's closure, behind one thin pointer.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::cell_box::CellBox;
use super::{Interest, Outcome};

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
    /// # Safety
    /// `head` starts one of these, which is not used afterwards.
    unsafe fn finish(head: NonNull<Head>, outcome: Option<&Outcome>) {
        // SAFETY: promised by the caller.
        let Self(_, notify) = unsafe { CellBox::<Self>::from_raw(head.cast()) }.into_inner();
        if let Some(outcome) = outcome {
            notify(outcome);
        }
    }
}

impl Callback {
    #[inline]
    pub fn new<F: FnOnce(&Outcome) + Send + 'static>(interest: Interest, notify: F) -> Self {
        let head = Head { finish: Whole::<F>::finish, interest };
        Self(CellBox::new(|| Whole(head, notify)).into_raw().cast())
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
