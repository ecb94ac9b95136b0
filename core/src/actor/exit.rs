//! How an actor ended, and telling those who want to know.

use std::mem;

use super::Actor;
use crate::error;
use crate::error::{Error, Result};
use crate::executor::Job;
use crate::future::{Future, Interest, Promise};
use crate::handle::{self, Handle, Header, Ref};
use crate::host::Context;
use crate::value::Value;

/// What an actor collects on its way to an exit.
#[derive(Default)]
pub struct Ending {
    /// The messages that were dropped without running.
    pub dead_letters: usize,
    /// What the host left in place of an abandoned context.
    pub remains: Context,
    /// `None` for a normal exit.
    pub fate: Option<Fate>,
    /// What the exit waits for, after the stop hook. A kill cancels them.
    pub deferrals: Vec<Ref<Future>>,
    has_exited: bool,
    /// Set once its ties have been told, too.
    is_announced: bool,
    exit: Option<(Promise, Ref<Future>)>,
    stand_in: Option<handle::Weak<Header>>,
}

#[derive(Clone)]
pub enum Fate {
    Killed(Error),
    Crashed(Error),
}

impl Ending {
    pub fn has_exited(&self) -> bool {
        self.has_exited
    }

    fn reason(&self) -> Result {
        match &self.fate {
            None => Ok(()),
            Some(Fate::Killed(reason) | Fate::Crashed(reason)) => Err(reason.clone()),
        }
    }
}

impl Actor {
    /// Why it takes no more messages. Do not hold the agenda.
    #[cold]
    pub(crate) fn stopped(&self) -> Error {
        let fate = self.agenda().ending.peek().and_then(|ending| ending.fate.clone());
        match fate {
            None => error!(Closed, "{self} has stopped"),
            Some(Fate::Killed(error)) => error,
            Some(Fate::Crashed(reason)) => error!(Closed, "{self} has crashed: {reason}"),
        }
    }

    /// A future for the actor's exit, which fails with the reason if it crashed or was killed. It
    /// does not keep the actor alive, and being destroyed is a normal exit.
    pub(crate) fn exit_future(&self) -> Ref<Future> {
        let mut agenda = self.agenda();
        let ending = agenda.ending.get();
        let (_, exit) = ending.exit.get_or_insert_with(Promise::private);
        let (exit, reason) = (exit.clone(), ending.is_announced.then(|| ending.reason()));
        drop(agenda);
        reason.inspect(|reason| _ = exit.settle(reason.clone().map(|()| Value::default())));
        exit
    }

    /// `None` until it has exited.
    pub(super) fn exit_reason(&self) -> Option<Result> {
        self.agenda().ending.peek().filter(|it| it.has_exited).map(Ending::reason)
    }

    pub(super) fn announce_exit_when_due(&self) {
        let pending =
            self.agenda().ending.get().deferrals.iter().find(|it| !it.is_ready()).cloned();
        let Some(deferral) = pending else { return self.announce_exit() };
        let actor = self.to_ref();
        deferral.on_settled(Interest::Watches, move |_| {
            // Not on this thread, which may be one that runs no host code.
            actor.clone().schedule(Job::from_fn(move || actor.announce_exit_when_due()));
        });
    }

    pub(super) fn announce_exit(&self) {
        self.discard_inbox();
        let mut agenda = self.agenda();
        let methods = agenda.methods.take();
        let ending = agenda.ending.get();
        if mem::replace(&mut ending.has_exited, true) {
            return drop(agenda);
        }
        let reason = ending.reason();
        drop((agenda, methods));
        // The ties first, so that whoever waits for the exit finds them told.
        self.tell_ties(reason.clone());
        let exit = {
            let mut agenda = self.agenda();
            agenda.ending.get().is_announced = true;
            agenda.ending.get().exit.take()
        };
        exit.inspect(|(promise, _)| _ = promise.settle(reason.map(|()| Value::default())));
    }

    /// The supervised reference that stands for this actor and those that replace it.
    pub(crate) fn stand_in(&self) -> Option<handle::Weak<Header>> {
        self.agenda().ending.peek()?.stand_in.clone()
    }

    pub(crate) fn set_stand_in(&self, stand_in: &Header) {
        self.agenda().ending.get().stand_in = Some(stand_in.downgrade());
    }
}
