//! What a future keeps under its lock.

use std::mem::ManuallyDrop;

use super::awaiting::Registration;
use super::cell_box::CellBox;
use super::deadline::Deadline;
use super::listeners::Listeners;
use super::overdue::Overdue;
use super::refund::Refund;
use super::step::Lineage;
use super::upstream::Upstream;
use super::{Future, FutureBody, Outcome};
use crate::base::sync::Locked;
use crate::base::{Error, Header, LazyBox, Task, Weak};
use crate::exec::holds::Holds;

#[derive(Default)]
pub(super) struct State {
    pub outcome: Option<Outcome>,
    pub listeners: Listeners,
    /// A call that has not started. It is here, and not in its mailbox, so that a cancel frees it.
    pub call: Option<Task>,
    /// The actor that must take a turn for the answer to come, if that is known.
    pub owner: Option<Weak<Header>>,
    /// Most futures have none, and so fit a cell of half the size.
    pub edges: Option<CellBox<Edges>>,
    /// Whether a search for a deadlock has followed its needs.
    pub is_searched: bool,
    /// Present if its answer uses something up, such as a signal, which a cancel must not lose.
    pub refund: Option<Refund>,
    /// Whether it had several readers when it was settled.
    pub was_shared: bool,
    /// A listener is to pay the refund as soon as it is settled.
    pub is_refund_due: bool,
    /// Whether it is the future of an `ask`.
    pub is_call: bool,
    pub run_state: RunState,
    /// Whether the [step](super::step) that is running, or that gave the answer, has taken something.
    pub has_taken: bool,
    /// Whether its call has taken something in any step, and has not since put a tuple or asked for more.
    pub holds_input: bool,
    /// Its call is to be cancelled when it next suspends.
    pub is_withdrawn: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum RunState {
    #[default]
    Waiting,
    /// The answer is being worked out, and it is too late to cancel.
    Claimed,
}

/// What a future has only until it is settled. A coroutine's serve all its awaits.
#[derive(Default)]
pub(super) struct Edges {
    pub holds: Holds,
    pub upstream: Upstream,
    /// Whether it [needs](super::needs) the futures of `upstream`, and not `other_needs`.
    pub needs_upstream: bool,
    /// It is withdrawn, but not to be cancelled, since a call that holds something waits for it.
    pub is_spared: bool,
    /// How to wake its suspended call.
    pub registration: Option<Registration>,
    pub grandparents: Option<Lineage>,
    pub deadline: Option<Deadline>,
    pub rare: LazyBox<RareEdges>,
}

/// Those that a plain await or a deadline that is met does without, and so need not build or drop.
#[derive(Default)]
pub(super) struct RareEdges {
    pub other_needs: Vec<Weak<Future>>,
    /// The waits for something to use up that its call has begun, and may hold without awaiting.
    pub requests: Vec<Weak<Future>>,
    /// Set once its deadline has passed.
    pub timeout: Option<Error>,
    pub overdue: Overdue,
}

impl Edges {
    #[inline(always)]
    pub fn needing(upstream: Upstream) -> Self {
        // Spelled out, so that it is built in its cell.
        let (holds, registration, grandparents, deadline, rare) = Default::default();
        Self {
            holds,
            upstream,
            needs_upstream: true,
            is_spared: false,
            registration,
            grandparents,
            deadline,
            rare,
        }
    }

    #[inline(never)]
    pub fn descended_from(grandparents: Lineage) -> CellBox<Self> {
        CellBox::new(|| Self { grandparents: Some(grandparents), ..Self::default() })
    }

    /// Whether they are a timed future's, whose end needs nothing but a drop.
    #[inline]
    pub fn is_only_deadline(&self) -> bool {
        matches!(self.upstream, Upstream::Timed(_)) && self.holds.is_empty() && !self.has_overdue()
    }

    /// For a future that has been settled. Hold no lock.
    #[inline]
    pub fn end(mut edges: CellBox<Self>) {
        let registration = edges.registration.take();
        if edges.has_overdue() {
            edges.take_overdue().try_again();
        }
        drop(edges);
        registration.into_iter().for_each(Registration::wake);
    }
}

impl State {
    #[inline]
    pub fn rare_edges(&self) -> Option<&RareEdges> {
        self.edges.as_ref()?.rare.peek()
    }

    /// `None` once it is settled.
    #[inline]
    pub fn edges(&mut self) -> Option<&mut Edges> {
        #[inline(never)]
        fn create() -> CellBox<Edges> {
            CellBox::new(Edges::default)
        }
        self.outcome.is_none().then(|| &mut **self.edges.get_or_insert_with(create))
    }
}

// SAFETY: the state is `Send`, and a shared borrow reaches it only under the lock.
unsafe impl Sync for FutureBody {}

impl FutureBody {
    #[inline]
    pub(super) fn state(&self) -> Locked<'_, ManuallyDrop<State>> {
        // SAFETY: these two methods are the only ways to it.
        unsafe { self.lock.lock().guarding(&self.state) }
    }

    /// `None` if it stays locked for a moment.
    pub(super) fn state_briefly(&self) -> Option<Locked<'_, ManuallyDrop<State>>> {
        // SAFETY: as above.
        Some(unsafe { self.lock.lock_briefly()?.guarding(&self.state) })
    }
}
