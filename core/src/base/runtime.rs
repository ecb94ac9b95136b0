//! State that exists once per process, and afresh in the child of a fork.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, Ordering};

use crate::sys::{self, ForkHook};

static GENERATION: AtomicU32 = AtomicU32::new(0xAC << 24);
static PHASE: AtomicU8 = AtomicU8::new(Phase::Running as u8);

/// Differs between this process and each one that it descends from by `fork`. Its low byte is
/// zero and its high byte is a marker, so that a `Tag` is this plus a kind.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

/// How far the runtime is on its way out. It only moves forward.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Running,
    /// `shutdown` lets the actors finish their work, and takes no more from outside.
    Draining,
    /// `shutdown` is stopping the actors, which may still send to each other. None is restarted.
    Stopping,
    /// No work is taken from anyone.
    Closed,
    /// Threads end as soon as they are idle.
    Ended,
    /// The process is in `exit`: no new turn starts.
    Exiting,
}

impl Phase {
    #[inline]
    pub fn is_reached(self) -> bool {
        PHASE.load(Ordering::SeqCst) >= self as u8
    }

    pub fn enter(self) {
        PHASE.fetch_max(self as u8, Ordering::SeqCst);
    }
}

/// A bit for each of the first three, and above those a count of the simulations.
static OBSERVERS: AtomicU32 = AtomicU32::new(0);

/// Something that a send must take the slow way for. One word has them all, so that none costs a
/// send more than one load while it is absent.
#[derive(Clone, Copy)]
pub enum Observer {
    Causes = 1,
    Timeline = 2,
    Ending = 4,
    Simulation = 8,
}

impl Observer {
    #[inline]
    pub fn is_any_present() -> bool {
        OBSERVERS.load(Ordering::Relaxed) != 0
    }

    #[inline]
    pub fn is_any_recording() -> bool {
        !OBSERVERS.load(Ordering::Relaxed).is_multiple_of(Self::Ending as u32)
    }

    #[inline]
    pub fn is_present(self) -> bool {
        let all = OBSERVERS.load(Ordering::Relaxed);
        if let Self::Simulation = self { all >= self as u32 } else { all & self as u32 != 0 }
    }

    /// For one of the first three.
    pub fn set(self, is_present: bool) {
        match is_present {
            true => OBSERVERS.fetch_or(self as u32, Ordering::Relaxed),
            false => OBSERVERS.fetch_and(!(self as u32), Ordering::Relaxed),
        };
    }

    /// For a simulation.
    pub fn arrive(self) {
        OBSERVERS.fetch_add(self as u32, Ordering::Relaxed);
    }

    pub fn leave(self) {
        OBSERVERS.fetch_sub(self as u32, Ordering::Relaxed);
    }
}

/// A small number, never zero, that tells this thread from the others.
#[inline]
pub fn thread_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    thread_local!(static NUMBER: Cell<u32> = const { Cell::new(0) });

    while NUMBER.get() == 0 {
        NUMBER.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    NUMBER.get()
}

static NEW_GENERATION: ForkHook = ForkHook::new(|| {
    GENERATION.fetch_add(1 << 8, Ordering::Relaxed);
    PHASE.store(Phase::Running as u8, Ordering::SeqCst);
    OBSERVERS.fetch_and(Observer::Causes as u32, Ordering::Relaxed);
});

/// Call before making a handle that must not be used in the child of a fork.
pub fn watch_for_forks() {
    NEW_GENERATION.install();
}

/// Runs one of the host's calls. If that forks, the child ends as it returns, since all that would
/// come next is the parent's work.
#[inline(always)]
pub fn confining_children<T>(call: impl FnOnce() -> T) -> T {
    #[cold]
    fn end_child() -> ! {
        // Not the log, whose handler may take a lock that another thread held at the fork.
        sys::write_stderr(
            "actorrt: the child of a fork has left the actor's call or the task that forked, and so \
             it ends; it should call exec or _exit there\n",
        );
        sys::exit_at_once(1)
    }
    let before = generation();
    let result = call();
    if generation() != before {
        end_child();
    }
    result
}

/// A lazy static that a forked child builds anew. The parent's copy is leaked there, since a
/// thread that no longer exists may have been halfway through changing it.
pub struct PerProcess<T> {
    current: AtomicPtr<Instance<T>>,
    /// Racing threads may each call this. All but one result is dropped.
    create: fn() -> T,
    shares: PhantomData<T>,
}

struct Instance<T> {
    generation: u32,
    value: T,
    /// Keeps the parent's copy in a leak checker's sight.
    _inherited: *mut Self,
}

impl<T> PerProcess<T> {
    pub const fn new(create: fn() -> T) -> Self {
        Self { current: AtomicPtr::new(ptr::null_mut()), create, shares: PhantomData }
    }

    #[cold]
    fn replace(&self, stale: *mut Instance<T>) -> &T {
        watch_for_forks();
        let (generation, value) = (generation(), (self.create)());
        let fresh = Box::into_raw(Box::new(Instance { generation, value, _inherited: stale }));
        let (success, failure) = (Ordering::AcqRel, Ordering::Acquire);
        if (self.current.compare_exchange(stale, fresh, success, failure)).is_err() {
            // SAFETY: it was never published.
            drop(unsafe { Box::from_raw(fresh) });
        }
        self
    }
}

impl<T> Deref for PerProcess<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        let current = self.current.load(Ordering::Acquire);
        // SAFETY: a published instance is never freed.
        match unsafe { current.as_ref() } {
            Some(instance) if instance.generation == generation() => &instance.value,
            _ => self.replace(current),
        }
    }
}
