//! A [timed](super::deadline) future whose deadline has passed, while something keeps it from timing out.
//!
//! It tries again when that *obstacle* suspends or is settled. If the obstacle holds a tuple, a signal or a
//! value, it also does when a call that the obstacle waits for, a *helper*, comes to wait for more. An
//! attempt looks at everything that the future waits for, so the other moves of a helper cause none.

use std::mem;

use super::cancel::Mode;
use super::{Edges, Future};
use crate::base::{Handle, Weak};

/// The overdue futures that depend on another.
#[derive(Default)]
pub(super) struct Overdue {
    /// Those whose obstacle it is.
    held_up: Vec<Weak<Future>>,
    /// Those whose obstacle it helps.
    helped: Vec<Weak<Future>>,
}

fn add(list: &mut Vec<Weak<Future>>, timed: &Future) {
    if !list.iter().any(|it| it.is(timed)) {
        list.push(timed.downgrade());
    }
}

impl Edges {
    /// Notes that their future is the obstacle of `timed`.
    pub(super) fn hold_up(&mut self, timed: &Future) {
        add(&mut self.rare.get().overdue.held_up, timed);
    }

    /// Notes that their future helps the obstacle of `timed`.
    pub(super) fn help_hold_up(&mut self, timed: &Future) {
        add(&mut self.rare.get().overdue.helped, timed);
    }

    #[inline]
    pub(super) fn has_overdue(&self) -> bool {
        let overdue = self.rare.peek().map(|rare| &rare.overdue);
        overdue.is_some_and(|it| !it.held_up.is_empty() || !it.helped.is_empty())
    }

    pub(super) fn take_overdue(&mut self) -> Overdue {
        self.rare.peek_mut().map(|rare| mem::take(&mut rare.overdue)).unwrap_or_default()
    }
}

impl Overdue {
    /// For a future that has been settled. False if any has to wait on. Hold no lock.
    #[cold]
    pub fn try_again(self) -> bool {
        let mut are_over = true;
        for timed in self.held_up.iter().filter_map(Weak::upgrade) {
            timed.give_up(Mode::Expire);
            are_over &= timed.is_ready();
        }
        are_over
    }

    /// The same, for a `call` that has suspended. What it now waits for helps too.
    pub fn try_again_after_step(self, call: &Future) -> bool {
        for timed in self.helped.iter().filter_map(Weak::upgrade).filter(|it| !it.is_ready()) {
            let note = |edges: &mut Edges| edges.help_hold_up(&timed);
            if call.leads_to_input(|state| state.edges().into_iter().for_each(note)) {
                timed.give_up(Mode::Expire);
            }
        }
        self.try_again()
    }
}
