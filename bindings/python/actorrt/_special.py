"""`len(proxy)`, `with proxy:` and the like, for the classes that define them.

Python looks for these on an object's type, so each set of them gets a subclass of `Proxy`.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from . import _deferring, _native
from ._errors import Closed
from ._native import Member, Proxy

P = TypeVar("P", bound=Proxy)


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


def _describing(name: str) -> Callable[..., Any]:
    describe = _implicit(name)

    def forward(self: Proxy) -> Any:
        try:
            return describe(self)
        except Closed:  # It is most likely for a report of just that.
            return repr(self)

    return forward


def _promising(name: str) -> Callable[..., Any]:
    return lambda self: _deferring.Promised(getattr(self.ask, name)())


SPECIAL_METHODS: dict[str, Callable[[str], Callable[..., Any]]] = {
    "__str__": _describing,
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
    "__enter__": _waiting,
    "__exit__": _waiting,
    "__aiter__": _promising,
    "__anext__": _asking,
    "__aenter__": _asking,
    "__aexit__": _asking,
}


def proxy_class(base: type[P], names: Iterable[str]) -> type[P]:
    """Return `base`, or a subclass of it that has the special methods among `names`."""
    special = frozenset(SPECIAL_METHODS.keys() & names)
    return _subclass(base, special) if special else base  # type: ignore[arg-type]


@functools.cache
def _subclass(base: type, names: frozenset[str]) -> Any:
    methods = {name: SPECIAL_METHODS[name](name) for name in names}
    return type(base.__name__, (base,), {"__slots__": (), "__module__": base.__module__, **methods})
