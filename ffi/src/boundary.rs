//! The C conventions, written once: every check and every cast of the exports.

use std::any::Any;
use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::ptr::NonNull;
use std::str::Utf8Error;
use std::time::Duration;

use actorrt_core::base::handle::{Kind, Tag, Typed};
use actorrt_core::base::{Error, Handle, Header, Ref, Result, error, tsan};

use crate::status::{self, actorrt_status};

/// Runs the body of an export. An error or a panic becomes a status and the last error.
#[inline]
pub fn guard(body: impl FnOnce() -> Result) -> actorrt_status {
    tsan::in_library(|| guard_unwatched(body))
}

/// The same, for an export that knows that no sanitizer watches.
#[inline(always)]
pub fn guard_unwatched(body: impl FnOnce() -> Result) -> actorrt_status {
    #[cold]
    #[inline(never)]
    fn fail(error: Error) -> actorrt_status {
        status::publish(&error)
    }
    #[cold]
    #[inline(never)]
    fn panicked(_: Box<dyn Any + Send>) -> actorrt_status {
        fail(error!(Internal, "actorrt panicked; please report this"))
    }

    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => actorrt_status::ACTORRT_OK,
        Ok(Err(error)) => fail(error),
        Err(payload) => panicked(payload),
    }
}

#[cold]
fn null(argument: &str) -> Error {
    error!(InvalidArgument, "`{argument}` is NULL")
}

#[cold]
fn immediate(argument: &str) -> Error {
    error!(InvalidArgument, "`{argument}` is a value, and does not refer to an actor")
}

/// An argument that may not be NULL.
#[inline]
pub fn required<T>(value: Option<T>, argument: &str) -> Result<T> {
    value.ok_or_else(|| null(argument))
}

/// The tag of whatever `pointer` points to.
#[inline]
pub unsafe fn tag<T>(pointer: *const T, argument: &str) -> Result<Tag> {
    let pointer = required(NonNull::new(pointer.cast_mut()), argument)?;
    if Tag::is_immediate(pointer.as_ptr()) {
        return Ok(Tag::of_immediate());
    }
    Ok(pointer.byte_add(Tag::OFFSET).cast().read())
}

/// For a fast path, which leaves it to a slow one to say what is wrong. `kind` is not a value's.
#[inline(always)]
pub unsafe fn has_kind<T>(pointer: *const T, kind: Kind) -> bool {
    !pointer.is_null()
        && !Tag::is_immediate(pointer)
        && pointer.byte_add(Tag::OFFSET).cast::<Tag>().read().is(kind)
}

/// Like [`handle`], for a fast path.
#[inline(always)]
pub unsafe fn handle_if_valid<'a, C: Opaque>(pointer: *const C) -> Option<&'a C::Core> {
    if !has_kind(pointer, <C::Core>::KIND) {
        return None;
    }
    Some(&*pointer.cast())
}

/// A handle of any kind. A caller that takes an immediate value too looks for that first.
#[inline]
pub unsafe fn any_handle<'a>(pointer: *const c_void, argument: &str) -> Result<&'a Header> {
    if Tag::is_immediate(pointer) {
        return Err(immediate(argument));
    }
    tag(pointer, argument)?.require_handle(argument)?;
    Ok(&*pointer.cast())
}

/// A C type that stands for one kind of handle.
pub trait Opaque {
    type Core: Typed;
}

#[inline]
pub unsafe fn handle<'a, C: Opaque>(pointer: *const C, argument: &str) -> Result<&'a C::Core> {
    tag(pointer, argument)?.require(<C::Core>::KIND, argument)?;
    Ok(&*pointer.cast())
}

pub unsafe fn optional_handle<'a, C: Opaque>(
    pointer: *const C,
    argument: &str,
) -> Result<Option<&'a C::Core>> {
    (!pointer.is_null()).then(|| handle(pointer, argument)).transpose()
}

/// Takes over a reference that the host gives up, unless it is NULL.
pub unsafe fn take<C: Opaque>(pointer: *mut C, what: &str) -> Result<Option<Ref<C::Core>>> {
    Ok(optional_handle(pointer, what)?.map(|object| Ref::from_raw(object.pointer())))
}

/// `count` items. The pointer may be NULL if there are none.
#[inline]
pub unsafe fn array<'a, T>(items: *const T, count: usize, argument: &str) -> Result<&'a [T]> {
    const MAX_BYTES: usize = 1 << 30;
    if count == 0 {
        return Ok(&[]);
    } else if count > MAX_BYTES / size_of::<T>() {
        return Err(error!(InvalidArgument, "`{argument}` is over the limit of {MAX_BYTES} bytes"));
    }
    required(NonNull::new(items.cast_mut()), argument)
        .map(|_| std::slice::from_raw_parts(items, count))
}

/// Lends a handle to the host.
pub fn lend<C: Opaque>(object: &C::Core) -> *mut C {
    object.pointer().as_ptr().cast()
}

/// Gives a reference to the host.
pub fn give<C: Opaque>(object: Ref<C::Core>) -> *mut C {
    object.into_raw().as_ptr().cast()
}

/// An output argument. It is checked before the work, and written after it.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    #[inline]
    pub unsafe fn new(pointer: *mut T, argument: &str) -> Result<Self> {
        required(Self::optional(pointer), argument)
    }

    #[inline]
    pub unsafe fn optional(pointer: *mut T) -> Option<Self> {
        NonNull::new(pointer).map(Self)
    }

    /// Writes an output that may be NULL. `make` runs only if it is not.
    pub unsafe fn set_optional(pointer: *mut T, make: impl FnOnce() -> T) {
        NonNull::new(pointer).inspect(|pointer| pointer.write(make()));
    }

    /// Writes an output that may be NULL, and that owns nothing.
    pub unsafe fn report(pointer: *mut T, value: T) {
        Self::set_optional(pointer, || value);
    }

    #[inline]
    pub fn set(self, value: T) -> Result {
        // SAFETY: the host passed it as a place to write.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// Text that must be UTF-8. NULL reads as empty.
#[inline]
pub unsafe fn optional_text<'a>(pointer: *const c_char, argument: &str) -> Result<&'a CStr> {
    let text = if pointer.is_null() { c"" } else { CStr::from_ptr(pointer) };
    match text.to_str() {
        Ok(_) => Ok(text),
        Err(cause) => Err(not_utf8(argument, cause)),
    }
}

/// Text that must be there, and be UTF-8.
pub unsafe fn text<'a>(pointer: *const c_char, argument: &str) -> Result<&'a CStr> {
    required(pointer.as_ref(), argument)?;
    optional_text(pointer, argument)
}

/// A path that must be there, in any encoding.
pub unsafe fn path<'a>(pointer: *const c_char, argument: &str) -> Result<&'a Path> {
    required(pointer.as_ref(), argument)?;
    Ok(OsStr::from_bytes(CStr::from_ptr(pointer).to_bytes()).as_ref())
}

#[cold]
pub fn not_utf8(argument: &str, cause: Utf8Error) -> Error {
    error!(InvalidArgument, "`{argument}` is not UTF-8: {cause}")
}

/// Text for people, which is worth keeping even if it is not UTF-8.
pub unsafe fn lossy_text<'a>(pointer: *const c_char) -> Option<Cow<'a, str>> {
    (!pointer.is_null()).then(|| CStr::from_ptr(pointer).to_string_lossy())
}

pub fn duration(nanoseconds: i64) -> Duration {
    match nanoseconds {
        crate::process::ACTORRT_FOREVER => Duration::MAX,
        _ => Duration::from_nanos(nanoseconds.max(0) as u64),
    }
}

pub fn nanoseconds(time: Duration) -> i64 {
    time.as_nanos().try_into().unwrap_or(crate::process::ACTORRT_FOREVER)
}

/// What the host passed as an enum, which may be any number. `values` is indexed by it.
#[inline]
pub unsafe fn choice<E, T: Copy>(raw: MaybeUninit<E>, values: &[T], argument: &str) -> Result<T> {
    let number = raw.as_ptr().cast::<i32>().read();
    choice_if_valid(raw, values).ok_or_else(|| unknown(argument, number))
}

/// The same, for a fast path.
#[inline(always)]
pub unsafe fn choice_if_valid<E, T: Copy>(raw: MaybeUninit<E>, values: &[T]) -> Option<T> {
    const { assert!(size_of::<E>() == size_of::<i32>()) };
    values.get(raw.as_ptr().cast::<u32>().read() as usize).copied()
}

#[cold]
fn unknown(argument: &str, number: i32) -> Error {
    error!(InvalidArgument, "`{argument}` has the unknown value {number}")
}

/// An options struct: `repr(C)`, with its own size as the first field.
pub trait Options: Copy {
    const DEFAULT: Self;
    /// What the exports call an argument of this type.
    const NAME: &str = "options";
    /// Its size in the first release that had it.
    const FIRST_SIZE: usize = size_of::<Self>();

    /// With those that depend on the machine.
    #[inline]
    fn defaults() -> Self {
        Self::DEFAULT
    }
}

fn check_size<T: Options>(size: usize) -> Result {
    const MAX_SIZE: usize = 4096;
    if (T::FIRST_SIZE..=MAX_SIZE).contains(&size) {
        return Ok(());
    }
    let name = T::NAME;
    Err(error!(
        InvalidArgument,
        "`{name}` has a size of {size}: pass its sizeof to its init function"
    ))
}

/// Fills in the defaults for a struct of `size` bytes, whose fields may be fewer or more than ours.
#[inline]
pub unsafe fn init_options<T: Options>(options: *mut T, size: usize) -> actorrt_status {
    guard(|| {
        let options = required(NonNull::new(options), T::NAME)?;
        fill(options, size, &T::defaults())
    })
}

/// Overwrites options that have been through their init function.
pub unsafe fn write_options<T: Options>(options: *mut T, values: &T) -> Result {
    let options = required(NonNull::new(options), T::NAME)?;
    fill(options, options.cast::<usize>().read(), values)
}

#[inline]
unsafe fn fill<T: Options>(options: NonNull<T>, size: usize, values: &T) -> Result {
    if size == size_of::<T>() {
        // A copy of a known size needs no call, and each spawn makes one.
        options.copy_from_nonoverlapping(NonNull::from(values), 1);
    } else {
        check_size::<T>(size)?;
        let (bytes, known) = (options.cast::<u8>(), size.min(size_of::<T>()));
        bytes.copy_from_nonoverlapping(NonNull::from(values).cast(), known);
        bytes.add(known).write_bytes(0, size - known);
    }
    options.cast::<usize>().write(size);
    Ok(())
}

/// The host's options, with defaults for the fields that its header lacked.
#[inline]
pub unsafe fn read_options<T: Options>(options: *const T) -> Result<T> {
    let mut read = T::DEFAULT;
    let Some(&size) = options.cast::<usize>().as_ref() else {
        return Ok(T::defaults());
    };
    if size == size_of::<T>() {
        return Ok(options.read());
    }
    check_size::<T>(size)?;
    let (bytes, known) = (options.cast::<u8>(), size.min(size_of::<T>()));
    if (known..size).any(|offset| bytes.add(offset).read() != 0) {
        return Err(error!(InvalidArgument, "`{}` sets a field that this version lacks", T::NAME));
    }
    bytes.copy_to_nonoverlapping((&raw mut read).cast(), known);
    Ok(read)
}
