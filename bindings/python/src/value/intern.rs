//! Gives equal objects one key, so that a space compares keys and runs no Python code.
//!
//! Equal objects form a group, and each is a member for as long as its value lives. A new object is
//! compared with one member of each group that has its hash, outside the table's lock.
//!
//! Only attached threads take that lock, and they run no Python code under it. So it is free at a
//! fork, which has the GIL or else stops the world, and the child goes on with the same table.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::runtime::prelude::*;

pub static IS_EQUAL: Hook = Hook::new();

/// Its number, which rises with each new group. Its address is the key.
type Group = Arc<u64>;
/// A member's hash, the number of its group, and its own number.
type Place = (isize, u64, u64);

struct Table {
    members: BTreeMap<Place, (Py<PyAny>, Group)>,
    last_number: u64,
}

fn table(_attached: Python<'_>) -> MutexGuard<'static, Table> {
    static TABLE: Mutex<Table> = Mutex::new(Table { members: BTreeMap::new(), last_number: 0 });
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Table {
    /// The first member with that hash, from `place` on.
    fn first_from(&self, place: Place) -> Option<(&Place, &(Py<PyAny>, Group))> {
        self.members.range(place..).next().filter(|it| it.0.0 == place.0)
    }

    /// To `group`, or else to a new one.
    fn add(&mut self, object: &Object<'_>, hash: isize, group: Option<Group>) -> Interned {
        self.last_number += 1;
        let group = group.unwrap_or_else(|| Arc::new(self.last_number));
        let place = (hash, *group, self.last_number);
        self.members.insert(place, (object.clone().unbind(), group.clone()));
        Interned { place, group }
    }
}

/// Keeps an object in the table. It may be dropped on any thread.
pub struct Interned {
    place: Place,
    group: Group,
}

impl Interned {
    pub fn new(object: &Object<'_>, hash: isize) -> PyResult<Self> {
        let py = object.py();
        // Groups that are added during a comparison have higher numbers, so none is missed.
        let (mut next, mut equal) = ((hash, 0, 0), None);
        loop {
            let mut table = table(py);
            let Some((&(_, _, member), (other, group))) = table.first_from(next) else {
                return Ok(table.add(object, hash, None));
            };
            if equal == Some(**group) || other.is(object) {
                let group = group.clone();
                return Ok(table.add(object, hash, Some(group)));
            }
            let (other, number) = (other.bind(py).clone(), **group);
            drop(table);
            // An equal group is looked up again, since its last member may have left meanwhile.
            match IS_EQUAL.call(py, (object, other, hash))?.extract()? {
                Some(true) => (next, equal) = ((hash, number, 0), Some(number)),
                Some(false) => next = (hash, number + 1, 0),
                // It has been changed, so it no longer represents its group.
                None => next = (hash, number, member + 1),
            }
        }
    }

    /// The same for equal objects, and taken by nothing else while this lives.
    pub fn key(&self) -> usize {
        Arc::as_ptr(&self.group).addr()
    }
}

impl Drop for Interned {
    fn drop(&mut self) {
        let place = self.place;
        workers::run_or_post(move |py| {
            let removed = table(py).members.remove(&place);
            if let Some((object, _)) = removed {
                shim::discard(object.into_bound(py));
            }
        });
    }
}
