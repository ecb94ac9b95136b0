//! Follows the waits of a stalled pool to whoever is to answer them.
//!
//! A wait for an actor, a timer, or another pool's running task ends without this pool's help, and
//! is no reason to pass its maximum. But each of those may wait in turn, so this goes to the end.

use std::collections::HashSet;
use std::ptr;

use super::shared::PoolShared;
use super::task_queue::TaskKey;
use crate::base::{Ref, Runtime};
use crate::exec::{ActorHooks, Future, Subject};

/// How many futures it looks at. It runs on the monitor.
const BUDGET: usize = 4096;

/// Which task to start past the maximum.
#[derive(Clone, Copy)]
pub enum Rescue {
    /// The one that a thread waits for.
    Task(TaskKey),
    /// Any might be the answer.
    Any,
}

/// `None` if no queued task could end any of the waits for `futures`. Hold no lock.
pub fn find_rescue(pool: &PoolShared, mut futures: Vec<Ref<Future>>) -> Option<Rescue> {
    let (mut seen, mut actors, mut is_unknown) = (HashSet::new(), HashSet::new(), false);
    let (limit, mut next) = (futures.len() + BUDGET, 0);
    // They stay on the list, so that no address is reused.
    while let Some(future) = futures.get(next).cloned() {
        next += 1;
        if future.is_ready() || !seen.insert(ptr::from_ref(&*future)) {
            continue;
        }
        let Some(needs) = future.needs_up_to(limit.saturating_sub(futures.len())) else {
            return Some(Rescue::Any);
        };
        let (owner, is_last) = (future.owner(), needs.is_empty());
        futures.extend(needs);
        if let Some(actor) = owner.as_ref().and_then(|it| it.upgrade().filter(|it| it.is_actor())) {
            if actors.insert(ptr::from_ref(&*actor).addr()) {
                futures.extend(Runtime::holding_up(&actor));
            }
            is_unknown |= future.subject() == Subject::Value;
        } else if let Some(other) = owner.and_then(|it| it.upgrade_to::<PoolShared>()) {
            let mut state = other.lock();
            match (future.subject(), state.backlog.find(&future), ptr::eq(&*other, pool)) {
                (_, Some(key), true) => return Some(Rescue::Task(key)),
                // It may be a needed task that has no thread yet.
                (Subject::Task, None, true) => is_unknown |= state.backlog.needed_count() > 0,
                (Subject::Task, None, false) if state.backlog.needed_count() == 0 => {}
                // Room in this pool, or the first of several of its tasks.
                (.., true) => is_unknown = true,
                (.., false) => futures.push(state.wait_nodes.threads.clone()),
            }
        } else {
            let known = [Subject::Delay, Subject::Host, Subject::Task];
            is_unknown |= is_last && !known.contains(&future.subject());
        }
    }
    // One of those actors may wait for a task of its own by means that we cannot see.
    let own = pool.lock().backlog.find_submitted_by(&actors);
    own.map(Rescue::Task).or(is_unknown.then_some(Rescue::Any))
}
