//! Making an actor, and the hooks that the runtime calls on it.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{ffi, intern};

use crate::blueprint::{Blueprint, Kind, Member};
use crate::call::Call;
use crate::executor::{self, Executor};
use crate::helpers::helpers;
use crate::native::{make, options, run};
use crate::proxy::Proxy;
use crate::resident::Resident;
use crate::shim::{self, Object};
use crate::{decimal, error, held, sys};

static ACTOR_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Whether this process has any Python actor that has not been destroyed.
#[pyfunction]
pub fn has_actors() -> bool {
    ACTOR_COUNT.load(Relaxed) > 0
}

/// For the child of a fork, which never destroys those of its parent.
pub fn forget_actors() {
    ACTOR_COUNT.store(0, Relaxed);
}

/// # Safety
/// This is a turn of the actor whose context is `resident`.
unsafe fn run_hook(
    resident: *mut c_void,
    hook: impl for<'py> FnOnce(Object<'py>) -> PyResult<Object<'py>>,
) {
    // SAFETY: promised by the caller.
    unsafe {
        executor::enter_turn(|py| shim::discard_result(py, hook(held::from_data(py, resident))));
    }
}

unsafe extern "C" fn after_event(resident: *mut c_void) {
    // SAFETY: the library calls it so.
    unsafe {
        run_hook(resident, |it| shim::call(helpers(it.py()).after_event.bind(it.py()), (it,)));
    }
}

unsafe extern "C" fn on_stop(resident: *mut c_void) {
    // SAFETY: the library calls it so.
    unsafe {
        run_hook(resident, |it| {
            it.cast::<Resident>()?.get().set_stopped();
            shim::call(helpers(it.py()).on_stop.bind(it.py()), (it,))
        });
    }
}

unsafe extern "C" fn on_failure(resident: *mut c_void, error: *mut sys::actorrt_error) {
    // Not `run_hook`: it is called from inside our own calls.
    crate::gate::enter(|py| {
        // SAFETY: the library passes the context.
        let resident = unsafe { held::from_data(py, resident) };
        let hook = |exception| shim::call(helpers(py).on_failure.bind(py), (resident, exception));
        shim::discard_result(py, error::to_exception(py, error).and_then(hook));
    });
}

unsafe extern "C" fn drop_resident(resident: *mut c_void) {
    ACTOR_COUNT.fetch_sub(1, Relaxed);
    let address = resident.expose_provenance();
    executor::run_or_post(move |py| {
        let resident = ptr::with_exposed_provenance_mut(address);
        // SAFETY: `create` gave the actor this reference.
        let resident =
            unsafe { Bound::from_owned_ptr(py, resident).cast_into_unchecked::<Resident>() };
        resident.get().vacate(py);
    });
}

/// An actor for `instance`, which runs nothing until it is started.
#[pyfunction]
pub fn create<'py>(
    blueprint: &Bound<'py, Blueprint>,
    instance: &Object<'py>,
    home: Option<Object<'py>>,
    executor: Option<&Executor>,
) -> PyResult<Bound<'py, Proxy>> {
    let (py, plan) = (instance.py(), blueprint.get());
    let options = sys::actorrt_actor_options {
        name: plan.name.as_ptr(),
        executor: Executor::or_default(executor)?,
        capacity: plan.options.capacity,
        context_type: sys::ACTORRT_CONTEXT_PYTHON,
        after_event: plan.options.has_after_event.then_some(after_event),
        on_stop: Some(on_stop),
        on_failure: Some(on_failure),
        on_error: match plan.options.stops_on_error {
            true => sys::ACTORRT_ON_ERROR_STOP,
            false => sys::ACTORRT_ON_ERROR_RESUME,
        },
        reentrant: plan.options.reentrant,
        stop_timeout_ns: plan.options.stop_timeout.0,
        stop_on_release: plan.options.has_on_stop,
        ..options!(actorrt_actor_options_init)?
    };
    let resident = Resident::new(blueprint.clone().unbind(), instance.clone(), home);
    decimal::inherit(py)?.into_iter().for_each(|context| resident.set_decimal(context));
    let (resident, slot) = (Bound::new(py, resident)?, intern!(py, "_actorrt"));
    // SAFETY: all three are alive. This way it also works on a frozen dataclass.
    if unsafe { ffi::PyObject_GenericSetAttr(instance.as_ptr(), slot.as_ptr(), resident.as_ptr()) }
        != 0
    {
        return Err(PyErr::fetch(py));
    }
    let context = held::into_data(&resident);
    ACTOR_COUNT.fetch_add(1, Relaxed);
    let actor = make!(actorrt_actor_create(&options, context, Some(drop_resident)))?.cast();
    _ = resident.get().actor.set(make!(actorrt_weak_create(actor.get()))?);
    Resident::new_proxy(&resident, actor)
}

#[pyfunction]
pub fn start(actor: &Proxy) -> PyResult<()> {
    Ok(run!(actorrt_actor_start(actor.handle().cast()))?)
}

/// Runs `__init__` on this thread as the actor's first call, and starts it.
#[pyfunction]
pub fn initialize<'py>(
    actor: &Proxy,
    instance: &Object<'py>,
    args: &Bound<'py, PyTuple>,
    kwargs: &Bound<'py, PyDict>,
) -> PyResult<()> {
    let py = instance.py();
    let initialized = (|| {
        let kwargs = Some(kwargs).filter(|kwargs| !kwargs.is_empty());
        let call = Call::new(init_member(py)?.clone(), args, kwargs)?;
        let context = call.context(py)?;
        let resident = Resident::of_instance(instance)?;
        let run = || call.invoke_as(&resident, &context, instance);
        let result = Resident::run_here(actor.handle(), run);
        call.discard(py);
        shim::discard(context);
        result?.map(shim::discard)
    })();
    let ended = match &initialized {
        Ok(()) => Ok(()),
        Err(failure) => {
            end_construction(py, actor, Some(error::exception(py, failure.clone_ref(py))))
        }
    };
    initialized.and(start(actor)).and(ended)
}

/// Its age counts from now. After a `failure` it ends, and its links and monitors hear of that.
#[pyfunction]
pub fn end_construction(
    py: Python<'_>,
    actor: &Proxy,
    failure: Option<Object<'_>>,
) -> PyResult<()> {
    if let (Some(_), Some(resident)) = (&failure, actor.resident(py)) {
        resident.get().set_stopped();
        resident.get().vacate(py);
    }
    let reason = failure.as_ref().map(error::from_exception).transpose()?.unwrap_or_default();
    Ok(run!(actorrt_actor_end_construction(actor.handle().cast(), reason.get()))?)
}

fn init_member(py: Python<'_>) -> PyResult<&Bound<'_, Member>> {
    static MEMBER: pyo3::sync::PyOnceLock<Py<Member>> = pyo3::sync::PyOnceLock::new();
    let make = || {
        let name = intern!(py, "__init__").clone();
        Py::new(py, Member::of(Kind::Method, name, py.None().into_bound(py))?)
    };
    Ok(MEMBER.get_or_try_init(py, make)?.bind(py))
}
