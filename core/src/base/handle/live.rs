//! Counts the objects that are alive, for leak checks.

use std::sync::atomic::{AtomicIsize, Ordering};

use crossbeam_utils::CachePadded;

use crate::base::runtime::{self, PerProcess};
use crate::base::tsan;

/// The first threads each have a stripe to themselves, and so need no atomic addition.
const OWNED_STRIPES: usize = 128;
const STRIPES: usize = OWNED_STRIPES + 64;

static COUNTS: PerProcess<[CachePadded<AtomicIsize>; STRIPES]> =
    PerProcess::new(|| std::array::from_fn(|_| CachePadded::default()));

#[inline]
pub(super) fn add(change: isize) {
    let thread = runtime::thread_number() as usize;
    if let Some(own) = COUNTS[..OWNED_STRIPES].get(thread) {
        own.store(own.load(Ordering::Relaxed) + change, Ordering::Release);
    } else {
        let shared = &COUNTS[OWNED_STRIPES..];
        shared[thread % shared.len()].fetch_add(change, Ordering::Release);
    }
}

/// The number of live handles. Exact whenever no thread is creating or destroying one.
pub fn live_count() -> usize {
    let counts = COUNTS.iter().map(|count| count.load(Ordering::Acquire));
    let count = counts.sum::<isize>().max(0) as usize;
    tsan::acquire(&tsan::EVERYTHING);
    count
}

/// Counts as a live handle while host code may still run with no handle left, so that a host can
/// tell when that code may be unloaded.
pub struct Presence(());

impl Default for Presence {
    fn default() -> Self {
        add(1);
        Self(())
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        add(-1);
    }
}
