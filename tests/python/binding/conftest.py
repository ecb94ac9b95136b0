import gc
import logging

import pytest


@pytest.fixture
def log():
    """The warnings and errors of a test, which fails if it leaves a handle or an unexpected one."""
    # Here, so that the tests which use only subprocesses do not start a runtime.
    import support
    from actorrt._native import live_handles

    support.start_shared_executors()
    log = support.Log()
    loggers = [logging.getLogger(name) for name in ("actorrt", "asyncio")]
    for logger in loggers:
        logger.addFilter(log)
    before = live_handles()
    yield log

    def is_released():
        gc.collect()
        return live_handles() <= before

    try:
        support.wait_until(lambda: live_handles() <= before or is_released(), "handles leaked")
        assert not log.unread(), "\n".join(log.unread())
    finally:
        for logger in loggers:
            logger.removeFilter(log)
