//! What futures, pools and spaces need of the actors, which are a layer above them.
//!
//! Any caller of theirs may be an actor's call, or hold one up. So how it blocks, and what a full
//! queue does to it, is for `actor` to decide, which implements this for the `Runtime`.

use std::sync::Arc;
use std::time::Duration;

use super::future::Future;
use super::scope::Scope;
use super::semaphore::Overdraft;
use super::wait::Sleeper;
use crate::base::{Error, Header, Ref, Result};

/// See the module. Each method is documented at the function of `actor` that has its name.
pub(crate) trait ActorHooks {
    // Waits.
    fn wait(future: &Future, timeout: Duration) -> Result;
    fn expire(future: &Future, timeout: Duration) -> Result;
    fn check_wait(future: &Future, sleeper: &Arc<Sleeper>) -> Result;

    // Backpressure.
    fn hold_back(overdraft: Overdraft, wait: impl FnOnce(&Future) -> Result) -> Result;
    fn await_payment(overdraft: &Overdraft, wait: impl FnOnce(&Future) -> Result) -> Result;
    fn overdraw_after(error: Error) -> Result;

    // These do nothing, or give nothing, for an object that is no actor.
    fn holding_up(actor: &Header) -> Vec<Ref<Future>>;
    fn wake_call(actor: &Header, number: u64);
    fn refund_permit(actor: &Header);
    fn scope_of(actor: &Header) -> Option<&Scope>;
    fn context_type(actor: &Header) -> Option<u32>;
}
