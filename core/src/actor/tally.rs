//! What an actor counts for the metrics.
//!
//! Its turn counts the messages in a word of the actor's own, which costs one instruction. The
//! [`Series`] gets that count when the actor is destroyed, and everything rarer at once.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Actor;
use super::cold::ColdState;
use crate::base::series::{Counters, Series};
use crate::base::{Result, error};

const MESSAGE: u64 = 1 << Series::BITS;

/// The messages handled, above the number of the series. Only the turn writes it.
pub struct Tally(AtomicU64);

impl Tally {
    #[inline]
    pub fn new(series: Series) -> Self {
        Self(AtomicU64::new(series.number().into()))
    }

    /// Call before the message runs, so that whoever has its answer finds it counted.
    #[inline(always)]
    pub fn count_message(&self) {
        self.0.store(self.0.load(Relaxed).wrapping_add(MESSAGE), Relaxed);
    }

    /// For one that has turned out to have been taken back.
    pub fn uncount_message(&self) {
        self.0.store(self.0.load(Relaxed).wrapping_sub(MESSAGE), Relaxed);
    }

    #[inline]
    pub fn series(&self) -> Series {
        Series::from_bits(self.0.load(Relaxed))
    }
}

impl Actor {
    pub(crate) fn series(&self) -> Series {
        self.tally.series()
    }

    #[inline]
    pub(crate) fn counters(&self) -> &'static Counters {
        self.series().counters()
    }

    pub(crate) fn handled(&self) -> u64 {
        self.tally.0.load(Relaxed) / MESSAGE
    }

    /// Has it count under `class`, unless its name has a series. Call it before the start.
    #[inline]
    pub fn set_class(&self, class: Series) -> Result {
        // One in a simulation starts early, and still has no turn while this thread runs.
        if self.is_started() && !self.is_deterministic() {
            return Err(error!(InvalidArgument, "{self} has been started"));
        } else if !self.series().is_name() {
            self.tally.0.store((self.handled() * MESSAGE) | u64::from(class.number()), Relaxed);
        }
        Ok(())
    }

    /// Call it in the message's run.
    pub(crate) fn uncount_message(&self) {
        self.tally.uncount_message();
    }

    pub(crate) fn count_dropped(&self, count: usize) {
        self.counters().dropped.fetch_add(count as u64, Relaxed);
    }

    /// For messages that a kill drops, and that have no future to fail.
    pub(super) fn note_dead_letters(&self, cold: &mut ColdState, count: usize) {
        cold.ending.get().dead_letters += count;
        self.count_dropped(count);
    }

    pub(super) fn count_failure(&self) {
        self.counters().failed.fetch_add(1, Relaxed);
    }

    pub(crate) fn count_restart(&self) {
        self.counters().restarts.fetch_add(1, Relaxed);
    }

    /// For its destruction, which stays small if this cannot unwind.
    #[inline(never)]
    pub(super) extern "C" fn hand_in_tally(&self) {
        self.counters().add_handled(self.handled());
    }

    /// How many messages wait to start.
    pub(crate) fn depth(&self) -> u64 {
        self.depth_with(self.side.get().map(|side| side.cold.lock()).as_deref())
    }

    pub(super) fn depth_with(&self, cold: Option<&ColdState>) -> u64 {
        let (unfinished, is_in_turn) = self.progress.unfinished_and_turn(self.word());
        let is_running = is_in_turn && self.is_started();
        let (stash, line) =
            (cold.and_then(|it| it.stash.peek()), cold.and_then(|it| it.line.peek()));
        let set_aside = stash.map_or(0, |it| it.len()) + line.map_or(0, |it| it.len());
        // Each urgent message has a task that stands for it, and those in the line share one.
        let markers = stash.map_or(0, |it| it.urgent_len())
            + usize::from(line.is_some_and(|it| it.len() > 0));
        (unfinished + set_aside as u64).saturating_sub(u64::from(is_running) + markers as u64)
    }

    /// A turn sees only what is in the mailbox, so call this when a message has gone elsewhere.
    pub(super) fn note_depth(&self, cold: &ColdState) {
        self.counters().note_depth(self.depth_with(Some(cold)));
    }
}
