//! A coroutine until it first suspends.
//!
//! It runs as a part of its caller's [step](super::step), so what it takes or asks for counts as the caller's
//! doing. When it suspends the two part: it holds what it has taken, and the caller what it held before.

use super::{Future, RunState, step};
use crate::base::context::{self, Exchange, context};
use crate::base::sync::Ordering::Relaxed;
use crate::exec::call::running_actor;
use crate::exec::scope;

/// How often one thread had taken something. The default belongs to no thread.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(2))]
pub(super) struct TakeCount {
    thread: u16,
    takings: u32,
}

impl TakeCount {
    fn now() -> Self {
        Self { thread: (context::thread_number() as u16).max(1), takings: context().takings.get() }
    }

    /// Whether this is its thread, and has taken something since.
    pub fn is_before_a_take(self) -> bool {
        // By order, since a coroutine that suspends takes its own off the count.
        self.is_here() && context().takings.get().wrapping_sub(self.takings) as i32 > 0
    }

    fn is_here(self) -> bool {
        self.thread != 0 && self.thread == Self::now().thread
    }
}

/// Whether the last that the running actor, or else the thread, did was to take something.
fn has_just_taken() -> bool {
    context().latest_exchange.get() == Exchange::Take(running_actor())
}

impl Future {
    /// For a new one, which may turn out to be a coroutine's.
    pub(super) fn begin_first_step(&self) -> TakeCount {
        let holds = step::with_future(|caller| caller.state().holds_input);
        self.has_holding_caller.store(holds.unwrap_or_else(has_just_taken), Relaxed);
        self.scope_depth.store(scope::depth(), Relaxed);
        TakeCount::now()
    }

    /// How many scopes its caller had entered when it began.
    pub(crate) fn scope_depth(&self) -> u8 {
        self.scope_depth.load(Relaxed)
    }

    /// Call whenever its call is about to suspend. `start` is from [`Future::begin_first_step`].
    #[inline]
    pub(super) fn end_first_step(&self, start: TakeCount) {
        // One that has taken nothing, and has ended on a put, has passed on what its caller held.
        if context().latest_exchange.get() != Exchange::Put || start.is_before_a_take() {
            self.part_from_caller(start);
        }
    }

    #[inline(never)]
    fn part_from_caller(&self, start: TakeCount) {
        if !start.is_here() {
            return;
        }
        let has_taken = start.is_before_a_take();
        let mut state = self.state();
        // Each later step has claimed it.
        if state.run_state != RunState::Waiting {
            return;
        }
        state.holds_input |= has_taken && has_just_taken();
        drop(state);

        // A host may also keep a promise, and have a later call suspend with it.
        let is_creator = |caller: &Self| {
            self.parent.as_ref().is_some_and(|parent| parent.is(caller))
                && caller.steps.load(Relaxed) == self.parent_steps
        };
        if !step::with_future(is_creator).unwrap_or(self.parent.is_none()) {
            return;
        }
        let held = self.has_holding_caller.load(Relaxed);
        step::with_future(|caller| {
            let mut state = caller.state();
            state.holds_input = held || (state.holds_input && !has_taken);
        });
        // The caller may be in a first step too.
        context().takings.set(start.takings);
        let latest = if held { Exchange::Take(running_actor()) } else { Exchange::Request };
        context().latest_exchange.set(latest);
    }
}
