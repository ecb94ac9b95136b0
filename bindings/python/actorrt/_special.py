"""`len(proxy)`, `with proxy:` and the like, for the classes that define them.

Python looks for these on an object's type, so each set of them gets a subclass of `Proxy`.
"""

import inspect
import logging
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, TypeVar

from . import _deferring, _native
from ._errors import Cancelled, Closed, Deadlock, Inherited, Timeout
from ._native import Future, Member, Proxy

P = TypeVar("P", bound=Proxy)

_LOG_TIMEOUT = 1.0


def _waiting(name: str) -> Callable[..., Any]:
    @_deferring.transparent
    def forward(self: Proxy, /, *args: object, **kwargs: object) -> Any:
        return getattr(self, name)(*args, **kwargs)

    return forward


def _asking(name: str) -> Callable[..., Any]:
    return lambda self, /, *args: getattr(self.ask, name)(*args)


def _implicit(name: str) -> Callable[..., Any]:
    """An `if` or an f-string hardly looks like a call, so it must not close a cycle of waits."""
    member = Member(name, None, "method", None)
    return lambda self: _native.call_back(self, member)()


def _is_called_by_logging(frame: FrameType | None) -> bool:
    return bool(frame and frame.f_back and frame.f_back.f_globals is vars(logging))


def _describing(name: str) -> Callable[..., Any]:
    member = Member(name, None, "method", None)

    def forward(self: Proxy, /, *args: object) -> Any:
        # `logging` formats under its handler's lock, which the actor may be waiting for.
        timeout = _LOG_TIMEOUT if _is_called_by_logging(inspect.currentframe()) else None
        try:
            return _native.call_back(self, member, timeout)(*args)
        except (Closed, Deadlock, Inherited, Timeout):  # The text may be for a report of that.
            return repr(self)

    return forward


def _leave_once_entered(entered: Future[Any], leave: Callable[..., object]) -> None:
    """The caller has given up, and nobody else would leave what the actor may yet enter."""

    def on_done(failure: BaseException | None) -> None:
        if failure is None:
            leave(Cancelled, Cancelled("the caller has gone"), None)

    if not entered.done() or entered.exception() is None:
        _native.resume_on(entered, None, on_done, None)


def _entering(name: str) -> Callable[..., Any]:
    def forward(self: Proxy) -> Any:
        entered = getattr(self.ask, name)()
        try:
            return entered.result()
        except BaseException:
            entered.cancel()
            _leave_once_entered(entered, self.ask.__exit__)
            raise

    return forward


def _leaving(name: str) -> Callable[..., Any]:
    """Ctrl-C would withdraw a plain call, but ends only the wait for an ask."""
    return lambda self, /, *args: getattr(self.ask, name)(*args).result()


def _entering_async(name: str) -> Callable[..., Any]:
    async def forward(self: Proxy) -> Any:
        entered = getattr(self.ask, name)()
        try:
            return await _deferring.shielded(entered)
        except BaseException:
            _leave_once_entered(entered, self.ask.__aexit__)
            raise

    return forward


def _leaving_async(name: str) -> Callable[..., Any]:
    return lambda self, /, *args: _deferring.shielded(getattr(self.ask, name)(*args))


def _promising(name: str) -> Callable[..., Any]:
    return lambda self: _deferring.PendingGenerator(getattr(self.ask, name)())


_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_ARITHMETIC = [
    *(f"__{form}{name}__" for name in _BINARY.split() for form in ("", "r", "i")),
    *(f"__{name}__" for name in ("neg", "pos", "abs", "invert")),
]

SPECIAL_METHODS: dict[str, Callable[[str], Callable[..., Any]]] = {
    **dict.fromkeys(_ARITHMETIC, _waiting),
    "__str__": _describing,
    "__format__": _describing,
    "__bool__": _implicit,
    "__len__": _implicit,
    "__contains__": _waiting,
    "__getitem__": _waiting,
    "__setitem__": _waiting,
    "__delitem__": _waiting,
    "__iter__": _waiting,
    "__reversed__": _waiting,
    "__next__": _waiting,
    "__call__": _waiting,
    "__enter__": _entering,
    "__exit__": _leaving,
    "__aiter__": _promising,
    "__anext__": _asking,
    "__aenter__": _entering_async,
    "__aexit__": _leaving_async,
}


_subclasses: dict[tuple[type, frozenset[str]], Any] = {}


def proxy_class(base: type[P], names: Iterable[str]) -> type[P]:
    """Return `base`, or a subclass of it that has the special methods among `names`."""
    special = frozenset(SPECIAL_METHODS.keys() & names)
    if not special:
        return base
    if (base, special) not in _subclasses:
        methods = {name: SPECIAL_METHODS[name](name) for name in special}
        namespace = {"__slots__": (), "__module__": base.__module__, **methods}
        _subclasses[base, special] = type(base.__name__, (base,), namespace)
    subclass: type[P] = _subclasses[base, special]
    return subclass
