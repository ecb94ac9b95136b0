//! What a loop watches. [`Registration`]'s module has the life cycle.

use std::ffi::c_void;
use std::sync::Arc;

use super::registration::Registration;
use super::{Event, Handler, Readiness};
use crate::base::{Object, Result, impl_body, runtime};
use crate::exec::Future;

/// No method is called under a lock.
pub trait Source: Send + Sync + 'static {
    fn registration(&self) -> &Registration;

    /// Called on the reactor's thread. It must run no host code, and notifies the registration
    /// instead.
    fn on_ready(&self, _readiness: Readiness) {
        self.registration().notify();
    }

    /// Like `on_ready`, at a time that it gave to `wake_by`, or earlier.
    fn on_alarm(&self) {
        self.registration().notify();
    }

    /// On the recipient's thread, one at a time: delivers at most one event. True if there may be more.
    fn dispatch(&self, dispatcher: &mut Dispatcher) -> bool;

    /// The last event's handler has suspended, and goes on until `rest` is ready.
    fn on_suspended(self: Arc<Self>, _rest: &Future) {}

    /// Nobody wants its events any more. It may be called again.
    fn end(&self);

    /// Its reactor has closed.
    fn on_loop_closed(&self) {
        self.end();
    }
}

/// Calls a handler on behalf of one recipient.
pub struct Dispatcher {
    actor_context: *mut c_void,
    /// The registration's, when the dispatch began.
    epoch: u32,
    generation: u32,
    /// The last handler called. The running call keeps it, since that may suspend and outlast the
    /// source.
    pub handler: Option<Handler>,
}

impl Dispatcher {
    pub fn new(actor_context: *mut c_void, epoch: u32) -> Self {
        Self { actor_context, epoch, generation: runtime::generation(), handler: None }
    }

    /// False if the source has a new recipient, whose handlers must not run here.
    pub fn is_current(&self, registration: &Registration) -> bool {
        self.epoch == registration.epoch()
    }

    /// Whether a handler has forked, and this is the child. The source is the parent's.
    pub fn is_in_child(&self) -> bool {
        self.generation != runtime::generation()
    }

    /// Hold no lock.
    pub fn deliver(&mut self, handler: Handler, event: &Event<'_>) {
        self.handler.insert(handler)(event, self.actor_context);
    }
}

/// A source that ends with its handle.
pub struct SourceHandle<S: Source + ?Sized>(pub(super) Arc<S>);

impl<S: Source + ?Sized> SourceHandle<S> {
    /// No event starts afterwards.
    pub fn stop(&self) -> Result {
        // Dropping the handler may release the caller's reference.
        self.0.registration().check_thread().map(|()| self.0.clone().end())
    }
}

impl<S: Source + ?Sized> Drop for SourceHandle<S> {
    fn drop(&mut self) {
        self.0.end();
    }
}

/// A watcher of a descriptor, a signal or a path.
pub type Watcher = Object<SourceHandle<dyn Source>>;

impl_body!(SourceHandle<dyn Source>, Watcher);
