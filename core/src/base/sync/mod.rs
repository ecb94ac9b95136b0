//! The one switch between std and loom, so that the shipped code is the checked code.
//!
//! Statics use std's atomics directly: loom's cannot be built in a constant.

mod spin;

use std::ops::{Deref, DerefMut};
use std::sync::{OnceLock, PoisonError};
use std::time::Duration;

use crossbeam_utils::CachePadded;
#[cfg(loom)]
use loom::sync as inner;
#[cfg(not(loom))]
use std::sync as inner;

pub use inner::MutexGuard as QuietGuard;
pub use inner::atomic::{
    AtomicBool, AtomicIsize, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, Ordering, fence,
};

pub use spin::{Locked, SpinLock, SpinMutex};

use crate::base::{Instant, RUNTIME, context, tsan};

/// How long a report waits for a lock.
const BRIEFLY: Duration = Duration::from_millis(50);

/// How many threads wait for one of our mutexes, by their numbers. Several numbers share a count.
pub struct LockWaiters([std::sync::atomic::AtomicU32; 256]);

impl Default for LockWaiters {
    fn default() -> Self {
        Self(std::array::from_fn(|_| 0.into()))
    }
}

fn lock_waiters(thread: u32) -> &'static std::sync::atomic::AtomicU32 {
    let LockWaiters(counts) = &RUNTIME.lock_waiters;
    &counts[thread as usize % counts.len()]
}

/// Whether the thread with that number may be asleep on one of our mutexes. Their holders never block,
/// so it is only short of a core, and a spare thread would join the same queue.
pub fn may_await_lock(thread: u32) -> bool {
    lock_waiters(thread).load(Ordering::Relaxed) > 0
}

fn awaiting_lock<T>(wait: impl FnOnce() -> T) -> T {
    let waiters = lock_waiters(context::thread_number());
    waiters.fetch_add(1, Ordering::Relaxed);
    let result = wait();
    waiters.fetch_sub(1, Ordering::Relaxed);
    result
}

/// A mutex that unrelated actors share, and that so announces nothing: see [`tsan`].
///
/// It has no poisoning: one caught panic must not fail every later call.
#[derive(Default)]
pub struct QuietMutex<T>(inner::Mutex<T>);

impl<T> QuietMutex<T> {
    pub fn new(value: T) -> Self {
        Self(inner::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> QuietGuard<'_, T> {
        // To loom, the attempt would only multiply the interleavings.
        let uncontended = (!cfg!(loom)).then(|| self.0.try_lock().ok()).flatten();
        uncontended.unwrap_or_else(|| self.lock_contended())
    }

    #[cold]
    fn lock_contended(&self) -> QuietGuard<'_, T> {
        awaiting_lock(|| self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// `None` if it stays locked for a moment, as it does when a debugger has stopped its holder.
    pub fn lock_briefly(&self) -> Option<QuietGuard<'_, T>> {
        spin_for(BRIEFLY, || self.0.try_lock().ok())
    }
}

/// The mutex of one object, through which the host's data may pass.
#[derive(Default)]
pub struct Mutex<T>(QuietMutex<T>);

pub struct MutexGuard<'a, T>(QuietGuard<'a, T>);

impl<'a, T> MutexGuard<'a, T> {
    #[inline]
    fn new(guard: QuietGuard<'a, T>) -> Self {
        tsan::acquire::<T>(&*guard);
        Self(guard)
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        tsan::release::<T>(&*self.0);
    }
}

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(QuietMutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard::new(self.0.lock())
    }

    /// See [`QuietMutex::lock_briefly`].
    pub fn lock_briefly(&self) -> Option<MutexGuard<'_, T>> {
        self.0.lock_briefly().map(MutexGuard::new)
    }

    /// For threads that take it in a tight loop. Standing back lets the holder go round many times
    /// with the data in its own cache, which is several times as fast as taking turns.
    #[inline]
    pub fn lock_politely(&self) -> MutexGuard<'_, T> {
        const PAUSE: Duration = Duration::from_micros(5);
        const ATTEMPTS: usize = 3;
        for _ in 0..ATTEMPTS {
            if let Ok(guard) = self.0.0.try_lock() {
                return MutexGuard::new(guard);
            }
            pause(PAUSE);
            // With more threads than cores, another may have a use for this one.
            std::thread::yield_now();
        }
        self.lock()
    }
}

/// A mutex that loom does not model, for statics that outlive a model's run.
#[cfg(not(loom))]
pub type StaticMutex<T> = QuietMutex<T>;

#[cfg(loom)]
#[derive(Default)]
pub struct StaticMutex<T>(std::sync::Mutex<T>);

#[cfg(loom)]
impl<T> StaticMutex<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    pub fn lock(&self) -> std::sync::MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lock_briefly(&self) -> Option<std::sync::MutexGuard<'_, T>> {
        Some(self.lock())
    }
}

/// A table of the whole process in parts, so that threads which use it for different keys rarely meet.
pub struct Sharded<T>(Box<[CachePadded<StaticMutex<T>>]>);

impl<T: Default> Default for Sharded<T> {
    fn default() -> Self {
        Self((0..1 << SHARD_BITS).map(|_| CachePadded::default()).collect())
    }
}

const SHARD_BITS: u32 = 6;

/// Which part of a [`Sharded`] has `key`. Whoever locks several does so in the order of these.
pub fn shard_of(key: usize) -> usize {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    ((key as u64).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - SHARD_BITS)) as usize
}

impl<T> Deref for Sharded<T> {
    type Target = [CachePadded<StaticMutex<T>>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A value that is made on first use, and tried again after a failure.
///
/// `once_cell`'s waits with `std::thread::park`, which leaks a record on the host's main thread.
pub struct TryOnce<T> {
    value: OnceLock<T>,
    making: std::sync::Mutex<()>,
}

impl<T> Default for TryOnce<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), making: std::sync::Mutex::new(()) }
    }
}

impl<T> TryOnce<T> {
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    pub fn get_or_try_init<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let _making = self.making.lock();
        self.get().map_or_else(|| make().map(|made| self.value.get_or_init(|| made)), Ok)
    }
}

#[derive(Default)]
pub struct Condvar(inner::Condvar);

impl Condvar {
    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    /// May return early, like every condition variable.
    pub fn wait_until<'a, T>(
        &self,
        guard: QuietGuard<'a, T>,
        deadline: Instant,
    ) -> QuietGuard<'a, T> {
        if deadline == Instant::NEVER {
            return self.0.wait(guard).unwrap_or_else(PoisonError::into_inner);
        }
        let woken = self.0.wait_timeout(guard, deadline.since(Instant::now()));
        woken.unwrap_or_else(PoisonError::into_inner).0
    }
}

/// Puts one thread to sleep. A wake that comes first is remembered.
///
/// `std::thread::park` would do, but it is unusable in a host's thread-local destructors.
#[derive(Default)]
pub struct Parker {
    woken: QuietMutex<bool>,
    changed: Condvar,
}

impl Parker {
    /// Returns false if the deadline came first.
    pub fn park_until(&self, deadline: Instant) -> bool {
        let mut woken = self.woken.lock();
        while !*woken && !deadline.has_passed() {
            woken = self.changed.wait_until(woken, deadline);
        }
        std::mem::take(&mut *woken)
    }

    pub fn unpark(&self) {
        *self.woken.lock() = true;
        self.changed.notify_one();
    }
}

/// Lets `time` pass without touching shared memory or giving up the core.
pub fn pause(time: Duration) {
    let end = Instant::after(time);
    while !end.has_passed() {
        std::hint::spin_loop();
    }
}

/// Polls `attempt` for at most `limit`, to spare a sleep and a wake, which take several µs each.
pub fn spin_for<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    // Past this, the thread that we wait for may well need our core.
    const YIELD_AFTER: Duration = Duration::from_micros(3);

    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return Some(found);
        }
        match Instant::now().since(start) {
            spent if spent >= limit => return None,
            spent if spent >= YIELD_AFTER => std::thread::yield_now(),
            _ => std::hint::spin_loop(),
        }
    }
}

/// Polls `attempt` until it succeeds, for a wait that nobody ends with a wake. A yield does nothing for
/// a thread of lower priority, so after each `spin` it calls `sleep`, for longer each time.
#[cfg(not(loom))]
pub fn spin_and_nap<T>(
    spin: Duration,
    mut attempt: impl FnMut() -> Option<T>,
    sleep: impl Fn(Duration),
) -> T {
    const LONGEST_NAP: Duration = Duration::from_millis(1);

    let mut nap = spin;
    loop {
        if let Some(found) = spin_for(spin, &mut attempt) {
            return found;
        }
        sleep(nap);
        nap = LONGEST_NAP.min(2 * nap);
    }
}
