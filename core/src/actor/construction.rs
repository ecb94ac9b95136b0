//! Objects that a host is constructing, where no function of ours surrounds the constructor.
//!
//! C++'s `new` says when it has allocated, and when the expression around it ends, but not when the
//! constructor does. So an actor that is made that way starts at the end of the expression, unless
//! the rest of the expression may need it: its thread waits for it, or [`PATIENCE`] has passed.
//!
//! A coroutine may end an expression on another thread, so the list is the process's. It is sharded
//! by address, which keeps threads apart as their allocator does.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::Actor;
use crate::base::context::{self, context};
use crate::base::runtime::{Part, part};
use crate::base::{Handle, Header, Instant, Lent, RUNTIME, Ref, StaticMutex, Weak, tsan, warning};
use crate::exec::call::running_actor;
use crate::exec::future::FutureBody;
use crate::exec::{Alarm, Executor, Future, Job};
use crate::scheduler;

const PATIENCE: Duration = Duration::from_secs(3);
/// How many may lie in one another's memory, as by a placement `new`.
const MAX_OVERLAP: usize = 8;
const SHARDS: usize = 32;
/// Most objects lie within one region of this size, and so are found in the first shard tried.
const REGION: usize = 1 << 16;

struct Construction {
    memory: Range<usize>,
    /// The address of what the host has noted about its maker.
    maker: usize,
    /// The address that the host has claimed it for.
    object: Option<usize>,
    held: Option<HeldActor>,
}

/// An actor that waits for the end of its expression.
struct HeldActor {
    actor: Weak<Actor>,
    creator: Creator,
    /// Greater for a later one of the same thread.
    number: u64,
    /// Counted from when the watch first saw it, which spares the others the clock.
    deadline: Option<Instant>,
}

/// The thread that makes an actor, and the call and the constructor that it is in.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Creator {
    thread: u32,
    running_actor: usize,
    slot: usize,
}

impl Creator {
    fn current() -> Self {
        Self {
            thread: context::thread_number(),
            running_actor: running_actor(),
            slot: context().constructor.get().addr(),
        }
    }
}

/// The start of its memory, and its ticket.
type Key = (usize, u64);

#[derive(Default)]
struct List {
    open: BTreeMap<Key, Construction>,
    /// Those whose actors may have yet to start. A suspended coroutine's has, and stays open.
    unstarted: BTreeSet<Key>,
    tickets: u64,
}

#[derive(Default)]
struct Shard {
    /// That of `open`, so that a search need not lock an empty shard.
    len: AtomicUsize,
    list: StaticMutex<List>,
}

#[derive(Default)]
pub(crate) struct Table {
    shards: [CachePadded<Shard>; SHARDS],
    is_watched: AtomicBool,
    /// An alarm needs an object to ring for.
    alarm_target: OnceLock<Ref<Future>>,
}

impl Part for part::Constructions {
    type State = Table;
}

/// A word of the calling thread's, in which a host notes a constructor that it does surround. Every
/// copy of that host's code in the process sees the same one.
pub fn slot() -> *mut *mut c_void {
    context().constructor.as_ptr()
}

fn shard_of(address: usize) -> usize {
    // Allocators' arenas lie a large power of two apart, so the high bits have to count.
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    (((address / REGION) as u64).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - SHARDS.ilog2()))
        as usize
}

/// Notes that an object is about to be constructed in `memory`. Returns a ticket for [`end`].
pub fn begin(memory: Range<usize>, maker: usize) -> u64 {
    let shard = &RUNTIME.constructions.shards[shard_of(memory.start)];
    let mut list = shard.list.lock();
    list.tickets += 1;
    let key = (memory.start, list.tickets);
    list.open.insert(key, Construction { memory, maker, object: None, held: None });
    shard.len.store(list.open.len(), Relaxed);
    key.1
}

/// Gives what it was claimed for. An actor is left to the caller, to [`start`] or to abandon.
pub fn end(start: usize, ticket: u64) -> Option<usize> {
    let shard = &RUNTIME.constructions.shards[shard_of(start)];
    let mut list = shard.list.lock();
    let ended = list.open.remove(&(start, ticket))?;
    if ended.held.is_some() {
        list.unstarted.remove(&(start, ticket));
    }
    shard.len.store(list.open.len(), Relaxed);
    drop(list);
    ended.object
}

/// The shards in use, from `first` on. Whatever the caller is ordered after is in them.
fn shards_from(first: usize) -> impl Iterator<Item = &'static Shard> {
    let (before, after) = RUNTIME.constructions.shards.split_at(first);
    after.iter().chain(before).map(|it| &**it).filter(|it| it.len.load(Relaxed) > 0)
}

fn with_construction<T>(
    address: usize,
    mut action: impl FnMut(&mut Construction) -> T,
) -> Option<T> {
    shards_from(shard_of(address)).find_map(|shard| {
        let List { open, unstarted, .. } = &mut *shard.list.lock();
        let mut nearest = open.range_mut(..=(address, u64::MAX)).rev().take(MAX_OVERLAP);
        let (&key, found) = nearest.find(|(_, it)| it.memory.contains(&address))?;
        let was_held = found.held.is_some();
        let result = action(found);
        if !was_held && found.held.is_some() {
            unstarted.insert(key);
        }
        Some(result)
    })
}

/// Visits the held actors that have yet to start. `visit` gives each back or keeps it, since a
/// reference is not to be dropped under the lock.
fn for_each_unstarted(mut visit: impl FnMut(&mut Construction, Ref<Actor>) -> Option<Ref<Actor>>) {
    let mut unwanted = Vec::new();
    for shard in shards_from(0) {
        let List { open, unstarted, .. } = &mut *shard.list.lock();
        unstarted.retain(|key| {
            let Some(it) = open.get_mut(key) else { return false };
            let Some(actor) = it.held.as_ref().and_then(|it| it.actor.upgrade()) else {
                return false;
            };
            let is_unstarted = !actor.is_started() || actor.is_deterministic();
            unwanted.extend(if is_unstarted { visit(it, actor) } else { Some(actor) });
            is_unstarted
        });
    }
}

/// The start and the maker of the construction whose memory has `address`.
pub fn find(address: usize) -> Option<(usize, usize)> {
    with_construction(address, |it| (it.memory.start, it.maker))
}

/// Has [`end`] give `object`. False if that is in no construction, or in one that is claimed.
pub fn claim(object: usize, actor: Option<&Actor>) -> bool {
    let hold = |actor: &Actor| {
        context().latest_held.set(context().latest_held.get() + 1);
        let (creator, number) = (Creator::current(), context().latest_held.get());
        HeldActor { actor: actor.downgrade(), creator, number, deadline: None }
    };
    let mut held = actor.map(hold);
    let take = |it: &mut Construction| {
        it.object.is_none().then(|| (it.object, it.held) = (Some(object), held.take()))
    };
    let is_claimed = with_construction(object, take).flatten().is_some();
    match actor.filter(|_| is_claimed) {
        // It runs only when this thread lets it, and nothing may be left to the real clock.
        Some(actor) if actor.is_deterministic() => _ = actor.start(),
        Some(_) => watch(),
        None => {}
    }
    is_claimed
}

/// For an actor whose constructor has ended. It may have been started before.
pub fn start(actor: Lent<'_, Actor>) {
    if actor.is_deterministic() {
        actor.reset_age();
    } else {
        _ = actor.start();
    }
}

/// An actor whose constructor may be what the calling thread is running.
pub struct Candidate {
    /// Unstarted, unless its executor is deterministic.
    pub actor: Ref<Actor>,
    /// As it was given to [`claim`].
    pub object: usize,
    /// As it was given to [`begin`].
    pub maker: usize,
    creator: Creator,
    number: u64,
}

/// This thread's, innermost first.
#[cold]
fn held_here() -> Vec<Candidate> {
    let (thread, mut found) = (context::thread_number(), Vec::new());
    for_each_unstarted(|it, actor| match (&it.held, it.object) {
        (&Some(HeldActor { creator, number, .. }), Some(object)) if creator.thread == thread => {
            found.push(Candidate { actor, object, maker: it.maker, creator, number });
            None
        }
        _ => Some(actor),
    });
    found.sort_by_key(|it| std::cmp::Reverse(it.number));
    if found.is_empty() {
        context().latest_held.set(0);
    }
    found
}

/// The innermost but `depth` of those that were claimed in the call that this thread is running.
#[inline]
pub fn candidate(depth: usize) -> Option<Candidate> {
    if context().latest_held.get() == 0 {
        return None;
    }
    let creator = Creator::current();
    held_here().into_iter().filter(|it| it.creator == creator).nth(depth)
}

/// How many of those there are.
#[inline]
pub fn candidates() -> usize {
    #[cold]
    fn count() -> usize {
        let creator = Creator::current();
        tsan::in_library(|| held_here().iter().filter(|it| it.creator == creator).count())
    }
    if context().latest_held.get() == 0 { 0 } else { count() }
}

/// Call before this thread blocks on `future`, which would otherwise be a deadlock.
#[inline]
pub(super) fn start_those_needed_by(future: &Future) {
    #[cold]
    fn start_among(held: &[Candidate], future: &Future) {
        let needs = future.all_needs_up_to(usize::MAX).unwrap_or_default();
        let owners = needs.iter().map(|it| &**it).chain([future]).filter_map(|it| it.owner());
        for owner in owners {
            let needed = held.iter().find(|it| owner.is(it.actor.header()));
            needed.inspect(|it| _ = it.actor.start());
        }
    }
    if context().latest_held.get() != 0 {
        let held = held_here();
        if !held.is_empty() {
            start_among(&held, future);
        }
    }
}

/// For a thread that ends the runtime or the process, and so may never end its expressions.
pub(crate) fn start_own() {
    if context().latest_held.get() != 0 {
        held_here()
            .iter()
            .filter(|it| !it.actor.is_deterministic())
            .for_each(|it| _ = it.actor.start());
    }
}

/// One alarm serves all held actors, so that making one takes no lock that all threads share.
fn watch() {
    // SeqCst pairs with `review`: it sees the caller's actor, or the caller sees the flag clear.
    std::sync::atomic::fence(SeqCst);
    if !RUNTIME.constructions.is_watched.load(Relaxed)
        && !RUNTIME.constructions.is_watched.swap(true, Relaxed)
    {
        let target = RUNTIME
            .constructions
            .alarm_target
            .get_or_init(|| Future::create_private(FutureBody::default()));
        let alarm = Alarm { target: target.header().downgrade(), token: 0, ring };
        RUNTIME.monitor.set_alarm(Instant::after(PATIENCE / 10), alarm);
    }
}

fn ring(_: &Header, _: u64, is_due: bool) {
    if is_due {
        review();
    }
}

fn review() {
    RUNTIME.constructions.is_watched.store(false, Relaxed);
    std::sync::atomic::fence(SeqCst);
    let (now, mut held) = (Instant::now(), Vec::new());
    for_each_unstarted(|it, actor| {
        let deadline = it.held.as_mut().map(|it| *it.deadline.get_or_insert(now + PATIENCE));
        held.push((actor, deadline.is_some_and(|deadline| deadline <= now)));
        None
    });
    for (actor, is_overdue) in held.into_iter().filter(|(actor, _)| !actor.is_started()) {
        // The creator's turn counts as one.
        let has_messages = actor.word().state().messages() > 1;
        if !(is_overdue && has_messages) {
            watch();
        } else if let Ok(shared) = scheduler::shared() {
            // The monitor runs no host code, such as the log's handler.
            shared.schedule(Job::from_fn(move || start_overdue(&actor)));
        }
    }
}

fn start_overdue(actor: &Actor) {
    if actor.start().is_ok() {
        warning!(
            "{actor} was made with new, in a statement that has not ended after {PATIENCE:?}. Its \
             messages now run, even if its constructor has not returned: use makeRetained"
        );
    }
}
