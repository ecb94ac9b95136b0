//! A timeout that activity puts off. A reset only stores the time: an alarm that fires too soon is
//! set again.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::registration::Registration;
use super::source::{Dispatcher, Source, SourceHandle};
use super::{Event, Handler, Loop};
use crate::base::{Handle, Instant, Mutex, Object, Ref, Result, Weak, context, impl_body};

/// In place of a time: it has run out, or is off.
const DISARMED: u64 = u64::MAX;

/// An inactivity timeout.
pub type Inactivity = Object<InactivityBody>;

/// What an [`Inactivity`] holds: all that a reset needs, in the cache line of the handle.
pub struct InactivityBody {
    /// The time of the last activity. It becomes `DISARMED` only under the countdown's lock.
    since: AtomicU64,
    /// The only thread that may use it, unless it is an actor's.
    thread: Option<u32>,
    countdown: SourceHandle<Countdown>,
}

impl_body!(InactivityBody, Inactivity);

struct Countdown {
    registration: Registration,
    handle: OnceLock<Weak<Inactivity>>,
    state: Mutex<State>,
}

struct State {
    /// `None` once it has ended.
    handler: Option<Handler>,
    timeout: Duration,
}

impl Loop {
    /// Calls `handler` once `timeout` has passed without a reset.
    pub fn watch_inactivity(&self, timeout: Duration, handler: Handler) -> Result<Ref<Inactivity>> {
        let state = Mutex::new(State { handler: Some(handler), timeout });
        let handle = OnceLock::new();
        let countdown = SourceHandle(
            self.add(|registration| Countdown { registration, handle, state }, |_| Ok(()))?,
        );
        let thread = self.actor.is_none().then_some(self.reactor.thread);
        let it = Inactivity::create(InactivityBody {
            since: AtomicU64::new(DISARMED),
            thread,
            countdown,
        });
        it.countdown.0.handle.get_or_init(|| it.downgrade());
        it.restart(None).map(|()| it)
    }
}

impl InactivityBody {
    /// Counts from now, also if it has run out.
    #[inline]
    pub fn reset(&self) -> Result {
        let now = Instant::now().nanoseconds();
        if self.thread == Some(context::thread_number()) && self.since.load(Relaxed) != DISARMED {
            // Only this thread lets it run out, so no exchange is needed.
            self.since.store(now, Relaxed);
            return Ok(());
        }
        self.countdown.0.registration.check_thread()?;
        if self.since.swap(now, Relaxed) == DISARMED { self.restart(None) } else { Ok(()) }
    }

    /// Counts to `timeout` from now. `Duration::MAX` turns it off.
    pub fn set(&self, timeout: Duration) -> Result {
        self.countdown.0.registration.check_thread()?;
        self.restart(Some(timeout))
    }

    /// No event starts afterwards.
    pub fn stop(&self) -> Result {
        self.countdown.stop()
    }

    fn restart(&self, timeout: Option<Duration>) -> Result {
        let Countdown { registration, state, .. } = &*self.countdown.0;
        let (now, mut state) = (Instant::now(), state.lock());
        state.timeout = timeout.unwrap_or(state.timeout);
        if state.handler.is_none() || state.timeout == Duration::MAX {
            self.since.store(DISARMED, Relaxed);
            registration.deactivate();
            return Ok(());
        }
        self.since.store(now.nanoseconds(), Relaxed);
        registration.activate().map(|()| registration.wake_by(now + state.timeout))
    }

    /// The handler, if the time has come. Otherwise it sets the alarm.
    fn expire(&self) -> Option<Handler> {
        let Countdown { registration, state, .. } = &*self.countdown.0;
        let state = state.lock();
        let handler = state.handler.as_ref().filter(|_| state.timeout != Duration::MAX)?;
        let due = |since| Instant::default() + Duration::from_nanos(since) + state.timeout;
        let run_out = |since| due(since).has_passed().then_some(DISARMED);
        match self.since.fetch_update(Relaxed, Relaxed, run_out) {
            Ok(_) => {
                registration.deactivate();
                Some(handler.clone())
            }
            Err(since) => {
                registration.wake_by(due(since));
                None
            }
        }
    }
}

impl Source for Countdown {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    /// It decides only here, so that a reset that is ahead of it in a mailbox still counts.
    fn dispatch(&self, dispatcher: &mut Dispatcher) -> bool {
        let handle = self.handle.get().and_then(Weak::upgrade);
        if let Some(handler) = handle.and_then(|handle| handle.expire()) {
            dispatcher.deliver(handler, &Event::Inactive);
        }
        false
    }

    fn end(&self) {
        let _handler = self.state.lock().handler.take();
        self.registration.deactivate();
    }
}
