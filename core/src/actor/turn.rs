//! A turn: one thread runs a batch of an actor's messages.

use std::mem;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::time::Duration;

use super::running::ActorCall;
use super::state::{AfterTurn, MAX_BATCH};
use super::{Actor, ActorBody, counted};
use crate::base::context::{Context, context};
use crate::base::task::Chain;
use crate::base::{Error, Flag, Handle, Header, Task, handle, runtime, sync, tsan};
use crate::exec::Job;
use crate::exec::executor::{JobEntry, JobId, JobStatus, Slice};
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
    #[inline]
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
            None => scheduler::schedule_shared(self.into_job()),
            Some(_) => on_private(self),
        }
    }

    /// Takes the finished messages off the count. It goes on if any are left.
    #[inline]
    pub fn end(self) -> Option<Self> {
        let after = self.progress.end_turn(self.word());
        self.after(after)
    }

    #[inline]
    fn after(self, after: AfterTurn) -> Option<Self> {
        match after {
            AfterTurn::RunAgain => return Some(self),
            AfterTurn::Idle => {}
            // SAFETY: the count was the last hold.
            AfterTurn::Destroy => unsafe { handle::destroy(self.0) },
        }
        None
    }

    /// For the message that has woken the actor.
    #[inline]
    pub fn put_first(&self, task: Task) {
        // SAFETY: this is the turn.
        unsafe { self.mailbox.put_first(task) }
    }

    /// Counts `tasks`, and has this turn run them before whatever is queued.
    pub fn bring_forward(&self, tasks: Chain) {
        self.word().add_messages(tasks.len());
        context().brought_forward.update(|count| count.saturating_add(tasks.len() as u32));
        // SAFETY: this is the turn.
        unsafe { self.mailbox.push_front(tasks) }
    }

    /// Whether a task was [brought forward](Self::bring_forward), is next, and has `flag`.
    pub fn front_has(&self, flag: Flag) -> bool {
        // SAFETY: this is the turn.
        unsafe { self.mailbox.front_has(flag) }
    }

    #[inline]
    fn pop_front(&self) -> Option<Task> {
        // SAFETY: this is the turn.
        unsafe { self.mailbox.pop_front() }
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
    let (actor, status) = (turn.0, run_turn(turn, slice));
    if slice.context.kept_by_turn.borrow().is_none() {
        return status;
    }
    // SAFETY: that was its turn.
    unsafe { counted::after_turn(actor, status) }
}

#[inline(always)]
fn run_turn(turn: Turn, slice: &Slice<'_>) -> JobStatus {
    if let Some(end) = ActorCall::enter(slice.context, &turn, |cx| run_batch(&turn, cx, slice)) {
        return end_specially(turn, end);
    }
    match turn.progress.end_turn(turn.word()) {
        AfterTurn::Idle => JobStatus::Done,
        after => go_on(turn, after),
    }
}

#[inline(never)]
fn go_on(turn: Turn, after: AfterTurn) -> JobStatus {
    turn.after(after).map_or(JobStatus::Done, |turn| JobStatus::More(turn.into_job()))
}

#[inline(never)]
fn end_specially(turn: Turn, end: BatchEnd) -> JobStatus {
    let next = |turn: Turn| turn.end().map(Turn::into_job);
    match end {
        BatchEnd::Backlogged => next(turn).map_or(JobStatus::Done, JobStatus::Backlogged),
        BatchEnd::Stalled => next(turn).map_or(JobStatus::Done, JobStatus::Stalled),
        BatchEnd::Epilogue(task) => {
            let job = next(turn);
            task.run_once();
            job.map_or(JobStatus::Done, JobStatus::More)
        }
        BatchEnd::HandOver(wake_taker) => {
            wake_taker.run_once();
            JobStatus::Done
        }
    }
}

/// How a batch ends, if not by simply running out.
enum BatchEnd {
    /// It began with very many messages, or with senders that waited for room.
    Backlogged,
    /// A sender has counted a message but not yet linked it.
    Stalled,
    /// This task is to run once the turn is over.
    Epilogue(Task),
    /// This task passes the turn, as it is, to a call that was suspended on another thread.
    HandOver(Task),
}

/// Runs the messages that were there when the turn began, so that no sender can prolong it.
#[inline(always)]
fn run_batch(turn: &Turn, cx: ActorCall<'_>, slice: &Slice<'_>) -> Option<BatchEnd> {
    let actor = cx.actor;
    actor.progress.begin_turn_unwatched();
    let messages = actor.word().state().messages();
    // Most turns have only the message that woke their actor.
    if messages == 1
        && let Some(task) = turn.pop_front()
    {
        if turn.is_plain(&task) {
            turn.run_plain(cx, task, slice.context, || actor.release_permit());
            return None;
        } else if task.has(Flag::Resumes) && turn.is_running_freely() {
            runtime::confining_children(|| task.run_unwatched(ptr::null_mut()));
            task.drop_unwatched(&slice.context.cache);
        } else if let Some(end) = turn.run_special(cx, task) {
            return Some(end);
        }
        if slice.context.brought_forward.get() == 0 || slice.is_over() {
            return None;
        }
    }
    run_many(turn, cx, slice, messages)
}

#[inline(never)]
fn run_many(turn: &Turn, cx: ActorCall<'_>, slice: &Slice<'_>, messages: u64) -> Option<BatchEnd> {
    let (actor, thread) = (cx.actor, slice.context);
    actor.counters().note_depth(messages);
    let batch = messages.min(MAX_BATCH.into()) as u32;
    // Those stand for messages that were there, or came before them.
    let extended = |batch: u32| batch.saturating_add(thread.brought_forward.take()).min(MAX_BATCH);
    let (counted, mut batch) = (batch, extended(batch));
    // Found once, since the way to it leads through the senders' cache line.
    let semaphore = actor.semaphore().map(|it| &**it);
    let mut sender_is_elsewhere = false;
    // Not a count of our own: a call that waits may come back in a later turn.
    while actor.progress.finished() < batch {
        let Some(task) = turn.pop() else {
            if actor.progress.finished() == 0 {
                return Some(BatchEnd::Stalled);
            }
            break;
        };
        sender_is_elsewhere = task.is_foreign(&thread.cache);
        if turn.is_plain(&task) {
            turn.run_plain(cx, task, thread, || _ = semaphore.inspect(|it| it.release_and_wake()));
        } else if let Some(end) = turn.run_special(cx, task) {
            return Some(end);
        } else {
            batch = extended(batch);
        }
        if slice.is_over() {
            break;
        }
    }
    if batch >= LONG_BATCH {
        return Some(BatchEnd::Backlogged);
    }
    if semaphore.is_some() {
        // If it has let waiting senders go on, and stood back for them now, they would find it still
        // full, and each would have to wait again after one message. Nor does it linger: its senders
        // cannot get far ahead.
        return (batch > counted && !slice.is_over()).then_some(BatchEnd::Backlogged);
    }
    if batch > 1 && sender_is_elsewhere && !slice.is_over() && (slice.is_alone)() {
        sync::pause(MAX_LINGER.min(LINGER_PER_MESSAGE * batch));
    }
    None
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
    #[inline(always)]
    fn is_plain(&self, task: &Task) -> bool {
        !task.has(Flag::Bookkeeping) && self.is_running_freely()
    }

    /// What [`Turn::run_special`] would do with a [plain](Turn::is_plain) task.
    #[inline(always)]
    fn run_plain(
        &self,
        cx: ActorCall<'_>,
        task: Task,
        thread: &Context,
        release_permit: impl FnOnce(),
    ) {
        let (actor, generation) = (cx.actor, runtime::generation());
        if task.has(Flag::HoldsPermit) {
            release_permit();
        }
        actor.tally.count_message();
        task.run_unwatched(actor.context.pointer());
        runtime::end_if_child_of(generation);
        cx.dispose(task, |task| task.drop_unwatched(&thread.cache));
        actor.after_event.call_unwatched(&actor.context);
        runtime::end_if_child_of(generation);
        actor.progress.advance_unwatched();
    }

    /// Returns how the batch ends, if this task ends it.
    #[inline(never)]
    fn run_special(&self, cx: ActorCall<'_>, task: Task) -> Option<BatchEnd> {
        tsan::acquire(&self.progress);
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
            self.note_dead_letters(&mut self.cold(), usize::from(!task.has(Flag::Answered)));
            drop(task);
            self.finish_task();
        } else {
            self.tally.count_message();
            cx.run(task);
            self.finish_event();
        }
        None
    }
}
