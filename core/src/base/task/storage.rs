//! Where a task lives.
//!
//! ```text
//! in a cell:                    | header | payload |
//! on the heap:   | .. | Layout  | header | payload |
//! ```
//!
//! The payload always follows the header directly. Only a payload that is too large or too
//! strictly aligned for a cell goes on the heap.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::{self, NonNull};

use super::{Flag, RunFn, Shape};
use crate::base::alloc::{Cache, Class};
use crate::base::context::context;
use crate::base::handle::{Kind, Tag};
use crate::base::host::Callback;
use crate::base::sync::AtomicPtr;
use crate::base::tsan;

const HEADER_SIZE: usize = size_of::<TaskHeader>();

/// The start of a task.
#[repr(C, align(32))]
pub struct TaskHeader {
    /// The next task in a mailbox. In a [`Draft`], its receiver.
    pub(crate) next: AtomicPtr<TaskHeader>,
    tag: Tag,
    pub(super) flags: u16,
    /// Meaningless when `flags` has `ON_HEAP`.
    class: Class,
    /// The `thread_mark` of the thread that made it.
    pub(super) origin: u8,
    pub(super) run: Option<RunFn>,
    pub(super) drop: Option<Callback>,
}

const ON_HEAP: u16 = 1 << 15;
const IS_HOSTS: u16 = 1 << 14;

/// The memory of a task, whether or not its payload is filled in.
pub struct Storage(pub NonNull<TaskHeader>);

// SAFETY: promised to `Shape::new`, or required by `Shape::of`.
unsafe impl Send for Storage {}
// SAFETY: a shared borrow reads only the header, which is atomic or constant.
unsafe impl Sync for Storage {}

impl Storage {
    #[inline(always)]
    pub fn allocate(shape: &Shape) -> Option<Self> {
        let cache = &context().cache;
        let (memory, class, flags) = match Self::class_for(shape) {
            Some(class) => (cache.allocate(class)?, class, 0),
            None => (Self::allocate_on_heap(shape.size, shape.alignment)?, Class::ACTOR, ON_HEAP),
        };
        // SAFETY: it has just been allocated so.
        Some(unsafe { Self::begin(memory, class, flags, shape, cache) })
    }

    /// The same, if the thread has a cell at hand. It calls nothing.
    #[inline(always)]
    pub fn take_cached(shape: &Shape, flags: u16, cache: &Cache) -> Option<Self> {
        let class = Self::class_for(shape)?;
        // SAFETY: the cell is of that class.
        let storage = unsafe { Self::begin(cache.take_cached(class)?, class, flags, shape, cache) };
        if class != Class::SMALLEST {
            cache.prefetch_whole(class, HEADER_SIZE + shape.size);
        }
        Some(storage)
    }

    #[inline(always)]
    fn class_for(shape: &Shape) -> Option<Class> {
        if shape.alignment > align_of::<TaskHeader>() {
            return None;
        }
        Class::fitting(HEADER_SIZE + shape.size)
    }

    /// # Safety
    /// `memory` is the caller's, fits `shape`, and comes from where `class` and `flags` say.
    #[inline(always)]
    unsafe fn begin(
        memory: NonNull<u8>,
        class: Class,
        flags: u16,
        shape: &Shape,
        cache: &Cache,
    ) -> Self {
        let header = TaskHeader {
            next: AtomicPtr::new(ptr::null_mut()),
            tag: Tag::new(Kind::Message),
            class,
            flags: flags | if shape.is_hosts { IS_HOSTS } else { 0 },
            origin: cache.thread_mark(),
            run: shape.run,
            drop: shape.drop,
        };
        // SAFETY: promised by the caller.
        unsafe { memory.cast().write(header) };
        Self(memory.cast())
    }

    /// Where the header goes in a heap allocation.
    fn header_offset(layout: Layout) -> usize {
        (size_of::<Layout>() + HEADER_SIZE).next_multiple_of(layout.align()) - HEADER_SIZE
    }

    #[cold]
    fn allocate_on_heap(size: usize, alignment: usize) -> Option<NonNull<u8>> {
        let payload = Layout::from_size_align(size, alignment).ok()?;
        let payload = payload.align_to(align_of::<TaskHeader>()).ok()?;
        let offset = Self::header_offset(payload);
        let size = offset + HEADER_SIZE + payload.size();
        let layout = Layout::from_size_align(size, payload.align()).ok()?;
        // SAFETY: the size is not zero, and `offset` leaves aligned room for the layout.
        unsafe {
            let header = NonNull::new(alloc::alloc(layout))?.add(offset);
            header.cast::<Layout>().sub(1).write(layout);
            Some(header)
        }
    }

    #[inline]
    pub fn header(&self) -> &TaskHeader {
        // SAFETY: we own it.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn payload(&self) -> *mut c_void {
        // SAFETY: the allocation reaches at least this far.
        unsafe { self.0.add(1).as_ptr().cast() }
    }

    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        self.header().flags & flag as u16 != 0
    }

    #[inline]
    pub fn set(&mut self, flag: Flag, on: bool) {
        // SAFETY: we own it, and it is in no queue.
        let flags = unsafe { &mut self.0.as_mut().flags };
        *flags = if on { *flags | flag as u16 } else { *flags & !(flag as u16) };
    }

    #[inline]
    pub fn add_flags(&mut self, flags: u16) {
        // SAFETY: we own it, and it is in no queue.
        unsafe { self.0.as_mut().flags |= flags };
    }

    pub fn copy_flags(&mut self, from: &Self) {
        self.add_flags(from.header().flags & !(ON_HEAP | IS_HOSTS));
    }

    /// Calls `run` or `drop`.
    #[inline(always)]
    pub fn call(&self, function: impl FnOnce()) {
        #[cold]
        #[inline(never)]
        fn watched(header: &TaskHeader, function: impl FnOnce()) {
            tsan::acquire(header);
            if header.flags & IS_HOSTS != 0 {
                tsan::in_host(function);
            } else {
                function();
            }
            tsan::release(header);
        }
        if tsan::are_watched() { watched(self.header(), function) } else { function() }
    }

    /// # Safety
    /// `self` is not used afterwards.
    #[inline]
    pub unsafe fn free(&self, cache: &Cache) {
        let TaskHeader { class, flags, .. } = *self.header();
        // SAFETY: this undoes `allocate`.
        unsafe {
            if flags & ON_HEAP == 0 {
                cache.free(self.0.cast(), class);
            } else {
                free_on_heap(self.0);
            }
        }
    }
}

/// # Safety
/// `header` comes from [`Storage::allocate_on_heap`], and is not used afterwards.
#[cold]
#[inline(never)]
unsafe fn free_on_heap(header: NonNull<TaskHeader>) {
    // SAFETY: its layout lies in front of it.
    unsafe {
        let layout = header.cast::<Layout>().sub(1).read();
        alloc::dealloc(header.cast::<u8>().sub(Storage::header_offset(layout)).as_ptr(), layout);
    }
}

#[cfg(not(loom))]
const _: () = assert!(HEADER_SIZE == 32 && std::mem::offset_of!(TaskHeader, tag) == Tag::OFFSET);
