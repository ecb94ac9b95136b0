//! Datagrams.

use std::sync::Arc;
use std::{io, mem};

use socket2::{SockAddr, Type};

use super::descriptors::WatchMode;
use super::log_once::LogOnce;
use super::registration::Registration;
use super::source::{Dispatcher, Source, SourceHandle};
use super::{Address, Endpoint, Event, Handler, Loop, Readiness};
use crate::base::{Error, Mutex, Object, Ref, Result, error, impl_body};
use crate::sys::{self, CloseOnFork};

/// More than any datagram has.
const BUFFER_SIZE: usize = 1 << 16;

/// A bound UDP socket.
pub type UdpSocket = Object<SourceHandle<UdpSource>>;

impl_body!(SourceHandle<UdpSource>, UdpSocket);

/// What a [`UdpSocket`] owns.
pub struct UdpSource {
    registration: Registration,
    address: SockAddr,
    send_errors: LogOnce,
    /// `None` once it has ended.
    state: Mutex<Option<State>>,
}

struct State {
    socket: CloseOnFork,
    handler: Handler,
    /// Empty before the first datagram, and while the handler has it.
    buffer: Vec<u8>,
}

impl Loop {
    /// Gives `handler` each datagram that comes to `at`. Sockets that all ask to `reuse_port` share it.
    pub fn bind_udp(
        &self,
        at: Endpoint,
        reuse_port: bool,
        handler: Handler,
    ) -> Result<Ref<UdpSocket>> {
        let to_error = |cause| Error::from_system(format_args!("bind to {at}"), &cause);
        let wanted = at.numeric()?;
        let socket =
            sys::open_socket_to_bind(wanted.domain(), Type::DGRAM, reuse_port).map_err(to_error)?;
        let address = socket.bind(&wanted).and_then(|()| socket.local_addr()).map_err(to_error)?;
        let state = Mutex::new(Some(State { socket, handler, buffer: Vec::new() }));
        let start = |it: &Arc<UdpSource>| {
            let Some(State { socket, .. }) = &*it.state.lock() else { return Ok(()) };
            it.registration
                .attach(socket.descriptor(), WatchMode::Edge(Readiness::READ))
                .map_err(to_error)
        };
        let create = |registration| UdpSource {
            registration,
            address,
            send_errors: LogOnce::default(),
            state,
        };
        Ok(UdpSocket::create(SourceHandle(self.add(create, start)?)))
    }
}

impl UdpSocket {
    /// With the port that the system chose.
    pub fn address(&self) -> Address {
        Address::from(&self.0.address)
    }

    /// Like `try_send`, and logs a refusal.
    pub fn send(&self, to: Endpoint, bytes: &[u8]) -> Result {
        self.try_send(to, bytes).inspect_err(|error| self.0.send_errors.report("a datagram", error))
    }

    /// Never blocks: it is `Full` if the system has no room.
    pub fn try_send(&self, to: Endpoint, bytes: &[u8]) -> Result {
        self.0.registration.check_thread()?;
        let address = to.numeric()?;
        let state = self.0.state.lock();
        let state = state.as_ref().ok_or_else(|| error!(Closed, "the UDP socket is closed"))?;
        state.socket.send_to(bytes, &address).map(drop).map_err(|cause| {
            Error::from_system(format_args!("send {} bytes to {to}", bytes.len()), &cause)
        })
    }
}

impl Source for UdpSource {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn dispatch(&self, dispatcher: &mut Dispatcher) -> bool {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut() else { return false };
        let sender = match sys::receive(&state.socket, &mut state.buffer, BUFFER_SIZE) {
            Ok(sender) => sender,
            // Any other error is about an earlier send, and the kernel reports it once.
            Err(cause) => return cause.kind() != io::ErrorKind::WouldBlock,
        };
        let (handler, buffer) = (state.handler.clone(), mem::take(&mut state.buffer));
        drop(guard);
        dispatcher.deliver(handler, &Event::Datagram(&buffer, &Address::from(&sender)));
        self.state.lock().as_mut().map(|state| state.buffer = buffer).is_some()
    }

    fn end(&self) {
        let _state = self.state.lock().take();
        self.registration.deactivate();
    }
}
