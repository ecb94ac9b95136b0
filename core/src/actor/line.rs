//! Messages that have their place in the order, and may still be taken out.
//!
//! Nothing can be taken out of a mailbox. So such a message lies in the *line*, in the cold state, and
//! the mailbox has a marker. Messages with no other between them share one, so those that leave one
//! after another leave nothing behind. They are an actor's [offers](super::offer) or, if its mailbox
//! [drops](super::overflow), all that takes room in it.

use super::Actor;
use super::cold::ColdState;
use super::offer::Offer;
use super::overflow::Droppable;
use super::turn::Turn;
use crate::base::task::Chain;
use crate::base::{Flag, Task};
use crate::exec::WaitQueue;
use crate::exec::wait_queue::Key;

#[derive(Default)]
pub struct Line {
    /// Each with the number of its marker.
    entries: WaitQueue<(u64, Entry)>,
    markers: u64,
    /// The address of the newest marker, until a turn reaches it.
    newest: Option<usize>,
}

/// Dropping it may run host code.
pub enum Entry {
    Offer(Offer),
    Droppable(Droppable),
}

impl Entry {
    fn is_certain_to_run(&self) -> bool {
        matches!(self, Self::Offer(offer) if offer.is_answered())
    }

    fn into_task(self) -> Option<Task> {
        match self {
            Self::Offer(offer) => offer.accept(),
            Self::Droppable(message) => Some(message.into_task()),
        }
    }
}

impl Line {
    pub fn len(&self) -> usize {
        self.entries.len()
    }
}

impl ColdState {
    pub(super) fn line_len(&self) -> usize {
        self.line.peek().map_or(0, Line::len)
    }

    /// `None` if it has left already.
    pub(super) fn leave_line(&mut self, key: Key) -> Option<Entry> {
        let (_, entry) = self.line.get().entries.remove(key)?;
        self.correction -= 1;
        Some(entry)
    }

    pub(super) fn take_oldest_in_line(&mut self) -> Option<Entry> {
        let (_, entry) = self.line.get().entries.pop_front()?;
        self.correction -= 1;
        Some(entry)
    }
}

impl Actor {
    /// The caller has found under this lock, which a stop takes before it queues its own marker, that
    /// the actor is open.
    pub(super) fn join_line(&self, cold: &mut ColdState, entry: Entry) -> Key {
        cold.correction += 1;
        let needs_marker = !cold.line.get().newest.is_some_and(|marker| {
            self.mailbox.ends_with(marker)
                || (cold.stash_ends_with(marker) && self.word().state().messages() == 0)
        });
        let line = cold.line.get();
        line.markers += u64::from(needs_marker);
        let key = line.entries.push_back((line.markers, entry));
        if needs_marker {
            let marker = marker(line.markers);
            line.newest = Some(marker.address());
            self.post_bookkeeping(cold, marker);
        }
        self.note_depth(cold);
        key
    }
}

impl Turn {
    /// Runs as a marker: takes the oldest of its entries, and those behind it that can no longer be taken
    /// out. It stays behind them if it has more. It also stands for any earlier marker.
    fn reach_line(&self, number: u64) {
        let mut cold = self.cold();
        let Line { entries, markers, newest } = cold.line.get();
        newest.take_if(|_| number == *markers);
        let mut reached = Vec::new();
        while entries.front().is_some_and(|(marker, entry)| {
            *marker <= number && (reached.is_empty() || entry.is_certain_to_run())
        }) {
            reached.extend(entries.pop_front().map(|(_, entry)| entry));
        }
        let has_more = entries.front().is_some_and(|it| it.0 <= number);
        drop(cold);

        let left = reached.len() as i64;
        let accepted = reached.into_iter().filter_map(Entry::into_task);
        let tasks = Chain::from_iter(accepted.chain(has_more.then(|| marker(number))));
        let mut cold = self.cold();
        if cold.stash.peek().is_some() {
            // A stashed marker counts for nothing, and a stashed message for what its entry did.
            cold.correction -= left + i64::from(has_more) - tasks.len() as i64;
            self.put_in_front(&mut cold, tasks);
        } else {
            cold.correction -= left + i64::from(has_more);
            self.bring_forward(tasks);
        }
        self.skip_bookkeeping(&mut cold);
    }
}

fn marker(number: u64) -> Task {
    let reach = move || Turn::with_current(|turn| turn.reach_line(number));
    Task::from_fn(reach).with(Flag::Bookkeeping).with(Flag::MarksLine)
}
