//! How the rest of the runtime reaches a simulation: as the clock, the executor and the place to
//! block of the threads that take part in it.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::handle::{Header, Ref};
use crate::base::runtime::Observer;
use crate::base::tsan;
use crate::error;
use crate::exec::executor::ExecutorHandle;
use crate::exec::wait::Sleeper;
use crate::sys::{ForkHook, ThreadExit};

/// A simulation's clock starts here, since an alarm cannot be set for zero.
pub(crate) const EPOCH: Duration = Duration::from_secs(1);

/// What a simulation is besides an executor.
pub trait Stage {
    /// Takes in a new actor.
    fn enlist(&self, actor: &Header);
    /// Whether it is closing, or closed.
    fn is_ending(&self) -> bool;
    /// Whether it will run nothing more.
    fn has_ended(&self) -> bool;
    /// The next number that its seed gives.
    fn draw(&self) -> u64;
    /// Lets the others run until `sleeper` is woken, or its clock reaches `deadline`.
    fn park(&self, sleeper: &Arc<Sleeper>, deadline: Instant) -> Result;
    /// Call after marking `sleeper` as woken.
    fn wake(&self, sleeper: &Sleeper);
}

/// `None` stands for the real world.
type Stack = Vec<Option<Ref<ExecutorHandle>>>;

thread_local! {
    /// The last is in force. It is freed whenever it is empty, and by `LEAVE_AT_EXIT`.
    static STACK: ManuallyDrop<RefCell<Stack>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static IS_PLAYER: Cell<bool> = const { Cell::new(false) };
}

static LEAVE_AT_EXIT: ThreadExit = ThreadExit::new({
    extern "C" fn leave(_: *mut c_void) {
        tsan::in_library(|| drop(STACK.with(|stack| stack.take())));
    }
    leave
});

static FORGET_STAGE: ForkHook = ForkHook::new(|| {
    STACK.with(|stack| std::mem::forget(stack.take()));
    IS_PLAYER.set(false);
});

/// Puts the calling thread in a simulation until that ends.
pub(crate) fn enter(executor: Option<Ref<ExecutorHandle>>) {
    FORGET_STAGE.install();
    LEAVE_AT_EXIT.arm();
    STACK.with(|stack| stack.borrow_mut().push(executor));
}

/// Runs `action` in a simulation or, with none, outside any.
pub(crate) fn within<T>(executor: Option<Ref<ExecutorHandle>>, action: impl FnOnce() -> T) -> T {
    let identity = |it: &Option<Ref<ExecutorHandle>>| it.as_deref().map(std::ptr::from_ref);
    let entered = identity(&executor);
    enter(executor);
    let result = action();
    STACK.with(|stack| {
        let mut stack = stack.borrow_mut();
        stack.iter().rposition(|it| identity(it) == entered).map(|at| stack.remove(at))
    });
    forget_ended();
    result
}

/// The same, even if the calling thread is one of another simulation's own.
pub(crate) fn as_driver_of(executor: Option<Ref<ExecutorHandle>>, action: impl FnOnce()) {
    let was_player = IS_PLAYER.replace(false);
    within(executor, action);
    IS_PLAYER.set(was_player);
}

/// Takes the calling thread out of the simulations that have ended.
pub(crate) fn forget_ended() {
    let mut stack = STACK.with(|stack| stack.take());
    stack.retain(|it| it.as_ref().and_then(|it| it.stage()).is_none_or(|it| !it.has_ended()));
    if !stack.is_empty() {
        STACK.with(|slot| slot.replace(stack));
    }
}

/// For a thread of a simulation's own.
pub(crate) fn become_player() {
    IS_PLAYER.set(true);
}

pub(crate) fn is_player() -> bool {
    Observer::Simulation.is_present() && IS_PLAYER.get()
}

/// The executor of the simulation that the calling thread is in.
#[inline]
pub fn current() -> Option<Ref<ExecutorHandle>> {
    #[cold]
    fn find() -> Option<Ref<ExecutorHandle>> {
        forget_ended();
        STACK.with(|stack| stack.borrow().last().cloned()?)
    }
    Observer::Simulation.is_present().then(find)?
}

/// Whether the calling thread is in a simulation that is closing. What that drops or fails, its user
/// has asked it to, so it is not logged.
pub(crate) fn is_closing() -> bool {
    current().is_some_and(|executor| executor.stage().is_some_and(Stage::is_ending))
}

/// Whether the calling thread takes part in `stage`.
pub(crate) fn is_in(stage: &dyn Stage) -> bool {
    let is_it =
        |it: &Ref<ExecutorHandle>| it.stage().is_some_and(|it| std::ptr::addr_eq(it, stage));
    STACK.with(|stack| stack.borrow().iter().flatten().any(is_it))
}

/// The time by which the calling thread's waits end.
pub(crate) fn now() -> Instant {
    current().map_or_else(Instant::now, |executor| executor.now())
}

/// `Duration::MAX` stands for never.
pub(crate) fn time_until(deadline: Instant) -> Duration {
    if deadline == Instant::NEVER { Duration::MAX } else { deadline.since(now()) }
}

/// Since the start of the calling thread's simulation, or else of the system's clock.
pub fn time() -> Duration {
    let start = current().map_or(Instant::default(), |_| Instant::default() + EPOCH);
    now().since(start)
}

/// Fails in a simulation, which cannot model `what`.
#[inline]
pub(crate) fn refuse(what: &str) -> Result {
    match current() {
        Some(_) => Err(error!(InvalidArgument, "a simulation cannot model {what}")),
        None => Ok(()),
    }
}
