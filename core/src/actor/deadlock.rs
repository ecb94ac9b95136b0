//! Fails a wait that could never end.
//!
//! An exclusive wait keeps its actor from taking turns, and is entered in one table. A future names
//! the actor whose turn it needs, and the futures that it needs. If those links lead from a wait's
//! future back to the waiter, there is a cycle. Only a new wait or a new link can close one.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::ptr;
use std::sync::Arc;

use super::Actor;
use super::frame::Frame;
use crate::diagnostics::cause::Cause;
use crate::error;
use crate::error::{Error, Result};
use crate::executor::{Affinity, ExecutorHandle};
use crate::future::Future;
use crate::handle::{Handle, Ref};
use crate::hosted::{self, Hosted};
use crate::process::{self, PerProcess};
use crate::sync::QuietMutex;
use crate::wait::Sleeper;

/// What an exclusive wait holds up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Bottleneck {
    /// An actor, or a dedicated thread's executor, by address.
    Object(usize),
    /// A thread, by number, and with it whichever hosted executors belong to it at the moment.
    Host(u32),
}

type Waits = BTreeMap<Bottleneck, Wait>;

static WAITS: PerProcess<QuietMutex<Waits>> = PerProcess::new(QuietMutex::default);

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

struct Wait {
    waiter: Waiter,
    future: Ref<Future>,
    sleeper: Arc<Sleeper>,
}

/// A wait's place in the table.
pub struct Entry(Bottleneck);

impl Drop for Entry {
    fn drop(&mut self) {
        let wait = WAITS.lock().remove(&self.0);
        drop(wait);
    }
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

/// Fails if `future` needs an actor that cannot run until the calling thread goes on.
pub fn check_thread(future: &Future) -> Result {
    let each = |()| future.all_needs().iter().try_for_each(|needed| check_owner(needed));
    check_owner(future).and_then(each).map_err(|error| match Cause::shown() {
        Some(cause) => error!(Deadlock, "{error}; the wait is in {cause}"),
        None => error,
    })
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

pub fn enter(actor: &Actor, future: &Future, sleeper: &Arc<Sleeper>) -> Result<Entry> {
    enter_as(&Waiter::Actor(actor.to_ref()), future, sleeper)
}

/// Enters the wait of a thread that hosts executors, unless one of their actors will.
pub fn enter_thread(
    frame: Option<&Frame<'_>>,
    future: &Future,
    sleeper: &Arc<Sleeper>,
) -> Result<Option<Entry>> {
    if !hosted::has_run_on_this_thread() {
        return Ok(None);
    }
    let host = Waiter::Host(process::thread_number());
    let mut frames = frame.into_iter().flat_map(Frame::chain);
    let is_needed = frames.all(|frame| frame.actor.bottleneck() != host.bottleneck());
    is_needed.then(|| enter_as(&host, future, sleeper)).transpose()
}

fn enter_as(waiter: &Waiter, future: &Future, sleeper: &Arc<Sleeper>) -> Result<Entry> {
    let bottleneck = waiter.bottleneck();
    let mut search = Search::default();
    let mut waits = WAITS.lock();
    if let Some(cycle) = search.cycle_through(waiter, future, sleeper, &waits) {
        drop(waits);
        return Err(cycle.into_error());
    }
    let wait = Wait { waiter: waiter.clone(), future: future.to_ref(), sleeper: sleeper.clone() };
    let replaced = waits.insert(bottleneck, wait);
    drop((waits, replaced));
    Ok(Entry(bottleneck))
}

/// Call after making a future that a waiter may need itself need `needed`. It fails a wait on any
/// cycle that this closed.
pub fn check_new_link(needed: &Future) {
    let mut search = Search::default();
    let waits = WAITS.lock();
    search.explore(needed, &waits, None);
    let mut seen = HashSet::new();
    let reached: Vec<_> =
        search.steps.iter().map(|it| it.bottleneck).filter(|&it| seen.insert(it)).collect();
    for wait in reached.iter().filter_map(|bottleneck| live_wait(&waits, *bottleneck)) {
        if let Some(cycle) = search.cycle_through(&wait.waiter, &wait.future, &wait.sleeper, &waits)
        {
            wait.sleeper.interrupt(cycle.into_error());
        }
    }
}

/// Its description, and how each of its waits came about, if that is known.
struct Cycle(String, Vec<Cause>);

impl Cycle {
    fn into_error(self) -> Error {
        let causes: String =
            self.1.iter().map(|cause| format!("; one wait is in {cause}")).collect();
        error!(Deadlock, "deadlock: {}{causes}", self.0)
    }
}

/// A wait that was interrupted is about to end, whatever its future does.
fn live_wait(waits: &Waits, bottleneck: Bottleneck) -> Option<&Wait> {
    waits.get(&bottleneck).filter(|wait| wait.sleeper.interruption().is_none())
}

/// It keeps every reference that it takes, since any may turn out to be the last: declare it before
/// the lock.
#[derive(Default)]
struct Search {
    steps: Vec<Step>,
    /// Each with the step that led to it.
    futures: Vec<(Ref<Future>, Option<usize>)>,
}

struct Step {
    needed: Ref<Actor>,
    /// As it was then: it changes when the actor starts or its executor moves or closes.
    bottleneck: Bottleneck,
    previous: Option<usize>,
}

impl Search {
    /// Follows the links from `start`, nearest first, and gives the step that reaches `goal`.
    fn explore(
        &mut self,
        start: &Future,
        waits: &Waits,
        goal: Option<Bottleneck>,
    ) -> Option<usize> {
        let mut seen = HashSet::new();
        let mut next = self.futures.len();
        self.futures.push((start.to_ref(), None));
        while let Some((future, previous)) = self.futures.get(next).cloned() {
            next += 1;
            if !seen.insert(ptr::from_ref(&*future)) {
                continue;
            }
            self.futures.extend(future.needs().into_iter().map(|needed| (needed, previous)));
            let Some(needed) = owner_of(&future) else { continue };
            let (bottleneck, step) = (needed.bottleneck(), Some(self.steps.len()));
            self.steps.push(Step { needed, bottleneck, previous });
            if goal == Some(bottleneck) {
                return step;
            }
            self.futures.extend(live_wait(waits, bottleneck).map(|it| (it.future.clone(), step)));
        }
        None
    }

    fn cycle_through(
        &mut self,
        waiter: &Waiter,
        future: &Future,
        sleeper: &Sleeper,
        waits: &Waits,
    ) -> Option<Cycle> {
        let last = self.explore(future, waits, Some(waiter.bottleneck()))?;
        let path = std::iter::successors(Some(last), |&step| self.steps[step].previous);
        let describe = |step: usize| {
            let Step { needed, bottleneck, previous } = &self.steps[step];
            let needed = &**needed;
            let holder = if step == last { waiter } else { &waits[bottleneck].waiter };
            match holder.is(needed) {
                true if step == last && previous.is_none() => "itself".into(),
                true => needed.to_string(),
                false => format!("{needed}, which shares its thread with {holder}"),
            }
        };
        let mut links: Vec<String> = path.clone().map(describe).collect();
        links.reverse();
        let others = path.skip(1).map(|step| &*waits[&self.steps[step].bottleneck].sleeper);
        let causes = others.chain([sleeper]).filter_map(|it| it.cause.clone());
        let causes = causes.collect::<Vec<_>>().into_iter().rev().collect();
        Some(Cycle(format!("{waiter} waits for {}", links.join(", which waits for ")), causes))
    }
}
