//! An actor's bookkeeping beyond its mailbox, under one lock.

use super::Actor;
use super::backpressure::Debts;
use super::exclusive::Section;
use super::exit::ExitState;
use super::inbox::Inbox;
use super::line::Line;
use super::links::Links;
use super::methods::Methods;
use super::send::{Bounds, Counted};
use super::stash::Stash;
use super::suspension::Suspensions;
use super::timers::Timers;
use super::turn::Turn;
use crate::base::sync::Locked;
use crate::base::{Flag, Handle, LazyBox, Ref, Task};

/// Each part is made on first use, since most actors need few of them.
#[derive(Default)]
pub struct ColdState {
    /// What to add to the unfinished messages to get the events: plus the delayed, suspended and
    /// stashed calls, minus the bookkeeping messages. It changes together with the count, under the lock.
    pub correction: i64,
    pub timers: LazyBox<Timers>,
    pub coroutines: LazyBox<super::coroutine::Coroutines>,
    pub suspensions: LazyBox<Suspensions>,
    pub stash: LazyBox<Stash>,
    pub debts: LazyBox<Debts>,
    pub section: LazyBox<Section>,
    pub line: LazyBox<Line>,
    pub bounds: LazyBox<Bounds>,
    pub inbox: LazyBox<Inbox>,
    pub methods: LazyBox<Methods>,
    pub links: LazyBox<Links>,
    pub ending: LazyBox<ExitState>,
}

/// What a delayed or suspended call holds: its actor, and the interest of that one's executor.
pub struct Postponed(Ref<Actor>);

impl Postponed {
    #[inline]
    pub fn new(actor: &Actor) -> Self {
        actor.count_postponed(1);
        Self(actor.to_ref())
    }
}

impl Drop for Postponed {
    fn drop(&mut self) {
        self.0.count_postponed(-1);
    }
}

impl Actor {
    #[inline]
    pub(super) fn count_postponed(&self, change: isize) {
        self.private_executor().inspect(|executor| executor.count_postponed(change));
    }

    #[inline(always)]
    pub(super) fn cold(&self) -> Locked<'_, ColdState> {
        self.side().cold.lock()
    }

    /// Queues a task that is not an event. Whatever the actor's state, it runs. It must then
    /// either call `skip_bookkeeping`, or `begin_event` and later `finish_task`.
    ///
    /// Both need the lock, so the actor lives at least as long as the caller holds it.
    #[inline(always)]
    pub(super) fn post_bookkeeping(&self, cold: &mut ColdState, task: Task) {
        cold.correction -= 1;
        Counted::new(self).deliver(task.with(Flag::Bookkeeping));
    }
}

impl Turn {
    /// Finishes the running bookkeeping task, without it ever having counted as an event.
    pub(super) fn skip_bookkeeping(&self, cold: &mut ColdState) {
        cold.correction += 1;
        self.finish_task();
    }

    /// Makes the running bookkeeping task count as the running call.
    pub(super) fn begin_event(&self, cold: &mut ColdState) {
        cold.correction += 1;
    }
}
