//! Actors, references to them, routers and supervisors.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use super::handle::*;
use super::raw::*;
use crate::sys;

/// What a Python actor owns.
///
/// # Safety
/// Only one type implements this, since all are created with `ACTORRT_CONTEXT_PYTHON`.
pub unsafe trait Context: Data {}

/// What the library calls on such an actor.
pub trait ActorHooks: Context {
    fn after_event(&self, turn: Turn<'_>);
    fn on_stop(&self, turn: Turn<'_>);
    fn on_failure(&self, error: &Error);
    fn call_by_name(&self, turn: Turn<'_>, name: &CStr, arguments: &Value);
}

pub type ActorOf<C> = Typed<sys::actorrt_actor, C>;

#[derive(Clone, Copy)]
pub struct ActorOptions {
    pub capacity: usize,
    pub overflow: u32,
    /// For the metrics, if they have no label left for the name.
    pub class_id: u32,
    pub reentrant: bool,
    pub stops_on_error: bool,
    pub stop_timeout: Time,
    pub has_after_event: bool,
    pub has_on_stop: bool,
}

impl<C: ActorHooks> ActorOf<C> {
    pub fn new(name: &CStr, executor: &Executor, given: ActorOptions, context: C) -> Result<Self> {
        unsafe extern "C" fn after_event<C: ActorHooks>(context: *mut c_void) {
            // SAFETY: it is the context below.
            unsafe { borrow::<C>(context) }.after_event(Turn(PhantomData));
        }
        unsafe extern "C" fn on_stop<C: ActorHooks>(context: *mut c_void) {
            // SAFETY: as above.
            unsafe { borrow::<C>(context) }.on_stop(Turn(PhantomData));
        }
        unsafe extern "C" fn on_failure<C: ActorHooks>(
            context: *mut c_void,
            error: *mut sys::actorrt_error,
        ) {
            // SAFETY: as above, and the error is lent.
            unsafe { borrow::<C>(context).on_failure(Handle::lent(&error)) }
        }
        let options = sys::actorrt_actor_options {
            name: name.as_ptr(),
            executor: executor.0,
            capacity: given.capacity,
            overflow: given.overflow,
            class_id: given.class_id,
            context_type: sys::ACTORRT_CONTEXT_PYTHON,
            after_event: given.has_after_event.then_some(after_event::<C>),
            on_stop: Some(on_stop::<C>),
            on_failure: Some(on_failure::<C>),
            on_error: match given.stops_on_error {
                true => sys::ACTORRT_ON_ERROR_STOP,
                false => sys::ACTORRT_ON_ERROR_RESUME,
            },
            reentrant: given.reentrant,
            stop_timeout_ns: given.stop_timeout.0,
            stop_on_release: given.has_on_stop,
            ..defaults!(actorrt_actor_options_init)
        };
        // SAFETY: the hooks and the drop function match the context.
        unsafe { get!(actorrt_actor_create(&options, into_raw(context), Some(drop_data::<C>))) }
            .map(|actor| Self(actor, PhantomData))
    }

    /// Has calls of that name, or with none those of any name, go to `call_by_name`.
    pub fn expose(&self, name: Option<&CStr>) -> Result {
        unsafe extern "C" fn call<C: ActorHooks>(
            _: *mut c_void,
            context: *mut c_void,
            name: *const c_char,
            arguments: *mut sys::actorrt_value,
        ) {
            // SAFETY: it is this actor's context, and the rest is lent.
            unsafe {
                let (name, arguments) = (CStr::from_ptr(name), Handle::lent(&arguments));
                borrow::<C>(context).call_by_name(Turn(PhantomData), name, arguments);
            }
        }
        let (name, no_data) = (name.map_or(ptr::null(), CStr::as_ptr), ptr::null_mut());
        // SAFETY: the method needs no data.
        check(unsafe { sys::actorrt_actor_expose(self.0.0, name, Some(call::<C>), no_data, None) })
    }
}

pub type ExitHandler = sys::actorrt_exit_handler;
pub type Factory = sys::actorrt_factory;
pub type WorkerFactory = sys::actorrt_worker_factory;

callback! {
    /// It gets the actor unless that was destroyed, its name, and the reason.
    ExitHandler, exit_handler: Fn(Turn<'_>, &Actor, &CStr, &Error) = |f, data, _own: *mut c_void,
        actor: *mut sys::actorrt_actor, name: *const c_char, why: *mut sys::actorrt_error| {
        f(data, Turn(PhantomData), Handle::lent(&actor), CStr::from_ptr(name), Handle::lent(&why));
    }
}

callback! {
    Factory, factory: Fn() -> std::result::Result<Actor, Error> =
    |f, data, error: *mut *mut sys::actorrt_error| -> *mut sys::actorrt_actor {
        into_raw(f(data).map_err(|it| error.write(into_raw(it).cast())).unwrap_or_default()).cast()
    }
}

callback! {
    WorkerFactory, worker_factory: Fn() -> std::result::Result<Reference, Error> =
    |f, data, error: *mut *mut sys::actorrt_error| -> *mut c_void {
        into_raw(f(data).map_err(|it| error.write(into_raw(it).cast())).unwrap_or_default())
    }
}

impl Error {
    calls! {
        pub fn mark_abort(&self) = actorrt_error_mark_abort;
        pub fn is_abort(&self) -> bool = actorrt_error_is_abort;
    }
}

impl Actor {
    calls! {
        pub fn start(&self) = actorrt_actor_start;
        pub fn end_construction(&self, failure: &Error) = actorrt_actor_end_construction;
        pub fn name(&self) -> Text<'_> = actorrt_actor_name;
        pub fn event_count(&self) -> usize = actorrt_actor_event_count;
        pub fn wait_till_caught_up(&self) = actorrt_actor_wait_till_caught_up;
        pub fn own_reason(&self) -> Borrowed<'_, Value> = actorrt_actor_own_reason;
        pub fn take_cancel(&self, id: u64) -> bool = actorrt_coroutine_take_cancel;
        pub fn allow_cancel(&self, id: u64) = actorrt_coroutine_allow_cancel;
        pub fn end_exclusive(&self, id: u64) = actorrt_coroutine_end_exclusive;
        pub fn end_coroutine(&self, id: u64) = actorrt_coroutine_end;
        pub fn link(&self, other: &Self) = actorrt_actor_link;
        pub fn unlink(&self, other: &Self) = actorrt_actor_unlink;
        pub fn trap_exits(&self, handler: Callback<ExitHandler>) = actorrt_actor_trap_exits;
        pub fn monitor(&self, target: &Self, on: Callback<ExitHandler>) = actorrt_actor_monitor;
        pub fn demonitor(&self, target: &Self) = actorrt_actor_demonitor;
        pub fn is_monitoring(&self, target: &Self) -> bool = actorrt_actor_is_monitoring;
        pub fn every(&self, period: Time, f: Callback<Run>) -> Timer = actorrt_actor_enqueue_every;
        fn ask_callback(&self, callback: Callback<Run>) -> Future = actorrt_actor_call_back;
    }

    /// `None` unless this thread is running an actor.
    #[inline]
    pub fn with_current<T>(action: impl FnOnce(&Self) -> T) -> Option<T> {
        // SAFETY: it has no preconditions.
        let actor = unsafe { sys::actorrt_actor_current() };
        // SAFETY: an actor outlives its call.
        (!actor.is_null()).then(|| action(unsafe { Handle::lent(&actor) }))
    }

    /// `None` for anything but a Python actor.
    pub fn context<C: Context>(&self) -> Option<Borrowed<'_, C>> {
        let mut context = ptr::null_mut();
        // SAFETY: only a `C` has that context type, and the actor keeps it.
        unsafe {
            let status =
                sys::actorrt_actor_context(self.0, sys::ACTORRT_CONTEXT_PYTHON, &mut context);
            (status == sys::ACTORRT_OK).then(|| borrow(context))
        }
    }

    pub fn run_here<T>(&self, action: impl FnOnce() -> T) -> Result<T> {
        // SAFETY: it calls the action here and now.
        unsafe { run_through(|f, data| sys::actorrt_actor_run_here(self.0, f, data), action) }
            .map(|it| it.expect("it ran"))
    }

    /// `None` if the step may not run yet.
    pub fn step_coroutine<T>(&self, id: u64, step: impl FnOnce() -> T) -> Result<Option<T>> {
        // SAFETY: it calls the step here and now, or not at all.
        unsafe {
            run_through(
                |f, data| sys::actorrt_coroutine_step(self.0, id, f, data, &mut false),
                step,
            )
        }
    }

    /// The actor runs `action` even while it is blocked on the caller, so that gets no `Turn`.
    pub fn call_back(&self, action: impl FnOnce() + Send + 'static) -> Result<Future> {
        let action = Arc::new(Once::new(action));
        self.ask_callback(Callback::run(action, |it, _| it.take().map_or((), |action| action())))
    }
}

impl Reference {
    calls! {
        pub fn tell(&self, delivery: u32, name: &CStr, arguments: &Value) = actorrt_ref_tell;
        pub fn tell_async(&self, name: &CStr, arguments: &Value) -> Future = actorrt_ref_tell_async;
        pub fn tell_after(&self, delay: Time, name: &CStr, arguments: &Value) -> Timer
            = actorrt_ref_tell_after;
        pub fn tell_every(&self, period: Time, name: &CStr, arguments: &Value) -> Timer
            = actorrt_ref_tell_every;
        pub fn ask(&self, name: &CStr, arguments: &Value) -> Future = actorrt_ref_ask;
        pub fn ask_urgent(&self, name: &CStr, items: &[Value]) -> Future = actorrt_ref_ask_urgent;
        pub fn send(&self, delivery: u32, value: &Value) = actorrt_ref_send;
        pub fn stop(&self) -> Future = actorrt_ref_stop;
        pub fn kill(&self) -> Future = actorrt_ref_kill;
        pub fn watch(&self) -> Future = actorrt_ref_watch;
        pub fn resolve(&self, timeout: Time) -> Actor = actorrt_ref_resolve;
        pub fn is_alive(&self) -> bool = actorrt_ref_is_alive;
        pub fn is_keyed(&self) -> bool = actorrt_ref_is_keyed;
        pub fn total_event_count(&self) -> usize = actorrt_ref_event_count;
        pub fn name_value(&self) -> Value = actorrt_ref_name;
        fn actor_list(&self) -> Value = actorrt_ref_actors;
        pub fn link_list(&self) -> Value = actorrt_ref_links;
        pub fn list_all() -> Value = actorrt_actor_list;
        pub fn register(name: &CStr, target: &Self) = actorrt_registry_add;
        pub fn lookup(name: &CStr) -> Self = actorrt_registry_lookup;
        pub fn unregister(name: &CStr) = actorrt_registry_remove;
        pub fn registered_names() -> Value = actorrt_registry_names;
    }

    pub fn as_actor(&self) -> &Actor {
        self.cast()
    }

    pub fn actors(&self) -> Result<Vec<Actor>> {
        let list = self.actor_list()?;
        list.as_list()?.iter().map(|it| Ok(it.as_reference()?.as_actor().clone())).collect()
    }
}

impl Router {
    calls! {
        pub fn new(workers: &[Reference], routing: u32, factory: Callback<WorkerFactory>) -> Self
            = actorrt_router_create_with_factory;
    }

    /// The inner error is the factory's, or the router's reason for refusing.
    pub fn resize(&self, count: usize) -> Result<std::result::Result<Future, Error>> {
        let (mut done, mut failure) = (Future::default(), Error::default());
        // SAFETY: we hold it, and both outputs are NULL.
        let status =
            unsafe { sys::actorrt_router_resize(self.0, count, done.place(), failure.place()) };
        failure.non_null().map_or_else(|| check(status).map(|()| Ok(done)), |it| Ok(Err(it)))
    }
}

impl Supervisor {
    pub fn new(
        name: &CStr,
        executor: &Executor,
        strategy: u32,
        max_restarts: usize,
        [period, backoff, max_backoff, stop_timeout]: [Time; 4],
    ) -> Result<Self> {
        let options = sys::actorrt_supervisor_options {
            name: name.as_ptr(),
            executor: executor.0,
            strategy,
            max_restarts,
            period_ns: period.0,
            backoff_ns: backoff.0,
            max_backoff_ns: max_backoff.0,
            stop_timeout_ns: stop_timeout.0,
            ..defaults!(actorrt_supervisor_options_init)
        };
        // SAFETY: the options are initialized.
        unsafe { get!(actorrt_supervisor_create(&options)) }
    }

    calls! {
        pub fn supervise(&self, restart: u32, factory: Callback<Factory>)
            -> Handle<sys::actorrt_supervised> = actorrt_supervisor_supervise;
        pub fn nest(&self, inner: &Self) = actorrt_supervisor_nest;
    }
}
