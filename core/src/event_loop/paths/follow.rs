//! Following a file as it grows, is truncated, and is replaced.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::hub::{Hearer, Lease};
use super::location::{self, Location};
use crate::error::Result;
use crate::event_loop::port::Port;
use crate::event_loop::source::{Courier, Owned, Source};
use crate::event_loop::{Event, Handler, Loop, Watcher};
use crate::handle::Ref;
use crate::log::warning;
use crate::os::{self, Notice};
use crate::sync::Mutex;

const CHUNK: usize = 64 << 10;
/// How many of the last bytes are read again. The size alone would not show that a file has been
/// truncated and has grown back.
const OVERLAP: usize = 256;

struct Follower {
    port: Port,
    path: PathBuf,
    /// `None` once it has ended.
    state: Mutex<Option<State>>,
}

struct State {
    handler: Handler,
    /// `None` until it has started.
    location: Option<Location>,
    /// `None` until there has been a file.
    reader: Option<Reader>,
}

struct Reader {
    file: File,
    identity: (u64, u64),
    lease: Option<Lease>,
    offset: u64,
    /// The bytes that end at `offset`.
    last: Vec<u8>,
}

impl Reader {
    /// `None` if there is no such file.
    fn open(location: &Location, at_end: bool) -> io::Result<Option<Self>> {
        let lease = location.lease();
        let file = match os::open_without_blocking(&location.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let about = file.metadata()?;
        if !about.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
        }
        let offset = if at_end { about.len() } else { 0 };
        let mut last = vec![0; offset.min(OVERLAP as u64) as usize];
        let start = offset - last.len() as u64;
        file.read_at(&mut last, start)?;
        Ok(Some(Self { file, identity: (about.dev(), about.ino()), lease, offset, last }))
    }

    /// The next bytes and their offset, if there are any.
    fn read(&mut self) -> io::Result<Option<(Vec<u8>, u64)>> {
        let mut bytes = vec![0; self.last.len() + CHUNK];
        let size = self.file.read_at(&mut bytes, self.offset - self.last.len() as u64)?;
        bytes.truncate(size);
        if !bytes.starts_with(&self.last) {
            (self.offset, self.last) = (0, Vec::new());
            return self.read();
        }
        let (offset, fresh) = (self.offset, bytes[self.last.len()..].to_vec());
        self.offset += fresh.len() as u64;
        self.last = bytes[size.saturating_sub(OVERLAP)..].to_vec();
        Ok((!fresh.is_empty()).then_some((fresh, offset)))
    }
}

impl State {
    /// A file that has lost the name is read until its successor has something.
    fn read(&mut self) -> io::Result<Option<(Vec<u8>, u64)>> {
        let Some(location) = &self.location else { return Ok(None) };
        let identity = self.reader.as_ref().map(|reader| reader.identity);
        // Before the old one's last read, so that nothing is written to that in between.
        let named = location.path.metadata().ok().filter(|named| named.len() > 0);
        let is_succeeded = named.is_some_and(|it| Some((it.dev(), it.ino())) != identity);
        let next = self.reader.as_mut().map_or(Ok(None), Reader::read)?;
        if next.is_some() || !is_succeeded {
            return Ok(next);
        }
        self.reader = Reader::open(location, false)?;
        self.reader.as_mut().map_or(Ok(None), Reader::read)
    }
}

impl Loop {
    /// Gives `handler` what is added to the file at `path`, and `from_start` what it has now.
    pub fn follow_file(
        &self,
        path: &Path,
        from_start: bool,
        handler: Handler,
    ) -> Result<Ref<Watcher>> {
        let state = Mutex::new(Some(State { handler, location: None, reader: None }));
        let start = |follower: &Arc<Follower>| {
            let Some(state) = &mut *follower.state.lock() else { return Ok(()) };
            let hearer = Arc::<Follower>::downgrade(follower);
            let location = state.location.insert(Location::new(&self.reactor, path, hearer)?);
            let opened = Reader::open(location, !from_start);
            state.reader = opened.map_err(|cause| location::refusal(path, &cause))?;
            Ok(())
        };
        let follower = self.add(|port| Follower { port, path: path.into(), state }, start)?;
        follower.port.notify();
        Ok(Watcher::create(Owned(follower)))
    }
}

impl Hearer for Follower {
    fn hear(&self, notice: &Notice) {
        let mut guard = self.state.lock();
        let Some(State { location: Some(location), reader, .. }) = guard.as_mut() else { return };
        let lease = reader.as_ref().and_then(|reader| reader.lease.as_ref());
        let is_being_read = lease.is_some_and(|lease| lease.watch == notice.watch);
        let heard = location.hear(notice);
        drop(guard);
        match heard {
            Ok(None) if !is_being_read => {}
            Ok(_) => self.port.notify(),
            Err(cause) => warning!("{}", location::refusal(&self.path, &cause)),
        }
    }
}

impl Source for Follower {
    fn port(&self) -> &Port {
        &self.port
    }

    fn step(&self, courier: &mut Courier) -> bool {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut() else { return false };
        let (read, handler) = (state.read(), state.handler.clone());
        drop(guard);
        match &read {
            Ok(Some((bytes, offset))) => courier.deliver(handler, &Event::Appended(bytes, *offset)),
            Ok(None) => {}
            Err(cause) => warning!("cannot read {:?}: {cause}", self.path),
        }
        matches!(read, Ok(Some(_)))
    }

    fn end(&self) {
        let _state = self.state.lock().take();
        self.port.deactivate();
    }
}
