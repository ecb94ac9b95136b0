//! Links and monitors: who hears when an actor exits.
//!
//! Either is recorded on both actors, and weakly, so it keeps neither alive and whichever exits
//! first can remove it from the other. What the exit means is read from the hearer's own record.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use super::Actor;
use crate::base::{Handle, Ref, Result, Weak, error};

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
pub struct Links {
    /// By the peer's address, which its weak reference keeps from being reused.
    peers: HashMap<usize, Link>,
    made: u64,
    trap: Option<ExitHandler>,
}

struct Link {
    peer: Weak<Actor>,
    /// Peers hear in this order, which a simulation needs to be the same in each run.
    number: u64,
    /// False if there are only monitors.
    is_fatal: bool,
    /// This actor's monitors of the peer.
    monitors: Vec<ExitHandler>,
}

fn address(actor: &Actor) -> usize {
    ptr::from_ref(actor).addr()
}

impl Actor {
    /// From now on, when either crashes or is killed, so is the other, unless it traps exits.
    pub fn link(&self, other: &Self) -> Result {
        self.connect(other, |link| link.is_fatal = true, |link| link.is_fatal = true)
    }

    /// Has this actor run `handler` when `target` exits, for whatever reason.
    pub fn monitor(&self, target: &Self, handler: &ExitHandler) -> Result {
        self.connect(target, |link| link.monitors.push(handler.clone()), |_| ())
    }

    /// Removes the link, if there is one.
    pub fn unlink(&self, other: &Self) {
        for (actor, peer) in [(self, other), (other, self)] {
            actor.change_link(peer, |link| link.is_fatal = false);
        }
    }

    /// Removes this actor's monitors of `target`. A notice that is already queued still runs.
    pub fn demonitor(&self, target: &Self) {
        drop(self.change_link(target, |link| std::mem::take(&mut link.monitors)));
    }

    /// Whether this actor has a monitor of `target` that has yet to hear of its exit.
    pub fn is_monitoring(&self, target: &Self) -> bool {
        self.change_link(target, |link| !link.monitors.is_empty()) == Some(true)
    }

    /// Has `handler` run when a linked actor exits, for whatever reason, instead of following it.
    pub fn trap_exits(&self, handler: Option<ExitHandler>) {
        let replaced = std::mem::replace(&mut self.cold().links.get().trap, handler);
        drop(replaced);
    }

    /// The actors that it is linked to, in the order in which they were first tied to it.
    pub(crate) fn linked(&self) -> Vec<Ref<Self>> {
        let cold = self.cold();
        let links = cold.links.peek().into_iter().flat_map(|links| links.peers.values());
        let mut peers: Vec<_> =
            links.filter(|link| link.is_fatal).map(|it| (it.number, it.peer.clone())).collect();
        drop(cold);
        peers.sort_unstable_by_key(|(number, _)| *number);
        peers.iter().filter_map(|(_, peer)| peer.upgrade()).collect()
    }

    /// Whether a supervisor, a monitor or a trapped link would hear of its crash.
    pub(crate) fn is_crash_heard(&self) -> bool {
        let hears = |peer: Ref<Self>| {
            let is_supervised = peer.supervised_ref().is_some();
            peer.cold().links.peek().is_some_and(|Links { peers, trap, .. }| {
                peers.get(&address(self)).is_some_and(|link| {
                    !link.monitors.is_empty() || link.is_fatal && (is_supervised || trap.is_some())
                })
            })
        };
        let peers = |links: &Links| Vec::from_iter(links.peers.values().map(|it| it.peer.clone()));
        let peers = self.cold().links.peek().map(peers).unwrap_or_default();
        self.supervised_ref().is_some() || peers.iter().filter_map(Weak::upgrade).any(hears)
    }

    fn change_link<T>(&self, peer: &Self, change: impl FnOnce(&mut Link) -> T) -> Option<T> {
        self.cold().links.peek_mut()?.peers.get_mut(&address(peer)).map(change)
    }

    fn connect(
        &self,
        other: &Self,
        ours: impl FnOnce(&mut Link),
        theirs: impl FnOnce(&mut Link),
    ) -> Result {
        if ptr::eq(self, other) {
            return Err(error!(InvalidArgument, "{self} cannot be tied to itself"));
        }
        self.record_link(other, ours);
        other.record_link(self, theirs);
        // An exit between the two records reaches the hearer twice, and the second finds nothing.
        for (actor, hearer) in [(self, other), (other, self)] {
            if let Some(reason) = actor.exit_reason() {
                hearer.hear_exit(actor, &actor.exit(true, reason));
            }
        }
        Ok(())
    }

    fn record_link(&self, peer: &Self, change: impl FnOnce(&mut Link)) {
        let mut cold = self.cold();
        if cold.ending.peek().is_none_or(|ending| !ending.has_exited()) {
            let Links { peers, made, .. } = cold.links.get();
            *made += 1;
            let unlinked = || Link {
                peer: peer.downgrade(),
                number: *made,
                is_fatal: false,
                monitors: Vec::new(),
            };
            change(peers.entry(address(peer)).or_insert_with(unlinked));
        }
    }

    fn exit(&self, is_alive: bool, reason: Result) -> Exit {
        Exit { actor: is_alive.then(|| self.to_ref()), name: self.name().into(), reason }
    }

    /// Call once, after the exit is recorded.
    pub(super) fn tell_links(&self, reason: Result) {
        let Some(links) = self.cold().links.take() else { return };
        let exit = self.exit(!self.word().is_dead(), reason);
        let mut peers: Vec<_> = links.peers.values().collect();
        peers.sort_unstable_by_key(|link| link.number);
        let peers = peers.into_iter().filter_map(|link| link.peer.upgrade());
        peers.for_each(|peer| peer.hear_exit(self, &exit));
    }

    fn hear_exit(&self, peer: &Self, exit: &Exit) {
        let mut cold = self.cold();
        let Some(links) = cold.links.peek_mut() else { return };
        let Some(Link { is_fatal, mut monitors, .. }) = links.peers.remove(&address(peer)) else {
            return;
        };
        let trap = links.trap.clone().filter(|_| is_fatal);
        drop(cold);

        if is_fatal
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
