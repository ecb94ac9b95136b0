//! A lazy static that the child of a fork builds anew.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// Racing threads may each build the value, and all but one drop theirs. A lock could not be used,
/// since a fork might leave it held.
pub struct PerProcess<T> {
    current: AtomicPtr<Instance<T>>,
    /// The parent's. It is leaked, since a thread that no longer exists may have been changing it.
    inherited: AtomicPtr<Instance<T>>,
    shares: PhantomData<T>,
}

struct Instance<T> {
    value: T,
    /// Keeps those of all ancestors in a leak checker's sight.
    _inherited: *mut Self,
}

impl<T: Default> PerProcess<T> {
    pub const fn new() -> Self {
        let (current, inherited) =
            (AtomicPtr::new(ptr::null_mut()), AtomicPtr::new(ptr::null_mut()));
        Self { current, inherited, shares: PhantomData }
    }

    /// `None` until this process first uses it.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: a published instance is never freed. Acquire pairs with the exchange in `create`.
        unsafe { self.current.load(Acquire).as_ref() }.map(|instance| &instance.value)
    }

    /// For the child of a fork, on its only thread.
    pub fn reset(&self) {
        if self.get().is_some() {
            self.inherited.store(self.current.swap(ptr::null_mut(), Relaxed), Relaxed);
        }
    }

    #[cold]
    fn create(&self) -> &T {
        let instance = Instance { value: T::default(), _inherited: self.inherited.load(Relaxed) };
        let fresh = Box::into_raw(Box::new(instance));
        if self.current.compare_exchange(ptr::null_mut(), fresh, AcqRel, Acquire).is_err() {
            // SAFETY: it was never published.
            drop(unsafe { Box::from_raw(fresh) });
        }
        self
    }
}

impl<T: Default> Deref for PerProcess<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.get().unwrap_or_else(|| self.create())
    }
}
