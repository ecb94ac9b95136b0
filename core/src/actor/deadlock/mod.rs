//! Breaks a cycle of waits that could never end.
//!
//! A future names the futures that it needs, and the actor whose turn it needs. An actor takes no
//! turn while a thread that it needs is blocked, takes no message while it is muted, and runs only
//! one call while that is in an exclusive section. Together these are the edges of a [`graph`].
//!
//! Only a new edge can close a cycle, so whoever adds one publishes it and then searches from it.
//! Of two that race, at least one sees the other's. A search that grows large is left to a
//! [`sweep`], which looks at each future once however many waits lead there. [`cycle`] decides who
//! gives way.
//!
//! A search holds one lock at a time. Breaking a cycle takes the [`table`]'s locks before a cold state's.

mod callback;
mod cycle;
mod graph;
mod sweep;
mod table;

use std::fmt;
use std::ptr;
use std::sync::Arc;

use super::Actor;
use super::running::ActorCall;
use crate::base::trace::cause::Cause;
use crate::base::{Handle, Ref, Result, context, error};
use crate::exec::{Affinity, ExecutorHandle, Future, Sleeper, Subject, current};
use crate::hosted::{self, Hosted};
pub use callback::watch_over;
use graph::{Node, Search};
pub use sweep::{Listing, is_sweep_due, list_reentrant};
use table::Entry;

/// How many edges a wait follows itself.
const REACH: usize = 64;
/// A chain of this many single needs is followed with no search, and so with no table of marks.
const SHORT_CHAIN: usize = 8;

/// What a blocking wait holds up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Bottleneck {
    /// An actor, or a dedicated thread's executor, by address.
    Object(usize),
    /// A thread, by number, and with it whichever hosted executors belong to it at the moment.
    Host(u32),
}

/// Who is in a wait.
#[derive(Clone)]
enum Waiter {
    Actor(Ref<Actor>),
    /// A thread that hosts executors, outside any of their actors.
    Host(u32),
}

impl Waiter {
    fn bottleneck(&self) -> Bottleneck {
        match self {
            Self::Actor(actor) => actor.bottleneck(),
            Self::Host(thread) => Bottleneck::Host(*thread),
        }
    }

    fn is(&self, actor: &Actor) -> bool {
        matches!(self, Self::Actor(it) if ptr::eq(&**it, actor))
    }
}

impl fmt::Display for Waiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Actor(actor) => actor.fmt(f),
            Self::Host(_) => f.write_str("a call on an event loop"),
        }
    }
}

/// A blocking wait that keeps an actor's turn, or a thread that actors need.
pub(crate) struct Wait {
    waiter: Waiter,
    /// As it was then: it changes when the actor starts or its executor moves or closes.
    bottleneck: Bottleneck,
    future: Ref<Future>,
    sleeper: Arc<Sleeper>,
}

impl Actor {
    /// The actor, or the one thread that runs it.
    fn bottleneck(&self) -> Bottleneck {
        let is_bound = |it: &&ExecutorHandle| it.affinity() != Affinity::AnyThread;
        let Some(executor) = self.private_executor().filter(is_bound).filter(|_| self.is_started())
        else {
            return Bottleneck::Object(ptr::from_ref(self).addr());
        };
        let host = Hosted::find(executor).and_then(Hosted::thread);
        host.map_or(Bottleneck::Object(ptr::from_ref(executor).addr()), Bottleneck::Host)
    }
}

fn owner_of(future: &Future) -> Option<Ref<Actor>> {
    future.owner()?.upgrade_to()
}

/// Under a deterministic executor nothing may be left to the real clock.
fn reach() -> usize {
    if current::is_deterministic() { usize::MAX } else { REACH }
}

/// Fails if `future` needs an actor that cannot run until the calling thread goes on. Unless it
/// `is_thorough`, it gives false if there are too many futures to look at now.
pub fn check_thread(future: &Future, is_thorough: bool) -> Result<bool> {
    let needs = future.peek_at_needs(if is_thorough { usize::MAX } else { reach() });
    let each = |()| needs.iter().flatten().try_for_each(|needed| check_owner(needed));
    let checked = check_owner(future).and_then(each).map_err(|error| match Cause::shown() {
        Some(cause) => error!(Deadlock, "{error}; the wait is in {cause}"),
        None => error,
    });
    checked.map(|()| needs.is_some())
}

fn check_owner(future: &Future) -> Result {
    match owner_of(future) {
        Some(owner) if owner.is_being_created_here() => {
            Err(error!(Deadlock, "cannot wait for {}: this thread has yet to start it", *owner))
        }
        Some(owner)
            if !owner.is_running() && owner.executor().affinity() == Affinity::ThisThread =>
        {
            Err(error!(Deadlock, "cannot wait for {} on the only thread that runs it", *owner))
        }
        _ => Ok(()),
    }
}

/// Enters a wait that keeps the actor's turn. Then call [`check_wait`].
pub fn enter(actor: &Actor, future: &Future, sleeper: &Arc<Sleeper>) -> Entry {
    enter_as(Waiter::Actor(actor.to_ref()), future, sleeper)
}

/// Enters the wait of a thread that hosts executors, unless one of their actors will.
pub fn enter_thread(
    cx: Option<ActorCall<'_>>,
    future: &Future,
    sleeper: &Arc<Sleeper>,
) -> Option<Entry> {
    let host = hosted::has_run_on_this_thread().then(|| Waiter::Host(context::thread_number()))?;
    let mut calls = cx.into_iter().flat_map(ActorCall::chain);
    let is_needed = calls.all(|cx| cx.actor.bottleneck() != host.bottleneck());
    is_needed.then(|| enter_as(host, future, sleeper))
}

fn enter_as(waiter: Waiter, future: &Future, sleeper: &Arc<Sleeper>) -> Entry {
    let bottleneck = waiter.bottleneck();
    Entry::new(Wait { waiter, bottleneck, future: future.to_ref(), sleeper: sleeper.clone() })
}

/// For a wait that holds something up, once that is published. It fails if the wait closes a cycle
/// in which nothing else gives way.
pub fn check_wait(future: &Future, sleeper: &Arc<Sleeper>) -> Result {
    check(Node::Future(future.to_ref()), Some(sleeper), true);
    sleeper.interruption().map_or(Ok(()), Err)
}

/// Call after making a future need `needed`. `is_searched` is what `set_needs` said.
#[inline]
pub fn check_link(is_searched: bool, needed: &Future) {
    // If no search has come this way, only other futures or a stop can lead back here.
    let follows_actors = is_searched || needed.subject() == Subject::Exit;
    if follows_actors || !needed.leads_to_no_cycle(SHORT_CHAIN) {
        check(Node::Future(needed.to_ref()), None, follows_actors);
    }
}

/// Call after muting `actor`.
pub fn check_muted(actor: &Actor) {
    // Loom's models have no other actors.
    if !cfg!(loom) {
        check(Node::Muted(actor.to_ref()), None, true);
    }
}

/// Call when the call that is in an exclusive section of `actor` has suspended.
pub fn check_section(actor: &Actor) {
    check(Node::Section(actor.to_ref()), None, true);
}

/// The futures that keep `actor` from taking a message now.
pub fn holding_up(actor: &Actor) -> Vec<Ref<Future>> {
    let mut obstacles = Vec::new();
    graph::add_obstacles(&mut obstacles, None, actor.to_ref());
    let awaited = obstacles.iter().filter_map(|it| it.edges(usize::MAX, false)).flatten();
    awaited.filter_map(|node| if let Node::Future(it) = node { Some(it) } else { None }).collect()
}

/// The other actor whose wait is blocking the one thread that runs `actor`.
pub fn blocking_neighbour(actor: &Actor) -> Option<Ref<Actor>> {
    match &actor.bottleneck().live_wait().filter(|wait| !wait.waiter.is(actor))?.waiter {
        Waiter::Actor(neighbour) => Some(neighbour.clone()),
        Waiter::Host(_) => None,
    }
}

fn check(start: Node, closer: Option<&Arc<Sleeper>>, follows_actors: bool) {
    let is_done = start.ends_within(SHORT_CHAIN, follows_actors)
        || Search::new(reach(), follows_actors).run(&start, closer).is_some();
    if !is_done {
        sweep::postpone(&start, closer);
    } else if follows_actors {
        sweep::review_reentrant();
    }
}
