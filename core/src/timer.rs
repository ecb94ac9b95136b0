//! The alarms of one clock, in the order in which they are due.

use std::collections::BTreeMap;

use crate::clock::Instant;
use crate::task::Task;

/// Names an alarm, and orders it: by deadline, then by when it was set.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct AlarmId {
    deadline: Instant,
    sequence: u64,
}

#[derive(Default)]
pub struct TimerQueue {
    alarms: BTreeMap<AlarmId, Task>,
    next_sequence: u64,
}

impl TimerQueue {
    pub fn insert(&mut self, deadline: Instant, alarm: Task) -> AlarmId {
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        let id = AlarmId { deadline, sequence };
        self.alarms.insert(id, alarm);
        id
    }

    pub fn remove(&mut self, id: AlarmId) -> Option<Task> {
        self.alarms.remove(&id)
    }

    pub fn next_deadline(&self) -> Instant {
        let first = self.alarms.first_key_value();
        first.map_or(Instant::NEVER, |(id, _)| id.deadline)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Task> {
        let first = self.alarms.first_entry()?;
        (first.key().deadline <= now).then(|| first.remove())
    }
}
