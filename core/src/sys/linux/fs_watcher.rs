//! Changes to files and directories, from inotify.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};

use std::io;
use std::os::fd::{AsRawFd, RawFd};

use std::path::Path;

use inotify::{EventMask, Inotify, WatchMask};

/// Stands for one file or directory, under whichever names it has.
pub type WatchId = inotify::WatchDescriptor;

/// Twice as many as the kernel keeps by default.
const MAX_EVENTS: usize = 1 << 15;
/// Only other threads' events can come between the two halves of a rename.
const MAX_MOVES: usize = 32;

pub struct FsWatcher {
    inotify: Inotify,
    /// The first halves of the latest renames, with the cookie that the second has too.
    moves_from: VecDeque<(u32, WatchId, OsString)>,
}

/// Which changes to a path are watched.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum WatchScope {
    /// Its move or deletion. The path must be a directory, and not a link to one.
    Directory,
    /// Its move or deletion, and those or the creation of this entry.
    Entry(OsString),
    /// Every change to it and to its entries.
    Everything,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FsEventKind {
    Created,
    Modified,
    Removed,
    /// This includes the loss of a hard link.
    AttributesChanged,
    /// The kernel has dropped events.
    Overflow,
}

pub struct FsEvent {
    pub watch_id: WatchId,
    pub kind: FsEventKind,
    /// The entry of the watched directory. `None` if it is about what is watched.
    pub entry: Option<OsString>,
    /// The name that the entry had, if it has been renamed within the directory.
    pub renamed_from: Option<OsString>,
}

impl FsWatcher {
    pub fn new() -> io::Result<Self> {
        Inotify::init().map(|inotify| Self { inotify, moves_from: VecDeque::new() })
    }

    pub fn descriptor(&self) -> RawFd {
        self.inotify.as_raw_fd()
    }

    /// A file has one watch, whose scope only grows.
    pub fn add(&self, path: &Path, scope: &WatchScope) -> io::Result<WatchId> {
        let itself = WatchMask::DELETE_SELF | WatchMask::MOVE_SELF | WatchMask::MASK_ADD;
        let entries =
            WatchMask::CREATE | WatchMask::DELETE | WatchMask::MOVE | WatchMask::EXCL_UNLINK;
        let more = match scope {
            WatchScope::Directory => WatchMask::ONLYDIR | WatchMask::DONT_FOLLOW,
            WatchScope::Entry(_) => entries,
            WatchScope::Everything => entries | WatchMask::MODIFY | WatchMask::ATTRIB,
        };
        self.inotify.watches().add(path, itself | more)
    }

    pub fn remove(&self, watch_id: WatchId) {
        // It fails only if the file is gone, and the watch with it.
        _ = self.inotify.watches().remove(watch_id);
    }

    /// The queued events, and whether it stopped at `MAX_EVENTS`.
    pub fn read(&mut self) -> (Vec<FsEvent>, bool) {
        let (mut events, mut buffer) = (Vec::new(), [0; 16 << 10]);
        while events.len() < MAX_EVENTS {
            let count = events.len();
            let batch = self.inotify.read_events(&mut buffer).into_iter().flatten();
            events.extend(batch.map(|raw| self.convert(raw)));
            if events.len() == count {
                return (events, false);
            }
        }
        (events, true)
    }

    fn convert(&mut self, raw: inotify::Event<&OsStr>) -> FsEvent {
        let (entry, mut renamed_from) = (raw.name.map(OsStr::to_owned), None);
        if raw.mask.contains(EventMask::MOVED_FROM) {
            self.moves_from.truncate(MAX_MOVES - 1);
            let name = entry.clone().unwrap_or_default();
            self.moves_from.push_front((raw.cookie, raw.wd.clone(), name));
        } else if raw.mask.contains(EventMask::MOVED_TO) {
            let first_half = self.moves_from.iter().find(|it| it.0 == raw.cookie && it.1 == raw.wd);
            renamed_from = first_half.map(|it| it.2.clone());
        }
        FsEvent { watch_id: raw.wd, kind: kind_of(raw.mask), entry, renamed_from }
    }
}

fn kind_of(mask: EventMask) -> FsEventKind {
    match mask {
        _ if mask.contains(EventMask::Q_OVERFLOW) => FsEventKind::Overflow,
        _ if mask.intersects(EventMask::CREATE | EventMask::MOVED_TO) => FsEventKind::Created,
        _ if mask.contains(EventMask::MODIFY) => FsEventKind::Modified,
        _ if mask.contains(EventMask::ATTRIB) => FsEventKind::AttributesChanged,
        _ => FsEventKind::Removed,
    }
}
