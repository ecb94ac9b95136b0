//! How an actor ended, and telling those who want to know.

use std::mem;

use super::Actor;
use super::stopping::Stop;
use crate::base::{Error, Handle, Header, Ref, Result, UserData, Value, error, handle};
use crate::exec::{Future, Interest, Job, Outcome, Promise, Subject};

/// What an actor collects on its way to an exit.
#[derive(Default)]
pub struct ExitState {
    /// The messages that were dropped without running.
    pub dead_letters: usize,
    /// What the host left in place of an abandoned context.
    pub remains: UserData,
    /// `None` for a normal exit.
    pub abnormal: Option<AbnormalExit>,
    /// What the exit waits for, after the stop hook. A kill cancels them.
    pub deferrals: Vec<Ref<Future>>,
    pub stop: Stop,
    has_exited: bool,
    /// Set once its links have been told, too.
    is_announced: bool,
    /// The futures of its exit and of its stop, once they are asked for.
    futures: [Option<(Promise, Ref<Future>)>; 2],
    supervised_ref: Option<handle::Weak<Header>>,
}

#[derive(Clone)]
pub enum AbnormalExit {
    Killed(Error),
    Crashed(Error),
}

const EXIT: usize = 0;
const STOP: usize = 1;

impl ExitState {
    pub fn has_exited(&self) -> bool {
        self.has_exited
    }

    fn reason(&self) -> Result {
        match &self.abnormal {
            None => Ok(()),
            Some(AbnormalExit::Killed(reason) | AbnormalExit::Crashed(reason)) => {
                Err(reason.clone())
            }
        }
    }

    /// For one of `futures`. Drop it after the lock.
    fn outcome(&mut self, which: usize) -> Outcome {
        if which == EXIT {
            return self.reason().map(|()| Value::default());
        }
        let Some(failure) = &mut self.stop.failure else { return Ok(Value::default()) };
        // Once it has been raised, the host's exception may refer to the actor and keep it alive.
        let (status, type_name) = (failure.status(), failure.type_name());
        let copy = Error::from_host(status, type_name, failure.message(), Value::default());
        Err(mem::replace(failure, copy))
    }
}

impl Actor {
    /// Why it takes no more messages. Do not hold the cold state.
    #[cold]
    pub(crate) fn stopped(&self) -> Error {
        let abnormal = self.cold().ending.peek().and_then(|ending| ending.abnormal.clone());
        match abnormal {
            None => error!(Closed, "{self} has stopped"),
            Some(AbnormalExit::Killed(error)) => error,
            Some(AbnormalExit::Crashed(reason)) => error!(Closed, "{self} has crashed: {reason}"),
        }
    }

    /// A future for the actor's exit, which fails with the reason if it crashed or was killed. It
    /// does not keep the actor alive, and being destroyed is a normal exit.
    pub(crate) fn exit_future(&self) -> Ref<Future> {
        self.end_future(EXIT)
    }

    /// A future of its own for the same moment, which fails if the last flush or the stop hook failed,
    /// or if the stop timeout cut a call off.
    pub fn stop_future(&self) -> Ref<Future> {
        let future = self.end_future(STOP).follower(Outcome::clone);
        future.set_subject(Subject::Exit);
        future.set_owner(Some(self.header().downgrade()));
        future
    }

    /// Has the future of its stop fail as `stop` has, unless it has a failure already.
    pub(crate) fn share_stop_failure(&self, stop: &Future) {
        if let Some(Err(error)) = &stop.read() {
            self.cold().ending.get().stop.failure.get_or_insert_with(|| error.clone());
        }
    }

    fn end_future(&self, which: usize) -> Ref<Future> {
        let mut cold = self.cold();
        let ending = cold.ending.get();
        if !ending.is_announced {
            return ending.futures[which].get_or_insert_with(Promise::private).1.clone();
        }
        let outcome = ending.outcome(which);
        drop(cold);
        let (promise, future) = Promise::private();
        promise.settle(outcome);
        future
    }

    pub(crate) fn has_exited(&self) -> bool {
        self.word().state().is_closed() && self.cold().ending.get().is_announced
    }

    /// `None` until it has exited.
    pub(super) fn exit_reason(&self) -> Option<Result> {
        self.cold().ending.peek().filter(|it| it.has_exited).map(ExitState::reason)
    }

    pub(super) fn announce_exit_when_due(&self) {
        let pending = loop {
            let last = self.cold().ending.get().deferrals.last().cloned();
            match last {
                Some(last) if last.is_ready() => self.cold().ending.get().deferrals.pop(),
                pending => break pending,
            };
        };
        let Some(deferral) = pending else { return self.announce_exit() };
        let actor = self.to_ref();
        deferral.on_settled(Interest::Watches, move |_| {
            // Not on this thread, which may be one that runs no host code.
            actor.clone().executor().schedule(Job::from_fn(move || actor.announce_exit_when_due()));
        });
    }

    pub(super) fn announce_exit(&self) {
        self.discard_inbox();
        let mut cold = self.cold();
        let methods = cold.methods.take();
        let ending = cold.ending.get();
        if mem::replace(&mut ending.has_exited, true) {
            return drop(cold);
        }
        let reason = ending.reason();
        drop((cold, methods));
        // The links first, so that whoever waits for the exit finds them told.
        self.tell_links(reason);
        let mut cold = self.cold();
        let ending = cold.ending.get();
        ending.is_announced = true;
        let due = [EXIT, STOP].map(|it| Some((ending.futures[it].take()?, ending.outcome(it))));
        drop(cold);
        due.into_iter().flatten().for_each(|((promise, _future), it)| _ = promise.settle(it));
    }

    /// The supervised reference to this actor and those that replace it.
    pub(crate) fn supervised_ref(&self) -> Option<handle::Weak<Header>> {
        self.cold().ending.peek()?.supervised_ref.clone()
    }

    pub(crate) fn set_supervised_ref(&self, supervised_ref: &Header) {
        self.cold().ending.get().supervised_ref = Some(supervised_ref.downgrade());
    }
}
