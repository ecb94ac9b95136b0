//! The end of a pool's queue that the usual task enters and leaves without the pool's lock.
//!
//! It is a ring. Each of its two ends is one word, with a position and a *credit*: how many positions
//! any thread may still claim there, by one compare-and-swap. The [`Keeper`], which lives under the
//! lock, grants that credit, and so decides when the pool has to know of a push or a pop.
//!
//! 1. Whoever takes the lock *closes* both ends, and learns how far they have moved. From then on
//!    only the keeper claims positions.
//! 2. Before the unlock it *opens* them, each with the credit that the pool's state allows.
//! 3. A pusher with no credit takes the lock. A popper with none extends it up to the tail, if the
//!    head is open.
//!
//! A thread touches a slot only after it has claimed its position, and the slot's *stamp* tells when
//! the last user is done with it. So the keeper may replace the slots while the ends are closed, once
//! it has seen each stamp settle, and nothing needs to be reclaimed later.
//!
//! | Stamp | The slot |
//! |---|---|
//! | `p` | Is empty, and belongs to the pusher of position `p` |
//! | `p + 1` | Is full, and belongs to the popper of `p`, who leaves `p + capacity` |
//!
//! Words and stamps have the low 32 bits of a position.

use std::cell::UnsafeCell;
use std::mem::{self, MaybeUninit};
use std::sync::Arc;
#[cfg(not(loom))]
use std::time::Duration;

use crossbeam_utils::{Backoff, CachePadded};

use crate::base::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
#[cfg(not(loom))]
use crate::base::sync::spin_and_nap;
use crate::base::sync::{AtomicU32, AtomicU64};

const MIN_CAPACITY: usize = if cfg!(loom) { 2 } else { 64 };
/// Small enough for a credit, and for telling a position by its low bits.
const MAX_CAPACITY: usize = 1 << 27;

/// ```text
///  63        32    31      30    29       0
/// +------------+-------+------+-----------+
/// |  position  | PAUSED| OPEN |  credit   |
/// +------------+-------+------+-----------+
/// ```
#[derive(Clone, Copy)]
struct End(u64);

impl End {
    const CREDIT: u64 = Self::OPEN - 1;
    const OPEN: u64 = 1 << 30;
    /// It was open until the lock was taken, and is likely to be so again in a moment.
    const PAUSED: u64 = 1 << 31;
    const POSITION: u64 = 1 << 32;

    fn new(position: u64, credit: Option<usize>) -> Self {
        Self(position << 32 | credit.map_or(0, |credit| Self::OPEN | credit as u64))
    }

    #[inline(always)]
    fn position(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    fn is_open(self) -> bool {
        self.0 & (Self::OPEN | Self::PAUSED) == Self::OPEN
    }

    #[inline(always)]
    fn is_paused(self) -> bool {
        self.0 & Self::PAUSED != 0
    }

    #[inline(always)]
    fn has_credit(self) -> bool {
        self.0 & Self::CREDIT != 0
    }

    #[inline(always)]
    fn after_claim(self) -> u64 {
        self.0.wrapping_add(Self::POSITION - 1)
    }
}

struct Slot<T> {
    stamp: AtomicU32,
    item: UnsafeCell<MaybeUninit<T>>,
}

impl<T> Slot<T> {
    /// Whoever it waits for is between a claim and a store. Acquire pairs with that store.
    #[inline(always)]
    fn await_stamp(&self, stamp: u32) {
        #[cold]
        #[inline(never)]
        fn wait(current: &AtomicU32, stamp: u32) {
            let look = || (current.load(Acquire) == stamp).then_some(());
            #[cfg(loom)]
            while look().is_none() {
                loom::thread::yield_now();
            }
            #[cfg(not(loom))]
            spin_and_nap(Duration::from_micros(30), look, std::thread::sleep);
        }

        if self.stamp.load(Acquire) != stamp {
            wait(&self.stamp, stamp);
        }
    }
}

fn snooze(_backoff: &Backoff) {
    #[cfg(loom)]
    loom::thread::yield_now();
    #[cfg(not(loom))]
    _backoff.snooze();
}

/// See the module.
pub struct Lane<T> {
    tail: CachePadded<AtomicU64>,
    head: CachePadded<AtomicU64>,
    /// None, or a power of two.
    slots: UnsafeCell<Box<[Slot<T>]>>,
    /// A whole position that is near all those in use.
    landmark: AtomicU64,
}

// SAFETY: a slot has one user at a time, and the slots are replaced only while they have none.
unsafe impl<T: Send> Sync for Lane<T> {}

/// What [`Lane::pop`] found.
pub enum Popped<T> {
    /// With its position.
    Item(u64, T),
    Empty,
    /// It takes the lock to tell.
    Closed,
}

/// A position at the tail. Everyone may have to wait for it, so fill it at once.
#[must_use]
pub struct Claim<'a, T>(&'a Lane<T>, u32);

impl<T> Claim<'_, T> {
    /// Gives the position. The lane may be gone by the time this returns.
    #[inline(always)]
    pub fn fill(self, item: T) -> u64 {
        let position = self.0.widen(self.1);
        // SAFETY: see the type.
        unsafe { Lane::put(self.0, self.1, item) };
        position
    }
}

impl<T> Lane<T> {
    /// `None` if it takes the lock to push.
    #[inline(always)]
    pub fn claim(&self) -> Option<Claim<'_, T>> {
        let backoff = Backoff::new();
        loop {
            let tail = End(self.tail.load(Relaxed));
            if !tail.is_open() || !tail.has_credit() {
                Self::await_opening(tail, &backoff)?;
            // Acquire pairs with `Keeper::open`, which comes after any change of the slots.
            } else if self
                .tail
                .compare_exchange(tail.0, tail.after_claim(), Acquire, Relaxed)
                .is_ok()
            {
                return Some(Claim(self, tail.position()));
            } else {
                backoff.spin();
            }
        }
    }

    #[inline(always)]
    pub fn pop(&self) -> Popped<T> {
        let backoff = Backoff::new();
        loop {
            // Acquire pairs with `Keeper::open` and with the exchange below. So the slots are current,
            // and the tail is not seen behind the head.
            let head = End(self.head.load(Acquire));
            if !head.is_open() {
                match Self::await_opening(head, &backoff) {
                    Some(()) => continue,
                    None => return Popped::Closed,
                }
            }
            let mut extended = head;
            if !head.has_credit() {
                match End(self.tail.load(Relaxed)).position().wrapping_sub(head.position()) {
                    0 => return Popped::Empty,
                    // If `head` is stale this may be anything, and the exchange fails.
                    length => extended.0 += u64::from(length) & End::CREDIT,
                }
            }
            if self.head.compare_exchange(head.0, extended.after_claim(), AcqRel, Relaxed).is_ok() {
                let position = self.widen(head.position());
                // SAFETY: that position is ours, and has been claimed by a pusher.
                return Popped::Item(position, unsafe { self.take(head.position()) });
            }
            snooze(&backoff);
        }
    }

    /// Whether anything has been pushed from `position` on. A hint, which orders nothing.
    pub fn has_pushed(&self, position: u64) -> bool {
        let tail = End(self.tail.load(Relaxed));
        tail.is_open() && tail.position() != position as u32
    }

    /// `None` if it is no use to look again. Queueing for the lock at once would keep the end closed for
    /// the next thread, and so on for ever.
    #[inline(always)]
    fn await_opening(end: End, backoff: &Backoff) -> Option<()> {
        (end.is_paused() && !backoff.is_completed() && !cfg!(loom)).then(|| backoff.snooze())
    }

    /// For a position whose slot has not been passed on.
    #[inline(always)]
    fn widen(&self, position: u32) -> u64 {
        let landmark = self.landmark.load(Relaxed);
        landmark.wrapping_add_signed((position.wrapping_sub(landmark as u32) as i32).into())
    }

    /// With the capacity.
    ///
    /// # Safety
    /// The caller has claimed `position`, and has not passed its slot on.
    #[inline(always)]
    unsafe fn slot(&self, position: u32) -> (&Slot<T>, u32) {
        // SAFETY: the keeper waits for this slot before it replaces any. There are some, since a
        // position was claimed.
        unsafe {
            let slots = &**self.slots.get();
            (slots.get_unchecked(position as usize & (slots.len() - 1)), slots.len() as u32)
        }
    }

    /// It takes a pointer, since the item may destroy the lane before this returns.
    ///
    /// # Safety
    /// The caller has claimed `position` at the tail.
    #[inline(always)]
    unsafe fn put(lane: *const Self, position: u32, item: T) {
        // SAFETY: promised by the caller, and the stamp says that the slot is ours and empty.
        unsafe {
            let (slot, _) = (*lane).slot(position);
            slot.await_stamp(position);
            (*slot.item.get()).write(item);
            slot.stamp.store(position.wrapping_add(1), Release);
        }
    }

    /// # Safety
    /// The caller has claimed `position` at the head, and it lies before the tail.
    #[inline(always)]
    unsafe fn take(&self, position: u32) -> T {
        // SAFETY: promised by the caller, and the stamp says that the slot is ours and full.
        unsafe {
            let (slot, capacity) = self.slot(position);
            slot.await_stamp(position.wrapping_add(1));
            let item = (*slot.item.get()).assume_init_read();
            slot.stamp.store(position.wrapping_add(capacity), Release);
            item
        }
    }
}

/// The lane, to the holder of the lock. Between `open` and `close` it may do nothing else.
pub struct Keeper<T> {
    lane: Arc<Lane<T>>,
    head: u64,
    tail: u64,
    capacity: usize,
    is_head_open: bool,
    is_tail_open: bool,
    /// Whether either word has anything but a position, which a closed one need not have right.
    has_flags: bool,
}

/// What has happened while the lane was open.
pub struct Traffic {
    pub pushed: usize,
    pub popped: usize,
}

impl<T> Keeper<T> {
    /// A closed and empty lane, whose first item gets that `position`.
    pub fn new(position: u64) -> Self {
        let end = || CachePadded::new(AtomicU64::new(End::new(position, None).0));
        let (slots, landmark) = (UnsafeCell::default(), AtomicU64::new(position));
        let lane = Arc::new(Lane { tail: end(), head: end(), slots, landmark });
        let (capacity, is_head_open, is_tail_open, has_flags) = Default::default();
        Self {
            lane,
            head: position,
            tail: position,
            capacity,
            is_head_open,
            is_tail_open,
            has_flags,
        }
    }

    pub fn lane(&self) -> Arc<Lane<T>> {
        self.lane.clone()
    }

    #[inline(always)]
    pub fn close(&mut self) -> Traffic {
        // Relaxed is enough: what a claimer does in its slot is seen through the stamp.
        let close = |end: &AtomicU64, is_open: &mut bool, position: &mut u64| {
            if !mem::take(is_open) {
                return 0;
            }
            let now = End(end.fetch_add(End::PAUSED, Relaxed)).position();
            let moved = now.wrapping_sub(*position as u32);
            *position += u64::from(moved);
            moved as usize
        };
        let popped = close(&self.lane.head, &mut self.is_head_open, &mut self.head);
        let pushed = close(&self.lane.tail, &mut self.is_tail_open, &mut self.tail);
        Traffic { pushed, popped }
    }

    /// Lets any thread push up to `pushes` items, which is at most its [`room`](Self::room), and pop if it
    /// `may_pop`.
    #[inline(always)]
    pub fn open(&mut self, pushes: usize, may_pop: bool) {
        assert!(pushes <= self.room());
        (self.is_tail_open, self.is_head_open) = (pushes > 0, may_pop);
        let is_open = self.is_tail_open || self.is_head_open;
        if !mem::replace(&mut self.has_flags, is_open) && !is_open {
            return;
        }
        let lane = &*self.lane;
        if self.tail - lane.landmark.load(Relaxed) > MAX_CAPACITY as u64 {
            lane.landmark.store(self.tail, Relaxed);
        }
        // The tail first, since a popper reads it. Release pairs with the claims.
        lane.tail.store(End::new(self.tail, self.is_tail_open.then_some(pushes)).0, Release);
        lane.head.store(End::new(self.head, may_pop.then_some(self.len())).0, Release);
    }

    #[inline]
    pub fn len(&self) -> usize {
        (self.tail - self.head) as usize
    }

    /// How many more fit before it has to grow.
    #[inline]
    pub fn room(&self) -> usize {
        self.capacity - self.len()
    }

    /// The position of its first item, or else of its next.
    #[inline]
    pub fn first_position(&self) -> u64 {
        self.head
    }

    #[inline]
    pub fn next_position(&self) -> u64 {
        self.tail
    }

    /// Whether it is as large as it gets, and full.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() == MAX_CAPACITY
    }

    /// Gives the position. It must not be [full](Self::is_full).
    #[inline(always)]
    pub fn push(&mut self, item: T) -> u64 {
        // Early, so that a pusher always gets a credit that is worth having.
        if self.room() <= self.capacity / 8 && self.capacity < MAX_CAPACITY {
            self.resize(MIN_CAPACITY.max(2 * self.capacity));
        }
        assert!(self.room() > 0 && !self.is_tail_open);
        self.tail += 1;
        // SAFETY: nobody else can claim it, and the position one lap before has been popped.
        unsafe { Lane::put(&*self.lane, (self.tail - 1) as u32, item) };
        self.tail - 1
    }

    /// With its position.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<(u64, T)> {
        assert!(!self.is_head_open);
        let position = Some(self.head).filter(|&it| it < self.tail)?;
        self.head += 1;
        // SAFETY: nobody else can claim it.
        Some((position, unsafe { self.lane.take(position as u32) }))
    }

    /// Uses up a position for an item that is kept elsewhere. It must be empty.
    pub fn skip(&mut self) -> u64 {
        assert!(self.len() == 0 && !self.is_head_open && !self.is_tail_open);
        let position = self.tail;
        (self.head, self.tail) = (position + 1, position + 1);
        if self.capacity > 0 {
            // SAFETY: nobody else can claim it.
            let (slot, capacity) = unsafe { self.lane.slot(position as u32) };
            slot.await_stamp(position as u32);
            slot.stamp.store((position as u32).wrapping_add(capacity), Relaxed);
        }
        position
    }

    /// Gives back the memory of a burst.
    pub fn shrink(&mut self) {
        if self.len() == 0 {
            self.resize(0);
        }
    }

    #[cold]
    #[inline(never)]
    fn resize(&mut self, capacity: usize) {
        assert!(!self.is_head_open && !self.is_tail_open);
        let slots = self.lane.slots.get();
        // SAFETY: others only read it.
        let old = unsafe { &**slots };
        // The one position from the head on that a slot stands for, and the stamp that it ends up with.
        let resting = |index: usize, capacity: usize| {
            let position =
                self.head + (index.wrapping_sub(self.head as usize) & (capacity - 1)) as u64;
            let is_full = position < self.tail;
            (position, is_full, (position as u32).wrapping_add(is_full.into()))
        };
        for (index, slot) in old.iter().enumerate() {
            slot.await_stamp(resting(index, old.len()).2);
        }
        let moved = (0..capacity).map(|index| {
            let (position, is_full, stamp) = resting(index, capacity);
            let item = match is_full {
                // SAFETY: every claimer has finished, and the old slots are freed without their items.
                true => unsafe { old[position as usize & (old.len() - 1)].item.get().read() },
                false => MaybeUninit::uninit(),
            };
            Slot { stamp: AtomicU32::new(stamp), item: UnsafeCell::new(item) }
        });
        let moved = moved.collect();
        // SAFETY: every claimer has finished, and there can be no other until the lane opens.
        unsafe { *slots = moved };
        self.capacity = capacity;
    }
}

impl<T> Drop for Keeper<T> {
    fn drop(&mut self) {
        self.close();
        while self.pop().is_some() {}
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use super::*;
    use crate::base::Instant;
    use crate::sys::ThreadProbe;

    #[test]
    fn a_popper_sleeps_while_the_pusher_of_its_slot_is_held_up() {
        let mut keeper = Keeper::new(1);
        keeper.push(0);
        keeper.pop();
        keeper.open(1, true);
        let (lane, (sender, probes)) = (keeper.lane(), mpsc::channel());
        let claim = lane.claim().unwrap();
        thread::scope(|scope| {
            let popper = scope.spawn(|| {
                sender.send(ThreadProbe::current()).unwrap();
                lane.pop()
            });
            let (probe, deadline) =
                (probes.recv().unwrap(), Instant::after(Duration::from_secs(30)));
            while probe.is_runnable() == Some(true) && !deadline.has_passed() {
                thread::sleep(Duration::from_millis(1));
            }
            let has_slept = !deadline.has_passed();
            claim.fill(7);
            assert!(matches!(popper.join().unwrap(), Popped::Item(2, 7)));
            assert!(has_slept);
        });
    }
}
