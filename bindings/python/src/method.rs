//! `proxy.method`, `proxy.tell.method` and `proxy.ask.method`.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit, intern};

use crate::blocking::{block, deliver};
use crate::blueprint::{Kind, Member};
use crate::call::{Call, Reader};
use crate::future::{self, Future, Pending};
use crate::helpers::helpers;
use crate::message::{self, Draft, Purpose};
use crate::native::{self, Handle, get, make, run};
use crate::proxy::{self, Proxy, Route, Target};
use crate::shim::{self, Object};
use crate::time::Time;
use crate::value::{self, Value};
use crate::{diagnostics, error, sys};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Wait,
    /// A wait for a call that the actor takes even while it is blocked on the caller.
    Callback(Time),
    Ask,
    /// An ask that needs no room, and that a stopping actor still takes.
    Reply,
    /// It waits this long for room.
    Tell(Time),
    /// A tell with a future for when it has room.
    TellAsync,
    After(Time),
    Every(Time),
}

impl Mode {
    pub const TELL: Self = Self::Tell(Time::FOREVER);
}

/// `proxy.tell` or `proxy.ask`.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Sender {
    proxy: Py<Proxy>,
    mode: Mode,
    /// It came from `self`, so private methods may be called too.
    is_own: bool,
}

impl Sender {
    pub fn new(proxy: &Bound<'_, Proxy>, mode: Mode, is_own: bool) -> Self {
        Self { proxy: proxy.clone().unbind(), mode, is_own }
    }

    fn member<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, Member>>> {
        let proxy = self.proxy.get();
        match (proxy.member(name)?, proxy.blueprint()) {
            (None, Some(blueprint)) if self.is_own => blueprint.private_member(name),
            (found, _) => Ok(found),
        }
    }
}

#[pymethods]
impl Sender {
    fn __getattribute__<'py>(
        this: &Bound<'py, Self>,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Object<'py>> {
        let (proxy, mode) = (this.get().proxy.bind(this.py()), this.get().mode);
        match this.get().member(name)? {
            Some(member) => Method::new(proxy.clone(), member, mode).into_bound_py_any(this.py()),
            None if name.to_str()?.starts_with("__") => shim::plain_getattr(this, name),
            None => Err(proxy::set_aside(this.py(), proxy.get().missing(name))),
        }
    }

    fn __getattr__(&self, name: &Bound<'_, PyString>) -> PyResult<()> {
        Err(proxy::take_back(name))
    }

    #[pyo3(signature = (*, after = None, every = None, timeout = None))]
    fn __call__(
        &self,
        py: Python<'_>,
        after: Option<Time>,
        every: Option<Time>,
        timeout: Option<Time>,
    ) -> PyResult<Self> {
        let mode = match (self.mode, after, every, timeout) {
            (mode, None, None, None) => mode,
            (Mode::TELL, Some(delay), None, None) => Mode::After(delay),
            (Mode::TELL, None, Some(period), None) => Mode::Every(period),
            (Mode::TELL, None, None, Some(timeout)) => Mode::Tell(timeout),
            (Mode::Ask, ..) => {
                return Err(PyTypeError::new_err("ask takes no options: give result() a timeout"));
            }
            _ => return Err(PyTypeError::new_err("tell takes one of after, every and timeout")),
        };
        Ok(Self::new(self.proxy.bind(py), mode, self.is_own))
    }

    fn __dir__<'py>(&self, py: Python<'py>) -> Vec<Object<'py>> {
        self.proxy.get().member_names(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.proxy)
    }
}

/// A method of one actor, and a way to call it. It keeps the actor alive.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Method {
    proxy: Py<Proxy>,
    member: Py<Member>,
    mode: Mode,
}

/// A call with a future, ready to be sent without the GIL.
enum Question {
    Direct(Draft),
    Callback(Call),
    Named(Value),
}

impl Method {
    pub fn new(proxy: Bound<'_, Proxy>, member: Bound<'_, Member>, mode: Mode) -> Self {
        Self { proxy: proxy.unbind(), member: member.unbind(), mode }
    }

    fn call<'py>(&self, (args, kwargs): Arguments<'_, 'py>) -> PyResult<Call> {
        Call::new(self.member.bind(args.py()).clone(), args, kwargs)
    }

    fn named_arguments(&self, arguments: Arguments<'_, '_>, reader: Reader) -> PyResult<Value> {
        match (&self.proxy.get().route, arguments) {
            (Route::Foreign, (_, Some(_))) => {
                Err(PyTypeError::new_err("an actor in another language takes no keyword arguments"))
            }
            (Route::Foreign, (args, None)) => value::export(args),
            _ => Ok(message::seal(self.call(arguments)?, reader)?),
        }
    }

    #[inline]
    fn announce(&self, py: Python<'_>) -> PyResult<()> {
        diagnostics::announce_send(py, &self.member.get().c_name)
    }

    fn is_direct(&self) -> bool {
        matches!(self.proxy.get().route, Route::Direct(_))
    }

    fn tell(&self, arguments: Arguments<'_, '_>, timeout: Time) -> PyResult<()> {
        let (py, target) = (arguments.0.py(), self.proxy.get().handle());
        if self.is_direct() {
            let call = self.call(arguments)?;
            self.announce(py)?;
            let place =
                deliver(py, timeout, |how| message::reserve(target.cast(), how, Purpose::Tell))?;
            return Ok(place.fill(call).tell()?);
        }
        let (name, list) =
            (self.member.get().c_name.as_ptr(), self.named_arguments(arguments, Reader::Nobody)?);
        self.announce(py)?;
        deliver(py, timeout, |how| run!(actorrt_ref_tell(target, how, name, list.get())))
    }

    fn question(&self, arguments: Arguments<'_, '_>) -> PyResult<native::Result<Question>> {
        self.announce(arguments.0.py())?;
        let (reader, purpose) = match self.mode {
            Mode::TellAsync => (Reader::Nobody, Purpose::Tell),
            _ => (Reader::Python, Purpose::Ask),
        };
        if !self.is_direct() {
            return Ok(Ok(Question::Named(self.named_arguments(arguments, reader)?)));
        }
        let call = self.call(arguments)?;
        let how = match self.mode {
            Mode::Callback(_) => return Ok(Ok(Question::Callback(call))),
            Mode::Reply => sys::ACTORRT_DELIVER_REPLY,
            _ => sys::ACTORRT_DELIVER_QUEUE,
        };
        let place = message::reserve(self.proxy.get().handle().cast(), how, purpose);
        Ok(place.map(|place| Question::Direct(place.fill(call))))
    }

    fn ask(&self, question: Question) -> native::Result<Pending> {
        let (target, name) = (self.proxy.get().handle(), self.member.get().c_name.as_ptr());
        let is_told = self.mode == Mode::TellAsync;
        match question {
            Question::Direct(draft) if is_told => draft.tell_async(),
            Question::Named(list) if is_told => {
                make!(actorrt_ref_tell_async(target, name, list.get()))
            }
            Question::Direct(draft) => draft.ask(),
            Question::Callback(call) => message::call_back(target.cast(), call),
            Question::Named(list) => make!(actorrt_ref_ask(target, name, list.get())),
        }
    }

    fn future(&self, arguments: Arguments<'_, '_>) -> PyResult<Future> {
        Ok(with_refusal(self.question(arguments)?.and_then(|question| self.ask(question)))?)
    }

    fn wait<'py>(&self, arguments: Arguments<'_, 'py>) -> PyResult<Object<'py>> {
        let py = arguments.0.py();
        let deferral = self.member.get().deferral.as_ref().map(|it| shim::call0(it.bind(py)));
        if let Some(wrap) = deferral.transpose()?.filter(|it| !it.is_none()) {
            let mode = if let Mode::Callback(_) = self.mode { Mode::Reply } else { Mode::Ask };
            return shim::call(&wrap, (self.with_mode(py, mode).future(arguments)?,));
        }
        let question = self.question(arguments)??;
        let timeout = if let Mode::Callback(timeout) = self.mode { timeout } else { Time::FOREVER };
        // Sent without the GIL, so that the worker finds it free.
        let answer = block(py, || {
            let answer = self.ask(question)?;
            // Nobody could ever read the result of a wait that was given up.
            let cancel = |_: &_| _ = get!(actorrt_future_cancel(answer.get()));
            run!(actorrt_future_wait(answer.get(), timeout.0)).inspect_err(cancel)?;
            Ok(answer)
        })?;
        future::read(py, &answer)?.map_err(PyErr::from_value)
    }

    fn set_timer<'py>(
        &self,
        arguments @ (args, kwargs): Arguments<'_, 'py>,
        time: Time,
        repeats: bool,
    ) -> PyResult<Object<'py>> {
        let py = args.py();
        if !self.is_direct() {
            let (send, seconds) = (self.with_mode(py, Mode::TELL), time.seconds());
            let relay = helpers(py).relay_timer.bind(py);
            return shim::call(relay, (send, args, kwargs, seconds, repeats));
        }
        let purpose = if repeats { Purpose::Repeat } else { Purpose::Tell };
        let (call, actor) = (self.call(arguments)?, self.proxy.get().handle());
        self.announce(py)?;
        let draft = message::reserve(actor.cast(), sys::ACTORRT_DELIVER_REPLY, purpose)?.fill(call);
        Timer(if repeats { draft.every(time.0) } else { draft.after(time.0) }?)
            .into_bound_py_any(py)
    }

    fn with_mode(&self, py: Python<'_>, mode: Mode) -> Self {
        Self { proxy: self.proxy.clone_ref(py), member: self.member.clone_ref(py), mode }
    }
}

type Arguments<'a, 'py> = (&'a Bound<'py, PyTuple>, Option<&'a Bound<'py, PyDict>>);

#[pymethods]
impl Method {
    #[pyo3(signature = (*args, **kwargs))]
    pub fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let (py, arguments) = (args.py(), (args, kwargs.filter(|it| !it.is_empty())));
        match self.mode {
            Mode::Tell(timeout) => self.tell(arguments, timeout).map(|()| py.None().into_bound(py)),
            Mode::Wait | Mode::Callback(_) => self.wait(arguments),
            Mode::Ask | Mode::Reply | Mode::TellAsync => {
                self.future(arguments)?.into_bound_py_any(py)
            }
            Mode::After(delay) => self.set_timer(arguments, delay, false),
            Mode::Every(period) => self.set_timer(arguments, period, true),
        }
    }

    fn __getattribute__<'py>(
        this: &Bound<'py, Self>,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Object<'py>> {
        let (py, method) = (this.py(), this.get());
        match name.to_str()? {
            "__name__" => method.member.get().name.bind(py).into_bound_py_any(py),
            "__doc__" | "__qualname__" | "__signature__" | "__annotations__" => {
                shim::call(helpers(py).describe_member.bind(py), (&method.member, name))
            }
            // By these `inspect` can tell that it is to be awaited.
            "__code__" | "__defaults__" | "__kwdefaults__" if method.mode == Mode::Wait => {
                shim::call(helpers(py).describe_member.bind(py), (&method.member, name))
            }
            "__self__" => method.proxy.bind(py).into_bound_py_any(py),
            _ => shim::plain_getattr(this, name),
        }
    }

    fn __eq__(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.member.get(), other.member.get());
        (self.proxy.get().handle(), self.mode) == (other.proxy.get().handle(), other.mode)
            && ours.c_name == theirs.c_name
            && ours.definition.is(&theirs.definition)
    }

    fn __hash__(&self) -> usize {
        self.proxy.get().handle().addr() >> 6
    }

    fn __repr__(&self) -> String {
        format!("<method {:?} of {}>", self.member.get().c_name, self.proxy.get().__repr__())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.proxy)?;
        visit.call(&self.member)
    }
}

/// A send that has a future reports its refusal there.
pub fn with_refusal(sent: native::Result<Pending>) -> native::Result<Future> {
    let refused = |it| match it {
        native::Failure { status: sys::ACTORRT_INHERITED, .. } => Err(it),
        _ => future::failed(&error::from_failure(&it)),
    };
    sent.or_else(refused).map(Future::new)
}

/// The same method, as a tell that waits for room inside a future.
#[pyfunction]
pub fn telling_async(py: Python<'_>, method: &Method) -> Method {
    method.with_mode(py, Mode::TellAsync)
}

/// The same method, as an ask.
#[pyfunction]
pub fn asking(py: Python<'_>, method: &Method) -> Method {
    method.with_mode(py, Mode::Ask)
}

/// A callable that waits for `member`, which `actor` runs even while it is blocked on the caller.
#[pyfunction]
#[pyo3(signature = (actor, member, timeout = None))]
pub fn call_back<'py>(
    actor: Bound<'py, Proxy>,
    member: Bound<'py, Member>,
    timeout: Option<Time>,
) -> Method {
    Method::new(actor, member, Mode::Callback(timeout.unwrap_or(Time::FOREVER)))
}

/// A callable that runs `function` as a message of `actor`, and gives a future.
#[pyfunction]
pub fn bind(actor: Target<'_>, function: Object<'_>) -> PyResult<Method> {
    let py = function.py();
    if actor.resident(py).is_none() {
        return Err(error::invalid("only a Python actor can run a Python function").into());
    }
    let member = Member::of(Kind::Function, intern!(py, "callback").clone(), function)?;
    Ok(Method::new(actor.0, Bound::new(py, member)?, Mode::Reply))
}

/// The means to cancel a delayed or repeating call. Dropping it cancels nothing.
#[pyclass(frozen, module = "actorrt")]
pub struct Timer(pub Handle<sys::actorrt_timer>);

#[pymethods]
impl Timer {
    /// Prevent every call that has not started, and return whether there was any.
    fn cancel(&self) -> PyResult<bool> {
        Ok(get!(actorrt_timer_cancel(self.0.get()))?)
    }
}
