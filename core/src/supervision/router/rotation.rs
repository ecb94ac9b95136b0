//! Routing to whichever worker can take a call: each in turn, or the least busy.

use super::{Worker, Workers, as_worker, no_worker, no_worker_since, status_of};
use crate::actor::{Delivery, Envelope};
use crate::base::{Header, QuietMutex, Ref, Status, error};
use crate::supervision::reference::Accepted;

/// How many workers a call may probe, on average. What one call does not use is saved for later
/// ones, so the limit shows only in a larger router that stays busy.
const PROBES_PER_CALL: usize = 32;
/// The savings are capped at this many probes of every worker.
const SAVED_SCANS: usize = 4;

pub(super) struct Rotation {
    seeks_least_busy: bool,
    state: QuietMutex<State>,
}

struct State {
    /// Those that had not stopped when they were last counted.
    workers: Workers,
    next: usize,
    saved_probes: usize,
    /// How often a call has passed over a stopped worker since then.
    wasted_probes: usize,
}

/// One call's search for a worker.
struct Scan<'a> {
    workers: &'a [Ref<Header>],
    first: usize,
    /// The limit on its search for the best. It may try them all to find one that has not stopped.
    max_probes: usize,
    probes: usize,
    wasted_probes: usize,
}

impl State {
    fn new(workers: Workers) -> Self {
        Self { saved_probes: SAVED_SCANS * workers.len(), workers, next: 0, wasted_probes: 0 }
    }
}

impl Rotation {
    pub fn new(workers: Workers, seeks_least_busy: bool) -> Self {
        Self { seeks_least_busy, state: QuietMutex::new(State::new(workers)) }
    }

    /// A call that is on its way to a worker that has left goes on to another once that has stopped.
    pub fn set_workers(&self, workers: Workers) {
        let replaced = std::mem::replace(&mut *self.state.lock(), State::new(workers));
        drop(replaced);
    }

    /// Passes over workers that have stopped, and over those that are full or restarting while
    /// another is not.
    pub fn accept(&self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Accepted {
        let mut state = self.state.lock();
        let (workers, first) = (state.workers.clone(), state.next);
        let max_probes = workers.len().min(PROBES_PER_CALL + state.saved_probes);
        state.next = (first + 1) % workers.len().max(1);
        drop(state);

        let mut scan = Scan { workers: &workers, first, max_probes, probes: 0, wasted_probes: 0 };
        if self.seeks_least_busy {
            scan.begin_at_least_busy();
        }
        let answer = scan
            .offer_to_ready(envelope, delivery)
            .unwrap_or_else(|| scan.offer(envelope, delivery));
        self.end_scan(&scan);
        answer
    }

    fn end_scan(&self, scan: &Scan<'_>) {
        let count = scan.workers.len();
        if count <= PROBES_PER_CALL {
            return;
        }
        let mut state = self.state.lock();
        let saved_probes = (state.saved_probes + PROBES_PER_CALL).saturating_sub(scan.probes);
        state.saved_probes = saved_probes.min(SAVED_SCANS * count);
        // The next call need not look at the same ones.
        state.next += scan.probes.saturating_sub(1);
        state.wasted_probes += scan.wasted_probes;
        let mut replaced = None;
        if state.wasted_probes >= count {
            let open =
                state.workers.iter().filter(|it| as_worker(it).is_alive()).cloned().collect();
            replaced = Some(std::mem::replace(&mut state.workers, open));
            state.wasted_probes = 0;
        }
        state.next %= state.workers.len().max(1);
        drop((state, replaced));
    }
}

impl Scan<'_> {
    fn worker(&self, offset: usize) -> &dyn Worker {
        as_worker(&self.workers[(self.first + offset) % self.workers.len()])
    }

    /// Counts a probe of a worker. `ask` gives `None` if that is not available.
    fn probe<T>(&mut self, offset: usize, ask: impl FnOnce(&dyn Worker) -> Option<T>) -> Option<T> {
        let worker = self.worker(offset);
        let answer = ask(worker);
        self.wasted_probes += usize::from(answer.is_none() && !worker.is_alive());
        self.probes = self.probes.max(offset + 1);
        answer
    }

    fn begin_at_least_busy(&mut self) {
        let mut best = (usize::MAX, 0);
        for offset in 0..self.max_probes {
            best = best.min((self.probe(offset, |it| it.load()).unwrap_or(usize::MAX), offset));
            if best.0 == 0 {
                break;
            }
        }
        self.first += best.1;
    }

    /// Gives the answer of the first worker that is running and has room.
    fn offer_to_ready(
        &mut self,
        envelope: &mut Envelope<'_>,
        wanted: Delivery,
    ) -> Option<Accepted> {
        let delivery = if wanted.is_urgent() { Delivery::TryUrgent } else { Delivery::Try };
        let is_ready =
            |it: &dyn Worker| it.is_available() && (wanted.is_urgent() || !it.would_drop());
        (0..self.max_probes).find_map(|offset| {
            self.probe(offset, |it| is_ready(it).then_some(()))?;
            let answer = self.worker(offset).accept(envelope, delivery);
            (!matches!(status_of(&answer), Some(Status::Full | Status::Closed))).then_some(answer)
        })
    }

    /// Gives the first answer that another worker would not change.
    fn offer(&mut self, envelope: &mut Envelope<'_>, delivery: Delivery) -> Accepted {
        let (mut full, mut refusal) = (0, None);
        for offset in 0..self.workers.len() {
            let answer = self.worker(offset).accept(envelope, delivery);
            match status_of(&answer) {
                Some(Status::Full) if delivery == Delivery::Try => full += 1,
                Some(Status::Closed) if !self.worker(offset).is_alive() => {
                    self.wasted_probes += 1;
                    refusal = answer.err();
                }
                _ => return answer,
            }
            if full == self.max_probes {
                break;
            }
        }
        Err(match full {
            0 => refusal.as_ref().map_or_else(no_worker, no_worker_since),
            _ => error!(Full, "no worker of the router has room"),
        })
    }
}
