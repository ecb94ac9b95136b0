//! Giving a new thread the CPUs and the priority of another, its *model*.
//!
//! Linux keeps them for each thread, and a new one gets its creator's. Those of the process are the
//! main thread's, which is what `taskset`, `renice` and `chrt` show and set.

use std::ffi::{c_int, c_ulong};
use std::num::NonZero;
use std::{mem, process, thread};

use super::checked;
use super::thread::{Thread, thread_id};

/// The most that a kernel can be built for. A `cpu_set_t` holds only 1024.
const MAX_CPUS: usize = 8192;

/// The kernel's number for a thread.
#[derive(Clone, Copy)]
pub struct ThreadId(libc::pid_t);

impl ThreadId {
    pub fn main() -> Self {
        Self(process::id() as libc::pid_t)
    }

    pub fn current() -> Self {
        Self(thread_id())
    }
}

/// The CPUs that a thread may run on.
#[derive(PartialEq, Eq)]
pub struct CpuSet([c_ulong; MAX_CPUS / c_ulong::BITS as usize]);

impl CpuSet {
    pub fn of(ThreadId(thread): ThreadId) -> Option<Self> {
        let mut cpus = [0; MAX_CPUS / c_ulong::BITS as usize];
        let (size, start) = (size_of_val(&cpus), cpus.as_mut_ptr().cast());
        // SAFETY: it writes at most `size` bytes.
        checked(unsafe { libc::sched_getaffinity(thread, size, start) }).ok()?;
        Some(Self(cpus))
    }

    /// That of `model`, unless the calling thread has that already.
    pub fn to_restore(model: ThreadId) -> Option<Self> {
        Self::of(model).filter(|wanted| Self::of(ThreadId::current()).as_ref() != Some(wanted))
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// For a thread that has not ended. The kernel refuses only CPUs that it could never use.
    pub fn give_to(&self, thread: &Thread) {
        // SAFETY: a `Thread` is neither joined nor detached while it is borrowed.
        unsafe { self.set(thread.id()) };
    }

    fn adopt(&self) {
        // SAFETY: the calling thread is alive.
        unsafe { self.set(libc::pthread_self()) };
    }

    /// # Safety
    /// `thread` has not been freed.
    unsafe fn set(&self, thread: libc::pthread_t) {
        // SAFETY: promised by the caller, and it reads only the array.
        unsafe {
            libc::pthread_setaffinity_np(thread, size_of_val(&self.0), self.0.as_ptr().cast())
        };
    }
}

/// How many CPUs `model` may use, by its affinity and its cgroup's quota.
pub fn available_cpus(model: ThreadId) -> usize {
    let of_calling_thread = || thread::available_parallelism().map_or(1, NonZero::get);
    let Some(affinity) = CpuSet::to_restore(model) else { return of_calling_thread() };
    // The standard library tells the quota only together with the caller's own affinity.
    // Another thread could not ask for it: in a static initializer, that would wait for the loader.
    let Some(own) = CpuSet::of(ThreadId::current()) else { return affinity.count() };
    affinity.adopt();
    let count = of_calling_thread();
    own.adopt();
    count
}

/// The calling thread's nice value, or one beyond those if its policy counts for more. The higher it is,
/// the longer the thread may wait for a core.
pub fn niceness() -> i32 {
    // SAFETY: no preconditions, and neither can fail for the calling thread.
    unsafe {
        match libc::sched_getscheduler(0) & !libc::SCHED_RESET_ON_FORK {
            libc::SCHED_IDLE => 20,
            libc::SCHED_FIFO | libc::SCHED_RR => -21,
            _ => libc::getpriority(libc::PRIO_PROCESS, 0),
        }
    }
}

/// A scheduling policy, with its real-time priority, and a nice value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Priority {
    policy: (c_int, c_int),
    nice: c_int,
}

impl Priority {
    /// What a thread that `creator` starts has at first.
    fn passed_on_by(ThreadId(creator): ThreadId) -> Option<Self> {
        // SAFETY: all zeros is a valid parameter, and the kernel validates the thread.
        let (policy, level, nice) = unsafe {
            let mut parameter: libc::sched_param = mem::zeroed();
            checked(libc::sched_getparam(creator, &mut parameter)).ok()?;
            let policy = checked(libc::sched_getscheduler(creator)).ok()?;
            // The system call gives 20 minus the value, so that none looks like a failure.
            let nice = libc::syscall(libc::SYS_getpriority, libc::PRIO_PROCESS, creator);
            (policy, parameter.sched_priority, 20 - checked(nice as c_int).ok()?)
        };
        Some(match policy & !libc::SCHED_RESET_ON_FORK {
            plain if plain == policy => Self { policy: (policy, level), nice },
            low @ (libc::SCHED_OTHER | libc::SCHED_BATCH | libc::SCHED_IDLE) => {
                Self { policy: (low, 0), nice: nice.max(0) }
            }
            _ => Self { policy: (libc::SCHED_OTHER, 0), nice: 0 },
        })
    }

    /// That of `model`, unless a thread that the caller starts has that anyway.
    pub fn to_restore(model: ThreadId) -> Option<Self> {
        let inherited = Self::passed_on_by(ThreadId::current());
        Self::passed_on_by(model).filter(|&wanted| inherited != Some(wanted))
    }

    /// For a new thread. False if the system refuses: it takes a privilege to raise a priority.
    pub fn adopt(self) -> bool {
        // SAFETY: all zeros is a valid parameter, and the calling thread is alive.
        unsafe {
            let mut parameter: libc::sched_param = mem::zeroed();
            parameter.sched_priority = self.policy.1;
            let has_nice = libc::setpriority(libc::PRIO_PROCESS, 0, self.nice) == 0;
            let refusal =
                libc::pthread_setschedparam(libc::pthread_self(), self.policy.0, &parameter);
            has_nice && refusal == 0
        }
    }
}
