//! The labels under which actors are counted, and the counters of each.
//!
//! An actor counts under its name or, with none, its class. A label is kept for good, so each kind has
//! a limit: past it a name gives way to its class, and a class to [`Series::OTHER`]. The table only
//! grows, and so needs no lock. The child of a fork keeps the labels, and counts from zero.

use std::ffi::{CStr, CString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;
use once_cell::race::OnceBox;

use super::runtime::{Part, part};
use super::{RUNTIME, context};

/// How many names, and how many classes, get a series each.
pub const MAX_LABELS: usize = 500;
/// A longer name gets none, and a longer class is cut short.
const MAX_LABEL_BYTES: usize = 200;
/// Enough that a table is never more than half full.
const SLOTS: usize = 1023;
/// The first is `OTHER`, then come the slots of the classes, and then those of the names.
const SERIES: usize = 1 + 2 * SLOTS;
/// Threads add to different ones as their actors end.
const STRIPES: usize = 8;

/// One label, and its counters.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Series(u16);

/// The labels of one kind, in open addressing.
pub struct Labels {
    slots: Box<[OnceBox<CString>]>,
    len: AtomicUsize,
}

impl Default for Labels {
    fn default() -> Self {
        Self { slots: (0..SLOTS).map(|_| OnceBox::new()).collect(), len: AtomicUsize::new(0) }
    }
}

impl Labels {
    /// `None` if it is new, and the table has reached its limit.
    fn slot_of(&self, label: &CStr) -> Option<usize> {
        let start = BuildHasherDefault::<DefaultHasher>::new().hash_one(label) as usize % SLOTS;
        for slot in (start..SLOTS).chain(0..start) {
            if self.slots[slot].get().is_none() {
                let count = |len| (len < MAX_LABELS).then_some(len + 1);
                self.len.fetch_update(Relaxed, Relaxed, count).ok()?;
                if self.slots[slot].set(Box::new(label.into())).is_err() {
                    self.len.fetch_sub(1, Relaxed);
                }
            }
            if self.slots[slot].get().is_some_and(|found| **found == *label) {
                return Some(slot);
            }
        }
        None
    }
}

fn labels() -> &'static [Labels; 2] {
    RUNTIME.labels.get_or_init(Box::default)
}

/// What has been counted under one label, beyond what its live actors count themselves.
#[derive(Default)]
pub(crate) struct Counters {
    handled: [CachePadded<AtomicU64>; STRIPES],
    pub failed: AtomicU64,
    pub dropped: AtomicU64,
    pub restarts: AtomicU64,
    pub high_water: AtomicU64,
    /// The highest count of handled messages that has been shown.
    pub handled_shown: AtomicU64,
}

impl Counters {
    #[inline]
    pub fn add_handled(&self, count: u64) {
        self.handled[context::thread_number() as usize % STRIPES].fetch_add(count, Relaxed);
    }

    pub fn handled(&self) -> u64 {
        self.handled.iter().map(|stripe| stripe.load(Relaxed)).sum()
    }

    #[inline]
    pub fn note_depth(&self, depth: u64) {
        // A load first, so that the line is hardly ever written.
        if depth > self.high_water.load(Relaxed) {
            self.high_water.fetch_max(depth, Relaxed);
        }
    }
}

/// By series.
pub(crate) struct AllCounters(Box<[OnceBox<Counters>]>);

impl Default for AllCounters {
    fn default() -> Self {
        Self((0..SERIES).map(|_| OnceBox::new()).collect())
    }
}

impl Part for part::Counters {
    type State = AllCounters;
}

impl Series {
    /// For the actors that have no label of their own.
    pub const OTHER: Self = Self(0);
    /// How many bits its number takes.
    pub(crate) const BITS: u32 = SERIES.next_power_of_two().ilog2();

    /// That of the unnamed actors of a class.
    pub fn of_class(class: &str) -> Self {
        let fits = |&(at, character): &(usize, char)| at + character.len_utf8() <= MAX_LABEL_BYTES;
        let label: String = class.char_indices().take_while(fits).map(|(_, it)| it).collect();
        let label = CString::new(label).ok().filter(|label| !label.is_empty());
        let slot = label.and_then(|label| labels()[0].slot_of(&label));
        slot.map_or(Self::OTHER, |slot| Self(1 + slot as u16))
    }

    /// `None` if it is empty, too long, or one too many.
    #[inline]
    pub(crate) fn of_name(name: &CStr) -> Option<Self> {
        let fits = name.count_bytes() <= MAX_LABEL_BYTES;
        let slot = fits.then(|| labels()[1].slot_of(name))??;
        Some(Self((1 + SLOTS + slot) as u16))
    }

    /// `None` unless [`Series::of_class`] could give one with that [`number`](Self::number).
    #[inline]
    pub fn from_class_number(number: u32) -> Option<Self> {
        u16::try_from(number).ok().map(Self).filter(|series| !series.is_name())
    }

    /// Zero for `OTHER`.
    pub fn number(self) -> u32 {
        self.0.into()
    }

    /// The low bits are a series' [`number`](Self::number).
    #[inline]
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self((bits % (1 << Self::BITS)) as u16)
    }

    pub(crate) fn is_name(self) -> bool {
        usize::from(self.0) > SLOTS
    }

    /// `None` for `OTHER`.
    #[inline]
    pub(crate) fn label(self) -> Option<&'static CStr> {
        let at = usize::from(self.0).checked_sub(1)?;
        Some(labels().get(at / SLOTS)?.slots[at % SLOTS].get()?)
    }

    #[inline]
    pub(crate) fn counters(self) -> &'static Counters {
        RUNTIME.counters.0[usize::from(self.0)].get_or_init(Box::default)
    }

    /// Those under which anything has been counted.
    pub(crate) fn all_counted() -> impl Iterator<Item = Self> {
        (0..SERIES).filter(|&it| RUNTIME.counters.0[it].get().is_some()).map(|it| Self(it as u16))
    }
}
