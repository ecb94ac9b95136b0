//! Scopes.

use super::handle::*;
use super::raw::*;
use crate::sys;

impl Scope {
    calls! {
        pub fn new() -> Self = actorrt_scope_create;
        /// NULL if there is none.
        pub fn current() -> Self = actorrt_scope_current;
        pub fn enter(&self) = actorrt_scope_enter;
        pub fn leave(&self) = actorrt_scope_leave;
        pub fn is_open(&self) -> bool = actorrt_scope_is_open;
        pub fn close(&self, timeout: Time) -> Future = actorrt_scope_close;
        pub fn drain(&self, timeout: Time) -> Future = actorrt_scope_drain;
        pub fn wait(done: &Future) = actorrt_scope_wait;
        /// NULL stands for the current one.
        pub fn report(&self, error: &Error) = actorrt_scope_report;
    }
}
