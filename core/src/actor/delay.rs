//! Futures that time settles, on the clock of the running actor's executor.

use std::time::Duration;

use crate::base::{Handle, Header, Phase, Ref, Result, Value, error};
use crate::exec::future::FutureBody;
use crate::exec::{Alarm, AlarmId, Executor, ExecutorHandle, Future, Subject, current, wait};
use crate::scheduler;

const SUCCEED: u64 = 0;
const TIME_OUT: u64 = 1;

/// A future that is ready after `time`.
pub fn delay(time: Duration) -> Result<Ref<Future>> {
    let future = Future::create(FutureBody::default());
    future.set_subject(Subject::Delay);
    set_alarm(&future, time, SUCCEED)?;
    Ok(future)
}

/// Fails `future` with `Timeout` after `timeout`, unless it is settled or claimed by then.
pub fn expire(future: &Future, timeout: Duration) -> Result {
    match timeout {
        Duration::MAX => Ok(()),
        _ => set_alarm(future, timeout, TIME_OUT),
    }
}

impl Future {
    /// A future with this one's outcome. If that has not come after `timeout`, it fails with `Timeout`
    /// and cancels this one's work, as soon as that loses nothing.
    #[inline]
    pub fn within(&self, timeout: Duration) -> Result<Ref<Self>> {
        if self.is_ready() || timeout == Duration::MAX {
            return Ok(self.to_ref());
        }
        let executor = callers_executor();
        // This starts the thread that rings the alarms.
        clock(&executor)?;
        Ok(self.timed(timeout, executor))
    }
}

/// The one whose clock counts, or `None` for the shared scheduler.
#[inline]
fn callers_executor() -> Option<Ref<ExecutorHandle>> {
    super::with_current(|actor| Some(actor?.private_executor()?.to_ref()))
        .or_else(current::executor)
}

struct AlarmGuard(Option<Ref<ExecutorHandle>>, AlarmId);

fn clock(executor: &Option<Ref<ExecutorHandle>>) -> Result<&dyn Executor> {
    Ok(match executor {
        Some(executor) => &****executor,
        None => scheduler::shared()?,
    })
}

impl Drop for AlarmGuard {
    fn drop(&mut self) {
        clock(&self.0).ok().and_then(|clock| clock.cancel_alarm(self.1));
    }
}

fn set_alarm(future: &Future, time: Duration, token: u64) -> Result {
    let executor = callers_executor();
    let clock = clock(&executor)?;
    let alarm = Alarm { target: future.header().downgrade(), token, ring };
    let id = clock.set_alarm(clock.now() + time, alarm);
    future.hold(AlarmGuard(executor, id));
    if Phase::Ended.is_reached() {
        // The clock may have stopped before it saw this alarm.
        ring(future.header(), token, false);
    }
    Ok(())
}

fn ring(future: &Header, token: u64, is_due: bool) {
    let future: &Future = future.downcast().expect("`set_alarm` gave a future");
    match token {
        _ if !is_due => future.abort(error!(Closed, "the runtime has shut down")),
        SUCCEED => future.settle(Ok(Value::default())),
        _ => future.abort(wait::timed_out()),
    };
}
