//! The failures that nobody has read, for a host that may end without destroying its objects.
//!
//! Making an error costs far more than the list's lock, under which nothing is done.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr;

use super::{Future, FutureBody};
use crate::base::runtime::{Part, part};
use crate::base::sync::Ordering;
use crate::base::{Error, Handle, RUNTIME, StaticMutex, Status, Weak};

#[derive(Default)]
pub(crate) struct Unread {
    /// By the addresses of their bodies, each with its place in the order of the failures.
    futures: HashMap<usize, (u64, Weak<Future>)>,
    count: u64,
}

impl Part for part::UnreadFailures {
    type State = StaticMutex<Unread>;
}

impl Future {
    /// Call before failing it with `error`, so that it is listed by the time anyone can see that.
    #[cold]
    pub(super) fn list_unread(&self, error: &Error) {
        let is_logged =
            error.status() != Status::Cancelled && !self.is_read.load(Ordering::Relaxed);
        if is_logged && !self.is_listed.swap(true, Ordering::Relaxed) {
            let Unread { futures, count } = &mut *RUNTIME.unread_failures.lock();
            *count += 1;
            futures.insert(ptr::from_ref::<FutureBody>(self).addr(), (*count, self.downgrade()));
        }
    }
}

impl FutureBody {
    /// For its destruction.
    #[cold]
    pub(super) fn unlist(&self) {
        RUNTIME.unread_failures.lock().futures.remove(&ptr::from_ref(self).addr());
    }
}

/// Logs now, oldest first, each unread failure whose original is an opaque value of that type or,
/// if the name is empty, every one.
pub fn report_unread_of(type_name: &CStr) {
    let mut listed: Vec<_> = RUNTIME.unread_failures.lock().futures.values().cloned().collect();
    listed.sort_unstable_by_key(|&(order, _)| order);
    for future in listed.iter().filter_map(|(_, future)| future.upgrade()) {
        future.report_if_unread(|error| {
            type_name.is_empty() || error.original().as_opaque(type_name).is_ok()
        });
    }
}
