//! Accepting connections, over TCP or a Unix socket.

use std::ffi::c_int;
use std::net::Shutdown;
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{fs, io, mem};

use socket2::{SockAddr, Type};

use super::descriptors::WatchMode;
use super::registration::Registration;
use super::source::{Dispatcher, Source, SourceHandle};
use super::{Address, Endpoint, Event, Handler, Loop, Readiness, StreamOptions, stream};
use crate::base::{Error, Instant, Mutex, Object, Ref, Result, error, impl_body, warning};
use crate::exec::scope::{self, Input};
use crate::sys::{self, Channel, CloseOnFork, FileId};

/// The pause after a failed accept. The connections wait in the kernel meanwhile.
const RETRY_AFTER: Duration = Duration::from_millis(50);

/// A listening socket.
pub type Listener = Object<SourceHandle<Acceptor>>;

impl_body!(SourceHandle<Acceptor>, Listener);

/// What a [`Listener`] owns.
pub struct Acceptor {
    registration: Registration,
    address: SockAddr,
    options: StreamOptions,
    /// `None` once it has ended.
    state: Mutex<Option<State>>,
}

struct State {
    socket: CloseOnFork,
    _file: Option<SocketFile>,
    handler: Handler,
    /// It has logged that it cannot accept, and has not caught up since.
    is_starved: bool,
}

impl Drop for State {
    /// Frees the port now, although a child that has yet to `exec` may still have the descriptor.
    fn drop(&mut self) {
        if !self.socket.is_inherited() {
            _ = self.socket.shutdown(Shutdown::Read);
        }
    }
}

/// Removes a Unix socket's file, unless another has taken its place.
struct SocketFile(PathBuf, FileId);

fn id_at(path: &Path) -> io::Result<FileId> {
    fs::symlink_metadata(path).map(|file| sys::file_id(&file))
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if id_at(&self.0).is_ok_and(|found| found == self.1) {
            _ = fs::remove_file(&self.0);
        }
    }
}

impl Loop {
    /// Gives `handler` a stream with these `options` for each connection. Listeners that all ask to
    /// `reuse_port` share it.
    pub fn listen(
        &self,
        at: Endpoint,
        reuse_port: bool,
        options: StreamOptions,
        handler: Handler,
    ) -> Result<Ref<Listener>> {
        if reuse_port && !matches!(at, Endpoint::Host(..)) {
            return Err(error!(InvalidArgument, "a Unix socket has no port to reuse"));
        } else if options.is_tls_client() {
            return Err(error!(InvalidArgument, "a listener needs a TLS server's settings"));
        }
        options.check()?;
        self.recipient()?;
        let to_error = |cause| Error::from_system(format_args!("listen on {at}"), &cause);
        let (socket, file) = open(&at.numeric()?, reuse_port).map_err(to_error)?;
        let address = socket.local_addr().map_err(to_error)?;
        let state = Mutex::new(Some(State { socket, _file: file, handler, is_starved: false }));
        let acceptor = self.add(
            |registration| Acceptor { registration, address, options, state },
            |it| {
                let Some(State { socket, .. }) = &*it.state.lock() else { return Ok(()) };
                let mode = WatchMode::Edge(Readiness::READ);
                it.registration.attach(socket.descriptor(), mode).map_err(to_error)
            },
        )?;
        scope::add_input(&acceptor);
        Ok(Listener::create(SourceHandle(acceptor)))
    }
}

fn open(address: &SockAddr, reuse_port: bool) -> io::Result<(CloseOnFork, Option<SocketFile>)> {
    let socket = sys::open_socket_to_bind(address.domain(), Type::STREAM, reuse_port)?;
    socket.set_reuse_address(true)?;
    if let Some(path) = address.as_pathname().filter(|path| sys::is_stale_socket(path)) {
        fs::remove_file(path)?;
    }
    socket.bind(address)?;
    let remember = |path| io::Result::Ok(SocketFile(path::absolute(path)?, id_at(path)?));
    let file = address.as_pathname().map(remember).transpose()?;
    // The system cuts this down to its own limit.
    socket.listen(c_int::MAX)?;
    Ok((socket, file))
}

impl Listener {
    /// With the port that the system chose.
    pub fn address(&self) -> Address {
        Address::from(&self.0.address)
    }
}

impl Input for Acceptor {
    fn close(&self) {
        self.end();
    }
}

impl Source for Acceptor {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn dispatch(&self, dispatcher: &mut Dispatcher) -> bool {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut() else { return false };
        let (socket, peer) = match sys::accept(&state.socket) {
            Ok(accepted) => accepted,
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                state.is_starved = false;
                return false;
            }
            Err(cause) if cause.kind() == io::ErrorKind::ConnectionAborted => return true,
            Err(cause) => {
                self.registration.wake_by(Instant::after(RETRY_AFTER));
                let is_first = !mem::replace(&mut state.is_starved, true);
                drop(guard);
                if is_first {
                    warning!("a listener cannot accept, and will keep trying: {cause}");
                }
                return false;
            }
        };
        let handler = state.handler.clone();
        drop(guard);
        let channel = Channel::of_socket(&self.address, socket);
        match stream::accepted(&self.registration, channel, &peer, &self.options) {
            Ok(stream) => {
                dispatcher.deliver(handler, &Event::Accepted(&stream));
                if dispatcher.is_in_child() {
                    // Dropping it may write, to a descriptor that the child does not have.
                    mem::forget(stream);
                }
            }
            Err(error) => warning!("a listener has dropped a connection: {error}"),
        }
        true
    }

    fn end(&self) {
        let _state = self.state.lock().take();
        self.registration.deactivate();
    }
}
