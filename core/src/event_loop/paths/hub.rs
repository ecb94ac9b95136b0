//! One notifier for all of a loop's paths, since the system allows a user only a few.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};

use crate::clock::Instant;
use crate::event_loop::descriptors::Attention;
use crate::event_loop::port::Port;
use crate::event_loop::reactor::Reactor;
use crate::event_loop::source::{Courier, Source};
use crate::os::{Notice, NoticeKind, Notifier, Readiness, WatchId};
use crate::sync::Mutex;

/// Hears of the paths that it has leases for, on the reactor's thread.
pub trait Hearer: Send + Sync {
    fn hear(&self, notice: &Notice);
}

pub struct Hub {
    port: Port,
    state: Mutex<State>,
}

struct State {
    notifier: Notifier,
    /// One for each lease. None of the inner maps is empty.
    hearers: HashMap<WatchId, BTreeMap<LeaseKey, Weak<dyn Hearer>>>,
    leases_given: u64,
}

/// The one entry of a directory that a lease is for, if it is not for all, and the lease's number.
type LeaseKey = (Option<OsString>, u64);

/// One hearer's share of a watch.
pub struct Lease {
    pub watch: WatchId,
    hub: Arc<Hub>,
    key: LeaseKey,
}

impl Hub {
    pub(super) fn of(reactor: &Arc<Reactor>) -> io::Result<Arc<Self>> {
        let mut slot = reactor.path_hub.lock();
        if let Some(hub) = &*slot {
            return Ok(hub.clone());
        }
        let notifier = Notifier::new()?;
        let descriptor = notifier.descriptor();
        let state = Mutex::new(State { notifier, hearers: HashMap::new(), leases_given: 0 });
        let hub = Port::around(reactor, |port| Self { port, state });
        hub.port.attach(descriptor, Attention::Edges(Readiness::READ))?;
        // A closed reactor would never let go of it.
        *slot = Some(hub.clone()).filter(|_| !reactor.is_closed());
        Ok(hub)
    }

    /// For `path` and all that it holds or, with an `entry`, only for what happens to the directory
    /// `path` and to that name in it.
    pub(super) fn lease(
        self: &Arc<Self>,
        path: &Path,
        entry: Option<&OsStr>,
        hearer: &Weak<dyn Hearer>,
    ) -> io::Result<Lease> {
        let mut state = self.state.lock();
        let watch = state.notifier.add(path, entry.is_none())?;
        state.leases_given += 1;
        let key = (entry.map(OsStr::to_owned), state.leases_given);
        state.hearers.entry(watch.clone()).or_default().insert(key.clone(), hearer.clone());
        Ok(Lease { watch, hub: self.clone(), key })
    }

    /// Each once. News of one entry costs nothing for those who watch the others.
    fn hearers_of(&self, notice: &Notice) -> Vec<Weak<dyn Hearer>> {
        let state = self.state.lock();
        let mut hearers: Vec<_> = match (notice.kind, state.hearers.get(&notice.watch)) {
            (NoticeKind::Overflow, _) => state.hearers.values().flatten().collect(),
            (_, None) => Vec::new(),
            (_, Some(leases)) if notice.entry.is_none() => leases.iter().collect(),
            (_, Some(leases)) => [None, notice.entry.clone()]
                .into_iter()
                .flat_map(|entry| leases.range((entry.clone(), 0)..(entry, u64::MAX)))
                .collect(),
        };
        let mut seen = HashSet::new();
        hearers.retain(|(_, hearer)| seen.insert(hearer.as_ptr().addr()));
        hearers.into_iter().map(|(_, hearer)| hearer.clone()).collect()
    }
}

impl Lease {
    /// Whether `notice` is about what it is for.
    pub fn covers(&self, Notice { watch, entry, .. }: &Notice) -> bool {
        self.watch == *watch && (entry.is_none() || self.key.0.is_none() || *entry == self.key.0)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.hub.state.lock();
        let hearers = state.hearers.get_mut(&self.watch).expect("a lease is listed");
        hearers.remove(&self.key);
        if hearers.is_empty() {
            state.hearers.remove(&self.watch);
            state.notifier.remove(self.watch.clone());
        }
    }
}

impl Source for Hub {
    fn port(&self) -> &Port {
        &self.port
    }

    fn on_ready(&self, _: Readiness) {
        let notices = self.state.lock().notifier.read();
        for notice in &notices {
            let hearers = self.hearers_of(notice);
            hearers.iter().filter_map(Weak::upgrade).for_each(|hearer| hearer.hear(notice));
        }
        if !notices.is_empty() {
            // There may be more, and a busy directory must not keep the loop.
            self.port.wake_by(Instant::now());
        }
    }

    fn on_alarm(&self) {
        self.on_ready(Readiness::READ);
    }

    fn step(&self, _: &mut Courier) -> bool {
        false
    }

    fn end(&self) {
        self.port.deactivate();
    }
}
