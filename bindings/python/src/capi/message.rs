//! Messages and batcher items, which are built in the library's own memory.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::{ptr, vec};

use super::actor::{ActorOf, Context};
use super::handle::*;
use super::raw::*;
use crate::sys;

/// A message that has its place in a mailbox or a batcher, and no contents yet.
pub struct Reserved<'a, T>(Draft<'a>, *mut c_void, PhantomData<fn(T)>);

/// One that has its contents. It must be committed.
#[must_use]
pub struct Draft<'a>(*mut sys::actorrt_message, PhantomData<&'a ()>);

// SAFETY: any thread may commit a message.
unsafe impl Send for Draft<'_> {}
// SAFETY: as above, and it has no `T` yet.
unsafe impl<T> Send for Reserved<'_, T> {}

/// For messages whose data is an `Option<T>`.
#[inline]
fn message_type<T>(run: Run) -> sys::actorrt_message_type {
    unsafe extern "C" fn drop<T>(data: *mut c_void) {
        // SAFETY: the data is written before the message is committed.
        unsafe { data.cast::<Option<T>>().drop_in_place() }
    }
    let (size, alignment) = (size_of::<Option<T>>(), align_of::<Option<T>>());
    sys::actorrt_message_type { size, alignment, run, drop: Some(drop::<T>) }
}

/// # Safety
/// `run` takes an `Option<T>` as its data, and `reserve` is one of the library's functions.
#[inline]
unsafe fn reserve<'a, T: Send + 'static>(
    run: Run,
    reserve: impl FnOnce(&sys::actorrt_message_type, &mut Reserved<'a, T>) -> u32,
) -> Result<Reserved<'a, T>> {
    let mut place = Reserved(Draft(ptr::null_mut(), PhantomData), ptr::null_mut(), PhantomData);
    check(reserve(&message_type::<T>(run), &mut place)).map(|()| place)
}

/// # Safety
/// `data` is an `Option<T>`, `context` is a `C`, and a value of `F` has been seen.
unsafe extern "C" fn run_once<T, C: Context, F: Stateless + Fn(T, Turn<'_>, &C)>(
    data: *mut c_void,
    context: *mut c_void,
) {
    // SAFETY: promised by the caller.
    unsafe {
        if let Some(contents) = (*data.cast::<Option<T>>()).take() {
            stateless::<F>()(contents, Turn(PhantomData), &borrow(context));
        }
    }
}

impl<C: Context> ActorOf<C> {
    /// For a message that runs once.
    #[inline]
    pub fn reserve<T, F>(&self, how: u32, _: F) -> Result<Reserved<'_, T>>
    where
        T: Send + 'static,
        F: Stateless + Fn(T, Turn<'_>, &C),
    {
        // SAFETY: the function matches the contents.
        unsafe {
            reserve(Some(run_once::<T, C, F>), |layout, Reserved(draft, data, _)| {
                sys::actorrt_actor_reserve(self.0.0, how, layout, ptr::null(), &mut draft.0, data)
            })
        }
    }

    /// Sends such a message for each of `items`, up to the first refusal.
    pub fn enqueue_all<T, F>(&self, how: u32, items: &mut vec::IntoIter<T>, _: F) -> Result
    where
        T: Send + 'static,
        F: Stateless + Fn(T, Turn<'_>, &C),
    {
        unsafe extern "C" fn build<T>(items: *mut c_void, data: *mut c_void) -> bool {
            // SAFETY: they are the items below, and the data has the size and alignment asked for.
            unsafe { data.cast::<Option<T>>().write((*items.cast::<vec::IntoIter<T>>()).next()) };
            true
        }
        let (layout, site) = (message_type::<T>(Some(run_once::<T, C, F>)), ptr::null());
        let (count, build, items) = (items.len(), build::<T>, ptr::from_mut(items).cast());
        // SAFETY: the functions match the contents, and `build` is called before this returns.
        check(unsafe {
            sys::actorrt_actor_enqueue_all(self.0.0, how, &layout, site, count, Some(build), items)
        })
    }
}

impl<'a, T> Reserved<'a, T> {
    #[inline]
    pub fn fill(self, contents: T) -> Draft<'a> {
        // SAFETY: it was reserved with this size and alignment.
        unsafe { self.1.cast::<Option<T>>().write(Some(contents)) };
        self.0
    }
}

input!(Draft<'_> => *mut sys::actorrt_message, |it| it.0);

impl Draft<'_> {
    calls! {
        pub fn tell(self) = actorrt_message_commit;
        fn commit_async(self) -> Future = actorrt_message_commit_async;
        pub fn ask(self) -> Future = actorrt_message_commit_ask;
        pub fn after(self, delay: Time) -> Timer = actorrt_message_commit_after;
    }

    /// The library gives no future for a message that is within the bound at once.
    pub fn tell_async(self) -> Result<Future> {
        Ok(self.commit_async()?.non_null().unwrap_or_else(Future::nil))
    }
}

pub type Batcher<T> = Typed<sys::actorrt_batcher, T>;

impl<T: Send + Sync + 'static> Batcher<T> {
    /// `process` runs as a message of `actor`, and gets the means to take the batch.
    pub fn new(
        actor: &Actor,
        (latency, capacity, limit): (Time, usize, usize),
        process: impl Fn(Turn<'_>, &dyn Fn() -> Result<Vec<T>>) + Send + Sync + 'static,
    ) -> Result<Self> {
        let defaults = defaults!(actorrt_batcher_options_init);
        let options =
            sys::actorrt_batcher_options { latency_ns: latency.0, capacity, limit, ..defaults };
        let state = Arc::new((OnceLock::<Weak<Self>>::new(), process));
        let Callback { function, data, drop } = Callback::run(state.clone(), |state, turn| {
            let weak = state.0.get().expect("it is set before the first push");
            state.1(turn.expect("it is a message"), &|| weak.upgrade()?.pop());
        });
        // SAFETY: the options are initialized, and the rest is a `Callback`.
        let made = unsafe { get!(actorrt_batcher_create(actor.0, &options, function, data, drop)) };
        let batcher = Self(made?, PhantomData);
        _ = state.0.set(batcher.downgrade()?);
        Ok(batcher)
    }

    pub fn reserve(&self, delivery: u32) -> Result<Reserved<'_, T>> {
        // SAFETY: an item has no function.
        unsafe {
            reserve(None, |layout, Reserved(draft, data, _)| {
                sys::actorrt_batcher_reserve(self.0.0, delivery, layout, &mut draft.0, data)
            })
        }
    }

    fn pop(&self) -> Result<Vec<T>> {
        let (mut items, mut count) = (ptr::null(), 0);
        // SAFETY: the batch is ours alone, and keeps the items that `Reserved::fill` wrote.
        unsafe {
            let batch: Handle<_> = get!(actorrt_batcher_pop(self.0.0))?;
            check(sys::actorrt_batch_items(batch.0, &mut items, &mut count))?;
            let take =
                |item: &*mut c_void| (*item.cast::<Option<T>>()).take().expect("it is filled");
            Ok(slice(items, count).iter().map(take).collect())
        }
    }

    calls! {
        pub fn flush(&self) -> Future = actorrt_batcher_flush;
    }
}
