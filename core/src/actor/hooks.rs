//! What the layers below call, since they cannot import this one.

use std::sync::Arc;
use std::time::Duration;

use super::{Actor, backpressure, deadlock, delay, waiting, with_current};
use crate::base::runtime::PanicHook;
use crate::base::{Error, Header, Ref, Result, Runtime};
use crate::exec::scope::Scope;
use crate::exec::{ActorHooks, Future, Overdraft, Sleeper};

impl ActorHooks for Runtime {
    fn wait(future: &Future, timeout: Duration) -> Result {
        waiting::wait(future, timeout)
    }

    fn expire(future: &Future, timeout: Duration) -> Result {
        delay::expire(future, timeout)
    }

    fn check_wait(future: &Future, sleeper: &Arc<Sleeper>) -> Result {
        deadlock::check_wait(future, sleeper)
    }

    fn hold_back(overdraft: Overdraft, wait: impl FnOnce(&Future) -> Result) -> Result {
        backpressure::hold_back(overdraft, wait)
    }

    fn await_payment(overdraft: &Overdraft, wait: impl FnOnce(&Future) -> Result) -> Result {
        backpressure::await_payment(overdraft, wait)
    }

    fn overdraw_after(error: Error) -> Result {
        backpressure::overdraw_after(error)
    }

    fn holding_up(actor: &Header) -> Vec<Ref<Future>> {
        actor.downcast().map(deadlock::holding_up).unwrap_or_default()
    }

    #[inline]
    fn wake_call(actor: &Header, number: u64) {
        if let Some(actor) = actor.downcast::<Actor>() {
            actor.wake_call(number);
        }
    }

    fn refund_permit(actor: &Header) {
        actor.downcast().inspect(|actor: &&Actor| actor.refund_permit());
    }

    fn scope_of(actor: &Header) -> Option<&Scope> {
        actor.downcast().and_then(Actor::scope)
    }

    fn context_type(actor: &Header) -> Option<u32> {
        actor.downcast().map(|actor: &Actor| actor.context_type)
    }
}

impl PanicHook for Runtime {
    fn crash_running_actor(error: Error, is_bookkeeping: bool) {
        with_current(|actor| actor.map(|actor| actor.recover(error, is_bookkeeping)));
    }
}
