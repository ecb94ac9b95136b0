//! Sending many messages, with one atomic operation on each shared word for a whole chunk.
//!
//! A chunk's first message is reserved as any other is, so it may wait or be refused. The rest join
//! it only if there is room at once, and a builder that has to wait for room ends the chunk. So a
//! sender never waits for room while it holds messages or permits back, and the bounds, the muting and
//! the refusals are those of a loop.

use std::cell::Cell;
use std::ffi::c_void;
use std::fmt::Display;

use super::send::Counted;
use super::state::MAX_MESSAGES;
use super::{Actor, Delivery};
use crate::base::context::{Slot, context, slot};
use crate::base::runtime::{self, Observer};
use crate::base::task::Chain;
use crate::base::{Draft, Flag, Handle, Lent, Result, Shape, Task, tsan};

/// Enough that the atomic operations no longer show, and few enough that the receiver finds the
/// messages in a cache.
const CHUNK_MESSAGES: usize = 256;
const CHUNK_BYTES: usize = 64 << 10;

impl Lent<'_, Actor> {
    /// Sends up to `count` messages, which `what` describes in the log. It ends early at a refusal,
    /// or if `build` returns false. `announce` is called before each one that may be traced.
    ///
    /// # Safety
    /// If `build` returns true, it has filled in the payload that it was given.
    #[inline]
    pub unsafe fn send_all(
        self,
        mut count: usize,
        shape: &Shape,
        delivery: Delivery,
        what: impl Display,
        announce: impl Fn(),
        mut build: impl FnMut(*mut c_void) -> bool,
    ) -> Result {
        // An early chunk may run, and give up the last hold.
        let (actor, thread) = (self.hold(), context());
        let (generation, is_watched) = (runtime::generation(), tsan::are_watched());
        let most = (CHUNK_BYTES / shape.size().max(1)).clamp(1, CHUNK_MESSAGES);
        while count > 0 {
            let mut draft = actor.reserve(shape, delivery, &what)?;
            let holds_permits = draft.has(Flag::HoldsPermit);
            let flags = delivery.flags_with(holds_permits);
            let chunk = Chunk {
                actor: &actor,
                delivery,
                announce: &announce,
                holds_permits,
                built: Cell::default(),
                has_lent_permit: Cell::new(false),
                room: Cell::new(actor.admit_more(count.min(most) - 1, &draft)),
                outcome: Cell::new(Ok(())),
            };
            count = chunk.fill(|| {
                let mut left = count;
                loop {
                    let payload = draft.payload();
                    let is_built =
                        if is_watched { watched(&mut build, payload) } else { build(payload) };
                    runtime::end_if_child_of(generation);
                    if !is_built {
                        chunk.room.update(|room| room + usize::from(!chunk.has_lent_permit.get()));
                        return 0;
                    }
                    // SAFETY: promised by the caller.
                    let task = unsafe {
                        if is_watched { draft.finish() } else { draft.finish_unwatched() }
                    };
                    if chunk.has_lent_permit.get() {
                        chunk.push_with_new_permit(task, &what);
                        return left - 1;
                    }
                    chunk.push(task);
                    left -= 1;
                    let Some(room) = chunk.room.get().checked_sub(1) else { return left };
                    // The next reserve reports a lack of memory.
                    let cached = Draft::from_cache(shape, actor.header(), flags, &thread.cache);
                    let Some(next) = cached.or_else(|| actor.another_draft(shape, flags)) else {
                        return left;
                    };
                    chunk.room.set(room);
                    draft = next;
                }
            });
            chunk.queue();
            chunk.outcome.into_inner()?;
        }
        Ok(())
    }
}

/// Messages that have been admitted, and are not yet in the mailbox.
struct Chunk<'a> {
    actor: &'a Actor,
    delivery: Delivery,
    announce: &'a dyn Fn(),
    holds_permits: bool,
    built: Cell<Chain>,
    /// How many more were admitted, beyond the one that is being built.
    room: Cell<usize>,
    /// Whether the one that is being built has given its permit back, since its builder had to wait.
    has_lent_permit: Cell<bool>,
    outcome: Cell<Result>,
}

impl Slot for slot::Chunks {
    type Value<'a> = dyn Fn() + 'a;
}

/// Call before a wait for room, since the chunks that this thread is building may have taken all of
/// it. Hold no lock.
pub(super) fn queue_chunks() {
    context().chunks.with(|queue| _ = queue.inspect(|queue| queue()));
}

impl Chunk<'_> {
    /// Runs `build`, during which [`queue_chunks`] finds this one.
    #[inline]
    fn fill<T>(&self, build: impl FnOnce() -> T) -> T {
        let chunks = &context().chunks;
        chunks.with(|outer| {
            let queue = || {
                outer.inspect(|queue| queue());
                self.queue();
                if self.holds_permits && !self.has_lent_permit.replace(true) {
                    self.actor.refund_permit();
                }
            };
            chunks.set(Some(&queue), build)
        })
    }

    #[inline]
    fn push(&self, task: Task) {
        let mut built = self.built.take();
        built.push(task);
        self.built.set(built);
    }

    /// Admits `task` as a loop would, which reads an item before it reserves.
    #[cold]
    fn push_with_new_permit(&self, task: Task, what: &dyn Display) {
        match self.actor.admit(self.actor.word().state(), self.delivery) {
            Ok(holds_permit) => self.push(task.with_if(Flag::HoldsPermit, holds_permit)),
            Err(error) => self.outcome.set(Err(self.delivery.report(what, error))),
        }
    }

    /// Commits those that are built, and gives back the rest of the room.
    fn queue(&self) {
        let (built, room) = (self.built.take(), self.room.take());
        if let Err(error) = self.actor.commit_chain(built, self.delivery, self.announce) {
            self.outcome.set(Err(error));
        }
        if self.holds_permits {
            (0..room).for_each(|_| self.actor.refund_permit());
        }
    }
}

#[cold]
fn watched(build: &mut impl FnMut(*mut c_void) -> bool, payload: *mut c_void) -> bool {
    tsan::in_host(|| build(payload))
}

impl Actor {
    #[cold]
    fn another_draft(&self, shape: &Shape, flags: u16) -> Option<Draft> {
        let mut draft = Draft::new(shape, self.header()).ok()?;
        draft.add_flags(flags);
        Some(draft)
    }

    /// How many of `wanted` messages may follow `first`, which has just been admitted.
    fn admit_more(&self, wanted: usize, first: &Draft) -> usize {
        let is_near_limit = self.word().state().messages() + wanted as u64 >= MAX_MESSAGES;
        if is_near_limit || !Self::is_plain(first) || Observer::is_any_tracing() {
            return 0;
        }
        let semaphore = self.semaphore().filter(|_| first.has(Flag::HoldsPermit));
        semaphore.map_or(wanted, |semaphore| semaphore.try_acquire_up_to(wanted))
    }

    fn commit_chain(&self, mut chain: Chain, delivery: Delivery, announce: impl Fn()) -> Result {
        if chain.len() > 1 && !Observer::is_any_tracing() {
            let committed = Counted::commit_chain(self, chain, delivery);
            return committed.map_err(|error| delivery.report("a message", error));
        }
        chain.try_for_each(|task| {
            announce();
            Lent::new(self).commit(task)
        })
    }
}
