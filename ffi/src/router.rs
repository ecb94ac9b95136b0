//! Routers.

use std::mem::MaybeUninit;

use actorrt_core::base::Result;
use actorrt_core::supervision::router::{Router, Routing};

use crate::boundary::{Opaque, Out, array, choice, give, guard};
use crate::reference::{actorrt_ref, reference};
use crate::status::actorrt_status;

/// An `actorrt_ref` that passes each call or value to one of its workers. It passes over those that
/// have stopped, and over those that are full or restarting while another is not.
pub struct actorrt_router;

impl Opaque for actorrt_router {
    type Core = Router;
}

/// Which worker a router tries first.
#[repr(C)]
pub enum actorrt_routing {
    /// Each in turn.
    ACTORRT_ROUTE_ROUND_ROBIN = 0,
    /// The one with the fewest events.
    ACTORRT_ROUTE_LEAST_BUSY = 1,
}

/// Makes a router, which retains its one or more workers: actors or supervised references.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_router_create(
    workers: *const *mut actorrt_ref,
    count: usize,
    routing: MaybeUninit<actorrt_routing>,
    router: *mut *mut actorrt_router,
) -> actorrt_status {
    guard(|| {
        let workers = array(workers, count, "workers")?.iter().map(|&it| reference(it, "workers"));
        let workers = workers.collect::<Result<Vec<_>>>()?;
        let routing = choice(routing, &[Routing::RoundRobin, Routing::LeastBusy], "routing")?;
        Out::new(router, "router")?.set(give(Router::new(&workers, routing)?))
    })
}
