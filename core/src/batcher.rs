//! Collects items one at a time, so that an actor can process them in batches.
//!
//! While there are items, one cancellable timer on the actor stands for the call to the processor.
//! Reaching the capacity hastens it, and a pop cancels it, so no call outlives its batch.

use std::ffi::c_void;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::actor::{self, Actor, Delivery, TimerId};
use crate::diagnostics::Site;
use crate::error::Result;
use crate::handle::{Body, Handle, Kind, Object, Ref, Weak};
use crate::log::warning;
use crate::process::Phase;
use crate::room::Room;
use crate::sync::Mutex;
use crate::task::{Closure, Draft, Flag, Shape, Task};
use crate::{error, shutdown, stage};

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

/// A batcher. It keeps its actor alive only while it has items.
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
    room: Option<Arc<Room>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    items: Vec<Task>,
    /// The call to the processor, until it starts.
    call: Option<Call>,
    /// Numbers the calls, so that one that has started can tell whether it is still `call`.
    calls_made: u64,
    /// The pushers that found it full and have no answer yet.
    waiting: usize,
}

struct Call {
    timer: TimerId,
    is_due: bool,
}

impl Body for BatcherBody {
    const KIND: Kind = Kind::Batcher;
}

impl Batcher {
    /// A batcher that calls `processor` as a message of `actor`.
    pub fn new(actor: &Actor, options: Options, processor: Closure) -> Ref<Self> {
        let bounds = [options.capacity, options.limit].into_iter();
        let room = (options.limit > 0).then(|| Arc::new(Room::new(options.limit)));
        Self::create(BatcherBody {
            actor: actor.downgrade(),
            owner: actor.to_string(),
            processor,
            latency: options.latency,
            threshold: bounds.filter(|&it| it > 0).min().unwrap_or(usize::MAX),
            room: room.inspect(|room| actor.close_at_stop(room)),
            state: Mutex::default(),
        })
    }

    /// Makes room for an item. On failure the pusher still has its value.
    pub fn reserve(&self, shape: &Shape, delivery: Delivery) -> Result<Draft> {
        (self.try_reserve(shape, delivery)).map_err(|error| delivery.report(ITEM, error))
    }

    fn try_reserve(&self, shape: &Shape, delivery: Delivery) -> Result<Draft> {
        let mut draft = Draft::new(shape, self.header())?;
        if delivery != Delivery::Reply {
            self.admit()?;
        }
        let holds_place = self.room.as_ref().map_or(Ok(false), |room| {
            let actor = self.live_actor()?;
            let mut was_full = false;
            let taken = actor.take_place(room, delivery, || {
                was_full = true;
                let mut state = self.state.lock();
                state.waiting += 1;
                self.retry(&actor, &mut state, Duration::ZERO);
            });
            if was_full {
                self.state.lock().waiting -= 1;
            }
            taken
        })?;
        delivery.mark(&mut draft, holds_place);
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
            shutdown::admit_work()
        }
    }

    /// Calls the processor again if pushers wait for a batch that it left, as one that throws does.
    fn retry(&self, actor: &Actor, state: &mut State, delay: Duration) {
        if state.waiting > 0 && !state.items.is_empty() && state.call.is_none() {
            _ = self.make_call(actor, state, delay);
        }
    }

    /// Adds an item that [`Batcher::reserve`] gave.
    #[inline(never)]
    pub fn commit(&self, item: Task) -> Result {
        // Declared before the lock, since dropping it may destroy the actor.
        let actor;
        let mut state = self.state.lock();
        let count = state.items.len() + 1;
        let is_covered = |call: &Call| call.is_due || count < self.threshold;
        if !state.call.as_ref().is_some_and(is_covered) {
            actor = self.live_actor();
            let arranged = (actor.as_ref().map_err(Clone::clone))
                .and_then(|actor| self.arrange_call(actor, &mut state, count));
            if let Err(error) = arranged {
                drop(state);
                self.free_places(usize::from(item.has(Flag::HoldsPlace)));
                return Err(Delivery::of(&item).report(ITEM, error));
            }
        }
        state.items.push(item);
        Ok(())
    }

    /// Sees to it that the processor is called in time for a batch of `count` items.
    fn arrange_call(&self, actor: &Actor, state: &mut State, count: usize) -> Result {
        let is_due = count >= self.threshold || self.latency.is_zero();
        match &mut state.call {
            Some(call) if is_due && !call.is_due => {
                call.is_due = true;
                actor.hasten_timer(call.timer);
            }
            Some(_) => {}
            None => {
                self.make_call(actor, state, if is_due { Duration::ZERO } else { self.latency })?;
            }
        }
        Ok(())
    }

    fn make_call(&self, actor: &Actor, state: &mut State, delay: Duration) -> Result {
        state.calls_made += 1;
        let (batcher, number) = (self.downgrade(), state.calls_made);
        let process = move || _ = batcher.upgrade().inspect(|it| it.process(number));
        Site::suggest(|| "a batcher's processor".into());
        state.call =
            Some(Call { timer: actor.run_after(delay, process)?, is_due: delay.is_zero() });
        Ok(())
    }

    fn process(&self, number: u64) {
        let mut state = self.state.lock();
        if state.calls_made != number || state.call.take().is_none() {
            // Another thread popped this call's batch just as the call started.
            return;
        }
        drop(state);
        actor::with_current(|actor| {
            let actor = actor.expect("a timer runs in a turn");
            self.processor.call(actor.context_pointer());
            // On the way to a stop there is no pause, and the stop releases the pushers anyway.
            if !actor.is_closing() && !Phase::Draining.is_reached() {
                self.retry(actor, &mut self.state.lock(), RETRY);
            }
        });
    }

    /// Gives back the room of an item that [`Batcher::reserve`] gave.
    pub fn abandon_draft(&self, draft: Draft) {
        self.free_places(usize::from(draft.has(Flag::HoldsPlace)));
    }

    /// Takes every item, oldest first.
    pub fn pop(&self) -> Ref<Batch> {
        let mut state = self.state.lock();
        let (items, call) = (mem::take(&mut state.items), state.call.take());
        drop(state);
        self.cancel(call);
        self.free_places(items.iter().filter(|it| it.has(Flag::HoldsPlace)).count());
        let pointers = items.iter().map(Task::host_data).collect();
        Batch::create(BatchBody { pointers, _items: items })
    }
}

impl BatcherBody {
    fn live_actor(&self) -> Result<Ref<Actor>> {
        self.actor.upgrade().ok_or_else(|| self.stopped())
    }

    fn stopped(&self) -> error::Error {
        error!(Closed, "{} has stopped", self.owner)
    }

    fn free_places(&self, count: usize) {
        self.room.as_ref().inspect(|room| room.leave(count));
    }

    fn cancel(&self, call: Option<Call>) {
        if let Some(call) = call
            && let Some(actor) = self.actor.upgrade()
        {
            actor.cancel_timer(call.timer);
        }
    }
}

impl Drop for BatcherBody {
    fn drop(&mut self) {
        let State { items, call, .. } = mem::take(&mut *self.state.lock());
        self.cancel(call);
        if !items.is_empty() && !stage::is_closing() {
            let (count, owner) = (items.len(), &self.owner);
            warning!("dead letters: a batcher of {owner} ended with {count} item(s) never popped");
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

impl Body for BatchBody {
    const KIND: Kind = Kind::Batch;
}

impl BatchBody {
    /// The items, oldest first.
    pub fn items(&self) -> &[*mut c_void] {
        &self.pointers
    }
}
