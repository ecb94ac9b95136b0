//! The keys of a [queue](super::queue) that are not due for a while, unsorted, in buckets of a fixed
//! width. A million within a second make so few buckets that the end of each stays in the cache.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use super::queue::{Key, TimerId};
use crate::base::Instant;

/// A bucket is sorted by two digits of this many bits.
const DIGIT: u32 = if cfg!(test) { 2 } else { 11 };
/// In nanoseconds: about four milliseconds.
const WIDTH: u64 = 1 << (2 * DIGIT);
/// With fewer keys than this, comparing them is quicker than counting their digits.
const WORTH_COUNTING: usize = if cfg!(test) { 3 } else { 256 };
/// How many buckets are found without a search: those of about four seconds.
const SHORTCUTS: usize = if cfg!(test) { 4 } else { 1024 };

/// A key, but for the start of its bucket.
#[derive(Clone, Copy, Default)]
struct Filed {
    sequence: u64,
    slot: u32,
    offset: u32,
}

impl Filed {
    fn id(&self) -> TimerId {
        TimerId { sequence: self.sequence, slot: self.slot as usize }
    }
}

#[derive(Default)]
struct Bucket {
    start: Instant,
    /// In the order in which they came. Empty if the bucket is vacant.
    keys: Vec<Filed>,
}

#[derive(Default)]
struct Filing {
    buckets: Vec<Bucket>,
    vacant: Vec<usize>,
    by_start: BTreeMap<Instant, usize>,
    /// By a bucket's number, modulo their count: a guess at its place.
    shortcuts: Vec<u32>,
}

/// The start of the first, and all of them. Most queues never have one, so this is small.
#[derive(Default)]
pub struct Buckets(Option<(Instant, Box<Filing>)>);

impl Buckets {
    #[inline]
    pub fn start_of(deadline: Instant) -> Instant {
        Instant::default() + Duration::from_nanos(deadline.nanoseconds() & !(WIDTH - 1))
    }

    /// Counts the buckets from the start of time.
    #[inline]
    pub fn number_of(deadline: Instant) -> usize {
        (deadline.nanoseconds() / WIDTH) as usize
    }

    /// Whether a key may be due at or before `time`.
    #[inline]
    pub fn may_have_by(&self, time: impl FnOnce() -> Instant) -> bool {
        self.0.as_ref().is_some_and(|(first_start, _)| *first_start <= time())
    }

    #[inline(never)]
    pub fn file(&mut self, deadline: Instant, TimerId { sequence, slot }: TimerId) {
        let start = Self::start_of(deadline);
        let (first_start, filing) = self.0.get_or_insert_with(|| (start, Box::default()));
        *first_start = start.min(*first_start);
        let offset = (deadline.nanoseconds() % WIDTH) as u32;
        let place = filing.find(start);
        filing.buckets[place].keys.push(Filed { sequence, slot: slot as u32, offset });
    }

    /// Takes out the first bucket, and gives its keys with the first at the end. Those with the same
    /// deadline keep the order in which they came.
    #[cold]
    pub fn open_first(&mut self) -> Vec<Key> {
        let (_, filing) = self.0.as_mut().expect("`may_have_by` has said so");
        let (start, place) = filing.by_start.pop_first().expect("it is never empty");
        filing.vacant.push(place);
        let keys = sorted(mem::take(&mut filing.buckets[place].keys));
        self.note_first();
        let deadline = |key: &Filed| start + Duration::from_nanos(key.offset.into());
        keys.iter().rev().map(|key| Reverse((deadline(key), key.id()))).collect()
    }

    pub fn retain(&mut self, is_kept: impl Fn(TimerId) -> bool) {
        let Some((_, filing)) = &mut self.0 else { return };
        let Filing { buckets, vacant, by_start, .. } = &mut **filing;
        by_start.retain(|_, &mut place| {
            let keys = &mut buckets[place].keys;
            keys.retain(|key| is_kept(key.id()));
            if keys.is_empty() {
                keys.shrink_to_fit();
                vacant.push(place);
            }
            !keys.is_empty()
        });
        self.note_first();
    }

    fn note_first(&mut self) {
        let with_first = |(_, it): (_, Box<Filing>)| Some((*it.by_start.first_key_value()?.0, it));
        self.0 = self.0.take().and_then(with_first);
    }

    #[cfg(all(test, not(loom)))]
    pub fn len(&self) -> usize {
        self.0.iter().flat_map(|(_, it)| &it.buckets).map(|it| it.keys.len()).sum()
    }
}

impl Filing {
    /// The place of the bucket that begins at `start`. The caller gives a new one its first key.
    #[inline]
    fn find(&mut self, start: Instant) -> usize {
        let number = Buckets::number_of(start) % SHORTCUTS;
        let guess = self.shortcuts.get(number).map_or(0, |&it| it as usize);
        match self.buckets.get(guess) {
            Some(bucket) if bucket.start == start && !bucket.keys.is_empty() => guess,
            _ => self.search(start, number),
        }
    }

    #[cold]
    fn search(&mut self, start: Instant, number: usize) -> usize {
        let place = *self.by_start.entry(start).or_insert_with(|| {
            self.vacant.pop().unwrap_or_else(|| {
                self.buckets.push(Bucket::default());
                self.buckets.len() - 1
            })
        });
        self.buckets[place].start = start;
        // A few buckets are quick to search, and not worth the memory.
        if self.buckets.len() > SHORTCUTS / 64 {
            self.shortcuts.resize(SHORTCUTS, 0);
            self.shortcuts[number] = place as u32;
        }
        place
    }
}

/// A stable sort by offset.
fn sorted(mut keys: Vec<Filed>) -> Vec<Filed> {
    if keys.len() < WORTH_COUNTING {
        keys.sort_by_key(|key| key.offset);
        return keys;
    }
    let mut others = vec![Filed::default(); keys.len()];
    for shift in [0, DIGIT] {
        let digit = |key: &Filed| (key.offset >> shift) as usize % (1 << DIGIT);
        let (mut places, mut total) = (vec![0u32; 1 << DIGIT], 0);
        keys.iter().for_each(|key| places[digit(key)] += 1);
        places.iter_mut().for_each(|place| total += mem::replace(place, total));
        for key in &keys {
            others[places[digit(key)] as usize] = *key;
            places[digit(key)] += 1;
        }
        mem::swap(&mut keys, &mut others);
    }
    keys
}
