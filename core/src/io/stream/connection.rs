//! A stream as a source: its state, and which event comes next.
//!
//! | State | Shown by | It |
//! |---|---|---|
//! | Connecting | `dialer` | Buffers writes, and tries each address |
//! | Handshaking | `handshake` | Buffers writes, and reads in the steps that the reactor gives it |
//! | Open | `transport.channel` | Reads in a dispatch. Writes at once, or when it becomes writable |
//! | Draining | `closes_by` | Delivers no frames, and lets suspended handlers still write |
//! | Closing | `transport.is_closing()` | Refuses writes, sends what is buffered, and discards input |
//! | Finished | `is_finished` | Has closed its descriptor. It emits `Disconnected`, and drops its callbacks |
//!
//! It only moves down the table, and may skip rows, except that a stream which is closed early still
//! connects and shakes hands to send its output. A broken connection refuses writes, but stays open
//! while its handler takes the frames that it had received.
//!
//! One lock guards [`State`], and comes before the registration's. The reactor's thread, the
//! recipient and (for an actor's stream) any thread change it through [`Connection::update`], which
//! then does the I/O that needs no host code, and notifies the registration if an [`Action`] is
//! due. Only a dispatch calls handlers or the framing, and it unlocks for that: it takes `input`
//! along, and must expect any state when it locks again.

use std::mem;
use std::sync::{Arc, OnceLock};

use super::dialer::Dialer;
use super::framing::{Decoded, Framing};
use super::handshake::Handshake;
use super::input::Input;
use super::transport::{Half, Transport};
use super::unhandled::{self, Unhandled};
use super::{Addresses, Limits, StreamEvent, closed, peer_closed};
use crate::actor::Actor;
use crate::base::sync::MutexGuard;
use crate::base::{Instant, Mutex, Ref, Result, warning};
use crate::exec::{Future, Interest};
use crate::io::log_once::LogOnce;
use crate::io::registration::Registration;
use crate::io::source::{Dispatcher, Source};
use crate::io::{Disconnect, Event, Handler, Readiness, Reason, TlsPeer};

/// How many of its handlers may be suspended before it delivers no more frames.
const MAX_SUSPENDED: usize = 64;

pub struct Connection {
    pub registration: Registration,
    pub limits: Limits,
    pub send_errors: LogOnce,
    /// Set when the TLS handshake succeeds. The host may borrow from it.
    pub tls_peer: OnceLock<Box<TlsPeer>>,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// Present until it is connected.
    pub dialer: Option<Box<Dialer>>,
    /// Present until TLS is established.
    pub handshake: Option<Box<Handshake>>,
    pub transport: Transport,
    pub addresses: Addresses,
    /// `None` while a dispatch has it, and once it is finished.
    input: Option<Input>,
    pub is_paused: bool,
    pub unhandled: Unhandled,
    /// `None` once the host is to get no more events.
    pub callbacks: Option<Callbacks>,
    /// An open stream keeps its actor alive.
    pub actor: Option<Ref<Actor>>,
    pub is_finished: bool,
    /// Its recipient is gone, and no handler can run any more.
    pub is_orphaned: bool,
    suspended: usize,
    /// It takes no more input, and closes by this time or once no handler is suspended.
    closes_by: Option<(Instant, Disconnect)>,
    /// Input goes next, or an `Eos` handler that always writes more would starve it.
    has_emitted_eos: bool,
    /// These two wait for a handler, which another thread may be about to set.
    is_connect_pending: bool,
    pending_disconnect: Option<Disconnect>,
}

/// Dropping it runs host code.
#[derive(Default)]
pub struct Callbacks {
    pub handlers: [Option<Handler>; StreamEvent::Disconnected as usize + 1],
    pub framing: Arc<Framing>,
    /// The buffered input must be searched again.
    pub is_framing_new: bool,
}

/// What a dispatch can do, in order of precedence.
#[derive(Clone, Copy)]
enum Action {
    EmitConnected,
    EmitOutput,
    EmitDisconnected,
    /// To drop the handlers, which often hold the stream.
    DropCallbacks,
    Frame,
    Read,
    EmitEof,
    Close,
}

type Guard<'a> = MutexGuard<'a, State>;

impl State {
    pub fn new(dialer: Option<Box<Dialer>>) -> Self {
        Self {
            dialer,
            input: Some(Input::default()),
            callbacks: Some(Callbacks::default()),
            ..Self::default()
        }
    }

    pub fn handler(&self, event: StreamEvent) -> Option<&Handler> {
        self.callbacks.as_ref()?.handlers[event as usize].as_ref()
    }

    fn holds_frames_back(&self) -> bool {
        self.is_paused || self.suspended >= MAX_SUSPENDED
    }

    /// A pause with output unsent may be waiting for that to drain, which after a failure it never
    /// will.
    fn is_reading(&self) -> bool {
        !(self.is_paused && self.transport.unsent() > 0)
            && self.handler(StreamEvent::Frame).is_some()
    }

    fn lacks_frame_handler(&self) -> bool {
        self.handler(StreamEvent::Frame).is_none()
            && !(self.is_paused || self.transport.is_closing() || self.closes_by.is_some())
            && self.input.as_ref().is_some_and(Input::has_unsearched)
    }

    /// Has the peer see a failure, where the system can show one. The stream must end next.
    fn reset(&self) {
        self.dialer.as_ref().inspect(|dialer| dialer.reset());
        self.transport.channel.as_ref().inspect(|channel| channel.reset());
    }

    fn output_event(&self) -> StreamEvent {
        if self.transport.unsent() == 0 { StreamEvent::Eos } else { StreamEvent::PendingWrite }
    }

    fn next_action(&self) -> Option<Action> {
        self.callbacks.as_ref()?;
        let handles = |event| self.handler(event).is_some();
        if self.is_connect_pending && handles(StreamEvent::Connected) {
            Some(Action::EmitConnected)
        } else if self.transport.has_output_event && handles(self.output_event()) {
            let input_goes_first = self.has_emitted_eos && self.transport.unsent() == 0;
            self.input_action().filter(|_| input_goes_first).or(Some(Action::EmitOutput))
        } else if self.pending_disconnect.is_some() && handles(StreamEvent::Disconnected) {
            Some(Action::EmitDisconnected)
        } else if self.is_finished {
            Some(Action::DropCallbacks)
        } else {
            self.input_action()
        }
    }

    fn input_action(&self) -> Option<Action> {
        let (transport, callbacks, input) =
            (&self.transport, self.callbacks.as_ref()?, self.input.as_ref()?);
        if transport.channel.is_none() || transport.is_closing() {
            return None;
        } else if let Some((deadline, _)) = self.closes_by {
            return (self.suspended == 0 || deadline.has_passed()).then_some(Action::Close);
        } else if input.has_unsearched()
            || (callbacks.is_framing_new && !input.unframed().is_empty())
        {
            let is_wanted = !self.holds_frames_back() && self.handler(StreamEvent::Frame).is_some();
            return is_wanted.then_some(Action::Frame);
        }
        match transport.read_half {
            // A broken one reads anyway, since it ends at once if it has no more frames.
            _ if self.holds_frames_back() && !transport.is_broken => None,
            Half::Open => {
                (transport.is_readable && self.handshake.is_none()).then_some(Action::Read)
            }
            Half::Ending => Some(Action::EmitEof),
            Half::Ended => None,
        }
    }

    pub fn close(&mut self, disconnect: Disconnect) {
        if !self.is_finished {
            self.transport.close(disconnect);
        }
    }

    pub fn close_after_handlers(&mut self, disconnect: Disconnect, limits: &Limits) {
        if !self.is_finished {
            self.closes_by.get_or_insert((Instant::after(limits.close_timeout), disconnect));
        }
    }
}

impl Connection {
    /// Applies `change`, and advances the stream. `change` must drop nothing of the host's.
    #[inline]
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        self.advance_and_notify(state);
        result
    }

    #[inline]
    pub fn write(&self, bytes: &[u8]) -> Result {
        self.registration.check_thread()?;
        self.update(|state| state.transport.write(bytes, &self.limits))
    }

    pub fn write_frame(&self, frame: &[u8]) -> Result {
        self.registration.check_thread()?;
        self.update(|state| match &state.callbacks {
            Some(callbacks) => {
                state.transport.write(&callbacks.framing.encode(frame)?, &self.limits)
            }
            None => state.transport.write(frame, &self.limits),
        })
    }

    /// Ends it now. The peer sees a reset if any output is unsent.
    pub fn end_now(&self, disconnect: Disconnect) {
        self.end_with(self.state.lock(), disconnect);
    }

    /// The same, always with a reset: what is sent so far may be only a part of what was meant.
    pub fn abort(&self) {
        let state = self.state.lock();
        state.reset();
        self.end_with(state, closed());
    }

    /// Reads once for the handshake. Any frames that follow it stay in `input`.
    pub fn step_handshake(&self) {
        self.update(|state| {
            let State { handshake: Some(handshake), input: Some(input), transport, .. } = state
            else {
                return;
            };
            handshake.is_queued = false;
            transport.read(input);
            if let Some(peer) = transport.tls_peer() {
                self.tls_peer.get_or_init(|| Box::new(peer));
                transport.note_progress(&self.limits);
                if input.unframed().is_empty() {
                    // The certificates have grown it past what an idle stream needs.
                    *input = Input::default();
                }
                (state.handshake, state.is_connect_pending) = (None, true);
            }
        });
    }

    fn end_with(&self, mut state: Guard<'_>, disconnect: Disconnect) {
        if !state.is_finished {
            state.transport.set_disconnect(disconnect);
            self.finish(state);
        }
    }

    fn advance_and_notify(&self, state: Guard<'_>) {
        if self.advance(state).is_some_and(|state| state.next_action().is_some()) {
            self.registration.notify();
        }
    }

    /// Connects, flushes and sets alarms. `None` if the stream has finished.
    fn advance<'a>(&self, mut state: Guard<'a>) -> Option<Guard<'a>> {
        if !state.is_finished && (self.dial(&mut state) || self.transfer(&mut state)) {
            self.finish(state);
            return None;
        }
        let has_deadline = state.transport.unsent() > 0 || state.transport.is_closing();
        if has_deadline && state.transport.channel.is_some() {
            self.registration.wake_by(state.transport.next_check(&self.limits));
        }
        state
            .closes_by
            .as_ref()
            .filter(|it| !it.0.has_passed())
            .inspect(|it| self.registration.wake_by(it.0));
        let lacks_handler = state.lacks_frame_handler();
        state.unhandled.note(lacks_handler).inspect(|&due| self.registration.wake_by(due));
        if state.transport.has_output_event && state.handler(state.output_event()).is_none() {
            state.transport.has_output_event = false;
        }
        Some(state)
    }

    /// True if the connection is over.
    #[inline]
    fn transfer(&self, state: &mut State) -> bool {
        let is_reading = state.is_reading();
        match &mut state.handshake {
            Some(it) => it.advance(&self.registration, &mut state.transport, &self.limits),
            None => state.transport.advance(&self.limits, is_reading),
        }
    }

    /// True if connecting has failed, or was called off.
    fn dial(&self, state: &mut State) -> bool {
        let Some(dialer) = &mut state.dialer else { return false };
        if state.transport.is_closing() && state.transport.unsent() == 0 {
            return true;
        }
        match dialer.advance(&self.registration, &mut state.addresses) {
            Some(Ok((channel, failure))) => {
                (state.dialer, state.is_connect_pending) = (None, state.handshake.is_none());
                state.transport.open(channel, &self.limits);
                // The edge that reported the connection may have reported input too.
                state.transport.set_ready(Readiness::READ | Readiness::MARK);
                failure.inspect(|cause| state.transport.fail(cause));
                false
            }
            Some(Err(disconnect)) => {
                state.transport.set_disconnect(disconnect);
                true
            }
            None => false,
        }
    }

    fn finish(&self, mut state: Guard<'_>) {
        self.registration.detach();
        // However it ends, a bad frame that was waiting for the handlers is still the cause.
        let failure = state.closes_by.take().map(|it| it.1).filter(|it| it.reason.is_failure());
        state.transport.disconnect = failure.or(state.transport.disconnect.take());
        if state.transport.unsent() > 0 {
            state.reset();
        }
        state.pending_disconnect = Some(state.transport.finish());
        (state.is_finished, state.dialer, state.handshake, state.input) = (true, None, None, None);
        let _actor = state.actor.take();
        drop(state);
        // In this order, so that neither the loop nor the actor ends before the last event.
        self.registration.notify();
        self.registration.deactivate();
    }

    /// Calls the handler without the lock, so the state may have changed by the time this returns
    /// it.
    fn emit<'a>(
        &'a self,
        state: Guard<'a>,
        dispatcher: &mut Dispatcher,
        kind: StreamEvent,
        event: &Event<'_>,
    ) -> Guard<'a> {
        let handler = state.handler(kind).filter(|_| dispatcher.is_current(&self.registration));
        let Some(handler) = handler.cloned() else { return state };
        drop(state);
        dispatcher.deliver(handler, event);
        self.state.lock()
    }

    fn frame<'a>(&'a self, mut state: Guard<'a>, dispatcher: &mut Dispatcher) -> Guard<'a> {
        let State { input: lent @ Some(_), callbacks: Some(callbacks), .. } = &mut *state else {
            return state;
        };
        let mut input = lent.take().unwrap_or_default();
        if mem::take(&mut callbacks.is_framing_new) {
            input.search_again();
        }
        let (framing, max_frame) = (callbacks.framing.clone(), self.limits.max_frame);
        let handler = callbacks.handlers[StreamEvent::Frame as usize].clone();
        drop(state);
        let deliver =
            |frame| handler.map(|handler| dispatcher.deliver(handler, &Event::Frame(frame)));
        let failure = input.next(&framing, max_frame).map(deliver).err();
        drop(framing);

        let (mut state, pending) = (self.state.lock(), input.unframed().len());
        if state.is_finished {
            return state;
        } else if !state.transport.is_readable {
            input.shrink();
        }
        state.input = Some(input);
        match failure {
            Some(Decoded::Incomplete) => {
                let event = Event::PendingRead(pending);
                return self.emit(state, dispatcher, StreamEvent::PendingRead, &event);
            }
            Some(Decoded::TooLarge) => {
                let message = format_args!("a frame is over the limit of {max_frame} bytes");
                self.refuse(&mut state, Reason::FrameTooLarge, message);
            }
            Some(_) => {
                self.refuse(&mut state, Reason::BadFrame, "the framing function refused the input");
            }
            None => {}
        }
        state
    }

    /// Closes for a bad frame. Suspended handlers of the earlier frames may still answer.
    fn refuse(&self, state: &mut State, reason: Reason, message: impl ToString) {
        let disconnect = Disconnect::new(reason, message);
        match state.suspended > 0 && state.transport.disconnect.is_none() {
            true => state.close_after_handlers(disconnect, &self.limits),
            false => state.close(disconnect),
        }
    }

    fn emit_eof<'a>(&'a self, mut state: Guard<'a>, dispatcher: &mut Dispatcher) -> Guard<'a> {
        let input = state.input.replace(Input::default()).unwrap_or_default();
        let rest = input.unframed();
        // After a failure the input has not ended, but has been cut off.
        if state.transport.disconnect.is_none() {
            let is_handled = state.handler(StreamEvent::Eof).is_some();
            state = self.emit(state, dispatcher, StreamEvent::Eof, &Event::Eof(rest));
            if !rest.is_empty() && !is_handled {
                let size = rest.len();
                self.refuse(
                    &mut state,
                    Reason::BadFrame,
                    format_args!("the input ended {size} bytes into a frame"),
                );
            } else if !self.limits.is_half_open {
                state.close_after_handlers(peer_closed(), &self.limits);
            }
        }
        state.transport.read_half = Half::Ended;
        state
    }
}

impl Source for Connection {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn on_ready(&self, readiness: Readiness) {
        self.update(|state| {
            if state.transport.channel.is_some() {
                state.transport.set_ready(readiness);
            }
        });
    }

    fn on_alarm(&self) {
        let mut state = self.state.lock();
        let is_unhandled = state.unhandled.take_due();
        match state.transport.overdue(&self.limits) {
            Some(what) => self.end_with(state, Disconnect::new(Reason::TimedOut, what)),
            None => self.advance_and_notify(state),
        }
        if is_unhandled {
            unhandled::warn();
        }
    }

    fn dispatch(&self, dispatcher: &mut Dispatcher) -> bool {
        let mut state = self.state.lock();
        if !dispatcher.is_current(&self.registration) {
            return true;
        } else if let Some(Action::Read) = state.next_action()
            && let State { transport, input: Some(input), .. } = &mut *state
        {
            transport.read(input);
            if !transport.is_readable {
                input.shrink();
            }
        }
        let action = state.next_action();
        state.has_emitted_eos =
            matches!(action, Some(Action::EmitOutput)) && state.transport.unsent() == 0;
        let state = match action {
            Some(Action::Frame) => self.frame(state, dispatcher),
            Some(Action::EmitEof) => self.emit_eof(state, dispatcher),
            Some(Action::Close) => {
                if let Some((_, disconnect)) = state.closes_by.clone() {
                    state.close(disconnect);
                }
                state
            }
            Some(Action::EmitConnected) => {
                state.is_connect_pending = false;
                self.emit(state, dispatcher, StreamEvent::Connected, &Event::Connected)
            }
            Some(Action::EmitOutput) => {
                state.transport.has_output_event = false;
                let (kind, unsent) = (state.output_event(), state.transport.unsent());
                let event = if unsent == 0 { Event::Eos } else { Event::PendingWrite(unsent) };
                self.emit(state, dispatcher, kind, &event)
            }
            Some(action @ (Action::EmitDisconnected | Action::DropCallbacks)) => {
                let end = state
                    .pending_disconnect
                    .take_if(|_| matches!(action, Action::EmitDisconnected));
                let callbacks = state.callbacks.take();
                drop(state);
                let last = |callbacks: &Callbacks| {
                    callbacks.handlers[StreamEvent::Disconnected as usize].clone()
                };
                if let Some((end, handler)) = end.zip(callbacks.as_ref().and_then(last)) {
                    dispatcher.deliver(handler, &Event::Disconnected(&end));
                }
                return false;
            }
            Some(Action::Read) | None => state,
        };
        !dispatcher.is_in_child()
            && self.advance(state).is_some_and(|it| it.next_action().is_some())
    }

    fn on_suspended(self: Arc<Self>, rest: &Future) {
        self.state.lock().suspended += 1;
        let connection = Arc::downgrade(&self);
        rest.on_settled(Interest::Watches, move |_| {
            connection.upgrade().inspect(|it| it.update(|state| state.suspended -= 1));
        });
    }

    /// Its actor has exited. What that wrote is still sent.
    fn end(&self) {
        let _dropped = self.update(|state| {
            state.close(closed());
            state.is_orphaned = true;
            (state.callbacks.take(), state.actor.take())
        });
    }

    fn on_loop_closed(&self) {
        self.end_now(Disconnect::new(Reason::Closed, "the stream's event loop was closed"));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let pending = self.state.lock().pending_disconnect.take();
        match pending {
            Some(Disconnect { unsent: lost @ 1.., message, .. }) => {
                warning!("a stream ended with {lost} byte(s) unsent: {message}");
            }
            Some(end) if end.reason.is_failure() => warning!("a stream failed: {}", end.message),
            _ => {}
        }
    }
}
