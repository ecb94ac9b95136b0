//! Futures that wait for other futures. No outcome of an input ever cancels the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::refund::Refund;
use super::upstream::Upstream;
use super::{Future, Interest, Outcome, Promise, Subject};
use crate::base::value::Data;
use crate::base::{Handle, Header, Mutex, Ref, Result, Value, Weak, error, tsan};

/// The list of all the values, or the first failure.
pub fn when_all(inputs: &[&Future]) -> Ref<Future> {
    gather(inputs, Value::list)
}

/// Nil once all have succeeded, or the first failure.
pub fn join(inputs: &[&Future]) -> Ref<Future> {
    gather(inputs, |_| Ok(Value::default()))
}

fn gather(inputs: &[&Future], finish: fn(Vec<Value>) -> Outcome) -> Ref<Future> {
    struct Join {
        promise: Promise,
        values: Mutex<Vec<Value>>,
        refunds: Mutex<Vec<(Refund, Value)>>,
        /// Whether any input's call has taken something. `missing` publishes it.
        has_taken: AtomicBool,
        missing: AtomicUsize,
        finish: fn(Vec<Value>) -> Outcome,
    }
    impl Join {
        fn arrive(&self) {
            tsan::release(&self.missing);
            if self.missing.fetch_sub(1, Ordering::AcqRel) == 1 {
                tsan::acquire(&self.missing);
                let values = std::mem::take(&mut *self.values.lock());
                let refunds = std::mem::take(&mut *self.refunds.lock());
                let mut refund = (!refunds.is_empty()).then(|| Refund::of_parts(refunds));
                self.promise.settle_with_state((self.finish)(values), |state| {
                    state.refund = refund.take();
                    state.has_taken = self.has_taken.load(Ordering::Relaxed);
                });
            }
        }
    }

    let (promise, all) = Promise::new();
    all.set_inputs(Upstream::All, inputs);
    let values = Mutex::new(vec![Value::default(); inputs.len()]);
    // One more than the inputs, which stands for this call and covers there being none.
    let join = Arc::new(Join {
        promise,
        values,
        refunds: Mutex::default(),
        has_taken: false.into(),
        missing: (inputs.len() + 1).into(),
        finish,
    });
    // An input that is not subscribed to stays unread, so its own failure is still logged.
    for (index, input) in inputs.iter().enumerate().take_while(|_| !all.is_ready()) {
        let (join, source) = (join.clone(), input.to_ref());
        all.hold(input.subscribe(Interest::Reads, move |outcome| match outcome {
            Ok(value) => {
                join.values.lock()[index] = value.clone();
                let refund = source.delegate_refund();
                join.refunds.lock().extend(refund.map(|refund| (refund, value.clone())));
                join.has_taken.fetch_or(source.state().has_taken, Ordering::Relaxed);
                join.arrive();
            }
            Err(error) => _ = join.promise.settle(Err(error.clone())),
        }));
    }
    join.arrive();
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
    any.set_inputs(Upstream::Any, inputs);
    let promise = Arc::new(promise);
    for (index, input) in inputs.iter().enumerate().take_while(|_| !any.is_ready()) {
        let (promise, source) = (promise.clone(), input.to_ref());
        let win = move |outcome: &Outcome| {
            // The reader may use only the index, and a signal that it stands for could then not be refunded.
            let has_taken = outcome.is_ok() && source.uses_up();
            let index = Ok(Data::Int(index as i64).into());
            promise.settle_with_state(index, |state| state.has_taken = has_taken);
        };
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
    owners
        .all(|other| other.is_some_and(|other| other.address() == first.address()))
        .then_some(first)
}

impl Future {
    fn uses_up(&self) -> bool {
        let state = self.state();
        state.has_taken || state.refund.as_ref().is_some_and(Refund::is_unspent)
    }

    /// The inputs of a [`when_any`] that is pending.
    pub(crate) fn alternatives(&self) -> Vec<Weak<Self>> {
        match self.state().upstream() {
            Upstream::Any(inputs) => inputs.clone(),
            _ => Vec::new(),
        }
    }

    /// A quiet future with this one's outcome, as changed by `map`. It can be cancelled alone.
    pub(crate) fn follower(&self, map: fn(&Outcome) -> Outcome) -> Ref<Self> {
        let (promise, follower) = Promise::quiet();
        follower.hold(self.subscribe(Interest::Reads, move |it| _ = promise.settle(map(it))));
        follower
    }

    /// Has `promise` answered by this future, which is then cancelled with the promise's unless
    /// something else waits for it.
    /// `inspect` sees the outcome first. The result is that of [`Future::link_to`].
    pub(crate) fn forward(
        &self,
        promise: Promise,
        inspect: impl FnOnce(&Outcome) + Send + 'static,
    ) -> Option<bool> {
        let (source, target) = (self.to_ref(), promise.future());
        if target.is_some() {
            // The lock that follows orders this for a later link.
            self.is_needed.store(true, Ordering::Relaxed);
        }
        self.listen(Interest::Reads, move |outcome| {
            inspect(outcome);
            source.pass_on(outcome, &promise);
        });
        // After the listener, which a cancel counts.
        target?.set_source(self)
    }
}

impl Promise {
    /// Has `source` answer this promise.
    pub(crate) fn settle_with(&self, source: &Future) -> Option<bool> {
        source.forward(self.delegate(), |_| ())
    }
}
