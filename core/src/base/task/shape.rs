//! What a task's maker says about its payload.

use std::ffi::c_void;
use std::mem;

use super::TaskHeader;
use crate::base::host::Callback;
use crate::base::{Result, alloc, error};

/// Runs a task. `context` belongs to the actor that it was sent to.
pub type RunFn = unsafe extern "C" fn(payload: *mut c_void, context: *mut c_void);

/// The largest payload.
pub const MAX_SIZE: usize = 1 << 30;
/// The strictest alignment of a payload.
pub const MAX_ALIGNMENT: usize = 1 << 16;

/// Everything about a task but its payload.
#[derive(Clone, Copy)]
pub struct Shape {
    pub(super) size: usize,
    pub(super) alignment: usize,
    pub(super) run: Option<RunFn>,
    pub(super) drop: Option<Callback>,
    /// Whether those two functions are the host's.
    pub(super) is_hosts: bool,
}

impl Shape {
    /// The most that fits the smallest cell, as a method and two arguments do.
    pub const SMALL: usize = alloc::ALIGNMENT.saturating_sub(size_of::<TaskHeader>());

    /// # Safety
    /// With a payload that its maker has filled in, `run` must be safe to call any number of
    /// times, one at a time, and then `drop` once, on any threads.
    #[inline]
    pub unsafe fn new(
        size: usize,
        alignment: usize,
        run: Option<RunFn>,
        drop: Option<Callback>,
    ) -> Result<Self> {
        if size > MAX_SIZE || alignment > MAX_ALIGNMENT || !alignment.is_power_of_two() {
            return Err(Self::refusal(size, alignment));
        }
        Ok(Self { size, alignment, run, drop, is_hosts: true })
    }

    /// The same for a payload that fits a cell, whose checks then cover those of the limits.
    ///
    /// # Safety
    /// As for [`Shape::new`].
    #[inline(always)]
    pub unsafe fn for_cell(
        size: usize,
        alignment: usize,
        run: Option<RunFn>,
        drop: Option<Callback>,
    ) -> Option<Self> {
        let fits = size <= alloc::LARGEST - size_of::<TaskHeader>()
            && alignment <= align_of::<TaskHeader>()
            && alignment.is_power_of_two();
        fits.then_some(Self { size, alignment, run, drop, is_hosts: true })
    }

    /// Of the payload, in bytes.
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    #[cold]
    fn refusal(size: usize, alignment: usize) -> error::Error {
        if size > MAX_SIZE {
            error!(InvalidArgument, "a payload of {size} bytes is over the limit of {MAX_SIZE}")
        } else {
            error!(
                InvalidArgument,
                "an alignment of {alignment} is not a power of two from 1 to {MAX_ALIGNMENT}"
            )
        }
    }

    /// The shape of a task whose payload is a `T`.
    ///
    /// # Safety
    /// `run` must be safe to call with a pointer to a `T`.
    pub unsafe fn of<T: Send>(run: Option<RunFn>) -> Self {
        unsafe extern "C" fn drop_payload<T>(payload: *mut c_void) {
            // SAFETY: a task drops its payload once.
            unsafe { payload.cast::<T>().drop_in_place() }
        }
        Self {
            size: size_of::<T>(),
            alignment: align_of::<T>(),
            run,
            drop: mem::needs_drop::<T>().then_some(drop_payload::<T>),
            is_hosts: false,
        }
    }
}
