//! A box in one of the runtime's own cells. One thread makes a future's parts and often another frees
//! them, which is `malloc`'s worst case.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::base::alloc;
use crate::base::context::context;

pub(super) struct CellBox<T>(NonNull<T>);

// SAFETY: it owns its value, as a `Box` does.
unsafe impl<T: Send> Send for CellBox<T> {}

impl<T> CellBox<T> {
    const CELLS: alloc::Class = {
        assert!(align_of::<T>() <= alloc::ALIGNMENT);
        alloc::Class::fitting(size_of::<T>()).expect("a future's parts are small")
    };

    /// The value is made only once it has its place, and so is built there.
    #[inline(always)]
    pub fn new(make: impl FnOnce() -> T) -> Self {
        let Some(cell) = context().cache.allocate(Self::CELLS) else {
            std::alloc::handle_alloc_error(Self::CELLS.layout())
        };
        // SAFETY: the cell is ours, and fits.
        unsafe { cell.cast().write(make()) };
        Self(cell.cast())
    }

    #[inline]
    pub fn into_inner(self) -> T {
        let cell = self.into_raw();
        // SAFETY: the cell is ours, and is not used again.
        unsafe {
            let value = cell.read();
            context().cache.free(cell.cast(), Self::CELLS);
            value
        }
    }

    #[inline]
    pub fn into_raw(self) -> NonNull<T> {
        std::mem::ManuallyDrop::new(self).0
    }

    /// # Safety
    /// `cell` comes from `into_raw`, and the caller gives it up.
    #[inline]
    pub unsafe fn from_raw(cell: NonNull<T>) -> Self {
        Self(cell)
    }
}

impl<T> Deref for CellBox<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: we own it.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for CellBox<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we own it.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for CellBox<T> {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: this is the last use of both the value and its cell.
        unsafe {
            self.0.drop_in_place();
            context().cache.free(self.0.cast(), Self::CELLS);
        }
    }
}
