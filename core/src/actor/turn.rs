//! A turn: one thread runs a batch of an actor's messages.

use std::cell::Cell;
use std::mem;
use std::ptr::{self, NonNull};
use std::time::Duration;

use super::state::{AfterTurn, MAX_BATCH};
use super::{Actor, ActorBody};
use crate::cells::ThreadCache;
use crate::executor::{Job, JobEntry, Progress, Slice};
use crate::handle::{self, Header};
use crate::sync;
use crate::task::{Flag, Task};

/// A turn that has caught up with a busy sender lingers, to let it get ahead again. Running right
/// behind it would bounce the mailbox's cache line between two cores on every message. The pause
/// is in proportion to the batch, so it grows only behind a sender that is faster than this.
const LINGER_PER_MESSAGE: Duration = Duration::from_nanos(100);
const MAX_LINGER: Duration = Duration::from_micros(25);
/// A batch this long shows that the senders are well ahead.
const LONG_BATCH: u32 = 4096;

const JOB_OFFSET: usize = size_of::<Header>() + mem::offset_of!(ActorBody, job);

thread_local! {
    static RUNNING: Cell<*const Actor> = const { Cell::new(ptr::null()) };
}

/// Calls `action` with the actor whose turn this thread is running, if any.
pub fn with_current<T>(action: impl FnOnce(Option<&Actor>) -> T) -> T {
    // SAFETY: it is set only during a turn, which keeps the actor alive.
    let running = unsafe { RUNNING.get().as_ref() };
    // After a fork it is still set, but names the parent's actor.
    action(running.and_then(|actor| handle::Handle::header(actor).downcast()))
}

/// For bookkeeping tasks, which only ever run in a turn.
pub(super) fn with_running(action: impl FnOnce(&Actor)) {
    with_current(|actor| action(actor.expect("bookkeeping runs in a turn")));
}

pub(super) fn is_running(actor: &Actor) -> bool {
    ptr::eq(RUNNING.get(), actor)
}

/// # Safety
/// The caller has the actor's turn, and gives it up.
#[inline]
pub(super) unsafe fn into_job(actor: &Actor) -> Job {
    // SAFETY: the entry is `run_job`, which needs exactly the turn.
    unsafe { Job::from_raw(NonNull::from(actor).byte_add(JOB_OFFSET).cast()) }
}

/// # Safety
/// `entry` comes from `into_job`.
pub(super) unsafe fn run_job(entry: NonNull<JobEntry>, slice: &Slice<'_>) -> Progress {
    // SAFETY: the job carries the turn, and the count of messages keeps the actor alive.
    let actor = unsafe { entry.byte_sub(JOB_OFFSET).cast::<Actor>() };
    // SAFETY: as above. `end_turn` is the last use of this borrow.
    let (end, after) = unsafe {
        let actor = actor.as_ref();
        let end = RUNNING.with(|running| {
            let outer = running.replace(actor);
            let end = run_batch(actor, slice);
            running.set(outer);
            end
        });
        (end, actor.progress.end_turn(actor.word()))
    };
    // SAFETY: `end_turn` says what is ours: the turn again, or the last hold.
    let job = unsafe {
        if after == AfterTurn::Destroy {
            handle::destroy(actor);
        }
        (after == AfterTurn::RunAgain).then(|| into_job(actor.as_ref()))
    };
    match end {
        BatchEnd::Normal => job.map_or(Progress::Done, Progress::More),
        BatchEnd::Backlogged => job.map_or(Progress::Done, Progress::Backlogged),
        BatchEnd::Stalled => job.map_or(Progress::Done, Progress::Stalled),
        BatchEnd::Epilogue(task) => {
            task.run_once();
            job.map_or(Progress::Done, Progress::More)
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
}

/// Runs the messages that were there when the turn began, so that no sender can prolong it.
///
/// # Safety
/// The caller has the turn.
#[inline]
unsafe fn run_batch(actor: &Actor, slice: &Slice<'_>) -> BatchEnd {
    let cache = ThreadCache::current();
    actor.progress.begin_turn();
    let batch = actor.word().snapshot().messages().min(MAX_BATCH.into()) as u32;
    let mut sender_is_elsewhere = false;
    for _ in 0..batch {
        // SAFETY: promised by the caller.
        let Some(mut task) = (unsafe { actor.mailbox.pop() }) else {
            if actor.progress.finished() == 0 {
                return BatchEnd::Stalled;
            }
            break;
        };
        sender_is_elsewhere = task.is_foreign(cache);
        if task.is_plain() && !actor.is_discarding() {
            task.run(actor.context.pointer());
            task.drop_into(cache);
            actor.finish_event();
        } else if let Some(epilogue) = actor.run_special(task) {
            return BatchEnd::Epilogue(epilogue);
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

    /// Returns the task if it must wait for the end of the turn.
    #[inline(never)]
    fn run_special(&self, mut task: Task) -> Option<Task> {
        if task.has(Flag::HoldsPlace) {
            self.free_place();
        }
        if task.has(Flag::AfterTurn) {
            self.skip_bookkeeping(&mut self.agenda());
            return Some(task);
        } else if task.has(Flag::Bookkeeping) {
            task.run_once();
        } else if self.is_discarding() {
            drop(task);
            self.agenda().ending().dead_letters += 1;
            self.progress.advance();
        } else {
            task.run(self.context.pointer());
            drop(task);
            self.finish_event();
        }
        None
    }
}
