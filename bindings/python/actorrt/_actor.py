"""The base class of actors, and making one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, NoReturn, TypeVar

from . import (
    _collection,
    _definitions,
    _dynamic,
    _guards,
    _hooks,
    _lazy,
    _loops,
    _members,
    _native,
    _settings,
    _special,
    _termination,
)
from ._errors import Error, InvalidArgument
from ._executor import Executor, Placement, dedicated_placement
from ._settings import Duration

if TYPE_CHECKING:
    import asyncio

A = TypeVar("A", bound="Actor")

# In the order of `actorrt_overflow`.
_OVERFLOWS = ("wait", "drop_oldest", "drop_newest")


class _Options(NamedTuple):
    capacity: int = 0
    overflow: int = 0
    reentrant: bool = False
    stops_on_error: bool = False
    stop_timeout: float = 3.0
    dedicated: bool = False

    def updated(
        self,
        capacity: int | None,
        overflow: Literal["wait", "drop_oldest", "drop_newest"] | None,
        reentrant: bool | None,
        on_error: Literal["resume", "stop"] | None,
        dedicated: bool | None,
        stop_timeout: Duration | None,
    ) -> _Options:
        return _Options(
            self.capacity if capacity is None else _settings.count("capacity", capacity),
            self.overflow
            if overflow is None
            else _settings.choice("overflow", overflow, _OVERFLOWS),
            self.reentrant if reentrant is None else bool(reentrant),
            self.stops_on_error
            if on_error is None
            else bool(_settings.choice("on_error", on_error, ("resume", "stop"))),
            self.stop_timeout if stop_timeout is None else _native.to_seconds(stop_timeout),
            self.dedicated if dedicated is None else bool(dedicated),
        )


class _ClassInfo:
    """What spawning needs of a class, and what `_native.ActorClass` is made from.

    It is worked out on first use, after any class decorator, and again if a method is replaced.
    """

    def __init__(self, cls: type[Actor]) -> None:
        self.cls = cls
        _guards.install(cls, Actor)
        # Before the rest, so that a change that comes meanwhile is noticed.
        bases = (base for base in cls.__mro__ if base not in Actor.__mro__)
        self.snapshot = _native.Snapshot([vars(base).values() for base in bases])
        self.members, self.private_members = _members.members_of(cls)
        self.proxy_class = _special.proxy_class(_native.Proxy, self.members)
        # A mock may be hiding an async method now, and be removed while the actor lives.
        self.is_async = cls._actorrt_began_async or _members.has_async_methods(cls)
        self.has_after_event = cls.after_event is not Actor.after_event
        self.has_on_stop = cls.on_stop is not Actor.on_stop
        self.takes_arguments = cls.__init__ is not object.__init__
        self.allocate: Callable[[type[Actor]], Actor] = super(Actor, cls).__new__
        options = cls._actorrt_options
        self.needs_placement = self.is_async or options.dedicated
        # What the native module calls for an actor of the class.
        self.after_event, self.on_stop = _hooks.after_event, _hooks.on_stop
        self.on_failure, self.route_call = _hooks.on_failure, _guards.route_call
        self.continue_call, self.marshal_lazy = _lazy.continue_call, _lazy.marshal
        self.is_refusal, self.missing_member = _members.is_refusal, _members.missing_member
        self.look_up = _dynamic.look_up if "__getattr__" in _definitions.of_class(cls) else None
        self.native = _native.ActorClass(self)
        self.blueprint = _native.Blueprint(self.native, cls.__name__, options)

    def new_placement(self, name: str, executor: object, dedicated: bool) -> Placement | None:
        if dedicated and executor is not None:
            raise InvalidArgument("a dedicated actor has its own thread, and takes no executor")
        simulation = _native.Executor.simulated()
        if dedicated and simulation:
            raise InvalidArgument(f"a simulation cannot model {name}, which is dedicated")
        if isinstance(executor, Executor):
            if not self.is_async:
                return executor._placement
            if not executor._placement.is_simulated:
                raise InvalidArgument(f"{name} has async methods, so it needs an asyncio loop")
            simulation, executor = executor._placement.executor, None
        if self.is_async or executor is not None:
            from ._loop_placement import LoopPlacement

            if simulation and executor is None:
                return LoopPlacement.simulated(simulation)
            if simulation and not _loops.is_simulated(executor):
                raise InvalidArgument(f"a simulation cannot model the real loop of {name}")
            return LoopPlacement.dedicated(name) if dedicated else LoopPlacement.on(executor)
        return dedicated_placement(name) if dedicated else None

    def start(
        self,
        blueprint: _native.Blueprint,
        placement: Placement | None,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        if (args or kwargs) and not self.takes_arguments:
            raise TypeError(f"{self.cls.__name__}() takes no arguments")
        if not _termination.is_armed:
            _termination.arm()
        instance = self.allocate(self.cls)
        executor = placement.executor if placement else None
        proxy = _native.create(blueprint, instance, placement, executor)
        try:
            if placement is None or placement.can_initialize_here():
                _native.initialize(proxy, instance, args, kwargs)
            elif (failure := _initialize_on_executor(proxy, args, kwargs)) is not None:
                raise failure
        except BaseException:
            # The actor keeps the exception as its exit reason, and the traceback keeps this frame.
            del proxy
            raise
        if self.has_on_stop:
            _collection.watch(instance._actorrt)
        return proxy


def _info_of(cls: type[Actor]) -> _ClassInfo:
    info = cls._actorrt_info
    if info is None or not info.snapshot.is_current():
        cls._actorrt_info = info = _ClassInfo(cls)
    return info


def _initialize_on_executor(
    proxy: _native.Proxy, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> BaseException | None:
    # Without a GIL, an object is freed by the thread that made it until that has dropped as many
    # references as it took. So this drops one that the executor's thread took.
    taken: list[Actor] = []
    try:
        initialized = _native.bind(proxy, _run_init)(taken, *args, **kwargs)
    finally:
        _native.start(proxy)
    try:
        failure: BaseException | None = initialized.result()
    finally:
        initialized.cancel()
        taken.clear()
    return failure


def _run_init(taken: list[Actor], /, *args: Any, **kwargs: Any) -> BaseException | None:
    """Return the exception, which is the caller's and not a crash of the actor."""
    cell = _hooks.running_cell()
    taken.append(cell.instance)
    try:
        _native.fork_guarded(cell.instance.__init__, *args, **kwargs)
    except BaseException as failure:
        _native.end_construction(cell.proxy, failure)
        return failure
    _native.end_construction(cell.proxy, None)
    return None


def _on_own_thread(finalize: Callable[[Actor], None]) -> Callable[[Actor], None]:
    """Wrap a `__del__`, since the collector calls that on whichever thread it runs on."""

    finalizing = _guards.finalizing  # The module may be gone by then.

    def run(self: Actor) -> None:
        is_outermost = id(self) not in finalizing
        finalizing.add(id(self))
        try:
            finalize(self)
        finally:
            if is_outermost:
                finalizing.discard(id(self))

    @functools.wraps(finalize)
    def __del__(self: Actor) -> None:
        placement = self._actorrt.placement if hasattr(self, "_actorrt") else None
        try:
            if placement and placement.run_if_elsewhere(lambda: run(self)):
                return
        except Error:
            pass  # The thread has ended.
        run(self)

    return __del__


class Actor(_native.ActorBase):
    """An object whose methods run one at a time, as messages. Calling the class gives a proxy.

    The class keywords, which subclasses inherit:

    - `capacity`: how many calls may wait before senders are held back. 0, the default, is no bound.
    - `overflow`: a full mailbox has them `"wait"`, or does `"drop_oldest"` or `"drop_newest"`.
    - `reentrant`: whether it takes other calls while one blocks in a wait of this package.
    - `on_error`: after a call raises, it will `"resume"` (the default) or `"stop"`.
    - `dedicated`: whether it has a thread of its own, from `__init__` to `__del__`.
    - `stop_timeout`: how long a stop waits for suspended calls. It is 3 s, and may be `math.inf`.
    """

    __slots__ = ()
    _actorrt_options: ClassVar[_Options] = _Options()
    _actorrt_info: ClassVar[_ClassInfo | None] = None
    _actorrt_began_async: ClassVar[bool] = False

    @property
    def tell(self) -> Any:
        """`tell.method(...)` queues a call."""
        return self._actorrt.tell

    @property
    def ask(self) -> Any:
        """`ask.method(...)` queues a call, with a `Future`."""
        return self._actorrt.ask

    def __init_subclass__(
        cls,
        *,
        capacity: int | None = None,
        overflow: Literal["wait", "drop_oldest", "drop_newest"] | None = None,
        reentrant: bool | None = None,
        on_error: Literal["resume", "stop"] | None = None,
        dedicated: bool | None = None,
        stop_timeout: Duration | None = None,
        **kwargs: Any,
    ) -> None:
        later_bases = cls.__mro__[cls.__mro__.index(Actor) + 1 : -1]
        if kwargs and not any("__init_subclass__" in vars(base) for base in later_bases):
            raise TypeError(f"{cls.__name__} has an unknown class keyword {min(kwargs)!r}")
        super().__init_subclass__(**kwargs)
        _members.check_class(cls)
        cls._actorrt_info = None
        cls._actorrt_began_async = _members.has_async_methods(cls)
        given = (capacity, overflow, reentrant, on_error, dedicated, stop_timeout)
        options = cls._actorrt_options.updated(*given)
        # Left unset otherwise, so that a second base's are not hidden.
        if any(option is not None for option in given):
            cls._actorrt_options = options
        if finalize := getattr(cls, "__del__", None):
            cls.__del__ = _on_own_thread(finalize)  # type: ignore[attr-defined]

    def __new__(cls: type[A], /, *args: Any, **kwargs: Any) -> A:
        info = _info_of(cls)
        if info.needs_placement:
            return spawn(cls, args, kwargs)
        proxy: A = info.start(info.blueprint, None, args, kwargs)
        return proxy

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("an actor cannot be copied or pickled")

    def after_event(self) -> None:
        """A hook that runs after each message."""

    def caught_exception(self, exception: BaseException) -> None:
        """A hook for the exception of a call that has no future. This one logs it."""
        _hooks.log_failure(self._actorrt, exception)

    def on_stop(self) -> Any:
        """A hook that runs last, however the actor ends. It may be `async`."""


def spawn(
    cls: type[A],
    args: Iterable[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    executor: Executor | asyncio.AbstractEventLoop | None = None,
    capacity: int | None = None,
    overflow: Literal["wait", "drop_oldest", "drop_newest"] | None = None,
    reentrant: bool | None = None,
    on_error: Literal["resume", "stop"] | None = None,
    dedicated: bool | None = None,
    stop_timeout: Duration | None = None,
) -> A:
    """Like `cls(*args, **kwargs)`, with a name for the log, an executor, or other options."""
    if not (isinstance(cls, type) and issubclass(cls, Actor)):
        raise TypeError(f"expected a subclass of actorrt.Actor, not {cls!r}")
    info = _info_of(cls)
    # An executor that is passed takes the place of the class's dedicated thread.
    if executor is not None and dedicated is None:
        dedicated = False
    options = cls._actorrt_options.updated(
        capacity, overflow, reentrant, on_error, dedicated, stop_timeout
    )
    name = cls.__name__ if name is None else name
    blueprint = _native.Blueprint(info.native, name, options)
    placement = info.new_placement(name, executor, options.dedicated)
    proxy: A = info.start(blueprint, placement, tuple(args), dict(kwargs or {}))
    return proxy


# A proxy passes for its class, so `Actor` covers those of known classes, and `self`.
Reference = Actor | _native.Proxy
