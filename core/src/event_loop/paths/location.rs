//! Watches a name, whichever file has it.
//!
//! The system watches files, not names. So this watches the file, and the directory that holds its
//! name, and looks again whenever either tells of a change to the name.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::iter;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Weak};

use super::hub::{Hearer, Hub, Lease};
use crate::error::{Error, Result};
use crate::event_loop::Change;
use crate::event_loop::reactor::Reactor;
use crate::os::{Notice, NoticeKind};

/// How many symbolic links in a row have their own names watched.
const MAX_LINKS: usize = 8;

pub struct Location {
    /// Absolute, so that it does not follow the working directory.
    pub path: PathBuf,
    hub: Arc<Hub>,
    hearer: Weak<dyn Hearer>,
    /// `None` while nothing has the name.
    file: Option<Lease>,
    /// For the name and each link that it leads through: the entry that leads on, in the nearest
    /// directory that exists.
    anchors: Vec<Lease>,
}

/// What has become of the name or, if there is an entry, of that.
pub type News = (Change, Option<OsString>);

pub fn refusal(path: &Path, cause: &io::Error) -> Error {
    Error::from_system(format_args!("watch {path:?}"), cause)
}

fn is_absence(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl Location {
    /// The name need not exist, but its directory must.
    pub fn new(reactor: &Arc<Reactor>, path: &Path, hearer: Weak<dyn Hearer>) -> Result<Self> {
        let locate = || {
            let path = path::absolute(path)?;
            path.parent().map(|parent| parent.join(".").metadata()).transpose()?;
            let hub = Hub::of(reactor)?;
            let mut location = Self { path, hub, hearer, file: None, anchors: Vec::new() };
            location.look_again().map(|_| location)
        };
        locate().map_err(|cause| refusal(path, &cause))
    }

    /// Another share of the watch on the file that has the name, which stays when that is renamed.
    pub fn lease(&self) -> Option<Lease> {
        self.hub.lease(&self.path, None, &self.hearer).ok()
    }

    /// After a failure it goes on watching what it can.
    pub fn hear(&mut self, notice: &Notice) -> io::Result<Option<News>> {
        let Notice { watch, kind, entry } = notice;
        let is_ours = self.file.as_ref().is_some_and(|file| file.watch == *watch);
        let change = match kind {
            NoticeKind::Overflow => self.look_again().map(|_| Some(Change::Overflow))?,
            NoticeKind::Appeared if is_ours => Some(Change::Created),
            NoticeKind::Vanished if is_ours && entry.is_some() => Some(Change::Removed),
            NoticeKind::Touched if is_ours && entry.is_none() => {
                self.look_again()?.or(Some(Change::Changed))
            }
            NoticeKind::Written | NoticeKind::Touched => is_ours.then_some(Change::Changed),
            _ if is_ours || self.anchors.iter().any(|it| it.covers(notice)) => self.look_again()?,
            _ => None,
        };
        Ok(change.map(|change| (change, entry.clone().filter(|_| is_ours))))
    }

    fn look_again(&mut self) -> io::Result<Option<Change>> {
        let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let names = iter::successors(Some(self.path.clone()), target).take(MAX_LINKS);
        // The directories first, so that a file that comes meanwhile is not missed.
        let anchors = names.filter_map(|name| self.anchor(&name).transpose());
        self.anchors = anchors.collect::<io::Result<_>>()?;
        let file = match self.hub.lease(&self.path, None, &self.hearer) {
            Err(cause) if is_absence(&cause) => None,
            leased => Some(leased?),
        };
        let change = match (&self.file, &file) {
            (None, Some(_)) => Some(Change::Created),
            (Some(_), None) => Some(Change::Removed),
            (Some(old), Some(new)) if old.watch != new.watch => Some(Change::Changed),
            _ => None,
        };
        self.file = file;
        Ok(change)
    }

    /// `None` for the root, and for a directory that may be entered but not read.
    fn anchor(&self, name: &Path) -> io::Result<Option<Lease>> {
        let (Some(directory), Some(entry)) = (name.parent(), name.file_name()) else {
            return Ok(None);
        };
        let lease = || self.hub.lease(directory, Some(entry), &self.hearer);
        match lease() {
            Ok(lease) => Ok(Some(lease)),
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Ok(None),
            Err(cause) if is_absence(&cause) => {
                let higher = self.anchor(directory)?;
                // It may have been made before the higher one was watched.
                Ok(lease().ok().or(higher))
            }
            Err(cause) => Err(cause),
        }
    }
}
