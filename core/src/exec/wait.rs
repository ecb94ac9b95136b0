//! The one place where a thread blocks on a future.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::base::clock::Instant;
use crate::base::error::{Error, Result};
use crate::base::handle::{Handle, Ref, Weak};
use crate::base::log::warning;
use crate::base::runtime::{PerProcess, Phase};
use crate::base::sync::{self, Mutex, Parker};
use crate::base::trace::cause::Cause;
use crate::base::tsan;
use crate::error;
use crate::exec::executor::ExecutorHandle;
use crate::exec::future::{Future, Interest};
use crate::exec::stage::{self, Stage};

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

/// Returns true to end the wait that the calling thread is in.
pub type InterruptPoll = unsafe extern "C" fn(context: *mut c_void) -> bool;

thread_local! {
    static OWNER: Cell<Option<NonNull<dyn ThreadOwner>>> = const { Cell::new(None) };
    static IS_IN_EVENT_LOOP: Cell<bool> = const { Cell::new(false) };
    static IS_IN_EXIT: Cell<bool> = const { Cell::new(false) };
    static LIMIT: Cell<Instant> = const { Cell::new(Instant::NEVER) };
    static INTERRUPT_POLL: Cell<Option<(InterruptPoll, *mut c_void)>> = const { Cell::new(None) };
}

/// # Safety
/// `owner` stays valid until it is replaced.
pub(crate) unsafe fn set_thread_owner(owner: Option<NonNull<dyn ThreadOwner>>) {
    OWNER.set(owner);
}

/// Has this thread's waits ask `poll`, every 50 ms, whether to give up.
///
/// # Safety
/// `poll(context)` must be safe to call on this thread until it is replaced.
pub unsafe fn set_interrupt_poll(poll: Option<InterruptPoll>, context: *mut c_void) {
    INTERRUPT_POLL.set(poll.map(|poll| (poll, context)));
}

/// Has this thread's waits time out after `timeout` from now, whatever their own timeouts.
pub fn set_limit(timeout: Duration) {
    LIMIT.set(if timeout == Duration::MAX { Instant::NEVER } else { stage::now() + timeout });
}

/// Runs `wait` on the clock of another simulation, or with none on the system's.
pub(crate) fn within(home: Option<Ref<ExecutorHandle>>, wait: impl FnOnce() -> Result) -> Result {
    let (limit, time_left) = (LIMIT.get(), stage::time_until(LIMIT.get()));
    let result = stage::within(home, || {
        set_limit(time_left);
        wait()
    });
    LIMIT.set(limit);
    result
}

/// Whether the host has given this thread's waits a timeout, as it does for a send that has one.
pub(crate) fn has_limit() -> bool {
    LIMIT.get() != Instant::NEVER
}

/// When a wait that begins now must end.
pub(crate) fn deadline(timeout: Duration) -> Instant {
    if timeout == Duration::MAX { LIMIT.get() } else { LIMIT.get().min(stage::now() + timeout) }
}

/// What a thread is asked to do before it goes on waiting.
pub(crate) type Errand = Box<dyn FnOnce() + Send>;

/// Lets another thread end a wait early.
#[derive(Default)]
pub struct Sleeper {
    parker: Parker,
    interruption: Mutex<Option<Error>>,
    errand: Mutex<Option<Errand>>,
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
            executor: stage::current(),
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

    fn stage(&self) -> Option<&dyn Stage> {
        self.executor.as_ref()?.stage()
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
            match self.stage().filter(|stage| !stage.has_ended()) {
                Some(stage) => _ = stage.park(self, Instant::NEVER),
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
        self.stage().inspect(|stage| stage.wake(self));
    }

    /// `reason` must be one of our own errors, which can be dropped under a lock.
    pub(crate) fn interrupt(&self, reason: Error) {
        *self.interruption.lock() = Some(reason);
        self.wake();
    }

    /// Ends the wait, which begins again after `errand`.
    pub(crate) fn interrupt_to_run(&self, errand: Errand) {
        *self.errand.lock() = Some(errand);
        self.interrupt(error!(Interrupted, "the wait was interrupted for a callback"));
    }

    pub(crate) fn take_errand(&self) -> Option<Errand> {
        self.errand.lock().take()
    }

    pub(crate) fn interruption(&self) -> Option<Error> {
        self.interruption.lock().clone()
    }
}

/// Says whether this thread's waits hold up its event loop.
pub(crate) fn set_in_event_loop(is_in_loop: bool) {
    IS_IN_EVENT_LOOP.set(is_in_loop);
}

pub(crate) fn is_in_event_loop() -> bool {
    IS_IN_EVENT_LOOP.get()
}

/// When a wait that begins now must next call [`check_interrupt`].
pub(crate) fn next_interrupt_check() -> Instant {
    INTERRUPT_POLL.get().map_or(Instant::NEVER, |_| Instant::after(INTERRUPT_POLL_INTERVAL))
}

/// Asks the thread's interrupt poll, if it has one.
pub(crate) fn check_interrupt() -> Result {
    // SAFETY: promised to `set_interrupt_poll`.
    let ask = |(poll, context): (InterruptPoll, _)| tsan::in_host(|| unsafe { poll(context) });
    match INTERRUPT_POLL.get().is_some_and(ask) {
        true => Err(error!(Interrupted, "the wait was interrupted")),
        false => Ok(()),
    }
}

pub(crate) fn timed_out() -> Error {
    error!(Timeout, "the wait timed out")
}

/// See [`ThreadOwner::before_waiting_for`].
pub(crate) fn announce(future: &Future, may_run_here: bool) -> Result {
    // SAFETY: promised to `set_thread_owner`.
    OWNER.get().map_or(Ok(()), |it| unsafe { it.as_ref() }.before_waiting_for(future, may_run_here))
}

/// See [`ThreadOwner::before_sleeping`].
pub(crate) fn announce_sleep(future: &Future, sleeper: &Arc<Sleeper>) -> Result {
    // SAFETY: promised to `set_thread_owner`.
    OWNER.get().map_or(Ok(()), |it| unsafe { it.as_ref() }.before_sleeping(future, sleeper))
}

/// Runs `sleep` with the thread's owner told that it blocks.
pub(crate) fn blocking(sleep: impl FnOnce() -> Result) -> Result {
    let is_exiting = Phase::Exiting.is_reached();
    if is_exiting && IS_IN_EXIT.get() {
        return Err(exiting());
    }
    // Taken out meanwhile, since the owner's hooks run host code, which may wait in turn.
    let installed = OWNER.take();
    // SAFETY: promised to `set_thread_owner`.
    let owner = installed.map(|owner| unsafe { owner.as_ref() });
    let admitted = owner.map_or(Ok(()), ThreadOwner::before_blocking);
    let result = admitted.and_then(|()| {
        let result = if is_exiting { outwait_exit() } else { sleep() };
        owner.inspect(|owner| owner.after_blocking());
        result
    });
    OWNER.set(installed);
    result
}

/// Says that this is the thread that runs `exit`.
pub(crate) fn set_in_exit() {
    IS_IN_EXIT.set(true);
}

/// Stands in for a wait that another thread's `exit` has made hopeless. Failing at once would end
/// the process with an uncaught exception, and never failing would hang a destructor that joins us.
fn outwait_exit() -> Result {
    static GIVES_UP_AT: PerProcess<Instant> = PerProcess::new(|| Instant::after(EXIT_PATIENCE));
    Parker::default().park_until(*GIVES_UP_AT);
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
        } else if let Some(stage) = sleeper.stage() {
            stage.park(sleeper, deadline)?;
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
