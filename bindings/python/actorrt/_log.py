"""The runtime's log, as `logging.getLogger("actorrt")`."""

import logging

logger = logging.getLogger("actorrt")

# By `actorrt_log_level`.
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)


def log(level: int, line: str) -> None:
    logger.log(_LEVELS[level], "%s", line)
