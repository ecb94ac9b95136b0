//! The blocking waits that hold something up, by what that is.

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard};

use super::{Bottleneck, Wait};
use crate::base::runtime::{Part, part};
use crate::base::sync::{Sharded, shard_of};
use crate::base::{RUNTIME, StaticMutex};

type Shard = BTreeMap<Bottleneck, Arc<Wait>>;

#[derive(Default)]
pub(crate) struct Table {
    /// Held to break a cycle, so that two searches do not each pick a victim. It comes before the shards.
    breaking: StaticMutex<()>,
    shards: Sharded<Shard>,
}

impl Part for part::BlockedWaits {
    type State = Table;
}

impl Bottleneck {
    fn shard(self) -> usize {
        shard_of(match self {
            Self::Object(address) => address,
            Self::Host(thread) => thread as usize,
        })
    }

    fn lock(self) -> MutexGuard<'static, Shard> {
        RUNTIME.blocked_waits.shards[self.shard()].lock()
    }

    pub(super) fn live_wait(self) -> Option<Arc<Wait>> {
        self.lock().get(&self).filter(|wait| wait.is_live()).cloned()
    }
}

impl Wait {
    /// One that was interrupted is about to end, whatever its future does.
    fn is_live(&self) -> bool {
        self.sleeper.interruption().is_none()
    }
}

/// A wait's place in the table.
pub struct Entry(Bottleneck);

impl Entry {
    pub(super) fn new(wait: Wait) -> Self {
        let bottleneck = wait.bottleneck;
        let replaced = bottleneck.lock().insert(bottleneck, Arc::new(wait));
        drop(replaced);
        Self(bottleneck)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let wait = self.0.lock().remove(&self.0);
        drop(wait);
    }
}

/// While this lives, some waits cannot leave the table, and no other cycle is broken.
pub struct Frozen {
    _shards: BTreeMap<usize, MutexGuard<'static, Shard>>,
    _breaking: MutexGuard<'static, ()>,
}

/// `None` if any of `waits` is over.
pub fn freeze(waits: &[&Arc<Wait>]) -> Option<Frozen> {
    let breaking = RUNTIME.blocked_waits.breaking.lock();
    let in_order: BTreeMap<_, _> =
        waits.iter().map(|it| (it.bottleneck.shard(), it.bottleneck)).collect();
    let shards: BTreeMap<_, _> =
        in_order.into_iter().map(|(shard, it)| (shard, it.lock())).collect();
    let is_on = |wait: &&Arc<Wait>| {
        let listed = shards[&wait.bottleneck.shard()].get(&wait.bottleneck);
        listed.is_some_and(|it| Arc::ptr_eq(it, wait)) && wait.is_live()
    };
    waits.iter().all(is_on).then_some(Frozen { _shards: shards, _breaking: breaking })
}
