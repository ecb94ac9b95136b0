//! Buffered streams over TCP, Unix sockets and pipes, plain or with TLS.

mod addresses;
mod connection;
mod dialer;
mod framing;
mod handshake;
mod input;
mod options;
mod transport;
mod unhandled;

use std::mem;
use std::sync::{Arc, OnceLock};

use socket2::SockAddr;

use super::descriptors::WatchMode;
use super::log_once::LogOnce;
use super::registration::Registration;
use super::{
    Address, Disconnect, Endpoint, Handler, Loop, LoopBody, Readiness, Reason, TlsPeer, resolver,
};
use crate::actor::Actor;
use crate::base::{Error, Mutex, Object, Ref, Result, error, impl_body, runtime};
use crate::sys::{Channel, RawFd};
use addresses::Addresses;
use connection::{Callbacks, Connection, State};
use dialer::Dialer;
pub use framing::{Framing, Measure};
use handshake::Handshake;
pub(super) use handshake::HandshakeQueue;
pub use options::{Limits, StreamOptions};
pub(crate) use transport::is_any_closing;
use transport::{Encryption, Half};

const ALL_EDGES: WatchMode = WatchMode::Edge(Readiness::ALL);

/// The events that a stream has a handler for.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "see `Event`")]
pub enum StreamEvent {
    Connected,
    Frame,
    PendingRead,
    PendingWrite,
    Eof,
    Eos,
    Disconnected,
}

/// A stream. It lives on without its handle until it is closed or disconnects.
pub type Stream = Object<StreamHandle>;

/// What a [`Stream`] holds.
pub struct StreamHandle(Arc<Connection>);

impl_body!(StreamHandle, Stream);

impl Drop for StreamHandle {
    /// Input that nobody can ever take would hide the peer's close, so it is thrown away.
    fn drop(&mut self) {
        self.0.update(|state| {
            if let Some(callbacks) = state.callbacks.as_mut().filter(|_| !state.is_finished) {
                callbacks.handlers[StreamEvent::Frame as usize]
                    .get_or_insert_with(|| state.unhandled.discarder());
                state.is_paused = false;
            }
        });
    }
}

impl LoopBody {
    fn add_stream(
        &self,
        options: &StreamOptions,
        dialer: Option<Dialer>,
        host: Option<&str>,
    ) -> Result<Ref<Stream>> {
        options.check()?;
        // So that the exit sends what it has left, also in a program that has no actor.
        runtime::prepare();
        let (limits, mut state) = (options.limits, State::new(dialer.map(Box::new)));
        state.transport.tls = options.tls_session(host)?.map(Encryption::new);
        let (send_errors, tls_peer, state) =
            (LogOnce::default(), OnceLock::new(), Mutex::new(state));
        let connection = self.add(
            |registration| Connection { registration, limits, send_errors, tls_peer, state },
            |_| Ok(()),
        )?;
        if options.tls.is_some() {
            let handshake = Handshake::new(Arc::downgrade(&connection), &limits);
            connection.state.lock().handshake = Some(handshake);
        }
        hold(&connection, connection.registration.actor());
        Ok(Stream::create(StreamHandle(connection)))
    }

    /// `take` is called only if nothing can fail any more.
    fn open_stream(
        &self,
        descriptor: RawFd,
        options: &StreamOptions,
        take: impl FnOnce(&mut State) -> Channel,
    ) -> Result<Ref<Stream>> {
        let stream = self.add_stream(options, None, None)?;
        let opened = stream.0.update(|state| {
            stream.0.registration.attach(descriptor, ALL_EDGES)?;
            let channel = take(state);
            state.addresses.learn_local(&channel);
            state.transport.open(channel, &options.limits);
            state.transport.is_readable = stream.0.registration.attachment().is_none();
            Ok(())
        });
        opened.map(|()| stream.clone()).map_err(|cause| {
            stream.0.end_now(closed());
            Error::from_system(format_args!("watch descriptor {descriptor}"), &cause)
        })
    }
}

fn peer_closed() -> Disconnect {
    Disconnect::new(Reason::PeerClosed, "the peer closed the stream")
}

fn closed() -> Disconnect {
    Disconnect::new(Reason::Closed, "the stream was closed")
}

/// Has the stream keep `actor` alive while it is open.
fn hold(connection: &Connection, mut actor: Option<Ref<Actor>>) {
    let mut state = connection.state.lock();
    if state.callbacks.is_some() && !state.is_finished {
        mem::swap(&mut state.actor, &mut actor);
    }
}

/// A stream with the same loop and recipient as `listener`.
pub(super) fn accepted(
    listener: &Registration,
    channel: Channel,
    peer: &SockAddr,
    options: &StreamOptions,
) -> Result<Ref<Stream>> {
    listener.event_loop().open_stream(channel.descriptor(), options, |state| {
        state.addresses.peer = peer.into();
        channel
    })
}

impl Loop {
    /// It takes writes at once. A failure to connect is reported as its disconnect.
    pub fn connect(&self, to: Endpoint, options: &StreamOptions) -> Result<Ref<Stream>> {
        if options.tls.is_some() && !options.is_tls_client() {
            return Err(error!(InvalidArgument, "a connect needs a TLS client's settings"));
        }
        let address = to.parse()?;
        let dialer = Dialer::new(to.to_string(), options.limits.connect_timeout);
        let host = options.tls.as_ref().and_then(|_| to.server_name(address.as_ref()));
        let stream = self.add_stream(options, Some(dialer), host.as_deref())?;
        let dial = |connection: &Connection, found| {
            connection.update(|state| state.dialer.as_mut().map(|it| it.set_addresses(found)));
        };
        let (None, Endpoint::Host(host, port)) = (&address, to) else {
            dial(&stream.0, Ok(address.into_iter().collect()));
            return Ok(stream);
        };
        // This also starts the timeout.
        stream.0.update(|state| state.addresses.peer = Address::Named(host.trim().into(), port));
        let connection = Arc::downgrade(&stream.0);
        let asked = resolver::resolve(host.trim().into(), port, move |look_up| {
            if connection.upgrade().is_some_and(|it| !it.state.lock().is_finished) {
                let found = look_up().map(|all| all.into_iter().map(SockAddr::from).collect());
                connection.upgrade().inspect(|connection| dial(connection, found));
            }
        });
        asked.inspect_err(|_| stream.0.end_now(closed())).map(|()| stream)
    }

    /// A stream over a connected socket, a pipe, a terminal or a file.
    ///
    /// # Safety
    /// If this succeeds, the caller has given up `descriptor`.
    pub unsafe fn adopt(&self, descriptor: RawFd, options: &StreamOptions) -> Result<Ref<Stream>> {
        let info = Channel::inspect(descriptor).map_err(|cause| {
            Error::from_system(format_args!("make a stream of descriptor {descriptor}"), &cause)
        })?;
        if options.tls.is_some() && !(info.can_read && info.can_write) {
            return Err(error!(InvalidArgument, "TLS needs a descriptor that reads and writes"));
        }
        self.open_stream(descriptor, options, |state| {
            if !info.can_read {
                state.transport.read_half = Half::Ended;
            } else if !info.can_write {
                state.transport.write_half = Half::Ended;
            }
            // SAFETY: promised by the caller.
            let channel = unsafe { Channel::adopt(descriptor, info.kind) };
            state.addresses.learn_peer(&channel);
            channel
        })
    }
}

impl Stream {
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> Result<T> {
        self.0.registration.check_thread()?;
        // A change that ends it may destroy its actor, and with that the caller's reference.
        Ok(self.0.clone().update(change))
    }

    /// Replaces the handler of `event`. After the disconnect, only one for that is still of use.
    pub fn set_handler(&self, event: StreamEvent, mut handler: Option<Handler>) -> Result {
        self.update(|state| {
            if event == StreamEvent::Disconnected && state.is_finished && !state.is_orphaned {
                state.callbacks.get_or_insert_with(Callbacks::default);
            }
            if let Some(callbacks) = &mut state.callbacks {
                mem::swap(&mut callbacks.handlers[event as usize], &mut handler);
            }
        })
    }

    /// It applies from the next frame on, so a frame's handler may change it.
    pub fn set_framing(&self, framing: Framing) -> Result {
        let mut framing = Arc::new(framing);
        self.update(|state| {
            if let Some(callbacks) = &mut state.callbacks {
                mem::swap(&mut callbacks.framing, &mut framing);
                callbacks.is_framing_new = true;
            }
        })
    }

    /// From now on its events are messages of `actor`, and any thread may use it. Any thread may
    /// do this, since the actor's constructor need not run on the loop's.
    pub fn deliver_to(&self, actor: &Actor) -> Result {
        actor.executor().admit(&"a stream")?;
        if actor.is_closing() {
            return Err(actor.stopped());
        }
        // Releasing the previous actor may destroy it, and with it the caller's reference.
        let connection = self.0.clone();
        connection.registration.deliver_to(actor);
        hold(&connection, connection.registration.actor());
        connection.update(|_| ());
        Ok(())
    }

    /// Like `try_write`, and logs a refusal.
    #[inline]
    pub fn write(&self, bytes: &[u8]) -> Result {
        self.logging(|connection| connection.write(bytes))
    }

    /// Like `try_write_frame`, and logs a refusal.
    pub fn write_frame(&self, frame: &[u8]) -> Result {
        self.logging(|connection| connection.write_frame(frame))
    }

    #[inline]
    fn logging(&self, write: impl FnOnce(&Connection) -> Result) -> Result {
        let connection = self.0.clone();
        write(&connection)
            .inspect_err(|error| connection.send_errors.report("a stream write", error))
    }

    /// Takes all of `bytes` or none, and never blocks.
    #[inline]
    pub fn try_write(&self, bytes: &[u8]) -> Result {
        self.0.clone().write(bytes)
    }

    /// Like `try_write`, with the framing's delimiter or prefix.
    pub fn try_write_frame(&self, frame: &[u8]) -> Result {
        self.0.clone().write_frame(frame)
    }

    /// How many bytes wait to be sent.
    pub fn unsent(&self) -> Result<usize> {
        self.update(|state| state.transport.unsent())
    }

    /// While it is paused, it delivers no frame and reads nothing.
    pub fn set_paused(&self, is_paused: bool) -> Result {
        self.update(|state| state.is_paused = is_paused)
    }

    /// Tells the peer, after what is unsent, that no more will come. It goes on reading.
    pub fn end_output(&self) -> Result {
        self.update(|state| state.transport.end_output())
    }

    /// Delivers no more frames, sends what is unsent, and disconnects.
    pub fn close(&self) -> Result {
        self.update(|state| state.close(closed()))
    }

    /// Delivers no more frames, and closes once no handler is suspended, or at the close timeout.
    pub fn close_after_handlers(&self) -> Result {
        self.update(|state| state.close_after_handlers(closed(), &self.0.limits))
    }

    /// Disconnects now. A TCP peer sees a reset.
    pub fn abort(&self) -> Result {
        self.0.registration.check_thread().map(|()| self.0.clone().abort())
    }

    /// `None` unless a TLS handshake has succeeded. It is known after the disconnect too.
    pub fn tls_peer(&self) -> Result<Option<&TlsPeer>> {
        self.0.registration.check_thread().map(|()| self.0.tls_peer.get().map(Box::as_ref))
    }

    /// This end's, or the peer's. Until it is connected, they are those of the latest attempt.
    pub fn address(&self, of_peer: bool) -> Result<Address> {
        self.0.registration.check_thread()?;
        let Addresses { local, peer } = &self.0.state.lock().addresses;
        Ok(if of_peer { peer } else { local }.clone())
    }
}
