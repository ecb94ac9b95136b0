//! The steps of a close, which the layer's opening lists.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::drain::{self, Drain, LONGEST_PAUSE, Members};
use super::needs::Needs;
use super::release::{Releases, closing};
use super::stuck::{Culprit, Stuck};
use super::waiter::{Cut, Waited, Waiter};
use crate::actor::{self, Actor, Age};
use crate::base::{Error, Header, Ref, Result, Value, Weak, warning};
use crate::exec::{Future, Promise};
use crate::pool::PoolShared;
use crate::supervision::reference::{self, Reference};
use crate::supervision::supervised::Supervised;

/// An actor that is made during a stop is one generation after the actor that was being stopped. The
/// scope is sealed at this one, so that stop hooks cannot make more actors for ever.
const MAX_GENERATIONS: u32 = 16;

struct Closing<'a> {
    waiter: &'a Waiter,
    /// Those that have yet to exit.
    members: Members,
    order: Order,
}

/// What is left to stop.
struct Order {
    /// Each by its age and address, with its generation.
    actors: BTreeMap<(Age, usize), u32>,
    /// The generation of those that join now.
    generation: u32,
    /// Those whose constructors were running when they were last looked at.
    unborn: Vec<Weak<Header>>,
    needs: Needs,
}

/// `ended` is for those who close it later.
pub(super) async fn close(waiter: Arc<Waiter>, ended: Promise) -> Result {
    waiter.depend_on(ended.future().as_slice());
    let needs = Needs::new(ended);
    let order = Order { actors: BTreeMap::new(), generation: 0, unborn: Vec::new(), needs };
    let mut closing = Closing { waiter: &waiter, members: Members::default(), order };
    let finished = closing.run().await;
    waiter.scope.seal(true);
    let timeout = matches!(finished, Err(Cut::Timeout)).then(|| closing.kill_the_rest());
    let ended = closing.into_promise();
    let failure = waiter.scope.take_failure();
    ended.settle(Ok(Value::default()));
    failure.or(timeout).map_or(Ok(()), Err)
}

impl Order {
    /// Winds down those that have joined since the last call.
    fn adopt_newcomers(&mut self, waiter: &Waiter, members: &mut Members) {
        let mut newcomers = waiter.scope.take_newcomers();
        newcomers.append(&mut self.unborn);
        let mut ends = Vec::new();
        for member in &newcomers {
            if let Some(actor) = member.upgrade_to::<Actor>() {
                if actor.is_under_construction() {
                    self.unborn.push(member.clone());
                } else if drain::is_within_reach(&actor) {
                    self.actors.insert((actor.age(), member.address()), self.generation);
                    members.actors.insert(member.address(), actor.clone());
                    ends.push(reference::exit_of(&actor, reference::succeed));
                    actor.wind_down();
                }
            } else if let Some(pool) = member.upgrade_to::<PoolShared>() {
                ends.push(pool.threads_node());
                pool.wind_down();
                members.pools.insert(member.address(), pool);
            } else {
                members.add_reference(member);
            }
        }
        self.needs.add(ends);
    }
}

impl Closing<'_> {
    /// Releases the members.
    fn into_promise(self) -> Promise {
        self.order.needs.ended
    }

    async fn run(&mut self) -> Waited {
        let mut comes_to_rest = self.drain().await?;
        loop {
            self.stop_actors(&mut comes_to_rest).await?;
            self.stop_references().await?;
            self.stop_pools().await?;
            self.order.generation += 1;
            let is_sealed = self.waiter.scope.seal(self.order.generation >= MAX_GENERATIONS);
            self.order.adopt_newcomers(self.waiter, &mut self.members);
            if is_sealed && self.members.actors.is_empty() && self.members.pools.is_empty() {
                return Ok(());
            }
        }
    }

    /// False if the members have not come to rest.
    async fn drain(&mut self) -> Waited<bool> {
        let Self { waiter, members, order } = self;
        let (mut drain, mut has_cut_off) = (Drain::new(waiter, Some(waiter.grace())), false);
        let mut releases = None;
        while let Some(rest) = drain.run(members, |it| order.adopt_newcomers(waiter, it)).await? {
            if !has_cut_off && !rest.overdue.is_empty() {
                has_cut_off = true;
                rest.overdue.iter().for_each(|actor| _ = actor.cut_off_calls(false));
            } else if rest.culprits.is_empty() {
                return Ok(true);
            } else {
                let releases = releases.get_or_insert_with(|| Releases::new(waiter, members));
                if !releases.end_waits(rest.culprits).await? {
                    break;
                }
            }
            waiter.check_deadline()?;
        }
        drain.give_up(members).await
    }

    /// Members that have once failed to come to rest are not waited for again.
    async fn stop_actors(&mut self, comes_to_rest: &mut bool) -> Waited {
        let scope = &self.waiter.scope;
        scope.take_receivers();
        while let Some(((_, address), generation)) = self.order.actors.pop_last() {
            self.order.generation = generation + 1;
            if self.order.generation >= MAX_GENERATIONS {
                scope.seal(true);
            }
            self.stop(&self.members.actors[&address]).await?;
            self.members.actors.remove(&address);
            if *comes_to_rest {
                let pools = self.members.pools.clone();
                let mut receivers = Members { pools, ..Members::default() };
                let update = |it: &mut Members| it.add(&scope.take_receivers());
                let mut drain = Drain::new(self.waiter, Some(self.waiter.grace()));
                *comes_to_rest = drain.run(&mut receivers, update).await?.is_some()
                    || drain.give_up(&self.members).await?;
            } else {
                scope.take_receivers();
            }
            self.order.adopt_newcomers(self.waiter, &mut self.members);
        }
        Ok(())
    }

    async fn stop(&self, actor: &Ref<Actor>) -> Waited {
        // Whoever has stopped it before has had the future of that.
        let is_ours = !actor.is_closing();
        let stopped = match Supervised::of(actor).filter(|_| is_ours) {
            Some(reference) => reference.stop(),
            None => Reference::stop(&**actor),
        };
        while !stopped.is_ready() {
            self.waiter.wait(Some(&stopped), LONGEST_PAUSE).await?;
            // The input could only have come from the newer actors.
            actor.end_blocking_waits_for_input(&actor.stopped());
            let scope = &self.waiter.scope;
            Stuck::new(scope).actor(actor).inspect(|culprit| culprit.end_wait(scope, closing()));
        }
        self.collect(&stopped, is_ours);
        Ok(())
    }

    async fn stop_references(&mut self) -> Waited {
        while let Some((_, reference)) = self.members.references.pop_last() {
            if reference.latest().is_some() {
                self.wait_for(&reference.stop(), || ()).await?;
            }
        }
        Ok(())
    }

    async fn stop_pools(&mut self) -> Waited {
        while let Some((&address, pool)) = self.members.pools.last_key_value() {
            let end_waits_for_input = || {
                for sleeper in pool.sleepers().into_iter().filter(|it| actor::is_resting(it)) {
                    Culprit::Task(sleeper).end_wait(&self.waiter.scope, closing());
                }
            };
            self.wait_for(&pool.stop(false), end_waits_for_input).await?;
            self.members.pools.remove(&address);
        }
        Ok(())
    }

    async fn wait_for(&self, stopped: &Future, meanwhile: impl Fn() + Send) -> Waited {
        while !stopped.is_ready() {
            meanwhile();
            self.waiter.wait(Some(stopped), LONGEST_PAUSE).await?;
        }
        self.collect(stopped, true);
        Ok(())
    }

    fn collect(&self, stopped: &Future, is_news: bool) {
        if let Some(Err(error)) = stopped.read().filter(|_| is_news) {
            self.waiter.scope.report(&error);
        }
    }

    fn kill_the_rest(&mut self) -> Error {
        self.order.adopt_newcomers(self.waiter, &mut self.members);
        let error = self.waiter.timed_out(self.members.describe_busy());
        warning!("{error}");
        for actor in self.members.actors.values() {
            Supervised::of(actor).inspect(|reference| reference.end(Ok(())));
            Actor::kill(actor);
        }
        self.members.references.values().for_each(|reference| reference.end(Ok(())));
        self.members.pools.values().for_each(|pool| _ = pool.stop(true));
        error
    }
}
