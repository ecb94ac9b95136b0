//! The event loop: timers, descriptors, signals, files and streams, alone or under actors.
//!
//! | Module | Holds |
//! |---|---|
//! | `reactor` | One loop's shared state, with its protocol and the lock order |
//! | `driver` | The iteration that a reactor's thread runs |
//! | `source`, `registration` | What a loop watches, and how its events reach their recipient |
//!
//! A [`Loop`] is a reactor and a *recipient* for events: the reactor's own thread, or an actor.

mod address;
mod calls;
mod default_loop;
mod descriptors;
mod driver;
mod event;
mod fd_watch;
mod inactivity;
mod listener;
mod log_once;
mod paths;
mod reactor;
mod registration;
mod resolver;
mod signal_watch;
mod source;
mod stream;
mod tls;
mod udp;

use std::sync::Arc;
use std::time::Duration;

use crate::actor::Actor;
use crate::base::{Handle, Object, Ref, Result, Weak, error, impl_body};
use crate::exec::{ExecutorHandle, current};
use crate::sys::RawFd;
pub use crate::sys::Readiness;
pub use address::{Address, Endpoint};
pub(crate) use default_loop::{flush_own_streams, has_own_actors, run_own_actors, stop_background};
pub use driver::Until;
pub use event::{Change, Disconnect, Event, Handler, Reason};
pub use inactivity::Inactivity;
pub use listener::Listener;
use reactor::Reactor;
pub use source::Watcher;
pub(crate) use stream::is_any_closing;
pub use stream::{Framing, Limits, Measure, Stream, StreamEvent, StreamOptions};
pub use tls::{Tls, TlsOptions, TlsPeer};
pub use udp::UdpSocket;

/// A handle to an event loop.
pub type Loop = Object<LoopBody>;

/// What a [`Loop`] holds.
pub struct LoopBody {
    reactor: Arc<Reactor>,
    /// `None` if the events go to the reactor's own thread.
    actor: Option<Weak<Actor>>,
}

impl_body!(LoopBody, Loop);

impl Loop {
    /// The calling thread's, which is made on first use.
    pub fn current() -> Result<Ref<Self>> {
        current::admit("an event loop").and_then(|()| default_loop::of_this_thread())
    }

    /// A loop whose events are messages of `actor`. Any thread may use it.
    pub fn of(actor: &Actor) -> Result<Ref<Self>> {
        current::admit("an event loop")?;
        let body =
            LoopBody { reactor: default_loop::of_actor(actor)?, actor: Some(actor.downgrade()) };
        Ok(Self::create(body))
    }

    /// Runs callbacks, and says how many.
    pub fn run(&self, until: Until<'_>) -> Result<usize> {
        self.own_reactor()?.clone().run(until)
    }

    /// Ends the current run or, if there is none, the next.
    pub fn stop(&self) -> Result {
        self.thread_reactor()?.stop();
        Ok(())
    }

    /// Ends all that it watches, drops its calls, and stops its actors. The thread gets a new one.
    pub fn close(&self) -> Result {
        self.own_reactor().map(|_| default_loop::close_current())
    }

    /// Runs actors on the loop.
    pub fn executor(&self) -> Result<Ref<ExecutorHandle>> {
        self.thread_reactor()?.executor()
    }

    /// Readable while the loop has something to do.
    pub fn descriptor(&self) -> Result<RawFd> {
        Ok(self.thread_reactor()?.descriptor())
    }

    /// How long it is until the next timer is due. `Duration::MAX` if there is none.
    pub fn next_timeout(&self) -> Result<Duration> {
        Ok(self.own_reactor()?.next_timeout())
    }
}

impl LoopBody {
    fn thread_reactor(&self) -> Result<&Arc<Reactor>> {
        match self.actor {
            None => Ok(&self.reactor),
            Some(_) => Err(error!(InvalidArgument, "an actor's event loop is not its to drive")),
        }
    }

    fn own_reactor(&self) -> Result<&Arc<Reactor>> {
        self.thread_reactor()?.check_thread()?;
        self.reactor.check_open().map(|()| &self.reactor)
    }

    /// The actor that is to get a new source's events, if the calling thread may make one.
    fn recipient(&self) -> Result<Option<Ref<Actor>>> {
        current::admit("an event loop")?;
        let Some(actor) = &self.actor else { return self.own_reactor().map(|_| None) };
        let actor = actor.upgrade().ok_or_else(|| error!(Closed, "the actor is gone"))?;
        if actor.is_closing() { Err(actor.stopped()) } else { Ok(Some(actor)) }
    }
}
