//! The way from the root to a name, watched at every step at which it could change.
//!
//! A directory on the way can only be replaced by moving it, so it is watched by itself, and what
//! happens to its neighbours wakes nobody. A link, the name itself and a step that is missing are
//! watched as entries of their directory.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::registry::{WatchClient, WatchGuard};
use super::retry::Coverage;
use crate::sys::{FsEvent, WatchScope};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct PathWalk {
    steps: Vec<WatchGuard>,
    /// `None` if it ends early.
    pub end: Option<Entry>,
}

/// A name in a directory.
pub struct Entry {
    /// It leads through no link.
    pub directory: PathBuf,
    pub watch: WatchGuard,
}

pub fn is_absence(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The last comes first.
fn parts(path: &Path) -> impl Iterator<Item = OsString> {
    path.iter().rev().filter(|&part| part != ".").map(OsStr::to_owned)
}

impl PathWalk {
    /// Each step is watched before it is looked at, so that no change comes in between.
    pub fn new(path: &Path, client: &WatchClient, coverage: &mut Coverage) -> Self {
        let (mut walk, mut directory) = (Self::default(), PathBuf::new());
        let (mut ahead, mut links): (Vec<_>, _) = (parts(path).collect(), 0);
        while let Some(part) = ahead.pop() {
            let next = directory.join(&part);
            if part == ".." {
                directory.pop();
            } else if part == "/" {
                directory = next;
            } else if !ahead.is_empty()
                && let Ok(watch) = client.watch(&next, WatchScope::Directory)
            {
                walk.steps.push(watch);
                directory = next;
            } else {
                let watch = watch_entry(&directory, &part, client, coverage);
                let found = next.symlink_metadata();
                if found.as_ref().is_ok_and(|it| it.is_symlink()) && links < MAX_LINKS {
                    links += 1;
                    ahead.extend(parts(&next.read_link().unwrap_or_default()));
                } else if found.as_ref().is_ok_and(|it| it.is_dir()) && !ahead.is_empty() {
                    directory = next;
                } else {
                    if found.is_err() {
                        walk.watch_removal(&directory, watch.as_ref(), client, coverage);
                    }
                    match watch {
                        Some(watch) if ahead.is_empty() => {
                            walk.end = Some(Entry { directory, watch });
                        }
                        watch => walk.steps.extend(watch),
                    }
                    break;
                }
                walk.steps.extend(watch);
            }
        }
        walk
    }

    /// For a directory that may be empty. Its own watch would report its removal only once no
    /// process has it, or a file that was in it, open.
    fn watch_removal(
        &mut self,
        directory: &Path,
        held: Option<&WatchGuard>,
        client: &WatchClient,
        coverage: &mut Coverage,
    ) {
        let (Some(parent), Some(name)) = (directory.parent(), directory.file_name()) else {
            return;
        };
        self.steps.extend(watch_entry(parent, name, client, coverage));
        let now = client.watch(directory, WatchScope::Directory).ok();
        if now.as_ref().map(|it| &it.watch_id) != held.map(|it| &it.watch_id) {
            coverage.set_partial();
        }
    }

    pub fn covers(&self, event: &FsEvent) -> bool {
        self.steps.iter().chain(self.end.iter().map(|end| &end.watch)).any(|it| it.covers(event))
    }
}

fn watch_entry(
    directory: &Path,
    name: &OsStr,
    client: &WatchClient,
    coverage: &mut Coverage,
) -> Option<WatchGuard> {
    match client.watch(directory, WatchScope::Entry(name.into())) {
        Ok(watch) => return Some(watch),
        // It may be entered but not read, or it has just gone.
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied || is_absence(&cause) => {
            coverage.set_partial();
        }
        Err(cause) => *coverage = Coverage::Failed(cause),
    }
    None
}
