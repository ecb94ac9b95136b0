//! The shipped future, under every interleaving that loom can find.

use loom::sync::Arc;
use loom::thread;

use super::cancel::cancelled;
use super::{FutureBody, Interest};
use crate::base::sync::{AtomicU32, Ordering, Parker};
use crate::base::testing::check;
use crate::base::{Instant, Status, Value, error};

fn status_of(future: &FutureBody) -> Option<Status> {
    future.read().expect("it is settled").err().map(|error| error.status())
}

fn spawn<T: 'static>(
    future: &Arc<FutureBody>,
    body: fn(&FutureBody) -> T,
) -> thread::JoinHandle<T> {
    let future = future.clone();
    thread::spawn(move || body(&future))
}

#[test]
fn exactly_one_of_an_answer_a_cancel_and_a_timeout_wins() {
    check(|| {
        let future = Arc::new(FutureBody::default());
        let cancel = spawn(&future, |future| future.settle_unless_claimed(cancelled()));
        let timeout =
            spawn(&future, |future| future.settle_unless_claimed(error!(Timeout, "too late")));
        let answered = future.settle_if(|_| true, Ok(Value::default()));

        let winners = (answered, cancel.join().unwrap(), timeout.join().unwrap());
        let expected = match status_of(&future) {
            None => (true, false, false),
            Some(Status::Cancelled) => (false, true, false),
            Some(_) => (false, false, true),
        };
        assert_eq!(winners, expected);
    });
}

#[test]
fn a_call_runs_exactly_when_its_cancel_fails() {
    check(|| {
        let future = Arc::new(FutureBody::default());
        let cancel = spawn(&future, |future| future.settle_unless_claimed(cancelled()));
        let ran = future.set_claimed();
        if ran {
            assert!(future.settle_if(|_| true, Ok(Value::default())));
        }
        assert_ne!(ran, cancel.join().unwrap());
        assert_eq!(status_of(&future), (!ran).then_some(Status::Cancelled));
    });
}

#[test]
fn a_sleeper_is_woken_by_an_answer_or_a_cancel() {
    check(|| {
        let future = Arc::new(FutureBody::default());
        let answer = spawn(&future, |future| future.settle_if(|_| true, Ok(Value::default())));
        let cancel = spawn(&future, |future| future.settle_unless_claimed(cancelled()));
        let parker = Arc::new(Parker::default());
        let waker = parker.clone();
        future.listen(Interest::Watches, move |_| waker.unpark());
        parker.park_until(Instant::NEVER);

        assert!(future.is_ready());
        assert_ne!(answer.join().unwrap(), cancel.join().unwrap());
    });
}

#[test]
fn a_waiter_that_times_out_loses_no_answer_and_is_told_at_most_once() {
    check(|| {
        let future = Arc::new(FutureBody::default());
        let answer = spawn(&future, |future| future.settle_if(|_| true, Ok(Value::default())));
        let calls = Arc::new(AtomicU32::new(0));
        let counter = calls.clone();
        let count = move |_: &_| _ = counter.fetch_add(1, Ordering::Relaxed);
        future.listen(Interest::Watches, count).into_iter().for_each(|key| future.unlisten(&key));
        let timed_out = !future.is_ready();

        assert!(answer.join().unwrap());
        assert_eq!(status_of(&future), None);
        assert!(calls.load(Ordering::Relaxed) <= u32::from(!timed_out));
    });
}
