//! Watches a name, whichever file has it.
//!
//! The system watches files, not names. So this watches the file, and each step of the path to it,
//! and rescans whenever either reports a change to the name.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{io, mem};

use super::registry::{Subscriber, WatchClient, WatchGuard};
use super::retry::Coverage;
use super::walk::{PathWalk, is_absence};
use crate::base::{Error, Result};
use crate::io::Change;
use crate::io::reactor::Reactor;
use crate::sys::{FileId, FsEvent, FsEventKind, WatchScope, file_id};

pub struct WatchedPath {
    /// Absolute, so that it does not follow the working directory.
    pub path: PathBuf,
    pub client: WatchClient,
    pub walk: PathWalk,
    /// Of the last scan. Its owner calls `rescan` until it is full.
    pub coverage: Coverage,
    /// `None` while nothing has the name.
    file: Option<CurrentFile>,
}

/// The file that has the name.
struct CurrentFile {
    id: FileId,
    /// `None` until it can be read.
    watch: Option<WatchGuard>,
}

/// A change to the name or, if there is an entry, to that.
pub type PathChange = (Change, Option<OsString>);

pub fn to_error(path: &Path, cause: &io::Error) -> Error {
    Error::from_system(format_args!("watch {path:?}"), cause)
}

impl WatchedPath {
    /// The name need not exist, but its directory must.
    pub fn new(
        reactor: &Arc<Reactor>,
        path: &Path,
        subscriber: Weak<dyn Subscriber>,
    ) -> Result<Self> {
        let open = || {
            let path = path::absolute(path)?;
            path.parent().map(|parent| parent.join(".").metadata()).transpose()?;
            let (client, (walk, coverage, file)) =
                (WatchClient::new(reactor, subscriber)?, Default::default());
            let mut watched = Self { path, client, walk, coverage, file };
            watched.rescan();
            match mem::take(&mut watched.coverage) {
                Coverage::Failed(cause) => Err(cause),
                coverage => Ok(Self { coverage, ..watched }),
            }
        };
        open().map_err(|cause| to_error(path, &cause))
    }

    pub fn on_event(&mut self, event: &FsEvent) -> Option<PathChange> {
        let FsEvent { watch_id, kind, entry, .. } = event;
        let watch = self.file.as_ref().and_then(|file| file.watch.as_ref());
        let is_ours = watch.is_some_and(|watch| watch.watch_id == *watch_id);
        let may_have_moved = match kind {
            FsEventKind::Overflow => true,
            FsEventKind::Modified => false,
            FsEventKind::AttributesChanged => is_ours && entry.is_none(),
            _ => (is_ours && entry.is_none()) || self.walk.covers(event),
        };
        let moved = may_have_moved.then(|| self.rescan()).flatten();
        match kind {
            FsEventKind::Overflow => Some((Change::Overflow, None)),
            _ if moved.is_some() || !is_ours => moved.map(|change| (change, None)),
            FsEventKind::Created => Some((Change::Created, entry.clone())),
            FsEventKind::Removed => entry.is_some().then(|| (Change::Removed, entry.clone())),
            FsEventKind::Modified | FsEventKind::AttributesChanged => {
                Some((Change::Changed, entry.clone()))
            }
        }
    }

    /// Says how the name has changed. If it cannot be reached, the watches stay as they were.
    pub fn rescan(&mut self) -> Option<Change> {
        self.coverage = Coverage::Full;
        // The path first, so that a file that comes meanwhile is not missed.
        let walk = PathWalk::new(&self.path, &self.client, &mut self.coverage);
        let added = self.client.watch(&self.path, WatchScope::Everything);
        let metadata = match self.path.metadata() {
            Ok(metadata) if !added.as_ref().is_err_and(is_absence) => metadata,
            Err(cause) if !is_absence(&cause) => {
                self.coverage = Coverage::Failed(cause);
                return None;
            }
            _ => {
                self.walk = walk;
                return self.file.take().map(|_| Change::Removed);
            }
        };
        self.walk = walk;
        let (id, old) = (file_id(&metadata), self.file.take());
        let change = match (&old, &added) {
            (None, _) => Some(Change::Created),
            (Some(old), _) if old.id != id => Some(Change::Changed),
            (Some(CurrentFile { watch: Some(old), .. }), Ok(new)) => {
                (old.watch_id != new.watch_id).then_some(Change::Changed)
            }
            // It has been unwatched until now.
            (Some(_), Ok(_)) => {
                Some(if metadata.is_dir() { Change::Overflow } else { Change::Changed })
            }
            (Some(_), Err(_)) => None,
        };
        let kept = old.filter(|old| old.id == id).and_then(|old| old.watch);
        let watch = match added {
            Ok(watch) => Some(watch),
            // The old watch still works, although a new one is refused.
            Err(_) if kept.is_some() => {
                self.coverage.set_partial();
                kept
            }
            Err(cause) => {
                self.coverage = Coverage::Failed(cause);
                None
            }
        };
        self.file = Some(CurrentFile { id, watch });
        change
    }
}
