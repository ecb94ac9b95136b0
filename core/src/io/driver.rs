//! Running a loop. Each iteration polls, passes readiness and due alarms to the sources, gives TLS
//! handshakes a slice, runs the loop's actors, and then does the work that is queued by then.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{io, mem};

use super::reactor::{ACTORS, Reactor, TIMER, Timeout, WAKER, Work};
use super::source::Source;
use super::{calls, registration};
use crate::base::{Error, Instant, Result, error, runtime};
use crate::exec::timer::TimerId;
use crate::exec::wait;
use crate::hosted::Hosted;
use crate::sys::{PollEvents, Readiness};

/// The flag is polled, since whoever clears it need not wake the loop.
const FLAG_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// When a run ends, if it is not stopped first.
#[derive(Clone, Copy)]
pub enum Until<'a> {
    /// When nothing is left that could make an event.
    Idle,
    /// Never.
    Stopped,
    /// After an iteration that ran a callback, after this long, or when it is idle.
    Event(Duration),
    /// When this is false.
    False(&'a dyn Fn() -> bool),
}

/// What one call of `run` keeps between its iterations.
struct Driver<'a> {
    reactor: &'a Reactor,
    events: PollEvents,
    ready: Vec<(Arc<dyn Source>, Readiness)>,
    due_alarms: Vec<(TimerId, Option<Arc<dyn Source>>)>,
    batch: VecDeque<Work>,
    next_interrupt_check: Instant,
    generation: u32,
}

impl Reactor {
    /// Says how many callbacks ran. The actors' turns in one iteration count as one.
    pub fn run(&self, until: Until<'_>) -> Result<usize> {
        if self.is_running.swap(true, Relaxed) {
            return Err(error!(InvalidArgument, "the event loop is running already"));
        }
        wait::set_in_event_loop(true);
        let mut driver = Driver::new(self);
        let result = driver.until(until);
        driver.end();
        result
    }

    /// Lets the sources do what needs no callback, such as sending. Their events stay queued.
    pub fn poll_now(&self) {
        let (mut driver, was_awake) = (Driver::new(self), self.lock().is_awake);
        _ = self.poller.wait(&mut driver.events, Duration::ZERO);
        driver.notify_sources();
        let mut state = self.lock();
        state.is_awake = was_awake;
        self.wake_if_needed(&mut state, Instant::default());
    }
}

impl<'a> Driver<'a> {
    fn new(reactor: &'a Reactor) -> Self {
        Self {
            reactor,
            events: PollEvents::default(),
            ready: Vec::new(),
            due_alarms: Vec::new(),
            batch: VecDeque::new(),
            next_interrupt_check: wait::next_interrupt_check(),
            generation: runtime::generation(),
        }
    }

    fn until(&mut self, until: Until<'_>) -> Result<usize> {
        let (deadline, ends_when_idle) = match until {
            Until::Event(timeout) => (Instant::after(timeout), true),
            _ => (Instant::NEVER, matches!(until, Until::Idle)),
        };
        let mut total = 0;
        loop {
            let wakes_at = match until {
                Until::False(flag) if !flag() => return Ok(total),
                Until::False(_) => Instant::after(FLAG_POLL_INTERVAL),
                _ => deadline,
            };
            let was_idle = self.wait(wakes_at, ends_when_idle)?;
            let count = self.run_queue()?;
            total += count;
            let is_over = match until {
                Until::Event(_) if count > 0 || deadline.has_passed() => true,
                _ => was_idle && count == 0,
            };
            if is_over || self.reactor.is_stopping.load(Relaxed) || self.reactor.is_closed() {
                return Ok(total);
            }
        }
    }

    /// True if the loop is idle and the run may end. It still polls then, without blocking, so that
    /// the loop's descriptor does not stay readable.
    fn wait(&mut self, deadline: Instant, ends_when_idle: bool) -> Result<bool> {
        let reactor = self.reactor;
        let has_actors = reactor.hosted().is_some_and(Hosted::expects_jobs);
        let mut state = reactor.lock();
        let is_idle = ends_when_idle && !has_actors && !state.has_work();
        state.is_awake = is_idle || state.is_due();
        let timeout = if state.is_awake {
            Duration::ZERO
        } else {
            reactor.set_timer(&mut state);
            deadline.min(self.next_interrupt_check).remaining()
        };
        drop(state);

        let was_signalled = match reactor.poller.wait(&mut self.events, timeout) {
            Err(cause) if cause.kind() != io::ErrorKind::Interrupted => {
                return Err(Error::from_system("wait for events", &cause));
            }
            waited => waited.is_err(),
        };
        // Before anything that can fail, since an edge is reported only once.
        self.notify_sources();
        if was_signalled || self.next_interrupt_check.has_passed() {
            wait::check_interrupt()?;
            self.next_interrupt_check = wait::next_interrupt_check();
        }
        Ok(is_idle)
    }

    fn notify_sources(&mut self) {
        let mut guard = self.reactor.lock();
        let state = &mut *guard;
        state.is_awake = true;
        for event in self.events.iter() {
            match event.0 {
                WAKER => state.is_woken = false,
                TIMER => state.timer_due = Instant::NEVER,
                ACTORS => {}
                _ => state.descriptors.route(&self.reactor.poller, event, &mut self.ready),
            }
        }
        if state.alarms.next_due() != Instant::NEVER {
            state.alarms.list_due(Instant::now(), |id, timeout| match timeout {
                Timeout::Source(source) => self.due_alarms.push((id, source.upgrade())),
                Timeout::Call(call) => {
                    call.prefetch();
                    state.queue.push_back(Work::Timer(id));
                }
                Timeout::Interval(_) => state.queue.push_back(Work::Timer(id)),
            });
            self.due_alarms.iter().for_each(|&(id, _)| _ = state.alarms.remove(id));
        }
        // One that is queued below has its step in the next iteration, which saves a lock in each.
        let has_handshakes = !state.handshakes.is_empty();
        drop(guard);

        if has_handshakes {
            self.reactor.run_handshakes();
        }
        self.ready.drain(..).for_each(|(source, readiness)| source.on_ready(readiness));
        for source in self.due_alarms.drain(..).filter_map(|(_, source)| source) {
            source.registration().clear_alarm();
            source.on_alarm();
        }
    }

    fn run_queue(&mut self) -> Result<usize> {
        let reactor = self.reactor;
        let mut count = 0;
        if let Some(actors) = reactor.hosted().filter(|actors| actors.has_jobs()) {
            actors.run()?;
            count += 1;
        }
        mem::swap(&mut self.batch, &mut reactor.lock().queue);
        while self.is_usable()?
            && let Some(work) = self.batch.pop_front()
        {
            count += match work {
                Work::Call(call) => calls::run(call),
                Work::Timer(id) => calls::run_timer(reactor, id),
                Work::Dispatch(source) => registration::dispatch(&*source),
                Work::Stop => {
                    reactor.is_stopping.store(true, Relaxed);
                    0
                }
            };
        }
        Ok(count)
    }

    /// A callback may close the loop, or fork.
    fn is_usable(&self) -> Result<bool> {
        match self.generation == runtime::generation() {
            true => Ok(!self.reactor.is_closed()),
            false => {
                Err(error!(Inherited, "the event loop was made before this process was forked"))
            }
        }
    }

    fn end(mut self) {
        wait::set_in_event_loop(false);
        let (reactor, unfinished) = (self.reactor, mem::take(&mut self.batch));
        if self.is_usable().is_err() {
            return mem::forget(unfinished);
        }
        reactor.is_running.store(false, Relaxed);
        reactor.is_stopping.store(false, Relaxed);
        reactor.discard(unfinished, 0);
        let mut state = reactor.lock();
        state.is_awake = false;
        reactor.wake_if_needed(&mut state, Instant::default());
    }
}
