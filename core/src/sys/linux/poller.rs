//! Waiting for descriptors, for a deadline and for other threads, in one system call.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;
use std::{ops, ptr};

use super::checked;
use super::clock::monotonic_time;

/// How many descriptors one wait reports. The rest come first in the next.
const BATCH: usize = 256;

/// # Safety
/// `result` is that of a call that makes a descriptor.
unsafe fn owned(result: c_int) -> io::Result<OwnedFd> {
    // SAFETY: a new descriptor is ours alone.
    checked(result).map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// Whether the other side of a pipe or a terminal has gone, or goes within `timeout`.
pub(super) fn hangs_up_within(fd: RawFd, timeout: Duration) -> bool {
    let (mut polled, deadline) =
        (libc::pollfd { fd, events: 0, revents: 0 }, monotonic_time() + timeout);
    loop {
        let milliseconds = deadline.saturating_sub(monotonic_time()).as_millis() as c_int;
        // SAFETY: there is one entry, and the kernel validates its descriptor.
        match checked(unsafe { libc::poll(&mut polled, 1, milliseconds) }) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            _ => return polled.revents & libc::POLLHUP != 0,
        }
    }
}

/// A descriptor that is readable from `wake` until `clear`.
pub struct Waker(File);

impl Waker {
    pub fn new() -> io::Result<Self> {
        // SAFETY: it takes no pointer, and makes a descriptor.
        unsafe { owned(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK)) }
            .map(|descriptor| Self(descriptor.into()))
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Each wake is an edge, so a poller that watches for [`Trigger::Edge`] need not clear it.
    pub fn wake(&self) {
        // It fails only if it is readable already.
        _ = (&self.0).write(&1_u64.to_ne_bytes());
    }

    pub fn clear(&self) {
        // It fails only if it is clear already.
        _ = (&self.0).read(&mut [0; 8]);
    }
}

/// A descriptor that becomes readable at a deadline.
pub struct DeadlineTimer(OwnedFd);

impl DeadlineTimer {
    pub fn new() -> io::Result<Self> {
        // SAFETY: it takes no pointer, and makes a descriptor.
        unsafe { owned(libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC)) }.map(Self)
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Replaces the deadline, which is a monotonic time above zero.
    pub fn set(&self, deadline: Duration) {
        // SAFETY: all zeros is a valid setting, and the kernel only reads it.
        unsafe {
            let mut setting: libc::itimerspec = std::mem::zeroed();
            setting.it_value.tv_sec = deadline.as_secs() as _;
            setting.it_value.tv_nsec = deadline.subsec_nanos().into();
            let absolute = libc::TFD_TIMER_ABSTIME;
            libc::timerfd_settime(self.descriptor(), absolute, &setting, ptr::null_mut());
        }
    }
}

/// What a descriptor is ready for, or is watched for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Readiness(u32);

impl Readiness {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// A read would not block.
    pub const READ: Self = Self(libc::EPOLLIN as u32);
    /// A write would not block.
    pub const WRITE: Self = Self(libc::EPOLLOUT as u32);
    /// A read may stop short of what there is: at urgent data, or before the end of input.
    pub(crate) const MARK: Self = Self((libc::EPOLLPRI | libc::EPOLLRDHUP) as u32);
    pub(crate) const ALL: Self = Self(Self::READ.0 | Self::WRITE.0 | Self::MARK.0);
    pub(crate) const HANG_UP: Self = Self(libc::EPOLLHUP as u32);
    pub(crate) const ERROR: Self = Self(libc::EPOLLERR as u32);

    /// Whether they have anything in common.
    pub fn has(self, other: Self) -> bool {
        self & other != Self::NONE
    }
}

impl ops::BitOr for Readiness {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl ops::BitAnd for Readiness {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// When a descriptor is reported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// For as long as it is ready.
    Level,
    /// Each time that it becomes ready.
    Edge,
    /// When it is ready, and then not until it is modified.
    Oneshot,
}

pub struct Poller(OwnedFd);

/// What a wait found.
pub struct PollEvents(Vec<libc::epoll_event>);

impl Default for PollEvents {
    fn default() -> Self {
        Self(Vec::with_capacity(BATCH))
    }
}

impl PollEvents {
    /// Each token, with its readiness. What has failed or hung up blocks neither reads nor writes.
    pub fn iter(&self) -> impl Iterator<Item = (u64, Readiness)> {
        self.0.iter().map(|event| match Readiness(event.events) {
            ended if ended.has(Readiness::HANG_UP | Readiness::ERROR) => {
                (event.u64, ended | Readiness::READ | Readiness::WRITE | Readiness::MARK)
            }
            readiness => (event.u64, readiness),
        })
    }
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        // SAFETY: it takes no pointer, and makes a descriptor.
        unsafe { owned(libc::epoll_create1(libc::EPOLL_CLOEXEC)) }.map(Self)
    }

    /// Readable while a wait would find something.
    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Fails with `AlreadyExists` if it is there, and with `PermissionDenied` for one that is always
    /// ready, such as a regular file's.
    pub fn add(
        &self,
        fd: RawFd,
        token: u64,
        interest: Readiness,
        trigger: Trigger,
    ) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_ADD, fd, token, interest, trigger)
    }

    pub fn modify(
        &self,
        fd: RawFd,
        token: u64,
        interest: Readiness,
        trigger: Trigger,
    ) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_MOD, fd, token, interest, trigger)
    }

    pub fn remove(&self, fd: RawFd) {
        // It fails only if the descriptor has been closed.
        _ = self.control(libc::EPOLL_CTL_DEL, fd, 0, Readiness::NONE, Trigger::Level);
    }

    fn control(
        &self,
        operation: c_int,
        fd: RawFd,
        token: u64,
        interest: Readiness,
        trigger: Trigger,
    ) -> io::Result<()> {
        let mode = match trigger {
            Trigger::Level => 0,
            Trigger::Edge => libc::EPOLLET,
            Trigger::Oneshot => libc::EPOLLONESHOT,
        };
        let mut event = libc::epoll_event { events: interest.0 | mode as u32, u64: token };
        // SAFETY: the kernel validates the descriptors, and only reads `event`.
        checked(unsafe { libc::epoll_ctl(self.descriptor(), operation, fd, &mut event) }).map(drop)
    }

    /// `Duration::MAX` waits for ever. Other timeouts are rounded up to a millisecond.
    pub fn wait(&self, events: &mut PollEvents, timeout: Duration) -> io::Result<()> {
        let milliseconds = match timeout {
            Duration::MAX => -1,
            _ => timeout.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(c_int::MAX),
        };
        events.0.clear();
        // SAFETY: there is room for `BATCH`, and the kernel fills in as many as it says.
        unsafe {
            let buffer = events.0.as_mut_ptr();
            let found = libc::epoll_wait(self.descriptor(), buffer, BATCH as c_int, milliseconds);
            events.0.set_len(checked(found)? as usize);
        }
        Ok(())
    }
}
