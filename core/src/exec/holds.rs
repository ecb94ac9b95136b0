//! Things that are kept only to be dropped together, in the order in which they came.

use crate::base::LazyBox;

/// Most have one at most, which needs no list.
#[derive(Default)]
pub(crate) struct Holds {
    first: Option<Box<dyn Send>>,
    later: LazyBox<Vec<Box<dyn Send>>>,
}

impl Holds {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    #[inline]
    pub fn push(&mut self, thing: Box<dyn Send>) {
        match self.first {
            None => self.first = Some(thing),
            Some(_) => self.later.get().push(thing),
        }
    }
}
