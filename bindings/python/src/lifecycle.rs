//! Ending actors, hearing of it, and asking about them.

use std::ffi::{c_char, c_void};

use pyo3::prelude::*;

use crate::blocking::block;
use crate::future::Future;
use crate::native::{self, Handle, get, make, run};
use crate::proxy::{Proxy, Target};
use crate::resident::Resident;
use crate::shim::{self, Object};
use crate::time::Time;
use crate::{call, error, held, sys};

type Actor = Handle<sys::actorrt_actor>;

/// The one actor that it stands for, which during a restart is the next.
fn resolve(target: &Target<'_>) -> PyResult<Actor> {
    let handle = target.handle();
    match make!(actorrt_ref_resolve(handle, 0)) {
        Err(failure) if failure.status == sys::ACTORRT_TIMEOUT => {
            block(target.0.py(), || make!(actorrt_ref_resolve(handle, Time::FOREVER.0)))
        }
        resolved => Ok(resolved?),
    }
}

pub fn resolve_listener(target: &Target<'_>) -> PyResult<Actor> {
    let actor = resolve(target)?;
    match Resident::of(target.0.py(), actor.get().cast()) {
        Some(_) => Ok(actor),
        None => Err(error::invalid("only a Python actor can run a Python handler").into()),
    }
}

#[pyfunction]
pub fn proxy_of(actor: Target<'_>) -> Bound<'_, Proxy> {
    actor.0
}

#[pyfunction]
pub fn current(py: Python<'_>) -> PyResult<Option<Bound<'_, Proxy>>> {
    // SAFETY: the running actor is alive.
    let actor = unsafe { Handle::share(sys::actorrt_actor_current()) };
    (!actor.get().is_null()).then(|| Proxy::of(py, actor.cast())).transpose()
}

#[pyfunction]
pub fn name_of(actor: Target<'_>) -> PyResult<String> {
    let actor = resolve(&actor)?;
    // SAFETY: the name lives as long as the actor.
    Ok(get!(actorrt_actor_name(actor.get())).map(|name| unsafe { native::text(name) })?)
}

#[pyfunction]
pub fn event_count(actor: Target<'_>) -> PyResult<usize> {
    let count = |actor: &Handle| get!(actorrt_actor_event_count(actor.get().cast()));
    Ok(actor.actors()?.iter().map(count).sum::<native::Result<usize>>()?)
}

#[pyfunction]
pub fn wait_till_caught_up(py: Python<'_>, actor: Target<'_>) -> PyResult<()> {
    let actors = actor.actors()?;
    block(py, || {
        actors.iter().try_for_each(|it| run!(actorrt_actor_wait_till_caught_up(it.get().cast())))
    })
}

#[pyfunction]
pub fn stop(actor: Target<'_>) -> PyResult<Future> {
    Ok(Future::new(make!(actorrt_ref_stop(actor.handle()))?))
}

#[pyfunction]
pub fn kill(actor: Target<'_>) -> PyResult<Future> {
    Ok(Future::new(make!(actorrt_ref_kill(actor.handle()))?))
}

#[pyfunction]
pub fn watch(actor: Target<'_>) -> PyResult<Future> {
    Ok(Future::new(make!(actorrt_ref_watch(actor.handle()))?))
}

#[pyfunction]
pub fn defer_exit(py: Python<'_>, until: &Future) -> PyResult<()> {
    let until = until.native(py)?;
    Ok(run!(actorrt_call_defer_exit(until.get()))?)
}

#[pyfunction]
pub fn link(actor: Target<'_>, other: Target<'_>) -> PyResult<()> {
    let (actor, other) = (resolve(&actor)?, resolve(&other)?);
    Ok(run!(actorrt_actor_link(actor.get(), other.get()))?)
}

#[pyfunction]
pub fn unlink(actor: Target<'_>, other: Target<'_>) -> PyResult<()> {
    let (actor, other) = (resolve(&actor)?, resolve(&other)?);
    Ok(run!(actorrt_actor_unlink(actor.get(), other.get()))?)
}

unsafe extern "C" fn hear_exit(
    handler: *mut c_void,
    resident: *mut c_void,
    exited: *mut sys::actorrt_actor,
    name: *const c_char,
    reason: *mut sys::actorrt_error,
) {
    // SAFETY: the data is the handler, the listener is a Python actor, and the rest is borrowed.
    unsafe {
        call::run_callback(resident, |py| {
            let exited = (!exited.is_null()).then(|| Proxy::of(py, Handle::share(exited.cast())));
            let notice =
                (exited.transpose()?, native::text(name), error::to_exception(py, reason)?);
            shim::call(&held::from_data(py, handler), notice)
        });
    }
}

/// The Python side of the one actor that `actor` stands for.
#[pyfunction]
pub fn resident_of<'py>(actor: Target<'py>) -> PyResult<Option<Bound<'py, Resident>>> {
    Ok(Resident::of(actor.0.py(), resolve_listener(&actor)?.get().cast()))
}

#[pyfunction]
pub fn monitor(actor: Target<'_>, target: Target<'_>, handler: &Object<'_>) -> PyResult<()> {
    let (actor, target) = (resolve_listener(&actor)?, resolve(&target)?);
    let (data, drop) = (held::into_data(handler), held::drop_data);
    Ok(run!(actorrt_actor_monitor(actor.get(), target.get(), Some(hear_exit), data, Some(drop)))?)
}

#[pyfunction]
pub fn demonitor(actor: Target<'_>, target: Target<'_>) -> PyResult<()> {
    let (actor, target) = (resolve(&actor)?, resolve(&target)?);
    Ok(run!(actorrt_actor_demonitor(actor.get(), target.get()))?)
}

#[pyfunction]
pub fn trap_exits(actor: Target<'_>, handler: &Object<'_>) -> PyResult<()> {
    let actor = resolve_listener(&actor)?;
    let hear: sys::actorrt_exit_handler = (!handler.is_none()).then_some(hear_exit);
    let (data, drop) = (held::into_data(handler), held::drop_data);
    Ok(run!(actorrt_actor_trap_exits(actor.get(), hear, data, Some(drop)))?)
}
