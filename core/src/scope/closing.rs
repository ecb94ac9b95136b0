//! The steps of a close, which the layer's opening lists.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::drain::{self, Drain, LONGEST_PAUSE, Members};
use super::waiter::{self, Cut, Waited, Waiter};
use crate::actor::{Actor, Age};
use crate::base::{Header, Ref, Result, Value, Weak, warning};
use crate::exec::{Future, Promise};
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
#[derive(Default)]
struct Order {
    /// Each by its age and address, with its generation.
    actors: BTreeMap<(Age, usize), u32>,
    /// The generation of those that join now.
    generation: u32,
    /// Their actors are members too. These matter only while one is between two actors.
    references: Vec<Weak<Header>>,
    /// Those whose constructors were running when they were last looked at.
    unborn: Vec<Weak<Header>>,
}

/// `ended` is for those who close it later.
pub(super) async fn close(waiter: Arc<Waiter>, ended: Promise) -> Result {
    let mut closing =
        Closing { waiter: &waiter, members: Members::default(), order: Order::default() };
    let finished = closing.run(&ended).await;
    waiter.scope.seal(true);
    let timeout = matches!(finished, Err(Cut::Timeout)).then(|| closing.kill_the_rest());
    drop(closing);
    let failure = waiter.scope.take_failure();
    ended.settle(Ok(Value::default()));
    failure.or(timeout).map_or(Ok(()), Err)
}

impl Order {
    /// Winds down those that have joined since the last call.
    fn adopt_newcomers(&mut self, waiter: &Waiter, members: &mut Members) {
        let mut newcomers = waiter.scope.take_newcomers();
        newcomers.append(&mut self.unborn);
        for member in &newcomers {
            if let Some(actor) = member.upgrade_to::<Actor>() {
                if actor.is_under_construction() {
                    self.unborn.push(member.clone());
                } else if drain::is_within_reach(&actor) {
                    self.actors.insert((actor.age(), member.address()), self.generation);
                    members.actors.insert(member.address(), actor.clone());
                    actor.wind_down();
                }
            } else if let Some(pool) = member.upgrade_to::<crate::pool::PoolShared>() {
                pool.wind_down();
                members.pools.insert(member.address(), pool);
            } else {
                self.references.push(member.clone());
            }
        }
    }
}

impl Closing<'_> {
    async fn run(&mut self, ended: &Promise) -> Waited {
        let Self { waiter, members, order } = self;
        order.adopt_newcomers(waiter, members);
        let exits = Vec::from_iter(
            members.actors.values().map(|it| reference::exit_of(it, reference::succeed)),
        );
        waiter::set_needs(ended, &exits);
        waiter.depend_on(ended.future().as_slice());

        let mut drain = Drain::new(waiter, false);
        let mut comes_to_rest = drain.run(members, |it| order.adopt_newcomers(waiter, it)).await?;
        if comes_to_rest
            && members.actors.values().filter(|it| it.cut_off_overdue_calls()).count() > 0
        {
            comes_to_rest = drain.run(members, |it| order.adopt_newcomers(waiter, it)).await?;
        }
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
                *comes_to_rest = Drain::new(self.waiter, false).run(&mut receivers, update).await?;
            } else {
                scope.take_receivers();
            }
            self.order.adopt_newcomers(self.waiter, &mut self.members);
        }
        Ok(())
    }

    async fn stop(&self, actor: &Actor) -> Waited {
        // Whoever has stopped it before has had the future of that.
        let is_ours = !actor.is_closing();
        let stopped = match Supervised::of(actor).filter(|_| is_ours) {
            Some(reference) => reference.stop(),
            None => Reference::stop(actor),
        };
        while !stopped.is_ready() {
            self.waiter.wait(Some(&stopped), LONGEST_PAUSE).await?;
            // The input could only have come from the newer actors.
            actor.end_blocking_wait_for_input();
        }
        self.collect(&stopped, is_ours);
        Ok(())
    }

    async fn stop_references(&mut self) -> Waited {
        while let Some(reference) = self.order.references.pop() {
            let reference = reference.upgrade_to::<Supervised>();
            let is_ours =
                |it: &Ref<Supervised>| it.latest().is_some_and(|it| drain::is_within_reach(&it));
            if let Some(stopped) = reference.filter(is_ours).map(|it| it.stop()) {
                self.wait_for(&stopped).await?;
            }
        }
        Ok(())
    }

    async fn stop_pools(&mut self) -> Waited {
        while let Some((&address, pool)) = self.members.pools.last_key_value() {
            self.wait_for(&pool.stop(false)).await?;
            self.members.pools.remove(&address);
        }
        Ok(())
    }

    async fn wait_for(&self, stopped: &Future) -> Waited {
        while !stopped.is_ready() {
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

    fn kill_the_rest(&mut self) -> crate::base::Error {
        self.order.adopt_newcomers(self.waiter, &mut self.members);
        let error = self.waiter.timed_out(self.members.describe_busy());
        warning!("{error}");
        for actor in self.members.actors.values() {
            Supervised::of(actor).inspect(|reference| reference.end(Ok(())));
            Actor::kill(actor);
        }
        let references = self.order.references.iter().filter_map(Weak::upgrade_to::<Supervised>);
        references.for_each(|reference| reference.end(Ok(())));
        self.members.pools.values().for_each(|pool| _ = pool.stop(true));
        error
    }
}
