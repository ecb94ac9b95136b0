//! Runs a supervisor's `async` tasks on its actor, one after the other.
//!
//! A task that waits is a suspended call of the supervisor's actor, so it holds no thread. The
//! tasks behind it in its strand stay behind it.

use std::collections::VecDeque;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::actor::{self, Actor, Delivery, call};
use crate::base::trace::Site;
use crate::base::{Handle, Mutex, Ref, task};
use crate::exec::{Future, Promise, Subject};

type Task = Pin<Box<dyn std::future::Future<Output = ()> + Send>>;

pub(super) struct Strand {
    own_actor: Ref<Actor>,
    progress: (Promise, Ref<Future>),
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queued: VecDeque<Task>,
    /// A task has begun, and not ended.
    is_busy: bool,
    /// What that task has just stopped to wait for.
    awaited: Option<Ref<Future>>,
}

impl Strand {
    pub fn new(own_actor: &Actor) -> Arc<Self> {
        let progress = Promise::private();
        progress.1.set_subject(Subject::Restart);
        progress.1.set_owner(Some(own_actor.header().downgrade()));
        Arc::new(Self { own_actor: own_actor.to_ref(), progress, state: Mutex::default() })
    }

    /// A future that is never ready, and needs whatever the strand waits for. A wait that depends
    /// on the strand needs this in turn, which is how the deadlock check sees through a supervisor.
    pub fn progress(&self) -> &Future {
        &self.progress.1
    }

    /// Drops `task` if the supervisor's actor exits first.
    pub fn push(self: &Arc<Self>, task: impl std::future::Future<Output = ()> + Send + 'static) {
        let (strand, task): (_, Task) = (self.clone(), Box::pin(task));
        self.post(move || {
            let mut state = strand.state.lock();
            if mem::replace(&mut state.is_busy, true) {
                return state.queued.push_back(task);
            }
            drop(state);
            strand.run(task);
        });
    }

    fn post(&self, action: impl FnOnce() + Send + 'static) {
        Site::suggest(|| "a decision".into());
        self.own_actor.send_quietly(task::Task::from_fn(action), Delivery::Reply);
    }

    fn run(self: Arc<Self>, mut task: Task) {
        if task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            return self.suspend(task);
        }
        let mut state = self.state.lock();
        let next = state.queued.pop_front();
        state.is_busy = next.is_some();
        drop(state);
        if let Some(next) = next {
            let strand = self.clone();
            self.post(move || strand.run(next));
        }
    }

    fn suspend(self: Arc<Self>, task: Task) {
        let awaited = self.state.lock().awaited.take().expect("a task waits only through `wait`");
        let mut rest = Some((self.clone(), task, awaited.clone()));
        // Only its actor's end resumes it early or refuses it, and that ends the children too.
        let resume = Box::new(move |_: &_| {
            if let Some((strand, task, _)) = rest.take().filter(|(.., awaited)| awaited.is_ready())
            {
                strand.run(task);
            }
        });
        _ = actor::then(&awaited, None, resume);
        call::depend_on(&self.progress.0, &awaited);
    }

    /// Suspends the running task, which is one of this strand's, until `future` is ready.
    pub async fn wait(&self, future: &Future) {
        let poll = |_: &mut Context<'_>| {
            if future.is_ready() {
                return Poll::Ready(());
            }
            self.state.lock().awaited = Some(future.to_ref());
            Poll::Pending
        };
        std::future::poll_fn(poll).await;
    }

    /// Like `wait`, but it fails `future` after `timeout`. False if that has failed.
    pub async fn wait_within(&self, future: Ref<Future>, timeout: Duration) -> bool {
        if !future.is_ready() && actor::expire(&future, timeout).is_err() {
            return false;
        }
        self.wait(&future).await;
        future.read().is_some_and(|outcome| outcome.is_ok())
    }

    /// Drops the tasks that have not begun. Call when the supervisor's actor has exited.
    pub fn clear(&self) {
        let queued = mem::take(&mut self.state.lock().queued);
        drop(queued);
    }
}
