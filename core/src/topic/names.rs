//! Topics that any language in the process can find by name. They are apart from actors' names.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};

use super::{Topic, TopicBody};
use crate::base::runtime::{Part, part};
use crate::base::{Handle, Mutex, RUNTIME, Ref, Result, error};

/// Fewer are not worth searching for those that nothing uses.
const FIRST_PRUNE: usize = 32;

#[derive(Default)]
pub(crate) struct Named {
    topics: BTreeMap<CString, Ref<Topic>>,
    /// How many there were after the last prune.
    pruned_len: usize,
}

impl Part for part::Topics {
    type State = Mutex<Named>;
}

/// The topic that has the name, which is made on first use. One with no handle and no subscriber is
/// forgotten in time, which nobody can tell.
pub fn named(name: &CStr) -> Result<Ref<Topic>> {
    if name.is_empty() {
        return Err(error!(InvalidArgument, "`name` is empty"));
    }
    let Named { topics, pruned_len } = &mut *RUNTIME.topics.lock();
    if let Some(topic) = topics.get(name) {
        return Ok(topic.clone());
    } else if topics.len() >= (2 * *pruned_len).max(FIRST_PRUNE) {
        topics.retain(|_, topic| !topic.header().is_unique() || topic.subscriber_count() > 0);
        *pruned_len = topics.len();
    }
    // The runtime keeps it, so it is no leak of the host's.
    let topic = Topic::create_private(TopicBody::default());
    topics.insert(name.into(), topic.clone());
    Ok(topic)
}
