//! One notifier for all of a loop's paths, since the system allows a user only a few.

use std::collections::HashMap;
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
    /// One for each lease.
    hearers: HashMap<WatchId, Vec<Weak<dyn Hearer>>>,
}

/// One hearer's share of a watch.
pub struct Lease {
    pub watch: WatchId,
    hub: Arc<Hub>,
    hearer: Weak<dyn Hearer>,
}

impl Hub {
    pub(super) fn of(reactor: &Arc<Reactor>) -> io::Result<Arc<Self>> {
        let mut slot = reactor.path_hub.lock();
        if let Some(hub) = &*slot {
            return Ok(hub.clone());
        }
        let notifier = Notifier::new()?;
        let descriptor = notifier.descriptor();
        let state = Mutex::new(State { notifier, hearers: HashMap::new() });
        let hub = Port::around(reactor, |port| Self { port, state });
        hub.port.attach(descriptor, Attention::Edges(Readiness::READ))?;
        // A closed reactor would never let go of it.
        *slot = Some(hub.clone()).filter(|_| !reactor.is_closed());
        Ok(hub)
    }

    /// See [`Notifier::add`].
    pub(super) fn lease(
        self: &Arc<Self>,
        path: &Path,
        with_contents: bool,
        hearer: &Weak<dyn Hearer>,
    ) -> io::Result<Lease> {
        let mut state = self.state.lock();
        let watch = state.notifier.add(path, with_contents)?;
        state.hearers.entry(watch.clone()).or_default().push(hearer.clone());
        Ok(Lease { watch, hub: self.clone(), hearer: hearer.clone() })
    }

    fn hearers_of(&self, notice: &Notice) -> Vec<Weak<dyn Hearer>> {
        let state = self.state.lock();
        let mut hearers: Vec<_> = match notice.kind {
            NoticeKind::Overflow => state.hearers.values().flatten().cloned().collect(),
            _ => state.hearers.get(&notice.watch).cloned().unwrap_or_default(),
        };
        hearers.dedup_by(|a, b| a.ptr_eq(b));
        hearers
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.hub.state.lock();
        let hearers = state.hearers.get_mut(&self.watch).expect("a lease is listed");
        let ours = hearers.iter().position(|hearer| hearer.ptr_eq(&self.hearer));
        hearers.remove(ours.expect("a lease is listed"));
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
