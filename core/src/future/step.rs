//! The running step of a call that has a future: its code from one suspension to the next.
//!
//! A step and a cancel that reaches it agree under the future's lock. If the step takes a tuple, a
//! signal or a received value first, the cancel fails. If the cancel is first, the step is refused.

use std::cell::Cell;
use std::ptr;

use super::cancel::cancelled;
use super::upstream::Upstream;
use super::{Future, Promise, State};
use crate::error::Result;
use crate::handle::{Handle, Weak};
use crate::{actor, process};

struct Step<'a> {
    future: &'a Future,
    /// Its address, or zero. Another actor's turn may run inside the step, and is no part of it.
    actor: usize,
    /// Its host runs it unclaimed, so a cancel settles the future without the call knowing yet.
    is_unclaimed: bool,
}

thread_local! {
    static CURRENT: Cell<*const Step<'static>> = const { Cell::new(ptr::null()) };
    /// How often this thread has taken something.
    static TAKINGS: Cell<u32> = const { Cell::new(0) };
}

#[inline]
fn running_actor() -> usize {
    actor::with_current(|actor| actor.map_or(0, |it| ptr::from_ref(it).addr()))
}

#[inline]
fn enter<T>(future: Option<&Future>, is_unclaimed: bool, action: impl FnOnce() -> T) -> T {
    struct Restore(*const Step<'static>);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let step = future.map(|future| Step { future, actor: running_actor(), is_unclaimed });
    let _restore =
        Restore(CURRENT.replace(step.as_ref().map_or(ptr::null(), ptr::from_ref).cast()));
    action()
}

/// Runs `action` as a step of the call that is to answer `future`, or of none.
#[inline]
pub(crate) fn run<T>(future: Option<&Future>, action: impl FnOnce() -> T) -> T {
    enter(future, false, action)
}

/// For a host that suspends its calls by its own means, and has not told this one of a cancel.
pub fn run_for_host(promise: &Promise, action: impl FnOnce()) {
    enter(Some(&promise.future().unwrap_or_else(|| promise.stand_in())), true, action);
}

/// Calls `note` with the state of the running step's future, if there is one and it may take.
#[inline]
fn admit(note: impl FnOnce(&mut State)) -> Result {
    // SAFETY: it is set only while `enter` is on this thread's stack.
    let Some(step) = (unsafe { CURRENT.get().as_ref() }) else { return Ok(()) };
    // After a fork it is still set, but the future is the parent's.
    if step.actor != running_actor() || step.future.header().downcast::<Future>().is_none() {
        return Ok(());
    }
    let mut state = step.future.state.lock();
    let is_refused = match state.outcome {
        None => state.is_withdrawn,
        Some(_) => step.is_unclaimed && state.is_cancelled(),
    };
    // One that holds something may need more to finish with it.
    if is_refused && !state.has_taken {
        return Err(cancelled());
    } else if state.outcome.is_none() {
        note(&mut state);
    }
    Ok(())
}

/// Call before the running code is given something that is used up. It runs no host code.
#[inline]
pub(crate) fn take() -> Result {
    admit(|state| state.has_taken = true)?;
    TAKINGS.set(TAKINGS.get().wrapping_add(1));
    Ok(())
}

/// Like [`take`], for a `wait` that has yet to be served. A cancel can end the step's first such.
pub(super) fn request(wait: Weak<Future>) -> Result {
    admit(|state| {
        match state.upstream() {
            Upstream::Requested(earlier) if earlier.is_alive() => state.has_taken = true,
            _ => state.set_upstream(Upstream::Requested(wait.clone())),
        }
        if let Some(links) = state.links() {
            links.add_request(wait);
        }
    })
}

/// A moment on one thread. A coroutine that never suspends has no step of its own, so its promise
/// tells by this whether it took anything. The default is no moment.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(2))]
pub(super) struct Mark {
    thread: u16,
    takings: u32,
}

impl Mark {
    pub fn now() -> Self {
        Self { thread: (process::thread_number() as u16).max(1), takings: TAKINGS.get() }
    }

    /// Whether this is its thread, and has taken something since.
    pub fn is_before_a_take(self) -> bool {
        self.thread != 0 && {
            let now = Self::now();
            now.thread == self.thread && now.takings != self.takings
        }
    }
}
