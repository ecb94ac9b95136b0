//! Calls that run later on a loop: soon, after a delay, or again and again.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use slotmap::Key;

use super::Loop;
use super::reactor::{Reactor, Wake, Work};
use crate::actor::Delivery;
use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::handle::{Handle, Header};
use crate::base::runtime;
use crate::base::task::{Draft, Shape, Task};
use crate::error;
use crate::exec::call::run_callback;
use crate::exec::executor::{AlarmId, TimerBody};
use crate::exec::timer::TimerKey;

slotmap::new_key_type! {
    pub struct BeatId;
}

/// A repeating call. It is shared with its runs, which may outlast a cancel.
pub struct Beat {
    call: Task,
    first_due: Instant,
    period: Duration,
}

impl Loop {
    /// Memory for a call that is built in place.
    #[inline]
    pub fn reserve(&self, shape: &Shape) -> Result<Draft> {
        let mut draft = Draft::new(shape, self.header())?;
        Delivery::Queue.mark(&mut draft, false);
        Ok(draft)
    }

    /// Runs `call` soon, and never inside this call. Any thread may post.
    pub fn post(&self, call: Task) -> Result {
        if self.actor.is_none() {
            return self.reactor.push(Work::Call(call));
        }
        self.recipient()?.expect("it is an actor's").admit_and_commit(call)
    }

    /// Runs `call` once, after `delay`.
    #[inline]
    pub fn commit_after(&self, call: Task, delay: Duration) -> Result<TimerBody> {
        if let Some(actor) = self.recipient()? {
            return actor.commit_after(call, delay);
        }
        let due = Instant::after(delay);
        // Only this thread could close the loop meanwhile.
        let state = &mut *self.reactor.lock();
        let id = if delay.is_zero() {
            let id = state.alarms.insert_due(Wake::Call(call));
            state.queue.push_back(Work::Timer(id));
            id
        } else {
            state.alarms.insert(due, Wake::Call(call))
        };
        state.delayed += 1;
        self.reactor.announce(state, due);
        Ok(TimerBody { owner: self.header().downgrade(), key: TimerKey::Alarm(id), cancel })
    }

    /// Runs `call` every `period`, and skips the beats that pass meanwhile.
    pub fn commit_every(&self, call: Task, period: Duration) -> Result<TimerBody> {
        if let Some(actor) = self.recipient()? {
            return actor.commit_every(call, period);
        } else if period.is_zero() {
            return Err(error!(InvalidArgument, "the period of a timer must be above zero"));
        }
        let first_due = Instant::after(period);
        let beat = Arc::new(Beat { call, first_due, period });
        let state = &mut *self.reactor.lock();
        let id = state
            .beats
            .insert_with_key(|id| (beat, state.alarms.insert(first_due, Wake::Beat(id))));
        self.reactor.announce(state, first_due);
        Ok(TimerBody { owner: self.header().downgrade(), key: TimerKey::Slot(id.data()), cancel })
    }
}

fn cancel(owner: &Header, key: TimerKey) -> bool {
    let reactor = &owner.downcast::<Loop>().expect("only a loop makes these").reactor;
    let mut state = reactor.lock();
    let (beat, alarm) = match key {
        TimerKey::Alarm(alarm) => (None, Some(alarm)),
        TimerKey::Slot(id) => state.beats.remove(id.into()).unzip(),
    };
    let wake = alarm.and_then(|alarm| state.alarms.remove(alarm));
    state.delayed -= usize::from(matches!(wake, Some(Wake::Call(_))));
    reactor.announce_loss(&mut state);
    drop(state);
    beat.is_some() || wake.is_some()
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
        Some(Wake::Call(call)) => {
            state.delayed -= 1;
            drop(state);
            run(call)
        }
        Some(Wake::Beat(id)) => {
            let beat = state.beats[id].0.clone();
            drop(state);
            run_beat(reactor, id, beat)
        }
        _ => 0,
    }
}

fn run_beat(reactor: &Reactor, id: BeatId, beat: Arc<Beat>) -> usize {
    let Beat { first_due, period, .. } = *beat;
    let generation = runtime::generation();
    run_callback(|| {
        beat.call.run_unconfined(ptr::null_mut());
        beat
    });
    if generation != runtime::generation() {
        return 1;
    }
    let due = Instant::now().next_beat(first_due, period);
    let state = &mut *reactor.lock();
    if let Some((_, alarm)) = state.beats.get_mut(id) {
        *alarm = state.alarms.insert(due, Wake::Beat(id));
    }
    1
}
