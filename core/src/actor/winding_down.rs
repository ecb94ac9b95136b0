//! What the close of its scope asks of an actor, before and during its stop.
//!
//! One that is *winding down* still takes every message, but no more timers or events, and it flushes its
//! batchers at once. Each send to it is admitted one by one, so that the scope learns of it.

use std::sync::atomic::Ordering::Relaxed;

use super::Actor;

impl Actor {
    #[inline]
    pub(super) fn is_winding_down(&self) -> bool {
        self.side.get().is_some_and(|side| side.is_winding_down.load(Relaxed))
    }

    /// The caller holds a reference.
    pub(crate) fn wind_down(&self) {
        // The cold state's lock, which `end_timers` takes, orders this for `set_timer`.
        self.side().is_winding_down.store(true, Relaxed);
        self.side().admits_by_permit.store(false, Relaxed);
        self.word().guard();
        self.end_timers();
    }
}
