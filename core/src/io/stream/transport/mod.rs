//! A stream's descriptor and output buffer, and the ways in which they end. No host code runs here.

mod encryption;

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Limits;
use super::input::{Input, ReadSize};
use crate::base::{Instant, RUNTIME, Result, error, memory};
use crate::exec::progress;
use crate::io::{Disconnect, Reason};
use crate::sys::{Channel, ChannelKind, Readiness};
pub use encryption::Encryption;

const SMALL_WRITE: usize = 64 << 10;

/// How many reads a closing stream throws away at a time, so that a flood cannot keep the loop.
const MAX_DISCARDS: usize = 16;
/// An output buffer that has grown past this is freed when it is empty.
const KEPT_OUTPUT: usize = 16 << 10;

/// The state of one direction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Half {
    #[default]
    Open,
    /// No more bytes come, but some may be buffered.
    Ending,
    Ended,
}

#[derive(Default)]
pub struct Transport {
    /// `None` until it is connected, and once it has ended.
    pub channel: Option<Channel>,
    /// `None` for a plain stream, and once it has ended.
    pub tls: Option<Box<Encryption>>,
    /// Set by an edge, and cleared when a call would block.
    pub is_readable: bool,
    is_writable: bool,
    /// It must read until that would block, since a short read may have left something.
    must_drain: bool,
    has_hung_up: bool,
    pub read_half: Half,
    pub write_half: Half,
    output: VecDeque<u8>,
    /// When the output last moved, or began to wait. Only kept if there is a send timeout.
    progress_at: Instant,
    /// How much the kernel held then. It reports room only once much of that has gone.
    in_flight: i32,
    /// Whether the output has moved, or begun to wait, since the last event about it.
    pub has_output_event: bool,
    closing: Option<Closing>,
    pub is_broken: bool,
    /// Why it is to end. Present if it is closing or broken.
    pub disconnect: Option<Disconnect>,
}

/// A close in progress. It counts in [`is_any_closing`].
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

/// Whether any stream of any loop is still sending the output of its close.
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

impl Transport {
    pub fn open(&mut self, channel: Channel, limits: &Limits) {
        self.must_drain = channel.kind != ChannelKind::Tcp;
        (self.channel, self.is_writable) = (Some(channel), true);
        self.note_progress(limits);
        self.has_output_event = !self.output.is_empty();
    }

    pub fn unsent(&self) -> usize {
        self.output.len()
    }

    pub fn is_closing(&self) -> bool {
        self.closing.is_some()
    }

    pub fn set_ready(&mut self, readiness: Readiness) {
        self.is_readable |= readiness.has(Readiness::READ);
        self.is_writable |= readiness.has(Readiness::WRITE);
        self.must_drain |= readiness.has(Readiness::MARK);
        self.has_hung_up |= readiness.has(Readiness::HANG_UP | Readiness::ERROR);
        let failed = self.channel.as_ref().filter(|_| readiness.has(Readiness::ERROR));
        if let Some(cause) = failed.and_then(Channel::take_error) {
            self.fail(&cause);
        }
    }

    /// Keeps the first reason, except that a failure replaces an orderly one.
    pub fn set_disconnect(&mut self, disconnect: Disconnect) {
        let replaces =
            |old: &Disconnect| disconnect.reason.is_failure() && !old.reason.is_failure();
        if self.disconnect.as_ref().is_none_or(replaces) {
            self.disconnect = Some(disconnect);
        }
    }

    pub fn fail(&mut self, cause: &io::Error) {
        (self.is_readable, self.must_drain) = (true, true);
        if self.lacks_only_close_notify() {
            (self.is_writable, self.write_half) = (false, Half::Ended);
        } else {
            self.break_off(Disconnect::of(Reason::Lost, "the connection was lost", cause));
        }
    }

    fn break_off(&mut self, disconnect: Disconnect) {
        self.is_broken = true;
        self.set_disconnect(disconnect);
    }

    pub fn end_output(&mut self) {
        if self.write_half == Half::Open {
            self.write_half = Half::Ending;
        }
        if self.read_half == Half::Ended
            && self.channel.as_ref().is_some_and(|it| it.socket().is_none())
        {
            self.set_disconnect(super::closed());
        }
    }

    /// It ends once the output is sent.
    pub fn close(&mut self, disconnect: Disconnect) {
        self.set_disconnect(disconnect);
        self.end_output();
        self.closing.get_or_insert_with(Closing::begin);
    }

    pub fn read(&mut self, input: &mut Input) {
        let Some(channel) = &self.channel else { return };
        let read = input.read(channel);
        let has_read = matches!(read, Ok(ReadSize::Full | ReadSize::Short));
        match read {
            Ok(ReadSize::Full) => {}
            Ok(ReadSize::Short) => self.is_readable = self.must_drain,
            Ok(ReadSize::Eof) => self.read_half = Half::Ending,
            Err(_) if self.is_broken => self.read_half = Half::Ending,
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                (self.is_readable, self.must_drain) = (false, channel.kind != ChannelKind::Tcp);
            }
            Err(cause) => {
                self.read_half = Half::Ending;
                self.fail(&cause);
            }
        }
        if self.tls.is_some() {
            self.decrypt(input, has_read);
        }
    }

    /// Takes all of `bytes`, or none.
    pub fn write(&mut self, bytes: &[u8], limits: &Limits) -> Result {
        let (size, unsent, limit) = (bytes.len(), self.output.len(), limits.max_output);
        if let Some(disconnect) = &self.disconnect {
            return Err(error!(Closed, "{}", disconnect.message));
        } else if self.write_half != Half::Open {
            return Err(error!(Closed, "the stream's output is closed"));
        } else if size > limit - unsent {
            return Err(error!(
                Full,
                "{size} bytes do not fit in the stream's output: {unsent} are unsent, of at most {limit}"
            ));
        }
        // Reserved before any is sent, so that a failure takes nothing. A small write to an idle
        // stream seldom needs the buffer at all.
        if unsent > 0 || size > SMALL_WRITE {
            self.output.try_reserve(size).map_err(|_| memory::lack_of(unsent + size))?;
        }
        let sent = if unsent == 0 { self.send(bytes) } else { 0 };
        if let Some(disconnect) = &self.disconnect {
            return Err(error!(ConnectionFailed, "{}", disconnect.message));
        }
        self.output.extend(&bytes[sent..]);
        self.has_output_event = true;
        if unsent == 0 && sent < size {
            self.note_progress(limits);
        }
        Ok(())
    }

    /// Says how much the system took.
    #[inline]
    fn send(&mut self, bytes: &[u8]) -> usize {
        if self.tls.is_some() { self.send_encrypted(bytes) } else { self.send_raw(bytes) }
    }

    fn send_raw(&mut self, bytes: &[u8]) -> usize {
        let mut sent = 0;
        while let Some(channel) = &self.channel
            && (sent < bytes.len() && self.is_writable && !self.is_broken)
        {
            match channel.write(&bytes[sent..]) {
                Ok(count) => sent += count,
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    self.is_writable = false;
                    if let Some(Err(cause)) = self.has_hung_up.then(|| channel.check_reader()) {
                        self.fail(&cause);
                    }
                }
                Err(cause) => self.fail(&cause),
            }
        }
        sent
    }

    pub fn note_progress(&mut self, limits: &Limits) {
        if limits.send_timeout != Duration::MAX {
            self.progress_at = Instant::now();
            self.in_flight = self.channel.as_ref().map_or(0, Channel::in_flight);
        }
    }

    /// What has taken too long, if anything has.
    pub fn overdue(&mut self, limits: &Limits) -> Option<&'static str> {
        if self.channel.as_ref()?.in_flight() < self.in_flight {
            self.note_progress(limits);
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
            self.has_output_event = true;
            self.note_progress(limits);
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
        } else if self.tls.is_some() && self.write_half == Half::Open {
            self.send_records();
        }
        let is_plain =
            self.disconnect.is_none() && self.write_half == Half::Open && !self.has_hung_up;
        !is_plain && self.approach_end(is_reading)
    }

    fn approach_end(&mut self, is_reading: bool) -> bool {
        if self.is_closing() {
            self.discard_input();
        }
        let is_sent = (self.write_half == Half::Ending && self.output.is_empty())
            && (self.channel.is_some() && self.send_close_notify());
        let Some(channel) = &self.channel else { return false };
        if self.is_broken {
            return !is_reading || self.is_closing() || self.read_half == Half::Ended;
        } else if is_sent {
            channel.end_output();
            self.write_half = Half::Ended;
        }
        if self.is_closing() {
            // Input that came after the close would reset the connection, and cut the output short.
            let is_safe = self.read_half != Half::Open || channel.is_output_acknowledged(0);
            return self.write_half == Half::Ended && is_safe;
        }
        self.read_half == Half::Ended && (self.write_half == Half::Ended || self.has_hung_up)
    }

    fn discard_input(&mut self) {
        let mut scrap = Input::default();
        for _ in 0..MAX_DISCARDS {
            if self.is_readable && self.read_half == Half::Open {
                self.read(&mut scrap);
                scrap.clear();
            }
        }
    }

    /// When to advance it again, if no edge comes first.
    pub fn next_check(&self, limits: &Limits) -> Instant {
        let is_discarding = self.is_closing() && !self.is_handshaking();
        let has_leftovers = is_discarding && self.is_readable && self.read_half == Half::Open;
        if has_leftovers { Instant::now() } else { self.deadline(limits).0 }
    }

    /// When it times out, and what has then taken too long.
    fn deadline(&self, limits: &Limits) -> (Instant, &'static str) {
        let close =
            self.closing.as_ref().map_or(Instant::NEVER, |it| it.since + limits.close_timeout);
        match self.progress_at + limits.send_timeout {
            send if send < close && !self.output.is_empty() && !self.is_handshaking() => {
                (send, "the peer took no output within the send timeout")
            }
            _ => (close, "the peer did not take the output within the close timeout"),
        }
    }

    /// Closes the descriptor, and says why. Detach it first.
    pub fn finish(&mut self) -> Disconnect {
        let unsent = std::mem::take(&mut self.output).len();
        (self.channel, self.tls, self.closing) = (None, None, None);
        self.has_output_event &= unsent == 0;
        let disconnect = self.disconnect.get_or_insert_with(super::peer_closed);
        Disconnect { unsent, ..disconnect.clone() }
    }
}
