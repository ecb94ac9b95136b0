//! The readiness of one of the host's descriptors.

use super::descriptors::Attention;
use super::port::Port;
use super::source::{Courier, Owned, Source};
use super::{Event, Handler, Loop, Readiness, Watcher};
use crate::base::error::{Error, Result};
use crate::base::handle::Ref;
use crate::base::log::warning;
use crate::base::sync::Mutex;
use crate::error;
use crate::sys::RawFd;

struct FdWatch {
    port: Port,
    descriptor: RawFd,
    wanted: Readiness,
    state: Mutex<State>,
}

struct State {
    /// `None` once it has ended.
    handler: Option<Handler>,
    readiness: Readiness,
}

impl Loop {
    /// Tells `handler`, in each iteration, for as long as `descriptor` is ready for what is `wanted`.
    pub fn watch_fd(
        &self,
        descriptor: RawFd,
        wanted: Readiness,
        handler: Handler,
    ) -> Result<Ref<Watcher>> {
        if wanted == Readiness::NONE {
            return Err(error!(InvalidArgument, "a descriptor is watched for reading or writing"));
        }
        let state = Mutex::new(State { handler: Some(handler), readiness: wanted });
        let watch =
            self.add(|port| FdWatch { port, descriptor, wanted, state }, |it| it.start())?;
        Ok(Watcher::create(Owned(watch)))
    }
}

impl FdWatch {
    fn start(&self) -> Result {
        let Self { port, descriptor, wanted, .. } = self;
        port.attach(*descriptor, Attention::Once(*wanted)).map_err(|cause| {
            Error::from_system(format_args!("watch descriptor {descriptor}"), &cause)
        })?;
        if port.attachment().is_none() {
            port.notify();
        }
        Ok(())
    }

    fn give_up(&self) {
        if self.state.lock().handler.is_some() {
            warning!("descriptor {} was closed before its watcher was stopped", self.descriptor);
        }
        self.end();
    }
}

impl Source for FdWatch {
    fn port(&self) -> &Port {
        &self.port
    }

    fn on_ready(&self, readiness: Readiness) {
        self.state.lock().readiness = readiness & self.wanted;
        self.port.notify();
    }

    fn step(&self, courier: &mut Courier) -> bool {
        let state = self.state.lock();
        let Some(handler) = state.handler.clone() else { return false };
        let (readiness, attachment) = (state.readiness, self.port.attachment());
        drop(state);
        let is_current = |it| self.port.reactor.lock().descriptors.is_current(&it);
        if !attachment.is_none_or(is_current) {
            self.give_up();
            return false;
        }
        courier.deliver(handler, &Event::Ready(self.descriptor, readiness));
        match attachment {
            Some(attachment) if !self.port.rearm(&attachment) => self.give_up(),
            Some(_) => {}
            None => self.port.notify(),
        }
        false
    }

    fn end(&self) {
        let _handler = self.state.lock().handler.take();
        self.port.deactivate();
    }
}
