//! The bound on a queue: a number of permits, which can be overdrawn.
//!
//! Whoever asks takes a permit at once, so `available` may fall below zero. Permits that come back
//! pay off those overdrafts in the order in which they were made. What the holder does until its
//! own is paid is its business: a thread blocks before it sends, an actor sends and is muted, and an
//! `ask` does not care.
//!
//! While permits are left, taking and returning one is a single atomic operation. Below zero,
//! `available` falls only under the lock, and whoever raises it then locks and calls `Overdrafts::pay`.
//! That lock is a leaf, and futures are answered after it.

use std::sync::Arc;

use crate::base::context::context;
use crate::base::sync::AtomicIsize;
use crate::base::sync::Ordering::{AcqRel, Acquire, Release};
use crate::base::{Error, QuietMutex, Ref, Value};
use crate::exec::wait_queue::Key;
use crate::exec::{Future, Promise, Subject, WaitQueue};

const UNLIMITED: isize = isize::MAX / 2;

/// See the module.
pub struct Semaphore {
    available: AtomicIsize,
    overdrafts: QuietMutex<Overdrafts>,
}

struct Overdrafts {
    limit: isize,
    debtors: WaitQueue<Debtor>,
    /// The overdrafts from the first debtor's on, whether or not anyone waits for them.
    length: isize,
}

struct Debtor {
    promise: Promise,
    /// The overdrafts right behind this one that nobody waits for.
    followers: isize,
    /// Whether its future is the host's, and tells a sender that its message has gone in.
    is_for_sender: bool,
}

/// The debtors that can go on. Dropping this tells them, so hold no lock by then.
#[derive(Default)]
pub struct Woken {
    /// Apart, since most permits pay one.
    first: Option<Promise>,
    rest: Vec<Promise>,
}

impl Drop for Woken {
    #[inline]
    fn drop(&mut self) {
        let debtors = self.first.iter().chain(&self.rest);
        debtors.for_each(|debtor| _ = debtor.settle(Ok(Value::default())));
    }
}

impl Overdrafts {
    fn pay(&mut self, available: &AtomicIsize) -> Woken {
        let (unpaid, mut woken) = (-available.load(Acquire), Woken::default());
        while self.length > unpaid
            && let Some(Debtor { promise, followers, .. }) = self.debtors.pop_front()
        {
            self.length -= 1 + followers;
            match woken.first {
                None => woken.first = Some(promise),
                Some(_) => woken.rest.push(promise),
            }
        }
        woken
    }

    fn refund(&mut self, available: &AtomicIsize) -> Woken {
        if let Some(last) = self.debtors.back_mut().filter(|last| last.followers > 0) {
            last.followers -= 1;
            self.length -= 1;
        }
        available.fetch_add(1, AcqRel);
        self.pay(available)
    }

    /// Takes a debtor out. `owed` is how much of its own overdraft stays.
    fn remove(&mut self, key: Key, owed: isize) -> Option<Promise> {
        let staying = owed + self.debtors.get(key)?.followers;
        if let Some(ahead) = self.debtors.ahead_of(key) {
            ahead.followers += staying;
            self.length += staying;
        }
        let Debtor { promise, followers, .. } = self.debtors.remove(key)?;
        self.length -= 1 + followers;
        Some(promise)
    }
}

fn permits_for(limit: usize) -> isize {
    if limit == 0 { UNLIMITED } else { limit.min(UNLIMITED as usize) as isize }
}

impl Semaphore {
    /// A `limit` of zero is none.
    pub fn new(limit: usize) -> Arc<Self> {
        let limit = permits_for(limit);
        let overdrafts =
            QuietMutex::new(Overdrafts { limit, debtors: WaitQueue::default(), length: 0 });
        Arc::new(Self { available: AtomicIsize::new(limit), overdrafts })
    }

    /// Zero for none.
    pub fn limit(&self) -> usize {
        (self.overdrafts.lock().limit % UNLIMITED) as usize
    }

    #[inline]
    pub fn is_overdrawn(&self) -> bool {
        self.available.load(Acquire) < 0
    }

    pub fn is_full(&self) -> bool {
        self.available.load(Acquire) <= 0
    }

    /// Takes a permit, if one is free.
    #[inline]
    pub fn try_acquire(&self) -> bool {
        self.available.fetch_update(AcqRel, Acquire, |it| (it > 0).then(|| it - 1)).is_ok()
    }

    /// Takes as many of `wanted` permits as are free, and says how many that is.
    pub fn try_acquire_up_to(&self, wanted: usize) -> usize {
        let take = |it: isize| (it > 0 && wanted > 0).then(|| (it - wanted as isize).max(0));
        self.available.fetch_update(AcqRel, Acquire, take).map_or(0, |it| wanted.min(it as usize))
    }

    /// Takes a permit, free or not, for a holder that will not wait.
    pub fn overdraw(&self) {
        if self.try_acquire() {
            return;
        }
        let mut overdrafts = self.overdrafts.lock();
        self.available.fetch_sub(1, AcqRel);
        if let Some(last) = overdrafts.debtors.back_mut() {
            last.followers += 1;
            overdrafts.length += 1;
        }
    }

    /// Takes a permit, free or not. `None` if it was free.
    #[inline]
    pub fn acquire(self: &Arc<Self>) -> Option<Overdraft> {
        if self.try_acquire() { None } else { self.queue_up() }
    }

    #[cold]
    fn queue_up(self: &Arc<Self>) -> Option<Overdraft> {
        self.queue_up_after(false, |_| Woken::default())
    }

    #[inline]
    fn queue_up_after(
        self: &Arc<Self>,
        is_for_sender: bool,
        first: impl FnOnce(&mut Overdrafts) -> Woken,
    ) -> Option<Overdraft> {
        let (promise, paid) = Promise::quiet();
        paid.set_subject(Subject::Room);
        // Declared before the lock, and so dropped after it.
        let _woken;
        let mut overdrafts = self.overdrafts.lock();
        _woken = first(&mut overdrafts);
        if self.available.fetch_sub(1, AcqRel) > 0 {
            return None;
        }
        context().is_held_back.set(true);
        overdrafts.length += 1;
        let key = overdrafts.debtors.push_back(Debtor { promise, followers: 0, is_for_sender });
        Some(Overdraft { semaphore: self.clone(), key: Some(key), paid })
    }

    /// Gives back permits whose holders have had their turn.
    #[inline]
    pub fn release(&self, count: usize) -> Woken {
        match self.available.fetch_add(count as isize, AcqRel) {
            0.. => Woken::default(),
            _ => self.overdrafts.lock().pay(&self.available),
        }
    }

    /// The same for one, and for a caller that holds no lock.
    #[inline]
    pub fn release_and_wake(&self) {
        #[inline(never)]
        fn pay(this: &Semaphore) {
            let woken = this.overdrafts.lock().pay(&this.available);
            drop(woken);
        }

        if self.available.fetch_add(1, AcqRel) < 0 {
            pay(self);
        }
    }

    /// Gives back the permit of a holder that did not wait, and leaves before its turn. It is taken
    /// to be the newest, so that it lets nobody in who was ahead of it.
    pub fn refund(&self) -> Woken {
        self.overdrafts.lock().refund(&self.available)
    }

    /// For the newest holder that did not wait, and now wants to know when it is within the limit.
    #[inline(never)]
    pub fn reacquire(self: &Arc<Self>) -> Option<Overdraft> {
        self.queue_up_after(true, |overdrafts| overdrafts.refund(&self.available))
    }

    /// A lower limit takes no permit away: it holds back the later ones.
    pub fn set_limit(&self, limit: usize) -> Woken {
        let (mut overdrafts, limit) = (self.overdrafts.lock(), permits_for(limit));
        self.available.fetch_add(limit - std::mem::replace(&mut overdrafts.limit, limit), AcqRel);
        overdrafts.pay(&self.available)
    }

    /// Fails the futures that [`Semaphore::reacquire`] has given, and says how many. Hold no lock.
    pub fn refuse_senders(&self, error: &Error) -> usize {
        let overdrafts = self.overdrafts.lock();
        let senders = overdrafts.debtors.iter().filter(|debtor| debtor.is_for_sender);
        let futures = Vec::from_iter(senders.filter_map(|debtor| debtor.promise.future()));
        drop(overdrafts);
        futures.iter().filter(|future| future.abort(error.clone())).count()
    }

    /// For a queue that takes no more: every debtor goes on, and finds that out from the queue.
    pub fn close(&self) -> Woken {
        let mut overdrafts = self.overdrafts.lock();
        self.available.store(UNLIMITED, Release);
        overdrafts.pay(&self.available)
    }
}

/// A permit that was taken beyond the limit. Dropping this keeps the permit, and stops waiting for
/// it to be paid. That may tell the future's listeners, so hold no lock that they need.
pub struct Overdraft {
    semaphore: Arc<Semaphore>,
    /// `None` once it is known to have left the debtors.
    key: Option<Key>,
    paid: Ref<Future>,
}

impl Overdraft {
    /// Ready when the permit is within the limit.
    pub fn paid(&self) -> &Future {
        &self.paid
    }

    pub fn semaphore(&self) -> &Arc<Semaphore> {
        &self.semaphore
    }

    /// A drop that needs no lock, for one that the semaphore has answered.
    pub fn drop_paid(mut self) {
        self.key = None;
    }

    /// Gives the permit back, paid or not.
    pub fn cancel(mut self) -> Woken {
        let Semaphore { available, overdrafts } = &*self.semaphore;
        let mut overdrafts = overdrafts.lock();
        let promise = self.key.take().and_then(|key| overdrafts.remove(key, 0));
        available.fetch_add(1, AcqRel);
        let woken = overdrafts.pay(available);
        drop((overdrafts, promise));
        woken
    }
}

impl Drop for Overdraft {
    fn drop(&mut self) {
        let promise = self.key.and_then(|key| self.semaphore.overdrafts.lock().remove(key, 1));
        promise.inspect(|promise| _ = promise.settle(Ok(Value::default())));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        /// The model is the list of holders, of which the first `limit` are within the bound.
        #[test]
        fn the_oldest_holders_are_those_within_the_limit(
            limit in 1..4usize,
            steps in prop::collection::vec((0..7, 0..16usize), 0..100),
        ) {
            let semaphore = Semaphore::new(limit);
            let mut holders: Vec<Option<Overdraft>> = Vec::new();
            for (action, pick) in steps {
                let is_debtor = holders.get(pick).is_some_and(Option::is_some);
                match action {
                    0 if !holders.is_empty() => drop((holders.remove(0), semaphore.release(1))),
                    1 if is_debtor => drop(holders.remove(pick).map(Overdraft::cancel)),
                    2 if is_debtor => holders[pick] = None,
                    3 => holders.push((semaphore.overdraw(), None).1),
                    4 if holders.last().is_some_and(Option::is_none) => {
                        drop((holders.pop(), semaphore.refund()));
                    }
                    _ => {
                        holders.push(semaphore.acquire());
                        prop_assert_eq!(holders.last().unwrap().is_some(), holders.len() > limit);
                    }
                }
                for (index, holder) in holders.iter().enumerate() {
                    let is_paid = holder.as_ref().map(|it| it.paid().is_ready());
                    prop_assert!(is_paid.is_none_or(|is_paid| is_paid == (index < limit)));
                }
                prop_assert_eq!(semaphore.is_overdrawn(), holders.len() > limit);
            }
        }
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::thread;

    use super::*;
    use crate::base::testing::check;

    fn full() -> Arc<Semaphore> {
        let semaphore = Semaphore::new(1);
        assert!(semaphore.try_acquire());
        semaphore
    }

    fn is_paid(overdraft: &Option<Overdraft>) -> bool {
        overdraft.as_ref().is_none_or(|it| it.paid().is_ready())
    }

    #[test]
    fn a_permit_that_comes_back_reaches_exactly_one_of_two_who_ask() {
        check(|| {
            let semaphore = full();
            let askers = [(); 2].map(|()| {
                let semaphore = semaphore.clone();
                thread::spawn(move || semaphore.acquire())
            });
            semaphore.release(1);
            let overdrafts = askers.map(|asker| asker.join().unwrap());
            assert_eq!(overdrafts.iter().filter(|it| is_paid(it)).count(), 1);
            semaphore.release(1);
            assert!(overdrafts.iter().all(is_paid));
        });
    }

    #[test]
    fn a_debtor_that_leaves_the_wait_queue_as_it_is_paid_passes_the_permit_on() {
        check(|| {
            let semaphore = full();
            let [first, second, third] = [(); 3].map(|()| semaphore.acquire());
            let leaver = thread::spawn(move || drop(first.map(Overdraft::cancel)));
            semaphore.release(1);
            leaver.join().unwrap();
            assert!(is_paid(&second) && !is_paid(&third));
        });
    }

    #[test]
    fn an_overdraft_that_nobody_waits_for_keeps_its_place() {
        check(|| {
            let semaphore = full();
            let [first, second, third] = [(); 3].map(|()| semaphore.acquire());
            let shared = semaphore.clone();
            let other = thread::spawn(move || drop((second, shared.overdraw())));
            semaphore.release(2);
            other.join().unwrap();
            assert!(is_paid(&first) && !is_paid(&third));
            semaphore.release(1);
            assert!(is_paid(&third) && semaphore.is_overdrawn());
        });
    }

    #[test]
    fn a_close_leaves_nobody_waiting() {
        check(|| {
            let semaphore = full();
            let shared = semaphore.clone();
            let asker = thread::spawn(move || shared.acquire());
            semaphore.close();
            assert!(is_paid(&asker.join().unwrap()));
        });
    }
}
