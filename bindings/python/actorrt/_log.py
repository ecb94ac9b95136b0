"""The runtime's log, as `logging.getLogger("actorrt")`."""

import logging
from types import TracebackType

from ._errors import describe_exception

logger = logging.getLogger("actorrt")

# By `actorrt_log_level`.
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)


def log(level: int, line: str, failure: BaseException | None) -> None:
    details = exc_info(failure) if failure is not None and failure.__traceback__ else None
    logger.log(_LEVELS[level], "%s", line, exc_info=details)


def log_failure(what: str, exception: BaseException) -> None:
    text = f"{type(exception).__name__}: {describe_exception(exception)[2]}"
    # As a repr, so that its line breaks cannot pass for further log lines.
    logger.error("%s failed: %r", what, text, exc_info=exc_info(exception))


def exc_info(
    exception: BaseException,
) -> tuple[type[BaseException], BaseException, TracebackType | None]:
    """`logging` would ignore an exception that is falsy."""
    return type(exception), exception, exception.__traceback__
