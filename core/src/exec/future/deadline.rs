//! A *timed* future, which has the outcome of its source unless a deadline comes first.
//!
//! At the deadline it is [cancelled](super::cancel), with a timeout for its own error. If that would lose
//! something, the calls that it reaches are withdrawn instead. It then gets their answer, or times out
//! when they are cancelled. Meanwhile it is [overdue](super::overdue).

use std::mem;
use std::time::Duration;

use super::cancel::Mode;
use super::cell_box::CellBox;
use super::listeners::{Key, Listener};
use super::needs::MAY_NEED;
use super::step::Origin;
use super::upstream::Upstream;
use super::{Edges, Future, Outcome, State};
use crate::base::handle::word;
use crate::base::sync::Ordering;
use crate::base::{Error, Handle, Header, Instant, Phase, Ref, Runtime, Status, error};
use crate::exec::timer::RealClock;
use crate::exec::{Alarm, AlarmId, ExecutorHandle};

/// What a timed future gives up when it is settled.
pub(super) struct Deadline {
    source: Ref<Future>,
    key: Key,
    /// `None` for the system's.
    clock: Option<Ref<ExecutorHandle>>,
    alarm: AlarmId,
}

impl Drop for Deadline {
    #[inline]
    fn drop(&mut self) {
        self.source.unlisten(&self.key);
        _ = match &self.clock {
            Some(clock) => clock.cancel_alarm(self.alarm),
            None => Runtime::cancel_alarm(self.alarm),
        };
    }
}

impl State {
    /// The error of a timed future whose deadline has passed.
    pub(super) fn timeout(&self) -> Option<Error> {
        self.rare_edges()?.timeout.clone()
    }
}

impl Future {
    /// A timed future, by the time of `clock` or else the system's. It lives until it is settled, so that
    /// its deadline counts even if nobody waits.
    #[inline]
    pub(crate) fn timed(&self, timeout: Duration, clock: Option<Ref<ExecutorHandle>>) -> Ref<Self> {
        let edges = CellBox::new(|| Edges::needing(Upstream::Timed(self.downgrade())));
        let timed = Self::create_filled(Origin::default(), |state| state.edges = Some(edges));
        let [timed, held] = Self::double(timed, MAY_NEED);
        // The lock that follows orders this for a later link.
        self.is_needed.store(true, Ordering::Relaxed);
        let Some(key) = self.add_listener(|| Listener::Timed(held, self.to_ref())) else {
            return timed;
        };

        let token = timeout.as_nanos().try_into().unwrap_or(u64::MAX);
        let alarm = Alarm { target: timed.header().downgrade(), token, ring };
        let alarm = match &clock {
            Some(clock) => clock.set_alarm(clock.now() + timeout, alarm),
            None => Runtime::set_alarm(Instant::after(timeout), alarm),
        };
        timed.set_deadline(|| Deadline { source: self.to_ref(), key, clock, alarm });
        if Phase::Ended.is_reached() {
            // The clock may have stopped before it saw this alarm.
            ring(timed.header(), token, false);
        }
        timed
    }

    /// If it has been settled meanwhile, the deadline is given up at once.
    #[inline(always)]
    fn set_deadline(&self, deadline: impl FnOnce() -> Deadline) {
        let mut state = self.state();
        let Some(edges) = &mut state.edges else {
            drop(state);
            return drop(deadline());
        };
        // It had none, which spares the test for a drop.
        mem::forget(edges.deadline.replace(deadline()));
    }

    /// For a timed future whose `source` has been settled.
    pub(super) fn follow(&self, source: &Self, outcome: &Outcome) {
        let timeout = match outcome {
            Err(error) if error.status() == Status::Cancelled => self.state().timeout(),
            _ => None,
        };
        let own = timeout.map_or_else(|| outcome.clone(), Err);
        let mut legacy = source.legacy();
        // Only its listener has kept it, where a wait that nobody holds would have taken nothing.
        if legacy.has_refund() && word::references(self.header().word.load(Ordering::Relaxed)) == 1
        {
            self.set_passed_over(true);
        }
        let is_allowed = |state: &mut State| {
            legacy.give_to(state);
            if outcome.is_ok() && source.is_send() {
                self.set_subject(source.subject());
            }
            true
        };
        if !self.list_and_settle(is_allowed, own) {
            legacy.refund(outcome);
        }
    }

    fn time_out(&self, timeout: Error) {
        self.list_unread(&timeout);
        self.state()
            .edges()
            .into_iter()
            .for_each(|edges| edges.rare.get().timeout = Some(timeout.clone()));
        self.give_up(Mode::Expire);
    }
}

fn ring(timed: &Header, nanoseconds: u64, is_due: bool) {
    let timed: &Future = timed.downcast().expect("`timed` gave a future");
    let timeout = Duration::from_nanos(nanoseconds);
    match is_due {
        true => timed.time_out(error!(Timeout, "there was no answer within {timeout:?}")),
        false => _ = timed.abort(error!(Closed, "the runtime has shut down")),
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::base::Value;
    use crate::exec::{Promise, Subject};

    #[test]
    fn a_send_that_is_going_in_does_not_time_out() {
        let (admission, sent) = Promise::for_call();
        sent.set_subject(Subject::Room);
        let timed = sent.timed(Duration::from_secs(3600), None);
        assert!(admission.claim());

        timed.time_out(error!(Timeout, "too late"));
        assert!(!timed.is_ready());
        assert!(admission.settle(Ok(Value::default())));
        assert!(timed.read().is_some_and(|outcome| outcome.is_ok()));
    }
}
