//! Reporting changes to a file, or to a directory's entries.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::registry::Subscriber;
use super::retry::Retry;
use super::watched_path::{PathChange, WatchedPath};
use crate::base::{Mutex, Ref, Result, warning};
use crate::io::registration::Registration;
use crate::io::source::{Dispatcher, Source, SourceHandle};
use crate::io::{Change, Event, Handler, Loop, Watcher};
use crate::sys::FsEvent;

/// As many as the kernel keeps by default.
const MAX_PENDING: usize = 16384;

struct PathWatch {
    registration: Registration,
    /// As the host gave it.
    path: PathBuf,
    /// `None` once it has ended.
    state: Mutex<Option<State>>,
}

struct State {
    handler: Handler,
    /// `None` until it has started.
    watched: Option<WatchedPath>,
    pending: VecDeque<PathChange>,
    retry: Retry,
}

impl Loop {
    /// Calls `handler` for each change to `path` and, if that is a directory, to its entries.
    pub fn watch_path(&self, path: &Path, handler: Handler) -> Result<Ref<Watcher>> {
        let (watched, pending, retry) = Default::default();
        let state = Mutex::new(Some(State { handler, watched, pending, retry }));
        let start = |watch: &Arc<PathWatch>| {
            let Some(state) = &mut *watch.state.lock() else { return Ok(()) };
            let subscriber = Arc::<PathWatch>::downgrade(watch);
            let watched = state.watched.insert(WatchedPath::new(&self.reactor, path, subscriber)?);
            state.retry.schedule(&watch.registration, &watched.coverage);
            Ok(())
        };
        let watch =
            self.add(|registration| PathWatch { registration, path: path.into(), state }, start)?;
        Ok(Watcher::create(SourceHandle(watch)))
    }
}

impl PathWatch {
    fn record(&self, find: impl FnOnce(&mut WatchedPath) -> Option<PathChange>) {
        let mut guard = self.state.lock();
        let Some(State { watched: Some(watched), pending, retry, .. }) = guard.as_mut() else {
            return;
        };
        let change = find(watched).map(|change| {
            if pending.len() < MAX_PENDING { change } else { (Change::Overflow, None) }
        });
        let has_change = change.is_some();
        pending.extend(change.filter(|change| pending.back() != Some(change)));
        let failure = retry.schedule(&self.registration, &watched.coverage);
        drop(guard);
        failure.inspect(|cause| {
            warning!("cannot watch {:?}, and will keep trying: {cause}", self.path);
        });
        if has_change {
            self.registration.notify();
        }
    }
}

impl Subscriber for PathWatch {
    fn on_event(&self, event: &FsEvent) {
        self.record(|watched| watched.on_event(event));
    }
}

impl Source for PathWatch {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn on_alarm(&self) {
        self.record(|watched| watched.rescan().map(|change| (change, None)));
    }

    fn dispatch(&self, dispatcher: &mut Dispatcher) -> bool {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut() else { return false };
        let Some((change, entry)) = state.pending.pop_front() else { return false };
        let (handler, has_more) = (state.handler.clone(), !state.pending.is_empty());
        drop(guard);
        let entry = entry.map(|entry| self.path.join(entry));
        dispatcher.deliver(handler, &Event::Path(change, entry.as_ref().unwrap_or(&self.path)));
        has_more
    }

    fn end(&self) {
        let _state = self.state.lock().take();
        self.registration.deactivate();
    }
}
