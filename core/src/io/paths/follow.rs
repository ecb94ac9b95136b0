//! Following a file as it grows, is truncated, and is replaced.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::hub::Hearer;
use super::location::{self, Location};
use super::retry::{Retry, Trouble};
use super::succession::Succession;
use crate::base::error::Result;
use crate::base::handle::Ref;
use crate::base::log::warning;
use crate::base::sync::Mutex;
use crate::io::port::Port;
use crate::io::source::{Courier, Owned, Source};
use crate::io::{Event, Handler, Loop, Watcher};
use crate::sys::{Notice, NoticeKind};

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
    files: Succession,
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
        let (location, files, retry) = Default::default();
        let state = Mutex::new(Some(State { handler, location, files, retry }));
        let start = |follower: &Arc<Follower>| {
            let Some(state) = &mut *follower.state.lock() else { return Ok(()) };
            let hearer = Arc::<Follower>::downgrade(follower);
            let location = state.location.insert(Location::new(&self.reactor, path, hearer)?);
            let started = Succession::start(location, !from_start);
            state.files = started.map_err(|cause| location::refusal(path, &cause))?;
            state.retry.plan(&follower.port, &location.trouble);
            Ok(())
        };
        let follower = self.add(|port| Follower { port, path: path.into(), state }, start)?;
        follower.port.notify();
        Ok(Watcher::create(Owned(follower)))
    }
}

impl Hearer for Follower {
    fn hear(&self, notice: &Notice) {
        if let Some(State { location: Some(location), files, .. }) = &mut *self.state.lock() {
            files.hear(notice, &location.route);
            let is_at_home = |location: &Location| {
                location.route.end.as_ref().is_some_and(|end| end.lease.covers(notice))
            };
            let is_rotation = notice.kind == NoticeKind::Vanished && notice.entry.is_some();
            let was_at_home = is_at_home(location);
            location.hear(notice);
            // The directory has been replaced since, so what came to the name there is not tracked.
            files.is_unsure |= is_rotation && was_at_home && !is_at_home(location);
        }
    }

    fn catch_up(&self) -> bool {
        let mut guard = self.state.lock();
        let Some(State { location: Some(location), files, retry, .. }) = guard.as_mut() else {
            return false;
        };
        let wants_more = files.catch_up(location);
        let trouble =
            if let Trouble::None = files.trouble { &location.trouble } else { &files.trouble };
        let (failure, missed) = (retry.plan(&self.port, trouble), mem::take(&mut files.missed));
        let may_have_missed = mem::take(&mut files.may_have_missed);
        drop(guard);
        let path = &self.path;
        failure.inspect(|cause| warning!("cannot follow {path:?}, and will keep trying: {cause}"));
        if missed > 0 {
            warning!("{missed} file(s) named {path:?} came and went before they could be read");
        } else if may_have_missed {
            warning!("{path:?} changed too fast to follow: a file in between may have been missed");
        }
        self.port.notify();
        wants_more
    }
}

impl Source for Follower {
    fn port(&self) -> &Port {
        &self.port
    }

    fn on_alarm(&self) {
        if let Some(State { location: Some(location), files, .. }) = &mut *self.state.lock() {
            location.look_again();
            files.doubt();
            location.lessee.ask_to_catch_up();
        }
    }

    fn step(&self, courier: &mut Courier) -> bool {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut() else { return false };
        let (read, handler) = (state.files.read(), state.handler.clone());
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
