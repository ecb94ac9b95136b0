//! The actors that a program sees when it looks around.

use std::ptr;

use crate::actor::Actor;
use crate::base::{Handle, Ref, Runtime};
use crate::exec::{ActorHooks, current, progress};

/// The context type of an actor of our own that ends with no particular language. Those of all our
/// actors begin here.
pub(super) fn first_helper_type() -> u32 {
    progress::helper_type(0).expect("zero is one of the project's types")
}

/// The host's actors that are constructed and take calls, oldest first. A simulation sees only its
/// own, and nothing outside it sees those.
pub fn living_actors() -> Vec<Ref<Actor>> {
    let (helpers, entered) = (first_helper_type()..2 * first_helper_type(), current::executor());
    let mut actors = Actor::all();
    actors.retain(|actor| {
        let simulation = actor.private_executor().filter(|it| it.is_deterministic());
        simulation.map(ptr::from_ref) == entered.as_deref().map(ptr::from_ref)
            && Runtime::context_type(actor.header()).is_some_and(|it| !helpers.contains(&it))
            && !actor.is_under_construction()
            && !actor.is_closing()
    });
    // Each age is read once, since a restart may change it meanwhile.
    actors.sort_by_cached_key(|actor| actor.age());
    actors
}
