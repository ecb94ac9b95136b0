//! The ways to listen to a future, and to stop listening.

use super::listeners::{Key, Listener};
use super::{Future, FutureBody, Interest, Outcome};
use crate::base::sync::Ordering;
use crate::base::{Handle, Ref, Weak};

impl FutureBody {
    /// Calls `notify` when it is settled, on the thread that settles it, or now if it is. Hold no
    /// lock. `notify` must be quick, since that thread may be the monitor.
    pub(super) fn listen(
        &self,
        interest: Interest,
        notify: impl FnOnce(&Outcome) + Send + 'static,
    ) -> Option<Key> {
        let listener = Listener::new(interest, notify);
        self.add_listener(|| listener)
    }

    #[inline(always)]
    pub(super) fn add_listener(&self, listener: impl FnOnce() -> Listener) -> Option<Key> {
        let mut state = self.state();
        let Some(outcome) = state.outcome.clone() else {
            return Some(state.listeners.push(listener));
        };
        drop(state);
        self.tell_late(listener(), outcome);
        None
    }

    #[inline(never)]
    fn tell_late(&self, listener: Listener, outcome: Outcome) {
        self.is_read.fetch_or(listener.interest() == Interest::Reads, Ordering::Relaxed);
        listener.notify(&outcome);
    }

    #[inline(always)]
    pub(super) fn unlisten(&self, key: &Key) {
        #[inline(never)]
        fn remove(future: &FutureBody, key: &Key) {
            let listener = future.state().listeners.remove(key);
            drop(listener);
        }
        if !self.is_ready() {
            remove(self, key);
        }
    }
}

impl Future {
    /// For whoever is to answer it, and need not hear if it is destroyed first.
    pub(crate) fn on_answered(&self, notify: impl FnOnce(&Outcome) + Send + 'static) {
        self.listen(Interest::Answers, notify);
    }

    /// Listens until the result is dropped. `notify` may already be running by then.
    pub(crate) fn subscribe(
        &self,
        interest: Interest,
        notify: impl FnOnce(&Outcome) + Send + 'static,
    ) -> Subscription {
        let key = self.listen(interest, notify);
        Subscription { key, source: Source::Held(self.to_ref()) }
    }

    /// Like `subscribe`, for whoever is to answer it. The future may be destroyed meanwhile.
    pub(crate) fn observe(&self, notify: impl FnOnce(&Outcome) + Send + 'static) -> Subscription {
        let key = self.listen(Interest::Answers, notify);
        Subscription { key, source: Source::Observed(self.downgrade()) }
    }

    /// For work that is to be done even if nobody waits for it.
    pub(crate) fn keep_until_settled(&self) {
        self.on_settled(Interest::Answers, |_| ());
    }

    /// Listens for good, and keeps the future alive until it is settled.
    pub(crate) fn on_settled(
        &self,
        interest: Interest,
        notify: impl FnOnce(&Outcome) + Send + 'static,
    ) {
        let this = self.to_ref();
        self.listen(interest, move |outcome| {
            notify(outcome);
            drop(this);
        });
    }
}

/// A listener on a future. Dropping this may run host code.
pub(crate) struct Subscription {
    source: Source,
    key: Option<Key>,
}

enum Source {
    Held(Ref<Future>),
    Observed(Weak<Future>),
}

impl Drop for Subscription {
    #[inline]
    fn drop(&mut self) {
        match (&self.key, &self.source) {
            (Some(key), Source::Held(future)) => future.unlisten(key),
            (Some(key), Source::Observed(future)) => {
                _ = future.upgrade().map(|it| it.unlisten(key));
            }
            (None, _) => {}
        }
    }
}
