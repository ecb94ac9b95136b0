//! Exclusive sections: while one is open, only the call that opened it runs.
//!
//! If that call blocks, it keeps the turn. If it suspends, the actor [stashes](super::stash)
//! everything but the continuations that were made inside the section. A host's
//! [coroutine](super::coroutine) needs no turn to go on, so its section pauses the mailbox instead.

use std::collections::BTreeSet;

use super::Actor;
use super::call::in_call;
use super::cold::ColdState;
use super::deadlock;
use super::running::ActorCall;
use super::suspension::ContinuationId;
use super::turn::Turn;
use crate::base::{Ref, Result, Weak, error, warning};
use crate::exec::{Future, Promise};

#[derive(Default)]
pub struct Section {
    /// How many are open, one inside another.
    depth: u32,
    members: BTreeSet<ContinuationId>,
    /// Set from the start of a run of its call until the review that follows.
    is_running: bool,
    /// The addresses of the futures that those are to answer.
    results: BTreeSet<usize>,
    /// The future of a coroutine that is suspended in its section.
    paused_for: Option<Weak<Future>>,
}

impl ColdState {
    #[inline]
    pub(super) fn is_exclusive(&self) -> bool {
        self.section.peek().is_some_and(|section| section.depth > 0)
    }

    /// Whether a coroutine is suspended in its section, in which the actor gets no turn at all.
    pub(super) fn is_paused(&self) -> bool {
        self.section.peek().is_some_and(|section| section.paused_for.is_some())
    }

    /// Call for each continuation that the running call makes.
    pub(super) fn join_section(&mut self, id: ContinuationId, result: Option<usize>) {
        if let Some(section) = self.section.peek_mut().filter(|section| section.depth > 0) {
            section.members.insert(id);
            section.results.extend(result);
        }
    }

    /// Whether an open section keeps the actor from answering `future` or, with none, from taking a
    /// message.
    pub(super) fn section_holds_up(&self, future: Option<&Future>) -> bool {
        let is_own = |section: &Section, future: &Future| {
            section.results.contains(&future.address())
                || section.paused_for.as_ref().is_some_and(|call| call.is(future))
        };
        self.section.peek().is_some_and(|section| !future.is_some_and(|it| is_own(section, it)))
    }

    /// The futures of which one must be ready for the section to go on.
    pub(super) fn section_awaited(&self) -> impl Iterator<Item = Ref<Future>> {
        let members = self.section.peek().into_iter().flat_map(|section| &section.members);
        let awaited = members.filter_map(|&id| self.suspensions.peek()?.awaited_by(id));
        awaited.chain(self.section.peek().and_then(|it| it.paused_for.as_ref()?.upgrade()))
    }

    /// Whether the section's call is running or about to, so that it may yet close the section.
    pub(super) fn is_section_going_on(&self) -> bool {
        let is_woken = |&id| self.suspensions.peek().is_some_and(|it| it.awaited_by(id).is_none());
        self.section.peek().is_some_and(|it| it.is_running || it.members.iter().any(is_woken))
    }

    fn forget_closed_section(&mut self) {
        if self.section.peek().is_some_and(|it| it.depth == 0 && it.paused_for.is_none()) {
            self.section.take();
        }
    }
}

impl Actor {
    pub(super) fn is_exclusive(&self) -> bool {
        self.is_diverted() && self.cold().is_exclusive()
    }

    pub(super) fn is_paused(&self) -> bool {
        self.cold().is_paused()
    }

    /// For a continuation that is about to run. False if a section keeps it out.
    pub(super) fn enter_section(
        &self,
        cold: &mut ColdState,
        id: ContinuationId,
        result: Option<usize>,
    ) -> bool {
        let Some(section) = cold.section.peek_mut().filter(|it| it.depth > 0) else {
            return true;
        };
        let is_member = section.members.remove(&id);
        if is_member {
            section.is_running = true;
            result.inspect(|result| _ = section.results.remove(result));
            self.post_unstash(cold);
        }
        is_member
    }

    /// For a kill, which a suspended section must not keep waiting.
    pub(super) fn unwind_section(&self) {
        let mut cold = self.cold();
        if cold.is_exclusive() {
            self.post_unstash(&mut cold);
        }
    }

    fn close_section(&self, cold: &mut ColdState, turn: Option<&Turn>) {
        let section = cold.section.get();
        *section = Section { paused_for: section.paused_for.take(), ..Section::default() };
        cold.forget_closed_section();
        if let Some(turn) = turn {
            // Ahead of the mailbox, where later continuations would overtake the stashed ones.
            turn.unstash_next(cold);
        } else if cold.stash.peek().is_some() {
            self.post_unstash(cold);
        }
    }

    /// Tells the deadlock check that the mailbox stays paused until the call that is to answer
    /// `call` goes on or, with none, that it no longer does.
    pub(super) fn set_paused_for(&self, call: Option<&Promise>) {
        let mut cold = self.cold();
        cold.section.get().paused_for = call.map(|call| call.weak_future().clone());
        cold.forget_closed_section();
        self.divert(&mut cold);
        drop(cold);
        deadlock::check_section(self);
    }
}

impl Turn {
    /// Runs as bookkeeping, some time after each run of a call that is in a section.
    pub(super) fn review_section(&self) {
        let mut cold = self.cold();
        cold.section.peek_mut().into_iter().for_each(|section| section.is_running = false);
        let open = cold.section.peek().filter(|section| section.depth > 0);
        let is_left_open = open.is_some_and(|section| section.members.is_empty());
        let is_suspended = open.is_some() && !is_left_open;
        if let Some(section) = open.filter(|_| self.is_discarding()) {
            section.members.clone().into_iter().for_each(|id| self.wake(&mut cold, id));
        }
        if is_left_open {
            self.close_section(&mut cold, Some(self));
        }
        drop(cold);
        if is_suspended {
            deadlock::check_section(self);
        } else if is_left_open && !self.is_discarding() {
            warning!("a call of {} ended with its exclusive section open", **self);
        }
        self.skip_bookkeeping(&mut self.cold());
    }
}

/// Until the matching [`end_exclusive`], no wait of the running call lets other messages in.
pub fn begin_exclusive() -> Result {
    in_call(|cx| {
        if let Some(id) = cx.coroutine() {
            return cx.actor.begin_coroutine_section(id);
        }
        let (actor, mut cold) = (cx.actor, cx.actor.cold());
        if !cold.is_exclusive() {
            cold.section.get().is_running = true;
            actor.divert(&mut cold);
            actor.post_unstash(&mut cold);
        }
        cold.section.get().depth += 1;
        drop(cold);
        // A `receive` that was woken is now kept out, and so cannot wake the next one.
        actor.wake_next_receiver();
        Ok(())
    })
}

/// Closes the innermost exclusive section.
pub fn end_exclusive() -> Result {
    in_call(|cx| {
        if cx.coroutine().is_some_and(|id| cx.actor.end_coroutine_section(id)) {
            return Ok(());
        }
        let mut cold = cx.actor.cold();
        match cold.section.peek().map_or(0, |section| section.depth) {
            0 => return Err(error!(InvalidArgument, "no exclusive section is open")),
            1 => cx.actor.close_section(&mut cold, cx.turn()),
            _ => cold.section.get().depth -= 1,
        }
        Ok(())
    })
}

/// Whether the running call is in an exclusive section.
pub fn is_exclusive() -> bool {
    let is_in_section = |cx: ActorCall<'_>| match cx.coroutine() {
        Some(id) => cx.actor.is_in_coroutine_section(id),
        None => cx.actor.is_exclusive(),
    };
    ActorCall::with_current(|cx| cx.is_some_and(is_in_section))
}
