//! Where a space's tuples are kept: in this process, or on a server.

use std::slice;
use std::sync::Weak;
use std::time::Duration;

use super::{Access, Pattern};
use crate::base::{Ref, Result, Value};
use crate::exec::{Future, Promise, Subject};

/// A result that costs no future if it is there at once.
pub(crate) enum Answer<T = Value> {
    Now(T),
    /// Its value is nil for `()`, an integer for a size, and a list for several tuples.
    Later(Ref<Future>),
}

#[cfg(test)]
impl<T> Answer<T> {
    pub fn now(self) -> T {
        let Self::Now(answer) = self else { panic!("it has no answer yet") };
        answer
    }
}

/// No method blocks, and any may fail, at once or through its future.
///
/// A put, or a search that takes, is undone if its future is cancelled or destroyed: the store claims
/// the promise once the tuple is sure to go in or out, or else gives back what it could not deliver.
/// Every other request is carried out whatever becomes of its future.
pub(crate) trait Store: Send + Sync {
    /// Adds the tuple once there is room.
    fn put(&self, tuple: Value) -> Result<Answer<()>>;

    /// A shortcut for `put`. It returns the tuple unless that can go in at once.
    fn try_put(&self, tuple: Value) -> Result<Option<Value>> {
        Ok(Some(tuple))
    }

    /// Adds the tuple whether or not there is room.
    fn overdraw(&self, tuple: Value) -> Result<Answer<()>>;

    /// Returns tuples that were taken to their old places, even if it is now full or closed.
    fn give_back(&self, tuples: &[Value]) -> Result<Answer<()>>;

    /// A match, or else nil.
    fn poll(&self, template: &[Pattern], access: Access) -> Result<Answer>;

    /// Every match that the strategy lets it reach.
    fn poll_all(&self, template: &[Pattern], access: Access) -> Result<Answer<Vec<Value>>>;

    /// A match, once there is one. Always a future, so that even one that was there can be refunded.
    fn request(&self, template: &[Pattern], access: Access) -> Result<Ref<Future>>;

    /// A shortcut for `request`, for a caller that reads the answer itself.
    fn wait(&self, template: &[Pattern], access: Access) -> Result<Answer> {
        self.request(template, access).map(Answer::Later)
    }

    fn size(&self) -> Result<Answer<usize>>;

    /// Fails every wait, and every later one, with `Closed`.
    fn close(&self) -> Result<Answer<()>>;

    /// Its counters by name, if it has them at hand.
    fn counters(&self) -> Option<Vec<(&'static str, u64)>> {
        None
    }

    /// How long it may take to answer what need not wait. It is added to each timeout, so that even
    /// one of zero finds the room or the match that is there.
    fn round_trip(&self) -> Duration {
        Duration::ZERO
    }
}

/// For the answer to a search. What that took goes back to `store` if nobody reads it.
pub(crate) fn promise_of_match<S: Store + 'static>(
    store: &Weak<S>,
    access: Access,
) -> (Promise, Ref<Future>) {
    let (promise, future) = Promise::new();
    future.set_subject(Subject::Tuple);
    if access == Access::Take {
        let store = store.clone();
        // If the store is gone, so are all its tuples.
        future.set_refund(move |taken| {
            _ = store.upgrade().map(|it| it.give_back(tuples_in(&taken)?));
        });
    }
    (promise, future)
}

/// Of one tuple, or of a list of them.
pub(super) fn tuples_in(taken: &Value) -> Result<&[Value]> {
    if taken.is_tuple() { Ok(slice::from_ref(taken)) } else { taken.as_list() }
}
