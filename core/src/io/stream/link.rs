//! An open connection: its output, and the ways in which it ends. None of this runs host code.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Limits;
use super::input::{Arrival, Input};
use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::runtime::RUNTIME;
use crate::error;
use crate::exec::progress;
use crate::io::{Disconnect, Reason};
use crate::sys::{Channel, Medium, Readiness};

const SMALL_WRITE: usize = 64 << 10;

/// How many reads a closing stream throws away at a time, so that a flood cannot keep the loop.
const MAX_DISCARDS: usize = 16;
/// An output buffer that has grown past this is freed when it is empty.
const KEPT_OUTPUT: usize = 16 << 10;

/// How far one direction is on its way to its end.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Open,
    /// No more bytes come, but some may be buffered.
    Ending,
    Ended,
}

#[derive(Default)]
pub struct Link {
    /// `None` until it is connected, and once it has ended.
    pub channel: Option<Channel>,
    /// Set by an edge, and cleared when a call would block.
    pub is_readable: bool,
    is_writable: bool,
    /// Whether a short read no longer shows that there is nothing more.
    has_mark: bool,
    has_hung_up: bool,
    pub inflow: Flow,
    pub outflow: Flow,
    output: VecDeque<u8>,
    /// When the output last moved, or began to wait. Only kept if there is a send timeout.
    moved_at: Instant,
    /// How much the system held then. It tells of room only once much of that has gone.
    in_flight: i32,
    /// Whether it has moved, or begun to wait, since the host was told.
    pub has_output_news: bool,
    closing: Option<Closing>,
    pub is_broken: bool,
    /// Why it is to end. Present if it is closing or broken.
    pub verdict: Option<Disconnect>,
}

/// It is sending its last, and reads only to throw away.
struct Closing {
    since: Instant,
}

impl Closing {
    fn begin() -> Self {
        RUNTIME.closing_streams.fetch_add(1, Relaxed);
        Self { since: Instant::now() }
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        RUNTIME.closing_streams.fetch_sub(1, Relaxed);
    }
}

/// Whether any stream of any loop is sending its last.
pub fn is_any_closing() -> bool {
    RUNTIME.closing_streams.load(Relaxed) > 0
}

impl Disconnect {
    pub(super) fn new(reason: Reason, message: impl ToString) -> Self {
        Self { reason, message: message.to_string(), error_number: 0, unsent: 0 }
    }

    pub(super) fn of(reason: Reason, what: &str, cause: &io::Error) -> Self {
        let error_number = cause.raw_os_error().unwrap_or(0);
        Self { error_number, ..Self::new(reason, format_args!("{what}: {cause}")) }
    }
}

impl Link {
    pub fn open(&mut self, channel: Channel, limits: &Limits) {
        self.has_mark = channel.medium != Medium::Tcp;
        (self.channel, self.is_writable) = (Some(channel), true);
        self.note_movement(limits);
        self.has_output_news = !self.output.is_empty();
    }

    pub fn unsent(&self) -> usize {
        self.output.len()
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_some()
    }

    pub fn note(&mut self, readiness: Readiness) {
        self.is_readable |= readiness.has(Readiness::READ);
        self.is_writable |= readiness.has(Readiness::WRITE);
        self.has_mark |= readiness.has(Readiness::MARK);
        self.has_hung_up |= readiness.has(Readiness::HANG_UP | Readiness::ERROR);
        let failed = self.channel.as_ref().filter(|_| readiness.has(Readiness::ERROR));
        if let Some(cause) = failed.and_then(Channel::take_error) {
            self.lose(&cause);
        }
    }

    /// The first failure is the one that is told.
    pub fn rule(&mut self, verdict: Disconnect) {
        let overrules = |old: &Disconnect| verdict.reason.is_failure() && !old.reason.is_failure();
        if self.verdict.as_ref().is_none_or(overrules) {
            self.verdict = Some(verdict);
        }
    }

    pub fn lose(&mut self, cause: &io::Error) {
        (self.is_broken, self.is_readable, self.has_mark) = (true, true, true);
        self.rule(Disconnect::of(Reason::Lost, "the connection was lost", cause));
    }

    pub fn end_output(&mut self) {
        if self.outflow == Flow::Open {
            self.outflow = Flow::Ending;
        }
        if self.inflow == Flow::Ended
            && self.channel.as_ref().is_some_and(|it| it.socket().is_none())
        {
            self.rule(super::closed());
        }
    }

    /// It ends once the output is sent.
    pub fn close(&mut self, verdict: Disconnect) {
        self.rule(verdict);
        self.end_output();
        self.closing.get_or_insert_with(Closing::begin);
    }

    pub fn read(&mut self, input: &mut Input) {
        let Some(channel) = &self.channel else { return };
        match input.read(channel) {
            Ok(Arrival::Plenty) => {}
            Ok(Arrival::Little) => self.is_readable = self.has_mark,
            Ok(Arrival::End) => self.inflow = Flow::Ending,
            Err(_) if self.is_broken => self.inflow = Flow::Ending,
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                (self.is_readable, self.has_mark) = (false, channel.medium != Medium::Tcp);
            }
            Err(cause) => {
                self.inflow = Flow::Ending;
                self.lose(&cause);
            }
        }
    }

    /// Takes all of `bytes`, or none.
    pub fn write(&mut self, bytes: &[u8], limits: &Limits) -> Result {
        let (size, unsent, limit) = (bytes.len(), self.output.len(), limits.max_output);
        if let Some(verdict) = &self.verdict {
            return Err(error!(Closed, "{}", verdict.message));
        } else if self.outflow != Flow::Open {
            return Err(error!(Closed, "the stream's output is closed"));
        } else if size > limit - unsent {
            return Err(error!(
                Full,
                "{size} bytes do not fit in the stream's output: {unsent} are unsent, of at most {limit}"
            ));
        }
        // Before any is sent. A small write to an idle stream seldom needs the buffer at all.
        if unsent > 0 || size > SMALL_WRITE {
            self.output.try_reserve(size).map_err(|_| memory::lack_of(unsent + size))?;
        }
        let sent = if unsent == 0 { self.send(bytes) } else { 0 };
        if let Some(verdict) = &self.verdict {
            return Err(error!(ConnectionFailed, "{}", verdict.message));
        }
        self.output.extend(&bytes[sent..]);
        self.has_output_news = true;
        if unsent == 0 && sent < size {
            self.note_movement(limits);
        }
        Ok(())
    }

    /// Says how much the system took.
    fn send(&mut self, bytes: &[u8]) -> usize {
        let mut sent = 0;
        while let Some(channel) = &self.channel
            && (sent < bytes.len() && self.is_writable && !self.is_broken)
        {
            match channel.write(&bytes[sent..]) {
                Ok(count) => sent += count,
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    self.is_writable = false;
                    if let Some(Err(cause)) = self.has_hung_up.then(|| channel.check_reader()) {
                        self.lose(&cause);
                    }
                }
                Err(cause) => self.lose(&cause),
            }
        }
        sent
    }

    fn note_movement(&mut self, limits: &Limits) {
        if limits.send_timeout != Duration::MAX {
            self.moved_at = Instant::now();
            self.in_flight = self.channel.as_ref().map_or(0, Channel::in_flight);
        }
    }

    /// What has taken too long, if anything has.
    pub fn overdue(&mut self, limits: &Limits) -> Option<&'static str> {
        if self.channel.as_ref()?.in_flight() < self.in_flight {
            self.note_movement(limits);
        }
        let (deadline, what) = self.deadline(limits);
        deadline.has_passed().then_some(what)
    }

    fn flush(&mut self, limits: &Limits) {
        let mut output = std::mem::take(&mut self.output);
        let (front, back) = output.as_slices();
        let sent = self.send(front) + self.send(back);
        output.drain(..sent);
        if sent > 0 {
            self.has_output_news = true;
            self.note_movement(limits);
            self.closing.as_ref().inspect(|closing| progress::note_output(closing.since));
        }
        if !output.is_empty() || output.capacity() <= KEPT_OUTPUT {
            self.output = output;
        }
    }

    /// Does what can be done without the host. True if the connection is over. What a broken one has
    /// received is still delivered, as long as the host `is_reading`.
    #[inline]
    pub fn advance(&mut self, limits: &Limits, is_reading: bool) -> bool {
        if !self.output.is_empty() {
            self.flush(limits);
        }
        let is_plain = self.verdict.is_none() && self.outflow == Flow::Open && !self.has_hung_up;
        !is_plain && self.approach_end(is_reading)
    }

    fn approach_end(&mut self, is_reading: bool) -> bool {
        if self.is_closing() {
            self.discard_input();
        }
        let Some(channel) = &self.channel else { return false };
        if self.is_broken {
            return !is_reading || self.is_closing() || self.inflow == Flow::Ended;
        } else if self.outflow == Flow::Ending && self.output.is_empty() {
            channel.end_output();
            self.outflow = Flow::Ended;
        }
        if self.is_closing() {
            // Input that came after the close would reset the connection, and cut the output short.
            let is_safe = self.inflow != Flow::Open || channel.is_output_acknowledged();
            return self.outflow == Flow::Ended && is_safe;
        }
        self.inflow == Flow::Ended && (self.outflow == Flow::Ended || self.has_hung_up)
    }

    fn discard_input(&mut self) {
        let mut scrap = Input::default();
        for _ in 0..MAX_DISCARDS {
            if self.is_readable && self.inflow == Flow::Open {
                self.read(&mut scrap);
                scrap.clear();
            }
        }
    }

    /// When it must look again, if no edge comes first.
    pub fn next_look(&self, limits: &Limits) -> Instant {
        let has_leftovers = self.is_closing() && self.is_readable && self.inflow == Flow::Open;
        if has_leftovers { Instant::now() } else { self.deadline(limits).0 }
    }

    /// When it times out, and what has then taken too long.
    fn deadline(&self, limits: &Limits) -> (Instant, &'static str) {
        let close =
            self.closing.as_ref().map_or(Instant::NEVER, |it| it.since + limits.close_timeout);
        match self.moved_at + limits.send_timeout {
            send if send < close && !self.output.is_empty() => {
                (send, "the peer took no output within the send timeout")
            }
            _ => (close, "the peer did not take the output within the close timeout"),
        }
    }

    /// Closes the descriptor, and says why. Detach it first.
    pub fn finish(&mut self) -> Disconnect {
        let unsent = std::mem::take(&mut self.output).len();
        (self.channel, self.closing) = (None, None);
        self.has_output_news &= unsent == 0;
        let verdict = self.verdict.get_or_insert_with(super::peer_closed);
        Disconnect { unsent, ..verdict.clone() }
    }
}
