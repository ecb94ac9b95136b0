//! Runs a close or a drain, which is an `async` function, as continuations outside the actors.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::Scope;
use crate::actor;
use crate::base::{Error, Handle, Instant, Mutex, Phase, RUNTIME, Ref, Result, Value, error};
use crate::exec::future::when_any;
use crate::exec::{Future, Promise, Subject, current};

type Steps = Pin<Box<dyn std::future::Future<Output = Result> + Send>>;

/// What the steps wait through.
pub(super) struct Waiter {
    pub scope: Ref<Scope>,
    timeout: Duration,
    deadline: Instant,
    promise: Promise,
    /// What the steps have just stopped to wait for.
    awaited: Mutex<Option<Ref<Future>>>,
}

/// Why a wait has ended early.
pub(super) enum Cut {
    Timeout,
    /// A shutdown has stopped everything, or the process is exiting.
    RuntimeEnded,
}

pub(super) type Waited<T = ()> = std::result::Result<T, Cut>;

impl Waiter {
    /// Runs `steps` until they first wait, and gives a future for their end.
    pub fn run<S: std::future::Future<Output = Result> + Send + 'static>(
        scope: &Scope,
        timeout: Duration,
        steps: impl FnOnce(Arc<Self>) -> S,
    ) -> Ref<Future> {
        let (promise, done) = Promise::new();
        done.set_subject(Subject::Scope);
        let (scope, deadline, awaited) =
            (scope.to_ref(), current::now() + timeout, Mutex::default());
        let waiter = Arc::new(Self { scope, timeout, deadline, promise, awaited });
        waiter.clone().go_on(Box::pin(steps(waiter)));
        done
    }

    fn go_on(self: Arc<Self>, mut steps: Steps) {
        if let Poll::Ready(result) = steps.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            // First, so that whoever hears of the end finds the members released.
            drop(steps);
            self.promise.settle(result.map(|()| Value::default()));
            return;
        }
        let awaited = self.awaited.lock().take().expect("the steps wait only through `wait`");
        let mut rest = Some((self.clone(), steps));
        let resume = move |_: &_| rest.take().into_iter().for_each(|(it, steps)| it.go_on(steps));
        if let Err(error) = actor::then_on(&awaited, None, None, resume) {
            self.promise.settle(Err(error));
        }
    }

    /// Tells the deadlock check that the end depends on all of `needed`, for as long as those are held.
    pub fn depend_on(&self, needed: &[Ref<Future>]) {
        let needed = Vec::from_iter(needed.iter().map(|it| &**it));
        self.promise.future().inspect(|done| actor::check_link(done.set_needs(&needed), done));
    }

    /// How long a close lets its members keep each other busy. Half of a timeout is left for their stops.
    pub fn grace(&self) -> Duration {
        match self.deadline {
            Instant::NEVER => RUNTIME.exit_grace.get(),
            deadline => current::time_until(deadline) / 2,
        }
    }

    pub fn check_deadline(&self) -> Waited {
        if self.deadline <= current::now() { Err(Cut::Timeout) } else { Ok(()) }
    }

    /// Until `future` is ready, which it leaves unread, or for `pause` at most.
    pub async fn wait(&self, future: Option<&Future>, pause: Duration) -> Waited {
        if future.is_some_and(|it| it.is_ready()) {
            return Ok(());
        } else if Phase::Closed.is_reached() {
            return Err(Cut::RuntimeEnded);
        }
        self.check_deadline()?;
        let time_left = current::time_until(self.deadline);
        let alarm = actor::delay(pause.min(time_left)).map_err(|_| Cut::RuntimeEnded)?;
        let first = when_any(&Vec::from_iter(future.into_iter().chain([&*alarm])));
        let first = first.expect("it has an input");
        let poll = |_: &mut Context<'_>| {
            if first.is_ready() {
                return Poll::Ready(());
            }
            *self.awaited.lock() = Some(first.clone());
            Poll::Pending
        };
        std::future::poll_fn(poll).await;
        // A shutdown fails it, which is no news.
        alarm.read();
        Ok(())
    }

    /// `busy` names the members that have held it up.
    pub fn timed_out(&self, busy: Option<String>) -> Error {
        let busy = busy.map_or(String::new(), |busy| format!("; still busy: {busy}"));
        error!(Timeout, "the scope gave up after {:?}{busy}", self.timeout)
    }
}
