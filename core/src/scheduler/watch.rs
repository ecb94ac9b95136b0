//! When a scheduler needs the monitor's [ticks](super::tick).
//!
//! | It is | While | The monitor |
//! |---|---|---|
//! | `TICKED` | a job may be waiting behind a call | ticks until no worker is awake |
//! | `CHECKED` | it has had work lately, but each job has a worker woken for it | looks now and then, for a turn that has become long |
//! | `UNWATCHED` | it is idle | does nothing |
//!
//! So a trickle of messages does not wake the monitor. Whoever makes a scheduler `TICKED` puts it on
//! the monitor's list. Only the monitor ends that, and it then looks at the workers once more. Whoever
//! makes a worker awake reads the state afterwards, so one of the two sees the other's write.

use super::idle::IdleSet;
use crate::base::sync::Ordering::{Relaxed, SeqCst};
use crate::base::sync::{AtomicU8, AtomicU64, fence};

const UNWATCHED: u8 = 0;
const CHECKED: u8 = 1;
const TICKED: u8 = 2;

/// See the module.
#[derive(Default)]
pub struct Watch {
    state: AtomicU8,
    /// The idle set's count of changes, when the monitor last found no worker awake.
    changes_seen: AtomicU64,
}

impl Watch {
    #[inline]
    pub fn is_ticked(&self) -> bool {
        self.state.load(SeqCst) == TICKED
    }

    pub fn is_checked(&self) -> bool {
        self.state.load(SeqCst) == CHECKED
    }

    /// True if the caller is to put the scheduler on the monitor's list.
    pub fn begin_ticks(&self) -> bool {
        self.state.swap(TICKED, SeqCst) != TICKED
    }

    /// Whether a sleeper that has just been made awake can do without ticks.
    pub fn may_go_without_ticks(&self, idle: &IdleSet) -> bool {
        self.is_checked() && idle.has_worker_to_wake()
    }

    /// For the monitor, after a tick. Returns whether the scheduler stays on its list.
    pub fn go_on_if(&self, idle: &IdleSet, needs_ticks: impl Fn() -> bool) -> bool {
        needs_ticks() || {
            let changes = idle.changes();
            let has_had_work = self.changes_seen.swap(changes, Relaxed) != changes;
            self.state.swap(if has_had_work { CHECKED } else { UNWATCHED }, SeqCst);
            // Pairs with the fence of a change in the idle set.
            fence(SeqCst);
            needs_ticks() && self.begin_ticks()
        }
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::sync::Arc;
    use loom::thread;

    use super::*;
    use crate::base::testing::check;
    use crate::scheduler::idle::WorkerState::Asleep;

    /// Wakes some of two sleepers, while the monitor makes a last tick and then a check.
    fn wake_as_the_ticks_end(wakes: usize) {
        check(move || {
            let idle = IdleSet::new(2, 2);
            for _ in 0..2 {
                let index = idle.reserve_spawn(2).unwrap();
                idle.finish_spawn(index, true);
                idle.stop_searching();
                idle.set(index, Asleep);
            }
            let model = Arc::new((idle, Watch::default()));
            let (shared, (idle, watch)) = (model.clone(), &*model);
            assert!(watch.begin_ticks());
            let monitor = thread::spawn(move || {
                let (idle, watch) = &*shared;
                let tick = || watch.go_on_if(idle, || idle.awake() > 0);
                usize::from(tick() || (watch.is_checked() && watch.begin_ticks() && tick()))
            });
            let mut listings = 0;
            for _ in 0..wakes {
                idle.worker_to_notify().unwrap();
                if !watch.may_go_without_ticks(idle) && !watch.is_ticked() {
                    listings += usize::from(watch.begin_ticks());
                }
                idle.stop_searching();
            }
            listings += monitor.join().unwrap();
            assert_eq!(listings, usize::from(watch.is_ticked()));
            assert!(watch.is_ticked() || (watch.is_checked() && idle.has_worker_to_wake()));
        });
    }

    #[test]
    fn a_worker_that_is_woken_as_the_ticks_end_is_watched() {
        wake_as_the_ticks_end(1);
    }

    #[test]
    fn the_last_worker_to_be_woken_is_ticked() {
        wake_as_the_ticks_end(2);
    }
}
