//! A part that most of its owners never need, and that takes one word until then.

use std::mem::ManuallyDrop;

#[derive(Default)]
pub struct LazyBox<T>(ManuallyDrop<Option<Box<T>>>);

impl<T> Drop for LazyBox<T> {
    /// By hand, so that one which is empty costs a test and no call.
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn free<T>(_: Box<T>) {}
        if let Some(part) = self.0.take() {
            free(part);
        }
    }
}

impl<T: Default> LazyBox<T> {
    #[inline]
    pub fn get(&mut self) -> &mut T {
        #[cold]
        fn create<T: Default>() -> Box<T> {
            Box::default()
        }
        self.0.get_or_insert_with(create)
    }

    pub fn peek(&self) -> Option<&T> {
        self.0.as_deref()
    }

    pub fn peek_mut(&mut self) -> Option<&mut T> {
        self.0.as_deref_mut()
    }

    /// Drop the result after the lock.
    pub fn take(&mut self) -> Option<Box<T>> {
        self.0.take()
    }
}
