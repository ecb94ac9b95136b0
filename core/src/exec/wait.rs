//! The one place where a thread blocks on a future.
//!
//! `actor/waiting.rs` takes every blocking wait through these steps, on the waiting thread:
//!
//! 1. [`announce`]: the thread's [owner](ThreadOwner) may refuse the wait, or work for its answer.
//! 2. It makes a [`Sleeper`], and lists that with each actor on its stack and with the deadlock check.
//!    From here on another thread may interrupt it.
//! 3. [`blocking`]: the owner gives the thread's other work away, or refuses for lack of a thread.
//! 4. [`sleep_on`]: it spins briefly, subscribes to the future, and parks.
//! 5. It wakes for the answer, an interruption, its deadline or the host's interrupt poll, and undoes
//!    the steps above in reverse. A [`NestedCall`] that it was given runs now, and it then starts again.
//!
//! Only the waiter parks on a sleeper. Any thread may wake or interrupt it, under any lock but its
//! simulation's, and a wake that comes before the park is remembered. A wait that fails leaves the
//! future as it is. The waiter holds no lock in any of the steps.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::base::context::{self, Slot, context, slot};
use crate::base::host::InterruptPoll;
use crate::base::sync::{self, Parker};
use crate::base::trace::cause::Cause;
use crate::base::{
    Error, Handle, Instant, Mutex, Phase, RUNTIME, Ref, Result, Weak, error, tsan, warning,
};
use crate::exec::executor::SimHooks;
use crate::exec::{ExecutorHandle, Future, Interest, current};

/// Long enough to cover the wake of a sleeping worker and a short call on it.
const SPIN: Duration = Duration::from_micros(30);
/// Short enough that Ctrl-C feels immediate.
pub(crate) const INTERRUPT_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A wait that holds up an event loop for this long is logged. asyncio calls that slow, too.
const LONG_WAIT: Duration = Duration::from_millis(100);
/// Longer than `exit` waits for the turns that are running.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

/// How the owner of a thread, such as a scheduler, learns that the thread blocks.
pub(crate) trait ThreadOwner {
    /// A chance to speed the answer, by working for it on this thread if `may_run_here`. An error
    /// refuses the wait.
    fn before_waiting_for(&self, _future: &Future, _may_run_here: bool) -> Result {
        Ok(())
    }

    /// The thread is about to sleep on `sleeper`. An error refuses the wait.
    fn before_sleeping(&self, _future: &Future, _sleeper: &Arc<Sleeper>) -> Result {
        Ok(())
    }

    /// An error refuses the wait, and then `after_blocking` is not called.
    fn before_blocking(&self) -> Result;
    fn after_blocking(&self);
}

impl Slot for slot::Owner {
    type Value<'a> = dyn ThreadOwner + 'a;
}

/// Has this thread's waits ask `poll`, every 50 ms, whether to give up.
///
/// # Safety
/// `poll(data)` must be safe to call on this thread until it is replaced.
pub unsafe fn set_interrupt_poll(poll: Option<InterruptPoll>, data: *mut c_void) {
    context().interrupt_poll.set(poll.map(|poll| (poll, data)));
}

/// Has this thread's waits time out after `timeout` from now, whatever their own timeouts.
pub fn set_limit(timeout: Duration) {
    context().wait_limit.set(if timeout == Duration::MAX {
        Instant::NEVER
    } else {
        current::now() + timeout
    });
}

/// Runs `wait` on the clock of `executor`, or with none on the system's.
pub(crate) fn within(
    executor: Option<Ref<ExecutorHandle>>,
    wait: impl FnOnce() -> Result,
) -> Result {
    let time_left = current::time_until(context().wait_limit.get());
    let _limit = context::replace_for_now(&context().wait_limit, Instant::NEVER);
    current::within(executor, || {
        set_limit(time_left);
        wait()
    })
}

/// Whether the host has given this thread's waits a timeout, as it does for a send that has one.
pub(crate) fn has_limit() -> bool {
    context().wait_limit.get() != Instant::NEVER
}

/// When a wait that begins now must end.
pub(crate) fn deadline(timeout: Duration) -> Instant {
    if timeout == Duration::MAX {
        context().wait_limit.get()
    } else {
        context().wait_limit.get().min(current::now() + timeout)
    }
}

/// What a thread is asked to do before it goes on waiting.
pub(crate) type NestedCall = Box<dyn FnOnce() + Send>;

/// Lets another thread end a wait early.
#[derive(Default)]
pub struct Sleeper {
    parker: Parker,
    interruption: Mutex<Option<Error>>,
    nested_call: Mutex<Option<NestedCall>>,
    /// Its actor's stop would end it, so a shutdown need not wait for it.
    ends_at_stop: bool,
    is_asleep: AtomicBool,
    /// Set by whoever wakes it, so that there is no moment when neither seems to be at work.
    is_woken: AtomicBool,
    /// For reports.
    awaited: Option<Weak<Future>>,
    pub(crate) cause: Option<Cause>,
    /// The simulation that it sleeps in.
    executor: Option<Ref<ExecutorHandle>>,
}

impl Sleeper {
    pub(crate) fn new(awaited: Option<&Future>, ends_at_stop: bool) -> Arc<Self> {
        let (awaited, cause) = (awaited.map(Handle::downgrade), Cause::shown());
        Arc::new(Self {
            ends_at_stop,
            awaited,
            cause,
            executor: current::executor(),
            ..Self::default()
        })
    }

    /// `None` once it is interrupted, since it is then about to go on.
    pub(crate) fn awaited(&self) -> Option<Ref<Future>> {
        self.awaited.as_ref().filter(|_| self.interruption().is_none())?.upgrade()
    }

    pub(crate) fn awaits(&self, future: &Future) -> bool {
        self.awaited.as_ref().is_some_and(|awaited| awaited.is(future))
    }

    fn sim_hooks(&self) -> Option<&dyn SimHooks> {
        self.executor.as_ref()?.sim_hooks()
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.is_woken.load(SeqCst)
    }

    pub(crate) fn is_for_future(&self) -> bool {
        self.awaited.is_some()
    }

    /// For a wait that nothing else may end.
    pub(crate) fn sleep(self: &Arc<Self>) {
        while !self.is_woken() {
            match self.sim_hooks().filter(|hooks| !hooks.has_ended()) {
                Some(hooks) => _ = hooks.park(self, Instant::NEVER),
                None => _ = self.parker.park_until(Instant::NEVER),
            }
        }
    }

    pub(crate) fn is_resting(&self) -> bool {
        self.ends_at_stop && self.is_asleep.load(SeqCst) && !self.is_woken.load(SeqCst)
    }

    pub(crate) fn wake(&self) {
        self.is_woken.store(true, SeqCst);
        self.parker.unpark();
        self.sim_hooks().inspect(|hooks| hooks.wake(self));
    }

    /// `reason` must be one of our own errors, which can be dropped under a lock.
    pub(crate) fn interrupt(&self, reason: Error) {
        *self.interruption.lock() = Some(reason);
        self.wake();
    }

    /// Ends the wait, which begins again after `nested_call`.
    pub(crate) fn interrupt_to_run(&self, nested_call: NestedCall) {
        *self.nested_call.lock() = Some(nested_call);
        self.interrupt(error!(Interrupted, "the wait was interrupted for a callback"));
    }

    pub(crate) fn take_nested_call(&self) -> Option<NestedCall> {
        self.nested_call.lock().take()
    }

    pub(crate) fn interruption(&self) -> Option<Error> {
        self.interruption.lock().clone()
    }
}

/// Says whether this thread's waits hold up its event loop.
pub(crate) fn set_in_event_loop(is_in_loop: bool) {
    context().is_in_event_loop.set(is_in_loop);
}

pub(crate) fn is_in_event_loop() -> bool {
    context().is_in_event_loop.get()
}

/// When a wait that begins now must next call [`check_interrupt`].
pub(crate) fn next_interrupt_check() -> Instant {
    context()
        .interrupt_poll
        .get()
        .map_or(Instant::NEVER, |_| Instant::after(INTERRUPT_POLL_INTERVAL))
}

/// Asks the thread's interrupt poll, if it has one.
pub(crate) fn check_interrupt() -> Result {
    // SAFETY: promised to `set_interrupt_poll`.
    let ask = |(poll, context): (InterruptPoll, _)| tsan::in_host(|| unsafe { poll(context) });
    match context().interrupt_poll.get().is_some_and(ask) {
        true => Err(error!(Interrupted, "the wait was interrupted")),
        false => Ok(()),
    }
}

pub(crate) fn timed_out() -> Error {
    error!(Timeout, "the wait timed out")
}

/// See [`ThreadOwner::before_waiting_for`].
pub(crate) fn announce(future: &Future, may_run_here: bool) -> Result {
    context().owner.with(|it| it.map_or(Ok(()), |it| it.before_waiting_for(future, may_run_here)))
}

/// See [`ThreadOwner::before_sleeping`].
pub(crate) fn announce_sleep(future: &Future, sleeper: &Arc<Sleeper>) -> Result {
    context().owner.with(|it| it.map_or(Ok(()), |it| it.before_sleeping(future, sleeper)))
}

/// Runs `sleep` with the thread's owner told that it blocks.
pub(crate) fn blocking(sleep: impl FnOnce() -> Result) -> Result {
    let is_exiting = Phase::Exiting.is_reached();
    if is_exiting && context().is_in_exit.get() {
        return Err(exiting());
    }
    let block = |owner: Option<&dyn ThreadOwner>| {
        owner.map_or(Ok(()), ThreadOwner::before_blocking)?;
        let result = if is_exiting { outwait_exit() } else { sleep() };
        owner.inspect(|owner| owner.after_blocking());
        result
    };
    // Taken out meanwhile, since the owner's hooks run host code, which may wait in turn.
    context().owner.with(|owner| context().owner.set(None, || block(owner)))
}

/// Says that this is the thread that runs `exit`.
pub(crate) fn set_in_exit() {
    context().is_in_exit.set(true);
}

/// Stands in for a wait that another thread's `exit` has made hopeless. Failing at once would end
/// the process with an uncaught exception, and never failing would hang a destructor that joins us.
fn outwait_exit() -> Result {
    let fails_at = RUNTIME.waits_fail_at.get_or_init(|| Instant::after(EXIT_PATIENCE));
    Parker::default().park_until(*fails_at);
    Err(exiting())
}

fn exiting() -> Error {
    error!(Closed, "the process is exiting")
}

/// Call inside `blocking`. An error is about the wait, and leaves the future as it is.
pub(crate) fn sleep_on(future: &Future, deadline: Instant, sleeper: &Arc<Sleeper>) -> Result {
    let is_real = sleeper.executor.is_none();
    if is_real && sync::spin_for(SPIN, || future.is_ready().then_some(())).is_some() {
        return Ok(());
    }
    let waker = sleeper.clone();
    let _subscription = future.subscribe(Interest::Watches, move |_| waker.wake());
    sleeper.is_asleep.store(true, SeqCst);
    let result = park(future, deadline, sleeper);
    sleeper.is_asleep.store(false, SeqCst);
    result
}

fn park(future: &Future, deadline: Instant, sleeper: &Arc<Sleeper>) -> Result {
    let mut warns_at = if is_in_event_loop() { Instant::after(LONG_WAIT) } else { Instant::NEVER };
    while !future.is_ready() {
        if let Some(reason) = sleeper.interruption() {
            return Err(reason);
        } else if deadline <= sleeper.executor.as_ref().map_or_else(Instant::now, |it| it.now()) {
            return Err(timed_out());
        } else if let Some(hooks) = sleeper.sim_hooks() {
            hooks.park(sleeper, deadline)?;
            continue;
        } else if warns_at.has_passed() {
            warns_at = Instant::NEVER;
            warning!("a blocking wait has held up this thread's event loop for {LONG_WAIT:?}");
        }
        if !sleeper.parker.park_until(deadline.min(warns_at).min(next_interrupt_check())) {
            check_interrupt()?;
        }
    }
    Ok(())
}
