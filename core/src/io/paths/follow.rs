//! Following a file as it grows, is truncated, and is replaced.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::registry::Subscriber;
use super::retry::{Coverage, Retry};
use super::rotation::Rotation;
use super::watched_path::{self, WatchedPath};
use crate::base::{Mutex, Ref, Result, warning};
use crate::io::registration::Registration;
use crate::io::source::{Dispatcher, Source, SourceHandle};
use crate::io::{Event, Handler, Loop, Watcher};
use crate::sys::{FsEvent, FsEventKind};

struct Follower {
    registration: Registration,
    path: PathBuf,
    /// `None` once it has ended.
    state: Mutex<Option<State>>,
}

struct State {
    handler: Handler,
    /// `None` until it has started.
    watched: Option<WatchedPath>,
    files: Rotation,
    retry: Retry,
}

impl Loop {
    /// Gives `handler` what is added to the file at `path`, and `from_start` what it has now.
    pub fn follow_file(
        &self,
        path: &Path,
        from_start: bool,
        handler: Handler,
    ) -> Result<Ref<Watcher>> {
        let (watched, files, retry) = Default::default();
        let state = Mutex::new(Some(State { handler, watched, files, retry }));
        let start = |follower: &Arc<Follower>| {
            let Some(state) = &mut *follower.state.lock() else { return Ok(()) };
            let subscriber = Arc::<Follower>::downgrade(follower);
            let watched = state.watched.insert(WatchedPath::new(&self.reactor, path, subscriber)?);
            let started = Rotation::start(watched, !from_start);
            state.files = started.map_err(|cause| watched_path::to_error(path, &cause))?;
            state.retry.schedule(&follower.registration, &watched.coverage);
            Ok(())
        };
        let follower =
            self.add(|registration| Follower { registration, path: path.into(), state }, start)?;
        follower.registration.notify();
        Ok(Watcher::create(SourceHandle(follower)))
    }
}

impl Subscriber for Follower {
    fn on_event(&self, event: &FsEvent) {
        if let Some(State { watched: Some(watched), files, .. }) = &mut *self.state.lock() {
            files.on_event(event, &watched.walk);
            let is_for_name = |watched: &WatchedPath| {
                watched.walk.end.as_ref().is_some_and(|end| end.watch.covers(event))
            };
            let is_rotation = event.kind == FsEventKind::Removed && event.entry.is_some();
            let was_for_name = is_for_name(watched);
            watched.on_event(event);
            // The directory has been replaced since, so a new file in the old one goes untracked.
            files.is_unsure |= is_rotation && was_for_name && !is_for_name(watched);
        }
    }

    fn catch_up(&self) -> bool {
        let mut guard = self.state.lock();
        let Some(State { watched: Some(watched), files, retry, .. }) = guard.as_mut() else {
            return false;
        };
        let wants_more = files.catch_up(watched);
        let coverage =
            if let Coverage::Full = files.coverage { &watched.coverage } else { &files.coverage };
        let (failure, missed) =
            (retry.schedule(&self.registration, coverage), mem::take(&mut files.missed));
        let may_have_missed = mem::take(&mut files.may_have_missed);
        drop(guard);
        let path = &self.path;
        failure.inspect(|cause| warning!("cannot follow {path:?}, and will keep trying: {cause}"));
        if missed > 0 {
            warning!("{missed} file(s) named {path:?} came and went before they could be read");
        } else if may_have_missed {
            warning!("{path:?} changed too fast to follow: a file in between may have been missed");
        }
        self.registration.notify();
        wants_more
    }
}

impl Source for Follower {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn on_alarm(&self) {
        if let Some(State { watched: Some(watched), files, .. }) = &mut *self.state.lock() {
            watched.rescan();
            files.mark_stale();
            watched.client.ask_to_catch_up();
        }
    }

    fn dispatch(&self, dispatcher: &mut Dispatcher) -> bool {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut() else { return false };
        let (read, handler) = (state.files.read(), state.handler.clone());
        drop(guard);
        match &read {
            Ok(Some((bytes, offset))) => {
                dispatcher.deliver(handler, &Event::Appended(bytes, *offset));
            }
            Ok(None) => {}
            Err(cause) => warning!("cannot read {:?}: {cause}", self.path),
        }
        matches!(read, Ok(Some(_)))
    }

    fn end(&self) {
        let _state = self.state.lock().take();
        self.registration.deactivate();
    }
}
