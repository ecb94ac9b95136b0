//! Counts the objects that are alive, for leak checks.

use std::sync::atomic::{AtomicIsize, Ordering};

use crossbeam_utils::CachePadded;

use crate::process::{self, PerProcess};

/// Enough that workers rarely share one.
const STRIPES: usize = 64;

static COUNTS: PerProcess<[CachePadded<AtomicIsize>; STRIPES]> =
    PerProcess::new(|| std::array::from_fn(|_| CachePadded::default()));

pub(super) fn add(change: isize) {
    let stripe = process::thread_number() as usize % STRIPES;
    // Release pairs with `live_count`: whoever sees an object gone sees what its destructor did.
    COUNTS[stripe].fetch_add(change, Ordering::Release);
}

/// The number of live handles. Exact whenever no thread is creating or destroying one.
pub fn live_count() -> usize {
    let counts = COUNTS.iter().map(|count| count.load(Ordering::Acquire));
    counts.sum::<isize>().max(0) as usize
}
