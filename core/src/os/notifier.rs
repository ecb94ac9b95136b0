//! The kernel's news of files and directories.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use inotify::{EventMask, Inotify, WatchMask};

/// Stands for one file or directory, under whichever names it has.
pub type WatchId = inotify::WatchDescriptor;

pub struct Notifier(Inotify);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NoticeKind {
    Appeared,
    Written,
    Vanished,
    /// Its attributes changed, which losing a name does too.
    Touched,
    /// The kernel has dropped notices.
    Overflow,
}

pub struct Notice {
    pub watch: WatchId,
    pub kind: NoticeKind,
    /// The entry of the watched directory. `None` if it is about what is watched.
    pub entry: Option<OsString>,
}

impl Notifier {
    pub fn new() -> io::Result<Self> {
        Inotify::init().map(Self)
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Watches for what comes and goes and, `with_contents`, for writes too.
    pub fn add(&self, path: &Path, with_contents: bool) -> io::Result<WatchId> {
        let mut mask = WatchMask::CREATE | WatchMask::DELETE | WatchMask::MOVE;
        mask |= WatchMask::DELETE_SELF | WatchMask::MOVE_SELF;
        mask |= WatchMask::MASK_ADD | WatchMask::EXCL_UNLINK;
        mask.set(WatchMask::MODIFY | WatchMask::ATTRIB, with_contents);
        self.0.watches().add(path, mask)
    }

    pub fn remove(&self, watch: WatchId) {
        // It fails only if the file is gone, and the watch with it.
        _ = self.0.watches().remove(watch);
    }

    /// Some of the notices that are waiting, or none if there are none.
    pub fn read(&mut self) -> Vec<Notice> {
        let mut buffer = [0; 16 << 10];
        let events = self.0.read_events(&mut buffer).into_iter().flatten();
        let notice = |event: inotify::Event<&OsStr>| Notice {
            watch: event.wd,
            kind: kind_of(event.mask),
            entry: event.name.map(OsStr::to_owned),
        };
        events.map(notice).collect()
    }
}

fn kind_of(mask: EventMask) -> NoticeKind {
    match mask {
        _ if mask.contains(EventMask::Q_OVERFLOW) => NoticeKind::Overflow,
        _ if mask.intersects(EventMask::CREATE | EventMask::MOVED_TO) => NoticeKind::Appeared,
        _ if mask.contains(EventMask::MODIFY) => NoticeKind::Written,
        _ if mask.contains(EventMask::ATTRIB) => NoticeKind::Touched,
        _ => NoticeKind::Vanished,
    }
}

/// Opens it for reading, without waiting for a writer if it is a named pipe.
pub fn open_without_blocking(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}
