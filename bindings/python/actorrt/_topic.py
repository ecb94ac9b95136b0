"""Publish and subscribe."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _calls, _native
from ._native import Future, Subscription


class Topic:
    """Each subscriber gets each publisher's messages in order, as calls of its own.

    The subscribers share the arguments, so none of them may change those.
    """

    __slots__ = ("__weakref__", "_topic")

    def __init__(self) -> None:
        self._topic = _native.Topic(None)

    def subscribe(self, method: Callable[..., object], /) -> Subscription:
        """Have each later publication call `method`, which is an actor's, as in `display.show`.

        The subscription ends with the actor, and does not keep it alive.
        """
        actor, name = _calls.locate_plain(method, "subscribe", hint="")
        return self._topic.subscribe(getattr(actor.tell, name))

    def publish(self, /, *args: Any, **kwargs: Any) -> None:
        """A full subscriber holds the caller back as in a `tell`, or drops, as its mailbox says."""
        self._topic.publish(args, kwargs)

    def try_publish(self, /, *args: Any, **kwargs: Any) -> bool:
        """Return false, and publish nothing, if any subscriber would hold the caller back."""
        return self._topic.try_publish(args, kwargs)

    def publish_async(self, /, *args: Any, **kwargs: Any) -> Future[None]:
        """Publish without blocking. The future is done when every subscriber has had room."""
        return self._topic.publish_async(args, kwargs)

    @property
    def subscriber_count(self) -> int:
        """How many subscriptions it has."""
        return self._topic.subscriber_count()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Topic) and self._topic.identity == other._topic.identity

    def __hash__(self) -> int:
        return self._topic.identity


def topic(name: str) -> Topic:
    """Return the topic that has `name` in every language of the process. It is made on first use.

    Its arguments are positional, and are copied to values.
    """
    if not isinstance(name, str):
        raise TypeError(f"a topic's name is a string, not {name!r}")
    named = Topic.__new__(Topic)
    named._topic = _native.Topic(name)
    return named
