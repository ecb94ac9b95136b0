//! Which scope the running code is in.
//!
//! The first of these decides:
//!
//! 1. The latest scope that the running call has entered.
//! 2. For an actor's call, that actor's own scope, or none. Who has sent the message does not matter.
//! 3. For a task, its pool's. For a loop's callback, none.
//! 4. The latest that the thread has entered outside any call.
//!
//! A call's entries lie in its [`Call`](crate::exec::call::Call), so they end with its run, and a
//! message that enters none pays nothing. A call that suspends takes them along.

use std::{iter, mem, ptr};

use super::{Scope, is_any_in_use};
use crate::base::context::{Slot, context, slot};
use crate::base::{Handle, Header, Ref, Result, Runtime, Weak, error};
use crate::exec::call::{self, CallContext};
use crate::exec::{ActorHooks, Future};

/// The scopes that a call or a thread has entered, the latest last. `None` hides all those that it
/// is in otherwise.
pub(crate) type Entered = Vec<Option<Weak<Header>>>;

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

fn read_entered<T>(read: impl FnOnce(&[Option<Weak<Header>>]) -> T) -> T {
    CallContext::with_current(|call| match call.map(CallContext::kept) {
        Some(Some(call)) => call.with_scopes(|entered| read(entered)),
        Some(None) => read(&[]),
        None => read(&context().scopes.borrow()),
    })
}

/// One that has been released or sealed is passed over. The outer `None` is for no answer.
fn latest_open(entered: &Entered) -> Option<Option<Ref<Scope>>> {
    entered.iter().rev().find_map(|entry| match entry {
        Some(scope) => scope.upgrade_to().filter(|it: &Ref<Scope>| it.is_open()).map(Some),
        None => Some(None),
    })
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
                    return scope;
                } else if let Some(actor) = call.actor() {
                    return Runtime::scope_of(actor).and_then(open);
                } else if call.is_callback() {
                    return None;
                }
            }
            let of_pool = context().pool_scope.with(|scope| scope.and_then(open));
            // A copy, since the last release of a scope may run host code.
            of_pool.or_else(|| latest_open(&{ context().scopes.borrow().clone() })?)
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
        entered.retain(|it| it.as_ref().is_none_or(Weak::is_alive));
        entered.push(Some(scope.header().downgrade()));
    });
    Ok(())
}

/// Undoes the latest [`enter`] of `scope` by the running call or the thread, if there is one.
pub fn leave(scope: &Scope) {
    change_entered(|entered| {
        let at = entered.iter().rposition(|it| it.as_ref().is_some_and(|it| it.is(scope.header())));
        at.inspect(|&at| _ = entered.remove(at));
    });
}

/// Runs `action` in `scope` or, if that has closed, in the nearest open one around it. With none, it runs
/// outside all scopes.
#[inline]
pub(crate) fn within<T>(scope: Option<&Scope>, action: impl FnOnce() -> T) -> T {
    /// Gives the place of its entry, and the address in that.
    #[inline(never)]
    fn switch(scope: Option<&Scope>) -> Option<(usize, Option<usize>)> {
        let scope = scope.and_then(Scope::nearest_open);
        (current().as_deref().map(ptr::from_ref) != scope.map(ptr::from_ref)).then(|| {
            change_entered(|entered| {
                let entry = scope.map(|it| it.header().downgrade());
                let own = (entered.len(), entry.as_ref().map(Weak::address));
                entered.push(entry);
                own
            })
        })
    }

    let outer = if is_any_in_use() { switch(scope) } else { None };
    let restore = |(outer, own): (usize, Option<usize>)| {
        change_entered(|entered| {
            // It has moved down if the action has removed earlier ones.
            let is_own = |it: &Option<Weak<Header>>| it.as_ref().map(Weak::address) == own;
            entered.truncate(entered.iter().take(outer + 1).rposition(is_own).unwrap_or(outer));
        });
    };
    let _restore = outer.map(|outer| scopeguard::guard(outer, restore));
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
    if entered.is_empty() { vec![Some(current.header().downgrade())] } else { entered }
}

/// For the rest of a call, at the start of its run.
pub(crate) fn reenter(mut scopes: Entered) {
    if !scopes.is_empty() {
        change_entered(|entered| mem::swap(entered, &mut scopes));
    }
}
