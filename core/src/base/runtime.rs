//! Everything that exists once in a process.
//!
//! The child of a fork keeps the settings of the [`Runtime`], and builds its [`State`] anew.
//!
//! A layer above this one keeps its share in a [`Lazy`] field, whose type it alone knows: it says what
//! that is by implementing [`Part`] for the field's name. The same goes for the hooks below, and so
//! nothing here imports from above.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering,
};
use std::time::Duration;

use once_cell::race::OnceBox;

use super::clock::{AtomicDuration, Instant};
use super::context::{Inherited, context};
use super::error::Error;
use super::handle::{self, Header, Ref};
use super::sync::{self, StaticMutex};
use super::trace::timeline;
use super::{alloc, log, series, threads, tsan};
pub use crate::sys::generation;
use crate::sys::{self, PerProcess};

/// See the module. Its atomics are std's, since loom's cannot be built in a constant.
pub struct Runtime {
    phase: AtomicU8,
    /// A bit for each [`Observer`] but the last, and above those a count of the simulations.
    observers: AtomicU32,
    state: PerProcess<State>,
    /// How long an exit waits without progress.
    pub exit_grace: AtomicDuration,
    /// A turn that lasts longer than this is logged.
    pub long_turn: AtomicDuration,
    /// Null, or an `Arc`'s count. A child keeps it, and so it lies outside its lock.
    pub log_handler: AtomicPtr<log::Handler>,
    /// Whether the exit will call us.
    pub is_exit_hooked: AtomicBool,
    /// The generation of the process whose thread is looking a symbol up, or zero.
    pub symbol_reader: AtomicU32,
    pub next_thread: AtomicU32,
    pub next_space: AtomicU32,
    /// Whether a scope has ever been made.
    pub has_scopes: AtomicBool,
    /// Those of the classes, and those of the names. A host may keep their numbers across a fork.
    pub labels: OnceBox<[series::Labels; 2]>,
}

pub static RUNTIME: Runtime = Runtime {
    phase: AtomicU8::new(Phase::Running as u8),
    observers: AtomicU32::new(0),
    state: PerProcess::new(),
    exit_grace: AtomicDuration::new(Duration::from_secs(3)),
    long_turn: AtomicDuration::new(Duration::from_secs(10)),
    log_handler: AtomicPtr::new(std::ptr::null_mut()),
    is_exit_hooked: AtomicBool::new(false),
    symbol_reader: AtomicU32::new(0),
    next_thread: AtomicU32::new(1),
    next_space: AtomicU32::new(1),
    has_scopes: AtomicBool::new(false),
    labels: OnceBox::new(),
};

/// What a child must not share with its parent. It is made on first use.
#[derive(Default)]
pub struct State {
    _fork_hook: ForkHook,
    pub depots: alloc::Depots,
    pub live_handles: handle::LiveCounts,
    pub lock_waiters: sync::LockWaiters,
    pub threads: threads::Threads,
    pub log: log::Shared,
    pub timeline: StaticMutex<Option<timeline::Recording>>,
    pub counters: Lazy<part::Counters>,

    pub unread_failures: Lazy<part::UnreadFailures>,
    pub nil_future: Lazy<part::NilFuture>,
    pub executors: Lazy<part::Executors>,
    /// Counts the pieces of work that have ended, of those that a drain waits for.
    pub drain_progress: AtomicU64,
    pub ledger: Lazy<part::Ledger>,
    /// When the waits that another thread's `exit` has made hopeless fail.
    pub waits_fail_at: OnceLock<Instant>,
    /// Set once the exit has drained, and for as long as no wait of it has been in vain.
    pub waits_for_statics: AtomicBool,

    pub monitor: Lazy<part::Monitor>,
    pub scheduler: Lazy<part::Scheduler>,
    pub spaces: Lazy<part::Spaces>,

    pub constructions: Lazy<part::Constructions>,
    pub blocked_waits: Lazy<part::BlockedWaits>,
    pub blocked_workers: Lazy<part::BlockedWorkers>,

    pub sweep: Lazy<part::Sweep>,

    pub registry: Lazy<part::Registry>,
    pub reference_kinds: Lazy<part::ReferenceKinds>,
    /// Held while one supervisor is put under another.
    pub supervision_tree: StaticMutex<()>,

    pub topics: Lazy<part::Topics>,

    pub io_loop: Lazy<part::IoLoop>,
    pub resolver: Lazy<part::Resolver>,
    pub signal_watches: Lazy<part::SignalWatches>,
    /// Called when a signal's last watcher has given it its default action back.
    pub on_signal_restored: OnceLock<fn()>,
    pub closing_streams: AtomicUsize,

    pub termination: Lazy<part::Termination>,
    /// What an exit was too late to destroy, kept in a leak checker's sight.
    pub undestroyed: StaticMutex<Vec<Ref<Header>>>,
    /// Likewise. Only a child sets it, in its copy of the parent's state.
    inherited: OnceLock<ManuallyDrop<Inherited>>,
}

/// The names of the [`Lazy`] fields.
pub mod part {
    pub enum BlockedWaits {}
    pub enum BlockedWorkers {}

    pub enum Constructions {}
    pub enum Counters {}
    pub enum Executors {}
    pub enum IoLoop {}
    pub enum Ledger {}
    pub enum Monitor {}
    pub enum NilFuture {}
    pub enum ReferenceKinds {}
    pub enum Registry {}
    pub enum Resolver {}
    pub enum Scheduler {}
    pub enum SignalWatches {}

    pub enum Spaces {}
    pub enum Sweep {}
    pub enum Termination {}
    pub enum Topics {}
    pub enum UnreadFailures {}
}

/// Gives a name in [`part`] its type.
pub(crate) trait Part {
    /// Racing threads may each build one, and all but one drop theirs.
    type State: Default;
}

/// A part that is made on first use.
pub(crate) struct Lazy<P: Part>(OnceBox<P::State>);

impl<P: Part> Default for Lazy<P> {
    fn default() -> Self {
        Self(OnceBox::new())
    }
}

impl<P: Part> Deref for Lazy<P> {
    type Target = P::State;

    #[inline]
    fn deref(&self) -> &P::State {
        #[cold]
        fn create<T: Default>(cell: &OnceBox<T>) -> &T {
            cell.get_or_init(Box::default)
        }

        self.0.get().unwrap_or_else(|| create(&self.0))
    }
}

impl Deref for Runtime {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.state
    }
}

/// Making one installs the hook, so there is never a state that a child would keep.
struct ForkHook;

impl Default for ForkHook {
    fn default() -> Self {
        Self::install()
    }
}

impl ForkHook {
    fn install() -> Self {
        static IN_CHILD: fn() = || {
            let inherited = context().forget_parent();
            if let Some(parents) = RUNTIME.state.get() {
                _ = parents.inherited.set(inherited);
            }
            RUNTIME.state.reset();
            RUNTIME.phase.store(Phase::Running as u8, Ordering::SeqCst);
            let kept = Observer::Causes as u32 | Observer::Sanitizer as u32;
            RUNTIME.observers.fetch_and(kept, Ordering::Relaxed);
        };
        sys::set_child_hook(&IN_CHILD);
        Self
    }
}

/// What `top/shutdown` does for the layers below it.
pub(crate) trait ExitHook {
    /// Sees to it that the exit drains and halts the runtime. Each thread calls it once in a process.
    fn hook_exit();
}

/// What `actor` does for a task that has panicked.
pub(crate) trait PanicHook {
    fn crash_running_actor(error: Error, is_bookkeeping: bool);
}

/// Call before making an actor, a pool or a scheduler.
#[inline]
pub fn prepare() {
    #[cold]
    fn prepare_thread() {
        // So that a child, in which this thread is the main one, prepares again.
        ForkHook::install();
        if tsan::are_watched() {
            Observer::Sanitizer.set(true);
        }
        context().is_prepared.set(true);
        Runtime::hook_exit();
    }

    if !context().is_prepared.get() {
        prepare_thread();
    }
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
        RUNTIME.phase.load(Ordering::SeqCst) >= self as u8
    }

    pub fn enter(self) {
        // First, so that a send which comes after anyone has seen the phase looks at it too.
        Observer::Gate.set(true);
        RUNTIME.phase.fetch_max(self as u8, Ordering::SeqCst);
    }
}

/// Something that a send must take the slow way for. One word has them all, so that none costs a
/// send more than one load while it is absent.
#[derive(Clone, Copy)]
pub enum Observer {
    Causes = 1,
    Timeline = 2,
    Ending = 4,
    /// The [`Phase`] has left `Running`.
    Gate = 8,
    /// Set before the first actor is made.
    Sanitizer = 16,
    Simulation = 32,
}

impl Observer {
    #[inline(always)]
    pub fn is_any_present() -> bool {
        RUNTIME.observers.load(Ordering::Relaxed) != 0
    }

    /// Whether any wants to see each message on its own.
    #[inline]
    pub fn is_any_tracing() -> bool {
        let others = Self::Gate as u32 | Self::Sanitizer as u32;
        RUNTIME.observers.load(Ordering::Relaxed) & !others != 0
    }

    #[inline]
    pub fn is_any_recording() -> bool {
        !RUNTIME.observers.load(Ordering::Relaxed).is_multiple_of(Self::Ending as u32)
    }

    #[inline]
    pub fn is_present(self) -> bool {
        let all = RUNTIME.observers.load(Ordering::Relaxed);
        if let Self::Simulation = self { all >= self as u32 } else { all & self as u32 != 0 }
    }

    /// For any but a simulation.
    pub fn set(self, is_present: bool) {
        match is_present {
            true => RUNTIME.observers.fetch_or(self as u32, Ordering::Relaxed),
            false => RUNTIME.observers.fetch_and(!(self as u32), Ordering::Relaxed),
        };
    }

    /// For a simulation.
    pub fn arrive(self) {
        RUNTIME.observers.fetch_add(self as u32, Ordering::Relaxed);
    }

    pub fn leave(self) {
        RUNTIME.observers.fetch_sub(self as u32, Ordering::Relaxed);
    }
}

/// Runs one of the host's calls. If that forks, the child ends as it returns, since all that would
/// come next is the parent's work.
#[inline(always)]
pub fn confining_children<T>(call: impl FnOnce() -> T) -> T {
    let before = generation();
    let result = call();
    end_if_child_of(before);
    result
}

/// Call after the host's code, with the [`generation`] from before it.
#[inline(always)]
pub(crate) fn end_if_child_of(before: u32) {
    #[cold]
    fn end_child() -> ! {
        // Not the log, whose handler may take a lock that another thread held at the fork.
        sys::write_stderr(
            "actorrt: the child of a fork has left the actor's call or the task that forked, and so \
             it ends; it should call exec or _exit there\n",
        );
        sys::exit_at_once(1)
    }
    if generation() != before {
        end_child();
    }
}
