//! One [`FsWatcher`] for all of a loop's paths, since the system allows a user only a few.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::{io, mem};

use crate::base::{Instant, Mutex};
use crate::io::descriptors::WatchMode;
use crate::io::reactor::Reactor;
use crate::io::registration::Registration;
use crate::io::source::{Dispatcher, Source};
use crate::sys::{FsEvent, FsEventKind, FsWatcher, Readiness, WatchId, WatchScope};

/// How often it reads events in one iteration. A busy directory must not keep the loop.
const MAX_READS: usize = 3;

/// Gets the events of its watches, on the reactor's thread.
pub trait Subscriber: Send + Sync {
    fn on_event(&self, event: &FsEvent);

    /// Called once it has had every event of a read. True to be called again after another read.
    fn catch_up(&self) -> bool {
        false
    }
}

pub struct WatchRegistry {
    registration: Registration,
    state: Mutex<State>,
}

struct State {
    watcher: FsWatcher,
    /// One for each [`WatchGuard`]. None of the inner maps is empty.
    subscribers: HashMap<WatchId, BTreeMap<WatchKey, Weak<dyn Subscriber>>>,
    watches_added: u64,
    /// Those that are to catch up after the next read.
    behind: Subscribers,
}

/// By their addresses.
type Subscribers = BTreeMap<usize, Weak<dyn Subscriber>>;

/// A guard's scope, and its number.
type WatchKey = (WatchScope, u64);

/// Adds watches for one subscriber.
#[derive(Clone)]
pub struct WatchClient {
    registry: Arc<WatchRegistry>,
    subscriber: Weak<dyn Subscriber>,
}

/// One subscriber's share of a watch, which is removed with its last guard.
pub struct WatchGuard {
    pub watch_id: WatchId,
    client: WatchClient,
    key: WatchKey,
}

impl WatchRegistry {
    fn of(reactor: &Arc<Reactor>) -> io::Result<Arc<Self>> {
        let mut slot = reactor.watch_registry.lock();
        if let Some(registry) = &*slot {
            return Ok(registry.clone());
        }
        let watcher = FsWatcher::new()?;
        let descriptor = watcher.descriptor();
        let state = Mutex::new(State {
            watcher,
            subscribers: HashMap::new(),
            watches_added: 0,
            behind: Subscribers::new(),
        });
        let registry =
            Registration::new_cyclic(reactor, |registration| Self { registration, state });
        registry.registration.attach(descriptor, WatchMode::Edge(Readiness::READ))?;
        // A closed reactor would never let go of it.
        *slot = Some(registry.clone()).filter(|_| !reactor.is_closed());
        Ok(registry)
    }

    /// Each once. An event about one entry costs nothing for those who watch the others.
    fn subscribers_of(&self, event: &FsEvent) -> Vec<Weak<dyn Subscriber>> {
        let state = self.state.lock();
        let mut subscribers: Vec<_> = match (event.kind, state.subscribers.get(&event.watch_id)) {
            (FsEventKind::Overflow, _) => state.subscribers.values().flatten().collect(),
            (_, None) => Vec::new(),
            (_, Some(watches)) if event.entry.is_none() => watches.iter().collect(),
            (_, Some(watches)) => (event.entry.iter().chain(&event.renamed_from))
                .map(|entry| WatchScope::Entry(entry.clone()))
                .chain([WatchScope::Everything])
                .flat_map(|scope| watches.range((scope.clone(), 0)..(scope, u64::MAX)))
                .collect(),
        };
        let mut seen = HashSet::new();
        subscribers.retain(|(_, subscriber)| seen.insert(subscriber.as_ptr().addr()));
        subscribers.into_iter().map(|(_, subscriber)| subscriber.clone()).collect()
    }

    /// Passes on the queued events. True if it should read again.
    fn read_events(&self) -> bool {
        let mut state = self.state.lock();
        let mut behind = mem::take(&mut state.behind);
        let (events, has_more) = state.watcher.read();
        drop(state);
        for event in &events {
            for subscriber in self.subscribers_of(event) {
                subscriber.upgrade().inspect(|subscriber| subscriber.on_event(event));
                behind.insert(subscriber.as_ptr().addr(), subscriber);
            }
        }
        behind.retain(|_, subscriber| {
            subscriber.upgrade().is_some_and(|subscriber| subscriber.catch_up())
        });
        let is_unfinished = has_more || !behind.is_empty();
        self.state.lock().behind.append(&mut behind);
        is_unfinished
    }
}

impl WatchClient {
    pub fn new(reactor: &Arc<Reactor>, subscriber: Weak<dyn Subscriber>) -> io::Result<Self> {
        WatchRegistry::of(reactor).map(|registry| Self { registry, subscriber })
    }

    pub fn watch(&self, path: &Path, scope: WatchScope) -> io::Result<WatchGuard> {
        let mut state = self.registry.state.lock();
        let watch_id = state.watcher.add(path, &scope)?;
        Ok(self.join(&mut state, watch_id, scope))
    }

    fn join(&self, state: &mut State, watch_id: WatchId, scope: WatchScope) -> WatchGuard {
        state.watches_added += 1;
        let key = (scope, state.watches_added);
        state
            .subscribers
            .entry(watch_id.clone())
            .or_default()
            .insert(key.clone(), self.subscriber.clone());
        WatchGuard { watch_id, client: self.clone(), key }
    }

    /// Has `catch_up` called soon, even if no event comes.
    pub fn ask_to_catch_up(&self) {
        self.registry
            .state
            .lock()
            .behind
            .insert(self.subscriber.as_ptr().addr(), self.subscriber.clone());
        self.registry.registration.wake_by(Instant::now());
    }
}

impl WatchGuard {
    /// The name that it is for, if it is for one.
    pub fn entry(&self) -> Option<&OsStr> {
        if let WatchScope::Entry(name) = &self.key.0 { Some(name) } else { None }
    }

    /// For a watch on an entry: one on `entry` of the same directory.
    pub fn sibling(&self, entry: &OsStr) -> Self {
        let mut state = self.client.registry.state.lock();
        self.client.join(&mut state, self.watch_id.clone(), WatchScope::Entry(entry.into()))
    }

    /// Whether `event` is about what is watched itself, or about the entry that this is for.
    pub fn covers(&self, FsEvent { watch_id, entry, .. }: &FsEvent) -> bool {
        self.watch_id == *watch_id && (entry.is_none() || entry.as_deref() == self.entry())
    }

    /// Whether `event` tells where the entry that this is for has been moved to.
    pub fn is_renamed_by(&self, FsEvent { watch_id, renamed_from, .. }: &FsEvent) -> bool {
        self.watch_id == *watch_id
            && renamed_from.is_some()
            && renamed_from.as_deref() == self.entry()
    }
}

impl Drop for WatchGuard {
    fn drop(&mut self) {
        let mut state = self.client.registry.state.lock();
        let subscribers = state.subscribers.get_mut(&self.watch_id).expect("a guard is listed");
        subscribers.remove(&self.key);
        if subscribers.is_empty() {
            state.subscribers.remove(&self.watch_id);
            state.watcher.remove(self.watch_id.clone());
        }
    }
}

impl Source for WatchRegistry {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn on_ready(&self, _: Readiness) {
        if (0..MAX_READS).all(|_| self.read_events()) {
            self.registration.wake_by(Instant::now());
        }
    }

    fn on_alarm(&self) {
        self.on_ready(Readiness::READ);
    }

    fn dispatch(&self, _: &mut Dispatcher) -> bool {
        false
    }

    fn end(&self) {
        self.registration.deactivate();
    }
}
