//! The monotonic clock, and the CPU clocks.

use std::mem::MaybeUninit;
use std::time::Duration;

pub fn monotonic_time() -> Duration {
    read_clock(libc::CLOCK_MONOTONIC).unwrap_or_default()
}

pub(super) fn read_clock(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = MaybeUninit::uninit();
    // SAFETY: the kernel validates the clock, and fills in `time` when it returns 0.
    let time = unsafe {
        (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
    };
    Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
