//! Giving back what an answer used up, such as a signal or a tuple, if nobody has the use of it.

use std::sync::Arc;

use super::{FutureBody, Outcome};
use crate::sync::{Mutex, Ordering};
use crate::value::Value;

/// Every future that passes the answer on shares this. It is paid at most once: when a reader gives
/// up, or when the last of those futures goes and none was read. So dropping it may run host code.
#[derive(Clone)]
pub(super) struct Refund(Arc<Mutex<Debt>>);

struct Debt {
    give_back: Option<Box<dyn FnOnce(Value) + Send>>,
    /// Whether it is due if no reader comes.
    is_owed: bool,
    /// Kept for that.
    answer: Option<Value>,
    /// For an answer that is made of others: theirs, each with its value.
    parts: Vec<(Refund, Value)>,
}

impl Drop for Debt {
    fn drop(&mut self) {
        if let Some((give_back, answer)) = self.give_back.take().zip(self.answer.take()) {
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
        Self(Arc::new(Mutex::new(Debt { give_back: None, is_owed: false, answer: None, parts })))
    }

    pub fn pay(&self, outcome: &Outcome) {
        let Ok(answer) = outcome else { return };
        let mut unpaid = vec![(self.clone(), answer.clone())];
        while let Some((Self(debt), answer)) = unpaid.pop() {
            let mut debt = debt.lock();
            unpaid.append(&mut debt.parts);
            let give_back = debt.give_back.take();
            drop(debt);
            give_back.into_iter().for_each(|give_back| give_back(answer.clone()));
        }
    }

    /// It runs no host code.
    pub fn note_answer(&self, answer: &Value) {
        let mut debt = self.0.lock();
        if debt.is_owed {
            debt.answer.get_or_insert_with(|| answer.clone());
        }
    }

    /// The caller holds the answer, so this runs no host code.
    pub fn note_read(&self) {
        let mut parts = Vec::new();
        let mut next = Some(self.clone());
        while let Some(Self(debt)) = next {
            let mut debt = debt.lock();
            (debt.is_owed, debt.answer) = (false, None);
            parts.extend(debt.parts.iter().map(|(part, _)| part.clone()));
            next = parts.pop();
        }
    }
}

impl FutureBody {
    /// Marks its answer as using something up, which `refund` gives back. Unless the future is a
    /// quiet one, that also happens if the answer is never read.
    pub(crate) fn set_refund(&self, refund: impl FnOnce(Value) + Send + 'static) {
        let is_owed = !self.is_read.load(Ordering::Relaxed);
        let debt =
            Debt { give_back: Some(Box::new(refund)), is_owed, answer: None, parts: Vec::new() };
        self.share_refund(Refund(Arc::new(Mutex::new(debt))));
    }

    /// Does nothing once it is settled.
    pub(super) fn share_refund(&self, refund: Refund) {
        let (mut state, mut refund) = (self.state.lock(), Some(refund));
        if state.outcome.is_none() {
            std::mem::swap(&mut state.refund, &mut refund);
        }
        drop(state);
    }

    /// Gives back what `outcome` used up, if anything.
    pub(super) fn refund(&self, outcome: &Outcome) {
        let refund = self.state.lock().refund.clone();
        refund.inspect(|refund| refund.pay(outcome));
    }

    /// Its refund, for a reader that no longer listens, unless there is or was another.
    pub(super) fn sole_refund(&self) -> Option<Refund> {
        let state = self.state.lock();
        state.refund.clone().filter(|_| !state.was_shared && !state.has_readers(1))
    }

    /// For a listener that passes the answer on. If the refund cannot go with it, the answer counts
    /// as read.
    pub(super) fn delegate_refund(&self) -> Option<Refund> {
        self.sole_refund().or_else(|| {
            self.state.lock().refund.as_ref().inspect(|refund| refund.note_read());
            None
        })
    }
}
