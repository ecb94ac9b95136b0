//! A call on its way to a Python actor, and how its end is reported to the runtime.

use std::ffi::c_void;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::blueprint::{Kind, Member};
use crate::future::Future;
use crate::held::Held;
use crate::helpers::helpers;
use crate::leaving::{self, hide};
use crate::native::run;
use crate::resident::Resident;
use crate::shim::{self, Object};
use crate::{decimal, error, executor, fork, gate, guard, value};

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
            (1, None) => Self::AtMostOne(Some(Held::new(hide(args.get_item(0)?)?))),
            _ => Self::Any(
                Held::new(leaving::in_args(args, hide)?),
                kwargs.map(|it| leaving::in_kwargs(it, hide)).transpose()?.map(Held::new),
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
            let error = error::from_failure(&error::closed(
                "the actor has stopped, or its __init__ failed",
            ));
            return drop(run!(actorrt_call_refuse(error.get())));
        };
        let (py, member) = (resident.py(), self.member(resident.py()));
        let result = self.context(py).and_then(|context| {
            let result =
                fork::confining_children(py, || self.invoke_as(resident, &context, &instance));
            let origin = Some((&context, member));
            let result = result.and_then(|it| continue_if_lazy(resident, origin, reader, it));
            shim::discard(context);
            result
        });
        shim::discard(instance);
        match result {
            Err(error) if is_refusal(member, &error) => {
                let mistake = match reader {
                    Reader::OtherLanguage => error::invalid(error.value(py).to_string()).into(),
                    _ => error,
                };
                refuse(py, mistake, Some(member.get()));
            }
            result => report(py, result, reader, Some(member.get())),
        }
    }

    fn member<'py>(&self, py: Python<'py>) -> &Bound<'py, Member> {
        // SAFETY: `new` stored that type.
        unsafe { self.member.bind(py).cast_unchecked() }
    }

    pub fn context<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        match &self.context {
            Some(context) => Ok(context.bind(py).clone()),
            // Not the thread's own, or one call would see what another had set.
            None => helpers(py).new_context.bind(py).call0(),
        }
    }

    #[inline]
    pub fn invoke_as<'py>(
        &self,
        resident: &Bound<'py, Resident>,
        context: &Object<'py>,
        instance: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        resident.get().adopt(context)?;
        decimal::lending(resident, context, || self.invoke(context, instance))
    }

    fn invoke<'py>(&self, context: &Object<'py>, on: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, member) = (on.py(), self.member(on.py()).get());
        let (run, name) = (helpers(py).run_in_context.bind(py), member.name.bind(py));
        let function = match member.kind {
            Kind::Property => return shim::call(run, (context, &helpers(py).getattr, on, name)),
            Kind::Method => guard::look_up(on, name)?,
            Kind::Function => member.definition.bind(py).clone(),
            Kind::Unbound => guard::bind(member.definition.bind(py), on)?,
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

/// Whether it is the caller's mistake, such as wrong arguments, and no fault of the actor's.
fn is_refusal(member: &Bound<'_, Member>, error: &PyErr) -> bool {
    let py = member.py();
    let exception = error::exception(py, error.clone_ref(py));
    let verdict = shim::call(helpers(py).is_refusal.bind(py), (member, exception));
    verdict.and_then(|it| it.is_truthy()).unwrap_or(false)
}

/// A coroutine becomes a task, and a future for that takes its place. A generator gives way to one
/// whose steps are calls. `origin` is the context and the member of the call, if it has them.
#[inline]
fn continue_if_lazy<'py>(
    resident: &Bound<'py, Resident>,
    origin: Option<(&Object<'py>, &Bound<'py, Member>)>,
    reader: Reader,
    result: Object<'py>,
) -> PyResult<Object<'py>> {
    if result.is_none() || result.is_exact_instance_of::<Future>() || !leaving::is_lazy(&result) {
        return Ok(result);
    }
    let (py, is_read) = (result.py(), reader != Reader::Nobody);
    let (run, proceed) = (helpers(py).run_in_context.bind(py), helpers(py).continue_call.bind(py));
    match origin {
        Some((it, member)) => shim::call(run, (it, proceed, resident, member, result, is_read)),
        None => shim::call(proceed, (resident, py.None(), result, is_read)),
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
        let result = fork::confining_children(resident.py(), || action(resident.py()));
        let result = result.and_then(|it| continue_if_lazy(resident, None, Reader::Nobody, it));
        report(resident.py(), result, Reader::Nobody, None);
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
        refuse_after_exit();
    }
}

/// Like [`in_turn`], on a thread that may be inside a blocking wait.
///
/// # Safety
/// As for that.
pub unsafe fn in_callback(resident: *mut c_void, action: impl FnOnce(&Bound<'_, Resident>)) {
    // SAFETY: promised by the caller, and the thread is attached again, as a turn's is.
    gate::enter(|_| unsafe { in_turn(resident, action) }).unwrap_or_else(refuse_after_exit);
}

fn refuse_after_exit() {
    let error = error::from_failure(&error::closed("the Python interpreter has ended"));
    _ = run!(actorrt_call_refuse(error.get()));
}

/// Fails the running call for its caller's mistake.
pub fn refuse(py: Python<'_>, mistake: PyErr, member: Option<&Member>) {
    match to_error(&error::exception(py, mistake), member) {
        Ok(error) => _ = run!(actorrt_call_refuse(error.get())),
        Err(error) => error.write_unraisable(py, None),
    }
}

fn to_error(exception: &Object<'_>, member: Option<&Member>) -> PyResult<error::Error> {
    let error = error::from_exception(exception)?;
    if let Some(member) = member {
        run!(actorrt_call_blame(error.get(), member.c_name.as_ptr()))?;
    }
    Ok(error)
}

fn report(py: Python<'_>, result: PyResult<Object<'_>>, reader: Reader, member: Option<&Member>) {
    let answered = result.and_then(|result| {
        let answered = answer(&result, reader);
        shim::discard(result);
        answered
    });
    if let Err(failure) = answered {
        executor::note_if_interrupt(py, &failure);
        let exception = error::exception(py, failure);
        match to_error(&exception, member) {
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
        Reader::Python => value::wrap(&leaving::hide_result(result.clone())?)?,
        Reader::OtherLanguage => value::export(result)?,
    };
    Ok(run!(actorrt_call_return(value.get()))?)
}
