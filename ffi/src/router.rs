//! Routers.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use actorrt_core::base::error::ErrorHandle;
use actorrt_core::base::{Handle, Ref, Result, UserData, error};
use actorrt_core::supervision::router::{Router, Routing, WorkerFactory};

use crate::boundary::{
    Opaque, Out, any_handle, array, choice, give, guard, handle, required, take,
};
use crate::error::actorrt_error;
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::reference::{actorrt_ref, reference};
use crate::status::actorrt_status;

/// An `actorrt_ref` that passes each call or value to one of its workers. It passes over those that
/// have stopped. Unless it routes by key, it also passes over those that are full or restarting while
/// another is not.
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
    /// The one that a call's first argument, or a value, belongs to. Equal keys go to one worker, and
    /// their calls start in order, also across a resize. A call with no argument, or with an opaque
    /// object in its first, is ACTORRT_INVALID_ARGUMENT.
    ACTORRT_ROUTE_BY_KEY = 2,
}

/// Makes a worker. It returns a new reference to a started actor or a supervised reference, or else
/// NULL and a new reference in `*error`.
pub type actorrt_worker_factory = Option<
    unsafe extern "C" fn(data: *mut c_void, error: *mut *mut actorrt_error) -> *mut actorrt_ref,
>;

unsafe fn create(
    workers: &[*mut actorrt_ref],
    routing: MaybeUninit<actorrt_routing>,
    factory: Option<WorkerFactory>,
    router: *mut *mut actorrt_router,
) -> Result {
    let workers = workers.iter().map(|&it| reference(it, "workers")).collect::<Result<Vec<_>>>()?;
    let routings = [Routing::RoundRobin, Routing::LeastBusy, Routing::ByKey];
    let routing = choice(routing, &routings, "routing")?;
    Out::new(router, "router")?.set(give(Router::new(&workers, routing, factory)?))
}

/// Makes a router, which retains its one or more workers: actors or supervised references.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_router_create(
    workers: *const *mut actorrt_ref,
    count: usize,
    routing: MaybeUninit<actorrt_routing>,
    router: *mut *mut actorrt_router,
) -> actorrt_status {
    guard(|| create(array(workers, count, "workers")?, routing, None, router))
}

/// Like `actorrt_router_create`, with a factory for the workers that a resize adds. That is never called
/// twice at once, and its data is dropped when the router is stopped or destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_router_create_with_factory(
    workers: *const *mut actorrt_ref,
    count: usize,
    routing: MaybeUninit<actorrt_routing>,
    factory: actorrt_worker_factory,
    data: *mut c_void,
    drop: actorrt_callback,
    router: *mut *mut actorrt_router,
) -> actorrt_status {
    guard(|| {
        let (data, factory) = (UserData::new(data, drop), required(factory, "factory")?);
        let make = move || {
            let mut error = ptr::null_mut();
            let worker = data.lend(|data| factory(data, &raw mut error));
            let error = take(error, "the factory's error")?.map(|error| (**error).clone());
            if worker.is_null() {
                return Err(error.unwrap_or_else(|| error!(Failed, "the factory gave no worker")));
            }
            Ok(Ref::from_raw(any_handle(worker, "the factory's result")?.pointer()))
        };
        create(array(workers, count, "workers")?, routing, Some(Box::new(make)), router)
    })
}

/// Changes the number of workers to `count`, which must be above zero, and loses no call. New ones are
/// made on this thread, which needs a factory. The last ones, if there are too many, run what they have accepted
/// and stop. `*done`, which may be NULL, is ready when they have, and all keys have moved. It fails as
/// the first of those stops did.
///
/// A resize that fails changes nothing. It then sets `*failure`, which may be NULL, to the router's reason
/// or to the factory's own error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_router_resize(
    router: *mut actorrt_router,
    count: usize,
    done: *mut *mut actorrt_future,
    failure: *mut *mut actorrt_error,
) -> actorrt_status {
    guard(|| {
        let resized = handle(router, "router")?.to_ref().resize(count).inspect_err(|error| {
            Out::set_optional(failure, || give(ErrorHandle::create(error.clone())));
        })?;
        Out::set_optional(done, || give(resized));
        Ok(())
    })
}

/// How many workers it has, not counting those that a resize has removed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_router_size(
    router: *mut actorrt_router,
    count: *mut usize,
) -> actorrt_status {
    guard(|| Out::new(count, "count")?.set(handle(router, "router")?.size()))
}
