//! A turn: one thread runs a batch of an actor's messages.

use std::mem;
use std::ptr::NonNull;
use std::time::Duration;

use super::running::ActorCall;
use super::state::{AfterTurn, MAX_BATCH};
use super::{Actor, ActorBody};
use crate::base::context::context;
use crate::base::error::Error;
use crate::base::handle::{self, Header};
use crate::base::sync;
use crate::base::task::{Flag, Task};
use crate::exec::executor::{Job, JobEntry, JobId, JobStatus, Slice};

/// A turn that has caught up with a busy sender lingers, to let it get ahead again. Running right
/// behind it would bounce the mailbox's cache line between two cores on every message. The pause
/// is in proportion to the batch, so it grows only behind a sender that is faster than this.
const LINGER_PER_MESSAGE: Duration = Duration::from_nanos(100);
const MAX_LINGER: Duration = Duration::from_micros(25);
/// A batch this long shows that the senders are well ahead.
const LONG_BATCH: u32 = 4096;

const JOB_OFFSET: usize = size_of::<Header>() + mem::offset_of!(ActorBody, job);

/// # Safety
/// The caller has the actor's turn, and gives it up.
#[inline]
pub(super) unsafe fn into_job(actor: &Actor) -> Job {
    // SAFETY: the entry is `run_job`, which needs exactly the turn.
    unsafe { Job::from_raw(NonNull::from(actor).byte_add(JOB_OFFSET).cast()) }
}

pub(super) fn job_id(actor: &Actor) -> JobId {
    JobId::of(NonNull::from(&actor.job))
}

/// # Safety
/// `entry` comes from `into_job`.
pub(super) unsafe fn run_job(entry: NonNull<JobEntry>, slice: &Slice<'_>) -> JobStatus {
    // SAFETY: the job carries the turn, and the count of messages keeps the actor alive.
    let actor = unsafe { entry.byte_sub(JOB_OFFSET).cast::<Actor>() };
    // SAFETY: as above.
    let end = unsafe { ActorCall::enter(actor.as_ref(), |cx| run_batch(cx, slice)) };
    if let BatchEnd::HandOver(wake_taker) = end {
        wake_taker.run_once();
        return JobStatus::Done;
    }
    // SAFETY: as above. This is the last use of the borrow.
    let after = unsafe { actor.as_ref().progress.end_turn(actor.as_ref().word()) };
    // SAFETY: `end_turn` says what is ours: the turn again, or the last hold.
    let job = unsafe {
        if after == AfterTurn::Destroy {
            handle::destroy(actor);
        }
        (after == AfterTurn::RunAgain).then(|| into_job(actor.as_ref()))
    };
    match end {
        BatchEnd::Normal => job.map_or(JobStatus::Done, JobStatus::More),
        BatchEnd::Backlogged => job.map_or(JobStatus::Done, JobStatus::Backlogged),
        BatchEnd::Stalled => job.map_or(JobStatus::Done, JobStatus::Stalled),
        BatchEnd::Epilogue(task) | BatchEnd::HandOver(task) => {
            task.run_once();
            job.map_or(JobStatus::Done, JobStatus::More)
        }
    }
}

enum BatchEnd {
    Normal,
    /// It began with very many messages.
    Backlogged,
    /// A sender has counted a message but not yet linked it.
    Stalled,
    /// This task is to run once the turn is over.
    Epilogue(Task),
    /// This task passes the turn, as it is, to a call that was suspended on another thread.
    HandOver(Task),
}

/// Runs the messages that were there when the turn began, so that no sender can prolong it.
///
/// # Safety
/// The caller has the turn.
#[inline]
unsafe fn run_batch(cx: ActorCall<'_>, slice: &Slice<'_>) -> BatchEnd {
    let (actor, cache) = (cx.actor, &context().cache);
    actor.progress.begin_turn();
    let batch = actor.word().state().messages().min(MAX_BATCH.into()) as u32;
    let mut sender_is_elsewhere = false;
    // Not a count of our own: a call that waits may come back in a later turn.
    while actor.progress.finished() < batch {
        // SAFETY: promised by the caller.
        let Some(task) = (unsafe { actor.mailbox.pop() }) else {
            if actor.progress.finished() == 0 {
                return BatchEnd::Stalled;
            }
            break;
        };
        sender_is_elsewhere = task.is_foreign(cache);
        if task.is_plain() && actor.is_running_freely() {
            task.run(actor.context.pointer());
            cx.dispose(task, |task| task.drop_into(cache));
            actor.finish_event();
        } else if let Some(end) = actor.run_special(cx, task) {
            return end;
        }
        if slice.is_over() {
            break;
        }
    }
    if batch >= LONG_BATCH {
        return BatchEnd::Backlogged;
    }
    if batch > 1 && sender_is_elsewhere && !slice.is_over() && (slice.is_alone)() {
        sync::pause(MAX_LINGER.min(LINGER_PER_MESSAGE * batch));
    }
    BatchEnd::Normal
}

impl Actor {
    /// What follows every call.
    #[inline]
    pub(super) fn finish_event(&self) {
        self.after_event.call(&self.context);
        self.progress.advance();
    }

    /// The running task has panicked. If it `is_bookkeeping`, it was to count itself as finished, as
    /// its last step.
    pub(crate) fn recover(&self, error: Error, is_bookkeeping: bool) {
        self.crash(error.clone());
        ActorCall::with_running(|cx| _ = cx.reply.take().map(|reply| reply.settle(Err(error))));
        if self.word().state().is_closed() {
            // Its stop may have been at the last step.
            self.announce_exit();
        }
        if is_bookkeeping {
            self.progress.advance();
        }
    }

    /// Returns how the batch ends, if this task ends it.
    #[inline(never)]
    fn run_special(&self, cx: ActorCall<'_>, task: Task) -> Option<BatchEnd> {
        let task = if self.is_diverted() { self.screen(task)? } else { task };
        if task.has(Flag::HoldsPermit) {
            self.release_permit();
        }
        if task.has(Flag::TakesTurn) {
            return Some(BatchEnd::HandOver(task));
        } else if task.has(Flag::AfterTurn) {
            self.skip_bookkeeping(&mut self.cold());
            return Some(BatchEnd::Epilogue(task));
        } else if task.has(Flag::Bookkeeping) {
            task.run_once();
        } else if self.is_discarding() {
            self.cold().ending.get().dead_letters += usize::from(!task.has(Flag::Answered));
            drop(task);
            self.progress.advance();
        } else {
            cx.run(task);
            self.finish_event();
        }
        None
    }
}
