//! Collects items one at a time, so that an actor can process them in batches.
//!
//! One cancellable timer on the actor stands for the next call to the processor. It holds the
//! batcher, and so pending items keep both alive.
//!
//! | `State::call` | Means | Leaves on |
//! |---|---|---|
//! | `None` | No items, or a started call has yet to pop them or has left them | A push or a flush. Pushers that wait at the limit retry it |
//! | Delayed | The first item is waiting out the latency | The threshold or a flush, which make it due. Its start, or a pop |
//! | Due | The timer has been told to fire now | Its start, or a pop |
//!
//! Any thread may push, pop, flush or close, under the batcher's one lock. Only the actor's turn
//! runs the processor, without that lock. A pop cancels the timer, and a call that had just started
//! sees by its number that it is stale.
//!
//! The actor's locks and the timers' nest inside the batcher's. Items are dropped, futures settled
//! and permits released only outside it.

mod flush;

use std::ffi::c_void;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::actor::{self, Actor, Delivery, Offer, TimerId};
use crate::base::task::Closure;
use crate::base::trace::Site;
use crate::base::{
    Draft, Flag, Handle, Lent, Mutex, Object, Phase, Ref, Result, Shape, Task, Value, Weak, error,
    impl_body, warning,
};
use crate::exec::wait_queue::Key;
use crate::exec::{Future, Outcome, Semaphore, WaitQueue, current, gate};
use flush::Flushes;

/// The pause before a processor is called again for a full batch that it left unpopped.
const RETRY: Duration = Duration::from_millis(100);
const ITEM: &str = "an item for a batcher";

/// When a batcher calls its processor, and when it holds its pushers back.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// How long the first item of a batch may wait for more.
    pub latency: Duration,
    /// This many items end the wait. Zero means never.
    pub capacity: usize,
    /// At this many items, pushers wait for a pop. Zero means never.
    pub limit: usize,
}

/// A batcher. Items that are waiting for the processor keep it and its actor alive.
pub type Batcher = Object<BatcherBody>;

/// What a [`Batcher`] holds.
pub struct BatcherBody {
    actor: Weak<Actor>,
    /// For the log, which may need it when the actor is gone.
    owner: String,
    processor: Closure,
    latency: Duration,
    /// The capacity or the limit, whichever comes first.
    threshold: usize,
    /// The semaphore of its limit, and the key under which the actor lists that.
    limit: Option<(Arc<Semaphore>, Key)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    items: Vec<Task>,
    /// The items that can still be taken back, each with how many of `items` are older.
    offers: WaitQueue<(usize, Offer)>,
    flushes: Flushes,
    /// Set once the host's side has gone, so that the processor must not run.
    is_closed: bool,
    /// The call to the processor, until it starts.
    call: Option<PendingCall>,
    /// Numbers the calls, so that one that has started can tell whether it is still `call`.
    calls_made: u64,
}

impl State {
    fn len(&self) -> usize {
        self.items.len() + self.offers.len()
    }
}

struct PendingCall {
    timer: TimerId,
    is_due: bool,
}

impl_body!(BatcherBody, Batcher);

impl Lent<'_, Batcher> {
    /// Adds an item that [`Batcher::reserve`] gave.
    #[inline(never)]
    pub fn commit(self, item: Task) -> Result {
        let added = Batcher::add(self, item, |state, item| state.items.push(item));
        added.map_err(|(this, error, item)| {
            this.release_permits(usize::from(item.has(Flag::HoldsPermit)));
            Delivery::of(&item).report(ITEM, error)
        })
    }

    /// The same, for one that was reserved with [`Delivery::Queue`]. Unless it is within the limit at
    /// once, this gives a future that is ready when it is. Cancelling that takes it back.
    pub fn commit_async(self, item: Task) -> Result<Option<Ref<Future>>> {
        let limit =
            self.limit.as_ref().filter(|it| item.has(Flag::HoldsPermit) && it.0.is_overdrawn());
        let Some(overdraft) = limit.and_then(|(limit, _)| limit.reacquire()) else {
            return self.commit(item).map(|()| None);
        };
        let offer = Offer::new(item, overdraft, &*self.live_actor()?);
        let (pushed, batcher) = (offer.future(), self.downgrade());
        let added =
            Batcher::add(self, offer, |state, it| state.offers.push_back((state.items.len(), it)));
        let key = added.map_err(|(_this, error, offer)| {
            offer.withdraw();
            error
        })?;
        pushed.on_answered(move |outcome| {
            let batcher = outcome.is_err().then(|| batcher.upgrade()).flatten();
            let offer = batcher.as_ref().and_then(|it| it.state.lock().offers.remove(key));
            offer.into_iter().for_each(|(_, offer)| offer.withdraw());
        });
        Ok(Some(pushed))
    }
}

impl Batcher {
    /// A batcher that calls `processor` as a message of `actor`.
    pub fn new(actor: &Actor, options: Options, processor: Closure) -> Ref<Self> {
        let bounds = [options.capacity, options.limit].into_iter();
        let limit = (options.limit > 0).then(|| Semaphore::new(options.limit));
        Self::create(BatcherBody {
            actor: actor.downgrade(),
            owner: actor.to_string(),
            processor,
            latency: options.latency,
            threshold: bounds.filter(|&it| it > 0).min().unwrap_or(usize::MAX),
            limit: limit.map(|limit| (limit.clone(), actor.add_bound(&limit))),
            state: Mutex::default(),
        })
    }

    /// Allocates an item, and takes its permit. On failure the pusher still has its value.
    pub fn reserve(&self, shape: &Shape, delivery: Delivery) -> Result<Draft> {
        (self.try_reserve(shape, delivery)).map_err(|error| delivery.report(ITEM, error))
    }

    fn try_reserve(&self, shape: &Shape, delivery: Delivery) -> Result<Draft> {
        delivery.refuse_urgent("a batcher's item")?;
        let mut draft = Draft::new(shape, self.header())?;
        if delivery != Delivery::Reply {
            self.admit()?;
        }
        let holds_permit = self.limit.as_ref().map_or(Ok(false), |(limit, _)| {
            let actor = self.live_actor()?;
            let when_full = || self.retry(&actor, &mut self.state.lock(), Duration::ZERO);
            actor.acquire_permit(limit, delivery, when_full)
        })?;
        delivery.mark(&mut draft, holds_permit);
        Ok(draft)
    }

    /// A stopping actor may still push to its own batcher.
    fn admit(&self) -> Result {
        let is_own = actor::with_current(|current| current.is_some_and(|it| self.actor.is(it)));
        if is_own {
            Ok(())
        } else if Actor::is_stopping(&self.actor) {
            Err(self.stopped())
        } else {
            gate::admit_work()
        }
    }

    /// Calls the processor again for a batch that it left, as one that throws does.
    fn retry(&self, actor: &Actor, state: &mut State, delay: Duration) {
        if state.len() > 0 && state.call.is_none() {
            _ = self.schedule_call(actor, state, delay);
        }
    }

    /// Has `store` keep `item`, unless the processor can no longer be called for it.
    ///
    /// The item or the actor may hold the batcher's last reference. So a success does not use
    /// `this` once it has unlocked, and a failure comes with a reference.
    #[inline]
    fn add<T, R>(
        this: Lent<'_, Self>,
        item: T,
        store: impl FnOnce(&mut State, T) -> R,
    ) -> std::result::Result<R, (Ref<Self>, error::Error, T)> {
        // Declared before the lock, since dropping it may destroy the actor.
        let actor;
        let mut state = this.state.lock();
        let count = state.len() + 1;
        let is_covered = |call: &PendingCall| call.is_due || count < this.threshold;
        if !state.call.as_ref().is_some_and(is_covered) {
            actor = this.live_actor();
            let arranged = (actor.as_ref().map_err(Clone::clone))
                .and_then(|actor| this.ensure_call(actor, &mut state, count));
            if let Err(error) = arranged {
                return Err((this.to_ref(), error, item));
            }
        }
        Ok(store(&mut state, item))
    }

    /// Makes sure that the processor is called in time for a batch of `count` items.
    fn ensure_call(&self, actor: &Actor, state: &mut State, count: usize) -> Result {
        let is_due = count >= self.threshold || self.latency.is_zero();
        match &mut state.call {
            Some(call) if is_due && !call.is_due => {
                call.is_due = true;
                actor.hasten_timer(call.timer);
            }
            Some(_) => {}
            None => {
                self.schedule_call(
                    actor,
                    state,
                    if is_due { Duration::ZERO } else { self.latency },
                )?;
            }
        }
        Ok(())
    }

    fn schedule_call(&self, actor: &Actor, state: &mut State, delay: Duration) -> Result {
        if state.is_closed {
            return Err(self.closed());
        }
        state.calls_made += 1;
        let (batcher, number) = (self.to_ref(), state.calls_made);
        let process = move || batcher.process(number);
        Site::suggest(|| "a batcher's processor".into());
        state.call =
            Some(PendingCall { timer: actor.run_after(delay, process)?, is_due: delay.is_zero() });
        Ok(())
    }

    fn process(&self, number: u64) {
        let mut state = self.state.lock();
        if state.calls_made != number || state.call.take().is_none() {
            // Another thread popped this call's batch just as the call started.
            return;
        }
        state.flushes.begin_call();
        drop(state);
        actor::with_current(|actor| {
            let actor = actor.expect("a timer runs in a turn");
            self.end_call(&actor.run_flush(|| self.processor.call(actor.context_pointer())));
            // On the way to a stop there is no pause, and the stop releases the pushers anyway.
            let is_awaited = self.limit.as_ref().is_some_and(|(limit, _)| limit.is_overdrawn());
            if is_awaited && !actor.is_closing() && !Phase::Draining.is_reached() {
                self.retry(actor, &mut self.state.lock(), RETRY);
            }
        });
    }

    /// Releases the permit of an item that [`Batcher::reserve`] gave.
    pub fn abandon_draft(&self, draft: Draft) {
        self.release_permits(usize::from(draft.has(Flag::HoldsPermit)));
    }

    /// Takes every item, oldest first. The caller holds a reference of its own, since the call that
    /// this cancels may be all that held it.
    pub fn pop(&self) -> Ref<Batch> {
        let items = self.take_items(|| Ok(Value::default()));
        let pointers = items.iter().map(Task::host_data).collect();
        Batch::create(BatchBody { pointers, _items: items })
    }

    /// For a host whose processor is going away: it is not called again, and what is left is dropped.
    /// The caller holds a reference of its own, as for [`Batcher::pop`].
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.discard_items();
    }
}

/// Puts each offer that was not cancelled after as many of `items` as were pushed before it.
fn merge(items: Vec<Task>, offers: Vec<(usize, Offer)>) -> Vec<Task> {
    let mut merged = Vec::with_capacity(items.len() + offers.len());
    let (mut items, mut taken) = (items.into_iter(), 0);
    for (older, offer) in offers {
        merged.extend(items.by_ref().take(older - mem::replace(&mut taken, older)));
        merged.extend(offer.accept());
    }
    merged.extend(items);
    merged
}

impl BatcherBody {
    fn live_actor(&self) -> Result<Ref<Actor>> {
        self.actor.upgrade().ok_or_else(|| self.stopped())
    }

    fn stopped(&self) -> error::Error {
        error!(Closed, "{} has stopped", self.owner)
    }

    fn closed(&self) -> error::Error {
        error!(Closed, "the batcher of {} is closed", self.owner)
    }

    fn release_permits(&self, count: usize) {
        self.limit.as_ref().inspect(|(limit, _)| _ = limit.release(count));
    }

    /// `outcome` is what to tell those who have flushed them, unless the processor is running.
    fn take_items(&self, outcome: impl FnOnce() -> Outcome) -> Vec<Task> {
        let mut state = self.state.lock();
        let (items, offers) = (mem::take(&mut state.items), state.offers.take_all());
        let (call, waiter) = (state.call.take(), state.flushes.note_pop());
        drop(state);
        if let Some(waiter) = waiter {
            waiter.finish(&outcome());
        }
        if let Some(call) = call
            && let Some(actor) = self.actor.upgrade()
        {
            actor.cancel_timer(call.timer);
        }
        let items = if offers.is_empty() { items } else { merge(items, offers) };
        self.release_permits(items.iter().filter(|it| it.has(Flag::HoldsPermit)).count());
        items
    }

    fn discard_items(&self) {
        let (count, owner) = (self.take_items(|| Err(self.closed())).len(), &self.owner);
        if count > 0 && !current::is_discarding() {
            warning!("dead letters: a batcher of {owner} ended with {count} item(s) never popped");
        }
    }
}

impl Drop for BatcherBody {
    fn drop(&mut self) {
        self.discard_items();
        if let Some((limit, key)) = self.limit.take() {
            limit.close();
            self.actor.upgrade().inspect(|actor| actor.remove_bound(key));
        }
    }
}

/// The items of one pop. They are dropped with it.
pub type Batch = Object<BatchBody>;

/// What a [`Batch`] holds.
pub struct BatchBody {
    pointers: Vec<*mut c_void>,
    _items: Vec<Task>,
}

// SAFETY: the pointers are only handed out, and the tasks are `Send + Sync`.
unsafe impl Send for BatchBody {}
// SAFETY: as above.
unsafe impl Sync for BatchBody {}

impl_body!(BatchBody, Batch);

impl BatchBody {
    /// The items, oldest first.
    pub fn items(&self) -> &[*mut c_void] {
        &self.pointers
    }
}
