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
    Future(Ref<Future>),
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
            Self::Future(it) => (0, ptr::from_ref::<Future>(it).addr()),
            Self::Mailbox(it) => (1, it.pointer().addr().get()),
            Self::Calls(it) => (2, it.pointer().addr().get()),
            Self::Pool(it) => (3, it.pointer().addr().get()),
            Self::Input(it) => (4, it.address()),
        }
    }

    fn conditions(&self, scope: &Scope) -> Conditions {
        let is_member = |own: Option<&Scope>| own.is_some_and(|own| scope.contains(own));
        let only = |nodes| Box::new([nodes].into_iter());
        match self {
            Self::Future(future) if future.is_ready() => only(Vec::new()),
            // An alternative that is input helps no more than one that is stuck.
            Self::Future(first) if first.subject() == Subject::FirstOfSeveral => {
                let alternatives = first.alternatives().into_iter().map(|it| it.upgrade());
                let others = alternatives.filter(|it| !it.as_deref().is_some_and(actor::is_input));
                Box::new(others.map(|it| any_of(Vec::from_iter(it))))
            }
            Self::Future(future) => {
                let owner = future.owner().and_then(|owner| {
                    let holds_back = |pool: &Ref<PoolShared>| pool.holds_back(future);
                    let pool = || owner.upgrade_to().filter(holds_back).map(Self::Pool);
                    owner.upgrade_to().map(Self::Mailbox).or_else(pool)
                });
                only(any_of(future.needs()).into_iter().chain(owner).collect())
            }
            Self::Mailbox(actor) if actor.is_kept_by_input() => {
                let own = Self::Input(Culprit::Actor(actor.clone()));
                only(Vec::from_iter(is_member(actor.scope()).then_some(own)))
            }
            Self::Mailbox(actor) => {
                let (obstacles, holds_calls) = actor.obstacles();
                let neighbour = actor.blocking_neighbour().map(Self::Mailbox);
                let holds_calls = holds_calls || neighbour.is_some();
                let messages = only(any_of(obstacles).into_iter().chain(neighbour).collect());
                if holds_calls { messages } else { Box::new(messages.chain(calls_of(actor))) }
            }
            Self::Calls(actor) => calls_of(actor),
            Self::Pool(pool) => {
                let Some((sleepers, has_queued)) = pool.blocked() else { return only(Vec::new()) };
                let (resting, others): (Vec<_>, Vec<_>) =
                    sleepers.into_iter().partition(|it| actor::is_resting(it));
                let others = others.into_iter().map(|it| any_of(Vec::from_iter(it.awaited())));
                // Its own waits for input hold up only the tasks that are queued.
                let own = resting.into_iter().next().filter(|_| has_queued).map(|sleeper| {
                    let own = Self::Input(Culprit::Task(sleeper));
                    Vec::from_iter(is_member(pool.scope()).then_some(own))
                });
                Box::new(others.chain(own))
            }
            Self::Input(_) => Box::new([].into_iter()),
        }
    }
}

fn any_of(futures: Vec<Ref<Future>>) -> Vec<Node> {
    futures.into_iter().map(Node::Future).collect()
}

fn calls_of(actor: &Ref<Actor>) -> Conditions {
    let actor = actor.clone();
    Box::new(std::iter::once(actor).flat_map(Actor::waits_of_work).map(|it| any_of(it.awaited())))
}

/// One look at the members. It remembers its answers, so it takes time in proportion to their waits.
pub(super) struct Stuck<'a> {
    scope: &'a Scope,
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
        Self { scope, known: HashMap::new() }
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
        any_of(futures).into_iter().any(|future| self.search(future).is_some())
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
        let mut conditions = node.conditions(self.scope);
        let culprit = if let Node::Input(culprit) = &node { Some(culprit.clone()) } else { None };
        Frame { untried: conditions.next(), node, conditions, culprit }
    }
}
