//! Giving back what an answer used up, such as a signal or a tuple, if nobody has the use of it.

use std::mem;
use std::sync::Arc;

use super::{Future, FutureBody, Outcome, State, step};
use crate::base::sync::Ordering;
use crate::base::{Handle, Mutex, Value};

/// Every future that passes the answer on shares this. It is paid at most once: when a reader gives
/// up, or when the last of those futures goes and none was read. So dropping it may run host code.
#[derive(Clone)]
pub(super) struct Refund(Arc<Mutex<RefundState>>);

struct RefundState {
    give_back: Option<Box<dyn FnOnce(Value) + Send>>,
    /// Whether the answer uses something up, and nobody has read it.
    is_unspent: bool,
    /// Whether it is due if no reader comes.
    is_owed: bool,
    /// Kept for that, while it is unspent.
    answer: Option<Value>,
    /// For an answer that is made of others: theirs, each with its value.
    parts: Vec<(Refund, Value)>,
}

impl Drop for RefundState {
    fn drop(&mut self) {
        if let Some((give_back, answer)) = self.give_back.take().zip(self.answer.take())
            && self.is_owed
        {
            give_back(answer);
        }
        // Parts nest to any depth, so none of this file recurses through them.
        while let Some((Refund(part), _)) = self.parts.pop() {
            Arc::into_inner(part).inspect(|last| self.parts.append(&mut last.lock().parts));
        }
    }
}

impl Refund {
    pub fn of_parts(parts: Vec<(Self, Value)>) -> Self {
        let is_unspent = parts.iter().any(|(part, _)| part.is_unspent());
        let state =
            RefundState { give_back: None, is_unspent, is_owed: false, answer: None, parts };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn is_unspent(&self) -> bool {
        self.0.lock().is_unspent
    }

    pub fn pay(&self, outcome: &Outcome) {
        let Ok(answer) = outcome else { return };
        let mut unpaid = vec![(self.clone(), answer.clone())];
        while let Some((Self(state), answer)) = unpaid.pop() {
            let mut state = state.lock();
            unpaid.append(&mut state.parts);
            let give_back = state.give_back.take();
            drop(state);
            give_back.into_iter().for_each(|give_back| give_back(answer.clone()));
        }
    }

    /// It runs no host code.
    pub fn note_answer(&self, answer: &Value) {
        let mut state = self.0.lock();
        if state.is_unspent && state.give_back.is_some() {
            state.answer.get_or_insert_with(|| answer.clone());
        }
    }

    /// The caller holds the answer, so this runs no host code.
    pub fn note_read(&self) {
        self.change_with_parts(|state| {
            state.answer = None;
            mem::take(&mut state.is_unspent)
        });
    }

    /// Makes it due if no reader comes.
    pub fn owe(&self) {
        self.change_with_parts(|state| !mem::replace(&mut state.is_owed, true));
    }

    /// It goes on to the parts of each refund for which `change` is true.
    fn change_with_parts(&self, change: fn(&mut RefundState) -> bool) {
        let mut parts = Vec::new();
        let mut next = Some(self.clone());
        while let Some(Self(state)) = next {
            let mut state = state.lock();
            if change(&mut state) {
                parts.extend(state.parts.iter().map(|(part, _)| part.clone()));
            }
            next = parts.pop();
        }
    }
}

impl Future {
    /// Has `refund` undo its answer for a reader that gives up, and lets a cancel reach it. Unless the
    /// future is a quiet one, that also happens if the answer is never read. It does nothing once the
    /// future is settled.
    ///
    /// Set the subject first: a wait for a tuple, a signal or a value uses something up, and so
    /// fails here if the running [step] may take nothing.
    pub(crate) fn set_refund(&self, refund: impl FnOnce(Value) + Send + 'static) {
        let is_owed = !self.is_read.load(Ordering::Relaxed);
        let mut state = self.state();
        // A later refund replaces the first for an answer that keeps nothing from anyone.
        let is_unspent = state.refund.is_none() && self.subject().is_input();
        let give_back = Some(Box::new(refund) as _);
        let unpaid =
            RefundState { give_back, is_unspent, is_owed, answer: None, parts: Vec::new() };
        let mut refund = Some(Refund(Arc::new(Mutex::new(unpaid))));
        if state.outcome.is_none() {
            mem::swap(&mut state.refund, &mut refund);
        }
        drop(state);
        if is_unspent && let Err(refusal) = step::request(self.downgrade()) {
            self.settle(Err(refusal));
        }
    }
}

/// What goes with an answer when one future passes it on to another.
pub(super) struct Legacy {
    refund: Option<Refund>,
    has_taken: bool,
}

impl Legacy {
    /// What this keeps in exchange is dropped with it, after the lock.
    #[inline]
    pub fn give_to(&mut self, state: &mut State) {
        state.has_taken |= self.has_taken;
        if self.refund.is_some() {
            mem::swap(&mut state.refund, &mut self.refund);
        }
    }

    pub fn has_refund(&self) -> bool {
        self.refund.is_some()
    }

    /// For an answer that the other future would not take.
    pub fn refund(&self, outcome: &Outcome) {
        self.refund.as_ref().inspect(|refund| refund.pay(outcome));
    }
}

impl FutureBody {
    /// For a listener that passes the answer on.
    #[inline]
    pub(super) fn legacy(&self) -> Legacy {
        let state = self.state();
        let (has_refund, has_taken) = (state.refund.is_some(), state.has_taken);
        drop(state);
        Legacy { refund: has_refund.then(|| self.delegate_refund()).flatten(), has_taken }
    }

    /// Gives back what `outcome` used up, if anything.
    pub(super) fn refund(&self, outcome: &Outcome) {
        let refund = self.state().refund.clone();
        refund.inspect(|refund| refund.pay(outcome));
    }

    /// Its refund, for a reader that no longer listens, unless there is or was another.
    pub(super) fn sole_refund(&self) -> Option<Refund> {
        let state = self.state();
        state.refund.clone().filter(|_| !state.was_shared && state.listeners.readers() == 0)
    }

    /// For a listener that passes the answer on. If the refund cannot go with it, the answer counts
    /// as read.
    pub(super) fn delegate_refund(&self) -> Option<Refund> {
        self.sole_refund().or_else(|| {
            self.state().refund.as_ref().inspect(|refund| refund.note_read());
            None
        })
    }
}
