//! A turn: one thread runs a batch of an actor's messages.

use std::mem;
use std::ops::Deref;
use std::ptr::NonNull;
use std::time::Duration;

use super::running::ActorCall;
use super::state::{AfterTurn, MAX_BATCH};
use super::{Actor, ActorBody, shared_scheduler};
use crate::base::{Error, Flag, Handle, Header, Task, handle, sync};
use crate::exec::executor::{JobEntry, JobId, JobStatus, Slice};
use crate::exec::{Executor, Job};
use crate::scheduler;

/// A turn that has caught up with a busy sender lingers, to let it get ahead again. Running right
/// behind it would bounce the mailbox's cache line between two cores on every message. The pause
/// is in proportion to the batch, so it grows only behind a sender that is faster than this.
const LINGER_PER_MESSAGE: Duration = Duration::from_nanos(100);
const MAX_LINGER: Duration = Duration::from_micros(25);
/// A batch this long shows that the senders are well ahead.
const LONG_BATCH: u32 = 4096;

const JOB_OFFSET: usize = size_of::<Header>() + mem::offset_of!(ActorBody, job);

/// The right to run an actor: to take from its mailbox, and to count its messages as finished. An
/// actor has at most one, and lives while it does. A [`Job`] carries it from thread to thread.
#[must_use]
#[repr(transparent)]
pub(super) struct Turn(NonNull<Actor>);

impl Deref for Turn {
    type Target = Actor;

    #[inline]
    fn deref(&self) -> &Actor {
        // SAFETY: the count of messages keeps it alive until the turn ends.
        unsafe { self.0.as_ref() }
    }
}

impl Turn {
    /// # Safety
    /// The caller has raised the actor's count of messages from zero, or stands for whoever has, and
    /// no other `Turn` of the actor is used until this one has ended.
    #[inline]
    pub unsafe fn claim(actor: NonNull<Actor>) -> Self {
        Self(actor)
    }

    /// See [`ActorCall::with_turn`].
    pub fn with_current(action: impl FnOnce(&Self)) {
        ActorCall::with_turn(|turn, _| action(turn));
    }

    #[inline]
    pub fn into_job(self) -> Job {
        // SAFETY: the entry is `run_job`, which needs exactly the turn.
        unsafe { Job::from_raw(self.0.byte_add(JOB_OFFSET).cast()) }
    }

    /// Passes it to the actor's executor. The actor may be gone by the time this returns.
    #[inline(never)]
    pub fn schedule(self) {
        #[inline(never)]
        fn on_private(turn: Turn) {
            // The actor may take its executor with it. Workers do without a hold, since they would
            // all contend on that count.
            let executor = turn.private_executor().filter(|it| !it.has_caller_as_worker());
            match executor.map(Handle::to_ref) {
                Some(executor) => executor.schedule(turn.into_job()),
                None => scheduler::schedule_here(turn.into_job()),
            }
        }

        match self.private_executor() {
            None => shared_scheduler().schedule(self.into_job()),
            Some(_) => on_private(self),
        }
    }

    /// Takes the finished messages off the count. It goes on if any are left.
    #[inline]
    pub fn end(self) -> Option<Self> {
        match self.progress.end_turn(self.word()) {
            AfterTurn::RunAgain => return Some(self),
            AfterTurn::Idle => {}
            // SAFETY: the count was the last hold.
            AfterTurn::Destroy => unsafe { handle::destroy(self.0) },
        }
        None
    }

    /// Has `task` run before whatever is queued. Nothing else may be [in front](Self::is_front_free).
    #[inline]
    pub fn put_first(&self, task: Task) {
        // SAFETY: this is the turn.
        unsafe { self.mailbox.put_first(task) }
    }

    pub fn is_front_free(&self) -> bool {
        // SAFETY: this is the turn.
        unsafe { self.mailbox.is_front_free() }
    }

    #[inline]
    fn pop(&self) -> Option<Task> {
        // SAFETY: this is the turn.
        unsafe { self.mailbox.pop() }
    }

    /// Counts the running task as finished. This module and its siblings must call it at most once for
    /// each task, since the count is what keeps the actor alive and a second turn out.
    #[inline]
    pub fn finish_task(&self) {
        self.progress.advance();
    }

    /// What follows every call.
    #[inline]
    pub fn finish_event(&self) {
        self.after_event.call(&self.context);
        self.finish_task();
    }
}

/// # Safety
/// `entry` comes from [`Turn::into_job`].
pub(super) unsafe fn run_job(entry: NonNull<JobEntry>, slice: &Slice<'_>) -> JobStatus {
    // SAFETY: the job has carried the turn.
    let turn = unsafe { Turn::claim(entry.byte_sub(JOB_OFFSET).cast()) };
    let end = ActorCall::enter(slice.context, &turn, |cx| run_batch(&turn, cx, slice));
    if let BatchEnd::HandOver(wake_taker) = end {
        wake_taker.run_once();
        return JobStatus::Done;
    }
    let job = turn.end().map(Turn::into_job);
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
#[inline]
fn run_batch(turn: &Turn, cx: ActorCall<'_>, slice: &Slice<'_>) -> BatchEnd {
    let (actor, cache) = (cx.actor, &slice.context.cache);
    actor.progress.begin_turn();
    let batch = actor.word().state().messages().min(MAX_BATCH.into()) as u32;
    let mut sender_is_elsewhere = false;
    // Not a count of our own: a call that waits may come back in a later turn.
    while actor.progress.finished() < batch {
        let Some(task) = turn.pop() else {
            if actor.progress.finished() == 0 {
                return BatchEnd::Stalled;
            }
            break;
        };
        sender_is_elsewhere = task.is_foreign(cache);
        if task.is_plain() && actor.is_running_freely() {
            task.run(actor.context.pointer());
            cx.dispose(task, |task| task.drop_into(cache));
            turn.finish_event();
        } else if let Some(end) = turn.run_special(cx, task) {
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
    pub(crate) fn job_id(&self) -> JobId {
        JobId::of(NonNull::from(&self.job))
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
            Turn::with_current(Turn::finish_task);
        }
    }
}

impl Turn {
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
            self.finish_task();
        } else {
            cx.run(task);
            self.finish_event();
        }
        None
    }
}
