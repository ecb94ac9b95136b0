//! Where loops live: one for each thread that asks, and one of the runtime's own for actors.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use super::reactor::Reactor;
use super::{Loop, Until, View};
use crate::actor::Actor;
use crate::base::error::Result;
use crate::base::handle::{self, Handle, Ref};
use crate::base::log::{self, Level};
use crate::base::runtime::{self, PerProcess};
use crate::base::sync::TryOnce;
use crate::base::{threads, tsan};
use crate::exec::gate;
use crate::hosted::{self, Hosted};
use crate::sys::{ForkHook, ThreadExit};
use crate::{error, scheduler};

thread_local! {
    /// Holds a reference.
    static CURRENT: Cell<Option<NonNull<Loop>>> = const { Cell::new(None) };
}

static CLOSE_AT_EXIT: ThreadExit = ThreadExit::new({
    extern "C" fn close(_: *mut c_void) {
        tsan::in_library(close_this_threads);
    }
    close
});

static FORGET_LOOP: ForkHook = ForkHook::new(|| {
    CURRENT.set(None);
});

static BACKGROUND: PerProcess<TryOnce<Arc<Reactor>>> = PerProcess::new(TryOnce::default);

fn existing() -> Option<Ref<Loop>> {
    // SAFETY: the thread's reference keeps it alive.
    CURRENT.get().map(|current| unsafe { current.as_ref() }.to_ref())
}

pub fn of_this_thread() -> Result<Ref<Loop>> {
    if let Some(current) = existing() {
        return Ok(current);
    } else if scheduler::is_shared_thread() {
        return Err(error!(
            InvalidArgument,
            "a scheduler's worker has no event loop: ask for the actor's instead"
        ));
    } else if !CLOSE_AT_EXIT.arm() {
        return Err(error!(Exhausted, "cannot make an event loop: no thread-local key is left"));
    }
    let reactor = Reactor::new(runtime::thread_number())?;
    let created = Loop::create_private(View { reactor, actor: None });
    FORGET_LOOP.install();
    runtime::watch_for_forks();
    hosted::note_thread();
    CURRENT.set(Some(created.clone().into_raw()));
    Ok(created)
}

pub fn close_this_threads() {
    // SAFETY: the thread gives up its reference.
    CURRENT.take().inspect(|&current| unsafe { Ref::from_raw(current) }.reactor.close());
}

/// The loop that `actor` lives on, or else the runtime's own.
pub fn of_actor(actor: &Actor) -> Result<Arc<Reactor>> {
    let host = actor.private_executor().and_then(Hosted::find);
    let own = host.and_then(|host| host.event_loop.as_ref()?.upgrade()?.downcast().ok());
    if let Some(own) = own {
        return Ok(own);
    }
    gate::admit_work()?;
    BACKGROUND.get_or_try_init(start_background).cloned()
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

/// For an ending, which would otherwise wait for actors that only this thread can run. False if none
/// has run.
pub fn run_own_actors() -> bool {
    let Some(current) = existing() else { return false };
    current.reactor.hosted().is_some_and(|actors| actors.has_jobs() && actors.run().is_ok())
}

/// The same for the streams that are sending their last.
pub fn flush_own_streams() {
    existing().inspect(|current| current.reactor.listen_briefly());
}

pub fn stop_background() {
    BACKGROUND.get().inspect(|reactor| reactor.stop());
}
