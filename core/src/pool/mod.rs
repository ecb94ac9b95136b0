//! The elastic thread pool: threads for tasks that may block, between a minimum and a maximum.
//!
//! One lock guards all of its [state](shared::State), and any thread may take it. Whoever changes
//! that ends with [`PoolShared::dispatch`], which sets the alarm, tells the waiters, and wakes or
//! starts one thread if a task could run. That thread dispatches in turn when it takes its task.
//!
//! The usual task, which has no delay and goes in the default order, comes and goes through the
//! [`lane`] without that lock. Taking the lock closes the lane and brings the state up to date.
//! Releasing it opens each end for as long as a dispatch would have nothing to do: the tail while a
//! thread is sure to come for the next task, and the head while the lane's first task is the pool's.
//!
//! | The pool is | From | It takes tasks | It runs them |
//! |---|---|---|---|
//! | new | its creation | yes | no |
//! | started | `start`, or the runtime's drain | yes | yes |
//! | stopping | `stop`, or the handle's destruction | no | yes, unless the stop is forced |
//! | ended | the exit of its last thread, with no task left | no | |
//!
//! A thread is *searching*, *running* a task, *idle* or *exiting*. Only it changes that, except
//! that whoever wakes an idle one counts it as searching. A task that a running one waits for is
//! *needed*: it goes first, and may start past the maximum ([`blocking`], [`stall`]).
//!
//! Lock order: the pool's comes before those of semaphores, futures, task handles and the monitor,
//! and no thread holds two pools'. Tasks, hooks, destructors and a custom queue run outside it.

mod backlog;
mod blocking;
pub mod blocking_queue;
mod custom_queue;
mod lane;
#[cfg(all(test, loom))]
mod loom_tests;
mod registration;
mod rescue;
mod settings;
mod shared;
mod stall;
mod stopping;
mod submit;
mod task_handle;
mod task_queue;
mod wait_nodes;
mod work;
mod worker;

use crate::base::{Draft, Handle, Object, RUNTIME, Ref, Result, Shape, impl_body, runtime};
use crate::exec::{current, gate, scope};
use registration::Registration;
pub use settings::{Growth, Options, Settings, default_max_threads};
pub(crate) use shared::PoolShared;
pub use submit::Submission;
pub use task_handle::TaskHandle;
pub use task_queue::Order;

/// A pool as its users own it. Destroying this begins a stop, and its threads go on without it.
pub type Pool = Object<PoolBody>;

/// What a [`Pool`] holds.
pub struct PoolBody(Ref<PoolShared>);

impl_body!(PoolBody, Pool);

impl Drop for PoolBody {
    fn drop(&mut self) {
        self.0.begin_stop(None);
    }
}

/// How much of each a pool has at one moment.
pub struct Sizes {
    /// Busy or idle.
    pub threads: usize,
    /// Tasks with no delay that have not started.
    pub queued: usize,
    /// Delayed tasks that have not started.
    pub delayed: usize,
}

impl Pool {
    /// It takes tasks at once, and runs them when it is started.
    pub fn new(settings: Settings, options: Options) -> Result<Ref<Self>> {
        Self::build(settings, options, false).map(Self::create)
    }

    /// One that the host never sees.
    pub(crate) fn private(settings: Settings, options: Options) -> Result<Ref<Self>> {
        Self::build(settings, options, true).map(Self::create_private)
    }

    fn build(settings: Settings, options: Options, is_private: bool) -> Result<PoolBody> {
        settings.check()?;
        current::admit("a thread pool")?;
        gate::admit_work()?;
        runtime::prepare();
        RUNTIME.monitor.start()?;
        crate::base::threads::main_thread_mask();
        let scope = scope::current().filter(|_| !is_private);
        let pool = PoolShared::new(settings, options, is_private, scope);
        pool.scope.as_ref().inspect(|scope| scope.add_member(pool.header()));
        let registration = Registration::new(pool.clone());
        pool.lock().registration = Some(registration);
        Ok(PoolBody(pool))
    }

    /// Memory for a task that is built in place. It takes no permit.
    #[inline]
    pub fn reserve(&self, shape: &Shape) -> Result<Draft> {
        Draft::new(shape, self.header())
    }

    /// Call the pool through this, since a task may release the caller's reference meanwhile.
    pub fn retain_shared(&self) -> Ref<PoolShared> {
        self.0.clone()
    }

    pub(crate) fn start(&self) -> Result {
        self.0.start()
    }
}

impl PoolShared {
    /// Starts the minimum of threads. It may be called again.
    pub fn start(&self) -> Result {
        let mut state = self.lock();
        self.admit(&state)?;
        state.is_started = true;
        let started = self.start_min_threads(&mut state);
        self.dispatch(state);
        started
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.lock().settings
    }

    /// A lower maximum or size ends no task: it holds back the later ones.
    pub fn configure(&self, settings: Settings) -> Result {
        settings.check()?;
        let mut state = self.lock();
        state.settings = settings;
        state.backlog.set_limits(&settings);
        state.stall.restart();
        state.restart_overload();
        state.wake_all();
        let started = self.start_min_threads(&mut state);
        self.dispatch(state);
        started
    }

    /// See [`Sizes`].
    pub fn sizes(&self) -> Sizes {
        let state = self.lock();
        let [queued, delayed] = state.backlog.sizes();
        Sizes { threads: state.threads.len(), queued, delayed }
    }
}
