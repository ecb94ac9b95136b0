//! One search, a moment later, for all the checks that could not be made on the spot.
//!
//! Those are the searches that grew too large, and the muted reentrant actors: any new wait may be
//! the one for which such an actor must be let go, and no edge leads from the wait back to it.

use std::mem;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{self, Arc};
use std::time::Duration;

use super::graph::{Node, Search};
use crate::actor::{Actor, delay};
use crate::base::runtime::{Part, part};
use crate::base::{Handle, Instant, RUNTIME, StaticMutex, Weak};
use crate::exec::call::CallContext;
use crate::exec::wait_queue::Key;
use crate::exec::{Executor, Future, Interest, Job, Sleeper, WaitQueue, current};
use crate::scheduler;

const MIN_PAUSE: Duration = Duration::from_millis(1);
/// A sweep that finds no cycle is followed by a pause this many times as long, which bounds their
/// share of a core. One that finds any is not: a ring of full actors stands still until the next.
const PAUSE_RATIO: u32 = 10;

#[derive(Default)]
struct State {
    starts: Vec<Start>,
    reentrant: WaitQueue<Weak<Actor>>,
    /// Whether one is to come, and how many are to come or under way.
    is_requested: bool,
    unfinished: usize,
    not_before: Instant,
}

#[derive(Default)]
pub(crate) struct Sweep {
    state: StaticMutex<State>,
    /// How many are listed as reentrant, for each new wait to read without the lock.
    listed: AtomicUsize,
}

impl Part for part::Sweep {
    type State = Sweep;
}

/// Where a search gave up. It keeps nothing alive.
enum Start {
    Link(Weak<Future>),
    Wait(sync::Weak<Sleeper>),
    Actor(Weak<Actor>),
}

/// A muted reentrant actor's place on the list.
pub struct Listing(Key);

impl Drop for Listing {
    fn drop(&mut self) {
        RUNTIME.sweep.state.lock().reentrant.remove(self.0);
        RUNTIME.sweep.listed.fetch_sub(1, SeqCst);
    }
}

pub fn list_reentrant(actor: &Actor) -> Listing {
    // SeqCst pairs with `review_reentrant`: either that sees the actor, or the actor's search the new edge.
    RUNTIME.sweep.listed.fetch_add(1, SeqCst);
    Listing(RUNTIME.sweep.state.lock().reentrant.push_back(actor.downgrade()))
}

/// Whether actors that seem to be at rest may be about to go on.
pub fn is_sweep_due() -> bool {
    RUNTIME.sweep.state.lock().unfinished > 0
}

pub(super) fn postpone(node: &Node, closer: Option<&Arc<Sleeper>>) {
    let start = match (node, closer) {
        (_, Some(sleeper)) => Start::Wait(Arc::downgrade(sleeper)),
        (Node::Future(future), _) => Start::Link(future.downgrade()),
        (Node::Blocked(it, _) | Node::Muted(it) | Node::Section(it) | Node::Stopping(it), _) => {
            Start::Actor(it.downgrade())
        }
    };
    RUNTIME.sweep.state.lock().starts.push(start);
    request();
}

/// Call after adding an edge.
pub(super) fn review_reentrant() {
    if RUNTIME.sweep.listed.load(SeqCst) == 0 {
    } else if current::is_deterministic() {
        search_from_reentrant(&mut Search::new(usize::MAX, true));
    } else {
        request();
    }
}

/// Those that keep the same time as the calling thread.
fn search_from_reentrant(search: &mut Search) {
    let listed: Vec<_> = RUNTIME.sweep.state.lock().reentrant.iter().cloned().collect();
    let is_ours = |actor: &Actor| current::shares_clock_with(actor.executor());
    for actor in listed.iter().filter_map(Weak::upgrade).filter(|actor| is_ours(actor)) {
        search.run(&Node::Muted(actor), None);
    }
}

fn request() {
    let mut state = RUNTIME.sweep.state.lock();
    if mem::replace(&mut state.is_requested, true) {
        return;
    }
    state.unfinished += 1;
    let pause = state.not_before.since(Instant::now()).max(MIN_PAUSE);
    drop(state);
    match (scheduler::shared(), CallContext::leave_actors(|| delay(pause))) {
        // Not on the monitor, whose timers a large search would hold up.
        (Ok(shared), Ok(due)) => {
            due.on_settled(Interest::Reads, |_| shared.schedule(Job::from_fn(sweep)));
        }
        _ => sweep(),
    }
}

fn sweep() {
    let (began, mut search) = (Instant::now(), Search::new(usize::MAX, true));
    let mut state = RUNTIME.sweep.state.lock();
    state.is_requested = false;
    let starts = mem::take(&mut state.starts);
    drop(state);

    for start in starts {
        match start {
            Start::Link(future) => {
                future.upgrade().map(|it| search.run(&Node::Future(it), None));
            }
            Start::Wait(sleeper) => {
                let sleeper = sleeper.upgrade();
                let awaited = sleeper.as_ref().and_then(|it| it.awaited());
                awaited.map(|it| search.run(&Node::Future(it), sleeper.as_ref()));
            }
            Start::Actor(actor) => {
                let nodes = actor.upgrade().map(|it| [Node::Muted(it.clone()), Node::Section(it)]);
                nodes.iter().flatten().for_each(|node| _ = search.run(node, None));
            }
        }
    }
    search_from_reentrant(&mut search);
    let ratio = if search.has_broken_cycle() { 0 } else { PAUSE_RATIO };
    drop(search);

    let mut state = RUNTIME.sweep.state.lock();
    state.unfinished -= 1;
    state.not_before = Instant::after(Instant::now().since(began) * ratio);
}
