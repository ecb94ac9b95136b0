//! Continuations that belong to no actor.

use std::sync::Arc;

use super::Resume;
use crate::actor::call;
use crate::base::handle::LiveGuard;
use crate::base::{Handle, Mutex, Ref, Result};
use crate::exec::call::run_continuation;
use crate::exec::future::{Awaiting, Subscription};
use crate::exec::scope::{self, Entered};
use crate::exec::{ExecutorHandle, Future, Job, Outcome, Promise, current};
use crate::scheduler;

struct Continuation<F> {
    /// Whichever future is settled first takes this, and schedules the rest.
    executor: Mutex<Option<Ref<ExecutorHandle>>>,
    scopes: Entered,
    /// It is locked until the call has suspended.
    rest: Mutex<Option<(F, Awaiting, Option<Subscription>)>>,
}

impl<F: Resume> Continuation<F> {
    fn wake(self: Arc<Self>) {
        let Some(executor) = self.executor.lock().take() else { return };
        executor.clone().schedule(Job::from_fn(move || {
            let live_guard = LiveGuard::default();
            let rest = self.rest.lock().take();
            let (mut resume, awaiting, on_cancel) = rest.expect("it is woken once");
            let scopes = self.scopes.clone();
            drop((self, executor, on_cancel));
            run_continuation(move || {
                scope::reenter(scopes);
                awaiting.resume(None, true, |outcome| {
                    let outcome = outcome.expect("one of its two futures is settled");
                    resume(&outcome);
                    (resume, outcome, live_guard)
                })
            });
        }));
    }
}

/// Like [`then`](super::then), but outside any actor, on `executor` or else the shared scheduler.
pub fn then_on(
    future: &Future,
    promise: Option<&Promise>,
    executor: Option<&ExecutorHandle>,
    resume: impl Resume,
) -> Result {
    // The continuation may run before this returns, and release the caller's references.
    let future = future.to_ref();
    let mut awaiting = Awaiting::on(&future, Awaiting::result_of(promise)?);
    let executor = executor.map(Handle::to_ref).or_else(current::executor);
    let executor = Mutex::new(Some(executor.map_or_else(scheduler::shared_handle, Ok)?));
    let scopes = scope::entered_outside_actors(awaiting.result());
    let continuation = Arc::new(Continuation { executor, scopes, rest: Mutex::default() });
    let waker = || {
        let continuation = continuation.clone();
        move |_: &Outcome| continuation.wake()
    };

    let mut rest = continuation.rest.lock();
    let suspension = awaiting.suspend_with(waker());
    let on_cancel = awaiting.result().map(|result| result.observe(waker()));
    *rest = Some((resume, awaiting, on_cancel));
    drop(rest);
    let is_over = suspension.is_over;
    let link = suspension.finish();
    if is_over {
        continuation.wake();
    }
    call::check_link(link, &future);
    Ok(())
}
