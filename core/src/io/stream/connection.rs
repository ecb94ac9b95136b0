//! A stream as a source: which event comes next, and who is told.

use std::mem;
use std::sync::Arc;

use super::dialer::Dialer;
use super::framing::{Cut, Framing};
use super::input::Input;
use super::link::{Flow, Link};
use super::unhandled::{self, Unhandled};
use super::{Addresses, Limits, StreamEvent, closed, peer_closed};
use crate::actor::Actor;
use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::handle::Ref;
use crate::base::log::warning;
use crate::base::sync::{Mutex, MutexGuard};
use crate::exec::future::{Future, Interest};
use crate::io::port::Port;
use crate::io::refusals::Refusals;
use crate::io::source::{Courier, Source};
use crate::io::{Disconnect, Event, Handler, Readiness, Reason};

/// How many of its handlers may be suspended before it delivers no more frames.
const MAX_SUSPENDED: usize = 64;

pub struct Connection {
    pub port: Port,
    pub limits: Limits,
    pub refusals: Refusals,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    /// Present until it is connected.
    pub dialer: Option<Box<Dialer>>,
    pub link: Link,
    pub addresses: Addresses,
    /// `None` while a step has it.
    input: Option<Input>,
    pub is_paused: bool,
    pub unhandled: Unhandled,
    /// The host's things. `None` once it is to hear no more.
    pub hooks: Option<Hooks>,
    /// An open stream keeps its actor alive.
    pub actor: Option<Ref<Actor>>,
    pub is_finished: bool,
    /// Its recipient is gone, and no handler can run any more.
    pub is_orphaned: bool,
    suspended: usize,
    /// It takes no more input, and closes by this time or once no handler is suspended.
    closes_by: Option<(Instant, Disconnect)>,
    /// A handler of `Eos` may always write more, so the input goes next.
    has_told_eos: bool,
    /// These two wait for a handler, which another thread may be about to set.
    is_connect_untold: bool,
    untold_end: Option<Disconnect>,
}

/// Dropping it runs host code.
#[derive(Default)]
pub struct Hooks {
    pub handlers: [Option<Handler>; StreamEvent::Disconnected as usize + 1],
    pub framing: Arc<Framing>,
    /// The input has yet to be told that the framing is new.
    pub is_framing_new: bool,
}

/// What a step can do, in the order of precedence.
#[derive(Clone, Copy)]
enum Chore {
    TellConnected,
    TellOutput,
    TellDisconnected,
    /// To drop the handlers, which often hold the stream.
    LetGo,
    Frame,
    Read,
    TellEof,
    Close,
}

type Guard<'a> = MutexGuard<'a, State>;

impl State {
    pub fn new(dialer: Option<Box<Dialer>>) -> Self {
        Self {
            dialer,
            input: Some(Input::default()),
            hooks: Some(Hooks::default()),
            ..Self::default()
        }
    }

    pub fn handler(&self, event: StreamEvent) -> Option<&Handler> {
        self.hooks.as_ref()?.handlers[event as usize].as_ref()
    }

    fn holds_frames_back(&self) -> bool {
        self.is_paused || self.suspended >= MAX_SUSPENDED
    }

    /// With output unsent, a pause may be waiting for that to go, which after a failure it never will.
    fn is_reading(&self) -> bool {
        !(self.is_paused && self.link.unsent() > 0) && self.handler(StreamEvent::Frame).is_some()
    }

    fn lacks_frame_handler(&self) -> bool {
        self.handler(StreamEvent::Frame).is_none()
            && !(self.is_paused || self.link.is_closing() || self.closes_by.is_some())
            && self.input.as_ref().is_some_and(Input::has_news)
    }

    /// Has the peer see a failure, where the system can show one. The stream must end next.
    fn reset(&self) {
        self.dialer.as_ref().inspect(|dialer| dialer.reset());
        self.link.channel.as_ref().inspect(|channel| channel.reset());
    }

    fn output_event(&self) -> StreamEvent {
        if self.link.unsent() == 0 { StreamEvent::Eos } else { StreamEvent::PendingWrite }
    }

    fn next_chore(&self) -> Option<Chore> {
        self.hooks.as_ref()?;
        let hears = |event| self.handler(event).is_some();
        if self.is_connect_untold && hears(StreamEvent::Connected) {
            Some(Chore::TellConnected)
        } else if self.link.has_output_news && hears(self.output_event()) {
            let gives_way = self.has_told_eos && self.link.unsent() == 0;
            self.input_chore().filter(|_| gives_way).or(Some(Chore::TellOutput))
        } else if self.untold_end.is_some() && hears(StreamEvent::Disconnected) {
            Some(Chore::TellDisconnected)
        } else if self.is_finished {
            Some(Chore::LetGo)
        } else {
            self.input_chore()
        }
    }

    fn input_chore(&self) -> Option<Chore> {
        let (link, hooks, input) = (&self.link, self.hooks.as_ref()?, self.input.as_ref()?);
        if link.channel.is_none() || link.is_closing() {
            return None;
        } else if let Some((deadline, _)) = self.closes_by {
            return (self.suspended == 0 || deadline.has_passed()).then_some(Chore::Close);
        } else if input.has_news() || (hooks.is_framing_new && !input.unframed().is_empty()) {
            let is_wanted = !self.holds_frames_back() && self.handler(StreamEvent::Frame).is_some();
            return is_wanted.then_some(Chore::Frame);
        }
        match link.inflow {
            // A broken one looks anyway, since it ends at once if it has no more frames.
            _ if self.holds_frames_back() && !link.is_broken => None,
            Flow::Open => link.is_readable.then_some(Chore::Read),
            Flow::Ending => Some(Chore::TellEof),
            Flow::Ended => None,
        }
    }

    pub fn close(&mut self, verdict: Disconnect) {
        if !self.is_finished {
            self.link.close(verdict);
        }
    }

    pub fn close_after_handlers(&mut self, verdict: Disconnect, limits: &Limits) {
        if !self.is_finished {
            self.closes_by.get_or_insert((Instant::after(limits.close_timeout), verdict));
        }
    }
}

impl Connection {
    /// Makes a change and all that follows from it. `change` must drop nothing of the host's.
    #[inline]
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        self.settle(state);
        result
    }

    #[inline]
    pub fn write(&self, bytes: &[u8]) -> Result {
        self.port.check_thread()?;
        self.update(|state| state.link.write(bytes, &self.limits))
    }

    pub fn write_frame(&self, frame: &[u8]) -> Result {
        self.port.check_thread()?;
        self.update(|state| match &state.hooks {
            Some(hooks) => state.link.write(&hooks.framing.wrap(frame)?, &self.limits),
            None => state.link.write(frame, &self.limits),
        })
    }

    /// Ends it now. The peer sees a reset if any output is unsent.
    pub fn end_now(&self, verdict: Disconnect) {
        self.end_with(self.state.lock(), verdict);
    }

    /// The same, always with a reset: what is sent so far may be only a part of what was meant.
    pub fn abort(&self) {
        let state = self.state.lock();
        state.reset();
        self.end_with(state, closed());
    }

    fn end_with(&self, mut state: Guard<'_>, verdict: Disconnect) {
        if !state.is_finished {
            state.link.rule(verdict);
            self.finish(state);
        }
    }

    fn settle(&self, state: Guard<'_>) {
        if self.advance(state).is_some_and(|state| state.next_chore().is_some()) {
            self.port.notify();
        }
    }

    /// `None` if that has ended it.
    fn advance<'a>(&self, mut state: Guard<'a>) -> Option<Guard<'a>> {
        let is_reading = state.is_reading();
        let is_over = !state.is_finished
            && (self.dial(&mut state) || state.link.advance(&self.limits, is_reading));
        if is_over {
            self.finish(state);
            return None;
        }
        let has_deadline = state.link.unsent() > 0 || state.link.is_closing();
        if has_deadline && state.link.channel.is_some() {
            self.port.wake_by(state.link.next_look(&self.limits));
        }
        state
            .closes_by
            .as_ref()
            .filter(|it| !it.0.has_passed())
            .inspect(|it| self.port.wake_by(it.0));
        let lacks_handler = state.lacks_frame_handler();
        state.unhandled.note(lacks_handler).inspect(|&due| self.port.wake_by(due));
        if state.link.has_output_news && state.handler(state.output_event()).is_none() {
            state.link.has_output_news = false;
        }
        Some(state)
    }

    /// True if it is not to be connected.
    fn dial(&self, state: &mut State) -> bool {
        let Some(dialer) = &mut state.dialer else { return false };
        if state.link.is_closing() && state.link.unsent() == 0 {
            return true;
        }
        match dialer.advance(&self.port, &mut state.addresses) {
            Some(Ok((channel, failure))) => {
                (state.dialer, state.is_connect_untold) = (None, true);
                state.link.open(channel, &self.limits);
                // The edge that told of the connection may have told of input too.
                state.link.note(Readiness::READ | Readiness::MARK);
                failure.inspect(|cause| state.link.lose(cause));
                false
            }
            Some(Err(verdict)) => {
                state.link.rule(verdict);
                true
            }
            None => false,
        }
    }

    fn finish(&self, mut state: Guard<'_>) {
        self.port.detach();
        // However it ends, a bad frame that was waiting for the handlers is still the cause.
        let refusal = state.closes_by.take().map(|it| it.1).filter(|it| it.reason.is_failure());
        state.link.verdict = refusal.or(state.link.verdict.take());
        if state.link.unsent() > 0 {
            state.reset();
        }
        state.untold_end = Some(state.link.finish());
        (state.is_finished, state.dialer, state.input) = (true, None, None);
        let _actor = state.actor.take();
        drop(state);
        // In this order, so that neither the loop nor the actor ends before the last event.
        self.port.notify();
        self.port.deactivate();
    }

    /// Gives the lock back, with all that the handler may have changed.
    fn tell<'a>(
        &'a self,
        state: Guard<'a>,
        courier: &mut Courier,
        kind: StreamEvent,
        event: &Event<'_>,
    ) -> Guard<'a> {
        let handler = state.handler(kind).filter(|_| courier.serves(&self.port));
        let Some(handler) = handler.cloned() else { return state };
        drop(state);
        courier.deliver(handler, event);
        self.state.lock()
    }

    fn frame<'a>(&'a self, mut state: Guard<'a>, courier: &mut Courier) -> Guard<'a> {
        let State { input: lent @ Some(_), hooks: Some(hooks), .. } = &mut *state else {
            return state;
        };
        let mut input = lent.take().unwrap_or_default();
        if mem::take(&mut hooks.is_framing_new) {
            input.search_again();
        }
        let (framing, max_frame) = (hooks.framing.clone(), self.limits.max_frame);
        let handler = hooks.handlers[StreamEvent::Frame as usize].clone();
        drop(state);
        let deliver = |frame| handler.map(|handler| courier.deliver(handler, &Event::Frame(frame)));
        let failure = input.next(&framing, max_frame).map(deliver).err();
        drop(framing);

        let (mut state, pending) = (self.state.lock(), input.unframed().len());
        if state.is_finished {
            return state;
        } else if !state.link.is_readable {
            input.shrink();
        }
        state.input = Some(input);
        match failure {
            Some(Cut::Incomplete) => {
                let event = Event::PendingRead(pending);
                return self.tell(state, courier, StreamEvent::PendingRead, &event);
            }
            Some(Cut::TooLarge) => {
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

    /// The frames before the bad one were taken, and so may still be answered.
    fn refuse(&self, state: &mut State, reason: Reason, message: impl ToString) {
        let verdict = Disconnect::new(reason, message);
        match state.suspended > 0 && state.link.verdict.is_none() {
            true => state.close_after_handlers(verdict, &self.limits),
            false => state.close(verdict),
        }
    }

    fn tell_eof<'a>(&'a self, mut state: Guard<'a>, courier: &mut Courier) -> Guard<'a> {
        let input = state.input.replace(Input::default()).unwrap_or_default();
        let rest = input.unframed();
        // After a failure the input has not ended, but has been cut off.
        if state.link.verdict.is_none() {
            let is_heard = state.handler(StreamEvent::Eof).is_some();
            state = self.tell(state, courier, StreamEvent::Eof, &Event::Eof(rest));
            if !rest.is_empty() && !is_heard {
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
        state.link.inflow = Flow::Ended;
        state
    }
}

impl Source for Connection {
    fn port(&self) -> &Port {
        &self.port
    }

    fn on_ready(&self, readiness: Readiness) {
        self.update(|state| {
            if state.link.channel.is_some() {
                state.link.note(readiness);
            }
        });
    }

    fn on_alarm(&self) {
        let mut state = self.state.lock();
        let is_unhandled = state.unhandled.take_due();
        match state.link.overdue(&self.limits) {
            Some(what) => self.end_with(state, Disconnect::new(Reason::TimedOut, what)),
            None => self.settle(state),
        }
        if is_unhandled {
            unhandled::warn();
        }
    }

    fn step(&self, courier: &mut Courier) -> bool {
        let mut state = self.state.lock();
        if !courier.serves(&self.port) {
            return true;
        } else if let Some(Chore::Read) = state.next_chore()
            && let State { link, input: Some(input), .. } = &mut *state
        {
            link.read(input);
            if !link.is_readable {
                input.shrink();
            }
        }
        let chore = state.next_chore();
        state.has_told_eos = matches!(chore, Some(Chore::TellOutput)) && state.link.unsent() == 0;
        let state = match chore {
            Some(Chore::Frame) => self.frame(state, courier),
            Some(Chore::TellEof) => self.tell_eof(state, courier),
            Some(Chore::Close) => {
                if let Some((_, verdict)) = state.closes_by.clone() {
                    state.close(verdict);
                }
                state
            }
            Some(Chore::TellConnected) => {
                state.is_connect_untold = false;
                self.tell(state, courier, StreamEvent::Connected, &Event::Connected)
            }
            Some(Chore::TellOutput) => {
                state.link.has_output_news = false;
                let (kind, unsent) = (state.output_event(), state.link.unsent());
                let event = if unsent == 0 { Event::Eos } else { Event::PendingWrite(unsent) };
                self.tell(state, courier, kind, &event)
            }
            Some(chore @ (Chore::TellDisconnected | Chore::LetGo)) => {
                let end = state.untold_end.take_if(|_| matches!(chore, Chore::TellDisconnected));
                let hooks = state.hooks.take();
                drop(state);
                let last =
                    |hooks: &Hooks| hooks.handlers[StreamEvent::Disconnected as usize].clone();
                if let Some((end, handler)) = end.zip(hooks.as_ref().and_then(last)) {
                    courier.deliver(handler, &Event::Disconnected(&end));
                }
                return false;
            }
            Some(Chore::Read) | None => state,
        };
        !courier.is_in_child() && self.advance(state).is_some_and(|it| it.next_chore().is_some())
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
            (state.hooks.take(), state.actor.take())
        });
    }

    fn on_loop_closed(&self) {
        self.end_now(Disconnect::new(Reason::Closed, "the stream's event loop was closed"));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let untold = self.state.lock().untold_end.take();
        match untold {
            Some(Disconnect { unsent: lost @ 1.., message, .. }) => {
                warning!("a stream ended with {lost} byte(s) unsent: {message}");
            }
            Some(end) if end.reason.is_failure() => warning!("a stream failed: {}", end.message),
            _ => {}
        }
    }
}
