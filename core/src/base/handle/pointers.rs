//! The ways to hold an object: owning, lent for a send, weakly, and on its way to destruction.

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::ptr::{self, NonNull};

use super::word::Word;
use super::{Body, Handle, Header, Object, Typed, destroy, impl_body, live};
use crate::base::context::context;
use crate::base::sync::Ordering;
use crate::base::{Value, alloc, tsan};

/// An owning reference.
pub struct Ref<O: Handle>(pub(super) NonNull<O>, pub(super) PhantomData<O>);

// SAFETY: every `Handle` is `Send + Sync`, and the count is atomic.
unsafe impl<O: Handle> Send for Ref<O> {}
// SAFETY: as above.
unsafe impl<O: Handle> Sync for Ref<O> {}

impl<O: Handle> Ref<O> {
    /// Passes the reference on to whoever gets the pointer.
    pub fn into_raw(self) -> NonNull<O> {
        ManuallyDrop::new(self).0
    }

    /// # Safety
    /// The caller owns a reference to `object`, and gives it up.
    pub unsafe fn from_raw(object: NonNull<O>) -> Self {
        Self(object, PhantomData)
    }

    /// The same reference, with its type forgotten.
    pub(crate) fn upcast(self) -> Ref<Header> {
        Ref(self.into_raw().cast(), PhantomData)
    }

    /// A drop that never destroys the object: the last hold is given back instead.
    pub(crate) fn release_if_shared(self) -> Option<Self> {
        let this = ManuallyDrop::new(self);
        (!this.header().word.release_if_shared()).then(|| ManuallyDrop::into_inner(this))
    }

    /// Leaves the reference to whoever next retains the object or sends it a message.
    pub fn float(self) {
        self.header().word.float();
        mem::forget(self);
    }
}

/// What is left of a release that was an object's last. Dropping this destroys the object.
#[repr(transparent)]
pub struct LastRelease(NonNull<Header>);

impl Drop for LastRelease {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: its maker gave up the last hold.
        unsafe { destroy(self.0) }
    }
}

impl Ref<Header> {
    /// The part of a drop that cannot panic and calls nothing. It does nothing while a sanitizer watches.
    #[inline(always)]
    pub fn begin_release(self) -> Result<Option<LastRelease>, Self> {
        if tsan::are_watched() {
            return Err(self);
        }
        let this = ManuallyDrop::new(self);
        Ok(this.word.release().then(|| LastRelease(this.0)))
    }

    /// The same reference, if the object is an `O`.
    pub(crate) fn into_typed<O: Typed>(self) -> Option<Ref<O>> {
        self.is::<O>().then(|| Ref(self.into_raw().cast(), PhantomData))
    }
}

impl<O: Handle> Deref for Ref<O> {
    type Target = O;

    #[inline]
    fn deref(&self) -> &O {
        // SAFETY: our reference keeps it alive.
        unsafe { self.0.as_ref() }
    }
}

impl<O: Handle> Clone for Ref<O> {
    #[inline]
    fn clone(&self) -> Self {
        self.to_ref()
    }
}

impl<O: Handle> Drop for Ref<O> {
    #[inline]
    fn drop(&mut self) {
        if self.header().word.release() {
            // SAFETY: ours was the last hold.
            unsafe { destroy(self.0) }
        }
    }
}

/// A handle that the host has lent for a send, and that is valid only until the message is queued:
/// the message may then run, and give up the last hold.
///
/// A `&O` argument must stay valid until its function returns, so it cannot stand for that.
pub struct Lent<'a, O: Handle>(NonNull<O>, PhantomData<&'a O>);

impl<'a, O: Handle> Lent<'a, O> {
    /// To call a method that takes `self`.
    #[inline]
    pub fn new(object: &'a O) -> Self {
        Self(object.pointer(), PhantomData)
    }

    /// For a send that is not worth avoiding the count. A floating reference stays as it is.
    pub fn hold(self) -> Ref<O> {
        self.header().word.add_reference();
        Ref(self.0, PhantomData)
    }
}

impl<O: Handle> Deref for Lent<'_, O> {
    type Target = O;

    #[inline]
    fn deref(&self) -> &O {
        // SAFETY: whatever queues the message consumes `self` first.
        unsafe { self.0.as_ref() }
    }
}

/// A reference that keeps only the header.
pub struct Weak<O: Handle>(pub(super) NonNull<O>);

// SAFETY: as for `Ref`.
unsafe impl<O: Handle> Send for Weak<O> {}
// SAFETY: as for `Ref`.
unsafe impl<O: Handle> Sync for Weak<O> {}

impl<O: Handle> Weak<O> {
    /// Private, since the body that it leads to may be gone.
    fn header(&self) -> &Header {
        // SAFETY: our weak count keeps the cell, and the header outlives the body.
        unsafe { self.0.cast().as_ref() }
    }

    /// The object's, which no other takes while this lives.
    pub(crate) fn address(&self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub(crate) fn word(&self) -> &Word {
        &self.header().word
    }

    /// Whether the object was made before this process was forked.
    pub(crate) fn is_inherited(&self) -> bool {
        !self.header().tag.is_handle()
    }

    /// `None` once the object's destruction is certain.
    pub fn upgrade(&self) -> Option<Ref<O>> {
        (self.header().word.try_retain()).then(|| Ref(self.0, PhantomData))
    }

    /// A hint: the object may go at any moment.
    pub(crate) fn is_alive(&self) -> bool {
        !self.header().word.is_dead()
    }

    /// Whether this refers to `object`.
    pub fn is(&self, object: &O) -> bool {
        ptr::eq(self.0.as_ptr(), object)
    }
}

impl Weak<Header> {
    /// Whether it is, or was, an `O` of this process.
    #[inline]
    pub(crate) fn is_a<O: Typed>(&self) -> bool {
        self.header().is::<O>()
    }

    /// It reaches more than the header only while something keeps the object alive.
    #[inline]
    pub(crate) fn pointer(&self) -> NonNull<Header> {
        self.0
    }

    /// The object, if it is still alive and is an `O`.
    pub(crate) fn upgrade_to<O: Typed>(&self) -> Option<Ref<O>> {
        self.is_a::<O>().then(|| self.upgrade())??.into_typed()
    }
}

impl<O: Handle> Clone for Weak<O> {
    fn clone(&self) -> Self {
        self.header().weak.fetch_add(1, Ordering::Relaxed);
        Self(self.0)
    }
}

impl<O: Handle> Drop for Weak<O> {
    fn drop(&mut self) {
        // SAFETY: the count is ours, and the class is the object's.
        unsafe { release_weak(self.0.cast(), self.header().class.cells) }
    }
}

/// # Safety
/// The caller gives up one weak count of `object`, whose cell is one of `cells`.
#[inline(always)]
unsafe fn release_weak(object: NonNull<Header>, cells: alloc::Class) {
    // SAFETY: that count keeps the header.
    let weak = unsafe { &object.as_ref().weak };
    // A count of one is ours alone, which spares most objects the subtraction. Each Release
    // pairs with the Acquire of the thread that frees the cell.
    if weak.load(Ordering::Acquire) == 1 || weak.fetch_sub(1, Ordering::AcqRel) == 1 {
        // SAFETY: the body is gone, and so is every other pointer to the cell.
        unsafe { context().cache.free(object.cast(), cells) }
    }
}

/// A weak reference as a handle of its own, for hosts.
pub type WeakHandle = Object<WeakTarget>;

/// What a [`WeakHandle`] refers to.
pub enum WeakTarget {
    /// An object, which may be gone.
    Object(Weak<Header>),
    /// A value that has no object, and so never goes.
    Immediate(Value),
}

impl_body!(WeakTarget, Weak);

/// An object that nothing holds, still whole until this is dropped.
pub struct Unreferenced<B: Body>(pub(super) NonNull<Object<B>>);

// SAFETY: every `Body` is `Send`.
unsafe impl<B: Body> Send for Unreferenced<B> {}

impl<B: Body> Deref for Unreferenced<B> {
    type Target = Object<B>;

    fn deref(&self) -> &Object<B> {
        // SAFETY: only our drop destroys it.
        unsafe { self.0.as_ref() }
    }
}

impl<B: Body> Unreferenced<B> {
    /// A drop that is sure to be inlined.
    #[inline(always)]
    pub(super) fn destroy(self) {
        // SAFETY: it is not dropped as well.
        unsafe { ManuallyDrop::new(self).end() }
    }

    /// # Safety
    /// This is its last use.
    #[inline(always)]
    unsafe fn end(&mut self) {
        let is_counted = self.header.class.is_counted;
        // SAFETY: nothing else can reach the body. Weak references touch only the header.
        unsafe { ptr::drop_in_place(&raw mut (*self.0.as_ptr()).body) };
        // SAFETY: the body had one weak count.
        unsafe { release_weak(self.0.cast(), Object::<B>::CELLS) };
        if is_counted {
            live::add(-1);
        }
    }
}

impl<B: Body> Drop for Unreferenced<B> {
    fn drop(&mut self) {
        // SAFETY: nothing follows a drop.
        unsafe { self.end() }
    }
}
