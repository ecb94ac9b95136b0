//! The elastic thread pool: threads for tasks that may block, between a minimum and a maximum.

mod answerers;
mod backlog;
mod crew;
mod ending;
mod line;
mod links;
mod plugged;
pub mod queue;
mod settings;
mod stall;
mod stopping;
mod submit;
mod ticket;
mod waits;
mod work;
mod worker;

use std::time::Duration;

use crate::base::error::Result;
use crate::base::handle::{Handle, Object, Ref, impl_body};
use crate::base::runtime::{self, RUNTIME};
use crate::base::task::{Draft, Shape, Task};
use crate::exec::future::Future;
use crate::exec::{current, gate};
use crew::Crew;
pub use line::Order;
pub use settings::{Growth, Options, Settings, default_max_threads};
pub use submit::Submission;
pub use ticket::{Ticket, TicketBody};
use work::Loss;

/// A pool as its users own it. Destroying this begins a stop, and its threads go on without it.
pub type Pool = Object<Owner>;

/// What a [`Pool`] holds.
pub struct Owner(Ref<Crew>);

impl_body!(Owner, Pool);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.stop(None);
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
        Self::enlist(settings, options, false).map(Self::create)
    }

    /// One that the host never sees.
    pub(crate) fn private(settings: Settings, options: Options) -> Result<Ref<Self>> {
        Self::enlist(settings, options, true).map(Self::create_private)
    }

    fn enlist(settings: Settings, options: Options, is_private: bool) -> Result<Owner> {
        settings.check()?;
        current::admit("a thread pool")?;
        gate::admit_work()?;
        runtime::prepare();
        RUNTIME.monitor.start()?;
        crate::base::threads::main_thread_mask();
        let crew = Crew::new(settings, options, is_private);
        let listing = ending::Listing::new(&crew);
        crew.lock().listing = Some(listing);
        Ok(Owner(crew))
    }

    /// Starts the minimum of threads. It may be called again.
    pub fn start(&self) -> Result {
        let mut state = self.0.lock();
        self.0.admit(&state)?;
        state.is_started = true;
        let staffed = self.0.staff(&mut state);
        self.0.review(state);
        staffed
    }

    /// Those in force.
    pub fn settings(&self) -> Settings {
        self.0.lock().settings
    }

    /// A lower maximum or size ends no task: it holds back the later ones.
    pub fn configure(&self, settings: Settings) -> Result {
        settings.check()?;
        let mut state = self.0.lock();
        state.settings = settings;
        state.backlog.set_limits(&settings);
        state.watch.restart();
        state.restart_overload();
        state.wake_all();
        let staffed = self.0.staff(&mut state);
        self.0.review(state);
        staffed
    }

    /// See [`Sizes`].
    pub fn sizes(&self) -> Sizes {
        let state = self.0.lock();
        let [queued, delayed] = [false, true].map(|it| state.backlog.room(it).used);
        Sizes { threads: state.seats.len(), queued, delayed }
    }

    /// Memory for a task that is built in place. It takes no place in the queue.
    #[inline]
    pub fn reserve(&self, shape: &Shape) -> Result<Draft> {
        Draft::new(shape, self.header())
    }

    /// A task that is refused is dropped, and [reported](Submission::report).
    #[inline]
    pub fn submit(&self, task: Task, how: Submission) -> Result<Option<Ref<Future>>> {
        self.0.submit(task, how, false).inspect_err(|error| how.report(error))
    }

    /// For a thread that runs a loop of the host's: the task waits for room inside its future, as an
    /// actor's does. The timeout is not used.
    pub fn submit_async(&self, task: Task, how: Submission) -> Result<Ref<Future>> {
        let future = self.0.submit(task, Submission { has_future: true, ..how }, true)?;
        Ok(future.expect("one was asked for"))
    }

    /// Blocks until no task is queued, delayed or running.
    pub fn wait(&self, timeout: Duration) -> Result {
        self.0.clone().wait_for_rest(timeout)
    }

    /// Refuses new tasks. With `force` it drops those that have not started, and otherwise runs
    /// them, each when it is due.
    ///
    /// The future is ready when the threads have ended, or at once for one of those threads.
    pub fn stop(&self, force: bool) -> Ref<Future> {
        // A task that is dropped here may own the caller's reference.
        let crew = self.0.clone();
        crew.stop(force.then_some(Loss::AskedFor));
        crew.end()
    }

    /// A stop that is not forced, and a wait for it that no kill, timeout or interrupt ends.
    pub fn join(&self) {
        let crew = self.0.clone();
        crew.stop(None);
        crew.join();
    }
}
