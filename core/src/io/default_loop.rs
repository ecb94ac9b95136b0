//! The loops that exist: one for each thread that asks, and a background one for actors.

use std::sync::Arc;

use super::reactor::Reactor;
use super::{Loop, LoopBody, Until};
use crate::actor::Actor;
use crate::base::context::{self, ThreadLoop, context};
use crate::base::log::{self, Level};
use crate::base::runtime::{Part, part};
use crate::base::sync::TryOnce;
use crate::base::{Header, RUNTIME, Ref, Result, error, handle, threads};
use crate::exec::gate;
use crate::hosted::{self, Hosted};
use crate::scheduler;

impl Part for part::IoLoop {
    type State = TryOnce<Arc<Reactor>>;
}

fn existing() -> Option<Ref<Loop>> {
    context().event_loop.borrow().as_ref()?.handle.clone().into_typed()
}

pub fn of_this_thread() -> Result<Ref<Loop>> {
    if let Some(current) = existing() {
        return Ok(current);
    } else if scheduler::is_shared_thread() {
        return Err(error!(
            InvalidArgument,
            "a scheduler's worker has no event loop: ask for the actor's instead"
        ));
    } else if !context().clean_up_at_exit() {
        return Err(error!(Exhausted, "cannot make an event loop: no thread-local key is left"));
    }
    let reactor = Reactor::new(context::thread_number())?;
    let created = Loop::create_private(LoopBody { reactor, actor: None });

    hosted::note_thread();
    let close = |it: &Header| _ = it.downcast::<Loop>().inspect(|it| it.reactor.close());
    context().event_loop.replace(Some(ThreadLoop { handle: created.clone().upcast(), close }));
    Ok(created)
}

pub fn close_current() {
    drop(context().event_loop.take());
}

/// The loop that `actor` lives on, or else the runtime's own.
pub fn of_actor(actor: &Actor) -> Result<Arc<Reactor>> {
    let host = actor.private_executor().and_then(Hosted::find);
    let own = host.and_then(|host| host.event_loop.as_ref()?.upgrade()?.downcast().ok());
    if let Some(own) = own {
        return Ok(own);
    }
    gate::admit_work()?;
    RUNTIME.io_loop.get_or_try_init(start_background).cloned()
}

fn start_background() -> Result<Arc<Reactor>> {
    let reactor = Reactor::new(0)?;
    let served = reactor.clone();
    threads::spawn("actorrt-io".into(), move || {
        handle::destroy_elsewhere(scheduler::destroy_on_a_worker);
        if let Err(error) = served.run(Until::Stopped) {
            log::write(Level::Error, format_args!("the actors' event loop has failed: {error}"));
        }
        served.close();
    })?;
    Ok(reactor)
}

/// Whether this thread's loop has an executor.
pub fn has_own_actors() -> bool {
    existing().is_some_and(|current| current.reactor.hosted().is_some())
}

/// For a shutdown or an exit, which would otherwise wait for actors that only this thread can run.
/// False if none has run.
pub fn run_own_actors() -> bool {
    let Some(current) = existing() else { return false };
    current.reactor.hosted().is_some_and(|actors| actors.has_jobs() && actors.run().is_ok())
}

/// Likewise, lets this thread's closing streams send.
pub fn flush_own_streams() {
    existing().inspect(|current| current.reactor.poll_now());
}

pub fn stop_background() {
    RUNTIME.io_loop.get().inspect(|reactor| reactor.stop());
}
