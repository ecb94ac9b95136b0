//! Everything that the runtime keeps for each thread, in one thread-local.
//!
//! It has no destructor, so the host's thread-local destructors can still call us. What it owns is
//! given up after those, by [`Context::clean_up_at_exit`], and forgotten in the child of a fork.
//!
//! What a thread is in the middle of lies on its stack, and a [`Scoped`] field points to it. A layer
//! above this one gives such a field its type, by implementing [`Slot`] for the field's name.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use super::clock::Instant;
use super::handle::{Garbage, Header, Ref, Weak};
use super::host::{InterruptPoll, UserData};
use super::nesting::Nesting;
use super::runtime::RUNTIME;
use super::trace::Site;
use super::{alloc, tsan};
use crate::sys::{self, HotThreadLocal, ThreadExit, ThreadName};

/// See the module.
#[repr(C)]
pub(crate) struct Context {
    /// First, since each send and each turn uses it.
    pub cache: alloc::Cache,

    // Which thread it is.
    number: Cell<u32>,
    /// Read once, for a timeline.
    pub name: Cell<Option<ThreadName>>,
    pub is_runtime_thread: Cell<bool>,
    pub is_simulation_thread: Cell<bool>,
    /// A shutdown takes its sends for as long as it takes the actors' own.
    pub is_adopted: Cell<bool>,
    pub has_hosted: Cell<bool>,
    pub is_prepared: Cell<bool>,
    pub worker: Scoped<slot::Worker>,
    pub pool_worker: Scoped<slot::PoolWorker>,
    pub pool_scope: Scoped<slot::PoolScope>,
    pub failure: Scoped<slot::Failure>,
    pub owner: Scoped<slot::Owner>,

    // What else it owns.
    pub event_loop: RefCell<Option<ThreadLoop>>,
    /// Its stripe of the count of live handles, once it is known to have one to itself.
    pub live_handles: Cell<Option<&'static AtomicIsize>>,
    /// The executors that it has entered. The last is in force, and `None` stands for the defaults.
    pub entered: RefCell<Vec<Option<Ref<Header>>>>,
    /// The scopes that it has entered outside any call, the latest last.
    pub scopes: RefCell<Vec<Option<Weak<Header>>>>,

    // What it is running.
    pub call: Scoped<slot::Call>,
    pub step: Scoped<slot::Step>,
    pub cause: Scoped<slot::Cause>,
    pub progress: Scoped<slot::Progress>,
    /// Queues the chunks of the batch sends that it is in.
    pub chunks: Scoped<slot::Chunks>,
    /// How many tasks the running one has put in front of its mailbox, for its turn to run as well.
    pub brought_forward: Cell<u32>,
    /// A reference to an actor's context that is to outlast its turn, with that actor's address.
    pub kept_by_turn: RefCell<Option<(usize, UserData)>>,
    /// Its next send takes this.
    pub next_site: Cell<Option<Site>>,
    /// How often it has taken a tuple, a signal or a value.
    pub takings: Cell<u32>,
    pub latest_exchange: Cell<Exchange>,
    /// Set when it finds a receiver full, for whoever has cleared it to see.
    pub is_held_back: Cell<bool>,
    pub destructors: Nesting,
    pub notifications: Nesting,
    pub stops: Nesting,
    /// Set while it must run no host code: what it would destroy goes here instead.
    pub disposal: Cell<Option<fn(Garbage)>>,
    pub is_ignored_by_tsan: Cell<bool>,

    // How it waits.
    pub wait_limit: Cell<Instant>,
    pub interrupt_poll: Cell<Option<(InterruptPoll, *mut c_void)>>,
    pub is_in_event_loop: Cell<bool>,
    pub is_in_exit: Cell<bool>,
    pub has_warned_of_overdraft: Cell<bool>,

    // How it logs.
    pub is_in_log_handler: Cell<bool>,
    pub are_writes_watched: Cell<bool>,
    pub logged_error: Scoped<slot::LoggedError>,

    // The actors that it makes.
    pub latest_age: Cell<u64>,
    /// Set while it makes actors again: the age that they count up to.
    pub replayed_age: Cell<Option<u64>>,
    /// The host's own note of a constructor that is running.
    pub constructor: Cell<*mut c_void>,
    /// The number of its latest actor from `new`, or 0 once it has been seen to hold none.
    pub latest_held: Cell<u64>,
}

/// What a thread can do with a tuple, a signal or a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exchange {
    Request,
    /// With the address of the running actor, or zero.
    Take(usize),
    Put,
}

thread_local! {
    static CONTEXT: ManuallyDrop<Context> = const {
        ManuallyDrop::new(Context {
            number: Cell::new(0),
            name: Cell::new(None),
            is_runtime_thread: Cell::new(false),
            is_simulation_thread: Cell::new(false),
            is_adopted: Cell::new(false),
            has_hosted: Cell::new(false),
            is_prepared: Cell::new(false),
            worker: Scoped::new(),
            pool_worker: Scoped::new(),
            pool_scope: Scoped::new(),
            failure: Scoped::new(),
            owner: Scoped::new(),
            cache: alloc::Cache::new(),
            event_loop: RefCell::new(None),
            live_handles: Cell::new(None),
            entered: RefCell::new(Vec::new()),
            scopes: RefCell::new(Vec::new()),
            call: Scoped::new(),
            step: Scoped::new(),
            cause: Scoped::new(),
            progress: Scoped::new(),
            chunks: Scoped::new(),
            brought_forward: Cell::new(0),
            kept_by_turn: RefCell::new(None),
            next_site: Cell::new(None),
            takings: Cell::new(0),
            latest_exchange: Cell::new(Exchange::Put),
            is_held_back: Cell::new(false),
            destructors: Nesting::new(),
            notifications: Nesting::new(),
            stops: Nesting::new(),
            disposal: Cell::new(None),
            is_ignored_by_tsan: Cell::new(false),
            wait_limit: Cell::new(Instant::NEVER),
            interrupt_poll: Cell::new(None),
            is_in_event_loop: Cell::new(false),
            is_in_exit: Cell::new(false),
            has_warned_of_overdraft: Cell::new(false),
            is_in_log_handler: Cell::new(false),
            are_writes_watched: Cell::new(false),
            logged_error: Scoped::new(),
            latest_age: Cell::new(0),
            replayed_age: Cell::new(None),
            constructor: Cell::new(ptr::null_mut()),
            latest_held: Cell::new(0),
        })
    };
}

impl HotThreadLocal for Context {
    #[inline]
    fn address() -> *const c_void {
        CONTEXT.with(|context| ptr::from_ref::<Context>(context).cast())
    }
}

/// The calling thread's. Keep it across a loop, to look the thread-local up only once.
#[inline(always)]
pub(crate) fn context() -> &'static Context {
    // SAFETY: it is never dropped, and the reference cannot leave the thread, since it is not `Sync`.
    unsafe { &*sys::find_thread_local::<Context>().cast() }
}

/// A small number, never zero, that tells this thread from the others.
#[inline]
pub(crate) fn thread_number() -> u32 {
    let number = &context().number;
    while number.get() == 0 {
        number.set(RUNTIME.next_thread.fetch_add(1, Relaxed));
    }
    number.get()
}

impl Context {
    /// Call before giving it something to own. False if the system has no thread-local key left.
    pub fn clean_up_at_exit(&self) -> bool {
        extern "C" fn clean_up(_: *mut c_void) {
            tsan::in_library(|| {
                drop(context().event_loop.take());
                drop(context().entered.take());
                drop(context().scopes.take());
                // Last, since the others free cells.
                alloc::flush_thread();
            });
            tsan::leave_thread();
        }

        static AT_EXIT: ThreadExit = ThreadExit::new(clean_up);
        AT_EXIT.arm()
    }

    /// For the child of a fork. The calls on its stack stay, and are known by their generation.
    pub(super) fn forget_parent(&self) -> ManuallyDrop<Inherited> {
        /// A signal handler may have forked in the midst of a borrow. That one's value then stays.
        fn take<T: Default>(cell: &RefCell<T>) -> T {
            cell.try_borrow_mut().map(|mut it| mem::take(&mut *it)).unwrap_or_default()
        }

        self.cache.forget();
        self.worker.0.set(None);
        self.pool_worker.0.set(None);
        self.pool_scope.0.set(None);
        self.failure.0.set(None);
        self.owner.0.set(None);
        self.chunks.0.set(None);
        self.live_handles.set(None);
        self.name.set(None);
        self.is_simulation_thread.set(false);
        self.is_prepared.set(false);
        ManuallyDrop::new(Inherited {
            _event_loop: take(&self.event_loop),
            _entered: take(&self.entered),
            _scopes: take(&self.scopes),
        })
    }
}

/// What the thread that forked owned in the parent. The child may neither use it nor drop it.
pub(super) struct Inherited {
    _event_loop: Option<ThreadLoop>,
    _entered: Vec<Option<Ref<Header>>>,
    _scopes: Vec<Option<Weak<Header>>>,
}

/// A thread's own event loop, which is closed when the thread lets go of it.
pub(crate) struct ThreadLoop {
    pub handle: Ref<Header>,
    pub close: fn(&Header),
}

impl Drop for ThreadLoop {
    fn drop(&mut self) {
        (self.close)(&self.handle);
    }
}

/// The names of the [`Scoped`] fields.
pub(crate) mod slot {
    pub enum Call {}
    pub enum Cause {}
    pub enum Chunks {}
    pub enum Failure {}
    pub enum LoggedError {}
    pub enum Owner {}
    pub enum PoolScope {}
    pub enum PoolWorker {}
    pub enum Progress {}
    pub enum Step {}
    pub enum Worker {}
}

/// Gives a name in [`slot`] its type.
pub(crate) trait Slot {
    type Value<'a>: ?Sized;
}

/// Lends a value to whatever a thread calls during a scope.
pub(crate) struct Scoped<S: Slot>(Cell<Option<NonNull<S::Value<'static>>>>);

impl<S: Slot> Scoped<S> {
    const fn new() -> Self {
        Self(Cell::new(None))
    }

    /// Has `value` in force until `scope` returns or unwinds.
    #[inline]
    pub fn set<T>(&self, value: Option<&S::Value<'_>>, scope: impl FnOnce() -> T) -> T {
        // SAFETY: only a lifetime changes, and `with` never shows the wrong one.
        let value = unsafe { mem::transmute_copy(&value.map(NonNull::from)) };
        let _restore = scopeguard::guard(self.0.replace(value), |outer| self.0.set(outer));
        scope()
    }

    /// `action` must work for any lifetime, so it can neither keep the value nor store a borrow in it.
    #[inline]
    pub fn with<T>(&self, action: impl FnOnce(Option<&S::Value<'_>>) -> T) -> T {
        // SAFETY: the `set` that lent it is further out on this thread's stack.
        action(self.0.get().map(|value| unsafe { value.as_ref() }))
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.get().is_some()
    }
}

/// Has `cell` hold `value` until the result is dropped.
#[inline]
pub(crate) fn replace_for_now<T: Copy>(cell: &Cell<T>, value: T) -> impl Sized {
    scopeguard::guard(cell.replace(value), |outer| cell.set(outer))
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::{Scoped, Slot};

    impl Slot for u32 {
        type Value<'a> = &'a u32;
    }

    #[test]
    fn a_scope_that_unwinds_puts_the_outer_value_back() {
        let scoped = Scoped::<u32>::new();
        let read = || scoped.with(|value| value.map(|value| **value));
        scoped.set(Some(&&1), || {
            let inner = || scoped.set(Some(&&2), || panic!("with {:?}", read()));
            let payload = catch_unwind(AssertUnwindSafe(inner)).unwrap_err();
            assert_eq!(payload.downcast_ref::<String>().unwrap(), "with Some(2)");
            assert_eq!(read(), Some(1));
        });
        assert_eq!(read(), None);
    }
}
