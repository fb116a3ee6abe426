"""Runs a task so that a message that makes it raise or time out fails alone."""

import logging
from collections.abc import Sequence

from blocksight.core.errors import BlocksightError, InvalidInputError, OverloadedError, UnavailableError
from blocksight.worker.task import Answer, PayloadT, Task

logger = logging.getLogger(__name__)

TRIES = 3


def attempt(task: Task[PayloadT], payloads: Sequence[PayloadT]) -> list[Answer | str]:
    """Return each message's answer, or why it will never have one. An outage raises TransientError."""
    # The tries follow each other directly, so that behind a load balancer they reach different servers.
    for _ in range(TRIES if len(payloads) == 1 else 1):
        try:
            return list(task.run(payloads))
        except (UnavailableError, OverloadedError):
            raise
        except InvalidInputError as error:
            cause = str(error)
            break
        except Exception as error:
            # The text of an unforeseen error may quote a measurement.
            foreseen = isinstance(error, BlocksightError)
            detail = error if foreseen else type(error).__name__
            logger.error("The task failed on %d messages: %s", len(payloads), detail, exc_info=not foreseen)
            cause = f"the task failed {TRIES} times on this message: {detail}"
    task.check()
    return [cause] if len(payloads) == 1 else [attempt(task, [payload])[0] for payload in payloads]
