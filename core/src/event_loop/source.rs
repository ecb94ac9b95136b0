//! The things that a loop watches.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use super::port::Port;
use super::{Event, Handler, Readiness};
use crate::error::Result;
use crate::handle::{Body, Kind, Object};

/// No method is called under a lock.
pub trait Source: Send + Sync + 'static {
    fn port(&self) -> &Port;

    /// On the reactor's thread. It must run no host code: it notifies the port instead.
    fn on_ready(&self, _readiness: Readiness) {
        self.port().notify();
    }

    /// Like `on_ready`, at a time that it gave to `wake_by`, or earlier.
    fn on_alarm(&self) {
        self.port().notify();
    }

    /// On the recipient's thread, one at a time: delivers at most one event. True if there may be more.
    fn step(&self, courier: &mut Courier) -> bool;

    /// Nobody wants its events any more. It may be called again.
    fn end(&self);

    /// Its reactor will tell it nothing more.
    fn on_loop_closed(&self) {
        self.end();
    }
}

/// Takes one event to the host.
pub struct Courier {
    actor_context: *mut c_void,
    /// It belongs to the running call, which may be suspended and outlast the source.
    handler: Option<Handler>,
}

impl Courier {
    /// Gives what the step returned, and the handler that it used.
    pub fn step(source: &dyn Source, context: Option<*mut c_void>) -> (bool, Option<Handler>) {
        let mut courier = Self { actor_context: context.unwrap_or(ptr::null_mut()), handler: None };
        (source.step(&mut courier), courier.handler)
    }

    /// Hold no lock.
    pub fn deliver(&mut self, handler: Handler, event: &Event<'_>) {
        self.handler.insert(handler)(event, self.actor_context);
    }
}

/// A source that ends with its handle.
pub struct Owned<S: Source + ?Sized>(pub(super) Arc<S>);

impl<S: Source + ?Sized> Owned<S> {
    /// No event starts afterwards.
    pub fn stop(&self) -> Result {
        // Dropping the handler may release the caller's reference.
        self.0.port().check_thread().map(|()| self.0.clone().end())
    }
}

impl<S: Source + ?Sized> Drop for Owned<S> {
    fn drop(&mut self) {
        self.0.end();
    }
}

/// Of a descriptor, a signal or a path.
pub type Watcher = Object<Owned<dyn Source>>;

impl Body for Owned<dyn Source> {
    const KIND: Kind = Kind::Watcher;
}
