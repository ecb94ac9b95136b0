//! Waiting until a scope's members are all idle at once.
//!
//! It goes in *rounds*. Each waits for the work that the members had at its start, however long that
//! takes. So after the first few, what is left is many sends removed from the backlog, and may be
//! members that keep each other busy for ever. A close waits for those for only so long.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Scope;
use super::stuck::{Culprit, Stuck};
use super::waiter::{Cut, Waited, Waiter};
use crate::actor::{self, Actor};
use crate::base::{Error, Header, Instant, Ref, Result, Weak, error, warning};
use crate::exec::future::join;
use crate::exec::progress::MAX_HOPS;
use crate::exec::{Future, current};
use crate::pool::PoolShared;
use crate::supervision::supervised::Supervised;

/// What no future announces is looked for often at first, and then more and more seldom.
pub(super) const FIRST_PAUSE: Duration = Duration::from_micros(100);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// Busy actors keep a virtual clock still, so there this many rounds count as the grace.
const VIRTUAL_ROUNDS: usize = 100_000;

/// The members that a drain looks at, by their addresses.
#[derive(Default)]
pub(super) struct Members {
    pub actors: BTreeMap<usize, Ref<Actor>>,
    pub pools: BTreeMap<usize, Ref<PoolShared>>,
    /// These have the calls that wait for a restart.
    pub references: BTreeMap<usize, Ref<Supervised>>,
}

/// One look that found the members idle. A close acts on it, since a later one might find them moving.
#[derive(Default)]
pub(super) struct Rest {
    /// Differs from an earlier one if any has done anything in between.
    stamp: u64,
    /// For each member that is stuck behind another's wait for input, that wait.
    pub culprits: Vec<Culprit>,
    /// The others whose suspended calls have had their stop timeouts.
    pub overdue: Vec<Ref<Actor>>,
}

impl Rest {
    fn agrees_with(&self, other: &Self) -> bool {
        let summary = |it: &Self| (it.stamp, it.culprits.len(), it.overdue.len());
        summary(self) == summary(other)
    }
}

/// Whether it has messages, and no wait for input keeps it from them.
fn has_work(actor: &Ref<Actor>, stuck: &mut Stuck<'_>) -> bool {
    actor.has_messages_to_run() && stuck.actor(actor).is_none()
}

/// How many tasks have ended, and how many others there are that do not wait for input.
fn progress(pool: &Ref<PoolShared>, stuck: &mut Stuck<'_>) -> (u64, u64) {
    let resting = pool.sleepers().iter().filter(|it| actor::is_resting(it)).count();
    let (finished, pending) = pool.progress();
    let others = pending.saturating_sub(resting as u64);
    let is_stuck = others > 0 && stuck.pool(pool).is_some();
    (finished, if is_stuck { 0 } else { others })
}

/// Whether the thread that closes a scope can wait for `actor`. Only its driver runs a simulation's.
pub(super) fn is_within_reach(actor: &Actor) -> bool {
    !actor.is_under_construction() && current::shares_clock_with(actor.executor())
}

impl Members {
    pub fn add(&mut self, members: &[Weak<Header>]) {
        for member in members {
            let actor = member.upgrade_to().filter(|it: &Ref<Actor>| is_within_reach(it));
            self.actors.extend(actor.map(|actor| (member.address(), actor)));
            self.pools.extend(member.upgrade_to().map(|pool| (member.address(), pool)));
            self.add_reference(member);
        }
    }

    pub fn add_reference(&mut self, member: &Weak<Header>) {
        let is_ours = |it: &Ref<Supervised>| it.latest().is_some_and(|it| is_within_reach(&it));
        self.references
            .extend(member.upgrade_to().filter(is_ours).map(|it| (member.address(), it)));
    }

    /// `None` if any has work, which includes the suspended calls that have had less than their stop
    /// timeouts since `waited`. With no `waited`, it includes them all.
    fn rest(&self, mut stuck: Stuck<'_>, waited: Option<Duration>) -> Option<Rest> {
        if self.references.values().any(|reference| reference.is_wanted()) {
            return None;
        }
        let mut rest = Rest::default();
        for actor in self.actors.values() {
            rest.stamp += u64::from(actor.progress_stamp());
            let has_messages = actor.has_messages();
            if !has_messages && !actor.waits_for_work() {
                continue;
            }
            let is_overdue = || !has_messages && waited.is_some_and(|it| actor.is_overdue(it));
            match stuck.actor(actor) {
                Some(culprit) if culprit.is(actor) => {}
                Some(culprit) => rest.culprits.push(culprit),
                None if actor.is_blocked_on_input() => {}
                None if is_overdue() => rest.overdue.push(actor.clone()),
                None => return None,
            }
        }
        for pool in self.pools.values() {
            let (finished, 0) = progress(pool, &mut stuck) else { return None };
            rest.stamp += finished;
            rest.culprits.extend(stuck.pool(pool));
        }
        Some(rest)
    }

    /// Whether two looks find no work, not even a suspended call that is past its stop timeout.
    fn are_idle<'a>(&self, look: impl Fn() -> Stuck<'a>) -> bool {
        let rest = || self.rest(look(), None);
        rest().is_some_and(|first| rest().is_some_and(|it| it.agrees_with(&first)))
    }

    /// Spares the stalled pools their wait, if no member could end the stall. False if it starts no task.
    fn hasten_scale_out(&self, scope: &Scope) -> bool {
        let pools = || self.pools.values();
        pools().any(|pool| pool.will_scale_out())
            && self.are_idle(|| Stuck::until_scale_out(scope))
            && pools().filter(|pool| pool.scale_out_now()).count() > 0
    }

    /// The end of one suspended call that a drain waits for. One is enough for the deadlock check, since
    /// in the end only those that wait for the drain are left.
    fn awaited_call(&self, scope: &Scope) -> Option<Ref<Future>> {
        let mut stuck = Stuck::new(scope);
        self.actors.values().filter(|it| it.has_suspended_calls()).find_map(|actor| {
            let mut waits =
                stuck.actor(actor).is_none().then(|| Actor::waits_of_work(actor.clone()))?;
            waits.find(|wait| !stuck.is_any(wait.awaited()))?.end()
        })
    }

    fn never_rested(&self) -> Error {
        let busy = self.describe_busy().map_or(String::new(), |busy| format!(": {busy}"));
        error!(
            Timeout,
            "the scope's members went on sending to each other, and it stopped waiting{busy}"
        )
    }

    pub fn describe_busy(&self) -> Option<String> {
        let pools = self.pools.values().filter_map(|pool| pool.describe_busy());
        actor::describe_busy(pools.collect(), self.actors.values())
    }
}

/// Allows some rounds however long they take, and then as many as fit in a grace.
pub(super) struct Patience {
    free_rounds: usize,
    grace: Duration,
    rounds: usize,
    gives_up_at: Instant,
}

impl Patience {
    pub fn new(free_rounds: usize, grace: Duration) -> Self {
        Self { free_rounds, grace, rounds: 0, gives_up_at: Instant::NEVER }
    }

    /// False once the grace has passed.
    pub fn count_round(&mut self) -> bool {
        self.rounds += 1;
        if self.rounds == self.free_rounds {
            self.gives_up_at = current::now() + self.grace;
        }
        let is_endless = self.rounds > VIRTUAL_ROUNDS && current::is_deterministic();
        current::now() < self.gives_up_at && !is_endless
    }
}

/// One drain.
pub(super) struct Drain<'a> {
    waiter: &'a Waiter,
    /// For a close: how long the members may keep each other busy. Without one, the drain waits for
    /// suspended calls past their stop timeouts too, and tells the deadlock check of each round.
    grace: Option<Duration>,
    pause: Duration,
}

impl<'a> Drain<'a> {
    pub fn new(waiter: &'a Waiter, grace: Option<Duration>) -> Self {
        Self { waiter, grace, pause: FIRST_PAUSE }
    }

    /// `update` adds the members that have come since its last call. `None` if they stayed busy for the
    /// grace.
    pub async fn run(
        &mut self,
        members: &mut Members,
        mut update: impl FnMut(&mut Members) + Send,
    ) -> Waited<Option<Rest>> {
        // Stop timeouts run together, from when the accepted messages have run.
        let mut first_rest: Option<Instant> = None;
        let mut patience = Patience::new(MAX_HOPS, self.grace.unwrap_or(Duration::MAX));
        let scope = &self.waiter.scope;
        loop {
            update(members);
            let waited = first_rest.map_or(Duration::ZERO, |it| current::now().since(it));
            let waited = self.grace.and(Some(waited));
            // One look could miss work that hops from one member to another.
            if let Some(first) = members.rest(Stuck::new(scope), waited) {
                let count = members.actors.len() + members.pools.len();
                update(members);
                let is_whole = count == members.actors.len() + members.pools.len();
                let second = || members.rest(Stuck::new(scope), waited);
                if is_whole && second().is_some_and(|it| it.agrees_with(&first)) {
                    return Ok(Some(first));
                }
            }
            if !self.round(members).await? {
                first_rest.get_or_insert_with(current::now);
            } else if !patience.count_round() {
                return Ok(None);
            }
        }
    }

    /// For a close whose grace has passed. True if the members are idle after all. Otherwise it fails the
    /// scope if they are still sending: senders from outside see a refusal, but nobody would see theirs.
    pub async fn give_up(&mut self, members: &Members) -> Waited<bool> {
        let (scope, error) = (&self.waiter.scope, members.never_rested());
        scope.take_receivers();
        // The first may only see the end of a call that has sent already.
        self.round(members).await?;
        self.round(members).await?;
        let is_idle = members.are_idle(|| Stuck::new(scope));
        if !is_idle && !scope.take_receivers().is_empty() {
            warning!("{error}");
            scope.report(&error);
        }
        Ok(is_idle)
    }

    /// Waits for the messages and tasks that the members have now. With none it pauses, for the
    /// suspended calls, and gives false.
    async fn round(&mut self, members: &Members) -> Waited<bool> {
        let scope = &self.waiter.scope;
        let (mut actors, mut pools) = {
            let stuck = &mut Stuck::new(scope);
            let busy = members.actors.values().filter(|actor| has_work(actor, stuck));
            let actors = Vec::from_iter(busy.filter_map(|it| Some((it, it.caught_up()?))));
            let backlog_end = |pool| {
                let (finished, pending) = progress(pool, stuck);
                (pending > 0).then_some((pool, finished + pending))
            };
            (actors, Vec::from_iter(members.pools.values().filter_map(backlog_end)))
        };
        if actors.is_empty() && pools.is_empty() {
            let call = self.grace.is_none().then(|| members.awaited_call(scope));
            call.as_ref().inspect(|call| self.waiter.depend_on(call.as_slice()));
            return self.pause_for(None).await.map(|()| false);
        }
        let markers: Vec<_> = actors.iter().map(|(_, marker)| marker.clone()).collect();
        if self.grace.is_none() {
            let threads = pools.iter().map(|(pool, _)| pool.threads_node());
            self.waiter.depend_on(&Vec::from_iter(markers.iter().cloned().chain(threads)));
        }
        let all = join(&Vec::from_iter(markers.iter().map(|it| &**it)));
        self.pause = FIRST_PAUSE;
        let finished = || members.pools.values().map(|pool| pool.progress().0).sum::<u64>();
        let finished_before = finished();
        loop {
            let mut stuck = Stuck::new(scope);
            // No marker gets past a wait for input.
            let mut is_done = |(actor, marker): &mut (&Ref<Actor>, Ref<Future>)| {
                marker.is_ready() || stuck.actor(actor).is_some()
            };
            while actors.pop_if(&mut is_done).is_some() {}
            pools.retain(
                |(pool, end)| matches!(progress(pool, &mut stuck), (ended, 1..) if ended < *end),
            );
            drop(stuck);
            if self.grace.is_some() && !pools.is_empty() && members.hasten_scale_out(scope) {
                self.pause = FIRST_PAUSE;
            }
            if actors.is_empty() && pools.is_empty() {
                // They have all got stuck. Two looks that disagree on that must not make it spin.
                if !markers.iter().any(|it| it.is_ready()) && finished() == finished_before {
                    self.pause_for(None).await?;
                }
                return self.waiter.check_deadline().map(|()| true);
            }
            self.pause_for(Some(&*all).filter(|all| !all.is_ready())).await?;
        }
    }

    async fn pause_for(&mut self, future: Option<&Future>) -> Waited {
        let pause = self.pause;
        self.pause = (pause + pause / 2).min(LONGEST_PAUSE);
        self.waiter.wait(future, pause).await
    }
}

/// See [`Scope::drain`](super::Scope::drain).
pub(super) async fn drain_open_scope(waiter: Arc<Waiter>) -> Result {
    let mut members = Members::default();
    let update = |members: &mut Members| {
        members.add(&waiter.scope.members());
        members.actors.values().for_each(|actor| actor.hasten_flushes());
    };
    let drained = Drain::new(&waiter, None).run(&mut members, update).await;
    match (waiter.scope.take_failure(), drained) {
        (Some(failure), _) => Err(failure),
        (None, Err(Cut::Timeout)) => Err(waiter.timed_out(members.describe_busy())),
        (None, Ok(None)) => Err(members.never_rested()),
        (None, _) => Ok(()),
    }
}
