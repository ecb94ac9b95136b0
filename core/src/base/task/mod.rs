//! A closure of the host's or of ours: a run function, a drop function and a payload, in one
//! allocation.

mod chain;
mod closure;
mod panic;
mod shape;
mod storage;

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use crate::base::alloc::Cache;
use crate::base::context::context;
use crate::base::sync::Ordering;
use crate::base::{Header, Result, error, runtime, tsan};
pub(crate) use chain::Chain;
pub use closure::Closure;
pub use shape::{MAX_ALIGNMENT, MAX_SIZE, RunFn, Shape};
use storage::Storage;
pub use storage::TaskHeader;

/// What a queue must know about a task besides how to run it.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// It holds a permit of its receiver's `Semaphore`.
    HoldsPermit = 1 << 0,
    /// It is the runtime's own, not a call: the actor's hooks and its event count pass it over.
    Bookkeeping = 1 << 1,
    /// It ends the turn that reaches it, and runs only then.
    AfterTurn = 1 << 2,
    /// It is accepted by an actor that is stopping.
    Reply = 1 << 3,
    /// Its sender looks at the result, so a refusal needs no log line.
    Checked = 1 << 4,
    /// Its payload is a `Closure`.
    Closure = 1 << 5,
    /// It has a future, which fails if it is dropped, so it is no dead letter.
    Answered = 1 << 6,
    /// It passes the turn that reaches it to the thread that it wakes.
    TakesTurn = 1 << 7,
    /// It resumes a suspended call, so a muted actor runs it.
    Resumes = 1 << 8,
    /// It stands for the oldest task in the actor's stash.
    Unstashes = 1 << 9,
    /// It goes ahead of the ordinary messages.
    Urgent = 1 << 10,
    /// It takes room in a mailbox that drops messages when it is full.
    Droppable = 1 << 11,
    /// It stands for messages in the actor's line.
    MarksLine = 1 << 12,
}

/// A task whose payload is being built in place, on its way to a receiver.
pub struct Draft(Storage);

impl Draft {
    /// `receiver` is only remembered: the caller keeps it alive.
    #[inline(always)]
    pub(crate) fn new(shape: &Shape, receiver: &Header) -> Result<Self> {
        let Some(storage) = Storage::allocate(shape) else {
            return Err(no_memory(shape.size));
        };
        Ok(Self::addressed(storage, receiver))
    }

    /// Like `new`, if the thread has a cell at hand. It calls nothing.
    #[inline(always)]
    pub(crate) fn from_cache(
        shape: &Shape,
        receiver: &Header,
        flags: u16,
        cache: &Cache,
    ) -> Option<Self> {
        Storage::take_cached(shape, flags, cache).map(|storage| Self::addressed(storage, receiver))
    }

    #[inline(always)]
    fn addressed(storage: Storage, receiver: &Header) -> Self {
        let receiver = ptr::from_ref(receiver).cast_mut().cast();
        storage.header().next.store(receiver, Ordering::Relaxed);
        Self(storage)
    }

    /// For a task that has no receiver yet, and whose draft the host never sees.
    pub fn unaddressed(shape: &Shape) -> Result<Self> {
        Storage::allocate(shape).map(Self).ok_or_else(|| no_memory(shape.size))
    }

    /// Where to build the payload.
    #[inline]
    pub fn payload(&self) -> *mut c_void {
        self.0.payload()
    }

    /// The actor, batcher or pool that it was reserved from.
    ///
    /// # Safety
    /// That receiver is alive for `'a`.
    #[inline]
    pub unsafe fn receiver<'a>(&self) -> &'a Header {
        // SAFETY: `new` stored it, and the caller promises that it lives.
        unsafe { &*self.0.header().next.load(Ordering::Relaxed).cast() }
    }

    #[inline]
    pub(crate) fn has(&self, flag: Flag) -> bool {
        self.0.has(flag)
    }

    #[inline]
    pub(crate) fn add_flags(&mut self, flags: u16) {
        self.0.add_flags(flags);
    }

    /// # Safety
    /// The payload is filled in.
    #[inline]
    pub unsafe fn finish(self) -> Task {
        // SAFETY: promised by the caller.
        Task::filled(Storage(unsafe { self.finish_unwatched() }.into_raw()))
    }

    /// The same, for a caller that knows that no [sanitizer](tsan) watches.
    ///
    /// # Safety
    /// As for [`Draft::finish`].
    #[inline(always)]
    pub(crate) unsafe fn finish_unwatched(self) -> Task {
        let task = Task(Storage(self.into_raw()));
        task.0.header().next.store(ptr::null_mut(), Ordering::Relaxed);
        task
    }

    /// Passes the draft on to whoever gets the pointer.
    #[inline]
    pub fn into_raw(self) -> NonNull<TaskHeader> {
        ManuallyDrop::new(self).0.0
    }

    /// # Safety
    /// `header` comes from `into_raw`, and the caller gives it up.
    #[inline]
    pub unsafe fn from_raw(header: NonNull<TaskHeader>) -> Self {
        Self(Storage(header))
    }
}

#[cold]
fn no_memory(size: usize) -> error::Error {
    error!(Exhausted, "no memory for a message of {size} bytes")
}

impl Drop for Draft {
    fn drop(&mut self) {
        // SAFETY: this is its last use.
        unsafe { self.0.free(&context().cache) }
    }
}

/// A complete task. Dropping it may run host code.
pub struct Task(Storage);

impl Task {
    #[inline]
    fn filled(storage: Storage) -> Self {
        tsan::release(storage.header());
        Self(storage)
    }

    /// A task of our own. It does its work on the first run.
    #[inline]
    pub(crate) fn from_fn<F: FnOnce() + Send + 'static>(action: F) -> Self {
        unsafe extern "C" fn run<F: FnOnce()>(payload: *mut c_void, _: *mut c_void) {
            // SAFETY: the payload is written below, and such a task is never shared.
            if let Some(action) = unsafe { (*payload.cast::<Option<F>>()).take() } {
                // SAFETY: a payload follows its header.
                panic::contain(unsafe { &*payload.cast::<TaskHeader>().sub(1) }.flags, action);
            }
        }
        // SAFETY: `run` expects exactly this payload, which the storage is then made to fit.
        unsafe {
            let storage = Self::own_storage::<Option<F>>(run::<F>);
            storage.payload().cast::<Option<F>>().write(Some(action));
            Self::filled(storage)
        }
    }

    /// A task of our own that gets its receiver's context. What `action` holds lasts as long as the call.
    #[inline]
    pub(crate) fn from_call<F: Fn(*mut c_void) + Send + 'static>(action: F) -> Self {
        unsafe extern "C" fn run<F: Fn(*mut c_void)>(payload: *mut c_void, to: *mut c_void) {
            // SAFETY: the payload is written below.
            let action = unsafe { &*payload.cast::<F>() };
            panic::contain(0, || action(to));
        }
        // SAFETY: `run` expects exactly this payload, which the storage is then made to fit.
        unsafe {
            let storage = Self::own_storage::<F>(run::<F>);
            storage.payload().cast::<F>().write(action);
            Self::filled(storage)
        }
    }

    /// A task with the same flags, each of whose runs is a call of `run` with this one.
    pub(crate) fn wrapped<F: Fn(&Self, *mut c_void) + Send + 'static>(self, run: F) -> Self {
        unsafe extern "C" fn call<F: Fn(&Task, *mut c_void)>(
            payload: *mut c_void,
            to: *mut c_void,
        ) {
            // SAFETY: the payload is written below.
            let (inner, run) = unsafe { &*payload.cast::<(Task, F)>() };
            panic::contain(0, || run(inner, to));
        }
        // SAFETY: `call` expects exactly this payload, which the storage is then made to fit.
        unsafe {
            let mut outer = Self::own_storage::<(Self, F)>(call::<F>);
            outer.copy_flags(&self.0);
            outer.set(Flag::Closure, false);
            outer.payload().cast::<(Self, F)>().write((self, run));
            Self::filled(outer)
        }
    }

    /// # Safety
    /// As for [`Shape::of`].
    #[inline]
    unsafe fn own_storage<T: Send>(run: RunFn) -> Storage {
        // SAFETY: promised by the caller.
        let storage = Storage::allocate(&unsafe { Shape::of::<T>(Some(run)) });
        storage.unwrap_or_else(|| alloc::handle_alloc_error(Layout::new::<T>()))
    }

    #[inline]
    pub(crate) fn run(&self, context: *mut c_void) {
        runtime::confining_children(|| self.run_unconfined(context));
    }

    /// For a caller that looks out for the child of a fork itself.
    #[inline]
    pub(crate) fn run_unconfined(&self, context: *mut c_void) {
        if let Some(run) = self.0.header().run {
            // SAFETY: promised to `Shape::new`.
            self.0.call(|| unsafe { run(self.payload(), context) });
        }
    }

    /// The same, for one that also knows that no [sanitizer](tsan) watches.
    #[inline(always)]
    pub(crate) fn run_unwatched(&self, context: *mut c_void) {
        if let Some(run) = self.0.header().run {
            // SAFETY: promised to `Shape::new`.
            unsafe { run(self.payload(), context) };
        }
    }

    /// Runs a task that belongs to no actor, and drops it.
    pub(crate) fn run_once(self) {
        self.run(ptr::null_mut());
    }

    #[inline]
    fn payload(&self) -> *mut c_void {
        self.0.payload()
    }

    /// For one that has waited so long that it has left the cache. Many of these in a row overlap their
    /// misses. It is a load, since a prefetch that misses the TLB may be ignored.
    #[inline]
    pub(crate) fn prefetch(&self) {
        std::hint::black_box(self.0.header().flags);
    }

    #[inline]
    pub(crate) fn has(&self, flag: Flag) -> bool {
        self.0.has(flag)
    }

    pub(crate) fn with(mut self, flag: Flag) -> Self {
        self.0.set(flag, true);
        self
    }

    pub(crate) fn with_if(mut self, flag: Flag, is_set: bool) -> Self {
        self.0.set(flag, is_set);
        self
    }

    /// Clears `flag`, and says whether it was set.
    pub(crate) fn take(&mut self, flag: Flag) -> bool {
        let was_set = self.has(flag);
        self.0.set(flag, false);
        was_set
    }

    pub(crate) fn address(&self) -> usize {
        self.0.0.addr().get()
    }

    /// Whether another thread made it. A hint: it may wrongly say no.
    #[inline]
    pub(crate) fn is_foreign(&self, cache: &Cache) -> bool {
        self.0.header().origin != cache.thread_mark()
    }

    /// `drop`, for a caller that has the thread's cache at hand, and knows that no [sanitizer](tsan)
    /// watches.
    #[inline(always)]
    pub(crate) fn drop_unwatched(self, cache: &Cache) {
        let this = ManuallyDrop::new(self);
        // SAFETY: promised to `Shape::new`, and the task is forgotten afterwards.
        unsafe {
            if let Some(drop) = this.0.header().drop {
                drop(this.payload());
            }
            this.0.free(cache);
        }
    }

    #[inline]
    pub(crate) fn into_raw(self) -> NonNull<TaskHeader> {
        ManuallyDrop::new(self).0.0
    }

    /// # Safety
    /// `header` comes from `into_raw`, and the caller gives it up.
    #[inline]
    pub(crate) unsafe fn from_raw(header: NonNull<TaskHeader>) -> Self {
        Self(Storage(header))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        // SAFETY: promised to `Shape::new`, and this is its last use.
        unsafe {
            if let Some(drop) = self.0.header().drop {
                self.0.call(|| drop(self.payload()));
            }
            self.0.free(&context().cache);
        }
    }
}
