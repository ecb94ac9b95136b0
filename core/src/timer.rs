//! The alarms of one clock.
//!
//! Alarms are filed, unsorted, in buckets of a fixed width, and a bucket is sorted when its time
//! is over. A million alarms then make a few thousand buckets, whose tree stays in the cache.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use slotmap::KeyData;

use crate::clock::Instant;
use crate::handle::{Body, Header, Kind, Object, Ref, Weak};

/// What to do at a deadline. It is stored in place, which spares a cache miss when it rings.
pub struct Alarm {
    pub(crate) target: Weak<Header>,
    pub(crate) token: u64,
    /// Must be quick, and call no host code. `is_due` is false if the clock is stopping for good.
    pub(crate) ring: fn(target: &Header, token: u64, is_due: bool),
}

impl Alarm {
    pub(crate) fn ring(self, is_due: bool) {
        self.target.upgrade().inspect(|target| (self.ring)(target, self.token, is_due));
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
    Slot(KeyData),
    /// The call is in the alarm itself.
    Alarm(AlarmId),
}

impl Body for TimerBody {
    const KIND: Kind = Kind::Timer;
}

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

/// Names an alarm.
#[derive(Clone, Copy)]
pub struct AlarmId {
    bucket: Instant,
    slot: usize,
    sequence: u64,
}

struct Entry<A> {
    deadline: Instant,
    sequence: u64,
    alarm: A,
}

struct Bucket<A> {
    slots: Vec<Option<Entry<A>>>,
    vacant: Vec<usize>,
}

pub struct TimerQueue<A = Alarm> {
    /// By the end of their time.
    buckets: BTreeMap<Instant, Bucket<A>>,
    bucket_width: Duration,
    /// The buckets up to this one have been listed as due, and only wait to be emptied.
    listed: Instant,
    next_sequence: u64,
}

impl<A> TimerQueue<A> {
    /// An alarm comes due up to `resolution` after its deadline, and never before.
    pub fn new(resolution: Duration) -> Self {
        let (buckets, listed) = Default::default();
        Self { buckets, bucket_width: resolution, listed, next_sequence: 0 }
    }

    #[inline]
    pub fn insert(&mut self, deadline: Instant, alarm: A) -> AlarmId {
        let earliest = self.listed + Duration::from_nanos(1);
        self.insert_in(deadline.max(earliest).round_up(self.bucket_width), deadline, alarm)
    }

    /// For an alarm that counts as listed already.
    pub fn insert_due(&mut self, alarm: A) -> AlarmId {
        self.insert_in(Instant::default(), Instant::default(), alarm)
    }

    #[inline]
    fn insert_in(&mut self, end: Instant, deadline: Instant, alarm: A) -> AlarmId {
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        let empty = || Bucket { slots: Vec::new(), vacant: Vec::new() };
        let Bucket { slots, vacant } = self.buckets.entry(end).or_insert_with(empty);
        let entry = Some(Entry { deadline, sequence, alarm });
        let slot = vacant.pop().unwrap_or(slots.len());
        match slots.get_mut(slot) {
            Some(vacancy) => *vacancy = entry,
            None => slots.push(entry),
        }
        AlarmId { bucket: end, slot, sequence }
    }

    /// `None` if it has been popped or removed.
    pub fn remove(&mut self, id: AlarmId) -> Option<A> {
        let Bucket { slots, vacant } = self.buckets.get_mut(&id.bucket)?;
        let entry = slots.get_mut(id.slot)?.take_if(|entry| entry.sequence == id.sequence)?;
        vacant.push(id.slot);
        if vacant.len() == slots.len() {
            self.buckets.remove(&id.bucket);
        }
        Some(entry.alarm)
    }

    /// When `pop_due` or `list_due` will next give something.
    #[inline]
    pub fn next_due(&self) -> Instant {
        self.buckets
            .range((Excluded(self.listed), Unbounded))
            .next()
            .map_or(Instant::NEVER, |it| *it.0)
    }

    /// Shows, once and in order, the alarms that are due. They stay until they are removed.
    pub fn list_due(&mut self, now: Instant, mut show: impl FnMut(AlarmId, &A)) {
        let unlisted = self.buckets.range((Excluded(self.listed), Unbounded));
        for (&bucket, Bucket { slots, .. }) in unlisted.take_while(|(end, _)| **end <= now) {
            let entries =
                slots.iter().enumerate().filter_map(|(slot, it)| Some((slot, it.as_ref()?)));
            let mut entries: Vec<_> = entries.collect();
            entries.sort_by_key(|(_, entry)| (entry.deadline, entry.sequence));
            for (slot, Entry { sequence, alarm, .. }) in entries {
                show(AlarmId { bucket, slot, sequence: *sequence }, alarm);
            }
            self.listed = bucket;
        }
    }

    /// Empties it.
    pub fn take_all(&mut self) -> impl Iterator<Item = A> + use<A> {
        let buckets = std::mem::take(&mut self.buckets).into_values();
        buckets.flat_map(|bucket| Due(bucket.slots).in_order())
    }

    /// The earliest bucket, if it is due.
    pub fn pop_due(&mut self, now: Instant) -> Option<Due<A>> {
        let first = self.buckets.first_entry()?;
        (*first.key() <= now).then(|| Due(first.remove().slots))
    }
}

/// Alarms that have left the queue. Sorting them is left until its lock is released.
pub struct Due<A>(Vec<Option<Entry<A>>>);

impl<A> Due<A> {
    /// By deadline, and then in the order in which they were set.
    pub fn in_order(mut self) -> impl Iterator<Item = A> {
        self.0.sort_unstable_by_key(|slot| slot.as_ref().map(|it| (it.deadline, it.sequence)));
        self.0.into_iter().flatten().map(|entry| entry.alarm)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::future::Promise;
    use crate::handle::Handle;
    use crate::testing::seeded;

    fn at(nanoseconds: u64) -> Instant {
        Instant::default() + Duration::from_nanos(nanoseconds)
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn alarms_ring_once_in_order_and_never_early(
            resolution in 1..20u64,
            lists in any::<bool>(),
            steps in prop::collection::vec((0..4u8, 0..60u64), 0..200),
        ) {
            let target = Promise::new().1.header().downgrade();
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
                            let due = std::iter::from_fn(|| queue.pop_due(at(now)));
                            due.flat_map(Due::in_order).map(|it| it.token).collect()
                        };
                        pending.sort_unstable();
                        let expected: Vec<_> = pending.drain(..rung.len()).collect();
                        prop_assert_eq!(rung, expected.iter().map(|it| it.1).collect::<Vec<_>>());
                        prop_assert!(expected.iter().all(|it| it.0 <= now));
                        prop_assert!(pending.iter().all(|it| it.0 + resolution >= now + u64::from(!lists)));
                    }
                }
                prop_assert_eq!(queue.buckets.is_empty(), pending.is_empty());
            }
        }
    }
}
