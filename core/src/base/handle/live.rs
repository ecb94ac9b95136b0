//! Counts the objects that are alive, for leak checks.

use std::sync::atomic::{AtomicIsize, Ordering};

use crossbeam_utils::CachePadded;

use crate::base::context::{self, context};
use crate::base::{RUNTIME, tsan};

/// The first threads each have a stripe to themselves, and so need no atomic addition.
const OWNED_STRIPES: usize = 128;
const STRIPES: usize = OWNED_STRIPES + 64;

pub struct LiveCounts(Box<[CachePadded<AtomicIsize>; STRIPES]>);

impl Default for LiveCounts {
    fn default() -> Self {
        // Not by way of the stack, of which the host's thread may have little.
        let stripes: Box<[_]> = (0..STRIPES).map(|_| CachePadded::default()).collect();
        Self(stripes.try_into().expect("it has that length"))
    }
}

#[inline(always)]
pub(super) fn add(change: isize) {
    match context().live_handles.get() {
        Some(own) => own.store(own.load(Ordering::Relaxed) + change, Ordering::Release),
        None => find_stripe_and_add(change),
    }
}

#[cold]
#[inline(never)]
fn find_stripe_and_add(change: isize) {
    let thread = context::thread_number() as usize;
    let (owned, shared) = RUNTIME.live_handles.0.split_at(OWNED_STRIPES);
    let own = owned.get(thread).map(|own| &**own);
    context().live_handles.set(own);
    own.unwrap_or(&shared[thread % shared.len()]).fetch_add(change, Ordering::Release);
}

/// The number of live handles. Exact whenever no thread is creating or destroying one.
pub fn live_count() -> usize {
    let counts = RUNTIME.live_handles.0.iter().map(|count| count.load(Ordering::Acquire));
    let count = counts.sum::<isize>().max(0) as usize;
    tsan::acquire(&tsan::EVERYTHING);
    count
}

/// Counts as a live handle while host code may still run with no handle left, so that a host can
/// tell when that code may be unloaded.
pub struct LiveGuard(());

impl Default for LiveGuard {
    fn default() -> Self {
        add(1);
        Self(())
    }
}

impl Drop for LiveGuard {
    fn drop(&mut self) {
        add(-1);
    }
}
