//! The kernel's news of files and directories.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};

use std::io;
use std::os::fd::{AsRawFd, RawFd};

use std::path::Path;

use inotify::{EventMask, Inotify, WatchMask};

/// Stands for one file or directory, under whichever names it has.
pub type WatchId = inotify::WatchDescriptor;

/// Twice as many as the kernel keeps by default.
const MAX_NOTICES: usize = 1 << 15;
/// The two halves of a rename are parted only by the notices of other threads.
const MAX_DEPARTURES: usize = 32;

pub struct Notifier {
    inotify: Inotify,
    /// The first halves of the latest renames, with the cookie that the second has too.
    departures: VecDeque<(u32, WatchId, OsString)>,
}

/// What is wanted of a path.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// That it is moved or deleted. It is refused unless it is a directory, and no link to one.
    Directory,
    /// The same, and that this entry of it comes or goes.
    Entry(OsString),
    /// Every change to it and to its entries.
    Everything,
}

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
    /// The name that the entry had, if it has been renamed within the directory.
    pub origin: Option<OsString>,
}

impl Notifier {
    pub fn new() -> io::Result<Self> {
        Inotify::init().map(|inotify| Self { inotify, departures: VecDeque::new() })
    }

    pub fn descriptor(&self) -> RawFd {
        self.inotify.as_raw_fd()
    }

    /// A watch tells of all that was ever wanted of it.
    pub fn add(&self, path: &Path, scope: &Scope) -> io::Result<WatchId> {
        let itself = WatchMask::DELETE_SELF | WatchMask::MOVE_SELF | WatchMask::MASK_ADD;
        let entries =
            WatchMask::CREATE | WatchMask::DELETE | WatchMask::MOVE | WatchMask::EXCL_UNLINK;
        let more = match scope {
            Scope::Directory => WatchMask::ONLYDIR | WatchMask::DONT_FOLLOW,
            Scope::Entry(_) => entries,
            Scope::Everything => entries | WatchMask::MODIFY | WatchMask::ATTRIB,
        };
        self.inotify.watches().add(path, itself | more)
    }

    pub fn remove(&self, watch: WatchId) {
        // It fails only if the file is gone, and the watch with it.
        _ = self.inotify.watches().remove(watch);
    }

    /// The notices that are waiting, and whether a flood has kept it from reaching their end.
    pub fn read(&mut self) -> (Vec<Notice>, bool) {
        let (mut notices, mut buffer) = (Vec::new(), [0; 16 << 10]);
        while notices.len() < MAX_NOTICES {
            let count = notices.len();
            let events = self.inotify.read_events(&mut buffer).into_iter().flatten();
            notices.extend(events.map(|event| self.notice(event)));
            if notices.len() == count {
                return (notices, false);
            }
        }
        (notices, true)
    }

    fn notice(&mut self, event: inotify::Event<&OsStr>) -> Notice {
        let (entry, mut origin) = (event.name.map(OsStr::to_owned), None);
        if event.mask.contains(EventMask::MOVED_FROM) {
            self.departures.truncate(MAX_DEPARTURES - 1);
            let name = entry.clone().unwrap_or_default();
            self.departures.push_front((event.cookie, event.wd.clone(), name));
        } else if event.mask.contains(EventMask::MOVED_TO) {
            let first_half =
                self.departures.iter().find(|it| it.0 == event.cookie && it.1 == event.wd);
            origin = first_half.map(|it| it.2.clone());
        }
        Notice { watch: event.wd, kind: kind_of(event.mask), entry, origin }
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
