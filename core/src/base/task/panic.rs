//! A panic in one of our own tasks is a bug of ours. It costs the actor that it ran for, and spares
//! the host: those tasks run behind the C calling convention too, where it would abort the process.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use super::Flag;
use crate::base::log::{self, Level};
use crate::base::runtime::PanicHook;
use crate::base::{Runtime, error};

/// Runs the body of a task that has `flags`.
#[inline]
pub fn contain(flags: u16, body: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) {
        recover(flags, &*payload);
    }
}

#[cold]
fn recover(flags: u16, payload: &(dyn Any + Send)) {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let cause = text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    let error = error!(Internal, "actorrt panicked ({cause}); please report this");
    log::write(Level::Error, &error);
    let has = |flag| flags & flag as u16 != 0;
    // These two run after the turn, so any actor on this stack is another.
    if !has(Flag::AfterTurn) && !has(Flag::TakesTurn) {
        Runtime::crash_running_actor(error, has(Flag::Bookkeeping));
    }
}
