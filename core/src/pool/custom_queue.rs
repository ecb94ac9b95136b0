//! A pool whose tasks pass through a queue of the host's.
//!
//! The pool's backlog still counts and times them, by a placeholder for each. A thread that takes
//! one pops whichever task the custom queue chooses. So the threads sleep while there is nothing to
//! do, and no queue can make a task early, or lose one unnoticed.

use std::time::Duration;

use super::blocking_queue::Queue;
use super::shared::PoolShared;
use super::submit::FullPolicy;
use super::task_handle::Disposition::{Dropped, Run};
use super::task_handle::TaskHandle;
use super::task_queue::TaskKey;
use super::work::{self, Discard, Item, Work};
use super::worker::Worker;
use crate::base::{Error, Instant, Ref, Runtime, Status, warning};
use crate::exec::{ActorHooks, wait};

/// Nothing can wake a thread that is inside the host's queue, so it comes out this often.
const POLL: Duration = Duration::from_millis(10);

fn queue_of(pool: &PoolShared) -> &Queue {
    pool.options.queue.as_ref().expect("only a pool with a queue has placeholders")
}

/// Pushes a task that has a placeholder. An error gives it back, unless a stop has dropped it.
///
/// A thread may take the placeholder and run the task meanwhile, and then it was not refused.
pub fn push(
    pool: &PoolShared,
    handle: &TaskHandle,
    policy: FullPolicy,
) -> Result<(), (Error, Option<Work>)> {
    // The task of a sender that must not block bypasses a full queue.
    let deadline = policy.deadline();
    let mut grows_at = pool.lock().scale_out_at(handle.urgency.due.is_some());
    let pushed = loop {
        let slice = deadline.map_or(Duration::ZERO, |it| it.min(grows_at).remaining().min(POLL));
        match queue_of(pool).push(handle, slice) {
            Ok(()) => break Ok(()),
            Err(_) if handle.disposition().is_some() => break Ok(()),
            Err(error) if error.status() != Status::Timeout => {
                if deadline != Some(Instant::NEVER) || error.status() == Status::Closed {
                    break Err(error);
                } else if let Err(refusal) = Runtime::overdraw_after(error) {
                    break Err(refusal);
                }
                bypass(pool, handle);
                return Ok(());
            }
            Err(_) if deadline.is_none() => {
                bypass(pool, handle);
                return Ok(());
            }
            Err(_) if deadline.is_some_and(Instant::has_passed) => break Err(pool.stayed_full()),
            Err(_) => {}
        }
        if let Err(refusal) = wait::check_interrupt().and_then(|()| pool.admit(&pool.lock())) {
            break Err(refusal);
        }
        pool.grow_if_due(&mut grows_at);
    };
    let work = pushed.as_ref().err().and_then(|_| handle.take_work(Dropped));
    match handle.disposition() {
        Some(Dropped) => Err((pushed.err().unwrap_or_else(|| pool.stopped()), work)),
        _ => Ok(()),
    }
}

/// It waits outside the thread's batch, whose lock a submitter may need in order to push.
fn pop(pool: &PoolShared) -> Result<Ref<TaskHandle>, Error> {
    match queue_of(pool).pop(Duration::ZERO) {
        Err(error) if error.status() == Status::Timeout => {}
        popped => return popped,
    }
    pool.options.hooks.call(|it| it.batch_end);
    let popped = queue_of(pool).pop(POLL);
    pool.options.hooks.call(|it| it.batch_begin);
    popped
}

/// The task to run for `placeholder`, which has left the backlog.
pub fn resolve_placeholder(pool: &PoolShared, key: TaskKey, placeholder: Item) -> Option<Work> {
    let Item::Placeholder { handle: own, .. } = &placeholder else { unreachable!() };
    let own = own.upgrade().filter(|own| own.disposition().is_none())?;
    let chosen = match pop(pool) {
        Ok(early) if !early.remaining_delay().is_zero() => {
            move_to_pool(pool, &early);
            None
        }
        Ok(chosen) => chosen.take_work(Run),
        Err(error) if error.status() == Status::Timeout => None,
        Err(error) => {
            warning!("the queue of {pool} failed, so a task runs out of its order: {error}");
            own.take_work(Run)
        }
    };
    let mut state = pool.lock();
    if state.is_discarding {
        drop(state);
        work::discard(own.take_work(Dropped), Discard::Forced, &pool.stopped());
    } else if own.disposition().is_none() {
        // Whoever takes that work looks for the placeholder afterwards, so none is left behind.
        state.backlog.put_back(key, placeholder);
        pool.dispatch(state);
    }
    chosen
}

/// Replaces a placeholder by its task, for which the custom queue has no room.
fn bypass(pool: &PoolShared, handle: &TaskHandle) {
    let &(_, key) = handle.origin.as_ref().expect("the pool made it");
    let mut state = pool.lock();
    // After a forced stop, that drops the task. Otherwise the pool has not ended: if the
    // placeholder is not in the backlog, a thread has it, and will find the handle empty.
    if !state.is_discarding
        && let Some(work) = handle.take_work_in_place(Run)
    {
        let placeholder = state.backlog.replace(key, work.into());
        if !key.is_delayed && !Worker::is_in(pool) {
            let bound = state.backlog.semaphore(false);
            state.bypasses_end = bound.dequeued + bound.used as u64;
            state.note_overdraft();
        }
        pool.dispatch(state);
        drop(placeholder);
    }
}

/// Moves a task that was popped early to the backlog. Only the pool's threads call this, so the
/// pool does not seem idle meanwhile.
fn move_to_pool(pool: &PoolShared, handle: &TaskHandle) {
    let Some(work) = handle.take_work(Run) else { return };
    let mut state = pool.lock();
    if state.is_discarding {
        drop(state);
        return work::discard([work], Discard::Forced, &pool.stopped());
    }
    // By the same key, a cancel still finds it.
    let own = handle.origin.as_ref().filter(|(origin, _)| origin.is(pool));
    let key = own.map_or_else(|| state.backlog.new_key(handle.urgency), |&(_, key)| key);
    state.backlog.put_back(key, work.into());
    pool.dispatch(state);
}
