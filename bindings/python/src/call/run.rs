//! Running a call in a Python actor, and reporting its end to the runtime.

use super::future::{self, Future};
use crate::actor::blueprint::{Kind, Member};
use crate::actor::cell::ActorCell;
use crate::actor::marshal::{in_args, in_kwargs, marshal, marshal_result};
use crate::actor::{decimal, guard};
use crate::cpython::spare_context;
use crate::runtime::prelude::*;
use crate::value::export::export;

/// Who reads a call's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Nobody,
    Python,
    OtherLanguage,
}

/// Four words, so that its message is one cache line.
pub struct Call {
    member: Held<Member>,
    arguments: Arguments,
    /// The caller's context variables, if it had any.
    context: Option<Held>,
}

const _: () = assert!(size_of::<Option<Call>>() == 32);

enum Arguments {
    /// Without their tuple, which the collector would have to walk while the call waits.
    AtMostOne(Option<Held>),
    Any(Held<PyTuple>, Option<Held<PyDict>>),
}

impl Call {
    pub fn new<'py>(
        member: Bound<'py, Member>,
        args: &Tuple<'py>,
        kwargs: Option<&Dict<'py>>,
    ) -> PyResult<Self> {
        let context = stdlib::copy_context(member.py())?;
        let arguments = match (args.len(), kwargs) {
            (0, None) => Arguments::AtMostOne(None),
            (1, None) => Arguments::AtMostOne(Some(Held::new(marshal(args.get_item(0)?)?))),
            _ => Arguments::Any(
                Held::new(in_args(args, marshal)?),
                kwargs.map(|it| in_kwargs(it, marshal)).transpose()?.map(Held::new),
            ),
        };
        let context = (!context.is_empty()?).then(|| Held::new(context));
        Ok(Self { member: Held::new(member), arguments, context })
    }

    /// Like `new` with this one's member, its caller's variables, and one argument.
    pub fn with_argument(&self, argument: Object<'_>) -> PyResult<Self> {
        let py = argument.py();
        Ok(Self {
            arguments: Arguments::AtMostOne(Some(Held::new(marshal(argument)?))),
            member: self.member.share(py),
            context: self.copy_context(py)?,
        })
    }

    /// Like `new` with this one's arguments, its caller's variables, and another member.
    pub fn with_member(&self, member: Bound<'_, Member>) -> PyResult<Self> {
        let py = member.py();
        let arguments = match &self.arguments {
            Arguments::AtMostOne(argument) => {
                Arguments::AtMostOne(argument.as_ref().map(|it| it.share(py)))
            }
            Arguments::Any(args, kwargs) => {
                Arguments::Any(args.share(py), kwargs.as_ref().map(|it| it.share(py)))
            }
        };
        Ok(Self { arguments, member: Held::new(member), context: self.copy_context(py)? })
    }

    fn copy_context(&self, py: Python<'_>) -> PyResult<Option<Held>> {
        let copy = |it: &Held| it.bind(py).call_method0(intern!(py, "copy")).map(Held::new);
        self.context.as_ref().map(copy).transpose()
    }

    /// Runs it as the running call of `cell`.
    pub fn run(&self, cell: &Bound<'_, ActorCell>, reader: Reader) {
        self.run_in(cell, reader, self.context(cell.py()));
    }

    pub fn run_in<'py>(
        &self,
        cell: &Bound<'py, ActorCell>,
        reader: Reader,
        context: Returned<'py>,
    ) {
        let (py, member) = (cell.py(), self.member.bind(cell.py()));
        let Some(instance) = cell.get().instance(py) else {
            let stopped = Failure::closed("the actor has stopped, or its __init__ failed");
            return drop(capi::refuse(&stopped.into()));
        };
        let result = context.and_then(|context| {
            let result = fork::guarded(py, || self.invoke_as(cell, &context, &instance));
            let origin = Some((&context, member));
            let result = result.and_then(|it| continue_if_lazy(cell, origin, reader, it));
            spare_context::give_back(context);
            result
        });
        shim::discard(instance);
        match result {
            Err(error) if is_refusal(cell.get(), member, &error) => {
                let mistake = match reader {
                    Reader::OtherLanguage => Failure::invalid(error.value(py).to_string()).into(),
                    _ => error,
                };
                refuse(py, mistake, Some(member.get()));
            }
            result => report(py, result, reader, Some(member.get())),
        }
    }

    pub fn run_once(self, cell: &Bound<'_, ActorCell>, reader: Reader) {
        self.run(cell, reader);
        self.discard(cell.py());
    }

    pub fn context<'py>(&self, py: Python<'py>) -> Returned<'py> {
        // Never the thread's own, or one call would see what another had set.
        self.context.as_ref().map_or_else(|| spare_context::take(py), |it| Ok(it.bind(py).clone()))
    }

    #[inline]
    pub fn invoke_as<'py>(
        &self,
        cell: &Bound<'py, ActorCell>,
        context: &Object<'py>,
        instance: &Object<'py>,
    ) -> Returned<'py> {
        cell.get().adopt(context)?;
        let is_empty = self.context.is_none() && !cell.get().is_on_loop;
        decimal::lending(cell, context, is_empty, || self.invoke(context, instance))
    }

    fn invoke<'py>(&self, context: &Object<'py>, on: &Object<'py>) -> Returned<'py> {
        let (py, member) = (on.py(), self.member.get());
        let (run, name) = (stdlib::run_in_context(py), member.name.bind(py));
        let function = match member.kind {
            Kind::Property => return shim::call(run, (context, stdlib::getattr(py), on, name)),
            Kind::Method => guard::look_up(on, name)?,
            Kind::Function => member.definition.bind(py).clone(),
            Kind::Unbound => stdlib::bind(member.definition.bind(py), on)?,
            Kind::Dynamic => look_up_dynamic(on, name)?,
        };
        match &self.arguments {
            Arguments::AtMostOne(argument) => {
                shim::call_with(run, context, function, argument.as_ref().map(|it| it.bind(py)))
            }
            Arguments::Any(args, kwargs) => {
                let args = slots::prepend([context.clone(), function], args.bind(py))?;
                shim::apply(run, args, kwargs.as_ref().map(|kwargs| kwargs.bind(py)))
            }
        }
    }

    pub fn discard(self, py: Python<'_>) {
        self.member.discard(py);
        self.context.into_iter().for_each(|it| it.discard(py));
        match self.arguments {
            Arguments::AtMostOne(argument) => argument.into_iter().for_each(|it| it.discard(py)),
            Arguments::Any(args, kwargs) => {
                args.discard(py);
                kwargs.into_iter().for_each(|it| it.discard(py));
            }
        }
    }
}

/// Not `getattr`, which would find the actor's state first.
#[cold]
fn look_up_dynamic<'py>(instance: &Object<'py>, name: &Str<'py>) -> Returned<'py> {
    let py = instance.py();
    shim::call_method(instance, intern!(py, "__getattr__"), (name,)).inspect_err(|error| {
        // As `getattr` does. It tells this error from one in the method.
        if error.is_instance_of::<PyAttributeError>(py) {
            _ = error.value(py).setattr("name", name);
        }
    })
}

/// Whether it is the caller's mistake, such as wrong arguments, and no fault of the actor's.
fn is_refusal(cell: &ActorCell, member: &Bound<'_, Member>, error: &PyErr) -> bool {
    let py = member.py();
    let exception = error::exception(py, error.clone_ref(py));
    let verdict = shim::call(cell.class().is_refusal.bind(py), (member, exception));
    verdict.and_then(|it| it.is_truthy()).unwrap_or(false)
}

/// False for a result that is neither to be awaited, nor iterated or entered.
#[inline]
pub fn has_more_to_run(result: &Object<'_>) -> bool {
    !slots::is_scalar(result)
        && (slots::is_resumable(result)
            || stdlib::is_lazy(result)
            || stdlib::is_standard_future(result))
}

/// Replaces a coroutine by the future of a task for it, and a generator by one whose steps are
/// calls. `origin` is the context and the member of the call, if it has them.
#[inline]
fn continue_if_lazy<'py>(
    cell: &Bound<'py, ActorCell>,
    origin: Option<(&Object<'py>, &Bound<'py, Member>)>,
    reader: Reader,
    result: Object<'py>,
) -> Returned<'py> {
    if !has_more_to_run(&result) || result.is_exact_instance_of::<Future>() {
        return Ok(result);
    }
    let (py, is_read) = (result.py(), reader != Reader::Nobody);
    let (run, proceed) = (stdlib::run_in_context(py), cell.get().class().continue_call.bind(py));
    match origin {
        Some((it, member)) if cell.get().is_on_loop && stdlib::is_coroutine(&result) => {
            let placement = cell.get().placement.as_ref().expect("it has a loop").bind(py);
            let start = shim::getattr(placement, intern!(py, "start"))?;
            shim::call(run, (it, start, cell, result, member))
        }
        Some((it, member)) => shim::call(run, (it, proceed, cell, member, result, is_read)),
        None => shim::call(proceed, (cell, py.None(), result, is_read)),
    }
}

/// Runs `action` as the running call, which is a message of a Python actor that nobody reads.
pub fn run_callback(
    turn: Turn<'_>,
    action: impl for<'py> FnOnce(&Bound<'py, ActorCell>) -> Returned<'py>,
) {
    or_refuse(workers::enter_turn(turn, |py| {
        let Some(cell) = ActorCell::current(py) else { return };
        let result = fork::guarded(py, || action(&cell));
        let result = result.and_then(|it| continue_if_lazy(&cell, None, Reader::Nobody, it));
        report(py, result, Reader::Nobody, None);
    }));
}

/// Refuses the running call if it could not enter the interpreter.
pub fn or_refuse(entered: Option<()>) {
    entered.unwrap_or_else(|| _ = capi::refuse(&error::interpreter_ended()));
}

/// Fails the running call for its caller's mistake.
pub fn refuse(py: Python<'_>, mistake: PyErr, member: Option<&Member>) {
    match to_error(&error::exception(py, mistake), member) {
        Ok(error) => _ = capi::refuse(&error),
        Err(error) => shim::write_unraisable(py, error, None),
    }
}

fn to_error(exception: &Object<'_>, member: Option<&Member>) -> PyResult<capi::Error> {
    let error = error::from_exception(exception)?;
    member.map(|member| capi::blame(&error, &member.c_name)).transpose()?;
    Ok(error)
}

/// Fails the running call or task.
pub fn fail(py: Python<'_>, failure: PyErr, member: Option<&Member>) {
    interrupt::note_if_interrupt(py, &failure);
    let exception = error::exception(py, failure);
    match to_error(&exception, member) {
        Ok(error) => _ = capi::fail(&error),
        Err(error) => shim::write_unraisable(py, error, Some(&exception)),
    }
    shim::discard(exception);
}

fn report(py: Python<'_>, result: Returned<'_>, reader: Reader, member: Option<&Member>) {
    let answered = result.and_then(|result| {
        let answered = answer(&result, reader);
        shim::discard(result);
        answered
    });
    answered.unwrap_or_else(|failure| fail(py, failure, member));
}

fn answer(result: &Object<'_>, reader: Reader) -> PyResult<()> {
    if result.is_none() {
        return Ok(());
    }
    Ok(match (result.cast_exact::<Future>(), reader) {
        (Ok(source), Reader::OtherLanguage) => capi::return_future(&future::exported(source)?),
        (Ok(source), _) => capi::return_future(&source.extract()?),
        (_, Reader::Nobody) => Ok(()),
        (_, Reader::Python) => capi::return_value(&held::wrap(&marshal_result(result.clone())?)?),
        (_, Reader::OtherLanguage) => capi::return_value(&export(result)?),
    }?)
}
