//! A *timed* future, which has the outcome of its source unless a deadline comes first.
//!
//! At the deadline it is [cancelled](super::cancel), with a timeout for its own error. If that would lose
//! something, the calls that it reaches are withdrawn instead. It then gets their answer, or times out
//! when they are cancelled.

use super::cancel::Mode;
use super::needs::MAY_NEED;
use super::upstream::Upstream;
use super::{Future, FutureBody, Interest, Outcome, Source, Subscription};
use crate::base::sync::Ordering;
use crate::base::{Error, Handle, Ref, Status};

impl Future {
    /// A timed future, and what it is to hold. It lives until it is settled, so that its deadline
    /// counts even if nobody waits.
    #[inline]
    pub(crate) fn timed(&self) -> (Ref<Self>, Subscription) {
        let mut body = FutureBody::default();
        let edges = body.state.get_mut().edges.get_or_insert_default();
        (edges.upstream, edges.needs_upstream) = (Upstream::Timed(self.downgrade()), true);
        let [timed, held] = Self::create_twice(body, MAY_NEED);
        // `listen` takes the lock, which orders this for a later link.
        self.is_needed.store(true, Ordering::Relaxed);
        let source = self.to_ref();
        let key = self.listen(Interest::Reads, move |outcome| held.follow(&source, outcome));
        (timed, Subscription { key, source: Source::Held(self.to_ref()) })
    }

    fn follow(&self, source: &Self, outcome: &Outcome) {
        let timeout = match outcome {
            Err(error) if error.status() == Status::Cancelled => {
                self.state().edges.as_ref().and_then(|edges| edges.timeout.clone())
            }
            _ => None,
        };
        let own = timeout.map_or_else(|| outcome.clone(), Err);
        let refused = source.hand_over(|prepare| {
            let is_allowed = |state: &mut _| {
                prepare(state);
                true
            };
            self.list_and_settle(is_allowed, own)
        });
        refused.inspect(|refund| refund.pay(outcome));
    }

    /// For a timed future whose deadline has come.
    pub(crate) fn time_out(&self, timeout: Error) {
        self.list_unread(&timeout);
        self.state().edges().into_iter().for_each(|edges| edges.timeout = Some(timeout.clone()));
        self.give_up(Mode::Expire);
    }
}
