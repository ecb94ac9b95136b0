//! Calls that run later on a loop: soon, after a delay, or again and again.

use std::ptr;
use std::sync::Arc;

use super::Loop;
use super::reactor::{Reactor, Timeout, Work};
use crate::actor::Delivery;
use crate::base::trace::cause;
use crate::base::{Draft, Handle, Header, Instant, Lent, Result, Shape, Task, runtime};
use crate::exec::call::run_callback;
use crate::exec::executor::TimerBody;
use crate::exec::scope;
use crate::exec::timer::{Interval, Schedule, TimerId};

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
        let call = label(call);
        let call = match scope::current() {
            Some(scope) => call.wrapped(move |call, context| {
                scope::within(Some(&scope), || call.run_unconfined(context));
            }),
            None => call,
        };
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
        let call = label(call);
        match scope::current() {
            Some(scope) => scope::set_timer(&scope, call, true, |it| self.set_timer(it, schedule)),
            None => self.set_timer(call, schedule),
        }
    }

    #[inline(always)]
    fn set_timer(self, call: Task, schedule: Schedule) -> Result<TimerBody> {
        let due = Instant::after(schedule.delay());
        let timeout = match schedule {
            Schedule::After(_) => Timeout::Call(call),
            Schedule::Every(period) => {
                Timeout::Interval(Interval::new(call, period, due, "an event loop")?)
            }
        };
        // Only this thread could close the loop meanwhile.
        let state = &mut *self.reactor.lock();
        state.delayed += usize::from(matches!(timeout, Timeout::Call(_)));
        state.intervals += usize::from(matches!(timeout, Timeout::Interval(_)));
        let id = state.alarms.insert_listed(due, timeout);
        match schedule.delay().is_zero() {
            true => state.queue.push_back(Work::Timer(id)),
            false => state.alarms.wait_until(id, due),
        }
        self.reactor.wake_if_needed(state, due);
        Ok(TimerBody { owner: self.header().downgrade(), id, cancel })
    }
}

#[inline(always)]
fn label(call: Task) -> Task {
    cause::label(call, &"an event loop")
}

fn cancel(owner: &Header, id: TimerId) -> bool {
    let reactor = &owner.downcast::<Loop>().expect("only a loop makes these").reactor;
    let mut state = reactor.lock();
    let timeout = state.alarms.remove(id);
    state.delayed -= usize::from(matches!(timeout, Some(Timeout::Call(_))));
    state.intervals -= usize::from(matches!(timeout, Some(Timeout::Interval(_))));
    reactor.wake_if_idle(&mut state);
    drop(state);
    timeout.is_some()
}

/// Like `run_timer`, it says how many calls ran.
pub fn run(call: Task) -> usize {
    run_callback(|| {
        call.run_unconfined(ptr::null_mut());
        call
    });
    1
}

pub fn run_timer(reactor: &Reactor, id: TimerId) -> usize {
    let mut state = reactor.lock();
    if let Some(Timeout::Interval(interval)) = state.alarms.get(id) {
        let interval = interval.clone();
        drop(state);
        return run_interval(reactor, id, interval);
    }
    let Some(Timeout::Call(call)) = state.alarms.remove(id) else { return 0 };
    state.delayed -= 1;
    drop(state);
    run(call)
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
    if let Some(Timeout::Interval(interval)) = state.alarms.get(id) {
        state.alarms.wait_until(id, interval.next_due(now));
    }
    1
}
