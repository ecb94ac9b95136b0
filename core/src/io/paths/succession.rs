//! The files that have had a followed name, in order, each open until it has been read.
//!
//! A file may have been renamed several times before its arrival is heard of, so its name is tracked
//! through the notices. It is opened by that name once they have all been heard. If the next look at
//! the notices finds no more about the names, it was the right file, and it joins the readers.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;
use std::{io, mem};

use super::location::Location;
use super::reader::{self, Chunk, Reader};
use super::retry::Trouble;
use super::route::{Entry, Route, is_absence};
use crate::base::clock::Instant;
use crate::sys::{FileId, Notice, NoticeKind, Scope, file_id};

/// How many files it may be behind. Each takes a descriptor, and may keep a deleted file's space.
const MAX_BEHIND: usize = 128;
/// How long the later files wait for a rotated one that cannot be opened.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Succession {
    /// The oldest comes first, and is the one being read.
    readers: VecDeque<Reader>,
    /// Whether the last of those has the name.
    is_named: bool,
    /// The files that have come to the name since, oldest first.
    arrivals: VecDeque<Arrival>,
    phase: Phase,
    /// How many came and went unread, since that was last logged.
    pub missed: usize,
    /// Whether others may have, since that was last logged.
    pub may_have_missed: bool,
    /// Whether the notices were lost or ambiguous, since the names were last settled.
    pub is_unsure: bool,
    /// Whether a link on the way has been re-pointed since then.
    is_repointed: bool,
    /// Whether it has heard the notices that were waiting when it began.
    has_caught_up: bool,
    stuck_since: Option<Instant>,
    /// Why a file that has or had the name is not open.
    pub trouble: Trouble,
}

struct Arrival {
    at: Entry,
    /// It was deleted, or the next notice tells where it went.
    has_left: bool,
}

#[derive(Default)]
enum Phase {
    #[default]
    Settled,
    /// The names may have changed.
    Stale,
    /// For each arrival the file that it seems to be, if it could be opened, and the same for the name.
    Opened(Vec<Option<Candidate>>, Option<Candidate>),
}

/// With no reader if one of the readers has it.
type Candidate = (FileId, Option<Reader>);

impl Succession {
    pub fn start(location: &Location, at_end: bool) -> io::Result<Self> {
        let first = unless_absent(Reader::open(&location.path, &location.lessee, at_end))?;
        location.lessee.ask_to_catch_up();
        Ok(Self {
            is_named: first.is_some(),
            readers: first.into_iter().collect(),
            ..Self::default()
        })
    }

    pub fn doubt(&mut self) {
        self.phase = Phase::Stale;
    }

    /// `route` is as it was before this notice.
    pub fn hear(&mut self, notice: &Notice, route: &Route) {
        let home = route.end.as_ref();
        let is_on_the_way =
            || route.covers(notice) && !home.is_some_and(|it| it.lease.covers(notice));
        if matches!(notice.kind, NoticeKind::Appeared) && is_on_the_way() {
            // A notice does not say where a link pointed in between.
            self.is_unsure |= mem::replace(&mut self.is_repointed, true);
        }
        match (notice.kind, &notice.entry) {
            (NoticeKind::Written, _) => return,
            (NoticeKind::Overflow, _) => {
                self.arrivals.clear();
                self.is_unsure = true;
            }
            (NoticeKind::Vanished, Some(_)) => {
                let gone = self.arrivals.iter_mut().filter(|it| it.at.lease.covers(notice));
                gone.for_each(|arrival| arrival.has_left = true);
            }
            (NoticeKind::Appeared, Some(name)) => self.track(notice, name, home),
            _ => {}
        }
        self.doubt();
    }

    fn track(&mut self, notice: &Notice, name: &OsStr, home: Option<&Entry>) {
        let count = self.arrivals.len();
        // Whichever had this name was overwritten, deleted, or moved out of the directory.
        self.arrivals.retain(|it| !it.at.lease.covers(notice));
        self.missed += count - self.arrivals.len();
        for arrival in self.arrivals.iter_mut().filter(|it| it.at.lease.is_origin_of(notice)) {
            (arrival.at.lease, arrival.has_left) = (arrival.at.lease.beside(name), false);
        }
        if let Some(Entry { directory, lease }) = home.filter(|home| home.lease.covers(notice)) {
            let at = Entry { directory: directory.clone(), lease: lease.beside(name) };
            self.arrivals.push_back(Arrival { at, has_left: false });
        }
        if self.arrivals.len() > MAX_BEHIND {
            self.arrivals.pop_front();
            self.missed += 1;
        }
    }

    /// Call when every notice has been heard. True if it needs another call, after another look.
    pub fn catch_up(&mut self, location: &Location) -> bool {
        match mem::take(&mut self.phase) {
            Phase::Settled => {}
            Phase::Stale => match self.open_all(location) {
                Ok(opened) => self.phase = opened,
                Err(cause) => (self.trouble, self.is_named) = (Trouble::Failure(cause), false),
            },
            Phase::Opened(arrivals, named) => self.admit(arrivals, named),
        }
        let is_settled = matches!(self.phase, Phase::Settled);
        self.has_caught_up |= is_settled;
        !is_settled
    }

    fn open_all(&mut self, location: &Location) -> io::Result<Phase> {
        let named = unless_absent(self.find(&location.path, location))?;
        let is_patient = self.stuck_since.is_none_or(|it| Instant::now().since(it) < PATIENCE);
        let find = |arrival| match unless_absent(self.find_arrival(arrival, location)) {
            Err(cause) if is_patient && cause.kind() != io::ErrorKind::InvalidInput => Err(cause),
            found => Ok(found.ok().flatten()),
        };
        let arrivals = self.arrivals.iter().map(find).collect::<io::Result<_>>();
        if arrivals.is_err() {
            self.stuck_since.get_or_insert_with(Instant::now);
        }
        Ok(Phase::Opened(arrivals?, named))
    }

    fn find_arrival(&self, arrival: &Arrival, location: &Location) -> io::Result<Candidate> {
        let Entry { directory, lease } = &arrival.at;
        // Another directory may have that path by now.
        let now = location.lessee.lease(directory, Scope::Directory);
        let has_moved = now.is_ok_and(|now| now.watch != lease.watch);
        let name = lease.entry().filter(|_| !arrival.has_left && !has_moved);
        self.find(&directory.join(name.ok_or(io::ErrorKind::NotFound)?), location)
    }

    fn find(&self, path: &Path, location: &Location) -> io::Result<Candidate> {
        let identity = file_id(&reader::check_regular(path.metadata()?)?);
        if self.readers.iter().any(|reader| reader.identity == identity) {
            return Ok((identity, None));
        }
        Reader::open(path, &location.lessee, false).map(|reader| (reader.identity, Some(reader)))
    }

    fn admit(&mut self, mut arrivals: Vec<Option<Candidate>>, named: Option<Candidate>) {
        self.arrivals.clear();
        (self.trouble, self.stuck_since, self.is_repointed) = (Trouble::None, None, false);
        // A watch that is shared may have had notices waiting from before the follower began.
        let newest = self.readers.back().map(|reader| reader.identity);
        let known =
            arrivals.iter().position(|it| it.as_ref().is_some_and(|it| Some(it.0) == newest));
        arrivals.drain(..known.filter(|_| !self.has_caught_up).unwrap_or(0));
        self.missed += arrivals.iter().filter(|it| it.is_none()).count();

        let holder = named.as_ref().map(|it| it.0);
        self.may_have_missed |=
            mem::take(&mut self.is_unsure) && holder.is_some() && holder != newest;
        for (identity, opened) in arrivals.into_iter().flatten().chain(named) {
            let place = self.readers.iter().position(|reader| reader.identity == identity);
            let reader = place.and_then(|place| self.readers.remove(place)).or(opened);
            self.readers.extend(reader);
        }
        self.is_named = holder.is_some() && self.readers.back().map(|it| it.identity) == holder;
        if holder.is_some() && !self.is_named {
            // Its reader has finished since it was found.
            self.doubt();
        }
        self.close_idle();
    }

    /// A writer may still have the file being read, or the one that last lost the name.
    fn close_idle(&mut self) {
        let (count, mut place) = (self.readers.len(), 0);
        self.readers.retain(|reader| {
            place += 1;
            let may_grow = place + 1 >= count && !reader.is_deleted();
            place == 1 || (place == count && self.is_named) || may_grow || reader.has_unread()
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
