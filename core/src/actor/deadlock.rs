//! Refuses a wait that could never end.
//!
//! An exclusive wait keeps its actor from taking turns, and a future names the actor whose turn it
//! needs. Each such wait is entered in one table, after following those two links from its future:
//! if they lead back to the waiter, this wait would close a cycle.

use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;

use super::Actor;
use crate::error;
use crate::error::Result;
use crate::executor::Affinity;
use crate::future::Future;
use crate::handle::{Handle, Ref};
use crate::process::PerProcess;
use crate::sync::Mutex;
use crate::wait::Sleeper;

/// By `Actor::bottleneck`.
static WAITS: PerProcess<Mutex<HashMap<usize, Wait>>> = PerProcess::new(Mutex::default);

struct Wait {
    actor: Ref<Actor>,
    future: Ref<Future>,
    sleeper: Arc<Sleeper>,
}

/// A wait's place in the table.
pub struct Entry(usize);

impl Drop for Entry {
    fn drop(&mut self) {
        let wait = WAITS.lock().remove(&self.0);
        drop(wait);
    }
}

impl Actor {
    /// What an exclusive wait of this actor holds up: the actor, or the one thread that runs it.
    fn bottleneck(&self) -> usize {
        match self.private_executor().filter(|it| it.affinity() != Affinity::AnyThread) {
            Some(executor) => ptr::from_ref(executor).addr(),
            None => ptr::from_ref(self).addr(),
        }
    }
}

fn owner_of(future: &Future) -> Option<Ref<Actor>> {
    future.owner()?.upgrade_to()
}

/// Fails if `future` needs an actor that cannot run until the calling thread goes on.
pub fn check_thread(future: &Future) -> Result {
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
    // Declared before the lock, since these may turn out to be the last references.
    let mut chain = Vec::new();
    let _replaced;
    let mut waits = WAITS.lock();
    let mut next = future;
    // A cycle that does not pass through us can form when a future changes its owner.
    while chain.len() <= 2 * waits.len()
        && let Some(owner) = owner_of(next)
    {
        let bottleneck = owner.bottleneck();
        chain.push(owner);
        if bottleneck == actor.bottleneck() {
            return Err(describe(actor, &chain));
        }
        // A wait that was interrupted is about to end, whatever its future does.
        let Some(wait) = waits.get(&bottleneck).filter(|it| it.sleeper.interruption().is_none())
        else {
            break;
        };
        chain.push(wait.actor.clone());
        next = &wait.future;
    }
    let wait = Wait { actor: actor.to_ref(), future: future.to_ref(), sleeper: sleeper.clone() };
    _replaced = waits.insert(actor.bottleneck(), wait);
    Ok(Entry(actor.bottleneck()))
}

/// `chain` alternates between an actor that is needed and the one whose wait holds it up.
fn describe(waiter: &Actor, chain: &[Ref<Actor>]) -> error::Error {
    let mut links = Vec::new();
    for pair in chain.chunks(2) {
        let (needed, holder) = (&*pair[0], pair.get(1).map_or(waiter, |holder| &**holder));
        links.push(match ptr::eq(needed, holder) {
            true if chain.len() == 1 => "itself".into(),
            true => needed.to_string(),
            false => format!("{needed}, which shares its thread with {holder}"),
        });
    }
    error!(Deadlock, "deadlock: {waiter} waits for {}", links.join(", which waits for "))
}
