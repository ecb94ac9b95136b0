//! Values by deadline, and then in the order in which they came.
//!
//! A value stays in its slot until it is removed. While it *waits*, a key names it, in one of three
//! places:
//!
//! | Place | Has |
//! |---|---|
//! | a heap | the first few, and any that comes too soon for a bucket |
//! | the [`Buckets`] | the rest |
//! | a sorted list | the bucket that was opened last. It is much quicker to empty than a heap |
//!
//! A removal leaves its key behind, *stale*, until that comes first or the stale ones are most. The
//! first key is never stale and never in a bucket. So a queue of a few values allocates nothing more.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::{self, ManuallyDrop};
use std::ops::Range;

use super::buckets::Buckets;
use crate::base::Instant;
use crate::sys;

/// Up to this many keys, a heap is the quickest.
const FEW: usize = if cfg!(test) { 2 } else { 32 };
/// An empty queue gives back its memory if it has room for more than this.
const KEPT_SLOTS: usize = 32 * FEW;
/// A large queue sets this many slots aside at a time, for each of that many buckets.
const RUN: usize = if cfg!(test) { 3 } else { 64 };
const RUNS: usize = if cfg!(test) { 4 } else { 256 };
/// How many values ahead to fetch one that has waited so long that it has left the cache.
pub const LOOKAHEAD: usize = 8;

/// Names a value in a queue. It is never reused, and the default names none.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerId {
    pub(super) sequence: u64,
    /// It fits 32 bits, but has a whole word, since keys are copied by words.
    pub(super) slot: usize,
}

impl TimerId {
    /// Greater for one that came later.
    pub(crate) fn sequence(self) -> u64 {
        self.sequence
    }

    pub(crate) fn hint(self) -> Hint {
        Hint(self.slot as u32)
    }
}

/// Enough of an id to fetch its value into the cache.
#[derive(Clone, Copy, Default)]
pub struct Hint(u32);

pub type Key = Reverse<(Instant, TimerId)>;

/// The bit of a slot's state that the sequence numbers leave free.
const WAITING: u64 = 1;

struct Slot<T> {
    /// The value's sequence number, and [`WAITING`].
    state: u64,
    value: Option<T>,
}

impl<T> Slot<T> {
    fn is(&self, id: TimerId) -> bool {
        self.state & !WAITING == id.sequence
    }
}

/// See the module.
pub struct TimerQueue<T> {
    slots: Vec<Slot<T>>,
    len: usize,
    vacant: Vec<u32>,
    /// Slots that have never been used, by the number of the buckets that they are for.
    runs: Vec<Range<u32>>,
    last_sequence: u64,
    heap: BinaryHeap<Key>,
    /// The first is at the end.
    sorted: Vec<Key>,
    buckets: Buckets,
    waiting: usize,
    stale: usize,
}

impl<T> Default for TimerQueue<T> {
    fn default() -> Self {
        let (slots, len, vacant, runs, last_sequence) = Default::default();
        let (heap, sorted, buckets, waiting, stale) = Default::default();
        Self { slots, len, vacant, runs, last_sequence, heap, sorted, buckets, waiting, stale }
    }
}

#[inline]
fn is_waiting<T>(slots: &[Slot<T>], id: TimerId) -> bool {
    slots.get(id.slot).is_some_and(|it| it.state == id.sequence | WAITING)
}

impl<T> TimerQueue<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn insert(&mut self, deadline: Instant, value: T) -> TimerId {
        let id = self.insert_listed(deadline, value);
        self.wait_until(id, deadline);
        id
    }

    /// For a value that counts as [listed](Self::list_next) already. `deadline` only decides its slot.
    #[inline(always)]
    pub fn insert_listed(&mut self, deadline: Instant, value: T) -> TimerId {
        // With nothing to drop in a panic, it stays in registers.
        let value = ManuallyDrop::new(value);
        let slot = self.vacant.pop().unwrap_or_else(|| self.new_slot(deadline)) as usize;
        self.len += 1;
        self.last_sequence += 2 * WAITING;
        let filled =
            Slot { state: self.last_sequence, value: Some(ManuallyDrop::into_inner(value)) };
        // There is nothing in it to drop.
        mem::forget(mem::replace(&mut self.slots[slot], filled));
        TimerId { sequence: self.last_sequence, slot }
    }

    /// In a queue that has outgrown the cache, values that come due together get slots side by side.
    #[inline(never)]
    fn new_slot(&mut self, deadline: Instant) -> u32 {
        if self.slots.len() < RUN * RUNS {
            return self.add_slots(1).start;
        }
        self.runs.resize(RUNS, 0..0);
        let run = Buckets::number_of(deadline) % RUNS;
        if self.runs[run].is_empty() {
            self.runs[run] = self.add_slots(RUN);
        }
        self.runs[run].next().expect("it has just been filled")
    }

    fn add_slots(&mut self, count: usize) -> Range<u32> {
        let (start, end) = (self.slots.len(), self.slots.len() + count);
        self.slots.resize_with(end, || Slot { state: 0, value: None });
        start as u32..end.try_into().expect("memory ends before the slots do")
    }

    /// For a value that has been [listed](Self::list_next). If others have come since, its place among
    /// those with the same deadline is left open.
    #[inline(always)]
    pub fn wait_until(&mut self, id: TimerId, deadline: Instant) {
        self.slots[id.slot].state |= WAITING;
        self.waiting += 1;
        if self.waiting <= FEW || Buckets::start_of(deadline) <= self.next_due() {
            self.heap.push(Reverse((deadline, id)));
        } else {
            self.buckets.file(deadline, id);
        }
    }

    #[inline]
    pub fn get(&self, id: TimerId) -> Option<&T> {
        self.slots.get(id.slot).filter(|it| it.is(id))?.value.as_ref()
    }

    /// In the order in which they came.
    pub fn ids(&self) -> Vec<TimerId> {
        let filled = self.slots.iter().zip(0..).filter(|(it, _)| it.value.is_some());
        let mut ids = Vec::from_iter(
            filled.map(|(it, slot)| TimerId { sequence: it.state & !WAITING, slot }),
        );
        ids.sort_unstable();
        ids
    }

    /// Takes a value's deadline away for good. False if it was not waiting.
    #[inline(always)]
    pub fn stop_waiting(&mut self, id: TimerId) -> bool {
        if !is_waiting(&self.slots, id) {
            return false;
        }
        self.slots[id.slot].state = id.sequence;
        self.waiting -= 1;
        if self.waiting == 0 && self.stale == 0 {
            self.heap.clear();
            self.sorted.clear();
        } else {
            self.stale += 1;
            self.drop_stale();
        }
        true
    }

    /// `None` if it has been removed.
    #[inline(always)]
    pub fn remove(&mut self, id: TimerId) -> Option<T> {
        self.stop_waiting(id);
        let slot = self.slots.get_mut(id.slot).filter(|it| it.is(id))?;
        let value = slot.value.take()?;
        self.vacant.push(id.slot as u32);
        self.len -= 1;
        if self.slots.len() > KEPT_SLOTS && self.len() == 0 {
            self.shrink();
        }
        Some(value)
    }

    #[cold]
    fn shrink(&mut self) {
        self.take();
    }

    fn take(&mut self) -> Self {
        mem::replace(self, Self { last_sequence: self.last_sequence, ..Self::default() })
    }

    #[inline]
    fn first(&self) -> Option<(Instant, TimerId)> {
        self.sorted.last().max(self.heap.peek()).map(|first| first.0)
    }

    #[inline]
    fn pop_first(&mut self) {
        _ = if self.sorted.last() > self.heap.peek() { self.sorted.pop() } else { self.heap.pop() };
        self.open_due_bucket();
    }

    /// Opens the first bucket if the first key may be in it.
    #[inline]
    fn open_due_bucket(&mut self) {
        if self.buckets.may_have_by(|| self.next_due()) {
            self.heap.extend(mem::replace(&mut self.sorted, self.buckets.open_first()));
        }
    }

    #[inline(never)]
    fn drop_stale(&mut self) {
        if self.stale > self.waiting + FEW {
            let is_live = |key: &Key| is_waiting(&self.slots, key.0.1);
            self.heap.retain(is_live);
            self.sorted.retain(is_live);
            self.buckets.retain(|id| is_waiting(&self.slots, id));
            self.stale = 0;
            self.open_due_bucket();
        }
        while self.first().is_some_and(|(_, id)| !is_waiting(&self.slots, id)) {
            self.pop_first();
            self.stale -= 1;
        }
    }

    /// The earliest deadline.
    #[inline]
    pub fn next_due(&self) -> Instant {
        self.first().map_or(Instant::NEVER, |(deadline, _)| deadline)
    }

    /// Names the first value, if it is due. That waits no more, and stays until it is removed.
    #[inline]
    pub fn list_next(&mut self, now: Instant) -> Option<TimerId> {
        let (_, id) = self.first().filter(|&(deadline, _)| deadline <= now)?;
        if let Some(upcoming) = self.sorted.get(self.sorted.len().wrapping_sub(2 * LOOKAHEAD)) {
            self.prefetch(upcoming.0.1.hint());
        }
        self.pop_first();
        self.slots[id.slot].state = id.sequence;
        self.waiting -= 1;
        if self.stale > 0 {
            self.drop_stale();
        }
        Some(id)
    }

    /// [Lists](Self::list_next) all that are due.
    pub fn list_due(&mut self, now: Instant, mut show: impl FnMut(TimerId, &T)) {
        while let Some(id) = self.list_next(now) {
            self.get(id).inspect(|value| show(id, value));
        }
    }

    #[inline]
    pub fn prefetch(&self, Hint(slot): Hint) {
        sys::prefetch_for_write(self.slots.as_ptr().wrapping_add(slot as usize));
    }

    /// It may be another value, which has taken the place.
    #[inline]
    pub fn guess(&self, Hint(slot): Hint) -> Option<&T> {
        self.slots.get(slot as usize)?.value.as_ref()
    }

    /// Removes the first value, if it is due.
    pub fn pop_due(&mut self, now: Instant) -> Option<T> {
        let id = self.list_next(now)?;
        self.remove(id)
    }

    /// Empties it: first of those that were listed, and then by deadline.
    pub fn take_all(&mut self) -> impl Iterator<Item = T> + use<T> {
        let mut all = self.take();
        let mut ids = all.ids();
        ids.retain(|&id| !is_waiting(&all.slots, id));
        all.list_due(Instant::NEVER, |id, _| ids.push(id));
        ids.into_iter().filter_map(move |id| all.remove(id))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn at(nanoseconds: u64) -> Instant {
        Instant::default() + Duration::from_nanos(nanoseconds)
    }

    fn keys<T>(queue: &TimerQueue<T>) -> usize {
        queue.heap.len() + queue.sorted.len() + queue.buckets.len()
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn values_come_due_once_in_order_and_never_early(
            steps in prop::collection::vec((0..9u8, 0..300u64), 0..300),
        ) {
            let (mut queue, mut now, mut latest) = (TimerQueue::default(), 1, 1 << 20);
            let (mut ids, mut pending) = (Vec::new(), Vec::new());
            for (action, amount) in steps {
                match action {
                    0..4 => {
                        pending.push((now + amount, ids.len()));
                        ids.push(queue.insert(at(now + amount), ids.len()));
                    }
                    4..7 if !ids.is_empty() => {
                        let number = ids.len() - 1 - amount as usize % ids.len().min(12);
                        let expected = pending.extract_if(.., |it| it.1 == number).next();
                        prop_assert_eq!(queue.remove(ids[number]), expected.map(|it| it.1));
                    }
                    _ => {
                        now += amount / 8;
                        let mut listed = Vec::new();
                        queue.list_due(at(now), |_, &number| listed.push(number));
                        pending.sort_unstable();
                        let due = pending.extract_if(.., |it| it.0 <= now).map(|it| it.1);
                        prop_assert_eq!(&listed, &due.collect::<Vec<_>>());
                        for number in listed {
                            if action == 7 {
                                // Later than any other, since its place among equals is open.
                                latest += 1;
                                pending.push((latest, number));
                                queue.wait_until(ids[number], at(latest));
                            } else {
                                prop_assert_eq!(queue.remove(ids[number]), Some(number));
                            }
                        }
                    }
                }
                let earliest = pending.iter().map(|it| at(it.0)).min();
                prop_assert_eq!(queue.next_due(), earliest.unwrap_or(Instant::NEVER));
                prop_assert_eq!(queue.len(), pending.len());
                prop_assert_eq!(keys(&queue), pending.len() + queue.stale);
                prop_assert!(queue.stale <= pending.len() + FEW);
            }
            pending.sort_unstable();
            prop_assert!(queue.take_all().eq(pending.iter().map(|it| it.1)));
        }
    }

    #[test]
    fn a_burst_gives_back_its_memory_and_its_ids_stay_spent() {
        let mut queue = TimerQueue::default();
        let ids = Vec::from_iter((0..10_000).map(|number| queue.insert(at(number), number)));
        ids.iter().rev().for_each(|&id| _ = queue.remove(id));
        assert_eq!((queue.slots.capacity(), keys(&queue)), (0, 0));
        queue.insert(Instant::NEVER, 0);
        assert_eq!((queue.remove(ids[0]), queue.remove(TimerId::default())), (None, None));
    }
}
