//! `proxy.method`, `proxy.tell.method` and `proxy.ask.method`.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::sync::{Mutex, PoisonError};

use crate::actor::blueprint::{self, Kind, Member};
use crate::actor::cell::ActorCell;
use crate::actor::proxy::{Proxy, Route, Target};
use crate::call::future::{self, Future, with_refusal};
use crate::call::run::{Call, Reader};
use crate::call::{key, message};
use crate::capi::{Draft, Reference};
use crate::runtime::prelude::*;
use crate::value::export::export;

thread_local! {
    static STASHED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// PyO3 drops an `AttributeError` of `__getattribute__`, and calls `__getattr__` for another. This
/// keeps the first, which has a hint, or is a property's own, for `stashed_error`.
pub fn stash_error(py: Python<'_>, error: PyErr) -> PyErr {
    if error.is_instance_of::<PyAttributeError>(py) {
        STASHED.set(Some(error.clone_ref(py)));
    }
    error
}

pub fn stashed_error(name: &Str<'_>) -> PyErr {
    STASHED.take().unwrap_or_else(|| PyAttributeError::new_err(name.clone().unbind()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Wait,
    /// A wait for a call that the actor takes even while it is blocked on the caller.
    Callback(Time),
    Ask,
    AskUrgent,
    /// An ask that needs no room, and that a stopping actor still takes.
    Reply,
    /// It waits this long for room.
    Tell(Time),
    TellUrgent,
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

    fn member<'py>(&self, name: &Str<'py>) -> PyResult<Option<Bound<'py, Member>>> {
        let proxy = self.proxy.get();
        if let Some(mock) = proxy.mock_of(name)?.filter(|_| !self.is_own) {
            let member = Member::of(Kind::Function, name, mock.unbind())?;
            return Bound::new(name.py(), member).map(Some);
        }
        match (proxy.member(name)?, proxy.class()) {
            (None, Some(class)) if self.is_own => blueprint::find(&class.private_members, name),
            (found, _) => Ok(found),
        }
    }
}

#[pymethods]
impl Sender {
    fn __getattribute__<'py>(this: &Bound<'py, Self>, name: &Str<'py>) -> Returned<'py> {
        let (proxy, mode) = (this.get().proxy.bind(this.py()), this.get().mode);
        match this.get().member(name)? {
            Some(member) => Method::new(proxy.clone(), member, mode).into_bound_py_any(this.py()),
            None if name.to_str()?.starts_with("__") => slots::plain_getattr(this, name),
            None => Err(stash_error(this.py(), proxy.get().missing(name))),
        }
    }

    fn __getattr__(&self, name: &Str<'_>) -> PyResult<()> {
        Err(stashed_error(name))
    }

    #[pyo3(signature = (*, after = None, every = None, timeout = None, urgent = false))]
    fn __call__(
        &self,
        py: Python<'_>,
        after: Option<Time>,
        every: Option<Time>,
        timeout: Option<Time>,
        urgent: bool,
    ) -> PyResult<Self> {
        let mode = match (self.mode, after, every, timeout, urgent) {
            (mode, None, None, None, false) => mode,
            (Mode::TELL, Some(delay), None, None, false) => Mode::After(delay),
            (Mode::TELL, None, Some(period), None, false) => Mode::Every(period),
            (Mode::TELL, None, None, Some(timeout), false) => Mode::Tell(timeout),
            (Mode::TELL, None, None, None, true) => Mode::TellUrgent,
            (Mode::Ask, None, None, None, true) => Mode::AskUrgent,
            (Mode::Ask | Mode::AskUrgent, ..) => {
                return Err(PyTypeError::new_err("ask takes only urgent: give result() a timeout"));
            }
            _ => {
                return Err(PyTypeError::new_err(
                    "tell takes one of after, every, timeout and urgent",
                ));
            }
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
    pub proxy: Py<Proxy>,
    pub member: Py<Member>,
    mode: Mode,
}

/// A call with a future, ready to be sent without the GIL.
enum Request<'a> {
    Direct(Draft<'a>),
    Callback(Call),
    Named(Value),
}

type Arguments<'a, 'py> = (&'a Tuple<'py>, Option<&'a Dict<'py>>);

/// Tells the runtime that the next send comes from the nearest caller outside the package.
#[cold]
fn announce_site(py: Python<'_>, method: &CStr) -> PyResult<()> {
    let mut frame = stdlib::import(py, "sys", "_getframe").and_then(|it| it.call0()).ok();
    while let Some(it) = frame.take_if(|it| !it.is_none()) {
        let module = it.getattr("f_globals")?.get_item("__name__");
        if !module.is_ok_and(|it| it.extract().is_ok_and(|it: &str| it.starts_with("actorrt."))) {
            let file = it.getattr("f_code")?.getattr("co_filename")?;
            let file: Vec<u8> =
                file.call_method1("encode", ("utf-8", "backslashreplace"))?.extract()?;
            let line = it.getattr("f_lineno")?.extract().unwrap_or(0);
            capi::announce_site(method, &CString::new(file).unwrap_or_default(), line);
            return Ok(());
        }
        frame = Some(it.getattr("f_back")?);
    }
    capi::announce_site(method, c"", 0);
    Ok(())
}

impl Method {
    pub fn new(proxy: Bound<'_, Proxy>, member: Bound<'_, Member>, mode: Mode) -> Self {
        Self { proxy: proxy.unbind(), member: member.unbind(), mode }
    }

    /// Whether it is what `proxy.name` gives.
    pub fn is_plain_call_of(&self, proxy: &Bound<'_, Proxy>, name: &Str<'_>) -> bool {
        let has_name = |it| self.member.get().name.bind(name.py()) == it;
        self.proxy.is(proxy) && self.mode == Mode::Wait && name.to_str().is_ok_and(has_name)
    }

    /// A mock that was told or asked runs in the actor, and may wrap this.
    #[inline]
    fn is_called_by_its_mock(&self, py: Python<'_>) -> bool {
        let proxy = self.proxy.get();
        proxy.mocks.get().is_some()
            && matches!(proxy.mock_of(self.member.get().name.bind(py)), Ok(Some(_)))
            && proxy.cell().zip(ActorCell::current(py)).is_some_and(|(own, it)| it.is(own))
    }

    fn with_mode(&self, py: Python<'_>, mode: Mode) -> Self {
        Self { proxy: self.proxy.clone_ref(py), member: self.member.clone_ref(py), mode }
    }

    fn call<'py>(&self, (args, kwargs): Arguments<'_, 'py>) -> PyResult<Call> {
        Call::new(self.member.bind(args.py()).clone(), args, kwargs)
    }

    fn named_arguments(&self, arguments: Arguments<'_, '_>, reader: Reader) -> PyResult<Value> {
        match (&self.proxy.get().route, arguments) {
            (Route::Foreign(_), (_, Some(_))) => {
                Err(PyTypeError::new_err("an actor in another language takes no keyword arguments"))
            }
            (Route::Foreign(_), (args, None)) => export(args),
            _ => Ok(message::seal(self.call(arguments)?, reader, self.key(arguments)?)?),
        }
    }

    /// `None` unless the call is for a router by key.
    fn key<'py>(&self, (args, kwargs): Arguments<'_, 'py>) -> PyResult<Option<Value>> {
        let is_keyed = matches!(self.proxy.get().route, Route::Indirect { is_keyed: true, .. });
        is_keyed.then(|| key::of_call(self.member.bind(args.py()), args, kwargs)).transpose()
    }

    #[inline]
    fn announce(&self, py: Python<'_>) -> PyResult<()> {
        if capi::is_site_wanted() { announce_site(py, &self.member.get().c_name) } else { Ok(()) }
    }

    fn tell(&self, arguments: Arguments<'_, '_>, timeout: Time) -> PyResult<()> {
        let (py, proxy) = (arguments.0.py(), self.proxy.get());
        let delivery = |how| if self.mode == Mode::TellUrgent { capi::DELIVER_URGENT } else { how };
        if let Route::Direct { actor, .. } = &proxy.route {
            let call = self.call(arguments)?;
            self.announce(py)?;
            let place =
                deliver(py, timeout, |how| message::reserve(actor, delivery(how), Reader::Nobody))?;
            return Ok(place.fill(call).tell()?);
        }
        let list = self.named_arguments(arguments, Reader::Nobody)?;
        self.announce(py)?;
        deliver(py, timeout, |how| {
            proxy.handle().tell(delivery(how), &self.member.get().c_name, &list)
        })
    }

    fn request(&self, arguments: Arguments<'_, '_>) -> PyResult<capi::Result<Request<'_>>> {
        self.announce(arguments.0.py())?;
        let reader = if self.mode == Mode::TellAsync { Reader::Nobody } else { Reader::Python };
        let Route::Direct { actor, .. } = &self.proxy.get().route else {
            return Ok(Ok(Request::Named(self.named_arguments(arguments, reader)?)));
        };
        let call = self.call(arguments)?;
        let how = match self.mode {
            Mode::Callback(_) => return Ok(Ok(Request::Callback(call))),
            Mode::Reply => capi::DELIVER_REPLY,
            Mode::AskUrgent => capi::DELIVER_URGENT,
            _ => capi::DELIVER_QUEUE,
        };
        Ok(message::reserve(actor, how, reader).map(|place| Request::Direct(place.fill(call))))
    }

    fn send(&self, request: Request<'_>) -> capi::Result<capi::Future> {
        let (target, name) = (self.proxy.get().handle(), &self.member.get().c_name);
        match (request, self.mode) {
            (Request::Direct(draft), Mode::TellAsync) => draft.tell_async(),
            (Request::Direct(draft), _) => draft.ask(),
            (Request::Named(list), Mode::TellAsync) => target.tell_async(name, &list),
            (Request::Named(list), Mode::AskUrgent) => target.ask_urgent(name, list.as_list()?),
            (Request::Named(list), _) => target.ask(name, &list),
            (Request::Callback(call), _) => message::call_back(target.as_actor(), call),
        }
    }

    fn future<'py>(&self, arguments: Arguments<'_, 'py>) -> Returned<'py> {
        let is_on_loop = match self.proxy.get().cell() {
            Some(cell) => cell.get().is_on_loop,
            None => self.member.get().deferral.is_some(),
        };
        let is_from_worker = !is_on_loop && self.mode != Mode::TellAsync;
        let request = self.request(arguments)?;
        if is_from_worker {
            workers::expect_wait();
        }
        let sent = with_refusal(request.and_then(|request| self.send(request)))?;
        Future::new(sent, is_from_worker).into_bound_py_any(arguments.0.py())
    }

    fn wait<'py>(&self, arguments: Arguments<'_, 'py>) -> Returned<'py> {
        let py = arguments.0.py();
        let deferral = self.member.get().deferral.as_ref().map(|it| shim::call(it.bind(py), ()));
        if let Some(wrap) = deferral.transpose()?.filter(|it| !it.is_none()) {
            let mode = if let Mode::Callback(_) = self.mode { Mode::Reply } else { Mode::Ask };
            return shim::call(&wrap, (self.with_mode(py, mode).future(arguments)?,));
        }
        let request = self.request(arguments)??;
        let timeout = if let Mode::Callback(timeout) = self.mode { timeout } else { Time::FOREVER };
        // Sent without the GIL, so that the worker finds it free.
        let answer = block(py, || {
            let answer = self.send(request)?;
            // Nobody could ever read the result of a wait that was given up.
            answer.wait(timeout).inspect_err(|_| _ = answer.cancel())?;
            Ok(answer)
        })?;
        future::read(py, &answer)?.map_err(PyErr::from_value)
    }

    fn set_timer<'py>(&self, arguments: Arguments<'_, 'py>, time: Time) -> Returned<'py> {
        let (py, proxy) = (arguments.0.py(), self.proxy.get());
        let repeats = self.mode == Mode::Every(time);
        let Route::Direct { actor, .. } = &proxy.route else {
            let list = match &proxy.route {
                Route::Foreign(_) => self.named_arguments(arguments, Reader::Nobody)?,
                _ => message::seal_for_timer(self.call(arguments)?, self.key(arguments)?)?,
            };
            self.announce(py)?;
            let set = if repeats { Reference::tell_every } else { Reference::tell_after };
            return set(proxy.handle(), time, &self.member.get().c_name, &list)?
                .into_bound_py_any(py);
        };
        let call = self.call(arguments)?;
        Proxy::let_linger(self.proxy.bind(py))?;
        self.announce(py)?;
        if repeats {
            return message::repeat(actor, time, call)?.into_bound_py_any(py);
        }
        let place = message::reserve(actor, capi::DELIVER_REPLY, Reader::Nobody)?;
        place.fill(call).after(time)?.into_bound_py_any(py)
    }
}

#[pymethods]
impl Method {
    #[pyo3(signature = (*args, **kwargs))]
    pub fn __call__<'py>(&self, args: &Tuple<'py>, kwargs: Option<&Dict<'py>>) -> Returned<'py> {
        let (py, arguments) = (args.py(), (args, kwargs.filter(|it| !it.is_empty())));
        match self.mode {
            Mode::Tell(timeout) => self.tell(arguments, timeout).map(|()| py.None().into_bound(py)),
            Mode::TellUrgent => self.tell(arguments, Time(0)).map(|()| py.None().into_bound(py)),
            Mode::Wait if self.is_called_by_its_mock(py) => {
                self.with_mode(py, Mode::Callback(Time::FOREVER)).wait(arguments)
            }
            Mode::Wait | Mode::Callback(_) => self.wait(arguments),
            Mode::Ask | Mode::AskUrgent | Mode::Reply | Mode::TellAsync => self.future(arguments),
            Mode::After(time) | Mode::Every(time) => {
                scope::within(py, || self.set_timer(arguments, time))
            }
        }
    }

    fn __getattribute__<'py>(this: &Bound<'py, Self>, name: &Str<'py>) -> Returned<'py> {
        let (py, method) = (this.py(), this.get());
        match name.to_str()? {
            "__name__" => method.member.get().name.bind(py).into_bound_py_any(py),
            "__doc__" | "__qualname__" | "__signature__" | "__annotations__" => {
                Member::describe(method.member.bind(py), name)
            }
            // By these `inspect` can tell that it is to be awaited.
            "__code__" | "__defaults__" | "__kwdefaults__" if method.mode == Mode::Wait => {
                Member::describe(method.member.bind(py), name)
            }
            "__self__" => method.proxy.bind(py).into_bound_py_any(py),
            _ => slots::plain_getattr(this, name),
        }
    }

    fn __eq__(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.member.get(), other.member.get());
        self.proxy.get().handle().address() == other.proxy.get().handle().address()
            && self.mode == other.mode
            && ours.c_name == theirs.c_name
            && ours.definition.is(&theirs.definition)
    }

    fn __hash__(&self) -> usize {
        self.proxy.get().handle().address() >> 6
    }

    fn __repr__(&self) -> String {
        format!("<method {:?} of {}>", self.member.get().c_name, self.proxy.get())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.proxy)?;
        visit.call(&self.member)
    }
}

/// Tell `method(item)` for each of `items`, all at once where that is possible.
#[pyfunction]
pub fn tell_each(py: Python<'_>, method: &Method, items: Vec<Object<'_>>) -> PyResult<()> {
    let actor = match &method.proxy.get().route {
        Route::Direct { actor, .. } if !capi::is_site_wanted() => actor,
        _ => {
            let tell = |item| method.tell((&PyTuple::new(py, [item])?, None), Time::FOREVER);
            return items.into_iter().try_for_each(tell);
        }
    };
    let (model, mut calls) = (method.call((&PyTuple::empty(py), None))?, Vec::new());
    calls.reserve(items.len());
    let built =
        items.into_iter().try_for_each(|it| model.with_argument(it).map(|it| calls.push(it)));
    model.discard(py);
    let calls = Mutex::new(calls.into_iter());
    let send = |how| {
        message::tell_all(actor, how, &mut calls.lock().unwrap_or_else(PoisonError::into_inner))
    };
    deliver(py, Time::FOREVER, send).and(built)
}

/// Whether it came from `tell(after=...)`, `ask(urgent=True)` or their likes.
#[pyfunction]
pub fn has_options(method: &Method) -> bool {
    matches!(
        method.mode,
        Mode::Tell(_) | Mode::After(_) | Mode::Every(_) | Mode::TellUrgent | Mode::AskUrgent
    ) && method.mode != Mode::TELL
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

/// A callable that waits for `member`.
#[pyfunction]
pub fn waiting(actor: Py<Proxy>, member: Py<Member>) -> Method {
    Method { proxy: actor, member, mode: Mode::Wait }
}

/// A callable that waits for `member`, which `actor` runs even while it is blocked on the caller.
#[pyfunction]
#[pyo3(signature = (actor, member, timeout = None))]
pub fn call_back(actor: Py<Proxy>, member: Py<Member>, timeout: Option<Time>) -> Method {
    Method { proxy: actor, member, mode: Mode::Callback(timeout.unwrap_or(Time::FOREVER)) }
}

/// A callable that runs `function` as a message of `actor`, and gives a future.
#[pyfunction]
pub fn bind(actor: Target<'_>, function: Object<'_>) -> PyResult<Method> {
    let py = function.py();
    if actor.0.get().cell().is_none() {
        return Err(Failure::invalid("only a Python actor can run a Python function").into());
    }
    let member = Member::of(Kind::Function, intern!(py, "callback"), function.unbind())?;
    Ok(Method::new(actor.0, Bound::new(py, member)?, Mode::Reply))
}

scoped_class! {
    /// The means to cancel a delayed or repeating call. Dropping it cancels nothing, but leaving
    /// its `with` block does.
    Timer(capi::Timer), cancel
    forward {
        /// Prevent every call that has not started, and return whether there was any.
        fn cancel() -> bool;
    }
}
