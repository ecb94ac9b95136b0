//! The way from the root to a name, watched at every step at which it could change.
//!
//! A directory on the way can only be replaced by moving it, so it is watched by itself, and what
//! happens to its neighbours wakes nobody. A link, the name itself and a step that is missing are
//! watched as entries of their directory.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::hub::{Lease, Lessee};
use super::retry::Trouble;
use crate::sys::{Notice, Scope};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct Route {
    steps: Vec<Lease>,
    /// `None` if it ends early.
    pub end: Option<Entry>,
}

/// A name in a directory.
pub struct Entry {
    /// It leads through no link.
    pub directory: PathBuf,
    pub lease: Lease,
}

pub fn is_absence(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The last comes first.
fn parts(path: &Path) -> impl Iterator<Item = OsString> {
    path.iter().rev().filter(|&part| part != ".").map(OsStr::to_owned)
}

impl Route {
    /// Each step is watched before it is looked at, so that no change comes in between.
    pub fn trace(path: &Path, lessee: &Lessee, trouble: &mut Trouble) -> Self {
        let (mut route, mut directory) = (Self::default(), PathBuf::new());
        let (mut ahead, mut links): (Vec<_>, _) = (parts(path).collect(), 0);
        while let Some(part) = ahead.pop() {
            let next = directory.join(&part);
            if part == ".." {
                directory.pop();
            } else if part == "/" {
                directory = next;
            } else if !ahead.is_empty()
                && let Ok(lease) = lessee.lease(&next, Scope::Directory)
            {
                route.steps.push(lease);
                directory = next;
            } else {
                let lease = watch_entry(&directory, &part, lessee, trouble);
                let found = next.symlink_metadata();
                if found.as_ref().is_ok_and(|it| it.is_symlink()) && links < MAX_LINKS {
                    links += 1;
                    ahead.extend(parts(&next.read_link().unwrap_or_default()));
                } else if found.as_ref().is_ok_and(|it| it.is_dir()) && !ahead.is_empty() {
                    directory = next;
                } else {
                    if found.is_err() {
                        route.watch_removal(&directory, lease.as_ref(), lessee, trouble);
                    }
                    match lease {
                        Some(lease) if ahead.is_empty() => {
                            route.end = Some(Entry { directory, lease });
                        }
                        lease => route.steps.extend(lease),
                    }
                    break;
                }
                route.steps.extend(lease);
            }
        }
        route
    }

    /// For a directory that may be empty. It would tell of its own removal only once no process has
    /// it, or a file that was in it, open.
    fn watch_removal(
        &mut self,
        directory: &Path,
        held: Option<&Lease>,
        lessee: &Lessee,
        trouble: &mut Trouble,
    ) {
        let (Some(parent), Some(name)) = (directory.parent(), directory.file_name()) else {
            return;
        };
        self.steps.extend(watch_entry(parent, name, lessee, trouble));
        let now = lessee.lease(directory, Scope::Directory).ok();
        if now.as_ref().map(|it| &it.watch) != held.map(|it| &it.watch) {
            trouble.note_blind_spot();
        }
    }

    pub fn covers(&self, notice: &Notice) -> bool {
        self.steps.iter().chain(self.end.iter().map(|end| &end.lease)).any(|it| it.covers(notice))
    }
}

fn watch_entry(
    directory: &Path,
    name: &OsStr,
    lessee: &Lessee,
    trouble: &mut Trouble,
) -> Option<Lease> {
    match lessee.lease(directory, Scope::Entry(name.into())) {
        Ok(lease) => return Some(lease),
        // It may be entered but not read, or it has just gone.
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied || is_absence(&cause) => {
            trouble.note_blind_spot();
        }
        Err(cause) => *trouble = Trouble::Failure(cause),
    }
    None
}
