//! The files that have had a followed name, as a log rotates: in order, each open until it is read.
//!
//! A file may have been renamed several times before the event of its arrival is read, so its name
//! is tracked through the events. It is opened by that name once they have all been handled. If the
//! next read of events brings nothing about the names, it was the right file, and it joins the
//! readers.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;
use std::{io, mem};

use super::reader::{self, Chunk, Reader};
use super::retry::Coverage;
use super::walk::{Entry, PathWalk, is_absence};
use super::watched_path::WatchedPath;
use crate::base::Instant;
use crate::sys::{FileId, FsEvent, FsEventKind, WatchScope, file_id};

/// How many files it may be behind. Each takes a descriptor, and may keep a deleted file's space.
const MAX_BEHIND: usize = 128;
/// How long the later files wait for a rotated one that cannot be opened.
const MAX_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Rotation {
    /// The oldest comes first, and is the one being read.
    readers: VecDeque<Reader>,
    /// Whether the last of those has the name.
    is_named: bool,
    /// The files that have come to the name since, oldest first.
    arrivals: VecDeque<Arrival>,
    scan: Scan,
    /// How many came and went unread, since that was last logged.
    pub missed: usize,
    /// Whether others may have, since that was last logged.
    pub may_have_missed: bool,
    /// Whether events were lost or ambiguous, since the names were last settled.
    pub is_unsure: bool,
    /// Whether a link on the way has been re-pointed since then.
    is_repointed: bool,
    /// Whether it has handled the events that were queued when it began.
    has_caught_up: bool,
    stuck_since: Option<Instant>,
    /// Why a file that has or had the name is not open.
    pub coverage: Coverage,
}

struct Arrival {
    at: Entry,
    /// It was deleted, or the next event tells where it went.
    has_left: bool,
}

#[derive(Default)]
enum Scan {
    #[default]
    Settled,
    /// The names may have changed.
    Stale,
    /// For each arrival the file that it seems to be, if it could be opened, and the same for the name.
    Opened(Vec<Option<Candidate>>, Option<Candidate>),
}

/// With no reader if one of the readers has it.
type Candidate = (FileId, Option<Reader>);

impl Rotation {
    pub fn start(watched: &WatchedPath, at_end: bool) -> io::Result<Self> {
        let first = unless_absent(Reader::open(&watched.path, &watched.client, at_end))?;
        watched.client.ask_to_catch_up();
        Ok(Self {
            is_named: first.is_some(),
            readers: first.into_iter().collect(),
            ..Self::default()
        })
    }

    pub fn mark_stale(&mut self) {
        self.scan = Scan::Stale;
    }

    /// `walk` is as it was before this event.
    pub fn on_event(&mut self, event: &FsEvent, walk: &PathWalk) {
        let end = walk.end.as_ref();
        let is_on_the_way = || walk.covers(event) && !end.is_some_and(|it| it.watch.covers(event));
        if matches!(event.kind, FsEventKind::Created) && is_on_the_way() {
            // An event does not say where a link pointed in between.
            self.is_unsure |= mem::replace(&mut self.is_repointed, true);
        }
        match (event.kind, &event.entry) {
            (FsEventKind::Modified, _) => return,
            (FsEventKind::Overflow, _) => {
                self.arrivals.clear();
                self.is_unsure = true;
            }
            (FsEventKind::Removed, Some(_)) => {
                let gone = self.arrivals.iter_mut().filter(|it| it.at.watch.covers(event));
                gone.for_each(|arrival| arrival.has_left = true);
            }
            (FsEventKind::Created, Some(name)) => self.track(event, name, end),
            _ => {}
        }
        self.mark_stale();
    }

    fn track(&mut self, event: &FsEvent, name: &OsStr, end: Option<&Entry>) {
        let count = self.arrivals.len();
        // Whichever had this name was overwritten, deleted, or moved out of the directory.
        self.arrivals.retain(|it| !it.at.watch.covers(event));
        self.missed += count - self.arrivals.len();
        for arrival in self.arrivals.iter_mut().filter(|it| it.at.watch.is_renamed_by(event)) {
            (arrival.at.watch, arrival.has_left) = (arrival.at.watch.sibling(name), false);
        }
        if let Some(Entry { directory, watch }) = end.filter(|end| end.watch.covers(event)) {
            let at = Entry { directory: directory.clone(), watch: watch.sibling(name) };
            self.arrivals.push_back(Arrival { at, has_left: false });
        }
        if self.arrivals.len() > MAX_BEHIND {
            self.arrivals.pop_front();
            self.missed += 1;
        }
    }

    /// Call when every event has been handled. True if it needs another call, after another read.
    pub fn catch_up(&mut self, watched: &WatchedPath) -> bool {
        match mem::take(&mut self.scan) {
            Scan::Settled => {}
            Scan::Stale => match self.open_all(watched) {
                Ok(opened) => self.scan = opened,
                Err(cause) => (self.coverage, self.is_named) = (Coverage::Failed(cause), false),
            },
            Scan::Opened(arrivals, named) => self.admit(arrivals, named),
        }
        let is_settled = matches!(self.scan, Scan::Settled);
        self.has_caught_up |= is_settled;
        !is_settled
    }

    fn open_all(&mut self, watched: &WatchedPath) -> io::Result<Scan> {
        let named = unless_absent(self.find(&watched.path, watched))?;
        let may_wait = self.stuck_since.is_none_or(|it| Instant::now().since(it) < MAX_WAIT);
        let find = |arrival| match unless_absent(self.find_arrival(arrival, watched)) {
            Err(cause) if may_wait && cause.kind() != io::ErrorKind::InvalidInput => Err(cause),
            found => Ok(found.ok().flatten()),
        };
        let arrivals = self.arrivals.iter().map(find).collect::<io::Result<_>>();
        if arrivals.is_err() {
            self.stuck_since.get_or_insert_with(Instant::now);
        }
        Ok(Scan::Opened(arrivals?, named))
    }

    fn find_arrival(&self, arrival: &Arrival, watched: &WatchedPath) -> io::Result<Candidate> {
        let Entry { directory, watch } = &arrival.at;
        // Another directory may have that path by now.
        let now = watched.client.watch(directory, WatchScope::Directory);
        let has_moved = now.is_ok_and(|now| now.watch_id != watch.watch_id);
        let name = watch.entry().filter(|_| !arrival.has_left && !has_moved);
        self.find(&directory.join(name.ok_or(io::ErrorKind::NotFound)?), watched)
    }

    fn find(&self, path: &Path, watched: &WatchedPath) -> io::Result<Candidate> {
        let id = file_id(&reader::check_regular(path.metadata()?)?);
        if self.readers.iter().any(|reader| reader.id == id) {
            return Ok((id, None));
        }
        Reader::open(path, &watched.client, false).map(|reader| (reader.id, Some(reader)))
    }

    fn admit(&mut self, mut arrivals: Vec<Option<Candidate>>, named: Option<Candidate>) {
        self.arrivals.clear();
        (self.coverage, self.stuck_since, self.is_repointed) = (Coverage::Full, None, false);
        // A shared watch may have had events queued from before the follower began.
        let newest = self.readers.back().map(|reader| reader.id);
        let known =
            arrivals.iter().position(|it| it.as_ref().is_some_and(|it| Some(it.0) == newest));
        arrivals.drain(..known.filter(|_| !self.has_caught_up).unwrap_or(0));
        self.missed += arrivals.iter().filter(|it| it.is_none()).count();

        let current = named.as_ref().map(|it| it.0);
        self.may_have_missed |=
            mem::take(&mut self.is_unsure) && current.is_some() && current != newest;
        for (id, opened) in arrivals.into_iter().flatten().chain(named) {
            let index = self.readers.iter().position(|reader| reader.id == id);
            let reader = index.and_then(|index| self.readers.remove(index)).or(opened);
            self.readers.extend(reader);
        }
        self.is_named = current.is_some() && self.readers.back().map(|it| it.id) == current;
        if current.is_some() && !self.is_named {
            // Its reader has finished since it was found.
            self.mark_stale();
        }
        self.close_idle();
    }

    /// Closes files with nothing unread, except those that a writer may still have open: the one
    /// being read, and the one that last lost the name.
    fn close_idle(&mut self) {
        let (count, mut index) = (self.readers.len(), 0);
        self.readers.retain(|reader| {
            index += 1;
            let may_grow = index + 1 >= count && !reader.is_deleted();
            index == 1 || (index == count && self.is_named) || may_grow || reader.has_unread()
        });
        while self.readers.len() > MAX_BEHIND {
            self.readers.remove(1);
            self.missed += 1;
        }
    }

    /// A file that has lost the name is read until it is deleted, or a later one has something.
    pub fn read(&mut self) -> io::Result<Option<Chunk>> {
        while let Some(oldest) = self.readers.front() {
            // Before its last read, so that nothing is written to it in between.
            let is_done = !(self.is_named && self.readers.len() == 1)
                && (oldest.is_deleted() || self.readers.iter().skip(1).any(Reader::has_unread));
            match self.readers[0].read() {
                Ok(None) if is_done => drop(self.readers.pop_front()),
                Err(cause) if is_done => {
                    self.readers.pop_front();
                    return Err(cause);
                }
                read => return read,
            }
        }
        Ok(None)
    }
}

fn unless_absent<T>(found: io::Result<T>) -> io::Result<Option<T>> {
    found.map(Some).or_else(|cause| if is_absence(&cause) { Ok(None) } else { Err(cause) })
}
