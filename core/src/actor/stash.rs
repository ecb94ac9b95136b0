//! The messages that an actor sets aside while it is muted or in an exclusive section, and the urgent
//! ones, which are to run first.
//!
//! Each of those *diverts* the actor: its turns then show each task to [`Turn::screen`] instead of
//! running it at once. So the mailbox keeps moving, and what has to get through does.
//!
//! | Task | Muted | In a section |
//! |---|---|---|
//! | A message, a timer, an event, a stop's next step | Stashed | Stashed |
//! | A reply | Runs, if it overtakes nothing | Stashed |
//! | An urgent message | Runs | Stays in the stash |
//! | A call that resumes | Runs | Stashed, unless it is the section's |
//!
//! A stashed message keeps its permit of a bounded mailbox, and later ones are stashed behind it.
//! Whoever ends either state posts an *unstash* task. A turn that reaches it runs the oldest stashed
//! task in its stead, and puts another at the front of the mailbox if there is more.
//!
//! The sender of an urgent message stashes it, and posts such a task. Whichever task the turn takes
//! next goes back to the front of the mailbox, and the urgent one runs in its stead.
//!
//! All of it is under the cold state's lock, and only a turn takes anything out of the stash.

use std::collections::VecDeque;

use super::Actor;
use super::cold::{ColdState, Postponed};
use super::send::Counted;
use super::turn::Turn;
use crate::base::task::Chain;
use crate::base::{Flag, Task};

#[derive(Default)]
pub struct Stash {
    urgent: VecDeque<Task>,
    messages: VecDeque<Task>,
    /// Apart, since these go on when a section ends, even if the actor is muted.
    resumptions: VecDeque<Task>,
    /// They are no longer in the count that keeps the actor alive.
    hold: Option<Postponed>,
}

impl Stash {
    pub fn len(&self) -> usize {
        self.urgent.len() + self.messages.len() + self.resumptions.len()
    }

    pub fn urgent_len(&self) -> usize {
        self.urgent.len()
    }
}

impl ColdState {
    pub(super) fn is_muted(&self) -> bool {
        self.debts.peek().is_some_and(|debts| debts.is_muting())
    }

    /// Whether the task at `address` is the newest of the stashed messages.
    pub(super) fn stash_ends_with(&self, address: usize) -> bool {
        self.stash
            .peek()
            .and_then(|it| it.messages.back())
            .is_some_and(|it| it.address() == address)
    }

    /// The queue whose first task may run now.
    fn runnable(&mut self) -> Option<&mut VecDeque<Task>> {
        let (is_muted, is_exclusive) = (self.is_muted(), self.is_exclusive());
        let Stash { urgent, messages, resumptions, .. } =
            self.stash.peek_mut().filter(|_| !is_exclusive)?;
        [Some(urgent), Some(resumptions), (!is_muted).then_some(messages)]
            .into_iter()
            .flatten()
            .find(|queue| !queue.is_empty())
    }

    fn take_urgent(&mut self) -> Option<Task> {
        let is_exclusive = self.is_exclusive();
        self.stash.peek_mut().filter(|_| !is_exclusive)?.urgent.pop_front()
    }

    fn holds_back(&self, task: &Task) -> bool {
        if task.has(Flag::Resumes) {
            // Only the continuation itself knows whether it is the section's.
            false
        } else if task.has(Flag::TakesTurn) {
            self.is_exclusive()
        } else {
            let is_admitted = |debts: &super::backpressure::Debts| {
                !debts.is_muting() || task.has(Flag::Reply) && debts.admits_reply()
            };
            self.is_exclusive()
                || self.stash.peek().is_some_and(|stash| !stash.messages.is_empty())
                || !self.debts.peek().is_none_or(is_admitted)
        }
    }
}

fn unstash() -> Task {
    let run = || Turn::with_current(Turn::review_section);
    Task::from_fn(run).with(Flag::Bookkeeping).with(Flag::Unstashes)
}

impl Actor {
    /// Has a turn look at the stash, and at the exclusive section.
    pub(super) fn post_unstash(&self, cold: &mut ColdState) {
        self.post_bookkeeping(cold, unstash());
    }

    fn stash_in<'a>(&self, cold: &'a mut ColdState) -> &'a mut Stash {
        let stash = cold.stash.get();
        stash.hold.get_or_insert_with(|| Postponed::new(self));
        stash
    }
}

impl Counted {
    /// Delivers a task that has the turn run `urgent` next. The two cancel out in the event count.
    #[cold]
    pub(super) fn deliver_urgently(self, urgent: Task) {
        let actor = self.actor();
        let mut cold = actor.cold();
        actor.stash_in(&mut cold).urgent.push_back(urgent);
        actor.divert(&mut cold);
        actor.note_depth(&cold);
        drop(cold);
        self.deliver(unstash());
    }
}

impl Turn {
    /// Gives what the turn is to run for `task`, which it has just taken from the mailbox. `None`
    /// if that has been stashed, and counted as finished.
    pub(super) fn screen(&self, task: Task) -> Option<Task> {
        let mut cold = self.cold();
        let task = if task.has(Flag::Unstashes) {
            // The two tasks' corrections of the event count cancel out.
            let stashed = cold.runnable().and_then(VecDeque::pop_front);
            self.unstash_next(&mut cold);
            stashed.unwrap_or(task)
        } else if let Some(urgent) = cold.take_urgent() {
            cold.correction -= 1;
            self.bring_forward(Chain::from_iter([task]));
            urgent
        } else if cold.holds_back(&task) {
            self.stash(&mut cold, task);
            return None;
        } else {
            task
        };
        cold.debts.peek_mut().into_iter().for_each(|debts| debts.begin_run());
        if cold.stash.peek().is_some_and(|stash| stash.len() == 0) {
            // The running task keeps the actor alive, so this destroys nothing.
            cold.stash.take();
        }
        let has_debts = cold.debts.peek().is_some_and(|debts| !debts.is_empty());
        if !has_debts && cold.stash.peek().is_none() && cold.section.peek().is_none() {
            self.end_diversion(&mut cold);
        }
        Some(task)
    }

    /// Sets the running task aside.
    pub(super) fn stash(&self, cold: &mut ColdState, task: Task) {
        let Stash { messages, resumptions, .. } = self.stash_in(cold);
        if task.has(Flag::MarksLine) && messages.back().is_some_and(|it| it.has(Flag::MarksLine)) {
            // It stands for the earlier one too, so a muted actor collects no markers.
            messages.pop_back();
        }
        match task.has(Flag::Resumes) || task.has(Flag::TakesTurn) {
            true => resumptions.push_back(task),
            false => messages.push_back(task),
        }
        cold.correction += 1;
        self.finish_task();
        self.note_depth(cold);
    }

    /// Has `tasks` run next. The caller sees to the count of events.
    pub(super) fn put_in_front(&self, cold: &mut ColdState, tasks: Chain) {
        let (messages, count) = (&mut self.stash_in(cold).messages, tasks.len());
        messages.extend(tasks);
        messages.rotate_right(count);
        self.divert(cold);
        self.unstash_next(cold);
    }

    pub(super) fn unstash_next(&self, cold: &mut ColdState) {
        if cold.runnable().is_some() && !self.front_has(Flag::Unstashes) {
            cold.correction -= 1;
            // This is no message, so it has no place in the order.
            self.bring_forward(Chain::from_iter([unstash()]));
        }
    }
}
