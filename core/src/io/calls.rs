//! Calls that run later on a loop: soon, after a delay, or again and again.

use std::ptr;
use std::sync::Arc;

use super::Loop;
use super::reactor::{Reactor, Timeout, Work};
use crate::actor::Delivery;
use crate::base::{Draft, Handle, Header, Instant, Lent, Result, Shape, Task, runtime};
use crate::exec::AlarmId;
use crate::exec::call::run_callback;
use crate::exec::executor::TimerBody;
use crate::exec::timer::{Interval, Schedule, TimedCall, TimerId, TimerKey};

impl Loop {
    /// Memory for a call that is built in place.
    #[inline]
    pub fn reserve(&self, shape: &Shape) -> Result<Draft> {
        let mut draft = Draft::new(shape, self.header())?;
        Delivery::Queue.mark(&mut draft, false);
        Ok(draft)
    }
}

impl Lent<'_, Loop> {
    /// Runs `call` soon, and never inside this call. Any thread may post.
    pub fn post(self, call: Task) -> Result {
        if self.actor.is_some() {
            return self.recipient()?.expect("it is an actor's").admit_and_commit(call);
        }
        // Its thread holds the loop, and cannot close it before this has unlocked.
        let mut state = self.reactor.lock();
        self.reactor.check_open()?;
        self.reactor.push_locked(&mut state, Work::Call(call));
        Ok(())
    }

    /// Runs `call` later, once or again and again.
    #[inline]
    pub fn commit_timer(self, call: Task, schedule: Schedule) -> Result<TimerBody> {
        if let Some(actor) = self.recipient()? {
            return Lent::new(&*actor).commit_timer(call, schedule);
        }
        let due = Instant::after(schedule.delay());
        let call = TimedCall::new(call, schedule, due, "a timer")?;
        // Only this thread could close the loop meanwhile.
        let state = &mut *self.reactor.lock();
        state.delayed += usize::from(!call.repeats());
        let key = match call {
            TimedCall::Once(call) if schedule.delay().is_zero() => {
                let alarm = state.alarms.insert_due(Timeout::Call(call));
                state.queue.push_back(Work::Timer(alarm));
                TimerKey::Alarm(alarm)
            }
            TimedCall::Once(call) => TimerKey::Alarm(state.alarms.insert(due, Timeout::Call(call))),
            TimedCall::Every(interval) => {
                let arm = |id| (interval, state.alarms.insert(due, Timeout::Interval(id)));
                TimerKey::Id(state.intervals.insert_with_key(arm))
            }
        };
        self.reactor.wake_if_needed(state, due);
        Ok(TimerBody { owner: self.header().downgrade(), key, cancel })
    }
}

fn cancel(owner: &Header, key: TimerKey) -> bool {
    let reactor = &owner.downcast::<Loop>().expect("only a loop makes these").reactor;
    let mut state = reactor.lock();
    let (interval, alarm) = match key {
        TimerKey::Alarm(alarm) => (None, Some(alarm)),
        TimerKey::Id(id) => state.intervals.remove(id).unzip(),
    };
    let timeout = alarm.and_then(|alarm| state.alarms.remove(alarm));
    state.delayed -= usize::from(matches!(timeout, Some(Timeout::Call(_))));
    reactor.wake_if_idle(&mut state);
    drop(state);
    interval.is_some() || timeout.is_some()
}

/// Like `run_timer`, it says how many calls ran.
pub fn run(call: Task) -> usize {
    run_callback(|| {
        call.run_unconfined(ptr::null_mut());
        call
    });
    1
}

pub fn run_timer(reactor: &Reactor, alarm: AlarmId) -> usize {
    let mut state = reactor.lock();
    match state.alarms.remove(alarm) {
        Some(Timeout::Call(call)) => {
            state.delayed -= 1;
            drop(state);
            run(call)
        }
        Some(Timeout::Interval(id)) => {
            let interval = state.intervals[id].0.clone();
            drop(state);
            run_interval(reactor, id, interval)
        }
        _ => 0,
    }
}

fn run_interval(reactor: &Reactor, id: TimerId, interval: Arc<Interval>) -> usize {
    let generation = runtime::generation();
    run_callback(|| {
        interval.call.run_unconfined(ptr::null_mut());
        interval
    });
    if generation != runtime::generation() {
        return 1;
    }
    let now = Instant::now();
    let state = &mut *reactor.lock();
    if let Some((interval, alarm)) = state.intervals.get_mut(id) {
        *alarm = state.alarms.insert(interval.next_due(now), Timeout::Interval(id));
    }
    1
}
