//! Schedulers, hosted executors, pools, task queues and simulations.

use std::ffi::{CStr, c_int, c_void};
use std::sync::Arc;

use super::handle::*;
use super::raw::*;
use crate::sys;

/// What an executor's threads call.
///
/// # Safety
/// Only the library calls these, in their order, and outside any code of the host's.
pub trait ThreadHooks: Send + Sync + 'static {
    /// A simulation's threads get `None`.
    unsafe fn start(this: Option<&Self>);
    unsafe fn stop(this: Option<&Self>);
    unsafe fn begin_batch();
    unsafe fn end_batch();
}

/// The four hooks in that order. Their context is an `Arc<H>` or NULL.
fn hooks<H: ThreadHooks>() -> [sys::actorrt_callback; 4] {
    unsafe extern "C" fn call<H: ThreadHooks, const IS_START: bool>(context: *mut c_void) {
        // SAFETY: see above.
        let this = (!context.is_null()).then(|| unsafe { borrow::<Arc<H>>(context) });
        let hook = if IS_START { H::start } else { H::stop };
        // SAFETY: the library calls this.
        unsafe { hook(this.as_deref().map(Arc::as_ref)) }
    }
    // SAFETY: only the library gets them.
    unsafe {
        [
            Some(call::<H, true>),
            Some(call::<H, false>),
            plain(|| H::begin_batch()),
            plain(|| H::end_batch()),
        ]
    }
}

impl Executor {
    pub fn scheduler<H: ThreadHooks>(
        name: &CStr,
        threads: usize,
        dedicated: bool,
        batch_holds_lock: bool,
        context: H,
    ) -> Result<Self> {
        let mut it: sys::actorrt_scheduler_options = defaults!(actorrt_scheduler_options_init);
        (it.name, it.threads, it.dedicated) = (name.as_ptr(), threads, dedicated);
        [it.thread_start, it.thread_stop, it.batch_begin, it.batch_end] = hooks::<H>();
        it.batch_holds_lock = batch_holds_lock;
        let context = into_raw(Arc::new(context));
        // SAFETY: the hooks and the drop function match the context.
        unsafe { get!(actorrt_scheduler_create(&it, context, Some(drop_data::<Arc<H>>))) }
    }

    /// That of the calling thread's simulation.
    pub fn simulated() -> Option<Self> {
        // SAFETY: it is NULL, or the simulation keeps it alive.
        unsafe {
            let current = sys::actorrt_simulation_current();
            (!current.is_null()).then(|| Handle::lent(&current).clone())
        }
    }

    /// Runs `job` soon, outside any actor.
    pub fn post(&self, job: impl FnOnce(Turn<'_>) + Send + 'static) -> Result {
        let (now, job) = (Future::join(&[])?, Arc::new(Once::new(job)));
        let run = Callback::continuation(job, |it, turn, _| it.take().map_or((), |job| job(turn)));
        now.then_on(self, None, run)
    }

    calls! {
        pub fn hosted(fallback: &Self) -> (Self, c_int) = actorrt_hosted_create(.0, .1);
        pub fn run(&self) = actorrt_hosted_run;
        pub fn has_work(&self) -> bool = actorrt_hosted_has_work;
        pub fn wait(&self, timeout: Time) = actorrt_hosted_wait;
        pub fn close(&self) = actorrt_hosted_close;
    }

    pub fn defer_wakes<T>(&self, action: impl FnOnce() -> T) -> Result<T> {
        // SAFETY: it calls the action here and now.
        unsafe { run_through(|f, data| sys::actorrt_hosted_defer_wakes(self.0, f, data), action) }
            .map(|it| it.expect("it ran"))
    }
}

/// The threads, the queue sizes, the keep-alive, the scale-out time and the growth.
pub type PoolSettings = (usize, usize, usize, usize, Time, Time, u32);

fn pool_settings(given: PoolSettings) -> Result<sys::actorrt_pool_settings> {
    let mut it: sys::actorrt_pool_settings = defaults!(actorrt_pool_settings_init);
    (it.min_threads, it.max_threads, it.queue_size, it.delay_queue_size, ..) = given;
    (.., Time(it.keep_alive_ns), Time(it.scale_out_ns), it.growth) = given;
    Ok(it)
}

pub struct TaskOptions(sys::actorrt_task_options);

impl TaskOptions {
    pub fn new(Time(delay_ns): Time, priority: i64, Time(timeout_ns): Time) -> Result<Self> {
        let defaults = defaults!(actorrt_task_options_init);
        Ok(Self(sys::actorrt_task_options { delay_ns, priority, timeout_ns, ..defaults }))
    }
}

input!(&TaskOptions => *const sys::actorrt_task_options, |it| &it.0);

impl Pool {
    pub fn new<H: ThreadHooks>(
        settings: PoolSettings,
        name: &CStr,
        order: u32,
        queue: Option<&Queue>,
        context: H,
    ) -> Result<Self> {
        let mut it: sys::actorrt_pool_options = defaults!(actorrt_pool_options_init);
        (it.name, it.order, it.queue) = (name.as_ptr(), order, queue.raw());
        [it.thread_start, it.thread_stop, it.batch_begin, it.batch_end] = hooks::<H>();
        let (settings, context) = (pool_settings(settings)?, into_raw(Arc::new(context)));
        // SAFETY: the hooks and the drop function match the context.
        unsafe { get!(actorrt_pool_create(&settings, &it, context, Some(drop_data::<Arc<H>>))) }
    }

    pub fn default_max_threads() -> Result<usize> {
        let defaults: sys::actorrt_pool_settings = defaults!(actorrt_pool_settings_init);
        Ok(defaults.max_threads)
    }

    pub fn configure(&self, settings: PoolSettings) -> Result {
        let settings = pool_settings(settings)?;
        // SAFETY: the settings are initialized.
        check(unsafe { sys::actorrt_pool_set_settings(self.0, &settings) })
    }

    calls! {
        pub fn start(&self) = actorrt_pool_start;
        pub fn sizes(&self) -> (usize, usize, usize) = actorrt_pool_sizes(.0, .1, .2);
        pub fn submit(&self, options: &TaskOptions, job: Callback<Run>) -> Future
            = actorrt_pool_submit;
        pub fn submit_async(&self, options: &TaskOptions, job: Callback<Run>) -> Future
            = actorrt_pool_submit_async;
        pub fn wait(&self, timeout: Time) = actorrt_pool_wait;
        pub fn stop(&self, force: bool) -> Future = actorrt_pool_stop;
    }
}

impl Task {
    calls! {
        pub fn new(options: &TaskOptions, job: Callback<Run>) -> Self = actorrt_task_create;
        /// Its priority, and the time until it is due.
        pub fn describe(&self) -> (i64, Time) = actorrt_task_describe(.0, .1);
        pub fn run(&self) = actorrt_task_run;
    }
}

/// A queue of the user's. A timeout gives false, or NULL.
pub trait CustomQueue: Data {
    fn push(&self, task: &Task, timeout: Time) -> std::result::Result<bool, Error>;
    fn pop(&self, timeout: Time) -> std::result::Result<Task, Error>;
    fn clear(&self);
}

impl Queue {
    pub fn custom<Q: CustomQueue>(queue: Q) -> Result<Self> {
        unsafe extern "C" fn push<Q: CustomQueue>(
            queue: *mut c_void,
            task: *mut sys::actorrt_task,
            timeout: i64,
            error: *mut *mut sys::actorrt_error,
        ) -> bool {
            // SAFETY: it is the queue below, the task is lent, and `error` is an output.
            unsafe {
                let pushed = borrow::<Q>(queue).push(Handle::lent(&task), Time(timeout));
                pushed.map_err(|it| error.write(into_raw(it).cast())).unwrap_or(false)
            }
        }
        unsafe extern "C" fn pop<Q: CustomQueue>(
            queue: *mut c_void,
            timeout: i64,
            error: *mut *mut sys::actorrt_error,
        ) -> *mut sys::actorrt_task {
            // SAFETY: as above.
            let task = unsafe {
                borrow::<Q>(queue).pop(Time(timeout)).map_err(|it| error.write(into_raw(it).cast()))
            };
            into_raw(task.unwrap_or_default()).cast()
        }
        unsafe extern "C" fn clear<Q: CustomQueue>(queue: *mut c_void) {
            // SAFETY: as above.
            unsafe { borrow::<Q>(queue) }.clear();
        }
        let (push, pop, clear, drop) = (push::<Q>, pop::<Q>, clear::<Q>, drop_data::<Q>);
        let data = into_raw(queue);
        // SAFETY: the functions match the data.
        unsafe {
            get!(actorrt_queue_create_custom(Some(push), Some(pop), Some(clear), data, Some(drop)))
        }
    }

    calls! {
        pub fn new(order: u32, size: usize, delay_size: usize) -> Self = actorrt_queue_create;
        pub fn push(&self, task: &Task, timeout: Time) = actorrt_queue_push;
        pub fn pop(&self, timeout: Time) -> Task = actorrt_queue_pop;
        pub fn clear(&self) = actorrt_queue_clear;
        pub fn sizes(&self) -> (usize, usize) = actorrt_queue_sizes(.0, .1);
    }
}

pub struct SimulationOptions(sys::actorrt_simulation_options);

impl SimulationOptions {
    pub fn new<H: ThreadHooks>(seed: u64, max_steps: u64) -> Result<Self> {
        let mut it: sys::actorrt_simulation_options = defaults!(actorrt_simulation_options_init);
        (it.seed, it.max_steps, [it.thread_start, it.thread_stop, ..]) =
            (seed, max_steps, hooks::<H>());
        Ok(Self(it))
    }

    pub fn create(&self) -> Result<Simulation> {
        // SAFETY: the options are initialized.
        unsafe { get!(actorrt_simulation_create(&self.0)) }
    }

    /// The seed and the error of the first failure.
    pub fn explore<F: Fn(&Simulation) -> Error>(
        &self,
        count: u64,
        body: F,
    ) -> Result<(u64, Error)> {
        unsafe extern "C" fn call<F: Fn(&Simulation) -> Error>(
            body: *mut c_void,
            simulation: *mut sys::actorrt_simulation,
        ) -> *mut sys::actorrt_error {
            // SAFETY: it is the body below, and the simulation is lent.
            into_raw(unsafe { (*body.cast::<F>())(Handle::lent(&simulation)) }).cast()
        }
        let (data, mut seed) = ((&raw const body).cast_mut().cast(), 0);
        // SAFETY: the body is called on this thread, before this returns.
        unsafe {
            get!(actorrt_simulation_explore(&self.0, count, Some(call::<F>), data, &mut seed))
        }
        .map(|failure| (seed, failure))
    }
}

impl Simulation {
    calls! {
        pub fn executor(&self) -> Executor = actorrt_simulation_executor;
        pub fn run(&self) = actorrt_simulation_run;
        pub fn advance(&self, time: Time) = actorrt_simulation_advance;
        /// Its seed and its clock.
        pub fn describe(&self) -> (u64, Time) = actorrt_simulation_describe(.0, .1);
        pub fn close(&self) = actorrt_simulation_close;
    }
}
