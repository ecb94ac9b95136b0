//! A condition variable whose waits are futures.

use super::{Future, Promise, Subject};
use crate::base::{Handle, Mutex, Object, Ref, Value, Weak, impl_body};
use crate::exec::WaitQueue;
use crate::exec::wait_queue::Key;

/// A queue of waiters. Those left when it is destroyed fail with `Closed`.
pub type Condition = Object<Waiters>;

/// What a [`Condition`] holds.
#[derive(Default)]
pub struct Waiters(Mutex<WaitQueue<Promise>>);

impl_body!(Waiters, Condition);

/// Takes a waiter out of the queue as soon as its future is settled or dropped.
struct Registration(Weak<Condition>, Key);

impl Drop for Registration {
    fn drop(&mut self) {
        let condition = self.0.upgrade();
        let promise = condition.as_ref().and_then(|condition| condition.0.lock().remove(self.1));
        drop(promise);
    }
}

impl Condition {
    /// With no waiters.
    pub fn new() -> Ref<Self> {
        Self::create(Waiters::default())
    }

    /// A future for the value of the next signal that no older waiter takes.
    pub fn wait(&self) -> Ref<Future> {
        let (promise, future) = Promise::quiet();
        future.set_subject(Subject::Signal);
        let condition = self.downgrade();
        future.set_refund(move |value| _ = condition.upgrade().inspect(|it| _ = it.signal(&value)));
        let key = self.0.lock().push_back(promise);
        future.hold(Registration(self.downgrade(), key));
        future
    }

    /// Wakes the oldest waiter with `value`. False if there is none.
    pub fn signal(&self, value: &Value) -> bool {
        let mut waiters = std::iter::from_fn(|| self.0.lock().pop_front());
        waiters.any(|waiter| waiter.settle(Ok(value.clone())))
    }

    /// Wakes every waiter with `value`, and says how many there were.
    pub fn broadcast(&self, value: &Value) -> usize {
        let waiters = self.0.lock().take_all();
        let wake = |waiter: &Promise| {
            // It is kept from nobody, so there is nothing to pass on.
            waiter.future().inspect(|future| future.set_refund(drop));
            waiter.settle(Ok(value.clone()))
        };
        waiters.into_iter().filter(wake).count()
    }
}
