//! Ref-counted objects: what the host knows as handles.

mod live;
mod pointers;
mod tag;
mod teardown;
pub(crate) mod word;

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use crate::base::context::context;
use crate::base::sync::{AtomicU32, Ordering};
use crate::base::{alloc, tsan};
pub(crate) use live::LiveCounts;
pub use live::{LiveGuard, live_count};
pub use pointers::{LastRelease, Lent, Ref, Unreferenced, Weak, WeakHandle, WeakTarget};
pub use tag::{Kind, Tag};
pub use teardown::drop_nested;
pub(crate) use teardown::{Garbage, destroy_elsewhere, destroying_by};
use word::Word;

/// The start of every object. On its own it stands for an object of any kind.
#[repr(C)]
pub struct Header {
    pub(crate) word: Word,
    tag: Tag,
    /// The weak references, plus one until the body is destroyed. The last frees the cell.
    weak: AtomicU32,
    class: &'static Class,
}

/// What is needed to end an object whose type is not known.
struct Class {
    /// What follows the last release: see [`teardown`].
    tear_down: unsafe fn(NonNull<Header>),
    /// The end of that, for an object that was passed on as [`Garbage`].
    destroy: unsafe fn(NonNull<Header>),
    describe: fn(&Header) -> Option<String>,
    cells: alloc::Class,
    is_counted: bool,
}

impl Header {
    /// The object, if it is an `O`.
    #[inline]
    pub fn downcast<O: Typed>(&self) -> Option<&O> {
        // SAFETY: the tag says which type of object this header starts.
        self.is::<O>().then(|| unsafe { self.pointer().cast().as_ref() })
    }

    /// Whether it is an `O` of this process. Unlike `downcast`, this suits one that is destroyed.
    #[inline]
    pub(crate) fn is<O: Typed>(&self) -> bool {
        self.tag.is(O::KIND)
    }

    /// Whether it is an actor of this process.
    #[inline]
    pub(crate) fn is_actor(&self) -> bool {
        self.tag.is(Kind::Actor)
    }

    /// What a report calls it, if it has a name for one.
    pub(crate) fn describe(&self) -> Option<String> {
        (self.class.describe)(self)
    }

    /// Whether `address` lies in the object.
    pub(crate) fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(ptr::from_ref(self).addr()) < self.class.cells.size()
    }

    /// How many references there are, not counting a floating one.
    pub fn reference_count(&self) -> usize {
        let word = self.word.load(Ordering::Acquire);
        tsan::acquire(self);
        let unowned = u64::from(word & (word::FLOATING | word::DEAD) != 0);
        word::references(word).saturating_sub(unowned) as usize
    }

    /// Whether one reference is all that holds it: no other, and no message.
    pub fn is_unique(&self) -> bool {
        let is_unique = self.word.load(Ordering::Acquire) / word::REFERENCE == 1;
        if is_unique {
            tsan::acquire(&tsan::EVERYTHING);
        }
        is_unique
    }
}

/// The contents of one kind of object.
///
/// # Safety
/// No other body has its kind, since [`Header::downcast`] goes by that. [`impl_body`] sees to it.
pub unsafe trait Body: Send + Sync + Sized + 'static {
    /// What its tag says.
    const KIND: Kind;

    /// Called when nothing holds the object any more. Dropping `object` destroys it.
    #[inline(always)]
    fn last_release(object: Unreferenced<Self>) {
        object.destroy();
    }

    /// See [`Header::describe`]. It must take no lock.
    fn describe(_object: &Object<Self>) -> Option<String> {
        None
    }
}

/// Implemented once for each kind that has a body.
#[allow(dead_code, reason = "only the conflict of two implementations matters")]
pub(crate) trait Taken<const KIND: u8> {}

/// Makes a type the [`Body`] of a kind. A second body for that kind does not compile.
macro_rules! impl_body {
    ($body:ty, $kind:ident $(, $method:item)*) => {
        impl $crate::base::handle::Taken<{ $crate::base::handle::Kind::$kind as u8 }> for () {}

        // SAFETY: the line above would conflict with that of another body of this kind.
        unsafe impl $crate::base::handle::Body for $body {
            const KIND: $crate::base::handle::Kind = $crate::base::handle::Kind::$kind;
            $($method)*
        }
    };
}
pub(crate) use impl_body;

/// A header and a body. It exists only inside a [`Ref`], so a borrow of it can be retained.
#[repr(C)]
pub struct Object<B> {
    header: Header,
    body: B,
}

impl<B> Deref for Object<B> {
    type Target = B;

    #[inline]
    fn deref(&self) -> &B {
        &self.body
    }
}

impl<B: Body> Object<B> {
    const CELLS: alloc::Class = {
        let class = match (B::KIND, alloc::Class::fitting(size_of::<Self>())) {
            (Kind::Actor, _) | (_, None) => alloc::Class::ACTOR,
            (_, Some(class)) => class,
        };
        assert!(size_of::<Self>() <= class.size() && align_of::<Self>() <= alloc::ALIGNMENT);
        class
    };

    const COUNTED: Class = Class {
        tear_down: teardown::nested::<B>,
        destroy: teardown::destroy::<B>,
        describe: |header| B::describe(header.downcast()?),
        cells: Self::CELLS,
        is_counted: true,
    };
    const UNCOUNTED: Class = Class { is_counted: false, ..Self::COUNTED };
    const LEAF: Class = Class { tear_down: teardown::leaf::<B>, ..Self::COUNTED };

    /// Moves `body` into a new object.
    #[inline(always)]
    pub fn create(body: B) -> Ref<Self> {
        Self::create_in(&Self::COUNTED, body, 0)
    }

    /// Like `create`. If `is_leaf`, it holds no object and nothing of the host's, and so can be
    /// destroyed at once on any thread.
    #[inline(always)]
    pub(crate) fn create_leaf(body: B, is_leaf: bool) -> Ref<Self> {
        Self::create_in(if is_leaf { &Self::LEAF } else { &Self::COUNTED }, body, 0)
    }

    /// An object that the host never sees, and which stays out of [`live_count`].
    #[inline(always)]
    pub(crate) fn create_private(body: B) -> Ref<Self> {
        Self::create_in(&Self::UNCOUNTED, body, 0)
    }

    /// An object whose word starts with `bits` besides its reference.
    #[inline(always)]
    pub(crate) fn create_with(body: B, bits: u64) -> Ref<Self> {
        Self::create_in(&Self::COUNTED, body, bits)
    }

    #[inline(always)]
    fn create_in(class: &'static Class, body: B, bits: u64) -> Ref<Self> {
        // With nothing to drop in a panic, it is built in its cell and not first on the stack.
        let body = ManuallyDrop::new(body);
        let Some(cell) = context().cache.allocate(Self::CELLS) else {
            std::alloc::handle_alloc_error(Self::CELLS.layout())
        };
        if class.is_counted {
            live::add(1);
        }
        let object = cell.cast::<Self>().as_ptr();
        object.expose_provenance();
        // SAFETY: the cell is ours, and fits. `all_actors` may be reading its first word, so that
        // one is stored atomically and last. Release pairs with `Word::try_retain`.
        unsafe {
            (&raw mut (*object).body).write(ManuallyDrop::into_inner(body));
            (&raw mut (*object).header.tag).write(Tag::new(B::KIND));
            (&raw mut (*object).header.weak).write(AtomicU32::new(1));
            (&raw mut (*object).header.class).write(class);
            // Loom's atomics have to be constructed.
            #[cfg(loom)]
            (&raw mut (*object).header.word).write(Word::new(0));
            ((*object).header.word).store(word::REFERENCE | bits, Ordering::Release);
        }
        Ref(cell.cast(), PhantomData)
    }
}

/// Something that a [`Ref`] can point to.
///
/// # Safety
/// It starts with a [`Header`], and exists only in a cell that this module allocated.
pub unsafe trait Handle: Send + Sync + Sized {
    /// The object, with its type forgotten.
    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the trait's contract.
        unsafe { NonNull::from(self).cast().as_ref() }
    }

    /// A pointer that may reach the whole object, and destroy it. One that is derived from `self` may
    /// do neither, so this has the provenance that the object's creation exposed.
    #[inline]
    fn pointer(&self) -> NonNull<Self> {
        let pointer = ptr::with_exposed_provenance_mut(ptr::from_ref(self).addr());
        // SAFETY: a reference is not null.
        unsafe { NonNull::new_unchecked(pointer) }
    }

    /// A new reference.
    #[inline]
    fn to_ref(&self) -> Ref<Self> {
        self.header().word.retain();
        Ref(self.pointer(), PhantomData)
    }

    /// A reference that does not keep the object alive.
    #[inline]
    fn downgrade(&self) -> Weak<Self> {
        self.header().weak.fetch_add(1, Ordering::Relaxed);
        Weak(self.pointer())
    }
}

// SAFETY: headers are made by `create_in` alone.
unsafe impl Handle for Header {}
// SAFETY: as above, and `Object` is `repr(C)`.
unsafe impl<B: Body> Handle for Object<B> {}

/// A handle of one particular kind.
///
/// # Safety
/// Every header with this kind starts a `Self`.
pub unsafe trait Typed: Handle {
    /// What its tag says.
    const KIND: Kind;
}

// SAFETY: `create_in` tags an object with its body's kind.
unsafe impl<B: Body> Typed for Object<B> {
    const KIND: Kind = B::KIND;
}

/// # Safety
/// The caller gave up the last hold on `object`.
#[inline]
pub(crate) unsafe fn destroy<O: Handle>(object: NonNull<O>) {
    // SAFETY: promised by the caller. It is allocated until it is destroyed.
    unsafe { (object.cast::<Header>().as_ref().class.tear_down)(object.cast()) }
}

/// Every live actor.
pub(crate) fn all_actors() -> Vec<Ref<Header>> {
    let mut actors = Vec::new();
    alloc::for_each_actor_cell(|cell| actors.extend(actor_in(cell)));
    actors
}

/// The same, or `None` if they stay locked for a moment.
pub(crate) fn all_actors_briefly() -> Option<Vec<Ref<Header>>> {
    let mut actors = Vec::new();
    alloc::for_each_actor_cell_briefly(|cell| actors.extend(actor_in(cell))).map(|()| actors)
}

fn actor_in(cell: NonNull<u8>) -> Option<Ref<Header>> {
    // SAFETY: an actor cell's first word is always a `Word`, and one that can be retained belongs to
    // a complete actor.
    unsafe { cell.cast::<Word>().as_ref().try_retain().then(|| Ref::from_raw(cell.cast())) }
}
