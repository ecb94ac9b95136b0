//! The readiness of one of the host's descriptors.

use super::descriptors::WatchMode;
use super::registration::Registration;
use super::source::{Dispatcher, Source, SourceHandle};
use super::{Event, Handler, Loop, Readiness, Watcher};
use crate::base::{Error, Mutex, Ref, Result, error, warning};
use crate::sys::RawFd;

struct FdWatch {
    registration: Registration,
    descriptor: RawFd,
    interest: Readiness,
    state: Mutex<State>,
}

struct State {
    /// `None` once it has ended.
    handler: Option<Handler>,
    readiness: Readiness,
}

impl Loop {
    /// Calls `handler` in each iteration, for as long as `descriptor` is ready for `interest`.
    pub fn watch_fd(
        &self,
        descriptor: RawFd,
        interest: Readiness,
        handler: Handler,
    ) -> Result<Ref<Watcher>> {
        if interest == Readiness::NONE {
            return Err(error!(InvalidArgument, "a descriptor is watched for reading or writing"));
        }
        let state = Mutex::new(State { handler: Some(handler), readiness: interest });
        let watch = self.add(
            |registration| FdWatch { registration, descriptor, interest, state },
            |it| it.start(),
        )?;
        Ok(Watcher::create(SourceHandle(watch)))
    }
}

impl FdWatch {
    fn start(&self) -> Result {
        let Self { registration, descriptor, interest, .. } = self;
        registration.attach(*descriptor, WatchMode::Oneshot(*interest)).map_err(|cause| {
            Error::from_system(format_args!("watch descriptor {descriptor}"), &cause)
        })?;
        if registration.attachment().is_none() {
            registration.notify();
        }
        Ok(())
    }

    fn end_as_closed(&self) {
        if self.state.lock().handler.is_some() {
            warning!("descriptor {} was closed before its watcher was stopped", self.descriptor);
        }
        self.end();
    }
}

impl Source for FdWatch {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn on_ready(&self, readiness: Readiness) {
        self.state.lock().readiness = readiness & self.interest;
        self.registration.notify();
    }

    fn dispatch(&self, dispatcher: &mut Dispatcher) -> bool {
        let state = self.state.lock();
        let Some(handler) = state.handler.clone() else { return false };
        let (readiness, attachment) = (state.readiness, self.registration.attachment());
        drop(state);
        let is_current = |it| self.registration.reactor.lock().descriptors.is_current(&it);
        if !attachment.is_none_or(is_current) {
            self.end_as_closed();
            return false;
        }
        dispatcher.deliver(handler, &Event::Ready(self.descriptor, readiness));
        match attachment {
            Some(attachment) if !self.registration.rearm(&attachment) => self.end_as_closed(),
            Some(_) => {}
            None => self.registration.notify(),
        }
        false
    }

    fn end(&self) {
        let _handler = self.state.lock().handler.take();
        self.registration.deactivate();
    }
}
