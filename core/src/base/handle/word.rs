//! The atomic word that decides how long an object lives.
//!
//! ```text
//!  63        36 35          6 5         2      1          0
//! +------------+-------------+-----------+------+----------+
//! |  messages  | references  |   flags   | DEAD | FLOATING |
//! +------------+-------------+-----------+------+----------+
//! ```
//!
//! An object lives while it has a reference or a message, so a send needs no retain of its own.
//! Only actors use `messages`: their transitions are in `actor::state`. Each kind has its own `flags`.

use std::ops::Deref;

use crate::base::sync::AtomicU64;
use crate::base::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::base::tsan;

/// One of the references belongs to nobody yet: the next retain or send takes it over.
pub const FLOATING: u64 = 1 << 0;
/// Destruction has begun.
pub const DEAD: u64 = 1 << 1;
pub const FIRST_FLAG: u64 = 1 << 2;
pub const REFERENCE: u64 = 1 << 6;
pub const MESSAGE: u64 = 1 << 36;

/// Far enough below the field's 2^30 that racing threads cannot overflow it unseen.
const MAX_REFERENCES: u64 = 1_000_000_000;

pub fn references(word: u64) -> u64 {
    word % MESSAGE / REFERENCE
}

pub fn is_held(word: u64) -> bool {
    word >= REFERENCE
}

#[repr(transparent)]
pub struct Word(AtomicU64);

impl Word {
    #[cfg(loom)]
    pub fn new(word: u64) -> Self {
        Self(AtomicU64::new(word))
    }

    /// The caller already keeps the object alive.
    #[inline]
    pub fn retain(&self) {
        self.adopt_if_floating(self.add_reference());
    }

    /// Gives the word as it was.
    #[inline]
    pub fn add_reference(&self) -> u64 {
        let before = self.fetch_add(REFERENCE, Relaxed);
        if references(before) >= MAX_REFERENCES {
            // Carrying on would free the object while it is in use.
            std::process::abort();
        }
        before
    }

    /// Gives up the floating reference, once the caller has added a hold of its own.
    #[inline]
    pub fn adopt_if_floating(&self, before: u64) {
        #[cold]
        fn adopt(word: &Word) {
            if word.fetch_and(!FLOATING, Relaxed) & FLOATING != 0 {
                word.fetch_sub(REFERENCE, Release);
            }
        }
        if before & FLOATING != 0 {
            adopt(self);
        }
    }

    pub fn is_floating(&self) -> bool {
        self.load(Relaxed) & FLOATING != 0
    }

    pub fn is_dead(&self) -> bool {
        self.load(Relaxed) & DEAD != 0
    }

    pub fn float(&self) {
        self.fetch_or(FLOATING, Relaxed);
    }

    /// True if the caller must now destroy the object.
    #[inline]
    pub fn release(&self) -> bool {
        tsan::release(self);
        // Release pairs with the load below, or with the last `end_turn`: whoever destroys the
        // object sees everything that was done through this reference.
        let is_last = !is_held(self.fetch_sub(REFERENCE, Release) - REFERENCE);
        if is_last {
            self.load(Acquire);
        }
        is_last
    }

    /// Gives up a reference, unless it is the last hold. True if it did.
    pub fn release_if_shared(&self) -> bool {
        tsan::release(self);
        let subtract = |word| is_held(word - REFERENCE).then_some(word - REFERENCE);
        self.fetch_update(Release, Relaxed, subtract).is_ok()
    }

    /// Adds a reference, unless the object is dead or about to be.
    pub fn try_retain(&self) -> bool {
        let add = |word| (is_held(word) && word & DEAD == 0).then_some(word + REFERENCE);
        // Acquire pairs with the store that published the object.
        self.fetch_update(AcqRel, Acquire, add).is_ok()
    }

    /// Marks the start of destruction. The extra reference keeps a destructor that retains and
    /// releases its own object from destroying it a second time.
    pub fn mark_dead(&self) {
        self.store(self.load(Relaxed) | DEAD | REFERENCE, Relaxed);
    }
}

impl Deref for Word {
    type Target = AtomicU64;

    #[inline]
    fn deref(&self) -> &AtomicU64 {
        &self.0
    }
}
