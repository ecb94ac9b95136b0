//! The payload for hosts that pass a pointer instead of building their data in place.

use std::ffi::c_void;

use super::{Draft, Flag, RunFn, Shape, Task};
use crate::base::{Result, UserData, tsan};

/// A host's function and the pointer to call it with.
pub struct Closure {
    run: Option<RunFn>,
    context: UserData,
}

impl Closure {
    /// # Safety
    /// `run` must be safe to call with `context` and the receiver's own, on any thread.
    pub unsafe fn new(run: Option<RunFn>, context: UserData) -> Self {
        Self { run, context }
    }

    /// Calls it in the turn of the actor whose context is `receiver`.
    pub(crate) fn call(&self, receiver: *mut c_void) {
        if let Some(run) = self.run {
            // SAFETY: promised to `new`.
            self.context.lend(|data| unsafe { run(data, receiver) });
        }
    }

    /// Moves it into the draft that `reserve` makes for the shape that it is given.
    pub fn into_task(self, reserve: impl FnOnce(&Shape) -> Result<Draft>) -> Result<Task> {
        unsafe extern "C" fn run(payload: *mut c_void, receiver: *mut c_void) {
            // SAFETY: the payload is written below.
            unsafe { &*payload.cast::<Closure>() }.call(receiver);
        }
        // SAFETY: `run` expects a `Closure`, and the draft has room for one.
        unsafe {
            let draft = reserve(&Shape::of::<Self>(Some(run)))?;
            draft.payload().cast::<Self>().write(self);
            Ok(draft.finish().with(Flag::Closure))
        }
    }
}

impl Task {
    /// The host's data: the pointer that it passed, or else the payload that it built.
    pub(crate) fn host_data(&self) -> *mut c_void {
        tsan::acquire(self.0.header());
        if self.has(Flag::Closure) {
            // SAFETY: only `into_task` sets that flag.
            unsafe { &*self.payload().cast::<Closure>() }.context.pointer()
        } else {
            self.payload()
        }
    }
}
