//! Which members could go on only if one of the scope's waits for input ended.
//!
//! A drain does not wait for those, and a close ends the wait that they are stuck behind. A wait
//! outside the scope does not count, since the rest of the program may well supply it.
//!
//! Each [`Node`] has *conditions*, and is stuck if all of them are. A condition is stuck if any of
//! its nodes is. A cycle alone makes nothing stuck, and is left to the deadlock check.

use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;

use super::Scope;
use crate::actor::{self, Actor};
use crate::base::{Error, Handle, Ref};
use crate::exec::{Future, Sleeper, Subject};
use crate::pool::PoolShared;

/// A wait for input.
#[derive(Clone)]
pub(super) enum Culprit {
    Actor(Ref<Actor>),
    Task(Arc<Sleeper>),
}

impl Culprit {
    pub fn address(&self) -> usize {
        match self {
            Self::Actor(actor) => actor.pointer().addr().get(),
            Self::Task(sleeper) => Arc::as_ptr(sleeper).addr(),
        }
    }

    pub fn is(&self, actor: &Actor) -> bool {
        matches!(self, Self::Actor(it) if ptr::eq(&**it, actor))
    }

    pub fn end_wait(&self, scope: &Scope, reason: Error) {
        match self {
            Self::Actor(actor) => actor.end_blocking_waits_for_input(&reason),
            Self::Task(sleeper) => {
                scope.expect_closed_waits();
                sleeper.interrupt(reason);
            }
        }
    }
}

#[derive(Clone)]
enum Node {
    /// With whether it is a member that waits for it.
    Future(Ref<Future>, bool),
    /// An actor's messages, and with them its suspended calls.
    Mailbox(Ref<Actor>),
    /// Its suspended calls alone.
    Calls(Ref<Actor>),
    Pool(Ref<PoolShared>),
    Input(Culprit),
}

type Conditions = Box<dyn Iterator<Item = Vec<Node>>>;

impl Node {
    fn id(&self) -> (u8, usize) {
        match self {
            Self::Future(it, is_ours) => (u8::from(*is_ours), ptr::from_ref::<Future>(it).addr()),
            Self::Mailbox(it) => (2, it.pointer().addr().get()),
            Self::Calls(it) => (3, it.pointer().addr().get()),
            Self::Pool(it) => (4, it.pointer().addr().get()),
            Self::Input(it) => (5, it.address()),
        }
    }

    fn conditions(&self, search: &Stuck<'_>) -> Conditions {
        let is_member = |own: Option<&Scope>| own.is_some_and(|own| search.scope.contains(own));
        let only = |nodes| Box::new([nodes].into_iter());
        match self {
            Self::Future(future, _) if future.is_ready() => only(Vec::new()),
            &Self::Future(ref first, is_ours) if first.subject() == Subject::FirstOfSeveral => {
                let alternatives = first.alternatives().into_iter().map(|it| it.upgrade());
                // Input helps a member no more than an alternative that is stuck.
                let others = alternatives
                    .filter(move |it| !(is_ours && it.as_deref().is_some_and(actor::is_input)));
                Box::new(others.map(move |it| any_of(it, is_ours)))
            }
            Self::Future(future, is_ours) => {
                let owner = future.owner().and_then(|owner| {
                    let holds_back = |pool: &Ref<PoolShared>| pool.holds_back(future);
                    let pool = || owner.upgrade_to().filter(holds_back).map(Self::Pool);
                    owner.upgrade_to().map(Self::Mailbox).or_else(pool)
                });
                let is_ours = match &owner {
                    Some(Self::Mailbox(actor)) => is_member(actor.scope()),
                    _ => *is_ours,
                };
                only(any_of(future.needs(), is_ours).into_iter().chain(owner).collect())
            }
            Self::Mailbox(actor) if actor.is_kept_by_input() => {
                let own = Self::Input(Culprit::Actor(actor.clone()));
                only(Vec::from_iter(is_member(actor.scope()).then_some(own)))
            }
            Self::Mailbox(actor) => {
                let (obstacles, holds_calls) = actor.obstacles();
                let neighbour = actor.blocking_neighbour().map(Self::Mailbox);
                let holds_calls = holds_calls || neighbour.is_some();
                let is_ours = is_member(actor.scope());
                let messages =
                    only(any_of(obstacles, is_ours).into_iter().chain(neighbour).collect());
                if holds_calls {
                    messages
                } else {
                    Box::new(messages.chain(calls_of(actor, is_ours)))
                }
            }
            Self::Calls(actor) => calls_of(actor, is_member(actor.scope())),
            Self::Pool(pool) => {
                // A queued task may be the one that supplies the input.
                let will_go_on = || search.counts_on_scale_out && pool.will_scale_out();
                let Some((sleepers, has_queued)) = pool.blocked().filter(|_| !will_go_on()) else {
                    return only(Vec::new());
                };
                let is_ours = is_member(pool.scope());
                let (resting, others): (Vec<_>, Vec<_>) =
                    sleepers.into_iter().partition(|it| actor::is_resting(it));
                let others = others.into_iter().map(move |it| any_of(it.awaited(), is_ours));
                // Its own waits for input hold up only the tasks that are queued.
                let own = resting.into_iter().next().filter(|_| has_queued).map(|sleeper| {
                    let own = Self::Input(Culprit::Task(sleeper));
                    Vec::from_iter(is_ours.then_some(own))
                });
                Box::new(others.chain(own))
            }
            Self::Input(_) => Box::new([].into_iter()),
        }
    }
}

fn any_of(futures: impl IntoIterator<Item = Ref<Future>>, is_ours: bool) -> Vec<Node> {
    futures.into_iter().map(|future| Node::Future(future, is_ours)).collect()
}

fn calls_of(actor: &Ref<Actor>, is_ours: bool) -> Conditions {
    let waits = std::iter::once(actor.clone()).flat_map(Actor::waits_of_work);
    Box::new(waits.map(move |it| any_of(it.awaited(), is_ours)))
}

/// One look at the members. It remembers its answers, so it takes time in proportion to their waits.
pub(super) struct Stuck<'a> {
    scope: &'a Scope,
    counts_on_scale_out: bool,
    /// Each with its node, which keeps the address from being reused.
    known: HashMap<(u8, usize), (Mark, Node)>,
}

enum Mark {
    /// It is being searched. With whether a cycle has led back to it, and taken it as not stuck.
    OnPath(bool),
    Free,
    Behind(Culprit),
}

struct Frame {
    node: Node,
    conditions: Conditions,
    /// What is left to try of the current condition. `None` after the last.
    untried: Option<Vec<Node>>,
    culprit: Option<Culprit>,
}

impl<'a> Stuck<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        Self { scope, counts_on_scale_out: true, known: HashMap::new() }
    }

    /// A look that takes a stalled pool as stuck, even if it would scale out in time.
    pub fn until_scale_out(scope: &'a Scope) -> Self {
        Self { counts_on_scale_out: false, ..Self::new(scope) }
    }

    /// The wait that keeps `actor` from all its work, which may be its own.
    pub fn actor(&mut self, actor: &Ref<Actor>) -> Option<Culprit> {
        let calls = || (!actor.has_messages()).then(|| Node::Calls(actor.clone()));
        self.search(Node::Mailbox(actor.clone())).or_else(|| self.search(calls()?))
    }

    pub fn pool(&mut self, pool: &Ref<PoolShared>) -> Option<Culprit> {
        self.search(Node::Pool(pool.clone()))
    }

    pub fn is_any(&mut self, futures: Vec<Ref<Future>>) -> bool {
        any_of(futures, true).into_iter().any(|future| self.search(future).is_some())
    }

    fn search(&mut self, start: Node) -> Option<Culprit> {
        // Each repetition knows one more stuck node.
        while !self.known.contains_key(&start.id()) && !self.explore(start.clone()) {
            self.known.retain(|_, (mark, _)| matches!(mark, Mark::Behind(_)));
        }
        if let Mark::Behind(culprit) = &self.known[&start.id()].0 {
            Some(culprit.clone())
        } else {
            None
        }
    }

    /// Depth first, and with no recursion, since a chain of waits may be very long. False if a node that it
    /// took as not stuck has turned out to be.
    fn explore(&mut self, start: Node) -> bool {
        let (mut path, mut is_right) = (vec![self.enter(start)], true);
        while let Some(mut frame) = path.pop() {
            let Some(next) = frame.untried.as_mut().and_then(Vec::pop) else {
                let culprit = frame.culprit.filter(|_| frame.untried.is_none());
                let mark = culprit.map_or(Mark::Free, Mark::Behind);
                let is_stuck = matches!(mark, Mark::Behind(_));
                let before = self.known.insert(frame.node.id(), (mark, frame.node));
                is_right &= !(is_stuck && matches!(before, Some((Mark::OnPath(true), _))));
                continue;
            };
            let mut deeper = None;
            match self.known.get_mut(&next.id()).map(|(mark, _)| mark) {
                Some(Mark::Free) => {}
                Some(Mark::OnPath(is_assumed)) => *is_assumed = true,
                Some(Mark::Behind(culprit)) => {
                    (frame.culprit, frame.untried) =
                        (Some(culprit.clone()), frame.conditions.next());
                }
                None => {
                    frame.untried.get_or_insert_default().push(next.clone());
                    deeper = Some(self.enter(next));
                }
            }
            path.push(frame);
            path.extend(deeper);
        }
        is_right
    }

    fn enter(&mut self, node: Node) -> Frame {
        self.known.insert(node.id(), (Mark::OnPath(false), node.clone()));
        let mut conditions = node.conditions(self);
        let culprit = if let Node::Input(culprit) = &node { Some(culprit.clone()) } else { None };
        Frame { untried: conditions.next(), node, conditions, culprit }
    }
}
