//! The monotonic clock, and the CPU clocks.

use std::mem::MaybeUninit;
use std::time::Duration;

pub fn monotonic_time() -> Duration {
    Duration::from_nanos(monotonic_nanoseconds())
}

#[inline]
pub fn monotonic_nanoseconds() -> u64 {
    let mut time = libc::timespec::default();
    // SAFETY: it writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(super) fn read_clock(clock: libc::clockid_t) -> Option<Duration> {
    let mut time = MaybeUninit::uninit();
    // SAFETY: the kernel validates the clock, and fills in `time` when it returns 0.
    let time = unsafe {
        (libc::clock_gettime(clock, time.as_mut_ptr()) == 0).then(|| time.assume_init())?
    };
    Some(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
