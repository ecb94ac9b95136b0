//! One notifier for all of a loop's paths, since the system allows a user only a few.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::{io, mem};

use crate::base::clock::Instant;
use crate::base::sync::Mutex;
use crate::io::descriptors::Attention;
use crate::io::port::Port;
use crate::io::reactor::Reactor;
use crate::io::source::{Courier, Source};
use crate::sys::{Notice, NoticeKind, Notifier, Readiness, Scope, WatchId};

/// How often it looks at the notices in one iteration. A busy directory must not keep the loop.
const MAX_LOOKS: usize = 3;

/// Hears of the paths that it has leases for, on the reactor's thread.
pub trait Hearer: Send + Sync {
    fn hear(&self, notice: &Notice);

    /// It has heard all that had happened when the hub last looked. True to be told so again, after
    /// another look.
    fn catch_up(&self) -> bool {
        false
    }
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
    /// Those that are to catch up after the next look.
    behind: Hearers,
}

/// By their addresses.
type Hearers = BTreeMap<usize, Weak<dyn Hearer>>;

/// What a lease is for, and its number.
type LeaseKey = (Scope, u64);

/// A hearer, as one who takes leases.
#[derive(Clone)]
pub struct Lessee {
    hub: Arc<Hub>,
    hearer: Weak<dyn Hearer>,
}

/// One hearer's share of a watch.
pub struct Lease {
    pub watch: WatchId,
    lessee: Lessee,
    key: LeaseKey,
}

impl Hub {
    fn of(reactor: &Arc<Reactor>) -> io::Result<Arc<Self>> {
        let mut slot = reactor.path_hub.lock();
        if let Some(hub) = &*slot {
            return Ok(hub.clone());
        }
        let notifier = Notifier::new()?;
        let descriptor = notifier.descriptor();
        let state = Mutex::new(State {
            notifier,
            hearers: HashMap::new(),
            leases_given: 0,
            behind: Hearers::new(),
        });
        let hub = Port::around(reactor, |port| Self { port, state });
        hub.port.attach(descriptor, Attention::Edges(Readiness::READ))?;
        // A closed reactor would never let go of it.
        *slot = Some(hub.clone()).filter(|_| !reactor.is_closed());
        Ok(hub)
    }

    /// Each once. News of one entry costs nothing for those who watch the others.
    fn hearers_of(&self, notice: &Notice) -> Vec<Weak<dyn Hearer>> {
        let state = self.state.lock();
        let mut hearers: Vec<_> = match (notice.kind, state.hearers.get(&notice.watch)) {
            (NoticeKind::Overflow, _) => state.hearers.values().flatten().collect(),
            (_, None) => Vec::new(),
            (_, Some(leases)) if notice.entry.is_none() => leases.iter().collect(),
            (_, Some(leases)) => (notice.entry.iter().chain(&notice.origin))
                .map(|entry| Scope::Entry(entry.clone()))
                .chain([Scope::Everything])
                .flat_map(|scope| leases.range((scope.clone(), 0)..(scope, u64::MAX)))
                .collect(),
        };
        let mut seen = HashSet::new();
        hearers.retain(|(_, hearer)| seen.insert(hearer.as_ptr().addr()));
        hearers.into_iter().map(|(_, hearer)| hearer.clone()).collect()
    }

    /// Passes on the notices that are waiting. True if it should look again.
    fn look(&self) -> bool {
        let mut state = self.state.lock();
        let mut behind = mem::take(&mut state.behind);
        let (notices, has_more) = state.notifier.read();
        drop(state);
        for notice in &notices {
            for hearer in self.hearers_of(notice) {
                hearer.upgrade().inspect(|hearer| hearer.hear(notice));
                behind.insert(hearer.as_ptr().addr(), hearer);
            }
        }
        behind.retain(|_, hearer| hearer.upgrade().is_some_and(|hearer| hearer.catch_up()));
        let is_unfinished = has_more || !behind.is_empty();
        self.state.lock().behind.append(&mut behind);
        is_unfinished
    }
}

impl Lessee {
    pub fn new(reactor: &Arc<Reactor>, hearer: Weak<dyn Hearer>) -> io::Result<Self> {
        Hub::of(reactor).map(|hub| Self { hub, hearer })
    }

    pub fn lease(&self, path: &Path, scope: Scope) -> io::Result<Lease> {
        let mut state = self.hub.state.lock();
        let watch = state.notifier.add(path, &scope)?;
        Ok(self.join(&mut state, watch, scope))
    }

    fn join(&self, state: &mut State, watch: WatchId, scope: Scope) -> Lease {
        state.leases_given += 1;
        let key = (scope, state.leases_given);
        state.hearers.entry(watch.clone()).or_default().insert(key.clone(), self.hearer.clone());
        Lease { watch, lessee: self.clone(), key }
    }

    /// Has `catch_up` called soon, though no notice may come.
    pub fn ask_to_catch_up(&self) {
        self.hub.state.lock().behind.insert(self.hearer.as_ptr().addr(), self.hearer.clone());
        self.hub.port.wake_by(Instant::now());
    }
}

impl Lease {
    /// The name that it is for, if it is for one.
    pub fn entry(&self) -> Option<&OsStr> {
        if let Scope::Entry(name) = &self.key.0 { Some(name) } else { None }
    }

    /// For a lease on an entry: one on `entry` of the same directory.
    pub fn beside(&self, entry: &OsStr) -> Self {
        let mut state = self.lessee.hub.state.lock();
        self.lessee.join(&mut state, self.watch.clone(), Scope::Entry(entry.into()))
    }

    /// Whether `notice` is about what is watched itself, or about the entry that this is for.
    pub fn covers(&self, Notice { watch, entry, .. }: &Notice) -> bool {
        self.watch == *watch && (entry.is_none() || entry.as_deref() == self.entry())
    }

    /// Whether `notice` tells where the entry that this is for has been moved to.
    pub fn is_origin_of(&self, Notice { watch, origin, .. }: &Notice) -> bool {
        self.watch == *watch && origin.is_some() && origin.as_deref() == self.entry()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.lessee.hub.state.lock();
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
        if (0..MAX_LOOKS).all(|_| self.look()) {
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
