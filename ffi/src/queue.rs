//! Blocking queues of tasks: the library's, and the host's own.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;
use std::time::Duration;

use actorrt_core::base::{Ref, Result, UserData, error};
use actorrt_core::pool::blocking_queue::{self, BlockingQueue, Queue};
use actorrt_core::pool::{Order, TaskHandle};

use crate::boundary::{
    Opaque, Out, choice, duration, give, guard, handle, lend, nanoseconds, required, take,
};
use crate::error::actorrt_error;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;
use crate::task::actorrt_task;

/// A blocking queue of tasks, for use by itself or in a pool.
pub struct actorrt_queue;

impl Opaque for actorrt_queue {
    type Core = Queue;
}

/// Which of the tasks that are due goes first. None goes before it is due.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum actorrt_order {
    /// Those that were delayed, by due time, and then the rest as they came.
    ACTORRT_ORDER_MIXED = 0,
    /// The one that came first.
    ACTORRT_ORDER_FIFO = 1,
    /// The highest priority, and then the one that was due first.
    ACTORRT_ORDER_PRIORITY = 2,
    /// The one that was due first. A task with no delay is due when it comes.
    ACTORRT_ORDER_DELAY = 3,
}

/// Adds `task`, which is borrowed, waiting up to `timeout_ns` for room. False if there was none, or
/// else with a new reference in `*error`.
pub type actorrt_push = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        task: *mut actorrt_task,
        timeout_ns: i64,
        error: *mut *mut actorrt_error,
    ) -> bool,
>;

/// Takes a task, waiting up to `timeout_ns` for one, and returns a new reference. NULL if there was
/// none, or else with a new reference in `*error`.
pub type actorrt_pop = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        timeout_ns: i64,
        error: *mut *mut actorrt_error,
    ) -> *mut actorrt_task,
>;

pub(crate) unsafe fn order(raw: MaybeUninit<actorrt_order>, argument: &str) -> Result<Order> {
    choice(raw, &[Order::Mixed, Order::Fifo, Order::Priority, Order::Delay], argument)
}

/// Its functions are all there, and may be called on any threads at once.
struct HostQueue {
    push: actorrt_push,
    pop: actorrt_pop,
    clear: actorrt_callback,
    context: UserData,
}

/// Calls a function of the host's that may leave an error.
unsafe fn fallible<T>(
    call: impl FnOnce(*mut *mut actorrt_error) -> Result<Option<T>>,
) -> Result<T> {
    let mut error = ptr::null_mut();
    let result = call(&raw mut error);
    let error = take(error, "the queue's error")?;
    let timed_out = || error!(Timeout, "the wait on the queue timed out");
    result?.ok_or_else(|| error.map_or_else(timed_out, |error| (**error).clone()))
}

impl BlockingQueue for HostQueue {
    fn push(&self, task: &TaskHandle, timeout: Duration) -> Result {
        let (task, timeout) = (lend(task), nanoseconds(timeout));
        // SAFETY: promised to `actorrt_queue_create_custom`.
        unsafe {
            fallible(|error| {
                let push =
                    self.push.filter(|push| self.context.lend(|it| push(it, task, timeout, error)));
                Ok(push.map(drop))
            })
        }
    }

    fn pop(&self, timeout: Duration) -> Result<Ref<TaskHandle>> {
        let timeout = nanoseconds(timeout);
        // SAFETY: as above.
        unsafe {
            fallible(|error| {
                let task = self.pop.map(|pop| self.context.lend(|it| pop(it, timeout, error)));
                take(task.unwrap_or_default(), "the queue's task")
            })
        }
    }

    fn clear(&self) {
        // SAFETY: as above.
        self.clear.inspect(|clear| self.context.lend(|it| unsafe { clear(it) }));
    }
}

/// Makes a queue for `size` tasks. In ACTORRT_ORDER_MIXED, delayed tasks have `delay_size` places of
/// their own instead; the other orders ignore it. A size of 0 means no bound.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_queue_create(
    order: MaybeUninit<actorrt_order>,
    size: usize,
    delay_size: usize,
    queue: *mut *mut actorrt_queue,
) -> actorrt_status {
    guard(|| {
        let (order, queue) = (self::order(order, "order")?, Out::new(queue, "queue")?);
        queue.set(give(blocking_queue::create(order, size, delay_size)))
    })
}

/// Makes a queue of the host's functions, which may be called on several threads at once. They must
/// keep to their timeouts: a pool gives them about 10 ms at a time. `pop` may give a task before it
/// is due, and a pool then keeps it until it is. `clear` releases every task.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_queue_create_custom(
    push: actorrt_push,
    pop: actorrt_pop,
    clear: actorrt_callback,
    context: *mut c_void,
    drop: actorrt_callback,
    queue: *mut *mut actorrt_queue,
) -> actorrt_status {
    guard(|| {
        let context = UserData::new(context, drop);
        required(push, "push").and(required(pop, "pop")).and(required(clear, "clear"))?;
        let queue = Out::new(queue, "queue")?;
        queue.set(give(Queue::create(Box::new(HostQueue { push, pop, clear, context }))))
    })
}

/// Adds `task`, and retains it. On a full queue it waits, up to ACTORRT_TIMEOUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_queue_push(
    queue: *mut actorrt_queue,
    task: *mut actorrt_task,
    timeout_ns: i64,
) -> actorrt_status {
    guard(|| handle(queue, "queue")?.push(handle(task, "task")?, duration(timeout_ns)))
}

/// Takes the first task that is due. If there is none it waits, up to ACTORRT_TIMEOUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_queue_pop(
    queue: *mut actorrt_queue,
    timeout_ns: i64,
    task: *mut *mut actorrt_task,
) -> actorrt_status {
    guard(|| Out::new(task, "task")?.set(give(handle(queue, "queue")?.pop(duration(timeout_ns))?)))
}

/// Releases every task in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_queue_clear(queue: *mut actorrt_queue) -> actorrt_status {
    guard(|| handle(queue, "queue").map(|queue| queue.clear()))
}

/// How many tasks with no delay are in it, and how many delayed ones, due or not. Either output may be
/// NULL. A queue of the host's functions is ACTORRT_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_queue_sizes(
    queue: *mut actorrt_queue,
    queued: *mut usize,
    delayed: *mut usize,
) -> actorrt_status {
    guard(|| {
        let sizes = handle(queue, "queue")?.sizes()?;
        [queued, delayed].into_iter().zip(sizes).for_each(|(out, size)| Out::report(out, size));
        Ok(())
    })
}
