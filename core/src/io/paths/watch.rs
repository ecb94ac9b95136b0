//! Telling what has become of a file, or of a directory's entries.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::hub::Hearer;
use super::location::{Location, News};
use super::retry::Retry;
use crate::base::error::Result;
use crate::base::handle::Ref;
use crate::base::log::warning;
use crate::base::sync::Mutex;
use crate::io::port::Port;
use crate::io::source::{Courier, Owned, Source};
use crate::io::{Change, Event, Handler, Loop, Watcher};
use crate::sys::Notice;

/// As many as the kernel keeps by default.
const MAX_UNTOLD: usize = 16384;

struct PathWatch {
    port: Port,
    /// As the host gave it.
    path: PathBuf,
    /// `None` once it has ended.
    state: Mutex<Option<State>>,
}

struct State {
    handler: Handler,
    /// `None` until it has started.
    location: Option<Location>,
    untold: VecDeque<News>,
    retry: Retry,
}

impl Loop {
    /// Tells `handler` of each change to `path` and, if that is a directory, to its entries.
    pub fn watch_path(&self, path: &Path, handler: Handler) -> Result<Ref<Watcher>> {
        let (location, untold, retry) = Default::default();
        let state = Mutex::new(Some(State { handler, location, untold, retry }));
        let start = |watch: &Arc<PathWatch>| {
            let Some(state) = &mut *watch.state.lock() else { return Ok(()) };
            let hearer = Arc::<PathWatch>::downgrade(watch);
            let location = state.location.insert(Location::new(&self.reactor, path, hearer)?);
            state.retry.plan(&watch.port, &location.trouble);
            Ok(())
        };
        let watch = self.add(|port| PathWatch { port, path: path.into(), state }, start)?;
        Ok(Watcher::create(Owned(watch)))
    }
}

impl PathWatch {
    fn note(&self, look: impl FnOnce(&mut Location) -> Option<News>) {
        let mut guard = self.state.lock();
        let Some(State { location: Some(location), untold, retry, .. }) = guard.as_mut() else {
            return;
        };
        let news = look(location)
            .map(|news| if untold.len() < MAX_UNTOLD { news } else { (Change::Overflow, None) });
        let has_news = news.is_some();
        untold.extend(news.filter(|news| untold.back() != Some(news)));
        let failure = retry.plan(&self.port, &location.trouble);
        drop(guard);
        failure.inspect(|cause| {
            warning!("cannot watch {:?}, and will keep trying: {cause}", self.path);
        });
        if has_news {
            self.port.notify();
        }
    }
}

impl Hearer for PathWatch {
    fn hear(&self, notice: &Notice) {
        self.note(|location| location.hear(notice));
    }
}

impl Source for PathWatch {
    fn port(&self) -> &Port {
        &self.port
    }

    fn on_alarm(&self) {
        self.note(|location| location.look_again().map(|change| (change, None)));
    }

    fn step(&self, courier: &mut Courier) -> bool {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut() else { return false };
        let Some((change, entry)) = state.untold.pop_front() else { return false };
        let (handler, has_more) = (state.handler.clone(), !state.untold.is_empty());
        drop(guard);
        let entry = entry.map(|entry| self.path.join(entry));
        courier.deliver(handler, &Event::Path(change, entry.as_ref().unwrap_or(&self.path)));
        has_more
    }

    fn end(&self) {
        let _state = self.state.lock().take();
        self.port.deactivate();
    }
}
