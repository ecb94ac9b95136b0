//! The header's conventions: statuses, inputs, outputs and callbacks.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use crate::sys;

/// A status other than OK, and its cause.
pub struct Failure {
    pub status: sys::actorrt_status,
    pub message: String,
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    pub fn closed(message: &str) -> Self {
        Self { status: sys::ACTORRT_CLOSED, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self { status: sys::ACTORRT_INVALID_ARGUMENT, message: message.into() }
    }
}

#[inline]
pub fn check(status: sys::actorrt_status) -> Result {
    #[cold]
    fn failure(status: sys::actorrt_status) -> Failure {
        // SAFETY: it has no preconditions, and the text lasts until the next call.
        Failure { status, message: Text(unsafe { sys::actorrt_last_error() }, PhantomData).into() }
    }
    if status == sys::ACTORRT_OK { Ok(()) } else { Err(failure(status)) }
}

/// In nanoseconds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Time(pub i64);

impl Time {
    pub const FOREVER: Self = Self(i64::MAX);

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

/// A C string that the library has lent.
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl Default for Text<'_> {
    fn default() -> Self {
        Self(c"".as_ptr(), PhantomData)
    }
}

impl From<Text<'_>> for String {
    fn from(text: Text<'_>) -> Self {
        // SAFETY: it is a C string for as long as it is lent.
        unsafe { CStr::from_ptr(text.0) }.to_string_lossy().into_owned()
    }
}

/// What is valid as an argument of any function whose parameter has the type `Raw`.
pub trait Input {
    type Raw;
    fn raw(self) -> Self::Raw;
}

/// What a function can write as a `Raw`.
pub trait Output: Default {
    type Raw;
    fn place(&mut self) -> *mut Self::Raw;
}

/// Implements `Input`, given the raw form of a value.
macro_rules! input {
    ($type:ty $(where $generic:ident)? => $raw:ty, |$it:ident| $value:expr) => {
        impl$(<$generic>)? Input for $type {
            type Raw = $raw;
            fn raw(self) -> $raw { let $it = self; $value }
        }
    };
}

/// Implements `Output`, given the field that is written.
macro_rules! output {
    ($type:ty $(where $generic:ident)? => $raw:ty $(, .$field:tt)?) => {
        impl$(<$generic>)? Output for $type {
            type Raw = $raw;
            fn place(&mut self) -> *mut $raw { &raw mut (*self)$(.$field)? }
        }
    };
}

macro_rules! numbers {
    ($($type:ty),*) => { $(input!($type => $type, |it| it); output!($type => $type);)* };
}

numbers!(bool, u16, i32, u32, i64, u64, usize, f64);
input!(Time => i64, |it| it.0);
output!(Time => i64, .0);
input!(&CStr => *const c_char, |it| it.as_ptr());
output!(Text<'_> => *const c_char, .0);

/// Declares a safe method or function for each C function that returns a status.
///
/// The compiler checks the parameters against the header. A slice is passed as a pointer and a
/// count, and a `Callback` as a function, its data and a drop function. `(.0, .1)` lists the
/// outputs that make up a tuple.
macro_rules! calls {
    ($($(#[$meta:meta])* $vis:vis fn $name:ident($($input:tt)*) $(-> $output:ty)?
        = $function:ident $(($(.$part:tt),+))?;)*) => {$(
        $(#[$meta])*
        #[inline]
        #[allow(unused_mut, unused_parens, reason = "it may have no output, or one")]
        $vis fn $name($($input)*) -> Result$(<$output>)? {
            let mut output: ($($output)?) = Default::default();
            // SAFETY: each argument is an `Input`, an `Output`, a slice or a `Callback`.
            let status = unsafe {
                invoke!($function [] ($($input)*) output [$($output)?] [$($($part)+)?])
            };
            check(status).map(|()| output)
        }
    )*};
}

/// Like `calls!`, for the functions that cannot fail.
macro_rules! infallible_calls {
    ($($vis:vis fn $name:ident($($input:tt)*) $(-> $output:ty)? = $function:ident;)*) => {$(
        #[inline]
        $vis fn $name($($input)*) $(-> $output)? {
            // SAFETY: each argument is an `Input` or a `Callback`.
            unsafe { invoke!($function [] ($($input)*) none [] []) }
        }
    )*};
}

/// Turns the parameters into arguments one by one, and then adds the outputs.
macro_rules! invoke {
    ($f:ident [$($raw:tt)*] () $out:ident [] []) => { sys::$f($($raw)*) };
    ($f:ident [$($raw:tt)*] () $out:ident [$type:ty] []) => { sys::$f($($raw)* $out.place()) };
    ($f:ident [$($raw:tt)*] () $out:ident [$type:ty] [$($part:tt)+]) => {
        sys::$f($($raw)* $($out.$part.place()),+)
    };
    ($f:ident [] ($(&)? $it:ident $(, $($next:tt)*)?) $($rest:tt)*) => {
        invoke!($f [$it.raw(),] ($($($next)*)?) $($rest)*)
    };
    ($f:ident [$($raw:tt)*] ($it:ident: &[$type:ty] $(, $($next:tt)*)?) $($rest:tt)*) => {
        invoke!($f [$($raw)* $it.as_ptr().cast(), $it.len(),] ($($($next)*)?) $($rest)*)
    };
    ($f:ident [$($raw:tt)*] ($it:ident: Callback<$type:ty> $(, $($next:tt)*)?) $($rest:tt)*) => {
        invoke!($f [$($raw)* $it.function, $it.data, $it.drop,] ($($($next)*)?) $($rest)*)
    };
    ($f:ident [$($raw:tt)*] ($it:ident: $type:ty $(, $($next:tt)*)?) $($rest:tt)*) => {
        invoke!($f [$($raw)* $it.raw(),] ($($($next)*)?) $($rest)*)
    };
}

/// Calls a function with raw arguments, and gives the one output that follows them. It is unsafe.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut output = Default::default();
        check(sys::$function($($argument,)* Output::place(&mut output))).map(|()| output)
    }};
}

/// An options struct with its defaults, from its init function.
macro_rules! defaults {
    ($init:ident) => {{
        let mut options = Default::default();
        let size = size_of_val(&options);
        // SAFETY: that is its size.
        check(unsafe { sys::$init(&mut options, size) }).map(|()| options)?
    }};
}

/// What the library can hold in a `void*`.
///
/// # Safety
/// It is one word with no padding, and is never changed through a shared reference.
pub unsafe trait Data: Send + Sync + Sized + 'static {}

// SAFETY: it is a pointer.
unsafe impl<T: Send + Sync + 'static> Data for Arc<T> {}

pub fn into_raw<D: Data>(data: D) -> *mut c_void {
    const { assert!(size_of::<D>() == size_of::<*mut c_void>()) };
    // SAFETY: it is one word, which is moved.
    unsafe { mem::transmute_copy(&ManuallyDrop::new(data)) }
}

/// # Safety
/// `data` is a `D`, and is not used again.
pub unsafe extern "C" fn drop_data<D: Data>(data: *mut c_void) {
    // SAFETY: promised by the caller.
    drop(unsafe { mem::transmute_copy::<_, D>(&data) });
}

/// Data or a handle that something else owns.
#[derive(Default)]
pub struct Borrowed<'a, D>(ManuallyDrop<D>, PhantomData<&'a D>);

/// # Safety
/// `data` is a `D` that outlives `'a`.
pub unsafe fn borrow<'a, D: Data>(data: *mut c_void) -> Borrowed<'a, D> {
    // SAFETY: promised by the caller, and the copy is never dropped.
    Borrowed(unsafe { mem::transmute_copy(&data) }, PhantomData)
}

impl<D> Deref for Borrowed<'_, D> {
    type Target = D;

    fn deref(&self) -> &D {
        &self.0
    }
}

impl<D: Output> Output for Borrowed<'_, D> {
    type Raw = D::Raw;
    fn place(&mut self) -> *mut D::Raw {
        self.0.place()
    }
}

/// # Safety
/// `items` has `count` items that outlive `'a`. It may be NULL if there are none.
pub unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    // SAFETY: promised by the caller.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

/// A function that captures nothing, so that its type alone is enough to call it.
pub trait Stateless: Copy + Send + Sync + 'static {}

impl<F: Copy + Send + Sync + 'static> Stateless for F {}

/// # Safety
/// A value of the type has been seen.
pub unsafe fn stateless<F: Stateless>() -> F {
    const { assert!(size_of::<F>() == 0, "a callback cannot capture anything") };
    // SAFETY: it has no bytes, and is a copy of that value.
    unsafe { mem::zeroed() }
}

/// A C callback that ignores its context.
pub fn plain<F: Stateless + Fn()>(_: F) -> sys::actorrt_callback {
    unsafe extern "C" fn call<F: Stateless + Fn()>(_: *mut c_void) {
        // SAFETY: it was passed above.
        unsafe { stateless::<F>()() }
    }
    Some(call::<F>)
}

/// Proof that the library is running a message or a job, and not from inside a blocking wait.
pub struct Turn<'a>(pub(super) PhantomData<&'a *const ()>);

/// A function of the C type `F`, with its data. The default is no function.
#[derive(Default)]
pub struct Callback<F> {
    pub(super) function: F,
    pub(super) data: *mut c_void,
    pub(super) drop: sys::actorrt_callback,
}

// SAFETY: its data is `Send`.
unsafe impl<F> Send for Callback<F> {}

/// Declares the constructor of one kind of `Callback`. The closure is the C function, which passes
/// what the header says that it gets to the Rust function `$f`.
macro_rules! callback {
    ($(#[$meta:meta])* $kind:ty, $name:ident: Fn($($input:ty),*) $(-> $output:ty)? =
        |$f:ident, $data:ident $(, $raw:ident: $type:ty)*| $(-> $result:ty)? $body:block) => {
        impl Callback<$kind> {
            $(#[$meta])*
            pub fn $name<D, F>(data: D, _: F) -> Self
            where D: Data, F: Stateless + Fn(&D, $($input),*) $(-> $output)? {
                unsafe extern "C" fn call<D, F>(data: *mut c_void $(, $raw: $type)*) $(-> $result)?
                where D: Data, F: Stateless + Fn(&D, $($input),*) $(-> $output)? {
                    // SAFETY: the data was passed with this function, and the rest is lent.
                    unsafe {
                        let ($f, $data) = (stateless::<F>(), &*borrow::<D>(data));
                        $body
                    }
                }
                let data = into_raw(data);
                Self { function: Some(call::<D, F>), data, drop: Some(drop_data::<D>) }
            }
        }
    };
}

pub type Run = sys::actorrt_run;

callback! {
    /// It has a turn if it runs as a message of an actor.
    Run, run: Fn(Option<Turn<'_>>) = |f, data, actor: *mut c_void| {
        f(data, (!actor.is_null()).then_some(Turn(PhantomData)));
    }
}

/// A value that is to be taken once, from data that is shared.
pub struct Once<T>(Mutex<Option<T>>);

impl<T> Once<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    pub fn take(&self) -> Option<T> {
        self.0.lock().ok()?.take()
    }
}
