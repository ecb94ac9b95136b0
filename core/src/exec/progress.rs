//! What counts as progress while an ending waits.
//!
//! Meanwhile each message and task is wrapped in one that knows its *hops*: by how many sends it is
//! removed from the work that was there at the start. Otherwise a send pays only for the test that
//! finds nothing observing.
//!
//! | The end of a call, or of its first run | Is |
//! |---|---|
//! | That was queued, running or suspended at the start | Progress |
//! | That is a few hops away, and was sent before one with fewer hops ended | Progress |
//! | That is a few hops away, from a sender that may still be running | Credit: the time that it ran does not count |
//! | That is further away, or came from a clock, an event or another thread | Nothing |
//!
//! A wait for room that such a sender gets is credit too. So progress is finite, and credit has a
//! limit. A call that feeds a slow consumer is waited for, and one that only ticks is not.
//!
//! The ledger's lock is taken under a cold state's, and no other under it.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::c_void;
use std::fmt::Display;
use std::ptr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::gate;
use crate::base::context::{self, Slot, context, slot};
use crate::base::runtime::{Observer, Part, part};
use crate::base::trace::cause;
use crate::base::{Header, Instant, QuietMutex, RUNTIME, Runtime, Task, log};
use crate::exec::ActorHooks;
use crate::exec::call::{CallContext, Callee};

/// The most stages of a pipeline that count. Actors that keep each other busy get as many sends.
pub(crate) const MAX_HOPS: usize = 8;
/// How many times the grace credit can add up to, between one piece of progress and the next.
const MAX_CREDIT: u32 = 9;

/// The stop of one actor in a shutdown. What it sends holds this, and the last to let go of it
/// stops the next actor.
pub(crate) trait StopOrder: Send + Sync {
    /// Has `actor`, which is the newest now, stopped next.
    fn adopt(&self, actor: &Header);
}

/// Which actors an ending is for: those of one context type, or everything.
pub type Extent = Option<u32>;

pub(crate) fn is_in(actor: &Header, extent: Extent) -> bool {
    let Some(extent) = extent else { return true };
    Runtime::context_type(actor).is_some_and(|it| it == extent || Some(it) == helper_type(extent))
}

/// The type of an actor of ours that has no context, and ends with those of `context_type`. It is one
/// of the reserved numbers, so only the project's own types have one.
pub(crate) fn helper_type(context_type: u32) -> Option<u32> {
    const FIRST_HELPER: u32 = 128;
    (context_type < FIRST_HELPER).then(|| FIRST_HELPER + context_type)
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// The number of the thread whose ending this is.
    owner: Option<u32>,
    extent: Extent,
    began: Instant,
    /// By their hops, when the latest of the calls that were progress ended.
    ends: [Instant; MAX_HOPS + 1],
    /// The latest progress, and the credit since.
    latest: Instant,
    credit: Duration,
    /// Rises with each send and each call that goes on.
    activity: u64,
    /// The messages of few hops that have not run.
    in_flight: usize,
    /// The traced calls that have not ended, and how many of them an earlier ending had traced.
    calls: usize,
    inherited: usize,
    /// By an actor's address, where its latest call to suspend came from. That stands for the calls
    /// that its host continues directly.
    suspended: HashMap<usize, Origin>,
    /// The address of the actor that is being stopped.
    stopping: Option<(usize, Weak<dyn StopOrder>)>,
}

impl Part for part::Ledger {
    type State = QuietMutex<Ledger>;
}

impl Slot for slot::Progress {
    type Value<'a> = Trace;
}

#[derive(Clone, Default)]
struct Origin {
    hops: usize,
    sent: Instant,
    stop: Option<Weak<dyn StopOrder>>,
}

fn address(actor: &Header) -> usize {
    ptr::from_ref(actor).addr()
}

impl Ledger {
    /// What an earlier ending has wrapped was there at the start of this one.
    fn hops(&self, origin: &Origin) -> usize {
        if origin.sent < self.began { 0 } else { origin.hops }
    }

    fn is_progress(&self, origin: &Origin) -> bool {
        let hops = self.hops(origin);
        hops == 0 || (hops <= MAX_HOPS && self.ends[..hops].iter().any(|&end| origin.sent <= end))
    }

    fn note_end(&mut self, hops: usize) {
        (self.latest, self.credit) = (Instant::now(), Duration::ZERO);
        self.ends[hops] = self.latest;
    }

    fn begin_call(&mut self, origin: Origin) -> Trace {
        self.calls += 1;
        Trace(Arc::new(TracedCall { origin, is_counted: true }))
    }

    fn note_call_end(&mut self, origin: &Origin) {
        if self.owner.is_some() && self.is_progress(origin) {
            self.note_end(self.hops(origin));
        }
    }

    fn add_credit(&mut self, since: Instant) {
        let now = Instant::now();
        self.credit = (self.credit + now.since(since)).min(now.since(self.latest));
    }

    /// Where the running call came from. `None` if there is none, or it is no business of this ending.
    fn running(&self) -> Option<Origin> {
        CallContext::with_current(|call| {
            let actor = call.and_then(CallContext::actor);
            if let Some((_, stop)) =
                self.stopping.as_ref().filter(|it| Some(it.0) == actor.map(address))
            {
                return Some(Origin { stop: Some(stop.clone()), ..Origin::default() });
            }
            if let Some(origin) = context().progress.with(|trace| Some(trace?.0.origin.clone())) {
                return Some(origin);
            }
            let is_ours = match actor {
                Some(actor) => is_in(actor, self.extent),
                None => self.extent.is_none() && gate::is_inside(),
            };
            let continued =
                actor.filter(|_| call.is_some_and(|it| matches!(it.callee(), Callee::Direct(_))));
            let origin = continued.and_then(|actor| self.suspended.get(&address(actor)));
            origin.cloned().or_else(|| is_ours.then(Origin::default))
        })
    }
}

/// While this lives, sends are traced for the calling thread's ending.
pub(crate) struct Tracing {
    /// A destructor or an interrupt poll may begin an ending inside another.
    outer: Option<Extent>,
}

impl Tracing {
    /// `None` while another thread has an ending under way.
    pub fn begin(extent: Extent) -> Option<Self> {
        let (mut ledger, thread) = (RUNTIME.ledger.lock(), context::thread_number());
        if ledger.owner.is_some_and(|owner| owner != thread) {
            return None;
        }
        let outer = ledger.owner.replace(thread).map(|_| ledger.extent);
        (ledger.extent, ledger.began, ledger.inherited) = (extent, Instant::now(), ledger.calls);
        ledger.note_end(0);
        Observer::Ending.set(true);
        log::watch_writes(true);
        Some(Self { outer })
    }
}

impl Drop for Tracing {
    fn drop(&mut self) {
        let mut ledger = RUNTIME.ledger.lock();
        match self.outer {
            Some(extent) => ledger.extent = extent,
            None => {
                Observer::Ending.set(false);
                log::watch_writes(false);
                // Another ending may be waiting for its turn, and must not find itself stalled.
                let (Ledger { in_flight, calls, .. }, latest) = (&*ledger, Instant::now());
                *ledger =
                    Ledger { in_flight: *in_flight, calls: *calls, latest, ..Ledger::default() };
            }
        }
    }
}

/// Whether an ending is under way.
#[inline]
pub(crate) fn is_tracing() -> bool {
    Observer::Ending.is_present()
}

/// A call, which has ended when its message and its continuations have let go of this.
#[derive(Clone)]
pub(crate) struct Trace(Arc<TracedCall>);

struct TracedCall {
    origin: Origin,
    is_counted: bool,
}

impl Drop for TracedCall {
    fn drop(&mut self) {
        let mut ledger = RUNTIME.ledger.lock();
        ledger.note_call_end(&self.origin);
        if self.is_counted {
            // A forked child has a ledger of its own.
            ledger.calls = ledger.calls.saturating_sub(1);
            let is_inherited = self.origin.sent < ledger.began;
            ledger.inherited = ledger.inherited.saturating_sub(is_inherited.into());
        }
    }
}

impl Trace {
    /// For a call that was there at the start, if an ending is under way.
    #[inline]
    pub fn of_backlog() -> Option<Self> {
        is_tracing()
            .then(|| Self(Arc::new(TracedCall { origin: Origin::default(), is_counted: false })))
    }

    /// For a call of `actor` that suspends: its trace, and the stop that it holds up.
    #[inline]
    pub fn suspend(actor: &Header) -> (Option<Self>, Option<Arc<dyn StopOrder>>) {
        #[cold]
        fn traced(actor: &Header) -> (Option<Trace>, Option<Arc<dyn StopOrder>>) {
            let mut ledger = RUNTIME.ledger.lock();
            ledger.activity += 1;
            let origin = ledger.running().unwrap_or_else(far);
            ledger.suspended.insert(address(actor), origin.clone());
            let stop = origin.stop.as_ref().and_then(Weak::upgrade);
            let running = context().progress.with(|trace| trace.cloned());
            // Only what was there at the start has no hops, or a call that loops would be progress.
            let first = || Origin { hops: origin.hops.max(1), sent: Instant::now(), ..origin };
            (Some(running.unwrap_or_else(|| ledger.begin_call(first()))), stop)
        }
        if is_tracing() { traced(actor) } else { (None, None) }
    }

    /// Runs `action` as this call, or as a later part of it.
    pub fn run(&self, action: impl FnOnce()) {
        let started = Instant::now();
        context().progress.set(Some(self), action);
        let mut ledger = RUNTIME.ledger.lock();
        ledger.activity += 1;
        if ledger.hops(&self.0.origin) <= MAX_HOPS && !ledger.is_progress(&self.0.origin) {
            ledger.add_credit(started);
        }
    }
}

fn far() -> Origin {
    Origin { hops: MAX_HOPS + 1, sent: Instant::now(), stop: None }
}

/// A message that counts, until it has run.
struct InFlight {
    _stop: Option<Arc<dyn StopOrder>>,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut ledger = RUNTIME.ledger.lock();
        // A forked child has a ledger of its own.
        ledger.in_flight = ledger.in_flight.saturating_sub(1);
    }
}

/// Has `task` know that the running call is sending it to `actor`, for a report and for an ending.
#[inline(always)]
pub(crate) fn observe(task: Task, actor: &dyn Display) -> Task {
    #[cold]
    #[inline(never)]
    fn observed(task: Task, actor: &dyn Display) -> Task {
        attach(cause::label(task, actor))
    }

    if Observer::is_any_tracing() { observed(task, actor) } else { task }
}

/// Has `task`, which is to run once, know how far it is from the work that an ending began with.
#[inline(always)]
pub(crate) fn attach(task: Task) -> Task {
    #[cold]
    #[inline(never)]
    fn wrap(task: Task) -> Task {
        let mut ledger = RUNTIME.ledger.lock();
        let sender = ledger.running().map(|it| (ledger.hops(&it) + 1, it.stop));
        let near = sender.filter(|&(hops, _)| hops <= MAX_HOPS);
        let origin = near.map_or_else(far, |(hops, stop)| Origin { hops, stop, ..far() });
        let in_flight = (origin.hops <= MAX_HOPS).then(|| {
            ledger.in_flight += 1;
            InFlight { _stop: origin.stop.as_ref().and_then(Weak::upgrade) }
        });
        ledger.activity += 1;
        let trace = ledger.begin_call(origin);
        drop(ledger);
        // Taken by the run, since a call that suspends keeps its task.
        let unrun = Cell::new(Some((trace, in_flight)));
        task.wrapped(move |task, context: *mut c_void| match unrun.take() {
            Some((trace, _in_flight)) => {
                trace.run(|| task.run_unconfined(context));
                // It has suspended, and its continuation may have to queue behind a long backlog.
                if Arc::strong_count(&trace.0) > 1 {
                    RUNTIME.ledger.lock().note_call_end(&trace.0.origin);
                }
            }
            None => task.run_unconfined(context),
        })
    }
    if is_tracing() { wrap(task) } else { task }
}

/// Counts the end of a piece of the work that was there at the start.
pub(crate) fn note_backlog() {
    if is_tracing() {
        RUNTIME.ledger.lock().note_end(0);
    }
}

/// Counts the output of a stream that began to close at `since`. One that was closed after the last
/// call that was progress is none, or a server with clients would never end.
pub(crate) fn note_output(since: Instant) {
    if is_tracing() {
        let mut ledger = RUNTIME.ledger.lock();
        if ledger.ends[..MAX_HOPS].iter().any(|&end| since <= end) {
            ledger.note_end(MAX_HOPS);
        }
    }
}

/// Gives credit for the time that the running call has waited for the room that it now has. The
/// receiver may have spent it suspended, or waiting for work that is further away.
pub(crate) fn note_room(since: Instant) {
    if is_finishing() {
        RUNTIME.ledger.lock().add_credit(since);
    }
}

/// Whether what the running call sends is part of the work that an ending is to finish.
pub(crate) fn is_finishing() -> bool {
    is_tracing() && {
        let ledger = RUNTIME.ledger.lock();
        ledger.running().is_some_and(|origin| ledger.hops(&origin) < MAX_HOPS)
    }
}

/// How long it has been without progress, less the credit that `grace` allows.
pub(crate) fn stalled_for(grace: Duration) -> Duration {
    let ledger = RUNTIME.ledger.lock();
    let credit = ledger.credit.min(grace.saturating_mul(MAX_CREDIT));
    Instant::now().since(ledger.latest).saturating_sub(credit)
}

/// Differs from an earlier one if anything was sent, or has gone on, in between.
pub(crate) fn activity() -> u64 {
    RUNTIME.ledger.lock().activity
}

/// Whether work is left that was accepted during an earlier ending, and so has had less than the grace.
pub(crate) fn has_recent_work() -> bool {
    let ledger = RUNTIME.ledger.lock();
    ledger.inherited > 0 || ledger.in_flight > 0
}

pub(crate) fn is_any_in_flight() -> bool {
    RUNTIME.ledger.lock().in_flight > 0
}

/// From now on, what `actor` sends holds `stop`.
pub(crate) fn begin_stop(actor: &Header, stop: Weak<dyn StopOrder>) {
    let mut ledger = RUNTIME.ledger.lock();
    ledger.stopping = Some((address(actor), stop));
    ledger.note_end(0);
}

/// Whether an ending is waiting for the stop of `actor`, before it stops the older actors.
pub(crate) fn is_being_stopped(actor: &Header) -> bool {
    is_tracing() && RUNTIME.ledger.lock().stopping.as_ref().is_some_and(|it| it.0 == address(actor))
}

/// Call when `actor` has been started.
#[inline]
pub(crate) fn note_start(actor: &Header) {
    #[cold]
    fn offer(actor: &Header) {
        let ledger = RUNTIME.ledger.lock();
        let stopping = ledger.stopping.as_ref().filter(|_| is_in(actor, ledger.extent));
        let stop = stopping.and_then(|(_, stop)| stop.upgrade());
        drop(ledger);
        stop.inspect(|stop| stop.adopt(actor));
    }
    if is_tracing() {
        offer(actor);
    }
}
