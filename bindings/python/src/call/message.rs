//! A call as a message: in the mailbox of a Python actor, or by name through any reference.

use std::ffi::CStr;
use std::sync::Arc;
use std::vec;

use super::run::{Call, Reader, or_refuse, refuse};
use crate::actor::cell::{ActorCell, CellRef};
use crate::capi::{Actor, ActorOf, Once, Payload, Reserved, Result};
use crate::runtime::prelude::*;
use crate::value::import::import_items;

fn run<const IS_ASKED: bool>(call: Call, turn: Turn<'_>, cell: &CellRef) {
    let reader = if IS_ASKED { Reader::Python } else { Reader::Nobody };
    or_refuse(workers::enter_turn(turn, |py| call.run_once(cell.bind(py), reader)));
}

/// Tells `calls` up to the first refusal, and leaves the others there.
pub fn tell_all(actor: &ActorOf<CellRef>, how: u32, calls: &mut vec::IntoIter<Call>) -> Result {
    actor.enqueue_all(how, calls, run::<false>)
}

#[inline]
pub fn reserve(actor: &ActorOf<CellRef>, how: u32, reader: Reader) -> Result<Reserved<'_, Call>> {
    match reader {
        Reader::Nobody => actor.reserve(how, run::<false>),
        _ => actor.reserve(how, run::<true>),
    }
}

fn as_current_actor(action: impl FnOnce(&Bound<'_, ActorCell>)) {
    or_refuse(workers::enter(|py| ActorCell::current(py).as_ref().map(action)).flatten());
}

pub fn repeat(actor: &Actor, period: Time, call: Call) -> Result<capi::Timer> {
    let run =
        |call: &Arc<Call>, _: Option<Turn<'_>>| as_current_actor(|it| call.run(it, Reader::Nobody));
    actor.every(period, Callback::run(Arc::new(call), run))
}

/// Sends `call` to a Python actor, which takes it even while it is blocked on the caller. It may
/// run before this returns.
pub fn call_back(actor: &Actor, call: Call) -> Result<capi::Future> {
    actor.call_back(|| as_current_actor(|cell| call.run_once(cell, Reader::Python)))
}

/// A whole call as the last argument of a named call, so that a router or a supervised reference
/// passes it on uncopied. Before it there is only the key, if the router needs one.
type Envelope = Arc<Once<(Call, Reader)>>;

// SAFETY: no other payload has this name.
unsafe impl Payload for Envelope {
    const NAME: &'static CStr = c"python call";
}

// SAFETY: no other payload has this name.
unsafe impl Payload for Arc<Call> {
    const NAME: &'static CStr = c"python timer's call";
}

pub fn seal_for_timer(call: Call, key: Option<Value>) -> Result<Value> {
    with_key(Value::opaque(Arc::new(call))?, key)
}

pub fn seal(call: Call, reader: Reader, key: Option<Value>) -> Result<Value> {
    with_key(Value::opaque(Arc::new(Once::new((call, reader))))?, key)
}

fn with_key(call: Value, key: Option<Value>) -> Result<Value> {
    match key {
        Some(key) => Value::from_list(&[key, call]),
        None => Value::from_list(&[call]),
    }
}

/// Runs any exposed method of a Python actor.
pub fn run_named(cell: &Bound<'_, ActorCell>, name: &CStr, arguments: &Value) {
    let py = cell.py();
    let from_other_language = || {
        let name = name.to_string_lossy();
        let member = cell.get().class().member(&PyString::new(py, &name))?;
        let member =
            member.ok_or_else(|| Failure::invalid(format!("there is no method {name:?}")))?;
        let args = PyTuple::new(py, import_items(py, arguments)?)?;
        Ok((Call::new(member, &args, None)?, Reader::OtherLanguage))
    };
    let sealed = if let Ok([call] | [_, call]) = arguments.as_list() { Some(call) } else { None };
    if let Some(call) = sealed.and_then(Value::payload::<Arc<Call>>) {
        // A router's workers may be in two of its runs at once, and cannot share a context.
        let context = call.context(py).and_then(|it| it.call_method0(intern!(py, "copy")));
        return call.run_in(cell, Reader::Nobody, context);
    }
    match sealed
        .and_then(|it| it.payload::<Envelope>()?.take())
        .map_or_else(from_other_language, Ok)
    {
        Ok((call, reader)) => call.run_once(cell, reader),
        Err(refusal) => refuse(py, refusal, None),
    }
}
