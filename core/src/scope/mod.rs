//! Draining and closing a [`Scope`].
//!
//! A close takes these steps:
//!
//! 1. The *inputs* end: listeners, timers and subscriptions. The actors *wind down*: they take no more
//!    timers or stream input, and flush their batchers. They still take every message.
//! 2. The [drain] waits until all the actors and pools are idle at once. Then the calls that have
//!    outlasted their stop timeouts are cut off, and the waits for input that others are [stuck] behind end.
//! 3. The actors are stopped one at a time, newest first. After each, those that the scope's members
//!    have sent to meanwhile are drained. An actor that is made on the way is the newest.
//! 4. The pools are stopped, and the scope is sealed.
//!
//! If the timeout passes, whatever is left is killed. Unlike a shutdown, none of this concerns the
//! rest of the process, so any number of scopes may close at once, and from inside an actor.
//!
//! The steps are an `async` function. It begins on the caller's thread, goes on as a continuation
//! outside the actors, and holds no thread while it waits.

mod closing;
mod drain;
mod needs;
mod release;
mod stuck;
mod waiter;

use std::time::Duration;

use crate::actor;
use crate::base::{Ref, Result, Status};
pub use crate::exec::scope::{Scope, current, enter, leave};
use crate::exec::{Future, Outcome, Subject, current, wait};
use crate::io;
use waiter::Waiter;

impl Scope {
    /// Drains and stops its members. The future fails with the first failure that nobody has heard of,
    /// or with `Timeout` if what was left had to be killed. A later call only waits for the first.
    pub fn close(&self, timeout: Duration) -> Ref<Future> {
        match self.begin_close() {
            Ok(ended) => Waiter::run(self, timeout, |waiter| closing::close(waiter, ended)),
            Err(ended) => follow(&ended),
        }
    }

    /// Waits until its members are idle, and stops nothing. The future fails with the first failure
    /// that nobody has heard of, which the scope then forgets, or with `Timeout`. Once a close has
    /// begun, it only waits for that.
    pub fn drain(&self, timeout: Duration) -> Ref<Future> {
        match self.closed() {
            Some(ended) => follow(&ended),
            None => Waiter::run(self, timeout, drain::drain_open_scope),
        }
    }
}

fn follow(ended: &Future) -> Ref<Future> {
    let later = ended.follower(Outcome::clone);
    later.set_subject(Subject::Scope);
    later.set_needs(&[ended]);
    later
}

/// Blocks until the future of a close or a drain is ready, and runs the actors of this thread's event
/// loop meanwhile. It leaves the future unread.
pub fn wait(done: &Future) -> Result {
    const PAUSE: Duration = Duration::from_millis(1);

    // A call of one of those actors cannot run the others.
    if !io::has_own_actors()
        || current::is_deterministic()
        || actor::with_current(|it| it.is_some())
    {
        return actor::wait(done, Duration::MAX);
    }
    while !done.is_ready() {
        if !io::run_own_actors() {
            // Not a wait for `done`, which the deadlock check would refuse.
            match actor::wait(&*actor::delay(PAUSE)?, Duration::MAX) {
                Err(error) if error.status() != Status::Closed => return Err(error),
                _ => wait::check_interrupt()?,
            }
        }
    }
    Ok(())
}
