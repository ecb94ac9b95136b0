//! Which scope the running code is in.
//!
//! The first of these decides:
//!
//! 1. The latest scope that the running call has entered.
//! 2. For an actor's call, that actor's own scope, or none. Who has sent the message does not matter.
//! 3. For a task, its pool's.
//! 4. The latest that the thread has entered outside any call.
//!
//! A call's entries lie in its [`Call`](crate::exec::call::Call), so they end with its run, and a
//! message that enters none pays nothing. A call that suspends takes them along.

use std::{iter, mem};

use super::{Scope, is_any_in_use};
use crate::base::context::{Slot, context, slot};
use crate::base::{Handle, Header, Ref, Result, Runtime, Weak, error};
use crate::exec::call::{self, CallContext};
use crate::exec::{ActorHooks, Future};

/// The scopes that a call or a thread has entered, the latest last.
pub(crate) type Entered = Vec<Weak<Header>>;

impl Slot for slot::PoolScope {
    type Value<'a> = Scope;
}

/// Those of the running call or, outside any, of the thread.
fn change_entered<T>(change: impl FnOnce(&mut Entered) -> T) -> T {
    match call::keep_call() {
        Some(call) => call.with_scopes(change),
        None => {
            context().clean_up_at_exit();
            let mut entered = context().scopes.take();
            let result = change(&mut entered);
            // The list is freed whenever it is empty.
            if !entered.is_empty() {
                context().scopes.replace(entered);
            }
            result
        }
    }
}

fn read_entered<T>(read: impl FnOnce(&[Weak<Header>]) -> T) -> T {
    CallContext::with_current(|call| match call.map(CallContext::kept) {
        Some(Some(call)) => call.with_scopes(|entered| read(entered)),
        Some(None) => read(&[]),
        None => read(&context().scopes.borrow()),
    })
}

/// One that has been released or sealed is passed over.
fn latest_open(entered: &[Weak<Header>]) -> Option<Ref<Scope>> {
    entered.iter().rev().filter_map(Weak::upgrade_to).find(|it: &Ref<Scope>| it.is_open())
}

/// The open scope that whatever is made now would join.
#[inline]
pub fn current() -> Option<Ref<Scope>> {
    #[inline(never)]
    fn find() -> Option<Ref<Scope>> {
        let open = |scope: &Scope| scope.nearest_open().map(Handle::to_ref);
        CallContext::with_current(|innermost| {
            for call in iter::successors(innermost, |call| call.outer()) {
                let entered = call.kept().map(|call| call.with_scopes(|it| it.clone()));
                if let Some(scope) = entered.and_then(|it| latest_open(&it)) {
                    return Some(scope);
                } else if let Some(actor) = call.actor() {
                    return Runtime::scope_of(actor).and_then(open);
                }
            }
            let of_pool = context().pool_scope.with(|scope| scope.and_then(open));
            // A copy, since the last release of a scope may run host code.
            of_pool.or_else(|| latest_open(&{ context().scopes.borrow().clone() }))
        })
    }

    is_any_in_use().then(find)?
}

/// Makes `scope` the current one, for the running call or else the thread, until [`leave`].
pub fn enter(scope: &Scope) -> Result {
    if !scope.is_open() {
        return Err(error!(Closed, "the scope has been closed"));
    }
    change_entered(|entered| {
        // Those that were left on another thread.
        entered.retain(Weak::is_alive);
        entered.push(scope.header().downgrade());
    });
    Ok(())
}

/// Undoes the latest [`enter`] of `scope` by the running call or the thread, if there is one.
pub fn leave(scope: &Scope) {
    change_entered(|entered| {
        let at = entered.iter().rposition(|it| it.is(scope.header()));
        at.inspect(|&at| _ = entered.remove(at));
    });
}

/// Runs `action` in `scope`, if that is still open.
#[inline]
pub(crate) fn within<T>(scope: Option<&Scope>, action: impl FnOnce() -> T) -> T {
    let entered = scope.filter(|scope| enter(scope).is_ok());
    let _leave = entered.map(|scope| scopeguard::guard(scope, leave));
    action()
}

/// Has each later call of `action` run in the scope that is the current one now.
pub(crate) fn bind<T>(action: impl Fn() -> T + Send + Sync) -> impl Fn() -> T + Send + Sync {
    let scope = current();
    move || within(scope.as_deref(), &action)
}

/// How many the running call, or else the thread, has entered.
#[inline]
pub(crate) fn depth() -> u8 {
    #[inline(never)]
    fn count() -> u8 {
        read_entered(|entered| entered.len().try_into().unwrap_or(u8::MAX))
    }
    if is_any_in_use() { count() } else { 0 }
}

/// What the rest of the running call is to [`reenter`]. If that is a coroutine, which is to answer
/// `result`, its caller goes on without the scopes that it has entered.
pub(crate) fn entered_for(result: Option<&Future>) -> Entered {
    let all = read_entered(<[_]>::to_vec);
    let callers = result.map(Future::scope_depth).filter(|&depth| depth < u8::MAX);
    if let Some(callers) = callers.map(usize::from).filter(|&callers| callers < all.len()) {
        change_entered(|entered| entered.truncate(callers));
    }
    all
}

/// The same, for a rest that runs outside the actors and pools. It also stays in the scope that the
/// code is in without having entered it.
pub(crate) fn entered_outside_actors(result: Option<&Future>) -> Entered {
    let Some(current) = current() else { return Entered::new() };
    let entered = entered_for(result);
    if entered.is_empty() { vec![current.header().downgrade()] } else { entered }
}

/// For the rest of a call, at the start of its run.
pub(crate) fn reenter(mut scopes: Entered) {
    if !scopes.is_empty() {
        change_entered(|entered| mem::swap(entered, &mut scopes));
    }
}
