//! Actors: a mailbox, the host's context, and the rule that one turn at a time has both.
//!
//! # States
//!
//! One atomic word ([`state`]) has the count of messages, which decides who may run the actor.
//!
//! | State | Messages | Who has the [`Turn`](turn::Turn) | Ends when |
//! |---|---|---|---|
//! | Unstarted | 1, and any that were sent | Its creator | It is started or abandoned |
//! | Idle | 0 | Nobody | A sender raises the count, and so takes the turn |
//! | Scheduled | Above 0 | A job in its executor's queue | A thread runs the job |
//! | Running | Above 0 | That thread | The turn subtracts what it ran: to Idle at 0, or else to Scheduled |
//!
//! In any of those it is also *open*, *closing* (it takes only replies) or *closed* (it takes nothing),
//! in that order: see [`stopping`]. A kill has its turns drop the messages. While it is *diverted*, by
//! [muting](backpressure) or an [exclusive section](exclusive), they move the messages to the [`stash`].
//! [Urgent](stash) messages and those that can still be [taken out](line) wait in the cold state too.
//! It is destroyed when it has neither a reference nor a message.
//!
//! # Who may touch what
//!
//! | Part | By |
//! |---|---|
//! | The word, the [`flags`], the mailbox's tail | Any thread, atomically |
//! | The mailbox's head, the turn's progress | The turn. Any thread may read the progress |
//! | The host's context and hooks | The turn, or a [direct call](hosting) on a thread that excludes it |
//! | The [`cold`] state: timers, suspended calls, the stash, links, the inbox | Any thread, under its lock |
//!
//! A plain message takes no lock.
//!
//! # Lock order
//!
//! 1. The [`deadlock`] check's table of blocked waits, a batcher's state, or a supervised reference's.
//! 2. One actor's cold state, and never two.
//! 3. A future, a semaphore, an executor's queues and timers, or the ledger of an ending.
//!
//! Host code never runs under any of them. A message, an error, a value or a last reference may run
//! some when it is dropped, so those are dropped after the lock.

pub(crate) mod backpressure;
pub mod call;
mod cold;
pub mod construction;
pub mod coroutine;
mod counted;
mod deadlock;
mod delay;
mod exclusive;
mod exit;
mod failure;
mod flags;
mod hooks;
mod hosting;
mod inbox;
mod lifecycle;
mod line;
mod links;
#[cfg(all(test, loom))]
mod loom_tests;
mod mailbox;
mod methods;
mod offer;
mod overflow;
mod receive;
mod running;
mod send;
mod send_all;
mod snapshot;
mod stash;
mod state;
mod stopping;
mod suspension;
mod tally;
mod timers;
mod turn;
mod unfinished;
mod waiting;
mod winding_down;

use std::ffi::{CStr, CString, c_void};
use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use once_cell::race::OnceBox;

use crate::base::handle::word::Word;
use crate::base::host::{FailureHook, RefCountHooks};
use crate::base::series::Series;
use crate::base::sync::SpinMutex;
use crate::base::{Handle, Hook, Object, Phase, Ref, Result, UserData, error, handle, runtime};
use crate::exec::call::running_actor;
use crate::exec::executor::JobEntry;
use crate::exec::scope::{self, Scope};
use crate::exec::{Executor, ExecutorHandle, Semaphore, current, gate};
use crate::scheduler;
use cold::ColdState;
pub(crate) use deadlock::{check_link, is_sweep_due};
pub use delay::{delay, expire};
pub use flags::Age;
use flags::Flags;
pub use hosting::close_executor;
pub use links::{Exit, ExitHandler};
use mailbox::Mailbox;
pub use methods::{Envelope, Method};
pub(crate) use offer::Offer;
pub use overflow::Overflow;
pub(crate) use overflow::{Loser, Pushed};
pub use receive::{Predicate, put_back, receive, receive_async};
use running::ActorCall;
pub use running::with_current;
pub use send::Delivery;
pub(crate) use snapshot::Snapshot;
use state::TurnProgress;
pub use stopping::DEFAULT_STOP_TIMEOUT;
pub use suspension::{then, then_as, then_on};
use tally::Tally;
pub use timers::TimerId;
pub(crate) use unfinished::{describe_busy, is_input, is_resting, resting_threads};
pub use waiting::wait;

/// An actor.
pub type Actor = Object<ActorBody>;

/// Two cache lines, with the header: senders write the first, and the turn writes the second.
#[repr(C)]
pub struct ActorBody {
    side: OnceBox<SideTable>,
    on_failure: Option<FailureHook>,
    on_stop: Hook,
    job: JobEntry,
    /// Straddles the two lines.
    mailbox: Mailbox,
    progress: TurnProgress,
    context_type: u32,
    /// Dropped by hand while the rest is still whole, since its finalizer may use the handle.
    context: ManuallyDrop<UserData>,
    after_event: Hook,
    tally: Tally,
    life: Flags,
}

#[cfg(not(loom))]
const _: () = {
    let body = size_of::<crate::base::Header>();
    assert!(body + std::mem::offset_of!(ActorBody, mailbox) + size_of::<usize>() == 64);
    assert!(size_of::<Actor>() == 128);
};

/// What most actors never need.
#[derive(Default)]
struct SideTable {
    /// `None` for the shared scheduler, so that spawning touches no shared count.
    executor: Option<Ref<ExecutorHandle>>,
    scope: Option<Ref<Scope>>,
    /// Present unless it is the label of the actor's series, or empty.
    name: Option<CString>,
    /// Zero for no bound.
    capacity: usize,
    overflow: Overflow,
    /// Present from creation if a full mailbox holds its senders back, or never.
    semaphore: Option<Arc<Semaphore>>,
    /// Whether a sender needs nothing but a permit: the actor is started, and not winding down. It
    /// spares them the turn's cache line.
    admits_by_permit: AtomicBool,
    /// Whether its scope is [closing](winding_down).
    is_winding_down: AtomicBool,
    /// `None` for the default.
    stop_timeout: Option<Duration>,
    ref_count: Option<RefCountHooks>,
    methods: methods::Index,
    cold: SpinMutex<ColdState>,
}

impl SideTable {
    #[inline(never)]
    fn new(options: &Options<'_>, has_own_series: bool) -> Result<Box<Self>> {
        let &Options { name, capacity, overflow, .. } = options;
        let drops = overflow != Overflow::Wait;
        if drops && capacity == 0 {
            return Err(error!(InvalidArgument, "a mailbox that drops messages needs a capacity"));
        }
        Ok(Box::new(Self {
            executor: options.executor.map(Handle::to_ref),
            scope: scope::current().filter(|_| !options.is_unscoped),
            name: (!has_own_series && !name.is_empty()).then(|| name.into()),
            capacity,
            overflow,
            semaphore: (capacity > 0 && !drops).then(|| Semaphore::new(capacity)),
            stop_timeout: options.stop_timeout.filter(|&it| it != DEFAULT_STOP_TIMEOUT),
            ref_count: options.ref_count,
            ..Self::default()
        }))
    }
}

/// The settings of an actor.
#[derive(Default)]
pub struct Options<'a> {
    /// Shown in logs and metrics.
    pub name: &'a CStr,
    /// What the metrics count it under, unless its name has a series.
    pub class: Series,
    /// Whether it stays out of the current scope, since it serves something that may outlast that.
    pub is_unscoped: bool,
    /// `None` for the shared scheduler.
    pub executor: Option<&'a ExecutorHandle>,
    /// How many messages may wait. Zero means no bound.
    pub capacity: usize,
    /// What it does with one more.
    pub overflow: Overflow,
    /// Lets a binding recognise the contexts that are its own.
    pub context_type: u32,
    /// Called after each message.
    pub after_event: Hook,
    /// Called once, when the actor has stopped.
    pub on_stop: Hook,
    /// Told of a failure that has no future to go to. With none, the failure is logged.
    pub on_failure: Option<FailureHook>,
    /// Whether a call that fails crashes the actor.
    pub stops_on_error: bool,
    /// Whether it takes other messages while a call blocks.
    pub is_reentrant: bool,
    /// How long a stop waits for suspended calls. `None` for [`DEFAULT_STOP_TIMEOUT`].
    pub stop_timeout: Option<Duration>,
    /// Whether its last release stops it, if nothing else has, before it is destroyed.
    pub stops_on_release: bool,
    /// For a context that owns the actor, and so is not kept by it. Each suspended call retains it.
    pub ref_count: Option<RefCountHooks>,
}

impl Actor {
    /// A new actor. It takes messages at once, and runs them after [`Actor::start`].
    #[inline]
    pub fn new(options: Options<'_>, context: UserData) -> Result<Ref<Self>> {
        runtime::prepare();
        if Phase::Draining.is_reached() {
            gate::admit_work()?;
        }
        match current::executor() {
            None if options.executor.is_none() => Self::build(options, context),
            entered => Self::new_on(entered.as_deref(), options, context),
        }
    }

    /// For an actor that is not for the shared scheduler.
    #[inline(never)]
    fn new_on(
        entered: Option<&ExecutorHandle>,
        options: Options<'_>,
        context: UserData,
    ) -> Result<Ref<Self>> {
        let executor = options.executor.or(entered).expect("there is one of them");
        executor.admit_actor()?;
        Self::build(Options { executor: Some(executor), ..options }, context)
            .inspect(|actor| executor.adopt(actor.header()))
    }

    /// Every live actor.
    pub(crate) fn all() -> Vec<Ref<Self>> {
        handle::all_actors().into_iter().filter_map(Ref::into_typed).collect()
    }

    /// The same, or `None` if they stay locked for a moment.
    pub(crate) fn all_briefly() -> Option<Vec<Ref<Self>>> {
        Some(handle::all_actors_briefly()?.into_iter().filter_map(Ref::into_typed).collect())
    }

    #[inline(always)]
    fn build(options: Options<'_>, context: UserData) -> Result<Ref<Self>> {
        if options.executor.is_none() {
            scheduler::shared()?;
        }
        let named = if options.name.is_empty() { None } else { Series::of_name(options.name) };
        let is_plain = options.executor.is_none()
            && (options.capacity == 0 && options.overflow == Overflow::Wait)
            && options.stop_timeout.is_none_or(|it| it == DEFAULT_STOP_TIMEOUT)
            && options.ref_count.is_none()
            && (options.name.is_empty() || named.is_some())
            && (!scope::is_any_in_use() || scope::current().is_none());
        let side = match is_plain {
            true => OnceBox::new(),
            false => OnceBox::with_value(SideTable::new(&options, named.is_some())?),
        };
        let guarded = if options.capacity > 0 { state::GUARDED } else { 0 };
        let body = ActorBody {
            side,
            on_failure: options.on_failure,
            tally: Tally::new(named.unwrap_or(options.class)),
            job: JobEntry { run: turn::run_job },
            mailbox: Mailbox::default(),
            progress: TurnProgress::unstarted(),
            context: ManuallyDrop::new(context),
            after_event: options.after_event,
            on_stop: options.on_stop,
            context_type: options.context_type,
            life: Flags::new(&options),
        };
        let actor = Self::create_with(body, state::UNSTARTED | guarded);
        actor.scope().filter(|_| !is_plain).inspect(|scope| scope.add_member(actor.header()));
        Ok(actor)
    }

    /// Empty if it was given none.
    pub fn name(&self) -> &CStr {
        let of_series = || Some(self.series()).filter(|it| it.is_name())?.label();
        of_series().or_else(|| self.side.get()?.name.as_deref()).unwrap_or_default()
    }

    /// The one that it was made in.
    #[inline]
    pub(crate) fn scope(&self) -> Option<&Scope> {
        self.side.get()?.scope.as_deref()
    }

    /// The host's pointer, if it is of `context_type` and has not been abandoned.
    pub fn context(&self, context_type: u32) -> Option<*mut c_void> {
        (self.context_type == context_type && !self.is_abandoned()).then(|| self.context.pointer())
    }

    pub(crate) fn context_type(&self) -> u32 {
        self.context_type
    }

    /// The calls that are queued, delayed, suspended or running. A repeating timer counts only while it runs.
    pub fn event_count(&self) -> usize {
        let unfinished = || self.progress.unfinished(self.word());
        // A correction needs the side, so if there is none afterwards, none was due.
        let uncorrected = unfinished();
        let Some(side) = self.side.get() else {
            return uncorrected as usize;
        };
        let cold = side.cold.lock();
        unfinished().saturating_add_signed(cold.correction) as usize
    }

    /// How many messages may wait, if there is a bound that holds senders back.
    pub(crate) fn capacity(&self) -> Option<usize> {
        self.semaphore().map(|semaphore| semaphore.limit())
    }

    /// The host's pointer, for a callback that runs in the actor's turn.
    pub fn context_pointer(&self) -> *mut c_void {
        self.context.pointer()
    }

    #[inline]
    fn word(&self) -> &Word {
        &self.header().word
    }

    fn side(&self) -> &SideTable {
        self.side.get_or_init(Box::default)
    }

    #[inline]
    fn semaphore(&self) -> Option<&Arc<Semaphore>> {
        self.side.get()?.semaphore.as_ref()
    }

    #[inline]
    pub(crate) fn private_executor(&self) -> Option<&ExecutorHandle> {
        self.side.get()?.executor.as_deref()
    }

    /// See [`Executor::is_deterministic`].
    pub(crate) fn is_deterministic(&self) -> bool {
        self.private_executor().is_some_and(|executor| executor.is_deterministic())
    }

    /// See [`Executor::is_discarding`].
    fn logs_dead_letters(&self) -> bool {
        !self.private_executor().is_some_and(|executor| executor.is_discarding())
    }

    pub(crate) fn executor(&self) -> &dyn Executor {
        match self.private_executor() {
            Some(executor) => &***executor,
            None => shared_scheduler(),
        }
    }

    /// Whether the calling thread has this actor's turn.
    #[inline]
    fn is_running(&self) -> bool {
        running_actor() == std::ptr::from_ref(self).addr()
    }

    /// Whether the calling thread is in one of this actor's calls, perhaps with others inside it.
    #[inline]
    fn is_on_this_stack(&self) -> bool {
        let is_ours = |cx: ActorCall<'_>| std::ptr::eq(cx.actor, self);
        ActorCall::with_current(|cx| cx.is_some_and(|cx| cx.chain().any(is_ours)))
    }
}

#[inline]
fn shared_scheduler() -> &'static scheduler::Scheduler {
    scheduler::shared().expect("it was started when the actor was created")
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name().to_string_lossy() {
            name if name.is_empty() => write!(f, "actor {self:p}"),
            name => write!(f, "actor {name:?}"),
        }
    }
}
