//! What a pool's handle and its threads share, under one lock.
//!
//! Whoever changes the state ends with [`Crew::review`], which sees to everything that follows
//! from it: a thread for a task that could start, the alarm, and those who wait for rest.

use std::collections::VecDeque;
use std::fmt;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use slotmap::SlotMap;

use super::bound::Bound;
use super::ending::Listing;
use super::line::{Key, Line};
use super::settings::{Growth, Options, Settings};
use super::stall::{Signs, Watch};
use super::work::Item;
use super::worker;
use crate::clock::Instant;
use crate::error::Result;
use crate::executor::{Alarm, AlarmId};
use crate::future::Promise;
use crate::handle::{Body, Handle, Header, Kind, Object, Ref};
use crate::process::Phase;
use crate::scheduler::{DEFAULT_EXTRA_THREADS, MONITOR};
use crate::sync::{AtomicBool, Mutex, MutexGuard, Ordering, Parker};
use crate::value::Value;
use crate::{error, threads};

/// How soon to ask the system again for a thread that it has refused.
const RETRY: Duration = Duration::from_millis(50);

pub type Crew = Object<Box<CrewBody>>;
pub type Guard<'a> = MutexGuard<'a, State>;

slotmap::new_key_type! {
    pub struct SeatId;
}

pub struct CrewBody {
    pub options: Options,
    pub state: CachePadded<Mutex<State>>,
    /// Tells the thread that is spinning to look again. It polls this and not the lock.
    pub has_news: CachePadded<AtomicBool>,
}

impl Body for Box<CrewBody> {
    const KIND: Kind = Kind::PoolThreads;
}

pub struct State {
    pub line: Line<Item>,
    /// Tasks that running ones wait for. They go first, and may use the places of blocked threads.
    pub needed: VecDeque<Item>,
    /// For the tasks with no delay, and for the delayed ones.
    rooms: [Bound; 2],
    /// The threads that are in a task.
    pub running: usize,
    /// Those that are awake, and will look at the line before they sleep.
    pub searching: usize,
    /// Whether one of those is polling `has_news`, and has not been told.
    pub is_spinning: bool,
    /// Those that sleep. The newest is woken first, so that the rest can retire.
    pub idle: Vec<SeatId>,
    /// Rises with every sign of life.
    pub changes: u64,
    pub is_started: bool,
    pub is_stopping: bool,
    /// A forced stop has been made.
    pub is_discarding: bool,
    /// The sequence number of the last task that it had when the runtime began to drain it.
    pub backlog_end: u64,
    /// Until it has ended.
    pub listing: Option<Arc<Listing>>,
    pub settings: Settings,
    pub seats: SlotMap<SeatId, Seat>,
    /// Threads that have given up their seats, and are in their last hook.
    pub leaving: usize,
    pub watch: Watch,
    alarm: Option<(Instant, AlarmId)>,
    retry_at: Instant,
    /// Answered when no task is left. Only blocked threads listen to these.
    pub rest_waiters: Vec<Promise>,
    /// Answered when the last thread has gone. `None` from then on.
    pub end_waiters: Option<Vec<Promise>>,
}

pub struct Seat {
    pub parker: Arc<Parker>,
    pub signs: Signs,
}

impl State {
    #[inline]
    pub fn room(&mut self, is_delayed: bool) -> &mut Bound {
        &mut self.rooms[usize::from(is_delayed)]
    }

    pub fn remove(&mut self, key: Key) -> Option<Item> {
        self.line.remove(key).inspect(|_| self.room(key.is_delayed).leave())
    }

    /// For an item that had a place before.
    pub fn put_back(&mut self, key: Key, item: Item) {
        self.room(key.is_delayed).overdraw();
        self.line.insert(key, item);
    }

    /// Whether a free thread could start a task.
    #[inline]
    fn has_work(&self) -> bool {
        self.may_start_needed() || self.line.has_due() && self.running < self.settings.max_threads
    }

    #[inline]
    pub fn may_start_needed(&self) -> bool {
        !self.needed.is_empty()
            && (self.running < self.settings.max_threads + self.watch.blocked
                || self.watch.is_rescuing)
            && self.may_add_extra_thread()
    }

    #[inline]
    pub fn is_drained(&self) -> bool {
        self.running == 0 && self.line.is_empty() && self.needed.is_empty()
    }

    pub fn may_add_extra_thread(&self) -> bool {
        self.running < self.settings.max_threads + DEFAULT_EXTRA_THREADS
    }

    /// Has every sleeping thread look at the state again.
    pub fn wake_all(&mut self) {
        self.searching += self.idle.len();
        self.idle.drain(..).for_each(|seat| self.seats[seat].parker.unpark());
    }
}

impl Crew {
    pub(super) fn new(settings: Settings, options: Options) -> Ref<Self> {
        let state = State {
            line: Line::new(options.order),
            needed: VecDeque::new(),
            rooms: [settings.queue_size, settings.delay_queue_size].map(Bound::new),
            running: 0,
            searching: 0,
            is_spinning: false,
            idle: Vec::new(),
            changes: 0,
            is_started: false,
            is_stopping: false,
            is_discarding: false,
            backlog_end: 0,
            listing: None,
            settings,
            seats: SlotMap::default(),
            leaving: 0,
            watch: Watch::default(),
            alarm: None,
            retry_at: Instant::NEVER,
            rest_waiters: Vec::new(),
            end_waiters: Some(Vec::new()),
        };
        let (state, has_news) = (Mutex::new(state).into(), AtomicBool::new(false).into());
        Self::create_private(Box::new(CrewBody { options, state, has_news }))
    }

    #[inline]
    pub(super) fn lock(&self) -> Guard<'_> {
        self.state.lock()
    }

    /// See the module. It runs host code only when a stopping pool loses its last task or thread.
    #[inline]
    pub(super) fn review(&self, mut state: Guard<'_>) {
        let recruit = (state.is_started && state.has_work()).then(|| self.recruit(&mut state));
        let next_alarm = state.line.next_due().min(state.next_look()).min(state.retry_at);
        if next_alarm < state.alarm.map_or(Instant::NEVER, |(deadline, _)| deadline) {
            self.set_alarm(&mut state, next_alarm);
        }
        if (state.is_stopping || !state.rest_waiters.is_empty()) && state.is_drained() {
            return self.announce_rest(state);
        }
        drop(state);
        if let Some(Some(parker)) = recruit {
            parker.unpark();
        }
    }

    /// One thread is enough: when it takes a task, it reviews the state in turn.
    #[inline]
    fn recruit(&self, state: &mut State) -> Option<Arc<Parker>> {
        if state.searching > 0 {
            self.tell_spinner(state);
        } else if let Some(seat) = state.idle.pop() {
            state.searching += 1;
            return Some(state.seats[seat].parker.clone());
        } else if state.settings.growth == Growth::Eager
            || state.seats.is_empty()
            || state.may_start_needed()
        {
            self.try_to_add_thread(state);
        }
        None
    }

    #[inline]
    fn tell_spinner(&self, state: &mut State) {
        if mem::take(&mut state.is_spinning) {
            self.has_news.store(true, Ordering::Relaxed);
        }
    }

    #[cold]
    pub(super) fn try_to_add_thread(&self, state: &mut State) {
        if state.retry_at == Instant::NEVER && self.add_thread(state).is_err() {
            state.retry_at = Instant::after(RETRY);
        }
    }

    #[cold]
    pub(super) fn add_thread(&self, state: &mut State) -> Result {
        if Phase::Exiting.is_reached() {
            return Err(error!(Closed, "the process is exiting"));
        }
        let parker = Arc::new(Parker::default());
        let seat = state.seats.insert(Seat { parker: parker.clone(), signs: Signs::default() });
        let crew = self.to_ref();
        let name = format!("{}-{}", self.options.name, state.seats.len() - 1);
        let started = threads::spawn(name, move || worker::main(&crew, seat, &parker));
        match started {
            Ok(()) => state.searching += 1,
            Err(_) => _ = state.seats.remove(seat),
        }
        started
    }

    /// Starts threads up to the minimum.
    pub(super) fn staff(&self, state: &mut State) -> Result {
        while state.is_started
            && !state.is_stopping
            && state.seats.len() < state.settings.min_threads
        {
            self.add_thread(state)?;
        }
        Ok(())
    }

    #[cold]
    fn set_alarm(&self, state: &mut State, deadline: Instant) {
        state.alarm.and_then(|(_, id)| MONITOR.cancel_alarm(id));
        let alarm = Alarm { target: self.header().downgrade(), token: 0, ring };
        state.alarm = Some((deadline, MONITOR.set_alarm(deadline, alarm)));
    }

    #[cold]
    fn announce_rest(&self, mut state: Guard<'_>) {
        let answer = |promise: Promise| _ = promise.settle(Ok(Value::default()));
        state.rest_waiters.drain(..).for_each(answer);
        if !state.is_stopping {
            return;
        }
        state.wake_all();
        self.tell_spinner(&mut state);
        if state.seats.len() + state.leaving == 0
            && let Some(waiters) = state.end_waiters.take()
        {
            state.alarm.take().and_then(|(_, id)| MONITOR.cancel_alarm(id));
            let listing = state.listing.take();
            drop((state, listing));
            waiters.into_iter().for_each(answer);
        }
    }

    /// Takes an item out of the line, if it is still there.
    pub(super) fn withdraw(&self, key: Key) -> Option<Item> {
        let mut state = self.lock();
        let item = state.remove(key)?;
        self.review(state);
        Some(item)
    }
}

fn ring(crew: &Header, _: &[u64], is_due: bool) {
    let crew: &Crew = crew.downcast().expect("`set_alarm` gave a crew");
    let mut state = crew.lock();
    if is_due && !state.is_drained() {
        // This may be an older alarm, which was taken to ring just before it was replaced.
        state.alarm.take().and_then(|(_, id)| MONITOR.cancel_alarm(id));
        state.retry_at = Instant::NEVER;
        state.line.advance(Instant::now);
        state.look_for_stall();
        crew.review(state);
    } else {
        (state.alarm, state.retry_at) = (None, Instant::NEVER);
    }
}

impl fmt::Display for Crew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {:?}", self.options.name)
    }
}
