//! A simulation's state, and the choice of what happens next.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::{self, Arc};
use std::time::Duration;

use super::Options;
use super::close::{Lifecycle, closed};
use super::threads::SimThread;
use crate::actor::Actor;
use crate::base::runtime::{self, Observer};
use crate::base::sync::MutexGuard;
use crate::base::{Error, Handle, Header, Instant, Mutex, Ref, Result, Weak, error};
use crate::exec::current::{self, EPOCH};
use crate::exec::executor::live::{self, Membership};
use crate::exec::executor::{JobId, SimHooks};
use crate::exec::timer::{TimerId, TimerQueue};
use crate::exec::{Affinity, Alarm, AlarmId, Executor, ExecutorHandle, Job, Sleeper};
use crate::scheduler;

/// How many waits a report names.
const MAX_NAMED: usize = 16;
/// A close may take this many steps, however few a run may.
const CLOSING_STEPS: u64 = 10_000_000;

pub struct World {
    pub options: Options,
    pub me: sync::Weak<Self>,
    /// Of the process that made it.
    pub generation: u32,
    pub state: Mutex<State>,
    _membership: Membership,
}

pub struct State {
    /// Its own handle, until it has ended.
    pub executor: Option<Ref<ExecutorHandle>>,
    pub lifecycle: Lifecycle,
    random: fastrand::Rng,
    now: Instant,
    pub alarms: TimerQueue<Event>,
    /// How many of the alarms are not intervals.
    deadlines: usize,
    ringing: VecDeque<TimerId>,
    pub runnable: Vec<Runnable>,
    pub parked: Vec<Parked>,
    /// The event loops that wait for work. They are parked too, but nobody is stuck for that.
    pub loops: Vec<Arc<Sleeper>>,
    /// Its threads that are in no call, and how many it has in all.
    pub idle: Vec<Arc<SimThread>>,
    pub threads: usize,
    pub run: Option<Run>,
    /// In the order of their making.
    pub actors: Vec<Weak<Header>>,
    /// A thread from outside has done something since the last run ended.
    is_disturbed: bool,
}

pub enum Runnable {
    Job(Job),
    Thread(Arc<SimThread>),
}

pub struct Parked {
    pub thread: Arc<SimThread>,
    pub sleeper: Arc<Sleeper>,
    alarm: Option<TimerId>,
}

pub enum Event {
    Alarm(Alarm),
    /// It keeps no run going: its timer repeats, or is never due.
    Interval(Alarm),
    Timeout(Arc<Sleeper>),
}

/// When a run ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    Idle,
    Time(Instant),
    /// When the driver, which is parked like any other thread, is woken and chosen.
    Woken,
}

/// The driver's time without the run token.
pub struct Run {
    pub driver: Arc<SimThread>,
    pub until: Until,
    pub steps: u64,
    /// The latest job to have the run token, for a report.
    pub job: Option<JobId>,
    /// Once this is set, the run ends at its next step.
    pub result: Option<Result>,
}

/// What the thread with the run token is to do.
pub enum Action {
    Run(Job),
    Ring(Alarm),
    /// It has been listed as idle.
    HandOver(Arc<SimThread>),
    /// The simulation has ended without it.
    Leave,
}

impl State {
    fn set(&mut self, deadline: Instant, wake: Event) -> TimerId {
        self.deadlines += usize::from(!matches!(wake, Event::Interval(_)));
        self.alarms.insert(deadline, wake)
    }

    fn unset(&mut self, id: TimerId) -> Option<Event> {
        let wake = self.alarms.remove(id)?;
        self.deadlines -= usize::from(!matches!(wake, Event::Interval(_)));
        Some(wake)
    }

    pub fn park(&mut self, thread: &Arc<SimThread>, sleeper: &Arc<Sleeper>, deadline: Instant) {
        let timeout = Event::Timeout(sleeper.clone());
        let alarm = (deadline != Instant::NEVER).then(|| self.set(deadline, timeout));
        self.parked.push(Parked { thread: thread.clone(), sleeper: sleeper.clone(), alarm });
    }

    pub fn unpark(&mut self, sleeper: &Sleeper) -> Option<Arc<SimThread>> {
        let at = self.parked.iter().position(|it| std::ptr::eq(&*it.sleeper, sleeper))?;
        let Parked { thread, alarm, .. } = self.parked.remove(at);
        alarm.and_then(|alarm| self.unset(alarm));
        Some(thread)
    }

    pub fn is_loop(&self, sleeper: &Arc<Sleeper>) -> bool {
        self.loops.iter().any(|it| Arc::ptr_eq(it, sleeper))
    }

    fn has_blocked_call(&self) -> bool {
        self.parked.iter().any(|it| !self.is_loop(&it.sleeper))
    }

    fn wake(&mut self, sleeper: &Sleeper) {
        let woken = self.unpark(sleeper);
        self.runnable.extend(woken.map(Runnable::Thread));
    }

    /// `None` once its end is reached, or can never be.
    fn choose(&mut self, until: Until) -> Option<Action> {
        loop {
            // All that are due together ring before any runs, as on a real clock they may.
            while let Some(id) = self.ringing.pop_front() {
                match self.unset(id) {
                    Some(Event::Alarm(alarm) | Event::Interval(alarm)) => {
                        return Some(Action::Ring(alarm));
                    }
                    Some(Event::Timeout(sleeper)) => self.wake(&sleeper),
                    None => {}
                }
            }
            if !self.runnable.is_empty() {
                // As a u64, so that a seed means the same on every machine.
                let chosen = self.random.u64(..self.runnable.len() as u64) as usize;
                return Some(match self.runnable.swap_remove(chosen) {
                    Runnable::Job(job) => Action::Run(job),
                    Runnable::Thread(thread) => Action::HandOver(thread),
                });
            }
            let due = self.alarms.next_due();
            match until {
                Until::Time(end) if end < due || due == Instant::NEVER => {
                    // At the end of time no alarm could be set any more.
                    self.now = if end == Instant::NEVER { self.now } else { end };
                    return None;
                }
                Until::Idle if self.deadlines == 0 => return None,
                _ if due == Instant::NEVER => return None,
                _ => self.now = due,
            }
            self.alarms.list_due(due, |id, _| self.ringing.push_back(id));
        }
    }
}

impl World {
    pub fn new(options: Options) -> (Arc<Self>, Ref<ExecutorHandle>) {
        Observer::Simulation.arrive();
        let state = Mutex::new(State {
            executor: None,
            lifecycle: Lifecycle::Open,
            random: fastrand::Rng::with_seed(options.seed),
            now: Instant::default() + EPOCH,
            alarms: TimerQueue::default(),
            deadlines: 0,
            ringing: VecDeque::new(),
            runnable: Vec::new(),
            parked: Vec::new(),
            loops: Vec::new(),
            idle: Vec::new(),
            threads: 0,
            run: None,
            actors: Vec::new(),
            is_disturbed: false,
        });
        let world = Arc::<Self>::new_cyclic(|me| Self {
            _membership: live::join(me.clone()),
            options,
            me: me.clone(),
            generation: runtime::generation(),
            state,
        });
        let executor = ExecutorHandle::create_private(world.clone());
        world.state.lock().executor = Some(executor.clone());
        (world, executor)
    }

    pub fn executor(&self) -> Result<Ref<ExecutorHandle>> {
        self.state.lock().executor.clone().ok_or_else(closed)
    }

    pub fn elapsed(&self) -> Duration {
        self.now().since(Instant::default() + EPOCH)
    }

    /// For a change that only a thread of the simulation should make.
    fn lock_to_change(&self) -> MutexGuard<'_, State> {
        let is_member = current::has_entered(self);
        let mut state = self.state.lock();
        state.is_disturbed |= !is_member;
        state
    }

    /// For the thread with the run token.
    pub fn next_action(&self, thread: &Arc<SimThread>) -> Action {
        let state = &mut *self.state.lock();
        if state.lifecycle == Lifecycle::Ended {
            return Action::Leave;
        }
        let mut run = state.run.take().expect("the driver has passed the token");
        let least = if state.lifecycle.is_ending() { CLOSING_STEPS } else { 0 };
        let max_steps = self.options.max_steps.max(least);
        if std::mem::take(&mut state.is_disturbed) && state.lifecycle == Lifecycle::Open {
            run.result = Some(Err(error!(
                InvalidArgument,
                "a simulation cannot model the other thread that has woken one of its calls"
            )));
        } else if run.steps == max_steps {
            run.result = Some(Err(error!(
                Exhausted,
                "the simulation is still busy after {max_steps} steps, which is its limit"
            )));
        }
        run.steps += 1;
        let action = run.result.is_none().then(|| state.choose(run.until)).flatten();
        let action = action.unwrap_or_else(|| {
            run.result.get_or_insert(Ok(()));
            Action::HandOver(run.driver.clone())
        });
        match &action {
            Action::Run(job) => run.job = Some(job.id()),
            Action::HandOver(_) => state.idle.push(thread.clone()),
            Action::Ring(_) | Action::Leave => {}
        }
        state.run = Some(run);
        action
    }

    /// For the thread with the run token. If the end of its wait is all that could happen next, this
    /// takes that step, which spares two changes of thread.
    pub fn skip_wait(&self, timeout: Duration) -> bool {
        let state = &mut *self.state.lock();
        let deadline = state.now + timeout;
        let is_alone = state.runnable.is_empty() && state.ringing.is_empty() && !state.is_disturbed;
        let is_first = timeout.is_zero() || deadline < state.alarms.next_due();
        let goes_on = |run: &&mut Run| {
            let is_too_late = matches!(run.until, Until::Time(end) if end < deadline);
            run.result.is_none() && run.steps < self.options.max_steps && !is_too_late
        };
        let Some(run) = state.run.as_mut().filter(goes_on).filter(|_| is_alone && is_first) else {
            return false;
        };
        (run.steps, run.job, state.now) = (run.steps + 1, None, deadline);
        true
    }

    pub fn live_actors(&self) -> Vec<Ref<Actor>> {
        let actors = self.state.lock().actors.clone();
        actors.iter().filter_map(Weak::upgrade_to).collect()
    }

    /// Who waits on what. `None` if nobody does.
    pub fn describe_waits(&self) -> Option<String> {
        let mut waits = Vec::new();
        for actor in self.live_actors() {
            let each = actor.waits().unwrap_or_default().into_iter();
            waits.extend(each.map(|wait| format!("{} waits for {wait}", *actor)));
        }
        if waits.is_empty() && self.state.lock().has_blocked_call() {
            waits.push("a continuation or a destructor is in a blocking wait".into());
        } else if waits.len() > MAX_NAMED {
            let more = format!("and {} more", waits.len() - MAX_NAMED);
            waits.splice(MAX_NAMED.., [more]);
        }
        (!waits.is_empty()).then(|| waits.join("; "))
    }

    /// Adds to the error of a run that has reached its limit what kept it going, and who waits.
    pub fn overrun(&self, limit: &Error, job: Option<JobId>) -> Error {
        let actor = self.live_actors().into_iter().find(|it| Some(it.job_id()) == job);
        let last = actor.map(|actor| format!("; the last to run was {}", *actor));
        let waits = self.describe_waits().map(|waits| format!("; {waits}"));
        error!(Exhausted, "{limit}{}{}", last.unwrap_or_default(), waits.unwrap_or_default())
    }

    pub fn stuck(&self, waits: &str) -> Error {
        let (seed, elapsed) = (self.options.seed, self.elapsed());
        error!(Deadlock, "the simulation with seed {seed} is idle at {elapsed:?}, but {waits}")
    }
}

impl Executor for World {
    fn schedule(&self, job: Job) {
        let mut state = self.lock_to_change();
        if state.lifecycle != Lifecycle::Ended {
            return state.runnable.push(Runnable::Job(job));
        }
        drop(state);
        // Its actors are killed, so this is a stop that a send held up, or a late continuation.
        _ = scheduler::shared().map(|shared| shared.schedule(job));
    }

    fn now(&self) -> Instant {
        self.state.lock().now
    }

    fn set_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        let wake = if deadline == Instant::NEVER { Event::Interval } else { Event::Alarm };
        AlarmId::new(self.lock_to_change().set(deadline, wake(alarm)), 0)
    }

    fn set_interval_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        AlarmId::new(self.lock_to_change().set(deadline, Event::Interval(alarm)), 0)
    }

    fn cancel_alarm(&self, id: AlarmId) -> Option<Alarm> {
        match self.state.lock().unset(id.in_queue())? {
            Event::Alarm(alarm) | Event::Interval(alarm) => Some(alarm),
            Event::Timeout(_) => None,
        }
    }

    fn affinity(&self) -> Affinity {
        Affinity::AnyThread
    }

    fn is_deterministic(&self) -> bool {
        true
    }

    fn is_discarding(&self) -> bool {
        self.state.lock().lifecycle.is_ending()
    }

    fn seed(&self) -> Option<u64> {
        Some(self.state.lock().random.u64(..))
    }

    fn admit(&self, what: &dyn Display) -> Result {
        Err(error!(InvalidArgument, "a simulation cannot model {what}"))
    }

    fn admit_actor(&self) -> Result {
        match () {
            () if self.is_discarding() => Err(closed()),
            () if current::has_entered(self) => Ok(()),
            () => self.admit(&"another thread's actor"),
        }
    }

    fn adopt(&self, actor: &Header) {
        let actors = &mut self.state.lock().actors;
        if actors.len() == actors.capacity() {
            actors.retain(Weak::is_alive);
            actors.reserve(actors.len());
        }
        actors.push(actor.downgrade());
    }

    fn admit_send(&self, actor: &dyn Display) -> Result {
        match current::has_entered(self) {
            true => Ok(()),
            false => self.admit(&format_args!("another thread's call to {actor}")),
        }
    }

    fn sim_hooks(&self) -> Option<&dyn SimHooks> {
        Some(self)
    }
}

impl SimHooks for World {
    fn has_ended(&self) -> bool {
        self.state.lock().lifecycle == Lifecycle::Ended
    }

    fn park(&self, sleeper: &Arc<Sleeper>, deadline: Instant) -> Result {
        self.block(sleeper, deadline)
    }

    fn wake(&self, sleeper: &Sleeper) {
        self.lock_to_change().wake(sleeper);
    }
}
