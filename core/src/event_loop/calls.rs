//! Calls that run later on a loop: soon, after a delay, or again and again.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use slotmap::{Key, KeyData};

use super::Loop;
use super::reactor::{Reactor, Wake, Work};
use crate::actor::{Actor, Delivery, call};
use crate::clock::Instant;
use crate::error;
use crate::error::Result;
use crate::executor::{AlarmId, TimerBody};
use crate::handle::{Handle, Header};
use crate::task::{Closure, Task};

slotmap::new_key_type! {
    pub struct CallId;
}

/// It stays in its slot until it starts, so that a cancel works up to then.
pub struct Appointment {
    call: TimedCall,
    alarm: Option<AlarmId>,
}

enum TimedCall {
    Once(Closure),
    /// Shared with its runs, which may outlast a cancel.
    Every(Arc<Beat>),
}

struct Beat {
    call: Closure,
    first_due: Instant,
    period: Duration,
}

impl Appointment {
    pub fn repeats(&self) -> bool {
        matches!(self.call, TimedCall::Every(_))
    }
}

impl Loop {
    /// Runs `call` soon, and never inside this call. Any thread may post.
    pub fn post(&self, call: Closure) -> Result {
        if self.actor.is_none() {
            return self.reactor.push(Work::Call(call));
        }
        let actor = self.recipient()?.expect("it is an actor's");
        actor.commit(message(&actor, Delivery::Queue, call)?)
    }

    /// Runs `call` once, after `delay`.
    pub fn call_later(&self, delay: Duration, call: Closure) -> Result<TimerBody> {
        if let Some(actor) = self.recipient()? {
            return actor.commit_after(message(&actor, Delivery::Reply, call)?, delay);
        }
        Ok(self.appoint((!delay.is_zero()).then(|| Instant::after(delay)), TimedCall::Once(call)))
    }

    /// Runs `call` every `period`, and skips the beats that pass meanwhile.
    pub fn call_every(&self, period: Duration, call: Closure) -> Result<TimerBody> {
        if let Some(actor) = self.recipient()? {
            return actor.commit_every(message(&actor, Delivery::Reply, call)?, period);
        } else if period.is_zero() {
            return Err(error!(InvalidArgument, "the period of a timer must be above zero"));
        }
        let first_due = Instant::after(period);
        let beat = Arc::new(Beat { call, first_due, period });
        Ok(self.appoint(Some(first_due), TimedCall::Every(beat)))
    }

    /// For the loop's own thread, which is the one that could close it.
    fn appoint(&self, due: Option<Instant>, call: TimedCall) -> TimerBody {
        let mut guard = self.reactor.lock();
        let state = &mut *guard;
        let id = state.calls.insert_with_key(|id| {
            let alarm = due.map(|due| state.alarms.insert(due, Wake::Timer(id)));
            Appointment { call, alarm }
        });
        if due.is_none() {
            state.queue.push_back(Work::Timer(id));
        }
        self.reactor.announce(state);
        TimerBody { owner: self.header().downgrade(), token: id.data().as_ffi(), cancel }
    }
}

fn message(actor: &Actor, delivery: Delivery, call: Closure) -> Result<Task> {
    call.into_task(|shape| actor.reserve(shape, delivery, "a call"))
}

fn cancel(owner: &Header, id: u64) -> bool {
    let reactor = &owner.downcast::<Loop>().expect("`appoint` gave a loop").reactor;
    let mut state = reactor.lock();
    let Some(cancelled) = state.calls.remove(KeyData::from_ffi(id).into()) else { return false };
    cancelled.alarm.and_then(|alarm| state.alarms.remove(alarm));
    reactor.announce_loss(&mut state);
    drop(state);
    true
}

/// Like `run_timer`, it says how many calls ran.
pub fn run(call: Closure) -> usize {
    call::run_callback(|| {
        call.call(ptr::null_mut());
        call
    });
    1
}

pub fn run_timer(reactor: &Reactor, id: CallId) -> usize {
    let mut state = reactor.lock();
    let call = match state.calls.get(id).map(|appointment| &appointment.call) {
        Some(TimedCall::Every(beat)) => Some(TimedCall::Every(beat.clone())),
        _ => state.calls.remove(id).map(|appointment| appointment.call),
    };
    drop(state);
    match call {
        Some(TimedCall::Once(call)) => run(call),
        Some(TimedCall::Every(beat)) => run_beat(reactor, id, beat),
        None => 0,
    }
}

fn run_beat(reactor: &Reactor, id: CallId, beat: Arc<Beat>) -> usize {
    let Beat { first_due, period, .. } = *beat;
    call::run_callback(|| {
        beat.call.call(ptr::null_mut());
        beat
    });
    let due = Instant::now().next_beat(first_due, period);
    let state = &mut *reactor.lock();
    if let Some(appointment) = state.calls.get_mut(id) {
        appointment.alarm = Some(state.alarms.insert(due, Wake::Timer(id)));
    }
    1
}
