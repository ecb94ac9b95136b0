//! Signals. The handler only counts them, and wakes one waker that every interested loop watches.

use std::ffi::c_int;
use std::io;

use super::descriptors::WatchMode;
use super::registration::Registration;
use super::source::{Dispatcher, Source, SourceHandle};
use super::{Event, Handler, Loop, Readiness, Watcher};
use crate::base::runtime::{Part, part};
use crate::base::{Error, Mutex, QuietMutex, RUNTIME, Ref, Result, error};
use crate::sys::{RawFd, SIGNALS, Signal, Waker};

pub(crate) struct CaughtSignals {
    /// Never closed, since a handler may be running at any time.
    waker: Option<Waker>,
    /// How many guards each signal has.
    counts: [usize; SIGNALS],
}

impl Part for part::SignalWatches {
    type State = QuietMutex<CaughtSignals>;
}

impl Default for CaughtSignals {
    fn default() -> Self {
        Self { waker: None, counts: [0; SIGNALS] }
    }
}

/// While any of these lives, the signal is ours.
struct SignalGuard {
    signal: Signal,
    waker: RawFd,
}

impl SignalGuard {
    fn new(signal: Signal) -> io::Result<Self> {
        let mut caught = RUNTIME.signal_watches.lock();
        let waker = caught.waker.take().map_or_else(Waker::new, Ok)?;
        let waker = caught.waker.insert(waker).descriptor();
        // Even if it is caught already, since another library may have replaced the handler.
        // SAFETY: the waker is never closed, and the lock keeps other calls out.
        unsafe { signal.catch(waker)? };
        caught.counts[signal.index()] += 1;
        Ok(Self { signal, waker })
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        let count = &mut RUNTIME.signal_watches.lock().counts[self.signal.index()];
        *count -= 1;
        if *count == 0 {
            // SAFETY: the lock keeps other calls out.
            unsafe { self.signal.restore() };
            RUNTIME.on_signal_restored.get().inspect(|restored| restored());
        }
    }
}

struct SignalWatch {
    registration: Registration,
    /// `None` once it has ended.
    state: Mutex<Option<State>>,
}

struct State {
    catch: SignalGuard,
    handler: Handler,
    /// The signal's count of arrivals, up to the last that it has delivered or that came before it.
    seen: u64,
}

impl State {
    fn is_behind(&self) -> bool {
        self.seen < self.catch.signal.arrivals()
    }
}

impl Loop {
    /// Calls `handler` for each arrival of the signal, in place of the host's own action.
    pub fn watch_signal(&self, number: c_int, handler: Handler) -> Result<Ref<Watcher>> {
        let unfit = || error!(InvalidArgument, "signal {number} cannot be watched");
        let signal = Signal::new(number).ok_or_else(unfit)?;
        let to_error = |cause| Error::from_system(format_args!("watch signal {number}"), &cause);
        self.recipient()?;
        let (seen, catch) = (signal.arrivals(), SignalGuard::new(signal).map_err(to_error)?);
        let waker = catch.waker;
        let state = Mutex::new(Some(State { catch, handler, seen }));
        // The waker is never cleared, so attaching it reports any arrival that came meanwhile.
        let watch = self.add(
            |registration| SignalWatch { registration, state },
            |watch| watch.registration.attach(waker, WatchMode::SharedWaker).map_err(to_error),
        )?;
        Ok(Watcher::create(SourceHandle(watch)))
    }
}

impl Source for SignalWatch {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn on_ready(&self, _: Readiness) {
        if self.state.lock().as_ref().is_some_and(State::is_behind) {
            self.registration.notify();
        }
    }

    fn dispatch(&self, dispatcher: &mut Dispatcher) -> bool {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut().filter(|state| state.is_behind()) else { return false };
        state.seen += 1;
        let (handler, signal) = (state.handler.clone(), state.catch.signal);
        let has_more = state.is_behind();
        drop(guard);
        dispatcher.deliver(handler, &Event::Signal(signal.number()));
        has_more
    }

    fn end(&self) {
        let _state = self.state.lock().take();
        self.registration.deactivate();
    }
}
