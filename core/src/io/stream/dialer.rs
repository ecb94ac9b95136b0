//! Making a connection: each of a host's addresses in turn, until one answers or the time is up.

use std::collections::VecDeque;
use std::io::{self, ErrorKind::BrokenPipe, ErrorKind::ConnectionReset};
use std::time::Duration;

use socket2::{SockAddr, Type};

use super::{ALL_EDGES, Addresses};
use crate::base::Instant;
use crate::io::registration::Registration;
use crate::io::{Address, Disconnect, Reason};
use crate::sys::{self, Channel};

/// A Unix socket whose backlog is full gives no sign when it has room again.
const RETRY_AFTER: Duration = Duration::from_millis(10);

pub struct Dialer {
    /// For messages.
    target: String,
    deadline: Instant,
    /// `None` while the name is being looked up.
    addresses: Option<VecDeque<SockAddr>>,
    /// With the time at which to try the next address.
    attempt: Option<(Channel, Instant)>,
    last_failure: io::Error,
}

impl Dialer {
    pub fn new(target: String, timeout: Duration) -> Self {
        let (deadline, last_failure) = (Instant::after(timeout), io::ErrorKind::NotFound.into());
        Self { target, deadline, addresses: None, attempt: None, last_failure }
    }

    pub fn set_addresses(&mut self, found: io::Result<Vec<SockAddr>>) {
        let found = found.map_err(|cause| self.last_failure = cause);
        self.addresses = Some(found.unwrap_or_default().into());
    }

    /// The peer may have accepted the attempt already.
    pub fn reset(&self) {
        self.attempt.as_ref().inspect(|(channel, _)| channel.reset());
    }

    /// `None` while it goes on. The channel is attached to `registration`, and may have failed already.
    /// `endpoints` are kept as those of the latest attempt.
    pub fn advance(
        &mut self,
        registration: &Registration,
        endpoints: &mut Addresses,
    ) -> Option<Result<(Channel, Option<io::Error>), Disconnect>> {
        loop {
            if let Some((channel, attempt_deadline)) = self.attempt.take() {
                match channel.take_error() {
                    Some(cause) if matches!(cause.kind(), ConnectionReset | BrokenPipe) => {
                        return Some(Ok((channel, Some(cause))));
                    }
                    Some(cause) => self.last_failure = cause,
                    None if endpoints.learn_peer(&channel) => {
                        if !endpoints.is_self_connect() {
                            return Some(Ok((channel, None)));
                        }
                        // After a plain close, the port would be kept from its server for a minute.
                        channel.reset();
                        self.last_failure = sys::connection_refused();
                    }
                    None if attempt_deadline.has_passed() => {}
                    None => {
                        self.attempt = Some((channel, attempt_deadline));
                        registration.wake_by(attempt_deadline);
                        return None;
                    }
                }
                registration.detach();
            }
            let what = || format!("cannot connect to {}", self.target);
            if self.deadline.has_passed() {
                let message = format_args!("{}: the connect timeout ran out", what());
                return Some(Err(Disconnect::new(Reason::TimedOut, message)));
            }
            registration.wake_by(self.deadline);
            let addresses = self.addresses.as_mut()?;
            let Some(address) = addresses.pop_front() else {
                return Some(Err(Disconnect::of(
                    Reason::ConnectFailed,
                    &what(),
                    &self.last_failure,
                )));
            };
            // An address that never answers must leave time for the others.
            let share = self.deadline.remaining() / (addresses.len() as u32 + 1);
            *endpoints = Addresses { local: Address::default(), peer: Address::from(&address) };
            match begin(&address, registration) {
                Ok(channel) => {
                    endpoints.learn_local(&channel);
                    self.attempt = Some((channel, Instant::after(share)));
                }
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    addresses.push_front(address);
                    registration.wake_by(Instant::after(RETRY_AFTER));
                    return None;
                }
                Err(cause) => self.last_failure = cause,
            }
        }
    }
}

fn begin(address: &SockAddr, registration: &Registration) -> io::Result<Channel> {
    let socket = sys::open_socket(address.domain(), Type::STREAM)?;
    socket
        .connect(address)
        .or_else(|it| if sys::is_in_progress(&it) { Ok(()) } else { Err(it) })?;
    let channel = Channel::of_socket(address, socket);
    registration.attach(channel.descriptor(), ALL_EDGES).map(|()| channel)
}
