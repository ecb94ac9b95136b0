//! Who waits for whom, and the depth-first search through that.

use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;

use super::cycle::{self, Resolution};
use super::{Wait, owner_of};
use crate::actor::Actor;
use crate::base::{Handle, Ref};
use crate::exec::{Future, Sleeper, Subject};

/// Something that may have to wait.
#[derive(Clone)]
pub enum Node {
    /// For the futures that it needs, and for its owner.
    Future(Ref<Future>),
    /// An actor, for the wait that is blocking its thread.
    Blocked(Ref<Actor>, Arc<Wait>),
    /// An actor's messages, for its overdrafts.
    Muted(Ref<Actor>),
    /// An actor's other calls, for the one that is in an exclusive section.
    Section(Ref<Actor>),
    /// An actor's exit, for its suspended calls.
    Stopping(Ref<Actor>),
}

impl Node {
    pub fn id(&self) -> (u8, usize) {
        let of = |kind, actor: &Actor| (kind, ptr::from_ref(actor).addr());
        match self {
            Self::Future(future) => (0, ptr::from_ref::<Future>(future).addr()),
            Self::Blocked(actor, _) => of(1, actor),
            Self::Muted(actor) => of(2, actor),
            Self::Section(actor) => of(3, actor),
            Self::Stopping(actor) => of(4, actor),
        }
    }

    /// What it waits for. `None` if that is more than `limit`.
    pub fn edges(&self, limit: usize, follows_actors: bool) -> Option<Vec<Self>> {
        let up_to_limit =
            |all: &mut dyn Iterator<Item = _>| all.take(limit.saturating_add(1)).collect();
        let futures: Vec<_> = match self {
            Self::Future(future) => future.needs_up_to(limit)?,
            Self::Blocked(_, wait) => vec![wait.future.clone()],
            Self::Muted(actor) => {
                up_to_limit(&mut actor.cold().debts.peek().into_iter().flat_map(|it| it.awaited()))
            }
            Self::Section(actor) => up_to_limit(&mut actor.cold().section_awaited()),
            Self::Stopping(actor) => {
                let cold = actor.cold();
                let calls = cold.suspensions.peek();
                (calls.map_or(0, |it| it.len()) <= limit).then_some(())?;
                calls.into_iter().flat_map(|it| it.needed_by_stop()).collect()
            }
        };
        (futures.len() <= limit).then_some(())?;
        let mut edges: Vec<_> = futures.into_iter().map(Self::Future).collect();
        if let Self::Future(future) = self
            && let Some(owner) = follows_actors.then(|| owner_of(future)).flatten()
        {
            match future.subject() {
                Subject::FirstOfSeveral => add_common_obstacles(&mut edges, future, owner, limit)?,
                _ => add_obstacles(&mut edges, Some(future), owner),
            }
        }
        Some(edges)
    }

    /// Whether it is a future that leads through at most `reach` others, one by one, to nothing.
    pub fn ends_within(&self, reach: usize, follows_actors: bool) -> bool {
        let edges = matches!(self, Self::Future(_)).then(|| self.edges(1, follows_actors));
        match edges.flatten().as_deref() {
            Some([]) => true,
            Some([next]) => reach > 0 && next.ends_within(reach - 1, follows_actors),
            _ => false,
        }
    }

    /// Whether it is a wait that anyone at all might end, such as one for a promise.
    fn has_unknown_answerer(&self) -> bool {
        let Self::Future(future) = self else { return false };
        match future.subject() {
            Subject::Delay | Subject::Task | Subject::Room | Subject::Host => false,
            Subject::Value => !future.is_ready(),
            _ => !future.is_ready() && future.owner().is_none() && !future.has_needs(),
        }
    }
}

/// Adds what keeps `owner` from answering `future` or, with none, from taking a message.
pub fn add_obstacles(edges: &mut Vec<Node>, future: Option<&Future>, owner: Ref<Actor>) {
    let subject = future.map(Future::subject);
    if subject == Some(Subject::Exit) && owner.is_closing() {
        edges.push(Node::Stopping(owner.clone()));
    }
    if owner.is_diverted() {
        let cold = owner.cold();
        // A receive goes on through a section, unless that is a host's pause.
        if (subject != Some(Subject::Value) || cold.is_paused()) && cold.section_holds_up(future) {
            edges.push(Node::Section(owner.clone()));
        }
        if cold.is_muted() {
            edges.push(Node::Muted(owner.clone()));
        }
    }
    let wait = owner.bottleneck().live_wait();
    edges.extend(wait.map(|wait| Node::Blocked(owner, wait)));
}

/// The same for the first of several futures, all of which needed `owner` when it was made. What
/// keeps it from an answer must keep each of them. `None` if they are more than `limit`.
fn add_common_obstacles(
    edges: &mut Vec<Node>,
    first: &Future,
    owner: Ref<Actor>,
    limit: usize,
) -> Option<()> {
    let mut obstacles = Vec::new();
    add_obstacles(&mut obstacles, Some(first), owner.clone());
    if obstacles.is_empty() {
        return Some(());
    }
    let sources = first.sources_up_to(limit)?;
    if sources.iter().all(|it| it.owner().is_some_and(|it| it.is(owner.header()))) {
        let has_receive =
            !owner.is_paused() && sources.iter().any(|it| it.subject() == Subject::Value);
        obstacles.retain(|it| !(has_receive && matches!(it, Node::Section(_))));
        edges.append(&mut obstacles);
    }
    Some(())
}

enum Mark {
    /// At this index.
    OnPath(usize),
    /// No cycle is left beyond it.
    Done { leads_to_unknown: bool },
}

struct Frame {
    unfollowed: Vec<Node>,
    leads_to_unknown: bool,
}

pub struct Search {
    /// How many more edges it may follow.
    budget: usize,
    follows_actors: bool,
    /// Each with its node, which keeps the address from being reused.
    marks: HashMap<(u8, usize), (Mark, Node)>,
    path: Vec<Node>,
    frames: Vec<Frame>,
    has_broken_cycle: bool,
}

impl Search {
    pub fn new(budget: usize, follows_actors: bool) -> Self {
        let (marks, path, frames) = (HashMap::new(), Vec::new(), Vec::new());
        Self { budget, follows_actors, marks, path, frames, has_broken_cycle: false }
    }

    pub fn has_broken_cycle(&self) -> bool {
        self.has_broken_cycle
    }

    /// Breaks every cycle that `start` leads to. `None` if the budget ran out first. `closer` is the
    /// thread that is about to block on `start`, if one is.
    pub fn run(&mut self, start: &Node, closer: Option<&Arc<Sleeper>>) -> Option<()> {
        let mut next = Some(start.clone());
        loop {
            let Some(node) = next.take().or_else(|| self.frames.last_mut()?.unfollowed.pop())
            else {
                if self.leave().is_none() {
                    return Some(());
                }
                continue;
            };
            match self.marks.get(&node.id()) {
                None => self.enter(node)?,
                Some(&(Mark::Done { leads_to_unknown }, _)) => self.note(leads_to_unknown),
                Some(&(Mark::OnPath(index), _)) => {
                    let resolution =
                        cycle::resolve(&self.path[index..], closer.filter(|_| index == 0));
                    self.has_broken_cycle |= resolution == Resolution::Broken;
                    if resolution != Resolution::Left {
                        // The path has been cut somewhere, and there may be another way round.
                        self.path.drain(..).for_each(|node| _ = self.marks.remove(&node.id()));
                        self.frames.clear();
                        let has_failed = closer.is_some_and(|it| it.interruption().is_some());
                        next = (!has_failed).then(|| start.clone());
                    }
                }
            }
        }
    }

    fn enter(&mut self, node: Node) -> Option<()> {
        let unfollowed = node.edges(self.budget, self.follows_actors)?;
        self.budget = self.budget.checked_sub(unfollowed.len())?;
        self.frames.push(Frame { unfollowed, leads_to_unknown: node.has_unknown_answerer() });
        self.marks.insert(node.id(), (Mark::OnPath(self.path.len()), node.clone()));
        self.path.push(node);
        Some(())
    }

    fn leave(&mut self) -> Option<()> {
        let (node, Frame { mut leads_to_unknown, .. }) = (self.path.pop()?, self.frames.pop()?);
        if let Node::Muted(actor) = &node
            && actor.is_reentrant()
            && leads_to_unknown
        {
            // One of its own messages may be the answer, and a blocked call would let that in.
            actor.unmute();
            leads_to_unknown = false;
        }
        self.marks.insert(node.id(), (Mark::Done { leads_to_unknown }, node));
        self.note(leads_to_unknown);
        Some(())
    }

    fn note(&mut self, leads_to_unknown: bool) {
        self.frames.last_mut().into_iter().for_each(|it| it.leads_to_unknown |= leads_to_unknown);
    }
}
