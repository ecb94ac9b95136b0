//! Watches a name, whichever file has it.
//!
//! The system watches files, not names. So this watches the file, and the route to its name, and
//! looks again whenever either tells of a change to the name.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{io, mem};

use super::hub::{Hearer, Lease, Lessee};
use super::retry::Trouble;
use super::route::{Route, is_absence};
use crate::base::error::{Error, Result};
use crate::io::Change;
use crate::io::reactor::Reactor;
use crate::sys::{FileId, Notice, NoticeKind, Scope, file_id};

pub struct Location {
    /// Absolute, so that it does not follow the working directory.
    pub path: PathBuf,
    pub lessee: Lessee,
    pub route: Route,
    /// That of the last look. Its owner calls `look_again` until there is none.
    pub trouble: Trouble,
    /// `None` while nothing has the name.
    file: Option<Holder>,
}

/// The file that has the name.
struct Holder {
    identity: FileId,
    /// `None` until it can be read.
    lease: Option<Lease>,
}

/// What has become of the name or, if there is an entry, of that.
pub type News = (Change, Option<OsString>);

pub fn refusal(path: &Path, cause: &io::Error) -> Error {
    Error::from_system(format_args!("watch {path:?}"), cause)
}

impl Location {
    /// The name need not exist, but its directory must.
    pub fn new(reactor: &Arc<Reactor>, path: &Path, hearer: Weak<dyn Hearer>) -> Result<Self> {
        let locate = || {
            let path = path::absolute(path)?;
            path.parent().map(|parent| parent.join(".").metadata()).transpose()?;
            let (lessee, (route, trouble, file)) =
                (Lessee::new(reactor, hearer)?, Default::default());
            let mut location = Self { path, lessee, route, trouble, file };
            location.look_again();
            match mem::take(&mut location.trouble) {
                Trouble::Failure(cause) => Err(cause),
                trouble => Ok(Self { trouble, ..location }),
            }
        };
        locate().map_err(|cause| refusal(path, &cause))
    }

    pub fn hear(&mut self, notice: &Notice) -> Option<News> {
        let Notice { watch, kind, entry, .. } = notice;
        let lease = self.file.as_ref().and_then(|file| file.lease.as_ref());
        let is_ours = lease.is_some_and(|lease| lease.watch == *watch);
        let may_have_moved = match kind {
            NoticeKind::Overflow => true,
            NoticeKind::Written => false,
            NoticeKind::Touched => is_ours && entry.is_none(),
            _ => (is_ours && entry.is_none()) || self.route.covers(notice),
        };
        let moved = may_have_moved.then(|| self.look_again()).flatten();
        match kind {
            NoticeKind::Overflow => Some((Change::Overflow, None)),
            _ if moved.is_some() || !is_ours => moved.map(|change| (change, None)),
            NoticeKind::Appeared => Some((Change::Created, entry.clone())),
            NoticeKind::Vanished => entry.is_some().then(|| (Change::Removed, entry.clone())),
            NoticeKind::Written | NoticeKind::Touched => Some((Change::Changed, entry.clone())),
        }
    }

    /// Says what has become of the name. If it cannot be reached, all stays watched as it was.
    pub fn look_again(&mut self) -> Option<Change> {
        self.trouble = Trouble::None;
        // The route first, so that a file that comes meanwhile is not missed.
        let route = Route::trace(&self.path, &self.lessee, &mut self.trouble);
        let leased = self.lessee.lease(&self.path, Scope::Everything);
        let about = match self.path.metadata() {
            Ok(about) if !leased.as_ref().is_err_and(is_absence) => about,
            Err(cause) if !is_absence(&cause) => {
                self.trouble = Trouble::Failure(cause);
                return None;
            }
            _ => {
                self.route = route;
                return self.file.take().map(|_| Change::Removed);
            }
        };
        self.route = route;
        let (identity, old) = (file_id(&about), self.file.take());
        let change = match (&old, &leased) {
            (None, _) => Some(Change::Created),
            (Some(old), _) if old.identity != identity => Some(Change::Changed),
            (Some(Holder { lease: Some(old), .. }), Ok(new)) => {
                (old.watch != new.watch).then_some(Change::Changed)
            }
            // It has been unwatched until now.
            (Some(_), Ok(_)) => {
                Some(if about.is_dir() { Change::Overflow } else { Change::Changed })
            }
            (Some(_), Err(_)) => None,
        };
        let kept = old.filter(|old| old.identity == identity).and_then(|old| old.lease);
        let lease = match leased {
            Ok(lease) => Some(lease),
            // A watch outlasts the right to make it.
            Err(_) if kept.is_some() => {
                self.trouble.note_blind_spot();
                kept
            }
            Err(cause) => {
                self.trouble = Trouble::Failure(cause);
                None
            }
        };
        self.file = Some(Holder { identity, lease });
        change
    }
}
