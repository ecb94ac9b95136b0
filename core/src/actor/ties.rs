//! Links and monitors: who hears when an actor exits.
//!
//! A tie is recorded on both actors, and weakly, so it keeps neither alive and whichever exits
//! first can remove it from the other. What the exit means is read from the hearer's own record.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use super::Actor;
use crate::base::error::Result;
use crate::base::handle::{Handle, Ref, Weak};
use crate::error;

/// The news that an actor has ended.
#[derive(Clone)]
pub struct Exit {
    /// `None` if it ended by being destroyed.
    pub actor: Option<Ref<Actor>>,
    /// Its name.
    pub name: CString,
    /// An error if it crashed or was killed.
    pub reason: Result,
}

/// Runs as a message of the actor that hears of an exit.
pub type ExitHandler = Arc<dyn Fn(&Actor, &Exit) + Send + Sync>;

#[derive(Default)]
pub struct Ties {
    /// By the peer's address, which its weak reference keeps from being reused.
    peers: HashMap<usize, Tie>,
    made: u64,
    trap: Option<ExitHandler>,
}

struct Tie {
    peer: Weak<Actor>,
    /// Peers hear in this order, which a simulation needs to be the same in each run.
    number: u64,
    is_link: bool,
    /// This actor's monitors of the peer.
    monitors: Vec<ExitHandler>,
}

fn address(actor: &Actor) -> usize {
    ptr::from_ref(actor).addr()
}

impl Actor {
    /// From now on, when either crashes or is killed, so is the other, unless it traps exits.
    pub fn link(&self, other: &Self) -> Result {
        self.tie(other, |tie| tie.is_link = true, |tie| tie.is_link = true)
    }

    /// Has this actor run `handler` when `target` exits, for whatever reason.
    pub fn monitor(&self, target: &Self, handler: &ExitHandler) -> Result {
        self.tie(target, |tie| tie.monitors.push(handler.clone()), |_| ())
    }

    /// Removes the link, if there is one.
    pub fn unlink(&self, other: &Self) {
        for (actor, peer) in [(self, other), (other, self)] {
            actor.change_tie(peer, |tie| tie.is_link = false);
        }
    }

    /// Removes this actor's monitors of `target`. A notice that is already queued still runs.
    pub fn demonitor(&self, target: &Self) {
        drop(self.change_tie(target, |tie| std::mem::take(&mut tie.monitors)));
    }

    /// Has `handler` run when a linked actor exits, for whatever reason, instead of following it.
    pub fn trap_exits(&self, handler: Option<ExitHandler>) {
        let replaced = std::mem::replace(&mut self.agenda().ties.get().trap, handler);
        drop(replaced);
    }

    fn change_tie<T>(&self, peer: &Self, change: impl FnOnce(&mut Tie) -> T) -> Option<T> {
        self.agenda().ties.peek_mut()?.peers.get_mut(&address(peer)).map(change)
    }

    fn tie(
        &self,
        other: &Self,
        ours: impl FnOnce(&mut Tie),
        theirs: impl FnOnce(&mut Tie),
    ) -> Result {
        if ptr::eq(self, other) {
            return Err(error!(InvalidArgument, "{self} cannot be tied to itself"));
        }
        self.record_tie(other, ours);
        other.record_tie(self, theirs);
        // An exit between the two records reaches the hearer twice, and the second finds nothing.
        for (actor, hearer) in [(self, other), (other, self)] {
            if let Some(reason) = actor.exit_reason() {
                hearer.hear_exit(actor, &actor.exit(true, reason));
            }
        }
        Ok(())
    }

    fn record_tie(&self, peer: &Self, change: impl FnOnce(&mut Tie)) {
        let mut agenda = self.agenda();
        if agenda.ending.peek().is_none_or(|ending| !ending.has_exited()) {
            let Ties { peers, made, .. } = agenda.ties.get();
            *made += 1;
            let untied = || Tie {
                peer: peer.downgrade(),
                number: *made,
                is_link: false,
                monitors: Vec::new(),
            };
            change(peers.entry(address(peer)).or_insert_with(untied));
        }
    }

    fn exit(&self, is_alive: bool, reason: Result) -> Exit {
        Exit { actor: is_alive.then(|| self.to_ref()), name: self.name().into(), reason }
    }

    /// Call once, after the exit is recorded.
    pub(super) fn tell_ties(&self, reason: Result) {
        let Some(ties) = self.agenda().ties.take() else { return };
        let exit = self.exit(!self.word().is_dead(), reason);
        let mut peers: Vec<_> = ties.peers.values().collect();
        peers.sort_unstable_by_key(|tie| tie.number);
        let peers = peers.into_iter().filter_map(|tie| tie.peer.upgrade());
        peers.for_each(|peer| peer.hear_exit(self, &exit));
    }

    fn hear_exit(&self, peer: &Self, exit: &Exit) {
        let mut agenda = self.agenda();
        let Some(ties) = agenda.ties.peek_mut() else { return };
        let Some(Tie { is_link, mut monitors, .. }) = ties.peers.remove(&address(peer)) else {
            return;
        };
        let trap = ties.trap.clone().filter(|_| is_link);
        drop(agenda);

        if is_link
            && trap.is_none()
            && let Err(reason) = &exit.reason
        {
            return self.crash(reason.clone());
        }
        monitors.extend(trap);
        for handler in monitors {
            let exit = exit.clone();
            // An actor that has exited itself has no use for the news.
            _ = self.post(move |actor| {
                handler(actor, &exit);
                handler
            });
        }
    }
}
