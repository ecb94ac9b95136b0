//! Ends the waits for input that a closing scope's members are stuck behind. Nothing else could, once all
//! are idle.
//!
//! Each release is followed by a look at every member. So where one actor begins wait after wait, they are
//! ended in ever larger batches, or a backlog of them would take quadratic time.

use std::collections::{HashMap, HashSet};

use super::drain::{FIRST_PAUSE, Members, Patience};
use super::stuck::Culprit;
use super::waiter::{Waited, Waiter};
use crate::actor::Actor;
use crate::base::{Error, Ref, error};
use crate::exec::progress::MAX_HOPS;

/// How many waits of one actor are ended one at a time. From then on each batch doubles.
const SINGLE_RELEASES: usize = 16;

pub(super) fn closing() -> Error {
    error!(Closed, "the wait for input has ended, since its scope is closing")
}

pub(super) struct Releases<'a> {
    waiter: &'a Waiter,
    patience: Patience,
    /// By the actors' addresses.
    ended: HashMap<usize, usize>,
}

impl<'a> Releases<'a> {
    pub fn new(waiter: &'a Waiter, members: &Members) -> Self {
        // Each call or task that the members have now may be a wait for input. Beyond that, they may only be
        // beginning new ones for ever.
        let calls = members.actors.values().map(|actor| actor.event_count());
        let tasks = members.pools.values().map(|pool| pool.progress().1 as usize);
        let patience = Patience::new(MAX_HOPS + calls.chain(tasks).sum::<usize>(), waiter.grace());
        Self { waiter, patience, ended: HashMap::new() }
    }

    /// False once the grace has passed.
    pub async fn end_waits(&mut self, mut culprits: Vec<Culprit>) -> Waited<bool> {
        // Once each, or the second time could end the wait that comes next.
        let mut seen = HashSet::new();
        culprits.retain(|culprit| seen.insert(culprit.address()));
        let mut batches = Vec::new();
        for culprit in culprits {
            self.end_wait(&culprit);
            if let Culprit::Actor(actor) = &culprit {
                let tries = self.ended[&culprit.address()].saturating_sub(SINGLE_RELEASES);
                batches.push((actor.clone(), tries));
            }
        }
        while self.patience.count_round() {
            if !self.go_on_with(&mut batches).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Until it has ended more waits. False if the batches are over. A try that finds an actor running
    /// counts too, since that may go on for ever.
    async fn go_on_with(&mut self, batches: &mut Vec<(Ref<Actor>, usize)>) -> Waited<bool> {
        let mut has_ended_any = false;
        while !has_ended_any {
            batches.retain(|(actor, tries)| *tries > 0 && actor.has_messages());
            if batches.is_empty() {
                break;
            }
            self.waiter.wait(None, FIRST_PAUSE).await?;
            for (actor, tries) in &mut *batches {
                *tries -= 1;
                if actor.is_kept_by_input() {
                    self.end_wait(&Culprit::Actor(actor.clone()));
                    has_ended_any = true;
                }
            }
        }
        Ok(has_ended_any)
    }

    fn end_wait(&mut self, culprit: &Culprit) {
        culprit.end_wait(&self.waiter.scope, closing());
        if matches!(culprit, Culprit::Actor(_)) {
            *self.ended.entry(culprit.address()).or_default() += 1;
        }
    }
}
