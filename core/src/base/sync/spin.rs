//! A lock that costs one locked operation, for the state that every await changes.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
#[cfg(not(loom))]
use std::time::Duration;

#[cfg(not(loom))]
use super::{AtomicBool, BRIEFLY, Ordering, awaiting_lock, spin_and_nap, spin_for};
#[cfg(loom)]
use super::{QuietGuard, QuietMutex};
use crate::base::tsan;

/// A lock of one byte, for sections that are nearly always short. It takes one locked operation, where
/// a mutex takes a second to find its sleepers. So nobody wakes a waiter: it yields, and then naps.
#[derive(Default)]
pub struct SpinLock(#[cfg(not(loom))] AtomicBool, #[cfg(loom)] QuietMutex<()>);

/// Unlocks a [`SpinLock`] when it is dropped.
pub struct SpinGuard<'a>(
    &'a SpinLock,
    #[cfg(loom)]
    #[allow(dead_code, reason = "it is there to be dropped")]
    QuietGuard<'a, ()>,
);

#[cfg(loom)]
impl SpinLock {
    pub fn lock(&self) -> SpinGuard<'_> {
        SpinGuard(self, self.0.lock())
    }

    pub fn lock_briefly(&self) -> Option<SpinGuard<'_>> {
        Some(self.lock())
    }
}

#[cfg(not(loom))]
impl SpinLock {
    #[inline]
    pub fn lock(&self) -> SpinGuard<'_> {
        self.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    /// See [`QuietMutex::lock_briefly`].
    pub fn lock_briefly(&self) -> Option<SpinGuard<'_>> {
        spin_for(BRIEFLY, || self.try_lock())
    }

    #[inline]
    fn try_lock(&self) -> Option<SpinGuard<'_>> {
        // Acquire pairs with the guard's drop.
        (!self.0.swap(true, Ordering::Acquire)).then(|| {
            tsan::acquire(self);
            SpinGuard(self)
        })
    }

    #[cold]
    fn lock_contended(&self) -> SpinGuard<'_> {
        const SPIN: Duration = Duration::from_micros(50);
        let attempt = || (!self.0.load(Ordering::Relaxed)).then(|| self.try_lock())?;
        spin_and_nap(SPIN, attempt, |nap| awaiting_lock(|| std::thread::sleep(nap)))
    }
}

impl Drop for SpinGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        tsan::release(self.0);
        #[cfg(not(loom))]
        self.0.0.store(false, Ordering::Release);
    }
}

/// A value under a [`SpinLock`].
#[derive(Default)]
pub struct SpinMutex<T> {
    lock: SpinLock,
    value: UnsafeCell<T>,
}

// SAFETY: a shared borrow reaches the value only under the lock.
unsafe impl<T: Send> Sync for SpinMutex<T> {}

impl<T> SpinMutex<T> {
    #[inline]
    pub fn lock(&self) -> Locked<'_, T> {
        // SAFETY: this lock is the only way to it.
        unsafe { self.lock.lock().guarding(&self.value) }
    }

    /// See [`QuietMutex::lock_briefly`].
    pub fn lock_briefly(&self) -> Option<Locked<'_, T>> {
        // SAFETY: as above.
        Some(unsafe { self.lock.lock_briefly()?.guarding(&self.value) })
    }
}

/// A value, while the [`SpinLock`] that guards it is held.
pub struct Locked<'a, T> {
    value: &'a UnsafeCell<T>,
    _guard: SpinGuard<'a>,
}

impl<'a> SpinGuard<'a> {
    /// # Safety
    /// Whoever else reaches `value` through a shared borrow holds this lock.
    #[inline]
    pub unsafe fn guarding<T>(self, value: &'a UnsafeCell<T>) -> Locked<'a, T> {
        Locked { value, _guard: self }
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: promised to `guarding`.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for Locked<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: promised to `guarding`.
        unsafe { &mut *self.value.get() }
    }
}
