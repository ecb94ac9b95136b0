//! Timers: the alarms of a clock, and the delayed and repeating calls that are built on them.
//!
//! An [`Alarm`] is the runtime's own. It rings once, on the clock's thread, and runs no host code. A
//! [`TimedCall`] is the host's. Its *owner*, an actor or an event loop, keeps it under the owner's
//! lock. A reference that is not an actor sets its timers on an actor that relays them.
//!
//! 1. *Armed.* The owner has set an alarm, which names the call and does not hold it.
//! 2. *Due.* The alarm has rung, and the owner has queued the call's id.
//! 3. *Started.* The owner has taken the call out or, if it repeats, a share of its [`Interval`].
//! 4. After the run of an interval, the owner arms it again, unless it has been cancelled.
//!
//! A cancel removes the call in the first two states, and a queued id then finds nothing. The owner's
//! lock comes before the clock's, and a call is neither run nor dropped under either.
//!
//! A [`TimerQueue`] files alarms, unsorted, in buckets of a fixed width. A bucket is opened, and its
//! alarms put in order, when the first comes due. A million alarms within a second then make so few
//! buckets that the end of each stays in the cache.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt::Display;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::Duration;

use crate::base::{Header, Instant, Object, Ref, Result, Task, Weak, error, impl_body, tsan};

/// What to do at a deadline. It is stored in place, which spares a cache miss when it rings.
pub struct Alarm {
    pub(crate) target: Weak<Header>,
    pub(crate) token: u64,
    /// Must be quick, and call no host code. `is_due` is false if the clock is stopping for good.
    /// All the alarms of one target have the same function.
    pub(crate) ring: fn(target: &Header, tokens: &[u64], is_due: bool),
}

impl Alarm {
    pub(crate) fn ring(self, is_due: bool) {
        self.ring_for(&[self.token], is_due);
    }

    /// Rings due alarms in order, with one call for each run of them that shares a target.
    pub(crate) fn ring_all(alarms: &[Self]) {
        let tokens: Vec<_> = alarms.iter().map(|alarm| alarm.token).collect();
        let mut tokens = tokens.as_slice();
        for run in alarms.chunk_by(|one, next| one.target.address() == next.target.address()) {
            tsan::apart(|| run[0].ring_for(&tokens[..run.len()], true));
            tokens = &tokens[run.len()..];
        }
    }

    fn ring_for(&self, tokens: &[u64], is_due: bool) {
        self.target.upgrade().inspect(|target| (self.ring)(target, tokens, is_due));
    }
}

/// When a timer's call runs.
#[derive(Clone, Copy)]
pub enum Schedule {
    /// Once, after this long.
    After(Duration),
    /// At each multiple of this, except those that pass while a run is waiting or under way.
    Every(Duration),
}

impl Schedule {
    /// The time until the first run.
    #[inline]
    pub(crate) fn delay(self) -> Duration {
        let (Self::After(delay) | Self::Every(delay)) = self;
        delay
    }
}

slotmap::new_key_type! {
    /// Names one of an owner's timers. It is never reused.
    pub struct TimerId;
}

/// A timer's call. Dropping it may run host code.
pub(crate) enum TimedCall {
    Once(Task),
    /// Shared with its runs, which may outlast a cancel.
    Every(Arc<Interval>),
}

impl TimedCall {
    /// `due` is the time of the first run, and `timer` names it in an error.
    #[inline]
    pub fn new(call: Task, schedule: Schedule, due: Instant, timer: impl Display) -> Result<Self> {
        match schedule {
            Schedule::After(_) => Ok(Self::Once(call)),
            Schedule::Every(Duration::ZERO) => {
                Err(error!(InvalidArgument, "the period of {timer} must be above zero"))
            }
            Schedule::Every(period) => {
                Ok(Self::Every(Arc::new(Interval { call, first_due: due, period })))
            }
        }
    }

    pub fn repeats(&self) -> bool {
        matches!(self, Self::Every(_))
    }
}

/// A repeating call.
pub struct Interval {
    pub(crate) call: Task,
    first_due: Instant,
    period: Duration,
}

impl Interval {
    /// For the end of a run. It keeps the phase of the first, and skips the periods that have passed.
    pub(crate) fn next_due(&self, now: Instant) -> Instant {
        now.next_period(self.first_due, self.period)
    }
}

/// A host's means to cancel a delayed or repeating call. It keeps neither that nor its owner.
pub type Timer = Object<TimerBody>;

/// What a [`Timer`] holds.
pub struct TimerBody {
    /// An actor or an event loop.
    pub(crate) owner: Weak<Header>,
    pub(crate) key: TimerKey,
    pub(crate) cancel: fn(owner: &Header, key: TimerKey) -> bool,
}

/// How its owner finds a timer's call.
#[derive(Clone, Copy)]
pub(crate) enum TimerKey {
    Id(TimerId),
    /// The call is in the alarm itself.
    Alarm(AlarmId),
}

impl_body!(TimerBody, Timer);

impl TimerBody {
    /// For a host that wants it.
    pub fn into_handle(self) -> Ref<Timer> {
        Timer::create_leaf(self, true)
    }

    /// True if this prevented a call that had not started.
    pub fn cancel(&self) -> bool {
        self.owner.upgrade().is_some_and(|owner| (self.cancel)(&owner, self.key))
    }
}

/// How many times its resolution a queue's buckets are wide.
const BUCKET_WIDTH: u32 = 32;

/// Names an alarm. One that was set later is greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct AlarmId {
    sequence: u64,
    bucket: Instant,
    slot: usize,
}

struct Entry<A> {
    deadline: Instant,
    sequence: u64,
    alarm: A,
}

struct Bucket<A> {
    slots: Vec<Option<Entry<A>>>,
    vacant: Vec<usize>,
    /// No deadline in it is before this.
    earliest: Instant,
}

type Deadline = Reverse<(Instant, AlarmId)>;

/// The alarms of the open buckets, in order. A sorted list is much quicker to empty than a heap.
#[derive(Default)]
struct Upcoming {
    /// The first is at the end.
    sorted: Vec<Deadline>,
    /// Those that were set after their bucket was opened.
    late: BinaryHeap<Deadline>,
}

impl Upcoming {
    #[inline]
    fn first(&self) -> Option<(Instant, AlarmId)> {
        self.sorted.last().max(self.late.peek()).map(|first| first.0)
    }

    #[inline]
    fn pop(&mut self) {
        _ = if self.sorted.last() > self.late.peek() { self.sorted.pop() } else { self.late.pop() };
    }
}

pub struct TimerQueue<A = Alarm> {
    /// By the end of their time.
    buckets: BTreeMap<Instant, Bucket<A>>,
    resolution: Duration,
    /// The buckets up to this one are open.
    opened: Instant,
    /// What they have that is yet to come due. Any but the first may have been removed.
    upcoming: Upcoming,
    next_sequence: u64,
}

impl<A> TimerQueue<A> {
    /// An alarm comes due up to `resolution` after its deadline, and never before.
    pub fn new(resolution: Duration) -> Self {
        let (buckets, opened, upcoming) = Default::default();
        Self { buckets, resolution, opened, upcoming, next_sequence: 0 }
    }

    #[inline]
    pub fn insert(&mut self, deadline: Instant, alarm: A) -> AlarmId {
        let id = self.insert_in(deadline.round_up(self.resolution * BUCKET_WIDTH), deadline, alarm);
        if id.bucket <= self.opened {
            self.upcoming.late.push(Reverse((deadline, id)));
        }
        id
    }

    /// For an alarm that counts as listed already.
    pub fn insert_due(&mut self, alarm: A) -> AlarmId {
        self.insert_in(Instant::default(), Instant::default(), alarm)
    }

    #[inline]
    fn insert_in(&mut self, end: Instant, deadline: Instant, alarm: A) -> AlarmId {
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        let empty = || Bucket { slots: Vec::new(), vacant: Vec::new(), earliest: deadline };
        let Bucket { slots, vacant, earliest } = self.buckets.entry(end).or_insert_with(empty);
        *earliest = deadline.min(*earliest);
        let entry = Some(Entry { deadline, sequence, alarm });
        let slot = vacant.pop().unwrap_or(slots.len());
        match slots.get_mut(slot) {
            Some(vacancy) => *vacancy = entry,
            None => slots.push(entry),
        }
        AlarmId { bucket: end, slot, sequence }
    }

    fn get(&self, id: AlarmId) -> Option<&A> {
        let entry = self.buckets.get(&id.bucket)?.slots.get(id.slot)?.as_ref()?;
        (entry.sequence == id.sequence).then_some(&entry.alarm)
    }

    /// `None` if it has been popped or removed.
    pub fn remove(&mut self, id: AlarmId) -> Option<A> {
        let Bucket { slots, vacant, .. } = self.buckets.get_mut(&id.bucket)?;
        let entry = slots.get_mut(id.slot)?.take_if(|entry| entry.sequence == id.sequence)?;
        vacant.push(id.slot);
        if vacant.len() == slots.len() {
            self.buckets.remove(&id.bucket);
        }
        if self.upcoming.first().is_some_and(|(_, first)| first.sequence == id.sequence) {
            self.upcoming.pop();
            self.skip_removed();
        }
        Some(entry.alarm)
    }

    fn skip_removed(&mut self) {
        while self.upcoming.first().is_some_and(|(_, id)| self.get(id).is_none()) {
            self.upcoming.pop();
        }
        if self.upcoming.first().is_none() {
            // Gives back the memory of a burst.
            self.upcoming = Upcoming::default();
        }
    }

    fn first_closed(&self) -> Option<(&Instant, &Bucket<A>)> {
        self.buckets.range((Excluded(self.opened), Unbounded)).next()
    }

    /// When to look again. It may be for nothing, if an alarm was removed just ahead of another.
    #[inline]
    pub fn next_due(&self) -> Instant {
        let open = self.upcoming.first().map(|(deadline, _)| deadline);
        let deadline = open.or_else(|| Some(self.first_closed()?.1.earliest));
        deadline.map_or(Instant::NEVER, |deadline| deadline.round_up(self.resolution))
    }

    fn first_due(&mut self, now: Instant) -> Option<AlarmId> {
        if self.upcoming.first().is_none() {
            let (&bucket, Bucket { slots, .. }) =
                self.first_closed().filter(|it| it.1.earliest <= now)?;
            let deadline_of = |(slot, entry): (usize, &Option<Entry<A>>)| {
                entry
                    .as_ref()
                    .map(|it| (it.deadline, AlarmId { sequence: it.sequence, bucket, slot }))
            };
            let mut sorted = Vec::with_capacity(slots.len());
            sorted.extend(slots.iter().enumerate().filter_map(deadline_of).map(Reverse));
            sorted
                .sort_unstable_by_key(|&Reverse((deadline, id))| Reverse((deadline, id.sequence)));
            (self.opened, self.upcoming.sorted) = (bucket, sorted);
        }
        self.upcoming.first().filter(|it| it.0 <= now).map(|(_, id)| id)
    }

    /// Shows, once and in order, the alarms that are due. They stay until they are removed.
    pub fn list_due(&mut self, now: Instant, mut show: impl FnMut(AlarmId, &A)) {
        while let Some(id) = self.first_due(now) {
            self.upcoming.pop();
            self.get(id).inspect(|alarm| show(id, alarm));
        }
        self.skip_removed();
    }

    /// By deadline, and then in the order in which they were set.
    pub fn pop_due(&mut self, now: Instant) -> Option<A> {
        let id = self.first_due(now)?;
        self.remove(id)
    }

    /// Empties it, in the same order.
    pub fn take_all(&mut self) -> impl Iterator<Item = A> + use<A> {
        self.upcoming = Upcoming::default();
        let buckets = std::mem::take(&mut self.buckets).into_values();
        buckets.flat_map(|Bucket { mut slots, .. }| {
            slots.sort_unstable_by_key(|slot| slot.as_ref().map(|it| (it.deadline, it.sequence)));
            slots.into_iter().flatten().map(|entry| entry.alarm)
        })
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::Handle;
    use crate::base::testing::seeded;
    use crate::exec::Promise;

    fn at(nanoseconds: u64) -> Instant {
        Instant::default() + Duration::from_nanos(nanoseconds)
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn alarms_ring_once_in_order_and_never_early(
            resolution in 1..4u64,
            lists in any::<bool>(),
            steps in prop::collection::vec((0..4u8, 0..300u64), 0..200),
        ) {
            let target = Promise::quiet().1.header().downgrade();
            let mut queue = TimerQueue::new(Duration::from_nanos(resolution));
            let (mut now, mut ids, mut pending) = (1, Vec::new(), Vec::new());
            for (action, amount) in steps {
                match action {
                    0 | 1 => {
                        let token = ids.len() as u64;
                        let alarm = Alarm { target: target.clone(), token, ring: |_, _, _| () };
                        ids.push(queue.insert(at(now + amount), alarm));
                        pending.push((now + amount, token));
                    }
                    2 if !ids.is_empty() => {
                        let token = amount % ids.len() as u64;
                        let expected = pending.extract_if(.., |it| it.1 == token).next();
                        let removed = queue.remove(ids[token as usize]);
                        prop_assert_eq!(removed.map(|it| it.token), expected.map(|it| it.1));
                    }
                    _ => {
                        now += amount / 4;
                        let mut listed = Vec::new();
                        let rung: Vec<_> = if lists {
                            queue.list_due(at(now), |id, _| listed.push(id));
                            listed.iter().map(|&id| queue.remove(id).unwrap().token).collect()
                        } else {
                            std::iter::from_fn(|| queue.pop_due(at(now))).map(|it| it.token).collect()
                        };
                        pending.sort_unstable();
                        let expected: Vec<_> = pending.drain(..rung.len()).collect();
                        prop_assert_eq!(rung, expected.iter().map(|it| it.1).collect::<Vec<_>>());
                        prop_assert!(expected.iter().all(|it| it.0 <= now));
                        prop_assert!(pending.iter().all(|it| it.0 > now));
                        prop_assert!(queue.next_due() > at(now));
                    }
                }
                prop_assert_eq!(queue.buckets.is_empty(), pending.is_empty());
                prop_assert_eq!(queue.next_due() == Instant::NEVER, pending.is_empty());
                prop_assert!(pending.iter().all(|it| queue.next_due() < at(it.0 + resolution)));
            }
        }
    }
}
