//! Futures, promises, conditions and timers, and what the running call can do.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;

use super::handle::*;
use super::raw::*;
use crate::sys;

pub type Continuation = sys::actorrt_continuation;
pub type CoroutineHandler = sys::actorrt_coroutine_handler;
pub type Predicate = sys::actorrt_predicate;

callback! {
    Continuation, continuation: Fn(Turn<'_>, &Error) =
    |f, data, _value: *mut sys::actorrt_value, error: *mut sys::actorrt_error| {
        f(data, Turn(PhantomData), Handle::lent(&error));
    }
}

callback! {
    Predicate, predicate: Fn(&Value) -> bool = |f, data, value: *mut sys::actorrt_value| -> bool {
        f(data, Handle::lent(&value))
    }
}

callback! {
    CoroutineHandler, coroutine_handler: Fn(u32, &Error) =
    |f, data, notice: sys::actorrt_coroutine_notice, error: *mut sys::actorrt_error| {
        f(data, notice, Handle::lent(&error));
    }
}

impl Future {
    calls! {
        pub fn delay(time: Time) -> Self = actorrt_future_delay;
        pub fn join(futures: &[Self]) -> Self = actorrt_future_join;
        pub fn when_all(futures: &[Self]) -> Self = actorrt_future_when_all;
        pub fn when_any(futures: &[Self]) -> Self = actorrt_future_when_any;
        pub fn within(&self, timeout: Time) -> Self = actorrt_future_within;
        pub fn is_ready(&self) -> bool = actorrt_future_is_ready;
        pub fn wait(&self, timeout: Time) = actorrt_future_wait;
        pub fn outcome(&self) -> (Value, Error) = actorrt_future_outcome(.0, .1);
        pub fn cancel(&self) -> bool = actorrt_future_cancel;
        pub fn withdraw(&self) = actorrt_future_withdraw;
        pub fn try_withdraw(&self) -> bool = actorrt_future_try_withdraw;
        pub fn then(&self, promise: Option<&Promise>, f: Callback<Continuation>)
            = actorrt_future_then;
        pub fn then_on(&self, on: &Executor, promise: Option<&Promise>, f: Callback<Continuation>)
            = actorrt_future_then_on;
    }

    /// One that is nil already.
    pub fn nil() -> Self {
        // SAFETY: it has no preconditions, and the future lasts as long as the process.
        unsafe { Self::lent(&sys::actorrt_future_nil()).clone() }
    }

    pub fn failed(error: &Error) -> Result<Self> {
        let (promise, future) = Promise::new()?;
        promise.set_error(error).map(|_| future)
    }
}

impl Promise {
    calls! {
        pub fn new() -> (Self, Future) = actorrt_promise_create(.0, .1);
        pub fn set_value(&self, value: &Value) -> bool = actorrt_promise_set_value;
        pub fn set_error(&self, error: &Error) -> bool = actorrt_promise_set_error;
        pub fn refuse(&self, error: &Error) = actorrt_promise_refuse;
        pub fn set_future(&self, source: &Future) = actorrt_promise_set_future;
        pub fn begin_coroutine(&self, in_stop_hook: bool, handler: Callback<CoroutineHandler>) -> u64
            = actorrt_coroutine_begin;
    }

    pub fn run_step<T>(&self, step: impl FnOnce() -> T) -> Result<T> {
        // SAFETY: it calls the step here and now.
        unsafe { run_through(|f, data| sys::actorrt_promise_run_step(self.0, f, data), step) }
            .map(|it| it.expect("it ran"))
    }
}

impl Condition {
    calls! {
        pub fn new() -> Self = actorrt_condition_create;
        pub fn wait(&self, timeout: Time) -> Future = actorrt_condition_wait;
        pub fn signal(&self, value: &Value) -> bool = actorrt_condition_signal_with;
        pub fn broadcast(&self, value: &Value) -> usize = actorrt_condition_broadcast_with;
    }
}

impl Timer {
    calls! {
        pub fn cancel(&self) -> bool = actorrt_timer_cancel;
    }
}

calls! {
    pub fn return_value(value: &Value) = actorrt_call_return;
    pub fn return_future(future: &Future) = actorrt_call_return_future;
    pub fn fail(error: &Error) = actorrt_call_fail;
    pub fn refuse(error: &Error) = actorrt_call_refuse;
    pub fn blame(error: &Error, method: &CStr) = actorrt_call_blame;
    pub fn set_awaited(future: &Future) = actorrt_coroutine_await;
    pub fn defer_exit(until: &Future) = actorrt_call_defer_exit;
    pub fn begin_exclusive() = actorrt_call_begin_exclusive;
    pub fn end_exclusive() = actorrt_call_end_exclusive;
    pub fn receive(test: Callback<Predicate>, timeout: Time) -> Value = actorrt_call_receive;
    pub fn receive_async(test: Callback<Predicate>, timeout: Time) -> Future
        = actorrt_call_receive_async;
    pub fn report_unread(type_name: &CStr) = actorrt_report_unread;
    pub fn put_back(value: &Value) = actorrt_call_put_back;
}

infallible_calls! {
    pub fn is_exclusive() -> bool = actorrt_call_is_exclusive;
}
