//! A publication, as the calls of its Python subscribers.
//!
//! On a topic with no name it is one call, which each subscriber takes for its own method. On a named
//! one it is values.

use std::ffi::CStr;
use std::sync::Arc;

use super::run::{Call, Reader, or_refuse, refuse};
use crate::actor::blueprint::{Kind, Member};
use crate::actor::cell::ActorCell;
use crate::capi::{Payload, Subscriber};
use crate::runtime::prelude::*;
use crate::value::import::import_items;

struct Publication(Call);

// SAFETY: no other payload has this name.
unsafe impl Payload for Arc<Publication> {
    const NAME: &'static CStr = c"python publication";
}

/// The call, as one value.
pub fn seal<'py>(args: &Tuple<'py>, kwargs: &Dict<'py>) -> PyResult<Value> {
    let py = args.py();
    let member = Bound::new(py, Member::of(Kind::Method, intern!(py, "publish"), py.None())?)?;
    let call = Call::new(member, args, Some(kwargs).filter(|it| !it.is_empty()))?;
    Ok(Value::opaque(Arc::new(Publication(call)))?)
}

pub fn subscriber(member: Bound<'_, Member>) -> Callback<Subscriber> {
    Callback::subscriber(Held::new(member), |member, turn, items| {
        or_refuse(workers::enter_turn(turn, |py| {
            let Some(cell) = ActorCell::current(py) else { return };
            match call_of(member.bind(py).clone(), items) {
                Ok(call) => call.run_once(&cell, Reader::Nobody),
                Err(refusal) => refuse(py, refusal, None),
            }
        }));
    })
}

fn call_of(member: Bound<'_, Member>, items: &[Value]) -> PyResult<Call> {
    if let Some(publication) = items.last().and_then(Value::payload::<Arc<Publication>>) {
        return publication.0.with_member(member);
    }
    let py = member.py();
    Call::new(member, &PyTuple::new(py, import_items(py, &Value::from_list(items)?)?)?, None)
}
