//! Handles.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;

use super::raw::*;
use crate::sys;

/// An owned reference, or NULL. The library checks on each use that it is not NULL and is of the
/// right kind, so neither can do harm.
#[repr(transparent)]
pub struct Handle<T>(pub(super) *mut T);

pub type Actor = Handle<sys::actorrt_actor>;
pub type Condition = Handle<sys::actorrt_condition>;
/// NULL is success.
pub type Error = Handle<sys::actorrt_error>;
pub type Executor = Handle<sys::actorrt_executor>;
pub type Future = Handle<sys::actorrt_future>;
pub type Inactivity = Handle<sys::actorrt_inactivity>;
pub type Listener = Handle<sys::actorrt_listener>;
pub type Loop = Handle<sys::actorrt_loop>;
pub type Pool = Handle<sys::actorrt_pool>;
pub type Promise = Handle<sys::actorrt_promise>;
pub type Queue = Handle<sys::actorrt_queue>;
/// An actor, a router, a supervisor or a supervised reference, or a handle of unknown kind.
pub type Reference = Handle<c_void>;
pub type Router = Handle<sys::actorrt_router>;
pub type Scope = Handle<sys::actorrt_scope>;
pub type Simulation = Handle<sys::actorrt_simulation>;
pub type Space = Handle<sys::actorrt_space>;
pub type Stream = Handle<sys::actorrt_stream>;
pub type Subscription = Handle<sys::actorrt_subscription>;
pub type Supervisor = Handle<sys::actorrt_supervisor>;
pub type Task = Handle<sys::actorrt_task>;
pub type Timer = Handle<sys::actorrt_timer>;
pub type Topic = Handle<sys::actorrt_topic>;
pub type Udp = Handle<sys::actorrt_udp>;
/// NULL is nil.
pub type Value = Handle<sys::actorrt_value>;
pub type Watcher = Handle<sys::actorrt_watcher>;

// SAFETY: any handle may be used from any thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}
// SAFETY: it is a pointer.
unsafe impl<T: 'static> Data for Handle<T> {}

impl<T> Handle<T> {
    /// # Safety
    /// `handle` is NULL, or outlives the reference to it.
    pub(super) unsafe fn lent(handle: &*mut T) -> &Self {
        // SAFETY: the layout is the same.
        unsafe { &*ptr::from_ref(handle).cast() }
    }

    pub fn non_null(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn address(&self) -> usize {
        self.0.addr()
    }

    pub fn cast<U>(&self) -> &Handle<U> {
        // SAFETY: the layout is the same.
        unsafe { &*ptr::from_ref(self).cast() }
    }

    pub fn into_cast<U>(self) -> Handle<U> {
        Handle(std::mem::ManuallyDrop::new(self).0.cast())
    }

    /// Whether this is the only reference. A garbage collector's visit may ask.
    pub fn is_unique(&self) -> bool {
        let mut is_unique = false;
        // SAFETY: we hold it.
        unsafe { sys::actorrt_handle_is_unique(self.0.cast(), &mut is_unique) };
        is_unique
    }

    pub fn reference_count(&self) -> Result<usize> {
        // SAFETY: we hold it.
        unsafe { get!(actorrt_handle_reference_count(self.0.cast())) }
    }
}

/// Calls `action` through a C function that calls its callback before it returns. `None` if that
/// has not called it.
///
/// # Safety
/// `function` calls it on this thread, and at most once.
pub(super) unsafe fn run_through<R, F: FnOnce() -> R>(
    function: impl FnOnce(sys::actorrt_callback, *mut c_void) -> sys::actorrt_status,
    action: F,
) -> Result<Option<R>> {
    unsafe extern "C" fn call<R, F: FnOnce() -> R>(data: *mut c_void) {
        // SAFETY: it is the pair below.
        let (action, result) = unsafe { &mut *data.cast::<(Option<F>, Option<R>)>() };
        *result = action.take().map(|action| action());
    }
    let mut data = (Some(action), None);
    check(function(Some(call::<R, F>), (&raw mut data).cast())).map(|()| data.1)
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self(ptr::null_mut())
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        // SAFETY: our reference keeps it alive.
        Self(unsafe { sys::actorrt_retain(self.0.cast()) }.cast())
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { sys::actorrt_release(self.0.cast()) }
    }
}

input!(&Handle<T> where T => *mut T, |it| it.0);
input!(Option<&Handle<T>> where T => *mut T, |it| it.map_or(ptr::null_mut(), Input::raw));
output!(Handle<T> where T => *mut T, .0);

/// A handle whose object is known to hold our `C`.
pub struct Typed<T, C>(pub(super) Handle<T>, pub(super) PhantomData<C>);

/// A weak reference to one.
pub struct Weak<H>(Handle<sys::actorrt_weak>, PhantomData<H>);

impl<T, C> Typed<T, C> {
    pub fn downgrade(&self) -> Result<Weak<Self>> {
        // SAFETY: we hold it.
        Ok(Weak(unsafe { get!(actorrt_weak_create(self.0.0.cast())) }?, PhantomData))
    }
}

impl<T, C> Weak<Typed<T, C>> {
    pub fn upgrade(&self) -> Result<Typed<T, C>> {
        // SAFETY: we hold it.
        let strong: Reference = unsafe { get!(actorrt_weak_upgrade(self.0.0)) }?;
        Ok(Typed(strong.into_cast(), PhantomData))
    }
}

impl<T, C> Deref for Typed<T, C> {
    type Target = Handle<T>;

    fn deref(&self) -> &Handle<T> {
        &self.0
    }
}
