//! Who gives way in a cycle. It is the first of these that the cycle has:
//!
//! 1. Its muted actors, which are let go.
//! 2. A send that waits for room, blocked or in a future, which then goes in past the bound.
//! 3. A blocked actor that a [callback] is queued for, which runs that and then waits on.
//! 4. The blocking wait that has just closed it, or else any other, which fails with `Deadlock`.
//! 5. A suspended call, which resumes with `Deadlock`.
//! 6. A future, which fails with it. That is for calls that no turn of an actor can resume.

use std::collections::HashSet;
use std::sync::Arc;

use super::graph::Node;
use super::{callback, owner_of, table};
use crate::actor::{Actor, backpressure};
use crate::base::{Error, Ref, Value, error};
use crate::exec::{Future, Sleeper, Subject};

/// How many waits an error names.
const MAX_NAMED: usize = 16;

/// What has become of a cycle that a search found.
#[derive(PartialEq, Eq)]
pub enum Resolution {
    Broken,
    /// One of its edges has gone meanwhile. Its other nodes may still be in another cycle.
    Gone,
    /// It stays, and may yet end by itself.
    Left,
}

impl Resolution {
    fn broken_or(is_broken: bool, otherwise: Self) -> Self {
        if is_broken { Self::Broken } else { otherwise }
    }
}

/// Each node waits for the next, and the last for the first.
pub fn resolve(cycle: &[Node], closer: Option<&Arc<Sleeper>>) -> Resolution {
    let unmute = |node: &&Node| matches!(node, Node::Muted(actor) if actor.unmute());
    if cycle.iter().any(|node| matches!(node, Node::Muted(_))) {
        // All of them: one alone would take one message, and close the cycle again.
        return Resolution::broken_or(cycle.iter().filter(unmute).count() > 0, Resolution::Gone);
    } else if cycle
        .iter()
        .any(|node| matches!(node, Node::Section(actor) if !is_stuck(node, actor)))
    {
        return Resolution::Left;
    }
    // Outside the lock, since they may turn out to be the last references.
    let actors: Vec<_> = cycle.iter().map(actor_of).collect();
    // A call may have been passed on between the look at its owner and that at the owner's wait.
    let is_passed_on = |index: usize| {
        let next = (index + 1) % cycle.len();
        matches!(cycle[index], Node::Future(_))
            && !matches!(cycle[next], Node::Future(_))
            && actors[index].is_none()
    };
    if (0..cycle.len()).any(is_passed_on) {
        return Resolution::Gone;
    }
    let error_at = |victim| describe(cycle, &actors, victim);

    // The edges were read one by one, and some may be gone by now.
    let blocking =
        cycle.iter().filter_map(|it| if let Node::Blocked(_, it) = it { Some(it) } else { None });
    let is_answered = |node: &Node| matches!(node, Node::Future(future) if future.is_ready());
    let Some(waits) =
        table::freeze(&Vec::from_iter(blocking)).filter(|_| !cycle.iter().any(is_answered))
    else {
        return Resolution::Gone;
    };
    if let Some((index, room)) = cycle.iter().enumerate().find_map(as_wait_for_room) {
        drop(waits);
        let sender = index.checked_sub(1).unwrap_or(cycle.len() - 1);
        let is_admitted = room.settle(Ok(Value::default()));
        if is_admitted {
            backpressure::warn_once(actors[sender].as_deref(), &error_at(sender));
        }
        return Resolution::broken_or(is_admitted, Resolution::Gone);
    }
    let runs_callback = |index: usize| match (&cycle[index], &cycle[(index + 1) % cycle.len()]) {
        (Node::Future(future), Node::Blocked(actor, wait)) => {
            callback::hand_over(future, actor, wait)
        }
        _ => false,
    };
    if (0..cycle.len()).any(runs_callback) {
        return Resolution::Broken;
    }
    let mut blocked = cycle.iter().enumerate().rev().filter_map(|(index, node)| match node {
        Node::Blocked(_, wait) => Some((index, &wait.sleeper)),
        _ => None,
    });
    let closer = closer.map(|sleeper| (cycle.len() - 1, sleeper));
    if let Some((victim, sleeper)) = closer.or_else(|| blocked.next()) {
        sleeper.interrupt(error_at(victim));
        return Resolution::Broken;
    }
    let interrupt = |(victim, node): (usize, &Node)| {
        let (Some(actor), Node::Future(awaited)) =
            (&actors[victim], &cycle[(victim + 1) % cycle.len()])
        else {
            return false;
        };
        let result = if let Node::Future(result) = node { Some(&**result) } else { None };
        !actor.is_paused() && actor.interrupt_call(result, awaited, || error_at(victim))
    };
    if cycle.iter().enumerate().rev().any(interrupt) {
        return Resolution::Broken;
    }
    drop(waits);
    let is_section = |index: usize| matches!(cycle[(index + 1) % cycle.len()], Node::Section(_));
    let victim = (0..cycle.len()).find(|&index| is_section(index)).unwrap_or(0);
    let fails = |future: &Future| future.settle(Err(error_at(victim)));
    Resolution::broken_or(matches!(&cycle[victim], Node::Future(it) if fails(it)), Resolution::Left)
}

fn as_wait_for_room((index, node): (usize, &Node)) -> Option<(usize, &Future)> {
    let Node::Future(future) = node else { return None };
    (future.subject() == Subject::Room).then_some((index, future))
}

/// A section may have several continuations, and any one of them might close it.
fn is_stuck(section: &Node, actor: &Actor) -> bool {
    let cold = actor.cold();
    // One that goes on is checked again after its run.
    if cold.is_section_going_on() {
        return false;
    }
    let awaited: Vec<_> = cold.section_awaited().map(Node::Future).collect();
    drop(cold);
    let edges = |node: &Node| node.edges(usize::MAX, true).unwrap_or_default();
    !awaited.is_empty()
        && awaited.into_iter().all(|awaited| {
            // The nodes are kept, so that no address is reused.
            let (mut found, mut seen, mut next) = (vec![awaited], HashSet::new(), 0);
            while let Some(node) = found.get(next).filter(|node| node.id() != section.id()) {
                let more = edges(node).into_iter().filter(|node| seen.insert(node.id()));
                found.extend(more);
                next += 1;
            }
            next < found.len()
        })
}

fn actor_of(node: &Node) -> Option<Ref<Actor>> {
    match node {
        Node::Future(future) => owner_of(future),
        Node::Blocked(it, _) | Node::Muted(it) | Node::Section(it) | Node::Stopping(it) => {
            Some(it.clone())
        }
    }
}

/// Goes once round the cycle, from the victim's wait back to the victim.
fn describe(cycle: &[Node], actors: &[Option<Ref<Actor>>], victim: usize) -> Error {
    let round = || (victim + 1..cycle.len()).chain(0..=victim);
    let name = |index: usize| match (&cycle[index], actors[index].as_deref()) {
        (Node::Blocked(actor, wait), _) if !wait.waiter.is(actor) => {
            Some(format!("{}, which shares its thread with {}", **actor, wait.waiter))
        }
        // The next node names it.
        (Node::Future(_), _) if !matches!(cycle[(index + 1) % cycle.len()], Node::Future(_)) => {
            None
        }
        (_, actor) => actor.map(Actor::to_string),
    };
    let waiter = match &cycle[victim] {
        Node::Blocked(_, wait) => wait.waiter.to_string(),
        _ => actors[victim].as_deref().map_or("a call".into(), Actor::to_string),
    };
    let mut links: Vec<_> = round().filter_map(name).collect();
    links.dedup();
    let more = links.drain(MAX_NAMED.min(links.len())..).len();
    let links = match links.join(", which waits for ") {
        links if links.is_empty() || links == waiter => "itself".into(),
        links if more > 0 => format!("{links}, and so on through {more} more"),
        links => links,
    };
    let cause = |index| match &cycle[index] {
        Node::Blocked(_, wait) => {
            Some(format!("; one wait is in {}", wait.sleeper.cause.as_ref()?))
        }
        _ => None,
    };
    let own_first = [victim].into_iter().chain(round().filter(|&index| index != victim));
    let causes: String = own_first.filter_map(cause).take(MAX_NAMED).collect();
    error!(Deadlock, "deadlock: {waiter} waits for {links}{causes}")
}
