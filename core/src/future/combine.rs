//! Futures that wait for other futures. None of them ever cancels its inputs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::refund::Refund;
use super::{Future, Interest, Outcome, Promise, Subject};
use crate::error;
use crate::error::Result;
use crate::handle::{Handle, Header, Ref, Weak};
use crate::races;
use crate::sync::Mutex;
use crate::value::{Data, Value};

/// The list of all the values, or the first failure.
pub fn when_all(inputs: &[&Future]) -> Ref<Future> {
    gather(inputs, Value::list)
}

/// Nil once all have succeeded, or the first failure.
pub fn join(inputs: &[&Future]) -> Ref<Future> {
    gather(inputs, |_| Ok(Value::default()))
}

fn gather(inputs: &[&Future], finish: fn(Vec<Value>) -> Outcome) -> Ref<Future> {
    struct Gathering {
        promise: Promise,
        values: Mutex<Vec<Value>>,
        refunds: Mutex<Vec<(Refund, Value)>>,
        missing: AtomicUsize,
        finish: fn(Vec<Value>) -> Outcome,
    }
    impl Gathering {
        fn arrive(&self) {
            races::release(&self.missing);
            if self.missing.fetch_sub(1, Ordering::AcqRel) == 1 {
                races::acquire(&self.missing);
                let values = std::mem::take(&mut *self.values.lock());
                let refunds = std::mem::take(&mut *self.refunds.lock());
                if !refunds.is_empty() {
                    self.promise
                        .future()
                        .inspect(|all| all.share_refund(Refund::of_parts(refunds)));
                }
                self.promise.settle((self.finish)(values));
            }
        }
    }

    let (promise, all) = Promise::new();
    let values = Mutex::new(vec![Value::default(); inputs.len()]);
    // One more than the inputs, which stands for this call and covers there being none.
    let gathering = Arc::new(Gathering {
        promise,
        values,
        refunds: Mutex::default(),
        missing: (inputs.len() + 1).into(),
        finish,
    });
    // An input that is not subscribed to stays unread, so its own failure is still logged.
    for (index, input) in inputs.iter().enumerate().take_while(|_| !all.is_ready()) {
        let (gathering, source) = (gathering.clone(), input.to_ref());
        all.hold(input.subscribe(Interest::Reads, move |outcome| match outcome {
            Ok(value) => {
                gathering.values.lock()[index] = value.clone();
                let refund = source.delegate_refund();
                gathering.refunds.lock().extend(refund.map(|refund| (refund, value.clone())));
                gathering.arrive();
            }
            Err(error) => _ = gathering.promise.settle(Err(error.clone())),
        }));
    }
    gathering.arrive();
    all.set_needs(inputs);
    all
}

/// The index of the first input to be settled, whether or not it failed.
pub fn when_any(inputs: &[&Future]) -> Result<Ref<Future>> {
    if inputs.is_empty() {
        return Err(error!(InvalidArgument, "there is no first of no futures"));
    }
    let (promise, any) = Promise::new();
    any.set_subject(Subject::FirstOfSeveral);
    let promise = Arc::new(promise);
    for (index, input) in inputs.iter().enumerate().take_while(|_| !any.is_ready()) {
        let promise = promise.clone();
        let win = move |_: &Outcome| _ = promise.settle(Ok(Data::Int(index as i64).into()));
        any.hold(input.subscribe(Interest::Watches, win));
    }
    any.set_owner(common_owner(inputs));
    Ok(any)
}

/// If every pending input needs one actor, so does the first of them. With several, any of them
/// might end the wait.
fn common_owner(inputs: &[&Future]) -> Option<Weak<Header>> {
    let mut owners = inputs.iter().filter(|input| !input.is_ready()).map(|input| input.owner());
    let first = owners.next()??;
    owners.all(|other| other.is_some_and(|other| other.is(first.header()))).then_some(first)
}

impl Future {
    /// A quiet future with this one's outcome, as changed by `map`. It can be cancelled alone.
    pub(crate) fn follower(&self, map: fn(&Outcome) -> Outcome) -> Ref<Self> {
        let (promise, follower) = Promise::quiet();
        follower.hold(self.subscribe(Interest::Reads, move |it| _ = promise.settle(map(it))));
        follower
    }

    /// Has `promise` answered by this future, which is then cancelled with the promise's unless
    /// something else waits for it.
    /// `inspect` sees the outcome first. The result is that of `set_needs`.
    pub(crate) fn forward(
        &self,
        promise: Promise,
        inspect: impl FnOnce(&Outcome) + Send + 'static,
    ) -> bool {
        let is_needed = promise.future().is_some_and(|target| {
            target.set_owner(None);
            target.set_upstream(Some(self));
            target.set_needs(&[self])
        });
        promise.unclaim();
        let source = self.to_ref();
        self.on_settled(Interest::Reads, move |outcome| {
            inspect(outcome);
            source.pass_on(outcome, &promise);
        });
        is_needed
    }
}

impl Promise {
    /// Has `source` answer this promise.
    pub(crate) fn settle_with(&self, source: &Future) -> bool {
        source.forward(self.delegate(), |_| ())
    }
}
