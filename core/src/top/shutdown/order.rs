//! Stopping actors one at a time, newest first.
//!
//! Each stop has a [`StopToken`], which the actor's exit and the messages that it sends all hold.
//! Whoever drops it last stops the next actor, so the workers pass from one actor to the next by
//! themselves. The thread that waits only skips a stop whose token is held by something idle.
//!
//! Nothing is stopped or dropped under the queue's lock.

use std::sync::Arc;

use super::drain;
use super::limit::{self, Limit};
use crate::actor::Actor;
use crate::base::context::context;
use crate::base::{Handle, Header, Mutex, Phase, Ref, Result, tsan};
use crate::exec::Interest;
use crate::exec::progress::{self, Extent};
use crate::supervision::supervised::Supervised;

/// An actor that is made during a stop is one generation after the actor that was being stopped. This
/// many are stopped in their place, and as many again after the older actors. So an actor that replaces
/// each one that exits is itself stopped, and stop hooks cannot make more actors for ever.
const MAX_GENERATIONS: u32 = 8;

#[derive(Default)]
struct StopQueue {
    /// Oldest first, each with its generation.
    waiting: Vec<(Ref<Actor>, u32)>,
    /// `None` when the last stop is over.
    current: Option<Ref<Actor>>,
    /// That of the current stop.
    number: u64,
}

struct StopToken {
    queue: Arc<Mutex<StopQueue>>,
    number: u64,
    generation: u32,
}

impl progress::StopOrder for StopToken {
    fn adopt(&self, actor: &Header) {
        let actor: &Actor = actor.downcast().expect("only actors are started");
        let mut queue = self.queue.lock();
        if queue.current.is_some() && self.generation < MAX_GENERATIONS {
            queue.waiting.push((actor.to_ref(), self.generation + 1));
        }
    }
}

impl Drop for StopToken {
    fn drop(&mut self) {
        let (queue, number) = (self.queue.clone(), self.number);
        context().stops.run(move || advance(&queue, number));
    }
}

/// Ends the stop with that `number`, unless it is over, and begins the next.
fn advance(shared: &Arc<Mutex<StopQueue>>, number: u64) {
    let mut queue = shared.lock();
    if queue.number != number {
        return;
    }
    queue.number += 1;
    let next = queue.waiting.pop();
    let previous = std::mem::replace(&mut queue.current, next.as_ref().map(|it| it.0.clone()));
    drop((queue, previous));
    let Some((actor, generation)) = next else { return };

    // A hook may rely on all that the newer actors have done.
    tsan::acquire(&tsan::EVERYTHING);
    let token = Arc::new(StopToken { queue: shared.clone(), number: number + 1, generation });
    progress::begin_stop(actor.header(), Arc::<StopToken>::downgrade(&token));
    // One that was killed may be stuck, and one from `new` is adopted before it is whole.
    if actor.is_discarding() || actor.is_under_construction() {
        return;
    }
    let held = token.clone();
    actor.exit_future().on_settled(Interest::Watches, move |_| {
        // What its stop hook and its last flush have sent is a finite backlog now.
        progress::note_backlog();
        drop(held);
    });
    end_supervision(&actor);
    actor.stop();
}

/// While the runtime goes on, a supervisor must not take the end of `actor` for a reason to restart it.
pub(super) fn end_supervision(actor: &Actor) {
    let supervised = (!Phase::Stopping.is_reached()).then(|| Supervised::of(actor));
    supervised.flatten().inspect(|supervised| supervised.end(Ok(())));
}

/// The actors that a stop has yet to end.
pub(super) fn unstopped(extent: Extent) -> Vec<Ref<Actor>> {
    let mut actors = drain::actors_in(extent);
    actors.retain(|actor| !actor.is_discarding() && !actor.has_exited());
    actors.sort_by_cached_key(|actor| actor.age());
    actors
}

/// False if the limit came first.
pub(super) fn stop_all(extent: Extent, limit: Limit) -> Result<bool> {
    let mut waiting = unstopped(extent);
    // A later round is for the actors that were made meanwhile.
    let mut generations = std::iter::once(0).chain(MAX_GENERATIONS..2 * MAX_GENERATIONS);
    while waiting.iter().any(|actor| !actor.is_closing()) {
        let Some(generation) = generations.next() else { return Ok(false) };
        if !stop_in_order(waiting, generation, limit)? {
            return Ok(false);
        }
        waiting = unstopped(extent);
        if limit.is_over() && !waiting.is_empty() {
            return Ok(false);
        }
    }
    limit.poll(|| {
        while waiting.pop_if(|actor| actor.has_exited()).is_some() {}
        limit::check_thread().map(|()| waiting.is_empty())
    })
}

fn stop_in_order(waiting: Vec<Ref<Actor>>, generation: u32, limit: Limit) -> Result<bool> {
    let waiting = waiting.into_iter().map(|actor| (actor, generation)).collect();
    let shared = Arc::new(Mutex::new(StopQueue { waiting, ..StopQueue::default() }));
    advance(&shared, 0);
    let is_done = limit.poll(|| {
        let queue = shared.lock();
        let (current, number) = (queue.current.clone(), queue.number);
        drop(queue);
        let Some(actor) = current else { return Ok(true) };
        // The input that it, or a message from it, is blocked on can only come from an older actor.
        if (actor.has_exited() || actor.is_blocked_on_input()) && drain::is_at_rest() {
            advance(&shared, number);
        }
        limit::check_thread().map(|()| false)
    });
    // No stop that is under way finds its own number again.
    let _unfinished = std::mem::take(&mut *shared.lock());
    is_done
}
