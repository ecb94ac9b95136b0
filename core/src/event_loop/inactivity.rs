//! A timeout that activity puts off. A reset only notes the time: the alarm, when it rings, finds
//! out that it came too soon, and is set anew.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::port::Port;
use super::source::{Courier, Owned, Source};
use super::{Event, Handler, Loop};
use crate::clock::Instant;
use crate::error::Result;
use crate::handle::{Body, Kind, Object, Ref};
use crate::sync::Mutex;

/// In place of a time: it has run out, or is off.
const AT_REST: u64 = u64::MAX;

/// An inactivity timeout.
pub type Inactivity = Object<Owned<Countdown>>;

impl Body for Owned<Countdown> {
    const KIND: Kind = Kind::Inactivity;
}

/// What an [`Inactivity`] owns.
pub struct Countdown {
    port: Port,
    /// The time of the last activity. It becomes `AT_REST` only under the lock.
    since: AtomicU64,
    state: Mutex<State>,
}

struct State {
    /// `None` once it has ended.
    handler: Option<Handler>,
    timeout: Duration,
}

impl Loop {
    /// Tells `handler` once `timeout` has passed without a reset.
    pub fn watch_inactivity(&self, timeout: Duration, handler: Handler) -> Result<Ref<Inactivity>> {
        let state = Mutex::new(State { handler: Some(handler), timeout });
        let since = AtomicU64::new(AT_REST);
        let countdown = self.add(|port| Countdown { port, since, state }, |it| it.restart(None))?;
        Ok(Inactivity::create(Owned(countdown)))
    }
}

impl Inactivity {
    /// Counts from now, also if it has run out.
    #[inline]
    pub fn reset(&self) -> Result {
        self.0.port.check_thread()?;
        match self.0.since.swap(Instant::now().nanoseconds(), Relaxed) {
            AT_REST => self.0.restart(None),
            _ => Ok(()),
        }
    }

    /// Counts to `timeout` from now. `Duration::MAX` turns it off.
    pub fn set(&self, timeout: Duration) -> Result {
        self.0.port.check_thread()?;
        self.0.restart(Some(timeout))
    }
}

impl Countdown {
    fn restart(&self, timeout: Option<Duration>) -> Result {
        let (now, mut state) = (Instant::now(), self.state.lock());
        state.timeout = timeout.unwrap_or(state.timeout);
        if state.handler.is_none() || state.timeout == Duration::MAX {
            self.since.store(AT_REST, Relaxed);
            self.port.deactivate();
            return Ok(());
        }
        self.since.store(now.nanoseconds(), Relaxed);
        self.port.activate().map(|()| self.port.wake_by(now + state.timeout))
    }

    /// The handler, if the time has come. Otherwise it sets the alarm.
    fn expire(&self) -> Option<Handler> {
        let state = self.state.lock();
        let handler = state.handler.as_ref().filter(|_| state.timeout != Duration::MAX)?;
        let due = |since| Instant::default() + Duration::from_nanos(since) + state.timeout;
        let run_out = |since| due(since).has_passed().then_some(AT_REST);
        match self.since.fetch_update(Relaxed, Relaxed, run_out) {
            Ok(_) => {
                self.port.deactivate();
                Some(handler.clone())
            }
            Err(since) => {
                self.port.wake_by(due(since));
                None
            }
        }
    }
}

impl Source for Countdown {
    fn port(&self) -> &Port {
        &self.port
    }

    /// The verdict waits until here, so that a reset that is ahead of it in a mailbox still counts.
    fn step(&self, courier: &mut Courier) -> bool {
        if let Some(handler) = self.expire() {
            courier.deliver(handler, &Event::Inactive);
        }
        false
    }

    fn end(&self) {
        let _handler = self.state.lock().handler.take();
        self.port.deactivate();
    }
}
