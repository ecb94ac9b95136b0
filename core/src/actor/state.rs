//! An actor's transitions on its [`Word`].
//!
//! The message count decides who may run the actor. The sender that raises it from zero gets the
//! turn, and passes it to an executor. A turn subtracts what it ran, once, at its end, and keeps
//! the actor if the count is still above zero. A new actor starts with a count of one, as if its
//! creator were in a turn, so nothing runs before `start` ends that turn.

use crate::base::handle::word::{self, DEAD, FIRST_FLAG, MESSAGE, Word};
use crate::base::sync::AtomicU32;
use crate::base::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::base::tsan;

/// New messages are refused, but not replies.
const CLOSING: u64 = FIRST_FLAG;
/// Replies are refused too.
const CLOSED: u64 = FIRST_FLAG << 1;
/// Flips at the end of each turn. See [`TurnProgress`].
const PARITY: u64 = FIRST_FLAG << 2;
/// Each send has to be admitted: its mailbox has a capacity, or it is winding down. It stays set.
pub const GUARDED: u64 = FIRST_FLAG << 3;

/// The bits of a new actor's word.
pub const UNSTARTED: u64 = MESSAGE;

/// Far enough below the field's 2^28 that racing senders cannot overflow it unseen.
pub const MAX_MESSAGES: u64 = 250_000_000;
/// The bit of the count that is set well before that limit.
const CROWDED: u64 = MESSAGE << MAX_MESSAGES.ilog2();

/// The word at one moment.
#[derive(Clone, Copy)]
pub struct State(u64);

impl State {
    /// Queued messages, and those that the current turn has run.
    #[inline]
    pub fn messages(self) -> u64 {
        self.0 / MESSAGE
    }

    /// Whether it is open, and far from the limit of messages. One test tells.
    #[inline]
    pub fn is_accepting(self) -> bool {
        self.0 & (CLOSING | DEAD | CROWDED) == 0
    }

    /// The same, and it is not guarded either.
    #[inline]
    pub fn is_accepting_freely(self) -> bool {
        self.0 & (CLOSING | DEAD | CROWDED | GUARDED) == 0
    }

    /// Whether a message that was counted needs only to be delivered.
    #[inline]
    pub fn is_open_and_owned(self) -> bool {
        self.0 & (CLOSING | DEAD | word::FLOATING) == 0
    }

    #[inline]
    pub fn is_closing(self) -> bool {
        self.0 & (CLOSING | DEAD) != 0
    }

    #[inline]
    pub fn is_closed(self) -> bool {
        self.0 & (CLOSED | DEAD) != 0
    }
}

/// What the thread that ended a turn must do next.
#[derive(Debug, PartialEq, Eq)]
pub enum AfterTurn {
    /// It still has the actor.
    RunAgain,
    /// It must not touch the actor any more.
    Idle,
    Destroy,
}

impl Word {
    #[inline]
    pub(super) fn state(&self) -> State {
        // Acquire pairs with `end_turn`: whoever sees no messages sees all that they did.
        State(self.load(Acquire))
    }

    /// Counts a message, which the caller must then put in the mailbox. If there were none
    /// before, the caller has the turn.
    #[inline]
    pub(super) fn add_message(&self) -> State {
        self.add_messages(1)
    }

    #[inline]
    pub(super) fn add_messages(&self, count: usize) -> State {
        let before = self.count_messages(count);
        self.adopt(before);
        before
    }

    /// Like `add_message`, for a sender that does not keep the actor alive. `None` unless something does,
    /// and the message needs only to be delivered.
    #[inline]
    pub(super) fn add_message_if_free(&self) -> Option<State> {
        let add = |word: u64| {
            let is_free = State(word).is_accepting_freely() && word & word::FLOATING == 0;
            (is_free && word::is_held(word)).then_some(word + MESSAGE)
        };
        // As in `count_messages`.
        self.fetch_update(AcqRel, Relaxed, add).ok().map(State)
    }

    /// The first half of that. Unless the actor [is owned](State::is_open_and_owned), call `adopt`.
    #[inline]
    pub(super) fn count_messages(&self, count: usize) -> State {
        // Acquire pairs with `end_turn`, which is how one turn sees the last one's writes.
        State(self.fetch_add(count as u64 * MESSAGE, AcqRel))
    }

    #[inline]
    pub(super) fn adopt(&self, before: State) {
        self.adopt_if_floating(before.0);
    }

    /// False if it was closing already.
    pub(super) fn begin_closing(&self) -> bool {
        !State(self.fetch_or(CLOSING, AcqRel)).is_closing()
    }

    pub(super) fn guard(&self) {
        self.fetch_or(GUARDED, AcqRel);
    }

    /// Refuses replies from now on.
    pub(super) fn close(&self) {
        self.fetch_or(CLOSED, AcqRel);
    }

    /// Refuses replies from now on, if the count is still `messages`.
    pub(super) fn finish_closing(&self, messages: u64) -> bool {
        let close = |word| (State(word).messages() == messages).then_some(word | CLOSED);
        self.fetch_update(AcqRel, Acquire, close).is_ok()
    }
}

/// How far the current turn has come, so that the count of events is exact in the middle of one.
///
/// The high half numbers the turn, and the low half counts its finished messages. They are still
/// in the word's count while the word's `PARITY` equals the turn's. Only a turn writes this.
pub struct TurnProgress(AtomicU32);

/// The most messages that one turn can count.
pub const MAX_BATCH: u32 = 0xFFFF;
const TURN: u32 = MAX_BATCH + 1;

impl TurnProgress {
    /// In the creator's turn, whose one message is not an event.
    pub fn unstarted() -> Self {
        Self(AtomicU32::new(1))
    }

    #[inline]
    pub fn begin_turn(&self) {
        tsan::acquire(self);
        self.begin_turn_unwatched();
    }

    /// The same, for a caller that tells any [sanitizer](tsan) itself.
    #[inline]
    pub fn begin_turn_unwatched(&self) {
        let next_turn = (self.0.load(Relaxed) | MAX_BATCH).wrapping_add(1);
        self.0.store(next_turn, Release);
    }

    /// Counts one more message as finished.
    #[inline]
    pub fn advance(&self) {
        tsan::release(self);
        self.advance_unwatched();
    }

    /// The same, for a caller that knows that no [sanitizer](tsan) watches.
    #[inline]
    pub fn advance_unwatched(&self) {
        // Release pairs with `unfinished`.
        self.0.store(self.0.load(Relaxed) + 1, Release);
    }

    #[inline]
    pub fn finished(&self) -> u32 {
        self.0.load(Relaxed) % TURN
    }

    /// Changes whenever a turn begins or a message ends.
    pub fn stamp(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Takes the finished messages off `word`, which belongs to the same actor. That may free the
    /// actor at once, and both of these with it.
    #[inline]
    pub fn end_turn(&self, word: &Word) -> AfterTurn {
        let progress = self.0.load(Relaxed);
        // Plus for an even turn, and minus for an odd one.
        let flip = PARITY.wrapping_sub(u64::from(progress & TURN) / (u64::from(TURN) / PARITY / 2));
        let change = flip.wrapping_sub(u64::from(progress % TURN) * MESSAGE);
        // Release pairs with `add_message` and `state`. Acquire pairs with `Word::release`.
        let after = word.fetch_add(change, AcqRel).wrapping_add(change);
        #[cold]
        #[inline(never)]
        fn not_idle(word: u64) -> AfterTurn {
            if word >= MESSAGE { AfterTurn::RunAgain } else { AfterTurn::Destroy }
        }
        if (word::REFERENCE..MESSAGE).contains(&after) { AfterTurn::Idle } else { not_idle(after) }
    }

    /// The messages that were queued or running at some moment during this call.
    pub fn unfinished(&self, word: &Word) -> u64 {
        self.unfinished_and_turn(word).0
    }

    /// The same, and whether a turn was under way then.
    pub fn unfinished_and_turn(&self, word: &Word) -> (u64, bool) {
        loop {
            let progress = self.0.load(Acquire);
            let state = word.state();
            if self.0.load(Acquire) == progress {
                tsan::acquire(self);
                let turn_is_open = is_odd(progress) == (state.0 & PARITY != 0);
                let finished = if turn_is_open { progress % TURN } else { 0 };
                return (state.messages() - u64::from(finished), turn_is_open);
            }
        }
    }
}

fn is_odd(progress: u32) -> bool {
    progress & TURN != 0
}
