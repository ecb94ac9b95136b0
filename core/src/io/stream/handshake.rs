//! A stream's TLS handshake: its deadline, and its share of the loop.
//!
//! A step of a handshake is one read, and the signing or verifying that follows from it, which may
//! take a millisecond. Steps run on the reactor's thread, and need no dispatch, so a busy actor does
//! not stall them, and a stream whose actor has exited still sends what that wrote. They wait in one
//! queue, which gets a slice of each iteration, so a crowd of new peers cannot starve the others.

use std::collections::VecDeque;
use std::sync::Weak;
use std::time::Duration;

use super::Limits;
use super::connection::Connection;
use super::transport::{Half, Transport};
use crate::base::Instant;
use crate::io::reactor::Reactor;
use crate::io::registration::Registration;
use crate::io::{Disconnect, Reason};

/// While steps wait, a slice is as long as the rest of the last iteration, within these bounds.
const MIN_SLICE: Duration = Duration::from_millis(1);
const MAX_SLICE: Duration = Duration::from_millis(50);

pub struct Handshake {
    connection: Weak<Connection>,
    pub is_queued: bool,
    connect_deadline: Instant,
    /// `None` until there is a connection.
    deadline: Option<Instant>,
}

impl Handshake {
    pub fn new(connection: Weak<Connection>, limits: &Limits) -> Box<Self> {
        let connect_deadline = Instant::after(limits.connect_timeout);
        Box::new(Self { connection, is_queued: false, connect_deadline, deadline: None })
    }

    /// Sends what it can, and asks for a step if there is input. True if it has failed, or was called
    /// off.
    pub fn advance(
        &mut self,
        registration: &Registration,
        transport: &mut Transport,
        limits: &Limits,
    ) -> bool {
        if transport.channel.is_none() {
            return false;
        } else if transport.read_half != Half::Open
            || (transport.is_closing() && transport.unsent() == 0)
        {
            return true;
        }
        let own = *self.deadline.get_or_insert_with(|| Instant::after(limits.handshake_timeout));
        let (deadline, which) = (own, "handshake").min((self.connect_deadline, "connect"));
        if deadline.has_passed() {
            let message = format_args!("the TLS handshake did not end within the {which} timeout");
            transport.set_disconnect(Disconnect::new(Reason::TimedOut, message));
            return true;
        }
        registration.wake_by(deadline);
        transport.send_records();
        if transport.is_readable && !self.is_queued {
            self.is_queued = true;
            let (reactor, mut state) = (&registration.reactor, registration.reactor.lock());
            state.handshakes.waiting.push_back(self.connection.clone());
            reactor.wake_if_needed(&mut state, Instant::NEVER);
        }
        false
    }
}

/// The streams of one loop that wait for a step, first come first served.
#[derive(Default)]
pub struct HandshakeQueue {
    waiting: VecDeque<Weak<Connection>>,
    /// When the last slice ended, if that left some waiting.
    cut_off_at: Option<Instant>,
}

impl HandshakeQueue {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

impl Reactor {
    /// Runs one slice. Call on its own thread, with no lock.
    pub(in crate::io) fn run_handshakes(&self) {
        let (now, cut_off_at) = (Instant::now(), self.lock().handshakes.cut_off_at.take());
        let end = now + now.since(cut_off_at.unwrap_or(now)).clamp(MIN_SLICE, MAX_SLICE);
        let next = || self.lock().handshakes.waiting.pop_front();
        while let Some(connection) = next() {
            connection.upgrade().inspect(|connection| connection.step_handshake());
            if end.has_passed() {
                let queue = &mut self.lock().handshakes;
                queue.cut_off_at = (!queue.is_empty()).then(Instant::now);
                return;
            }
        }
    }
}
