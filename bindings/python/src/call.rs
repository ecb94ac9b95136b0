//! A call on its way to a Python actor, and how its end is reported to the runtime.

use std::ffi::c_void;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::blueprint::{Kind, Member};
use crate::future::Future;
use crate::held::Held;
use crate::helpers::helpers;
use crate::native::run;
use crate::resident::Resident;
use crate::shim::{self, Object};
use crate::{error, executor, value};

/// Who reads a call's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Nobody,
    Python,
    OtherLanguage,
}

/// Four words, so that its message is one cache line.
pub struct Call {
    member: Held,
    arguments: Arguments,
    /// The caller's context variables, if it had any.
    context: Option<Held>,
}

const _: () = assert!(size_of::<Option<Call>>() == 32);

enum Arguments {
    /// Without their tuple, which the collector would have to walk while the call waits.
    AtMostOne(Option<Held>),
    /// A tuple, and perhaps a dict.
    Any(Held, Option<Held>),
}

impl Arguments {
    fn new<'py>(args: &Bound<'py, PyTuple>, kwargs: Option<&Bound<'py, PyDict>>) -> PyResult<Self> {
        Ok(match (args.len(), kwargs) {
            (0, None) => Self::AtMostOne(None),
            (1, None) => Self::AtMostOne(Some(Held::new(Resident::hide(args.get_item(0)?)?))),
            _ => Self::Any(
                Held::new(Resident::hide_in_args(args)?),
                kwargs.map(Resident::hide_in_kwargs).transpose()?.map(Held::new),
            ),
        })
    }
}

impl Call {
    pub fn new<'py>(
        member: Bound<'py, Member>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Self> {
        let context = helpers(member.py()).copy_context.bind(member.py()).call0()?;
        Ok(Self {
            member: Held::new(member),
            arguments: Arguments::new(args, kwargs)?,
            context: (!context.is_empty()?).then(|| Held::new(context)),
        })
    }

    /// Runs it as the running call of `resident`.
    pub fn run(&self, resident: &Bound<'_, Resident>, reader: Reader) {
        let Some(instance) = resident.get().instance(resident.py()) else {
            let error = error::from_failure(&error::closed("the actor's __init__ failed"));
            return drop(run!(actorrt_call_refuse(error.get())));
        };
        let result = self.context(resident.py()).and_then(|context| {
            let result = self.invoke(&context, &instance);
            let result = result.and_then(|it| start_if_coroutine(resident, Some(&context), it));
            shim::discard(context);
            result
        });
        shim::discard(instance);
        match result {
            // With no traceback it came from binding the arguments, and the method never began.
            Err(error) if is_mismatch(resident.py(), &error) => {
                let mistake = match reader {
                    Reader::OtherLanguage => {
                        error::invalid(error.value(resident.py()).to_string()).into()
                    }
                    _ => error,
                };
                refuse(resident.py(), mistake);
            }
            result => report(resident.py(), result, reader),
        }
    }

    pub fn context<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        match &self.context {
            Some(context) => Ok(context.bind(py).clone()),
            // Not the thread's own, or one call would see what another had set.
            None => helpers(py).new_context.bind(py).call0(),
        }
    }

    pub fn invoke<'py>(&self, context: &Object<'py>, on: &Object<'py>) -> PyResult<Object<'py>> {
        let py = on.py();
        // SAFETY: `new` stored that type.
        let member = unsafe { self.member.bind(py).cast_unchecked::<Member>() }.get();
        let (run, name) = (helpers(py).run_in_context.bind(py), member.name.bind(py));
        let function = match member.kind {
            Kind::Property => return shim::call(run, (context, &helpers(py).getattr, on, name)),
            Kind::Method => shim::getattr(on, name)?,
            Kind::Function => member.definition.bind(py).clone(),
        };
        match &self.arguments {
            Arguments::AtMostOne(argument) => {
                shim::call_with(run, context, function, argument.as_ref().map(|it| it.bind(py)))
            }
            Arguments::Any(args, kwargs) => {
                let args = prepend([context.clone(), function], args.bind(py).cast()?)?;
                shim::apply(run, args, kwargs.as_ref().map(|kwargs| kwargs.bind(py)))
            }
        }
    }

    pub fn discard(self, py: Python<'_>) {
        let discard = |held: Option<Held>| held.into_iter().for_each(|it| it.discard(py));
        self.member.discard(py);
        discard(self.context);
        match self.arguments {
            Arguments::AtMostOne(argument) => discard(argument),
            Arguments::Any(args, kwargs) => [Some(args), kwargs].into_iter().for_each(discard),
        }
    }
}

fn prepend<'py>(
    first: [Object<'py>; 2],
    rest: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyTuple>> {
    // SAFETY: each slot of the new tuple is filled once, with a reference that it takes over.
    unsafe {
        let tuple = ffi::PyTuple_New((first.len() + rest.len()) as ffi::Py_ssize_t);
        let tuple = Bound::from_owned_ptr_or_err(rest.py(), tuple)?;
        for (index, item) in (0..).zip(first.into_iter().chain(rest)) {
            ffi::PyTuple_SetItem(tuple.as_ptr(), index, item.into_ptr());
        }
        Ok(tuple.cast_into_unchecked())
    }
}

fn is_mismatch(py: Python<'_>, error: &PyErr) -> bool {
    error.get_type(py).is(py.get_type::<PyTypeError>()) && error.traceback(py).is_none()
}

/// A coroutine becomes a task, and a future for that takes its place.
fn start_if_coroutine<'py>(
    resident: &Bound<'py, Resident>,
    context: Option<&Object<'py>>,
    result: Object<'py>,
) -> PyResult<Object<'py>> {
    let (py, helpers) = (result.py(), helpers(result.py()));
    if result.get_type_ptr() != helpers.coroutine_class.as_ptr().cast() {
        return Ok(result);
    }
    let start = helpers.start_coroutine.bind(py);
    match context {
        Some(it) => shim::call(helpers.run_in_context.bind(py), (it, start, resident, result)),
        None => shim::call(start, (resident, result)),
    }
}

/// Runs `action` as the running call, for the actor whose context is `resident`.
///
/// # Safety
/// As for [`in_turn`].
pub unsafe fn run_callback(
    resident: *mut c_void,
    action: impl for<'py> FnOnce(Python<'py>) -> PyResult<Object<'py>>,
) {
    let run = |resident: &Bound<'_, Resident>| {
        let result = action(resident.py()).and_then(|it| start_if_coroutine(resident, None, it));
        report(resident.py(), result, Reader::Nobody);
    };
    // SAFETY: promised by the caller.
    unsafe { in_turn(resident, run) }
}

/// # Safety
/// This is a turn of a Python actor, whose context is `resident`.
pub unsafe fn in_turn(resident: *mut c_void, action: impl FnOnce(&Bound<'_, Resident>)) {
    // SAFETY: promised by the caller.
    let entered = unsafe {
        executor::enter_turn(|py| action(&Borrowed::from_ptr(py, resident.cast()).cast_unchecked()))
    };
    if entered.is_none() {
        let error = error::from_failure(&error::closed("the Python interpreter has ended"));
        _ = run!(actorrt_call_refuse(error.get()));
    }
}

/// Fails the running call for its caller's mistake.
pub fn refuse(py: Python<'_>, mistake: PyErr) {
    match error::from_exception(&error::exception(py, mistake)) {
        Ok(error) => _ = run!(actorrt_call_refuse(error.get())),
        Err(error) => error.write_unraisable(py, None),
    }
}

fn report(py: Python<'_>, result: PyResult<Object<'_>>, reader: Reader) {
    let answered = result.and_then(|result| {
        let answered = answer(&result, reader);
        shim::discard(result);
        answered
    });
    if let Err(failure) = answered {
        executor::note_if_interrupt(py, &failure);
        let exception = error::exception(py, failure);
        match error::from_exception(&exception) {
            Ok(error) => _ = run!(actorrt_call_fail(error.get())),
            Err(error) => error.write_unraisable(py, Some(&exception)),
        }
        shim::discard(exception);
    }
}

fn answer(result: &Object<'_>, reader: Reader) -> PyResult<()> {
    let py = result.py();
    if result.is_none() {
        return Ok(());
    } else if result.get_type_ptr() == helpers(py).pool_future_class.as_ptr().cast() {
        return answer(&shim::call(helpers(py).adopt.bind(py), (result,))?, reader);
    } else if let Ok(future) = result.cast_exact::<Future>() {
        let future = match reader {
            Reader::OtherLanguage => {
                shim::call(helpers(py).export_future.bind(py), (future,))?.cast_into()?
            }
            _ => future.clone(),
        };
        let future = future.get().native(py)?;
        return Ok(run!(actorrt_call_return_future(future.get()))?);
    }
    let value = match reader {
        Reader::Nobody => return Ok(()),
        Reader::Python => value::wrap(&Resident::hide(result.clone())?)?,
        Reader::OtherLanguage => value::export(result)?,
    };
    Ok(run!(actorrt_call_return(value.get()))?)
}
