//! A timer that is set inside a scope, on an actor or a loop that may outlast it.

use std::sync::{Arc, OnceLock};

use super::{Input, Scope, within};
use crate::base::{Handle, Result, Task};
use crate::exec::timer::TimerBody;

/// The timer's call holds it, so it goes when that has run or been cancelled.
#[derive(Default)]
struct Membership(OnceLock<TimerBody>);

impl Input for Membership {
    fn close(&self) {
        self.0.get().inspect(|timer| _ = timer.cancel());
    }
}

/// Has `set` set a timer for `call`, which the close of `scope` cancels. If it `runs_inside`, so does
/// the call.
pub(crate) fn set_timer(
    scope: &Scope,
    call: Task,
    runs_inside: bool,
    set: impl FnOnce(Task) -> Result<TimerBody>,
) -> Result<TimerBody> {
    let membership = Arc::new(Membership::default());
    let (held, inside) = (membership.clone(), runs_inside.then(|| scope.to_ref()));
    let timer = set(call.wrapped(move |call, context| {
        let _held = &held;
        within(inside.as_deref(), || call.run_unconfined(context));
    }))?;
    membership.0.get_or_init(|| timer.clone());
    scope.add_input(Arc::<Membership>::downgrade(&membership));
    Ok(timer)
}
