//! The order in which tasks leave a queue. None leaves before it is due.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

use crate::base::Instant;

/// Which of the tasks that are due goes first.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Order {
    /// Those that were delayed, by due time, and then the rest as they came.
    Mixed,
    /// The one that came first.
    Fifo,
    /// The highest number, and then the one that was due first.
    Priority,
    /// The one that was due first.
    Delay,
}

/// What decides a task's position, besides when it came.
#[derive(Clone, Copy, Default, Debug)]
pub struct Urgency {
    pub priority: i64,
    /// `None` unless it is delayed.
    pub due: Option<Instant>,
}

impl Urgency {
    #[inline]
    pub fn after(delay: Duration, priority: i64) -> Self {
        Self { priority, due: (!delay.is_zero()).then(|| Instant::after(delay)) }
    }
}

/// Names a task in a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskKey {
    /// Counts from one, in the order of coming.
    pub sequence: u64,
    /// When it came, if it is not delayed and the order needs to know.
    due: Instant,
    priority: i64,
    pub is_delayed: bool,
}

impl TaskKey {
    #[inline]
    pub fn plain(sequence: u64) -> Self {
        Self { sequence, due: Instant::default(), priority: 0, is_delayed: false }
    }
}

type Rank = (Reverse<i64>, Instant, u64);

pub struct TaskQueue<T> {
    order: Order,
    /// In the mixed order, the tasks with no delay, by sequence. This is the fast path. One that
    /// leaves from the middle leaves a gap, so that no other has to move. Neither end is one.
    plain: VecDeque<(u64, Option<T>)>,
    gaps: usize,
    /// Any others that are due.
    ranked: BTreeMap<Rank, (TaskKey, T)>,
    /// How many of those were delayed.
    fallen_due: usize,
    delayed: BTreeMap<(Instant, u64), (TaskKey, T)>,
    next_sequence: u64,
}

impl<T> TaskQueue<T> {
    pub fn new(order: Order) -> Self {
        let (plain, ranked, delayed) = Default::default();
        Self { order, plain, gaps: 0, ranked, fallen_due: 0, delayed, next_sequence: 0 }
    }

    fn rank(&self, key: TaskKey) -> Rank {
        let priority = if self.order == Order::Priority { key.priority } else { 0 };
        let due = if self.order == Order::Fifo { Instant::default() } else { key.due };
        (Reverse(priority), due, key.sequence)
    }

    fn is_plain(&self, key: TaskKey) -> bool {
        self.order == Order::Mixed && !key.is_delayed
    }

    /// Where a plain task is, or else where it belongs.
    fn position(&self, key: TaskKey) -> Result<usize, usize> {
        self.plain.binary_search_by_key(&key.sequence, |&(sequence, _)| sequence)
    }

    #[inline]
    pub fn new_key(&mut self, Urgency { priority, due }: Urgency) -> TaskKey {
        self.next_sequence += 1;
        if self.order == Order::Mixed && due.is_none() {
            return TaskKey::plain(self.next_sequence);
        }
        let (is_delayed, due) = (due.is_some(), due.unwrap_or_else(Instant::now));
        TaskKey { sequence: self.next_sequence, due, priority, is_delayed }
    }

    /// For a caller that has given out sequence numbers itself.
    pub fn set_last_sequence(&mut self, sequence: u64) {
        self.next_sequence = sequence;
    }

    /// `key` is not in the queue. If it was before, the task gets that position back.
    #[inline(always)]
    pub fn insert(&mut self, key: TaskKey, task: T) {
        if self.is_plain(key) && key.sequence == self.next_sequence {
            self.plain.push_back((key.sequence, Some(task)));
        } else {
            self.insert_in_order(key, task);
        }
    }

    #[inline(never)]
    fn insert_in_order(&mut self, key: TaskKey, task: T) {
        if key.is_delayed {
            self.delayed.insert((key.due, key.sequence), (key, task));
        } else if !self.is_plain(key) {
            self.ranked.insert(self.rank(key), (key, task));
        } else {
            match self.position(key) {
                Ok(gap) => (self.plain[gap].1, self.gaps) = (Some(task), self.gaps - 1),
                Err(at) => self.plain.insert(at, (key.sequence, Some(task))),
            }
        }
    }

    /// Takes the gaps off the ends, and all of them once they outnumber the tasks.
    fn close_gaps(&mut self) {
        let (is_gap, before) = (|(_, task): &(u64, Option<T>)| task.is_none(), self.plain.len());
        while self.plain.front().is_some_and(is_gap) {
            self.plain.pop_front();
        }
        while self.plain.back().is_some_and(is_gap) {
            self.plain.pop_back();
        }
        self.gaps -= before - self.plain.len();
        if 2 * self.gaps > self.plain.len() {
            self.plain.retain(|entry| !is_gap(entry));
            self.gaps = 0;
        }
    }

    pub fn remove(&mut self, key: TaskKey) -> Option<T> {
        if self.is_plain(key) {
            let at = self.position(key).ok()?;
            let task = self.plain[at].1.take()?;
            self.gaps += 1;
            self.close_gaps();
            return Some(task);
        }
        let ranked = self.ranked.remove(&self.rank(key));
        self.fallen_due -= usize::from(ranked.is_some() && key.is_delayed);
        ranked.or_else(|| self.delayed.remove(&(key.due, key.sequence))).map(|(_, task)| task)
    }

    /// Lets the tasks whose time has come be popped. The clock is read only if need be.
    #[inline]
    pub fn advance(&mut self, now: impl FnOnce() -> Instant) {
        if !self.delayed.is_empty() {
            self.advance_to(now());
        }
    }

    fn advance_to(&mut self, now: Instant) {
        while let Some(first) = self.delayed.first_entry().filter(|first| first.key().0 <= now) {
            let (key, task) = first.remove();
            self.ranked.insert(self.rank(key), (key, task));
            self.fallen_due += 1;
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<(TaskKey, T)> {
        if !self.ranked.is_empty() {
            let (_, (key, task)) = self.ranked.pop_first()?;
            self.fallen_due -= usize::from(key.is_delayed);
            return Some((key, task));
        }
        let (sequence, task) = self.plain.pop_front()?;
        if self.gaps > 0 {
            self.close_gaps();
        }
        Some((TaskKey::plain(sequence), task?))
    }

    /// The task that `pop` would give.
    pub fn first(&self) -> Option<TaskKey> {
        self.due().flatten().next().map(|(key, _)| key)
    }

    /// With `None` for each gap.
    fn due(&self) -> impl DoubleEndedIterator<Item = Option<(TaskKey, &T)>> {
        let plain = self.plain.iter().map(|(it, task)| Some((TaskKey::plain(*it), task.as_ref()?)));
        self.ranked.values().map(|(key, task)| Some((*key, task))).chain(plain)
    }

    /// Every task, due or not.
    pub fn iter(&self) -> impl Iterator<Item = (TaskKey, &T)> {
        self.due().flatten().chain(self.delayed.values().map(|(key, task)| (*key, task)))
    }

    /// How many tasks with no delay it has, and how many delayed ones, due or not.
    pub fn sizes(&self) -> [usize; 2] {
        let delayed = self.delayed.len() + self.fallen_due;
        [self.span() - self.gaps - delayed, delayed]
    }

    /// How many tasks and gaps it has.
    pub fn span(&self) -> usize {
        self.plain.len() + self.ranked.len() + self.delayed.len()
    }

    /// Whether `pop` would give a task.
    #[inline]
    pub fn has_due(&self) -> bool {
        !self.plain.is_empty() || !self.ranked.is_empty()
    }

    /// That task, if it is among those that `pop` would give.
    pub fn get_due(&self, key: TaskKey) -> Option<&T> {
        match self.is_plain(key) {
            true => self.plain[self.position(key).ok()?].1.as_ref(),
            false => self.ranked.get(&self.rank(key)).map(|(_, task)| task),
        }
    }

    #[inline]
    pub fn next_due(&self) -> Instant {
        self.delayed.first_key_value().map_or(Instant::NEVER, |(&(due, _), _)| due)
    }

    pub fn is_empty(&self) -> bool {
        !self.has_due() && self.delayed.is_empty()
    }

    /// Looks among the due tasks, at no more than `limit` from each end.
    pub fn find(&self, limit: usize, is_wanted: impl Fn(&T) -> bool) -> Option<TaskKey> {
        let limit = limit.min((self.ranked.len() + self.plain.len()).div_ceil(2));
        let ends = self.due().rev().zip(self.due()).take(limit).flat_map(<[_; 2]>::from);
        ends.flatten().find(|(_, task)| is_wanted(task)).map(|(key, _)| key)
    }

    pub fn take_delayed(&mut self) -> Vec<(TaskKey, T)> {
        mem::take(&mut self.delayed).into_values().collect()
    }

    pub fn take_all(&mut self) -> Vec<(TaskKey, T)> {
        let mut all: Vec<_> = std::iter::from_fn(|| self.pop()).collect();
        self.shrink();
        all.append(&mut self.take_delayed());
        all
    }

    /// Gives back the memory of a burst.
    pub fn shrink(&mut self) {
        self.plain.shrink_to_fit();
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    /// What each order's doc comment says, for a task that is due.
    fn precedence(order: Order, key: TaskKey) -> (i64, Instant, u64) {
        match order {
            Order::Mixed => (i64::from(!key.is_delayed), key.due, key.sequence),
            Order::Fifo => (0, Instant::default(), key.sequence),
            Order::Priority => (-key.priority, key.due, key.sequence),
            Order::Delay => (0, key.due, key.sequence),
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn tasks_leave_once_in_order_and_never_early(
            order in prop::sample::select(&[Order::Mixed, Order::Fifo, Order::Priority, Order::Delay]),
            steps in prop::collection::vec((0..6u8, 0..20u64, -2..3i64), 0..200),
        ) {
            let (mut queue, mut now) = (TaskQueue::new(order), Instant::default());
            let (mut inside, mut outside) = (Vec::<TaskKey>::new(), Vec::new());
            for (action, amount, priority) in steps {
                let time = Duration::from_nanos(amount);
                match action {
                    0..=2 => {
                        let due = (action == 0).then_some(now + time);
                        let returning = outside.pop().filter(|_| action == 2);
                        let key = returning.unwrap_or_else(|| queue.new_key(Urgency { priority, due }));
                        queue.insert(key, key.sequence);
                        inside.push(key);
                    }
                    3 if !inside.is_empty() => {
                        let key = inside.remove(amount as usize % inside.len());
                        prop_assert_eq!(queue.remove(key), Some(key.sequence));
                        prop_assert_eq!(queue.remove(key), None);
                        outside.push(key);
                    }
                    _ => {
                        now = now + time / 4;
                        queue.advance(|| now);
                        let due = inside.iter().filter(|key| !key.is_delayed || key.due <= now);
                        let first = due.min_by_key(|&&key| precedence(order, key)).copied();
                        prop_assert_eq!(queue.pop(), first.map(|key| (key, key.sequence)));
                        inside.retain(|&key| Some(key) != first);
                    }
                }
                prop_assert_eq!(queue.is_empty(), inside.is_empty());
                let delayed = inside.iter().filter(|key| key.is_delayed).count();
                prop_assert_eq!(queue.sizes(), [inside.len() - delayed, delayed]);
            }
        }
    }
}
