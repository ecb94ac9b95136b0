//! The shipped future, under every interleaving that loom can find.

use std::time::Duration;

use loom::sync::Arc;
use loom::thread;

use super::cancel::cancelled;
use super::{Awaiting, Future, FutureBody, Interest, Promise};
use crate::base::sync::{AtomicU32, Ordering, Parker};
use crate::base::testing::check;
use crate::base::{Instant, Status, Value, error};
use crate::exec::timer::TimerId;
use crate::exec::{Affinity, Alarm, AlarmId, Executor, ExecutorHandle, Job};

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

/// Suspends the call that is to answer `promise`. It also says whether the link needs a search.
fn suspend(awaited: &Future, promise: &Promise, wakes: &Arc<AtomicU32>) -> (Awaiting, bool) {
    let result = Awaiting::result_of(Some(promise)).expect("its result is pending");
    let mut awaiting = Awaiting::on(awaited, result);
    let counter = wakes.clone();
    let suspension = awaiting.suspend_with(move |_| _ = counter.fetch_add(1, Ordering::Relaxed));
    wakes.fetch_add(suspension.is_over.into(), Ordering::Relaxed);
    let needs_search = suspension.finish().is_some() && !awaited.leads_to_no_cycle(4);
    (awaiting, needs_search)
}

#[test]
fn a_call_that_suspends_as_its_answer_comes_is_woken_once() {
    check(|| {
        let ((answer, awaited), (promise, _result)) = (Promise::for_call(), Promise::new());
        let answering = thread::spawn(move || answer.settle(Ok(Value::default())));
        let wakes = Arc::new(AtomicU32::new(0));
        let (awaiting, _) = suspend(&awaited, &promise, &wakes);

        assert!(answering.join().unwrap());
        assert_eq!(wakes.load(Ordering::Relaxed), 1);
        assert!(awaiting.resume(None, true, |outcome| outcome.is_some_and(|it| it.is_ok())));
        promise.renounce();
    });
}

#[test]
fn a_withdrawal_reaches_what_a_call_awaits_however_it_races_with_the_suspension() {
    check(|| {
        let ((_answer, awaited), (promise, result)) = (Promise::for_call(), Promise::new());
        assert!(promise.claim());
        let withdrawn = result.clone();
        let withdrawing = thread::spawn(move || withdrawn.withdraw());
        let wakes = Arc::new(AtomicU32::new(0));
        let _awaiting = suspend(&awaited, &promise, &wakes);

        withdrawing.join().unwrap();
        assert_eq!(status_of(&result), Some(Status::Cancelled));
        assert_eq!(status_of(&awaited), Some(Status::Cancelled));
        assert_eq!(wakes.load(Ordering::Relaxed), 1);
    });
}

#[test]
fn of_two_calls_that_await_each_other_one_sees_the_cycle() {
    check(|| {
        let ((first, first_result), (second, second_result)) = (Promise::new(), Promise::new());
        let wakes = Arc::new(AtomicU32::new(0));
        let (awaited, counter) = (first_result.clone(), wakes.clone());
        let other = thread::spawn(move || (suspend(&awaited, &second, &counter), second));
        let (_awaiting, sees_it) = suspend(&second_result, &first, &wakes);

        let ((_other_awaiting, other_sees_it), second) = other.join().unwrap();
        assert!(sees_it || other_sees_it);
        [first, second].iter().for_each(|it| _ = it.settle(Ok(Value::default())));
    });
}

/// A clock that never rings, and counts the alarms that are set.
#[derive(Default)]
struct Clock(AtomicU32);

impl Executor for Clock {
    fn schedule(&self, _: Job) {
        unreachable!("a deadline runs no job")
    }

    fn set_alarm(&self, _: Instant, _: Alarm) -> AlarmId {
        self.0.fetch_add(1, Ordering::Relaxed);
        AlarmId::new(TimerId::default(), 0)
    }

    fn cancel_alarm(&self, _: AlarmId) -> Option<Alarm> {
        self.0.fetch_sub(1, Ordering::Relaxed);
        None
    }

    fn affinity(&self) -> Affinity {
        Affinity::AnyThread
    }
}

#[test]
fn a_timed_future_has_the_answer_unless_its_cancel_succeeds_and_leaves_no_alarm() {
    check(|| {
        let (clock, (answer, source)) =
            (std::sync::Arc::new(Clock::default()), Promise::for_call());
        let answering = thread::spawn(move || answer.settle(Ok(Value::default())));
        let timed = source
            .timed(Duration::from_secs(1), Some(ExecutorHandle::create_private(clock.clone())));
        let is_cancelled = timed.cancel();

        assert_ne!(answering.join().unwrap(), is_cancelled);
        assert_eq!(status_of(&timed), is_cancelled.then_some(Status::Cancelled));
        assert_eq!(clock.0.load(Ordering::Relaxed), 0);
    });
}
