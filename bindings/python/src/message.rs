//! A call as a message: in the mailbox of a Python actor, or by name through any reference.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::call::{self, Call, Reader};
use crate::native::{self, Handle, drop_box, get, make, run};
use crate::resident::Resident;
use crate::value::{self, RawValue, Value};
use crate::{error, sys};

type Actor = *mut sys::actorrt_actor;

/// A message that has its place in a mailbox, and no call yet.
pub struct Reserved(*mut sys::actorrt_message, *mut Option<Call>);

/// One that has its call. It must be committed.
#[must_use]
pub struct Draft(*mut sys::actorrt_message);

/// How often a message runs, and for whom.
#[derive(Clone, Copy)]
pub enum Purpose {
    Tell,
    Ask,
    Repeat,
}

unsafe extern "C" fn run_once<const IS_ASKED: bool>(data: *mut c_void, resident: *mut c_void) {
    // SAFETY: `Reserved::fill` built the data, and only Python actors get these messages.
    unsafe {
        call::in_turn(resident, |resident| {
            if let Some(call) = (*data.cast::<Option<Call>>()).take() {
                call.run(resident, if IS_ASKED { Reader::Python } else { Reader::Nobody });
                call.discard(resident.py());
            }
        });
    }
}

unsafe extern "C" fn run_again(data: *mut c_void, resident: *mut c_void) {
    // SAFETY: as above.
    unsafe {
        call::in_turn(resident, |it| {
            (*data.cast::<Option<Call>>()).iter().for_each(|call| call.run(it, Reader::Nobody));
        });
    }
}

unsafe extern "C" fn drop_call(data: *mut c_void) {
    // SAFETY: as above.
    unsafe { ptr::drop_in_place(data.cast::<Option<Call>>()) }
}

/// `actor` is a Python actor, and outlives the result.
pub fn reserve(
    actor: Actor,
    delivery: sys::actorrt_delivery,
    purpose: Purpose,
) -> native::Result<Reserved> {
    let shape = sys::actorrt_message_type {
        size: size_of::<Option<Call>>(),
        alignment: align_of::<Option<Call>>(),
        run: Some(match purpose {
            Purpose::Tell => run_once::<false>,
            Purpose::Ask => run_once::<true>,
            Purpose::Repeat => run_again,
        }),
        drop: Some(drop_call),
    };
    let mut message = ptr::null_mut();
    let data = get!(actorrt_actor_reserve(actor, delivery, &shape, ptr::null(), &mut message))?;
    Ok(Reserved(message, data.cast()))
}

impl Reserved {
    pub fn fill(self, call: Call) -> Draft {
        // SAFETY: it was reserved with this size and alignment.
        unsafe { self.1.write(Some(call)) };
        Draft(self.0)
    }
}

impl Draft {
    pub fn tell(self) -> native::Result {
        run!(actorrt_message_commit(self.0))
    }

    pub fn tell_async(self) -> native::Result<Handle<sys::actorrt_future>> {
        make!(actorrt_message_commit_async(self.0))
    }

    pub fn ask(self) -> native::Result<Handle<sys::actorrt_future>> {
        make!(actorrt_message_commit_ask(self.0))
    }

    pub fn after(self, delay: i64) -> native::Result<Handle<sys::actorrt_timer>> {
        make!(actorrt_message_commit_after(self.0, delay))
    }

    pub fn every(self, period: i64) -> native::Result<Handle<sys::actorrt_timer>> {
        make!(actorrt_message_commit_every(self.0, period))
    }
}

/// Sends `call` to a Python actor, which takes it even while it is blocked on the caller. It may run
/// before this returns.
pub fn call_back(actor: Actor, call: Call) -> native::Result<Handle<sys::actorrt_future>> {
    unsafe extern "C" fn run(data: *mut c_void, resident: *mut c_void) {
        // SAFETY: the data is the box below, and `actor` is a Python actor.
        unsafe {
            call::in_callback(resident, |resident| {
                if let Some(call) = (*data.cast::<Option<Call>>()).take() {
                    call.run(resident, Reader::Python);
                    call.discard(resident.py());
                }
            });
        }
    }
    let (data, drop) = (Box::into_raw(Box::new(Some(call))).cast(), drop_box::<Option<Call>>);
    make!(actorrt_actor_call_back(actor, Some(run), data, Some(drop)))
}

/// A whole call as the one argument of a named call, so that a router or a supervised reference
/// passes it on uncopied.
type Envelope = Mutex<Option<(Call, Reader)>>;
const ENVELOPE: &CStr = c"python call";

pub fn seal(call: Call, reader: Reader) -> native::Result<Value> {
    let (data, drop) =
        (Box::into_raw(Box::new(Envelope::new(Some((call, reader))))), drop_box::<Envelope>);
    value::list(&[make!(actorrt_value_create_opaque(ENVELOPE.as_ptr(), data.cast(), Some(drop)))?])
}

fn unseal(arguments: RawValue) -> Option<(Call, Reader)> {
    let &[only] = value::items(arguments).ok()? else { return None };
    let envelope = get!(actorrt_value_get_opaque(only, ENVELOPE.as_ptr())).ok()?;
    // SAFETY: `seal` made it, and the value keeps it.
    unsafe { &*envelope.cast::<Envelope>() }.lock().ok()?.take()
}

fn foreign_call(
    resident: &Bound<'_, Resident>,
    name: &str,
    arguments: RawValue,
) -> PyResult<(Call, Reader)> {
    let py = resident.py();
    let member = resident.get().blueprint.get().member(&PyString::new(py, name))?;
    let member = member.ok_or_else(|| error::invalid(format!("there is no method {name:?}")))?;
    let args = PyTuple::new(py, value::import_items(py, arguments)?)?;
    Ok((Call::new(member, &args, None)?, Reader::OtherLanguage))
}

/// Every exposed method of a Python actor.
pub unsafe extern "C" fn run_named(
    _: *mut c_void,
    resident: *mut c_void,
    name: *const c_char,
    arguments: RawValue,
) {
    // SAFETY: the library passes the method's name.
    let name = || unsafe { native::text(name) };
    let run = |resident: &Bound<'_, Resident>| {
        let py = resident.py();
        match unseal(arguments).map_or_else(|| foreign_call(resident, &name(), arguments), Ok) {
            Ok((call, reader)) => {
                call.run(resident, reader);
                call.discard(py);
            }
            Err(refusal) => call::refuse(py, refusal, None),
        }
    };
    // SAFETY: only Python actors expose this.
    unsafe { call::in_turn(resident, run) }
}
