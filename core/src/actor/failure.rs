//! What a call that fails does to its actor: the failure hook, and the error policy.

use super::Actor;
use super::exit::AbnormalExit;
use crate::base::context::{Slot, context, slot};
use crate::base::trace::cause;
use crate::base::{Error, Handle, Status, Value, warning};
use crate::exec::future::report_unread;

/// What a failure hook is being told of.
impl Slot for slot::Failure {
    type Value<'a> = Error;
}

impl Actor {
    /// Whether `error` only tells of the close of its simulation.
    pub(super) fn expects(&self, error: &Error) -> bool {
        error.status() == Status::Closed && !self.logs_dead_letters()
    }

    /// Tells the actor of a failure that has no future to go to.
    pub(super) fn report_failure(&self, error: &Error) {
        match &self.on_failure {
            _ if self.is_abandoned() || self.expects(error) => {}
            Some(hook) => context().failure.set(Some(error), || hook.call(&self.context, error)),
            None => {
                warning!("{self} failed: {error}");
                self.scope().filter(|_| self.leaves_unheard(error)).inspect(|it| it.report(error));
            }
        }
    }

    /// For a call that has failed with `error`. Its scope is to hear of that if nobody else does.
    pub(super) fn note_failure(&self, error: &Error) {
        self.count_failure();
        let scope = self.scope().filter(|_| !self.is_stop_notice(error));
        scope.inspect(|scope| error.note_scope(scope.header()));
    }

    /// Whether `error` only tells one of its calls that it is stopping.
    fn is_stop_notice(&self, error: &Error) -> bool {
        error.status() == Status::Closed && (self.is_closing() || self.has_interrupted_calls())
    }

    /// Whether `error`, which has failed a call with no future, is news that reaches no other actor.
    pub(super) fn leaves_unheard(&self, error: &Error) -> bool {
        // A hook has only the exception, and makes a new error of it.
        let crashes = context().failure.with(|told| self.crashes_on(told.unwrap_or(error)));
        !(self.is_stop_notice(error) || crashes && self.is_crash_heard())
    }

    /// Lends `read` the host's exception that crashed it, if nothing else holds that error.
    pub fn with_own_reason<T>(&self, read: impl FnOnce(&Value) -> T) -> Option<T> {
        let cold = self.has_exited().then(|| self.cold())?;
        match &cold.ending.peek()?.abnormal {
            Some(AbnormalExit::Crashed(reason)) if reason.is_unique() => {
                Some(read(reason.original()))
            }
            _ => None,
        }
    }

    fn crashes_on(&self, error: &Error) -> bool {
        self.stops_on_error() && !error.spares(self.pointer().addr().get())
    }

    pub(super) fn apply_error_policy(&self, error: &Error) {
        // A call that was resumed with `Closed` does not turn a stop into a crash.
        let is_from_receive = || {
            let has_ended = self.cold().ending.peek().is_some_and(|it| it.stop.has_ended_receive);
            has_ended && error.status() == Status::Closed
        };
        if self.crashes_on(error) && !self.has_interrupted_calls() && !is_from_receive() {
            self.crash(error.clone());
        }
    }

    /// A call fails after its run. The hook and the policy need the turn, which this thread has
    /// if a coroutine has just ended, and otherwise asks for.
    pub(super) fn fail_late(&self, error: &Error, is_unreported: bool) {
        let handle = move |actor: &Self, error: &Error| {
            if is_unreported {
                actor.report_failure(error);
            }
            actor.apply_error_policy(error);
        };
        if self.is_running() {
            cause::explain(error);
            error.note_origin(self);
            return handle(self, error);
        } else if !is_unreported && !self.stops_on_error() {
            return;
        }
        let sent = error.clone();
        let posted = self.post(move |actor| handle(actor, &sent));
        if posted.is_err() && is_unreported {
            report_unread(error.clone());
        }
    }
}
