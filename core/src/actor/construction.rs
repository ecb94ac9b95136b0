//! Objects that a host is constructing, where no function of ours surrounds the constructor.
//!
//! C++'s `new` says when it has allocated, and when the expression around it ends, but not when the
//! constructor does. So an actor that is made that way starts at the end of the expression, unless
//! the rest of the expression may need it: its thread waits for it, or [`PATIENCE`] has passed.
//!
//! A coroutine may end an expression on another thread, so the list is the process's. It is sharded
//! by address, which keeps threads apart as their allocator does.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::{Actor, with_current};
use crate::clock::Instant;
use crate::executor::{Alarm, Executor, Job};
use crate::future::{Future, FutureBody};
use crate::handle::{Handle, Header, Ref, Weak};
use crate::log::warning;
use crate::process::{self, PerProcess};
use crate::scheduler::{self, MONITOR};
use crate::sync::StaticMutex;

const PATIENCE: Duration = Duration::from_secs(1);
const SHARDS: usize = 32;
/// Most objects lie within one region of this size, and so are found in the first shard tried.
const REGION: usize = 1 << 16;

struct Construction {
    ticket: u64,
    memory: Range<usize>,
    /// The host's name for the function that makes it.
    maker: &'static CStr,
    /// The address that the host has claimed it for.
    object: Option<usize>,
    held: Option<HeldActor>,
}

/// An actor that waits for the end of its expression.
struct HeldActor {
    actor: Weak<Actor>,
    scope: Scope,
    /// Greater for a later one of the same thread.
    number: u64,
    /// Counted from when the watch first saw it, which spares the others the clock.
    deadline: Option<Instant>,
}

/// What a thread is in the middle of.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Scope {
    thread: u32,
    running_actor: usize,
    slot: usize,
}

impl Scope {
    fn current() -> Self {
        Self {
            thread: process::thread_number(),
            running_actor: with_current(|actor| actor.map_or(0, |it| ptr::from_ref(it).addr())),
            slot: SLOT.get().addr(),
        }
    }
}

#[derive(Default)]
struct List {
    open: Vec<Construction>,
    tickets: u64,
}

struct Shard {
    /// That of `open`, so that a search need not lock an empty shard.
    len: AtomicUsize,
    list: StaticMutex<List>,
}

struct Table {
    shards: [CachePadded<Shard>; SHARDS],
    is_watched: AtomicBool,
}

static TABLE: PerProcess<Table> = PerProcess::new(|| Table {
    shards: std::array::from_fn(|_| {
        CachePadded::new(Shard { len: 0.into(), list: StaticMutex::new(List::default()) })
    }),
    is_watched: false.into(),
});

/// An alarm needs an object to ring for.
static WATCH: PerProcess<Ref<Future>> =
    PerProcess::new(|| Future::create_private(FutureBody::default()));

thread_local! {
    static SLOT: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
    /// The number of this thread's latest held actor, or 0 once it has been seen to hold none.
    static LATEST: Cell<u64> = const { Cell::new(0) };
}

/// A word of the calling thread's, in which a host notes a constructor that it does surround. Every
/// copy of that host's code in the process sees the same one.
pub fn slot() -> *mut *mut c_void {
    SLOT.with(Cell::as_ptr)
}

fn shard_of(address: usize) -> usize {
    // Allocators' arenas lie a large power of two apart, so the high bits have to count.
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    (((address / REGION) as u64).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - SHARDS.ilog2()))
        as usize
}

/// Notes that an object is about to be constructed in `memory`. Returns a ticket for [`end`].
pub fn begin(memory: Range<usize>, maker: &'static CStr) -> u64 {
    let index = shard_of(memory.start);
    let shard = &TABLE.shards[index];
    let mut list = shard.list.lock();
    list.tickets += 1;
    let ticket = list.tickets * SHARDS as u64 + index as u64;
    // An earlier object there has been freed within its own expression.
    let stale = list.open.iter_mut().filter(|it| it.memory.start == memory.start);
    stale.for_each(|it| it.memory = 0..0);
    list.open.push(Construction { ticket, memory, maker, object: None, held: None });
    shard.len.store(list.open.len(), Relaxed);
    ticket
}

/// Gives what it was claimed for. An actor is left to the caller, to [`start`] or to abandon.
pub fn end(ticket: u64) -> Option<usize> {
    let shard = &TABLE.shards[ticket as usize % SHARDS];
    let mut list = shard.list.lock();
    let position = list.open.iter().rposition(|it| it.ticket == ticket)?;
    let ended = list.open.remove(position);
    shard.len.store(list.open.len(), Relaxed);
    drop(list);
    ended.object
}

/// The shards in use, from `first` on. Whatever the caller is ordered after is in them.
fn shards_from(first: usize) -> impl Iterator<Item = &'static Shard> {
    let (before, after) = TABLE.shards.split_at(first);
    after.iter().chain(before).map(|it| &**it).filter(|it| it.len.load(Relaxed) > 0)
}

fn with_construction<T>(
    address: usize,
    mut action: impl FnMut(&mut Construction) -> T,
) -> Option<T> {
    shards_from(shard_of(address)).find_map(|shard| {
        shard.list.lock().open.iter_mut().rfind(|it| it.memory.contains(&address)).map(&mut action)
    })
}

/// The start and the maker of the construction whose memory has `address`.
pub fn find(address: usize) -> Option<(usize, &'static CStr)> {
    with_construction(address, |it| (it.memory.start, it.maker))
}

/// Has [`end`] give `object`. False if that is in no construction, or in one that is claimed.
pub fn claim(object: usize, actor: Option<&Actor>) -> bool {
    let hold = |actor: &Actor| {
        LATEST.set(LATEST.get() + 1);
        let (scope, number) = (Scope::current(), LATEST.get());
        HeldActor { actor: actor.downgrade(), scope, number, deadline: None }
    };
    let mut held = actor.map(hold);
    let take = |it: &mut Construction| {
        it.object.is_none().then(|| (it.object, it.held) = (Some(object), held.take()))
    };
    let is_claimed = with_construction(object, take).flatten().is_some();
    match actor.filter(|_| is_claimed) {
        // It runs only when this thread lets it, and nothing may be left to the real clock.
        Some(actor) if actor.is_simulated() => _ = actor.start(),
        Some(_) => watch(),
        None => {}
    }
    is_claimed
}

/// For an actor whose constructor has ended. It may have been started before.
pub fn start(actor: &Actor) {
    if actor.is_simulated() {
        actor.reset_age();
    } else {
        _ = actor.start();
    }
}

/// An actor whose constructor may be what the calling thread is running.
pub struct Candidate {
    /// Unstarted, unless it is simulated.
    pub actor: Ref<Actor>,
    /// As it was given to [`claim`].
    pub object: usize,
    /// As it was given to [`begin`].
    pub maker: &'static CStr,
    scope: Scope,
    number: u64,
}

/// This thread's, innermost first.
#[cold]
fn held_here() -> Vec<Candidate> {
    let (thread, mut found) = (process::thread_number(), Vec::new());
    for shard in shards_from(0) {
        found.extend(shard.list.lock().open.iter().filter_map(|it| {
            let HeldActor { actor, scope, number, .. } = it.held.as_ref()?;
            let (object, maker, scope, number) = (it.object?, it.maker, *scope, *number);
            let actor = (scope.thread == thread).then(|| actor.upgrade())??;
            Some(Candidate { actor, object, maker, scope, number })
        }));
    }
    found.retain(|it| !it.actor.is_started() || it.actor.is_simulated());
    found.sort_by_key(|it| std::cmp::Reverse(it.number));
    if found.is_empty() {
        LATEST.set(0);
    }
    found
}

/// The innermost but `depth` of those that were claimed in the call that this thread is running.
#[inline]
pub fn candidate(depth: usize) -> Option<Candidate> {
    if LATEST.get() == 0 {
        return None;
    }
    let scope = Scope::current();
    held_here().into_iter().filter(|it| it.scope == scope).nth(depth)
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
    if LATEST.get() != 0 {
        let held = held_here();
        if !held.is_empty() {
            start_among(&held, future);
        }
    }
}

/// One alarm serves all held actors, so that making one takes no lock that all threads share.
fn watch() {
    // SeqCst pairs with `review`: it sees the caller's actor, or the caller sees the flag clear.
    std::sync::atomic::fence(SeqCst);
    if !TABLE.is_watched.load(Relaxed) && !TABLE.is_watched.swap(true, Relaxed) {
        let alarm = Alarm { target: WATCH.header().downgrade(), token: 0, ring };
        MONITOR.set_alarm(Instant::after(PATIENCE / 4), alarm);
    }
}

fn ring(_: &Header, _: &[u64], is_due: bool) {
    if is_due {
        review();
    }
}

fn review() {
    TABLE.is_watched.store(false, Relaxed);
    std::sync::atomic::fence(SeqCst);
    let (now, mut held) = (Instant::now(), Vec::new());
    for shard in shards_from(0) {
        for it in shard.list.lock().open.iter_mut().filter_map(|it| it.held.as_mut()) {
            let is_overdue = *it.deadline.get_or_insert(now + PATIENCE) <= now;
            held.extend(it.actor.upgrade().map(|actor| (actor, is_overdue)));
        }
    }
    for (actor, is_overdue) in held.into_iter().filter(|(actor, _)| !actor.is_started()) {
        // The creator's turn counts as one.
        let has_messages = actor.word().snapshot().messages() > 1;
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
